//! What is compared with what, and how closely.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};

use fastrand::Rng;
use gridlift_engine::{Backend, Error, Options, Pass, Schedule};
use gridlift_kernel::Type;

use crate::execute::{Case, Outcome, Setup};

/// How many times the rounding that the interpreter shows a compiled program may be off.
const ALLOWANCE: f64 = 128.0;
/// A program that loses more ulps than this to its stores alone cannot tell a fault from rounding.
const WORST_CONDITION: f64 = 100.0;

/// One comparison.
pub enum Trial {
    /// With the [`Reference`], to rounding.
    Meaning(Setup),
    /// Of two runs on one back end, bit for bit.
    Bits(Setup, Setup),
}

/// What the interpreter makes of a program; of a large one, what Cranelift does with no pass or time tile.
pub struct Reference {
    outcome: Outcome,
    /// The ulps by which its results in f32 and f64 differ, and at least 1.
    condition: f64,
}

fn plain(backend: Backend, precision: Type) -> Setup {
    let options = Options { backend, threads: Some(1), ..Options::default() };
    Setup { precision, options, stretch: usize::MAX, halos: true, in_flight: None }
}

/// Every back end in both precisions; and on one drawn by the seed, every pass and some schedules.
pub fn trials(seed: u64) -> Vec<Trial> {
    let mut rng = Rng::with_seed(!seed);
    let compiled = |backend: &Backend| {
        !matches!(backend, Backend::Auto | Backend::Interpreter | Backend::Cuda) && backend.is_available()
    };
    let backends: Vec<_> = Backend::ALL.into_iter().filter(compiled).collect();
    let every = backends
        .iter()
        .flat_map(|&backend| [Type::F64, Type::F32].map(|precision| plain(backend, precision)));
    let mut trials: Vec<_> = every.map(Trial::Meaning).collect();

    let backend = backends[rng.usize(..backends.len())];
    for disabled in Pass::ALL.map(|pass| vec![pass]).into_iter().chain([Pass::ALL.to_vec()]) {
        let mut setup = plain(backend, Type::F64);
        setup.options.disabled = disabled;
        trials.push(Trial::Meaning(setup));
    }

    let base = plain(backend, if rng.bool() { Type::F32 } else { Type::F64 });
    let mut tiles = |steps| Some(Schedule { steps, front: rng.usize(1..5), width: rng.usize(1..9) });
    let variants = [
        (5, None, usize::MAX, false),
        (1, None, 1, true),
        (3, tiles(1), usize::MAX, true),
        (1, tiles(2), usize::MAX, true),
        (2, tiles(3), 4, false),
        (3, tiles(8), usize::MAX, true),
    ];
    trials.extend(variants.map(|(threads, schedule, stretch, halos)| {
        let options = Options { threads: Some(threads), schedule, ..base.options.clone() };
        Trial::Bits(base.clone(), Setup { options, stretch, halos, ..base })
    }));

    let threaded = Options { threads: Some(2), schedule: tiles(4), ..base.options.clone() };
    let streamed = [(1, 3), (2, usize::MAX)].map(|(in_flight, stretch)| Setup {
        options: threaded.clone(),
        stretch,
        in_flight: Some(in_flight),
        ..base
    });
    trials.extend(streamed.map(|setup| Trial::Bits(base.clone(), setup)));
    trials.push(Trial::Meaning(Setup {
        stretch: 2,
        in_flight: Some(1),
        ..plain(Backend::Interpreter, Type::F64)
    }));
    trials
}

/// The GPU in both precisions; then its launch shapes, stretches and streams, bit for bit.
pub fn gpu_trials(seed: u64) -> Vec<Trial> {
    let mut rng = Rng::with_seed(!seed);
    let mut trials: Vec<_> = [Type::F64, Type::F32].map(|it| Trial::Meaning(plain(Backend::Cuda, it))).into();
    let base = plain(Backend::Cuda, if rng.bool() { Type::F32 } else { Type::F64 });
    for (stretch, halos, in_flight) in [(usize::MAX, true, None), (2, false, None), (3, true, Some(1))] {
        let schedule = Some(Schedule { steps: 1, front: rng.usize(1..12), width: rng.usize(1..30) });
        let options = Options { schedule, ..base.options.clone() };
        trials.push(Trial::Bits(base.clone(), Setup { options, stretch, halos, in_flight, ..base }));
    }
    trials.push(
        Trial::Meaning(plain(Backend::Cuda, Type::F64)).without(Pass::ALL[rng.usize(..Pass::ALL.len())]),
    );
    trials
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

impl Reference {
    /// `None` if the program is too ill-conditioned to test anything.
    pub fn new(case: &Case) -> Option<Self> {
        let [outcome, narrow] = [Type::F64, Type::F32].map(|precision| {
            let mut setup = plain(Backend::Interpreter, precision);
            if case.program.is_large {
                setup.options.backend = Backend::Cranelift;
                setup.options.disabled = Pass::ALL.to_vec();
                setup.options.schedule = Some(Schedule { steps: 1, front: 1, width: 32 });
            }
            case.run(&setup)
        });
        let condition = match (&outcome, &narrow) {
            (Ok(wide), Ok(narrow)) => differences(wide, narrow)
                .fold(1.0, |worst, entry| (entry.3 / f64::from(f32::EPSILON)).max(worst)),
            _ => 1.0,
        };
        (condition <= WORST_CONDITION).then_some(Self { outcome, condition })
    }

    pub fn is_error(&self) -> bool {
        self.outcome.is_err()
    }
}

impl Trial {
    /// The same comparison with one more pass disabled.
    pub fn without(&self, pass: Pass) -> Self {
        let change = |setup: &Setup| {
            let mut setup = setup.clone();
            setup.options.disabled.push(pass);
            setup
        };
        match self {
            Self::Meaning(setup) => Self::Meaning(change(setup)),
            Self::Bits(base, variant) => Self::Bits(change(base), change(variant)),
        }
    }

    /// The symptom, if there is one.
    pub fn judge(&self, case: &Case, reference: &Reference) -> Result<(), String> {
        let run = |setup| {
            panic::catch_unwind(AssertUnwindSafe(|| case.run(setup))).map_err(|_| "it panics".to_owned())
        };
        match self {
            Self::Meaning(setup) => {
                let epsilon = if setup.precision == Type::F32 { f32::EPSILON.into() } else { f64::EPSILON };
                let tolerance = ALLOWANCE * reference.condition * epsilon;
                compare(case, &reference.outcome, &run(setup)?, |_, difference| difference <= tolerance)
            }
            Self::Bits(base, variant) => {
                compare(case, &run(base)?, &run(variant)?, |[a, b], _| a.to_bits() == b.to_bits())
            }
        }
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

impl fmt::Display for Trial {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Meaning(setup) => write!(out, "against the reference: {setup:?}"),
            Self::Bits(_, variant) => {
                write!(out, "against the bits of one thread and one stretch: {variant:?}")
            }
        }
    }
}
