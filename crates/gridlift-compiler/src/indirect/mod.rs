//! Kernels made from those of loops that add through tables, for an inspector and for what it plans.
//!
//! A *probe* is the part of a kernel that computes addresses, with stores of them in place of the
//! rest. So an inspector sees exactly the entries that the kernel will touch, clamps included.

mod slice;
mod weave;

use gridlift_kernel::{Binary, Buffer, Builder, Kernel, Op, Stream, Type, Value};

use self::slice::{Replay, additions, cone, fixed_by_tables};
pub use self::weave::{Indirect, Pattern, Seat, weave};

/// A kernel that stores some integers for each pass of another kernel's loops.
#[derive(Clone, Debug)]
pub struct Probe {
    /// It reads only tables, and writes `I64`s.
    pub kernel: Kernel,
    /// How many it writes for each pass.
    pub width: usize,
}

impl Probe {
    /// Stores the offset of each entry that `kernel` adds to, unless it does more than add, or more
    /// than tables decide where. The pass at `counters` writes row `Σ strides[i] * counters[i]` of
    /// the buffer in `slot`.
    pub fn of_targets(kernel: &Kernel, slot: usize, strides: &[i64]) -> Option<Self> {
        let targets: Vec<_> = additions(kernel).map(|(address, _)| address).collect();
        let roots: Vec<_> = targets.iter().filter_map(|it| kernel.streams[it.stream].dynamic).collect();
        let is_fixed = fixed_by_tables(kernel);
        let only_adds = kernel.ops.iter().filter(|op| op.is_effect()).count() == targets.len();
        if !only_adds || roots.is_empty() || !roots.iter().all(|root| is_fixed[root.index()]) {
            return None;
        }
        let mut builder = Builder::new(kernel.loops.clone());
        let replay = Replay::new(&mut builder, kernel, &cone(kernel, roots, |_| false), &[], None);
        let offset = |target: &gridlift_kernel::Address| {
            let stream = &kernel.streams[target.stream];
            let mut sum = stream.dynamic.map(|dynamic| replay.value(dynamic));
            for (depth, &stride) in stream.strides.iter().enumerate().filter(|&(_, &stride)| stride != 0) {
                let counter = builder.push(Op::Counter(depth), Type::I64);
                sum = Some(slice::advance(&mut builder, sum, counter, stride));
            }
            let constant = builder.integer(target.offset);
            sum.map_or(constant, |sum| builder.binary(Binary::Add, sum, constant))
        };
        let offsets: Vec<_> = targets.iter().map(offset).collect();
        Some(Self::storing(builder, &offsets, slot, strides))
    }

    fn storing(mut builder: Builder, values: &[Value], slot: usize, strides: &[i64]) -> Self {
        let rows = Stream {
            buffer: Buffer { argument: slot, element: Type::I64 },
            strides: strides.iter().map(|stride| stride * values.len() as i64).collect(),
            dynamic: None,
        };
        for (column, &value) in values.iter().enumerate() {
            let address = builder.address(rows.clone(), column as i64);
            builder.push(Op::Store(address, value), Type::I64);
        }
        Self { kernel: builder.finish(), width: values.len() }
    }
}
