//! From equations to kernels: clusters, the passes over them, and linearization.
//!
//! This crate must not know about field data, threads or machine code.

mod cluster;
mod dependence;
pub mod distribute;
mod halo;
mod indirect;
mod linearize;
mod lower;
mod passes;
mod pipeline;
mod print;
mod rewrite;
mod shifts;
mod tree;
mod weight;

pub use cluster::{Cluster, Clusters, Storage, Symbols};
pub use indirect::{Indirect, Pattern, Probe, Seat, weave};
pub use linearize::{Binding, Level, Modulo, Plan, Points, Producer, Routine, Scratch, linearize};
pub use pipeline::{Pass, Stage, Target, optimize};
pub use tree::{Check, Node, Phases};
