//! Lesson 8: a sliding lid stirs the fluid in a square cavity, at a Reynolds number of 100.
//!
//! The steady flow is compared with tables I and II of U. Ghia, K. N. Ghia and C. T. Shin, "High-Re
//! solutions for incompressible flow using the Navier-Stokes equations and a multigrid method", Journal
//! of Computational Physics 48 (1982), 387-411.
//!
//! New here: no time loop, `repeat .. until`, and walls written as statements on fixed indices.

use gridlift::ndarray::Array2;
use gridlift::{Grid, SparseTimeFunction, stencil};

use crate::{check, largest};

stencil! {
    struct Cavity;
    grid x, y;
    // The stream function and the vorticity.
    psi, omega, before: Function(local);
    reynolds: Scalar;
    u, v: SparseTimeFunction;

    let h = x.h;
    let step = 0.2 * h^2 * reynolds;
    // Thom's formula: the vorticity at a wall that the fluid sticks to.
    let wall(inside, speed) = -2 * (inside + speed * h) / h^2;

    // Running out of passes is an error, so a result has always converged.
    repeat 500 {
        before = psi;
        repeat 50 {
            omega[x = 0] = wall(psi[x = 1], 0);
            omega[x = x.len - 1] = wall(psi[x = x.len - 2], 0);
            omega[y = 0] = wall(psi[y = 1], 0);
            omega[y = y.len - 1] = wall(psi[y = y.len - 2], 1);
            on interior {
                omega += step * (omega.laplace / reynolds - psi.dy * omega.dx + psi.dx * omega.dy);
                // Every read comes before any write, so this is a Jacobi pass.
                repeat 2 { psi += 0.2 * h^2 * (psi.laplace + omega); }
            }
        }
    } until maximum(abs(psi - before)) < 1e-6;

    sample u = psi.dy;
    sample v = -psi.dx;
}

/// Along the vertical centre line: `y` in 128ths, and `u`.
#[rustfmt::skip]
const GHIA_U: [(u8, f64); 15] = [
    (7, -0.03717), (8, -0.04192), (9, -0.04775), (13, -0.06434), (22, -0.10150),
    (36, -0.15662), (58, -0.21090), (64, -0.20581), (79, -0.13641), (94, 0.00332),
    (109, 0.23151), (122, 0.68717), (123, 0.73722), (124, 0.78871), (125, 0.84123),
];

/// Along the horizontal centre line: `x` in 128ths, and `v`.
#[rustfmt::skip]
const GHIA_V: [(u8, f64); 15] = [
    (8, 0.09233), (9, 0.10091), (10, 0.10890), (12, 0.12317), (20, 0.16077),
    (29, 0.17507), (30, 0.17527), (64, 0.05454), (103, -0.24533), (110, -0.22445),
    (116, -0.16914), (121, -0.10313), (122, -0.08864), (123, -0.07391), (124, -0.05906),
];

pub fn run() -> crate::Result {
    let grid = Grid::new([65, 65]).with_spacing(1.0 / 64.0);
    let probes = |table: [(u8, f64); 15], along| {
        let position =
            |(row, axis): (usize, _)| if axis == along { f64::from(table[row].0) / 128.0 } else { 0.5 };
        SparseTimeFunction::at(&Array2::from_shape_fn((table.len(), 2), position))
    };
    let (mut u, mut v) = (probes(GHIA_U, 1)?, probes(GHIA_V, 0)?);

    Cavity::<f64>::new()?.run(&grid, 0..1, CavityArgs { reynolds: 100.0, u: &mut u, v: &mut v })?;

    for (name, ours, table) in [("u", u, GHIA_U), ("v", v, GHIA_V)] {
        let gaps = ours.view().into_iter().zip(table).map(|(ours, (_, theirs))| ours - theirs);
        check(&format!("distance of {name} from the table"), largest(gaps), 1e-2)?;
    }
    Ok(())
}
