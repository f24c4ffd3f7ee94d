//! Differentiates equations into other equations, which are then compiled like any.
//!
//! ```text
//! activity   the fields that derivatives pass through
//! normal     each write with its own ranges, and with at most one reduction, around all of it
//! tangent    forward mode: each write after its derivative
//! reverse    reverse mode: the program with a tape, and its transpose in the opposite order
//! binomial   which states to keep when the tape does not fit
//! ```
//!
//! This crate must not know about field data, loop nests or machines.

mod activity;
mod algebra;
pub mod binomial;
mod calculus;
mod declare;
mod normal;
mod reverse;
mod tangent;
mod tree;

pub use reverse::{Adjoint, reverse};
pub use tangent::{Tangent, tangent};

type Result<T, E = gridlift_lang::Diagnostic> = std::result::Result<T, E>;
