//! Each reduction gets loops of its own, in a fixed order.

use insta::assert_snapshot;

use crate::{compile, compile_at};

#[test]
fn rows_are_reduced_first() {
    assert_snapshot!(compile("grid x, y; f: Function; s: Scalar; s = sum(f^2);", &[]), @r"
    before:
        for x in 0..20, y in 0..20:
            partial#0 = sum along the row of f^2
        // depends on partial#0 at (0..=0)
        for x in 0..20:
            partial#1 = sum along the row of partial#0
        // depends on partial#1 at ()
        s = partial#1
    ");
}

#[test]
fn across_rows_each_lane_keeps_a_running_result() {
    let text = "grid x, y; f: Function; top: Function(axes = [y]); top = maximum(f, x);";
    assert_snapshot!(compile(text, &[]), @r"
    before:
        for y in 0..20:
            total#0 = -inf
        // depends on total#0 at (0..=0)
        for x in 0..20 in order, y in 0..20:
            total#0 = max(total#0, f)
        // depends on total#0 at (0..=0)
        for y in 0..20:
            top = total#0
    ");
}

#[test]
fn a_short_reduction_is_written_out() {
    let text = "grid x; axis k; f: Function(axes = [x, k]); g: Function; on k in 0..3 { g = sum(f, k); }";
    assert_snapshot!(compile(text, &[]), @r"
    before:
        for x in 0..20:
            g = accumulate(accumulate(f[k = 0], f[k = 1]), f[k = 2])
    ");
}

#[test]
fn a_long_row_is_cut_into_segments() {
    assert_snapshot!(compile_at(20_000, "grid x; f: Function; s: Scalar; s = sum(f);", &[]), @r"
    before:
        for x in 0..20000:
            partial#0[segment = x / 8192] = sum along the row of f
        // depends on partial#0 at (*)
        s = accumulate(accumulate(partial#0[segment = 0], partial#0[segment = 1]), partial#0[segment = 2])
    ");
}

#[test]
fn a_range_that_only_the_run_knows_starts_from_the_identity() {
    let text = "grid x, y; f: Function; s, n: Scalar; on y in 0..n { s = minimum(f); }";
    assert_snapshot!(compile(text, &[]), @r"
    before:
        on y in 0..n:
            for x in 0..20:
                partial#0 = inf
            for x in 0..20, y in 0..20:
                partial#0 = minimum along the row of f
            // depends on partial#0 at (0..=0)
            for x in 0..20:
                partial#1 = minimum along the row of partial#0
            // depends on partial#1 at ()
            s = partial#1
    note: domains: a range of `y` is not merged: only the run knows it
    ");
}

#[test]
fn short_reductions_inside_one_another_are_not_all_written_out() {
    let nested = format!("{}x{}", "sum(sin(".repeat(8), ")[x = 5 * x + k], k)".repeat(8));
    let compiled = compile_at(4, &format!("grid x; axis k; f: Function; f = {nested};"), &[]);
    let sines = compiled.to_string().matches("sin(").count();
    assert!((100..4usize.pow(8) / 10).contains(&sines), "{sines}");
}
