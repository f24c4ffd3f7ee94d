//! What is compared with what, and how closely.

use std::cell::OnceCell;
use std::panic::{self, AssertUnwindSafe};

use gridlift_engine::{Backend, Error, Pass, Schedule};
use gridlift_kernel::Type;

use crate::execute::{Case, Outcome, Setup};
use crate::generator::Size;
use crate::setups::plain;

/// How many times the rounding that the interpreter shows a compiled program may be off.
const ALLOWANCE: f64 = 128.0;
/// A program that loses more ulps than this to its inputs and stores alone cannot tell a fault from rounding.
const WORST_CONDITION: f64 = 100.0;

/// A run that must give the [`Reference`] to rounding, and others that must give its very bits.
pub struct Trial {
    pub base: Setup,
    pub variants: Vec<Setup>,
}

/// What a trial that has not failed has shown. The later, the less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Agrees,
    /// The program is too large for the interpreter, so the reference was compiled too.
    AgreesWithPlainCode,
    SameError,
    /// Its variants agree, but rounding alone takes it too far from the reference to tell more.
    IllConditioned,
}

/// What the interpreter makes of a program; of a large one, what Cranelift does with no pass or time tile.
pub struct Reference<'a> {
    case: &'a Case<'a>,
    outcome: Outcome,
    condition: OnceCell<f64>,
}

/// Each entry's field, position, values and difference, relative to the field's size or to 1.
fn differences<'a>(
    expected: &'a [Vec<f64>],
    found: &'a [Vec<f64>],
) -> impl Iterator<Item = (usize, usize, [f64; 2], f64)> + 'a {
    expected.iter().zip(found).enumerate().flat_map(|(field, (expected, found))| {
        let size = expected.iter().fold(1.0, |size, entry| entry.abs().max(size));
        expected.iter().zip(found).enumerate().map(move |(position, (&a, &b))| {
            let difference = (a - b).abs() / size;
            (field, position, [a, b], if difference.is_nan() { f64::INFINITY } else { difference })
        })
    })
}

impl<'a> Reference<'a> {
    pub fn new(case: &'a Case<'a>) -> Result<Self, String> {
        Ok(Self { case, outcome: Self::run(case, Type::F64, false)?, condition: OnceCell::new() })
    }

    fn run(case: &Case, precision: Type, is_nudged: bool) -> Result<Outcome, String> {
        let mut setup = Setup { is_nudged, ..plain(Backend::Interpreter, precision) };
        if case.program.size == Size::Large {
            setup.options.backend = Backend::Cranelift;
            setup.options.disabled = Pass::ALL.to_vec();
            setup.options.schedule = Some(Schedule { steps: 1, front: 1, width: 32 });
        }
        run(case, &setup)
    }

    /// The ulps of f32 by which its results move when its stores are rounded or its inputs nudged, and
    /// at least 1. Only the second shows cancellation within a statement, as in `harmonic` of mixed signs.
    fn condition(&self) -> f64 {
        let moved = |(precision, is_nudged)| match (&self.outcome, Self::run(self.case, precision, is_nudged))
        {
            (Ok(exact), Ok(Ok(other))) => differences(exact, &other).fold(0.0, |worst, it| it.3.max(worst)),
            _ => 0.0,
        };
        let [rounded, nudged] = [(Type::F32, false), (Type::F64, true)];
        *self.condition.get_or_init(|| (moved(rounded).max(moved(nudged)) / f64::from(f32::EPSILON)).max(1.0))
    }
}

fn run(case: &Case, setup: &Setup) -> Result<Outcome, String> {
    panic::catch_unwind(AssertUnwindSafe(|| case.run(setup))).map_err(|_| format!("it panics with {setup:?}"))
}

impl Trial {
    pub fn of(base: Setup) -> Self {
        Self { base, variants: Vec::new() }
    }

    /// The same comparison with one more pass disabled.
    pub fn without(&self, pass: Pass) -> Self {
        let change = |setup: &Setup| {
            let mut setup = setup.clone();
            setup.options.disabled.push(pass);
            setup
        };
        Self { base: change(&self.base), variants: self.variants.iter().map(change).collect() }
    }

    /// The verdict, or the symptom.
    pub fn judge(&self, reference: &Reference) -> Result<Verdict, String> {
        let (case, base) = (reference.case, &self.base);
        let outcome = run(case, base)?;
        let epsilon = if base.precision == Type::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        let is_close = |_, difference| {
            difference <= ALLOWANCE * epsilon
                || difference <= ALLOWANCE * epsilon * reference.condition().min(WORST_CONDITION)
        };
        let verdict = match compare(case, &reference.outcome, &outcome, is_close) {
            Ok(()) if outcome.is_err() => Verdict::SameError,
            Ok(()) if case.program.size == Size::Large => Verdict::AgreesWithPlainCode,
            Ok(()) => Verdict::Agrees,
            Err(_) if outcome.is_ok() && reference.condition() > WORST_CONDITION => Verdict::IllConditioned,
            Err(symptom) => return Err(format!("against the reference, {symptom}\n// with {base:?}")),
        };
        let is_same = |[a, b]: [f64; 2], _| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
        for variant in &self.variants {
            compare(case, &outcome, &run(case, variant)?, is_same).map_err(|symptom| {
                format!("against one thread and one stretch, {symptom}\n// with {variant:?}")
            })?;
        }
        Ok(verdict)
    }
}

fn compare(
    case: &Case,
    expected: &Outcome,
    found: &Outcome,
    agree: impl Fn([f64; 2], f64) -> bool,
) -> Result<(), String> {
    match (expected, found) {
        (Ok(expected), Ok(found)) => {
            match differences(expected, found).find(|entry| !agree(entry.2, entry.3)) {
                Some((field, position, [expected, found], _)) => {
                    let name = &case.equations.fields[field].name;
                    Err(format!(
                        "entry {position} of `{name}`, counted through its levels, is {found:?}, not {expected:?}"
                    ))
                }
                None => Ok(()),
            }
        }
        // A whole sweep may be checked at once, which can name another of its bad indices.
        (Err(Error::Program(expected)), Err(Error::Program(found))) if expected.span == found.span => Ok(()),
        _ => {
            let [expected, found] = [expected, found].map(|outcome| {
                outcome.as_ref().map_or_else(|error| format!("the error: {error}"), |_| "numbers".into())
            });
            Err(format!("it gives {found}; expected {expected}"))
        }
    }
}
