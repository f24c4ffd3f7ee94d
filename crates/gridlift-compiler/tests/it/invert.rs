//! Quotients with one divisor share one division.

use gridlift_compiler::Pass::{Factorize, Fuse, Invert};
use insta::assert_snapshot;

use crate::compile;

const FIELDS: &str = "grid x; a, b, d, f, g, h: Function;";

#[test]
fn a_divisor_is_inverted_once_even_if_its_weights_differ() {
    let text = format!("{FIELDS} f = a / d; g = b / (2 * d); h = a / b;");
    assert_snapshot!(compile(&text, &[Fuse, Factorize, Invert]), @r"
    before:
        for x in 0..20:
            f = a * (1 / d)
            g = 0.5 * (b * (1 / d))
            h = a / b
    note: fuse: `g` joins `f`
    note: fuse: `h` joins `g`
    ");
}

#[test]
fn a_quotient_that_is_rounded_or_compared_stays() {
    for rough in ["floor(b / d)", "select(b / d == 1, 1, 2)"] {
        let text = format!("{FIELDS} f = a / d; g = {rough};");
        assert_eq!(compile(&text, &[Fuse, Invert]).to_string(), compile(&text, &[Fuse]).to_string());
    }
}

#[test]
fn dividing_by_a_reciprocal_multiplies() {
    assert_snapshot!(compile(&format!("{FIELDS} f = a / (2 / d);"), &[Factorize]), @r"
    before:
        for x in 0..20:
            f = 0.5 * (a * d)
    ");
}
