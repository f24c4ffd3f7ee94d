//! What equations touch once lengths, steps and tables are known: indices, ranges, boundary rules,
//! the entries around points and the levels that a run needs.
//!
//! The interpreter and the compiled engine both ask here, so they refuse the same programs in the
//! same words. This crate must not know about real-valued data, passes or machines.

mod boundary;
mod bounds;
mod boxes;
mod check;
mod collision;
mod counters;
mod geometry;
mod levels;
mod points;
mod scope;

pub use boundary::fold;
pub use boxes::{around, intersection, overlap};
pub use counters::for_each_index;
pub use geometry::{Geometry, check_geometry};
pub use levels::{levels_needed, too_few_levels};
pub use scope::{Scope, Values, never_converged};
