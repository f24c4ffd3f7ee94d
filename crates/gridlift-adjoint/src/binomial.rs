//! Reverses a run with few stored states and the least recomputation (Griewank and Walther, "Algorithm
//! 799: revolve", 2000).
//!
//! The units are blocks of steps, whose tape fits in memory. With blocks of one step, this is the original.

/// One thing to do, in units of blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Copies the current state, which is that before `block`, into a slot.
    Store {
        /// Which slot.
        slot: usize,
    },
    /// Makes a slot's state the current one.
    Restore {
        /// Which slot.
        slot: usize,
        /// The block that comes next from there.
        block: u64,
    },
    /// Runs forward from the current state until this block comes next.
    Advance(u64),
    /// Runs backward through this block, which is the one that ran last.
    Reverse(u64),
}

/// The actions that reverse some blocks, starting from the state before the first.
#[derive(Clone, Debug)]
pub struct Schedule {
    slots: usize,
    /// The blocks that come next from the stored states.
    stored: Vec<u64>,
    /// The block that comes next from the current state.
    current: u64,
    /// The blocks that are still to be reversed.
    left: u64,
}

impl Schedule {
    /// For this many blocks and slots. Panics if several blocks have no slot.
    pub fn new(blocks: u64, slots: usize) -> Self {
        assert!(slots > 0 || blocks <= 1, "the first state must be stored");
        Self { slots, stored: Vec::new(), current: 0, left: blocks }
    }
}

impl Iterator for Schedule {
    type Item = Action;

    fn next(&mut self) -> Option<Action> {
        let last = self.left.checked_sub(1)?;
        if self.current == self.left {
            self.left = last;
            self.stored.pop_if(|block| *block == last);
            return Some(Action::Reverse(last));
        }
        let slot = self.stored.len().wrapping_sub(1);
        if self.current > self.left {
            self.current = self.stored[slot];
            return Some(Action::Restore { slot, block: self.current });
        }
        if self.current == last {
            self.current = self.left;
        } else if self.stored.last() == Some(&self.current) {
            self.current += stride(self.left - self.current, (self.slots - slot) as u64);
        } else {
            self.stored.push(self.current);
            return Some(Action::Store { slot: self.stored.len() - 1 });
        }
        Some(Action::Advance(self.current))
    }
}

/// The least `r` for which `C(slots + r, r)` blocks, the most that can be reversed while advancing over
/// none more than `r` times, reach `blocks`; and that number.
fn repetitions(blocks: u64, slots: u64) -> (u128, u128) {
    let (mut repetitions, mut reach) = (0, 1);
    while reach < u128::from(blocks) {
        repetitions += 1;
        reach = reach * (u128::from(slots) + repetitions) / repetitions;
    }
    (repetitions, reach)
}

/// How far to go from a stored state before storing the next, with `slots` counting both.
fn stride(blocks: u64, slots: u64) -> u64 {
    let ((r, reach), s) = (repetitions(blocks, slots), u128::from(slots));
    // The part behind must do with one repetition less, and the part ahead must use up all but one.
    let behind = reach * r / (s + r);
    let ahead = if s + r > 1 { behind * s / (s + r - 1) } else { 1 };
    behind.min(u128::from(blocks) - ahead) as u64
}

/// How many blocks are run beside the one recorded run of each: `r * blocks - C(slots + r, r - 1)`.
pub fn recomputed(blocks: u64, slots: u64) -> u64 {
    let (r, reach) = repetitions(blocks, slots);
    u64::try_from(r * u128::from(blocks) - reach * r / (u128::from(slots) + 1)).unwrap_or(u64::MAX)
}

/// A division of memory between the tape and whole states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The steps in a block; the last may have fewer.
    pub block: u64,
    /// How many states are stored at once.
    pub slots: usize,
}

impl Plan {
    /// The plan that recomputes the fewest `steps` within `budget` bytes, unless not even one `state`
    /// fits. The tape takes `row` bytes for each step. That of the step at hand is not counted.
    pub fn best(steps: u64, state: usize, row: usize, budget: usize) -> Option<Self> {
        if u128::from(steps) * row as u128 <= budget as u128 || steps <= 1 {
            return Some(Self { block: steps.max(1), slots: 0 });
        }
        let with = |slots: usize| {
            let blocks = steps.div_ceil(1 + ((budget - slots * state) / row) as u64);
            Self { block: steps.div_ceil(blocks), slots: slots.min(blocks as usize - 1) }
        };
        let most = budget.checked_div(state).unwrap_or(usize::MAX).min(steps as usize - 1);
        (1..=most).map(with).min_by_key(|plan| plan.recomputed(steps))
    }

    /// How many steps are made beside the one recorded run of each.
    pub fn recomputed(self, steps: u64) -> u64 {
        recomputed(steps.div_ceil(self.block), self.slots as u64).saturating_mul(self.block)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The least recomputation by `[slots][blocks]`, from trying every first stride.
    fn by_search(slots: usize, blocks: usize) -> Vec<Vec<u64>> {
        let mut least = vec![vec![0; blocks + 1]; slots + 1];
        least[0][2..].fill(u64::MAX / 4);
        for s in 1..=slots {
            for n in 2..=blocks {
                least[s][n] = (1..n).map(|k| k as u64 + least[s][k] + least[s - 1][n - k]).min().unwrap();
            }
        }
        least
    }

    #[test]
    fn schedules_are_valid_and_optimal() {
        let least = by_search(7, 130);
        for (slots, blocks) in (1..=7).flat_map(|slots| (0..=130).map(move |blocks| (slots, blocks))) {
            let (mut held, mut at, mut left, mut run, mut taped) = (vec![None; slots], 0, blocks, 0, None);
            for action in Schedule::new(blocks, slots) {
                match action {
                    Action::Store { slot } => held[slot] = Some(at),
                    Action::Restore { slot, block } => (at, _) = (block, assert_eq!(held[slot], Some(block))),
                    Action::Advance(to) => (run, at, taped) = (run + (to - at), to, Some(to - 1)),
                    Action::Reverse(block) => {
                        left -= 1;
                        assert_eq!((block, taped), (left, Some(left)));
                    }
                }
            }
            let least = least[slots][blocks as usize];
            assert_eq!((left, run - blocks), (0, least), "{blocks} blocks, {slots} slots");
            assert_eq!(recomputed(blocks, slots as u64), least);
        }
    }

    #[test]
    fn a_state_of_no_bytes_needs_no_budget() {
        assert_eq!(Plan::best(5, 0, 8, 0).map(|plan| plan.recomputed(5)), Some(4));
    }

    #[test]
    fn plans_keep_to_the_budget_and_never_lose_to_single_steps() {
        for (row, budget) in [3, 10, 25].into_iter().flat_map(|row| (0..700).map(move |budget| (row, budget)))
        {
            let Some(plan) = Plan::best(60, 10, row, budget) else {
                assert!(budget < 10);
                continue;
            };
            assert!(plan.slots * 10 + (plan.block as usize - 1) * row <= budget);
            assert!(plan.recomputed(60) <= recomputed(60, budget as u64 / 10));
        }
    }
}
