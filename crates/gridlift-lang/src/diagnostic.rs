//! A user's mistake, with its place and its fix.

pub(crate) type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// A range of bytes in one of a program's source texts. The default, being empty, is no place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    /// Which source text.
    pub source: u32,
    /// The first byte.
    pub start: u32,
    /// One past the last byte.
    pub end: u32,
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub(crate) fn to(self, last: Self) -> Self {
        Self { end: last.end, ..self }
    }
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

    /// Asks whether the one of `known` that is closest to `name` was meant, if any is close.
    pub(crate) fn suggest<'a>(mut self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        if let Some(meant) = did_you_mean(name, known) {
            self.message += &format!("; did you mean `{meant}`?");
        }
        self
    }
}

/// The candidate that `name` is most likely a misspelling of, if any is close.
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Edit distance is quadratic, and nobody types a name this long.
    const LONGEST: usize = 100;
    if name.len() > LONGEST {
        return None;
    }
    let length = name.chars().count();
    let tolerance = (length / 3).max(usize::from(length > 1));
    let name = name.to_lowercase();
    let near =
        candidates.into_iter().filter(|candidate| candidate.chars().count().abs_diff(length) <= tolerance);
    let scored = near.map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate));
    scored
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|best| best.1)
}

/// `` `a`, `b` or `c` ``.
pub(crate) fn alternatives<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    let last = names.pop().unwrap_or_default();
    if names.is_empty() { last } else { format!("{} or {last}", names.join(", ")) }
}
