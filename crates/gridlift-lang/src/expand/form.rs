//! Forms: scalar expressions with their names resolved and their rules substituted, which do not yet
//! know where they will be evaluated.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::rc::Rc;

use super::derivative::Difference;
use crate::ir::{AxisId, Binary, FieldId, Reduction, Unary};

/// A set of the axes that `grid` and `axis` declare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AxisSet(u64);

impl AxisSet {
    pub const ALL: Self = Self(u64::MAX);

    pub fn of(axis: AxisId) -> Self {
        Self(1 << axis.0)
    }

    pub fn contains(self, axis: AxisId) -> bool {
        axis.0 < 64 && self.0 >> axis.0 & 1 == 1
    }

    pub fn iter(self) -> impl Iterator<Item = AxisId> {
        (0..64 - self.0.leading_zeros() as usize).map(AxisId).filter(move |&axis| self.contains(axis))
    }

    /// This set outside `axes`, and `other` inside them.
    pub fn replaced(self, axes: Self, other: Self) -> Self {
        (self - axes) | Self(other.0 & axes.0)
    }
}

impl std::ops::BitOr for AxisSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::Sub for AxisSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl FromIterator<AxisId> for AxisSet {
    fn from_iter<I: IntoIterator<Item = AxisId>>(axes: I) -> Self {
        axes.into_iter().fold(Self::default(), |set, axis| set | Self::of(axis))
    }
}

/// What a bracket can replace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Counter {
    Step,
    Axis(AxisId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Average {
    Arithmetic,
    Harmonic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FormId(pub(super) usize);

#[derive(Clone, Debug)]
pub enum Form {
    /// A component that is zero by construction, as off the diagonal of `identity`. Products and
    /// sums drop it, so that it reads nothing.
    Absent,
    Integer(i64),
    Real(f64),
    Dt,
    Counter(Counter),
    Len(AxisId),
    Spacing(AxisId),
    Coord(AxisId),
    Field(FieldId),
    Unary(Unary, FormId),
    Binary(Binary, FormId, FormId),
    Select(FormId, FormId, FormId),
    Bracket(FormId, Rc<[(Counter, FormId)]>),
    Derivative(FormId, Rc<Difference>),
    Mean(Average, FormId),
    /// Over these axes, or over all that the operand has.
    Reduce(Reduction, Option<AxisSet>, FormId),
}

/// Where the fields of a form sit, not counting those that a derivative, mean or bracket has dealt with.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sites {
    pub on_nodes: AxisSet,
    pub staggered: AxisSet,
}

impl Sites {
    /// The axes along which a field is half a cell from a position that is staggered along `half`.
    pub fn off(self, half: AxisSet) -> AxisSet {
        self.staggered.replaced(half, self.on_nodes)
    }

    pub(super) fn without(self, axes: AxisSet) -> Self {
        Self { on_nodes: self.on_nodes - axes, staggered: self.staggered - axes }
    }
}

/// The counters that are spelt out in a form, from which a bracket's short form learns its axis.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spelt {
    pub axes: AxisSet,
    pub step: bool,
    pub lengths: AxisSet,
}

/// What is known of a form wherever it is evaluated.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts {
    /// Its value, if it is made of numbers and `const`s alone.
    pub constant: Option<f64>,
    /// The field that it is, under any number of brackets.
    pub entry_of: Option<FieldId>,
    /// The axes that it varies along.
    pub axes: AxisSet,
    /// A sparse function whose points it varies along.
    pub points: Option<FieldId>,
    pub sites: Sites,
    pub spelt: Spelt,
    pub depth: usize,
    /// Its value in wrapping integers, with a hash for all but sums and products. Forms that are
    /// equal as polynomials share it, which is how a tensor is known to be symmetric.
    pub fingerprint: u64,
}

impl Facts {
    /// What holds for any operation on two forms.
    pub(super) fn merged(self, other: Self) -> Self {
        Self {
            constant: None,
            entry_of: None,
            axes: self.axes | other.axes,
            points: self.points.or(other.points),
            sites: Sites {
                on_nodes: self.sites.on_nodes | other.sites.on_nodes,
                staggered: self.sites.staggered | other.sites.staggered,
            },
            spelt: Spelt {
                axes: self.spelt.axes | other.spelt.axes,
                step: self.spelt.step || other.spelt.step,
                lengths: self.spelt.lengths | other.spelt.lengths,
            },
            depth: self.depth.max(other.depth),
            fingerprint: 0,
        }
    }
}

/// Odd, so that no product of them wraps to zero.
pub(super) fn fingerprint(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value) | 1
}
