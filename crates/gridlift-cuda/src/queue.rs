//! Collects launches, so that small grids need not wait for the driver.
//!
//! A sequence of calls that has been seen before goes to the device as one graph. Only the launches whose
//! parameters differ from last time are amended, so any control flow that repeats itself is replayed.

use std::io::Result;

use crate::Gpu;
use crate::device::{Graph, Launch};

/// Circular buffers of up to four slots are back where they were after this many steps.
const PASSES_IN_A_CYCLE: usize = 12;
/// A batch ends with the first whole cycle that brings it this many launches.
const LAUNCHES_IN_A_BATCH: usize = 48;
const MOST_WAITING: usize = 1024;
/// Fewer launches are as quick one by one.
const SMALLEST_GRAPH: usize = 3;
const MOST_SEQUENCES: usize = 16;

/// Launches that have been made together, with their graph if that has happened twice.
struct Sequence {
    launches: Vec<Launch>,
    graph: Option<Box<dyn Graph>>,
}

pub(crate) struct Queue {
    gpu: &'static Gpu,
    waiting: Vec<Launch>,
    /// The passes of loops that have ended since the first of them.
    passes: usize,
    has_dispatched: bool,
    /// The latest last.
    sequences: Vec<Sequence>,
}

impl Queue {
    pub(crate) fn new(gpu: &'static Gpu) -> Self {
        Self { gpu, waiting: Vec::new(), passes: 0, has_dispatched: false, sequences: Vec::new() }
    }

    /// # Safety
    /// Until the queue has next been drained, the launch's function and memory stay as it needs them.
    pub(crate) unsafe fn push(&mut self, launch: Launch) -> Result<()> {
        self.waiting.push(launch);
        if self.waiting.len() >= MOST_WAITING { self.dispatch() } else { Ok(()) }
    }

    /// Ends a pass of a loop.
    pub(crate) fn end_pass(&mut self) -> Result<()> {
        self.passes += 1;
        if self.passes.is_multiple_of(PASSES_IN_A_CYCLE) && self.waiting.len() >= LAUNCHES_IN_A_BATCH {
            self.dispatch()?;
        }
        Ok(())
    }

    /// Whether the device has been given work since this was last asked, or none is waiting.
    pub(crate) fn has_moved(&mut self) -> bool {
        std::mem::take(&mut self.has_dispatched) || self.waiting.is_empty()
    }

    /// Runs all launches to their end.
    pub(crate) fn drain(&mut self) -> Result<()> {
        let dispatched = self.dispatch();
        // Even after a failure, nothing may still be running.
        dispatched.and(self.gpu.device.synchronize())
    }

    /// Hands the waiting launches to the device.
    pub(crate) fn dispatch(&mut self) -> Result<()> {
        let (device, launches) = (&*self.gpu.device, std::mem::take(&mut self.waiting));
        (self.passes, self.has_dispatched) = (0, true);
        let is_same =
            |known: &Sequence| known.launches.iter().map(|it| it.call).eq(launches.iter().map(|it| it.call));
        let known = self.sequences.iter().position(is_same).map(|position| self.sequences.remove(position));
        // SAFETY: `push`'s callers vouched for the launches, and a graph runs with their parameters.
        let graph = unsafe {
            let graph = match known {
                Some(Sequence { launches: old, graph: Some(mut graph) }) => {
                    let mut changed =
                        launches.iter().enumerate().filter(|&(position, new)| *new != old[position]);
                    changed.try_for_each(|(position, launch)| graph.amend(position, launch))?;
                    Some(graph)
                }
                Some(_) => Some(device.record(&launches)?),
                None => None,
            };
            match &graph {
                Some(graph) => graph.replay()?,
                None => launches.iter().try_for_each(|launch| device.launch(launch))?,
            }
            graph
        };
        let tally = &mut *self.gpu.count();
        *if graph.is_some() { &mut tally.replayed } else { &mut tally.launched } += launches.len();
        if launches.len() >= SMALLEST_GRAPH {
            self.sequences.drain(..self.sequences.len().saturating_sub(MOST_SEQUENCES - 1));
            self.sequences.push(Sequence { launches, graph });
        }
        Ok(())
    }
}
