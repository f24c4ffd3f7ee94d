//! Splits a round into what can run while its messages travel, and the rim that must wait for them.
//!
//! Each task's interior lies further in than those of the tasks it depends on, by as far as either
//! reaches. So all interiors can run first, as one trapezoid, and then all rims.

use gridlift_domain::intersection;
use rustc_hash::FxHashMap;

use super::margin::widen;
use super::{Buffer, Distribution, Margin, Round, Task};
use crate::dependence::{Region, subtract};

/// The inset of a task that has no interior.
const ALL_RIM: i64 = i64::MAX / 4;

impl Distribution {
    /// This rank's boxes of each task: its interior, then its rim. Only tasks that it `can_split` have both.
    pub fn split(&self, round: &Round<'_>, can_split: impl Fn(usize) -> bool) -> Vec<[Vec<Region>; 2]> {
        // How far in the entries of each buffer begin that no rim reads, and that none writes.
        let mut trails = FxHashMap::<Buffer, [i64; 2]>::default();
        let split = |(position, (task, margin)): (usize, &(Task<'_>, Margin))| {
            let shift = task.usage.shift.widest();
            let radius = |reads: &[Margin]| reads.iter().fold(0, |radius, it| it.widest().max(radius));
            let least = task.uses().map(|(it, buffer)| {
                let [read, written] = trails.get(&buffer).copied().unwrap_or_default();
                (written + radius(&it.reads)).max(if it.writes { read.max(written) + shift } else { 0 })
            });
            let inset = self.inset(task, least.fold(0, i64::max)).filter(|_| can_split(position));
            for (it, buffer) in task.uses() {
                let ([read, written], inset) = (trails.entry(buffer).or_default(), inset.unwrap_or(ALL_RIM));
                *read = (inset + radius(&it.reads)).max(*read);
                *written = if it.writes { inset + shift } else { *written };
            }
            let whole = self.part(task, |axis| margin.0[axis]);
            let interior = inset.and_then(|inset| self.part(task, |_| [-inset; 2]));
            let rim = interior.iter().fold(whole.into_iter().collect(), subtract);
            [interior.into_iter().collect(), rim]
        };
        round.tasks.iter().enumerate().map(split).collect()
    }

    /// The inset of a task that needs at `least` this one, if it has an interior.
    fn inset(&self, task: &Task<'_>, least: i64) -> Option<i64> {
        let loops = task.usage.cuts.iter().flatten().count();
        // Ghosts follow their sources, so those must be in every interior or in none.
        let has_room = |axis: usize| {
            let block = self.partition.part(self.rank, axis, &(0..self.partition.lengths()[axis] as i64));
            block.end - block.start >= 2 * (least.max(1) + self.thinnest[axis])
        };
        match loops {
            _ if task.usage.ends_window() => None,
            0 => (least == 0).then_some(0),
            // Even a task that reads only its own point may have a rim, outside the block.
            _ => (loops == self.partition.cuts().count() && self.partition.cuts().all(has_room))
                .then_some(least.max(1)),
        }
    }

    /// The box of `task` within this rank's block, with `more` on the sides of each axis. `None` if it is empty.
    fn part(&self, task: &Task<'_>, more: impl Fn(usize) -> [i64; 2]) -> Option<Region> {
        let along = |(range, cut): (&std::ops::Range<i64>, &Option<usize>)| {
            let Some(axis) = *cut else { return range.clone() };
            let (mut block, more) = (self.partition.block(self.rank, axis), more(axis));
            if more[0] < 0 && self.wraps(axis) {
                block = intersection(&block, &(0..self.partition.lengths()[axis] as i64));
            }
            intersection(range, &widen(&block, more))
        };
        let part: Region = task.bounds.iter().zip(&task.usage.cuts).map(along).collect();
        part.iter().all(|range| !range.is_empty()).then_some(part)
    }
}
