//! What the compiler hands to a back end: loop nests over flat memory.
//!
//! This crate must not know about equations or machines.

mod builder;
mod ir;
mod layout;
mod math;

pub use builder::Builder;
pub use ir::{Address, Binary, Buffer, Compare, Kernel, Loop, Op, Reduction, Stream, Type, Unary, Value};
pub use layout::Layout;
