//! Floats under construction, with operators, so that the formulas read as formulas.

use std::cell::RefCell;
use std::ops;

use crate::{Binary, Builder, Compare, Op, Type, Unary, Value};

/// A float value of a kernel. Each operator appends one operation.
#[derive(Clone, Copy)]
pub(super) struct Number<'a> {
    builder: &'a RefCell<Builder>,
    value: Value,
}

/// A [`Number`], or an `f64` that becomes a constant of the other operand's type.
pub(super) trait Operand<'a>: Copy {
    fn beside(self, other: Number<'a>) -> Value;
}

impl<'a> Operand<'a> for Number<'a> {
    fn beside(self, _: Number<'a>) -> Value {
        self.value
    }
}

impl<'a> Operand<'a> for f64 {
    fn beside(self, other: Number<'a>) -> Value {
        other.constant(self).value
    }
}

/// A comparison that waits for its two outcomes.
#[derive(Clone, Copy)]
pub(super) struct Test<'a>(Number<'a>, Compare, Value);

impl<'a> Test<'a> {
    pub fn choose(self, then: impl Operand<'a>, otherwise: impl Operand<'a>) -> Number<'a> {
        let Self(a, compare, b) = self;
        a.push(Op::Select { compare, a: a.value, b, then: then.beside(a), otherwise: otherwise.beside(a) })
    }
}

impl Builder {
    /// Appends the operations that `formula` does on `operands`.
    pub(super) fn formula<const N: usize>(
        &mut self,
        operands: [Value; N],
        formula: impl for<'a> FnOnce([Number<'a>; N]) -> Number<'a>,
    ) -> Value {
        let builder = RefCell::new(std::mem::replace(self, Self::new(Vec::new())));
        let result = formula(operands.map(|value| Number { builder: &builder, value })).value;
        *self = builder.into_inner();
        result
    }
}

impl<'a> Number<'a> {
    pub fn ty(self) -> Type {
        self.builder.borrow().type_of(self.value)
    }

    /// The number of stored mantissa bits.
    pub fn mantissa_bits(self) -> u8 {
        if self.ty() == Type::F32 { 23 } else { 52 }
    }

    /// The greatest exponent, which is also the bias.
    pub fn greatest_exponent(self) -> f64 {
        if self.ty() == Type::F32 { 127.0 } else { 1023.0 }
    }

    /// The distance from 1 to the next number.
    pub fn epsilon(self) -> f64 {
        0.5f64.powi(self.mantissa_bits().into())
    }

    /// Adding this rounds a small number to a whole one, and leaves that in the lowest bits.
    pub fn magic(self) -> f64 {
        1.5 / self.epsilon()
    }

    /// `value` rounded to this number's type.
    pub fn nearest(self, value: f64) -> f64 {
        if self.ty() == Type::F32 { f64::from(value as f32) } else { value }
    }

    fn push(self, op: Op) -> Self {
        let ty = self.ty();
        Self { value: self.builder.borrow_mut().push(op, ty), ..self }
    }

    /// A constant of this number's type.
    pub fn constant(self, value: f64) -> Self {
        let ty = self.ty();
        Self { value: self.builder.borrow_mut().float(ty, value), ..self }
    }

    /// The lowest `count` bits, with zeros above.
    pub fn low_bits(self, count: u8) -> Self {
        self & self.push(Op::Const((1 << count) - 1))
    }

    pub fn abs(self) -> Self {
        self.low_bits(8 * self.ty().bytes() as u8 - 1)
    }

    /// Zero with this number's sign.
    pub fn sign_bit(self) -> Self {
        self & -0.0
    }

    pub fn round(self) -> Self {
        self.push(Op::Unary(Unary::Round, self.value))
    }

    /// NaN stays NaN.
    pub fn at_most(self, limit: impl Operand<'a>) -> Self {
        self.push(Op::Binary(Binary::Min, limit.beside(self), self.value))
    }

    /// NaN stays NaN.
    pub fn at_least(self, limit: impl Operand<'a>) -> Self {
        self.push(Op::Binary(Binary::Max, limit.beside(self), self.value))
    }

    pub fn below(self, other: impl Operand<'a>) -> Test<'a> {
        Test(self, Compare::Less, other.beside(self))
    }

    pub fn above(self, other: f64) -> Test<'a> {
        self.constant(other).below(self)
    }

    pub fn equals(self, other: impl Operand<'a>) -> Test<'a> {
        Test(self, Compare::Equal, other.beside(self))
    }

    fn fused(
        self,
        b: impl Operand<'a>,
        c: impl Operand<'a>,
        negate_product: bool,
        negate_addend: bool,
    ) -> Self {
        self.push(Op::MulAdd {
            a: self.value,
            b: b.beside(self),
            c: c.beside(self),
            negate_product,
            negate_addend,
        })
    }

    /// `self * b + c`, rounded once.
    pub fn mul_add(self, b: impl Operand<'a>, c: impl Operand<'a>) -> Self {
        self.fused(b, c, false, false)
    }

    /// `self - a * b`, rounded once.
    pub fn minus_product(self, a: Self, b: impl Operand<'a>) -> Self {
        a.fused(b, self, true, false)
    }

    /// The rounded product, and exactly what the rounding lost.
    pub fn exact_product(self, other: impl Operand<'a>) -> (Self, Self) {
        let product = self.push(Op::Binary(Binary::Mul, self.value, other.beside(self)));
        (product, self.fused(other, product, false, true))
    }

    /// The rounded sum, and exactly what the rounding lost, if `self` has no bits below `smaller`'s last.
    pub fn exact_sum(self, smaller: Self) -> (Self, Self) {
        let sum = self + smaller;
        (sum, self - sum + smaller)
    }

    /// The polynomial with these coefficients, lowest first, by Horner's rule.
    pub fn polynomial(self, coefficients: &[f64]) -> Self {
        let (&highest, rest) = coefficients.split_last().expect("a polynomial has a coefficient");
        rest.iter().rev().fold(self.constant(highest), |sum, &coefficient| sum.mul_add(self, coefficient))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'a, T: Operand<'a>> ops::$trait<T> for Number<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.push(Op::Binary(Binary::$op, self.value, other.beside(self)))
            }
        }
    )*};
}
operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

impl ops::Neg for Number<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self ^ -0.0
    }
}

impl ops::Shl<u8> for Number<'_> {
    type Output = Self;

    fn shl(self, bits: u8) -> Self {
        self.push(Op::Unary(Unary::ShiftLeft(bits), self.value))
    }
}

impl ops::Shr<u8> for Number<'_> {
    type Output = Self;

    fn shr(self, bits: u8) -> Self {
        self.push(Op::Unary(Unary::ShiftRight(bits), self.value))
    }
}
