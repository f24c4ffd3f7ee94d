//! What can go wrong, worded for the person who has to fix it.

use std::fmt;
use std::ops::Range;

use gridlift_lang::{Diagnostic, Sources};
use gridlift_runtime::OutOfMemory;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with its place, its numbers and its fix.
///
/// `Debug` prints the same text as `Display`, so that `?` in `main` reads well.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    help: Option<String>,
}

/// What an [`Error`] is about, for callers that react to it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A mistake in the program, or in how it fits the grid and the data.
    Program,
    /// A name, a shape or an option that does not fit the program.
    Argument,
    /// The program reads this field and nothing gives it a value.
    MissingInput(String),
    /// This sparse function is sampled or injected and has no coordinates.
    MissingCoordinates(String),
    /// Neither the grid, the options nor the data give this axis a length.
    MissingLength(String),
    /// The program uses `dt` and was not given one.
    MissingDt,
    /// The back end cannot run on this machine.
    Unavailable,
    /// The fields do not fit in memory.
    Memory,
    /// A streamed field's store failed, as when the disk is full.
    Store,
    /// The progress callback stopped the run.
    Cancelled {
        /// The step that would have come next.
        step: i64,
    },
    /// NaN appeared in a watched field.
    BlownUp {
        /// The field.
        field: String,
        /// The steps in which it appeared.
        steps: Range<i64>,
    },
    /// This rank of the grid has failed, which ends them all.
    Rank(usize),
    /// A bug in Gridlift.
    Internal,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), help: None }))
    }

    pub(crate) fn argument(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Argument, message)
    }

    /// An error that shows the source line of `diagnostic`.
    pub(crate) fn located(kind: ErrorKind, sources: &Sources, diagnostic: &Diagnostic) -> Self {
        // Whoever prints an error writes "error:" in front of it.
        Self::new(kind, sources.render(diagnostic).trim_start_matches("error: ").trim_end())
    }

    /// What it is about.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// The same error with this fix, for a front end that has its own way to give the data.
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        self.0.help.iter().try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<OutOfMemory> for Error {
    fn from(error: OutOfMemory) -> Self {
        Self::new(ErrorKind::Memory, error.to_string())
    }
}

impl From<crate::Failure> for Error {
    fn from(failure: crate::Failure) -> Self {
        Self::new(ErrorKind::Rank(failure.rank), failure.to_string())
    }
}

impl From<gridlift_lang::Error> for Error {
    fn from(error: gridlift_lang::Error) -> Self {
        Self::new(ErrorKind::Program, error.to_string().trim_start_matches("error: ").trim_end())
    }
}

/// The error for a `name` that is not among the `known` ones of its `kind`.
pub(crate) fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str> + Clone) -> Error {
    let error = Error::argument(format!("the program has no {kind} `{name}`"));
    match gridlift_lang::did_you_mean(name, known.clone()) {
        Some(similar) => error.with_help(format!("did you mean `{similar}`?")),
        None => error.with_help(format!("it has these: {}", known.collect::<Vec<_>>().join(", "))),
    }
}
