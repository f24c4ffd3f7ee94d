//! A field without time levels.

use std::marker::PhantomData;

use gridlift_runtime::Array;
use ndarray::{ArrayRef, ArrayViewD, ArrayViewMutD, Dimension};

use super::storage;
use crate::{Grid, Real, Result};

/// The data of a `Function`: one number for each entry of its axes, in storage order.
///
/// ```
/// # use gridlift::{Function, Grid};
/// let grid = Grid::new([3, 5]).with_spacing(10.0);
/// let mut vp = Function::<f32>::from_fn(&grid, |[_, z]| 1.5 + z / 20.0)?;
/// vp.view_mut()[[0, 0]] = 0.3;
/// assert_eq!(vp.view()[[2, 4]], 3.5);
/// # Ok::<(), gridlift::Error>(())
/// ```
#[derive(Debug)]
pub struct Function<T: Real = f32> {
    pub(crate) array: Array,
    precision: PhantomData<T>,
}

impl<T: Real> Function<T> {
    /// Zeros over a [`Grid`] or any other shape.
    pub fn zeros(shape: impl AsRef<[usize]>) -> Result<Self> {
        storage::bare::<T>(shape.as_ref()).map(Self::holding)
    }

    /// The value of a closure at the position of each node.
    pub fn from_fn<const N: usize>(grid: &Grid, value: impl FnMut([f64; N]) -> f64) -> Result<Self> {
        storage::tabulate::<T, N>(grid, value).map(Self::holding)
    }

    /// A copy of an array.
    pub fn from_array<D: Dimension>(values: &ArrayRef<T, D>) -> Result<Self> {
        storage::copy_of(values.view().into_dyn()).map(Self::holding)
    }

    pub(crate) fn holding(array: Array) -> Self {
        Self { array, precision: PhantomData }
    }

    /// The number of entries along each axis.
    pub fn shape(&self) -> &[usize] {
        self.array.layout().shape()
    }

    /// The entries.
    pub fn view(&self) -> ArrayViewD<'_, T> {
        self.array.view()
    }

    /// The entries, to be changed. Whatever an operator precomputed from them is computed again.
    pub fn view_mut(&mut self) -> ArrayViewMutD<'_, T> {
        self.array.view_mut()
    }
}
