//! Looks names up, and substitutes rules and `const`s.

use super::declare::{SPACE_ORDER, Symbol};
use super::{Counter, Expander, Form, Scope, Shape, Value};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::ir::{AxisId, AxisKind};
use crate::limits;
use crate::syntax::{Declaration, Extent, Name, NodeId, Rule};

impl<'a> Expander<'a> {
    pub(super) fn name(&mut self, name: &Name, scope: Scope) -> Result<Value> {
        if let Some((_, argument)) = scope.iter().find(|(parameter, _)| *parameter == name.text) {
            return Ok(argument.clone());
        }
        let form = match (self.symbols.get(&name.text).copied(), name.text.as_str()) {
            (Some(Symbol::Axis(axis)), _) => Form::Counter(Counter::Axis(axis)),
            (Some(Symbol::Const(..) | Symbol::Setting(_)), text) => Form::Real(self.const_value(text)?.0),
            (Some(Symbol::Field(field)), _) => Form::Field(field),
            (Some(Symbol::Group(shape, group)), _) => return Ok(self.components(shape, group, name.span)),
            (Some(Symbol::Rule(rule)), _) => return self.substitute(rule, Vec::new(), name.span),
            (Some(Symbol::Region(_)), text) => {
                return Err(Diagnostic::new(name.span, format!("`{text}` is a region, not a value"))
                    .help(format!("write `on {text} {{ }}`")));
            }
            (None, "t") => Form::Counter(Counter::Step),
            (None, "dt") => Form::Dt,
            (None, "pi") => Form::Real(std::f64::consts::PI),
            (None, "identity") => return self.identity(name.span),
            (None, _) => {
                let parameters = scope.iter().map(|(parameter, _)| *parameter);
                return Err(self.undeclared(name, parameters.chain(["dt", "pi", "identity"])));
            }
        };
        Ok(self.form(form, name.span).into())
    }

    pub(super) fn undeclared<'n>(&mut self, name: &Name, also: impl Iterator<Item = &'n str>) -> Diagnostic {
        self.misnamed = true;
        let mut known: Vec<&str> = self.symbols.keys().map(String::as_str).collect();
        also.for_each(|name| known.push(name));
        Diagnostic::new(name.span, format!("`{}` is not declared", name.text)).suggest(&name.text, known)
    }

    /// An axis or `t`, perhaps through a rule's parameter.
    pub(super) fn counter(&mut self, name: &Name, scope: Scope) -> Result<Counter> {
        let value = self.name(name, scope)?;
        match (value.shape, &self[value.parts[0]].form) {
            (Shape::Scalar, Form::Counter(counter)) => Ok(*counter),
            _ => Err(not_an_axis(name)),
        }
    }

    pub fn axis(&mut self, name: &Name) -> Result<AxisId> {
        match self.symbols.get(&name.text) {
            Some(Symbol::Axis(axis)) => Ok(*axis),
            None if name.text != "t" => Err(self.undeclared(name, [].into_iter())),
            _ => Err(not_an_axis(name)),
        }
    }

    pub(super) fn expand_axis(&mut self, node: NodeId, scope: Scope) -> Result<AxisId> {
        let form = self.expand_scalar(node, scope)?;
        match self[form].form {
            Form::Counter(Counter::Axis(axis)) => Ok(axis),
            _ => Err(Diagnostic::new(self.tree[node].span, "expected the name of an axis")),
        }
    }

    /// Refuses an axis that has no spacing, since `what` needs one.
    pub(super) fn require_grid_axis(&self, axis: AxisId, what: &str, span: Span) -> Result<AxisId> {
        let name = &self.equations[axis].name;
        match self.equations[axis].kind {
            AxisKind::Grid => Ok(axis),
            _ => Err(Diagnostic::new(
                span,
                format!("{what} needs a grid axis, but `{name}` is declared with `axis`"),
            )),
        }
    }

    /// The grid's rank, which `what` needs.
    pub fn require_grid(&self, what: &str, span: Span) -> Result<usize> {
        match self.equations.rank() {
            0 => Err(Diagnostic::new(span, format!("{what} needs a grid")).help("declare one: `grid x, y;`")),
            rank => Ok(rank),
        }
    }

    /// What a `region` was declared as, or `None` for the built-in `interior`.
    pub fn region(&self, name: &Name) -> Result<Option<&'a [Extent]>> {
        match self.symbols.get(&name.text) {
            Some(Symbol::Region(extents)) => Ok(Some(extents)),
            _ if name.text == "interior" => Ok(None),
            _ => {
                let regions = self.symbols.iter().filter(|(_, symbol)| matches!(symbol, Symbol::Region(_)));
                Err(Diagnostic::new(name.span, format!("`{}` is not a region", name.text))
                    .suggest(&name.text, regions.map(|(name, _)| name.as_str()).chain(["interior"]))
                    .help("write a range, as in `x in 1..x.len`, or declare it: `region left = x in 0..10;`"))
            }
        }
    }

    /// The value of a `const`, and where the program gives it.
    pub(super) fn const_value(&mut self, name: &str) -> Result<(f64, Span)> {
        match self.symbols[name] {
            Symbol::Setting(value) => Ok((value, Span::default())),
            Symbol::Const(name, body) => {
                let span = self.tree[body].span;
                let value = self.instance(name, body, &[], Vec::new(), span)?.scalar(span)?;
                Ok((self.require_constant(value, &format!("`{}`", name.text), span)?, span))
            }
            _ => unreachable!("`{name}` is not a const"),
        }
    }

    pub fn space_order(&mut self) -> Result<i64> {
        let (value, span) = self.const_value(SPACE_ORDER)?;
        if value % 2.0 == 0.0 && (2.0..=limits::ORDER as f64).contains(&value) {
            return Ok(value as i64);
        }
        Err(Diagnostic::new(
            span,
            format!("`{SPACE_ORDER}` must be even, from 2 to {}, but is {value}", limits::ORDER),
        ))
    }

    pub(super) fn substitute(&mut self, rule: &'a Rule, arguments: Vec<Value>, span: Span) -> Result<Value> {
        super::call::check_count(&rule.name.text, rule.parameters.len(), arguments.len(), span)?;
        self.instance(&rule.name, rule.body, &rule.parameters, arguments, span)
    }

    fn instance(
        &mut self,
        name: &'a Name,
        body: NodeId,
        parameters: &[Name],
        arguments: Vec<Value>,
        span: Span,
    ) -> Result<Value> {
        let key = (body, arguments);
        if let Some(known) = self.instances.get(&key) {
            return Ok(known.clone());
        }
        if let Some(first) = self.active.get_index_of(&body) {
            self.misnamed = true;
            let cycle: Vec<_> = self.active[first..].values().copied().chain([name.text.as_str()]).collect();
            return Err(Diagnostic::new(
                span,
                format!("`{}` is defined by itself: {}", name.text, cycle.join(" -> ")),
            )
            .help("rules and consts cannot be recursive; to iterate, use `repeat`"));
        }
        let scope: Vec<_> =
            parameters.iter().map(|name| name.text.as_str()).zip(key.1.iter().cloned()).collect();
        self.active.insert(body, &name.text);
        let value = self.expand(body, &scope);
        self.active.pop();
        self.instances.insert(key, value.clone()?);
        value
    }

    /// Finds misspelt names and recursion in rules that no statement uses. Those of a `use`d file are
    /// left alone, since they may be meant for another grid.
    pub fn check_unused_rules(&mut self) -> Result<()> {
        let used: rustc_hash::FxHashSet<_> = self.instances.keys().map(|(body, _)| *body).collect();
        for declaration in &self.tree.declarations {
            if let Declaration::Rule(rule) = declaration
                && rule.name.span.source == 0
                && !used.contains(&rule.body)
            {
                let anything = Value::from(self.form(Form::Integer(2), rule.name.span));
                let tried = self.substitute(rule, vec![anything; rule.parameters.len()], rule.name.span);
                if self.misnamed {
                    tried?;
                }
            }
        }
        Ok(())
    }
}

fn not_an_axis(name: &Name) -> Diagnostic {
    Diagnostic::new(name.span, format!("`{}` is not an axis", name.text))
}
