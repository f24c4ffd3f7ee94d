//! The two innermost loops of a kernel in AVX2 or AVX-512.
//!
//! They take kernels whose rows are floats of one type at plain strides. Gathers and integer
//! arithmetic gain little from wider vectors, so those kernels stay with Cranelift.

mod allocate;
mod assembler;
#[rustfmt::skip]
mod codes;
mod graph;
mod instructions;
mod loops;
mod rows;
mod tactics;

use std::fmt;

use gridlift_kernel::{Binary, Kernel, Loop, Op, Reduction, Type, Value};
use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};

use self::rows::Walk;
use self::tactics::Jammed;
use crate::Vectors;
use crate::levels::{Levels, numbered};

/// Functions start on a cache line, so that their loops can.
pub(crate) const CODE_ALIGNMENT: u64 = 64;

/// The vector unit that code is made for.
#[derive(Clone, Copy)]
struct Unit {
    is_avx512: bool,
    element: Type,
}

impl Unit {
    fn bytes(self) -> i64 {
        if self.is_avx512 { 64 } else { 32 }
    }

    fn lanes(self) -> i64 {
        self.bytes() / self.element.bytes() as i64
    }

    /// All but the last register, which instructions use as they expand.
    fn free_registers(self) -> usize {
        if self.is_avx512 { 31 } else { 15 }
    }
}

/// What the caller writes for a call, in 8-byte slots. The call may change the streams' addresses.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    streams: usize,
    uniforms: usize,
}

impl Frame {
    /// How many passes the row loop makes: at least one.
    pub(crate) const PASSES: i32 = 0;
    /// The innermost loop's range.
    pub(crate) const START: i32 = 8;
    pub(crate) const END: i32 = 16;

    /// A stream's address at the first row, with the innermost counter at zero.
    pub(crate) fn stream(self, position: usize) -> i32 {
        24 + 8 * position as i32
    }

    pub(crate) fn uniform(self, position: usize) -> i32 {
        self.stream(self.streams + position)
    }

    pub(crate) fn bytes(self) -> u32 {
        self.uniform(self.uniforms) as u32
    }
}

/// The inner loops of one kernel, and how to call them.
pub(crate) struct InnerLoops {
    /// How many loops are outside the three, or fewer, that the calls cover.
    pub depth: usize,
    pub lanes: i64,
    pub frame: Frame,
    /// The kernel's streams and the values from outside the loops, in the frame's order.
    pub streams: Vec<usize>,
    pub uniforms: Vec<Value>,
    /// One for each tactic, if there are several; and last, one with a single copy for what is left.
    pub bodies: Vec<Body>,
}

pub(crate) struct Body {
    /// How many passes of the loop at [`InnerLoops::depth`] it makes at once.
    pub copies: usize,
    /// The longest piece of a row that keeps its neighbours in the first cache, if it cuts rows.
    pub longest_strip: Option<i64>,
    pub bytes: Vec<u8>,
    memory_operands: usize,
    spills: usize,
}

pub(crate) fn compile(kernel: &Kernel, vectors: Vectors) -> Option<InnerLoops> {
    if vectors == Vectors::Portable || kernel.loops.last() != Some(&Loop::Independent) {
        return None;
    }
    let depth = kernel.loops.len().saturating_sub(3);
    let source = Source::new(kernel, depth)?;
    let unit = Unit { is_avx512: vectors == Vectors::Avx512, element: source.element };
    let frame = Frame { streams: source.streams.len(), uniforms: source.uniforms.len() };

    let jammed = tactics::jam(&source, unit)?;
    let body = |(position, walk): (usize, Walk)| {
        let Jammed { graph, allocation } = &jammed[position];
        Some(Body {
            copies: graph.copies,
            longest_strip: rows::longest_strip(&source, graph, unit).filter(|_| walk != Walk::Rows),
            bytes: loops::encode(&source, &jammed[position], walk, unit, frame)?,
            memory_operands: allocation.traffic(),
            spills: allocation.spill_slots,
        })
    };
    let bodies = tactics::tactics(&source, &jammed).into_iter().chain([(0, Walk::Strips)]).map(body);
    let bodies = bodies.collect::<Option<_>>()?;
    Some(InnerLoops {
        depth,
        lanes: unit.lanes(),
        frame,
        streams: source.streams,
        uniforms: source.uniforms,
        bodies,
    })
}

/// The part of a kernel that belongs inside the wide loops.
struct Source<'a> {
    kernel: &'a Kernel,
    depth: usize,
    element: Type,
    /// Its operations, in order.
    inside: Vec<(Value, Op)>,
    streams: Vec<usize>,
    uniforms: Vec<Value>,
}

impl<'a> Source<'a> {
    /// The part within `depth` loops, if wide vectors can do all of it.
    fn new(kernel: &'a Kernel, depth: usize) -> Option<Self> {
        let levels = Levels::of(kernel);
        let element = kernel.types[kernel.ops.iter().find(|op| op.is_effect())?.operands()[0].index()];
        let mut source =
            Self { kernel, depth, element, inside: Vec::new(), streams: Vec::new(), uniforms: Vec::new() };
        let mut is_needed = vec![false; kernel.ops.len()];
        for (value, op) in numbered(kernel).rev() {
            if !op.is_effect() && !is_needed[value.index()] {
                continue;
            }
            if kernel.types[value.index()] != element && !matches!(op, Op::Reduce(..)) {
                return None;
            }
            if levels[value] <= depth {
                source.uniforms.push(value);
                continue;
            }
            let stream = op.address().map(|address| &kernel.streams[address.stream]);
            let step = stream
                .filter(|it| it.dynamic.is_none_or(|dynamic| levels[dynamic] <= depth))
                .map(|it| it.strides[it.strides.len() - 1]);
            let dynamic = stream.and_then(|it| it.dynamic);
            match (op, step) {
                (Op::Load(_), Some(0 | 1)) | (Op::Store(..), Some(1)) => {}
                (Op::Reduce(..), _)
                    if !dynamic.is_some_and(|it| varies_by_row(kernel, &levels, depth, it)) => {}
                (Op::Unary(..) | Op::Binary(..) | Op::MulAdd { .. } | Op::Select { .. }, _) => {}
                _ => return None,
            }
            op.operands().iter().for_each(|operand| is_needed[operand.index()] = true);
            source.streams.extend(op.address().map(|address| address.stream));
            source.inside.push((value, op));
        }
        source.inside.reverse();
        // The busiest streams come first, and so get registers.
        let mut uses = vec![0usize; kernel.streams.len()];
        source.streams.drain(..).for_each(|stream| uses[stream] += 1);
        source.streams.extend((0..uses.len()).filter(|&stream| uses[stream] > 0));
        source.streams.sort_by_key(|&stream| std::cmp::Reverse(uses[stream]));
        Some(source)
    }

    /// How far the stream at `position` moves, in elements, per pass of the loop `back` from the innermost.
    fn stride(&self, position: usize, back: usize) -> i64 {
        self.kernel.streams[self.streams[position]].strides.iter().rev().nth(back).copied().unwrap_or(0)
    }

    fn element_bytes(&self, position: usize) -> i64 {
        self.kernel.streams[self.streams[position]].buffer.element.bytes() as i64
    }

    fn reduces(&self) -> bool {
        self.inside.iter().any(|(_, op)| matches!(op, Op::Reduce(..)))
    }

    /// Whether making a point twice does no harm.
    fn is_idempotent(&self) -> bool {
        let slots = |wanted: fn(&Op) -> bool| {
            let addresses =
                self.inside.iter().filter(move |(_, op)| wanted(op)).filter_map(|(_, op)| op.address());
            addresses.map(|address| self.kernel.streams[address.stream].buffer.argument)
        };
        let sums = self.inside.iter().any(|(_, op)| matches!(op, Op::Reduce(Reduction::Sum, ..)));
        !sums && slots(Op::is_effect).all(|written| slots(|op| !op.is_effect()).all(|read| read != written))
    }

    /// Whether every maximum is of absolute values.
    fn maximizes_magnitudes(&self) -> bool {
        let all_but_sign = Op::Const(u64::MAX >> (65 - 8 * self.element.bytes()));
        let op = |value: Value| self.kernel.ops[value.index()];
        self.inside.iter().all(|&(_, inside)| match inside {
            Op::Reduce(Reduction::Maximum, _, taken) => {
                matches!(op(taken), Op::Binary(Binary::And, a, b) if [op(a), op(b)].contains(&all_but_sign))
            }
            _ => true,
        })
    }

    /// How many loops the calls cover.
    fn rank(&self) -> usize {
        self.kernel.loops.len() - self.depth
    }
}

impl InnerLoops {
    pub(crate) fn disassemble(&self) -> String {
        let mut formatter = IntelFormatter::new();
        formatter.options_mut().set_space_after_operand_separator(true);
        formatter.options_mut().set_branch_leading_zeros(false);
        let mut text = String::new();
        for body in &self.bodies {
            text += &format!("; inner loops, {} at once\n", body.copies);
            for instruction in Decoder::new(64, &body.bytes, DecoderOptions::NONE) {
                text += &format!("  {:04X}  ", instruction.ip());
                formatter.format(&instruction, &mut text);
                text.push('\n');
            }
        }
        text
    }
}

impl fmt::Display for InnerLoops {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Body { copies, longest_strip, memory_operands, spills, .. } = self.bodies[0];
        write!(
            f,
            "{} lanes, {copies} rows at once with {memory_operands} memory operands and {spills} spill slots",
            self.lanes
        )?;
        longest_strip.map_or(Ok(()), |strip| write!(f, ", in strips of {strip}"))?;
        if self.bodies.len() > 1 { write!(f, ", unless another tactic is faster") } else { Ok(()) }
    }
}

/// Whether `value` depends on a loop from `depth` on, other than the innermost. A body's caller cannot know it.
fn varies_by_row(kernel: &Kernel, levels: &Levels, depth: usize, value: Value) -> bool {
    let operands = kernel.ops[value.index()].operands();
    levels[value] > depth
        && (levels[value] < kernel.loops.len()
            || operands.iter().any(|&operand| varies_by_row(kernel, levels, depth, operand)))
}
