//! Where a model's nodes are. Everything has the axes x, y and z; a 2-D model has one node along y.

use gridlift::ndarray::{ArrayView3, ArrayViewD, Axis, Ix3, SliceInfo, SliceInfoElem, s};

/// A position in metres: x, y, and the depth z.
pub type Point = [f64; 3];

pub const AXIS_NAMES: [&str; 3] = ["x", "y", "z"];
pub const Z: usize = 2;

/// A point may be this many cells outside the model, since headers round their coordinates.
const SLACK: f64 = 1e-3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lattice {
    pub shape: [usize; 3],
    pub spacing: [f64; 3],
    pub origin: Point,
}

impl Lattice {
    pub fn is_3d(&self) -> bool {
        self.shape[1] > 1
    }

    /// The axes along which waves travel.
    pub fn axes(&self) -> &'static [usize] {
        if self.is_3d() { &[0, 1, Z] } else { &[0, Z] }
    }

    /// The entries of `values` for those axes.
    pub fn along_axes<T: Copy>(&self, values: [T; 3]) -> Vec<T> {
        self.axes().iter().map(|&axis| values[axis]).collect()
    }

    /// `values` with only those axes.
    pub fn squeeze<'a>(&self, values: ArrayView3<'a, f32>) -> ArrayViewD<'a, f32> {
        if self.is_3d() { values.into_dyn() } else { values.index_axis_move(Axis(1), 0).into_dyn() }
    }

    pub fn nodes(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn position(&self, axis: usize, index: usize) -> f64 {
        self.origin[axis] + index as f64 * self.spacing[axis]
    }

    pub fn end(&self, axis: usize) -> f64 {
        self.position(axis, self.shape[axis] - 1)
    }

    /// How many cells `point` is from the first node.
    pub fn cells(&self, point: Point, axis: usize) -> f64 {
        (point[axis] - self.origin[axis]) / self.spacing[axis]
    }

    pub fn nearest(&self, point: Point) -> [usize; 3] {
        [0, 1, Z].map(|axis| (self.cells(point, axis).round() as usize).min(self.shape[axis] - 1))
    }

    /// The first axis along which `point` is outside.
    pub fn outside(&self, point: Point) -> Option<usize> {
        let is_within =
            |axis: usize| (-SLACK..=(self.shape[axis] - 1) as f64 + SLACK).contains(&self.cells(point, axis));
        self.axes().iter().copied().find(|&axis| !is_within(axis))
    }

    /// The nodes at every depth that are within `aperture` of the box round `points`.
    pub fn window(&self, points: impl Iterator<Item = Point> + Clone, aperture: f64) -> Window {
        let mut window = Window { first: [0; 3], shape: self.shape };
        for axis in [0, 1] {
            let (cells, margin) =
                (points.clone().map(|point| self.cells(point, axis)), aperture / self.spacing[axis]);
            let last = self.shape[axis] - 1;
            let low = ((cells.clone().fold(f64::INFINITY, f64::min) - margin).floor() as usize).min(last);
            let high = ((cells.fold(0.0, f64::max) + margin).ceil() as usize).clamp(low, last);
            (window.first[axis], window.shape[axis]) = (low, high - low + 1);
        }
        window
    }
}

/// `values`, which has two or three axes, with three.
pub fn unsqueeze<'a>(values: ArrayViewD<'a, f32>) -> ArrayView3<'a, f32> {
    let values = if values.ndim() == 2 { values.insert_axis(Axis(1)) } else { values };
    values.into_dimensionality().expect("a grid has two or three axes")
}

/// A box of nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub first: [usize; 3],
    pub shape: [usize; 3],
}

impl Window {
    pub fn slice(&self) -> SliceInfo<[SliceInfoElem; 3], Ix3, Ix3> {
        let [x, y, z] = [0, 1, Z].map(|axis| self.first[axis]..self.first[axis] + self.shape[axis]);
        s![x, y, z]
    }
}
