//! Takes tasks in program order, and runs them in the best order that gives the same bits.
//!
//! Tasks over the grid wait in a queue until it holds enough steps for time tiles, or until
//! something needs their results. So whatever the program's control flow does, the tiles follow.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use gridlift_kernel::TILED_AXES;

use crate::memory::Memory;
use crate::queue::{Queue, accesses};
use crate::schedule::{Choice, Problem};
use crate::task::{Desk, Task, Work};
use crate::team::{Padded, Team};
use crate::tuner::Tuner;
use crate::wavefront::Wavefront;
use crate::{Entries, OutOfMemory, Schedule, Threads, plain};

/// The queue runs once it is this long, whatever it holds.
const MOST_WAITING: usize = 4096;

/// Threads, and each one's scratch memory.
pub(crate) struct Crew {
    team: Team,
    scratch: Vec<Padded<Mutex<Memory>>>,
}

impl Crew {
    pub(crate) fn run(&mut self, workers: usize, job: &(dyn Fn(usize, &mut Desk<'_>) + Sync)) {
        let scratch = &self.scratch;
        self.team.run(workers, &|worker| {
            let scratch = &mut scratch[worker].0.lock().unwrap_or_else(PoisonError::into_inner);
            job(worker, &mut Desk { scratch, kept: Default::default() })
        });
    }
}

/// Runs the tasks of one program on one grid. What it learns about schedules lasts as long as it does.
pub struct Executor {
    pub(crate) crew: Crew,
    scratch_bytes: usize,
    grid: Vec<i64>,
    forced: Option<Schedule>,
    /// Made once two steps have shown what the program is like.
    tuner: Option<Tuner>,
}

impl Executor {
    /// An executor for a grid of this shape, with `scratch_bytes` for each thread. It tunes itself,
    /// unless it is given a `schedule`.
    pub fn new(
        threads: Arc<Threads>,
        grid: &[usize],
        scratch_bytes: usize,
        schedule: Option<Schedule>,
    ) -> Result<Self, OutOfMemory> {
        let team = Team::new(threads);
        let scratch = (0..team.size()).map(|_| Ok(Padded(Mutex::new(Memory::scratch(scratch_bytes)?))));
        let scratch = scratch.collect::<Result<_, _>>()?;
        Ok(Self {
            crew: Crew { team, scratch },
            scratch_bytes,
            grid: grid.iter().map(|&len| len as i64).collect(),
            forced: schedule,
            tuner: None,
        })
    }

    /// The memory of all threads' rolling buffers.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes * self.crew.scratch.len()
    }

    /// Opens a queue, for about `passes` passes of a loop. It runs what is left when dropped.
    pub fn batch<'w>(&mut self, passes: u64) -> Batch<'_, 'w> {
        Batch {
            executor: self,
            queue: Queue::default(),
            passes_left: passes,
            opened: None,
            has_run_since_look: false,
        }
    }
}

/// Tasks on their way to an [`Executor`].
pub struct Batch<'e, 'w> {
    executor: &'e mut Executor,
    queue: Queue<'w>,
    passes_left: u64,
    /// When the queue got its first tiled task.
    opened: Option<Instant>,
    /// Whether the queue has run since the last step ended.
    has_run_since_look: bool,
}

impl<'w> Batch<'_, 'w> {
    /// Runs `work` over `bounds` as if now. With `entries`, the bounds are the grid's tiled axes.
    ///
    /// # Safety
    /// Until the batch is next flushed, the contract of [`gridlift_kernel::Entry`] holds for `work`'s
    /// kernels, apart from what other tasks of this batch do. `work` describes its kernels truly, and
    /// needs no more scratch memory than the executor has.
    pub unsafe fn submit(
        &mut self,
        work: &'w Work,
        arguments: &[u64],
        bounds: &[[i64; 2]],
        entries: Option<Arc<Entries>>,
    ) {
        let mut task = Task { work, arguments: arguments.into(), bounds: bounds.into(), entries };
        let grid = &self.executor.grid[..self.executor.grid.len().min(TILED_AXES)];
        if work.can_tile && bounds.iter().zip(grid).all(|(&[start, end], &len)| 0 <= start && end <= len) {
            let is_early =
                work.uses.iter().any(|it| it.in_prologue && self.queue.blocks(arguments[it.slot], false));
            let skew = self.queue.skew_for(&task).filter(|_| !is_early).unwrap_or_else(|| {
                self.flush();
                Default::default()
            });
            // SAFETY: nothing that is waiting writes what the prologue reads.
            unsafe { run_prologue(&mut task) };
            self.opened.get_or_insert_with(Instant::now);
            self.queue.push_tiled(task, skew);
        } else if accesses(&task).any(|(buffer, writes)| self.queue.blocks(buffer, writes)) {
            self.queue.push_tail(task);
        } else {
            // SAFETY: nothing that is waiting conflicts with it.
            unsafe { self.executor.run_alone(&mut task) };
        }
        if self.queue.tiled.len() + self.queue.tail.len() >= MOST_WAITING {
            self.flush();
        }
    }

    /// Runs what `task` must follow, and its prologue. Gives the threads, and how many there are.
    pub(crate) unsafe fn make_way(&mut self, task: &mut Task<'_>) -> (&mut Crew, usize) {
        if accesses(task).any(|(buffer, writes)| self.queue.blocks(buffer, writes)) {
            self.flush();
        }
        // SAFETY: nothing that is waiting conflicts with it, and the caller vouches for its buffers.
        unsafe { run_prologue(task) };
        let threads = self.executor.crew.team.size();
        (&mut self.executor.crew, threads)
    }

    /// Calls `job` on this thread, and on as many of the others as turn up, `most` in all.
    pub fn on_threads(&mut self, most: usize, job: &(dyn Fn() + Sync)) {
        let team = &mut self.executor.crew.team;
        team.run(most.min(team.size()), &|_| job());
    }

    /// Makes `buffer` safe to read on this thread.
    pub fn settle(&mut self, buffer: *const u8) {
        if self.queue.blocks(buffer as u64, false) {
            self.flush();
        }
    }

    /// Ends a time step, with `steps_left` to come. Says whether all that was submitted has now run.
    pub fn end_pass(&mut self, steps_left: u64) -> bool {
        self.passes_left = steps_left;
        self.end_inner_pass(0);
        // Inner loops may fill the queue at the wrong moments for ever, and the caller must get a look.
        if steps_left == 0 || self.queue.tiled.is_empty() || self.has_run_since_look {
            self.flush();
        }
        self.has_run_since_look = false;
        self.queue.is_empty()
    }

    /// Ends a pass of another loop, with `passes_left` to come.
    pub fn end_inner_pass(&mut self, passes_left: u64) {
        self.passes_left = self.passes_left.max(passes_left);
        if self.queue.passes.last().copied().unwrap_or(0) < self.queue.tiled.len() {
            self.queue.passes.push(self.queue.tiled.len());
            let Executor { crew, grid, forced, tuner, .. } = &mut *self.executor;
            if tuner.is_none() {
                *tuner = Problem::of(&self.queue, grid)
                    .map(|problem| Tuner::new(problem, crew.team.size(), *forced));
            }
            if tuner.as_ref().is_some_and(|tuner| self.queue.passes.len() >= tuner.batch_steps()) {
                self.flush();
            }
        }
    }

    /// Runs all that is waiting.
    pub fn flush(&mut self) {
        if let Some(opened) = self.opened.take() {
            let Executor { crew, grid, forced, tuner, .. } = &mut *self.executor;
            let untuned = Choice {
                schedule: forced.unwrap_or_else(|| Schedule::for_one_sweep(&self.queue, grid)),
                threads: crew.team.size(),
            };
            let Choice { schedule, threads } = tuner.as_ref().map_or(untuned, Tuner::current);
            let is_tiled = schedule.steps > 1 && self.queue.tiled.len() > 1;
            let tiles = is_tiled.then(|| Wavefront::new(&self.queue, grid, schedule));
            // SAFETY: `submit`'s callers vouched for the buffers, and it ran the prologues.
            unsafe {
                match tiles.filter(|tiles| tiles.columns() >= threads) {
                    Some(tiles) => tiles.run(crew, threads),
                    None => self
                        .queue
                        .tiled
                        .iter()
                        .for_each(|(task, _)| plain::run(task, crew, threads, schedule.block_width())),
                }
            }
            if let Some(tuner) = tuner.as_mut().filter(|_| self.passes_left > 0) {
                let work = self.queue.tiled.iter().map(|(task, _)| task.cost()).sum();
                tuner.record(work, opened.elapsed(), self.passes_left);
            }
        }
        for task in &mut self.queue.tail {
            // SAFETY: everything before it has run.
            unsafe { self.executor.run_alone(task) };
        }
        self.queue.clear();
        self.has_run_since_look = true;
    }
}

impl Drop for Batch<'_, '_> {
    fn drop(&mut self) {
        self.flush();
    }
}

impl Executor {
    unsafe fn run_alone(&mut self, task: &mut Task<'_>) {
        let threads = self.crew.team.size();
        // SAFETY: the caller has seen to it that nothing else uses the task's buffers.
        unsafe {
            run_prologue(task);
            plain::run(task, &mut self.crew, threads, Schedule::PLAIN.block_width());
        }
    }
}

unsafe fn run_prologue(task: &mut Task<'_>) {
    if let Some(prologue) = task.work.prologue {
        // SAFETY: a prologue has no loops, and the caller vouches for what it reads.
        unsafe { prologue(task.arguments.as_mut_ptr(), std::ptr::null(), 0) }
    }
}
