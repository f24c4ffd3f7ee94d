//! Builds a kernel's Cranelift function: its loops, and either its body or calls to a wide one.

mod calls;
mod lanes;
mod operations;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, FuncRef, Function, InstBuilder, MemFlagsData, types};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use gridlift_kernel::{Kernel, Loop, Op, Type, Value};
use rustc_hash::FxHashMap;

use self::lanes::Lanes;
use crate::levels::{Levels, numbered};
use crate::wide::InnerLoops;

pub(crate) fn build(
    kernel: &Kernel,
    calls: Option<(&InnerLoops, &[FuncRef])>,
    function: &mut Function,
    context: &mut FunctionBuilderContext,
    config: TargetFrontendConfig,
) {
    let mut builder = FunctionBuilder::new(function, context);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    builder.seal_block(entry);
    let [arguments, ranges, tactic] = [0, 1, 2].map(|at| builder.block_params(entry)[at]);
    let mut bound =
        |at: usize| builder.ins().load(types::I64, MemFlagsData::trusted(), ranges, 8 * at as i32);
    let bounds = (0..kernel.loops.len()).map(|depth| [bound(2 * depth), bound(2 * depth + 1)]).collect();

    let mut emitter = Emitter {
        builder,
        kernel,
        levels: Levels::of(kernel),
        calls,
        arguments,
        tactic,
        bounds,
        counters: Vec::new(),
        lanes: 1,
        values: vec![Lanes::new(); kernel.ops.len()],
        rows: FxHashMap::default(),
        totals: FxHashMap::default(),
    };
    emitter.nest();
    emitter.builder.ins().return_(&[]);
    emitter.builder.finalize(config);
}

struct Emitter<'a> {
    builder: FunctionBuilder<'a>,
    kernel: &'a Kernel,
    levels: Levels,
    calls: Option<(&'a InnerLoops, &'a [FuncRef])>,
    arguments: ir::Value,
    tactic: ir::Value,
    bounds: Vec<[ir::Value; 2]>,
    /// The counters of the loops that are open.
    counters: Vec<ir::Value>,
    /// How many passes of the innermost loop the code being emitted makes at once.
    lanes: usize,
    values: Vec<Lanes>,
    /// For each stream, its address with the innermost counter at zero, where that is fixed along a row.
    rows: FxHashMap<usize, ir::Value>,
    /// The running result of each reduction: one for the lanes, and one for the row's ragged end.
    totals: FxHashMap<(Value, usize), Variable>,
}

impl Emitter<'_> {
    /// Emits what belongs inside the open loops, and the loops within them.
    fn nest(&mut self) {
        let (depth, rank) = (self.counters.len(), self.kernel.loops.len());
        self.emit_level(depth);
        match self.calls {
            Some((inner, bodies)) if depth == inner.depth => self.call_inner_loops(inner, bodies),
            _ if depth == rank => {}
            _ if depth + 1 == rank => self.row(),
            _ => self.in_order(depth, self.bounds[depth], Self::nest),
        }
    }

    fn emit_level(&mut self, level: usize) {
        for (value, op) in numbered(self.kernel) {
            if self.levels[value] == level {
                self.values[value.index()] = self.operation(value, op);
            }
        }
    }

    fn row(&mut self) {
        let depth = self.counters.len();
        for (position, stream) in self.kernel.streams.iter().enumerate() {
            let dynamic = stream.dynamic.filter(|&dynamic| self.levels[dynamic] <= depth);
            let address = self.position(stream, dynamic.map(|dynamic| self.values[dynamic.index()][0]));
            self.rows.insert(position, address);
        }
        let lanes = self.useful_lanes();
        self.in_segments(|this, [start, end]| {
            let reductions = this.start_reductions(start);
            let mut rest = start;
            if lanes > 1 {
                this.lanes = lanes;
                let last_start = this.builder.ins().iadd_imm_s(end, 1 - lanes as i64);
                rest = this.counted(start, last_start, lanes as i64, |this, counter| {
                    this.inside(counter, Self::nest)
                });
                this.lanes = 1;
            }
            this.in_order(depth, [rest, end], Self::nest);
            this.finish_reductions(reductions);
        });
    }

    /// How many passes of the innermost loop to make at once.
    fn useful_lanes(&self) -> usize {
        let (kernel, rank) = (self.kernel, self.kernel.loops.len());
        let (mut arithmetic, mut gathers, mut lanes) = (0, 0, 2);
        for (value, op) in numbered(kernel).filter(|&(value, _)| self.levels[value] == rank) {
            let ty = kernel.types[value.index()];
            lanes = if ty == Type::F32 { 4 } else { lanes };
            match op.address() {
                Some(address) if !matches!(op, Op::Reduce(..)) => {
                    gathers += usize::from(self.is_gather(address))
                }
                _ => arithmetic += usize::from(ty.is_float()),
            }
        }
        // Packing lanes one by one only pays if there is arithmetic to share.
        if kernel.loops[rank - 1] == Loop::Independent && gathers <= arithmetic { lanes } else { 1 }
    }

    /// Runs `body` over the innermost range: whole, or cut where reductions need it.
    fn in_segments(&mut self, mut body: impl FnMut(&mut Self, [ir::Value; 2])) {
        let [start, end] = self.bounds[self.bounds.len() - 1];
        if self.kernel.ops.iter().any(|op| matches!(op, Op::Reduce(..))) {
            let first = self.builder.ins().band_imm_s(start, -Kernel::SEGMENT);
            let width = self.integer(Kernel::SEGMENT);
            self.in_strips(first, width, body);
        } else {
            body(self, [start, end]);
        }
    }

    /// Runs `body` over the innermost range, cut at `first + n * width`.
    fn in_strips(
        &mut self,
        first: ir::Value,
        width: ir::Value,
        mut body: impl FnMut(&mut Self, [ir::Value; 2]),
    ) {
        let [start, end] = self.bounds[self.bounds.len() - 1];
        self.stepped(first, IntCC::SignedLessThan, end, width, |this, edge| {
            let next = this.builder.ins().iadd(edge, width);
            let strip = [this.builder.ins().smax(edge, start), this.builder.ins().smin(next, end)];
            body(this, strip);
        });
    }

    /// Opens the loop at `depth` over a range, in its direction.
    fn in_order(&mut self, depth: usize, [start, end]: [ir::Value; 2], mut body: impl FnMut(&mut Self)) {
        let body = |this: &mut Self, counter| this.inside(counter, &mut body);
        if self.kernel.loops[depth] == Loop::Down {
            let (last, step) = (self.builder.ins().iadd_imm_s(end, -1), self.integer(-1));
            self.stepped(last, IntCC::SignedGreaterThanOrEqual, start, step, body);
        } else {
            self.counted(start, end, 1, body);
        }
    }

    fn inside<R>(&mut self, counter: ir::Value, body: impl FnOnce(&mut Self) -> R) -> R {
        self.counters.push(counter);
        let result = body(self);
        self.counters.pop();
        result
    }

    fn counted(
        &mut self,
        start: ir::Value,
        end: ir::Value,
        step: i64,
        body: impl FnMut(&mut Self, ir::Value),
    ) -> ir::Value {
        let step = self.integer(step);
        self.stepped(start, IntCC::SignedLessThan, end, step, body)
    }

    /// `for (i = start; i condition limit; i += step) body(i)`. Gives the `i` that ended it.
    fn stepped(
        &mut self,
        start: ir::Value,
        condition: IntCC,
        limit: ir::Value,
        step: ir::Value,
        mut body: impl FnMut(&mut Self, ir::Value),
    ) -> ir::Value {
        let [inside, after] = [(); 2].map(|()| self.builder.create_block());
        let [counter, last] = [inside, after].map(|block| self.builder.append_block_param(block, types::I64));
        let test = |builder: &mut FunctionBuilder, value: ir::Value| {
            let continues = builder.ins().icmp(condition, value, limit);
            builder.ins().brif(continues, inside, &[value.into()], after, &[value.into()]);
        };
        test(&mut self.builder, start);
        self.builder.switch_to_block(inside);
        body(self, counter);
        let next = self.builder.ins().iadd(counter, step);
        test(&mut self.builder, next);
        self.builder.seal_block(inside);
        self.builder.seal_block(after);
        self.builder.switch_to_block(after);
        last
    }

    fn integer(&mut self, value: i64) -> ir::Value {
        self.builder.ins().iconst(types::I64, value)
    }
}
