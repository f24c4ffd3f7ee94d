use crate::Job;

fn job(statements: &str) -> Job {
    let declarations =
        "grid x, y; axis k; a, f: Function; v: Function(axes = [k]); to: Index(axes = [k]); n: Scalar;";
    Job::new(&format!("{declarations} {statements}"), &[4, 3, 3]).table("to", &[0, 4, 1])
}

#[test]
fn each_mistake_is_told_with_its_numbers() {
    for (statements, expected) in [
        (
            "f = a[x+1];",
            "`a` is read at x = 4, outside the grid's 0..4, where it has no boundary rule; add `boundary a: edge;`",
        ),
        ("boundary a: x.low = even; f = a[x-4];", "add `boundary a: x.high = edge;`"),
        ("v = v[k-1];", "`v` is read at k = -1, but `k` has length 3"),
        ("v = f[x = to, y = 0];", "entry [1] of `to` is 4, so `f` is read at x = 4, but `x` has length 4"),
        ("v = to[k+1];", "`to` is read at k = 3, but `k` has length 3"),
        ("for t { f[y = t] = 1; }", "`f` is written at y = 3, at step 3, but `y` has length 3"),
        ("f[x = x / 2] = x;", "`f[x = 0]` is written twice, the second time from x = 1"),
        (
            "on x in 0..2, y in 0..2 { v[k = x + y] = 1; }",
            "`v[k = 1]` is written twice, the second time from x = 1, y = 0",
        ),
        ("n = 0.5; f[x = n] = 1;", "`n` is 0.5, but an index, range or count must be whole"),
        ("f = f[x = 1 / (y - 1)];", "divides by zero"),
        ("n = 4e18; f = f[x = n * x];", "does not fit in 64 bits"),
        ("on x in -1..2 { f = 1; }", "the range -1..2 leaves `x`, which has length 4"),
        ("repeat n - 1 { f = 1; }", "`repeat` cannot make -1 passes"),
        ("repeat 3 { n += 1; } until n > 3;", "still false after 3 passes"),
    ] {
        let refusal = job(statements).refusal(0..5);
        assert!(refusal.contains(expected), "{statements} gives: {refusal}");
    }
}

#[test]
fn what_only_looks_like_a_mistake_runs() {
    for statements in [
        "on x in 0..3 { f = a[x+1]; }",
        "on x in 9..9 { f = a[x+1]; }",
        "on y in 1..1 { n = sum(a[x+1]); }",
        "boundary a: x.low = even; f = a[x-3];",
        "f = a[x = x - x % 2 + 1];",
        "on k in 2..3 { v = f[x = to, y = 0]; }",
        "f[x = (x + y) % x.len] = 1;",
        "for x in 0..4 { f[x = 0] = 1; }",
        "if 0 > n { f = a[x+1]; }",
    ] {
        assert_eq!(job(statements).run(0..0).err(), None, "{statements}");
    }
}

#[test]
fn an_axis_of_one_node_has_no_mirror() {
    let refusal = Job::new("grid x; f: Function; boundary f: even; f = f[x+1];", &[1]).refusal(0..0);
    assert!(refusal.starts_with("`f` cannot be mirrored along `x`, which has length 1"), "{refusal}");
}

/// No walk over these axes would ever end.
#[test]
fn shifts_transposes_and_reshapes_are_checked_without_visiting_entries() {
    let text = "
        grid x, y; axis k; a, f: Function; v: Function(axes = [k]);
        f[x = y, y = x] = a[x = x.len - 1 - x];
        v[k = x * y.len + y] = a;
        f[x = k / y.len, y = k % y.len] = v;
        f = a[y+1];";
    let Job { equations, mut geometry, state, .. } = Job::new(text, &[1]);
    geometry.lengths = vec![1 << 30, 1 << 30, 1 << 60];
    let ranges = geometry.ranges();
    let scope = gridlift_domain::Scope {
        equations: &equations,
        geometry: &geometry,
        step: 0,
        ranges: &ranges,
        values: &state,
    };
    let passed: Vec<_> = equations.before.iter().map(|statement| scope.check(statement).is_ok()).collect();
    assert_eq!(passed, [true, true, true, false]);
}
