//! Stands between the walk and the queue, holding tasks back until it knows what they need of other ranks.
//!
//! Whether it communicates depends only on the tasks, which are the same on every rank.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use gridlift_compiler::Symbols;
use gridlift_compiler::distribute::{Buffer, Distribution, Task, Window};
use gridlift_lang::ir::FieldId;
use gridlift_ranks::Communicator;
use gridlift_runtime::Entries;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::processor::Queue;
use crate::program::Program;
use crate::{Arguments, Error};

/// Asking all ranks whether to stop makes them wait for the slowest, so it is done only this often.
const STEPS_BETWEEN_VOTES: u64 = 32;

/// What the queue needs of a task.
pub(crate) struct Call {
    pub routine: usize,
    pub arguments: SmallVec<u64, 24>,
    pub entries: Option<Arc<Entries>>,
    /// Whether a pass of a loop ends with it.
    pub ends_pass: bool,
}

pub(crate) struct Exchange<'a> {
    pub(super) communicator: Communicator,
    pub distribution: &'a Distribution,
    pub(super) symbols: &'a Symbols,
    pub(super) program: &'a Program,
    pub(super) given: &'a Arguments<'a>,
    pub(super) neighbours: Vec<usize>,
    pub(super) window: Window<'a>,
    /// One for each task in the window.
    pub(super) calls: Vec<Call>,
    /// Of the buffers that those use.
    pub(super) addresses: FxHashMap<Buffer, u64>,
    /// The rows of which each rank has only its own samples, with their addresses.
    pub(super) samples: BTreeMap<Buffer, u64>,
    pub(super) passes_left: u64,
    /// The steps done at the last vote, and whether this rank has wanted to stop since.
    vote: (u64, bool),
    /// What went wrong in a method that cannot say so.
    failure: Option<Error>,
}

impl<'a> Exchange<'a> {
    pub(crate) fn new(
        communicator: Communicator,
        (distribution, symbols): (&'a Distribution, &'a Symbols),
        program: &'a Program,
        given: &'a Arguments<'a>,
    ) -> Self {
        let (neighbours, window) = (distribution.neighbours(), Window::new(distribution));
        let (calls, addresses, samples, passes_left, vote, failure) = Default::default();
        Self {
            communicator,
            distribution,
            symbols,
            program,
            given,
            neighbours,
            window,
            calls,
            addresses,
            samples,
            passes_left,
            vote,
            failure,
        }
    }

    /// Runs this rank's part of `bounds` as if now. `levels` are those of the routine's bindings.
    ///
    /// # Safety
    /// As for [`Queue::submit`], until this is finished or dropped. The queue is always the same.
    pub(crate) unsafe fn submit(
        &mut self,
        call: Call,
        bounds: Vec<Range<i64>>,
        levels: &[usize],
        queue: &mut Queue<'a>,
    ) -> Result<(), Error> {
        self.take_failure()?;
        let (usage, plan) = (&self.distribution.usages[call.routine], &self.program.plan);
        let bindings = || plan.routines[call.routine].bindings.iter().zip(levels);
        let levels = usage.uses.iter().map(|it| {
            bindings()
                .find(|(binding, _)| it.is_bound_by(binding, plan, self.symbols))
                .map_or(0, |(_, &level)| level)
        });
        let task = Task { usage, bounds, levels: levels.collect() };
        if task.uses().any(|(_, buffer)| self.samples.contains_key(&buffer)) {
            self.finish(queue)?;
        } else if !self.window.admits(&task) {
            self.run_round(false, queue)?;
        }
        for (binding, &level) in bindings() {
            self.addresses.insert(Buffer { field: binding.field, level }, call.arguments[binding.slot]);
        }
        let sampled = task.uses().filter(|(it, _)| it.combine.as_ref().is_some_and(|it| it.can_wait));
        self.samples.extend(sampled.map(|(_, buffer)| (buffer, self.addresses[&buffer])));
        let is_streamed =
            |buffer: &Buffer| self.given.data.get(buffer.field.0).is_some_and(|it| it.stream().is_some());
        let streamed: Vec<_> = task.uses().map(|(_, buffer)| buffer).filter(is_streamed).collect();
        self.window.push(task);
        self.calls.push(call);
        if !streamed.is_empty() {
            // A ring takes its levels back when it likes, and stores none of their margins.
            self.finish(queue)?;
            streamed.into_iter().for_each(|buffer| self.window.spoil(buffer));
        } else if usage.ends_window() {
            self.run_round(false, queue)?;
        }
        Ok(())
    }

    /// Runs any task that writes a scalar, so that the queue can give its value.
    pub(crate) fn settle(&mut self, field: FieldId, queue: &mut Queue<'a>) {
        if self.failure.is_none() && self.window.writes(Buffer { field, level: 0 }) {
            self.failure = self.run_round(false, queue).err();
        }
    }

    pub(crate) fn take_failure(&mut self) -> Result<(), Error> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Ends a pass of a loop.
    pub(crate) fn end_pass(&mut self, passes_left: u64) {
        self.passes_left = self.passes_left.max(passes_left);
        self.calls.last_mut().into_iter().for_each(|call| call.ends_pass = true);
    }

    /// Ends a time step. Says whether all that was submitted has now run.
    pub(crate) fn end_step(&mut self, steps_left: u64, queue: &mut Queue<'a>) -> Result<bool, Error> {
        self.take_failure()?;
        self.end_pass(0);
        self.passes_left = steps_left;
        let closes = self.window.end_step() || steps_left == 0;
        if closes {
            self.run_round(true, queue)?;
        }
        Ok(closes)
    }

    /// Whether all ranks stop now, because any of them `wants` to or has.
    pub(crate) fn stops(&mut self, wants: bool, steps_done: u64) -> Result<bool, Error> {
        self.communicator.check()?;
        self.vote.1 |= wants;
        if steps_done < self.vote.0 + STEPS_BETWEEN_VOTES {
            return Ok(false);
        }
        let mut any = [f64::from(self.vote.1)];
        self.vote.0 = steps_done;
        self.communicator.combine(&mut any, f64::max)?;
        Ok(any != [0.0])
    }

    /// Whether there is NaN in one of this rank's planes of a buffer, a different one for each `turn`.
    pub(crate) fn samples_nan(
        &mut self,
        field: FieldId,
        origin: u64,
        turn: usize,
        queue: &mut Queue<'a>,
    ) -> bool {
        let (buffer, mut own) =
            (Buffer { field, level: 0 }, self.distribution.own(self.distribution.rank, field));
        if let Some(planes) = own.first_mut().filter(|planes| !planes.is_empty()) {
            planes.start += turn as i64 % (planes.end - planes.start);
            planes.end = planes.start + 1;
        }
        self.addresses.insert(buffer, origin);
        let values = self.load(&self.patch(buffer, &own), queue).map_err(|error| self.failure = Some(error));
        values.into_iter().flatten().any(f64::is_nan)
    }

    /// Runs all that is waiting, and gives every rank all samples.
    pub(crate) fn finish(&mut self, queue: &mut Queue<'a>) -> Result<(), Error> {
        self.take_failure()?;
        self.run_round(false, queue)?;
        self.share_samples(queue)
    }
}
