//! The public API, used as a crate would use it.

#![deny(warnings)]

mod accuracy;
mod errors;
mod front_ends;
mod gpu;
mod gradients;
mod runs;
mod streaming;
mod typed;

// The engine's generator of random programs, whose files expect to be at the root.
#[path = "../../../gridlift-engine/tests/random/expressions.rs"]
mod expressions;
#[path = "../../../gridlift-engine/tests/random/generator.rs"]
mod generator;
#[path = "../../../gridlift-engine/tests/random/physics.rs"]
mod physics;
#[allow(dead_code)]
#[path = "../../../gridlift-engine/tests/random/program.rs"]
mod program;
#[path = "../../../gridlift-engine/tests/random/statements.rs"]
mod statements;

use gridlift::ndarray::ArrayViewD;
use gridlift::{Function, Grid, TimeFunction, stencil};

stencil! {
    /// Diffusion, with zero outside the grid.
    pub struct Heat;
    grid x, y;
    u: TimeFunction;
    kappa: Scalar;
    for t { solve u[t+1]: u.dt = kappa * u.laplace; }
}

stencil! { struct Wave = "tests/it/programs/wave.stencil"; }

/// Neither length is a multiple of a vector's width.
fn grid() -> Grid {
    Grid::new([17, 33])
}

fn bump() -> TimeFunction {
    TimeFunction::from_fn(&grid(), |[x, y]| (-((x - 7.0).powi(2) + (y - 19.0).powi(2)) / 9.0).exp()).unwrap()
}

fn speed(base: f64) -> Function {
    Function::from_fn(&grid(), |[x, y]| base + 0.01 * x + 0.003 * y).unwrap()
}

fn largest_difference(a: ArrayViewD<f64>, b: ArrayViewD<f64>) -> f64 {
    assert_eq!(a.shape(), b.shape());
    a.iter().zip(&b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}
