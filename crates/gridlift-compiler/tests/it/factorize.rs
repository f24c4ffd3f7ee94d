//! Each weight is multiplied by once.

use gridlift_compiler::Pass::{Copies, Factorize};
use insta::assert_snapshot;

use crate::{ACOUSTIC, compile, saving};

const FIELDS: &str = "grid x, y; f, g: Function; w: Scalar; boundary f: edge;";

#[test]
fn points_with_one_weight_are_added_first() {
    assert_snapshot!(compile(&format!("{FIELDS} const space_order = 4; g = f.laplace;"), &[Factorize]), @r"
    before:
        for x in 0..20, y in 0..20:
            g = 1.3333333333333333 / x.h^2 * (f[x-1] + f[x+1] + f[y-1] + f[y+1]) - 0.08333333333333333 / x.h^2 * (f[x-2] + f[x+2] + f[y-2] + f[y+2]) - 5 / x.h^2 * f
    ");
}

#[test]
fn opposite_weights_become_a_difference() {
    assert_snapshot!(compile(&format!("{FIELDS} const space_order = 4; g = w * f.dx;"), &[Factorize]), @r"
    before:
        for x in 0..20, y in 0..20:
            g = 0.08333333333333333 * w / x.h * (f[x-2] - f[x+2]) + 0.6666666666666666 * w / x.h * (f[x+1] - f[x-1])
    ");
}

#[test]
fn acoustic_keeps_a_multiplication_for_each_distance() {
    let text = format!("grid x, y, z; const space_order = 8; {ACOUSTIC}");
    assert_eq!(saving(&text, &[Copies], Factorize, |cost| cost.multiplies), [29, 12]);
    assert_eq!(saving(&text, &[Copies], Factorize, |cost| cost.divisions), [8, 3]);
    assert_eq!(saving(&text, &[Copies], Factorize, |cost| cost.operations), [47, 35]);
}

#[test]
fn a_small_change_is_not_folded_into_the_weight_of_what_it_changes() {
    assert_snapshot!(compile(&format!("{FIELDS} g = f + w * f.dx2;"), &[Factorize]), @r"
    before:
        for x in 0..20, y in 0..20:
            g = w / x.h^2 * (f[x-1] + f[x+1]) - 2 * w / x.h^2 * f + f
    ");
}

#[test]
fn what_a_last_bit_could_decide_stays_as_written() {
    for value in ["floor(w * f + w * f[x+1])", "(w * f + w * f[x+1]) % 3", "w * f + w * f[x+1] < 1"] {
        let text = format!("{FIELDS} g = {value};");
        assert_eq!(compile(&text, &[Factorize]).to_string(), compile(&text, &[]).to_string());
    }
}
