//! These run on the test harness's own small stack.

use crate::try_equations;

fn outcome(text: &str) -> String {
    match try_equations(&format!("grid x; f: Function; {text}")) {
        Ok(equations) => format!("accepted in {} lines", equations.to_string().lines().count()),
        Err(error) => error.diagnostic.message,
    }
}

const ACCEPTED: &str = "accepted in 3 lines";
const TOO_DEEP: &str = "this expression is more than 2000 operations deep";

/// `count` rules, each made by `body` from the name of the one before.
fn tower(count: usize, body: impl Fn(&str) -> String) -> String {
    let rules = (1..=count).map(|n| format!("let r{n}(a) = {};", body(&format!("r{}", n - 1))));
    format!("let r0(a) = a + 1; {} f = r{count}(f);", rules.collect::<String>())
}

#[test]
fn nesting_stops_at_200() {
    let nested =
        |open: &str, close: &str, n: usize| outcome(&format!("f = {}f{};", open.repeat(n), close.repeat(n)));
    assert_eq!(nested("-(1 + 2 * ", ")", 200), ACCEPTED);
    assert_eq!(nested("(", ")", 201), "brackets are nested more than 200 deep");
    assert_eq!(nested("f[x = ", "]", 30_000), "brackets are nested more than 200 deep");
    assert_eq!(nested("-", "", 30_000), "operators are nested more than 200 deep");
    assert_eq!(nested("2^", "", 30_000), "operators are nested more than 200 deep");
    assert_eq!(outcome(&("repeat 1 {".repeat(200) + &"}".repeat(200))), "accepted in 402 lines");
    assert_eq!(outcome(&"if 1 { } else ".repeat(30_000)), "blocks are nested more than 200 deep");
}

#[test]
fn depth_stops_at_2000() {
    let chain = |link: &str, n: usize| outcome(&format!("f = f{};", link.repeat(n)));
    assert_eq!(chain(" + f", 1_999), ACCEPTED);
    assert_eq!(chain(" + f", 2_000), TOO_DEEP);
    assert_eq!(chain(" + f", 50_000), TOO_DEEP);
    assert_eq!(chain("[x+1]", 1_990), ACCEPTED);
    assert_eq!(chain(".dx(weights = [2])", 1_990), TOO_DEEP);
    assert_eq!(outcome(&tower(1_990, |r| format!("{r}(a)"))), ACCEPTED);
    assert_eq!(outcome(&tower(5_000, |r| format!("{r}(a)"))), TOO_DEEP);
    assert_eq!(outcome(&tower(60, |r| format!("{r}({r}(a))"))), TOO_DEEP);
}

#[test]
fn shared_parts_are_expanded_and_printed_once() {
    assert_eq!(outcome(&tower(60, |r| format!("{r}(a) * {r}(a)"))), ACCEPTED);
    assert_eq!(outcome(&format!("f = f{};", ".dx2".repeat(40))), ACCEPTED);
}

#[test]
fn exponential_expansion_is_refused() {
    let too_large = "the program expands to more than 1000000 operations";
    assert_eq!(outcome(&tower(60, |r| format!("{r}(a + 1) * {r}(a + 2)"))), too_large);
    assert_eq!(outcome(&tower(60, |r| format!("{r}(a)[x = 2 * x] * {r}(a)[x = 2 * x + 1]"))), too_large);
    assert_eq!(outcome(&format!("f = f{};", "[x = x * x]".repeat(60))), "this index has more than 400 terms");
}

#[test]
fn a_text_stops_at_4_mib() {
    assert_eq!(outcome(&"f = 1;".repeat(1 << 20)), "`test.stencil` is longer than 4 MiB");
}
