//! Points off the grid.

use std::marker::PhantomData;

use gridlift_runtime::Array;
use ndarray::{ArrayRef2, ArrayView2, ArrayViewMut2};

use super::storage;
use crate::{Error, Real, Result};

/// The data of a `SparseTimeFunction`: a row of values for each step, and a position for each point.
///
/// One that was given no rows is a result: the run that writes it makes it just long enough.
///
/// ```
/// # use gridlift::{SparseTimeFunction, ndarray::{Array2, array}};
/// let wavelet = Array2::from_shape_fn((100, 1), |(step, _)| (step as f32 / 5.0).sin());
/// let source = SparseTimeFunction::from_array(&wavelet)?.placed_at(&array![[500.0, 20.0]])?;
/// let receivers = SparseTimeFunction::<f32>::at(&array![[100.0, 20.0], [900.0, 20.0]])?;
/// assert_eq!((source.view().dim(), receivers.view().dim()), ((100, 1), (0, 2)));
/// # Ok::<(), gridlift::Error>(())
/// ```
#[derive(Debug)]
pub struct SparseTimeFunction<T: Real = f32> {
    pub(crate) rows: Array,
    pub(crate) coordinates: Option<Array>,
    /// If set, runs add the rows that they need, holding this.
    pub(crate) padding: Option<f64>,
    precision: PhantomData<T>,
}

impl<T: Real> SparseTimeFunction<T> {
    /// A result at these positions: points × grid axes.
    pub fn at(coordinates: &ArrayRef2<f64>) -> Result<Self> {
        Self::unplaced(coordinates.nrows())?.placed_at(coordinates)
    }

    /// A result of this many points, which is neither sampled nor injected.
    pub fn unplaced(points: usize) -> Result<Self> {
        Ok(Self::holding(storage::bare::<T>(&[0, points])?, Some(0.0)))
    }

    /// A copy of an array of steps × points, whose row `t` belongs to step `t`.
    pub fn from_array(rows: &ArrayRef2<T>) -> Result<Self> {
        Ok(Self::holding(storage::copy_of(rows.view().into_dyn())?, None))
    }

    pub(crate) fn holding(rows: Array, padding: Option<f64>) -> Self {
        Self { rows, coordinates: None, padding, precision: PhantomData }
    }

    /// The same values at these positions: points × grid axes.
    pub fn placed_at(mut self, coordinates: &ArrayRef2<f64>) -> Result<Self> {
        let (placed, points) = (coordinates.nrows(), self.view().ncols());
        if placed != points {
            let message = format!("there are coordinates for {placed} points, but data for {points}");
            return Err(
                Error::argument(message).with_help("coordinates are points × axes, data is steps × points")
            );
        }
        self.coordinates = Some(storage::copy_of(coordinates.view().into_dyn())?);
        Ok(self)
    }

    /// The values: steps × points.
    pub fn view(&self) -> ArrayView2<'_, T> {
        self.rows.view().into_dimensionality().expect("rows have two axes")
    }

    /// The values, to be changed.
    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, T> {
        self.rows.view_mut().into_dimensionality().expect("rows have two axes")
    }

    /// The positions, if it has any: points × grid axes.
    pub fn coordinates(&self) -> Option<ArrayView2<'_, f64>> {
        self.coordinates.as_ref()?.view().into_dimensionality().ok()
    }

    /// The positions, to move the points.
    pub fn coordinates_mut(&mut self) -> Option<ArrayViewMut2<'_, f64>> {
        self.coordinates.as_mut()?.view_mut().into_dimensionality().ok()
    }
}
