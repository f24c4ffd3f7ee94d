//! Selects Cranelift instructions for the kernel's operations.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, types};
use gridlift_kernel::{Binary, Compare, Op, Reduction, Type, Unary, Value};

use super::Emitter;
use super::lanes::{Lanes, flags, scalar_type, vector_type};
use crate::levels::numbered;

/// A reduction under way along a row.
pub(super) struct Running {
    value: Value,
    op: Reduction,
    /// The type of its totals.
    ty: Type,
    place: (ir::Value, i32),
}

/// The key in `Emitter::totals` of the total that takes one value at a time.
const RAGGED_END: usize = 2;

impl Emitter<'_> {
    pub(super) fn operation(&mut self, value: Value, op: Op) -> Lanes {
        let ty = self.type_of(value);
        match op {
            Op::Const(bits) => [self.constant(ty, bits)].into(),
            Op::Argument(slot) => {
                let scalar = self.builder.ins().load(
                    scalar_type(ty),
                    MemFlagsData::trusted(),
                    self.arguments,
                    8 * slot as i32,
                );
                [self.spread(ty, scalar)].into()
            }
            Op::SetArgument(slot, stored) => {
                let scalar = self.lane(stored, 0);
                self.builder.ins().store(MemFlagsData::trusted(), scalar, self.arguments, 8 * slot as i32);
                Default::default()
            }
            Op::Counter(depth) => {
                self.pack(ty, |this, lane| this.builder.ins().iadd_imm_s(this.counters[depth], lane as i64))
            }
            Op::Load(address) => self.load(address),
            Op::Store(address, stored) => self.store(address, stored, false),
            Op::AddTo(address, added) => self.store(address, added, true),
            Op::Reduce(op, _, taken) => self.accumulate(value, op, taken),
            Op::Convert(from) => self.convert(from, ty),
            Op::Select { compare, a, b, then, otherwise } if ty.is_float() && !self.type_of(a).is_float() => {
                self.pack(ty, |this, lane| {
                    let operands = [a, b, then, otherwise].map(|operand| this.lane(operand, lane));
                    this.select_scalar(compare, operands)
                })
            }
            _ => (0..self.registers(ty)).map(|register| self.arithmetic(op, ty, register)).collect(),
        }
    }

    fn constant(&mut self, ty: Type, bits: u64) -> ir::Value {
        let scalar = match ty {
            Type::F32 => self.builder.ins().f32const(Ieee32::with_bits(bits as u32)),
            Type::F64 => self.builder.ins().f64const(Ieee64::with_bits(bits)),
            _ => self.integer(bits as i64),
        };
        self.spread(ty, scalar)
    }

    /// One register of an operation whose operands have its own type.
    fn arithmetic(&mut self, op: Op, ty: Type, register: usize) -> ir::Value {
        let operands: Lanes = op.operands().iter().map(|&operand| self.register(operand, register)).collect();
        match (op, &operands[..]) {
            (Op::Unary(op, _), &[a]) => self.unary(op, ty, a),
            (Op::Binary(op, ..), &[a, b]) if ty.is_float() => self.float_binary(op, ty, a, b),
            (Op::Binary(op, ..), &[a, b]) => self.integer_binary(op, a, b),
            (Op::MulAdd { negate_product, negate_addend, .. }, &[a, b, c]) => {
                let a = if negate_product { self.builder.ins().fneg(a) } else { a };
                let c = if negate_addend { self.builder.ins().fneg(c) } else { c };
                self.builder.ins().fma(a, b, c)
            }
            (Op::Select { compare, .. }, &[a, b, then, otherwise]) if ty.is_float() => {
                self.select_vector(compare, ty, [a, b, then, otherwise])
            }
            (Op::Select { compare, .. }, &[a, b, then, otherwise]) => {
                self.select_scalar(compare, [a, b, then, otherwise])
            }
            _ => unreachable!("{op:?} is not arithmetic"),
        }
    }

    fn unary(&mut self, op: Unary, ty: Type, a: ir::Value) -> ir::Value {
        match op {
            Unary::Sqrt => self.builder.ins().sqrt(a),
            Unary::Floor => self.builder.ins().floor(a),
            Unary::Round => self.builder.ins().nearest(a),
            Unary::ShiftLeft(count) | Unary::ShiftRight(count) => {
                let (bits, count) =
                    (self.reinterpret(vector_type(ty).as_int(), a), self.integer(count.into()));
                let ins = self.builder.ins();
                let moved = if matches!(op, Unary::ShiftLeft(_)) {
                    ins.ishl(bits, count)
                } else {
                    ins.ushr(bits, count)
                };
                self.reinterpret(vector_type(ty), moved)
            }
        }
    }

    fn float_binary(&mut self, op: Binary, ty: Type, a: ir::Value, b: ir::Value) -> ir::Value {
        let ins = self.builder.ins();
        match op {
            Binary::Add => ins.fadd(a, b),
            Binary::Sub => ins.fsub(a, b),
            Binary::Mul => ins.fmul(a, b),
            Binary::Div => ins.fdiv(a, b),
            Binary::And => ins.band(a, b),
            Binary::Or => ins.bor(a, b),
            Binary::Xor => ins.bxor(a, b),
            Binary::Min => self.select_vector(Compare::Less, ty, [a, b, a, b]),
            Binary::Max => self.select_vector(Compare::Less, ty, [b, a, a, b]),
        }
    }

    fn integer_binary(&mut self, op: Binary, a: ir::Value, b: ir::Value) -> ir::Value {
        let ins = self.builder.ins();
        match op {
            Binary::Add => ins.iadd(a, b),
            Binary::Sub => ins.isub(a, b),
            Binary::Mul => ins.imul(a, b),
            Binary::Min => ins.smin(a, b),
            Binary::Max => ins.smax(a, b),
            Binary::Div => self.divide_down(a, b),
            Binary::And | Binary::Or | Binary::Xor => unreachable!("only floats have bit operations"),
        }
    }

    /// `a / b` rounded down. The divisors 0 and -1 could trap, so they multiply instead.
    fn divide_down(&mut self, a: ir::Value, b: ir::Value) -> ir::Value {
        let (one, builder) = (self.integer(1), &mut self.builder);
        let moved = builder.ins().iadd_imm_s(b, 1);
        let could_trap = builder.ins().icmp(IntCC::UnsignedLessThanOrEqual, moved, one);
        let divisor = builder.ins().select(could_trap, one, b);
        let quotient = builder.ins().sdiv(a, divisor);
        let whole = builder.ins().imul(quotient, divisor);
        let (rest, signs) = (builder.ins().isub(a, whole), builder.ins().bxor(a, divisor));
        let (borrow, factor) = (builder.ins().sshr_imm_s(signs, 63), builder.ins().bor(b, one));
        let (lower, product) = (builder.ins().iadd(quotient, borrow), builder.ins().imul(a, factor));
        let floor = builder.ins().select(rest, lower, quotient);
        builder.ins().select(could_trap, product, floor)
    }

    fn select_vector(
        &mut self,
        compare: Compare,
        ty: Type,
        [a, b, then, otherwise]: [ir::Value; 4],
    ) -> ir::Value {
        let condition = match compare {
            Compare::Less => FloatCC::LessThan,
            Compare::LessEqual => FloatCC::LessThanOrEqual,
            Compare::Equal => FloatCC::Equal,
            Compare::NotEqual => FloatCC::NotEqual,
        };
        let mask = self.builder.ins().fcmp(condition, a, b);
        let mask = self.reinterpret(vector_type(ty), mask);
        self.builder.ins().bitselect(mask, then, otherwise)
    }

    fn select_scalar(&mut self, compare: Compare, [a, b, then, otherwise]: [ir::Value; 4]) -> ir::Value {
        let condition = match compare {
            Compare::Less => IntCC::SignedLessThan,
            Compare::LessEqual => IntCC::SignedLessThanOrEqual,
            Compare::Equal => IntCC::Equal,
            Compare::NotEqual => IntCC::NotEqual,
        };
        let holds = self.builder.ins().icmp(condition, a, b);
        self.builder.ins().select(holds, then, otherwise)
    }

    fn convert(&mut self, from: Value, ty: Type) -> Lanes {
        let source = self.type_of(from);
        if (source, ty) == (Type::F32, Type::F64) {
            let low = self.register(from, 0);
            let high = (self.lanes > 2).then(|| self.upper_half(low));
            return [low]
                .into_iter()
                .chain(high)
                .map(|half| self.builder.ins().fvpromote_low(half))
                .collect();
        }
        self.pack(ty, |this, lane| {
            let scalar = this.lane(from, lane);
            match (source.is_float(), ty.is_float()) {
                (true, true) => this.builder.ins().fdemote(types::F32, scalar),
                (true, false) => this.builder.ins().fcvt_to_sint_sat(types::I64, scalar),
                (false, _) => this.builder.ins().fcvt_from_sint(scalar_type(ty), scalar),
            }
        })
    }

    fn upper_half(&mut self, vector: ir::Value) -> ir::Value {
        let pair = self.reinterpret(types::F64X2, vector);
        let upper = self.builder.ins().extractlane(pair, 1);
        let both = self.builder.ins().splat(types::F64X2, upper);
        self.reinterpret(types::F32X4, both)
    }

    /// Emits, for one lane, the operations within the innermost loop that `value` depends on.
    pub(super) fn emit_cone(&mut self, value: Value) {
        if self.levels[value] == self.kernel.loops.len() {
            let op = self.kernel.ops[value.index()];
            op.operands().into_iter().for_each(|operand| self.emit_cone(operand));
            self.values[value.index()] = self.operation(value, op);
        }
    }

    pub(super) fn start_reductions(&mut self, first: ir::Value) -> Vec<Running> {
        let mut running = Vec::new();
        for (value, op) in numbered(self.kernel) {
            let Op::Reduce(op, address, taken) = op else { continue };
            let place = self.inside(first, |this| {
                this.kernel.streams[address.stream]
                    .dynamic
                    .into_iter()
                    .for_each(|dynamic| this.emit_cone(dynamic));
                this.place(address, 0)
            });
            let ty = if op == Reduction::Sum { Type::F64 } else { self.type_of(taken) };
            let identity = self.constant(ty, op.identity(ty));
            for register in 0..=RAGGED_END {
                let total = self.builder.declare_var(vector_type(ty));
                self.builder.def_var(total, identity);
                self.totals.insert((value, register), total);
            }
            running.push(Running { value, op, ty, place });
        }
        running
    }

    fn accumulate(&mut self, value: Value, op: Reduction, taken: Value) -> Lanes {
        let registers = match (op, self.type_of(taken)) {
            (Reduction::Sum, Type::F32) => self.convert(taken, Type::F64),
            (_, ty) => (0..self.registers(ty)).map(|register| self.register(taken, register)).collect(),
        };
        for (register, next) in registers.into_iter().enumerate() {
            let total = self.totals[&(value, if self.lanes == 1 { RAGGED_END } else { register })];
            let so_far = self.builder.use_var(total);
            let combined = match op {
                Reduction::Sum => self.builder.ins().fadd(so_far, next),
                Reduction::Minimum => self.extreme(Binary::Min, self.type_of(taken), so_far, next),
                Reduction::Maximum => self.extreme(Binary::Max, self.type_of(taken), so_far, next),
            };
            self.builder.def_var(total, combined);
        }
        Default::default()
    }

    /// The lesser or greater, passing NaN on. On x86, `fmin` and `fmax` take eight instructions in a chain.
    fn extreme(&mut self, op: Binary, ty: Type, so_far: ir::Value, next: ir::Value) -> ir::Value {
        let ordered = self.float_binary(op, ty, next, so_far);
        let is_nan = self.builder.ins().fcmp(FloatCC::Unordered, next, next);
        let is_nan = self.reinterpret(vector_type(ty), is_nan);
        self.builder.ins().bor(ordered, is_nan)
    }

    fn combine(&mut self, op: Reduction, a: ir::Value, b: ir::Value) -> ir::Value {
        match op {
            Reduction::Sum => self.builder.ins().fadd(a, b),
            Reduction::Minimum => self.builder.ins().fmin(a, b),
            Reduction::Maximum => self.builder.ins().fmax(a, b),
        }
    }

    pub(super) fn finish_reductions(&mut self, running: Vec<Running>) {
        for Running { value, op, ty, place: (base, displacement) } in running {
            let [low, high, ragged] =
                [0, 1, RAGGED_END].map(|register| self.builder.use_var(self.totals[&(value, register)]));
            let lanes = self.combine(op, low, high);
            let mut result = self.builder.ins().extractlane(ragged, 0);
            for lane in 0..vector_type(ty).lane_count() {
                let next = self.builder.ins().extractlane(lanes, lane as u8);
                result = self.combine(op, result, next);
            }
            self.builder.ins().store(flags(), result, base, displacement);
        }
    }
}
