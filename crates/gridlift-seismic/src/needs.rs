//! Estimates the memory of a shot, before any is taken.

use anyhow::Result;
use gridlift::Options;

use crate::physics::Physics;
use crate::propagator::{Propagator, Purpose};
use crate::scheme::Scheme;

/// With fewer states than this in memory, a gradient would mostly recompute.
const FEWEST_STATES: usize = 8;

/// The bytes that one shot takes.
pub struct Needs {
    pub running: usize,
    /// For the forward states of a gradient.
    pub least_stored: usize,
    pub most_stored: usize,
}

impl Needs {
    pub fn new(scheme: &Scheme, purpose: Purpose, nodes: usize, receivers: usize) -> Result<Self> {
        let fields =
            4 * nodes * Propagator::new(scheme, Purpose::Traces, Options::new().threads(1), 0)?.arrays();
        let traces = 4 * receivers * (scheme.steps() + 4 * scheme.samples.count);
        // The fields of each step that vp multiplies. If they take more, the gradient recomputes some steps.
        let taped = match scheme.equation.physics {
            Physics::Elastic => scheme.equation.lattice.axes().len(),
            Physics::Tti => 2,
            _ => 1,
        };
        Ok(match purpose {
            Purpose::Traces => Self { running: fields + traces, least_stored: 0, most_stored: 0 },
            // A state is at most half of the fields: the rest is the model and what follows from it.
            _ => Self {
                running: 3 * (fields + traces),
                least_stored: FEWEST_STATES * fields / 2,
                // Four bytes a node, and one for halos and the layers.
                most_stored: scheme.steps() * 5 * nodes * taped,
            },
        })
    }
}
