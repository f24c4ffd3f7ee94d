//! A field with time levels.

use std::collections::btree_map::{BTreeMap, Entry};
use std::marker::PhantomData;

use gridlift_runtime::Array;
use ndarray::{ArrayRef, ArrayViewD, ArrayViewMutD, Axis, Dimension};

use super::storage;
use super::streamed::{Streamed, not_in_memory};
use crate::{Error, Grid, Real, Result};

/// The data of a `TimeFunction`, addressed by time level.
///
/// A circular one starts with the same values at every level that a program needs, apart from those
/// set with [`Self::level_mut`]. After a run it holds the levels that the next step would read.
///
/// ```
/// # use gridlift::{Grid, TimeFunction};
/// let mut u = TimeFunction::<f32>::from_fn(&Grid::new([8]), |[x]| x)?;
/// u.level_mut(-1)?.fill(0.0);
/// assert_eq!((u.level(0)?[3], u.level(-1)?[3]), (3.0, 0.0));
/// # Ok::<(), gridlift::Error>(())
/// ```
#[derive(Debug)]
pub struct TimeFunction<T: Real = f32> {
    pub(crate) levels: Levels,
    precision: PhantomData<T>,
}

#[derive(Debug)]
pub(crate) enum Levels {
    /// Circular, and not yet run: the values of all levels, and the exceptions.
    Initial { all: Array, except: BTreeMap<i64, Array> },
    /// Circular: from the oldest level through `newest`, with time running by `sign`.
    Ring { arrays: Vec<Array>, newest: i64, sign: i64 },
    /// Level `every * i` is at index `i`. If `padding` is set, runs add levels that hold it.
    Saved { array: Array, every: i64, padding: Option<f64> },
    /// Saved, in a backing store.
    Streamed(Streamed),
}

impl<T: Real> TimeFunction<T> {
    /// A circular field of zeros, over a [`Grid`] or any other shape.
    pub fn zeros(shape: impl AsRef<[usize]>) -> Result<Self> {
        storage::bare::<T>(shape.as_ref()).map(Self::circular)
    }

    /// A circular field with the value of a closure at the position of each node.
    pub fn from_fn<const N: usize>(grid: &Grid, value: impl FnMut([f64; N]) -> f64) -> Result<Self> {
        storage::tabulate::<T, N>(grid, value).map(Self::circular)
    }

    /// A circular field with a copy of an array.
    pub fn from_array<D: Dimension>(values: &ArrayRef<T, D>) -> Result<Self> {
        storage::copy_of(values.view().into_dyn()).map(Self::circular)
    }

    /// A field for `save`, with levels of this shape. Each run adds the levels that it needs, as zeros.
    pub fn saved(shape: impl AsRef<[usize]>) -> Result<Self> {
        storage::bare::<T>(&[&[0], shape.as_ref()].concat()).map(|array| Self::holding(array, Some(0.0)))
    }

    /// A field for `save`, with a copy of an array whose first axis counts the levels.
    pub fn from_levels<D: Dimension>(levels: &ArrayRef<T, D>) -> Result<Self> {
        if levels.ndim() == 0 {
            return Err(Error::argument("saved levels need an array with a first axis to count them"));
        }
        storage::copy_of(levels.view().into_dyn()).map(|array| Self::holding(array, None))
    }

    pub(crate) fn circular(all: Array) -> Self {
        Self::with_levels(Levels::Initial { all, except: BTreeMap::new() })
    }

    pub(crate) fn holding(array: Array, padding: Option<f64>) -> Self {
        Self::with_levels(Levels::Saved { array, every: 1, padding })
    }

    pub(super) fn with_levels(levels: Levels) -> Self {
        Self { levels, precision: PhantomData }
    }

    /// The newest level of a circular field, which before any run stands for all of them; or every
    /// level of a saved one, unless it is [streamed](Self::streamed).
    pub fn view(&self) -> ArrayViewD<'_, T> {
        self.levels.main().view()
    }

    /// The same, to be changed.
    pub fn view_mut(&mut self) -> ArrayViewMutD<'_, T> {
        match &mut self.levels {
            Levels::Initial { all: array, .. } | Levels::Saved { array, .. } => array.view_mut(),
            Levels::Streamed(streamed) => streamed.empty.view_mut(),
            Levels::Ring { arrays, .. } => arrays.last_mut().expect("level t is held").view_mut(),
        }
    }

    /// One time level.
    pub fn level(&self, level: i64) -> Result<ArrayViewD<'_, T>> {
        let position = self.levels.position(level)?;
        Ok(match &self.levels {
            Levels::Initial { all, except } => except.get(&level).unwrap_or(all).view(),
            Levels::Ring { arrays, .. } => arrays[position].view(),
            Levels::Saved { array, .. } => array.view().index_axis_move(Axis(0), position),
            Levels::Streamed(_) => return Err(not_in_memory()),
        })
    }

    /// One time level, to be changed.
    pub fn level_mut(&mut self, level: i64) -> Result<ArrayViewMutD<'_, T>> {
        let position = self.levels.position(level)?;
        Ok(match &mut self.levels {
            Levels::Initial { all, except } => {
                let array = match except.entry(level) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(storage::copy_with_halo::<T>(all, all.layout().halo())?),
                };
                array.view_mut()
            }
            Levels::Ring { arrays, .. } => arrays[position].view_mut(),
            Levels::Saved { array, .. } => array.view_mut().index_axis_move(Axis(0), position),
            Levels::Streamed(_) => return Err(not_in_memory()),
        })
    }

    /// The newest level of a circular field that has been run: the step that would come next.
    pub fn step(&self) -> Option<i64> {
        if let Levels::Ring { newest, .. } = self.levels { Some(newest) } else { None }
    }

    /// Renumbers the levels of a circular field that has been run, so that a run can start at `step`.
    pub fn restart_at(&mut self, step: i64) {
        if let Levels::Ring { newest, .. } = &mut self.levels {
            *newest = step;
        }
    }

    /// Makes a circular field hold level `step` and the `depth` before it, in the order of `sign`.
    pub(crate) fn stand_at(
        &mut self,
        name: &str,
        step: i64,
        depth: usize,
        sign: i64,
        halo: &[usize],
    ) -> Result<()> {
        let needed = (0..=depth as i64).rev().map(|age| step.saturating_sub(sign * age));
        let refuse = |what: String| {
            let (oldest, newest) = (step.saturating_sub(sign * depth as i64), step);
            Error::argument(format!(
                "the steps start from levels {oldest} to {newest} of `{name}`, but {what}"
            ))
        };
        match &mut self.levels {
            Levels::Initial { all, except } => {
                if let Some(level) = except.keys().find(|&&level| !needed.clone().any(|other| other == level))
                {
                    return Err(refuse(format!("level {level} was set"))
                        .with_help("set one of those, or start at another step"));
                }
                // The last level that needs the common values takes the array itself.
                let common = needed.clone().filter(|level| !except.contains_key(level)).count();
                let copies = (1..common).map(|_| storage::copy_with_halo::<T>(all, halo));
                let mut common = copies.collect::<Result<Vec<_>>>()?;
                common.push(std::mem::replace(all, storage::bare::<T>(&[0])?));
                let arrays =
                    needed.filter_map(|level| except.remove(&level).or_else(|| common.pop())).collect();
                self.levels = Levels::Ring { arrays, newest: step, sign };
            }
            Levels::Ring { arrays, newest, sign: own_sign } => {
                if *newest != step || arrays.len() <= depth || depth > 0 && *own_sign != sign {
                    let oldest = newest.saturating_sub(*own_sign * (arrays.len() as i64 - 1));
                    let help = format!(
                        "go on from step {newest}, renumber its levels with `restart_at`, or make a new field"
                    );
                    return Err(refuse(format!("it holds {oldest} to {newest}")).with_help(help));
                }
                arrays.drain(..arrays.len() - depth - 1);
                *own_sign = sign;
            }
            Levels::Saved { .. } | Levels::Streamed(_) => unreachable!("its kind was checked"),
        }
        Ok(())
    }
}

impl Levels {
    pub(crate) fn main(&self) -> &Array {
        match self {
            Self::Initial { all: array, .. } | Self::Saved { array, .. } => array,
            Self::Streamed(streamed) => &streamed.empty,
            Self::Ring { arrays, .. } => arrays.last().expect("level t is held"),
        }
    }

    pub(super) fn position(&self, level: i64) -> Result<usize> {
        let (first, count, stride) = match *self {
            Self::Initial { .. } => return Ok(0),
            Self::Ring { ref arrays, newest, sign } => {
                (newest.saturating_sub(sign * (arrays.len() as i64 - 1)), arrays.len(), sign)
            }
            Self::Saved { ref array, every, .. } => (0, array.layout().shape()[0], every),
            Self::Streamed(Streamed { ref stream, every, .. }) => (0, stream.shape()[0], every),
        };
        let distance = i128::from(level) - i128::from(first);
        let position = usize::try_from(distance / i128::from(stride))
            .ok()
            .filter(|&at| at < count && distance % i128::from(stride) == 0);
        position.ok_or_else(|| {
            let last = first.saturating_add(stride.saturating_mul(count as i64 - 1));
            let held = if count == 0 {
                "none".into()
            } else {
                format!("levels {first} to {last}, {} apart", stride.abs())
            };
            Error::argument(format!("the field does not hold level {level}: it holds {held}"))
        })
    }
}
