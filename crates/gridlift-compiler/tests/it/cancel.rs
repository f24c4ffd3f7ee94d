//! A numerator loses what it shares with its divisor.

use gridlift_compiler::Pass::{Cancel, Copies, Factorize, Fuse};
use insta::assert_snapshot;

use crate::{ACOUSTIC, compile, saving};

const FIELDS: &str = "grid x; a, b, f, u, v, g: Function;";

#[test]
fn a_whole_multiple_of_the_divisor_comes_out() {
    let compiled =
        compile(&format!("{FIELDS} g = (a * u + b * (2 * u - v) + f) / (a + b);"), &[Cancel, Factorize]);
    assert_snapshot!(compiled, @r"
    before:
        for x in 0..20:
            g = u + (b * (u - v) + f) / (a + b)
    note: cancel: `g` loses a product
    ");
}

#[test]
fn damped_waves_save_three_operations() {
    let text = format!("grid x, y, z; const space_order = 8; {ACOUSTIC}");
    assert_eq!(saving(&text, &[Copies, Factorize], Cancel, |cost| cost.operations), [35, 32]);
}

#[test]
fn a_quotient_stays_if_its_parts_could_then_cancel() {
    for value in ["(a * u + b * v) / (a + b)", "a * u / (a + b)", "floor((a * u + 2 * b * u) / (a + b))"] {
        assert_eq!(compile(&format!("{FIELDS} g = {value};"), &[Cancel]).notes(), "", "{value}");
    }
}

#[test]
fn other_statements_share_the_new_quotient_unless_they_round_it() {
    let text = format!("{FIELDS} h, k: Function; let q = (a * u + b * (2 * u - v) + f) / (a + b);");
    let compiled = compile(&format!("{text} g = q; h = 3 * q; k = floor(q);"), &[Fuse, Cancel, Factorize]);
    assert_snapshot!(compiled, @r"
    before:
        for x in 0..20:
            g = u + (b * (u - v) + f) / (a + b)
            h = 3 * (u + (b * (u - v) + f) / (a + b))
            k = floor((a * u + b * (2 * u - v) + f) / (a + b))
    note: fuse: `h` joins `g`
    note: fuse: `k` joins `h`
    note: cancel: `g` loses a product
    ");
}
