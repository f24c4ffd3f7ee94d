//! A program's texts, and messages that quote them.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::{Diagnostic, Span};

/// One text of a program.
#[derive(Clone, Debug)]
pub struct Source {
    /// What messages call it, and the path that its `use`s are relative to.
    pub name: String,
    /// The text.
    pub text: String,
    /// The number of its first line: 1, unless it is an excerpt of a file.
    pub first_line: usize,
}

impl Source {
    /// A whole file. A byte order mark is dropped, and any line ending ends a comment.
    pub fn new(name: impl Into<String>, text: &str) -> Self {
        Self {
            name: name.into(),
            text: text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n").replace('\r', "\n"),
            first_line: 1,
        }
    }
}

/// A program's own text, then each file that it `use`s. [`Span::source`] is a position in this list.
#[derive(Clone, Debug, Default)]
pub struct Sources(pub(crate) Vec<Source>);

impl std::ops::Deref for Sources {
    type Target = [Source];

    fn deref(&self) -> &[Source] {
        &self.0
    }
}

impl Sources {
    /// The message, the source line with the mistake underlined, and the fix.
    pub fn render(&self, diagnostic: &Diagnostic) -> String {
        let report = Group::with_title(Level::ERROR.primary_title(&diagnostic.message))
            .elements(self.excerpt(diagnostic.span))
            .elements(diagnostic.help.as_ref().map(|help| Level::HELP.message(help)));
        Renderer::plain().render(&[report])
    }

    /// The line on which `span` starts.
    fn excerpt(&self, span: Span) -> Option<Snippet<'_, annotate_snippets::Annotation<'_>>> {
        let source = self.get(span.source as usize)?;
        let start = span.start as usize;
        let underlined = source.text.get(start..span.end as usize)?.lines().next()?;
        let line_start = source.text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let line = source.text[line_start..].lines().next()?;
        let column = start - line_start;
        let snippet = Snippet::source(line)
            .path(&source.name)
            .line_start(source.first_line + source.text[..start].matches('\n').count());
        Some(
            snippet
                .annotation(AnnotationKind::Primary.span(column..line.len().min(column + underlined.len()))),
        )
    }
}

/// A mistake together with the texts that it is in. It prints as [`Sources::render`] does.
#[derive(Clone)]
pub struct Error {
    /// The mistake.
    pub diagnostic: Diagnostic,
    /// The texts that had been read when it was found.
    pub sources: Sources,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.sources.render(&self.diagnostic))
    }
}

// `unwrap` and `main` print with `Debug`, and the rendered message is what a person needs there too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for Error {}
