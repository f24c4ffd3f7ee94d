//! The public API, used as a crate would use it.

#![deny(warnings)]

mod accuracy;
mod errors;
mod front_ends;
mod gpu;
mod gradients;
mod limits;
mod misuse;
mod ranks;
mod runs;
mod streaming;
mod typed;

#[allow(dead_code)]
#[path = "../../../gridlift-engine/tests/random/generator/mod.rs"]
mod generator;

use gridlift::ndarray::ArrayViewD;
use gridlift::{Function, Grid, Operator, Options, Program, Result, TimeFunction, stencil};

stencil! {
    /// Diffusion, with zero outside the grid.
    pub struct Heat;
    grid x, y;
    u: TimeFunction;
    kappa: Scalar;
    for t { solve u[t+1]: u.dt = kappa * u.laplace; }
}

stencil! { struct Wave = "tests/it/programs/wave.stencil"; }

fn operator(text: &str, options: Options) -> Result<Operator> {
    Operator::new(&Program::parse("test", text)?, options)
}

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
