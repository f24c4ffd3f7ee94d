//! Times the derived acoustic gradient: against a pair written by hand, and in 3-D within a memory budget.

use std::time::Instant;

use clap::Parser;
use gridlift::ndarray::Array2;
use gridlift::{Args, Derivative, Function, Gradient, GradientReport, Grid, Operator, Options, Program};
use gridlift::{Schedule, SparseTimeFunction, TimeFunction};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const DECLARATIONS: &str =
    "const space_order = 8; vp, damp: Function; src, rec: SparseTimeFunction; let m = 1 / vp^2;";
const FORWARD: &str = "for t { solve u[t+1]: m * u.dt2 + damp * u.dt = u.laplace; inject u[t+1] += src * dt^2 / m; sample rec = u; }";
const BACKWARD: &str = "u: TimeFunction(save); v: TimeFunction; slope: Function;
    for t.rev() {
        solve v[t-1]: m * v.dt2 - damp * v.dt(side = left) = v.laplace;
        inject v[t-1] += rec * dt^2 / m;
        slope -= u * v.dt2;
    }";
const DT: f64 = 0.1;

/// Times gradients of an acoustic shot.
#[derive(Parser)]
struct Arguments {
    /// The nodes along each axis of the 3-D grid that is checkpointed; 0 skips it.
    #[arg(long, default_value_t = 256)]
    length: usize,
    /// Its memory budget, in MB.
    #[arg(long, default_value_t = 3000)]
    memory: usize,
}

/// A model, a source and a line of receivers, whose record also serves as the residual.
struct Shot {
    grid: Grid,
    steps: i64,
    vp: Function,
    damp: Function,
    src: SparseTimeFunction,
    rec: SparseTimeFunction,
    residual: SparseTimeFunction,
}

impl Shot {
    fn new(shape: &[usize], steps: usize) -> Result<Self> {
        let filled = |value| Function::zeros(shape).map(|mut field| (field.view_mut().fill(value), field).1);
        let points = |count: usize| {
            let share = |point, axis| if axis == 0 { (point as f64 + 0.5) / count as f64 } else { 0.3 };
            let places = Array2::from_shape_fn((count, shape.len()), |(point, axis)| {
                share(point, axis) * (shape[axis] - 1) as f64
            });
            let rows = Array2::from_shape_fn((steps + 1, count), |(step, _)| (step as f32 / 9.0).sin());
            SparseTimeFunction::from_array(&rows)?.placed_at(&places)
        };
        let (grid, steps, vp, damp) = (Grid::new(shape), steps as i64, filled(2.0)?, filled(0.01)?);
        Ok(Self { grid, steps, vp, damp, src: points(1)?, rec: points(500)?, residual: points(500)? })
    }

    fn operator(&self, statements: &str, options: Options) -> Result<Operator> {
        let axes = ["x", "y", "z"][..self.grid.shape().len()].join(", ");
        Ok(Operator::new(
            &Program::parse("shot", &format!("grid {axes}; {DECLARATIONS} {statements}"))?,
            options,
        )?)
    }

    fn circular(&self, options: Options) -> Result<Operator> {
        self.operator(&format!("u: TimeFunction; {FORWARD}"), options)
    }

    fn args(&mut self) -> Args<'_> {
        Args::new()
            .dt(DT)
            .bind("vp", &self.vp)
            .bind("damp", &self.damp)
            .bind("src", &self.src)
            .bind("rec", &mut self.rec)
    }

    fn gradient(&mut self, gradient: &Gradient) -> Result<GradientReport> {
        let (grid, steps, residual) =
            (self.grid.clone(), 1..self.steps + 1, SparseTimeFunction::from_array(&self.residual.view())?);
        let tape = gradient.forward(&grid, steps, self.args())?;
        Ok(tape.backward(self.args(), Args::new().bind("rec", &residual))?.report)
    }
}

fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let clock = Instant::now();
    work().map(|result| (clock.elapsed().as_secs_f64(), result))
}

/// Both keep every step, in memory that the first round has touched.
fn against_a_pair(shape: &[usize], steps: usize) -> Result {
    let mut shot = Shot::new(shape, steps)?;
    let (grid, range) = (shot.grid.clone(), 1..shot.steps + 1);
    let forward = shot.operator(&format!("u: TimeFunction(save); {FORWARD}"), Options::new())?;
    let backward = shot.operator(BACKWARD, Options::new())?;
    let gradient =
        shot.circular(Options::new())?.gradient(Derivative::of(["rec"]).wrt(["vp"]).memory(usize::MAX))?;
    let (mut u, mut least) = (TimeFunction::saved(&grid)?, [f64::INFINITY; 2]);
    for _ in 0..4 {
        let (by_hand, _) = seconds(|| {
            forward.run(&grid, range.clone(), shot.args().bind("u", &mut u))?;
            let args = Args::new().dt(DT).bind("vp", &shot.vp).bind("damp", &shot.damp);
            Ok(backward.run(&grid, range.clone(), args.bind("rec", &shot.residual).bind("u", &u))?)
        })?;
        least = [least[0].min(by_hand), least[1].min(seconds(|| shot.gradient(&gradient))?.0)];
    }
    let [by_hand, derived] = least;
    println!(
        "{shape:?}, {steps} steps, all stored: by hand {by_hand:.3} s, derived {derived:.3} s, ratio {:.2}",
        derived / by_hand
    );
    Ok(())
}

fn within_a_budget(length: usize, budget: usize) -> Result {
    let mut shot = Shot::new(&[length; 3], 1000)?;
    let (grid, range) = (shot.grid.clone(), 1..shot.steps + 1);
    let untiled = Options::new().schedule(Schedule { steps: 1, front: 4, width: 32 });
    let plain = shot.circular(untiled)?.run(&grid, range, shot.args())?.report.run_seconds;
    let gradient =
        shot.circular(Options::new())?.gradient(Derivative::of(["rec"]).wrt(["vp"]).memory(budget))?;
    let (whole, report) = seconds(|| shot.gradient(&gradient))?;
    println!(
        "{length}^3, 1000 steps: forward without time tiles {plain:.1} s, gradient {whole:.1} s, ratio {:.2}",
        whole / plain
    );
    let gigabytes = report.total.field_bytes as f64 / 1e9;
    println!(
        "    {:?}, {} steps recomputed, {gigabytes:.2} GB of fields",
        report.strategy, report.recomputed_steps
    );
    Ok(())
}

fn main() -> Result {
    let Arguments { length, memory } = Arguments::parse();
    against_a_pair(&[1681, 481], 500)?;
    against_a_pair(&[160; 3], 100)?;
    if length > 0 { within_a_budget(length, memory.saturating_mul(1_000_000)) } else { Ok(()) }
}
