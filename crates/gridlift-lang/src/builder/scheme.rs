//! Derivatives with options.

use super::{Builder, Expr, Operand};
use crate::notation::Phrase;

/// Which points a derivative takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// This point and those below, or earlier.
    Left,
    /// As many on each side.
    Center,
    /// This point and those above, or later.
    Right,
}

/// A derivative's options: `Scheme::new().side(Side::Left).order(1).d(u, x)` is
/// `u.dx(side = left, order = 1)`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Scheme<'b> {
    order: Option<Order<'b>>,
    side: Option<Side>,
    half: bool,
    weights: Option<Vec<f64>>,
}

#[derive(Clone, Copy, Debug)]
enum Order<'b> {
    Number(u32),
    Constant(Expr<'b>),
}

impl<'b> Scheme<'b> {
    /// No options: centred, and of order `space_order`.
    pub fn new() -> Self {
        Self::default()
    }

    /// This order of accuracy.
    pub fn order(self, order: u32) -> Self {
        Self { order: Some(Order::Number(order)), ..self }
    }

    /// An order of accuracy that is made of consts.
    pub fn order_from(self, order: Expr<'b>) -> Self {
        Self { order: Some(Order::Constant(order)), ..self }
    }

    /// One-sided, or centred.
    pub fn side(self, side: Side) -> Self {
        Self { side: Some(side), ..self }
    }

    /// On the points half a cell off.
    pub fn half(self) -> Self {
        Self { half: true, ..self }
    }

    /// These weights, from low to high.
    pub fn weights(self, weights: impl IntoIterator<Item = f64>) -> Self {
        Self { weights: Some(weights.into_iter().collect()), ..self }
    }

    /// The first derivative of `e` along `axis`.
    pub fn d(&self, e: Expr<'b>, axis: Expr<'b>) -> Expr<'b> {
        self.member(e, &format!("d{}", e.builder.name_of(axis)))
    }

    /// The second derivative of `e` along `axis`.
    pub fn d2(&self, e: Expr<'b>, axis: Expr<'b>) -> Expr<'b> {
        self.member(e, &format!("d{}2", e.builder.name_of(axis)))
    }

    /// The sum of the second derivatives of `e` along the grid's axes.
    pub fn laplace(&self, e: Expr<'b>) -> Expr<'b> {
        self.member(e, "laplace")
    }

    /// The first difference of `e` in time, whose only option is the side.
    pub fn dt(&self, e: Expr<'b>) -> Expr<'b> {
        self.member(e, "dt")
    }

    /// The gradient of a scalar or a vector.
    pub fn grad(&self, e: Expr<'b>) -> Expr<'b> {
        self.function(e, "grad")
    }

    /// The divergence of a vector or a tensor.
    pub fn divergence(&self, e: Expr<'b>) -> Expr<'b> {
        self.function(e, "div")
    }

    /// The curl of a vector, or of a scalar on two axes.
    pub fn curl(&self, e: Expr<'b>) -> Expr<'b> {
        self.function(e, "curl")
    }

    fn options(&self, builder: &'b Builder) -> Vec<Phrase> {
        let order = self.order.map(|order| match order {
            Order::Number(number) => f64::from(number).into_expr(builder),
            Order::Constant(constant) => constant,
        });
        let options = [
            order.map(|order| format!("order = {}", builder.phrase(order))),
            self.side.map(|side| format!("side = {side:?}").to_lowercase()),
            self.half.then(|| "half".to_owned()),
            self.weights
                .as_ref()
                .map(|weights| format!("weights = [{}]", builder.list(weights.iter().copied()))),
        ];
        options.into_iter().flatten().map(Phrase::atom).collect()
    }

    fn member(&self, e: Expr<'b>, name: &str) -> Expr<'b> {
        match self.options(e.builder) {
            options if options.is_empty() => e.followed_by(&format!(".{name}")),
            options => e.followed_by(&format!(".{}", Phrase::call(name, options))),
        }
    }

    fn function(&self, e: Expr<'b>, name: &str) -> Expr<'b> {
        e.builder.expr(Phrase::call(name, [e.builder.phrase(e)].into_iter().chain(self.options(e.builder))))
    }
}
