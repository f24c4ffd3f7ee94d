//! Vector and tensor algebra, written out by component.

use std::rc::Rc;

use super::call::check_count;
use super::{Difference, Expander, Form, FormId, Scope, Shape, Value};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::ir::{Binary, Unary};
use crate::syntax::{Argument, Infix, NodeId, NodeKind};

/// The built-in functions that a program's own names hide.
#[derive(Clone, Copy)]
pub enum Algebra {
    Grad,
    Div,
    Curl,
    Dot,
    Outer,
    Cross,
    Norm,
    Trace,
    Transpose,
    Sym,
    Unit,
}

impl Algebra {
    pub const ALL: [(&str, Self); 11] = [
        ("grad", Self::Grad),
        ("div", Self::Div),
        ("curl", Self::Curl),
        ("dot", Self::Dot),
        ("outer", Self::Outer),
        ("cross", Self::Cross),
        ("norm", Self::Norm),
        ("trace", Self::Trace),
        ("transpose", Self::Transpose),
        ("sym", Self::Sym),
        ("unit", Self::Unit),
    ];

    fn domain(self) -> &'static str {
        match self {
            Self::Grad => "a scalar or a vector",
            Self::Div | Self::Norm => "a vector or a tensor",
            Self::Curl => "a vector on 2 or 3 grid axes, or a scalar on 2",
            Self::Dot => "vectors or tensors",
            Self::Outer => "two vectors",
            Self::Cross => "two vectors on 2 or 3 grid axes",
            Self::Trace | Self::Transpose | Self::Sym => "a tensor",
            Self::Unit => "a grid axis",
        }
    }
}

impl<'a> Expander<'a> {
    pub(super) fn algebra(
        &mut self,
        function: Algebra,
        name: &str,
        arguments: &'a [Argument],
        scope: Scope,
        span: Span,
    ) -> Result<Value> {
        let rank = self.require_grid(&format!("`{name}`"), span)?;
        let (given, result) = match function {
            Algebra::Unit => {
                check_count(name, 1, arguments.len(), span)?;
                let axis = self.expand_axis(arguments[0].value, scope)?;
                let axis = self.require_grid_axis(axis, "`unit`", span)?;
                return Ok(Value::vector(rank, |at| self.one_if(at == axis.0, span)));
            }
            Algebra::Grad | Algebra::Div | Algebra::Curl => {
                let (operand, options) = arguments.split_at(arguments.len().min(1));
                let [a] = self.operands(name, operand, scope, span)?;
                let along = self.differences(1, name, options, scope)?;
                (a.shape.to_string(), self.differentiate(function, &a, &along, span))
            }
            Algebra::Dot | Algebra::Outer | Algebra::Cross => {
                let [a, b] = self.operands(name, arguments, scope, span)?;
                (format!("{} and {}", a.shape, b.shape), self.multiply(function, &a, &b, span))
            }
            Algebra::Norm | Algebra::Trace | Algebra::Transpose | Algebra::Sym => {
                let [a] = self.operands(name, arguments, scope, span)?;
                (a.shape.to_string(), self.rearrange(function, &a, span))
            }
        };
        result.ok_or_else(|| {
            Diagnostic::new(span, format!("`{name}` takes {}, but is given {given}", function.domain()))
        })
    }

    fn differentiate(
        &mut self,
        function: Algebra,
        a: &Value,
        along: &[Rc<Difference>],
        span: Span,
    ) -> Option<Value> {
        let rank = along.len();
        let d = |this: &mut Self, e, axis: usize| this.form(Form::Derivative(e, along[axis].clone()), span);
        Some(match (function, a.shape) {
            (Algebra::Grad, Shape::Scalar) => Value::vector(rank, |i| d(self, a.parts[0], i)),
            (Algebra::Grad, Shape::Vector) => Value::tensor(rank, |i, j| d(self, a.parts[i], j)),
            (Algebra::Div, Shape::Vector) => self.contract(span, |this, k| d(this, a.parts[k], k)).into(),
            (Algebra::Div, Shape::Tensor) => {
                Value::vector(rank, |i| self.contract(span, |this, k| d(this, a.at(i, k), k)))
            }
            (Algebra::Curl, Shape::Vector) => {
                self.antisymmetric(span, |this, i, j| d(this, a.parts[j], i))?
            }
            (Algebra::Curl, Shape::Scalar) if rank == 2 => {
                let [dx, dy] = [0, 1].map(|axis| d(self, a.parts[0], axis));
                let parts = [dy, self.form(Form::Unary(Unary::Neg, dx), span)];
                Value::vector(rank, |i| parts[i])
            }
            _ => return None,
        })
    }

    fn multiply(&mut self, function: Algebra, a: &Value, b: &Value, span: Span) -> Option<Value> {
        let rank = self.equations.rank();
        let times = |this: &mut Self, a, b| this.binary(Binary::Mul, a, b, span);
        let mut dot = |pair: &dyn Fn(usize) -> (FormId, FormId)| {
            self.contract(span, |this, k| times(this, pair(k).0, pair(k).1))
        };
        Some(match (function, a.shape, b.shape) {
            (Algebra::Dot, Shape::Vector, Shape::Vector) => dot(&|k| (a.parts[k], b.parts[k])).into(),
            (Algebra::Dot, Shape::Tensor, Shape::Vector) => {
                Value::vector(rank, |i| dot(&|k| (a.at(i, k), b.parts[k])))
            }
            (Algebra::Dot, Shape::Vector, Shape::Tensor) => {
                Value::vector(rank, |j| dot(&|k| (a.parts[k], b.at(k, j))))
            }
            (Algebra::Dot, Shape::Tensor, Shape::Tensor) => {
                Value::tensor(rank, |i, j| dot(&|k| (a.at(i, k), b.at(k, j))))
            }
            (Algebra::Outer, Shape::Vector, Shape::Vector) => {
                Value::tensor(rank, |i, j| times(self, a.parts[i], b.parts[j]))
            }
            (Algebra::Cross, Shape::Vector, Shape::Vector) => {
                self.antisymmetric(span, |this, i, j| times(this, a.parts[i], b.parts[j]))?
            }
            _ => return None,
        })
    }

    fn rearrange(&mut self, function: Algebra, a: &Value, span: Span) -> Option<Value> {
        let rank = self.equations.rank();
        Some(match (function, a.shape) {
            (Algebra::Norm, Shape::Vector | Shape::Tensor) => {
                let squares = a.map(|part| self.binary(Binary::Mul, part, part, span));
                let total = self.total(squares.parts.to_vec(), span);
                self.form(Form::Unary(Unary::Sqrt, total), span).into()
            }
            (Algebra::Trace, Shape::Tensor) => self.contract(span, |_, k| a.at(k, k)).into(),
            (Algebra::Transpose, Shape::Tensor) => Value::tensor(rank, |i, j| a.at(j, i)),
            (Algebra::Sym, Shape::Tensor) => Value::tensor(rank, |i, j| {
                if i == j {
                    return a.at(i, i);
                }
                let (both, half) =
                    (self.total(vec![a.at(i, j), a.at(j, i)], span), self.form(Form::Real(0.5), span));
                self.binary(Binary::Mul, both, half, span)
            }),
            _ => return None,
        })
    }

    /// The sum of `term(k)` over the grid's axes.
    fn contract(&mut self, span: Span, mut term: impl FnMut(&mut Self, usize) -> FormId) -> FormId {
        let terms = (0..self.equations.rank()).map(|k| term(self, k)).collect();
        self.total(terms, span)
    }

    /// `term(i, j) - term(j, i)` for each plane: a scalar on two axes, and a vector on three.
    fn antisymmetric(
        &mut self,
        span: Span,
        term: impl Fn(&mut Self, usize, usize) -> FormId,
    ) -> Option<Value> {
        let rank = self.equations.rank();
        let mut plane = |i, j| {
            let (forward, backward) = (term(self, i, j), term(self, j, i));
            self.binary(Binary::Sub, forward, backward, span)
        };
        match rank {
            2 => Some(plane(0, 1).into()),
            3 => Some(Value::vector(rank, |i| plane((i + 1) % 3, (i + 2) % 3))),
            _ => None,
        }
    }

    fn one_if(&mut self, present: bool, span: Span) -> FormId {
        self.form(if present { Form::Integer(1) } else { Form::Absent }, span)
    }

    pub(super) fn identity(&mut self, span: Span) -> Result<Value> {
        Ok(Value::tensor(self.require_grid("`identity`", span)?, |i, j| self.one_if(i == j, span)))
    }

    /// A declared vector or symmetric tensor.
    pub(super) fn components(&mut self, shape: Shape, group: usize, span: Span) -> Value {
        let (rank, fields) = (self.equations.rank(), self.equations.groups[group].components.clone());
        let forms: Vec<_> = fields.into_iter().map(|field| self.form(Form::Field(field), span)).collect();
        let upper = |row: usize, column: usize| forms[row * rank - row * (row + 1) / 2 + column];
        match shape {
            Shape::Tensor => Value::tensor(rank, |i, j| upper(i.min(j), i.max(j))),
            _ => Value::vector(rank, |i| forms[i]),
        }
    }

    /// `[a, b]` is a vector, and a list of vectors is a tensor's rows.
    pub(super) fn list(&mut self, items: &[NodeId], scope: Scope, span: Span) -> Result<Value> {
        let rank = self.require_grid("a vector", span)?;
        if items.len() != rank {
            let message =
                format!("a vector has one component for each of the grid's {rank} axes, not {}", items.len());
            return Err(Diagnostic::new(span, message));
        }
        let item = |&item: &NodeId| match self.tree[item].kind {
            NodeKind::Integer(0) => Ok(self.one_if(false, span).into()),
            _ => self.expand(item, scope),
        };
        let rows = items.iter().map(item).collect::<Result<Vec<Value>>>()?;
        match [Shape::Scalar, Shape::Vector].map(|shape| rows.iter().all(|row| row.shape == shape)) {
            [true, _] => Ok(Value::vector(rank, |i| rows[i].parts[0])),
            [_, true] => Ok(Value::tensor(rank, |i, j| rows[i].parts[j])),
            _ => Err(Diagnostic::new(
                span,
                "a list holds scalars, for a vector, or vectors, for a tensor's rows",
            )),
        }
    }

    /// Pairs each stored component of `target` with that of `value`. A plain 0 fits any shape.
    pub fn match_components(
        &self,
        target: &Value,
        value: &Value,
        span: Span,
    ) -> Result<Vec<(FormId, FormId)>> {
        if value.shape == Shape::Scalar
            && self[value.parts[0]].facts.constant == Some(0.0)
            && target.shape != value.shape
        {
            return self.match_components(target, &target.map(|_| value.parts[0]), span);
        }
        if target.shape != value.shape {
            return Err(Diagnostic::new(
                span,
                format!("the left side is {}, but this is {}", target.shape, value.shape),
            ));
        }
        if target.shape != Shape::Tensor {
            return Ok(target.parts.iter().copied().zip(value.parts.iter().copied()).collect());
        }
        let rank = self.equations.rank();
        let upper = (0..rank).flat_map(|i| (i..rank).map(move |j| (i, j)));
        let print = |tensor: &Value, i, j| self[tensor.at(i, j)].facts.fingerprint;
        if upper
            .clone()
            .any(|(i, j)| [target, value].iter().any(|side| print(side, i, j) != print(side, j, i)))
        {
            return Err(Diagnostic::new(span, "a tensor field is symmetric, but this tensor is not")
                .help("take its symmetric part with `sym(...)`"));
        }
        Ok(upper.map(|(i, j)| (target.at(i, j), value.at(i, j))).collect())
    }

    /// `left - right`, for an equation. A plain 0 on either side fits any shape.
    pub fn residual(&mut self, left: NodeId, right: NodeId, span: Span) -> Result<Value> {
        let sides = [self.expression(left)?, self.expression(right)?];
        let is_zero =
            |side: &Value| side.shape == Shape::Scalar && self[side.parts[0]].facts.constant == Some(0.0);
        match &sides {
            [other, zero] | [zero, other] if is_zero(zero) => Ok(other.clone()),
            [left, right] => self.infix(Infix::Sub, left, right, span),
        }
    }
}
