//! The counters that an index depends on, and walks over their values.

use std::ops::Range;

use gridlift_lang::ir::{Exprs, IndexId, Term, Var};
use smallvec::SmallVec;

pub(crate) type Vars = SmallVec<Var, 4>;

/// The values that counters take.
#[derive(Clone, Copy)]
pub(crate) struct Counters<'a> {
    /// For each axis, the range of the statement's or the sweep's own counter.
    pub own: &'a [Range<i64>],
    /// For each axis, the range of a reduction's counter. It differs only around points.
    pub bound: &'a [Range<i64>],
}

impl Counters<'_> {
    pub fn range(&self, var: Var) -> Range<i64> {
        if var.depth == 0 { &self.own[var.axis.0] } else { &self.bound[var.axis.0] }.clone()
    }

    pub fn ranges(&self, vars: &[Var]) -> SmallVec<Range<i64>, 4> {
        vars.iter().map(|&var| self.range(var)).collect()
    }
}

/// The counters in `indices`, each once.
pub(crate) fn vars_of(exprs: &Exprs, indices: impl IntoIterator<Item = IndexId>) -> Vars {
    let mut vars = Vars::new();
    for index in indices {
        exprs.visit_terms(index, &mut |term| match term {
            Term::Var(var) if !vars.contains(var) => vars.push(*var),
            _ => {}
        });
    }
    vars
}

/// Looks counters up, given that `vars` stand `at` these values.
pub(crate) fn lookup<'a>(vars: &'a [Var], at: &'a [i64]) -> impl Fn(Var) -> i64 + 'a {
    |var| at[vars.iter().position(|&known| known == var).expect("every counter has a value")]
}

/// Visits every index of a box, the last axis fastest, until a visit fails. A box of no axes has one.
#[inline]
pub fn for_each_index<E>(
    ranges: &[Range<i64>],
    mut visit: impl FnMut(&[i64]) -> Result<(), E>,
) -> Result<(), E> {
    if ranges.iter().any(Range::is_empty) {
        return Ok(());
    }
    let mut at: SmallVec<i64, 4> = ranges.iter().map(|range| range.start).collect();
    let at = at.as_mut_slice();
    'indices: loop {
        visit(at)?;
        for (counter, range) in at.iter_mut().zip(ranges).rev() {
            *counter += 1;
            if *counter < range.end {
                continue 'indices;
            }
            *counter = range.start;
        }
        return Ok(());
    }
}
