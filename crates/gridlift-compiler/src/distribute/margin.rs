//! Distances from a block, which mean the same on every rank.

use std::ops::Range;

/// The most axes that a grid has.
pub(super) const MOST_AXES: usize = 4;

/// A box around a block: how far it extends below and above along each grid axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Margin(pub [[i64; 2]; MOST_AXES]);

impl Margin {
    /// The block itself.
    pub const NONE: Self = Self([[0; 2]; MOST_AXES]);

    fn zip(self, other: Self, join: fn(i64, i64) -> i64) -> Self {
        Self(std::array::from_fn(|axis| [0, 1].map(|side| join(self.0[axis][side], other.0[axis][side]))))
    }

    pub(super) fn plus(self, other: Self) -> Self {
        self.zip(other, |a, b| a + b)
    }

    pub(super) fn hull(self, other: Self) -> Self {
        self.zip(other, i64::max)
    }

    pub(super) fn contains(self, other: Self) -> bool {
        self.hull(other) == self
    }

    pub(super) fn along(self, keeps: impl Fn(usize) -> bool) -> Self {
        Self(std::array::from_fn(
            |axis| if self.0[axis] != [0; 2] && keeps(axis) { self.0[axis] } else { [0; 2] },
        ))
    }

    pub(super) fn widest(self) -> i64 {
        self.0.into_iter().flatten().fold(0, i64::max)
    }

    /// Adds this to a union of boxes. A cross of them has no corners, where their hull would.
    pub(super) fn join(self, union: &mut Vec<Self>) {
        let make_a_box = |known: &Self| {
            let differences = known.0.iter().zip(self.0).filter(|(a, b)| **a != *b).count();
            differences <= 1 || known.contains(self) || self.contains(*known)
        };
        match union.iter().position(make_a_box) {
            Some(position) => union.remove(position).hull(self).join(union),
            None => union.push(self),
        }
    }
}

pub(super) fn widen(range: &Range<i64>, [low, high]: [i64; 2]) -> Range<i64> {
    range.start - low..range.end + high
}

/// The part of `range` that is `within`. If there is none, it is at the nearer end.
pub(super) fn clamp(range: &Range<i64>, within: &Range<i64>) -> Range<i64> {
    range.start.clamp(within.start, within.end)..range.end.clamp(within.start, within.end)
}
