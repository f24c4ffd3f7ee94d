//! What the code that `stencil!` generates calls. It is not for people.

use std::io;
use std::path::Path;

use gridlift_lang::{Program, Source};

use crate::{Args, Binding, Real, Result};

/// One text of a program, as it was when the crate was compiled.
pub struct Text {
    pub name: &'static str,
    pub first_line: usize,
    pub text: &'static str,
}

/// Parses the first of `texts`, which `use`s the others. No file is opened.
pub fn parse(texts: &[Text]) -> Result<Program> {
    let own = Source { first_line: texts[0].first_line, ..Source::new(texts[0].name, texts[0].text) };
    let read = |path: &Path| match texts.iter().find(|used| Path::new(used.name) == path) {
        Some(used) => Ok(used.text.to_owned()),
        None => Err(io::ErrorKind::NotFound.into()),
    };
    Ok(Program::parse_with(own, read)?)
}

impl<'a, T: Real> Args<'a, T> {
    /// Lends the components of a vector or a tensor.
    #[doc(hidden)]
    pub fn bind_each<const N: usize>(
        self,
        names: [&'a str; N],
        components: impl IntoIterator<Item: Into<Binding<'a, T>>>,
    ) -> Self {
        names.into_iter().zip(components).fold(self, |args, (name, component)| args.bind(name, component))
    }
}
