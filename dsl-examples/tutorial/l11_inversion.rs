//! Lesson 11: thermometers along a rod record a pattern of heat as it fades. Their readings give back the
//! rod's diffusion coefficient, which varies along it.
//!
//! New here: the gradient of a `Scalar`, which Gridlift derives from the program, and a memory budget.

use std::f64::consts::TAU;

use gridlift::ndarray::{Array2, ArrayD};
use gridlift::{Derivative, Function, Grid, SparseTimeFunction, TimeFunction, stencil};

use crate::{check, largest};

stencil! {
    struct Rod;
    grid x;
    u: TimeFunction;
    kappa: Function(staggered = [x]);
    reading, measured: SparseTimeFunction;
    misfit: Scalar;
    boundary u, kappa: periodic;

    u = sin(3 * x.coord) + cos(5 * x.coord) + sin(7 * x.coord + 1);
    misfit = 0;
    for t {
        solve u[t+1]: u.dt = (kappa * u.dx).dx;
        sample reading = u[t+1];
        misfit += sum((reading - measured)^2) / 2;
    }
}

const NODES: usize = 32;
const STEPS: usize = 40;

pub fn run() -> crate::Result {
    let (rod, spacing, dt) = (Rod::<f64>::new()?, TAU / NODES as f64, 2e-3);
    let (grid, steps) = (Grid::new([NODES]).with_spacing(spacing), 0..STEPS as i64);
    let places = Array2::from_shape_fn((NODES, 1), |(i, _)| i as f64 * spacing);

    // The measurements come from the true coefficient.
    let truth = Function::from_fn(&grid, |[x]| 1.0 + 0.5 * (-2.0 * (x - 3.0).powi(2)).exp())?;
    let (mut measured, mut reading) = (SparseTimeFunction::at(&places)?, SparseTimeFunction::at(&places)?);
    let nothing = SparseTimeFunction::from_array(&Array2::zeros((STEPS, NODES)))?;
    let (u, misfit) = (&mut TimeFunction::zeros(&grid)?, &mut 0.0);
    rod.run(
        &grid,
        steps.clone(),
        RodArgs { dt, u, kappa: &truth, reading: &mut measured, measured: &nothing, misfit },
    )?;

    // This budget holds a fraction of the steps. The rest are computed again, and the gradient is the same.
    let gradient = rod.gradient(Derivative::of(["misfit"]).wrt(["kappa"]).memory(16 << 10))?;
    let mut kappa = Function::from_fn(&grid, |[_]| 1.0)?;
    let mut last: Option<(ArrayD<f64>, ArrayD<f64>)> = None;
    for iteration in 0..=100 {
        let u = &mut TimeFunction::zeros(&grid)?;
        let args = RodArgs { dt, u, kappa: &kappa, reading: &mut reading, measured: &measured, misfit };
        let slope = gradient.run(&grid, steps.clone(), args)?.function("kappa")?.view().to_owned();
        if iteration % 25 == 0 {
            println!("    misfit after {iteration} iterations: {misfit:.1e}");
        }
        // Barzilai and Borwein's step length, from how the last step changed the gradient.
        let length = last.map_or(0.1, |(step, old)| {
            let change = &slope - &old;
            (&step * &change).sum() / (&change * &change).sum()
        });
        let step = -length * &slope;
        kappa.view_mut().scaled_add(1.0, &step);
        last = Some((step, slope));
    }
    check("error in the coefficient", largest(&kappa.view() - &truth.view()), 1e-3)
}
