use gridlift_reference::Precision;

use crate::Job;

/// The entries of `f` on a line of four nodes, where it starts as 1, 2, 3, 4.
fn line(statements: &str) -> Vec<f64> {
    Job::new(&format!("grid x; f: Function; f = x + 1; {statements}"), &[4]).run(0..0).unwrap().entries("f")
}

#[test]
fn every_read_comes_before_any_write() {
    assert_eq!(line("f = f[x-1] + f[x+1];"), [2.0, 4.0, 6.0, 3.0]);
    assert_eq!(line("f = f / sum(f) * 10 + maximum(f);"), [5.0, 6.0, 7.0, 8.0]);
}

#[test]
fn a_sweep_sees_its_earlier_passes() {
    assert_eq!(line("for x in 1..x.len { f += f[x-1]; }"), [1.0, 3.0, 6.0, 10.0]);
    assert_eq!(line("for x in (0..3).rev() { f += f[x+1]; }"), [10.0, 9.0, 7.0, 4.0]);
    assert_eq!(line("for x in 0..4 { on x in 1..3 { f[x = 0] += 10; } }"), [21.0, 2.0, 3.0, 4.0]);
}

#[test]
fn blocks_narrow_branch_and_repeat() {
    assert_eq!(line("on x in 1..4 { on x in 0..3 { f = sum(f); } }"), [1.0, 5.0, 5.0, 4.0]);
    assert_eq!(line("if maximum(f) > 4 { f = 0; } else { f = -f; }"), [-1.0, -2.0, -3.0, -4.0]);
    assert_eq!(line("repeat 9 { f *= 2; } until minimum(f) > 3;"), [4.0, 8.0, 12.0, 16.0]);
}

#[test]
fn reads_follow_the_boundary_rules() {
    assert_eq!(
        line("boundary f: x.low = odd, x.high = edge; f = f[x-2] + 10 * f[x+2];"),
        [27.0, 38.0, 41.0, 42.0]
    );
}

#[test]
fn colliding_additions_accumulate() {
    let text =
        "axis cell, node; to: Index(axes = [cell]); f: Function(axes = [node]); f[node = to] += cell + 1;";
    assert_eq!(
        Job::new(text, &[4, 3]).table("to", &[2, 0, 2, 2]).run(0..0).unwrap().entries("f"),
        [2.0, 0.0, 8.0]
    );
}

#[test]
fn a_table_is_also_a_number() {
    let job = Job::new("axis k; to: Index(axes = [k]); f: Function(axes = [k]); f = to / 2;", &[2]);
    assert_eq!(job.table("to", &[3, -8]).run(0..0).unwrap().entries("f"), [1.5, -4.0]);
}

#[test]
fn nested_reductions_keep_their_own_counters() {
    let text = "grid x, y; s: Scalar; f: Function; f = 10 * x + y; s = minimum(maximum(f, x) + sum(f));";
    assert_eq!(Job::new(text, &[2, 3]).run(0..0).unwrap().entries("s"), [46.0]);
}

#[test]
fn circular_levels_move_with_time_either_way() {
    let forward = "grid x; u: TimeFunction; u = 1; for t { u[t+1] = u + u[t-1]; }";
    assert_eq!(Job::new(forward, &[1]).run(0..4).unwrap().entries("u"), [5.0, 8.0]);
    let backward = "grid x; u: TimeFunction; for t.rev() { u[t-1] = 10 * u + t; }";
    assert_eq!(Job::new(backward, &[1]).run(1..4).unwrap().entries("u"), [321.0]);
}

#[test]
fn a_statement_waits_for_its_saved_levels() {
    let text = "grid x; s: TimeFunction(save, every = 3); for t { s[t+1] = t; }";
    assert_eq!(Job::new(text, &[1]).run(0..8).unwrap().entries("s"), [0.0, 2.0, 5.0]);
}

#[test]
fn fields_round_to_the_precision_and_scalars_do_not() {
    let job = Job::new("grid x; f: Function; s: Scalar; f = 0.1; s = 0.1;", &[1]);
    let job = Job { precision: Precision::F32, ..job }.run(0..0).unwrap();
    assert_eq!((job.entries("f"), job.entries("s")), (vec![0.1f32.into()], vec![0.1]));
}

#[test]
fn a_shared_node_is_evaluated_once() {
    let rules: String = (0..50).map(|n| format!("let d{} = d{n} + d{n};", n + 1)).collect();
    assert_eq!(line(&format!("let d0 = f; {rules} f = d50;"))[0], 2f64.powi(50));
}
