//! Compiles equations for the fields at hand, and walks the result, feeding kernels to the runtime.
//!
//! This crate must not know about syntax, files or the typed API.

#![allow(unsafe_code)]

mod arguments;
mod compiled;
mod engine;
mod error;
mod explain;
mod fields;
mod halo;
mod interpreted;
mod mesh;
mod options;
mod points;
mod processor;
mod program;
mod ranks;
mod run;
mod store;
mod streams;
mod walk;
mod watch;

pub use arguments::{Arguments, Data};
pub use engine::Engine;
pub use error::Error;
pub use gridlift_compiler::distribute::Partition;
pub use gridlift_compiler::{Pass, Stage};
pub use gridlift_cuda::Error as GpuError;
pub use gridlift_domain::Geometry;
pub use gridlift_runtime::Schedule;
pub use options::{Backend, Options};
pub use ranks::Ranks;
pub use run::{Report, Run};
