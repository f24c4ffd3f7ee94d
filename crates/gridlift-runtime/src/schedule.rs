//! The shape of time tiles, and a first guess at a good one from the sizes of caches.

use gridlift_kernel::TILED_AXES;

use crate::caches;
use crate::queue::Queue;

/// In 2-D, only longer rows than this are cut: prefetchers need long runs more than a tile needs to be small.
const LONGEST_ROW: usize = 1536;
/// In 3-D, a band of short rows is widened to about this many points in each plane.
const FEWEST_IN_A_BAND: usize = 8192;
/// Less work in a step than this, in instructions for each thread, does not pay for another thread.
const SMALLEST_SHARE: f64 = 8e3;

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

    /// For statements that never fill a time tile: outside the loop, or between reductions that feed
    /// back. On a grid larger than the caches they still share one sweep, each shifted behind the last.
    pub(crate) fn for_one_sweep(queue: &Queue<'_>, grid: &[i64]) -> Self {
        let points: f64 = grid.iter().map(|&len| len as f64).product();
        let is_large = || points * queue.bytes_per_point() as f64 > 2.0 * caches::shared_bytes(1) as f64;
        if grid.len() > TILED_AXES && is_large() {
            Self { steps: 2, front: 8, width: 32 }
        } else {
            Self::PLAIN
        }
    }

    pub(crate) fn block_width(self) -> i64 {
        self.width.clamp(1, 1 << 40) as i64
    }
}

/// A schedule, and how many threads follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Choice {
    pub schedule: Schedule,
    pub threads: usize,
}

/// What the first steps say about a program.
pub(crate) struct Problem {
    lengths: [usize; TILED_AXES],
    /// The points behind each index of both tiled axes.
    depth: usize,
    rank: usize,
    bytes_per_point: usize,
    /// How much further each step lags than the one before.
    skew: [usize; TILED_AXES],
    /// Roughly the instructions of a step.
    step_cost: f64,
    has_rolling_buffers: bool,
}

impl Problem {
    /// What the last two passes in `queue` say, if it has two.
    pub(crate) fn of(queue: &Queue<'_>, grid: &[i64]) -> Option<Self> {
        let &[earlier, later] = queue.passes.last_chunk()?;
        let lag = |end: usize| queue.tiled[end - 1].1.lag;
        let step = || queue.tiled[earlier..later].iter().map(|(task, _)| task);
        Some(Self {
            lengths: [0, 1].map(|axis| grid.get(axis).map_or(1, |&len| len as usize)),
            depth: grid.iter().skip(TILED_AXES).product::<i64>() as usize,
            rank: grid.len(),
            bytes_per_point: queue.bytes_per_point().max(1),
            skew: [0, 1].map(|axis| (lag(later)[axis] - lag(earlier)[axis]).max(1) as usize),
            step_cost: step().map(|task| task.cost()).sum(),
            has_rolling_buffers: step().any(|task| task.work.rolling.is_some()),
        })
    }

    /// The deepest tiles whose planes stay in the cache until the last step is done with them, made
    /// smaller if there are too few to keep `threads` busy.
    pub(crate) fn guess(&self, threads: usize) -> Choice {
        let threads = threads.min((self.step_cost / SMALLEST_SHARE) as usize).max(1);
        let ([planes, rows], [skew, _]) = (self.lengths, self.skew);
        let (front, width) = match self.rank {
            1 => (2048, 1),
            2 => {
                ((planes / 16).clamp(16, 32), rows.div_ceil(rows.div_ceil(LONGEST_ROW)).next_multiple_of(64))
            }
            _ => {
                (if self.has_rolling_buffers { 8 } else { 4 }, (FEWEST_IN_A_BAND / self.depth).clamp(32, 128))
            }
        };
        let plane_bytes = self.bytes_per_point * self.depth * width.min(rows);
        let fitting = |cache: usize| (cache / plane_bytes).saturating_sub(front) / skew;
        // Beyond the core's own cache, depth only spares main memory, and a little is enough for that.
        let steps = fitting(caches::own_bytes(threads)).max(fitting(caches::shared_bytes(threads)).min(16));
        let steps = steps.clamp(3, 32).min(planes / (2 * skew)).max(1);
        let smaller = std::iter::successors(Some(Schedule { steps, front, width }), |&schedule| {
            self.finer(schedule).filter(|_| self.slack(schedule) < threads)
        });
        Choice { schedule: smaller.last().expect("there is a first"), threads }
    }

    /// How many planes a column keeps behind the one whose steps it continues.
    fn delay(&self, Schedule { steps, front, .. }: Schedule) -> usize {
        steps.saturating_mul(self.skew[0]).saturating_add(front.saturating_mul(2)).min(self.lengths[0])
    }

    /// How many columns can run at once.
    fn slack(&self, schedule: Schedule) -> usize {
        self.lengths[0].div_ceil(self.delay(schedule)) * self.lengths[1].div_ceil(schedule.width)
    }

    /// The next smaller tiles, if there are any worth having.
    fn finer(&self, schedule: Schedule) -> Option<Schedule> {
        let Schedule { steps, front, width } = schedule;
        if front > 8 && 2 * front >= steps * self.skew[0] {
            Some(Schedule { front: front / 2, ..schedule })
        } else if steps > 4 {
            Some(Schedule { steps: steps / 2, ..schedule })
        } else {
            (width >= 2 * self.narrowest()).then_some(Schedule { width: width / 2, ..schedule })
        }
    }

    fn narrowest(&self) -> usize {
        if self.rank == 2 { 128 } else { 4 }
    }

    /// The choices one change away from `choice`, the likeliest to be faster last.
    pub(crate) fn neighbours(&self, choice: Choice, threads: usize) -> Vec<Choice> {
        let Schedule { steps, front, width } = choice.schedule;
        let ([planes, rows], narrowest) = (self.lengths, self.narrowest());
        let mut schedules = Vec::new();
        for change in [|size: usize| size / 2, |size: usize| size * 2] {
            schedules.push(Schedule { front: change(front).clamp(2, planes.max(2)), ..choice.schedule });
            schedules.push(Schedule { steps: change(steps).clamp(2, 128), ..choice.schedule });
            schedules.push(Schedule {
                width: change(width.min(rows)).max(narrowest).min(rows),
                ..choice.schedule
            });
        }
        // The front means nothing to plain steps.
        schedules.retain(|other| steps > 1 || other.front == front);
        schedules.push(Schedule { steps: 1, ..choice.schedule });
        let teams = [threads, choice.threads / 2, choice.threads * 2].map(|count| count.clamp(1, threads));
        let mut all: Vec<_> = teams.map(|threads| Choice { threads, ..choice }).into();
        all.push(Choice { threads, schedule: Schedule { steps: 1, ..choice.schedule } });
        all.extend(schedules.into_iter().map(|schedule| Choice { schedule, ..choice }));
        let mut distinct = Vec::new();
        for other in all.into_iter().filter(|&other| other != choice) {
            distinct.extend((!distinct.contains(&other)).then_some(other));
        }
        distinct
    }

    /// How many steps to queue before running them: enough that threads spend little of the time
    /// filling the pipeline and draining it.
    pub(crate) fn batch_steps(&self, choice: Choice) -> usize {
        let Choice { schedule: Schedule { steps, width, .. }, threads } = choice;
        if steps == 1 || threads == 1 {
            return steps.max(2);
        }
        let [planes, rows] = self.lengths;
        let columns = threads * (64 * self.delay(choice.schedule)).div_ceil(planes).clamp(2, 8);
        // Bands of different steps need not wait for each other, so a slow core holds no other back.
        let bands = rows.div_ceil(width.max(1));
        steps.saturating_mul(columns.div_ceil(bands).max(bands.min(3)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_guess_has_a_column_for_each_of_many_threads() {
        for (shape, skew) in
            [(&[1681, 481][..], 4), (&[1024, 1024], 2), (&[512; 3], 8), (&[200; 3], 8), (&[1 << 20], 4)]
        {
            let problem = Problem {
                lengths: [shape[0], shape.get(1).copied().unwrap_or(1)],
                depth: shape.iter().skip(TILED_AXES).product(),
                rank: shape.len(),
                bytes_per_point: 16,
                skew: [skew; 2],
                step_cost: 1e9,
                has_rolling_buffers: false,
            };
            for threads in [2, 16, 64] {
                let Choice { schedule, .. } = problem.guess(threads);
                assert!(schedule.steps > 2 && problem.slack(schedule) >= threads, "{shape:?}: {schedule:?}");
            }
        }
    }
}
