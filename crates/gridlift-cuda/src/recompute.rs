//! Does without rolling buffers: `d = f.dx` ahead of `d[x-1] + d[x+1]` becomes
//! `(f.dx)[x-1] + (f.dx)[x+1]` again. The operations are the producer's, so the bits are the same.

use gridlift_compiler::Routine;
use gridlift_kernel::{Address, Binary, Builder, Kernel, Op, Stream, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A distance along each loop.
pub(crate) type Shift = SmallVec<i64, 4>;

/// A routine's kernels that have loops, in order, each with what it adds to the ends of a box.
pub(crate) fn stages(routine: &Routine) -> Vec<(&Kernel, Vec<[i64; 2]>)> {
    let producers = routine.producers.iter().map(|it| (&it.kernel, it.reach.clone()));
    producers.chain([(&routine.kernel, vec![[0; 2]; routine.kernel.loops.len()])]).collect()
}

/// A read of a rolling buffer.
pub(crate) struct Rolled {
    /// A position in [`Routine::scratch`].
    pub buffer: usize,
    /// The stage that fills it.
    pub producer: usize,
    /// From the point that reads to the point that wrote.
    pub shift: Shift,
}

/// The position of the rolling buffer in `stream`, if it is one.
pub(crate) fn rolling_buffer(routine: &Routine, stream: &Stream) -> Option<usize> {
    routine.scratch.iter().position(|scratch| scratch.slot == stream.buffer.argument)
}

/// The value that `kernel` stores in the array in `slot`.
fn stored(kernel: &Kernel, slot: usize) -> Option<Value> {
    kernel.ops.iter().find_map(|op| match *op {
        Op::Store(at, value) if kernel.streams[at.stream].buffer.argument == slot => Some(value),
        _ => None,
    })
}

pub(crate) fn producer_of(routine: &Routine, buffer: usize) -> usize {
    let slot = routine.scratch[buffer].slot;
    routine.producers.iter().position(|it| stored(&it.kernel, slot).is_some()).expect("each has a producer")
}

/// What a load by one of the [`stages`] reads, if it is a rolling buffer.
pub(crate) fn rolled(routine: &Routine, stage: usize, at: Address) -> Option<Rolled> {
    let reader = routine.producers.get(stage);
    let stream = &reader.map_or(&routine.kernel, |it| &it.kernel).streams[at.stream];
    let buffer = rolling_buffer(routine, stream)?;
    let producer = producer_of(routine, buffer);
    // The producer's box covers what is read, which bounds each digit of the offset from below.
    let least =
        |axis: usize| routine.producers[producer].reach[axis][0] - reader.map_or(0, |it| it.reach[axis][0]);
    let strides = || stream.strides.iter().copied().enumerate();
    let mut rest = at.offset - strides().map(|(axis, stride)| least(axis) * stride).sum::<i64>();
    let digit = |(axis, stride): (usize, i64)| {
        let digit = rest / stride;
        rest %= stride;
        least(axis) + digit
    };
    Some(Rolled { buffer, producer, shift: strides().map(digit).collect() })
}

/// The routine's kernel, with its producers' work done where it is used.
pub(crate) fn recomputing(routine: &Routine) -> Kernel {
    if routine.producers.is_empty() {
        return routine.kernel.clone();
    }
    let builder = Builder::new(routine.kernel.loops.clone());
    let mut copier = Copier { routine, builder, copies: FxHashMap::default() };
    copier.copy(routine.producers.len(), &smallvec::from_elem(0, routine.kernel.loops.len()));
    copier.builder.finish()
}

struct Copier<'a> {
    routine: &'a Routine,
    builder: Builder,
    /// The values of each stage at each distance from the point.
    copies: FxHashMap<(usize, Shift), Vec<Value>>,
}

impl Copier<'_> {
    fn copy(&mut self, stage: usize, shift: &Shift) {
        if self.copies.contains_key(&(stage, shift.clone())) {
            return;
        }
        let routine = self.routine;
        let kernel = routine.producers.get(stage).map_or(&routine.kernel, |it| &it.kernel);
        let mut values: Vec<Value> = Vec::new();
        for (&op, &ty) in kernel.ops.iter().zip(&kernel.types) {
            let mut op = op.map_operands(|operand| values[operand.index()]);
            values.push(match op {
                Op::Load(at) if let Some(read) = rolled(routine, stage, at) => self.produced(&read, shift),
                Op::Store(_, value) if stage < routine.producers.len() => value,
                Op::Counter(depth) if shift[depth] != 0 => {
                    let (counter, shift) = (self.builder.push(op, ty), self.builder.integer(shift[depth]));
                    self.builder.binary(Binary::Add, counter, shift)
                }
                _ => {
                    if let Some(at) = op.address_mut() {
                        let stream = &kernel.streams[at.stream];
                        let moved: i64 =
                            stream.strides.iter().zip(shift).map(|(stride, by)| stride * by).sum();
                        let dynamic = stream.dynamic.map(|value| values[value.index()]);
                        *at = self.builder.address(Stream { dynamic, ..stream.clone() }, at.offset + moved);
                    }
                    self.builder.push(op, ty)
                }
            });
        }
        self.copies.insert((stage, shift.clone()), values);
    }

    fn produced(&mut self, read: &Rolled, from: &Shift) -> Value {
        let shift = read.shift.iter().zip(from).map(|(a, b)| a + b).collect();
        self.copy(read.producer, &shift);
        let value =
            stored(&self.routine.producers[read.producer].kernel, self.routine.scratch[read.buffer].slot);
        self.copies[&(read.producer, shift)][value.expect("it is that buffer's producer").index()]
    }
}
