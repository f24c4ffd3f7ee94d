//! Asks whether memory is there before it is taken. The system promises more than it has, and kills
//! whoever comes for it.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gridlift_kernel::Type;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// Asking takes longer than allocating a little. So this much may be taken between two questions, and
/// each answer keeps it in reserve.
const UNASKED_BYTES: u64 = 32 << 20;

/// There is too little memory.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub struct OutOfMemory {
    /// The size asked for, which may be beyond any integer type.
    pub bytes: f64,
    /// What there is, if that was the obstacle.
    pub free: Option<u64>,
}

impl OutOfMemory {
    /// The failure to allocate an array.
    pub fn of(element: Type, shape: &[usize]) -> Self {
        let entries: f64 = shape.iter().map(|&len| len as f64).product();
        Self { bytes: entries * element.bytes() as f64, free: None }
    }
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "cannot allocate {:.2} GB more of memory", self.bytes / 1e9)?;
        if let Some(free) = self.free {
            write!(out, ": only {:.2} GB are free", free as f64 / 1e9)?;
            if let ranks @ 2.. = ranks_on_machine() {
                write!(out, " for each of this machine's {ranks} ranks")?;
            }
        }
        out.write_str("; use a smaller grid or save fewer levels")
    }
}

/// One process's part of a machine on which several ranks take memory at the same moments.
struct Share {
    ranks: u64,
    /// What it may hold even if the others have already taken theirs.
    bytes: u64,
}

static SHARE: OnceLock<Share> = OnceLock::new();

impl Share {
    /// What a rank that holds `held` can take of what is `free`, whatever the others are about to.
    fn left(&self, Usage { held, free }: Usage) -> u64 {
        self.bytes.saturating_sub(held).clamp(free / self.ranks, free)
    }
}

/// Says that this process is one of this many `ranks` on its machine, none of which has taken much yet.
pub fn share_memory(ranks: usize) {
    let (ranks, Usage { held, free }) = (ranks.max(1) as u64, usage(|_| 0).unwrap_or_default());
    SHARE.get_or_init(|| Share { ranks, bytes: held + free / ranks });
}

/// How many ranks share this machine's memory.
pub fn ranks_on_machine() -> usize {
    SHARE.get().map_or(1, |share| share.ranks as usize)
}

/// The bytes that this process can still take without swapping, if the system says. On Linux that
/// heeds the limit of its control group, which is how containers and batch systems set one. Under MPI,
/// it is this rank's share.
pub fn free_memory() -> Option<u64> {
    free(|_| 0)
}

fn free(swap: impl FnOnce(&System) -> u64) -> Option<u64> {
    usage(swap).map(|usage| SHARE.get().map_or(usage.free, |share| share.left(usage)))
}

/// The bytes that this process holds, and those that none does.
#[derive(Clone, Copy, Default)]
struct Usage {
    held: u64,
    free: u64,
}

fn usage(swap: impl FnOnce(&System) -> u64) -> Option<Usage> {
    let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let only_own = ProcessesToUpdate::Some(&[own]);
    let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(only_own, false, only_memory);
    let group = system.process(own).and_then(|process| process.cgroup_limits());
    // A group counts cached files as used, so its limit says more than its free memory.
    let in_group = group
        .filter(|group| group.total_memory < system.total_memory())
        .map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
    (system.total_memory() > 0).then(|| Usage {
        held: system.process(own).map_or(0, |process| process.memory()),
        free: in_group.min(system.available_memory() + swap(&system)),
    })
}

/// Refuses to take `bytes` that are not there. Pages count as taken once they have been written.
pub fn check_room(bytes: f64) -> Result<(), OutOfMemory> {
    static TAKEN: AtomicU64 = AtomicU64::new(0);
    let share = (bytes as u64).min(UNASKED_BYTES);
    if TAKEN.fetch_add(share, Relaxed) + share < UNASKED_BYTES {
        return Ok(());
    }
    let free = free(System::free_swap).map(|free| free.saturating_sub(UNASKED_BYTES));
    if free.is_some_and(|free| bytes > free as f64) {
        return Err(OutOfMemory { bytes, free });
    }
    TAKEN.store(0, Relaxed);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_cannot_take_more_than_there_is_and_the_last_to_come_gets_its_share() {
        let share = Share { ranks: 4, bytes: 25 };
        assert_eq!(share.left(Usage { held: 0, free: 100 }), 25);
        assert_eq!(share.left(Usage { held: 5, free: 30 }), 20);
        // Something else has taken memory; and the other ranks need little.
        assert_eq!(share.left(Usage { held: 5, free: 8 }), 8);
        assert_eq!(share.left(Usage { held: 40, free: 60 }), 15);
    }
}
