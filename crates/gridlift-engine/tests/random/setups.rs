//! The ways in which a program is run.

use fastrand::Rng;
use gridlift_engine::{Backend, Options, Pass, Schedule};
use gridlift_kernel::Type;

use crate::execute::{Halos, Setup};
use crate::generator::{Program, Size};
use crate::trial::Trial;

pub fn plain(backend: Backend, precision: Type) -> Setup {
    let options = Options { backend, threads: Some(1), ..Options::default() };
    Setup {
        precision,
        options,
        stretch: usize::MAX,
        halos: Halos::AsAsked,
        is_used: false,
        is_nudged: false,
        in_flight: None,
        blocks: Vec::new(),
    }
}

fn cpu_backends() -> Vec<Backend> {
    [Backend::Cranelift, Backend::Avx2, Backend::Avx512].into_iter().filter(|it| it.is_available()).collect()
}

pub fn precision(rng: &mut Rng) -> Type {
    if rng.bool() { Type::F32 } else { Type::F64 }
}

/// `base` with a draw of all that must not change a bit.
pub fn rescheduled(base: &Setup, rng: &mut Rng) -> Setup {
    let schedule = match base.options.backend {
        Backend::Cuda => Schedule { steps: 1, front: rng.usize(1..12), width: rng.usize(1..30) },
        _ => Schedule {
            steps: [1, 2, 3, 4, 8][rng.usize(..5)],
            front: rng.usize(1..5),
            width: rng.usize(1..9),
        },
    };
    let (threads, schedule) = (Some([1, 1, 2, 3, 5][rng.usize(..5)]), (rng.u8(..5) > 0).then_some(schedule));
    Setup {
        options: Options { threads, schedule, ..base.options.clone() },
        stretch: [1, 2, 4, usize::MAX, usize::MAX, usize::MAX][rng.usize(..6)],
        halos: [Halos::None, Halos::Wider, Halos::AsAsked, Halos::AsAsked][rng.usize(..4)],
        is_used: rng.u8(..4) == 0,
        in_flight: (rng.u8(..4) == 0).then(|| rng.usize(1..4)),
        ..base.clone()
    }
}

/// One trial, of a back end, a precision, some passes and a schedule that the seed draws.
pub fn drawn(program: &Program) -> Vec<Trial> {
    let mut rng = Rng::with_seed(!program.seed);
    let is_on_gpu = program.size != Size::Large && rng.u8(..8) == 0;
    let backend = if is_on_gpu { Backend::Cuda } else { rng.choice(cpu_backends()).unwrap() };
    let mut base = plain(backend, precision(&mut rng));
    let share_off = [0.0, 0.0, 0.2, 0.6][rng.usize(..4)];
    base.options.disabled = Pass::ALL.into_iter().filter(|_| rng.f32() < share_off).collect();
    vec![Trial { variants: vec![rescheduled(&base, &mut rng)], base }]
}

fn with_variants(base: Setup, count: usize, rng: &mut Rng) -> Trial {
    Trial { variants: (0..count).map(|_| rescheduled(&base, rng)).collect(), base }
}

/// Every back end for CPUs in both precisions; and on one of them, each pass off and several schedules.
pub fn on_cpus(program: &Program) -> Vec<Trial> {
    let mut rng = Rng::with_seed(!program.seed);
    let every = cpu_backends().into_iter().flat_map(|it| [plain(it, Type::F64), plain(it, Type::F32)]);
    let mut trials: Vec<_> = every.map(Trial::of).collect();
    let backend = rng.choice(cpu_backends()).unwrap();
    trials.extend(Pass::ALL.map(|pass| Trial::of(plain(backend, Type::F64)).without(pass)));
    trials
        .push(Pass::ALL.into_iter().fold(Trial::of(plain(backend, Type::F64)), |it, pass| it.without(pass)));
    trials.push(with_variants(plain(backend, precision(&mut rng)), 7, &mut rng));
    if program.size != Size::Large {
        let interpreter = plain(Backend::Interpreter, Type::F64);
        trials.push(Trial::of(Setup { stretch: 2, in_flight: Some(1), ..interpreter }));
    }
    trials
}

/// The GPU in both precisions with several launch shapes, and with one pass off.
pub fn on_the_gpu(program: &Program) -> Vec<Trial> {
    let mut rng = Rng::with_seed(!program.seed);
    let [wide, narrow] =
        [Type::F64, Type::F32].map(|it| with_variants(plain(Backend::Cuda, it), 2, &mut rng));
    vec![Trial::of(wide.base.clone()).without(rng.choice(Pass::ALL).unwrap()), wide, narrow]
}
