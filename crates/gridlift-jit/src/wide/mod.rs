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

use std::fmt;

use gridlift_kernel::{Kernel, Loop, Op, Type, Value};
use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};

use self::allocate::Allocation;
use self::graph::Graph;
use crate::Vectors;
use crate::levels::{Levels, numbered};

/// Functions start on a cache line, so that their loops can.
pub(crate) const CODE_ALIGNMENT: u64 = 64;

/// A line from an outer cache costs about as much as this many loads from the first.
const LOADS_IN_A_MISS: usize = 4;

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
    /// The longest piece of a row that keeps its neighbours in the first cache, if rows may be cut.
    pub longest_strip: Option<i64>,
    pub frame: Frame,
    /// The kernel's streams and the values from outside the loops, in the frame's order.
    pub streams: Vec<usize>,
    pub uniforms: Vec<Value>,
    /// The body with the most copies first, and last one with a single copy for what is left.
    pub bodies: Vec<Body>,
}

pub(crate) struct Body {
    /// How many passes of the loop at [`InnerLoops::depth`] it makes at once.
    pub copies: usize,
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

    let candidate = |copies| {
        let graph = Graph::new(&source, copies, unit)?;
        let allocation = Allocation::best(&graph, unit)?;
        Some((graph, allocation))
    };
    let single = candidate(1)?;
    let can_jam = kernel.loops.len() > 1 && kernel.loops[depth] == Loop::Independent;
    // Unroll and jam for as long as sharing loads between the copies clearly beats running out of registers.
    // Rows that are reduced are not cut into strips, so fewer planes of them fit in the first cache.
    let most_copies = if source.reduces() && source.rank() == 3 { 2 } else { 4 };
    let mut jammed = None;
    let cost = |(graph, allocation): &(Graph, Allocation)| {
        let misses = rows::prefetches(&source, graph).len();
        (allocation.traffic() + LOADS_IN_A_MISS * misses) as f64 / graph.copies as f64
    };
    for copies in [2, 4].into_iter().filter(|&copies| can_jam && copies <= most_copies) {
        match candidate(copies) {
            Some(next) if cost(&next) < 0.97 * cost(jammed.as_ref().unwrap_or(&single)) => {
                jammed = Some(next)
            }
            _ => break,
        }
    }
    let longest_strip = rows::longest_strip(&source, &jammed.as_ref().unwrap_or(&single).0, unit);
    let body = |(graph, allocation): (Graph, Allocation)| {
        let bytes = loops::encode(&source, &graph, &allocation, unit, frame)?;
        Some(Body {
            copies: graph.copies,
            bytes,
            memory_operands: allocation.traffic(),
            spills: allocation.spill_slots,
        })
    };
    let bodies = jammed.into_iter().chain([single]).map(body).collect::<Option<_>>()?;
    Some(InnerLoops {
        depth,
        lanes: unit.lanes(),
        longest_strip,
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
            match (op, step) {
                (Op::Load(_), Some(0 | 1)) | (Op::Store(..), Some(1)) | (Op::Reduce(..), _) => {}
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
        let Body { copies, memory_operands, spills, .. } = self.bodies[0];
        write!(
            f,
            "{} lanes, {copies} rows at once with {memory_operands} memory operands and {spills} spill slots",
            self.lanes
        )?;
        self.longest_strip.map_or(Ok(()), |strip| write!(f, ", in strips of {strip}"))
    }
}
