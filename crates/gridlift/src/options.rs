//! The choices that are made when an operator is built.

use gridlift_engine::{Backend, Pass, Schedule};

/// How to build an [`Operator`](crate::Operator). The defaults are the fastest on this machine.
///
/// ```
/// # use gridlift::{Backend, Options};
/// let options = Options::new().constant("space_order", 8).backend(Backend::Cranelift).threads(2);
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) constants: Vec<(String, f64)>,
    pub(crate) lengths: Vec<(String, usize)>,
    pub(crate) watched: Option<Vec<String>>,
    pub(crate) engine: gridlift_engine::Options,
}

impl Options {
    /// The most threads that a run may be given.
    pub const MOST_THREADS: usize = 4096;

    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Overrides one of the program's `const`s, or `space_order`.
    pub fn constant(mut self, name: &str, value: impl Into<f64>) -> Self {
        self.constants.retain(|(earlier, _)| earlier != name);
        self.constants.push((name.to_owned(), value.into()));
        self
    }

    /// Sets the length of an axis, which otherwise comes from the grid or the data.
    pub fn length(mut self, axis: &str, length: usize) -> Self {
        self.lengths.push((axis.to_owned(), length));
        self
    }

    /// Chooses what runs the kernels.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.engine.backend = backend;
        self
    }

    /// Runs on this many threads, not on all cores. The results do not depend on it.
    pub fn threads(mut self, threads: usize) -> Self {
        self.engine.threads = Some(threads);
        self
    }

    /// Leaves out one of the compiler's optimisations.
    pub fn disable(mut self, pass: Pass) -> Self {
        self.engine.disabled.push(pass);
        self
    }

    /// Fixes the tile sizes, or on a GPU the launch shape. The results do not depend on them.
    pub fn schedule(mut self, schedule: Schedule) -> Self {
        self.engine.schedule = Some(schedule);
        self
    }

    /// Stops a run when NaN appears in these fields. By default it watches each circular
    /// `TimeFunction`.
    pub fn watch<'a>(mut self, fields: impl IntoIterator<Item = &'a str>) -> Self {
        self.watched = Some(fields.into_iter().map(str::to_owned).collect());
        self
    }

    /// Watches no field, for a program that means to hold NaN.
    pub fn allow_nonfinite(self) -> Self {
        self.watch([])
    }
}
