//! Finds two writes of one entry by a single assignment.
//!
//! A counter is *pinned* if the entry written tells its value. When all are, no two writes meet.

use gridlift_lang::ir::{Access, AxisId, IndexId, IndexOp, Term, Var};
use gridlift_lang::{Diagnostic, Span};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::counters::{Counters, Vars, lookup, vars_of};
use crate::{Scope, for_each_index};

impl Scope<'_> {
    /// Checks a `target` whose indices are known to be in range.
    pub(crate) fn check_collisions(
        &self,
        target: &Access,
        free: &[AxisId],
        span: Span,
    ) -> Result<(), Diagnostic> {
        let mut loose: Vars =
            free.iter().filter(|&&axis| self.reach(axis) > 0).map(|&axis| Var::free(axis)).collect();
        let told = self.told_by(target);
        while let Some(pinned) = told.iter().find_map(|&index| self.pinned_by(index, &loose)) {
            loose.retain(|var| !pinned.contains(var));
        }
        if loose.is_empty() { Ok(()) } else { self.try_every_write(target, &loose, span) }
    }

    /// The distance from the first to the last index of `axis`'s current range.
    fn reach(&self, axis: AxisId) -> u128 {
        (self.ranges[axis.0].end - self.ranges[axis.0].start - 1) as u128
    }

    /// The indices whose values the entry tells: its own, and `a` where it has `a / n` and `a % n`.
    fn told_by(&self, target: &Access) -> SmallVec<IndexId, 4> {
        let exprs = &self.equations.exprs;
        let parts = |wanted| {
            target.at.iter().filter_map(move |&index| match exprs[index].terms[..] {
                [(Term::Op(op, a, n), _)] if op == wanted && vars_of(exprs, [n]).is_empty() => Some((a, n)),
                _ => None,
            })
        };
        let split = parts(IndexOp::Div).filter(|quotient| parts(IndexOp::Rem).any(|rest| rest == *quotient));
        target.at.iter().copied().chain(split.map(|(whole, _)| whole)).collect()
    }

    /// The `loose` counters in `index`, if it has any and they are the digits of a mixed-radix number.
    fn pinned_by(&self, index: IndexId, loose: &[Var]) -> Option<Vars> {
        let mut digits = SmallVec::<(u128, Var), 4>::new();
        self.collect_digits(index, 1, loose, &mut digits)?;
        digits.sort_unstable();
        digits.iter().try_fold(0u128, |below, &(weight, var)| {
            (weight > below).then(|| below.saturating_add(weight.saturating_mul(self.reach(var.axis))))
        })?;
        (!digits.is_empty()).then(|| digits.iter().map(|&(_, var)| var).collect())
    }

    /// Lists each loose counter of `scale * index` with the size of its factor, if it is linear in them.
    fn collect_digits(
        &self,
        index: IndexId,
        scale: u128,
        loose: &[Var],
        digits: &mut SmallVec<(u128, Var), 4>,
    ) -> Option<()> {
        let exprs = &self.equations.exprs;
        let known = |index| vars_of(exprs, [index]).is_empty().then(|| self.evaluate(index, &|_| 0).ok())?;
        for (term, factor) in &exprs[index].terms {
            let scale = scale.checked_mul(factor.unsigned_abs().into())?;
            match *term {
                Term::Var(var) if digits.iter().any(|&(_, seen)| seen == var) => return None,
                Term::Var(var) if loose.contains(&var) => digits.push((scale, var)),
                Term::Op(IndexOp::Mul, a, b)
                    if let Some((n, rest)) = known(a).zip(Some(b)).or(known(b).zip(Some(a))) =>
                {
                    self.collect_digits(rest, scale.checked_mul(n.unsigned_abs().into())?, loose, digits)?;
                }
                Term::Op(_, a, b) if self.moves([a, b], loose) => return None,
                Term::Table(ref access) if self.moves(access.indices(), loose) => return None,
                _ => {}
            }
        }
        Some(())
    }

    fn moves(&self, indices: impl IntoIterator<Item = IndexId>, loose: &[Var]) -> bool {
        vars_of(&self.equations.exprs, indices).iter().any(|var| loose.contains(var))
    }

    /// Writes can meet only where their other counters agree, so each setting of those starts afresh.
    fn try_every_write(&self, target: &Access, loose: &[Var], span: Span) -> Result<(), Diagnostic> {
        let field = &self.equations[target.field];
        let moving: Vec<_> =
            field.axes.iter().zip(&target.at).filter(|&(_, &at)| self.moves([at], loose)).collect();
        let mut vars = vars_of(&self.equations.exprs, moving.iter().map(|&(_, &index)| index));
        vars.retain(|var| !loose.contains(var));
        let held = vars.len();
        vars.extend(loose);
        let ranges = Counters { own: self.ranges, bound: self.ranges }.ranges(&vars);
        let mut written = FxHashSet::default();
        for_each_index(&ranges, |at| {
            if at.iter().zip(&ranges).skip(held).all(|(&value, range)| value == range.start) {
                written.clear();
            }
            let counter = lookup(&vars, at);
            let entry = moving.iter().map(|&(_, &index)| self.index_at(index, &counter, span));
            let entry = entry.collect::<Result<SmallVec<i64, 2>, _>>()?;
            let Some(entry) = written.replace(entry) else { return Ok(()) };
            let name = |axis: AxisId, value: i64| format!("{} = {value}", self.equations[axis].name);
            let entry: Vec<_> =
                moving.iter().zip(entry).map(|((axis, _), index)| name(axis.axis, index)).collect();
            let again: Vec<_> = loose.iter().map(|&var| name(var.axis, counter(var))).collect();
            let (field, entry, again) = (&field.name, entry.join(", "), again.join(", "));
            Err(Diagnostic::new(
                span,
                format!("`{field}[{entry}]` is written twice, the second time from {again}"),
            )
            .help("use `+=` to accumulate, or an `on` block that leaves one write for each entry"))
        })
    }
}
