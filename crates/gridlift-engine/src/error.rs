//! Why a run can stop.

use std::ops::Range;

use gridlift_lang::Diagnostic;
use gridlift_lang::ir::FieldId;
use gridlift_runtime::OutOfMemory;

use crate::Backend;

/// Why a program could not be compiled or run to its end.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A mistake in the program or its data, to be shown against its source.
    #[error("{}", .0.message)]
    Program(Diagnostic),
    /// Too little memory.
    #[error(transparent)]
    Memory(#[from] OutOfMemory),
    /// This machine cannot run the back end.
    #[error("the back end `{}` is not available here; these are: {}", .0.name(), available())]
    Unavailable(Backend),
    /// There is no GPU to use, for this reason.
    #[error("the back end `cuda` is not available here: {0}; these are: {all}", all = available())]
    NoGpu(&'static str),
    /// The GPU is too small for the run, or has failed.
    #[error(transparent)]
    Gpu(#[from] gridlift_cuda::Error),
    /// The caller asked to stop.
    #[error("cancelled before step {step}")]
    Cancelled {
        /// The step that would have come next.
        step: i64,
    },
    /// The data does not fit the equations.
    #[error("{0}")]
    Binding(String),
    /// NaN appeared in a watched field, and stayed.
    #[error("a field became NaN in steps {steps:?}")]
    BlownUp {
        /// The field.
        field: FieldId,
        /// The steps in which it was first seen.
        steps: Range<i64>,
    },
    /// A streamed field's backing store failed.
    #[error(transparent)]
    Stream(#[from] gridlift_stream::Error),
    /// Another rank has failed, or this one has before.
    #[error(transparent)]
    Rank(#[from] gridlift_ranks::Failure),
    /// A bug in Gridlift.
    #[error("internal error, please report it: {0}")]
    Internal(String),
}

fn available() -> String {
    Backend::available().map(Backend::name).collect::<Vec<_>>().join(", ")
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Program(diagnostic)
    }
}

impl From<gridlift_jit::Error> for Error {
    fn from(error: gridlift_jit::Error) -> Self {
        Self::Internal(error.to_string())
    }
}
