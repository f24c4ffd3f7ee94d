//! Factors that are the same at every point, in a form that shows when two are equal.

use gridlift_lang::ir::{Binary, Expr, ExprId, Exprs, Unary};
use smallvec::SmallVec;

/// Values that are the same at every point, with their powers, sorted.
pub(crate) type Scale = SmallVec<(ExprId, i32), 2>;

/// `number * scale`.
#[derive(Clone)]
pub(crate) struct Weight {
    pub number: f64,
    pub scale: Scale,
}

impl Weight {
    pub(crate) const ONE: Self = Self { number: 1.0, scale: SmallVec::new() };
    pub(crate) const MINUS_ONE: Self = Self { number: -1.0, scale: SmallVec::new() };

    /// The product with `other` to the power of 1 or -1.
    pub(crate) fn times(mut self, other: &Self, power: i32) -> Self {
        self.number = if power > 0 { self.number * other.number } else { self.number / other.number };
        for &(factor, own) in &other.scale {
            match self.scale.binary_search_by_key(&factor, |&(known, _)| known) {
                Ok(at) => self.scale[at].1 += own * power,
                Err(at) => self.scale.insert(at, (factor, own * power)),
            }
        }
        self.scale.retain(|(_, power)| *power != 0);
        self
    }

    /// Takes a uniform expression apart into factors.
    pub(crate) fn of(exprs: &Exprs, id: ExprId) -> Self {
        Self::within(exprs, id, 4)
    }

    fn within(exprs: &Exprs, id: ExprId, depth: usize) -> Self {
        let part = |id| Self::within(exprs, id, depth - 1);
        match exprs[id] {
            Expr::Const(number) => Self { number: number.get(), ..Self::ONE },
            Expr::Unary(Unary::Neg, a) if depth > 0 => part(a).times(&Self::MINUS_ONE, 1),
            Expr::Binary(Binary::Mul, a, b) if depth > 0 => part(a).times(&part(b), 1),
            Expr::Binary(Binary::Div, a, b) if depth > 0 => part(a).times(&part(b), -1),
            Expr::Binary(Binary::Pow, a, b) if depth > 0 && exprs.as_constant(b) == Some(2.0) => {
                part(a).times(&part(a), 1)
            }
            _ => Self { number: 1.0, scale: [(id, 1)].into() },
        }
    }

    pub(crate) fn emit(&self, exprs: &mut Exprs) -> ExprId {
        let number = exprs.constant(self.number);
        self.scale.iter().fold(number, |product, &(factor, power)| {
            let exponent = exprs.constant(f64::from(power.abs()));
            let factor = exprs.binary(Binary::Pow, factor, exponent);
            exprs.binary(if power > 0 { Binary::Mul } else { Binary::Div }, product, factor)
        })
    }
}
