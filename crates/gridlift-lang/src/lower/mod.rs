//! Evaluates forms at places and builds the statements: from [`Form`](crate::expand::Form)s to [`Equations`].

mod assign;
mod block;
mod index;
mod levels;
mod place;
mod points;
mod real;
mod solve;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::{Diagnostic, Result, Span};
use crate::expand::{AxisSet, Expander, FormId};
use crate::ir::{Access, Direction, Equations, ExprId, Exprs, FieldId, IndexId, TimeLoop};
use crate::syntax::{Statement, StatementKind, Tree};
use place::Place;

/// The equations' nodes are added to `exprs`.
pub fn program(tree: &Tree, mut forms: Expander, exprs: Exprs) -> Result<Equations> {
    forms.space_order()?;
    forms.complete_fields()?;
    points::pair(&mut forms, &tree.statements)?;
    forms.share_point_axes();

    let (before, time_loop, after) = split_at_time_loop(&tree.statements);
    let mut lowering =
        Lowering::new(forms, exprs, time_loop.map_or(Direction::Up, |(direction, _)| direction));
    lowering.apply_regions()?;
    let before = lowering.phase(Phase::Before, before)?;
    let body = time_loop.map(|(_, body)| lowering.phase(Phase::Loop, body)).transpose()?;
    let after = lowering.phase(Phase::After, after)?;

    // Only now is it known which levels each field holds, and which fields are written.
    lowering.check_circular_fields()?;
    let before = lowering.fill_older_levels(before)?;
    let time_loop =
        body.map(|body| TimeLoop { direction: lowering.direction, body: lowering.carry_levels(body) });
    lowering.forms.apply_boundaries()?;
    lowering.forms.check_unused_rules()?;
    Ok(Equations { exprs: lowering.exprs, before, time_loop, after, ..lowering.forms.equations })
}

type Loop<'a> = (Direction, &'a [Statement]);

fn split_at_time_loop(statements: &[Statement]) -> (&[Statement], Option<Loop<'_>>, &[Statement]) {
    for (at, statement) in statements.iter().enumerate() {
        if let StatementKind::TimeLoop { direction, body } = &statement.kind {
            return (&statements[..at], Some((*direction, body)), &statements[at + 1..]);
        }
    }
    (statements, None, &[])
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Before,
    Loop,
    After,
}

/// One entry that the current statement reads or writes.
#[derive(Clone, Debug)]
struct Touch {
    access: Access,
    span: Span,
    writes: bool,
}

struct Lowering<'a> {
    forms: Expander<'a>,
    exprs: Exprs,
    direction: Direction,
    phase: Phase,
    /// The axes that the enclosing sweeps have fixed.
    swept: AxisSet,
    /// What the current statement has evaluated so far. Nested derivatives meet the same places often.
    reals: FxHashMap<(FormId, Place), ExprId>,
    indices: FxHashMap<(FormId, Place), IndexId>,
    touches: Vec<Touch>,
    /// Where each field is first named, and where the loop first writes its next level.
    first_touch: FxHashMap<FieldId, Span>,
    advanced: FxHashMap<FieldId, Span>,
    /// The statements before the loop that set all the levels of a field.
    fills: FxHashSet<(Span, FieldId)>,
    work: usize,
}

impl<'a> Lowering<'a> {
    fn new(forms: Expander<'a>, exprs: Exprs, direction: Direction) -> Self {
        Self {
            forms,
            exprs,
            direction,
            phase: Phase::Before,
            swept: AxisSet::default(),
            reals: FxHashMap::default(),
            indices: FxHashMap::default(),
            touches: Vec::new(),
            first_touch: FxHashMap::default(),
            advanced: FxHashMap::default(),
            fills: FxHashSet::default(),
            work: 0,
        }
    }

    fn phase(&mut self, phase: Phase, statements: &[Statement]) -> Result<Vec<crate::ir::Statement>> {
        self.phase = phase;
        self.block(statements)
    }

    fn field(&self, id: FieldId) -> &crate::ir::Field {
        &self.forms.equations[id]
    }

    /// Counts one operation against the limit.
    fn spend(&mut self, span: Span) -> Result<()> {
        self.work += 1;
        if self.work > crate::limits::OPERATIONS { Err(crate::limits::too_large(span)) } else { Ok(()) }
    }

    /// A mistake that starts with the name of a field.
    fn blame(&self, field: FieldId, span: Span, problem: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::new(span, format!("`{}` {problem}", self.field(field).name))
    }
}
