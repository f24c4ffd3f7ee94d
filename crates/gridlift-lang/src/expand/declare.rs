//! Enters a program's declarations into the table of names.

use rustc_hash::FxHashMap;

use super::call::is_core_function;
use super::{Expander, Shape};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::ir::{Axis, AxisId, AxisKind, Equations, FieldId};
use crate::limits;
use crate::syntax::{Declaration, Extent, Name, NodeId, Rule, Tree};

pub const SPACE_ORDER: &str = "space_order";

/// What a name stands for.
#[derive(Clone, Copy, Debug)]
pub enum Symbol<'a> {
    Axis(AxisId),
    /// A `const` with the value that the program gives it.
    Const(&'a Name, NodeId),
    /// A `const` whose value comes from the caller, or `space_order` by default.
    Setting(f64),
    Rule(&'a Rule),
    Field(FieldId),
    /// A position in [`Equations::groups`].
    Group(Shape, usize),
    Region(&'a [Extent]),
}

impl<'a> Expander<'a> {
    /// Declares every name. Options that are expressions wait for [`Self::complete_fields`].
    pub fn new(tree: &'a Tree, settings: &[(&str, f64)]) -> Result<Self> {
        let mut this = Self {
            tree,
            equations: Equations::default(),
            details: Vec::new(),
            symbols: Default::default(),
            forms: Vec::new(),
            paired: Vec::new(),
            instances: FxHashMap::default(),
            active: Default::default(),
            exact: FxHashMap::default(),
            misnamed: false,
            depth: 0,
            work: 0,
        };
        // The grid's axes come first among the axes, and all axes before the fields that have them.
        for declaration in &tree.declarations {
            if let Declaration::Grid(names) = declaration {
                this.declare_grid(names)?;
            }
        }
        for declaration in &tree.declarations {
            if let Declaration::Axes(names) = declaration {
                names.iter().try_for_each(|name| this.declare_axis(name, AxisKind::Plain))?;
            }
        }
        for declaration in &tree.declarations {
            match declaration {
                Declaration::Const(name, value) => this.declare(name, Symbol::Const(name, *value))?,
                Declaration::Rule(rule) => this.declare_rule(rule)?,
                Declaration::Region(name, extents) => this.declare(name, Symbol::Region(extents))?,
                Declaration::Fields { names, kind, options } => this.declare_fields(names, kind, options)?,
                Declaration::Grid(_) | Declaration::Axes(_) | Declaration::Boundary { .. } => {}
            }
        }
        this.symbols.entry(SPACE_ORDER.to_owned()).or_insert(Symbol::Setting(2.0));
        settings.iter().try_for_each(|&(name, value)| this.set(name, value))?;
        Ok(this)
    }

    /// Whether `name` means anything in this program.
    pub fn knows(&self, name: &str) -> bool {
        self.symbols.contains_key(name)
            || is_core_function(name)
            || ["t", "dt", "pi", "identity"].contains(&name)
    }

    /// Every `const` and its value.
    pub fn consts(&mut self) -> Result<Vec<(String, f64)>> {
        let names: Vec<_> = self.const_names().map(str::to_owned).collect();
        names.into_iter().map(|name| self.const_value(&name).map(|(value, _)| (name, value))).collect()
    }

    pub(super) fn declare(&mut self, name: &Name, symbol: Symbol<'a>) -> Result<()> {
        let text = name.text.as_str();
        let error = |message: String, help| Err(Diagnostic::new(name.span, message).help(help));
        if ["t", "dt", "pi"].contains(&text) {
            return error(
                format!("the name `{text}` is taken"),
                "`t`, `dt` and `pi` are built in; choose another",
            );
        }
        if text == SPACE_ORDER && !matches!(symbol, Symbol::Const(..)) {
            return error(format!("`{text}` must be a `const`"), "write `const space_order = 4;`");
        }
        match self.symbols.insert(text.to_owned(), symbol) {
            Some(_) => {
                error(format!("`{text}` is declared twice"), "remove or rename one of the declarations")
            }
            None => Ok(()),
        }
    }

    fn const_names(&self) -> impl Iterator<Item = &str> {
        let consts = self.symbols.iter().filter(|(_, s)| matches!(s, Symbol::Const(..) | Symbol::Setting(_)));
        consts.map(|(name, _)| name.as_str())
    }

    fn set(&mut self, name: &str, value: f64) -> Result<()> {
        let error = |message| Diagnostic::new(Span::default(), message);
        if !self.const_names().any(|known| known == name) {
            return Err(error(format!("the program has no const `{name}`")).suggest(name, self.const_names()));
        }
        if !value.is_finite() {
            return Err(error(format!("the const `{name}` must be finite, but is set to {value}")));
        }
        self.symbols[name] = Symbol::Setting(value);
        Ok(())
    }

    fn declare_grid(&mut self, names: &[Name]) -> Result<()> {
        if !self.equations.axes.is_empty() {
            return Err(Diagnostic::new(names[0].span, "the grid is declared twice")
                .help("list all its axes in one `grid`, and declare others with `axis`"));
        }
        if let Some(extra) = names.get(limits::RANK) {
            let message =
                format!("a grid has at most {} axes, but this one has {}", limits::RANK, names.len());
            return Err(Diagnostic::new(extra.span, message).help("declare the others with `axis`"));
        }
        for name in names {
            if let Some(stem) = name.text.strip_suffix('2')
                && (stem == "t" || names.iter().any(|other| other.text == stem))
            {
                let message =
                    format!("`{stem}` and `{stem}2` cannot both be axes: `.d{stem}2` would mean two things");
                return Err(Diagnostic::new(name.span, message).help("rename this axis"));
            }
            self.declare_axis(name, AxisKind::Grid)?;
        }
        Ok(())
    }

    fn declare_axis(&mut self, name: &Name, kind: AxisKind) -> Result<()> {
        let id = AxisId(self.equations.axes.len());
        if id.0 == limits::AXES {
            return Err(Diagnostic::new(name.span, format!("a program has at most {} axes", limits::AXES)));
        }
        self.equations.axes.push(Axis { name: name.text.clone(), span: name.span, kind });
        self.declare(name, Symbol::Axis(id))
    }

    fn declare_rule(&mut self, rule: &'a Rule) -> Result<()> {
        let name = &rule.name;
        if !rule.parameters.is_empty() && is_core_function(&name.text) {
            let message = format!("`{}` is a built-in function", name.text);
            return Err(Diagnostic::new(name.span, message).help("choose another name for the rule"));
        }
        let mut seen = rustc_hash::FxHashSet::default();
        if let Some(twice) = rule.parameters.iter().find(|parameter| !seen.insert(&parameter.text)) {
            return Err(Diagnostic::new(
                twice.span,
                format!("the parameter `{}` is declared twice", twice.text),
            ));
        }
        self.declare(name, Symbol::Rule(rule))
    }
}
