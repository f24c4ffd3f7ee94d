//! How to compile and run.

use gridlift_compiler::Pass;
use gridlift_cuda::Gpu;
use gridlift_jit::Vectors;
use gridlift_runtime::Schedule;

/// What runs a program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Backend {
    /// The fastest that this CPU has.
    #[default]
    Auto,
    /// The plain interpreter: the meaning of the language, and very slow.
    Interpreter,
    /// Cranelift alone, with 128-bit vectors.
    Cranelift,
    /// Cranelift's outer loops around 256-bit inner loops.
    Avx2,
    /// Cranelift's outer loops around 512-bit inner loops.
    Avx512,
    /// The first NVIDIA GPU that the driver shows. `Auto` never chooses it.
    Cuda,
}

impl Backend {
    /// All of them; those for CPUs from the slowest to the fastest.
    pub const ALL: [Self; 6] =
        [Self::Auto, Self::Interpreter, Self::Cranelift, Self::Avx2, Self::Avx512, Self::Cuda];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Interpreter => "interpreter",
            Self::Cranelift => "cranelift",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Cuda => "cuda",
        }
    }

    /// Whether this machine can run it.
    pub fn is_available(self) -> bool {
        match self {
            Self::Auto | Self::Interpreter => true,
            Self::Cuda => Gpu::shared().is_ok(),
            _ => self.vectors().is_some_and(Vectors::are_available),
        }
    }

    /// The bytes that its fields can still take, if that is known. A GPU's fields lie on the card and on the host.
    pub fn free_memory(self) -> Option<u64> {
        let on_card = (self == Self::Cuda).then(|| Gpu::shared().ok()?.free_share().ok()).flatten();
        gridlift_runtime::free_memory().into_iter().chain(on_card.map(|free| free as u64)).min()
    }

    pub(crate) fn vectors(self) -> Option<Vectors> {
        match self {
            Self::Cranelift => Some(Vectors::Portable),
            Self::Avx2 => Some(Vectors::Avx2),
            Self::Avx512 => Some(Vectors::Avx512),
            Self::Auto | Self::Interpreter | Self::Cuda => None,
        }
    }

    /// Those that this CPU can run.
    pub(crate) fn available() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|&backend| backend != Self::Cuda && backend.is_available())
    }
}

/// The choices that a caller may make. The defaults are the fastest.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What runs the program.
    pub backend: Backend,
    /// How many threads, if not as many as the current rayon pool has.
    pub threads: Option<usize>,
    /// Optimisations to skip.
    pub disabled: Vec<Pass>,
    /// The shape of the time tiles, if they are not to tune themselves.
    pub schedule: Option<Schedule>,
}
