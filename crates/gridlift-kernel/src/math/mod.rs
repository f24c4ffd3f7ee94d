//! The maths functions, written once in kernel operations for both float types and every back end.
//!
//! Each treats NaN, infinities and zeros as Rust's function does, and may treat a denormal as zero.

mod exponential;
mod number;
mod series;
#[cfg(test)]
mod tests;
mod trigonometric;

use number::Number;

use crate::{Builder, Type, Value};

impl Builder {
    /// `-a`.
    pub fn neg(&mut self, a: Value) -> Value {
        self.formula([a], |[a]| -a)
    }

    /// `|a|`.
    pub fn abs(&mut self, a: Value) -> Value {
        self.formula([a], |[a]| a.abs())
    }

    /// 1 or -1; zero and NaN stay as they are.
    pub fn sign(&mut self, a: Value) -> Value {
        self.formula([a], |[a]| a.abs().above(0.0).choose(a.sign_bit() | 1.0, a))
    }

    /// The lesser, or NaN if either is.
    pub fn min(&mut self, a: Value, b: Value) -> Value {
        self.formula([a, b], |[a, b]| a.equals(a).choose(b.at_most(a), a))
    }

    /// The greater, or NaN if either is.
    pub fn max(&mut self, a: Value, b: Value) -> Value {
        self.formula([a, b], |[a, b]| a.equals(a).choose(b.at_least(a), a))
    }

    /// The remainder with the sign of `b`. It is exact while `|a / b|` is below 2^64; far beyond, it is 0.
    pub fn rem(&mut self, a: Value, b: Value) -> Value {
        self.formula([a, b], |[a, b]| remainder(a, b))
    }

    /// `e^a`, within 1.5 ulp.
    pub fn exp(&mut self, a: Value) -> Value {
        self.formula([a], |[a]| exponential::exp(a))
    }

    /// The natural logarithm, within 1.5 ulp.
    pub fn log(&mut self, a: Value) -> Value {
        self.formula([a], |[a]| exponential::log(a))
    }

    /// `a^b`, within 2 ulp, and exact where `a`, `b` and the result are small whole numbers.
    pub fn pow(&mut self, a: Value, b: Value) -> Value {
        self.formula([a, b], |[a, b]| exponential::pow(a, b))
    }

    /// The hyperbolic tangent, within 3 ulp.
    pub fn tanh(&mut self, a: Value) -> Value {
        self.formula([a], |[a]| exponential::tanh(a))
    }

    /// The sine, within 2 ulp up to 1e9 in f32 and 1e15 in f64, and never beyond ±1. Near its zeros
    /// an absolute error matters too: `1e-14 + 1e-21 |a|` in f32, and `1e-31 + 1e-47 |a|` in f64.
    pub fn sin(&mut self, a: Value) -> Value {
        self.formula([a], |[a]| trigonometric::sin(a))
    }

    /// The cosine, as accurate as [`Self::sin`], with which it shares nearly all its operations.
    pub fn cos(&mut self, a: Value) -> Value {
        self.formula([a], |[a]| trigonometric::cos(a))
    }

    /// The tangent: [`Self::sin`] over [`Self::cos`], within 4 ulp away from their zeros.
    pub fn tan(&mut self, a: Value) -> Value {
        self.formula([a], |[a]| trigonometric::tan(a))
    }

    /// The angle of the point `(b, a)`, within 2 ulp.
    pub fn atan2(&mut self, a: Value, b: Value) -> Value {
        self.formula([a, b], |[a, b]| trigonometric::atan2(a, b))
    }
}

fn remainder<'a>(a: Number<'a>, b: Number<'a>) -> Number<'a> {
    // Each round is exact, and takes a whole mantissa off the quotient.
    let rounds = if a.ty() == Type::F32 { 3 } else { 2 };
    let rest = (0..rounds).fold(a, |rest, _| rest.minus_product((rest / b).round(), b));
    let rest = a.abs().below(b.abs()).choose(a, rest);
    // Zero with the sign of `a`, or NaN where there is no remainder.
    let nothing = a * 0.0 / b.abs();
    let rest = rest.abs().below(b.abs()).choose(rest, 0.0);
    rest.equals(0.0).choose(nothing, (rest ^ b.sign_bit()).below(0.0).choose(rest + b, rest))
}
