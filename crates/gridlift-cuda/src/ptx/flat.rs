//! Runs any kernel: a thread for each pass of the independent loops, with the ordered loops inside it.
//!
//! A row that is reduced gets a warp for each segment. Its lanes take every 32nd entry and are then
//! combined in a fixed tree. An [`Op::AddTo`] only leaves its contribution for a gather to add.

use gridlift_kernel::{Address, Kernel, Loop, Op, Reduction, Type, Value};

use super::operations::{Values, live, needed, space};
use super::writer::{Class, Place, Register, Writer, emit};
use super::{Function, Word};
use crate::Error;

pub(super) const THREADS: u32 = 256;
const WARP: i64 = 32;
const SEGMENT_BITS: u32 = Kernel::SEGMENT.ilog2();

/// The targets of the kernel's [`Op::AddTo`]s. Contribution `n * passes + pass` is from the `n`th.
pub(crate) fn additions(kernel: &Kernel) -> impl Iterator<Item = Address> + '_ {
    kernel.ops.iter().filter(|op| matches!(op, Op::AddTo(..))).filter_map(|op| op.address())
}

fn reduces(kernel: &Kernel) -> bool {
    kernel.ops.iter().any(|op| matches!(op, Op::Reduce(..)))
}

/// A kernel with no rolling buffers.
#[derive(Clone, Copy)]
pub(crate) struct Flat<'a>(pub &'a Kernel);

impl Flat<'_> {
    /// The kernel, after `prologue`. Contributions go to the 8-byte cells at [`Word::Cells`].
    pub(crate) fn function(self, prologue: Option<&Kernel>) -> Function {
        Nest { kernel: self.0, ops: live(self.0), is_inspection: false, totals: Vec::new() }
            .function(prologue)
    }

    /// A function that only fills each contribution's cell with the position of its target.
    pub(crate) fn inspection(self) -> Function {
        let mut ops = self.addressing();
        ops.extend(self.0.ops.iter().copied().enumerate().filter(|(_, op)| matches!(op, Op::AddTo(..))));
        Nest { kernel: self.0, ops, is_inspection: true, totals: Vec::new() }.function(None)
    }

    /// Whether the targets of its additions depend on floats, which unlike tables can change in a run.
    pub(crate) fn targets_can_move(self) -> bool {
        self.addressing()
            .iter()
            .any(|&(position, op)| matches!(op, Op::Load(_)) && self.0.types[position].is_float())
    }

    fn addressing(self) -> Vec<(usize, Op)> {
        needed(self.0, additions(self.0).filter_map(|at| self.0.streams[at.stream].dynamic))
    }

    /// The blocks of a launch over `bounds`.
    pub(crate) fn grid(self, bounds: &[[i64; 2]]) -> Result<[u32; 3], Error> {
        let threads = |(depth, &[start, end]): (usize, &[i64; 2])| match self.0.loops[depth] {
            _ if depth + 1 == bounds.len() && reduces(self.0) => {
                WARP * (((end - 1) >> SEGMENT_BITS) - (start >> SEGMENT_BITS) + 1)
            }
            Loop::Independent => end - start,
            Loop::Up | Loop::Down => 1,
        };
        blocks(bounds.iter().enumerate().map(threads).fold(1, i64::saturating_mul))
    }
}

/// A row of blocks with at least this many threads.
pub(super) fn blocks(threads: i64) -> Result<[u32; 3], Error> {
    let blocks = i32::try_from((threads as u64).div_ceil(THREADS.into()));
    let too_many = |_| Error::Limit(format!("a statement has {threads} independent points"));
    Ok([blocks.map_err(too_many)? as u32, 1, 1])
}

impl Writer {
    /// Has every thread compute what is the same at all points.
    pub(super) fn prologue(&mut self, prologue: Option<&Kernel>) {
        if let Some(kernel) = prologue {
            Nest { kernel, ops: live(kernel), is_inspection: false, totals: Vec::new() }.body(self, &[]);
        }
    }
}

struct Nest<'a> {
    kernel: &'a Kernel,
    /// The operations to emit.
    ops: Vec<(usize, Op)>,
    is_inspection: bool,
    /// The position of each reduction, and the lane's result so far.
    totals: Vec<(usize, Register)>,
}

impl Nest<'_> {
    fn function(mut self, prologue: Option<&Kernel>) -> Function {
        let (mut writer, rank) = (Writer::default(), self.kernel.loops.len());
        let w = &mut writer;
        let mut rest = w.thread(THREADS);
        // An ordered loop's counter is replaced when it opens; a reduced row's counts segments.
        let mut counters = vec![rest; rank];
        let is_spread = |&depth: &usize| self.kernel.loops[depth] == Loop::Independent;
        let outermost = (0..rank).find(is_spread);
        for depth in (0..rank).rev().filter(is_spread) {
            let [mut start, mut end] = w.bounds(depth);
            if depth + 1 == rank && reduces(self.kernel) {
                let last = w.plus(end, -1);
                let [first, last] = [start, last].map(|index| w.wide("shr.s64", &[&index, &SEGMENT_BITS]));
                (start, end, rest) = (first, w.plus(last, 1), w.wide("shr.b64", &[&rest, &WARP.ilog2()]));
            }
            let (len, mut own) = (w.wide("sub.s64", &[&end, &start]), rest);
            if Some(depth) == outermost {
                let is_inside = w.test("setp.lt.s64", &[&own, &len]);
                w.require(is_inside);
            } else {
                rest = w.wide("div.u64", &[&own, &len]);
                let whole = w.wide("mul.lo.s64", &[&rest, &len]);
                own = w.wide("sub.s64", &[&own, &whole]);
            }
            counters[depth] = w.wide("add.s64", &[&start, &own]);
        }
        if outermost.is_none() {
            let is_first = w.test("setp.eq.s64", &[&rest, &0]);
            w.require(is_first);
        }
        w.prologue(prologue);
        self.open(w, 0, &mut counters);
        writer.finish([THREADS, 1, 1], 0)
    }

    /// Emits the loops from `depth` on that run within a thread, and the body.
    fn open(&mut self, w: &mut Writer, depth: usize, counters: &mut [Register]) {
        match self.kernel.loops.get(depth) {
            None => self.body(w, counters),
            Some(&order) if depth + 1 == counters.len() && reduces(self.kernel) => {
                assert_eq!(order, Loop::Independent, "sweeps lie outside a reduced row");
                self.segment(w, counters);
            }
            Some(Loop::Independent) => self.open(w, depth + 1, counters),
            Some(&order) => {
                let [start, end] = w.bounds(depth);
                let sum = w.wide("add.s64", &[&start, &end]);
                let mirror = w.plus(sum, -1);
                w.count([start, end], 1, true, |w, pass| {
                    counters[depth] =
                        if order == Loop::Up { pass } else { w.wide("sub.s64", &[&mirror, &pass]) };
                    self.open(w, depth + 1, counters);
                });
            }
        }
    }

    fn reduction(&self, position: usize) -> (Reduction, Address, Type) {
        let Op::Reduce(op, at, taken) = self.kernel.ops[position] else { unreachable!("it has a total") };
        (op, at, if op == Reduction::Sum { Type::F64 } else { self.kernel.types[taken.index()] })
    }

    fn segment(&mut self, w: &mut Writer, counters: &mut [Register]) {
        let row = counters.len() - 1;
        let ([start, end], edge) = (w.bounds(row), w.wide("shl.b64", &[&counters[row], &SEGMENT_BITS]));
        let (next_edge, thread) = (w.plus(edge, Kernel::SEGMENT), w.index("tid.x"));
        let (first, end) = (w.wide("max.s64", &[&start, &edge]), w.wide("min.s64", &[&end, &next_edge]));
        let lane = w.wide("and.b64", &[&thread, &(WARP - 1)]);
        for &(position, _) in self.ops.iter().filter(|(_, op)| matches!(op, Op::Reduce(..))) {
            let (op, _, ty) = self.reduction(position);
            let identity = w.constant(Class::of(ty), op.identity(ty));
            self.totals.push((position, w.variable(identity)));
        }
        let own_first = w.wide("add.s64", &[&first, &lane]);
        w.count([own_first, end], WARP, true, |w, counter| {
            counters[row] = counter;
            self.body(w, counters);
        });

        counters[row] = first;
        for (position, total) in std::mem::take(&mut self.totals) {
            let (op, at, ty) = self.reduction(position);
            let total = (0..WARP.ilog2()).fold(total, |total, bit| {
                let other = exchange(w, total, 1 << bit);
                w.combine(op, ty, total, other)
            });
            let leads = w.test("setp.eq.s64", &[&lane, &0]);
            w.when(leads, |w| {
                let addressing = needed(self.kernel, self.kernel.streams[at.stream].dynamic.into_iter());
                let values = self.run(w, &addressing, counters);
                let place = self.place(w, at, &values, counters);
                let total = w.convert(total, ty, self.kernel.types[position]);
                w.store("global", place, &[total]);
            });
        }
    }

    fn body(&self, w: &mut Writer, counters: &[Register]) {
        self.run(w, &self.ops, counters);
    }

    fn run(&self, w: &mut Writer, ops: &[(usize, Op)], counters: &[Register]) -> Values {
        let (kernel, mut values, mut additions) = (self.kernel, Values::new(self.kernel), 0);
        for &(position, op) in ops {
            match op {
                Op::Load(at) => {
                    let (buffer, place) =
                        (kernel.streams[at.stream].buffer, self.place(w, at, &values, counters));
                    values.set(position, w.load(space(kernel, buffer.argument), buffer.element, 1, place)[0]);
                }
                Op::Store(at, value) => {
                    let place = self.place(w, at, &values, counters);
                    w.store("global", place, &[values.get(value)]);
                }
                Op::AddTo(at, value) => {
                    let (cell, contribution) =
                        (cell(w, additions, counters), self.contribution(w, at, value, &values, counters));
                    w.store("global", cell, &[contribution]);
                    additions += 1;
                }
                Op::Reduce(op, _, taken) => {
                    let &(_, total) =
                        self.totals.iter().find(|(at, _)| *at == position).expect("it has a total");
                    let ty = self.reduction(position).2;
                    let next = w.convert(values.get(taken), kernel.types[taken.index()], ty);
                    let combined = w.combine(op, ty, total, next);
                    w.assign(total, combined);
                }
                Op::SetArgument(slot, value) => drop(w.published.insert(slot, values.get(value))),
                _ => values.set(position, w.compute(kernel, position, &values, counters)),
            }
        }
        values
    }

    fn contribution(
        &self,
        w: &mut Writer,
        at: Address,
        value: Value,
        values: &Values,
        counters: &[Register],
    ) -> Register {
        if !self.is_inspection {
            return values.get(value);
        }
        let position = self.position(w, at, values, counters);
        w.plus(position, at.offset)
    }

    fn position(&self, w: &mut Writer, at: Address, values: &Values, counters: &[Register]) -> Register {
        let stream = &self.kernel.streams[at.stream];
        w.position(stream, counters, stream.dynamic.map(|value| values.get(value)))
    }

    fn place(&self, w: &mut Writer, at: Address, values: &Values, counters: &[Register]) -> Place {
        let position = self.position(w, at, values, counters);
        w.place(&self.kernel.streams[at.stream], position, at.offset)
    }
}

/// The cell for this pass of the kernel's `addition`th [`Op::AddTo`].
fn cell(w: &mut Writer, addition: u64, counters: &[Register]) -> Place {
    let mut number = w.constant(Class::Wide, addition);
    for (depth, counter) in counters.iter().enumerate() {
        let [start, end] = w.bounds(depth);
        let (len, own) = (w.wide("sub.s64", &[&end, &start]), w.wide("sub.s64", &[counter, &start]));
        number = w.wide("mad.lo.s64", &[&number, &len, &own]);
    }
    Place(w.entry(Word::Cells, number, 8), 0)
}

/// The `value` of the lane whose number differs from this one's by `bit`.
fn exchange(w: &mut Writer, value: Register, bit: u32) -> Register {
    let other = w.fresh(value.0);
    if value.0 == Class::Narrow {
        emit!(w, "shfl.sync.bfly.b32 {other}, {value}, {bit}, 31, 0xffffffff");
    } else {
        let [low, high] = [(); 2].map(|()| w.fresh(Class::Narrow));
        emit!(w, "mov.b64 {{{low}, {high}}}, {value}");
        let [low, high] = [low, high].map(|half| exchange(w, half, bit));
        emit!(w, "mov.b64 {other}, {{{low}, {high}}}");
    }
    other
}
