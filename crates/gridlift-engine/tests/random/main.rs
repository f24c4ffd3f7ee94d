//! Random programs on every back end, with every pass and schedule, against the interpreter.
//!
//! `GRIDLIFT_PROGRAMS` sets how many programs are tried, and `GRIDLIFT_SEED` the first seed. With
//! `-- --nocapture` each seed is printed before it runs, which finds the one behind a crash.

mod execute;
mod expressions;
mod generator;
mod mesh;
mod physics;
mod program;
mod statements;
mod streamed;
mod trial;

use execute::Case;
use gridlift_cuda::Gpu;
use gridlift_emulator::Assembler;
use gridlift_engine::{Error, Pass};
use gridlift_kernel::Type;
use program::Program;
use trial::{Reference, Trial};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

/// How `trial` fails on `program`, if that is still a fair test.
fn symptom(program: &Program, trial: &Trial) -> Option<String> {
    let case = Case::new(program).ok()?;
    trial.judge(&case, &Reference::new(&case)?).err()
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
fn random_programs_agree_with_the_interpreter() {
    try_programs(|_| true, trial::trials);
}

#[test]
fn random_programs_agree_with_the_interpreter_on_the_gpu() {
    let is_emulated = Gpu::real_or_emulated().is_emulated();
    try_programs(|program| !(is_emulated && program.is_large), trial::gpu_trials);
}

#[test]
fn ptxas_assembles_random_programs() {
    let Some(ptxas) = Assembler::find() else { return };
    let first = setting("GRIDLIFT_SEED", 0);
    for seed in first..first + setting("GRIDLIFT_PROGRAMS", 20) {
        let program = generator::generate(seed);
        match Case::new(&program).unwrap().ptx(if seed % 2 == 0 { Type::F32 } else { Type::F64 }) {
            Ok(module) => ptxas.check(&program.to_string(), &module),
            Err(error) => assert!(matches!(error, Error::Program(_)), "{error}"),
        }
    }
}

fn try_programs(is_wanted: impl Fn(&Program) -> bool, trials: fn(u64) -> Vec<Trial>) {
    let (first, count) = (setting("GRIDLIFT_SEED", 0), setting("GRIDLIFT_PROGRAMS", 50));
    let (mut failed, mut unfair, mut refused) = (Vec::new(), 0, 0);
    for seed in first..first + count {
        println!("seed {seed}");
        let program = generator::generate(seed);
        if !is_wanted(&program) {
            continue;
        }
        let case = Case::new(&program).unwrap_or_else(|error| panic!("{program}\nis refused:\n{error}"));
        let Some(reference) = Reference::new(&case) else {
            unfair += 1;
            continue;
        };
        refused += u64::from(reference.is_error());
        if let Some(trial) = trials(seed).into_iter().find(|trial| trial.judge(&case, &reference).is_err()) {
            let program = shrink(program.clone(), |smaller| symptom(smaller, &trial).is_some());
            let cures = |&pass: &Pass| symptom(&program, &trial.without(pass)).is_none();
            let cures: Vec<_> = Pass::ALL.into_iter().filter(cures).map(Pass::name).collect();
            let symptom = symptom(&program, &trial).unwrap_or_else(|| "it failed only once".into());
            println!("\n{program}// {trial}\n// {symptom}\n// disabling one of {cures:?} cures it\n");
            failed.push(seed);
        }
    }
    println!("of {count} programs, {unfair} were ill-conditioned and {refused} ended in an error");
    assert!(failed.is_empty(), "seeds {failed:?} fail; the shrunk programs are printed above");
    assert!(unfair + refused <= 2 + count / 5, "too few programs were compared number by number");
}
