//! Selects instructions for the operations that touch no memory.

use gridlift_kernel::{Binary, Compare, Kernel, Op, Reduction, Type, Unary, Value};

use super::Word;
use super::writer::{Class, Register, Writer};

/// The register of each of a kernel's values so far.
#[derive(Clone)]
pub(super) struct Values(Vec<Option<Register>>);

impl Values {
    pub(super) fn new(kernel: &Kernel) -> Self {
        Self(vec![None; kernel.ops.len()])
    }

    pub(super) fn get(&self, value: Value) -> Register {
        self.0[value.index()].expect("operands come first")
    }

    pub(super) fn set(&mut self, position: usize, register: Register) {
        self.0[position] = Some(register);
    }
}

/// The operations that `roots` need, themselves included, with their positions.
pub(super) fn needed(kernel: &Kernel, roots: impl Iterator<Item = Value>) -> Vec<(usize, Op)> {
    let mut is_needed = vec![false; kernel.ops.len()];
    roots.for_each(|root| is_needed[root.index()] = true);
    for (position, op) in kernel.ops.iter().enumerate().rev() {
        if is_needed[position] {
            let dynamic = op.address().and_then(|at| kernel.streams[at.stream].dynamic);
            op.operands().into_iter().chain(dynamic).for_each(|operand| is_needed[operand.index()] = true);
        }
    }
    kernel.ops.iter().copied().enumerate().filter(|&(position, _)| is_needed[position]).collect()
}

/// The operations that the kernel's effects need.
pub(super) fn live(kernel: &Kernel) -> Vec<(usize, Op)> {
    needed(kernel, (0..).map(Value).zip(&kernel.ops).filter(|(_, op)| op.is_effect()).map(|(value, _)| value))
}

/// Whether the kernel changes the array in `slot`.
pub(super) fn writes(kernel: &Kernel, slot: usize) -> bool {
    let targets = kernel.ops.iter().filter(|op| op.is_effect()).filter_map(|op| op.address());
    targets.into_iter().any(|at| kernel.streams[at.stream].buffer.argument == slot)
}

/// Where the kernel loads the array in `slot` from: through the read-only cache, if it may.
pub(super) fn space(kernel: &Kernel, slot: usize) -> &'static str {
    if writes(kernel, slot) { "global" } else { "global.nc" }
}

pub(super) fn suffix(ty: Type) -> &'static str {
    match ty {
        Type::F32 => "f32",
        Type::F64 => "f64",
        Type::I32 | Type::I64 => "s64",
    }
}

impl Writer {
    /// The operation at `position`, which is no load and no effect.
    pub(super) fn compute(
        &mut self,
        kernel: &Kernel,
        position: usize,
        values: &Values,
        counters: &[Register],
    ) -> Register {
        let (ty, of) = (kernel.types[position], |value| values.get(value));
        let (class, suffix) = (Class::of(ty), suffix(ty));
        match kernel.ops[position] {
            Op::Const(bits) => self.constant(class, bits),
            Op::Counter(depth) => counters[depth],
            Op::Argument(slot) => self.word(Word::Slot(slot), class),
            Op::Unary(op, a) => match op {
                Unary::Sqrt => self.value(class, &format!("sqrt.rn.{suffix}"), &[&of(a)]),
                Unary::Floor => self.value(class, &format!("cvt.rmi.{suffix}.{suffix}"), &[&of(a)]),
                Unary::Round => self.value(class, &format!("cvt.rni.{suffix}.{suffix}"), &[&of(a)]),
                Unary::ShiftLeft(by) => self.value(class, &format!("shl.{}", class.bits()), &[&of(a), &by]),
                Unary::ShiftRight(by) => self.value(class, &format!("shr.{}", class.bits()), &[&of(a), &by]),
            },
            Op::Binary(op, a, b) => self.binary(op, ty, of(a), of(b)),
            Op::MulAdd { a, b, c, negate_product, negate_addend } => {
                let [a, c] = [(a, negate_product), (c, negate_addend)].map(|(value, negated)| {
                    if negated {
                        self.value(class, &format!("neg.{suffix}"), &[&of(value)])
                    } else {
                        of(value)
                    }
                });
                self.value(class, &format!("fma.rn.{suffix}"), &[&a, &of(b), &c])
            }
            Op::Select { compare, a, b, then, otherwise } => {
                let holds = self.compare(compare, kernel.types[a.index()], of(a), of(b));
                self.select(holds, of(then), of(otherwise))
            }
            Op::Convert(a) => self.convert(of(a), kernel.types[a.index()], ty),
            op => unreachable!("{op:?} touches memory"),
        }
    }

    fn compare(&mut self, compare: Compare, ty: Type, a: Register, b: Register) -> Register {
        let relation = match compare {
            Compare::Less => "lt",
            Compare::LessEqual => "le",
            Compare::Equal => "eq",
            // The plain one is false for NaN.
            Compare::NotEqual if ty.is_float() => "neu",
            Compare::NotEqual => "ne",
        };
        self.test(&format!("setp.{relation}.{}", suffix(ty)), &[&a, &b])
    }

    pub(super) fn binary(&mut self, op: Binary, ty: Type, a: Register, b: Register) -> Register {
        let (class, suffix) = (Class::of(ty), suffix(ty));
        let opcode = match (op, ty.is_float()) {
            (Binary::Min | Binary::Max, _) => {
                let (less, more) = if op == Binary::Min { (a, b) } else { (b, a) };
                let takes_first = self.compare(Compare::Less, ty, less, more);
                return self.select(takes_first, a, b);
            }
            (Binary::Div, false) => return self.divide_down(a, b),
            (Binary::Add, false) => "add.s64".into(),
            (Binary::Sub, false) => "sub.s64".into(),
            (Binary::Mul, false) => "mul.lo.s64".into(),
            (Binary::Add, true) => format!("add.rn.{suffix}"),
            (Binary::Sub, true) => format!("sub.rn.{suffix}"),
            (Binary::Mul, true) => format!("mul.rn.{suffix}"),
            (Binary::Div, true) => format!("div.rn.{suffix}"),
            (Binary::And, _) => format!("and.{}", class.bits()),
            (Binary::Or, _) => format!("or.{}", class.bits()),
            (Binary::Xor, _) => format!("xor.{}", class.bits()),
        };
        self.value(class, &opcode, &[&a, &b])
    }

    /// `a / b` rounded down. The divisors 0 and -1 could leave it undefined, so they multiply instead.
    fn divide_down(&mut self, a: Register, b: Register) -> Register {
        let (one, moved) = (self.constant(Class::Wide, 1), self.plus(b, 1));
        let multiplies = self.test("setp.le.u64", &[&moved, &one]);
        let divisor = self.select(multiplies, one, b);
        let quotient = self.wide("div.s64", &[&a, &divisor]);
        let (whole, signs) =
            (self.wide("mul.lo.s64", &[&quotient, &divisor]), self.wide("xor.b64", &[&a, &divisor]));
        let (has_rest, is_negative) =
            (self.test("setp.ne.s64", &[&whole, &a]), self.test("setp.lt.s64", &[&signs, &0]));
        let (rounded_up, lower) = (self.both(has_rest, is_negative), self.plus(quotient, -1));
        let (floor, factor) = (self.select(rounded_up, lower, quotient), self.wide("or.b64", &[&b, &one]));
        let product = self.wide("mul.lo.s64", &[&a, &factor]);
        self.select(multiplies, product, floor)
    }

    pub(super) fn convert(&mut self, value: Register, from: Type, to: Type) -> Register {
        let rounding = match (from, to) {
            _ if from == to => return value,
            (Type::F32, Type::F64) => "",
            (_, Type::F32 | Type::F64) => ".rn",
            _ => ".rzi",
        };
        let converted =
            self.value(Class::of(to), &format!("cvt{rounding}.{}.{}", suffix(to), suffix(from)), &[&value]);
        if to.is_float() {
            return converted;
        }
        // The instruction gives the least integer for NaN, where the CPU gives zero.
        let (is_number, zero) =
            (self.compare(Compare::Equal, from, value, value), self.constant(Class::Wide, 0));
        self.select(is_number, converted, zero)
    }

    /// One step of a reduction, which passes NaN on.
    pub(super) fn combine(&mut self, op: Reduction, ty: Type, so_far: Register, next: Register) -> Register {
        let ordered = match op {
            Reduction::Sum => return self.binary(Binary::Add, ty, so_far, next),
            Reduction::Minimum => self.binary(Binary::Min, ty, next, so_far),
            Reduction::Maximum => self.binary(Binary::Max, ty, next, so_far),
        };
        let is_number = self.compare(Compare::Equal, ty, next, next);
        self.select(is_number, ordered, next)
    }
}
