//! Executions of clusters that one exchange serves.
//!
//! A window takes tasks until their reads, one after another, would use up the margin. Going back
//! from the last then gives the box that each must compute, wider than the block by what later ones
//! read, and what must be in each margin before the first. No choice here depends on the rank, so all
//! ranks know what the others need.

use gridlift_lang::ir::FieldId;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Distribution, Margin, Usage, Use};
use crate::dependence::Region;

/// A window ends after this many steps or tasks, whatever they read.
const MOST_STEPS: usize = 64;
const MOST_TASKS: usize = 2048;

/// One slot or saved level of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Buffer {
    /// The field.
    pub field: FieldId,
    /// Which of its buffers.
    pub level: usize,
}

/// One execution of a cluster.
#[derive(Clone, Debug)]
pub struct Task<'a> {
    /// The cluster's.
    pub usage: &'a Usage,
    /// The range of each loop, on all ranks together. Those of points are the grid's axes.
    pub bounds: Region,
    /// The level of each of the usage's buffers.
    pub levels: SmallVec<usize, 8>,
}

impl<'a> Task<'a> {
    /// Each buffer, with how it is used.
    pub fn uses(&self) -> impl Iterator<Item = (&'a Use, Buffer)> + '_ {
        self.usage.uses.iter().zip(&self.levels).map(|(it, &level)| (it, Buffer { field: it.field, level }))
    }
}

/// What must be in one buffer's margin.
#[derive(Clone, Debug)]
pub struct Need {
    /// The buffer.
    pub buffer: Buffer,
    /// Boxes around the block, each without a box of the grid that is overwritten before it is read.
    pub(super) boxes: Vec<(Margin, Option<Region>)>,
    /// What earlier exchanges have brought.
    pub(super) fresh: Vec<Margin>,
}

/// A window that has closed.
#[derive(Debug)]
pub struct Round<'a> {
    /// What to exchange first.
    pub needs: Vec<Need>,
    /// Each task, and how far around its block a rank runs it.
    pub tasks: Vec<(Task<'a>, Margin)>,
}

/// The tasks since the last exchange.
pub struct Window<'a> {
    distribution: &'a Distribution,
    tasks: Vec<Task<'a>>,
    /// For each buffer that they write, how much of the margin its values have used up.
    spent: FxHashMap<Buffer, Margin>,
    /// The most that any has used: now, and when the last step ended.
    deepest: [Margin; 2],
    steps: usize,
    has_closed_in_step: bool,
    fresh: FxHashMap<Buffer, Vec<Margin>>,
}

impl<'a> Window<'a> {
    /// An empty one, with nothing in any margin.
    pub fn new(distribution: &'a Distribution) -> Self {
        let (tasks, spent, deepest, fresh) = Default::default();
        Self { distribution, tasks, spent, deepest, steps: 0, has_closed_in_step: false, fresh }
    }

    /// `margin`, without the axes along which `task` stays clear of all ranks' margins.
    fn seen_by(&self, task: &Task<'_>, margin: Margin) -> Margin {
        let Distribution { partition, depth, .. } = self.distribution;
        margin.along(|axis| {
            let mut loops = task.usage.cuts.iter().zip(&task.bounds).filter(|(cut, _)| **cut == Some(axis));
            let mut edges = (1..partition.counts()[axis]).map(|place| partition.edge(axis, place));
            loops.next().is_some_and(|(_, range)| {
                let near = super::widen(range, depth.0[axis]);
                task.usage.uses.iter().any(|it| it.wraps)
                    || edges.any(|edge| near.start < edge && edge < near.end)
            })
        })
    }

    fn of_field(&self, field: FieldId, margin: Margin) -> Margin {
        margin.along(|axis| self.distribution.has_axis(field, axis))
    }

    fn spent_by(&self, task: &Task<'_>) -> Margin {
        let reads = task.uses().flat_map(|(it, buffer)| {
            let before = self.spent.get(&buffer).copied().unwrap_or_default();
            it.reads.iter().map(move |reach| reach.plus(before))
        });
        self.seen_by(task, reads.fold(task.usage.reach, Margin::hull).plus(task.usage.shift))
    }

    /// Whether `task` can join without another exchange. Into an empty window, any can.
    pub fn admits(&self, task: &Task<'_>) -> bool {
        self.tasks.len() < MOST_TASKS
            && self.distribution.depth.contains(self.spent_by(task))
            && !task.uses().any(|(it, buffer)| it.wraps && self.writes(buffer))
    }

    /// Adds a task that it admits.
    pub fn push(&mut self, task: Task<'a>) {
        let spent = self.spent_by(&task);
        self.deepest[0] = self.deepest[0].hull(spent);
        for (_, buffer) in task.uses().filter(|(it, _)| it.writes) {
            let spent = self.of_field(buffer.field, spent);
            self.spent.entry(buffer).and_modify(|known| *known = known.hull(spent)).or_insert(spent);
        }
        self.tasks.push(task);
    }

    /// Whether any of its tasks writes `buffer`.
    pub fn writes(&self, buffer: Buffer) -> bool {
        self.spent.contains_key(&buffer)
    }

    /// Ends a time step. Says whether to close now: if one more like it would not fit, or it has had to.
    pub fn end_step(&mut self) -> bool {
        let [now, before] = self.deepest;
        self.deepest[1] = now;
        self.steps += 1;
        std::mem::take(&mut self.has_closed_in_step)
            || self.steps >= MOST_STEPS
            || !self.distribution.depth.plus(before).contains(now.plus(now))
    }

    /// Says that the margin of `buffer` no longer holds what exchanges have brought.
    pub fn spoil(&mut self, buffer: Buffer) {
        self.fresh.remove(&buffer);
    }

    /// Gives up its tasks, with what they need. `is_at_step` says whether a step has just ended.
    pub fn close(&mut self, is_at_step: bool) -> Round<'a> {
        let mut boxes = IndexMap::<Buffer, Vec<(Margin, Option<Region>)>>::new();
        let mut tasks = Vec::new();
        while let Some(task) = self.tasks.pop() {
            let mut margin = Margin::NONE;
            for (it, buffer) in task.uses().filter(|(it, _)| it.writes) {
                for (needed, hole) in boxes.get_mut(&buffer).into_iter().flatten() {
                    margin = margin.hull(*needed);
                    if it.fills && hole.as_ref().is_none_or(|hole| volume(hole) < volume(&task.bounds)) {
                        *hole = Some(task.bounds.clone());
                    }
                }
            }
            let margin = self.seen_by(&task, margin.plus(task.usage.shift));
            for (it, buffer) in task.uses() {
                for reach in &it.reads {
                    let needed = self.of_field(buffer.field, self.seen_by(&task, margin.plus(*reach)));
                    let known = boxes.entry(buffer).or_default();
                    if !known.iter().any(|(known, hole)| hole.is_none() && known.contains(needed)) {
                        known.retain(|&(known, _)| !needed.contains(known));
                        known.push((needed, None));
                    }
                }
            }
            tasks.push((task, margin));
        }
        tasks.reverse();
        let needs = boxes.into_iter().filter_map(|(buffer, boxes)| self.need(buffer, boxes)).collect();
        std::mem::take(&mut self.spent).into_keys().for_each(|buffer| self.spoil(buffer));
        (self.deepest, self.steps) = Default::default();
        self.has_closed_in_step = !is_at_step && (self.has_closed_in_step || !tasks.is_empty());
        Round { needs, tasks }
    }

    /// Those of the `boxes` that are still to be fetched, if any. From now on they count as fresh.
    fn need(&mut self, buffer: Buffer, mut boxes: Vec<(Margin, Option<Region>)>) -> Option<Need> {
        let (fresh, whole) =
            (self.fresh.get(&buffer).cloned().unwrap_or_default(), self.distribution.whole(buffer.field));
        boxes.retain(|(needed, hole)| {
            hole.as_ref() != Some(&whole)
                && !fresh.iter().chain([&Margin::NONE]).any(|known| known.contains(*needed))
        });
        let mut unbroken = Vec::new();
        boxes.extract_if(.., |(_, hole)| hole.is_none()).for_each(|(needed, _)| needed.join(&mut unbroken));
        for needed in unbroken {
            needed.join(self.fresh.entry(buffer).or_default());
            boxes.push((needed, None));
        }
        (!boxes.is_empty()).then_some(Need { buffer, boxes, fresh })
    }
}

fn volume(region: &Region) -> f64 {
    region.iter().map(|range| (range.end - range.start) as f64).product()
}
