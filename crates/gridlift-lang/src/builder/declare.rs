//! Declarations.

use super::{Builder, Expr, Operand, Region, Rule};
use crate::notation::commas;

/// A field's type, with its options: `Type::TIME_FUNCTION.staggered([x]).save()`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Type {
    name: &'static str,
    options: Vec<String>,
}

impl Type {
    /// A run-time number.
    pub const SCALAR: Self = Self::plain("Scalar");
    /// A field.
    pub const FUNCTION: Self = Self::plain("Function");
    /// A field with time levels.
    pub const TIME_FUNCTION: Self = Self::plain("TimeFunction");
    /// Points off the grid, with a row of data for each step.
    pub const SPARSE_TIME_FUNCTION: Self = Self::plain("SparseTimeFunction");
    /// A read-only table of integers.
    pub const INDEX: Self = Self::plain("Index");
    /// A field for each grid axis.
    pub const VECTOR_FUNCTION: Self = Self::plain("VectorFunction");
    /// A vector with time levels.
    pub const VECTOR_TIME_FUNCTION: Self = Self::plain("VectorTimeFunction");
    /// A symmetric tensor.
    pub const TENSOR_FUNCTION: Self = Self::plain("TensorFunction");
    /// A symmetric tensor with time levels.
    pub const TENSOR_TIME_FUNCTION: Self = Self::plain("TensorTimeFunction");

    const fn plain(name: &'static str) -> Self {
        Self { name, options: Vec::new() }
    }

    fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    fn axis_option<'b>(self, name: &str, axes: impl IntoIterator<Item = Expr<'b>>) -> Self {
        self.option(format!("{name} = [{}]", commas(axes.into_iter().map(|axis| axis.builder.name_of(axis)))))
    }

    /// These axes, in this storage order, in place of the grid's.
    pub fn axes<'b>(self, axes: impl IntoIterator<Item = Expr<'b>>) -> Self {
        self.axis_option("axes", axes)
    }

    /// Half a cell above the nodes along these axes.
    pub fn staggered<'b>(self, axes: impl IntoIterator<Item = Expr<'b>>) -> Self {
        self.axis_option("staggered", axes)
    }

    /// For a vector: each component on the faces that it crosses, not on the edges that it runs along.
    pub fn on_faces(self) -> Self {
        self.option("staggered = faces")
    }

    /// Keeps every time level.
    pub fn save(self) -> Self {
        self.option("save")
    }

    /// Keeps the levels that are multiples of `stride`, which is a [`Builder::number`] or a const.
    pub fn save_every(self, stride: Expr) -> Self {
        self.save().option(format!("every = {}", stride.builder.phrase(stride)))
    }

    /// Scratch that the caller never sees.
    pub fn local(self) -> Self {
        self.option("local")
    }

    /// For points: a Kaiser-windowed sinc, whose radius is a [`Builder::number`] or a const.
    pub fn sinc(self, radius: Expr) -> Self {
        self.option(format!("interpolation = sinc({})", radius.builder.phrase(radius)))
    }

    /// Stored only on a region that [`Builder::region`] has named.
    pub fn region(self, region: &Region) -> Self {
        self.option(format!("region = {}", region.0))
    }
}

/// One end of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// Below index 0.
    Low,
    /// Beyond the last index.
    High,
}

impl Builder {
    fn declaration(&self, text: String) {
        self.state.borrow_mut().declarations += &(text + ";\n");
    }

    /// Adds these axes to the grid. For a rank that is chosen at run time, call it for one at a time.
    pub fn grid<const N: usize>(&self, names: [&str; N]) -> [Expr<'_>; N] {
        self.state.borrow_mut().grid.extend(names.map(str::to_owned));
        names.map(|name| self.named(name))
    }

    /// An axis with a length and no spacing.
    pub fn axis(&self, name: &str) -> Expr<'_> {
        self.declaration(format!("axis {name}"));
        self.named(name)
    }

    /// A compile-time number, which the caller may override.
    pub fn constant<'b>(&'b self, name: &str, value: impl Operand<'b>) -> Expr<'b> {
        let (constant, value) = (self.named(name), self.phrase(value));
        self.declaration(format!("const {name} = {value}"));
        constant
    }

    /// Names an expression, as `let` does. That changes only how the program prints.
    pub fn rule<'b>(&'b self, name: &str, value: Expr<'b>) -> Expr<'b> {
        self.declaration(format!("let {name} = {}", self.phrase(value)));
        self.named(name)
    }

    /// A field, a table or a `Scalar`.
    pub fn declare(&self, name: &str, kind: Type) -> Expr<'_> {
        self.declare_all([name], kind)[0]
    }

    /// Several of one type.
    pub fn declare_all<const N: usize>(&self, names: [&str; N], kind: Type) -> [Expr<'_>; N] {
        let options =
            if kind.options.is_empty() { String::new() } else { format!("({})", commas(kind.options)) };
        self.declaration(format!("{}: {}{options}", commas(names), kind.name));
        names.map(|name| self.named(name))
    }

    /// Names a region.
    pub fn region(&self, name: &str, region: &Region) -> Region {
        self.declaration(format!("region {} = {}", self.checked(name), region.0));
        Region(name.to_owned())
    }

    /// What a read of `field` outside the grid gives.
    pub fn boundary<'b>(&'b self, field: Expr<'b>, rule: Rule) {
        self.boundary_line(field, String::new(), rule);
    }

    /// The same at both ends of one axis.
    pub fn boundary_along<'b>(&'b self, field: Expr<'b>, axis: Expr<'b>, rule: Rule) {
        self.boundary_line(field, format!("{} = ", self.name_of(axis)), rule);
    }

    /// The same at one end of one axis.
    pub fn boundary_at<'b>(&'b self, field: Expr<'b>, axis: Expr<'b>, end: End, rule: Rule) {
        let end = if end == End::Low { "low" } else { "high" };
        self.boundary_line(field, format!("{}.{end} = ", self.name_of(axis)), rule);
    }

    fn boundary_line<'b>(&'b self, field: Expr<'b>, side: String, rule: Rule) {
        self.declaration(format!("boundary {}: {side}{}", self.name_of(field), rule.name()));
    }
}
