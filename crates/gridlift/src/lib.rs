//! A stencil compiler: partial differential equations in, multi-threaded SIMD kernels out.
//!
//! Write a program in the `stencil!` macro, as text or with the [`builder`]. An [`Operator`] compiles
//! it in milliseconds, and runs it on fields that you fill and read as [`ndarray`] views.
//!
//! ```
//! use gridlift::{Args, Grid, Operator, Options, Program, TimeFunction};
//!
//! let text = "grid x; u: TimeFunction; boundary u: periodic; for t { u[t+1] = u[x-1]; }";
//! let shift = Operator::<f32>::new(&Program::parse("shift", text)?, Options::new())?;
//! let grid = Grid::new([5]);
//! let mut u = TimeFunction::from_fn(&grid, |[x]| x)?;
//! shift.run(&grid, 0..2, Args::new().bind("u", &mut u))?;
//! assert_eq!(u.view()[2], 0.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! This crate must not know about seismology, files or pictures.

mod args;
mod error;
mod fields;
mod grid;
mod operator;
mod options;
mod run;
mod sizes;

pub use args::{Args, Binding};
pub use error::{Error, ErrorKind, Result};
pub use fields::{Field, Function, Index, Real, SparseTimeFunction, TimeFunction};
pub use grid::{Grid, PerAxis};
pub use gridlift_engine::{Backend, Pass, Schedule, Stage};
pub use gridlift_lang::{Program, builder, ir, transform};
pub use ndarray;
pub use operator::Operator;
pub use options::Options;
pub use run::{Outcome, Report, Run};
pub use sizes::{Extent, Sizes};
