//! Nested domains merge into one box, unless only the run knows their bounds.

use insta::assert_snapshot;

use crate::compile;

const FIELDS: &str = "grid x, y; f, g: Function; n: Scalar;";

#[test]
fn nested_blocks_become_one_box() {
    let text = "on interior { on x in 0..4 { on y in 10..y.len { f = 1; } g = 2; } }";
    assert_snapshot!(compile(&format!("{FIELDS} {text}"), &[]), @r"
    before:
        for x in 1..4, y in 10..19:
            f = 1
        for x in 1..4, y in 1..19:
            g = 2
    ");
}

#[test]
fn an_empty_domain_leaves_no_loop() {
    for ranges in ["on x in 5..5", "on x in 0..4 { } on y in 9..3", "on x in 12..20"] {
        let compiled = compile(&format!("{FIELDS} on x in 0..10 {{ {ranges} {{ f = 1; }} }}"), &[]);
        assert_eq!(compiled.kernels().len(), 0, "{ranges}");
    }
}

#[test]
fn a_statement_without_the_axis_still_runs_in_an_empty_domain() {
    let text = "on x in 5..5 { n = sum(f) + 1; f[x = 0] = 2; }";
    assert_snapshot!(compile(&format!("{FIELDS} {text}"), &[]), @r"
    before:
        n = 1
        for x in 0..1, y in 0..20:
            f = 2
    ");
}

#[test]
fn bounds_that_follow_a_sweep_are_not_merged() {
    let text = "for x in 0..x.len { on y in 0..x { f = 1; } }";
    assert_snapshot!(compile(&format!("{FIELDS} {text}"), &[]), @r"
    before:
        sweep x up 0..x.len:
            on y in 0..x:
                for x in 0..20 in order, y in 0..20:
                    f = 1
    note: domains: a range of `y` is not merged: only the run knows it
    ");
}

#[test]
fn the_known_ranges_beside_an_unknown_one_are_merged() {
    let text = "for t { on x in 0..n, y in 2..9 { on x in 3..15, y in 0..t { f += 1; } } }";
    assert_snapshot!(compile(&format!("{FIELDS} {text}"), &[]), @r"
    step:
        on x in 0..n:
            on y in 0..t:
                // depends on f at (0..=0, 0..=0)
                for x in 3..15, y in 2..9:
                    f = f + 1
    note: domains: a range of `x` is not merged: only the run knows it
    note: domains: a range of `y` is not merged: only the run knows it
    ");
}

#[test]
fn a_statement_that_reads_its_neighbours_writes_aside_first() {
    assert_snapshot!(compile("grid x; f: Function; f = f[x-1] + f[x+1];", &[]), @r"
    before:
        // depends on f at (-1..=1)
        for x in 0..20:
            next#0 = f[x-1] + f[x+1]
        // depends on next#0 at (0..=0)
        for x in 0..20:
            f = next#0
    ");
}

#[test]
fn a_fixed_index_becomes_a_box_one_entry_thick() {
    assert_snapshot!(compile(&format!("{FIELDS} f[x = x.len - 1] = f[x = x.len - 2];"), &[]), @r"
    before:
        // depends on f at (-1..=-1, 0..=0)
        for x in 19..20, y in 0..20:
            f = f[x-1]
    ");
}
