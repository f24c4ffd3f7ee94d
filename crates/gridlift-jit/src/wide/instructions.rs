//! Selects AVX2 and AVX-512 instructions for the steps of a body.

use gridlift_kernel::{Address, Binary, Compare, Op, Reduction, Type, Unary};
use iced_x86::{Code, IcedError, Instruction, MemoryOperand, Register};

use super::allocate::{self, Operand, Step};
use super::codes::{self, Codes};
use super::graph::{Node, Place};
use super::loops::{Writer, local, on_stack};

/// The lanes that the masked body may store, in AVX-512.
const ROW_MASK: Register = Register::K1;
/// The result of a comparison, in AVX-512.
const TEST_MASK: Register = Register::K2;

const UNORDERED: i32 = 3;

/// A reduction's total, its kind and where it goes.
fn totals(steps: &[Step]) -> impl Iterator<Item = (allocate::Register, Reduction, Address)> + '_ {
    steps.iter().filter_map(|step| match *step {
        Step::Run { node: Node::Compute(Op::Reduce(op, address, _)), to, .. } => Some((to, op, address)),
        _ => None,
    })
}

fn identity(op: Reduction) -> MemoryOperand {
    on_stack(local::IDENTITIES + 8 * op as i64)
}

fn masked(instruction: Result<Instruction, IcedError>, mask: Register) -> Result<Instruction, IcedError> {
    instruction.map(|mut instruction| {
        instruction.set_op_mask(mask);
        instruction
    })
}

impl Writer<'_> {
    fn code_for(&self, codes: Codes, ty: Type) -> Code {
        codes[2 * usize::from(self.unit.is_avx512) + usize::from(ty == Type::F64)]
    }

    fn code(&self, codes: Codes) -> Code {
        self.code_for(codes, self.unit.element)
    }

    fn vector(&self, register: allocate::Register) -> Register {
        (if self.unit.is_avx512 { Register::ZMM0 } else { Register::YMM0 }) + register as u32
    }

    /// The lower half of `vector`.
    fn half(&self, vector: Register) -> Register {
        (if self.unit.is_avx512 { Register::YMM0 } else { Register::XMM0 })
            + (vector as u32 - self.vector(0) as u32)
    }

    fn scratch(&self) -> Register {
        self.vector(self.unit.free_registers())
    }

    fn in_register(&self, operand: Operand) -> Register {
        let Operand::Register(register) = operand else { unreachable!("this operand cannot be in memory") };
        self.vector(register)
    }

    pub(super) fn fetch(&mut self, to: allocate::Register, from: Operand) {
        let (to, load, broadcast) = (self.vector(to), self.code(codes::LOAD), self.code(codes::BROADCAST));
        let instruction = match from {
            Operand::Register(from) => Instruction::with2(load, to, self.vector(from)),
            Operand::Memory(place @ (Place::Vector(_) | Place::Spilled(_))) => {
                Instruction::with2(load, to, self.place(place))
            }
            Operand::Memory(place) => Instruction::with2(broadcast, to, self.place(place)),
        };
        self.asm.emit(instruction);
    }

    /// `to = a op b`, where `b` may be in memory.
    fn three(&mut self, codes: Codes, to: Register, a: Operand, b: Operand) {
        let (code, a) = (self.code(codes), self.in_register(a));
        let instruction = match b {
            Operand::Register(b) => Instruction::with3(code, to, a, self.vector(b)),
            Operand::Memory(place) => {
                let is_broadcast = matches!(place, Place::Entry(_) | Place::Uniform(_));
                Instruction::with3(code, to, a, MemoryOperand { is_broadcast, ..self.place(place) })
            }
        };
        self.asm.emit(instruction);
    }

    pub(super) fn step(&mut self, step: &Step, is_masked: bool) {
        let (node, to, operands) = match *step {
            Step::Move { to, from } => return self.fetch(to, from),
            Step::Spill { slot, from } => return self.store(Place::Spilled(slot), self.vector(from), false),
            Step::Run { node, to, ref operands } => (node, to, &operands[..]),
        };
        let result = self.vector(to);
        match (node, operands) {
            (Node::Shift { by, .. }, &[high, low]) => {
                let words = i32::from(by) * self.unit.element.bytes() as i32 / 4;
                let code = Code::EVEX_Valignd_zmm_k1z_zmm_zmmm512b32_imm8;
                self.asm.emit(Instruction::with4(
                    code,
                    result,
                    self.in_register(high),
                    self.in_register(low),
                    words,
                ));
            }
            (Node::Compute(Op::Unary(op, _)), &[a]) => self.unary(op, result, self.in_register(a)),
            (Node::Compute(Op::Binary(op, ..)), &[a @ Operand::Memory(_), b] | &[b, a]) => {
                self.three(binary(op), result, b, a)
            }
            (Node::Compute(Op::MulAdd { negate_product, negate_addend, .. }), &[a, b, c]) => {
                let [order_132, order_213, order_231] =
                    codes::MUL_ADD[usize::from(negate_product)][usize::from(negate_addend)];
                let own = Operand::Register(to);
                match (a, b, c) {
                    (in_memory @ Operand::Memory(_), other, _) | (other, in_memory, _) if c == own => {
                        self.three(order_231, result, other, in_memory)
                    }
                    (_, _, Operand::Memory(_)) => {
                        self.three(order_213, result, if a == own { b } else { a }, c)
                    }
                    _ => self.three(order_132, result, c, if a == own { b } else { a }),
                }
            }
            (Node::Compute(Op::Select { compare, .. }), &[a, b, then, otherwise]) => {
                self.select(
                    compare,
                    result,
                    [a, b, then, otherwise].map(|operand| self.in_register(operand)),
                );
            }
            (Node::Compute(Op::Store(address, _)), &[value]) => {
                self.store(Place::Vector(address), self.in_register(value), is_masked)
            }
            (Node::Compute(Op::Reduce(op, ..)), &[value]) => {
                self.accumulate(op, result, self.in_register(value), is_masked)
            }
            _ => unreachable!("{node:?} has no wide form"),
        }
    }

    fn unary(&mut self, op: Unary, to: Register, a: Register) {
        // A rounding mode of 8 or more raises no exception for an inexact result.
        self.asm.emit(match op {
            Unary::Sqrt => Instruction::with2(self.code(codes::SQRT), to, a),
            Unary::Round => Instruction::with3(self.code(codes::ROUND), to, a, 8),
            Unary::Floor => Instruction::with3(self.code(codes::ROUND), to, a, 9),
            Unary::ShiftLeft(count) => {
                Instruction::with3(self.code(codes::SHIFT_LEFT), to, a, i32::from(count))
            }
            Unary::ShiftRight(count) => {
                Instruction::with3(self.code(codes::SHIFT_RIGHT), to, a, i32::from(count))
            }
        });
    }

    fn select(&mut self, compare: Compare, to: Register, [a, b, then, otherwise]: [Register; 4]) {
        let predicate = match compare {
            Compare::Equal => 0,
            Compare::Less => 1,
            Compare::LessEqual => 2,
            Compare::NotEqual => 4,
        };
        let mask = if self.unit.is_avx512 { TEST_MASK } else { self.scratch() };
        self.asm.emit(Instruction::with4(self.code(codes::COMPARE), mask, a, b, predicate));
        self.asm.emit(match self.unit.is_avx512 {
            true => masked(Instruction::with3(self.code(codes::BLEND), to, otherwise, then), mask),
            false => Instruction::with4(self.code(codes::BLEND), to, otherwise, then, mask),
        });
    }

    fn store(&mut self, place: Place, value: Register, is_masked: bool) {
        let place = self.place(place);
        if is_masked && !self.unit.is_avx512 {
            self.asm.emit(Instruction::with2(self.code(codes::LOAD), self.scratch(), on_stack(local::MASK)));
            self.asm.emit(Instruction::with3(
                Code::VEX_Vmaskmovps_m256_ymm_ymm,
                place,
                self.scratch(),
                value,
            ));
        } else {
            let mask = if is_masked { ROW_MASK } else { Register::None };
            self.asm.emit(masked(Instruction::with2(self.code(codes::STORE), place, value), mask));
        }
    }

    /// Writes the constants that masks and reductions need to the stack.
    pub(super) fn prepare_constants(&mut self, steps: &[Step]) {
        let element = self.unit.element;
        let words_per_lane = element.bytes() as i64 / 4;
        let words = if self.unit.is_avx512 { 0 } else { 8 };
        let shifts =
            (0..words).map(|word| (local::MASK_SHIFTS + 4 * word, 31 - (word / words_per_lane) as u32));
        let identities = totals(steps).flat_map(move |(_, op, _)| {
            let (place, bits) = (identity(op).displacement, op.identity(element));
            [(place, bits as u32), (place + 4, (bits >> 32) as u32)]
        });
        for (place, word) in shifts.chain(identities).collect::<std::collections::BTreeSet<_>>() {
            self.asm.emit(Instruction::with2(Code::Mov_rm32_imm32, on_stack(place), word));
        }
    }

    /// Makes the lanes whose bits are at `place` the ones that the masked body stores.
    pub(super) fn load_mask(&mut self, place: i64) {
        if self.unit.is_avx512 {
            return self.asm.emit(Instruction::with2(Code::VEX_Kmovw_kr_km16, ROW_MASK, on_stack(place)));
        }
        let mask = self.scratch();
        self.asm.emit(Instruction::with2(Code::VEX_Vbroadcastss_ymm_m32, mask, on_stack(place)));
        self.asm.emit(Instruction::with3(
            Code::VEX_Vpsllvd_ymm_ymm_ymmm256,
            mask,
            mask,
            on_stack(local::MASK_SHIFTS),
        ));
        self.asm.emit(Instruction::with3(Code::VEX_Vpsrad_ymm_ymm_imm8, mask, mask, 31));
        self.asm.emit(Instruction::with2(self.code(codes::STORE), on_stack(local::MASK), mask));
    }

    pub(super) fn start_totals(&mut self, steps: &[Step]) {
        for (total, op, _) in totals(steps) {
            self.asm.emit(Instruction::with2(self.code(codes::BROADCAST), self.vector(total), identity(op)));
        }
    }

    fn accumulate(&mut self, op: Reduction, total: Register, value: Register, is_masked: bool) {
        let scratch = self.scratch();
        if op != Reduction::Sum || self.unit.element == Type::F64 {
            let value = if is_masked { self.within_row(op, value) } else { value };
            return self.combine(op, self.unit.element, total, value);
        }
        let (extract, widen) = match self.unit.is_avx512 {
            true => {
                (Code::EVEX_Vextractf64x4_ymmm256_k1z_zmm_imm8, Code::EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae)
            }
            false => (Code::VEX_Vextractf128_xmmm128_ymm_imm8, Code::VEX_Vcvtps2pd_ymm_xmmm128),
        };
        for is_upper in [false, true] {
            let value = if is_masked { self.within_row(op, value) } else { value };
            if is_upper {
                self.asm.emit(Instruction::with3(extract, self.half(scratch), value, 1));
            }
            self.asm.emit(Instruction::with2(
                widen,
                scratch,
                self.half(if is_upper { scratch } else { value }),
            ));
            self.combine(op, Type::F64, total, scratch);
        }
    }

    /// `value` in the scratch register, with the identity of `op` in the lanes outside the row.
    fn within_row(&mut self, op: Reduction, value: Register) -> Register {
        let scratch = self.scratch();
        self.asm.emit(Instruction::with2(self.code(codes::BROADCAST), scratch, identity(op)));
        if self.unit.is_avx512 {
            self.asm.emit(masked(Instruction::with2(self.code(codes::LOAD), scratch, value), ROW_MASK));
        } else {
            // With no second register to spare: `((identity ^ value) & !mask) ^ value`, where
            // `x & !mask` is `(x | mask) ^ mask`.
            self.asm.emit(Instruction::with3(self.code(codes::XOR), scratch, scratch, value));
            self.asm.emit(Instruction::with3(self.code(codes::OR), scratch, scratch, on_stack(local::MASK)));
            self.asm.emit(Instruction::with3(self.code(codes::XOR), scratch, scratch, on_stack(local::MASK)));
            self.asm.emit(Instruction::with3(self.code(codes::XOR), scratch, scratch, value));
        }
        scratch
    }

    /// Takes `value`, which may be the scratch register, into `total`.
    fn combine(&mut self, op: Reduction, ty: Type, total: Register, value: Register) {
        let codes = match op {
            Reduction::Sum => {
                return self.asm.emit(Instruction::with3(self.code_for(codes::ADD, ty), total, total, value));
            }
            // As integers, magnitudes keep their order, with NaN above them and the identity below.
            Reduction::Maximum
                if self.maximizes_magnitudes && self.code(codes::INTEGER_MAX) != Code::INVALID =>
            {
                return self.asm.emit(Instruction::with3(self.code(codes::INTEGER_MAX), total, total, value));
            }
            Reduction::Minimum => codes::MIN,
            Reduction::Maximum => codes::MAX,
        };
        // This keeps a NaN that is already in the total; what follows takes in a new one.
        self.asm.emit(Instruction::with3(self.code(codes), total, value, total));
        let mask = if self.unit.is_avx512 { TEST_MASK } else { self.scratch() };
        self.asm.emit(Instruction::with4(self.code(codes::COMPARE), mask, value, value, UNORDERED));
        self.asm.emit(match self.unit.is_avx512 {
            true => masked(Instruction::with2(self.code(codes::LOAD), total, value), mask),
            false => Instruction::with3(self.code(codes::OR), total, total, mask),
        });
    }

    /// Combines each total's lanes, by swapping ever smaller halves, and stores the result.
    pub(super) fn store_totals(&mut self, steps: &[Step]) {
        for (total, op, address) in totals(steps) {
            let (total, scratch) = (self.vector(total), self.scratch());
            let ty = if op == Reduction::Sum { Type::F64 } else { self.unit.element };
            for bytes in (ty.bytes().ilog2()..self.unit.bytes().ilog2()).rev().map(|power| 1 << power) {
                self.asm.emit(match (self.unit.is_avx512, bytes) {
                    (true, _) => Instruction::with4(
                        Code::EVEX_Valignd_zmm_k1z_zmm_zmmm512b32_imm8,
                        scratch,
                        total,
                        total,
                        bytes / 4,
                    ),
                    (false, 16) => Instruction::with4(
                        Code::VEX_Vperm2f128_ymm_ymm_ymmm256_imm8,
                        scratch,
                        total,
                        total,
                        1,
                    ),
                    (false, _) => Instruction::with4(
                        Code::VEX_Vpalignr_ymm_ymm_ymmm256_imm8,
                        scratch,
                        total,
                        total,
                        bytes,
                    ),
                });
                self.combine(op, ty, total, scratch);
            }
            let place = self.place(Place::Entry(address));
            self.asm.emit(Instruction::with2(
                self.code_for(codes::STORE_ONE, ty),
                place,
                Register::XMM0 + (total as u32 - self.vector(0) as u32),
            ));
        }
    }
}

fn binary(op: Binary) -> Codes {
    match op {
        Binary::Add => codes::ADD,
        Binary::Sub => codes::SUB,
        Binary::Mul => codes::MUL,
        Binary::Div => codes::DIV,
        Binary::Min => codes::MIN,
        Binary::Max => codes::MAX,
        Binary::And => codes::AND,
        Binary::Or => codes::OR,
        Binary::Xor => codes::XOR,
    }
}
