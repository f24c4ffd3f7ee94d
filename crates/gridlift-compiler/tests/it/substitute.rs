//! A `local` field with one definition is replaced by it.

use gridlift_compiler::Pass::Substitute;
use insta::assert_snapshot;

use crate::{compile, notes, saving};

const FIELDS: &str = "grid x; a, u, v: Function; flux: Function(local); n: Scalar; boundary a, u: edge;";

#[test]
fn a_pointwise_field_loses_its_loop() {
    let text = format!("{FIELDS} flux = a * u; v = flux + 1;");
    assert_snapshot!(compile(&text, &[Substitute]), @r"
    before:
        for x in 0..20:
            v = a * u + 1
    note: substitute: `flux` is replaced by its definition
    ");
    assert_eq!(saving(&text, &[], Substitute, |cost| cost.loads + cost.stores), [5, 3]);
}

#[test]
fn reads_inside_the_written_box_need_no_mask() {
    let text = format!("{FIELDS} flux = a * u; on interior {{ v = flux[x+1] - flux; }}");
    assert_snapshot!(compile(&text, &[Substitute]), @r"
    before:
        for x in 1..19:
            v = a[x+1] * u[x+1] - a * u
    note: substitute: `flux` is replaced by its definition
    ");
}

#[test]
fn outside_the_written_box_the_field_is_zero() {
    let text = format!("{FIELDS} on x in 2..9 {{ flux = a * u; }} v = flux[x+1];");
    assert_snapshot!(compile(&text, &[Substitute]), @r"
    before:
        for x in 0..20:
            v = select((2 <= x + 1) * (x + 1 < 9), a[x+1] * u[x+1], 0)
    note: substitute: `flux` is replaced by its definition
    ");
}

#[test]
fn a_chain_of_fields_becomes_one_statement() {
    let text = format!("{FIELDS} twice: Function(local); flux = a * u; twice = 2 * flux; v = twice + flux;");
    assert_snapshot!(compile(&text, &[Substitute]), @r"
    before:
        for x in 0..20:
            v = 2 * (a * u) + a * u
    note: substitute: `flux` is replaced by its definition
    note: substitute: `twice` is replaced by its definition
    ");
}

#[test]
fn the_field_is_kept_where_its_definition_would_give_other_values() {
    let programs = [
        "flux = a; flux += u; v = flux;",
        "flux = a * u; u = 0; v = flux;",
        "flux = a * n; n = 0; v = flux;",
        "flux = u[x+1]; u = flux;",
        "for t { v = flux; flux = a * t; }",
        "for t { flux = flux + a; v = flux; }",
        "if n > 0 { flux = a; } v = flux;",
        "on x in 0..n { flux = a; v = flux[x+1]; }",
        "boundary flux: periodic; flux = a * u; v = flux[x+1];",
    ];
    assert_snapshot!(notes(FIELDS, &programs, &[Substitute]), @r"
    flux = a; flux += u; v = flux;
        substitute: `flux` is kept: 2 statements write it
    flux = a * u; u = 0; v = flux;
        substitute: `flux` is kept: `u` changes before it is read
    flux = a * n; n = 0; v = flux;
        substitute: `flux` is kept: `n` changes before it is read
    flux = u[x+1]; u = flux;
        substitute: `flux` is kept: a reader overwrites `u[x+1]`
    for t { v = flux; flux = a * t; }
        substitute: `flux` is kept: it is read before its definition, or in another block
    for t { flux = flux + a; v = flux; }
        substitute: `flux` is kept: its definition is not one plain assignment over a fixed box
    if n > 0 { flux = a; } v = flux;
        substitute: `flux` is kept: it is read before its definition, or in another block
    on x in 0..n { flux = a; v = flux[x+1]; }
        domains: a range of `x` is not merged: only the run knows it
        substitute: `flux` is kept: its definition is not one plain assignment over a fixed box
    boundary flux: periodic; flux = a * u; v = flux[x+1];
        substitute: `flux` is kept: it is read through a boundary rule
    ");
}

#[test]
fn a_field_that_the_caller_sees_is_kept() {
    let text = "grid x; a, u, v: Function; v = a * u; u = v;";
    assert_eq!(compile(text, &[Substitute]).to_string(), compile(text, &[]).to_string());
}
