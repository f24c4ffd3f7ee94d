//! What the compiler hands to a back end: loop nests over flat memory.
//!
//! This crate must not know about equations or machines.

mod builder;
mod ir;
mod layout;
mod math;
mod print;
mod touch;

pub use builder::Builder;
pub use ir::{
    Address, Binary, Buffer, Compare, Entry, Kernel, Loop, Op, Reduction, Stream, TACTICS, Type, Unary, Value,
};
pub use layout::Layout;
pub use print::Cost;
pub use touch::{Footprint, TILED_AXES, Touch};
