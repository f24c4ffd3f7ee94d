//! The copy that opens a time level is kept only where it shows.

use gridlift_compiler::Pass::Copies;
use insta::assert_snapshot;

use crate::{compile, notes, saving};

#[test]
fn a_level_that_is_overwritten_is_not_copied() {
    let text = "grid x; u: TimeFunction; for t { u[t+1] = u[x-1]; }";
    assert_snapshot!(compile(text, &[Copies]), @r"
    u: level t+k is in slot (t+k) % 2
    step:
        // depends on u[t] at (-1..=-1)
        for x in 0..20:
            u[t+1] = u[x-1]
    note: copies: boxes left of the copy of `u`: 0
    ");
    assert_eq!(saving(text, &[], Copies, |cost| cost.stores), [2, 1]);
}

#[test]
fn the_rim_is_copied_until_every_slot_has_it() {
    let text = "grid x, y; u: TimeFunction; for t { on interior { u[t+1] = u[x-1]; } }";
    assert_snapshot!(compile(text, &[Copies]), @r"
    u: level t+k is in slot (t+k) % 2
    step:
        while fewer steps are done than 1:
            // depends on u[t] at (0..=0, 0..=0)
            for x in 0..1, y in 0..20:
                u[t+1] = u
        while fewer steps are done than 1:
            // depends on u[t] at (0..=0, 0..=0)
            for x in 19..20, y in 0..20:
                u[t+1] = u
        while fewer steps are done than 1:
            // depends on u[t] at (0..=0, 0..=0)
            for x in 1..19, y in 0..1:
                u[t+1] = u
        while fewer steps are done than 1:
            // depends on u[t] at (0..=0, 0..=0)
            for x in 1..19, y in 19..20:
                u[t+1] = u
        // depends on u[t] at (-1..=-1, 0..=0)
        for x in 1..19, y in 1..19:
            u[t+1] = u[x-1]
    note: copies: boxes left of the copy of `u`: 4
    ");
}

#[test]
fn a_part_that_changes_is_copied_at_every_step() {
    let text =
        "grid x; u: TimeFunction; for t.rev() { on x in 1..x.len { u[t-1] = u[x-1]; } u[t-1, x = 0] += 1; }";
    assert_snapshot!(compile(text, &[Copies]), @r"
    u: level t+k is in slot (t+k) % 2
    step:
        // depends on u[t] at (0..=0)
        for x in 0..1:
            u[t-1] = u
        // depends on u[t] at (-1..=-1)
        for x in 1..20:
            u[t-1] = u[x-1]
        // depends on u[t - 1] at (0..=0)
        for x in 0..1:
            u[t-1] = u[t-1] + 1
    note: copies: boxes left of the copy of `u`: 1
    ");
}

#[test]
fn the_copy_stays_where_it_may_show() {
    let programs = [
        "for t { u[t+1] += 1; }",
        "for t { f = u[t+1]; u[t+1] = 1; }",
        "for t { if n > 0 { u[t+1] = 1; } }",
        "for t { on x in 0..n { u[t+1] = 1; } }",
        "for t { on x in 0..10 { u[t+1, x = 2 * x] = 1; } }",
    ];
    assert_snapshot!(notes("grid x; u: TimeFunction; f: Function; n: Scalar;", &programs, &[Copies]), @r"
    for t { u[t+1] += 1; }
        copies: boxes left of the copy of `u`: 1
    for t { f = u[t+1]; u[t+1] = 1; }
        copies: boxes left of the copy of `u`: 1
    for t { if n > 0 { u[t+1] = 1; } }
        copies: boxes left of the copy of `u`: 1
    for t { on x in 0..n { u[t+1] = 1; } }
        domains: a range of `x` is not merged: only the run knows it
        copies: boxes left of the copy of `u`: 1
    for t { on x in 0..10 { u[t+1, x = 2 * x] = 1; } }
        copies: boxes left of the copy of `u`: 1
    ");
}
