//! The front end's entry point.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::expand::Expander;
use crate::ir::{Equations, Exprs};
use crate::limits::{SOURCE_BYTES, with_deep_stack};
use crate::syntax::{self, Tree};
use crate::{Diagnostic, Error, Source, Sources, Span, lower};

/// A parsed program. It prints as normalised source text, with the files that it `use`s spliced in.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) tree: Tree,
    pub(crate) sources: Sources,
    consts: Vec<(String, f64)>,
}

impl Program {
    /// Parses `text`. Messages call it `name`, and the files that it `use`s are relative to that path.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        Self::parse_with(Source::new(name, text), Self::read_file)
    }

    /// Reads and parses a `.stencil` file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let text = Self::read_file(path).map_err(|error| Error {
            diagnostic: syntax::unreadable(Span::default(), path, &error),
            sources: Sources::default(),
        })?;
        Self::parse(&path.to_string_lossy(), &text)
    }

    /// Parses `source`, and asks `read` for the text of each file that it `use`s. The path that `read`
    /// gets becomes that text's [`Source::name`].
    pub fn parse_with(
        source: Source,
        mut read: impl FnMut(&Path) -> io::Result<String> + Send,
    ) -> Result<Self, Error> {
        let mut sources = Sources::default();
        let parsed = with_deep_stack(|| {
            let tree = syntax::parse(source, &mut sources, &mut read)?;
            let consts = Expander::new(&tree, &[])?.consts()?;
            Ok((tree, consts))
        });
        match parsed {
            Ok((tree, consts)) => Ok(Self { tree, sources, consts }),
            Err(diagnostic) => Err(Error { diagnostic, sources }),
        }
    }

    /// Reads a file as [`Self::load`] does, stopping at the limit on a program's size.
    pub fn read_file(path: &Path) -> io::Result<String> {
        // Enough that a longer file is still too long without its byte order mark.
        io::read_to_string(File::open(path)?.take(SOURCE_BYTES as u64 + 4))
    }

    /// Its own text, then every file that it read.
    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// Each `const` and its default, `space_order` always among them.
    pub fn consts(&self) -> &[(String, f64)] {
        &self.consts
    }

    /// Checks the program and turns it into array assignments, with these values for its `const`s.
    pub fn discretize(&self, consts: &[(&str, f64)]) -> Result<Equations, Diagnostic> {
        with_deep_stack(|| lower::program(&self.tree, Expander::new(&self.tree, consts)?, Exprs::default()))
    }

    /// `diagnostic` together with this program's texts, ready to print.
    pub fn error(&self, diagnostic: Diagnostic) -> Error {
        Error { diagnostic, sources: self.sources.clone() }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.tree.fmt(f)
    }
}
