//! The functions against the standard library's, through a scalar evaluator that flushes denormals.

use crate::{Binary, Builder, Compare, Op, Type, Unary, Value};

const TYPES: [Type; 2] = [Type::F32, Type::F64];

type Build = fn(&mut Builder, Value, Value) -> Value;
type Meaning = fn(f64, f64) -> f64;

macro_rules! evaluator {
    ($name:ident, $float:ty, $bits:ty) => {
        fn $name(ops: &[Op], arguments: [f64; 2]) -> f64 {
            let flush = |x: $float| if x.is_subnormal() { x * 0.0 } else { x };
            let mut values: Vec<$bits> = Vec::with_capacity(ops.len());
            for op in ops {
                let bits = |value: Value| values[value.index()];
                let float = |value| flush(<$float>::from_bits(bits(value)));
                let signed = |value, negate: bool| if negate { -float(value) } else { float(value) };
                let result = |x| flush(x).to_bits();
                values.push(match *op {
                    Op::Const(bits) => bits as $bits,
                    Op::Argument(slot) => (arguments[slot] as $float).to_bits(),
                    Op::Unary(Unary::Round, a) => result(float(a).round_ties_even()),
                    Op::Unary(Unary::ShiftLeft(count), a) => bits(a) << count,
                    Op::Unary(Unary::ShiftRight(count), a) => bits(a) >> count,
                    Op::Binary(op, a, b) => match op {
                        Binary::Add => result(float(a) + float(b)),
                        Binary::Sub => result(float(a) - float(b)),
                        Binary::Mul => result(float(a) * float(b)),
                        Binary::Div => result(float(a) / float(b)),
                        Binary::Min => bits(if float(a) < float(b) { a } else { b }),
                        Binary::Max => bits(if float(a) > float(b) { a } else { b }),
                        Binary::And => bits(a) & bits(b),
                        Binary::Or => bits(a) | bits(b),
                        Binary::Xor => bits(a) ^ bits(b),
                    },
                    Op::MulAdd { a, b, c, negate_product, negate_addend } => {
                        result(signed(a, negate_product).mul_add(float(b), signed(c, negate_addend)))
                    }
                    Op::Select { compare: Compare::Less, a, b, then, otherwise } => {
                        bits(if float(a) < float(b) { then } else { otherwise })
                    }
                    Op::Select { compare: Compare::Equal, a, b, then, otherwise } => {
                        bits(if float(a) == float(b) { then } else { otherwise })
                    }
                    op => unreachable!("no function uses {op:?}"),
                });
            }
            <$float>::from_bits(values[ops.len() - 1]).into()
        }
    };
}
evaluator!(evaluate_f32, f32, u32);
evaluator!(evaluate_f64, f64, u64);

fn ops(ty: Type, build: Build) -> Vec<Op> {
    let mut builder = Builder::new(Vec::new());
    let [a, b] = [0, 1].map(|slot| builder.push(Op::Argument(slot), ty));
    let result = build(&mut builder, a, b);
    builder.finish().ops[..=result.index()].to_vec()
}

/// The least normal number, the greatest number, and the distance from 1 to the next.
fn limits(ty: Type) -> [f64; 3] {
    match ty {
        Type::F32 => [f32::MIN_POSITIVE, f32::MAX, f32::EPSILON].map(f64::from),
        _ => [f64::MIN_POSITIVE, f64::MAX, f64::EPSILON],
    }
}

fn nearest(ty: Type, x: f64) -> f64 {
    if ty == Type::F32 { f64::from(x as f32) } else { x }
}

/// Asserts an error of at most `ulps` plus `slack(a)`. Zeros, infinities and NaN must match exactly.
fn check_with_slack(
    ty: Type,
    (name, build, meaning, ulps): Function,
    slack: impl Fn(f64) -> f64,
    cases: impl IntoIterator<Item = (f64, f64)>,
) {
    let ([least, _, epsilon], ops) = (limits(ty), ops(ty, build));
    for (a, b) in cases.into_iter().map(|(a, b)| (nearest(ty, a), nearest(ty, b))) {
        let found = if ty == Type::F32 { evaluate_f32(&ops, [a, b]) } else { evaluate_f64(&ops, [a, b]) };
        let (truth, rounded) = (meaning(a, b), nearest(ty, meaning(a, b)));
        let error = ((found - truth).abs() - slack(a)) / (truth.abs().log2().floor().exp2() * epsilon);
        let right = match rounded {
            _ if found.to_bits() == rounded.to_bits() => true,
            _ if rounded.is_nan() => found.is_nan(),
            _ if rounded == 0.0 || rounded.is_infinite() => false,
            _ => error <= ulps || (rounded.abs() <= least && found == 0.0),
        };
        assert!(right, "{ty:?} {name}({a:e}, {b:e}) is {found:e}, not {truth:e}: {error:.2} ulp");
    }
}

fn check(ty: Type, function: Function, cases: impl IntoIterator<Item = (f64, f64)>) {
    check_with_slack(ty, function, |_| 0.0, cases);
}

/// Pairs that fill a rectangle evenly, by an additive recurrence.
fn spread(a: [f64; 2], b: [f64; 2]) -> impl Iterator<Item = (f64, f64)> {
    let at = |[low, high]: [f64; 2], turns: f64| low + (high - low) * turns.fract();
    (1..4000)
        .map(f64::from)
        .map(move |n| (at(a, n * 0.754_877_666_246_692_7), at(b, n * 0.569_840_290_998_053_2)))
}

/// Pairs of either sign whose sizes spread over the powers of two from `1 / limit` to `limit`.
fn magnitudes(limit: f64) -> impl Iterator<Item = (f64, f64)> {
    let powers = [-limit.log2(), limit.log2()];
    let signs = [(1.0, 1.0), (-1.0, 1.0), (1.0, -1.0), (-1.0, -1.0)].into_iter().cycle();
    spread(powers, powers).zip(signs).map(|((a, b), signs)| (a.exp2() * signs.0, b.exp2() * signs.1))
}

/// A name, the operations, what they mean, and the ulps allowed.
type Function = (&'static str, Build, Meaning, f64);

const EXP: Function = ("exp", |k, a, _| k.exp(a), |a, _| a.exp(), 1.5);
const POW: Function = ("pow", Builder::pow, f64::powf, 2.0);
const REM: Function =
    ("rem", Builder::rem, |a, b| if a % b != 0.0 && (a < 0.0) != (b < 0.0) { a % b + b } else { a % b }, 0.0);
const EVERYWHERE: [Function; 10] = [
    ("neg", |k, a, _| k.neg(a), |a, _| -a, 0.0),
    ("abs", |k, a, _| k.abs(a), |a, _| a.abs(), 0.0),
    ("sign", |k, a, _| k.sign(a), |a, _| if a == 0.0 { a } else { a.signum() }, 0.0),
    ("min", Builder::min, |a, b| if a.is_nan() || a < b { a } else { b }, 0.0),
    ("max", Builder::max, |a, b| if a.is_nan() || a > b { a } else { b }, 0.0),
    ("log", |k, a, _| k.log(a), |a, _| a.ln(), 1.5),
    ("tanh", |k, a, _| k.tanh(a), |a, _| a.tanh(), 3.0),
    ("atan2", Builder::atan2, f64::atan2, 2.0),
    EXP,
    POW,
];
const CIRCULAR: [Function; 3] = [
    ("sin", |k, a, _| k.sin(a), |a, _| a.sin(), 2.0),
    ("cos", |k, a, _| k.cos(a), |a, _| a.cos(), 2.0),
    ("tan", |k, a, _| k.tan(a), |a, _| a.tan(), 4.0),
];

fn pairs(values: &[f64]) -> Vec<(f64, f64)> {
    let signed = || values.iter().flat_map(|&value| [value, -value]);
    signed().flat_map(|a| signed().map(move |b| (a, b))).collect()
}

#[test]
fn each_function_is_accurate_over_the_whole_range() {
    for ty in TYPES {
        let [least, greatest, _] = limits(ty);
        for function in EVERYWHERE {
            check(
                ty,
                function,
                spread([-3.0, 3.0], [-3.0, 3.0]).chain(magnitudes(1.0 / least)).chain(magnitudes(99.0)),
            );
        }
        check(ty, EXP, spread([least.ln() - 2.0, greatest.ln() + 2.0], [0.0; 2]));
        check(ty, EXP, spread([greatest.ln() - 1.0, greatest.ln() + 0.1], [0.0; 2]));
    }
}

#[test]
fn special_values_give_what_the_standard_library_does() {
    let ordinary = [0.0, 0.5, 1.0, 2.0, 2.5, 3.0, f64::INFINITY, f64::NAN];
    for ty in TYPES {
        let [least, greatest, epsilon] = limits(ty);
        let extreme = [&ordinary[..], &[least, greatest, 1.0 / epsilon + 1.0, 1.0 + epsilon]].concat();
        EVERYWHERE.into_iter().for_each(|function| check(ty, function, pairs(&extreme)));
        CIRCULAR.into_iter().chain([REM]).for_each(|function| check(ty, function, pairs(&ordinary)));
    }
}

#[test]
fn large_angles_are_accurate_and_huge_ones_bounded() {
    for (ty, limit, floor, slope) in [(Type::F32, 1e9, 1e-14, 1e-21), (Type::F64, 1e15, 1e-31, 1e-47)] {
        for function in CIRCULAR {
            let far = spread([-limit, limit], [0.0; 2]);
            check(ty, function, spread([-7.0, 7.0], [0.0; 2]).chain(magnitudes(limit)).chain(far));
        }
        for function in CIRCULAR.into_iter().take(2) {
            let zeros = magnitudes(limit / 2.0).map(|(k, _)| (k.round() * std::f64::consts::FRAC_PI_2, 0.0));
            check_with_slack(ty, function, |a| floor + slope * a.abs(), zeros);
            let ops = ops(ty, function.1);
            let evaluate = if ty == Type::F32 { evaluate_f32 } else { evaluate_f64 };
            assert!(magnitudes(limits(ty)[1]).all(|(a, b)| evaluate(&ops, [a, b]).abs() <= 1.0));
        }
    }
}

#[test]
fn a_cosine_beside_a_sine_costs_one_operation() {
    let both = ops(Type::F32, |k, a, _| [k.sin(a), k.cos(a)][1]);
    assert_eq!(both.len(), ops(Type::F32, |k, a, _| k.sin(a)).len() + 1);
}

#[test]
fn powers_are_accurate_up_to_overflow() {
    for ty in TYPES {
        let reach = limits(ty)[1].ln();
        check(ty, POW, spread([0.5, 2.0], [-reach, reach]).map(|(x, power)| (x, power / x.ln())));
    }
}

#[test]
fn small_whole_powers_are_exact() {
    for ty in TYPES {
        let cases = (-1000..=1000).flat_map(|x| (0..54).map(move |y| (f64::from(x), f64::from(y))));
        let fit = cases.filter(|&(x, y)| x.powf(y).abs() <= 2.0 / limits(ty)[2]);
        let roots = (1..2000).map(|root| (f64::from(root * root), 0.5));
        check(ty, ("pow", POW.1, POW.2, 0.0), fit.chain(roots));
    }
}

#[test]
fn remainders_are_exact() {
    for ty in TYPES {
        let whole = magnitudes(2f64.powi(63)).chain(spread([-99.0, 99.0], [-9.0, 9.0]));
        check(ty, REM, whole.map(|(a, b)| (a.round(), b.round())).chain(magnitudes(2f64.powi(31))));
    }
}
