//! Finds the part of a kernel that some values need, and copies it into another kernel.

use gridlift_kernel::{Address, Binary, Builder, Kernel, Op, Type, Value};
use smallvec::SmallVec;

/// Where a kernel adds, and what.
pub(super) fn additions(kernel: &Kernel) -> impl Iterator<Item = (Address, Value)> + '_ {
    kernel.ops.iter().filter_map(|op| match *op {
        Op::AddTo(address, value) => Some((address, value)),
        _ => None,
    })
}

/// The values that `op` takes, its address's included.
pub(super) fn inputs(kernel: &Kernel, op: Op) -> SmallVec<Value, 4> {
    let mut inputs = op.operands();
    inputs.extend(op.address().and_then(|address| kernel.streams[address.stream].dynamic));
    inputs
}

/// For each value, whether it is an integer that only counters and tables decide.
pub(super) fn fixed_by_tables(kernel: &Kernel) -> Vec<bool> {
    let mut is_fixed: Vec<bool> = Vec::new();
    for (&op, &ty) in kernel.ops.iter().zip(&kernel.types) {
        let has_fixed_inputs = inputs(kernel, op).iter().all(|input| is_fixed[input.index()]);
        is_fixed.push(ty == Type::I64 && !matches!(op, Op::Argument(_)) && has_fixed_inputs);
    }
    is_fixed
}

/// For each value, whether `roots` need it. What is `given` needs nothing itself.
pub(super) fn cone(
    kernel: &Kernel,
    roots: impl IntoIterator<Item = Value>,
    is_given: impl Fn(Value) -> bool,
) -> Vec<bool> {
    let mut is_needed = vec![false; kernel.ops.len()];
    roots.into_iter().for_each(|root| is_needed[root.index()] = true);
    for (position, &op) in kernel.ops.iter().enumerate().rev() {
        if is_needed[position] && !is_given(Value(position as u32)) {
            inputs(kernel, op).into_iter().for_each(|input| is_needed[input.index()] = true);
        }
    }
    is_needed
}

/// `sum + count * stride`.
pub(super) fn advance(builder: &mut Builder, sum: Option<Value>, count: Value, stride: i64) -> Value {
    let distance = if stride == 1 {
        count
    } else {
        let stride = builder.integer(stride);
        builder.binary(Binary::Mul, count, stride)
    };
    sum.map_or(distance, |sum| builder.binary(Binary::Add, sum, distance))
}

/// One kernel's values, as they have been copied into another.
pub(super) struct Replay<'a> {
    kernel: &'a Kernel,
    copies: Vec<Option<Value>>,
    /// What stands for the counter of the kernel's one loop, if the new kernel has another.
    counter: Option<Value>,
}

impl<'a> Replay<'a> {
    /// Copies what is needed, apart from the values whose copies are `given`.
    pub(super) fn new(
        builder: &mut Builder,
        kernel: &'a Kernel,
        is_needed: &[bool],
        given: &[(Value, Value)],
        counter: Option<Value>,
    ) -> Self {
        let mut replay = Self { kernel, copies: vec![None; kernel.ops.len()], counter };
        given.iter().for_each(|&(value, copy)| replay.copies[value.index()] = Some(copy));
        for (position, (&op, &ty)) in kernel.ops.iter().zip(&kernel.types).enumerate() {
            if is_needed[position] && replay.copies[position].is_none() {
                replay.copies[position] = Some(match (op, counter) {
                    (Op::Counter(_), Some(counter)) => counter,
                    (Op::Load(address), _) => {
                        let address = replay.address(builder, address);
                        builder.push(Op::Load(address), ty)
                    }
                    _ => builder.push(op.map_operands(|operand| replay.value(operand)), ty),
                });
            }
        }
        replay
    }

    pub(super) fn value(&self, value: Value) -> Value {
        self.copies[value.index()].expect("it was needed")
    }

    pub(super) fn address(&self, builder: &mut Builder, address: Address) -> Address {
        let mut stream = self.kernel.streams[address.stream].clone();
        stream.dynamic = stream.dynamic.map(|dynamic| self.value(dynamic));
        if let Some(counter) = self.counter.filter(|_| stream.strides[0] != 0) {
            stream.dynamic = Some(advance(builder, stream.dynamic, counter, stream.strides[0]));
            stream.strides = [0].into();
        }
        builder.address(stream, address.offset)
    }
}
