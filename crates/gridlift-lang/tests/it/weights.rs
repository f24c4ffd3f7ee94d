use gridlift_lang::ir::{Binary, Expr, StatementKind};
use num_rational::BigRational;
use num_traits::{One, ToPrimitive, Zero};

use crate::equations;

/// The weights of `f.derivative`, from low to high.
fn lowered(derivative: &str, staggered: &str) -> Vec<f64> {
    let equations = equations(&format!(
        "grid x; f: Function; g: Function(staggered = [{staggered}]); g = f.{derivative};"
    ));
    let StatementKind::Assign { value, .. } = equations.before[0].kind else { panic!("not an assignment") };
    let exprs = &equations.exprs;
    let weight = |term| match exprs[term] {
        Expr::Binary(Binary::Mul, weight, _) => exprs.as_constant(weight).unwrap(),
        _ => 1.0,
    };
    let (mut sum, mut weights) = (exprs[value].operands()[0], Vec::new());
    while let Expr::Binary(Binary::Add, rest, term) = exprs[sum] {
        weights.insert(0, weight(term));
        sum = rest;
    }
    weights.insert(0, weight(sum));
    weights
}

/// The nonzero weights on points given in half cells, by Fornberg's recurrence in unbounded fractions.
fn fornberg(degree: usize, half_cells: impl Iterator<Item = i64>) -> Vec<f64> {
    let points: Vec<_> = half_cells.map(|point| BigRational::new(point.into(), 2.into())).collect();
    let weight = |own: &BigRational| {
        let mut derivatives = [BigRational::one(), BigRational::zero(), BigRational::zero()];
        for other in points.iter().filter(|other| *other != own) {
            for k in (0..=degree).rev() {
                let lower = &derivatives[k.saturating_sub(1)] * BigRational::from_integer(k.into());
                derivatives[k] = (lower - other * &derivatives[k]) / (own - other);
            }
        }
        derivatives[degree].to_f64().unwrap()
    };
    points.iter().map(weight).filter(|weight| *weight != 0.0).collect()
}

#[test]
fn textbook_weights() {
    assert_eq!(lowered("dx2(order = 4)", ""), [-1.0 / 12.0, 4.0 / 3.0, -2.5, 4.0 / 3.0, -1.0 / 12.0]);
    assert_eq!(lowered("dx(order = 4)", "x"), [1.0 / 24.0, -9.0 / 8.0, 9.0 / 8.0, -1.0 / 24.0]);
    assert_eq!(lowered("dx(order = 2, side = left)", ""), [0.5, -2.0, 1.5]);
}

#[test]
fn weights_are_exact_fractions_rounded_once_up_to_the_highest_order() {
    for order in [2, 6, 14, 32] {
        assert_eq!(lowered(&format!("dx(order = {order})"), "x"), fornberg(1, (1 - order..order).step_by(2)));
        for (name, degree) in [("dx", 1), ("dx2", 2)] {
            let weights = |options: &str| lowered(&format!("{name}(order = {order}, {options})"), "");
            let one_sided = (0..order + degree as i64).map(|point| 2 * point);
            assert_eq!(weights(""), fornberg(degree, (-order..=order).step_by(2)));
            assert_eq!(weights("side = right"), fornberg(degree, one_sided.clone()));
            assert_eq!(weights("side = left"), fornberg(degree, one_sided.rev().map(|point| -point)));
        }
    }
}
