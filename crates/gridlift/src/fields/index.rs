//! A table of integers.

use std::fmt::Display;

use gridlift_runtime::{Array, Element};
use ndarray::{ArrayRef, Dimension};
use num_traits::{NumCast, PrimInt};

use super::storage;
use crate::{Error, Result};

/// The data of an `Index`: a read-only table for indirect access.
///
/// ```
/// # use gridlift::{Index, ndarray::array};
/// let corners = Index::from_array(&array![[0, 1, 2], [2, 1, 3]])?;
/// assert_eq!(corners.shape(), [2, 3]);
/// # Ok::<(), gridlift::Error>(())
/// ```
#[derive(Debug)]
pub struct Index {
    pub(crate) array: Array,
}

impl Index {
    /// A copy of an array of any integer type.
    pub fn from_array<I: PrimInt + Display, D: Dimension>(entries: &ArrayRef<I, D>) -> Result<Self> {
        if let Some(entry) = entries.iter().find(|entry| entry.to_i64().is_none()) {
            return Err(Error::argument(format!("the index {entry} does not fit in 64 bits with a sign")));
        }
        // Narrow entries halve the bytes that a gather moves.
        let narrow = entries.iter().all(|entry| entry.to_i32().is_some());
        let array = if narrow { convert::<i32, _, _>(entries) } else { convert::<i64, _, _>(entries) }?;
        Ok(Self { array })
    }

    /// The number of entries along each axis.
    pub fn shape(&self) -> &[usize] {
        self.array.layout().shape()
    }
}

fn convert<To: Element + PrimInt, I: PrimInt, D: Dimension>(entries: &ArrayRef<I, D>) -> Result<Array> {
    let mut array = storage::bare::<To>(entries.shape())?;
    array.view_mut::<To>().zip_mut_with(entries, |to, &from| *to = NumCast::from(from).expect("all fit"));
    Ok(array)
}
