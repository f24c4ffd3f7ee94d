//! Builds a [`Program`] at run time, from expressions with overloaded operators.
//!
//! ```
//! use gridlift_lang::builder::{Builder, Type};
//!
//! let b = Builder::new("acoustic");
//! b.grid(["x", "z"]);
//! b.constant("space_order", 8);
//! let u = b.declare("u", Type::TIME_FUNCTION);
//! let [vp, damp] = b.declare_all(["vp", "damp"], Type::FUNCTION);
//! let [src, rec] = b.declare_all(["src", "rec"], Type::SPARSE_TIME_FUNCTION);
//! let m = 1 / vp.pow(2);
//! b.time_loop(|| {
//!     b.solve(u.next(), m * u.dt2() + damp * u.dt(), u.laplace());
//!     b.inject([u.next()], src * b.dt().pow(2) / m);
//!     b.sample(rec, u);
//! });
//! let program = b.build()?;
//! assert!(program.to_string().contains("solve u[t + 1]: 1 / vp^2 * u.dt2 + damp * u.dt = u.laplace;"));
//! # Ok::<(), gridlift_lang::Error>(())
//! ```
//!
//! The builder writes source text and parses it, so a built program means what that text means, and a
//! mistake is shown underlined in it. A Rust function over [`Expr`]s does the job of a `let` rule.

mod declare;
mod expr;
mod operators;
mod scheme;
mod statement;

use std::cell::RefCell;

pub use declare::{End, Type};
pub use expr::{Expr, Operand};
pub use scheme::{Scheme, Side};
pub use statement::Region;

pub use crate::ir::Rule;
use crate::notation::{Phrase, commas};
use crate::syntax::is_name;
use crate::{Diagnostic, Error, Program, Sources, Span};

/// An operand longer than this becomes a `let` rule, so that the text grows only as fast as the number of
/// operations, however often a part is reused.
const LONGEST_OPERAND: usize = 160;

/// A program under construction. Mistakes are reported by [`Self::build`] and when it is discretised.
#[derive(Debug)]
pub struct Builder {
    name: String,
    state: RefCell<State>,
}

#[derive(Debug, Default)]
struct State {
    grid: Vec<String>,
    declarations: String,
    statements: String,
    open_blocks: usize,
    /// The text of each [`Expr`].
    phrases: Vec<Phrase>,
    /// The first mistake that the text cannot show.
    mistake: Option<Diagnostic>,
}

impl Builder {
    /// An empty program. Messages call it `name`, and [`Self::use_file`] is relative to that path.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), state: RefCell::default() }
    }

    /// The program so far.
    pub fn build(&self) -> Result<Program, Error> {
        let state = self.state.borrow();
        if let Some(diagnostic) = state.mistake.clone() {
            return Err(Error { diagnostic, sources: Sources::default() });
        }
        let grid =
            if state.grid.is_empty() { String::new() } else { format!("grid {};\n", commas(&state.grid)) };
        Program::parse(&self.name, &(grid + &state.declarations + &state.statements))
    }

    /// The step number.
    pub fn t(&self) -> Expr<'_> {
        self.named("t")
    }

    /// The time step.
    pub fn dt(&self) -> Expr<'_> {
        self.named("dt")
    }

    /// The identity tensor.
    pub fn identity(&self) -> Expr<'_> {
        self.named("identity")
    }

    /// A number as an expression.
    pub fn number(&self, value: f64) -> Expr<'_> {
        value.into_expr(self)
    }

    /// A vector of these scalars, or a tensor with these vectors as its rows.
    pub fn vector<'b>(&'b self, components: impl IntoIterator<Item: Operand<'b>>) -> Expr<'b> {
        self.expr(Phrase::atom(format!("([{}])", self.list(components))))
    }

    /// Something that is declared elsewhere: a component such as `v_x`, or a name from a used file.
    pub fn named(&self, name: &str) -> Expr<'_> {
        self.expr(Phrase::atom(self.checked(name)))
    }

    /// Applies a rule from a used file.
    pub fn call<'b>(&'b self, rule: &str, arguments: impl IntoIterator<Item: Operand<'b>>) -> Expr<'b> {
        self.expr(Phrase::call(
            self.checked(rule),
            arguments.into_iter().map(|argument| self.phrase(argument)),
        ))
    }

    fn fail(&self, message: String, help: &str) {
        self.state
            .borrow_mut()
            .mistake
            .get_or_insert_with(|| Diagnostic::new(Span::default(), message).help(help));
    }

    /// Keeps a caller's name from being read as anything but a name.
    fn checked<'n>(&self, name: &'n str) -> &'n str {
        if !is_name(name) {
            self.fail(
                format!("{name:?} is not a name"),
                "use letters, digits and `_`, and start with no digit",
            );
        }
        name
    }

    fn expr(&self, phrase: Phrase) -> Expr<'_> {
        let phrases = &mut self.state.borrow_mut().phrases;
        phrases.push(phrase);
        Expr { builder: self, id: phrases.len() - 1 }
    }

    fn phrase<'b>(&'b self, operand: impl Operand<'b>) -> Phrase {
        let Expr { builder, id } = operand.into_expr(self);
        if !std::ptr::eq(builder, self) {
            self.fail(
                format!("an expression belongs to the builder of `{}`", builder.name),
                "build it with this one",
            );
            return Phrase::number(0.0);
        }
        let state = &mut *self.state.borrow_mut();
        if state.phrases[id].text.len() > LONGEST_OPERAND && !is_name(&state.phrases[id].text) {
            let name = format!("_part{id}");
            state.declarations += &format!("let {name} = {};\n", state.phrases[id]);
            state.phrases[id] = Phrase::atom(name);
        }
        state.phrases[id].clone()
    }

    fn list<'b>(&'b self, operands: impl IntoIterator<Item: Operand<'b>>) -> String {
        commas(operands.into_iter().map(|operand| self.phrase(operand)))
    }
}
