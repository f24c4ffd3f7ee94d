//! Chooses the few ways to walk a box that are worth timing against each other.

use gridlift_kernel::{Loop, TACTICS};

use super::allocate::Allocation;
use super::graph::Graph;
use super::rows::{self, Walk};
use super::{Source, Unit};

/// A line from an outer cache costs about as much as this many loads from the first.
const LOADS_IN_A_MISS: usize = 4;

/// A body of some copies, with its registers.
pub(super) struct Jammed {
    pub graph: Graph,
    pub allocation: Allocation,
}

impl Jammed {
    fn new(source: &Source, copies: usize, unit: Unit) -> Option<Self> {
        let graph = Graph::new(source, copies, unit)?;
        Some(Self { allocation: Allocation::best(&graph, unit)?, graph })
    }

    /// The loads of each copy, with those that miss the first cache weighted.
    fn cost(&self, source: &Source) -> f64 {
        let misses = rows::prefetches(source, &self.graph, Walk::Strips).rows.len();
        (self.allocation.traffic() + LOADS_IN_A_MISS * misses) as f64 / self.graph.copies as f64
    }
}

/// Bodies of ever more copies from one on, for as long as sharing loads clearly beats running out of
/// registers, and then one more.
pub(super) fn jam(source: &Source, unit: Unit) -> Option<Vec<Jammed>> {
    let mut bodies = vec![Jammed::new(source, 1, unit)?];
    if source.rank() > 1 && source.kernel.loops[source.depth] == Loop::Independent {
        for copies in [2, 4] {
            let Some(next) = Jammed::new(source, copies, unit) else { break };
            let gains = next.cost(source) < 0.97 * bodies[bodies.len() - 1].cost(source);
            bodies.push(next);
            if !gains {
                break;
            }
        }
    }
    Some(bodies)
}

/// For each tactic, a position in `bodies` and its walk. There are none if there is one body.
pub(super) fn tactics(source: &Source, bodies: &[Jammed]) -> Vec<(usize, Walk)> {
    let Some(fewer) = bodies.len().checked_sub(2) else { return Vec::new() };
    let mut pair = [fewer, fewer + 1];
    pair.sort_by(|&a, &b| bodies[a].cost(source).total_cmp(&bodies[b].cost(source)));
    let walks = [Walk::Strips, if source.rank() == 3 { Walk::Rows } else { Walk::InCache }];
    (0..TACTICS).map(|tactic| (pair[tactic % 2], walks[tactic / 2])).collect()
}
