//! Refines a schedule during the real run, by timing its neighbours on steps that had to be made anyway.

use std::time::Duration;

use crate::schedule::{Choice, Problem, Schedule};

/// A timing shorter than this is mostly noise.
const SHORTEST_TRIAL: Duration = Duration::from_millis(1);
/// A first timing that is longer than this counts, cold start and all.
const LONGEST_WARM_UP: Duration = Duration::from_millis(20);
/// A rival must beat the best by this much, twice running.
const MARGIN: f64 = 1.03;
/// A trial may take no more than one in this many of the steps that are left.
const LEAST_PAYBACK: u64 = 8;

#[derive(Clone, Copy)]
enum Phase {
    /// Runs the best until this much more time has passed.
    Resting(Duration),
    /// Times the best, then the last of the rivals, which has won this often.
    Defending {
        wins: u32,
    },
    Challenging {
        wins: u32,
        best_rate: f64,
    },
}

pub(crate) struct Tuner {
    problem: Problem,
    threads: usize,
    best: Choice,
    rivals: Vec<Choice>,

    phase: Phase,
    /// The work and the time of the current timing.
    trial: (f64, Duration),
    /// Whether the current choice has had time to wake its threads and fill their caches.
    is_warm: bool,
    elapsed: Duration,
}

impl Tuner {
    /// A tuner for up to `threads`. If a schedule is `forced`, it never leaves it.
    pub(crate) fn new(problem: Problem, threads: usize, forced: Option<Schedule>) -> Self {
        let best = forced.map_or_else(|| problem.guess(threads), |schedule| Choice { schedule, threads });
        // The first steps warm the caches, and say little.
        let phase = Phase::Resting(if forced.is_some() { Duration::MAX } else { SHORTEST_TRIAL });
        Self {
            problem,
            threads,
            best,
            rivals: Vec::new(),
            phase,
            trial: Default::default(),
            is_warm: true,
            elapsed: Duration::ZERO,
        }
    }

    /// What the steps now being queued are to run with.
    pub(crate) fn current(&self) -> Choice {
        match (self.phase, self.rivals.last()) {
            (Phase::Challenging { .. }, Some(&rival)) => rival,
            _ => self.best,
        }
    }

    pub(crate) fn batch_steps(&self) -> usize {
        self.problem.batch_steps(self.current())
    }

    /// Takes in that `current` did `work` in `time`, with `steps_left` to go.
    pub(crate) fn record(&mut self, work: f64, time: Duration, steps_left: u64) {
        self.elapsed += time;
        self.trial = (self.trial.0 + work, self.trial.1 + time);
        if self.trial.1 < SHORTEST_TRIAL {
            return;
        }
        let (work, time) = std::mem::take(&mut self.trial);
        if !std::mem::replace(&mut self.is_warm, true) && time < LONGEST_WARM_UP {
            return;
        }
        let (rate, timed) = (work / time.as_secs_f64(), self.current());
        self.phase = match self.phase {
            Phase::Resting(rest) if rest > time => Phase::Resting(rest - time),
            Phase::Resting(_) => self.new_round(),
            Phase::Defending { wins } => {
                let is_affordable =
                    |rival: &Choice| self.problem.batch_steps(*rival) as u64 <= steps_left / LEAST_PAYBACK;
                self.rivals.retain(is_affordable);
                if self.rivals.is_empty() {
                    self.rest()
                } else {
                    Phase::Challenging { wins, best_rate: rate }
                }
            }
            Phase::Challenging { wins: 0, best_rate } if rate > MARGIN * best_rate => {
                Phase::Defending { wins: 1 }
            }
            Phase::Challenging { best_rate, .. } => match self.rivals.pop() {
                Some(rival) if rate > MARGIN * best_rate => {
                    self.best = rival;
                    self.new_round()
                }
                _ if self.rivals.is_empty() => self.rest(),
                _ => Phase::Defending { wins: 0 },
            },
        };
        self.is_warm = self.current() == timed;
    }

    fn new_round(&mut self) -> Phase {
        self.rivals = self.problem.neighbours(self.best, self.threads);
        Phase::Defending { wins: 0 }
    }

    /// Rests ever longer, so that trials take an ever smaller share of the run.
    fn rest(&self) -> Phase {
        Phase::Resting(4 * self.elapsed)
    }
}
