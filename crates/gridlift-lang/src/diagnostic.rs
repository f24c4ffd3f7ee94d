//! A user's mistake, with its place and its fix.

/// A range of bytes in one of a program's source texts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    /// Which source text.
    pub source: u32,
    /// The first byte.
    pub start: u32,
    /// One past the last byte.
    pub end: u32,
}

/// A mistake in a program, or in the data that it was given.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    /// The tokens to underline.
    pub span: Span,
    /// What is wrong, with the numbers.
    pub message: String,
    /// How to fix it.
    pub help: Option<String>,
}

impl Diagnostic {
    /// A mistake at `span`.
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: None }
    }

    /// Adds the fix.
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}
