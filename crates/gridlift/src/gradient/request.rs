//! What is to be differentiated, and in how much memory.

use std::path::PathBuf;
use std::sync::Arc;

use crate::Store;

pub(super) type Stores = Arc<dyn Fn(&str) -> Store + Send + Sync>;

/// Which gradient [`Operator::gradient`](crate::Operator::gradient) is to derive.
///
/// ```
/// # use gridlift::Derivative;
/// let request = Derivative::of(["rec"]).wrt(["vp", "src"]).memory(500 << 20);
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Derivative {
    pub(super) of: Vec<String>,
    pub(super) wrt: Vec<String>,
    pub(super) budget: Option<usize>,
    pub(super) spill: Option<PathBuf>,
    pub(super) stores: Option<Stores>,
}

impl Derivative {
    /// Of the final values of these fields.
    pub fn of<'a>(results: impl IntoIterator<Item = &'a str>) -> Self {
        Self { of: results.into_iter().map(str::to_owned).collect(), ..Self::default() }
    }

    /// With respect to the starting values of these.
    pub fn wrt<'a>(mut self, inputs: impl IntoIterator<Item = &'a str>) -> Self {
        self.wrt.extend(inputs.into_iter().map(str::to_owned));
        self
    }

    /// Keeps the stored forward values of one run within this many bytes, not within half of the free
    /// memory. The gradient does not depend on it.
    pub fn memory(self, bytes: usize) -> Self {
        Self { budget: Some(bytes), ..self }
    }

    /// Lets the tapes go to temporary files in `directory`, if that is faster than recomputing within the budget.
    pub fn spill_to(self, directory: impl Into<PathBuf>) -> Self {
        Self { spill: Some(directory.into()), ..self }
    }

    /// Streams each tape to the store that `store` makes from its name, whatever the budget is. With a
    /// lossy or narrow store, the gradient is no longer exact.
    pub fn stream_to(self, store: impl Fn(&str) -> Store + Send + Sync + 'static) -> Self {
        Self { stores: Some(Arc::new(store)), ..self }
    }
}
