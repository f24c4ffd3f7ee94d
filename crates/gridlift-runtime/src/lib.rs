//! Field storage, and the executor that runs kernels over it on many threads.
//!
//! This crate must not know about syntax or equations.

#![allow(unsafe_code)]

mod array;
mod caches;
mod colouring;
mod denormals;
mod entries;
mod executor;
mod ghosts;
#[cfg(feature = "guards")]
mod guarded;
mod memory;
mod plain;
mod queue;
mod replica;
mod rolling;
mod room;
mod schedule;
mod tactics;
mod task;
mod team;
mod tuner;
mod wavefront;

pub use array::{Array, Element, Stamp};
pub use colouring::Colouring;
pub use entries::Entries;
pub use executor::{Batch, Executor};
pub use ghosts::{Ghost, Ghosts};
pub use replica::Replica;
pub use rolling::Rolling;
pub use room::{OutOfMemory, check_room, free_memory, ranks_on_machine, share_memory};
pub use schedule::Schedule;
pub use tactics::Tactics;
pub use task::{Refresh, Use, Work};
pub use team::Threads;
