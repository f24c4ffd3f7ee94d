//! Lesson 1: heat leaves a square plate whose edges are held at zero. A sine keeps its shape and fades.

use std::f64::consts::PI;

use gridlift::{Grid, TimeFunction, stencil};

stencil! {
    struct Heat;
    grid x, y;
    u: TimeFunction;
    kappa: Scalar;

    for t {
        on interior { solve u[t+1]: u.dt = kappa * u.laplace; }
    }
}

pub fn run() -> crate::Result {
    let grid = Grid::new([65, 65]).with_spacing(1.0 / 64.0);
    let mut u = TimeFunction::from_fn(&grid, |[x, y]| (PI * x).sin() * (PI * y).sin())?;
    let (kappa, dt) = (0.1, 5e-4);

    Heat::<f64>::new()?.run(&grid, 0..1000, HeatArgs { u: &mut u, kappa, dt })?;

    let exact = (-2.0 * PI * PI * kappa * 1000.0 * dt).exp();
    crate::check("error at the centre", (u.view()[[32, 32]] - exact).abs(), 2e-4)
}
