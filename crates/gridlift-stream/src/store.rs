//! The choice of where and how levels are kept.

use std::path::PathBuf;

use crate::{Backing, Stored};

pub(crate) enum Place {
    Memory,
    Compressed { bound: Option<f64> },
    File(PathBuf),
    Custom(Box<dyn Backing>),
}

/// Where a saved field is to keep its levels.
#[must_use]
pub struct Store {
    pub(crate) place: Place,
    pub(crate) stored: Option<Stored>,
}

impl Store {
    /// In memory, without halos. It saves most with a narrower [type](Self::stored_as).
    pub fn memory() -> Self {
        Self { place: Place::Memory, stored: None }
    }

    /// In memory, compressed without loss.
    pub fn compressed() -> Self {
        Self { place: Place::Compressed { bound: None }, stored: None }
    }

    /// In memory, compressed so that no number changes by more than `bound`.
    pub fn lossy(bound: f64) -> Self {
        Self { place: Place::Compressed { bound: Some(bound) }, stored: None }
    }

    /// In a new `.npy` file. Nothing changes at `path` until the stream is
    /// [committed](crate::Stream::commit); one that never is leaves no file.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { place: Place::File(path.into()), stored: None }
    }

    /// In an empty store of your own.
    pub fn custom(backing: impl Backing + 'static) -> Self {
        Self { place: Place::Custom(Box::new(backing)), stored: None }
    }

    /// Keeps the numbers in this type, not in the run's precision.
    pub fn stored_as(self, stored: Stored) -> Self {
        Self { stored: Some(stored), ..self }
    }
}
