//! Interval arithmetic on indices, which clears most accesses without visiting their entries.

use std::ops::RangeInclusive;

use gridlift_lang::ir::{Access, IndexId, IndexOp, Term};
use rustc_hash::FxHashMap;

use crate::Scope;
use crate::counters::Counters;

/// The least and the greatest value, or wider.
type Interval = (i64, i64);

/// Bounds indices over a box of counters that is not empty.
pub(crate) struct Bounds<'a> {
    scope: Scope<'a>,
    counters: Counters<'a>,
    /// Scanning a table is the only costly step, and many accesses may share one.
    tables: FxHashMap<&'a Access, Option<Interval>>,
}

impl<'a> Bounds<'a> {
    pub fn new(scope: Scope<'a>, counters: Counters<'a>) -> Self {
        Self { scope, counters, tables: FxHashMap::default() }
    }

    /// Whether `index` surely has a value everywhere, and one in `allowed`.
    pub fn proves(&mut self, index: IndexId, allowed: &RangeInclusive<i64>) -> bool {
        self.index(index).is_some_and(|(least, most)| allowed.contains(&least) && allowed.contains(&most))
    }

    /// `None` if the index may have no value somewhere.
    fn index(&mut self, index: IndexId) -> Option<Interval> {
        let index = &self.scope.equations.exprs[index];
        index.terms.iter().try_fold((index.constant, index.constant), |sum, (term, factor)| {
            let scaled = corners(IndexOp::Mul, self.term(term)?, (*factor, *factor))?;
            Some((sum.0.checked_add(scaled.0)?, sum.1.checked_add(scaled.1)?))
        })
    }

    fn term(&mut self, term: &'a Term) -> Option<Interval> {
        match term {
            Term::Var(var) => Some(self.counters.range(*var)).map(|range| (range.start, range.end - 1)),
            Term::Op(op, a, b) => operate(*op, self.index(*a)?, self.index(*b)?),
            Term::Table(access) if let Some(&known) = self.tables.get(access) => known,
            Term::Table(access) => {
                let found = self.table(access);
                self.tables.insert(access, found);
                found
            }
            Term::Len(_) | Term::Step | Term::Scalar(_) => {
                self.scope.term(term, &|_| 0).ok().map(|value| (value, value))
            }
        }
    }

    fn table(&mut self, access: &Access) -> Option<Interval> {
        let Scope { equations, geometry, values, .. } = self.scope;
        let within = equations[access.field].axes.iter().zip(&access.at).map(|(axis, &index)| {
            let ((least, most), stored) = (self.index(index)?, geometry.extent(equations, axis).ok()?);
            (stored.contains(&least) && stored.contains(&most))
                .then(|| least - stored.start..most - stored.start + 1)
        });
        Some(values.table_bounds(access.field, &within.collect::<Option<Vec<_>>>()?).into_inner())
    }
}

fn operate(op: IndexOp, a: Interval, b: Interval) -> Option<Interval> {
    match op {
        IndexOp::Div | IndexOp::Rem if b.0 <= 0 && b.1 >= 0 => None,
        IndexOp::Rem => match corners(IndexOp::Div, a, b)? {
            // Between two multiples of the divisor, the remainder only grows.
            (least, most) if least == most && b.0 == b.1 => corners(op, a, b),
            _ if b.0 > 0 => Some((0, b.1 - 1)),
            _ => Some((b.0 + 1, 0)),
        },
        _ => corners(op, a, b),
    }
}

/// Bounds an operation that is monotonic in each operand.
fn corners(op: IndexOp, a: Interval, b: Interval) -> Option<Interval> {
    let values = [op.apply(a.0, b.0)?, op.apply(a.0, b.1)?, op.apply(a.1, b.0)?, op.apply(a.1, b.1)?];
    values.into_iter().min().zip(values.into_iter().max())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operation_stays_within_its_bounds() {
        let intervals = || (-5..=5).flat_map(|least| (least..=5).map(move |most| (least, most)));
        for op in [IndexOp::Mul, IndexOp::Div, IndexOp::Rem, IndexOp::Min, IndexOp::Max] {
            for (a, b) in intervals().flat_map(|a| intervals().map(move |b| (a, b))) {
                let Some((least, most)) = operate(op, a, b) else { continue };
                for (x, y) in (a.0..=a.1).flat_map(|x| (b.0..=b.1).map(move |y| (x, y))) {
                    let inside = op.apply(x, y).is_some_and(|value| (least..=most).contains(&value));
                    assert!(inside, "{x} {op:?} {y} is outside {least}..={most}");
                }
            }
        }
    }
}
