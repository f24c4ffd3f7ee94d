//! The circular buffer: the few levels that a run is using, and those on their way in or out.
//!
//! A loop that moves through the levels keeps reusing the oldest slot. Every `in_flight` levels it
//! lets its waiting tasks run, and hands the slots that it has left behind to the copier, to be
//! saved and then loaded with the levels of the batch after next. So one batch is copied while
//! another is computed, in time tiles as deep as a batch. Any other level is fetched when asked for.

use std::collections::VecDeque;
use std::sync::Arc;

use gridlift_kernel::Layout;
use gridlift_runtime::{Array, Ghosts};

use crate::copier::{Copier, Job};
use crate::stream::lock;
use crate::{Error, Revision, Stream};

/// Levels `t + first` through `t + last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// The lowest offset from `t`.
    pub first: i64,
    /// The highest.
    pub last: i64,
}

/// How a program uses a saved field's levels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Demand {
    /// The levels that move along with the loop.
    pub windows: Vec<Window>,
    /// How many others the loop names.
    pub strays: usize,
    /// The most levels that one task uses, in the loop or outside it.
    pub at_once: usize,
    /// The distance between levels that exist.
    pub every: i64,
    /// What each step adds to `t`: 1 or -1.
    pub sign: i64,
}

impl Demand {
    /// The size of the circular buffer.
    pub fn slots(&self, in_flight: usize) -> usize {
        let moving = self.windows.iter().map(|window| self.reach(window, in_flight) as usize);
        (moving.sum::<usize>() + self.strays).max(self.at_once)
    }

    /// The levels that exist in a window, with those of the rest of this batch and of the next.
    fn reach(&self, window: &Window, in_flight: usize) -> i64 {
        (window.last - window.first) / self.every + 2 * in_flight as i64
    }

    /// The index of the oldest level that a window can still need at `step`.
    fn oldest(&self, window: &Window, step: i64) -> i64 {
        if self.sign > 0 {
            step.saturating_add(window.first).saturating_sub(1).div_euclid(self.every).saturating_add(1)
        } else {
            step.saturating_add(window.last).div_euclid(self.every)
        }
    }
}

struct Slot {
    /// None while the copier has it.
    array: Option<Array>,
    /// The level that it holds, or is being loaded with.
    level: usize,
    is_changed: bool,
    /// The last task that used it.
    task: u64,
}

/// The levels of one [`Stream`] that are in memory for a run.
///
/// Tasks may run long after they were given a slot. So the methods take `flush`, which must run all
/// earlier tasks, and they call it before they touch a slot that one of those may use.
pub struct Ring {
    copier: Copier,
    demand: Demand,
    layout: Layout,
    /// How many levels the stream has.
    levels: usize,
    in_flight: usize,
    /// The stream's contents when it last had all the changes.
    revision: Revision,
    slots: Vec<Slot>,
    /// The oldest level of each window now, and of the first when this batch began.
    oldest: Vec<i64>,
    batch_start: Option<i64>,
    /// The latest levels asked for outside the windows, the very latest last.
    strays: VecDeque<usize>,
    /// The number of the task that is being given its slots, and of the first that may not have run.
    task: u64,
    first_waiting: u64,
}

impl Ring {
    /// An empty ring, whose slots will have `layout`. Each level gets its `ghosts` as it is loaded.
    pub fn new(
        stream: &Stream,
        demand: Demand,
        layout: Layout,
        ghosts: Option<Ghosts>,
    ) -> Result<Self, Error> {
        Ok(Self {
            copier: Copier::start(Arc::clone(&stream.levels), ghosts)?,
            demand,
            levels: stream.shape()[0],
            in_flight: stream.in_flight(layout.bytes()),
            layout,
            revision: stream.revision(),
            slots: Vec::new(),
            oldest: Vec::new(),
            batch_start: None,
            strays: VecDeque::new(),
            task: 1,
            first_waiting: 1,
        })
    }

    /// Carries on with `stream`, if it is the one that was last settled and no level has changed since.
    pub fn resume(&mut self, stream: &Stream) -> bool {
        self.levels = stream.shape()[0];
        self.revision == stream.revision()
    }

    /// The memory of the slots.
    pub fn bytes(&self) -> usize {
        self.slots.len() * self.layout.bytes()
    }

    /// Moves the windows to `step`, between two tasks.
    pub fn go_to(&mut self, step: i64, flush: &mut dyn FnMut()) -> Result<(), Error> {
        self.oldest.clear();
        self.oldest.extend(self.demand.windows.iter().map(|window| self.demand.oldest(window, step)));
        let Some(&now) = self.oldest.first() else { return Ok(()) };
        if self.batch_start.is_some_and(|start| now.abs_diff(start) < self.in_flight as u64) {
            return Ok(());
        }
        self.batch_start = Some(now);
        flush();
        self.first_waiting = self.task;
        let mut coming: Vec<_> = self.coming().collect();
        coming.sort_unstable();
        for (_, level) in coming {
            if self.find(level).is_none() {
                self.fetch(level, flush)?;
            }
        }
        for slot in 0..self.slots.len() {
            if !self.is_wanted(self.slots[slot].level) {
                self.copy(slot, None)?;
            }
        }
        Ok(())
    }

    /// Gives the task at hand a level, which stays where it is until that task has run.
    ///
    /// A level `is_stray` unless it is `t` plus a constant in a window. Panics if the task asks for
    /// more than the demand allows.
    pub fn lend(
        &mut self,
        level: usize,
        is_stray: bool,
        writes: bool,
        flush: &mut dyn FnMut(),
    ) -> Result<&Array, Error> {
        assert!(level < self.levels, "the level is there");
        if is_stray {
            self.strays.retain(|&other| other != level);
            self.strays.push_back(level);
            self.strays.drain(..self.strays.len().saturating_sub(self.demand.strays));
        }
        let slot = self.find(level).map_or_else(|| self.fetch(level, flush), Ok)?;
        self.wait_for(slot)?;
        let slot = &mut self.slots[slot];
        (slot.task, slot.is_changed) = (self.task, slot.is_changed || writes);
        Ok(slot.array.as_ref().expect("the copier has given it back"))
    }

    /// Says that the task at hand has all its levels.
    pub fn end_task(&mut self) {
        self.task += 1;
    }

    /// Brings `stream` up to date, once all tasks have run. The levels stay, for the next call.
    pub fn settle(&mut self, stream: &Stream) -> Result<(), Error> {
        self.end_task();
        self.first_waiting = self.task;
        (0..self.slots.len()).try_for_each(|slot| self.copy(slot, None))?;
        (0..self.slots.len()).try_for_each(|slot| self.wait_for(slot))?;
        self.revision = lock(&stream.levels).revision;
        Ok(())
    }

    /// The levels in the windows and ahead of them, each after how far it is from the oldest.
    fn coming(&self) -> impl Iterator<Item = (i64, usize)> {
        self.demand.windows.iter().zip(&self.oldest).flat_map(move |(window, oldest)| {
            (0..self.demand.reach(window, self.in_flight)).filter_map(move |ahead| {
                let level = usize::try_from(oldest.saturating_add(ahead * self.demand.sign)).ok()?;
                (level < self.levels).then_some((ahead, level))
            })
        })
    }

    fn is_wanted(&self, level: usize) -> bool {
        let is_coming = |(window, &oldest): (&Window, &i64)| {
            let ahead = (level as i64).saturating_sub(oldest).saturating_mul(self.demand.sign);
            (0..self.demand.reach(window, self.in_flight)).contains(&ahead)
        };
        self.strays.contains(&level) || self.demand.windows.iter().zip(&self.oldest).any(is_coming)
    }

    fn find(&self, level: usize) -> Option<usize> {
        self.slots.iter().position(|slot| slot.level == level)
    }

    /// Starts to load `level`, into a new slot or into the one that will be missed least.
    fn fetch(&mut self, level: usize, flush: &mut dyn FnMut()) -> Result<usize, Error> {
        let slot = if self.slots.len() < self.demand.slots(self.in_flight) {
            let mut array = Array::zeros(self.layout.element(), self.layout.shape(), self.layout.halo())?;
            array.commit();
            self.slots.push(Slot { array: Some(array), level, is_changed: false, task: 0 });
            self.slots.len() - 1
        } else {
            let free = self.slots.iter().enumerate().filter(|(_, slot)| slot.task != self.task);
            let least_missed = free.min_by_key(|(_, slot)| (self.is_wanted(slot.level), slot.task));
            least_missed.expect("there is a slot for each level of a task").0
        };
        if self.slots[slot].task >= self.first_waiting {
            flush();
            self.first_waiting = self.task;
        }
        self.copy(slot, Some(level))?;
        Ok(slot)
    }

    /// Has the copier save a slot that no waiting task uses, if it has changed, and then `load` it.
    fn copy(&mut self, slot: usize, load: Option<usize>) -> Result<(), Error> {
        if load.is_none() && !self.slots[slot].is_changed {
            return Ok(());
        }
        self.wait_for(slot)?;
        let Slot { array, level, is_changed, .. } = &mut self.slots[slot];
        let save = std::mem::take(is_changed).then_some(*level);
        *level = load.unwrap_or(*level);
        self.copier.submit(Job {
            slot,
            array: array.take().expect("the copier has given it back"),
            save,
            load,
        })
    }

    fn wait_for(&mut self, slot: usize) -> Result<(), Error> {
        while self.slots[slot].array.is_none() {
            let Job { slot, array, .. } = self.copier.next_done()?;
            self.slots[slot].array = Some(array);
        }
        Ok(())
    }
}
