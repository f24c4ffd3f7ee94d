//! Accesses become flat offsets, and time levels become modulo dimensions.

use gridlift_compiler::Pass::{self, Copies};
use insta::assert_snapshot;

use crate::compile;

fn modulos(text: &str, passes: &[Pass]) -> Vec<(usize, i64)> {
    let mut modulos: Vec<_> =
        compile(text, passes).plan.modulos.iter().map(|it| (it.size, it.offset)).collect();
    modulos.sort_unstable();
    modulos
}

#[test]
fn each_field_gets_an_index_macro_and_equal_strides_one_name() {
    let text = "grid x, y; u: TimeFunction; kept: TimeFunction(save); c: Function; w: Function(axes = [y]);
        for t { u[t+1] = c * u[x+1] + w * u[y-1]; kept = c; }";
    assert_snapshot!(compile(text, &[Copies]).linearized(), @r"
    u(t0, x, y) = u[t0][x*s0 + y]
    kept(level, x, y) = kept[level*s1 + x*s2 + y]
    c(x, y) = c[x*s2 + y]
    w(y) = w[y]
    s0 = 32
    s1 = 400
    s2 = 20
    t0 = (t + 0) % 2
    t1 = (t + 1) % 2
    step:
        kernel over [0..20, 0..20]:
            v0 = c[i0*20 + i1]
            v1 = u[t0][i0*32 + i1 + 32]
            v2 = mul v0, v1
            v3 = w[i1]
            v4 = u[t0][i0*32 + i1 - 1]
            v5 = mul_add v3, v4, v2
            u[t1][i0*32 + i1] = v5
        kernel over [0..20, 0..20]:
            v0 = c[i0*20 + i1]
            kept[t][i0*20 + i1] = v0
    ");
}

#[test]
fn what_is_the_same_at_every_point_goes_to_a_prologue() {
    assert_snapshot!(compile("grid x; f, g: Function; a: Scalar; g = f * (a / dt);", &[]).linearized(), @r"
    f(x) = f[x]
    g(x) = g[x]
    a() = a[0]
    before:
        prologue:
            v0 = a[0]
            v2 = div v0, arg1
            v3 = to_f32 v2
            arg5 = v3
        kernel over [0..20]:
            v1 = f[i0]
            v2 = mul v1, arg5
            g[i0] = v2
    ");
}

#[test]
fn an_indirect_index_is_clamped() {
    let text = "axis cell, node; f: Function(axes = [node]); g: Function(axes = [cell]);
        at: Index(axes = [cell]); g = f[node = at];";
    assert_snapshot!(compile(text, &[]).linearized(), @r"
    f(node) = f[node]
    g(cell) = g[cell]
    at(cell) = at[cell]
    before:
        kernel over [0..20]:
            v0 = at[i0]
            v2 = min v0, 19
            v4 = max v2, 0
            v5 = f[v4]
            g[i0] = v5
    ");
}

#[test]
fn fields_of_one_depth_share_their_modulo_dimensions() {
    let text = "grid x; u, v: TimeFunction; for t { u[t+1] = u + v[t-1]; v[t+1] = v + u[t-1] + u[t+1]; }";
    assert_eq!(modulos(text, &[]), [(3, 0), (3, 1), (3, 2)]);
}

#[test]
fn fields_of_different_depths_have_their_own() {
    let text = "grid x; u, v: TimeFunction; for t { u[t+1] = u[x+1]; v[t+1] = v[t-2, x+1] + u; }";
    assert_eq!(modulos(text, &[Copies]), [(2, 0), (2, 1), (4, 1), (4, 2)]);
}

#[test]
fn levels_that_share_a_slot_share_a_modulo_dimension() {
    let text = "grid x; u: TimeFunction; for t { u[t+1] = u[x+1] - u[t-1]; }";
    assert_snapshot!(compile(text, &Pass::ALL).linearized(), @r"
    u(t0, x) = u[t0][x]
    t0 = (t + 0) % 2
    t1 = (t + 1) % 2
    step:
        kernel over [0..20]:
            v0 = u[t0][i0 + 1]
            v1 = u[t1][i0]
            v2 = sub v0, v1
            u[t1][i0] = v2
    ");
}

#[test]
fn a_saved_field_has_none() {
    assert_eq!(modulos("grid x; u: TimeFunction(save); for t { u[t+1] = u + u[t-1]; }", &[]), []);
}

#[test]
fn names_leave_no_trace_in_a_kernel() {
    let first = compile("grid x, y; f, g: Function; boundary f: edge; g = f.laplace;", &Pass::ALL);
    let second = compile("grid i, j; p, q: Function; boundary p: edge; q = p.laplace;", &Pass::ALL);
    assert_eq!(first.kernels(), second.kernels());
}

#[test]
fn which_operands_are_one_field_is_part_of_a_kernel() {
    let [twice, pair] = ["g = e * e[x+1];", "g = e * f[x+1];"]
        .map(|text| compile(&format!("grid x; e, f, g: Function; boundary e, f: edge; {text}"), &[]));
    assert_ne!(twice.kernels(), pair.kernels());
    assert_eq!([twice, pair].map(|it| it.plan.routines[0].bindings.len()), [2, 3]);
}
