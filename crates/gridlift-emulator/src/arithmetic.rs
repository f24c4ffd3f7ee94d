//! The instructions whose result depends on their operands alone, as the PTX ISA defines them.

/// From the bits of up to three operands to those of the result, if it is defined.
pub(crate) type Operation = fn(u64, u64, u64) -> Option<u64>;

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn double(bits: u64) -> f64 {
    f64::from_bits(bits)
}

/// A card gives one NaN for all, so nothing may rely on a payload.
fn of_single(value: f32) -> Option<u64> {
    Some(if value.is_nan() { 0x7fff_ffff } else { value.to_bits().into() })
}

fn of_double(value: f64) -> Option<u64> {
    Some(value.to_bits())
}

fn low(bits: u64) -> Option<u64> {
    Some(bits & 0xffff_ffff)
}

macro_rules! floats {
    ($name:expr, $ty:literal, $from:ident, $to:ident, $float:ty) => {
        match $name {
            concat!("add.rn.", $ty) => return Some(|a, b, _| $to($from(a) + $from(b))),
            concat!("sub.rn.", $ty) => return Some(|a, b, _| $to($from(a) - $from(b))),
            concat!("mul.rn.", $ty) => return Some(|a, b, _| $to($from(a) * $from(b))),
            concat!("div.rn.", $ty) => return Some(|a, b, _| $to($from(a) / $from(b))),
            concat!("fma.rn.", $ty) => return Some(|a, b, c| $to($from(a).mul_add($from(b), $from(c)))),
            concat!("sqrt.rn.", $ty) => return Some(|a, _, _| $to($from(a).sqrt())),
            concat!("neg.", $ty) => return Some(|a, _, _| $to(-$from(a))),
            concat!("cvt.rmi.", $ty, ".", $ty) => return Some(|a, _, _| $to($from(a).floor())),
            concat!("cvt.rni.", $ty, ".", $ty) => return Some(|a, _, _| $to($from(a).round_ties_even())),
            concat!("cvt.rn.", $ty, ".s64") => return Some(|a, _, _| $to(a as i64 as $float)),
            concat!("cvt.rzi.s64.", $ty) => {
                return Some(|a, _, _| {
                    Some(if $from(a).is_nan() { 1 << 63 } else { $from(a) as i64 as u64 })
                });
            }
            concat!("setp.lt.", $ty) => return Some(|a, b, _| Some(($from(a) < $from(b)).into())),
            concat!("setp.le.", $ty) => return Some(|a, b, _| Some(($from(a) <= $from(b)).into())),
            concat!("setp.eq.", $ty) => return Some(|a, b, _| Some(($from(a) == $from(b)).into())),
            concat!("setp.neu.", $ty) => return Some(|a, b, _| Some(($from(a) != $from(b)).into())),
            _ => {}
        }
    };
}

pub(crate) fn operation(name: &str) -> Option<Operation> {
    floats!(name, "f32", single, of_single, f32);
    floats!(name, "f64", double, of_double, f64);
    Some(match name {
        "cvt.f64.f32" => |a, _, _| of_double(single(a).into()),
        "cvt.rn.f32.f64" => |a, _, _| of_single(double(a) as f32),
        "mov.b64" | "cvta.to.global.u64" => |a, _, _| Some(a),
        "mov.b32" | "mov.u32" | "cvt.u64.u32" | "cvt.u32.u64" => |a, _, _| low(a),
        "and.b64" | "and.b32" | "and.pred" => |a, b, _| Some(a & b),
        "or.b64" | "or.b32" => |a, b, _| Some(a | b),
        "xor.b64" | "xor.b32" => |a, b, _| Some(a ^ b),
        "not.pred" => |a, _, _| Some(a ^ 1),
        "shl.b32" => |a, b, _| low(a.unbounded_shl(b as u32)),
        "shl.b64" => |a, b, _| Some(a.unbounded_shl(b as u32)),
        "shr.b32" | "shr.b64" => |a, b, _| Some(a.unbounded_shr(b as u32)),
        "shr.s64" => |a, b, _| Some((a as i64).unbounded_shr(b as u32) as u64),
        "add.s32" => |a, b, _| low(a.wrapping_add(b)),
        "add.s64" => |a, b, _| Some(a.wrapping_add(b)),
        "sub.s64" => |a, b, _| Some(a.wrapping_sub(b)),
        "mul.lo.s64" => |a, b, _| Some(a.wrapping_mul(b)),
        "mad.lo.s32" => |a, b, c| low(a.wrapping_mul(b).wrapping_add(c)),
        "mad.lo.s64" => |a, b, c| Some(a.wrapping_mul(b).wrapping_add(c)),
        "div.s64" => |a, b, _| (a as i64).checked_div(b as i64).map(|quotient| quotient as u64),
        "div.u64" => |a, b, _| a.checked_div(b),
        "rem.u32" => |a, b, _| a.checked_rem(b),
        "min.s64" => |a, b, _| Some((a as i64).min(b as i64) as u64),
        "max.s64" => |a, b, _| Some((a as i64).max(b as i64) as u64),
        "setp.lt.s64" => |a, b, _| Some(((a as i64) < b as i64).into()),
        "setp.le.s64" => |a, b, _| Some((a as i64 <= b as i64).into()),
        "setp.le.u64" => |a, b, _| Some((a <= b).into()),
        "setp.eq.s64" => |a, b, _| Some((a == b).into()),
        "setp.ne.s64" => |a, b, _| Some((a != b).into()),
        _ => return None,
    })
}
