//! Work that no step changes is done once.

use gridlift_compiler::Pass::{Copies, Hoist};
use insta::assert_snapshot;

use crate::{compile, saving};

const FIELDS: &str = "grid x, y; u: TimeFunction; theta: Function; a: Scalar; boundary theta: edge;";

#[test]
fn a_costly_function_of_a_constant_field_leaves_the_loop() {
    let text = format!("{FIELDS} for t {{ u[t+1] = sin(theta) * u; }}");
    assert_snapshot!(compile(&text, &[Copies, Hoist]), @r"
    u: level t+k is in slot (t+k) % 2
    setup:
        for x in 0..20, y in 0..20:
            hoisted#0 = sin(theta)
    step:
        // depends on u[t] at (0..=0, 0..=0), hoisted#0 at (0..=0, 0..=0)
        for x in 0..20, y in 0..20:
            u[t+1] = hoisted#0 * u
    note: copies: boxes left of the copy of `u`: 0
    note: hoist: `hoisted#0` holds `sin(theta)`
    ");
    let [before, after] = saving(&text, &[Copies], Hoist, |cost| cost.operations);
    assert!(before > 10 && after == 1, "{before}, {after}");
}

#[test]
fn shifted_uses_share_one_wider_field() {
    let text = format!("{FIELDS} for t {{ u[t+1] = (sin(theta) * u)[x-1] + (sin(theta) * u)[x+2]; }}");
    assert_snapshot!(compile(&text, &[Copies, Hoist]), @r"
    u: level t+k is in slot (t+k) % 2
    setup:
        for x in 0..23, y in 0..20:
            hoisted#0 = sin(theta[x-1])
    step:
        // depends on u[t] at (-1..=2, 0..=0), hoisted#0 at (0..=3, 0..=0)
        for x in 0..20, y in 0..20:
            u[t+1] = hoisted#0 * u[x-1] + hoisted#0[x+3] * u[x+2]
    note: copies: boxes left of the copy of `u`: 0
    note: hoist: `hoisted#0` holds `sin(theta[x-1])`
    ");
}

#[test]
fn what_varies_along_one_axis_becomes_a_table() {
    assert_snapshot!(compile("grid x, y; f: Function; f = sin(x.coord) * cos(y.coord);", &[Hoist]), @r"
    before:
        for y in 0..20:
            hoisted#0 = cos(y.origin + y * x.h)
        for x in 0..20:
            hoisted#1 = sin(x.origin + x * x.h)
        // depends on hoisted#0 at (0..=0), hoisted#1 at (0..=0)
        for x in 0..20, y in 0..20:
            f = hoisted#1 * hoisted#0
    note: hoist: `hoisted#0` holds `cos(y.origin + y * x.h)`
    note: hoist: `hoisted#1` holds `sin(x.origin + x * x.h)`
    ");
}

#[test]
fn work_leaves_a_repeat_too() {
    let text = "grid x; f, g: Function; repeat 9 { f = f * exp(g); }";
    assert_snapshot!(compile(text, &[Hoist]), @r"
    before:
        for x in 0..20:
            hoisted#0 = exp(g)
        repeat 9:
            // depends on f at (0..=0), hoisted#0 at (0..=0)
            for x in 0..20:
                f = f * hoisted#0
    note: hoist: `hoisted#0` holds `exp(g)`
    ");
}

#[test]
fn what_changes_or_is_cheap_stays() {
    for body in [
        "u[t+1] = 2 * theta * theta * u;",
        "u[t+1] = sin(theta * t);",
        "u[t+1] = sin(theta) * u; theta += 1;",
        "u[t+1] = sin(a * theta) * u; a += 1;",
        "u[t+1] = sin(u);",
    ] {
        let compiled = compile(&format!("{FIELDS} for t {{ {body} }}"), &[Hoist]);
        assert_eq!((compiled.notes().as_str(), compiled.clusters.phases.setup.len()), ("", 0), "{body}");
    }
}

#[test]
fn a_divisor_that_takes_a_stream_with_it_leaves_the_loop() {
    let notes = |value| {
        let text = format!("grid x, y; u: TimeFunction; f, g: Function; for t {{ u[t+1] = {value}; }}");
        compile(&text, &[Hoist]).notes()
    };
    assert_eq!(notes("f * u / (f + g)"), "hoist: `hoisted#0` holds `1 / (f + g)`");
    assert_eq!(notes("(f * u + g) / (f + g)"), "");
    assert_eq!(notes("floor(f * u / (f + g))"), "");
}

#[test]
fn work_that_tables_will_do_has_no_claim_on_an_array() {
    let text = "grid x, y, z; u: TimeFunction;
        for t { u[t+1] = u * exp(x * y - z) + u[x-1] / (sin(x) + sin(y) + sin(z)) + u[x+1] * (cos(x) + cos(z) * y); }";
    let notes = compile(text, &[Hoist]).notes();
    let arrays: Vec<_> =
        notes.lines().filter(|note| note.contains('x') && note.contains('y') && note.contains('z')).collect();
    assert!(matches!(arrays[..], [only] if only.contains("exp(")), "{notes}");
}
