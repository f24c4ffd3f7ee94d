//! Array assignments and the control flow around them.

use std::ops::Range;

use super::{Access, AxisId, ExprId, FieldAxis, FieldId, IndexId, IndexRange};
use crate::Span;

/// The order of a loop's passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From the start of the range.
    Up,
    /// From its end.
    Down,
}

impl Direction {
    /// What each pass adds to the counter.
    pub fn sign(self) -> i64 {
        match self {
            Self::Up => 1,
            Self::Down => -1,
        }
    }
}

/// `for t { }`.
#[derive(Clone, Debug)]
pub struct TimeLoop {
    /// The way time runs.
    pub direction: Direction,
    /// One step. It opens with a plain assignment for each level that starts as a copy of level `t`.
    pub body: Vec<Statement>,
}

/// One statement, with what its messages need.
#[derive(Clone, Debug)]
pub struct Statement {
    /// What it does.
    pub kind: StatementKind,
    /// It runs only when all of these are zero: `level % every` for each level that may not exist.
    pub guards: Vec<IndexId>,
    /// Its text; for a block, the head.
    pub span: Span,
    /// Where it names each field, so that a message about one can underline it.
    pub mentions: Vec<(FieldId, Span)>,
}

impl Statement {
    /// Its target and its value, unless it is a block.
    pub fn write(&self) -> Option<(&Access, ExprId)> {
        match &self.kind {
            StatementKind::Assign { target, value, .. }
            | StatementKind::Inject { target, value, .. }
            | StatementKind::Sample { target, value, .. } => Some((target, *value)),
            _ => None,
        }
    }

    /// The value of a write, or the condition of a block.
    pub fn value(&self) -> Option<ExprId> {
        match self.kind {
            StatementKind::If { condition, .. } => Some(condition),
            StatementKind::Repeat { until, .. } => until,
            _ => self.write().map(|(_, value)| value),
        }
    }
}

/// How an assignment combines its value with its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Update {
    /// Replaces it. Two writes of one entry are an error. `f *= e` is `f = f * e`.
    Set,
    /// Adds to it. Writes that collide accumulate. `f -= e` is `f += -e`.
    Add,
}

/// Where the entries around a point go along one grid axis, in an injection that is the transpose of
/// a read and so does not follow its own target's staggering and rules.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Landing {
    /// Whether the entries sit half a cell up.
    pub staggered: bool,
    /// The rules that fold them first, if any.
    pub through: Option<FieldAxis>,
    /// The only ones that are then kept.
    pub within: Range<i64>,
    /// How far those move.
    pub shift: i64,
    /// The rules that fold them into the grid, and the window outside which they are dropped.
    pub onto: FieldAxis,
}

/// What a statement does.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum StatementKind {
    /// Evaluates `value` at every index of the `free` axes within their current ranges, and only
    /// then writes. Axes that a sweep has fixed are not among them.
    Assign { target: Access, update: Update, value: ExprId, free: Vec<AxisId> },
    /// Adds `weight * value` to `target`, which is not shifted, at each entry around each of the
    /// `points`. In `value`, the grid's axes are that entry and the axis of `points` is the point.
    /// `landings` is empty, or has one for each grid axis.
    Inject { target: Access, points: FieldId, value: ExprId, landings: Vec<Landing> },
    /// Sets `target`, a row of a sparse function, to the weighted sum of `value` over the entries
    /// around each point. `staggered` says, for each grid axis, where those entries sit.
    Sample { target: Access, value: ExprId, staggered: Vec<bool> },
    /// Narrows the current ranges, as evaluated on entry. It skips its body if a sweep has fixed
    /// one of the axes outside the range.
    On { ranges: Vec<(AxisId, IndexRange)>, body: Vec<Statement> },
    /// Fixes `axis` at each index that is in both `range` and the axis's current range.
    Sweep { axis: AxisId, range: IndexRange, direction: Direction, body: Vec<Statement> },
    /// Runs `then` if `condition` is not zero.
    If { condition: ExprId, then: Vec<Statement>, otherwise: Vec<Statement> },
    /// Runs `body` `count` times, or until the condition holds after a pass.
    Repeat { count: IndexId, body: Vec<Statement>, until: Option<ExprId> },
}
