use crate::Job;

/// What a unit source a quarter cell above node 0 adds to a staggered field: entry -1 gets 1/4.
fn injected(rule: &str, statement: &str) -> Vec<f64> {
    let declarations =
        format!("grid x; f: Function(staggered = [x]); p: SparseTimeFunction; boundary f: {rule};");
    let job = Job::new(&format!("{declarations} for t {{ p = 1; {statement} }}"), &[3, 1]);
    job.points("p", &[0.25]).run(0..1).unwrap().entries("f")
}

#[test]
fn an_injection_folds_before_its_value_is_read() {
    assert_eq!(injected("zero", "inject f += p;"), [0.75, 0.0, 0.0]);
    assert_eq!(injected("odd", "inject f += p;"), [0.5, 0.0, 0.0]);
    assert_eq!(injected("periodic", "inject f += p * (x + 1);"), [0.75, 0.0, 0.75]);
}

#[test]
fn a_block_masks_before_folding_even_if_it_spans_the_axis() {
    assert_eq!(injected("even", "on x in 0..3 { inject f += p; }"), [0.75, 0.0, 0.0]);
    assert_eq!(injected("periodic", "on x in 2..3 { inject f += p; }"), [0.0; 3]);
}

#[test]
fn injection_is_the_transpose_of_sampling() {
    let text = "
        grid x, y;
        f, g: Function(staggered = [y]);
        p, q: SparseTimeFunction(interpolation = sinc(4));
        left, right: Scalar;
        boundary f, g: x = periodic, y.low = odd, y.high = even;
        f = sin(x + 3 * y);
        for t { p = 1; inject g += p; sample q = f; left = sum(q * p); right = sum(f * g); }";
    let coordinates = [0.3, 0.1, 3.9, 4.7];
    let job =
        Job::new(text, &[5, 6, 2]).points("p", &coordinates).points("q", &coordinates).run(0..1).unwrap();
    let (left, right) = (job.entries("left")[0], job.entries("right")[0]);
    assert!(left.abs() > 0.1 && (left - right).abs() < 1e-14, "{left} {right}");
}

#[test]
fn a_sinc_interpolates_a_smooth_field_and_is_exact_on_a_node() {
    let text = "grid x; p: SparseTimeFunction(interpolation = sinc(8)); for t { sample p = sin(x); }";
    let found = Job::new(text, &[20, 2]).points("p", &[9.3, 4.0]).run(0..1).unwrap().entries("p");
    assert!((found[0] - 9.3f64.sin()).abs() < 2e-4, "{found:?}");
    assert_eq!(found[1], 4f64.sin());
}

#[test]
fn only_entries_with_a_weight_need_a_rule() {
    let text = "grid x; a: Function; p: SparseTimeFunction; for t { sample p = a[x+1] + 1; }";
    assert_eq!(Job::new(text, &[4, 1]).points("p", &[2.0]).run(0..1).unwrap().entries("p"), [1.0]);
    assert!(Job::new(text, &[4, 1]).points("p", &[2.5]).refusal(0..1).contains("`boundary a: edge;`"));
}

#[test]
fn a_point_outside_the_grid_is_named() {
    let job = |x| {
        Job::new("grid x; p: SparseTimeFunction; for t { sample p = x; }", &[4, 2]).points("p", &[1.0, x])
    };
    assert_eq!(job(3.0 + 1e-10).run(0..1).unwrap().entries("p"), [1.0, 3.0]);
    for x in [3.25, -1e-8, f64::NAN] {
        assert!(
            job(x).refusal(0..1).starts_with(&format!("point 1 of `p` is outside the grid: it has x = {x},"))
        );
    }
}
