//! Where the nodes are.

use crate::{Error, Result};

/// A regular grid: node `i` along an axis sits at `origin + i * spacing`.
///
/// ```
/// # use gridlift::Grid;
/// let grid = Grid::new([601, 221]).with_spacing(15.0).with_origin([0.0, -300.0]);
/// assert_eq!((grid.spacing(1), grid.origin(1)), (15.0, -300.0));
/// ```
///
/// The default grid has no shape. It suits a program without a grid, and one whose fields
/// give the shape.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    shape: Vec<usize>,
    spacing: Vec<f64>,
    origin: Vec<f64>,
}

/// One number for all of a grid's axes, or one for each.
pub trait PerAxis {
    /// The numbers.
    fn into_vec(self) -> Vec<f64>;
}

impl PerAxis for f64 {
    fn into_vec(self) -> Vec<f64> {
        vec![self]
    }
}

impl<const N: usize> PerAxis for [f64; N] {
    fn into_vec(self) -> Vec<f64> {
        self.into()
    }
}

impl PerAxis for &[f64] {
    fn into_vec(self) -> Vec<f64> {
        self.into()
    }
}

impl Grid {
    /// A grid with this many nodes along each axis, spacing 1 and origin 0.
    pub fn new(shape: impl AsRef<[usize]>) -> Self {
        Self { shape: shape.as_ref().to_vec(), spacing: vec![1.0], origin: vec![0.0] }
    }

    /// Sets the distance between nodes.
    pub fn with_spacing(self, spacing: impl PerAxis) -> Self {
        Self { spacing: spacing.into_vec(), ..self }
    }

    /// Sets the position of the first node.
    pub fn with_origin(self, origin: impl PerAxis) -> Self {
        Self { origin: origin.into_vec(), ..self }
    }

    /// The number of nodes along each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The distance between nodes along an axis. Panics if it was set for other axes only.
    pub fn spacing(&self, axis: usize) -> f64 {
        along(&self.spacing, axis)
    }

    /// The position of the first node along an axis. Panics if it was set for other axes only.
    pub fn origin(&self, axis: usize) -> f64 {
        along(&self.origin, axis)
    }

    /// Checks that this can be a grid of `rank` axes.
    pub(crate) fn check(&self, rank: usize) -> Result<()> {
        let Self { shape, spacing, origin } = self;
        if !shape.is_empty() && shape.len() != rank {
            let message = format!("the shape {shape:?} has {} axes, but {rank} are needed", shape.len());
            return Err(Error::argument(message));
        }
        for (what, numbers) in [("spacing", spacing), ("origin", origin)] {
            if numbers.len() != 1 && numbers.len() != rank {
                let message = format!("the {what} {numbers:?} does not fit a grid of {rank} axes");
                return Err(Error::argument(message).with_help("give one number, or one for each axis"));
            }
            if !numbers.iter().all(|number| number.is_finite()) {
                return Err(Error::argument(format!("the {what} must be finite, not {numbers:?}")));
            }
        }
        if spacing.iter().any(|&h| h <= 0.0) {
            return Err(Error::argument(format!("the spacing must be above zero, not {spacing:?}")));
        }
        Ok(())
    }
}

fn along(numbers: &[f64], axis: usize) -> f64 {
    if let [all] = numbers { *all } else { numbers[axis] }
}

impl Default for Grid {
    fn default() -> Self {
        Self::new([])
    }
}

/// A grid stands for its shape wherever a field is made.
impl AsRef<[usize]> for Grid {
    fn as_ref(&self) -> &[usize] {
        &self.shape
    }
}
