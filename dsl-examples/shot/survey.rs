//! Plans one shot and fires it.

use std::f64::consts::PI;
use std::fmt;
use std::ops::ControlFlow;

use gridlift::ndarray::{Array2, array, s};
use gridlift::{Function, Grid, Report, SparseTimeFunction, TimeFunction, stencil};
use indicatif::ProgressBar;

use crate::model::Model;
use crate::{Arguments, Result};

stencil! {
    struct Acoustic;
    grid z, x;
    const space_order = 8;

    u: TimeFunction;
    vp, damp: Function;
    src, rec: SparseTimeFunction;

    for t {
        solve u[t+1]: u.dt2 + damp * u.dt(side = center) = vp^2 * u.laplace;
        inject u[t+1] += src * (vp * dt)^2 / (x.h * z.h);
        sample rec = u;
    }
}

/// The largest stable `vp * dt / h` at order 8 in 2-D: `2 / sqrt(2 * w)`, where the magnitudes of the
/// second derivative's weights add up to `w` = 6.5016.
const COURANT_LIMIT: f64 = 0.5546;
/// Nodes in a wavelength at the peak frequency, which leaves four at the top of the wavelet's band.
const NODES_PER_WAVE: f64 = 10.0;
/// The nodes that are added on every side, to soak up the waves that leave.
const SPONGE: usize = 60;
/// The source and the receivers are this many nodes deep.
const TOW_DEPTH: f64 = 2.0;
const MOST_STEPS: f64 = 1e6;

pub struct Survey {
    source: f64,
    pub frequency: f64,
    pub dt: f64,
    steps: usize,
}

pub struct Record {
    /// The time and the wavefield over the model, after one to four sixths of the steps.
    pub snapshots: Vec<(f64, Array2<f32>)>,
    /// One receiver for each column of the model.
    pub traces: SparseTimeFunction<f32>,
    /// The nodes, the sponge's included, times the steps.
    pub points_updated: f64,
    pub report: Report,
}

impl Survey {
    /// Checks what the user chose, and chooses the rest to suit the model.
    pub fn plan(model: &Model, wishes: &Arguments) -> Result<Self> {
        let ([depth, width], (slowest, fastest)) = (model.extent(), model.range());

        let source = wishes.source.unwrap_or(width / 2.0);
        if !(0.0..=width).contains(&source) {
            return Err(
                format!("`--source {source}` is outside the model, which spans 0 to {width} m").into()
            );
        }

        let resolved = slowest / (NODES_PER_WAVE * model.spacing);
        let frequency = wishes.frequency.unwrap_or(resolved);
        if frequency > 1.25 * resolved {
            eprintln!("warning: this grid smears wavelets above about {resolved:.1} Hz");
        }

        let stable = COURANT_LIMIT * model.spacing / fastest;
        let dt = wishes.dt.unwrap_or(0.8 * stable);
        if dt > stable {
            return Err(
                format!("`--dt {dt}` is unstable: at {fastest:.0} m/s the limit is {stable:.3e} s").into()
            );
        }

        let slowness =
            model.velocity.fold(0.0, |sum, &v| sum + 1.0 / f64::from(v)) / model.velocity.len() as f64;
        let echo = slowness * f64::hypot(2.0 * depth, source.max(width - source));
        let duration = wishes.duration.unwrap_or(echo + 2.0 / frequency);
        let steps = (duration / dt).ceil();
        if !(1.0..=MOST_STEPS).contains(&steps) {
            return Err(format!(
                "{duration:.3} s in steps of {dt:.3e} s is {steps:.3e} steps, and the limit is {MOST_STEPS}\n\
                 help: `--duration` and `--dt` are in seconds, and `--spacing` is in metres"
            )
            .into());
        }
        Ok(Self { source, frequency, dt, steps: steps as usize })
    }

    pub fn fire(&self, model: &Model) -> Result<Record> {
        let (h, (rows, columns)) = (model.spacing, model.velocity.dim());
        let grid = Grid::new([rows + 2 * SPONGE, columns + 2 * SPONGE])
            .with_spacing(h)
            .with_origin(-(SPONGE as f64) * h);
        let (vp, damp) = with_sponge(model, &grid)?;

        let wavelet = Array2::from_shape_fn((self.steps, 1), |(step, _)| {
            let phase = (PI * (self.frequency * step as f64 * self.dt - 1.2)).powi(2);
            ((1.0 - 2.0 * phase) * (-phase).exp()) as f32
        });
        let src =
            SparseTimeFunction::from_array(&wavelet)?.placed_at(&array![[TOW_DEPTH * h, self.source]])?;
        let line = Array2::from_shape_fn((columns, 2), |(i, axis)| [TOW_DEPTH, i as f64][axis] * h);
        let mut traces = SparseTimeFunction::at(&line)?;
        let mut u = TimeFunction::zeros(&grid)?;

        let acoustic = Acoustic::<f32>::new()?;
        let mut args =
            AcousticArgs { u: &mut u, vp: &vp, damp: &damp, src: &src, rec: &mut traces, dt: self.dt };
        let mut run = acoustic.start(&grid, 0..self.steps as i64, &mut args)?;
        let (bar, sixth) = (ProgressBar::new(self.steps as u64), self.steps.div_ceil(6) as u64);
        let mut snapshots = Vec::new();
        for stretch in 0..6 {
            run.advance_with(sixth, &mut args, |done| {
                bar.set_position(stretch * sixth + done);
                ControlFlow::Continue(())
            })?;
            if stretch < 4 {
                let inside = s![SPONGE..SPONGE + rows, SPONGE..SPONGE + columns];
                let seconds = self.steps.min(((stretch + 1) * sixth) as usize) as f64 * self.dt;
                snapshots.push((seconds, args.u.view().slice(inside).to_owned()));
            }
        }
        let report = run.finish(args)?.report;
        bar.finish_and_clear();
        Ok(Record { snapshots, traces, points_updated: vp.view().len() as f64 * self.steps as f64, report })
    }
}

/// The velocity, carried outwards from the model's edges, and a damping rate that grows from zero there.
fn with_sponge(model: &Model, grid: &Grid) -> Result<(Function<f32>, Function<f32>)> {
    let ([depth, width], thickness) = (model.extent(), SPONGE as f64 * model.spacing);
    let nearest = |[z, x]: [f64; 2]| [z.clamp(0.0, depth), x.clamp(0.0, width)];
    let velocity = |at| f64::from(model.velocity[nearest(at).map(|c| (c / model.spacing).round() as usize)]);
    let damping = |at @ [z, x]: [f64; 2]| {
        let [edge_z, edge_x] = nearest(at);
        let way_in = f64::hypot(z - edge_z, x - edge_x) / thickness;
        // A wave that crosses the sponge and comes back keeps a thousandth of its amplitude.
        3.0 * f64::ln(1000.0) * velocity(at) / thickness * way_in.powi(2)
    };
    Ok((Function::from_fn(grid, velocity)?, Function::from_fn(grid, damping)?))
}

impl fmt::Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { source, frequency, dt, steps } = self;
        write!(f, "{frequency:.1} Hz at x = {source:.0} m, {steps} steps of {:.3} ms", dt * 1e3)?;
        write!(f, " ({:.2} s)", *steps as f64 * dt)
    }
}
