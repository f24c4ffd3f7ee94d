//! Statements in the form that is differentiated, and the way back to ordinary ones.

use gridlift_lang::Span;
use gridlift_lang::ir::{
    Access, AxisId, Direction, ExprId, Exprs, FieldId, IndexId, IndexRange, Statement, StatementKind, Term,
    Update,
};

use crate::algebra::{Algebra, indices};

/// What the blocks around a statement say about it, and where it was written.
#[derive(Clone, Default)]
pub(crate) struct Context {
    pub guards: Vec<IndexId>,
    pub ranges: Vec<(AxisId, IndexRange)>,
    pub swept: Vec<AxisId>,
    pub span: Span,
    pub mentions: Vec<(FieldId, Span)>,
}

impl Context {
    /// The statement that does `kind` here.
    pub fn statement(&self, kind: StatementKind) -> Statement {
        let with =
            |kind, guards| Statement { kind, guards, span: self.span, mentions: self.mentions.clone() };
        if self.ranges.is_empty() {
            return with(kind, self.guards.clone());
        }
        let on = StatementKind::On { ranges: self.ranges.clone(), body: vec![with(kind, Vec::new())] };
        with(on, self.guards.clone())
    }

    /// The statement that writes `value` to `target` over the axes in `target`.
    pub fn assign(&self, exprs: &Exprs, target: Access, update: Update, value: ExprId) -> Statement {
        let mut free = crate::algebra::axes_of(exprs, target.at.iter().copied());
        free.retain(|axis| !self.swept.contains(axis));
        self.statement(StatementKind::Assign { target, update, value, free })
    }

    /// The same place with only the ranges that skip passes of a sweep, or those of `axis` too.
    pub fn unbounded(&self, axis: Option<AxisId>) -> Self {
        let mut context = self.clone();
        context.ranges.retain(|(own, _)| self.swept.contains(own) || axis == Some(*own));
        context
    }
}

pub(crate) enum Node {
    Write(Write),
    Block { context: Context, control: Control, body: Vec<Node>, otherwise: Vec<Node> },
}

/// A condition reads no field that the program writes, unless it is one flag.
pub(crate) enum Control {
    Sweep {
        axis: AxisId,
        range: IndexRange,
        direction: Direction,
    },
    If(ExprId),
    Repeat {
        count: IndexId,
        until: Option<ExprId>,
    },
    /// The indices in the body use these copies of `Scalar`s, which it does not change.
    Pinned(Vec<Access>),
}

pub(crate) struct Write {
    pub context: Context,
    pub target: Access,
    pub update: Update,
    pub value: ExprId,
    /// Summed over the bound axes, it has the derivative of `value`. If the target is active, it has no reduction.
    pub body: ExprId,
    pub domain: Domain,
}

/// What a write runs over.
pub(crate) enum Domain {
    Box { free: Vec<AxisId>, bound: Vec<AxisId> },
    Inject(FieldId),
    Sample(Vec<bool>),
}

impl Write {
    /// The statement, with another target and value.
    pub fn like(&self, target: Access, value: ExprId) -> Statement {
        self.context.statement(match &self.domain {
            Domain::Box { free, .. } => {
                StatementKind::Assign { target, update: self.update, value, free: free.clone() }
            }
            &Domain::Inject(points) => StatementKind::Inject { target, points, value, landings: Vec::new() },
            Domain::Sample(staggered) => {
                StatementKind::Sample { target, value, staggered: staggered.clone() }
            }
        })
    }

    pub fn statement(&self) -> Statement {
        self.like(self.target.clone(), self.value)
    }

    /// The points that it runs over, unless it runs over a box.
    pub fn points(&self) -> Option<FieldId> {
        match self.domain {
            Domain::Box { .. } => None,
            Domain::Inject(points) => Some(points),
            Domain::Sample(_) => Some(self.target.field),
        }
    }

    /// The axes of its box, bound ones included.
    pub fn axes(&self) -> Vec<AxisId> {
        if let Domain::Box { free, bound } = &self.domain { [&free[..], bound].concat() } else { Vec::new() }
    }
}

impl Control {
    /// The block around these statements.
    pub fn around(
        &self,
        context: &Context,
        body: Vec<Statement>,
        otherwise: Vec<Statement>,
    ) -> Vec<Statement> {
        vec![context.statement(match *self {
            Self::Sweep { axis, range, direction } => StatementKind::Sweep { axis, range, direction, body },
            Self::If(condition) => StatementKind::If { condition, then: body, otherwise },
            Self::Repeat { count, until } => StatementKind::Repeat { count, body, until },
            Self::Pinned(_) => return body,
        })]
    }
}

/// The writes in `nodes` at any depth, in the order in which they are written.
pub(crate) fn writes(nodes: &[Node]) -> Vec<&Write> {
    let mut found = Vec::new();
    for node in nodes {
        match node {
            Node::Write(write) => found.push(write),
            Node::Block { body, otherwise, .. } => {
                found.extend([body, otherwise].into_iter().flat_map(|it| writes(it)))
            }
        }
    }
    found
}

/// The indices of a statement, apart from those of the statements in it.
pub(crate) fn head_indices(exprs: &Exprs, statement: &Statement) -> Vec<IndexId> {
    let mut found = statement.guards.clone();
    found.extend(statement.value().into_iter().flat_map(|value| indices(exprs, value)));
    found.extend(statement.write().into_iter().flat_map(|(target, _)| target.indices()));
    match &statement.kind {
        StatementKind::On { ranges, .. } => {
            found.extend(ranges.iter().flat_map(|(_, it)| [it.start, it.end]))
        }
        StatementKind::Sweep { range, .. } => found.extend([range.start, range.end]),
        StatementKind::Repeat { count, .. } => found.push(*count),
        _ => {}
    }
    found
}

/// Replaces terms in the [`head_indices`], and gives the blocks in the statement.
pub(crate) fn replace_in_head<'s>(
    exprs: &mut Exprs,
    statement: &'s mut Statement,
    terms: &[(Term, IndexId)],
) -> Vec<&'s mut Vec<Statement>> {
    let mut indices: Vec<_> = statement.guards.iter_mut().collect();
    let (value, blocks) = match &mut statement.kind {
        StatementKind::Assign { target, value, .. }
        | StatementKind::Inject { target, value, .. }
        | StatementKind::Sample { target, value, .. } => {
            indices.extend(target.level.iter_mut().chain(&mut target.at));
            (Some(value), Vec::new())
        }
        StatementKind::On { ranges, body } => {
            indices.extend(ranges.iter_mut().flat_map(|(_, IndexRange { start, end })| [start, end]));
            (None, vec![body])
        }
        StatementKind::Sweep { range: IndexRange { start, end }, body, .. } => {
            indices.extend([start, end]);
            (None, vec![body])
        }
        StatementKind::If { condition, then, otherwise } => (Some(condition), vec![then, otherwise]),
        StatementKind::Repeat { count, body, until } => {
            indices.push(count);
            (until.as_mut(), vec![body])
        }
    };
    indices.into_iter().for_each(|index| *index = exprs.index_with(*index, terms));
    value.into_iter().for_each(|value| *value = exprs.with(*value, terms));
    blocks
}
