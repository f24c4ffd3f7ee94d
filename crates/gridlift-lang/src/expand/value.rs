//! Scalars, vectors and tensors as lists of forms.

use std::fmt;

use smallvec::SmallVec;

use super::FormId;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::syntax::Infix;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shape {
    Scalar,
    Vector,
    Tensor,
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["a scalar", "a vector", "a tensor"][*self as usize])
    }
}

/// What an expression expands to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub shape: Shape,
    /// A vector has one for each grid axis; a tensor has a row like that for each.
    pub parts: SmallVec<FormId, 3>,
}

impl From<FormId> for Value {
    fn from(form: FormId) -> Self {
        Self { shape: Shape::Scalar, parts: [form].into() }
    }
}

impl Value {
    pub fn vector(rank: usize, component: impl FnMut(usize) -> FormId) -> Self {
        Self { shape: Shape::Vector, parts: (0..rank).map(component).collect() }
    }

    pub fn tensor(rank: usize, mut component: impl FnMut(usize, usize) -> FormId) -> Self {
        Self {
            shape: Shape::Tensor,
            parts: (0..rank * rank).map(|at| component(at / rank, at % rank)).collect(),
        }
    }

    /// A tensor's component.
    pub fn at(&self, row: usize, column: usize) -> FormId {
        self.parts[row * self.parts.len().isqrt() + column]
    }

    pub fn scalar(&self, span: Span) -> Result<FormId> {
        match self.shape {
            Shape::Scalar => Ok(self.parts[0]),
            shape => Err(Diagnostic::new(span, format!("expected a scalar, found {shape}"))
                .help("take a component, as in `v.x`, or use `dot`, `norm`, `div` or `trace`")),
        }
    }

    pub fn map(&self, map: impl FnMut(FormId) -> FormId) -> Self {
        Self { shape: self.shape, parts: self.parts.iter().copied().map(map).collect() }
    }

    /// Combines values component by component. A scalar meets every component.
    pub fn zip<const N: usize>(
        values: [&Self; N],
        span: Span,
        mut combine: impl FnMut([FormId; N]) -> FormId,
    ) -> Result<Self> {
        let widest = values.into_iter().max_by_key(|value| value.shape).expect("there are operands");
        if values.iter().any(|value| ![Shape::Scalar, widest.shape].contains(&value.shape)) {
            return Err(Diagnostic::new(
                span,
                "cannot combine a vector with a tensor component by component",
            ));
        }
        let component = |at: usize| combine(values.map(|value| value.parts[at % value.parts.len()]));
        Ok(Self { shape: widest.shape, parts: (0..widest.parts.len()).map(component).collect() })
    }
}

/// Refuses what has no one meaning in vector algebra.
pub fn check_operands(op: Infix, a: &Value, b: &Value, span: Span) -> Result<()> {
    let scalars = [a, b].map(|value| value.shape == Shape::Scalar);
    let (fits, help) = match op {
        Infix::Add | Infix::Sub => {
            (a.shape == b.shape, "scale `unit(x)` or `identity` to get the same shape")
        }
        Infix::Mul => (scalars.contains(&true), "say which product: `dot`, `outer` or `cross`"),
        Infix::Div => (scalars[1], "only a scalar can divide"),
        _ => (scalars == [true; 2], "take a component, as in `v.x`, or use `norm`"),
    };
    let message = || format!("`{}` cannot combine {} with {}", op.symbol(), a.shape, b.shape);
    if fits { Ok(()) } else { Err(Diagnostic::new(span, message()).help(help)) }
}
