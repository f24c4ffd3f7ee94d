//! What neighbouring points share is computed once, in a rolling buffer.

use gridlift_compiler::Pass::{self, Copies, Factorize, Fuse, Hoist, InPlace, Reuse};
use insta::assert_snapshot;

use crate::{ACOUSTIC, compile, saving};

const TTI: &str = "
    grid x, y, z; const space_order = 8;
    p, q: TimeFunction; vp, epsilon, delta, theta, phi: Function; boundary theta, phi: edge;
    let a = sin(theta) * cos(phi); let b = sin(theta) * sin(phi); let c = cos(theta);
    let along(f) = a * f.dx + b * f.dy + c * f.dz;
    let vertical(f) = (a * along(f)).dx + (b * along(f)).dy + (c * along(f)).dz;
    let horizontal = p.laplace - vertical(p);
    for t {
        solve p[t+1]: p.dt2 / vp^2 = epsilon * horizontal + delta * vertical(q);
        solve q[t+1]: q.dt2 / vp^2 = delta * horizontal + vertical(q);
    }";

#[test]
fn a_costly_expression_is_computed_once_for_its_neighbours() {
    let text = "grid x, y; f, g: Function; boundary f: edge; g = exp(f)[x-1] + exp(f)[x+1] + exp(f)[y+2];";
    assert_snapshot!(compile(text, &[Reuse]), @r"
    before:
        // depends on shared#0 at (-1..=1, 0..=2)
        for x in -1..21, y in 0..22:
            shared#0 = exp(f)
        for x in 0..20, y in 0..20:
            g = shared#0[x-1] + shared#0[x+1] + shared#0[y+2]
    note: reuse: `shared#0` serves 3 shifted uses
    ");
}

#[test]
fn tti_takes_each_inner_derivative_once() {
    let compiled = compile(TTI, &Pass::ALL);
    assert!(compiled.notes().contains("reuse: "), "{}", compiled.notes());
    let others = [Copies, InPlace, Fuse, Hoist, Factorize];
    let [before, after] = saving(TTI, &others, Reuse, |cost| cost.operations);
    assert!(after * 5 < before, "{before} operations became {after}");
}

#[test]
fn no_buffer_is_made_where_it_would_not_pay_or_not_be_right() {
    let fields = "grid x, y; f, g, h: Function; boundary f, h: edge;";
    for text in [
        format!("grid x, y, z; const space_order = 16; {ACOUSTIC}"),
        format!("{fields} g = (f * h)[x-1] + (f * h)[x+1];"),
        format!("{fields} g = exp(f)[x-1] + exp(h)[x+1];"),
        format!("{fields} for x in 2..x.len {{ g = exp(g)[x-1] + exp(g)[x-2]; }}"),
    ] {
        assert_eq!(compile(&text, &[Reuse]).notes(), "", "{text}");
    }
}

#[test]
fn producers_share_with_each_other_and_join_over_one_box() {
    let text = "grid x, y; f, g, h: Function; boundary f: edge; let p = exp(f);
        let a = sin(p + p[x+1])^0.3; let b = cos(p - p[y+1])^0.3; let c = tanh(p * p[x+1])^0.3;
        g = a - a[x-1] + b - b[y-1] + c - c[x-1];";
    assert_snapshot!(compile(text, &[Reuse]), @r"
    before:
        // depends on shared#0 at (0..=1, 0..=0), shared#1 at (0..=0, 0..=1), shared#2 at (0..=1, 0..=0), shared#3 at (-1..=0, -1..=0)
        for x in -1..21, y in -1..21:
            shared#3 = exp(f)
        for x in 0..21, y in 0..20:
            shared#0 = sin(shared#3[x-1] + shared#3)^0.3
            shared#2 = tanh(shared#3[x-1] * shared#3)^0.3
        for x in 0..20, y in 0..21:
            shared#1 = cos(shared#3[y-1] - shared#3)^0.3
        for x in 0..20, y in 0..20:
            g = shared#0[x+1] - shared#0 + shared#1[y+1] - shared#1 + shared#2[x+1] - shared#2
    note: reuse: `shared#0` serves 2 shifted uses
    note: reuse: `shared#1` serves 2 shifted uses
    note: reuse: `shared#2` serves 2 shifted uses
    note: reuse: `shared#3` serves 3 shifted uses
    ");
}
