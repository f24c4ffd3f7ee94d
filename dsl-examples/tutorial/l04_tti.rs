//! Lesson 4: tilted transverse isotropy (TTI), where a wave's speed depends on its direction.
//! A standing plane wave must swing at the frequency that the dispersion relation gives.
//!
//! New here: a program in its own file, coupled fields, nested derivatives, and one operator run twice.

use std::f64::consts::TAU;

use gridlift::{Function, Grid, TimeFunction, stencil};

use crate::{check, largest};

// The path is relative to the package.
stencil! { struct Tti = "tutorial/l04_tti.stencil"; }

pub fn run() -> crate::Result {
    let (vp, epsilon, delta, tilt) = (2000.0, 0.24, 0.1, 0.6_f64);
    let (dt, steps) = (5e-4, 400);
    let grid = Grid::new([64, 64]).with_spacing(1000.0 / 64.0);
    let theta = Function::from_fn(&grid, |[_, _]| tilt)?;
    let tti = Tti::<f64>::new()?;

    for (direction, waves) in [("near the axis", [2.0, 3.0]), ("across the axis", [3.0, -1.0])] {
        // For a plane wave the equations are a 2 x 2 matrix. Its larger eigenvalue is the P wave's.
        let [kx, kz] = waves.map(|count| count * TAU / 1000.0);
        let across = (kx * tilt.cos() - kz * tilt.sin()).powi(2);
        let along = (kx * tilt.sin() + kz * tilt.cos()).powi(2);
        let (stiff, coupling) = ((1.0 + 2.0 * epsilon) * across, f64::sqrt(1.0 + 2.0 * delta));
        let gap = ((stiff - along).powi(2) + 4.0 * coupling.powi(2) * across * along).sqrt();
        let eigenvalue = (stiff + along + gap) / 2.0;
        let q_over_p = (eigenvalue - stiff) / (coupling * along);

        let shape = |[x, z]: [f64; 2]| (kx * x + kz * z).cos();
        let mut p = TimeFunction::from_fn(&grid, shape)?;
        let mut q = TimeFunction::from_fn(&grid, |at| q_over_p * shape(at))?;
        tti.run(&grid, 0..steps, TtiArgs { p: &mut p, q: &mut q, theta: &theta, vp, epsilon, delta, dt })?;

        // Levels -1 and 0 started equal, so the wave was at rest half a step before time zero.
        let swing = (vp * eigenvalue.sqrt() * (steps as f64 + 0.5) * dt).cos();
        let exact = Function::<f64>::from_fn(&grid, |at| swing * shape(at))?;
        check(&format!("error {direction}"), largest(&p.view() - &exact.view()), 1e-3)?;
    }
    Ok(())
}
