//! Finds a kernel's fastest tactic, by drawing one for each of its first boxes and timing it.
//!
//! Which wins depends on the caches and prefetchers, and differs from one processor to the next. A run of a
//! few steps still has thousands of boxes, so this settles long before schedules could be compared.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

use gridlift_kernel::TACTICS;

/// A tactic is judged on no fewer boxes than the first, and needs no more than the second.
const BOXES: [f64; 2] = [32.0, 512.0];
/// It drops out once it trails by this many standard errors.
const CONFIDENCE: f64 = 3.0;

/// What is known of one kernel's tactics.
#[derive(Debug, Default)]
pub struct Tactics {
    winner: OnceLock<usize>,
    contest: Mutex<Contest>,
}

impl Tactics {
    /// Gives `run` a tactic for a box of so many `points`.
    pub(crate) fn follow(&self, points: impl FnOnce() -> f64, run: impl FnOnce(usize)) {
        if let Some(&winner) = self.winner.get() {
            return run(winner);
        }
        let contest = || self.contest.lock().unwrap_or_else(PoisonError::into_inner);
        let (tactic, clock) = (contest().draw(), Instant::now());
        run(tactic);
        let seconds_per_point = clock.elapsed().as_secs_f64().max(1e-9) / points();
        if let Some(winner) = contest().record(tactic, seconds_per_point) {
            self.winner.get_or_init(|| winner);
        }
    }
}

/// Sums over the logarithms of a tactic's timings, so that an interruption counts for little.
#[derive(Clone, Copy, Debug, Default)]
struct Record {
    count: f64,
    sum: f64,
    squares: f64,
    is_out: bool,
}

impl Record {
    fn mean(&self) -> f64 {
        self.sum / self.count
    }

    fn variance_of_mean(&self) -> f64 {
        (self.squares / self.count - self.mean().powi(2)).max(0.0) / self.count
    }
}

#[derive(Debug, Default)]
struct Contest {
    records: [Record; TACTICS],
    draws: u64,
}

impl Contest {
    fn left(&self) -> impl Iterator<Item = usize> {
        (0..TACTICS).filter(|&tactic| !self.records[tactic].is_out)
    }

    /// Turns by the golden ratio, so that no tactic falls in step with the boxes of a tile.
    fn draw(&mut self) -> usize {
        self.draws += 1;
        let turn = self.draws.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        self.left().nth(((turn * self.left().count() as u64) >> 32) as usize).expect("the best is never out")
    }

    /// Takes in a timing. Gives the winner, once there is one.
    fn record(&mut self, tactic: usize, seconds_per_point: f64) -> Option<usize> {
        let (record, time) = (&mut self.records[tactic], seconds_per_point.ln());
        (record.count, record.sum, record.squares) =
            (record.count + 1.0, record.sum + time, record.squares + time * time);
        let fewest = self.left().map(|tactic| self.records[tactic].count).fold(f64::INFINITY, f64::min);
        let by_mean = |a: &usize, b: &usize| self.records[*a].mean().total_cmp(&self.records[*b].mean());
        let leader = self.left().min_by(by_mean).filter(|_| fewest >= BOXES[0])?;
        let best = self.records[leader];
        for other in &mut self.records {
            let error = (other.variance_of_mean() + best.variance_of_mean()).sqrt();
            other.is_out |= other.mean() - best.mean() > CONFIDENCE * error;
        }
        (self.left().count() == 1 || fewest >= BOXES[1]).then_some(leader)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The winner, and the boxes that it took, if `time` gives the time of a box under a tactic.
    fn settle(time: impl Fn(usize, usize) -> f64) -> (usize, usize) {
        let mut contest = Contest::default();
        let outcome = |number: usize| {
            let tactic = contest.draw();
            contest.record(tactic, time(number, tactic)).map(|winner| (winner, number))
        };
        (0..).find_map(outcome).expect("there is no end of boxes")
    }

    #[test]
    fn the_fastest_wins_though_each_tile_starts_cold_and_some_boxes_are_interrupted() {
        for (fastest, steps) in (0..TACTICS).flat_map(|fastest| (2..9).map(move |steps| (fastest, steps))) {
            let time = |number: usize, tactic: usize| {
                let cold = if number.is_multiple_of(steps) { 2.0 } else { 1.0 };
                let interrupted = if number % 301 == 7 { 100.0 } else { 1.0 };
                cold * interrupted * if tactic == fastest { 1.0 } else { 1.1 }
            };
            assert_eq!(settle(time).0, fastest, "with {steps} steps in a tile");
        }
    }

    #[test]
    fn a_clear_lead_ends_it_early_and_a_tie_ends_too() {
        assert!(settle(|_, tactic| 1.0 + tactic as f64).1 < 40 * TACTICS);
        assert!(settle(|_, _| 1.0).1 < 520 * TACTICS);
    }
}
