//! Random programs on every back end, with every pass and schedule, against the interpreter.
//!
//! `GRIDLIFT_PROGRAMS` sets how many programs are tried, and `GRIDLIFT_SEED` the first seed. With
//! `-- --nocapture` each seed is printed before it runs, which finds the one behind a crash.

mod execute;
mod generator;
mod mesh;
mod mutants;
mod ranks;
mod setups;
mod streamed;
mod trial;

use std::collections::BTreeMap;

use execute::Case;
use generator::{Program, Size, generate};
use gridlift_cuda::Gpu;
use gridlift_emulator::Assembler;
use gridlift_engine::{Error, Pass};
use gridlift_kernel::Type;
use trial::{Reference, Trial, Verdict};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

/// How `trial` fails on `program`, if that is still a program.
fn symptom(program: &Program, trial: &Trial) -> Option<String> {
    let case = Case::new(program).ok()?;
    Reference::new(&case).and_then(|reference| trial.judge(&reference)).err()
}

/// Drops lines from a program for as long as it still `fails`.
fn shrink(mut program: Program, fails: impl Fn(&Program) -> bool) -> Program {
    // Skipping what was tried keeps a round linear; the last round tries everything.
    let mut tried = 0;
    loop {
        let found = program.smaller().enumerate().skip(tried).find(|(_, smaller)| fails(smaller));
        match found {
            Some(found) => (tried, program) = found,
            None if tried > 0 => tried = 0,
            None => return program,
        }
    }
}

#[test]
fn each_program_agrees_in_one_drawn_setup() {
    Gpu::real_or_emulated();
    let size = |seed| match seed % 250 {
        249 => Size::Large,
        rest if rest % 10 == 0 => Size::Small,
        _ => Size::Tiny,
    };
    try_programs(200, size, setups::drawn);
}

#[test]
fn each_program_agrees_in_every_setup_on_cpus() {
    try_programs(24, |seed| if seed % 16 == 15 { Size::Large } else { Size::Small }, setups::on_cpus);
}

#[test]
fn each_program_agrees_in_every_setup_on_the_gpu() {
    let has_card = !Gpu::real_or_emulated().is_emulated();
    let size = |seed| if has_card && seed % 16 == 15 { Size::Large } else { Size::Small };
    try_programs(24, size, setups::on_the_gpu);
}

#[test]
fn ptxas_assembles_random_programs() {
    let Some(ptxas) = Assembler::find() else { return };
    let first = setting("GRIDLIFT_SEED", 0);
    for seed in first..first + setting("GRIDLIFT_PROGRAMS", 20) {
        let program = generate(seed, Size::Small);
        match Case::new(&program).unwrap().ptx(if seed % 2 == 0 { Type::F32 } else { Type::F64 }) {
            Ok(module) => ptxas.check(&program.to_string(), &module),
            Err(error) => assert!(matches!(error, Error::Program(_)), "{error}"),
        }
    }
}

/// The least that the trials show, or a report on the smallest program that fails one.
fn try_program(program: &Program, trials: &[Trial]) -> Result<Verdict, String> {
    let case = Case::new(program).map_err(|error| format!("{program}// it is refused: {error}"))?;
    let reference = Reference::new(&case);
    trials.iter().try_fold(Verdict::Agrees, |least, trial| {
        if let Ok(Ok(verdict)) = reference.as_ref().map(|reference| trial.judge(reference)) {
            return Ok(least.max(verdict));
        }
        let program = shrink(program.clone(), |smaller| symptom(smaller, trial).is_some());
        let cures = |&pass: &Pass| symptom(&program, &trial.without(pass)).is_none();
        let cures: Vec<_> = Pass::ALL.into_iter().filter(cures).map(Pass::name).collect();
        let symptom = symptom(&program, trial).unwrap_or_else(|| "it failed only once".into());
        Err(format!("{program}// {symptom}\n// disabling one of {cures:?} cures it"))
    })
}

fn try_programs(count: u64, size: impl Fn(u64) -> Size, trials: fn(&Program) -> Vec<Trial>) {
    let (first, count) = (setting("GRIDLIFT_SEED", 0), setting("GRIDLIFT_PROGRAMS", count));
    let (mut failed, mut verdicts) = (Vec::new(), BTreeMap::<_, u64>::new());
    for seed in first..first + count {
        println!("seed {seed}");
        let program = generate(seed, size(seed));
        match try_program(&program, &trials(&program)) {
            Ok(verdict) => *verdicts.entry(verdict).or_default() += 1,
            Err(report) => {
                println!("\n{report}\n");
                failed.push(seed);
            }
        }
    }
    println!("seeds {first}..{}: {verdicts:?}, and {} failed", first + count, failed.len());
    assert!(failed.is_empty(), "seeds {failed:?} fail; the shrunk programs are printed above");
    let without_numbers: u64 = verdicts.range(Verdict::SameError..).map(|(_, count)| count).sum();
    assert!(without_numbers <= 2 + count / 5, "too few programs were compared number by number");
}
