//! Interprets the part of PTX that Gridlift writes, for tests. It refuses an access that is out of
//! bounds or misaligned, a race between threads, a barrier or shuffle that some threads miss, and an
//! undefined value that reaches memory, an address or a branch.
//!
//! This crate must not know how the text was made.

mod arithmetic;
mod assembler;
mod launch;
mod memory;
mod parse;

pub use assembler::Assembler;
pub use memory::Memory;
pub use parse::Program;

/// A fault, in words.
pub type Result<T> = std::result::Result<T, String>;

/// The bits in a register, if they are defined.
type Bits = Option<u64>;
