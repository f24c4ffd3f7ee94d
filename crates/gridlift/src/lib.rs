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
//! This crate must not know about seismology, file formats or pictures.

mod args;
#[doc(hidden)]
pub mod embedded;
mod error;
mod fields;
mod gradient;
mod grid;
mod operator;
mod options;
mod ranks;
mod run;
mod sizes;

pub use args::{Args, Binding};
pub use error::{Error, ErrorKind, Result};
pub use fields::{Field, Function, Index, Real, SparseTimeFunction, TimeFunction};
pub use gradient::{Derivative, Derivatives, Gradient, GradientReport, Strategy, Tape};
pub use grid::{Grid, PerAxis};
pub use gridlift_engine::{Backend, Pass, Schedule, Stage};
pub use gridlift_lang::{Program, builder, ir, transform};
/// Checks a program while the crate compiles, and declares an operator with typed arguments for it.
///
/// `struct Heat;` and a program declare `Heat<T>`, which derefs to an [`Operator`], and `HeatArgs`, which
/// has a field for each declaration that is not `local`. `struct Heat = "heat.stencil";` takes the program
/// from a file, relative to the directory of `Cargo.toml`.
///
/// ```
/// # use gridlift::{Function, Grid, stencil};
/// stencil! { struct Scale; grid x; from, to: Function; factor: Scalar; to = factor * from; }
///
/// let grid = Grid::new([4]);
/// let (a, mut b) = (Function::from_fn(&grid, |[x]| x)?, Function::zeros(&grid)?);
/// Scale::<f32>::new()?.run(&grid, 0..0, ScaleArgs { from: &a, to: &mut b, factor: 2.0 })?;
/// assert_eq!(b.view()[3], 6.0);
/// # Ok::<(), gridlift::Error>(())
/// ```
///
/// A forgotten field does not compile:
///
/// ```compile_fail,E0063
/// # gridlift::stencil! { struct Scale; grid x; from, to: Function; factor: Scalar; to = factor * from; }
/// # let [a, mut b] = [4, 4].map(|n| gridlift::Function::<f32>::zeros([n]).unwrap());
/// let args = ScaleArgs { from: &a, to: &mut b };
/// ```
///
/// Nor does one array as both an input and a result:
///
/// ```compile_fail,E0502
/// # gridlift::stencil! { struct Scale; grid x; from, to: Function; factor: Scalar; to = factor * from; }
/// # let mut b = gridlift::Function::<f32>::zeros([4]).unwrap();
/// let args = ScaleArgs { from: &b, to: &mut b, factor: 2.0 };
/// ```
///
/// Nor a mistake in the program:
///
/// ```compile_fail
/// gridlift::stencil! { struct Scale; grid x; from, to: Function; factor: Scalar; to = factor * form; }
/// ```
pub use gridlift_macros::stencil;
pub use gridlift_ranks::{Communicator, Failure};
pub use gridlift_runtime::free_memory;
pub use gridlift_stream::{Backing, Error as StreamError, Store, Stored, Stream};
pub use ndarray;
pub use operator::Operator;
pub use options::Options;
pub use ranks::Part;
pub use run::{Outcome, Report, Run};
pub use sizes::{Extent, Sizes};
