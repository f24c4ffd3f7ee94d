//! Turns a plan's kernels into PTX, and runs them on an NVIDIA GPU through its driver.
//!
//! This crate must not know about equations, clusters or control flow.

#![allow(unsafe_code)]

mod code;
mod device;
mod driver;
#[cfg(feature = "emulator")]
mod emulated;
mod error;
mod executor;
mod ghosts;
mod gpu;
mod ptx;
mod queue;
mod recompute;
mod scatter;
mod tuner;

pub use code::listing;
pub use error::Error;
pub use executor::Executor;
pub use gpu::{Gpu, Tally};
