//! Pieces in memory, as they are or compressed.

use std::collections::HashMap;
use std::io;

use gridlift_runtime::check_room;

use super::Backing;

#[derive(Default)]
pub(crate) struct Memory(HashMap<u64, Vec<u8>>);

impl Backing for Memory {
    fn read(&mut self, offset: u64, piece: &mut [u8]) -> io::Result<()> {
        match self.0.get(&offset) {
            Some(kept) => piece.copy_from_slice(kept),
            None => piece.fill(0),
        }
        Ok(())
    }

    fn write(&mut self, offset: u64, piece: &[u8]) -> io::Result<()> {
        check_room(piece.len() as f64).map_err(|error| io::Error::new(io::ErrorKind::OutOfMemory, error))?;
        let mut kept = Vec::new();
        kept.try_reserve_exact(piece.len())?;
        kept.extend_from_slice(piece);
        self.0.insert(offset, kept);
        Ok(())
    }

    fn memory_bytes(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }
}

/// LZ4 finds few repeats in floats as they are. So it gets all the first bytes, then all the second
/// and so on, each less the one before: exponents and zeroed low bits become runs of zeros.
pub(crate) struct Compressed {
    pieces: Memory,
    /// The bytes of one number.
    width: usize,
    planes: Vec<u8>,
}

impl Compressed {
    pub(crate) fn new(width: usize) -> Self {
        Self { pieces: Memory::default(), width, planes: Vec::new() }
    }
}

impl Backing for Compressed {
    fn read(&mut self, offset: u64, piece: &mut [u8]) -> io::Result<()> {
        let Some(kept) = self.pieces.0.get(&offset) else { return self.pieces.read(offset, piece) };
        self.planes.resize(piece.len(), 0);
        lz4_flex::block::decompress_into(kept, &mut self.planes).map_err(io::Error::other)?;
        for (byte, plane) in self.planes.chunks_exact(piece.len() / self.width).enumerate() {
            let mut sum = 0u8;
            for (number, difference) in piece.chunks_exact_mut(self.width).zip(plane) {
                sum = sum.wrapping_add(*difference);
                number[byte] = sum;
            }
        }
        Ok(())
    }

    fn write(&mut self, offset: u64, piece: &[u8]) -> io::Result<()> {
        self.planes.resize(piece.len(), 0);
        for (byte, plane) in self.planes.chunks_exact_mut(piece.len() / self.width).enumerate() {
            let mut before = 0;
            for (number, difference) in piece.chunks_exact(self.width).zip(plane) {
                *difference = number[byte].wrapping_sub(before);
                before = number[byte];
            }
        }
        self.pieces.write(offset, &lz4_flex::block::compress(&self.planes))
    }

    fn memory_bytes(&self) -> usize {
        self.pieces.memory_bytes()
    }
}
