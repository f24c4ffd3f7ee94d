//! Templates, and their unification with expressions.

use super::editor::{Bindings, Editor, lookup, require_name};
use crate::builder::Expr;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::expand::Expander;
use crate::syntax::{Declaration, Infix, NodeId, NodeKind};

/// An expression to look for. Its parameters and wildcards match anything, but each the same thing
/// wherever it appears. The operands of a `+` or a `*` match in either order.
#[derive(Clone, Debug)]
#[must_use]
pub struct Template {
    text: String,
    pub(super) parameters: Vec<String>,
    wildcards: Vec<String>,
}

impl Template {
    /// A template in the language's own syntax.
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), parameters: Vec::new(), wildcards: Vec::new() }
    }

    /// What these names match becomes the arguments of the rule.
    pub fn parameters<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        Self { parameters: names.into_iter().map(str::to_owned).collect(), ..self }
    }

    /// What these names match stays inside the rule.
    pub fn wildcards<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        Self { wildcards: names.into_iter().map(str::to_owned).collect(), ..self }
    }
}

/// Parameters and wildcards come from [`Builder::named`](crate::builder::Builder::named).
impl From<Expr<'_>> for Template {
    fn from(expr: Expr) -> Self {
        Self::new(&format!("{expr:?}"))
    }
}

/// A template whose nodes are in the tree.
pub(super) struct Pattern<'a> {
    pub root: NodeId,
    template: &'a Template,
}

/// What a template's variables stand for at one place.
pub(super) struct Match {
    pub arguments: Vec<NodeId>,
    pub wildcards: Bindings,
}

impl Pattern<'_> {
    fn variables(&self) -> impl Iterator<Item = &String> {
        self.template.parameters.iter().chain(&self.template.wildcards)
    }
}

impl Editor {
    pub(super) fn pattern<'a>(&mut self, template: &'a Template) -> Result<Pattern<'a>> {
        let text = format!("let template = {};", template.text);
        let Declaration::Rule(rule) = self.parse_declaration("template", &text)? else {
            unreachable!("the text starts with `let`")
        };
        let (pattern, span) =
            (Pattern { root: self.copy(rule.body, &[], 0)?, template }, self.tree()[rule.body].span);
        let mut unused: Vec<_> = pattern.variables().collect();
        let mut pending = vec![pattern.root];
        while let Some(id) = pending.pop() {
            let name = self.tree().word(id);
            unused.retain(|unused| name.is_none_or(|name| name.text != **unused));
            pending.extend(self.operands(id).into_iter().map(|(_, operand)| operand));
        }
        let declared = Expander::new(self.tree(), &[])?;
        for (position, name) in pattern.variables().enumerate() {
            require_name(name)?;
            let (problem, help) = match () {
                _ if declared.knows(name) => ("is a name in the program", "give it a name of its own"),
                _ if pattern.variables().take(position).any(|earlier| earlier == name) => {
                    ("is listed twice", "make it a parameter or a wildcard, once")
                }
                _ if unused.contains(&name) => ("is not in the template", "use it or drop it"),
                _ if self.tree().word(pattern.root).is_some() => {
                    ("would match everything", "put it inside an operation")
                }
                _ => continue,
            };
            return Err(
                Diagnostic::new(span, format!("the template's variable `{name}` {problem}")).help(help)
            );
        }
        Ok(pattern)
    }

    /// How the expression `id` matches, if it does.
    pub(super) fn matches(&mut self, pattern: &Pattern, id: NodeId) -> Result<Option<Match>> {
        let readings = self.unify(pattern, pattern.root, id, Vec::new(), 0)?;
        let Some(first) = readings.first() else { return Ok(None) };
        let value =
            |reading: &Bindings, name| lookup(reading, name).expect("each variable is in the template");
        let Template { parameters, wildcards, .. } = pattern.template;
        for name in wildcards {
            let one = self.show(value(first, name));
            let mut others = readings.iter().map(|reading| self.show(value(reading, name)));
            if let Some(other) = others.find(|other| *other != one) {
                let message = format!("this match is ambiguous: `{name}` could be `{one}` or `{other}`");
                return Err(Diagnostic::new(self.tree()[id].span, message)
                    .help("spell out more of the template, or make the wildcard a parameter"));
            }
        }
        Ok(Some(Match {
            arguments: parameters.iter().map(|name| value(first, name)).collect(),
            wildcards: wildcards.iter().map(|name| (name.clone(), value(first, name))).collect(),
        }))
    }

    /// Every way to extend `known` so that `part` of the pattern is the expression `id`.
    fn unify(
        &mut self,
        pattern: &Pattern,
        part: NodeId,
        id: NodeId,
        mut known: Bindings,
        depth: usize,
    ) -> Result<Vec<Bindings>> {
        self.spend(depth, self.tree()[id].span)?;
        if let Some(name) =
            self.tree().word(part).filter(|name| pattern.variables().any(|it| *it == name.text))
        {
            match lookup(&known, &name.text) {
                Some(earlier) if self.show(earlier) != self.show(id) => return Ok(vec![]),
                Some(_) => {}
                None => known.push((name.text.clone(), id)),
            }
            return Ok(vec![known]);
        }
        if !self.tree()[part].kind.has_head_of(&self.tree()[id].kind) {
            // The search itself looks inside a rule that is the whole of a match.
            let body = if depth > 0 { self.unfold(id, depth)? } else { None };
            return match body {
                Some(body) => self.unify(pattern, part, body, known, depth + 1),
                None => Ok(vec![]),
            };
        }
        let (parts, operands) = (self.operands(part), self.operands(id));
        if !parts.iter().map(|part| &part.0).eq(operands.iter().map(|operand| &operand.0)) {
            return Ok(vec![]);
        }
        let commutes = matches!(self.tree()[id].kind, NodeKind::Infix(Infix::Add | Infix::Mul, ..));
        let swapped = commutes.then(|| operands.iter().rev().cloned().collect());
        let mut readings = Vec::new();
        for order in [operands].into_iter().chain(swapped) {
            let mut partial = vec![known.clone()];
            for ((_, part), (_, operand)) in parts.iter().zip(order) {
                for known in std::mem::take(&mut partial) {
                    partial.extend(self.unify(pattern, *part, operand, known, depth + 1)?);
                }
            }
            readings.extend(partial);
        }
        Ok(readings)
    }
}

pub(super) fn no_match(what: &str) -> Diagnostic {
    Diagnostic::new(Span::default(), format!("the chosen statements have no {what}"))
}
