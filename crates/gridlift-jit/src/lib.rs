//! Compiles kernels to machine code.
//!
//! Cranelift compiles every kernel, with 128-bit vectors, on every CPU that it supports. It has no
//! wider ones, so on AVX2 and AVX-512 its outer loops call inner loops that `wide` makes from the
//! same kernel. This crate must not know about clusters or time.

#![allow(unsafe_code)]

mod cache;
mod levels;
mod module;
mod portable;
mod wide;

pub use cache::{Cache, Functions, Statistics};
pub use module::{Code, Error, Listing, Vectors, compile, list};
