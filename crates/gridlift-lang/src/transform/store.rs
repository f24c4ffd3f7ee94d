//! Rule to field and back: `let s = sin(a); v = s * u` and `s: Function(local); s = sin(a); v = s * u`.

use super::editor::Editor;
use super::meaning::{compare, may_fail};
use super::search::{Path, Within, locate};
use super::template::{Template, no_match};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::expand::{AxisSet, Expander};
use crate::ir::{Equations, FieldId, FieldKind};
use crate::notation::commas;
use crate::syntax::{Assignment, Declaration, NodeId, Rule, Statement, StatementKind, Tree};

impl Editor {
    pub(super) fn precompute(
        &mut self,
        stem: &str,
        template: &Template,
        within: Within,
    ) -> Result<Vec<String>> {
        if let Some(name) = template.parameters.first() {
            return Err(Diagnostic::new(
                Span::default(),
                format!("a field cannot take the parameter `{name}`"),
            )
            .help("make it a wildcard, which gives a field for each thing that it matches"));
        }
        let names = self.extract_rules(stem, template, within)?;
        names.iter().try_for_each(|name| self.store(name))?;
        Ok(names)
    }

    /// Turns the new rule `name` into a field.
    fn store(&mut self, name: &str) -> Result<()> {
        let first_use = self.readers(name)?.swap_remove(0);
        let declarations = &self.tree().declarations;
        let (position, body) = (declarations.iter().enumerate())
            .find_map(|(position, declaration)| match declaration {
                Declaration::Rule(rule) if rule.name.text == name => Some((position, rule.body)),
                _ => None,
            })
            .expect("it was just declared");

        // An unused twin of the field gives both programs the same ids.
        let twin = self.fresh_name("twin")?;
        let twin = self.field_declarations(&twin.text, body)?;
        let mut computed = self.tree().clone();
        computed.declarations.extend(twin);
        let declarations = self.field_declarations(name, body)?;
        self.program.tree.declarations.remove(position);
        self.program.tree.declarations.extend(declarations);

        let (block, position) = locate(&mut self.program.tree, &first_use);
        let span = block[position].span;
        let target = self.mention(name, Vec::new(), span);
        let kind = StatementKind::Assign { target, how: Assignment::Set, value: body };
        for depth in 1..=first_use.len() {
            let mut stored = self.tree().clone();
            let (block, position) = locate(&mut stored, &first_use[..depth]);
            block.insert(position, Statement { kind: kind.clone(), span });
            let is_last = depth == first_use.len();
            match compare(&stored, &computed, name) {
                // Outside a block it runs at more points, or more often, and must not fail there.
                Ok(equations) if !is_last && may_fail(&equations, name) => {}
                Ok(_) => {
                    self.program.tree = stored;
                    break;
                }
                Err(obstacle) if is_last => return Err(obstacle),
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// Declares a field with the axes and the position of `value`, and the boundary of a field in it.
    fn field_declarations(&mut self, name: &str, value: NodeId) -> Result<Vec<Declaration>> {
        let mut forms = Expander::new(self.tree(), &[])?;
        forms.complete_fields()?;
        let form = forms.scalar(value)?;
        let facts = forms[form].facts;
        if facts.points.is_some() {
            return Err(Diagnostic::new(
                self.tree()[value].span,
                "a field cannot hold a value for each point",
            ));
        }
        let equations = self.lower()?;
        let list = |axes: AxisSet| commas(axes.iter().map(|axis| &equations[axis].name));
        let is_on_grid = facts.axes.iter().map(|axis| axis.0).eq(0..equations.rank());
        let options = [
            Some("local".to_owned()),
            (!is_on_grid).then(|| format!("axes = [{}]", list(facts.axes))),
            facts
                .sites
                .staggered
                .iter()
                .next()
                .map(|_| format!("staggered = [{}]", list(facts.sites.staggered))),
        ];
        let mut lines = vec![format!("{name}: Function({});", commas(options.into_iter().flatten()))];

        let model = self.first_field(value, &equations)?.map_or(&[][..], |field| &equations[field].axes);
        let sides = model.iter().filter(|along| facts.axes.contains(along.axis)).filter_map(|along| {
            let rule = along.rules[0]
                .filter(|&rule| super::meaning::commutes(rule) && along.rules[1] == Some(rule))?;
            Some(format!("{} = {}", equations[along.axis].name, rule.name()))
        });
        let sides = commas(sides);
        lines.extend((!sides.is_empty()).then(|| format!("boundary {name}: {sides};")));
        lines.iter().map(|line| self.parse_declaration("new field", line)).collect()
    }

    /// The first field on the grid that `value` names.
    fn first_field(&mut self, value: NodeId, equations: &Equations) -> Result<Option<FieldId>> {
        let (mut pending, mut seen) = (vec![value], rustc_hash::FxHashSet::default());
        while let Some(id) = pending.pop() {
            if let Some(name) = self.tree().word(id) {
                let field = equations.fields.iter().position(|field| field.name == name.text);
                if let Some(field) = field.map(FieldId).filter(|&field| !equations[field].axes.is_empty()) {
                    return Ok(Some(field));
                } else if !seen.insert(name.text.clone()) {
                    continue;
                }
            }
            match self.unfold(id, 0)? {
                Some(body) => pending.push(body),
                None => pending.extend(self.operands(id).into_iter().rev().map(|(_, operand)| operand)),
            }
        }
        Ok(None)
    }

    /// The statements that read `name`.
    fn readers(&mut self, name: &str) -> Result<Vec<Path>> {
        let statements = self.tree().statements.clone();
        let readers = self.rename(name, "", Within::All);
        self.program.tree.statements = statements;
        readers
    }

    fn rename(&mut self, old: &str, new: &str, within: Within) -> Result<Vec<Path>> {
        self.replace(within, &mut |editor, id, _| {
            Ok(editor.tree().word(id).filter(|name| name.text == old).map(|_| (new.to_owned(), Vec::new())))
        })
    }

    pub(super) fn inline(&mut self, field: &str, within: Within) -> Result<Vec<String>> {
        let (definition, value) = self.definition(field)?;
        let stored = self.tree().clone();
        let (name, body) = (self.fresh_name(&format!("{field}_rule"))?, self.copy(value, &[], 0)?);
        let changed = self.rename(field, &name.text, within)?;
        if changed.is_empty() {
            return Err(no_match(&format!("read of `{field}`")));
        } else if changed.contains(&definition) {
            return Err(Diagnostic::new(self.tree()[value].span, format!("`{field}` is defined by itself"))
                .help("only an assignment that does not read its own field can be inlined"));
        }
        let names = vec![name.text.clone()];
        self.program.tree.declarations.push(Declaration::Rule(Rule { name, parameters: Vec::new(), body }));
        compare(&stored, self.tree(), field)?;

        // The program is whole without the field unless something still names it.
        let mut without = self.tree().clone();
        let (block, position) = locate(&mut without, &definition);
        block.remove(position);
        let is_local = self.lower()?.fields.iter().any(|it| it.name == field && it.local);
        if is_local && undeclare(&mut without, field) {
            let with = std::mem::replace(&mut self.program.tree, without);
            if self.lower().is_err() {
                self.program.tree = with;
            }
        }
        Ok(names)
    }

    /// The one statement that writes `field`, and its right side.
    fn definition(&mut self, field: &str) -> Result<(Path, NodeId)> {
        let writers = self.choose(Within::Writing(&[field]))?;
        let (block, position) = locate(&mut self.program.tree, writers.last().expect("or it is an error"));
        let Statement { kind, span } = block[position].clone();
        if writers.len() > 1 {
            return Err(Diagnostic::new(span, format!("{} statements write `{field}`", writers.len())).help(
                "only a field with one assignment can be inlined; give each value a field of its own",
            ));
        }
        let is_plain = self.lower()?.fields.iter().any(|it| {
            it.name == field
                && it.time == crate::ir::Time::Constant
                && matches!(it.kind, FieldKind::Dense | FieldKind::Scalar)
        });
        match kind {
            StatementKind::Assign { target, how: Assignment::Set, value }
                if is_plain && self.tree().word(target).is_some() =>
            {
                Ok((writers[0].clone(), value))
            }
            _ => Err(Diagnostic::new(span, format!("this is not a plain assignment to `{field}`"))
                .help("only `f = e;` can be inlined, where `f` is a `Function` or a `Scalar`")),
        }
    }
}

/// Takes `field` out of the declarations, and says whether any had it.
fn undeclare(tree: &mut Tree, field: &str) -> bool {
    let mut found = false;
    tree.declarations.retain_mut(|declaration| match declaration {
        Declaration::Fields { names, .. } | Declaration::Boundary { fields: names, .. } => {
            found |= names.extract_if(.., |name| name.text == field).count() > 0;
            !names.is_empty()
        }
        _ => true,
    });
    found
}
