//! Boundary rules: which stored entry a read outside the grid gives.

use std::ops::RangeInclusive;

use gridlift_lang::ir::{FieldAxis, Rule};

pub(crate) fn is_mirror(rule: Option<Rule>) -> bool {
    matches!(rule, Some(Rule::Even | Rule::Odd))
}

/// The entry of an axis of `len` entries that a read at `index` gives, and whether it is negated.
/// `None` stands for zero, and for a side that has no rule. A window is the caller's to apply.
#[inline]
pub fn fold(axis: &FieldAxis, len: i64, index: i64) -> Option<(i64, bool)> {
    if (0..len).contains(&index) { Some((index, false)) } else { fold_outside(axis, len, index) }
}

fn fold_outside(axis: &FieldAxis, len: i64, index: i64) -> Option<(i64, bool)> {
    let (len, mut index) = (i128::from(len), i128::from(index));
    let [low, high] = axis.rules;
    let mut negated = false;
    if is_mirror(low) && is_mirror(high) && len > 1 {
        // One reflection in each mirror is a shift by a period. Stopping short of the grid leaves
        // the last of them to the loop, which knows about the staggered entry beyond the mirror.
        let period = 2 * (len - 1);
        let periods = if index < 0 { index + 1 } else { index - len } / period;
        index -= periods * period;
        negated = low != high && periods % 2 != 0;
    }
    while !(0..len).contains(&index) {
        let (rule, end) = if index < 0 { (low?, 0) } else { (high?, len - 1) };
        index = match rule {
            Rule::Edge if len > 0 => end,
            Rule::Periodic if len > 0 => index.rem_euclid(len),
            Rule::Even | Rule::Odd if len > 1 => 2 * end - i128::from(axis.staggered) - index,
            _ => return None,
        };
        negated ^= rule == Rule::Odd;
    }
    Some((index as i64, negated))
}

/// The indices whose reads meet no side that lacks a rule, even after a reflection.
pub(crate) fn readable(axis: &FieldAxis, len: i64) -> RangeInclusive<i64> {
    let (last, half) = (len - 1, i64::from(axis.staggered));
    match axis.rules {
        [None, None] => 0..=last,
        [low, None] if is_mirror(low) => -last - half..=last,
        [None, high] if is_mirror(high) => 0..=last.max(last.saturating_mul(2) - half),
        [_, None] => i64::MIN..=last,
        [None, _] => 0..=i64::MAX,
        _ => i64::MIN..=i64::MAX,
    }
}

#[cfg(test)]
mod tests {
    use gridlift_lang::ir::AxisId;

    use super::*;

    /// The language's table, one rule at a time. `Err` is a side without a rule.
    fn by_the_table(axis: &FieldAxis, n: i64, i: i64) -> Result<Option<(i64, bool)>, ()> {
        if (0..n).contains(&i) {
            return Ok(Some((i, false)));
        }
        let (rule, k) = if i < 0 { (axis.rules[0], -i) } else { (axis.rules[1], i - (n - 1)) };
        let next = match (rule.ok_or(())?, i < 0, axis.staggered) {
            (Rule::Zero, ..) => return Ok(None),
            (Rule::Edge, ..) => i.clamp(0, n - 1),
            (Rule::Periodic, ..) => i.rem_euclid(n),
            (_, true, false) => k,
            (_, true, true) => k - 1,
            (_, false, false) => n - 1 - k,
            (_, false, true) => n - 2 - k,
        };
        Ok(by_the_table(axis, n, next)?.map(|(at, negated)| (at, negated ^ (rule == Some(Rule::Odd)))))
    }

    #[test]
    fn every_pair_of_rules_follows_the_table() {
        let rules = [Rule::Zero, Rule::Edge, Rule::Periodic, Rule::Even, Rule::Odd].map(Some);
        let rules = || rules.into_iter().chain([None]);
        for (low, high) in rules().flat_map(|low| rules().map(move |high| (low, high))) {
            for (staggered, len) in (2..6).flat_map(|len| [(false, len), (true, len)]) {
                let axis = FieldAxis { axis: AxisId(0), staggered, rules: [low, high], window: None };
                for index in -40..40 {
                    let expected = by_the_table(&axis, len, index);
                    assert_eq!(fold(&axis, len, index), expected.unwrap_or(None), "{axis:?} {len} {index}");
                    assert_eq!(
                        readable(&axis, len).contains(&index),
                        expected.is_ok(),
                        "{axis:?} {len} {index}"
                    );
                }
            }
        }
    }

    #[test]
    fn the_furthest_indices_fold_at_once() {
        let rules = [Some(Rule::Odd), Some(Rule::Even)];
        let axis = FieldAxis { axis: AxisId(0), staggered: false, rules, window: None };
        // With five entries the signs repeat every 16 indices.
        assert_eq!(fold(&axis, 5, i64::MAX), fold(&axis, 5, 31));
        assert_eq!(fold(&axis, 5, i64::MIN + 1), fold(&axis, 5, -31));
    }
}
