//! Expands `e.name`: a property of an axis, a component, or a derivative.

use super::{Counter, Expander, Form, FormId, Scope, Shape, Value};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::ir::{AxisId, Binary};
use crate::syntax::{Argument, Name};

impl<'a> Expander<'a> {
    pub(super) fn member(
        &mut self,
        receiver: &Value,
        name: &Name,
        options: &'a [Argument],
        scope: Scope,
        span: Span,
    ) -> Result<Value> {
        if let Some(value) = self.property(receiver, name, span)? {
            return self.options(options, &name.text, &[]).map(|_| value);
        }
        match name.text.as_str() {
            "dt" => self.first_time_derivative(receiver, options, span),
            "dt2" => self
                .options(options, "dt2", &[])
                .map(|_| receiver.map(|e| self.second_time_derivative(e, span))),
            "laplace" => {
                self.require_grid("`laplace`", name.span)?;
                let differences = self.differences(2, "laplace", options, scope)?;
                Ok(receiver.map(|e| {
                    let terms =
                        differences.iter().map(|d| self.form(Form::Derivative(e, d.clone()), span)).collect();
                    self.total(terms, span)
                }))
            }
            text => {
                let (axis, degree) = self.derivative_named(text).ok_or_else(|| self.no_member(name))?;
                self.require_grid_axis(axis, "a derivative", name.span)?;
                let difference = self.differences(degree, text, options, scope)?.swap_remove(axis.0);
                Ok(receiver.map(|e| self.form(Form::Derivative(e, difference.clone()), span)))
            }
        }
    }

    /// The sum of at least one term, from left to right.
    pub(super) fn total(&mut self, terms: Vec<FormId>, span: Span) -> FormId {
        terms
            .into_iter()
            .reduce(|sum, term| self.binary(Binary::Add, sum, term, span))
            .expect("there is a term")
    }

    fn axis_named(&self, name: &str) -> Option<AxisId> {
        self.equations.axes.iter().position(|axis| axis.name == name).map(AxisId)
    }

    fn property(&mut self, receiver: &Value, name: &Name, span: Span) -> Result<Option<Value>> {
        let rank = self.equations.rank();
        let component = self.axis_named(&name.text).filter(|axis| axis.0 < rank);
        let form = match (receiver.shape, &self[receiver.parts[0]].form, component) {
            (Shape::Vector, _, Some(axis)) => return Ok(Some(receiver.parts[axis.0].into())),
            (Shape::Tensor, _, Some(row)) => {
                return Ok(Some(Value::vector(rank, |at| receiver.at(row.0, at))));
            }
            (Shape::Scalar, &Form::Counter(Counter::Axis(axis)), _) => match name.text.as_str() {
                "len" => Form::Len(axis),
                "h" => Form::Spacing(self.require_grid_axis(axis, "`.h`", span)?),
                "coord" => Form::Coord(self.require_grid_axis(axis, "`.coord`", span)?),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        Ok(Some(self.form(form, span).into()))
    }

    /// The axis and the degree that `dx` or `dx2` names.
    fn derivative_named(&self, name: &str) -> Option<(AxisId, usize)> {
        let rest = name.strip_prefix('d')?;
        let readings = [(Some(rest), 1), (rest.strip_suffix('2'), 2)];
        // Grid axes come first, so a plain axis `x2` does not hide the second derivative along `x`.
        readings.into_iter().filter_map(|(axis, degree)| Some((self.axis_named(axis?)?, degree))).min()
    }

    fn no_member(&self, name: &Name) -> Diagnostic {
        let grid = &self.equations.axes[..self.equations.rank()];
        let axes = grid.iter().map(|axis| axis.name.as_str()).chain(["t"]);
        let derivatives: Vec<_> = axes.flat_map(|axis| [format!("d{axis}"), format!("d{axis}2")]).collect();
        let derivatives = derivatives.iter().map(String::as_str).chain(["laplace"]);
        let help = format!(
            "an expression has {}; an axis has `len`, `h` and `coord`",
            crate::notation::commas(derivatives.map(|name| format!("`{name}`")))
        );
        let error = Diagnostic::new(name.span, format!("this has no `.{}`", name.text)).help(help);
        error.suggest(&name.text, ["laplace", "len", "coord"].into_iter().filter(|known| *known != name.text))
    }
}
