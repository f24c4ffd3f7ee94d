//! Runs a queue as time tiles, so that several steps pass through the cache together.
//!
//! With each task shifted by its lag, no dependence points backward in time or along either tiled
//! axis, so rectangular tiles are legal. A *column* is a few steps of a band of the second axis,
//! swept along the first. Each column stays behind two others: the one beside it, and the one that
//! makes the steps before. Threads take first those with the fewest ahead of them, which seldom have to wait.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicUsize};

use gridlift_kernel::TILED_AXES;

use crate::Schedule;
use crate::denormals::FlushDenormals;
use crate::executor::Crew;
use crate::queue::{Queue, Skew};
use crate::task::{Desk, intersect};
use crate::team::{Padded, wait_until};

/// The size of a tile along an axis that is not cut.
const WHOLE: i64 = i64::MAX / 4;

struct Column {
    tasks: Range<usize>,
    band: i64,
    fronts: Range<i64>,
    follows: [Option<usize>; 2],
    /// The length of the longest chain of columns that it follows.
    depth: usize,
    /// The fronts before this one are done, here and in every column that this follows.
    done: Padded<AtomicI64>,
}

pub(crate) struct Wavefront<'a, 'w> {
    queue: &'a Queue<'w>,
    lengths: [i64; TILED_AXES],
    /// How far the front moves at a time, and the width of a band.
    sizes: [i64; TILED_AXES],
    columns: Vec<Column>,
}

impl<'a, 'w> Wavefront<'a, 'w> {
    /// `grid` has the lengths of the tiled axes.
    pub(crate) fn new(queue: &'a Queue<'w>, grid: &[i64], schedule: Schedule) -> Self {
        let lengths = [grid[0], grid.get(1).copied().unwrap_or(1)];
        let cuts_rows =
            || queue.tiled.iter().any(|(task, _)| task.work.reduces && task.bounds.len() <= TILED_AXES);
        let is_banded = (schedule.width as u64) < lengths[1] as u64 && !cuts_rows();
        let sizes = [
            schedule.front.clamp(1, 1 << 40) as i64,
            if is_banded { schedule.width.max(1) as i64 } else { WHOLE },
        ];
        let mut wavefront = Self { queue, lengths, sizes, columns: Vec::new() };

        let ends = queue
            .passes
            .iter()
            .copied()
            .skip(schedule.steps - 1)
            .step_by(schedule.steps)
            .chain([queue.tiled.len()]);
        let (mut start, mut earlier) = (0, 0..0);
        for end in ends {
            if end == start {
                continue;
            }
            let [fronts, bands] = [0, 1].map(|axis| wavefront.tiles(axis, start..end));
            let first = wavefront.columns.len();
            for band in bands {
                let columns = &wavefront.columns;
                let beside = (columns.len() > first).then(|| columns.len() - 1);
                let before = earlier
                    .clone()
                    .find(|&column: &usize| columns[column].band >= band)
                    .or(earlier.clone().last());
                let depth =
                    beside.into_iter().chain(before).map(|it| columns[it].depth + 1).max().unwrap_or(0);
                let done = Padded(AtomicI64::new(i64::MIN));
                wavefront.columns.push(Column {
                    tasks: start..end,
                    band,
                    fronts: fronts.clone(),
                    follows: [beside, before],
                    depth,
                    done,
                });
            }
            (start, earlier) = (end, first..wavefront.columns.len());
        }
        wavefront
    }

    /// How many threads it can keep busy.
    pub(crate) fn columns(&self) -> usize {
        self.columns.len()
    }

    fn start(&self, skew: &Skew, axis: usize) -> i64 {
        // An axis that is not cut is done whole each time, from any start.
        if self.queue.wraps[axis] && self.sizes[axis] < WHOLE { skew.start[axis] } else { 0 }
    }

    /// The tiles along `axis` that hold points of `tasks`. Skews never decrease along the queue.
    fn tiles(&self, axis: usize, tasks: Range<usize>) -> Range<i64> {
        let [first, last] = [tasks.start, tasks.end - 1]
            .map(|task| &self.queue.tiled[task].1)
            .map(|skew| self.start(skew, axis) + skew.lag[axis]);
        first / self.sizes[axis]..(last + self.lengths[axis] - 1) / self.sizes[axis] + 1
    }

    /// The indices of a task in one tile along `axis`: two ranges, since they may wrap.
    fn indices(
        &self,
        axis: usize,
        tile: i64,
        skew: &Skew,
        own: [i64; 2],
    ) -> impl Iterator<Item = [i64; 2]> + use<> {
        let (start, len) = (self.start(skew, axis), self.lengths[axis]);
        let edges = [tile, tile + 1].map(|tile| tile * self.sizes[axis] - skew.lag[axis]);
        let range = intersect(edges, [start, start + len]);
        let turn = if start == 0 { 0 } else { range[0].div_euclid(len) * len };
        [turn, turn + len]
            .into_iter()
            .map(move |turn| intersect(range.map(|edge| edge - turn), own))
            .filter(|[start, end]| start < end)
    }

    /// # Safety
    /// No other thread touches the tasks' buffers, and their prologues have run.
    pub(crate) unsafe fn run(&self, crew: &mut Crew, threads: usize) {
        let (taken, mut order) = (AtomicUsize::new(0), Vec::from_iter(&self.columns));
        order.sort_by_key(|column| column.depth);
        crew.run(threads.min(self.columns.len()), &|_, desk| {
            let _mode = FlushDenormals::new();
            // A column waits only for those taken before it, so any number of threads gets through.
            while let Some(column) = order.get(taken.fetch_add(1, Relaxed)) {
                let mut known_done = i64::MIN;
                desk.kept.clear();
                for front in column.fronts.clone() {
                    wait_until(|| {
                        if known_done <= front {
                            let followed = column.follows.iter().flatten();
                            known_done = followed
                                .map(|&other| self.columns[other].done.0.load(Acquire))
                                .min()
                                .unwrap_or(i64::MAX);
                        }
                        known_done > front
                    });
                    // SAFETY: every tile that this one depends on is done, and the rest do not meet it.
                    unsafe { self.run_tile(column, front, desk) };
                    column.done.0.store(front + 1, Release);
                }
                column.done.0.store(i64::MAX, Release);
            }
        });
    }

    unsafe fn run_tile(&self, column: &Column, front: i64, desk: &mut Desk<'_>) {
        for (task, skew) in &self.queue.tiled[column.tasks.clone()] {
            for planes in self.indices(0, front, skew, task.bounds[0]) {
                let mut bounds = task.bounds.clone();
                bounds[0] = planes;
                if self.lengths[1] == 1 {
                    // SAFETY: the caller's promise, here and below.
                    unsafe { task.run(&bounds, desk) };
                    continue;
                }
                for rows in self.indices(1, column.band, skew, task.bounds[1]) {
                    bounds[1] = rows;
                    // SAFETY: as above.
                    unsafe { task.run(&bounds, desk) };
                }
            }
        }
    }
}
