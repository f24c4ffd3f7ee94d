//! Chooses how a stencil is launched, by timing real executions. All ways give the same bits.

use gridlift_compiler::Routine;
use indexmap::IndexSet;

use crate::ptx::{March, Shape};

/// Threads along a row and across rows, with how far to divide the lanes of a 16-byte vector.
type Block = (i64, [i64; 2]);

const PLANE: &[Block] = &[(1, [128, 1]), (2, [128, 1]), (4, [256, 1])];
const SPACE: &[Block] = &[(1, [32, 8]), (1, [16, 16]), (2, [32, 8]), (2, [32, 16]), (4, [32, 16])];
/// Rolling buffers compute their edges twice, so their tiles are larger and squarer.
const ROLLING: &[Block] = &[(2, [32, 16]), (1, [16, 16]), (2, [16, 32]), (4, [32, 16]), (4, [32, 32])];

/// Whole vectors of more loads than this take so many registers that few threads can run.
const MOST_LOADS_IN_VECTORS: usize = 64;
/// The planes for each block that are tried, once the shape is chosen.
const PLANES: [i64; 5] = [16, 32, 64, 128, 256];
/// The other distances to prefetch at that are tried last.
const PREFETCHES: [i64; 2] = [0, 2];
/// How often each way is timed. The best counts, since a function's first launch is slow.
const TIMINGS: usize = 3;

/// The ways that `routine` can march, the likeliest to be fastest first.
pub(crate) fn marches(routine: &Routine, shared_bytes: u32) -> Vec<March> {
    let blocks = match routine.kernel.loops.len() {
        3 if routine.producers.is_empty() => SPACE,
        3 => ROLLING,
        _ => PLANE,
    };
    let vector = 16 / routine.kernel.types.last().map_or(8, |ty| ty.bytes()) as i64;
    let shape =
        |&(divisor, [columns, rows]): &Block| Shape { lanes: (vector / divisor).max(1), columns, rows };
    // Wide entries leave fewer lanes to divide, so some blocks give the same shape.
    let mut shapes: IndexSet<_> = blocks.iter().map(shape).collect();
    if routine.kernel.cost().loads > MOST_LOADS_IN_VECTORS {
        shapes.sort_by_key(|shape| shape.lanes == vector);
    }
    let marches = shapes.into_iter().filter_map(|shape| March::new(routine, shape));
    marches.filter(|march| march.shared_bytes <= shared_bytes).collect()
}

/// A way to launch a routine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Choice {
    /// A position among its marches; the one after the last is a thread for each point.
    pub march: usize,
    /// The planes for each block, if not as many as fill the card.
    pub planes: Option<i64>,
    /// How many planes ahead to prefetch.
    pub prefetch: i64,
}

impl Choice {
    pub(crate) fn of(march: usize) -> Self {
        Self { march, planes: None, prefetch: 1 }
    }
}

/// Tries each march, then each length of the best, and then each distance to prefetch at.
pub(crate) struct Tuner {
    marches: usize,
    /// The least seconds for each point of each trial so far.
    timings: Vec<(Choice, f64)>,
}

impl Tuner {
    pub(crate) fn new(marches: usize) -> Self {
        Self { marches, timings: Vec::new() }
    }

    pub(crate) fn best(&self) -> Choice {
        let best = self.timings.iter().min_by(|a, b| a.1.total_cmp(&b.1));
        best.map_or(Choice::of(0), |&(choice, _)| choice)
    }

    /// What to time next, if anything is left.
    pub(crate) fn trial(&self) -> Option<Choice> {
        let (number, best) = (self.timings.len() / TIMINGS, self.best());
        match number.checked_sub(self.marches + 1) {
            None => Some(Choice::of(number)),
            Some(_) if best.march == self.marches => None,
            Some(number) if number < PLANES.len() => Some(Choice { planes: Some(PLANES[number]), ..best }),
            Some(number) => {
                PREFETCHES.get(number - PLANES.len()).map(|&prefetch| Choice { prefetch, ..best })
            }
        }
    }

    pub(crate) fn record(&mut self, choice: Choice, seconds_per_point: f64) {
        self.timings.push((choice, seconds_per_point));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_settles_on_the_fastest_shape_length_and_prefetch() {
        let mut tuner = Tuner::new(3);
        while let Some(choice) = tuner.trial() {
            let slowness = choice.march.abs_diff(1) as i64 * 100 + (choice.planes.unwrap_or(50) - 128).abs();
            tuner.record(choice, (slowness + choice.prefetch) as f64);
        }
        assert_eq!(tuner.best(), Choice { march: 1, planes: Some(128), prefetch: 0 });
        assert_eq!(tuner.timings.len(), (4 + PLANES.len() + PREFETCHES.len()) * TIMINGS);
    }
}
