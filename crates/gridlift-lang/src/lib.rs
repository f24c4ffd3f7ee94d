//! The Gridlift language: from text to checked, discretised [`ir::Equations`].
//!
//! ```text
//! syntax   text to a tree with spans, `use`d files included                       -> Program
//! expand   names resolved, rules substituted, vectors split into their components -> forms
//! lower    each form evaluated at a place: brackets and derivatives become indices -> Equations
//! ```
//!
//! ```
//! let text = "grid x; f, g: Function; boundary f: edge; g = f.dx;";
//! let equations = gridlift_lang::Program::parse("slope", text)?.discretize(&[]).unwrap();
//! assert!(equations.to_string().ends_with("g = (-0.5 * f[x-1] + 0.5 * f[x+1]) / x.h;\n"));
//! # Ok::<(), gridlift_lang::Error>(())
//! ```
//!
//! This crate must not know about loop nests, memory or machines.

pub mod builder;
mod diagnostic;
mod expand;
pub mod ir;
mod limits;
mod lower;
mod notation;
mod program;
mod source;
mod syntax;
pub mod transform;

pub use diagnostic::{Diagnostic, Span, did_you_mean};
pub use program::Program;
pub use source::{Error, Source, Sources};
