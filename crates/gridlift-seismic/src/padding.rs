//! A shot's grid: a window of the model, carried outwards through the absorbing layers.

use std::array;

use gridlift::ndarray::{Array3, ArrayView3};

use crate::lattice::Window;
use crate::program::Equation;

#[derive(Clone, Copy)]
pub struct Padding {
    pub window: Window,
    /// For each axis, the nodes that are added before and after the window.
    added: [[usize; 2]; 3],
}

impl Padding {
    pub fn new(equation: &Equation, window: Window) -> Self {
        let mut added = [[0; 2]; 3];
        equation.sides().for_each(|side| added[side.axis][usize::from(side.is_high)] = equation.padding());
        Self { window, added }
    }

    pub fn shape(&self) -> [usize; 3] {
        array::from_fn(|axis| self.added[axis][0] + self.window.shape[axis] + self.added[axis][1])
    }

    /// Where the window lies in the grid.
    pub fn inside(&self) -> Window {
        Window { first: self.added.map(|[before, _]| before), shape: self.window.shape }
    }

    /// A position in cells of the model, as one in cells of the grid.
    pub fn cells(&self, in_model: f64, axis: usize) -> f64 {
        // A point that is on a node but for rounding would otherwise cost a whole sinc.
        let cells = if (in_model - in_model.round()).abs() < 1e-6 { in_model.round() } else { in_model };
        (cells - self.window.first[axis] as f64).max(0.0) + self.added[axis][0] as f64
    }

    /// The node of the window that is nearest to one of the grid.
    fn nearest(&self, (i, j, k): (usize, usize, usize)) -> [usize; 3] {
        let along = |index: usize, axis: usize| {
            index.saturating_sub(self.added[axis][0]).min(self.window.shape[axis] - 1)
        };
        [along(i, 0), along(j, 1), along(k, 2)]
    }

    /// A property of the whole model, on the grid.
    pub fn extend(&self, property: ArrayView3<f32>) -> Array3<f32> {
        let window = property.slice(self.window.slice());
        Array3::from_shape_fn(self.shape(), |node| window[self.nearest(node)])
    }

    /// A gradient on the grid, as one on the window: an edge node answers for all its copies.
    pub fn fold(&self, gradient: ArrayView3<f32>) -> Array3<f32> {
        let mut folded = Array3::zeros(self.window.shape);
        gradient.indexed_iter().for_each(|(node, value)| folded[self.nearest(node)] += value);
        folded
    }
}
