//! Rewrites a [`Program`] into another with the same results: expressions into rules or precomputed
//! fields, and assignments back into rules.
//!
//! ```
//! use gridlift_lang::Program;
//! use gridlift_lang::transform::{Template, Within};
//!
//! let program = Program::parse("pair", "grid x; a, u, v: Function; v = a * u^2 + a * v^2;")?;
//! let template = Template::new("a * f^2").parameters(["f"]);
//! let done = program.extract_rule("energy", &template, Within::All)?;
//! assert!(done.program.to_string().ends_with("let energy(f) = a * f^2;\nv = energy(u) + energy(v);\n"));
//! # Ok::<(), gridlift_lang::Error>(())
//! ```

mod editor;
mod extract;
mod meaning;
mod reach;
mod search;
mod store;
mod template;

pub use search::Within;
pub use template::Template;

use crate::diagnostic::Result;
use crate::limits::with_deep_stack;
use crate::{Error, Program};
use editor::Editor;

/// What a transformation gives.
#[derive(Clone, Debug)]
pub struct Transformed {
    /// The new program.
    pub program: Program,
    /// The rules or fields that it added, in the order of their first uses. The first has the name that
    /// was asked for, and the others add `_1`, `_2` and so on; names that the program has are skipped.
    pub names: Vec<String>,
}

impl Program {
    /// Replaces each match of `template` by a use of a new rule, which takes the template's parameters.
    /// Matches that differ in a wildcard get different rules.
    pub fn extract_rule(
        &self,
        name: &str,
        template: &Template,
        within: Within,
    ) -> Result<Transformed, Error> {
        self.transform(|editor| editor.extract_rules(name, template, within))
    }

    /// Replaces each match of `template` by a new `local` field, which is assigned as far outside the
    /// enclosing blocks as its value allows.
    pub fn precompute(&self, name: &str, template: &Template, within: Within) -> Result<Transformed, Error> {
        self.transform(|editor| editor.precompute(name, template, within))
    }

    /// Turns the one assignment to `field` into a rule, `{field}_rule`, and uses that in place of the
    /// field. A `local` field that nothing reads any more is removed.
    pub fn inline(&self, field: &str, within: Within) -> Result<Transformed, Error> {
        self.transform(|editor| editor.inline(field, within))
    }

    /// Replaces the argument of each `sum`, `minimum` and `maximum` by a new rule. Equal arguments share one.
    pub fn extract_reduction_arguments(&self, name: &str, within: Within) -> Result<Transformed, Error> {
        self.transform(|editor| editor.extract_reduction_arguments(name, within))
    }

    fn transform(
        &self,
        edit: impl FnOnce(&mut Editor) -> Result<Vec<String>> + Send,
    ) -> Result<Transformed, Error> {
        let mut editor = Editor::new(self.clone());
        let names = with_deep_stack(|| {
            editor.lower()?;
            let names = edit(&mut editor)?;
            editor.lower().map(|_| names)
        });
        match names {
            Ok(names) => Ok(Transformed { program: editor.program, names }),
            Err(diagnostic) => Err(editor.program.error(diagnostic)),
        }
    }
}
