//! Finds the outermost loop that each operation can be computed in.

use gridlift_kernel::{Kernel, Op, Stream, Value};
use rustc_hash::FxHashSet;

/// For each operation, how many loops must be around it.
pub(crate) struct Levels(Vec<usize>);

impl Levels {
    pub(crate) fn of(kernel: &Kernel) -> Self {
        let effects = kernel.ops.iter().filter(|op| op.is_effect());
        let written: FxHashSet<_> =
            effects.filter_map(|op| op.address()).map(|at| kernel.streams[at.stream].buffer).collect();
        let mut levels = Self(Vec::with_capacity(kernel.ops.len()));
        for op in &kernel.ops {
            let level = match *op {
                Op::Counter(depth) => depth + 1,
                Op::Load(at) if !written.contains(&kernel.streams[at.stream].buffer) => {
                    levels.of_stream(&kernel.streams[at.stream])
                }
                _ if op.address().is_some() => kernel.loops.len(),
                _ => op.operands().iter().map(|&operand| levels[operand]).max().unwrap_or(0),
            };
            levels.0.push(level);
        }
        levels
    }

    /// How many loops move the stream.
    pub(crate) fn of_stream(&self, stream: &Stream) -> usize {
        let strided = stream.strides.iter().rposition(|&stride| stride != 0).map_or(0, |depth| depth + 1);
        strided.max(stream.dynamic.map_or(0, |value| self[value]))
    }
}

impl std::ops::Index<Value> for Levels {
    type Output = usize;

    fn index(&self, value: Value) -> &usize {
        &self.0[value.index()]
    }
}

/// The values of a kernel, in order, with their operations.
pub(crate) fn numbered(kernel: &Kernel) -> impl DoubleEndedIterator<Item = (Value, Op)> + '_ {
    kernel.ops.iter().enumerate().map(|(position, &op)| (Value(position as u32), op))
}
