//! Zeroed, aligned memory with room for vector loads that overshoot.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::{MmapMut, MmapRaw};
use rayon::prelude::*;

use crate::{OutOfMemory, check_room};

pub(crate) const LINE: usize = 64;
/// A kernel may load, and ignore, up to three vectors beyond either end.
pub(crate) const SLACK: usize = 4 * LINE;
const HUGE_PAGE: usize = 2 << 20;

#[derive(Debug)]
enum Owner {
    Heap(NonNull<u8>, Layout),
    Pages { _map: MmapRaw, is_committed: bool },
}

#[derive(Debug)]
pub(crate) struct Memory {
    start: *mut u8,
    len: usize,
    owner: Owner,
}

// SAFETY: this owns plain bytes, like a `Vec<u8>`; whoever writes through `start` holds it exclusively.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl Memory {
    pub(crate) fn zeroed(bytes: usize) -> Result<Self, OutOfMemory> {
        check_room(bytes as f64)?;
        let failure = OutOfMemory { bytes: bytes as f64, free: None };
        #[cfg(feature = "guards")]
        if let Some((map, start)) = crate::guarded::map(bytes) {
            return Ok(Self {
                len: bytes,
                start,
                owner: Owner::Pages { _map: map, is_committed: bytes < HUGE_PAGE / 4 },
            });
        }
        // Arrays start in different cache sets, so that reading many at one index does not thrash one set.
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let colours = if bytes < 64 * LINE { 1 } else { 64 };
        let lead = SLACK + COUNT.fetch_add(1, Ordering::Relaxed) * 11 % colours * LINE;
        let total = lead + bytes + SLACK;
        if bytes < HUGE_PAGE / 4 {
            let layout = Layout::from_size_align(total, LINE).map_err(|_| failure)?;
            // SAFETY: the size is not zero.
            let block = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or(failure)?;
            return Ok(Self {
                start: block.as_ptr().wrapping_add(lead),
                len: bytes,
                owner: Owner::Heap(block, layout),
            });
        }
        let map = MmapMut::map_anon(total.next_multiple_of(HUGE_PAGE) + HUGE_PAGE).map_err(|_| failure)?;
        // Only a hint: without huge pages the same program runs, more slowly.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        let map = MmapRaw::from(map);
        let start = map.as_mut_ptr().map_addr(|address| address.next_multiple_of(HUGE_PAGE) + lead);
        Ok(Self { start, len: bytes, owner: Owner::Pages { _map: map, is_committed: false } })
    }

    /// Memory that is written before it is read.
    pub(crate) fn scratch(bytes: usize) -> Result<Self, OutOfMemory> {
        let memory = Self::zeroed(bytes)?;
        #[cfg(feature = "guards")]
        // SAFETY: these are the new memory's bytes, and its slack.
        unsafe {
            memory.start.sub(SLACK).write_bytes(crate::guarded::POISON, bytes + 2 * SLACK)
        };
        Ok(memory)
    }

    /// Touches each page, leaving its contents as they are.
    pub(crate) fn commit(&mut self) {
        const PAGE: usize = 4096;
        if let Owner::Pages { is_committed: is_committed @ false, .. } = &mut self.owner {
            *is_committed = true;
            // SAFETY: these bytes are initialised, and `&mut self` is exclusive.
            let bytes = unsafe { std::slice::from_raw_parts_mut(self.start, self.len) };
            bytes.par_chunks_mut(HUGE_PAGE).for_each(|pages| {
                // SAFETY: `byte` is a reference. The write is volatile so that it is not dropped.
                pages
                    .iter_mut()
                    .step_by(PAGE)
                    .for_each(|byte| unsafe { std::ptr::write_volatile(byte, *byte) });
            });
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn start(&self) -> *mut u8 {
        self.start
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Owner::Heap(block, layout) = self.owner {
            // SAFETY: `zeroed` allocated this block with this layout.
            unsafe { alloc::dealloc(block.as_ptr(), layout) }
        }
    }
}
