//! What a job says about itself before its shots run.

use crate::Site;
use crate::model::{Model, Property, extremes};
use crate::scheme::Scheme;

pub fn describe(site: &Site, scheme: &Scheme, model: &Model) -> Vec<String> {
    let (lattice, physics) = (&model.lattice, site.job.physics);
    let by = |numbers: Vec<f64>| numbers.iter().map(f64::to_string).collect::<Vec<_>>().join(" × ");
    let (shape, spacing) =
        (by(lattice.along_axes(lattice.shape.map(|n| n as f64))), by(lattice.along_axes(lattice.spacing)));
    let (slowest, fastest) = extremes(&model[Property::Vp]);
    let traces = site.shots.iter().map(|shot| shot.receivers.len()).sum();
    let lines = [
        format!(
            "model: {}, {shape} nodes, {spacing} m apart, vp from {slowest:.0} to {fastest:.0} m/s",
            physics.name()
        ),
        format!(
            "survey: {}, {} of {} samples, {} s apart",
            count(site.shots.len(), "shot"),
            count(traces, "trace"),
            scheme.samples.count,
            scheme.samples.interval
        ),
        format!(
            "steps: {} of {:.4} ms, where up to {:.4} ms is stable",
            scheme.steps(),
            1e3 * scheme.dt,
            1e3 * scheme.stable_dt
        ),
    ];
    let ignored = |property: Property| {
        format!("{} waves do not use `{}`\nhelp: check `physics`", physics.name(), property.name())
    };
    let warnings = scheme.warnings(model).into_iter().chain(site.job.model.unused(physics).map(ignored));
    lines.into_iter().chain(warnings.map(|warning| format!("warning: {warning}"))).collect()
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
