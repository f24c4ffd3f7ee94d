//! Messages between the ranks of a run: processes that MPI joins, or threads of one process.
//!
//! No rank waits for one that has failed or ended: each tells all others when it does.
//!
//! This crate must not know about grids or fields.

mod collective;
mod communicator;
mod mailbox;
mod message;
#[cfg(feature = "mpi")]
mod world;

pub use communicator::Communicator;
pub use mailbox::Failure;
