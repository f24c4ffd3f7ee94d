use gridlift_lang::Program;
use gridlift_lang::ir::{Equations, Rule};
use insta::assert_snapshot;

use crate::{equations, statements};

#[test]
fn operators_keep_their_precedence_and_association() {
    assert_snapshot!(statements("a, b, c, r: Scalar;
        r = -a^b^-c; r = a - (b - c) * a / (b * c); r = a + b % c > c;
        r = !a || b && a <= c; r = 1/2 + 1_000 + 2.5e2 + 2^3^2 + -7 % 3;"), @r"
    r = -a^b^-c;
    r = a - (b - c) * a / (b * c);
    r = c < a + b % c;
    r = select(a == 0, 1, select(b, a <= c, 0) != 0);
    r = 1764.5;
    ");
}

#[test]
fn brackets_replace_indices_at_once_and_in_integers() {
    assert_snapshot!(statements("grid x, y; a, f: Function; n: Scalar; let half = 1 / 2;
        f = (a[x+1] + y)[x = y, y = x];
        f = (a[x+2])[x-2] * half + a[x + half];
        f[y = 0] = a[x = (x - 3) / 2, y = t + n];
        f = a[x = 9007199254740993 % 2, y = y^2];
        f = a[x = x < 3];"), @r"
    f = a[x = y + 1, y = x] + x;
    f = a * 0.5 + a;
    f[y = 0] = a[x = (x - 3) / 2, y = t + n];
    f = a[x = 1, y = y * y];
    f = a[x = min(max(-x + 3, 0), 1)];
    ");
}

#[test]
fn a_parameter_hides_an_outer_name_and_may_be_an_axis() {
    assert_snapshot!(statements("grid x, y; f, sum, on: Function;
        let slope(f, x) = (f[x+1] - f) / x.h;
        on = slope(sum, y) + sum(f);"), @r"
    on = (sum[y+1] - sum) / y.h + sum(f[x', y'], x', y');
    ");
}

#[test]
fn staggering_chooses_the_points() {
    assert_snapshot!(statements("grid x, y; p, b: Function; v: Function(staggered = [x]);
        w: Function(staggered = [y]); rec: SparseTimeFunction; s: Scalar;
        v = p.dx + mean(w) + x.coord;
        p = v.dx + v[x] + p.dx;
        p = (mean(b) * p.dx).dx(half);
        v = harmonic(b);
        s = sum(v * x.coord);
        sample rec = v.dx2;
        sample rec = mean(v);"), @r"
    v = (-1 * p + p[x+1]) / x.h + (w[y-1] + w + w[x+1, y-1] + w[x+1]) * 0.25 + (x.origin + (x + 0.5) * x.h);
    p = (-1 * v[x-1] + v) / x.h + v + (-0.5 * p[x-1] + 0.5 * p[x+1]) / x.h;
    p = (-1 * ((b[x-1] + b) * 0.5 * ((-1 * p[x-1] + p) / x.h)) + (b + b[x+1]) * 0.5 * ((-1 * p + p[x+1]) / x.h)) / x.h;
    v = select(b, select(b[x+1], 2 / (1 / b + 1 / b[x+1]), 0), 0);
    s = sum(v[x', y'] * (x.origin + (x' + 0.5) * x.h), x', y');
    sample rec staggered [x] = (v[x-1] + -2 * v + v[x+1]) / x.h^2;
    sample rec = (v[x-1] + v) * 0.5;
    ");
}

#[test]
fn a_reduction_does_not_capture_the_counter_of_a_bracket() {
    assert_snapshot!(statements("axis i, j; a: Function(axes = [i, j]); v: Function(axes = [j]); s: Scalar;
        v = sum(a, j)[i = j];
        s = sum(sum(a, j)[i = j] * v);
        for i in 0..i.len { s += sum(a) + maximum(v, i, j); }"), @r"
    v = sum(a[i = j, j'], j');
    s = sum(sum(a[i = j', j''], j'') * v[j'], j');
    for i in 0..i.len {
        s += sum(a[j'], j') + maximum(v[j'], j');
    }
    ");
}

#[test]
fn solve_drops_the_terms_that_are_not_there() {
    assert_snapshot!(statements("u: TimeFunction; m, f, c: Scalar;
        for t {
            solve u[t+1]: m * u.dt = f;
            solve u[t+1]: f = select(c, u[t+1], 2 * u[t+1] + 1);
            solve f: m * f = 0;
        }"), @r"
    for t {
        u[t+1] = u;
        u[t+1] = -(m * (-u / dt) - f) / (m * (1 / dt));
        u[t+1] = -(f - select(c, 0, 1)) / -select(c, 1, 2);
        f = 0;
    }
    ");
}

#[test]
fn levels_are_filled_carried_and_guarded() {
    assert_snapshot!(equations("grid x; const stride = 2; u: TimeFunction; all: TimeFunction(save);
        some: TimeFunction(save, every = 2 * stride); src: SparseTimeFunction; last: Function;
        on x in 0..2 { u += 1; }
        inject u += src;
        u[t] = 5;
        for t.rev() { u[t-1] = u[t+1]; all[t-1] = u; some[t-1] = some; }
        last = u[t+2];"), @r"
    grid x;
    u: TimeFunction(depth = 2);
    all: TimeFunction(save);
    some: TimeFunction(save, every = 4);
    src: SparseTimeFunction(axes = [src.point]);
    last: Function;
    on x in 0..2 {
        u += 1;
        u[t+1] = u;
        u[t+2] = u;
    }
    inject u[t+1] at src += src;
    inject u[t+2] at src += src;
    inject u at src += src;
    u = 5;
    for t.rev() {
        u[t-1] = u;
        all[t-1] = all;
        u[t-1] = u[t+1];
        all[t-1] = u;
        when (t - 1) % 4 == 0: when t % 4 == 0: some[t-1] = some;
    }
    last = u[t+2];
    ");
}

#[test]
fn only_sparse_functions_that_meet_share_their_points() {
    assert_snapshot!(equations("a, b, c, d: SparseTimeFunction; s: Scalar;
        for t { c = 2 * a / maximum(b); s = sum(c * d) + sum(b); }"), @r"
    a: SparseTimeFunction(axes = [a.point]);
    b: SparseTimeFunction(axes = [b.point]);
    c: SparseTimeFunction(axes = [a.point]);
    d: SparseTimeFunction(axes = [a.point]);
    s: Scalar;
    for t {
        c = 2 * a / maximum(b[b.point'], b.point');
        s = sum(c[a.point'] * d[a.point'], a.point') + sum(b[b.point'], b.point');
    }
    ");
}

#[test]
fn the_narrowest_boundary_rule_wins_and_an_input_has_no_default() {
    let equations = equations(
        "grid x, y; input, output: Function;
        boundary output: y.low = odd; boundary output: edge, y = even; boundary input: x.high = periodic;
        output = input;",
    );
    let rules =
        |field: usize| equations.fields[field].axes.iter().flat_map(|along| along.rules).collect::<Vec<_>>();
    assert_eq!(rules(0), [None, Some(Rule::Periodic), None, None]);
    assert_eq!(rules(1), [Rule::Edge, Rule::Edge, Rule::Odd, Rule::Even].map(Some));
}

#[test]
fn reads_and_writes_are_recorded() {
    let Equations { fields, .. } = equations(
        "grid x; unknown, input, total, unweighted: Function;
        solve unknown: 2 * unknown = input; total += unweighted.dx(weights = [0]);",
    );
    let uses: Vec<_> = fields.iter().map(|field| (field.read, field.written)).collect();
    assert_eq!(uses, [(false, true), (true, false), (true, true), (false, false)]);
}

#[test]
fn a_write_to_a_field_on_a_region_runs_over_the_region() {
    assert_snapshot!(equations("grid x, y; region right = x in x.len - 4..x.len; region corner = right, y in 0..2;
        psi: TimeFunction(region = right); f: Function;
        for t { psi[t+1] = f; psi[t+1, x = x.len - 1] = 0; on corner { f += psi; } }"), @r"
    grid x, y;
    psi: TimeFunction(region = [x in x.len - 4..x.len], depth = 0);
    f: Function;
    for t {
        on x in x.len - 4..x.len {
            psi[t+1] = psi;
        }
        on x in x.len - 4..x.len {
            psi[t+1] = f;
        }
        psi[t+1, x = x.len - 1] = 0;
        on x in x.len - 4..x.len, y in 0..2 {
            f += psi;
        }
    }
    ");
}

#[test]
fn consts_can_be_overridden() {
    let program =
        Program::parse("p", "grid x; const b = 2 * a; const a = 1.5; f: Function; f = b * f.dx;").unwrap();
    let consts: Vec<_> = program.consts().iter().map(|(name, value)| (name.as_str(), *value)).collect();
    assert_eq!(consts, [("b", 3.0), ("a", 1.5), ("space_order", 2.0)]);
    let lowered = program.discretize(&[("a", 4.0), ("space_order", 4.0)]).unwrap().to_string();
    assert!(lowered.contains("f = 8 * ((0.08333333333333333 * f[x-2]"), "{lowered}");
    assert_snapshot!(program.error(program.discretize(&[("space_ordr", 4.0)]).unwrap_err()), @r"
    error: the program has no const `space_ordr`; did you mean `space_order`?
    ");
}

#[test]
fn a_printed_program_is_the_same_program() {
    let text = "grid x; axis k; const n = 2; u: TimeFunction(staggered = [x]); f: Function; p: SparseTimeFunction;
        boundary u: edge, x.low = odd; region r = x in 0..n; let g(a, b) = -(a - b)^2; /* a /* nested */ comment */
        for t.rev() { solve u[t-1]: u.dt(side = left) = g(u, 1).dx(weights = [1, 0, -1]); inject u, f -= p; }
        sample p = f;
        for x in ((n)..x.len).rev() { if f < 1 { f *= 2.0; } else if !f { on r { f = 1; } } }
        repeat n { f += sum(k, k); } until maximum(f) > 0;";
    let printed = Program::parse("p", text).unwrap().to_string();
    assert_eq!(equations(&printed).to_string(), equations(text).to_string());
    assert_snapshot!(printed, @r"
    grid x;
    axis k;
    const n = 2;
    u: TimeFunction(staggered = [x]);
    f: Function;
    p: SparseTimeFunction;
    boundary u: edge, x.low = odd;
    region r = x in 0..n;
    let g(a, b) = -(a - b)^2;
    for t.rev() {
        solve u[t - 1]: u.dt(side = left) = g(u, 1).dx(weights = [1, 0, -1]);
        inject u, f -= p;
    }
    sample p = f;
    for x in (n..x.len).rev() {
        if f < 1 {
            f *= 2.0;
        } else {
            if !f {
                on r {
                    f = 1;
                }
            }
        }
    }
    repeat n {
        f += sum(k, k);
    } until maximum(f) > 0;
    ");
}
