//! Transposes any other read: `f = g[x = table]` gives `g.adjoint[x = table] += f.adjoint`, summed over
//! the axes that the read lacks. Boundary rules, which apply only to reads, become arithmetic on the index.

use gridlift_domain::{fold, intersection};
use gridlift_lang::ir::{
    Access, AxisKind, Expr, ExprId, Exprs, FieldAxis, IndexId, IndexOp, Reduction, Rule, Term,
};

use super::Reverser;
use crate::algebra::{Algebra, axes_of, terms};
use crate::tree::{Context, Write};

impl Reverser {
    pub(super) fn scatter(&mut self, write: &Write, mut read: Access, mut value: ExprId) {
        let (mut context, own) = (write.context.clone(), axes_of(self.exprs(), read.at.iter().copied()));
        for position in 0..read.at.len() {
            value = self.bring_inside(&mut context, &mut read, position, value);
        }
        let exprs = self.exprs();
        if exprs.as_constant(value) != Some(0.0) {
            let lacking: Vec<_> = write.axes().into_iter().filter(|axis| !own.contains(axis)).collect();
            let value = exprs.reduced(Reduction::Sum, &lacking, value);
            self.deposit(&context, &read, value);
        }
    }

    /// Makes one index of `read` that of the stored entry, and gives `value` with that entry's weight.
    pub(super) fn bring_inside(
        &mut self,
        context: &mut Context,
        read: &mut Access,
        position: usize,
        value: ExprId,
    ) -> ExprId {
        let (along, index) = (self.shapes.equations[read.field].axes[position], read.at[position]);
        let (len, stored) = (self.shapes.whole(along.axis).end, self.shapes.extent(&along));
        let is_checked = self.shapes.equations[along.axis].kind != AxisKind::Grid
            || along.rules == [None; 2]
            || terms(self.exprs(), [index]).iter().any(|term| matches!(term, Term::Table(_)));
        if is_checked && stored == (0..len) {
            return value;
        }
        if let Some(index) = self.shapes.known(index) {
            let entry = fold(&along, len, index).filter(|(entry, _)| stored.contains(entry));
            read.at[position] = self.exprs().integer(entry.map_or(stored.start, |(entry, _)| entry));
            return self
                .exprs()
                .scaled(entry.map_or(0.0, |(_, negated)| if negated { -1.0 } else { 1.0 }), value);
        }
        if let Some((var, shift)) = self.exprs()[index].as_shift() {
            let bounds = self.shapes.bounds(context, var.axis).0;
            let inside = intersection(
                &bounds,
                &(stored.start.saturating_sub(shift)..stored.end.saturating_sub(shift)),
            );
            let is_dropped = |side: usize| matches!(along.rules[side], None | Some(Rule::Zero));
            let sides = [bounds.start.saturating_add(shift) >= 0, bounds.end.saturating_add(shift) <= len];
            if (0..2).all(|side| sides[side] || is_dropped(side)) {
                *context = self.shapes.within(context, (inside != bounds).then_some((var.axis, inside)));
                return value;
            }
        }
        let exprs = self.exprs();
        if stored.is_empty() {
            return exprs.constant(0.0);
        }
        let (index, value) = folded(exprs, &along, len, index, value);
        let [start, end] = [stored.start, stored.end].map(|bound| exprs.integer(bound));
        let is_stored = exprs.is_within(index, start, end);
        read.at[position] = clamped(exprs, index, stored.start, stored.end - 1);
        exprs.only_if(is_stored, value)
    }
}

fn clamped(exprs: &mut Exprs, index: IndexId, least: i64, most: i64) -> IndexId {
    let index = with_constant(exprs, IndexOp::Max, index, least);
    with_constant(exprs, IndexOp::Min, index, most)
}

fn with_constant(exprs: &mut Exprs, op: IndexOp, index: IndexId, constant: i64) -> IndexId {
    let constant = exprs.integer(constant);
    exprs.index_op(op, index, constant)
}

/// `constant + factor * index`.
fn affine(exprs: &mut Exprs, constant: i64, factor: i64, index: IndexId) -> IndexId {
    let constant = exprs.integer(constant);
    exprs.add_scaled(constant, factor, index)
}

/// `value`, negated where `flag` is one.
fn negated_if(exprs: &mut Exprs, flag: IndexId, value: ExprId) -> ExprId {
    let sign = affine(exprs, 1, -2, flag);
    let sign = exprs.add(Expr::Index(sign));
    exprs.times(sign, value)
}

/// What [`fold`] does, as index arithmetic. An index that reads zero stays outside.
fn folded(
    exprs: &mut Exprs,
    along: &FieldAxis,
    len: i64,
    mut index: IndexId,
    mut value: ExprId,
) -> (IndexId, ExprId) {
    let is_mirror = along.rules.map(|rule| matches!(rule, Some(Rule::Even | Rule::Odd)));
    // How far beyond the first entry outside the index lies, below the grid and above it.
    let beyond = |exprs: &mut Exprs, index| [affine(exprs, -1, -1, index), affine(exprs, -len, 1, index)];
    if is_mirror == [true; 2] && len > 1 {
        let period = 2 * (len - 1);
        let [below, above] = beyond(exprs, index).map(|distance| {
            let distance = with_constant(exprs, IndexOp::Max, distance, 0);
            with_constant(exprs, IndexOp::Div, distance, period)
        });
        let periods = exprs.add_scaled(above, -1, below);
        index = exprs.add_scaled(index, -period, periods);
        if along.rules[0] != along.rules[1] {
            let is_odd = with_constant(exprs, IndexOp::Rem, periods, 2);
            value = negated_if(exprs, is_odd, value);
        }
    }
    // From here, only a mirror can send it out on the other side, and only once.
    for _ in 0..1 + usize::from(is_mirror.contains(&true)) {
        let (from, distances) = (index, beyond(exprs, index));
        for ((rule, end), distance) in along.rules.into_iter().zip([0, len - 1]).zip(distances) {
            let image = match rule {
                None | Some(Rule::Zero) => continue,
                Some(Rule::Edge) => exprs.integer(end),
                Some(Rule::Periodic) => with_constant(exprs, IndexOp::Rem, from, len),
                Some(Rule::Even | Rule::Odd) => affine(exprs, 2 * end - i64::from(along.staggered), -1, from),
            };
            let distance = exprs.offset(distance, 1);
            let (is_outside, step) = (clamped(exprs, distance, 0, 1), exprs.add_scaled(image, -1, from));
            let step = exprs.index_op(IndexOp::Mul, is_outside, step);
            index = exprs.add_scaled(index, 1, step);
            if rule == Some(Rule::Odd) {
                value = negated_if(exprs, is_outside, value);
            }
        }
    }
    (index, value)
}
