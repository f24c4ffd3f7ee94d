//! Invocations in; underlined tokens, wording and fields out.

use gridlift_lang::Program;
use proc_macro2::{Delimiter, Group, TokenStream};
use quote::quote;

use crate::excerpt::Excerpt;
use crate::expand;

fn tokens(text: &str) -> TokenStream {
    text.parse().unwrap()
}

/// The underlined text and the message.
fn refusal(invocation: &str) -> (String, String) {
    let error = expand(tokens(invocation)).unwrap_err();
    (error.span().source_text().unwrap_or_default(), error.to_string())
}

/// The arguments struct from its name on, without spaces, docs and paths.
fn arguments(program: &str) -> String {
    let code = expand(tokens(&format!("struct A; {program}"))).unwrap().to_string();
    let code = &code[code.find("struct AArgs").unwrap()..];
    let fields = code[..code.find('}').unwrap()].split("# [doc = ");
    let undocumented = fields.map(|part| part.rsplit_once("\"]").map_or(part, |parts| parts.1));
    undocumented.collect::<String>().replace(' ', "").replace("::gridlift::", "").replace("r#", "")
}

#[test]
fn mistakes_are_underlined_and_worded_as_in_a_file() {
    let programs = [
        ("grid x; f, speed: Function;\n    f = 2 * sped;", "sped"),
        ("grid x; p: Function; v: Function(staggered = [x]);\n\n p = 2 * v;", "v"),
        ("grid x; é: Function; /* ü */ é = é ** 2;", "**"),
        ("grid x; f: Function; f = 1.0f32;", "1.0f32"),
        ("grid x; f: Function; f = 1 # 2;", "#"),
        ("grid x; u: TimeFunction; for t { u[t+1] = u[t+2] + 1; }", "u"),
    ];
    for (program, culprit) in programs {
        let mistake = match Program::parse("file", program) {
            Ok(parsed) => parsed.discretize(&[]).unwrap_err(),
            Err(error) => error.diagnostic,
        };
        let (underlined, message) = refusal(&format!("struct A; {program}"));
        assert_eq!(underlined, program[mistake.span.start as usize..mistake.span.end as usize]);
        assert!(underlined.starts_with(culprit), "{underlined}");
        assert_eq!(
            message.split("\nhelp: ").collect::<Vec<_>>(),
            [Some(mistake.message), mistake.help].iter().flatten().collect::<Vec<_>>()
        );
    }
}

#[test]
fn the_rust_around_the_program_is_checked() {
    let (underlined, message) = refusal("grid x;");
    assert!(underlined == "grid" && message.starts_with("name the operator first"), "{message}");
    let (underlined, message) = refusal(r#"struct A = "a.stencil"; grid x;"#);
    assert!(underlined == "grid" && message.starts_with("the file is the whole program"), "{message}");
    let (underlined, message) = refusal(r#"struct A = "absent.stencil";"#);
    assert!(underlined == r#""absent.stencil""# && message.contains("Cargo.toml"), "{message}");
    let (underlined, message) = refusal("struct A; a, self: Scalar;");
    assert!(underlined == "self" && message.starts_with("`self` cannot name a field"), "{message}");
}

#[test]
fn files_are_included_and_their_mistakes_quoted() {
    let directory = tempfile::tempdir().unwrap();
    let [main, rules] = ["main.stencil", "rules.stencil"].map(|name| directory.path().join(name));
    std::fs::write(&main, "grid x; f: Function; use \"rules.stencil\";").unwrap();
    std::fs::write(&rules, "f = 1;").unwrap();
    let invocations = [format!("struct A = {main:?};"), format!("struct A; use {main:?};")];
    for invocation in &invocations {
        let code = expand(tokens(invocation)).unwrap().to_string();
        assert!(
            [&main, &rules].iter().all(|path| code.contains(&format!("include_str ! ({path:?})"))),
            "{code}"
        );
    }

    std::fs::write(&main, "grid x; f: Function;\nf = g;").unwrap();
    for invocation in &invocations {
        let (underlined, message) = refusal(invocation);
        assert_eq!(underlined, format!("{main:?}"));
        assert!(message.contains("main.stencil:2:5") && message.contains("2 | f = g;"), "{message}");
    }
}

#[test]
fn the_text_keeps_its_layout() {
    let excerpt = Excerpt::new(tokens("\n\n  grid x; // one\n  /// two\n\ton x in 1..x.len { f+=-1e-3; }"));
    assert_eq!((excerpt.first_line, &*excerpt.text), (3, "  grid x;\n\n on x in 1..x.len { f+=-1e-3; }"));
}

#[test]
fn tokens_from_another_macro_keep_their_meaning() {
    let sum = Group::new(Delimiter::None, quote!(a + 1));
    assert_eq!(Excerpt::new(quote!(f += 2 * #sum;)).text, " f += 2 * ( a + 1 ) ;");
}

#[test]
fn each_declaration_is_borrowed_as_it_is_used() {
    let program =
        "grid x; axis k; u: TimeFunction; old: TimeFunction(save); type, g: Function; w: Function(local);
        p: SparseTimeFunction; m: Index(axes = [k]); a, b: Scalar;
        for t { w = type * old; u[t+1] = a * dt * w; g += u; sample p = u; b += 1; }";
    let expected = "structAArgs<'a,T:Real=f32>{u:&'amutTimeFunction<T>,old:&'aTimeFunction<T>,type:&'aFunction<T>,\
        g:&'amutFunction<T>,p:&'amutSparseTimeFunction<T>,m:&'aIndex,a:f64,b:&'amutf64,dt:f64,";
    assert_eq!(arguments(program), expected);
    let expected = "structAArgs<'a,T:Real=f32>{v:&'amut[Function<T>;2],s:&'a[Function<T>;3],";
    assert_eq!(arguments("grid x, y; v: VectorFunction; s: TensorFunction; v_y = 1;"), expected);
    assert_eq!(arguments("a: Scalar; a = 1;"), "structAArgs<'a>{a:&'amutf64,");
}
