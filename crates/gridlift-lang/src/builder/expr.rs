//! Expressions and their methods.

use std::fmt;

use super::{Builder, Scheme};
use crate::notation::{Level, Phrase, commas};
use crate::syntax::Infix;

/// An expression of the program that a [`Builder`] is building. Axes, fields and consts are expressions.
///
/// It has the operators `+ - * / % !`. Rust's `^` binds too loosely for a power, which is [`Self::pow`].
#[derive(Clone, Copy)]
pub struct Expr<'b> {
    pub(super) builder: &'b Builder,
    pub(super) id: usize,
}

impl fmt::Debug for Expr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.builder.state.borrow().phrases[self.id].text)
    }
}

/// An [`Expr`] or a number.
pub trait Operand<'b> {
    /// This as an expression of `builder`'s program.
    fn into_expr(self, builder: &'b Builder) -> Expr<'b>;
}

impl<'b> Operand<'b> for Expr<'b> {
    fn into_expr(self, _: &'b Builder) -> Self {
        self
    }
}

impl<'b> Operand<'b> for f64 {
    fn into_expr(self, builder: &'b Builder) -> Expr<'b> {
        match self {
            _ if self.is_finite() => builder.expr(Phrase::number(self)),
            _ => builder.number(if self.is_nan() { 0.0 } else { self.signum() }) / 0,
        }
    }
}

impl<'b> Operand<'b> for i32 {
    fn into_expr(self, builder: &'b Builder) -> Expr<'b> {
        builder.number(self.into())
    }
}

/// Methods that are the language's function of the same name.
macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),*);)*) => {$(
        $(#[$doc])*
        pub fn $name(self $(, $argument: impl Operand<'b>)*) -> Self {
            self.builder.call(stringify!($name), [self $(, $argument.into_expr(self.builder))*])
        }
    )*};
}

/// Methods that are an infix operator which Rust cannot overload to this end.
macro_rules! infixes {
    ($($(#[$doc:meta])* $name:ident => $op:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(self, other: impl Operand<'b>) -> Self {
            self.infix(Infix::$op, other)
        }
    )*};
}

/// Methods that are a [`Scheme`]'s with no options.
macro_rules! derivatives {
    ($($(#[$doc:meta])* $name:ident($($axis:ident)?);)*) => {$(
        $(#[$doc])*
        pub fn $name(self $(, $axis: Self)?) -> Self {
            Scheme::new().$name(self $(, $axis)?)
        }
    )*};
}

impl<'b> Expr<'b> {
    functions! {
        /** The square root. */ sqrt();
        /** The absolute value. */ abs();
        /** The exponential. */ exp();
        /** The natural logarithm. */ log();
        /** The sine. */ sin();
        /** The cosine. */ cos();
        /** The tangent. */ tan();
        /** The hyperbolic tangent. */ tanh();
        /** The angle of the point (`x`, `self`). */ atan2(x);
        /** The greatest whole number that is not above this. */ floor();
        /** -1, 0 or 1. */ sign();
        /** The lesser of the two. */ min(other);
        /** The greater of the two. */ max(other);
        /** `then` where this is not zero, and `otherwise` elsewhere. */ select(then, otherwise);
        /** The average across the axes along which this is half a cell off. */ mean();
        /** The harmonic mean of the points that [`Self::mean`] takes. */ harmonic();
        /** The sum over all its axes. */ sum();
        /** The least value over all its axes. */ minimum();
        /** The greatest value over all its axes. */ maximum();
        /** The product of vectors or tensors that sums over one index. */ dot(other);
        /** The tensor product of two vectors. */ outer(other);
        /** The cross product of two vectors. */ cross(other);
        /** The root of the sum of the squares of the components. */ norm();
        /** The sum of a tensor's diagonal. */ trace();
        /** A tensor's transpose. */ transpose();
        /** A tensor's symmetric part. */ sym();
        /** The unit vector along this axis. */ unit();
    }

    infixes! {
        /** `self ^ other`. */ pow => Pow;
        /** `self < other`, as 0 or 1. */ lt => Less;
        /** `self <= other`, as 0 or 1. */ le => LessEqual;
        /** `self > other`, as 0 or 1. */ gt => Greater;
        /** `self >= other`, as 0 or 1. */ ge => GreaterEqual;
        /** `self == other`, as 0 or 1. */ eq => Equal;
        /** `self != other`, as 0 or 1. */ ne => NotEqual;
        /** `self && other`, as 0 or 1. */ and => And;
        /** `self || other`, as 0 or 1. */ or => Or;
    }

    derivatives! {
        /** The first derivative along `axis`. */ d(axis);
        /** The second derivative along `axis`. */ d2(axis);
        /** The sum of the second derivatives along the grid's axes. */ laplace();
        /** The forward difference in time. */ dt();
        /** The gradient of a scalar or a vector. */ grad();
        /** The curl of a vector, or of a scalar on two axes. */ curl();
        /** The divergence of a vector or a tensor: the language's `div`. */ divergence();
    }

    /// The second difference in time.
    pub fn dt2(self) -> Self {
        self.followed_by(".dt2")
    }

    /// This axis's length.
    pub fn len(self) -> Self {
        self.followed_by(".len")
    }

    /// This grid axis's spacing.
    pub fn h(self) -> Self {
        self.followed_by(".h")
    }

    /// The physical position along this grid axis.
    pub fn coord(self) -> Self {
        self.followed_by(".coord")
    }

    /// A vector's component, or a tensor's row, along `axis`.
    pub fn component(self, axis: Self) -> Self {
        self.followed_by(&format!(".{}", self.builder.name_of(axis)))
    }

    /// The short form of a bracket: `u.at([t - 1, x + 2])` is `u[t-1, x+2]`.
    pub fn at(self, indices: impl IntoIterator<Item = Self>) -> Self {
        self.followed_by(&format!("[{}]", self.builder.list(indices)))
    }

    /// The long form of a bracket: `a.with([(x, y), (y, x)])` is `a[x = y, y = x]`.
    pub fn with(self, indices: impl IntoIterator<Item = (Self, impl Operand<'b>)>) -> Self {
        let pick = |(axis, index)| format!("{} = {}", self.builder.name_of(axis), self.builder.phrase(index));
        self.followed_by(&format!("[{}]", commas(indices.into_iter().map(pick))))
    }

    /// `self[t+1]`.
    pub fn next(self) -> Self {
        self.followed_by("[t+1]")
    }

    /// `self[t-1]`.
    pub fn previous(self) -> Self {
        self.followed_by("[t-1]")
    }

    /// The sum over these axes.
    pub fn sum_over(self, axes: impl IntoIterator<Item = Self>) -> Self {
        self.reduced("sum", axes)
    }

    /// The least value over these axes.
    pub fn minimum_over(self, axes: impl IntoIterator<Item = Self>) -> Self {
        self.reduced("minimum", axes)
    }

    /// The greatest value over these axes.
    pub fn maximum_over(self, axes: impl IntoIterator<Item = Self>) -> Self {
        self.reduced("maximum", axes)
    }

    fn reduced(self, function: &str, axes: impl IntoIterator<Item = Self>) -> Self {
        let arguments: Vec<_> = [self].into_iter().chain(axes).collect();
        // In the language, naming no axis means all of them.
        if arguments.len() == 1 { self } else { self.builder.call(function, arguments) }
    }

    pub(super) fn followed_by(self, suffix: &str) -> Self {
        self.builder.expr(Phrase::atom(self.builder.phrase(self).at_least(Level::Atom) + suffix))
    }

    pub(super) fn infix(self, op: Infix, other: impl Operand<'b>) -> Self {
        let builder = self.builder;
        builder.expr(builder.phrase(self).infix(op.symbol(), op.level(), builder.phrase(other)))
    }
}

impl Builder {
    /// The name that `expr` must be.
    pub(super) fn name_of<'b>(&'b self, expr: Expr<'b>) -> String {
        self.checked(&self.phrase(expr).text).to_owned()
    }
}
