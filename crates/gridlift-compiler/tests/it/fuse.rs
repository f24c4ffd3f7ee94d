//! Neighbouring clusters over one box run as one.

use gridlift_compiler::Pass::Fuse;
use insta::assert_snapshot;

use crate::{compile, notes, saving};

const FIELDS: &str = "grid x, y; a, b, c: Function; s: Scalar; boundary a: zero;";

#[test]
fn a_consumer_takes_its_producers_value_from_a_register() {
    let text = format!("{FIELDS} b = 2 * a; c = a + b;");
    assert_snapshot!(compile(&text, &[Fuse]), @r"
    before:
        // depends on b at (0..=0, 0..=0)
        for x in 0..20, y in 0..20:
            b = 2 * a
            c = a + b
    note: fuse: `c` joins `b`
    ");
    assert_eq!(saving(&text, &[], Fuse, |cost| cost.loads), [3, 1]);
}

#[test]
fn a_reduction_joins_the_sweep_that_produces_its_argument() {
    let text = format!("{FIELDS} b = a - c; s = sum(b^2);");
    assert_snapshot!(compile(&text, &[Fuse]), @r"
    before:
        // depends on b at (0..=0, 0..=0)
        for x in 0..20, y in 0..20:
            b = a - c
            partial#0 = sum along the row of b^2
        // depends on partial#0 at (0..=0)
        for x in 0..20:
            partial#1 = sum along the row of partial#0
        // depends on partial#1 at ()
        s = partial#1
    note: fuse: `partial#0` joins `b`
    ");
    assert_eq!(saving(&text, &[], Fuse, |cost| cost.loads), [5, 4]);
}

#[test]
fn a_dependence_between_points_keeps_clusters_apart() {
    let programs = [
        "b = a; c = b[x+1];",
        "b = a[y-1]; a = c;",
        "b = a; c = b[x = y, y = x];",
        "on x in 0..10 { b = a; b[x+1] = c; }",
    ];
    assert_snapshot!(notes(FIELDS, &programs, &[Fuse]), @r"
    b = a; c = b[x+1];
        fuse: `c` does not join `b`: it needs other points' values of `b[x+1]`
    b = a[y-1]; a = c;
        fuse: `a` does not join `b`: it would overwrite `a[y-1]`
    b = a; c = b[x = y, y = x];
        fuse: `c` does not join `b`: it needs other points' values of `b[x = y, y = x]`
    on x in 0..10 { b = a; b[x+1] = c; }
        fuse: `b` does not join `b`: they write in different orders to `b[x+1]`
    ");
}

#[test]
fn clusters_over_different_boxes_stay_apart() {
    assert_eq!(compile(&format!("{FIELDS} b = a; on interior {{ c = a; }}"), &[Fuse]).kernels().len(), 2);
}

#[test]
fn too_many_streams_start_another_loop() {
    let copies: String = (0..13).map(|n| format!("a{n}, b{n}: Function; b{n} = a{n};")).collect();
    let compiled = compile(&format!("grid x; {copies}"), &[Fuse]);
    assert_eq!(compiled.kernels().len(), 2);
    assert!(compiled.notes().ends_with("fuse: `b12` does not join `b11`: together they stream 26 arrays"));
}

#[test]
fn a_sweep_moves_into_its_kernel() {
    let text = format!("{FIELDS} for x in 1..x.len {{ b = b[x-1] + a; c = c[x-1] * b; }}");
    assert_snapshot!(compile(&text, &[Fuse]), @r"
    before:
        sweep x up 1..x.len, in the kernel:
            // depends on b at (-1..=0, 0..=0), c at (-1..=-1, 0..=0)
            for x in 1..20 in order, y in 0..20:
                b = b[x-1] + a
                c = c[x-1] * b
    note: fuse: `c` joins `b`
    ");
}

#[test]
fn nested_sweeps_move_in_together() {
    let text =
        format!("{FIELDS} for x in 1..x.len {{ for y in (0..y.len - 1).rev() {{ b = b[x-1] + b[y+1]; }} }}");
    assert_snapshot!(compile(&text, &[Fuse]), @r"
    before:
        sweep x up 1..x.len, in the kernel:
            sweep y down 0..y.len - 1, in the kernel:
                // depends on b at (-1..=0, 0..=1)
                for x in 1..20 in order, y in 0..19 in order:
                    b = b[x-1] + b[y+1]
    ");
}

#[test]
fn a_sweep_stays_outside_if_one_call_cannot_make_all_its_passes() {
    for body in [
        "for x in 1..x.len { b = b[x-1, y+1]; }",
        "for x in 0..x.len { on y in 0..x { b = a; } }",
        "for x in 0..x.len { s = sum(a); b = s; }",
        "boundary b: periodic; for x in 0..x.len { b = b[x+1]; }",
    ] {
        let shown = compile(&format!("{FIELDS} {body}"), &[Fuse]).to_string();
        assert!(shown.contains("sweep x") && !shown.contains("in the kernel"), "{shown}");
    }
}

#[test]
fn a_loop_takes_at_most_64_statements() {
    let compiled = compile(&format!("{FIELDS} {}", "b += a;".repeat(130)), &[Fuse]);
    let sizes: Vec<_> = compiled.clusters.phases.clusters().map(|cluster| cluster.statements.len()).collect();
    assert_eq!(sizes, [64, 64, 2]);
}
