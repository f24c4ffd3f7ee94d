use insta::assert_snapshot;

use crate::{equations, refusals, statements};

#[test]
fn elasticity_is_its_components_written_out() {
    let common = "grid x, y, z; const space_order = 8; lam, mu, b: Function; src: SparseTimeFunction;";
    let whole = "v: VectorTimeFunction; s: TensorTimeFunction; let g = grad(v[t+1]);
        for t {
            v[t+1] = v + dt * mean(b) * div(s);
            s[t+1] = s + dt * (lam * trace(g) * identity + mean(mu) * (g + transpose(g)));
            inject s[t+1] += src * identity;
        }";
    let parts = "v_x: TimeFunction(staggered = [x]); v_y: TimeFunction(staggered = [y]);
        v_z: TimeFunction(staggered = [z]); s_xx: TimeFunction; s_xy: TimeFunction(staggered = [x, y]);
        s_xz: TimeFunction(staggered = [x, z]); s_yy: TimeFunction; s_yz: TimeFunction(staggered = [y, z]);
        s_zz: TimeFunction;
        let normal(s, e) = s + dt * (lam * (v_x.dx + v_y.dy + v_z.dz) + mu * (e + e))[t+1];
        let shear(s, e) = s + dt * (mean(mu) * e[t+1]);
        for t {
            v_x[t+1] = v_x + dt * mean(b) * (s_xx.dx + s_xy.dy + s_xz.dz);
            v_y[t+1] = v_y + dt * mean(b) * (s_xy.dx + s_yy.dy + s_yz.dz);
            v_z[t+1] = v_z + dt * mean(b) * (s_xz.dx + s_yz.dy + s_zz.dz);
            s_xx[t+1] = normal(s_xx, v_x.dx);
            s_xy[t+1] = shear(s_xy, v_x.dy + v_y.dx);
            s_xz[t+1] = shear(s_xz, v_x.dz + v_z.dx);
            s_yy[t+1] = normal(s_yy, v_y.dy);
            s_yz[t+1] = shear(s_yz, v_y.dz + v_z.dy);
            s_zz[t+1] = normal(s_zz, v_z.dz);
            inject s_xx[t+1], s_yy[t+1], s_zz[t+1] += src;
        }";
    let [whole, parts] = [whole, parts].map(|text| equations(&format!("{common} {text}")));
    assert_eq!(whole.to_string(), parts.to_string());
    let sizes: Vec<_> =
        whole.groups.iter().map(|group| (group.name.as_str(), group.components.len())).collect();
    assert_eq!(sizes, [("v", 3), ("s", 6)]);
}

#[test]
fn one_text_gives_the_yee_scheme_in_two_and_three_dimensions() {
    let maxwell = "e: VectorFunction; h: VectorFunction(staggered = faces); h -= curl(e); e += curl(h);";
    assert_snapshot!(equations(&format!("grid x, y; {maxwell}")), @r"
    grid x, y;
    e_x: Function(staggered = [x]);
    e_y: Function(staggered = [y]);
    h: Function(staggered = [x, y]);
    h += -((-1 * e_y + e_y[x+1]) / x.h - (-1 * e_x + e_x[y+1]) / y.h);
    e_x += (-1 * h[y-1] + h) / y.h;
    e_y += -((-1 * h[x-1] + h) / x.h);
    ");
    assert_snapshot!(statements(&format!("grid x, y, z; {maxwell}")), @r"
    h_x += -((-1 * e_z + e_z[y+1]) / y.h - (-1 * e_y + e_y[z+1]) / z.h);
    h_y += -((-1 * e_x + e_x[z+1]) / z.h - (-1 * e_z + e_z[x+1]) / x.h);
    h_z += -((-1 * e_y + e_y[x+1]) / x.h - (-1 * e_x + e_x[y+1]) / y.h);
    e_x += (-1 * h_z[y-1] + h_z) / y.h - (-1 * h_y[z-1] + h_y) / z.h;
    e_y += (-1 * h_x[z-1] + h_x) / z.h - (-1 * h_z[x-1] + h_z) / x.h;
    e_z += (-1 * h_y[x-1] + h_y) / x.h - (-1 * h_x[y-1] + h_x) / y.h;
    ");
}

#[test]
fn algebra_is_written_out_without_its_zeros() {
    assert_snapshot!(statements("grid x, y; a, b, c: VectorFunction(staggered = []);
        s: TensorFunction(staggered = []); f: Function;
        c = dot(s, a) + dot(b, [[0, 1], [f, 0]]);
        f = dot(a, b) + cross(a, b) + norm(a) + s.y.x;
        s = sym(outer(a, b));
        c += f * unit(y);
        c *= f;
        s = 0;"), @r"
    c_x = s_xx * a_x + s_xy * a_y + b_y * f;
    c_y = s_xy * a_x + s_yy * a_y + b_x;
    f = a_x * b_x + a_y * b_y + (a_x * b_y - a_y * b_x) + sqrt(a_x * a_x + a_y * a_y) + s_xy;
    s_xx = a_x * b_x;
    s_xy = (a_x * b_y + a_y * b_x) * 0.5;
    s_yy = a_y * b_y;
    c_y += f;
    c_x = c_x * f;
    c_y = c_y * f;
    s_xx = 0;
    s_xy = 0;
    s_yy = 0;
    ");
}

#[test]
fn every_component_is_read_before_any_is_written() {
    assert_snapshot!(equations("grid x, y; v: VectorFunction(staggered = []); v[x = 0] = [-v.y, v.x][x = 1];"), @r"
    grid x, y;
    v_x: Function;
    v_y: Function;
    v_x.new2: Function(axes = [y], local);
    v_x.new2 = -v_y[x = 1];
    v_y[x = 0] = v_x[x = 1];
    v_x[x = 0] = v_x.new2;
    ");
}

#[test]
fn a_programs_own_name_hides_the_algebra() {
    assert_snapshot!(statements("norm, identity: Scalar; let grad(a) = 2 * a; norm = grad(identity);"), @r"
    norm = 2 * identity;
    ");
}

#[test]
fn shapes_must_fit() {
    assert_snapshot!(refusals("grid x, y; v: VectorFunction(staggered = []); s: TensorFunction(staggered = []);
        f: Function; p: SparseTimeFunction;", &[
        "f = v;",
        "v = v + 1;",
        "f = v * v;",
        "s = grad(v);",
        "v = [1, 2, 3];",
        "f = div(f);",
        "sample p = v;",
        "v_x: Function;",
        "solve v: v + [v.y, 0] = 0;",
        "inject v += p * [1, v.x];",
    ]), @r"
    v: the left side is a scalar, but this is a vector
    v + 1: `+` cannot combine a vector with a scalar
        help: scale `unit(x)` or `identity` to get the same shape
    v * v: `*` cannot combine a vector with a vector
        help: say which product: `dot`, `outer` or `cross`
    grad(v): a tensor field is symmetric, but this tensor is not
        help: take its symmetric part with `sym(...)`
    [1, 2, 3]: a vector has one component for each of the grid's 2 axes, not 3
    div(f): `div` takes a vector or a tensor, but is given a scalar
    v: expected a scalar, found a vector
        help: take a component, as in `v.x`, or use `dot`, `norm`, `div` or `trace`
    v_x: `v_x` is declared twice
        help: remove or rename one of the declarations
    v + [v.y, 0] = 0: `v_y` is in the equation of another component
        help: each component is solved for by itself, so take the coupling from level `t`
    p * [1, v.x]: `v_x` is both one of several targets and read by the injection
        help: write one `inject` for each target, in the order that you mean
    ");
}
