//! Statements. A block's body is a closure, and holds the statements that the closure adds.

use super::{Builder, Expr, Operand};
use crate::limits::NESTING;

/// Half-open ranges along some axes.
#[derive(Clone, Debug)]
#[must_use]
pub struct Region(pub(super) String);

impl Region {
    /// All but one point at each end of each grid axis.
    pub fn interior() -> Self {
        Self("interior".to_owned())
    }

    /// These ranges together with those of `other`, which are along other axes.
    pub fn and(&self, other: &Self) -> Self {
        Self(format!("{}, {}", self.0, other.0))
    }
}

impl<'b> Expr<'b> {
    /// `start..end` along this axis.
    pub fn within(self, start: impl Operand<'b>, end: impl Operand<'b>) -> Region {
        let builder = self.builder;
        Region(format!("{} in {}..{}", builder.name_of(self), builder.phrase(start), builder.phrase(end)))
    }
}

impl<'b> Builder {
    /// `target = value;`
    pub fn assign(&'b self, target: Expr<'b>, value: impl Operand<'b>) {
        self.update("", [target], "=", value);
    }

    /// `target += value;`
    pub fn add_assign(&'b self, target: Expr<'b>, value: impl Operand<'b>) {
        self.update("", [target], "+=", value);
    }

    /// `target -= value;`
    pub fn sub_assign(&'b self, target: Expr<'b>, value: impl Operand<'b>) {
        self.update("", [target], "-=", value);
    }

    /// `target *= value;`
    pub fn mul_assign(&'b self, target: Expr<'b>, value: impl Operand<'b>) {
        self.update("", [target], "*=", value);
    }

    /// `solve unknown: left = right;`
    pub fn solve(&'b self, unknown: Expr<'b>, left: impl Operand<'b>, right: impl Operand<'b>) {
        self.line(format!("solve {}: {} = {};", self.phrase(unknown), self.phrase(left), self.phrase(right)));
    }

    /// `inject targets += value;`
    pub fn inject(&'b self, targets: impl IntoIterator<Item = Expr<'b>>, value: Expr<'b>) {
        self.update("inject ", targets, "+=", value);
    }

    /// `sample points = value;`
    pub fn sample(&'b self, points: Expr<'b>, value: impl Operand<'b>) {
        self.update("sample ", [points], "=", value);
    }

    /// `for t { body }`
    pub fn time_loop(&self, body: impl FnOnce()) {
        self.block("for t".to_owned(), body, "}");
    }

    /// `for t.rev() { body }`
    pub fn time_loop_rev(&self, body: impl FnOnce()) {
        self.block("for t.rev()".to_owned(), body, "}");
    }

    /// `on region { body }`
    pub fn on(&self, region: &Region, body: impl FnOnce()) {
        self.block(format!("on {}", region.0), body, "}");
    }

    /// `for axis in start..end { body }`
    pub fn sweep(
        &'b self,
        axis: Expr<'b>,
        start: impl Operand<'b>,
        end: impl Operand<'b>,
        body: impl FnOnce(),
    ) {
        self.block(format!("for {}", axis.within(start, end).0), body, "}");
    }

    /// `for axis in (start..end).rev() { body }`
    pub fn sweep_rev(
        &'b self,
        axis: Expr<'b>,
        start: impl Operand<'b>,
        end: impl Operand<'b>,
        body: impl FnOnce(),
    ) {
        let (axis, start, end) = (self.name_of(axis), self.phrase(start), self.phrase(end));
        self.block(format!("for {axis} in ({start}..{end}).rev()"), body, "}");
    }

    /// `if condition { then }`
    pub fn if_then(&'b self, condition: Expr<'b>, then: impl FnOnce()) {
        self.block(format!("if {}", self.phrase(condition)), then, "}");
    }

    /// `if condition { then } else { otherwise }`
    pub fn if_else(&'b self, condition: Expr<'b>, then: impl FnOnce(), otherwise: impl FnOnce()) {
        self.if_then(condition, then);
        self.block("else".to_owned(), otherwise, "}");
    }

    /// `repeat count { body }`
    pub fn repeat(&'b self, count: impl Operand<'b>, body: impl FnOnce()) {
        self.block(format!("repeat {}", self.phrase(count)), body, "}");
    }

    /// `repeat count { body } until condition;`
    pub fn repeat_until(&'b self, count: impl Operand<'b>, condition: Expr<'b>, body: impl FnOnce()) {
        self.block(
            format!("repeat {}", self.phrase(count)),
            body,
            &format!("}} until {};", self.phrase(condition)),
        );
    }

    /// `use "path";`. [`Self::named`] and [`Self::call`] reach what the file declares.
    pub fn use_file(&self, path: &str) {
        if path.contains('"') {
            self.fail(format!("the path {path:?} holds a quotation mark"), "rename the file");
        }
        self.line(format!("use \"{path}\";"));
    }

    fn update(
        &'b self,
        keyword: &str,
        targets: impl IntoIterator<Item = Expr<'b>>,
        how: &str,
        value: impl Operand<'b>,
    ) {
        self.line(format!("{keyword}{} {how} {};", self.list(targets), self.phrase(value)));
    }

    fn line(&self, text: String) {
        let state = &mut *self.state.borrow_mut();
        state.statements += &format!("{:1$}{text}\n", "", 4 * state.open_blocks.min(NESTING));
    }

    fn block(&self, head: String, body: impl FnOnce(), close: &str) {
        self.line(head + " {");
        self.state.borrow_mut().open_blocks += 1;
        body();
        self.state.borrow_mut().open_blocks -= 1;
        self.line(close.to_owned());
    }
}
