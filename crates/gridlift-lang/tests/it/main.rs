//! Text in, text out: programs and what they lower to, or how they are refused.

mod builder;
mod docs;
mod errors;
mod files;
mod limits;
mod lowering;
mod transform;
mod vectors;
mod weights;

use gridlift_lang::ir::Equations;
use gridlift_lang::{Error, Program};

fn try_equations(text: &str) -> Result<Equations, Error> {
    let program = Program::parse("test.stencil", text)?;
    program.discretize(&[]).map_err(|diagnostic| program.error(diagnostic))
}

fn equations(text: &str) -> Equations {
    try_equations(text).unwrap()
}

/// The lowered program without its declarations.
fn statements(text: &str) -> String {
    let equations = equations(text);
    let declarations = Equations { before: vec![], time_loop: None, after: vec![], ..equations.clone() };
    equations.to_string().split_off(declarations.to_string().len())
}

/// For each mistake after `declarations`: what is underlined, the message and the fix.
fn refusals(declarations: &str, mistakes: &[&str]) -> String {
    let describe = |mistake: &&str| {
        let text = format!("{declarations} {mistake}");
        let Err(Error { diagnostic, .. }) = try_equations(&text) else { panic!("accepted: {mistake}") };
        let underlined = &text[diagnostic.span.start as usize..diagnostic.span.end as usize];
        let help = diagnostic.help.map_or_default(|help| format!("\n    help: {help}"));
        format!("{underlined}: {}{help}\n", diagnostic.message)
    };
    mistakes.iter().map(describe).collect()
}
