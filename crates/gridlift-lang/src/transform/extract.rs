//! Expression to rule: `v = a * u^2 + a * v^2` becomes `let e(f) = a * f^2; v = e(u) + e(v)`.

use indexmap::IndexMap;

use super::editor::Editor;
use super::search::{Path, Within};
use super::template::{Template, no_match};
use crate::diagnostic::{Result, Span};
use crate::syntax::{Declaration, Name, NodeId, NodeKind, Rule};

/// The rules that one transformation has made, by the text of their bodies.
struct NewRules<'a> {
    stem: &'a str,
    parameters: &'a [String],
    names: IndexMap<String, String>,
}

impl NewRules<'_> {
    /// The name of the rule for `body`, which is declared if it is the first of its kind.
    fn name(&mut self, editor: &mut Editor, body: NodeId) -> Result<String> {
        let text = editor.show(body);
        if !self.names.contains_key(&text) {
            let name = editor.fresh_name(self.stem)?;
            self.names.insert(text.clone(), name.text.clone());
            let parameters =
                self.parameters.iter().map(|text| Name { text: text.clone(), span: Span::default() });
            let rule = Rule { name, parameters: parameters.collect(), body };
            editor.program.tree.declarations.push(Declaration::Rule(rule));
        }
        Ok(self.names[&text].clone())
    }

    fn finish(self, changed: &[Path], sought: &str) -> Result<Vec<String>> {
        if changed.is_empty() { Err(no_match(sought)) } else { Ok(self.names.into_values().collect()) }
    }
}

impl Editor {
    pub(super) fn extract_rules(
        &mut self,
        stem: &str,
        template: &Template,
        within: Within,
    ) -> Result<Vec<String>> {
        let pattern = self.pattern(template)?;
        let mut rules = NewRules { stem, parameters: &template.parameters, names: IndexMap::new() };
        let changed = self.replace(within, &mut |editor, id, _| {
            let Some(found) = editor.matches(&pattern, id)? else { return Ok(None) };
            let body = editor.copy(pattern.root, &found.wildcards, 0)?;
            Ok(Some((rules.name(editor, body)?, found.arguments)))
        })?;
        rules.finish(&changed, &format!("match of `{}`", self.show(pattern.root)))
    }

    pub(super) fn extract_reduction_arguments(&mut self, stem: &str, within: Within) -> Result<Vec<String>> {
        let mut rules = NewRules { stem, parameters: &[], names: IndexMap::new() };
        let changed = self.replace(within, &mut |editor, id, parent| {
            let is_argument = parent.is_some_and(|parent| match &editor.tree()[parent].kind {
                NodeKind::Call(name, arguments) => {
                    ["sum", "minimum", "maximum"].contains(&&*name.text) && arguments[0].value == id
                }
                _ => false,
            });
            // A rule's argument is searched twice if the rule is written out.
            let is_done =
                editor.tree().word(id).is_some_and(|name| rules.names.values().any(|it| *it == name.text));
            if !is_argument || is_done {
                return Ok(None);
            }
            let body = editor.copy(id, &[], 0)?;
            Ok(Some((rules.name(editor, body)?, Vec::new())))
        })?;
        rules.finish(&changed, "reduction")
    }
}
