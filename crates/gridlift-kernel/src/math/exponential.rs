//! `exp`, `log`, and what is built from them.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use super::number::Number;
use super::series::{economized, factorial};

/// What [`LN_2`] lacks of the true value.
const LN_2_TAIL: f64 = 2.319_046_813_846_299_6e-17;

/// `ln 2` in two parts, the first so short that its product with any exponent is exact.
fn ln_2(like: Number) -> (f64, f64) {
    let unit = like.epsilon() * (like.greatest_exponent() + 1.0);
    let head = (LN_2 / unit).round() * unit;
    (head, LN_2 - head + LN_2_TAIL)
}

/// An argument as `k ln 2 + r`, with `k` whole and `|r|` at most half of `ln 2`.
struct Reduced<'a> {
    k: Number<'a>,
    /// `k` as a biased exponent in the lowest bits.
    biased: Number<'a>,
    /// `r`, but for the second part of `ln 2`. It is exact.
    head: Number<'a>,
}

impl<'a> Reduced<'a> {
    /// `x` must be within the exponent's range.
    fn within_range(x: Number<'a>) -> Self {
        let magic = x.magic() + x.greatest_exponent();
        let biased = x.mul_add(LOG2_E, magic);
        let k = biased - magic;
        Self { k, biased, head: x.minus_product(k, ln_2(x).0) }
    }

    fn new(x: Number<'a>) -> Self {
        let greatest = x.greatest_exponent();
        Self::within_range(x.at_least(-greatest * LN_2).at_most((greatest + 1.25) * LN_2))
    }

    fn r(&self) -> Number<'a> {
        self.head.minus_product(self.k, ln_2(self.k).1)
    }

    /// `value * 2^k`. The greatest `k` has no float of its own, so it takes a doubling as well.
    fn scale(&self, value: Number<'a>) -> Number<'a> {
        let capped = self.biased.at_most(value.magic() + 2.0 * value.greatest_exponent());
        let scaled = value * (capped << value.mantissa_bits());
        scaled.mul_add(self.biased - capped, scaled)
    }
}

/// `(e^r - 1 - r) / r^2`, good for an error of `ulps` in `e^r`.
fn exp_curve(r: Number, ulps: f64) -> Number {
    let reach = 0.347;
    r.polynomial(&economized(
        |n| 1.0 / factorial(n + 2),
        -reach..=reach,
        ulps * r.epsilon() / 2.0 / (reach * reach),
    ))
}

pub(super) fn exp(x: Number) -> Number {
    let reduced = Reduced::new(x);
    let r = reduced.r();
    reduced.scale(exp_curve(r, 0.25).mul_add(r, 1.0).mul_add(r, 1.0))
}

pub(super) fn tanh(x: Number) -> Number {
    // With `m = e^(2|x|) - 1` it is `m / (m + 2)`, which is 1 long before `m` overflows.
    let reduced = Reduced::within_range((x.abs() * 2.0).at_most(40.0));
    let (r, power) = (reduced.r(), reduced.biased << x.mantissa_bits());
    let m = power.mul_add(exp_curve(r, 0.125).mul_add(r * r, r), power - 1.0);
    (m / (m + 2.0)) | x.sign_bit()
}

/// A positive `x` as `(e, m)`, where `x = 2^e * m` and `m` is within a factor `√2` of 1.
fn split(x: Number) -> (Number, Number) {
    let (bits, whole) = (x.mantissa_bits(), 1.0 / x.epsilon());
    let e = ((x >> bits) | whole) - (whole + x.greatest_exponent());
    let m = x.low_bits(bits) | 1.0;
    let high = m.above(SQRT_2);
    (high.choose(e + 1.0, e), high.choose(m * 0.5, m))
}

/// With `s = (m - 1) / (m + 1)` and `z = s^2`, `ln m` is `s * Σ 2 z^n / (2n + 1)`.
/// This is that sum from its term `first` on, over `z^first`, good for a relative error of `ulps`.
fn log_series(z: Number, first: usize, ulps: f64) -> Number {
    let reach = 0.0295f64;
    let tolerance = ulps * z.epsilon() / reach.powi(first as i32);
    z.polynomial(&economized(|n| 2.0 / (2 * (n + first) + 1) as f64, 0.0..=reach, tolerance))
}

/// `ordinary` where `x` is positive and finite, and else what the logarithm is there.
fn log_limits<'a>(x: Number<'a>, ordinary: Number<'a>) -> Number<'a> {
    let not_positive = x.equals(0.0).choose(f64::NEG_INFINITY, f64::NAN);
    x.above(0.0).choose(x.below(f64::INFINITY).choose(ordinary, x), not_positive)
}

pub(super) fn log(x: Number) -> Number {
    let ((e, m), (ln_2, ln_2_tail)) = (split(x), ln_2(x));
    let f = m - 1.0;
    let s = f / (m + 1.0);
    let z = s * s;
    // `2s` is `f - s * f`, which leaves the rounding of `s` only in a small correction.
    let correction = (e * ln_2_tail).minus_product(s, f.minus_product(z, log_series(z, 1, 0.25)));
    log_limits(x, e.mul_add(ln_2, f + correction))
}

/// `ln x` as a sum of two floats, with enough extra bits for the greatest power that is finite.
fn wide_log(x: Number) -> (Number, Number) {
    let ((e, m), (ln_2, ln_2_tail)) = (split(x), ln_2(x));
    let (f, (divisor, divisor_tail)) = (m - 1.0, x.constant(1.0).exact_sum(m));
    let inverse = x.constant(1.0) / divisor;
    let s = f * inverse;
    let s_tail = f.minus_product(s, divisor).minus_product(s, divisor_tail) * inverse;

    let (z, z_tail) = s.exact_product(s);
    let (cube, cube_tail) = z.exact_product(s);
    let two_thirds = x.nearest(2.0 / 3.0);
    let (second, second_tail) = cube.exact_product(two_thirds);
    let higher =
        log_series(z, 2, 0.25 / x.greatest_exponent()).mul_add(z, two_thirds.mul_add(-3.0, 2.0) / 3.0);
    let tail = z_tail.mul_add(s, cube_tail).mul_add(two_thirds, second_tail);
    // The series' slope is `2 / (1 - z)`.
    let tail = s_tail.mul_add(z.polynomial(&[2.0; 3]), cube.mul_add(higher, tail));

    let (sum, lost) = (e * ln_2).exact_sum(s + s);
    let (sum, lost_again) = sum.exact_sum(second);
    let (head, tail) = sum.exact_sum(e.mul_add(ln_2_tail, lost + lost_again + tail));
    (log_limits(x, head), tail)
}

/// `e^(x + tail)`, so close before its last rounding that a result which is a float comes out exactly.
fn wide_exp<'a>(x: Number<'a>, tail: Number<'a>) -> Number<'a> {
    let reduced = Reduced::new(x);
    let tail = tail.minus_product(reduced.k, ln_2(x).1);
    let r = reduced.head + tail;
    let (sum, lost) = x.constant(1.0).exact_sum(reduced.head);
    reduced.scale(sum + exp_curve(r, 0.05).mul_add(r * r, tail + lost))
}

pub(super) fn pow<'a>(x: Number<'a>, y: Number<'a>) -> Number<'a> {
    let (log, log_tail) = wide_log(x.abs());
    let (power, lost) = y.exact_product(log);
    // Far beyond the range of the result, the tail may be huge or NaN.
    let tail = power.abs().below(x.greatest_exponent()).choose(y.mul_add(log_tail, lost), 0.0);
    let size = y.equals(0.0).choose(1.0, x.abs().equals(1.0).choose(1.0, wide_exp(power, tail)));

    let half = y * 0.5;
    let signed = (half - half.round()).abs().equals(0.5).choose(size | x.sign_bit(), size);
    let finite_and_negative = x.mul_add(0.0, x).below(0.0);
    finite_and_negative.choose(y.round().equals(y).choose(signed, f64::NAN), signed)
}
