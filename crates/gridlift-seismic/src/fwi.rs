//! The `fwi` task: full-waveform inversion for vp, from low frequencies to high.

use std::io::Write;

use anyhow::{Result, bail, ensure};
use gridlift::ndarray::{Array3, Zip, s};
use gridlift_plot::Curves;

use crate::Site;
use crate::crew::Crew;
use crate::descent::{Bounds, descend};
use crate::lattice::Z;
use crate::misfit::Misfit;
use crate::model::{MOST_VS_OVER_VP, Model, Property, extremes, place};
use crate::propagator::Purpose;
use crate::results::{Look, Results};
use crate::scheme::Scheme;

const ITERATIONS: usize = 10;
/// The optimiser's history and workspace, in arrays like vp.
const ARRAYS: usize = 80;

/// Where the inversion stood at the start of a band, or after an iteration.
struct Entry {
    band: usize,
    iteration: usize,
    in_band: f64,
    unfiltered: f64,
    model_error: Option<f64>,
}

pub fn run(site: &Site) -> Result<()> {
    let (job, settings, records) = (site.job, &site.job.fwi, site.records());
    let names = ["inverted.sgy", "inverted.npy", "inverted.png", "start.png", "misfit.csv", "misfit.png"];
    let mut results = Results::new(site, &names)?;
    let start = site.smoothed(settings.smooth.0);
    let bounds = bounds(site, &start)?;
    let truth = match &settings.true_vp {
        Some(path) => Some(job.model.load_vp(&job.directory.join(path), &start.lattice)?),
        None => job.data.is_none().then(|| site.model[Property::Vp].clone()),
    };
    let scheme = Scheme::new(job, &start, &start.with_vp(bounds.upper.clone()), records.times)?;
    let mut corners: Vec<_> = settings.bands.iter().map(|corner| Some(corner.0)).collect();
    if let Some(low) =
        settings.bands.iter().find(|corner| corner.0 * (records.times.end() - records.times.start) < 1.0)
    {
        bail!("the band of {} Hz has less than one period in the records", low.0);
    }
    corners.resize(corners.len().max(1), None);
    let iterations = settings.iterations.map_or(ITERATIONS, |count| count.0);

    let crew = Crew::new(site, &scheme, &start, Purpose::Gradient, ARRAYS)?;
    let (mut model, mut history) = (start.clone(), Vec::<Entry>::new());
    let expect = |evaluations: usize| crew.progress.expect(evaluations * site.shots.len());
    for (band, &corner) in corners.iter().enumerate() {
        let mut evaluations = (corners.len() - band) * (iterations + 1);
        expect(evaluations);
        model = descend(
            &Misfit::new(&crew, &scheme, records, corner),
            &model,
            &bounds,
            iterations,
            |model, evaluation| {
                let iteration =
                    history.last().map_or(0, |last| last.iteration + usize::from(last.band == band));
                let model_error =
                    truth.as_ref().map(|truth| error(&model[Property::Vp], truth, bounds.fixed));
                history.push(Entry {
                    band,
                    iteration,
                    in_band: evaluation.in_band,
                    unfiltered: evaluation.unfiltered,
                    model_error,
                });
                let resumed = if evaluation.is_recalled { " (resumed)" } else { "" };
                crew.progress.say(&format!(
                    "{}, iteration {iteration}: {}{resumed}",
                    label(corner),
                    standing(&history)
                ));
                evaluations = evaluations.saturating_sub(1);
                expect(evaluations);
            },
        )?;
    }
    drop(crew);
    if site.ranks.rank() > 0 {
        return Ok(());
    }

    let (vp, title) = (&model[Property::Vp], "Inverted vp in m/s");
    let look = Look::Velocity(extremes(vp.iter().chain(truth.iter().flatten())));
    results.volume(["inverted.sgy", "inverted.npy"], vp.view(), title)?;
    results.picture("inverted.png", vp.view(), "Full-waveform inversion", look)?;
    results.picture("start.png", start[Property::Vp].view(), "Starting model", look)?;
    results.add("misfit.csv", |mut file| file.write_all(table(&history, &corners).as_bytes()))?;
    results.add("misfit.png", |file| curves(&history, &corners).write_png(file))?;
    results.commit()
}

fn bounds(site: &Site, start: &Model) -> Result<Bounds> {
    let (settings, vp, fixed) = (&site.job.fwi, &start[Property::Vp], site.water_nodes());
    ensure!(
        fixed < start.lattice.shape[Z],
        "`water_depth` is below the model, which ends at {} m",
        start.lattice.end(Z)
    );
    let (free, plausible) = (s![.., .., fixed..], Property::Vp.plausible().0);
    let (slowest, fastest) = extremes(vp.slice(free));
    let least =
        settings.min_vp.map_or((0.8 * slowest as f32).max(*plausible.start()), |bound| bound.0 as f32);
    let most = settings.max_vp.map_or((1.25 * fastest as f32).min(*plausible.end()), |bound| bound.0 as f32);
    ensure!(
        least < most && plausible.contains(&least) && plausible.contains(&most),
        "`min_vp` is {least} and `max_vp` is {most}, but they must rise within {} to {} m/s, whatever \
         `velocity_unit` is",
        plausible.start(),
        plausible.end()
    );
    if let Some(((i, j, k), vp)) = vp.slice(free).indexed_iter().find(|&(_, vp)| !(least..=most).contains(vp))
    {
        bail!(
            "the starting vp is {vp} m/s at {}, outside `min_vp` and `max_vp`: {least} to {most}",
            place(&start.lattice, [i, j, k + fixed])
        );
    }
    let (mut lower, mut upper) = (Array3::from_elem(vp.dim(), least), vp.clone());
    upper.slice_mut(free).fill(most);
    if let Some(vs) = start.properties.get(&Property::Vs) {
        Zip::from(&mut lower)
            .and(vs)
            .and(vp)
            .for_each(|lower, vs, &vp| *lower = lower.max(vs / MOST_VS_OVER_VP).min(vp));
    }
    Ok(Bounds { fixed, lower, upper })
}

/// The root mean square of the error under the water, in m/s.
fn error(vp: &Array3<f32>, truth: &Array3<f32>, fixed: usize) -> f64 {
    (vp - truth).slice(s![.., .., fixed..]).mapv(f64::from).pow2().mean().unwrap_or(0.0).sqrt()
}

fn label(corner: Option<f64>) -> String {
    corner.map_or("all frequencies".into(), |corner| format!("up to {corner} Hz"))
}

/// The latest misfits over their first values: in the band since it began, and unfiltered since the start.
fn shares(history: &[Entry]) -> (f64, f64) {
    let last = history.last().expect("there is an entry");
    let opening = history.iter().find(|entry| entry.band == last.band).unwrap_or(last);
    let share = |now: f64, then: f64| if then > 0.0 { now / then } else { 1.0 };
    (share(last.in_band, opening.in_band), share(last.unfiltered, history[0].unfiltered))
}

fn standing(history: &[Entry]) -> String {
    let (in_band, unfiltered) = shares(history);
    let error =
        history.last().and_then(|last| last.model_error).map(|error| format!(", model error {error:.1} m/s"));
    format!(
        "misfit {in_band:.4} of the band's first, unfiltered {unfiltered:.4} of the start{}",
        error.unwrap_or_default()
    )
}

fn table(history: &[Entry], corners: &[Option<f64>]) -> String {
    let optional = |number: Option<f64>| number.map_or(String::new(), |number| number.to_string());
    let row = |Entry { band, iteration, in_band, unfiltered, model_error }: &Entry| {
        format!(
            "{iteration},{},{in_band:e},{unfiltered:e},{}\n",
            optional(corners[*band]),
            optional(*model_error)
        )
    };
    String::from("iteration,band_hz,band_misfit,misfit,model_error\n")
        + &history.iter().map(row).collect::<String>()
}

fn curves(history: &[Entry], corners: &[Option<f64>]) -> Curves {
    let points = || (0..history.len()).map(|at| (&history[at], shares(&history[..=at])));
    let mut curves = Curves::new("Iteration", "Misfit over its first value").title("Misfit").logarithmic();
    curves = curves.line(&label(None), points().map(|(entry, shares)| (entry.iteration as f64, shares.1)));
    for (band, &corner) in corners.iter().enumerate().filter(|(_, corner)| corner.is_some()) {
        let own = points().filter(|(entry, _)| entry.band == band);
        curves = curves.line(&label(corner), own.map(|(entry, shares)| (entry.iteration as f64, shares.0)));
    }
    curves
}
