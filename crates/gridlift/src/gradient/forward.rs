//! The forward run: the program itself, with tapes and stored states along the way.

use std::iter::Peekable;
use std::ops::Range;
use std::sync::{Arc, PoisonError};
use std::time::Instant;

use gridlift_adjoint::binomial::{Action, Schedule};
use gridlift_domain::{Geometry, Scope};
use gridlift_engine::Ranks;
use gridlift_lang::Span;
use gridlift_lang::ir::{Direction, FieldId, IndexId, Term};

use super::memory::{Memory, Way};
use super::{Gradient, Owned, Programs, lend};
use crate::run::{Given, arrange, rows_for, sizes_for};
use crate::{Args, Field, Grid, Real, Report, Result, Run, Sizes};

/// A finished forward run, from [`Gradient::forward`].
pub struct Tape<'g, T: Real = f32> {
    pub(super) gradient: &'g Gradient<T>,
    pub(super) programs: Arc<Programs<T>>,
    pub(super) geometry: Geometry,
    pub(super) ranks: Option<Ranks>,
    pub(super) steps: Range<i64>,
    /// For each field, a halo that suits both programs.
    pub(super) halos: Vec<Vec<usize>>,
    /// For each field of the original, how many saved levels or sparse rows it has.
    pub(super) rows: Vec<usize>,
    /// The results that the caller did not bind, and the final value of each `Scalar`.
    pub(super) owned: Owned<T>,
    pub(super) memory: Memory<T>,
    pub(super) schedule: Peekable<Schedule>,
    /// The forward steps so far.
    pub(super) made: u64,
    pub(super) report: Report,
}

impl<'g, T: Real> Tape<'g, T> {
    pub(super) fn record(
        gradient: &'g Gradient<T>,
        grid: &Grid,
        mut steps: Range<i64>,
        args: &mut Args<'_, T>,
    ) -> Result<Self> {
        let original = sizes_for(&gradient.operator, grid, args)?;
        let (mut rows, programs) =
            (rows_for(&original, &steps, args)?, gradient.programs(&original.geometry.lengths)?);
        let Programs { adjoint, forward, backward, idle, .. } = &*programs;
        if adjoint.forward.time_loop.is_none() {
            steps.end = steps.start;
        }
        let given = arrange(&gradient.operator, &mut args.bindings)?;
        rows.iter_mut()
            .zip(&given)
            .for_each(|(rows, lent)| *rows = lent.as_ref().map_or(0, |it| it.rows()).max(*rows));
        let mut geometry = original.geometry.clone();
        let scope = Scope {
            equations: &adjoint.forward,
            geometry: &original.geometry,
            step: 0,
            ranges: &[],
            values: &Given(&given),
        };
        geometry.lengths.extend(adjoint.passes.iter().map(|&count| most_passes(scope, count, &steps)));

        let [sizes, reversed] = [forward, backward].map(|operator| Sizes {
            operator,
            geometry: geometry.clone(),
            ranks: grid.ranks.clone(),
        });
        let mut halos = sizes.halos()?;
        for (halo, other) in halos.iter_mut().zip(reversed.halos()?) {
            halo.resize(halo.len().max(other.len()), 0);
            halo.iter_mut().zip(other).for_each(|(width, other)| *width = other.max(*width));
        }
        let mut owned = Vec::new();
        for (id, field) in adjoint.forward.fields.iter().enumerate().take(adjoint.adjoints.len()) {
            let is_given = given.get(id).is_some_and(Option::is_some);
            if !is_given && !field.local && (field.read || field.written) {
                owned.push((
                    FieldId(id),
                    sizes.zeros_with_halo(FieldId(id), rows.get(id).copied(), &halos[id])?,
                ));
            }
        }
        let count = steps.end.abs_diff(steps.start);
        let layout = gradient.layout(adjoint, &sizes, (&halos, &rows), count)?;
        let schedule = Schedule::new(count.div_ceil(layout.plan.block), layout.plan.slots).peekable();
        let reused =
            idle.lock().unwrap_or_else(PoisonError::into_inner).pop().filter(|it| it.layout == layout);
        let memory = reused.map_or_else(|| gradient.allocate(adjoint, &sizes, &halos, layout), Ok)?;

        let report =
            Report { backend: forward.backend(), compile_seconds: 0.0, run_seconds: 0.0, field_bytes: 0 };
        let programs = Arc::clone(&programs);
        let mut tape = Self {
            gradient,
            programs,
            geometry,
            ranks: grid.ranks.clone(),
            steps,
            halos,
            rows,
            owned,
            memory,
            schedule,
            made: 0,
            report,
        };
        let mut run = Run::open(&sizes, tape.steps.clone(), &mut tape.args(&mut Vec::new(), args))?;
        run.run_before(&mut tape.args(&mut Vec::new(), args))?;
        tape.go_forward(&mut run, &mut Vec::new(), args)?;
        let report = run.finish(tape.args(&mut Vec::new(), args))?.report;
        tape.count(report);
        tape.report.field_bytes =
            report.field_bytes + tape.memory.states.len() * tape.memory.layout.state_bytes;
        tape.keep_scalars(args);
        Ok(tape)
    }

    /// A result of the program that was not bound, or any of its `Scalar`s.
    pub fn result(&self, name: &str) -> Option<&Field<T>> {
        let id = self.gradient.operator.field(name).ok()?;
        self.owned.iter().find(|(own, _)| *own == id).map(|(_, field)| field)
    }

    /// A `Scalar` that was bound by value is not in the caller's next arguments as the run left it.
    fn keep_scalars(&mut self, args: &Args<'_, T>) {
        for (name, binding) in &args.bindings {
            if let (Ok(id), Some(value)) = (self.gradient.operator.field(name), binding.0.number()) {
                self.owned.push((id, Field::Scalar(value)));
            }
        }
    }

    /// The fields of the forward program, with the `working` ones in place of the caller's.
    pub(super) fn args<'s>(
        &'s mut self,
        working: &'s mut Owned<T>,
        given: &'s mut Args<'_, T>,
    ) -> Args<'s, T> {
        lend(&self.programs.forward, [working, &mut self.owned, &mut self.memory.tapes], given)
    }

    pub(super) fn count(&mut self, report: Report) {
        self.report.compile_seconds += report.compile_seconds;
        self.report.run_seconds += report.run_seconds;
    }

    /// How many steps come before `block`.
    pub(super) fn steps_before(&self, block: u64) -> u64 {
        block.saturating_mul(self.memory.layout.plan.block).min(self.steps.end.abs_diff(self.steps.start))
    }

    /// The step that comes next after `count` steps.
    pub(super) fn step_after(&self, count: u64) -> i64 {
        match self.programs.adjoint.forward.direction() {
            Direction::Up => self.steps.start.saturating_add_unsigned(count),
            Direction::Down => (self.steps.end - 1).saturating_sub_unsigned(count),
        }
    }

    /// Follows the schedule until the tapes hold the next block that is to be reversed.
    pub(super) fn go_forward(
        &mut self,
        run: &mut Run<'_, T>,
        working: &mut Owned<T>,
        given: &mut Args<'_, T>,
    ) -> Result<()> {
        while let Some(action) = self.schedule.next_if(|action| !matches!(action, Action::Reverse(_))) {
            let (way, slot) = match action {
                Action::Store { slot } => (Way::Store, slot),
                Action::Restore { slot, block } => {
                    run.go_to(self.step_after(self.steps_before(block)));
                    (Way::Restore, slot)
                }
                Action::Advance(mut block) => {
                    // One call for both keeps the time tiles going.
                    if let Some(Action::Advance(next)) =
                        self.schedule.next_if(|it| matches!(it, Action::Advance(_)))
                    {
                        block = next;
                    }
                    let count = self.step_after(self.steps_before(block)).abs_diff(run.step());
                    run.advance(count, self.args(working, given))?;
                    self.made += count;
                    continue;
                }
                Action::Reverse(_) => unreachable!("that is left to the caller"),
            };
            let (clock, Programs { adjoint, forward, .. }) = (Instant::now(), &*self.programs);
            let mut args = lend(forward, [&mut *working, &mut self.owned, &mut self.memory.tapes], given);
            if self.made == 0 {
                // A call, even for no steps, gives the circular fields their levels.
                run.advance(0, lend(forward, [], &mut args))?;
            }
            self.memory.states[slot].copy(way, adjoint, &mut args, run.step())?;
            self.report.run_seconds += clock.elapsed().as_secs_f64();
        }
        Ok(())
    }
}

/// The greatest that `count` gets in or around the `steps`. A faulty one is left for the run to report.
fn most_passes(scope: Scope<'_>, count: IndexId, steps: &Range<i64>) -> usize {
    let mut is_timed = false;
    scope.equations.exprs.visit_terms(count, &mut |term| is_timed |= *term == Term::Step);
    let steps = if is_timed { steps.start - 1..=steps.end } else { 0..=0 };
    let counts = steps.filter_map(|step| Scope { step, ..scope }.count(count, Span::default()).ok());
    counts.fold(1, u64::max) as usize
}
