//! The outer loops around wide inner loops: planes in groups, and rows in strips.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, FuncRef, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, types};
use gridlift_kernel::Loop;

use super::Emitter;
use crate::wide::{Body, Frame, InnerLoops};

impl Emitter<'_> {
    pub(super) fn call_inner_loops(&mut self, inner: &InnerLoops, functions: &[FuncRef]) {
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, inner.frame.bytes(), 3);
        let slot = self.builder.create_sized_stack_slot(slot);
        let frame = self.builder.ins().stack_addr(types::I64, slot, 0);
        for (position, &value) in inner.uniforms.iter().enumerate() {
            let scalar = self.lane(value, 0);
            self.put(frame, inner.frame.uniform(position), scalar);
        }
        let mut bodies: Vec<_> = inner.bodies.iter().zip(functions.iter().copied()).collect();
        let single = bodies.split_off(bodies.len() - 1);
        let depth = self.counters.len();
        let [mut start, end] = self.bounds[depth];
        for (bodies, is_jammed) in
            [(bodies, true), (single, false)].into_iter().filter(|(it, _)| !it.is_empty())
        {
            let calls = self.calls(inner, frame, &bodies);
            let copies = self.by_tactic(&bodies, |this, (body, _)| this.integer(body.copies as i64));
            match self.kernel.loops.len() - depth {
                1 => self.call_on_strips(&calls, None),
                2 => {
                    let (count, bits) = (self.builder.ins().isub(end, start), self.builder.ins().ctz(copies));
                    let passes = self.builder.ins().ushr(count, bits);
                    self.call_on_strips(&calls, Some(([start, end], passes)));
                    let done = self.builder.ins().ishl(passes, bits);
                    start = self.builder.ins().iadd(start, done);
                }
                _ => {
                    let rows = self.bounds[depth + 1];
                    let passes = self.builder.ins().isub(rows[1], rows[0]);
                    let plane = |this: &mut Self| this.call_on_strips(&calls, Some((rows, passes)));
                    if is_jammed {
                        let last = self.builder.ins().isub(end, copies);
                        start = self.stepped(
                            start,
                            IntCC::SignedLessThanOrEqual,
                            last,
                            copies,
                            |this, counter| this.inside(counter, plane),
                        );
                    } else {
                        self.in_order(depth, [start, end], plane);
                    }
                }
            }
        }
    }

    /// The `value` for the one of `bodies` that the caller's tactic names, or else for the first.
    fn by_tactic(
        &mut self,
        bodies: &[Callee<'_>],
        value: impl Fn(&mut Self, Callee<'_>) -> ir::Value,
    ) -> ir::Value {
        let first = value(self, bodies[0]);
        (1..).zip(&bodies[1..]).fold(first, |otherwise, (tactic, &body)| {
            let (then, tactic) = (value(self, body), self.integer(tactic));
            let is_this = self.builder.ins().icmp(IntCC::Equal, self.tactic, tactic);
            self.builder.ins().select(is_this, then, otherwise)
        })
    }

    fn calls<'a>(&mut self, inner: &'a InnerLoops, frame: ir::Value, bodies: &[Callee<'_>]) -> Calls<'a> {
        let strips = bodies.iter().any(|(body, _)| body.longest_strip.is_some()).then(|| {
            let longest = self
                .by_tactic(bodies, |this, (body, _)| this.integer(body.longest_strip.unwrap_or(i64::MAX)));
            self.even_strips(longest, inner.lanes)
        });
        let function =
            self.by_tactic(bodies, |this, (_, function)| this.builder.ins().func_addr(types::I64, function));
        Calls {
            inner,
            frame,
            strips,
            function,
            signature: self.builder.func.dfg.ext_funcs[bodies[0].1].signature,
        }
    }

    /// The start of the first strip and the width of each, so that they are about equal.
    fn even_strips(&mut self, longest: ir::Value, lanes: i64) -> [ir::Value; 2] {
        let [start, end] = self.bounds[self.bounds.len() - 1];
        let builder = &mut self.builder;
        let first = builder.ins().band_imm_s(start, -lanes);
        let len = builder.ins().isub(end, first);
        let last = builder.ins().iadd_imm_s(len, -1);
        let more = builder.ins().udiv(last, longest);
        let strips = builder.ins().iadd_imm_s(more, 1);
        let width = builder.ins().udiv(last, strips);
        let rounded = builder.ins().bor_imm_s(width, lanes - 1);
        [first, builder.ins().iadd_imm_s(rounded, 1)]
    }

    /// Calls the body on each strip of `rows`: their range, and the passes that it is to make.
    fn call_on_strips(&mut self, calls: &Calls, rows: Option<([ir::Value; 2], ir::Value)>) {
        let depth = self.counters.len();
        let passes = rows.map_or_else(|| self.integer(1), |(_, passes)| passes);
        let first_row = rows.map(|([start, end], _)| match self.kernel.loops[depth] {
            Loop::Down => self.builder.ins().iadd_imm_s(end, -1),
            _ => start,
        });
        let [call, after] = [(); 2].map(|()| self.builder.create_block());
        self.builder.ins().brif(passes, call, &[], after, &[]);
        self.builder.seal_block(call);
        self.builder.switch_to_block(call);

        self.counters.extend(first_row);
        let strip = |this: &mut Self, strip: [ir::Value; 2]| {
            for (position, &stream) in calls.inner.streams.iter().enumerate() {
                let stream = &this.kernel.streams[stream];
                let dynamic = stream.dynamic.map(|dynamic| {
                    this.inside(strip[0], |this| this.emit_cone(dynamic));
                    this.register(dynamic, 0)
                });
                let address = this.position(stream, dynamic);
                this.put(calls.frame, calls.inner.frame.stream(position), address);
            }
            for (place, value) in [(Frame::PASSES, passes), (Frame::START, strip[0]), (Frame::END, strip[1])]
            {
                this.put(calls.frame, place, value);
            }
            this.builder.ins().call_indirect(calls.signature, calls.function, &[calls.frame]);
        };
        match calls.strips {
            Some([first, width]) => self.in_strips(first, width, strip),
            None => self.in_segments(strip),
        }
        self.counters.truncate(depth);

        self.builder.ins().jump(after, &[]);
        self.builder.seal_block(after);
        self.builder.switch_to_block(after);
    }

    fn put(&mut self, frame: ir::Value, place: i32, value: ir::Value) {
        self.builder.ins().store(MemFlagsData::trusted(), value, frame, place);
    }
}

type Callee<'a> = (&'a Body, FuncRef);

struct Calls<'a> {
    inner: &'a InnerLoops,
    frame: ir::Value,
    strips: Option<[ir::Value; 2]>,
    function: ir::Value,
    signature: ir::SigRef,
}
