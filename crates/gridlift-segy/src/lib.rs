//! Reads and writes SEG-Y (revisions 0 to 2) and Seismic Unix files, holding only the traces asked for.
//!
//! This crate must not know about grids, programs or where its output goes. The text of a reader's error
//! is the whole message, and names the file. Bytes are numbered from 1, as in the standard.
//!
//! ```no_run
//! let file = gridlift_segy::Reader::open("shots.sgy".as_ref())?;
//! for shot in file.shots()? {
//!     let (headers, traces) = (file.headers(shot.traces())?, file.read(shot.traces())?);
//!     println!("shot {} has {} traces, the first at x = {}", shot.record, traces.nrows(), headers[0].receiver.x);
//! }
//! # Ok::<(), std::io::Error>(())
//! ```

mod binary;
mod body;
mod bytes;
mod encoding;
mod reader;
mod shots;
mod source;
mod structure;
mod text;
mod trace;
mod volume;
mod writer;

pub use bytes::ByteOrder;
pub use encoding::SampleFormat;
pub use reader::Reader;
pub use shots::Shot;
pub use structure::Details;
pub use trace::{Position, Sampling, TraceHeader};
pub use volume::write_volume;
pub use writer::{Layout, Sorting, Writer};

/// The family of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// A text header and a binary header, then the traces.
    Segy,
    /// Traces of IEEE floats and nothing else. Bytes 181 to 240 of their headers have other meanings.
    SeismicUnix,
}

fn invalid(message: impl Into<String>) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, message.into())
}
