//! What the axes of an array measure.

use crate::ticks::{Numbers, Ticks, drawable};

/// What an axis of an array measures.
#[derive(Clone, Debug)]
pub struct Axis {
    /// Its name, with the unit.
    pub label: String,
    /// The place of the first entry.
    pub first: f64,
    /// The distance to the next.
    pub step: f64,
    /// Whether only whole numbers have a meaning on it.
    pub is_whole: bool,
}

impl Axis {
    /// An axis whose entries are at `first`, `first + step` and so on.
    pub fn new(label: &str, first: f64, step: f64) -> Self {
        Self { label: label.into(), first, step, is_whole: false }
    }

    /// An axis that counts its entries from 0.
    pub fn index(label: &str) -> Self {
        Self { is_whole: true, ..Self::new(label, 0.0, 1.0) }
    }

    /// The place of an entry.
    pub fn at(&self, index: usize) -> f64 {
        self.first + index as f64 * self.step
    }

    /// From the outer edge of the first entry to that of the last.
    pub(crate) fn ticks(&self, len: usize) -> Ticks {
        let edges = drawable(self.at(0) - self.step / 2.0, self.at(len) - self.step / 2.0);
        Ticks(edges, if self.is_whole { Numbers::Whole } else { Numbers::Real })
    }
}
