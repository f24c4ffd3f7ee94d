//! Runs the front end on an invocation, and puts its complaints on the user's tokens.

use std::env;
use std::path::{Path, PathBuf};

use gridlift_lang::ir::Equations;
use gridlift_lang::{Diagnostic, Error, Program, Source};
use proc_macro2::{Ident, Span};
use quote::quote;

use crate::excerpt::Excerpt;
use crate::invocation::{Body, Invocation};

/// A program that is sound with its default consts.
pub struct Checked {
    pub program: Program,
    pub equations: Equations,
    origin: Origin,
}

/// Where a program's own text is.
struct Origin {
    /// The file, as messages call it.
    name: String,
    /// The same file, as the compiler can open it.
    path: PathBuf,
    /// The part of it that is the program, unless all of it is.
    excerpt: Option<Excerpt>,
    /// What to underline when no token is at fault.
    anchor: Span,
}

impl Checked {
    pub fn new(invocation: &Invocation) -> syn::Result<Self> {
        let origin = Origin::new(invocation);
        let (name, path) = (origin.name.as_str(), origin.path.as_path());
        let read = |file: &Path| Program::read_file(&locate(file, name, path));
        let program = Program::parse_with(origin.source()?, read).map_err(|error| origin.blame(&error))?;
        let equations = program.discretize(&[]).map_err(|mistake| origin.blame(&program.error(mistake)))?;
        Ok(Self { program, equations, origin })
    }

    pub fn error(&self, mistake: Diagnostic) -> syn::Error {
        self.origin.blame(&self.program.error(mistake))
    }

    /// The file that the program's source number `index` is the whole of.
    pub fn file(&self, index: usize) -> Option<PathBuf> {
        let Origin { name, path, excerpt, .. } = &self.origin;
        let file = Path::new(&self.program.sources()[index].name);
        (index > 0 || excerpt.is_none()).then(|| locate(file, name, path))
    }
}

impl Origin {
    fn new(invocation: &Invocation) -> Self {
        let manifest = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
        let (name, path, excerpt, anchor) = match &invocation.body {
            Body::File(path) => (path.value(), manifest.join(path.value()), None, path.span()),
            Body::Inline(tokens) => {
                let anchor = invocation.name.span();
                let first = tokens.clone().into_iter().next().map_or(anchor, |token| token.span());
                let path = first.local_file().unwrap_or_else(|| manifest.join(first.file()));
                (first.file(), path, Some(Excerpt::new(tokens.clone())), anchor)
            }
        };
        // `include_str!` and the compiler start from different directories.
        Self { name, path: std::path::absolute(&path).unwrap_or(path), excerpt, anchor }
    }

    fn source(&self) -> syn::Result<Source> {
        if let Some(excerpt) = &self.excerpt {
            return Ok(Source { first_line: excerpt.first_line, ..Source::new(&self.name, &excerpt.text) });
        }
        let text = Program::read_file(&self.path).map_err(|error| {
            let help = "help: the path is relative to the directory of Cargo.toml";
            syn::Error::new(self.anchor, format!("cannot read `{}`: {error}\n{help}", self.path.display()))
        })?;
        Ok(Source::new(&self.name, &text))
    }

    fn blame(&self, error: &Error) -> syn::Error {
        let Diagnostic { span, message, help } = &error.diagnostic;
        let own = self.excerpt.as_ref().filter(|_| span.source == 0);
        if let Some(ends) = own.and_then(|excerpt| excerpt.ends(span.start as usize..span.end as usize)) {
            let help = help.as_ref().map_or_default(|help| format!("\nhelp: {help}"));
            let [first, last] = ends.map(|span| Ident::new("end", span));
            return syn::Error::new_spanned(quote!(#first #last), format!("{message}{help}"));
        }
        // The compiler cannot point into a `.stencil` file, so the message quotes the line.
        let file = error.sources.get(span.source as usize);
        let path = self.excerpt.as_ref().zip(file).and_then(|(excerpt, file)| excerpt.path_to(&file.name));
        syn::Error::new(
            path.unwrap_or(self.anchor),
            error.to_string().trim_start_matches("error: ").trim_end(),
        )
    }
}

/// Where `file` is on disk, given that the file which messages call `name` is at `path`.
fn locate(file: &Path, name: &str, path: &Path) -> PathBuf {
    let beside = Path::new(name).parent().and_then(|directory| file.strip_prefix(directory).ok());
    beside.map_or_else(|| file.to_owned(), |relative| path.with_file_name(relative))
}
