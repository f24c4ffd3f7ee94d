//! Reads the options in parentheses after a type or a derivative.

use std::ops::RangeInclusive;

use super::{Expander, FormId, Scope};
use crate::diagnostic::{Diagnostic, Result, Span, alternatives};
use crate::syntax::{Argument, Name, NodeId, NodeKind};

/// The options that stand alone; all others take a value.
const FLAGS: [&str; 3] = ["save", "local", "half"];

/// Options whose names have been checked. A flag's value is its own name.
#[derive(Clone, Debug)]
pub struct Options<'a>(Vec<(&'a Name, NodeId)>);

impl Options<'_> {
    pub fn get(&self, name: &str) -> Option<NodeId> {
        self.0.iter().find(|(given, _)| given.text == name).map(|(_, value)| *value)
    }

    /// Refuses `first` together with any of `others`.
    pub fn exclude(&self, first: &str, others: &[&str]) -> Result<()> {
        match self.0.iter().find(|(given, _)| others.contains(&given.text.as_str())) {
            Some((other, _)) if self.get(first).is_some() => Err(Diagnostic::new(
                other.span,
                format!("`{}` cannot be combined with `{first}`", other.text),
            )),
            _ => Ok(()),
        }
    }
}

/// What `name` means among `choices`, which are all the `what`s that there are.
pub fn choose<T: Copy>(name: &Name, what: &str, choices: &[(&str, T)]) -> Result<T> {
    let names = || choices.iter().map(|(name, _)| *name);
    choices.iter().find(|(known, _)| *known == name.text).map(|(_, meaning)| *meaning).ok_or_else(|| {
        let error = Diagnostic::new(name.span, format!("`{}` is not {what}", name.text));
        let help = if choices.is_empty() {
            "it takes none".to_owned()
        } else {
            format!("use {}", alternatives(names()))
        };
        error.suggest(&name.text, names()).help(help)
    })
}

impl<'a> Expander<'a> {
    pub(super) fn options(&self, given: &'a [Argument], owner: &str, known: &[&str]) -> Result<Options<'a>> {
        let mut options = Options(Vec::new());
        for option in given {
            let name = option.name.as_ref().map_or_else(|| self.word(option.value, "an option"), Ok)?;
            let choices: Vec<_> = known.iter().map(|name| (*name, FLAGS.contains(name))).collect();
            let problem = match choose(name, &format!("an option of `{owner}`"), &choices)? {
                true if option.name.is_some() => "takes no value",
                false if option.name.is_none() => "needs a value",
                _ if options.get(&name.text).is_some() => "is given twice",
                _ => {
                    options.0.push((name, option.value));
                    continue;
                }
            };
            return Err(Diagnostic::new(name.span, format!("the option `{}` {problem}", name.text)));
        }
        Ok(options)
    }

    pub(super) fn word(&self, node: NodeId, what: &str) -> Result<&'a Name> {
        self.tree.word(node).ok_or_else(|| Diagnostic::new(self.tree[node].span, format!("expected {what}")))
    }

    pub(super) fn items(&self, node: NodeId) -> Result<&'a [NodeId]> {
        match &self.tree[node].kind {
            NodeKind::List(items) => Ok(items),
            _ => Err(Diagnostic::new(self.tree[node].span, "expected a list in square brackets")),
        }
    }

    pub(super) fn require_constant(&self, form: FormId, what: &str, span: Span) -> Result<f64> {
        self[form].facts.constant.ok_or_else(|| {
            Diagnostic::new(span, format!("{what} must be known at compile time"))
                .help("use only numbers and `const`s here")
        })
    }

    pub(super) fn constant(&mut self, node: NodeId, what: &str, scope: Scope) -> Result<f64> {
        let form = self.expand_scalar(node, scope)?;
        self.require_constant(form, what, self.tree[node].span)
    }

    pub(super) fn whole(
        &mut self,
        node: NodeId,
        what: &str,
        range: RangeInclusive<i64>,
        scope: Scope,
    ) -> Result<i64> {
        let value = self.constant(node, what, scope)?;
        if value.fract() == 0.0 && range.contains(&(value as i64)) {
            return Ok(value as i64);
        }
        let (low, high) = range.into_inner();
        let message = format!("{what} must be a whole number from {low} to {high}, but is {value}");
        Err(Diagnostic::new(self.tree[node].span, message))
    }
}
