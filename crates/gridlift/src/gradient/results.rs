//! What a backward run gives.

use crate::error::unknown;
use crate::{Error, Field, Function, Real, Report, Result, SparseTimeFunction, TimeFunction};

/// How the forward values reached the backward run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// The tapes of all steps were in memory.
    Stored,
    /// They went through backing stores.
    Streamed,
    /// Blocks of steps ran again from stored states, on the binomial schedule.
    Checkpointed {
        /// The most states that were stored at once.
        states: usize,
        /// The steps in a block, whose tapes were in memory together.
        block: u64,
    },
}

/// What a gradient has cost.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct GradientReport {
    /// The times and memory of the forward and the backward run together.
    pub total: Report,
    /// How the forward values were kept.
    pub strategy: Strategy,
    /// The memory that the budget covers: the stored states, and the tapes of all steps but the one at hand.
    pub stored_bytes: usize,
    /// One stored state.
    pub state_bytes: usize,
    /// The tapes of one step.
    pub tape_bytes: usize,
    /// The forward steps that were made beside the one run through them.
    pub recomputed_steps: u64,
}

/// The gradient with respect to each input, as a field like that input.
#[derive(Debug)]
pub struct Derivatives<T: Real = f32> {
    /// What it cost.
    pub report: GradientReport,
    pub(super) gradients: Vec<(String, Field<T>)>,
    pub(super) values: Vec<(String, f64)>,
}

macro_rules! typed {
    ($($(#[$doc:meta])* $method:ident: $variant:ident($type:ty) = $kind:literal,)*) => {$(
        $(#[$doc])*
        pub fn $method(&mut self, name: &str) -> Result<$type> {
            match self.take(name) {
                Some(Field::$variant(gradient)) => Ok(gradient),
                other => {
                    self.gradients.extend(other.map(|other| (name.to_owned(), other)));
                    let message = format!("there is no gradient with respect to a {} `{name}`", $kind);
                    Err(Error::argument(message).with_help("name it in `wrt`, and take it once"))
                }
            }
        }
    )*};
}

impl<T: Real> Derivatives<T> {
    /// The value that a `Scalar` of the program ended with.
    pub fn value(&self, name: &str) -> Result<f64> {
        let value = self.values.iter().find(|(own, _)| own == name).map(|(_, value)| *value);
        value.ok_or_else(|| unknown("Scalar", name, self.values.iter().map(|(name, _)| name.as_str())))
    }

    /// Takes the gradient with respect to the input `name`.
    pub fn take(&mut self, name: &str) -> Option<Field<T>> {
        let position = self.gradients.iter().position(|(own, _)| own == name)?;
        Some(self.gradients.swap_remove(position).1)
    }

    typed! {
        /// Takes the gradient with respect to a `Scalar`.
        scalar: Scalar(f64) = "Scalar",
        /// Takes the gradient with respect to a `Function`.
        function: Function(Function<T>) = "Function",
        /// Takes the gradient with respect to the data of a `SparseTimeFunction`.
        sparse: Sparse(SparseTimeFunction<T>) = "SparseTimeFunction",
        /// Takes the gradient with respect to a `TimeFunction`. For a circular one, `level` gives that for
        /// one starting level, and `view` that for the values that all of them start with.
        time_function: TimeFunction(TimeFunction<T>) = "TimeFunction",
    }
}
