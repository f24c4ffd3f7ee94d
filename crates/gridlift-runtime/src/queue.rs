//! Tasks that are waiting to run together, each skewed just enough to follow those it depends on.
//!
//! A task's point `p` runs when a front reaches `p + lag`. If it uses entries up to `high` beyond
//! `p`, which an earlier task touches from as far as `low`, it needs `lag - high >= earlier.lag - low`.
//! On a periodic axis each task also starts further in than those before it, and wraps round to finish.

use gridlift_kernel::{TILED_AXES, Touch};
use rustc_hash::FxHashMap;

use crate::task::Task;

/// Where a task stands relative to the front, along each tiled axis.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Skew {
    pub lag: [i64; TILED_AXES],
    /// Its first index, if the axis wraps.
    pub start: [i64; TILED_AXES],
}

impl Skew {
    const NONE: Self = Self { lag: [i64::MIN / 2; TILED_AXES], start: [i64::MIN / 2; TILED_AXES] };

    fn max(self, other: Self) -> Self {
        let max =
            |a: [i64; TILED_AXES], b: [i64; TILED_AXES]| std::array::from_fn(|axis| a[axis].max(b[axis]));
        Self { lag: max(self.lag, other.lag), start: max(self.start, other.start) }
    }

    fn plus(self, lag: [i64; TILED_AXES], start: [i64; TILED_AXES]) -> Self {
        let add = |a: [i64; TILED_AXES], b: [i64; TILED_AXES]| std::array::from_fn(|axis| a[axis] + b[axis]);
        Self { lag: add(self.lag, lag), start: add(self.start, start) }
    }
}

/// How waiting tasks have read, or written, one buffer.
#[derive(Clone, Copy)]
struct Trail {
    /// When tiled tasks are done with an entry.
    skew: Skew,
    is_tiled: bool,
    /// Whether some task may touch any entry at any time.
    is_anywhere: bool,
}

const UNUSED: [Trail; 2] = [Trail { skew: Skew::NONE, is_tiled: false, is_anywhere: false }; 2];

#[derive(Default)]
pub(crate) struct Queue<'w> {
    pub tiled: Vec<(Task<'w>, Skew)>,
    /// How many of them there were at the end of each pass of the enclosing loop.
    pub passes: Vec<usize>,
    /// What cannot be tiled and depends on the above. It runs after all of them.
    pub tail: Vec<Task<'w>>,
    pub wraps: [bool; TILED_AXES],
    /// The reads and the writes of each buffer, by its address.
    trails: FxHashMap<u64, [Trail; 2]>,
}

impl<'w> Queue<'w> {
    /// The waiting uses of `buffer` that a read, or a write, must follow.
    fn conflicts(&self, buffer: u64, writes: bool) -> &[Trail] {
        &self.trails.get(&buffer).unwrap_or(&UNUSED)[usize::from(!writes)..]
    }

    /// Whether a read, or a write, of any entry of `buffer` must wait for the queue.
    pub(crate) fn blocks(&self, buffer: u64, writes: bool) -> bool {
        self.conflicts(buffer, writes).iter().any(|trail| trail.is_tiled || trail.is_anywhere)
    }

    /// The least skew at which `task` can join the tiles, if there is one.
    pub(crate) fn skew_for(&self, task: &Task<'_>) -> Option<Skew> {
        let mut skew = self.tiled.last().map_or(Skew::default(), |&(_, skew)| skew);
        for (buffer, touch) in touches(task) {
            for trail in self.conflicts(buffer, touch.writes) {
                match touch.reach {
                    _ if trail.is_anywhere => return None,
                    None if trail.is_tiled => return None,
                    None => {}
                    Some(reach) => {
                        skew =
                            skew.max(trail.skew.plus(reach.map(|[_, high]| high), reach.map(|[low, _]| -low)))
                    }
                }
            }
        }
        Some(skew)
    }

    pub(crate) fn push_tiled(&mut self, task: Task<'w>, skew: Skew) {
        for (buffer, touch) in touches(&task) {
            let trail = &mut self.trails.entry(buffer).or_insert(UNUSED)[usize::from(touch.writes)];
            match touch.reach {
                Some(reach) => {
                    trail.skew =
                        trail.skew.max(skew.plus(reach.map(|[low, _]| -low), reach.map(|[_, high]| high)));
                    trail.is_tiled = true;
                }
                None => trail.is_anywhere = true,
            }
            self.wraps = std::array::from_fn(|axis| self.wraps[axis] || touch.wraps[axis]);
        }
        self.tiled.push((task, skew));
    }

    pub(crate) fn push_tail(&mut self, task: Task<'w>) {
        for (buffer, writes) in accesses(&task) {
            self.trails.entry(buffer).or_insert(UNUSED)[usize::from(writes)].is_anywhere = true;
        }
        self.tail.push(task);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.tiled.is_empty() && self.tail.is_empty()
    }

    /// The bytes at each point of the grid that the tiled tasks use.
    pub(crate) fn bytes_per_point(&self) -> usize {
        let uses = self.tiled.iter().flat_map(|(task, _)| {
            task.work.uses.iter().map(|it| (task.arguments[it.slot], it.bytes_per_point))
        });
        uses.filter(|&(_, bytes)| bytes > 0).collect::<FxHashMap<_, _>>().values().sum()
    }

    pub(crate) fn clear(&mut self) {
        self.tiled.clear();
        self.passes.clear();
        self.tail.clear();
        self.trails.clear();
        self.wraps = [false; TILED_AXES];
    }
}

/// The buffers that a task's loops use.
fn touches<'a>(task: &'a Task<'_>) -> impl Iterator<Item = (u64, Touch)> + 'a {
    task.work.uses.iter().filter_map(|it| Some((task.arguments[it.slot], it.touch?)))
}

/// Every buffer of a task, and whether it is written.
pub(crate) fn accesses<'a>(task: &'a Task<'_>) -> impl Iterator<Item = (u64, bool)> + 'a {
    task.work.uses.iter().map(|it| (task.arguments[it.slot], it.touch.is_some_and(|touch| touch.writes)))
}
