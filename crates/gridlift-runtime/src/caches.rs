//! How much of each cache a thread may fill with a tile.

use std::sync::LazyLock;

/// A core walks page tables once it addresses much more than this.
const MOST_ADDRESSED: usize = 16 << 20;

/// A cache's bytes, and how many threads can share it.
type Cache = (usize, usize);

/// The second and the third, or those of a typical server where the processor does not say.
static CACHES: LazyLock<[Cache; 2]> =
    LazyLock::new(|| [cache(2).unwrap_or((1 << 20, 1)), cache(3).unwrap_or((32 << 20, 16))]);

#[cfg(target_arch = "x86_64")]
fn cache(level: u8) -> Option<Cache> {
    let found = raw_cpuid::CpuId::new().get_cache_parameters()?.find(|cache| cache.level() == level)?;
    let lines = found.sets() * found.associativity() * found.physical_line_partitions();
    Some((lines * found.coherency_line_size(), found.max_cores_for_cache()))
}

#[cfg(not(target_arch = "x86_64"))]
fn cache(_level: u8) -> Option<Cache> {
    None
}

/// The bytes for each of `threads` in the core's own cache.
pub(crate) fn own_bytes(threads: usize) -> usize {
    let (bytes, sharers) = CACHES[0];
    bytes * 5 / 8 / sharers.min(threads)
}

/// The same in the last cache, which other programs use too.
pub(crate) fn shared_bytes(threads: usize) -> usize {
    let (bytes, sharers) = CACHES[1];
    (bytes / 2 / sharers.min(threads)).min(MOST_ADDRESSED).max(own_bytes(threads))
}
