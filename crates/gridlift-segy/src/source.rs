//! A file that several threads read at any offsets.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use crate::bytes::{Block, ByteOrder};
use crate::invalid;

pub(crate) struct Source {
    /// With the offset that it is at, unless a read failed.
    reader: Mutex<(BufReader<File>, Option<u64>)>,
    pub len: u64,
}

impl Source {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        // Opening a pipe would wait for its writer.
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Err(invalid("it is not a plain file"));
        }
        Ok(Self { reader: Mutex::new((BufReader::new(File::open(path)?), None)), len: metadata.len() })
    }

    pub(crate) fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let end = offset.saturating_add(bytes.len() as u64);
        if end > self.len {
            return Err(invalid(format!("it is cut short: it has {} bytes, but needs {end}", self.len)));
        }
        let (reader, position) = &mut *self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        let from = position.take().map_or_else(|| reader.stream_position(), Ok)?;
        reader.seek_relative(offset as i64 - from as i64)?;
        reader.read_exact(bytes)?;
        *position = Some(end);
        Ok(())
    }

    pub(crate) fn block<const N: usize>(&self, offset: u64, order: ByteOrder) -> io::Result<Block<N>> {
        let mut block = Block::zeros(order);
        self.read(offset, &mut block.bytes)?;
        Ok(block)
    }
}
