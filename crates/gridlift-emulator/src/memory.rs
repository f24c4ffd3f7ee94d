//! Memory that remembers, for each 4-byte word, whether it is defined and who last used it.

use rustc_hash::FxHashMap;

use crate::Result;

/// Each allocation has addresses of its own, far from all others and never used again.
const REGION_BITS: u32 = 36;
/// The reader of a word that several threads have read.
const SEVERAL: u64 = 1 << 62;
/// Marks the reader of a word that must not be written at all.
const THROUGH_CACHE: u64 = 1 << 63;

/// A thread, and the first thread that is not ordered before it. Numbers only grow.
#[derive(Clone, Copy)]
pub(crate) struct Visitor {
    pub thread: u64,
    pub since: u64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Word {
    pub value: Option<u32>,
    writer: u64,
    reader: u64,
}

impl Word {
    fn was_read(&self, by: Visitor) -> bool {
        self.reader & !(SEVERAL | THROUGH_CACHE) >= by.since
    }

    pub(crate) fn read(&mut self, by: Visitor, through_cache: bool) -> Result<Option<u32>> {
        if self.writer >= by.since && (self.writer != by.thread || through_cache) {
            return Err("a read races with a write".into());
        }
        if !self.was_read(by) {
            self.reader = by.thread;
        } else if self.reader != by.thread {
            self.reader |= SEVERAL;
        }
        self.reader |= if through_cache { THROUGH_CACHE } else { 0 };
        Ok(self.value)
    }

    pub(crate) fn write(&mut self, by: Visitor, value: Option<u32>) -> Result<()> {
        if self.writer >= by.since && self.writer != by.thread
            || self.was_read(by) && self.reader != by.thread
        {
            return Err("a write races with another access".into());
        }
        (self.writer, self.value) = (by.thread, value);
        Ok(())
    }
}

/// The words of `bytes` at `offset` in `words`.
pub(crate) fn within(words: &mut [Word], offset: u64, bytes: u64) -> Result<&mut [Word]> {
    let (len, first) = (4 * words.len(), offset as usize / 4);
    let found =
        words.get_mut(first..first + bytes as usize / 4).filter(|_| (offset | bytes).is_multiple_of(4));
    found.ok_or_else(|| format!("{bytes} bytes at {offset} are not words of the {len} bytes there"))
}

/// A device's global memory.
#[derive(Default)]
pub struct Memory {
    regions: FxHashMap<u64, Vec<Word>>,
    allocations: u64,
    bytes: usize,
    /// How many threads have run.
    pub(crate) threads: u64,
}

impl Memory {
    /// The bytes that are allocated.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The address of new, undefined memory.
    pub fn allocate(&mut self, bytes: usize) -> u64 {
        self.allocations += 1;
        self.bytes += bytes / 4 * 4;
        self.regions.insert(self.allocations, vec![Word::default(); bytes / 4]);
        self.allocations << REGION_BITS
    }

    /// Ends the allocation at `address`.
    pub fn free(&mut self, address: u64) -> Result<()> {
        self.bytes -= 4 * self.regions.remove(&(address >> REGION_BITS)).ok_or("it is freed twice")?.len();
        Ok(())
    }

    /// Copies from the host.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        let words = self.words(address, bytes.len() as u64)?.iter_mut();
        words
            .zip(bytes.as_chunks().0)
            .for_each(|(word, &bytes)| word.value = Some(u32::from_le_bytes(bytes)));
        Ok(())
    }

    /// Copies to the host.
    pub fn read(&mut self, address: u64, bytes: usize) -> Result<Vec<u8>> {
        let words = self.words(address, bytes as u64)?.iter().map(|word| word.value.map(u32::to_le_bytes));
        Ok(words.collect::<Option<Vec<_>>>().ok_or("undefined memory is copied")?.into_flattened())
    }

    pub(crate) fn words(&mut self, address: u64, bytes: u64) -> Result<&mut [Word]> {
        let region = self.regions.get_mut(&(address >> REGION_BITS)).ok_or("the address is not allocated")?;
        within(region, address % (1 << REGION_BITS), bytes)
    }
}
