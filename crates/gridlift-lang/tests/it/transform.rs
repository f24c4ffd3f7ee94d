//! The transformations: what they write, that the interpreter gives the same bits, and what they refuse.

use gridlift_domain::Geometry;
use gridlift_lang::builder::{Builder, Type};
use gridlift_lang::transform::{Template, Transformed, Within};
use gridlift_lang::{Error, Program};
use gridlift_reference::{Interpreter, Precision, State};
use insta::assert_snapshot;

const FIELDS: &str = "grid x, y; a, b, f, g: Function; u: TimeFunction; s: Scalar; boundary a, b: edge;";

/// What the caller sees after three steps from uneven data.
fn results(program: &Program) -> Vec<(String, Vec<u64>)> {
    let equations = program.discretize(&[]).unwrap();
    let rank = equations.rank();
    let lengths = (7..).take(equations.axes.len()).collect();
    let geometry = Geometry { lengths, spacing: vec![0.5; rank], origin: vec![0.25; rank] };
    let mut state = State { dt: 0.125, ..State::zeros(&equations, &geometry).unwrap() };
    let visible = || equations.fields.iter().enumerate().filter(|(_, field)| !field.local);
    let mut noise = (1..).map(|n| f64::from(n).sin() + 1.5);
    for (id, _) in visible() {
        state.levels[id].iter_mut().flatten().zip(&mut noise).for_each(|(entry, value)| *entry = value);
    }
    let interpreter = Interpreter { equations: &equations, geometry: &geometry, precision: Precision::F64 };
    interpreter.before(&mut state, 0).unwrap();
    (0..3).for_each(|step| interpreter.step(&mut state, step).unwrap());
    interpreter.after(&mut state, 3).unwrap();
    let bits = |id: usize| state.levels[id].iter().flatten().map(|entry| entry.to_bits()).collect();
    visible().map(|(id, field)| (field.name.clone(), bits(id))).collect()
}

/// The transformed program without [`FIELDS`], once it has given the same results; or the refusal.
fn outcome(text: &str, transform: impl Fn(&Program) -> Result<Transformed, Error>) -> String {
    let program = Program::parse("test", &format!("{FIELDS} {text}")).unwrap();
    match transform(&program) {
        Ok(Transformed { program: new, .. }) => {
            let shown = new.to_string();
            assert!(results(&new) == results(&program), "{shown}");
            assert!(results(&Program::parse("printed", &shown).unwrap()) == results(&program), "{shown}");
            shown.replacen(&Program::parse("fields", FIELDS).unwrap().to_string(), "", 1)
        }
        Err(Error { diagnostic, sources }) => {
            let span = diagnostic.span;
            let underlined = &sources[span.source as usize].text[span.start as usize..span.end as usize];
            format!("refused at `{underlined}`: {}\n", diagnostic.message)
        }
    }
}

fn extract(text: &str, template: Template, within: Within) -> String {
    outcome(text, |program| program.extract_rule("r", &template, within))
}

fn precompute(text: &str, template: &str) -> String {
    outcome(text, |program| program.precompute("p", &Template::new(template), Within::All))
}

fn inline(text: &str, within: Within) -> String {
    outcome(&format!("w: Function(local); {text}"), |program| program.inline("w", within))
}

#[test]
fn parameters_become_arguments_and_wildcards_tell_rules_apart() {
    let template = Template::new("sin(w) * e.dx").parameters(["e"]).wildcards(["w"]);
    let text = "f = sin(a) * u.dx + b.dx * sin(a); g = sin(b) * (sin(a) * b.dx).dx;";
    let text = format!("for t {{ {text} u[t+1] = f; }}");
    assert_snapshot!(extract(&text, template, Within::All), @r"
    let r(e) = sin(a) * e.dx;
    let r_1(e) = sin(b) * e.dx;
    for t {
        f = r(u) + r(b);
        g = r_1(r(b));
        u[t + 1] = f;
    }
    ");
}

#[test]
fn a_variable_matches_one_thing_throughout() {
    let template = Template::new("e[x+1] - e").parameters(["e"]);
    assert_snapshot!(extract("f = (a[x+1] - a) * (a[x+1] - b) * (b[y+1] - b);", template, Within::All), @r"
    let r(e) = e[x + 1] - e;
    f = r(a) * (a[x + 1] - b) * (b[y + 1] - b);
    ");
}

#[test]
fn matches_are_found_inside_and_across_rules() {
    let text =
        "let c = cos(a); let damped(e) = e * exp(-b); let other = a + b; f = damped(c) + c * b + other;";
    assert_snapshot!(extract(text, Template::new("exp(-b)"), Within::All), @r"
    let c = cos(a);
    let damped(e) = e * exp(-b);
    let other = a + b;
    let r = exp(-b);
    f = c * r + c * b + other;
    ");
    assert_snapshot!(extract(text, Template::new("cos(a) * b"), Within::All), @r"
    let c = cos(a);
    let damped(e) = e * exp(-b);
    let other = a + b;
    let r = cos(a) * b;
    f = damped(c) + r + other;
    ");
}

#[test]
fn only_the_chosen_statements_change() {
    let text = "f = a * b; on interior { g = a * b; f[x+1] += a * b; }";
    assert_snapshot!(extract(text, Template::new("a * b"), Within::Writing(&["f"])), @r"
    let r = a * b;
    f = r;
    on interior {
        g = a * b;
        f[x + 1] += r;
    }
    ");
    assert_snapshot!(extract(text, Template::new("a * b"), Within::Numbered(&[1])), @r"
    let r = a * b;
    f = a * b;
    on interior {
        g = r;
        f[x + 1] += a * b;
    }
    ");
}

#[test]
fn new_names_skip_those_in_use_and_are_the_same_each_time() {
    let text = format!("{FIELDS} let r = 1; let h(r_2) = r_2; f = sin(b) + sin(a) + sin(b);");
    let (program, template) =
        (Program::parse("test", &text).unwrap(), Template::new("sin(w)").wildcards(["w"]));
    for _ in 0..2 {
        assert_eq!(program.extract_rule("r", &template, Within::All).unwrap().names, ["r_1", "r_3"]);
    }
    assert_eq!(program.extract_rule("cos", &template, Within::All).unwrap().names, ["cos_1", "cos_2"]);
}

#[test]
fn a_bad_template_or_choice_is_refused() {
    let refusals = [
        (Template::new("w * e").parameters(["e"]).wildcards(["w"]), Within::All),
        (Template::new("sin(a)"), Within::All),
        (Template::new("a * b").parameters(["b"]), Within::All),
        (Template::new("a * e").parameters(["e", "h"]), Within::All),
        (Template::new("a * e").parameters(["e"]).wildcards(["e"]), Within::All),
        (Template::new("e").parameters(["e"]), Within::All),
        (Template::new("a * * b"), Within::All),
        (Template::new("a; f = b"), Within::All),
        (Template::new("a * b"), Within::Writing(&["g"])),
        (Template::new("a * b"), Within::Numbered(&[1])),
    ];
    let refusals = refusals.map(|(template, within)| extract("f = a * b;", template, within));
    assert_snapshot!(refusals.concat(), @r"
    refused at `a * b`: this match is ambiguous: `w` could be `a` or `b`
    refused at ``: the chosen statements have no match of `sin(a)`
    refused at `a * b`: the template's variable `b` is a name in the program
    refused at `a * e`: the template's variable `h` is not in the template
    refused at `a * e`: the template's variable `e` is listed twice
    refused at `e`: the template's variable `e` would match everything
    refused at `*`: expected an expression, found `*`
    refused at ``: the template is not one expression
    refused at ``: no statement writes `g`
    refused at ``: there is no statement 1: the program has 1
    ");
}

#[test]
fn rules_that_double_at_each_level_are_searched_once_or_refused() {
    let rules: String = (1..=40).map(|n| format!("let d{n} = d{0} + d{0};", n - 1)).collect();
    let text = format!("let d0 = a * b; {rules} f = d40 + sin(a);");
    assert!(extract(&text, Template::new("sin(a)"), Within::All).ends_with("f = d40 + r;\n"));
    assert!(extract(&text, Template::new("a * b"), Within::All).contains("too many operations"));
}

#[test]
fn what_no_step_changes_is_precomputed_before_the_loop() {
    assert_snapshot!(precompute("for t { u[t+1] = (sin(a) * u).dx; }", "sin(a)"), @r"
    p: Function(local);
    boundary p: x = edge, y = edge;
    p = sin(a);
    for t {
        u[t + 1] = (p * u).dx;
    }
    ");
}

#[test]
fn what_a_step_changes_is_precomputed_inside_it() {
    let text = "for t { on interior { u[t+1] = (a * u.dx).dx; } }";
    assert_snapshot!(precompute(text, "a * u.dx"), @r"
    p: Function(local);
    boundary p: x = edge, y = edge;
    for t {
        p = a * u.dx;
        on interior {
            u[t + 1] = p.dx;
        }
    }
    ");
}

#[test]
fn a_precomputed_field_has_the_axes_and_position_of_its_value() {
    let text = "v, w: Function(staggered = [y]); v = exp(w) * cos(x.coord);";
    assert_snapshot!(precompute(text, "exp(w)") + &precompute(text, "cos(x.coord)"), @r"
    v, w: Function(staggered = [y]);
    p: Function(local, staggered = [y]);
    p = exp(w);
    v = p * cos(x.coord);
    v, w: Function(staggered = [y]);
    p: Function(local, axes = [x]);
    p = cos(x.coord);
    v = exp(w) * p;
    ");
}

#[test]
fn a_read_that_a_block_keeps_inside_the_grid_stays_in_that_block() {
    assert_snapshot!(precompute("c: Function; on interior { f = exp(c[x+1]); }", "exp(c[x+1])"), @r"
    c: Function;
    p: Function(local);
    on interior {
        p = exp(c[x + 1]);
        f = p;
    }
    ");
}

#[test]
fn precomputing_is_refused_where_the_field_would_hold_other_values() {
    let refusals = [
        precompute("for t { u[t+1] = (a * u).dx; }", "a * u"),
        precompute("f = (a * x)[x+1];", "a * x"),
        precompute("g = exp(f); f = 0; g += exp(f);", "exp(f)"),
        precompute("for t { u[t+1] = exp(u)[t-1]; }", "exp(u)"),
        precompute("v: Function(staggered = [x]); v = sin(x.coord);", "sin(x.coord)"),
        precompute("g = sum(a); on interior { f = sum(a); }", "sum(a)"),
    ];
    assert_snapshot!(refusals.concat(), @r"
    refused at `a * u`: `p` may be read here outside the range of `x` where it is assigned
    refused at `a * x`: `p` may be read here outside the range of `x` where it is assigned
    refused at `exp(f)`: `p` depends on `f`, which changes before this read
    refused at `exp(u)`: here, `p` and its expression would not give the same value
    refused at `sin(x.coord)`: `p` sits on the nodes along `x`, but is read between the nodes
    refused at `sum(a)`: `p` holds a reduction, which would cover other ranges here
    ");
}

#[test]
fn an_inlined_field_loses_its_storage() {
    assert_snapshot!(inline("w = a * b; on interior { f = w.dx; } s = sum(w);", Within::All), @r"
    let w_rule = a * b;
    on interior {
        f = w_rule.dx;
    }
    s = sum(w_rule);
    ");
}

#[test]
fn a_field_that_is_still_read_or_seen_keeps_its_assignment() {
    assert_snapshot!(inline("w = a * b; f = w; g = w[x+1];", Within::Writing(&["f"])), @r"
    w: Function(local);
    let w_rule = a * b;
    w = a * b;
    f = w_rule;
    g = w[x + 1];
    ");
    assert_snapshot!(outcome("f = a * b; g = f + 1;", |program| program.inline("f", Within::All)), @r"
    let f_rule = a * b;
    f = a * b;
    g = f_rule + 1;
    ");
}

#[test]
fn inlining_sees_through_sweeps_levels_and_matching_boundaries() {
    for text in [
        "for x in 1..x.len { w = f[x-1] * a; f = w + 1; }",
        "for t { w = a * u; u[t+1] = w; u[t+1] += w; }",
        "boundary w: edge; w = a / b; for t { u[t+1] = w.laplace * u; }",
        "on x in 1..5 { w = a; } on x in 2..4 { f = w[x-1] + w[x+1]; }",
    ] {
        assert!(inline(text, Within::All).starts_with("let w_rule = "), "{}", inline(text, Within::All));
    }
}

#[test]
fn inlining_is_refused_where_the_rule_would_give_other_values() {
    let refusals = [
        "w = a; w += b; f = w;",
        "w += a; f = w;",
        "f = w;",
        "w = a;",
        "w = w + a; f = w;",
        "w = f; f = 0; g = w;",
        "w = a * s; repeat 2 { f += w; s += 1; }",
        "w = a * t; for t { u[t+1] = w; }",
        "for t { u[t+1] = w; w = a * u; }",
        "if s > 2 { w = a; } f = w;",
        "on interior { w = a; } f = w;",
        "w = a; f = w[x+1];",
        "boundary w: edge; w = a[x+1]; f = w[x-1];",
        "for x in 0..x.len { w = a; on x in 0..x.len - 1 { f = w[x+1]; } }",
        "w = sum(a, y); on y in 0..3 { f = w; }",
    ];
    assert_snapshot!(refusals.map(|text| format!("{text}\n    {}", inline(text, Within::All))).concat(), @r"
    w = a; w += b; f = w;
        refused at `w += b`: 2 statements write `w`
    w += a; f = w;
        refused at `w += a`: this is not a plain assignment to `w`
    f = w;
        refused at ``: no statement writes `w`
    w = a;
        refused at ``: the chosen statements have no read of `w`
    w = w + a; f = w;
        refused at `w + a`: `w` is defined by itself
    w = f; f = 0; g = w;
        refused at `w`: `w` depends on `f`, which changes before this read
    w = a * s; repeat 2 { f += w; s += 1; }
        refused at `w`: `w` depends on `s`, which changes before this read
    w = a * t; for t { u[t+1] = w; }
        refused at `w`: `w` depends on `t`, which changes before this read
    for t { u[t+1] = w; w = a * u; }
        refused at `w`: `w` is read here before it is assigned
    if s > 2 { w = a; } f = w;
        refused at `w`: `w` is read here, outside the block that assigns it
    on interior { w = a; } f = w;
        refused at `w`: `w` may be read here outside the range of `x` where it is assigned
    w = a; f = w[x+1];
        refused at `w`: `w` may be read here outside the range of `x` where it is assigned
    boundary w: edge; w = a[x+1]; f = w[x-1];
        refused at `w`: `w` may be read here outside the range of `x` where it is assigned
    for x in 0..x.len { w = a; on x in 0..x.len - 1 { f = w[x+1]; } }
        refused at `w`: `w` may be read here outside the range of `x` where it is assigned
    w = sum(a, y); on y in 0..3 { f = w; }
        refused at `w`: `w` holds a reduction, which would cover other ranges here
    ");
}

#[test]
fn the_arguments_of_reductions_become_rules() {
    let text = "s = sum(a * b) / maximum(abs(f)); on interior { g = sum(a * b, y); }";
    assert_snapshot!(outcome(text, |program| program.extract_reduction_arguments("term", Within::All)), @r"
    let term = a * b;
    let term_1 = abs(f);
    s = sum(term) / maximum(term_1);
    on interior {
        g = sum(term, y);
    }
    ");
    let refusal = outcome("f = a;", |program| program.extract_reduction_arguments("term", Within::All));
    assert_snapshot!(refusal, @r"
    refused at ``: the chosen statements have no reduction
    ");
}

#[test]
fn a_builder_makes_templates_too() {
    let b = Builder::new("built");
    let [x] = b.grid(["x"]);
    let [f, g] = b.declare_all(["f", "g"], Type::FUNCTION);
    b.assign(f, f.d(x).pow(2) + g.pow(2));
    let template = Template::from(b.named("e").pow(2)).parameters(["e"]);
    let done = b.build().unwrap().extract_rule("square", &template, Within::All).unwrap();
    assert!(done.program.to_string().ends_with("let square(e) = e^2;\nf = square(f.dx) + square(g);\n"));
}
