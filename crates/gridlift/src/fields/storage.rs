//! Makes the arrays behind fields, refusing those that the machine cannot hold.

use gridlift_runtime::{Array, Element};
use ndarray::{ArrayViewD, Axis, Dimension, Slice};

use crate::{Error, ErrorKind, Grid, Real, Result};

/// Zeros with a halo.
pub(crate) fn zeros<T: Element>(shape: &[usize], halo: &[usize]) -> Result<Array> {
    let refusal = |error| Error::new(ErrorKind::Memory, format!("for an array of shape {shape:?}, {error}"));
    let mut array = Array::zeros(T::TYPE, shape, halo).map_err(refusal)?;
    // The next array's check of free memory then counts this one.
    array.commit();
    Ok(array)
}

/// Zeros without a halo.
pub(crate) fn bare<T: Element>(shape: &[usize]) -> Result<Array> {
    zeros::<T>(shape, &vec![0; shape.len()])
}

/// A copy of `values` without a halo.
pub(crate) fn copy_of<T: Element>(values: ArrayViewD<'_, T>) -> Result<Array> {
    let mut array = bare::<T>(values.shape())?;
    array.view_mut().assign(&values);
    Ok(array)
}

/// A copy of `array` with this halo.
pub(crate) fn copy_with_halo<T: Real>(array: &Array, halo: &[usize]) -> Result<Array> {
    let mut copy = zeros::<T>(array.layout().shape(), halo)?;
    copy.view_mut::<T>().assign(&array.view());
    Ok(copy)
}

/// Adds rows of `padding` along the first axis of `array` until it has `rows` of them.
pub(crate) fn lengthen<T: Real>(
    array: &mut Array,
    rows: usize,
    halo: impl FnOnce() -> Vec<usize>,
    padding: T,
) -> Result<()> {
    let (&held, row) = array.layout().shape().split_first().expect("levels lie along the first axis");
    if held < rows {
        let mut longer = zeros::<T>(&[&[rows], row].concat(), &halo())?;
        longer.view_mut::<T>().slice_axis_mut(Axis(0), Slice::from(..held)).assign(&array.view());
        if !padding.is_zero() {
            longer.view_mut::<T>().slice_axis_mut(Axis(0), Slice::from(held..)).fill(padding);
        }
        *array = longer;
    }
    Ok(())
}

/// The values of `value` at the nodes of `grid`.
pub(crate) fn tabulate<T: Real, const N: usize>(
    grid: &Grid,
    mut value: impl FnMut([f64; N]) -> f64,
) -> Result<Array> {
    if grid.shape().len() != N {
        let message =
            format!("the closure takes {N} coordinates, but the grid's shape is {:?}", grid.shape());
        return Err(Error::argument(message));
    }
    grid.check(N)?;
    let (mut array, block) = (bare::<T>(grid.as_ref())?, grid.block());
    for (index, entry) in array.view_mut().indexed_iter_mut() {
        let position = |axis: usize| {
            grid.origin(axis) + (block[axis].start + index.slice()[axis]) as f64 * grid.spacing(axis)
        };
        *entry = T::nearest(value(std::array::from_fn(position)));
    }
    Ok(array)
}
