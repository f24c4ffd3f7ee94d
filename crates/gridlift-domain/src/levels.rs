//! How many saved levels and sparse rows a run needs.

use std::ops::Range;

use gridlift_lang::ir::{Access, AxisId, Direction, Equations, Expr, FieldId, FieldKind};
use gridlift_lang::ir::{IndexId, IndexOp, IndexRange, Statement, StatementKind, Term, Time};
use gridlift_lang::{Diagnostic, Span};

use crate::check::mention;
use crate::counters::vars_of;
use crate::{Geometry, Scope, Values};

/// For each field, how many saved levels or sparse rows a whole run over `steps` names; 0 for others.
///
/// Both branches of an `if` count. A level that depends on a `Scalar` that the program assigns is
/// not known yet, and is left to [`Scope::row`].
pub fn levels_needed(
    equations: &Equations,
    geometry: &Geometry,
    steps: Range<i64>,
    values: &dyn Values,
) -> Result<Vec<usize>, Diagnostic> {
    // Every run asks, and reading the expressions could take longer than a small run does.
    if !equations.fields.iter().any(|field| matches!(field.time, Time::Saved { .. })) {
        return Ok(vec![0; equations.fields.len()]);
    }
    let end = steps.end.max(steps.start);
    let (first, next) = match equations.direction() {
        Direction::Up => (steps.start, end),
        Direction::Down => (end.saturating_sub(1), steps.start.saturating_sub(1)),
    };
    let ranges = geometry.ranges();
    let scope = Scope { equations, geometry, step: first, ranges: &ranges, values };
    let mut survey =
        Survey { scope, guards: Vec::new(), blocks: Vec::new(), needed: vec![0; equations.fields.len()] };
    survey.body(&equations.before, (first, first))?;
    if let Some(time_loop) = equations.time_loop.as_ref().filter(|_| !steps.is_empty()) {
        survey.body(&time_loop.body, (steps.start, steps.end - 1))?;
    }
    survey.body(&equations.after, (next, next))?;
    Ok(survey.needed)
}

/// The error for data that holds `held` levels or rows of `field`, where the run needs `needed`.
pub fn too_few_levels(equations: &Equations, field: FieldId, needed: usize, held: usize) -> Diagnostic {
    let field = &equations[field];
    let (noun, order) = match (field.kind, field.time) {
        (FieldKind::Sparse(_), _) => ("rows", "row `t` belongs to step `t`".to_owned()),
        (_, Time::Saved { every }) if every > 1 => {
            ("saved levels", format!("index `i` holds level `{every} * i`"))
        }
        _ => ("saved levels", "index `t` holds level `t`".to_owned()),
    };
    Diagnostic::new(
        field.span,
        format!("the steps need {needed} {noun} of `{}`, but it has {held}", field.name),
    )
    .help(format!("supply at least {needed}, or run fewer steps; {order}, counted from 0"))
}

impl Scope<'_> {
    /// Where the level that `access` names lies among the `held` levels or rows of a saved field.
    pub fn row(&self, access: &Access, held: usize, span: Span) -> Result<usize, Diagnostic> {
        let (Some(level), Time::Saved { every }) = (access.level, self.equations[access.field].time) else {
            unreachable!("only saved fields have rows")
        };
        let level = self.index(level, span)?;
        match usize::try_from(level.div_euclid(every)) {
            Ok(row) if row < held => Ok(row),
            Ok(row) => Err(too_few_levels(self.equations, access.field, row + 1, held)),
            Err(_) => {
                let field = &self.equations[access.field];
                let noun = if matches!(field.kind, FieldKind::Sparse(_)) { "row" } else { "level" };
                let message = format!(
                    "step {} needs {noun} {level} of `{}`, but the first is 0",
                    self.step, field.name
                );
                Err(Diagnostic::new(span, message)
                    .help(format!("keep the steps clear of it; an `if` does not excuse a {noun}")))
            }
        }
    }
}

/// The first and the last of some steps.
type Steps = (i64, i64);

/// One range of an enclosing `on` block or sweep.
struct Block {
    axis: AxisId,
    range: IndexRange,
    swept: bool,
}

struct Survey<'a> {
    scope: Scope<'a>,
    /// Those of the statement at hand and of the blocks around it.
    guards: Vec<IndexId>,
    blocks: Vec<Block>,
    needed: Vec<usize>,
}

impl Survey<'_> {
    fn body(&mut self, body: &[Statement], steps: Steps) -> Result<(), Diagnostic> {
        for statement in body {
            let outer = (self.guards.len(), self.blocks.len());
            self.guards.extend(&statement.guards);
            self.statement(statement, steps)?;
            self.guards.truncate(outer.0);
            self.blocks.truncate(outer.1);
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement, steps: Steps) -> Result<(), Diagnostic> {
        match &statement.kind {
            StatementKind::Assign { .. } | StatementKind::Inject { .. } | StatementKind::Sample { .. } => {}
            StatementKind::On { ranges, body } => {
                self.blocks.extend(ranges.iter().map(|&(axis, range)| Block { axis, range, swept: false }));
                self.body(body, steps)?;
            }
            &StatementKind::Sweep { axis, range, ref body, .. } => {
                self.blocks.push(Block { axis, range, swept: true });
                self.body(body, steps)?;
            }
            StatementKind::If { then, otherwise, .. } => {
                self.body(then, steps)?;
                self.body(otherwise, steps)?;
            }
            StatementKind::Repeat { body, .. } => self.body(body, steps)?,
        }
        let (target, value) = (statement.write().map(|(target, _)| target), statement.value());
        let Equations { exprs, fields, .. } = self.scope.equations;
        let reads = exprs.reachable(value).into_iter().filter_map(|id| match &exprs[id] {
            Expr::Read(access) => Some(access),
            _ => None,
        });
        let mut saved: Vec<_> = target.into_iter().chain(reads).collect();
        saved.retain(|access| matches!(fields[access.field.0].time, Time::Saved { .. }));
        saved.sort_by_key(|access| (access.field, access.level));
        saved.dedup_by_key(|access| (access.field, access.level));
        saved.into_iter().try_for_each(|access| self.access(access, steps, mention(statement, access.field)))
    }

    fn access(&mut self, access: &Access, steps: Steps, span: Span) -> Result<(), Diagnostic> {
        let exprs = &self.scope.equations.exprs;
        let mut inputs: Vec<_> = self.guards.iter().copied().chain(access.level).collect();
        let swept = !vars_of(exprs, inputs.iter().copied()).is_empty();
        let blocks = if swept { &self.blocks[..] } else { &[] };
        inputs.extend(blocks.iter().flat_map(|block| [block.range.start, block.range.end]));
        let assigned =
            |term: &Term| matches!(*term, Term::Scalar(field) if self.scope.equations[field].written);
        if inputs.iter().any(|&index| self.any_term(index, assigned)) {
            return Ok(());
        }
        let mut needed = self.needed[access.field.0];
        let mut visit = |step| {
            each_pass(Scope { step, ..self.scope }, blocks, span, &mut |scope| {
                if self.guards_hold(scope, span)? {
                    needed = needed.max(scope.row(access, usize::MAX, span)? + 1);
                }
                Ok(())
            })
        };
        let is_linear = |level: IndexId| {
            let timed = |index| self.any_term(index, |term| *term == Term::Step);
            exprs[level].terms.iter().all(|(term, _)| match term {
                Term::Op(_, a, b) => !timed(*a) && !timed(*b),
                Term::Table(table) => !table.indices().any(timed),
                _ => true,
            })
        };
        match self.congruences().filter(|_| !swept && access.level.is_some_and(is_linear)) {
            Some(congruences) => [steps, (steps.1, steps.0)]
                .into_iter()
                .filter_map(|(from, to)| first_solution(&congruences, from, to))
                .try_for_each(&mut visit)?,
            None => (steps.0..=steps.1).try_for_each(&mut visit)?,
        }
        self.needed[access.field.0] = needed;
        Ok(())
    }

    fn guards_hold(&self, scope: Scope, span: Span) -> Result<bool, Diagnostic> {
        self.guards.iter().try_fold(true, |all, &guard| Ok(all && scope.index(guard, span)? == 0))
    }

    fn any_term(&self, index: IndexId, test: impl Fn(&Term) -> bool) -> bool {
        let mut found = false;
        self.scope.equations.exprs.visit_terms(index, &mut |term| found |= test(term));
        found
    }

    /// The guards as `(offset, every)`, if each is `(t + offset) % every`.
    fn congruences(&self) -> Option<Vec<(i64, i64)>> {
        let exprs = &self.scope.equations.exprs;
        let congruence = |&guard: &IndexId| match exprs[guard].terms[..] {
            [] => Some((exprs[guard].constant, 1)).filter(|&(rest, _)| rest == 0),
            [(Term::Op(IndexOp::Rem, level, every), 1)] if exprs[guard].constant == 0 => {
                exprs[level].as_step_offset().zip(exprs[every].as_constant().filter(|&every| every > 0))
            }
            _ => None,
        };
        self.guards.iter().map(congruence).collect()
    }
}

/// The first step on the way `from` one `to` another at which each `(t + offset) % every` is zero.
fn first_solution(congruences: &[(i64, i64)], from: i64, to: i64) -> Option<i64> {
    let (mut step, mut stride) = (i128::from(from), if to < from { -1i128 } else { 1 });
    let on_the_way = |step: &i128| (i128::from(from.min(to))..=i128::from(from.max(to))).contains(step);
    // The Chinese remainder theorem, by sieving: each stride keeps the congruences met so far.
    for &(offset, every) in congruences {
        let (offset, every) = (i128::from(offset), i128::from(every));
        step = if stride.abs() == 1 {
            Some(step + stride * (-stride * (step + offset)).rem_euclid(every)).filter(on_the_way)?
        } else {
            (0..every)
                .map(|n| step + n * stride)
                .take_while(on_the_way)
                .find(|step| (step + offset) % every == 0)?
        };
        let (mut divisor, mut rest) = (every, stride.abs());
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        // Any stride this long leaves the steps at once.
        stride = stride.saturating_mul(every / divisor).clamp(-1 << 65, 1 << 65);
    }
    i64::try_from(step).ok()
}

/// Visits the scope inside `blocks`, once for each pass of the sweeps among them.
fn each_pass(
    scope: Scope,
    blocks: &[Block],
    span: Span,
    visit: &mut dyn FnMut(Scope) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    let Some((block, inner)) = blocks.split_first() else { return visit(scope) };
    // A faulty range may lie in a branch that is never taken, so the run reports it.
    let range = scope.narrowed(block.axis, block.range, span).unwrap_or_default();
    let mut ranges = scope.ranges.to_vec();
    let mut enter = |range| {
        ranges[block.axis.0] = range;
        each_pass(Scope { ranges: &ranges, ..scope }, inner, span, visit)
    };
    match range {
        _ if range.is_empty() => Ok(()),
        _ if block.swept => range.into_iter().try_for_each(|index| enter(index..index + 1)),
        _ => enter(range),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sieving_finds_the_step_that_counting_does() {
        for congruences in
            [&[][..], &[(1, 4)], &[(0, 4), (2, 6)], &[(0, 4), (1, 6)], &[(0, 1), (-1, 3), (2, 5), (0, 2)]]
        {
            let holds = |step: &i64| congruences.iter().all(|(offset, every)| (step + offset) % every == 0);
            for (from, to) in (-9..9).flat_map(|from| (from..40).map(move |to| (from, to))) {
                assert_eq!(first_solution(congruences, from, to), (from..=to).find(holds));
                assert_eq!(first_solution(congruences, to, from), (from..=to).rfind(holds));
            }
        }
    }
}
