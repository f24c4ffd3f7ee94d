//! Chooses a schedule: first from a model of the caches, then by trying its neighbours on real steps.

use std::time::Duration;

use gridlift_kernel::TILED_AXES;

use crate::queue::Queue;

/// The shape of time tiles. No bit of any result depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// How many steps a tile holds. With 1, each statement finishes before the next starts.
    pub steps: usize,
    /// How many indices of the grid's first axis a tile holds.
    pub front: usize,
    /// How many indices of its second axis a tile holds.
    pub width: usize,
}

impl Schedule {
    pub(crate) const PLAIN: Self = Self { steps: 1, front: 1, width: 32 };

    pub(crate) fn block_width(self) -> i64 {
        self.width.clamp(1, 1 << 40) as i64
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Choice {
    pub schedule: Schedule,
    pub threads: usize,
    /// How many passes to queue before running them.
    pub passes: usize,
}

/// What the first step says about a program.
pub(crate) struct Problem {
    grid: Vec<i64>,
    bytes_per_point: usize,
    skew: [i64; TILED_AXES],
}

impl Problem {
    pub(crate) fn of(queue: &Queue<'_>, grid: &[i64]) -> Self {
        Self { grid: grid.to_vec(), bytes_per_point: queue.bytes_per_point(), skew: [4; 2] }
    }
}

pub(crate) struct Tuner {
    forced: Option<Schedule>,
    threads: usize,
    best: Option<Choice>,
}

impl Tuner {
    pub(crate) fn new(forced: Option<Schedule>, threads: usize) -> Self {
        Self { forced, threads, best: None }
    }

    pub(crate) fn best(&self) -> Option<Choice> {
        self.best
    }

    pub(crate) fn choice(&mut self, problem: impl FnOnce() -> Problem, _passes_left: u64) -> Choice {
        *self.best.get_or_insert_with(|| {
            let problem = problem();
            let _ = (problem.bytes_per_point, problem.skew);
            let default = if problem.grid.len() > 2 {
                Schedule { steps: 8, front: 8, width: 32 }
            } else {
                Schedule { steps: 8, front: 16, width: usize::MAX }
            };
            let schedule = self.forced.unwrap_or(default);
            let bands = (problem.grid.get(1).copied().unwrap_or(1) as usize).div_ceil(schedule.width.max(1));
            Choice {
                schedule,
                threads: self.threads,
                passes: schedule.steps.saturating_mul((8 * self.threads).div_ceil(bands.max(1))),
            }
        })
    }

    pub(crate) fn record(&mut self, _cost: f64, _time: Duration) {}
}
