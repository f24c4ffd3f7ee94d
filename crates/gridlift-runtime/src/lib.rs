//! Field storage, and the executor that runs kernels over it on many threads.
//!
//! This crate must not know about syntax or equations.

#![allow(unsafe_code)]

mod array;
mod memory;

pub use array::{Array, Element, Stamp};
pub use memory::OutOfMemory;
