//! Adding fields to equations, and finding out which of them a derived program uses.

use gridlift_lang::Span;
use gridlift_lang::ir::{
    Access, AxisId, AxisKind, Equations, Field, FieldAxis, FieldId, FieldKind, Rule, StatementKind, Term,
    Time, Update,
};

use crate::algebra::{Algebra, reads, terms};
use crate::tree::head_indices;

pub(crate) trait Declare {
    fn equations(&mut self) -> &mut Equations;

    fn declare(&mut self, field: Field) -> FieldId {
        let fields = &mut self.equations().fields;
        fields.push(field);
        FieldId(fields.len() - 1)
    }

    /// A field like `model`, called `model.suffix`.
    fn twin(&mut self, model: FieldId, suffix: &str) -> FieldId {
        let model = self.equations()[model].clone();
        self.declare(Field { name: format!("{}.{suffix}", model.name), ..model })
    }

    /// The entry at the counters of a new `local` field, which is a `Scalar` if it has no axes.
    fn temporary(&mut self, name: &str, span: Span, axes: &[AxisId]) -> Access {
        let equations = self.equations();
        let along = |&axis: &AxisId| {
            let rule = (equations[axis].kind == AxisKind::Grid).then_some(Rule::Zero);
            FieldAxis { axis, staggered: false, rules: [rule; 2], window: None }
        };
        let field = Field {
            name: format!("{name}.{}", equations.fields.len()),
            span,
            kind: if axes.is_empty() { FieldKind::Scalar } else { FieldKind::Dense },
            axes: axes.iter().map(along).collect(),
            time: Time::Constant,
            local: true,
            read: true,
            written: true,
        };
        let at = axes.iter().map(|&axis| equations.exprs.counter(axis)).collect();
        Access { field: equations.declare(field), level: None, at }
    }

    /// Sets each field's `read` and `written` from the statements.
    fn survey(&mut self) {
        let equations = self.equations();
        let (exprs, mut read, mut written) = (&equations.exprs, Vec::new(), Vec::new());
        for statement in equations.statements() {
            let values = statement.value().into_iter().flat_map(|value| reads(exprs, value));
            read.extend(values.map(|access| access.field));
            for term in terms(exprs, head_indices(exprs, statement)) {
                if let Term::Scalar(field) | Term::Table(Access { field, .. }) = *term {
                    read.push(field);
                }
            }
            if let Some((target, _)) = statement.write() {
                written.push(target.field);
                let replaces = matches!(
                    statement.kind,
                    StatementKind::Assign { update: Update::Set, .. } | StatementKind::Sample { .. }
                );
                read.extend((!replaces).then_some(target.field));
            }
        }
        equations.fields.iter_mut().for_each(|field| (field.read, field.written) = (false, false));
        read.into_iter().for_each(|field| equations.fields[field.0].read = true);
        written.into_iter().for_each(|field| equations.fields[field.0].written = true);
    }
}

impl Declare for Equations {
    fn equations(&mut self) -> &mut Equations {
        self
    }
}
