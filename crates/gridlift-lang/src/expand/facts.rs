//! Builds forms, and works out the facts of each from those of its operands.

use std::mem::discriminant;

use super::Expander;
use super::form::{AxisSet, Counter, Facts, Form, FormId, Sites, Spelt, fingerprint};
use crate::Span;
use crate::ir::{Binary, FieldId, FieldKind, Unary};

/// A form, where it was written, and what is known of it.
#[derive(Clone, Debug)]
pub struct Known {
    pub form: Form,
    pub span: Span,
    pub facts: Facts,
}

impl std::ops::Index<FormId> for Expander<'_> {
    type Output = Known;

    fn index(&self, id: FormId) -> &Known {
        &self.forms[id.0]
    }
}

impl Expander<'_> {
    pub fn form(&mut self, form: Form, span: Span) -> FormId {
        let absent = |id: FormId| self.is_absent(id);
        let form = match form {
            Form::Binary(Binary::Add | Binary::Sub, a, b) if absent(b) => return a,
            Form::Binary(Binary::Add, a, b) if absent(a) => return b,
            Form::Binary(Binary::Mul, _, b) if absent(b) => return b,
            Form::Binary(Binary::Sub, a, b) if absent(a) => Form::Unary(Unary::Neg, b),
            Form::Binary(Binary::Mul | Binary::Div, a, _)
            | Form::Unary(Unary::Neg, a)
            | Form::Bracket(a, _)
            | Form::Derivative(a, _)
            | Form::Mean(_, a)
                if absent(a) =>
            {
                return a;
            }
            form => form,
        };
        let mut facts = self.facts(&form);
        facts.depth += 1;
        facts.fingerprint = self.fingerprint(&form);
        self.forms.push(Known { form, span, facts });
        FormId(self.forms.len() - 1)
    }

    pub fn binary(&mut self, op: Binary, a: FormId, b: FormId, span: Span) -> FormId {
        self.form(Form::Binary(op, a, b), span)
    }

    pub fn is_absent(&self, id: FormId) -> bool {
        matches!(self[id].form, Form::Absent)
    }

    /// Records that two forms are combined point by point, if both vary along points.
    pub fn pair_points(&mut self, a: FormId, b: FormId) {
        if let (Some(a), Some(b)) = (self[a].facts.points, self[b].facts.points) {
            self.paired.push((a, b));
        }
    }

    fn combined(&mut self, operands: &[FormId]) -> Facts {
        operands.iter().zip(operands.iter().cycle().skip(1)).for_each(|(a, b)| self.pair_points(*a, *b));
        operands.iter().fold(Facts::default(), |facts, &operand| facts.merged(self[operand].facts))
    }

    fn facts(&mut self, form: &Form) -> Facts {
        let none = Facts::default();
        let number = |value| Facts { constant: Some(value), ..none };
        let spelling = |spelt| Facts { spelt, ..none };
        let value = |id: FormId| self[id].facts.constant;
        match *form {
            Form::Absent => number(0.0),
            Form::Integer(value) => number(value as f64),
            Form::Real(value) => number(value),
            Form::Dt | Form::Spacing(_) => none,
            Form::Counter(Counter::Step) => spelling(Spelt { step: true, ..none.spelt }),
            Form::Counter(Counter::Axis(axis)) | Form::Coord(axis) => {
                let axes = AxisSet::of(axis);
                Facts { axes, ..spelling(Spelt { axes, ..none.spelt }) }
            }
            Form::Len(axis) => spelling(Spelt { lengths: AxisSet::of(axis), ..none.spelt }),
            Form::Field(field) => self.field_facts(field),
            Form::Unary(op, a) => Facts { constant: value(a).map(|a| op.apply(a)), ..self.combined(&[a]) },
            Form::Binary(op, a, b) => {
                let constant = value(a).zip(value(b)).map(|(a, b)| op.apply(a, b));
                Facts { constant, ..self.combined(&[a, b]) }
            }
            Form::Select(c, a, b) => {
                let all = value(c).zip(value(a).zip(value(b)));
                Facts {
                    constant: all.map(|(c, (a, b))| if c != 0.0 { a } else { b }),
                    ..self.combined(&[c, a, b])
                }
            }
            Form::Bracket(a, ref picks) => self.bracket_facts(self[a].facts, picks),
            Form::Derivative(a, ref difference) => {
                let dealt = difference.can_cross().then_some(difference.axis).into_iter().collect();
                Facts { sites: self[a].facts.sites.without(dealt), ..self.combined(&[a]) }
            }
            Form::Mean(_, a) => Facts { constant: value(a), sites: none.sites, ..self.combined(&[a]) },
            Form::Reduce(_, None, a) => Facts { depth: self[a].facts.depth, ..none },
            Form::Reduce(_, Some(axes), a) => {
                let inner = self.combined(&[a]);
                Facts { axes: inner.axes - axes, sites: inner.sites.without(axes), ..inner }
            }
        }
    }

    fn field_facts(&self, id: FieldId) -> Facts {
        let field = &self.equations[id];
        let entry = Facts { entry_of: Some(id), ..Facts::default() };
        if let FieldKind::Sparse(_) = field.kind {
            return Facts { points: Some(id), ..entry };
        }
        let axes: AxisSet = field.axes.iter().map(|along| along.axis).collect();
        let staggered = field.axes.iter().filter(|along| along.staggered).map(|along| along.axis).collect();
        Facts { axes, sites: Sites { on_nodes: axes - staggered, staggered }, ..entry }
    }

    fn bracket_facts(&self, inner: Facts, picks: &[(Counter, FormId)]) -> Facts {
        let (mut named, mut brought, mut depth) = (AxisSet::default(), AxisSet::default(), inner.depth);
        for &(counter, index) in picks {
            depth = depth.max(self[index].facts.depth);
            if let Counter::Axis(axis) = counter
                && inner.axes.contains(axis)
            {
                named = named | AxisSet::of(axis);
                brought = brought | self[index].facts.axes;
            }
        }
        let sites = if inner.entry_of.is_some() { inner.sites.without(named) } else { inner.sites };
        Facts { axes: (inner.axes - named) | brought, sites, depth, ..inner }
    }

    fn fingerprint(&self, form: &Form) -> u64 {
        let of = |id: FormId| self[id].facts.fingerprint;
        let kind = discriminant(form);
        match *form {
            Form::Absent => 0,
            Form::Integer(value) => value as u64,
            Form::Unary(Unary::Neg, a) => of(a).wrapping_neg(),
            Form::Binary(Binary::Add, a, b) => of(a).wrapping_add(of(b)),
            Form::Binary(Binary::Sub, a, b) => of(a).wrapping_sub(of(b)),
            Form::Binary(Binary::Mul, a, b) => of(a).wrapping_mul(of(b)),
            Form::Binary(Binary::Div, a, b) => of(a).wrapping_mul(fingerprint(of(b))),
            Form::Real(value) => fingerprint((kind, value.to_bits())),
            Form::Dt => fingerprint(kind),
            Form::Counter(counter) => fingerprint((kind, counter)),
            Form::Len(axis) | Form::Spacing(axis) | Form::Coord(axis) => fingerprint((kind, axis)),
            Form::Field(field) => fingerprint((kind, field)),
            Form::Unary(op, a) => fingerprint((kind, op, of(a))),
            Form::Binary(op, a, b) => fingerprint((kind, op, of(a), of(b))),
            Form::Select(c, a, b) => fingerprint((kind, of(c), of(a), of(b))),
            Form::Bracket(a, ref picks) => {
                picks.iter().fold(of(a), |inner, &(counter, index)| fingerprint((inner, counter, of(index))))
            }
            Form::Derivative(a, ref difference) => fingerprint((kind, of(a), difference)),
            Form::Mean(average, a) => fingerprint((kind, average, of(a))),
            Form::Reduce(op, axes, a) => fingerprint((kind, op, axes, of(a))),
        }
    }
}
