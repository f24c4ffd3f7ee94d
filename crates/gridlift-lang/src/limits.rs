//! The sizes past which a program is refused, so that no text can exhaust the stack, time or memory.

use std::{panic, thread};

use crate::diagnostic::{Diagnostic, Result, Span};

/// Bytes in one source text.
pub const SOURCE_BYTES: usize = 4 << 20;
/// Brackets, blocks, unary operators or `use`d files inside one another.
pub const NESTING: usize = 200;
/// Operations on the longest path through an expression, with its rules and derivatives expanded.
pub const DEPTH: usize = 2_000;
/// Operations in a whole program, with its rules and derivatives expanded.
pub const OPERATIONS: usize = 1_000_000;
/// Terms in one index, written out.
pub const INDEX_TERMS: usize = 400;
/// Axes declared with `grid` or `axis`.
pub const AXES: usize = 64;
/// Parameters of one rule, or targets of one `inject`.
pub const LIST: usize = 64;
/// Axes of the grid.
pub const RANK: usize = 4;
/// A derivative's order of accuracy.
pub const ORDER: i64 = 32;
/// Levels behind `t` in a circular buffer.
pub const LEVELS: i64 = 10_000;

pub fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::new(span, format!("this expression is more than {DEPTH} operations deep"))
        .help("assign a part of it to a `Function(local)` or a `Scalar` first")
}

pub fn too_large(span: Span) -> Diagnostic {
    Diagnostic::new(span, format!("the program expands to more than {OPERATIONS} operations"))
        .help("assign the inner rules or derivatives to a `Function(local)` first")
}

/// Runs `work` on a stack that holds a recursion as deep as the limits allow, whatever the caller's is.
pub fn with_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    const STACK_BYTES: usize = 32 << 20;
    thread::scope(|scope| match thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work) {
        Ok(worker) => worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
        Err(error) => Err(Diagnostic::new(Span::default(), format!("cannot start a thread: {error}"))),
    })
}
