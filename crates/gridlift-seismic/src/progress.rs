//! Tells how far a job has come: as a bar on a terminal, and otherwise as a line now and then.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use crate::Log;

const BETWEEN_LINES: Duration = Duration::from_secs(10);

pub struct Progress<'a> {
    log: Log<'a>,
    bar: ProgressBar,
    state: Mutex<State>,
}

/// Work is counted in shots.
struct State {
    started: Instant,
    last_line: Option<Instant>,
    computed: f64,
    recalled: f64,
    left: f64,
}

impl<'a> Progress<'a> {
    pub fn new(log: Log<'a>, shots: usize) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {msg}").expect("the template is sound");
        let state = State {
            started: Instant::now(),
            last_line: None,
            computed: 0.0,
            recalled: 0.0,
            left: shots as f64,
        };
        Self { log, bar: ProgressBar::new(1000).with_style(style), state: state.into() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn say(&self, line: &str) {
        self.bar.suspend(|| (self.log)(line));
    }

    /// Revises the number of shots that are still to run.
    pub fn expect(&self, shots: usize) {
        self.state().left = shots as f64;
    }

    /// Counts shots that an earlier run finished.
    pub fn skip(&self, shots: usize) {
        let mut state = self.state();
        state.recalled += shots as f64;
        state.left -= shots as f64;
    }

    /// Counts this share of a shot.
    pub fn advance(&self, share: f64) {
        let mut state = self.state();
        state.computed += share;
        state.left = (state.left - share).max(0.0);
        let elapsed = state.started.elapsed();
        // An estimate from the first moments would mostly measure the compiler.
        if state.computed <= 0.0 || state.computed < 2.0 && elapsed < BETWEEN_LINES / 2 {
            return;
        }
        let done = 1.0 - state.left / (state.computed + state.recalled + state.left);
        let left = Duration::try_from_secs_f64(elapsed.as_secs_f64() * state.left / state.computed);
        let message =
            format!("{:.0}% done, about {} left", 100.0 * done, HumanDuration(left.unwrap_or_default()));
        if self.bar.is_hidden() && state.last_line.is_none_or(|last| last.elapsed() > BETWEEN_LINES) {
            state.last_line = Some(Instant::now());
            (self.log)(&message);
        }
        self.bar.set_message(message);
        self.bar.set_position((1000.0 * done) as u64);
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
