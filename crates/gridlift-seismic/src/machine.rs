//! What this computer can hold, and how to share it among shots.

use anyhow::{Result, ensure};
use gridlift::Backend;
use indicatif::HumanBytes;

/// The bytes that a job may take.
pub fn free_memory(backend: Backend) -> usize {
    backend.free_memory().map_or(usize::MAX, |free| free as usize)
}

pub fn check_fits(what: &str, bytes: f64) -> Result<()> {
    let free = free_memory(Backend::Auto);
    ensure!(
        bytes <= free as f64,
        "{what} needs {} of memory, but {} is free",
        HumanBytes(bytes as u64),
        HumanBytes(free as u64)
    );
    Ok(())
}

/// A grid of this many nodes keeps each further thread half busy.
const HALF_BUSY: f64 = 100_000.0;

/// How many shots to run at once on `threads`, if at most `fitting` fit in memory.
///
/// Shots never wait for each other, as the threads of one shot do; but a last round may leave cores idle.
pub fn shots_at_once(shots: usize, nodes: usize, threads: usize, fitting: usize) -> usize {
    let efficiency = 0.9 * nodes as f64 / (nodes as f64 + HALF_BUSY);
    let time = |&at_once: &usize| {
        shots.div_ceil(at_once) as f64 / (1.0 + efficiency * (threads / at_once - 1) as f64)
    };
    (1..=shots.min(threads).min(fitting)).min_by(|a, b| time(a).total_cmp(&time(b))).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::shots_at_once;

    #[test]
    fn shots_run_in_parallel_when_that_is_faster() {
        assert_eq!(shots_at_once(30, 170_000, 2, 100), 2);
        assert_eq!(shots_at_once(30, 170_000, 2, 1), 1);
        assert_eq!(shots_at_once(3, 50_000_000, 2, 100), 1);
        assert_eq!(shots_at_once(4, 50_000_000, 64, 100), 4);
    }
}
