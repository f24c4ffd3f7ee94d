use std::ops::Range;

use gridlift_lang::Diagnostic;

use crate::Job;

/// The levels needed of `s`, which has them all, and of `e`, which has every fourth.
fn needed(statements: &str, steps: Range<i64>) -> Result<[usize; 2], Diagnostic> {
    let declarations = "grid x; f: Function; s: TimeFunction(save); e: TimeFunction(save, every = 4);";
    let job = Job::new(&format!("{declarations} {statements}"), &[3]);
    job.levels_needed(steps).map(|needed| ["s", "e"].map(|name| needed[job.id(name)]))
}

#[test]
fn only_the_steps_that_run_a_statement_count() {
    assert_eq!(needed("for t { e = s[t+2]; }", 0..12), Ok([11, 3]));
    assert_eq!(needed("for t { e = s[t+2]; }", 5..8), Ok([0, 0]));
    assert_eq!(needed("for t { f = e[t-1]; }", 0..6), Ok([0, 2]));
}

#[test]
fn both_branches_and_the_statements_around_the_loop_count() {
    assert_eq!(needed("for t { if t < 0 { f = s[t+5]; } }", 0..2), Ok([7, 0]));
    assert_eq!(needed("for t { f += 1; } s = f;", 2..9), Ok([10, 0]));
    assert_eq!(needed("s = f; for t.rev() { f += 1; }", 2..9), Ok([9, 0]));
}

#[test]
fn a_level_need_not_follow_the_step() {
    assert_eq!(needed("for t { f = s[t = 20 - t]; }", 3..9), Ok([18, 0]));
    assert_eq!(needed("for t { f = s[t = t % 5]; }", 1..7), Ok([5, 0]));
}

#[test]
fn any_number_of_steps_is_surveyed_at_once() {
    assert_eq!(needed("for t { e = s; }", 0..1 << 60), Ok([(1 << 60) - 3, 1 << 58]));
}

#[test]
fn a_level_before_the_first_names_the_step() {
    let error = needed("for t { f = s[t-2]; }", 1..5).unwrap_err();
    assert_eq!(error.message, "step 1 needs level -1 of `s`, but the first is 0");
}
