//! Statements, one after another.

use std::ops::Range;

use gridlift_domain::{Geometry, Scope, never_converged};
use gridlift_lang::Diagnostic;
use gridlift_lang::ir::{Access, AxisId, Direction, Equations, ExprId, FieldId, FieldKind};
use gridlift_lang::ir::{Statement, StatementKind, Time, Update, Var};
use ndarray::ArrayD;

use crate::State;
use crate::evaluate::Evaluator;

/// What a field's entries are rounded to when they are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// 32 bits.
    F32,
    /// 64 bits.
    F64,
}

/// Runs equations on a [`State`]: [`Self::before`], then [`Self::step`] for each step, then [`Self::after`].
#[derive(Clone, Copy, Debug)]
pub struct Interpreter<'a> {
    /// The program.
    pub equations: &'a Equations,
    /// Its axes, which [`gridlift_domain::check_geometry`] has accepted.
    pub geometry: &'a Geometry,
    /// The run's precision.
    pub precision: Precision,
}

/// The moment and the ranges that a statement runs in.
#[derive(Clone)]
struct Context {
    step: i64,
    ranges: Vec<Range<i64>>,
    swept: Vec<AxisId>,
}

/// What a statement has computed and not yet stored: values for positions in one level.
struct Writes {
    slot: usize,
    values: Vec<(usize, f64)>,
}

impl Interpreter<'_> {
    /// Runs the statements before the time loop.
    pub fn before(&self, state: &mut State, first_step: i64) -> Result<(), Diagnostic> {
        self.section(&self.equations.before, state, first_step)
    }

    /// Runs one step, which takes the circular fields a level further. If it fails, they stay at `step`.
    pub fn step(&self, state: &mut State, step: i64) -> Result<(), Diagnostic> {
        let Some(time_loop) = &self.equations.time_loop else { return Ok(()) };
        let fields = &self.equations.fields;
        let circular = || (0..fields.len()).filter(|&id| matches!(fields[id].time, Time::Circular { .. }));
        for id in circular() {
            let ahead = ArrayD::zeros(state.levels[id][0].raw_dim());
            state.levels[id].push(ahead);
        }
        let outcome = self.section(&time_loop.body, state, step);
        for id in circular() {
            let dropped = if outcome.is_ok() { 0 } else { state.levels[id].len() - 1 };
            state.levels[id].remove(dropped);
        }
        outcome
    }

    /// Runs the statements after the time loop.
    pub fn after(&self, state: &mut State, next_step: i64) -> Result<(), Diagnostic> {
        self.section(&self.equations.after, state, next_step)
    }

    fn section(&self, body: &[Statement], state: &mut State, step: i64) -> Result<(), Diagnostic> {
        self.body(body, state, &Context { step, ranges: self.geometry.ranges(), swept: Vec::new() })
    }

    fn body(&self, body: &[Statement], state: &mut State, context: &Context) -> Result<(), Diagnostic> {
        body.iter().try_for_each(|statement| self.statement(statement, state, context))
    }

    fn scope<'a>(&'a self, state: &'a State, context: &'a Context) -> Scope<'a> {
        let Self { equations, geometry, .. } = *self;
        Scope { equations, geometry, step: context.step, ranges: &context.ranges, values: state }
    }

    fn statement(
        &self,
        statement: &Statement,
        state: &mut State,
        context: &Context,
    ) -> Result<(), Diagnostic> {
        let (scope, span) = (self.scope(state, context), statement.span);
        if !scope.runs(statement)? {
            return Ok(());
        }
        match &statement.kind {
            StatementKind::Assign { target, update, value, free } => {
                let writes = assign(scope, state, statement, target, *value, free)?;
                self.store(state, target.field, *update, writes);
            }
            StatementKind::Inject { target, points, value, .. } => {
                let writes = around_points(scope, state, statement, target, *value, *points)?;
                self.store(state, target.field, Update::Add, writes);
            }
            StatementKind::Sample { target, value, .. } => {
                let Writes { slot, values: terms } =
                    around_points(scope, state, statement, target, *value, target.field)?;
                let mut values: Vec<_> =
                    (0..state.levels[target.field.0][slot].len()).map(|point| (point, 0.0)).collect();
                terms.into_iter().for_each(|(point, term)| values[point].1 += term);
                self.store(state, target.field, Update::Set, Writes { slot, values });
            }
            StatementKind::On { ranges, body } => {
                let mut inner = context.clone();
                for &(axis, range) in ranges {
                    inner.ranges[axis.0] =
                        Scope { ranges: &inner.ranges, ..scope }.narrowed(axis, range, span)?;
                }
                if !inner.swept.iter().any(|axis| inner.ranges[axis.0].is_empty()) {
                    self.body(body, state, &inner)?;
                }
            }
            StatementKind::Sweep { axis, range, direction, body } => {
                let (range, mut inner) = (scope.narrowed(*axis, *range, span)?, context.clone());
                inner.swept.push(*axis);
                for pass in 0..range.end - range.start {
                    let index =
                        if *direction == Direction::Up { range.start + pass } else { range.end - 1 - pass };
                    inner.ranges[axis.0] = index..index + 1;
                    self.body(body, state, &inner)?;
                }
            }
            StatementKind::If { condition, then, otherwise } => {
                let holds = self.holds(*condition, statement, state, context)?;
                self.body(if holds { then } else { otherwise }, state, context)?;
            }
            StatementKind::Repeat { count, body, until } => {
                let passes = scope.count(*count, span)?;
                for _ in 0..passes {
                    self.body(body, state, context)?;
                    if until
                        .map_or(Ok(false), |condition| self.holds(condition, statement, state, context))?
                    {
                        return Ok(());
                    }
                }
                if until.is_some() {
                    return Err(never_converged(span, passes));
                }
            }
        }
        Ok(())
    }

    fn holds(
        &self,
        condition: ExprId,
        statement: &Statement,
        state: &State,
        context: &Context,
    ) -> Result<bool, Diagnostic> {
        let scope = self.scope(state, context);
        scope.check(statement)?;
        Ok(Evaluator::new(scope, state, condition, statement.span)?.value(&mut Vec::new())? != 0.0)
    }

    fn store(&self, state: &mut State, field: FieldId, update: Update, Writes { slot, values }: Writes) {
        let narrow = self.precision == Precision::F32 && self.equations[field].kind != FieldKind::Scalar;
        let entries = state.levels[field.0][slot].as_slice_mut().expect("arrays have the standard layout");
        for (position, value) in values {
            let value = if update == Update::Add { entries[position] + value } else { value };
            entries[position] = if narrow { f64::from(value as f32) } else { value };
        }
    }
}

fn assign(
    scope: Scope,
    state: &State,
    statement: &Statement,
    target: &Access,
    value: ExprId,
    free: &[AxisId],
) -> Result<Writes, Diagnostic> {
    scope.check(statement)?;
    let evaluator = Evaluator::new(scope, state, value, statement.span)?;
    let target = evaluator.locator(target)?;
    let mut values = Vec::new();
    evaluator.for_each(
        &free.iter().copied().map(Var::free).collect::<Vec<_>>(),
        &mut Vec::new(),
        |counters| {
            let (position, _) = evaluator.locate(&target, counters)?.expect("writes were checked");
            values.push((position, evaluator.value(counters)?));
            Ok(())
        },
    )?;
    Ok(Writes { slot: target.slot, values })
}

/// `weight * value` for the target's entry, at each entry around each of the `points`.
fn around_points(
    scope: Scope,
    state: &State,
    statement: &Statement,
    target: &Access,
    value: ExprId,
    points: FieldId,
) -> Result<Writes, Diagnostic> {
    let coordinates =
        state.coordinates[points.0].as_ref().expect("sampled and injected points have coordinates");
    let mut entries = Vec::new();
    scope.entries(statement, coordinates.view(), &mut |point, entry, weight| {
        let mut counters: Vec<_> =
            entry.iter().enumerate().map(|(axis, &index)| (Var::free(AxisId(axis)), index)).collect();
        counters.push((Var::free(scope.equations[points].axes[0].axis), point as i64));
        entries.push((counters, weight));
    })?;
    let evaluator = Evaluator::new(scope, state, value, statement.span)?;
    let target = evaluator.locator(target)?;
    let values = entries.into_iter().map(|(mut counters, weight)| {
        let (position, _) = evaluator.locate(&target, &counters)?.expect("writes were checked");
        Ok((position, weight * evaluator.value(&mut counters)?))
    });
    Ok(Writes { slot: target.slot, values: values.collect::<Result<_, _>>()? })
}
