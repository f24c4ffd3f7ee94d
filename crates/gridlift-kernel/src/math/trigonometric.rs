//! `sin`, `cos`, `tan` and `atan2`.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, TAU};

use super::number::Number;
use super::series::{alternating, economized, factorial};

/// What [`FRAC_PI_2`] lacks of the true value, in two more parts.
const FRAC_PI_2_TAIL: [f64; 2] = [6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];
/// A little more than an eighth of a turn.
const REACH: f64 = 0.79;

/// A quarter turn as a sum of three floats of the type of `like`.
fn quarter_turn(like: Number) -> [f64; 3] {
    let first = like.nearest(FRAC_PI_2);
    let second = like.nearest(FRAC_PI_2 - first + FRAC_PI_2_TAIL[0]);
    [first, second, FRAC_PI_2 - first - second + FRAC_PI_2_TAIL[0] + FRAC_PI_2_TAIL[1]]
}

/// `x` as `k` quarter turns plus `r`. It gives `r`, and a float whose two highest bits are `k % 4`.
fn reduce(x: Number) -> (Number, Number) {
    let [first, second, third] = quarter_turn(x);
    // Whole turns go first. Their count may be too large to be the nearest, but it is a whole number.
    let turns = (x * (1.0 / TAU)).round();
    let (product, product_tail) = turns.exact_product(-4.0 * second);
    let (head, lost) = x.minus_product(turns, 4.0 * first).exact_sum(product);
    let tail = (lost + product_tail).minus_product(turns, 4.0 * third);

    let biased = head.mul_add(FRAC_2_PI, x.magic());
    let k = biased - x.magic();
    let r = head.minus_product(k, first) + tail.minus_product(k, second);
    (r.at_least(-REACH).at_most(REACH), biased << (8 * x.ty().bytes() as u8 - 2))
}

/// The sine and the cosine of `x` or of `x + π`, and the sign bit that says which.
fn half_circle(x: Number) -> (Number, Number, Number) {
    let (r, quadrant) = reduce(x);
    let (z, reach) = (r * r, REACH * REACH);
    let series = |first: usize, power: i32| {
        let term = |n| -alternating(n + first / 2 + 1) / factorial(2 * n + first);
        z.polynomial(&economized(term, 0.0..=reach, x.epsilon() / 8.0 / reach.powi(power)))
    };
    let sine = series(3, 1).mul_add(z * r, r);
    let cosine = series(4, 2).mul_add(z, -0.5).mul_add(z, 1.0);
    let even = quadrant.equals(0.0);
    // The reduction loses the sign of a zero.
    (x.equals(0.0).choose(x, even.choose(sine, cosine)), even.choose(cosine, -sine), quadrant.sign_bit())
}

pub(super) fn sin(x: Number) -> Number {
    let (sine, _, sign) = half_circle(x);
    sine ^ sign
}

pub(super) fn cos(x: Number) -> Number {
    let (_, cosine, sign) = half_circle(x);
    cosine ^ sign
}

pub(super) fn tan(x: Number) -> Number {
    let (sine, cosine, _) = half_circle(x);
    sine / cosine
}

pub(super) fn atan2<'a>(y: Number<'a>, x: Number<'a>) -> Number<'a> {
    let (across, up) = (x.abs(), y.abs());
    let steep = across.below(up);
    let slope = steep.choose(across, up) / steep.choose(up, across);
    let slope = across.equals(up).choose(up.equals(0.0).choose(0.0, 1.0), slope);

    // The angle is a whole number of eighth turns, plus or minus the arctangent of a small `t`.
    // Switching just above `tan(1/2)` keeps the roundings in `t` from angles below 1/2, whose ulp is finer.
    let diagonal = slope.above(0.55);
    let (eighths, t) = (diagonal.choose(1.0, 0.0), diagonal.choose((slope - 1.0) / (slope + 1.0), slope));
    let z = t * t;
    let series = economized(|n| -alternating(n) / (2 * n + 3) as f64, 0.0..=0.55 * 0.55, x.epsilon() / 2.0);
    let angle = z.polynomial(&series).mul_add(z * t, t);

    let (eighths, angle) = (steep.choose(x.constant(2.0) - eighths, eighths), steep.choose(-angle, angle));
    let eighths = (x.sign_bit() | 1.0).below(0.0).choose(x.constant(4.0) - eighths, eighths);
    let [first, second, _] = quarter_turn(x);
    eighths.mul_add(first / 2.0, eighths.mul_add(second / 2.0, angle ^ x.sign_bit())) | y.sign_bit()
}
