//! Runs a window: sends, computes the interior, receives, computes the rim, and combines.

use std::ops::Range;

use gridlift_compiler::distribute::{Buffer, Combine, Task};
use gridlift_kernel::TILED_AXES;
use gridlift_lang::ir::Reduction;
use smallvec::SmallVec;

use super::patch::Way;
use super::{Call, Exchange};
use crate::Error;
use crate::processor::Queue;

impl<'a> Exchange<'a> {
    pub(super) fn run_round(&mut self, is_at_step: bool, queue: &mut Queue<'a>) -> Result<(), Error> {
        let (round, calls) = (self.window.close(is_at_step), std::mem::take(&mut self.calls));
        let (rank, pieces) =
            (self.distribution.rank, |from, to| self.distribution.pieces(&round.needs, from, to));
        self.transfer(
            Way::Pack,
            &Vec::from_iter(self.neighbours.iter().map(|&to| (to, pieces(rank, to)))),
            queue,
        )?;
        let awaited = self.neighbours.iter().map(|&from| (from, pieces(from, rank)));
        let awaited: Vec<_> = awaited.filter(|(_, pieces)| !pieces.is_empty()).collect();

        // A table of entries can be cut only along the axes of time tiles, and a GPU runs it whole.
        let splits_points =
            queue.gpu().is_none() && self.distribution.partition.cuts().all(|axis| axis < TILED_AXES);
        let can_split = |task: usize| !awaited.is_empty() && (splits_points || calls[task].entries.is_none());
        let boxes = self.distribution.split(&round, can_split);
        let has_interior = boxes.iter().any(|[interior, _]| !interior.is_empty());
        let tasks = || round.tasks.iter().map(|(task, _)| task).zip(&calls).zip(&boxes);

        queue.expect(self.passes_left);
        if has_interior {
            tasks().try_for_each(|((task, call), [interior, _])| self.run(task, call, interior, queue))?;
            queue.flush();
            // Timing the rim would mislead the tuner.
            queue.expect(0);
        }
        self.transfer(Way::Unpack, &awaited, queue)?;
        for ((task, call), [_, rim]) in tasks() {
            combined(task).try_for_each(|(combine, buffer)| self.start_part(combine, buffer, queue))?;
            self.run(task, call, rim, queue)?;
            combined(task).try_for_each(|(combine, buffer)| {
                self.combine(combine.reduction, &combine.axes, &[buffer], queue)
            })?;
        }
        queue.flush();
        self.addresses.clear();
        Ok(())
    }

    fn run(
        &self,
        task: &Task<'_>,
        call: &Call,
        boxes: &[Vec<Range<i64>>],
        queue: &mut Queue<'a>,
    ) -> Result<(), Error> {
        let loops = &self.program.plan.routines[call.routine].loops;
        for region in boxes {
            let local = |(depth, range): (usize, &Range<i64>)| {
                let corner = task.usage.cuts[depth].map_or(0, |axis| self.distribution.corner[axis]);
                let ([start, end], (allowed, _)) =
                    ([range.start - corner, range.end - corner], &loops[depth]);
                assert!(allowed.start <= start && end <= allowed.end, "a window keeps within the margins");
                [start, end]
            };
            let mut bounds: SmallVec<_, 4> = region.iter().enumerate().take(loops.len()).map(local).collect();
            if call.entries.is_some() {
                bounds.truncate(TILED_AXES);
            }
            // SAFETY: `submit`'s caller vouched for all boxes within the routine's loops.
            unsafe {
                queue.submit(
                    (self.program, call.routine),
                    self.given,
                    &call.arguments,
                    &bounds,
                    call.entries.clone(),
                )
            }?;
        }
        if call.ends_pass {
            queue.end_inner_pass(0);
        }
        Ok(())
    }

    /// Makes a buffer hold nothing of this rank's yet.
    fn start_part(&self, combine: &Combine, buffer: Buffer, queue: &mut Queue<'a>) -> Result<(), Error> {
        let rank = self.distribution.rank;
        if combine.adds && combine.axes.iter().all(|&axis| self.distribution.partition.place(rank, axis) == 0)
        {
            return Ok(());
        }
        // Adding a zero with this sign changes no bit.
        let nothing = if combine.reduction == Reduction::Sum { -0.0 } else { combine.reduction.identity() };
        let own = self.patch(buffer, &self.distribution.own(rank, buffer.field));
        self.store(&own, std::iter::repeat(nothing), queue)
    }

    fn combine(
        &self,
        reduction: Reduction,
        axes: &[usize],
        buffers: &[Buffer],
        queue: &mut Queue<'a>,
    ) -> Result<(), Error> {
        let (rank, mut values) = (self.distribution.rank, Vec::new());
        let own = |&buffer: &Buffer| self.patch(buffer, &self.distribution.own(rank, buffer.field));
        let patches: Vec<_> = buffers.iter().map(own).collect();
        patches.iter().try_for_each(|patch| self.load(patch, queue).map(|own| values.extend(own)))?;
        let members = self.distribution.partition.along(rank, axes);
        self.communicator.combine_among(&members, &mut values, |a, b| reduction.step().apply(a, b))?;
        let mut values = values.into_iter();
        patches.iter().try_for_each(|patch| self.store(patch, &mut values, queue))
    }

    /// Each sample is zero on all ranks but one, so their sum has that one's bits.
    pub(super) fn share_samples(&mut self, queue: &mut Queue<'a>) -> Result<(), Error> {
        const ROWS_AT_ONCE: usize = 64;
        let (rows, axes): (Vec<_>, Vec<_>) =
            (self.samples.keys().copied().collect(), self.distribution.partition.cuts().collect());
        self.addresses.extend(std::mem::take(&mut self.samples));
        rows.chunks(ROWS_AT_ONCE).try_for_each(|rows| self.combine(Reduction::Sum, &axes, rows, queue))
    }
}

/// The buffers of which each rank computes a part, and which must be whole straight away.
fn combined<'t>(task: &'t Task<'_>) -> impl Iterator<Item = (&'t Combine, Buffer)> {
    task.uses().filter_map(|(it, buffer)| Some((it.combine.as_ref().filter(|it| !it.can_wait)?, buffer)))
}
