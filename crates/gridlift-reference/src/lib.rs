//! The plain interpreter of equations: the meaning of the language, against which every pass and
//! back end is tested. It computes in f64, one entry at a time, and rounds only when it stores.
//!
//! This crate must not know about any pass, halos, threads or machine code.

mod evaluate;
mod interpreter;
mod state;

pub use interpreter::{Interpreter, Precision};
pub use state::State;
