//! A new level overwrites the oldest, if nothing needs that afterwards.

use gridlift_compiler::Pass::{Copies, InPlace};
use insta::assert_snapshot;

use crate::{ACOUSTIC, compile, notes, saving};

#[test]
fn acoustic_needs_two_slots() {
    let text = format!("grid x, y, z; {ACOUSTIC}");
    assert_eq!(compile(&text, &[Copies]).slots("u"), 3);
    assert_eq!(compile(&text, &[Copies, InPlace]).slots("u"), 2);
}

#[test]
fn a_gradient_that_reads_the_second_derivative_needs_three() {
    let text = "grid x; v: TimeFunction; u: TimeFunction(save); grad: Function;
        for t.rev() { solve v[t-1]: v.dt2 = v.laplace; grad -= u * v.dt2; }";
    let compiled = compile(text, &[Copies, InPlace]);
    assert_eq!(compiled.slots("v"), 3);
    assert_snapshot!(compiled.notes(), @r"
    copies: boxes left of the copy of `v`: 0
    in-place: `v` needs 3 slots: `v[t+1]` is used after the new level is written
    ");
}

#[test]
fn a_staggered_pair_needs_one_slot_each() {
    let text = "grid x; p: TimeFunction; v: TimeFunction(staggered = [x]);
        for t { v[t+1] = v + p.dx; on interior { p[t+1] = p + v[t+1].dx; } }";
    assert_snapshot!(compile(text, &[Copies, InPlace]), @r"
    p: level t+k is in slot (t+k) % 1
    v: level t+k is in slot (t+k) % 1
    step:
        // depends on p[t] at (0..=1), v[t] at (0..=0)
        for x in 0..20:
            v[t+1] = v + (-1 * p + p[x+1]) / x.h
        // depends on p[t] at (0..=0), v[t + 1] at (-1..=0)
        for x in 1..19:
            p[t+1] = p + (-1 * v[t+1, x-1] + v[t+1]) / x.h
    note: copies: boxes left of the copy of `p`: 2
    note: copies: boxes left of the copy of `v`: 0
    note: in-place: `p` overwrites its oldest level
    note: in-place: `v` overwrites its oldest level
    ");
    assert_eq!(saving(text, &[Copies], InPlace, |cost| cost.stores), [4, 2]);
}

#[test]
fn a_level_that_is_still_needed_keeps_its_slot() {
    let programs = [
        "for t { u[t+1] = u[x-1]; }",
        "for t { u[t+1] = u + u[t-1, x+1]; }",
        "for t { u[t+1] = 2 * u; f = u; }",
        "for t { u[t+1] = 2 * u; sample rec = u; }",
        "for t { repeat 2 { u[t+1] = 2 * u; } }",
        "for t { on interior { u[t+1] = u[t-1]; } f = u[t-1]; }",
    ];
    let fields = "grid x; u: TimeFunction; f: Function; rec: SparseTimeFunction;";
    assert_snapshot!(notes(fields, &programs, &[Copies, InPlace]), @r"
    for t { u[t+1] = u[x-1]; }
        copies: boxes left of the copy of `u`: 0
        in-place: `u` needs 2 slots: `u[x-1]` is used after the new level is written
    for t { u[t+1] = u + u[t-1, x+1]; }
        copies: boxes left of the copy of `u`: 0
        in-place: `u` needs 3 slots: `u[t-1, x+1]` is used after the new level is written
    for t { u[t+1] = 2 * u; f = u; }
        copies: boxes left of the copy of `u`: 0
        in-place: `u` needs 2 slots: `u` is used after the new level is written
    for t { u[t+1] = 2 * u; sample rec = u; }
        copies: boxes left of the copy of `u`: 0
        in-place: `u` needs 2 slots: `u` is used after the new level is written
    for t { repeat 2 { u[t+1] = 2 * u; } }
        copies: boxes left of the copy of `u`: 1
        in-place: `u` needs 2 slots: `u` is used after the new level is written
    for t { on interior { u[t+1] = u[t-1]; } f = u[t-1]; }
        copies: boxes left of the copy of `u`: 2
        in-place: `u` needs 3 slots: `u[t-1]` is used after the new level is written
    ");
}
