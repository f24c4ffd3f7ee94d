//! The Gridlift language: from tokens to checked, discretised [`ir::Equations`].
//!
//! This crate must not know about loop nests, memory or machines.

mod diagnostic;
pub mod ir;
mod notation;

pub use diagnostic::{Diagnostic, Span};
