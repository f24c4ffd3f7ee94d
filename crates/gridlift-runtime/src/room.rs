//! Asks whether memory is there before it is taken. The system promises more than it has, and kills
//! whoever comes for it.

use std::fmt;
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
        self.free.iter().try_for_each(|&free| write!(out, ": only {:.2} GB are free", free as f64 / 1e9))?;
        out.write_str("; use a smaller grid or save fewer levels")
    }
}

/// The bytes that this process can still take without swapping, if the system says. On Linux that
/// heeds the limit of its control group, which is how containers and batch systems set one.
pub fn free_memory() -> Option<u64> {
    free(|_| 0)
}

fn free(swap: impl FnOnce(&System) -> u64) -> Option<u64> {
    let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let only_own = ProcessesToUpdate::Some(&[own]);
    system.refresh_processes_specifics(only_own, false, ProcessRefreshKind::nothing().without_tasks());
    let group = system.process(own).and_then(|process| process.cgroup_limits());
    // A group counts cached files as used, so its limit says more than its free memory.
    let in_group = group
        .filter(|group| group.total_memory < system.total_memory())
        .map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
    (system.total_memory() > 0).then(|| in_group.min(system.available_memory() + swap(&system)))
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
