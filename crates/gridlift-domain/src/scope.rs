//! The values of indices, ranges and counts at one moment of a run.

use std::convert::Infallible;
use std::ops::{Range, RangeInclusive};

use gridlift_lang::ir::{
    Access, AxisId, Equations, FieldId, IndexId, IndexOp, IndexRange, Statement, Term, Var,
};
use gridlift_lang::{Diagnostic, Span};
use smallvec::SmallVec;

use crate::boundary::readable;
use crate::boxes::intersection;
use crate::{Geometry, fold, for_each_index};

/// The data that indices depend on.
pub trait Values {
    /// The present value of a `Scalar`.
    fn scalar(&self, field: FieldId) -> f64;

    /// An entry of a table. `at` lies within the stored array and counts from its start.
    fn table(&self, field: FieldId, at: &[i64]) -> i64;

    /// Bounds on a table's entries in a box that is not empty. They need not be tight, so a caller
    /// that remembers the whole table's may give those.
    fn table_bounds(&self, field: FieldId, within: &[Range<i64>]) -> RangeInclusive<i64> {
        let (mut least, mut most) = (i64::MAX, i64::MIN);
        let Ok(()) = for_each_index::<Infallible>(within, |at| {
            let entry = self.table(field, at);
            (least, most) = (least.min(entry), most.max(entry));
            Ok(())
        });
        least..=most
    }
}

/// One moment of a run.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// The program.
    pub equations: &'a Equations,
    /// Its axes.
    pub geometry: &'a Geometry,
    /// The value of `t`.
    pub step: i64,
    /// The current range of each axis. One that a sweep has fixed at `i` has `i..i + 1`.
    pub ranges: &'a [Range<i64>],
    /// The `Scalar`s and tables.
    pub values: &'a dyn Values,
}

/// Why an index has no value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    NotWhole(FieldId),
    ZeroDivisor,
    Overflow,
    OutsideTable { table: FieldId, position: usize, index: i64 },
}

impl Scope<'_> {
    /// The value of an index whose only counters are those of sweeps.
    pub fn index(&self, index: IndexId, span: Span) -> Result<i64, Diagnostic> {
        self.index_at(index, &|var| self.ranges[var.axis.0].start, span)
    }

    /// The value of an index, given those of its counters.
    #[inline]
    pub fn index_at(
        &self,
        index: IndexId,
        counter: &impl Fn(Var) -> i64,
        span: Span,
    ) -> Result<i64, Diagnostic> {
        self.evaluate(index, counter).map_err(|fault| self.explain(fault, span))
    }

    /// An entry of a table, given the values of the counters in `access`.
    pub fn table_at(
        &self,
        access: &Access,
        counter: &impl Fn(Var) -> i64,
        span: Span,
    ) -> Result<i64, Diagnostic> {
        self.table_entry(access, counter).map_err(|fault| self.explain(fault, span))
    }

    /// The range of an `on` block or a sweep, before it meets the current one. An empty one is `0..0`.
    pub fn range(&self, axis: AxisId, range: IndexRange, span: Span) -> Result<Range<i64>, Diagnostic> {
        let (start, end) = (self.index(range.start, span)?, self.index(range.end, span)?);
        let len = self.geometry.length(axis);
        if start >= end {
            return Ok(0..0);
        }
        if start < 0 || end > len {
            let (name, when) = (&self.equations[axis].name, self.when([range.start, range.end]));
            let message = format!("the range {start}..{end} leaves `{name}`, which has length {len}{when}");
            return Err(Diagnostic::new(span, message).help(format!(
                "keep it within 0..{len}; to clip it, write `max(0, ..)` and `min({name}.len, ..)`"
            )));
        }
        Ok(start..end)
    }

    /// The part of `axis`'s current range that lies in `range`.
    pub fn narrowed(&self, axis: AxisId, range: IndexRange, span: Span) -> Result<Range<i64>, Diagnostic> {
        Ok(intersection(&self.range(axis, range, span)?, &self.ranges[axis.0]))
    }

    /// The number of passes of a `repeat`.
    pub fn count(&self, count: IndexId, span: Span) -> Result<u64, Diagnostic> {
        let passes = self.index(count, span)?;
        u64::try_from(passes).map_err(|_| {
            Diagnostic::new(span, format!("`repeat` cannot make {passes} passes{}", self.when([count])))
                .help("keep the count at 0 or more; to clip it, write `max(0, ..)`")
        })
    }

    /// Whether the levels that `statement` names exist, so that it runs.
    pub fn runs(&self, statement: &Statement) -> Result<bool, Diagnostic> {
        statement
            .guards
            .iter()
            .try_fold(true, |all, &guard| Ok(all && self.index(guard, statement.span)? == 0))
    }

    pub(crate) fn evaluate(&self, index: IndexId, counter: &impl Fn(Var) -> i64) -> Result<i64, Fault> {
        let index = &self.equations.exprs[index];
        index.terms.iter().try_fold(index.constant, |sum, (term, factor)| {
            let scaled = self.term(term, counter)?.checked_mul(*factor);
            scaled.and_then(|scaled| sum.checked_add(scaled)).ok_or(Fault::Overflow)
        })
    }

    #[inline]
    pub(crate) fn term(&self, term: &Term, counter: &impl Fn(Var) -> i64) -> Result<i64, Fault> {
        match *term {
            Term::Var(var) => Ok(counter(var)),
            Term::Len(axis) => Ok(self.geometry.length(axis)),
            Term::Step => Ok(self.step),
            Term::Scalar(field) => match self.values.scalar(field) {
                value if value.fract() != 0.0 => Err(Fault::NotWhole(field)),
                value if value.abs() >= i64::MAX as f64 => Err(Fault::Overflow),
                value => Ok(value as i64),
            },
            Term::Table(ref access) => self.table_entry(access, counter),
            Term::Op(op, a, b) => match (self.evaluate(a, counter)?, self.evaluate(b, counter)?) {
                (_, 0) if matches!(op, IndexOp::Div | IndexOp::Rem) => Err(Fault::ZeroDivisor),
                (a, b) => op.apply(a, b).ok_or(Fault::Overflow),
            },
        }
    }

    fn table_entry(&self, access: &Access, counter: &impl Fn(Var) -> i64) -> Result<i64, Fault> {
        let mut at = SmallVec::<i64, 4>::new();
        let mut sign = 1;
        for (position, (axis, &index)) in self.equations[access.field].axes.iter().zip(&access.at).enumerate()
        {
            let (index, len) = (self.evaluate(index, counter)?, self.geometry.length(axis.axis));
            if !readable(axis, len).contains(&index) {
                return Err(Fault::OutsideTable { table: access.field, position, index });
            }
            let stored = self.geometry.extent(self.equations, axis).unwrap_or_default();
            match fold(axis, len, index).filter(|(index, _)| stored.contains(index)) {
                Some((index, negated)) => {
                    at.push(index - stored.start);
                    sign *= if negated { -1 } else { 1 };
                }
                None => sign = 0,
            }
        }
        if sign == 0 {
            Ok(0)
        } else {
            self.values.table(access.field, &at).checked_mul(sign).ok_or(Fault::Overflow)
        }
    }

    #[cold]
    pub(crate) fn explain(&self, fault: Fault, span: Span) -> Diagnostic {
        match fault {
            Fault::NotWhole(field) => {
                let (name, value) = (&self.equations[field].name, self.values.scalar(field));
                Diagnostic::new(
                    span,
                    format!("`{name}` is {value}, but an index, range or count must be whole"),
                )
                .help(format!("give it a whole value, or round it first: `{name} = floor({name});`"))
            }
            Fault::ZeroDivisor => Diagnostic::new(span, "an index, range or count divides by zero")
                .help("put the statement in an `if` or an `on` block that leaves that case out"),
            Fault::Overflow => Diagnostic::new(span, "an index, range or count does not fit in 64 bits")
                .help("take remainders before multiplying, to keep the numbers small"),
            Fault::OutsideTable { table, position, index } => self.bad_read(table, position, index, "", span),
        }
    }

    /// The words that name the step, if any of `indices` depends on it.
    pub(crate) fn when(&self, indices: impl IntoIterator<Item = IndexId>) -> String {
        let mut timed = false;
        for index in indices {
            self.equations.exprs.visit_terms(index, &mut |term| timed |= *term == Term::Step);
        }
        if timed { format!(", at step {}", self.step) } else { String::new() }
    }
}

/// The error for a `repeat` whose `until` is still false after its last pass.
pub fn never_converged(span: Span, passes: u64) -> Diagnostic {
    Diagnostic::new(span, format!("the `until` condition is still false after {passes} passes")).help(
        "allow more passes or loosen the condition; without `until`, the count is all that is asked for",
    )
}
