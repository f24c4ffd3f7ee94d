//! Evaluates a form as an integer: inside brackets, ranges and counts.

use super::Lowering;
use super::place::Place;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::expand::{Counter, Form, FormId};
use crate::ir::{Binary, FieldKind, IndexId, IndexOp, Term, Unary};
use crate::limits::INDEX_TERMS;

impl Lowering<'_> {
    pub(super) fn index(&mut self, form: FormId, place: &Place) -> Result<IndexId> {
        let span = self.forms[form].span;
        self.spend(span)?;
        let key = (form, place.clone());
        if let Some(&known) = self.indices.get(&key) {
            return Ok(known);
        }
        let index = self.evaluate_index(form, place, span)?;
        self.check_size(index, span)?;
        self.indices.insert(key, index);
        Ok(index)
    }

    fn check_size(&self, index: IndexId, span: Span) -> Result<()> {
        let mut terms = 0;
        self.exprs.visit_terms(index, &mut |_| terms += 1);
        if terms <= INDEX_TERMS {
            return Ok(());
        }
        Err(Diagnostic::new(span, format!("this index has more than {INDEX_TERMS} terms"))
            .help("supply the indices in an `Index` table"))
    }

    fn evaluate_index(&mut self, form: FormId, place: &Place, span: Span) -> Result<IndexId> {
        Ok(match self.forms[form].form.clone() {
            Form::Absent => self.exprs.integer(0),
            Form::Integer(value) => self.exprs.integer(value),
            Form::Real(value) => self.whole(value, span)?,
            Form::Counter(Counter::Step) => place.step,
            Form::Counter(Counter::Axis(axis)) => place.at[axis.0],
            Form::Len(axis) => self.exprs.term(Term::Len(axis)),
            Form::Field(field) => {
                let access = self.read(field, place, span);
                match self.field(field).kind {
                    FieldKind::Scalar => self.exprs.term(Term::Scalar(field)),
                    FieldKind::Table => self.exprs.term(Term::Table(access)),
                    _ => {
                        return Err(self
                            .blame(field, span, "holds real numbers, so it cannot be an index")
                            .help("declare a table of integers with `Index`"));
                    }
                }
            }
            Form::Bracket(inner, picks) => {
                let place = self.picked(inner, &picks, place)?;
                self.index(inner, &place)?
            }
            Form::Unary(op @ (Unary::Neg | Unary::Abs | Unary::Sign | Unary::Floor), a) => {
                let a = self.index(a, place)?;
                self.unary_index(op, a)
            }
            Form::Binary(op, a, b) if op != Binary::Atan2 => {
                let (a, b) = (self.index(a, place)?, self.index(b, place)?);
                self.binary_index(op, a, b, span)?
            }
            Form::Select(c, a, b) => {
                let (c, a, b) = (self.index(c, place)?, self.index(a, place)?, self.index(b, place)?);
                let (chosen, gap) = (self.is_nonzero(c), self.exprs.add_scaled(a, -1, b));
                let gap = self.exprs.index_op(IndexOp::Mul, chosen, gap);
                self.exprs.add_scaled(b, 1, gap)
            }
            _ => {
                return Err(Diagnostic::new(
                    span,
                    "this is not an integer, so it cannot be in an index, range or count",
                )
                .help("assign a whole number to a `Scalar` first, and use that"));
            }
        })
    }

    fn whole(&mut self, value: f64, span: Span) -> Result<IndexId> {
        if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
            return Ok(self.exprs.integer(value as i64));
        }
        Err(Diagnostic::new(
            span,
            format!("an index, range or count is a 64-bit integer, but this is {value:?}"),
        )
        .help("for a value between entries, use `mean` or `.dx(half)`"))
    }

    fn clamp(&mut self, index: IndexId, low: i64, high: i64) -> IndexId {
        let [low, high] = [low, high].map(|bound| self.exprs.integer(bound));
        let index = self.exprs.index_op(IndexOp::Max, index, low);
        self.exprs.index_op(IndexOp::Min, index, high)
    }

    fn is_nonzero(&mut self, index: IndexId) -> IndexId {
        let size = self.unary_index(Unary::Abs, index);
        self.clamp(size, 0, 1)
    }

    fn unary_index(&mut self, op: Unary, a: IndexId) -> IndexId {
        let zero = self.exprs.integer(0);
        let negated = self.exprs.add_scaled(zero, -1, a);
        match op {
            Unary::Neg => negated,
            Unary::Abs => self.exprs.index_op(IndexOp::Max, a, negated),
            Unary::Sign => self.clamp(a, -1, 1),
            _ => a,
        }
    }

    fn binary_index(&mut self, op: Binary, a: IndexId, b: IndexId, span: Span) -> Result<IndexId> {
        self.check_arithmetic(op, a, b, span)?;
        Ok(match op {
            Binary::Add => self.exprs.add_scaled(a, 1, b),
            Binary::Sub => self.exprs.add_scaled(a, -1, b),
            Binary::Mul => self.exprs.index_op(IndexOp::Mul, a, b),
            Binary::Div => self.exprs.index_op(IndexOp::Div, a, b),
            Binary::Rem => self.exprs.index_op(IndexOp::Rem, a, b),
            Binary::Min => self.exprs.index_op(IndexOp::Min, a, b),
            Binary::Max => self.exprs.index_op(IndexOp::Max, a, b),
            Binary::Pow => self.power(a, b, span)?,
            comparison => self.compare(comparison, a, b),
        })
    }

    /// Refuses what is already known to divide by zero or to overflow.
    fn check_arithmetic(&self, op: Binary, a: IndexId, b: IndexId, span: Span) -> Result<()> {
        let (a, b) = (&self.exprs[a], &self.exprs[b]);
        let result = match op {
            Binary::Div | Binary::Rem if b.as_constant() == Some(0) => {
                return Err(Diagnostic::new(span, "this index divides by zero"));
            }
            Binary::Add => a.constant.checked_add(b.constant),
            Binary::Sub => a.constant.checked_sub(b.constant),
            Binary::Mul => a.constant.checked_mul(b.constant),
            _ => return Ok(()),
        };
        result.map(drop).ok_or_else(|| Diagnostic::new(span, "this index overflows 64 bits"))
    }

    fn power(&mut self, base: IndexId, exponent: IndexId, span: Span) -> Result<IndexId> {
        let Some(exponent @ 0..64) = self.exprs[exponent].as_constant() else {
            return Err(Diagnostic::new(span, "in an index, an exponent must be a constant from 0 to 63"));
        };
        (0..exponent)
            .try_fold(self.exprs.integer(1), |power, _| self.binary_index(Binary::Mul, power, base, span))
    }

    /// 0 or 1, from how far `b` is above `a`.
    fn compare(&mut self, op: Binary, a: IndexId, b: IndexId) -> IndexId {
        let gap = self.exprs.add_scaled(b, -1, a);
        match op {
            Binary::Less | Binary::LessEqual => {
                let gap = self.exprs.offset(gap, i64::from(op == Binary::LessEqual));
                self.clamp(gap, 0, 1)
            }
            Binary::NotEqual => self.is_nonzero(gap),
            _ => {
                let (one, differs) = (self.exprs.integer(1), self.is_nonzero(gap));
                self.exprs.add_scaled(one, -1, differs)
            }
        }
    }
}
