//! Why the GPU cannot run something.

/// Why the GPU cannot run something.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Too little device memory.
    #[error(
        "the run needs {:.3} GB more of the GPU's memory, but only {:.3} GB of its {:.3} GB are free; \
         use a smaller grid, stream the saved fields, or drop fields that are no longer needed",
        *.needed as f64 / 1e9, *.free as f64 / 1e9, *.total as f64 / 1e9
    )]
    Memory {
        /// The bytes that were still to be allocated.
        needed: usize,
        /// The bytes that were free.
        free: usize,
        /// All that the card has.
        total: usize,
    },
    /// A statement is past one of the back end's limits.
    #[error("{0}, which the back end `cuda` cannot run; split the statement or use a CPU back end")]
    Limit(String),
    /// A call of the driver failed.
    #[error("the GPU failed: {0}")]
    Driver(#[from] std::io::Error),
    /// A bug in Gridlift.
    #[error("internal error, please report it: {0}")]
    Internal(String),
}
