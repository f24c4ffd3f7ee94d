//! Lesson 9: Laplace's equation on a ring of triangles, by linear finite elements and conjugate gradients.
//! Between rims held at `ln r`, the solution is `ln r`.
//!
//! New here: axes without a grid, and gathering and scattering through an `Index`.

use std::f64::consts::TAU;

use gridlift::ndarray::{Array1, Array2};
use gridlift::{Function, Grid, Index, stencil};

use crate::{check, largest};

stencil! {
    struct Laplace;
    axis node, cell, k;
    corners: Index(axes = [cell, k]);
    px, py, free, u: Function(axes = [node]);
    residual, heading, response: Function(local, axes = [node]);
    ex, ey: Function(local, axes = [cell, k]);
    size, last_size, stride: Scalar;

    // A node field at each corner of each cell.
    let gather(f) = f[node = corners];
    let opposite_edge(f) = gather(f)[k = (k + 2) % 3] - gather(f)[k = (k + 1) % 3];
    let area = abs(ex[k = 0] * ey[k = 1] - ey[k = 0] * ex[k = 1]) / 2;
    // A cell's stiffness matrix times its three values. The whole matrix is never built.
    let stiffness(f) = (ex * sum(ex * gather(f), k) + ey * sum(ey * gather(f), k)) / (4 * area);

    ex = opposite_edge(px);
    ey = opposite_edge(py);
    // Cells that share a node add up there.
    residual[node = corners] -= stiffness(u);
    residual *= free;
    heading = residual;
    size = sum(residual^2);

    repeat 1000 {
        response = 0;
        response[node = corners] += stiffness(heading);
        stride = size / sum(heading * response);
        u += stride * heading;
        residual -= stride * free * response;
        last_size = size;
        size = sum(residual^2);
        heading = residual + size / last_size * heading;
    } until size < 1e-20;
}

const RINGS: usize = 17;
const SPOKES: usize = 96;

pub fn run() -> crate::Result {
    // The inner nodes are shaken, so that no two triangles are alike.
    let nodes = Array1::from_iter(0..RINGS * SPOKES);
    let free = nodes.mapv(|node| f64::from((1..RINGS - 1).contains(&(node / SPOKES))));
    let shake = nodes.mapv(|node| 0.2 * ((node * node) as f64).sin()) * &free;
    let radius = 1.0 + (nodes.mapv(|node| (node / SPOKES) as f64) + shake) / (RINGS - 1) as f64;
    let angle = nodes.mapv(|node| (node % SPOKES) as f64 * TAU / SPOKES as f64);
    let corners = Array2::from_shape_fn((2 * (RINGS - 1) * SPOKES, 3), |(cell, k)| {
        let (ring, spoke) = (cell / 2 / SPOKES, cell / 2 % SPOKES);
        let (out, round) = [[(0, 0), (1, 0), (1, 1)], [(0, 0), (1, 1), (0, 1)]][cell % 2][k];
        (ring + out) * SPOKES + (spoke + round) % SPOKES
    });

    let mut u = Function::from_array(&(radius.ln() * (1.0 - &free)))?;
    let args = LaplaceArgs {
        corners: &Index::from_array(&corners)?,
        px: &Function::from_array(&(&radius * angle.cos()))?,
        py: &Function::from_array(&(&radius * angle.sin()))?,
        free: &Function::from_array(&free)?,
        u: &mut u,
        size: &mut 0.0,
        last_size: &mut 0.0,
        stride: &mut 0.0,
    };
    Laplace::<f64>::new()?.run(&Grid::default(), 0..0, args)?;

    check("error at the nodes", largest(&u.view() - &radius.ln()), 1e-3)
}
