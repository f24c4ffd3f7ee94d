//! The derivative of each operation. Both modes use the one table, since a product commutes.

use gridlift_lang::ir::{Access, Binary, Expr, ExprId, Exprs, Unary};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::algebra::Algebra;

/// The operands that `node` changes smoothly with, each with its position.
pub(crate) fn smooth_operands(node: &Expr) -> SmallVec<(usize, ExprId), 2> {
    let steps = match node {
        Expr::Unary(Unary::Floor | Unary::Sign, _) | Expr::Select(..) => 1,
        Expr::Binary(Binary::Less | Binary::LessEqual | Binary::Equal | Binary::NotEqual, ..) => 2,
        _ => 0,
    };
    node.operands().into_iter().enumerate().skip(steps).collect()
}

/// The entries that `root` changes smoothly with, in a fixed order.
pub(crate) fn smooth_reads(exprs: &Exprs, root: ExprId) -> Vec<Access> {
    let (mut reached, mut found) = (FxHashSet::from_iter([root]), Vec::new());
    for id in exprs.reachable([root]).into_iter().rev() {
        match &exprs[id] {
            _ if !reached.contains(&id) => {}
            Expr::Read(access) => found.push(access.clone()),
            node => reached.extend(smooth_operands(node).into_iter().map(|(_, operand)| operand)),
        }
    }
    found
}

/// Whether `node` yields one operand and ignores the other, which may then be NaN.
pub(crate) fn chooses(node: &Expr) -> bool {
    matches!(node, Expr::Select(..) | Expr::Binary(Binary::Min | Binary::Max, ..))
}

/// `change` times the derivative of the node `id` with respect to the operand at `position`.
///
/// At a kink it is the mean of the two sides. Where it would be infinite or undefined at zero, it is zero.
pub(crate) fn through(exprs: &mut Exprs, id: ExprId, position: usize, change: ExprId) -> ExprId {
    let (zero, first) = (exprs.constant(0.0), position == 0);
    match exprs[id] {
        Expr::Unary(op, a) => unary(exprs, op, id, a, change),
        Expr::Binary(Binary::Add | Binary::Accumulate, ..) => change,
        Expr::Binary(Binary::Sub | Binary::Rem, ..) if first => change,
        Expr::Binary(Binary::Sub, ..) => exprs.unary(Unary::Neg, change),
        Expr::Binary(Binary::Rem, a, b) => {
            let taken = exprs.binary(Binary::Sub, id, a);
            let quotient = exprs.over(taken, b);
            exprs.times(quotient, change)
        }
        Expr::Binary(Binary::Mul, a, b) => exprs.times(if first { b } else { a }, change),
        Expr::Binary(Binary::Div, _, b) if first => exprs.over(change, b),
        Expr::Binary(Binary::Div, a, b) => {
            // The slope of `1 / b` needs no second division.
            let slope =
                if exprs.as_constant(a) == Some(1.0) { exprs.times(id, id) } else { exprs.over(id, b) };
            let product = exprs.times(slope, change);
            exprs.unary(Unary::Neg, product)
        }
        Expr::Binary(Binary::Pow, base, exponent) if first => power(exprs, base, exponent, change),
        Expr::Binary(Binary::Pow, base, _) => {
            let logarithm = exprs.unary(Unary::Log, base);
            let slope = exprs.times(id, logarithm);
            let slope = exprs.only_if(base, slope);
            exprs.times(slope, change)
        }
        Expr::Binary(Binary::Atan2, y, x) => {
            let [yy, xx] = [y, x].map(|side| exprs.times(side, side));
            let (norm, other) = (exprs.plus(yy, xx), if first { x } else { exprs.unary(Unary::Neg, y) });
            let slope = exprs.over(other, norm);
            let slope = exprs.only_if(norm, slope);
            exprs.times(slope, change)
        }
        Expr::Binary(op @ (Binary::Min | Binary::Max), a, b) => {
            let (low, high) = if first == (op == Binary::Min) { (a, b) } else { (b, a) };
            let [wins, ties] = [Binary::Less, Binary::Equal].map(|test| exprs.binary(test, low, high));
            let half = exprs.scaled(0.5, change);
            let otherwise = exprs.only_if(ties, half);
            exprs.pruned(Expr::Select(wins, change, otherwise))
        }
        Expr::Select(condition, ..) if position == 1 => exprs.only_if(condition, change),
        Expr::Select(condition, ..) => exprs.pruned(Expr::Select(condition, zero, change)),
        ref other => unreachable!("{other:?} has no smooth operand outside a reduction"),
    }
}

fn unary(exprs: &mut Exprs, op: Unary, id: ExprId, a: ExprId, change: ExprId) -> ExprId {
    let slope = match op {
        Unary::Neg => return exprs.unary(Unary::Neg, change),
        Unary::Log => return exprs.over(change, a),
        Unary::Floor | Unary::Sign => exprs.constant(0.0),
        Unary::Abs => exprs.unary(Unary::Sign, a),
        Unary::Exp => id,
        Unary::Sin => exprs.unary(Unary::Cos, a),
        Unary::Cos => {
            let sine = exprs.unary(Unary::Sin, a);
            exprs.unary(Unary::Neg, sine)
        }
        Unary::Sqrt => {
            let half = exprs.constant(0.5);
            let slope = exprs.over(half, id);
            exprs.only_if(a, slope)
        }
        Unary::Tan | Unary::Tanh => {
            let (one, square) = (exprs.constant(1.0), exprs.times(id, id));
            exprs.binary(if op == Unary::Tan { Binary::Add } else { Binary::Sub }, one, square)
        }
    };
    exprs.times(slope, change)
}

fn power(exprs: &mut Exprs, base: ExprId, exponent: ExprId, change: ExprId) -> ExprId {
    let one = exprs.constant(1.0);
    let lower = exprs.binary(Binary::Sub, exponent, one);
    let power = exprs.binary(Binary::Pow, base, lower);
    let (slope, is_smooth) = (exprs.times(exponent, power), exprs.binary(Binary::LessEqual, one, exponent));
    let away_from_zero = exprs.only_if(base, slope);
    let slope = exprs.pruned(Expr::Select(is_smooth, slope, away_from_zero));
    exprs.times(slope, change)
}
