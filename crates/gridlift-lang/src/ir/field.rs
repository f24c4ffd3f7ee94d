//! What a program declares: axes and fields.

use super::IndexRange;
use crate::Span;

/// A position in [`Equations::axes`](super::Equations::axes).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AxisId(pub usize);

/// A position in [`Equations::fields`](super::Equations::fields).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldId(pub usize);

/// A direction that fields extend along.
#[derive(Clone, Debug)]
pub struct Axis {
    /// Its name in the program.
    pub name: String,
    /// Its declaration.
    pub span: Span,
    /// What it counts.
    pub kind: AxisKind,
}

/// What an axis counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AxisKind {
    /// Nodes with a spacing and an origin.
    Grid,
    /// Anything else that `axis` declares. An index out of range is an error.
    Plain,
    /// The points of sparse functions. Those that meet in a statement share one such axis.
    Points,
}

/// Anything that holds values.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its name in the program.
    pub name: String,
    /// Its declaration.
    pub span: Span,
    /// What it holds.
    pub kind: FieldKind,
    /// Its axes in storage order, time aside.
    pub axes: Vec<FieldAxis>,
    /// Which time levels it keeps.
    pub time: Time,
    /// Whether it is scratch that the caller never sees.
    pub local: bool,
    /// Whether any statement reads it.
    pub read: bool,
    /// Whether any statement writes it.
    pub written: bool,
}

/// A declared vector or symmetric tensor. Statements know only its components.
#[derive(Clone, Debug)]
pub struct Group {
    /// Its name in the program.
    pub name: String,
    /// Its declaration.
    pub span: Span,
    /// A vector's components in the grid's order, or a tensor's upper triangle row by row.
    pub components: Vec<FieldId>,
}

/// What a field holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FieldKind {
    /// One number in f64. It has no axes.
    Scalar,
    /// Numbers in the run's precision: a `Function` or a `TimeFunction`.
    Dense,
    /// A `SparseTimeFunction`: one [`AxisKind::Points`] axis, with every level saved.
    Sparse(Interpolation),
    /// Read-only integers: an `Index`.
    Table,
}

/// How a point off the grid weighs the entries around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Interpolation {
    /// The two nearest entries along each axis.
    Linear,
    /// A Kaiser-windowed sinc of this radius.
    Sinc(usize),
}

impl Interpolation {
    /// How many entries on each side of a point can have a weight.
    pub fn radius(self) -> usize {
        match self {
            Self::Linear => 1,
            Self::Sinc(radius) => radius,
        }
    }
}

/// One axis of one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FieldAxis {
    /// Which axis.
    pub axis: AxisId,
    /// Whether entry `i` sits at `i + 1/2`.
    pub staggered: bool,
    /// What a read below and above the axis gives. `None` makes it an error.
    pub rules: [Option<Rule>; 2],
    /// The only indices stored, if not all; they depend on lengths alone. Accesses still count from
    /// the start of the axis. Outside, a read gives zero and a write is an error.
    pub window: Option<IndexRange>,
}

/// What a read outside the grid gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    /// Zero.
    Zero,
    /// The nearest entry.
    Edge,
    /// The entry a whole number of lengths away.
    Periodic,
    /// The mirror image in the end node.
    Even,
    /// The mirror image in the end node, negated.
    Odd,
}

/// Which time levels a field keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Time {
    /// It has no levels.
    Constant,
    /// Between steps it holds level `t` and the `depth` levels behind it. Each step adds the level
    /// ahead and drops the oldest.
    Circular {
        /// How far behind `t` it is read or written.
        depth: usize,
    },
    /// Level `every * i` is kept at index `i`.
    Saved {
        /// The distance between levels that exist.
        every: i64,
    },
}
