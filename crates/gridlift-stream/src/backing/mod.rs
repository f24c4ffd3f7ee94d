//! The places that encoded levels can lie in.

mod memory;
mod npy;

use std::io;

pub(crate) use memory::{Compressed, Memory};
pub(crate) use npy::NpyFile;

/// Keeps the bytes of a stream: its levels one after another, each in storage order without halos.
///
/// They come in pieces, which are cut the same way every time: an offset always has the same
/// length. A background thread makes the calls.
pub trait Backing: Send {
    /// Fills `piece` with what was last written at `offset`, or with zeros if nothing was.
    fn read(&mut self, offset: u64, piece: &mut [u8]) -> io::Result<()>;

    /// Keeps `piece` at `offset`.
    fn write(&mut self, offset: u64, piece: &[u8]) -> io::Result<()>;

    /// Makes room for this many levels: first those that the stream starts with, then perhaps more.
    fn reserve(&mut self, _levels: usize) -> io::Result<()> {
        Ok(())
    }

    /// Makes what was written permanent.
    fn commit(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// How much of this process's memory it holds.
    fn memory_bytes(&self) -> usize {
        0
    }
}
