//! Arrays in NumPy and ParaView files, and outputs that are written whole or not at all.
//!
//! This crate must not know about programs or a command's options. The text of an error is the whole
//! message, and names the file.

mod format;
pub mod npy;
mod outputs;
mod size;
pub mod vti;

pub use format::Format;
pub use gridlift_stream::Draft;
pub use outputs::{Outputs, discard_drafts_on_signals, write_whole};
pub use size::parse_bytes;

use std::io::{self, BufWriter, Write};

use gridlift_stream::Stored;
use ndarray::ArrayViewD;
use num_traits::AsPrimitive;

const BUFFER_BYTES: usize = 1 << 18;

/// The type that entries of type `T` are written as.
fn stored<T>() -> Stored {
    if size_of::<T>() == size_of::<f32>() { Stored::F32 } else { Stored::F64 }
}

/// Writes floats in C order and in this machine's byte order.
fn write_floats<T: AsPrimitive<f64>>(array: ArrayViewD<'_, T>, to: impl Write) -> io::Result<()> {
    if array.is_empty() {
        return Ok(());
    }
    let mut to = BufWriter::with_capacity(BUFFER_BYTES, to);
    for row in array.rows() {
        row.iter().map(|entry| entry.as_()).try_for_each(|entry| match stored::<T>() {
            Stored::F32 => to.write_all(&(entry as f32).to_ne_bytes()),
            _ => to.write_all(&entry.to_ne_bytes()),
        })?;
    }
    to.flush()
}
