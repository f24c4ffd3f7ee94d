//! Keeps a saved field's levels in a backing store, and the few that a run is using in a [`Ring`].
//!
//! This crate must not know about equations or kernels.

mod backing;
mod copier;
mod draft;
mod encoding;
mod error;
mod header;
mod levels;
mod ring;
mod store;
mod stream;

pub use backing::Backing;
pub use draft::Draft;
pub use encoding::Stored;
pub use error::Error;
pub use header::NpyHeader;
pub use ring::{Demand, Ring, Window};
pub use store::Store;
pub use stream::{Revision, Stream};
