//! What all the shots of a job share: the equation, the time steps, and the filters into and out of them.

use std::f64::consts::PI;

use anyhow::{Result, bail, ensure};
use gridlift::ndarray::{Array2, Array3, Axis, s};

use crate::job::Job;
use crate::lattice::Z;
use crate::model::{Model, Property, extremes};
use crate::padding::Padding;
use crate::physics::Physics;
use crate::program::{Absorber, Component, Equation, Top};
use crate::resample::{Band, Resampler, Steps, Times};
use crate::survey::Shot;
use crate::wavelet::Wavelet;

const MOST_STEPS: f64 = 200_000.0;
/// The default time step, as a share of the largest stable one.
const SAFETY: f64 = 0.95;
const DEFAULT_ORDER: usize = 8;

pub struct Scheme {
    pub equation: Equation,
    pub wavelet: Wavelet,
    /// The times of the recorded samples.
    pub samples: Times,
    pub dt: f64,
    pub stable_dt: f64,
    /// What the source injects: steps × 1.
    pub source: Array2<f32>,
    /// From what the receivers sample at each step to traces.
    pub recorder: Resampler,
    /// The values of the program's `Scalar`s.
    pub scalars: Vec<(String, f64)>,
    aperture: f64,
}

impl Scheme {
    /// A scheme that suits `model`, and stays stable for any model no faster than `fastest`.
    pub fn new(job: &Job, model: &Model, fastest: &Model, samples: Times) -> Result<Self> {
        let (equation, wavelet) = (equation(job, model)?, job.wavelet.load(&job.directory)?);
        let stable_dt = job.physics.stable_step(fastest, equation.space_order);
        // Nor may a step be so long that it cannot carry the wavelet.
        let longest = 0.15 / wavelet.highest().min(samples.nyquist());
        let dt = job.solver.dt.map_or(longest.min(SAFETY * stable_dt), |dt| dt.0);
        ensure!(
            dt <= stable_dt,
            "`dt = {dt}` is unstable: at up to {:.0} m/s on this grid, the limit is {:.4e} s\n\
             help: leave `dt` out to get a stable one",
            extremes(&job.physics.fastest(fastest)).1,
            stable_dt * 0.9999
        );
        ensure!(
            samples.end() > wavelet.times.start,
            "the record ends at {} s, before the wavelet begins at {} s\nhelp: times are in seconds",
            samples.end(),
            wavelet.times.start
        );

        // From here on, time counts from the start of the wavelet.
        let (emitted, recorded) =
            (wavelet.times.shifted(-wavelet.times.start), samples.shifted(-wavelet.times.start));
        let carried = wavelet.band().below(0.8 / (PI * dt));
        let kept = carried.below(samples.nyquist());
        let count = ((recorded.end() + kept.reach()) / dt).ceil();
        ensure!(
            count <= MOST_STEPS,
            "{:.3} s in steps of {dt:.3e} s is {count} steps, and the limit is {MOST_STEPS}\n\
             help: times are in seconds, frequencies in Hz, and `spacing` is in metres",
            count * dt
        );
        let steps = Times { start: 0.0, interval: dt, count: count as usize };
        let source = source(&equation, &wavelet, emitted, steps, carried);
        let lag = if equation.receiver == Component::Pressure { 0.0 } else { dt / 2.0 };
        let recorder = Resampler::new(steps.shifted(lag), recorded, kept, Steps::From);

        let scalars = layers(&equation, model).chain([("frequency".into(), wavelet.peak)]).collect();
        let aperture =
            job.solver.aperture.map_or(model.lattice.end(Z) - model.lattice.origin[Z], |aperture| aperture.0);
        Ok(Self { equation, wavelet, samples, dt, stable_dt, source, recorder, scalars, aperture })
    }

    pub fn steps(&self) -> usize {
        self.source.nrows()
    }

    /// The part of the model in which a shot is simulated.
    pub fn padding(&self, shot: &Shot) -> Padding {
        Padding::new(&self.equation, self.equation.lattice.window(shot.points(), self.aperture))
    }

    /// What will make the traces of this model wrong.
    pub fn warnings(&self, model: &Model) -> Vec<String> {
        let Equation { physics, lattice, space_order, .. } = &self.equation;
        let (highest, slowest) = (self.wavelet.highest(), physics.slowest(model));
        let spacing = lattice.along_axes(lattice.spacing).into_iter().fold(0.0, f64::max);
        let (nodes, needed) = (slowest / highest / spacing, physics.nodes_per_wavelength(*space_order));
        let mut warnings = Vec::new();
        if nodes < needed {
            warnings.push(format!(
                "too few points per wavelength: {nodes:.1} at {highest:.1} Hz and {slowest:.0} m/s, \
                 where order {space_order} needs {needed}\n\
                 help: use a spacing of at most {:.1} m, a peak frequency of at most {:.1} Hz, or a \
                 higher `space_order`",
                spacing * nodes / needed,
                self.wavelet.peak * nodes / needed
            ));
        }
        if highest > self.samples.nyquist() {
            warnings.push(format!(
                "the wavelet reaches {highest:.1} Hz, but samples {} s apart end at {:.1} Hz, so the \
                 rest is filtered out",
                self.samples.interval,
                self.samples.nyquist()
            ));
        }
        warnings
    }

    /// Refuses a shot that could record nothing, because a free surface holds the pressure at zero.
    pub fn check(&self, shot: &Shot) -> Result<()> {
        let Equation { top, source, receiver, lattice, .. } = &self.equation;
        let is_deaf = |component: &Component, depth: f64| {
            *top == Top::Sea && *component == Component::Pressure && depth <= lattice.origin[Z]
        };
        let deepest = shot.receivers.iter().map(|point| point[Z]).fold(f64::MIN, f64::max);
        if is_deaf(source, shot.source[Z]) || is_deaf(receiver, deepest) {
            bail!(
                "the shot of trace {} has its source or all its receivers on the free surface, where \
                 the pressure is zero\n\
                 help: set `source_depth` and `receiver_depth` in `[geometry]`",
                shot.traces[0] + 1
            );
        }
        Ok(())
    }

    /// All that decides a shot's traces, beside the model and the shot.
    pub fn identity(&self) -> Result<String> {
        let Self { equation, wavelet, samples, dt, scalars, aperture, .. } = self;
        Ok(format!("{}{:?}", equation.program(false)?, (equation, wavelet, samples, dt, scalars, aperture)))
    }
}

fn equation(job: &Job, model: &Model) -> Result<Equation> {
    let (solver, lattice) = (&job.solver, model.lattice);
    let space_order = solver.space_order.map_or(DEFAULT_ORDER, |order| order.0);
    ensure!(space_order.is_multiple_of(2), "`space_order` must be even, not {space_order}");
    for (key, component) in [("source", solver.source), ("receiver", solver.receiver)] {
        let Some(axis) = component.axis_name() else { continue };
        ensure!(job.physics == Physics::Elastic, "`{key} = \"{axis}\"` needs `physics = \"elastic\"`");
        ensure!(axis != "y" || lattice.is_3d(), "`{key} = \"y\"` needs a 3-D model");
    }
    let absorber = match (job.physics, solver.absorber) {
        (Physics::Tti, Some(Absorber::Pml)) => {
            bail!("a PML is unstable in TTI rock\nhelp: leave `absorber` out, to get a sponge")
        }
        (Physics::Tti, _) => Absorber::Sponge,
        (_, chosen) => chosen.unwrap_or(Absorber::Pml),
    };
    let is_solid = |vs: &Array3<f32>| {
        vs.axis_iter(Axis(Z)).take(space_order / 2).any(|level| level.iter().any(|&vs| vs > 0.0))
    };
    let top = match solver.free_surface {
        false => Top::Absorbing,
        true if model.properties.get(&Property::Vs).is_some_and(is_solid) => Top::Land,
        true => Top::Sea,
    };
    Ok(Equation {
        physics: job.physics,
        lattice,
        absorber,
        top,
        source: solver.source,
        receiver: solver.receiver,
        space_order,
        width: solver.width.map_or(if absorber == Absorber::Pml { 20 } else { 60 }, |width| width.0),
        sinc_radius: solver.sinc_radius.map_or(6, |radius| radius.0),
    })
}

/// What each absorbing layer must know of the rock in it.
fn layers(equation: &Equation, model: &Model) -> impl Iterator<Item = (String, f64)> {
    let speeds = equation.physics.fastest(model);
    equation.sides().flat_map(move |side| {
        let rock = match (side.axis, side.is_high) {
            (Z, false) => s![.., .., ..1],
            (Z, true) => s![.., .., -1..],
            // A window may cut the model anywhere.
            _ => s![.., .., ..],
        };
        let mut ranges = model.properties.values().map(|values| extremes(values.slice(rock)));
        let is_bedded = ranges.any(|(least, most)| least < most);
        let named = |name: &str, value| (format!("{name}_{}", side.name()), value);
        [named("speed", extremes(speeds.slice(rock)).1), named("bedded", f64::from(is_bedded))]
    })
}

fn source(equation: &Equation, wavelet: &Wavelet, emitted: Times, steps: Times, band: Band) -> Array2<f32> {
    let mut rows = Resampler::new(emitted, steps, band, Steps::To).apply(wavelet.trace()).reversed_axes();
    // A first-order system needs the integral, to make the same pressure as the others.
    if equation.physics == Physics::Elastic && equation.source == Component::Pressure {
        let mut integral = 0.0;
        rows.mapv_inplace(|value| {
            integral += f64::from(value) * steps.interval;
            integral as f32
        });
    }
    rows
}
