//! Rust's operators on expressions, with a number allowed on either side.

use std::ops;

use super::{Expr, Operand};
use crate::syntax::Infix;

macro_rules! arithmetic {
    ($($op:ident $method:ident),*) => {$(
        impl<'b, T: Operand<'b>> ops::$op<T> for Expr<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.infix(Infix::$op, other)
            }
        }

        arithmetic!(f64: $op $method);
        arithmetic!(i32: $op $method);
    )*};
    ($number:ty: $op:ident $method:ident) => {
        impl<'b> ops::$op<Expr<'b>> for $number {
            type Output = Expr<'b>;

            fn $method(self, other: Expr<'b>) -> Expr<'b> {
                self.into_expr(other.builder).infix(Infix::$op, other)
            }
        }
    };
}

arithmetic!(Add add, Sub sub, Mul mul, Div div, Rem rem);

impl ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.builder.expr(self.builder.phrase(self).prefixed("-"))
    }
}

impl ops::Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.builder.expr(self.builder.phrase(self).prefixed("!"))
    }
}
