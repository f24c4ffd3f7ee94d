//! Damaged programs are refused with a message, or run without a panic or a stray access.
//!
//! `GRIDLIFT_MUTATIONS` sets how many are tried, and `GRIDLIFT_SEED` the first seed.

use fastrand::Rng;
use gridlift_engine::Backend;
use gridlift_kernel::Type;

use crate::execute::Case;
use crate::generator::{Line, Program, Size, generate};
use crate::setting;
use crate::setups::plain;
use crate::trial::{Reference, Trial};

const NUMBERS: &str = "0 1 2 -1 0.5 33 49 64 1e3 1e19 1e308 1e-320 1e999 2147483647 2147483648 4294967296 \
    9007199254740993 4611686018427387904 9223372036854775807 -9223372036854775807 9223372036854775808";
const ODDITIES: &str = "( ) [ ] { } , ; : . .. ..= = += /= ** ^ ! && \" \"a\" /* */ // # é 𝑥 \0 \u{feff} \r \t 1. .5 0x1 \
    1e+ 1_ use grid axis const let boundary region for on if else repeat until solve inject sample rev in t dt pi \
    interior len h coord dx dx2 laplace half side order weights Index Scalar space_order identity";

/// Words and numbers, and each other character by itself.
fn tokens(text: &str) -> Vec<&str> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let pieces = text.split_inclusive(|letter| !is_in_word(letter));
    let cut =
        pieces.flat_map(|it| <[_; 2]>::from(it.split_at(it.find(|letter| !is_in_word(letter)).unwrap_or(0))));
    cut.filter(|token| !token.is_empty()).collect()
}

fn mutate(text: &str, rng: &mut Rng) -> String {
    let mut tokens = tokens(text);
    let class = |token: &str| {
        token.chars().next().map(|it| (it.is_numeric(), it.is_alphabetic(), "+-*/%^<>".contains(it)))
    };
    for _ in 0..[1, 1, 1, 2, 4][rng.usize(..5)] {
        let places: Vec<_> = (0..tokens.len()).filter(|&at| !tokens[at].trim().is_empty()).collect();
        let Some(&at) = rng.choice(&places) else { break };
        let like = |token| {
            places.iter().copied().filter(|&at| class(tokens[at]) == class(token)).collect::<Vec<_>>()
        };
        let span = at..tokens.len().min(at + rng.usize(1..12));
        let mut one_of = |list: &'static str| rng.choice(list.split(' ').collect::<Vec<_>>()).unwrap();
        let (number, oddity) = (one_of(NUMBERS), one_of(ODDITIES));
        match rng.u8(..12) {
            0..3 => rng.choice(like("0")).into_iter().for_each(|at| tokens[at] = number),
            3..6 => tokens[at] = tokens[rng.choice(like(tokens[at])).unwrap()],
            6 => tokens[at] = oddity,
            7 => tokens.insert(at, oddity),
            8 => _ = tokens.drain(span),
            9 => {
                let (copy, to) = (tokens[span].to_vec(), rng.usize(..tokens.len()));
                tokens.splice(to..to, copy);
            }
            10 => tokens[at] = number,
            _ => tokens.truncate(at),
        }
    }
    tokens.concat()
}

/// Whether the front end accepts `text`. Its messages must print, and what it parses must print as itself.
fn is_accepted(text: &str) -> bool {
    let parse = |text: &str| gridlift_lang::Program::parse("mutant", text);
    let accepted = parse(text).and_then(|program| {
        let printed = program.to_string();
        assert_eq!(parse(&printed).unwrap().to_string(), printed);
        program.discretize(&[]).map_err(|diagnostic| program.error(diagnostic))
    });
    accepted.inspect_err(|error| assert!(error.to_string().starts_with("error: "))).is_ok()
}

#[test]
fn damaged_programs_are_refused_or_run() {
    let (first, count) = (setting("GRIDLIFT_SEED", 0), setting("GRIDLIFT_MUTATIONS", 600));
    let (mut accepted, mut differ, mut failed) = (0, 0, Vec::new());
    for seed in first..first + count {
        println!("seed {seed}");
        let original = generate(seed, Size::Tiny);
        let whole = original.to_string();
        let text = mutate(whole.split_once('\n').unwrap().1, &mut Rng::with_seed(!seed));
        let Ok(is_accepted) = std::panic::catch_unwind(|| is_accepted(&text)) else {
            println!("\n// seed {seed}\n{text}// the front end panics\n");
            failed.push(seed);
            continue;
        };
        accepted += u64::from(is_accepted);
        // A count that has changed may keep it running for years.
        let changes_count = |line: &str| {
            (line.contains("repeat") || line.contains("two =") || line.contains("n ="))
                && !whole.contains(line)
        };
        let program =
            Program { lines: text.lines().map(|line| Line::Plain(line.into())).collect(), ..original };
        let Some(case) = Case::new(&program).ok().filter(|_| !text.lines().any(changes_count)) else {
            continue;
        };
        let trial = Trial::of(plain(Backend::Auto, Type::F64));
        let Err(symptom) = Reference::new(&case).and_then(|reference| trial.judge(&reference)) else {
            continue;
        };
        println!("\n{program}// {symptom}\n");
        // Damage such as `cos(1e19 * x)` can leave nothing but rounding, which no nudge of the inputs shows.
        if symptom.contains("counted through its levels") { differ += 1 } else { failed.push(seed) }
    }
    println!(
        "seeds {first}..{}: {accepted} were accepted, {differ} gave other numbers, and {} failed",
        first + count,
        failed.len()
    );
    assert!(failed.is_empty(), "seeds {failed:?} fail; the programs are printed above");
    assert!(differ <= 1 + accepted / 100, "too many give other numbers than the interpreter");
    assert!((count / 20..=count / 2 + 1).contains(&accepted), "the damage is too light or too heavy");
}
