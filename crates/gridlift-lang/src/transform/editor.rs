//! A program being edited: new names, new declarations, and copies of expressions.

use std::io;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::{Diagnostic, Result, Span};
use crate::expand::Expander;
use crate::ir::{Equations, Exprs};
use crate::syntax::{self, Argument, Declaration, Name, Node, NodeId, NodeKind, Rule, Tree, is_name};
use crate::{Program, Source, limits, lower};

/// Names, and the expressions that they stand for.
pub(super) type Bindings = Vec<(String, NodeId)>;

pub(super) struct Editor {
    pub program: Program,
    /// The rules that the program had to begin with.
    rules: FxHashMap<String, Rule>,
    /// Every name that the program's texts hold, so that a new one neither clashes nor hides.
    taken: FxHashSet<String>,
    /// For each stem of new names, the next number to try.
    suffixes: FxHashMap<String, usize>,
    work: usize,
}

impl Editor {
    pub fn new(program: Program) -> Self {
        let words = program.to_string();
        let words = words.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let rules = program.tree.declarations.iter().filter_map(|declaration| match declaration {
            Declaration::Rule(rule) => Some((rule.name.text.clone(), rule.clone())),
            _ => None,
        });
        let (rules, taken) = (rules.collect(), words.map(str::to_owned).collect());
        Self { program, rules, taken, suffixes: FxHashMap::default(), work: 0 }
    }

    pub fn tree(&self) -> &Tree {
        &self.program.tree
    }

    /// The equations, with the defaults of the `const`s.
    pub fn lower(&self) -> Result<Equations> {
        lower_into(self.tree(), Exprs::default())
    }

    /// Counts one step, `depth` levels down in an expression, against the limits.
    pub fn spend(&mut self, depth: usize, span: Span) -> Result<()> {
        self.work += 1;
        match () {
            _ if depth > limits::DEPTH => Err(limits::too_deep(span)),
            _ if self.work > 8 * limits::OPERATIONS || self.tree().size() > 2 * limits::OPERATIONS => {
                Err(Diagnostic::new(span, "this expands to too many operations to search")
                    .help("limit the transformation to fewer statements"))
            }
            _ => Ok(()),
        }
    }

    /// `stem`, or the first of `stem_1`, `stem_2`, .. that is free.
    pub fn fresh_name(&mut self, stem: &str) -> Result<Name> {
        require_name(stem)?;
        let declared = Expander::new(&self.program.tree, &[])?;
        let number = self.suffixes.entry(stem.to_owned()).or_default();
        loop {
            let text = if *number == 0 { stem.to_owned() } else { format!("{stem}_{number}") };
            *number += 1;
            if !declared.knows(&text) && self.taken.insert(text.clone()) {
                return Ok(Name { text, span: Span::default() });
            }
        }
    }

    /// Parses `text`, which must be one declaration, into nodes of the tree. Messages call it `title`.
    pub fn parse_declaration(&mut self, title: &str, text: &str) -> Result<Declaration> {
        let Program { tree, sources, .. } = &mut self.program;
        let known = tree.declarations.len();
        let mut no_files = |_: &_| Err(io::Error::other("only a program can use a file"));
        let statements = syntax::parse_into(tree, Source::new(title, text), sources, &mut no_files)?;
        match (<[_; 1]>::try_from(tree.declarations.split_off(known)), &statements[..]) {
            (Ok([declaration]), []) => Ok(declaration),
            _ => Err(Diagnostic::new(Span::default(), format!("the {title} is not one expression"))),
        }
    }

    /// A new use of a rule or a field, in place of the expression at `span`.
    pub fn mention(&mut self, name: &str, arguments: Vec<NodeId>, span: Span) -> NodeId {
        let name = Name { text: name.to_owned(), span };
        let arguments: Vec<_> = arguments.into_iter().map(|value| Argument { name: None, value }).collect();
        let kind = if arguments.is_empty() { NodeKind::Name(name) } else { NodeKind::Call(name, arguments) };
        self.program.tree.add(Node { kind, span })
    }

    /// A copy of `id`, with copies of what `bindings` gives in place of those names.
    pub fn copy(&mut self, id: NodeId, bindings: &[(String, NodeId)], depth: usize) -> Result<NodeId> {
        let mut node = self.tree()[id].clone();
        self.spend(depth, node.span)?;
        if let Some(value) = self.tree().word(id).and_then(|name| lookup(bindings, &name.text)) {
            return self.copy(value, &[], depth);
        }
        let is_bracket = matches!(node.kind, NodeKind::Bracket(..));
        for (key, operand) in node.kind.operands_mut() {
            // An axis that a bracket replaces may be a parameter.
            if let Some(key) = key.filter(|_| is_bracket)
                && let Some(axis) = lookup(bindings, &key.text).and_then(|value| self.tree().word(value))
            {
                *key = axis.clone();
            }
            *operand = self.copy(*operand, bindings, depth + 1)?;
        }
        Ok(self.program.tree.add(node))
    }

    /// What `id` stands for, if it is a use of a rule.
    pub fn unfold(&mut self, id: NodeId, depth: usize) -> Result<Option<NodeId>> {
        let (name, arguments) = match &self.tree()[id].kind {
            NodeKind::Name(name) => (name, &[][..]),
            NodeKind::Call(name, arguments) => (name, &arguments[..]),
            _ => return Ok(None),
        };
        let Some(rule) = self.rules.get(&name.text).filter(|rule| rule.parameters.len() == arguments.len())
        else {
            return Ok(None);
        };
        let bindings = rule.parameters.iter().zip(arguments).map(|(name, it)| (name.text.clone(), it.value));
        self.copy(rule.body, &bindings.collect::<Bindings>(), depth).map(Some)
    }

    /// The operands of `id`, each with the name that it is given under.
    pub fn operands(&self, id: NodeId) -> Vec<(Option<String>, NodeId)> {
        let mut kind = self.tree()[id].kind.clone();
        kind.operands_mut()
            .into_iter()
            .map(|(key, operand)| (key.map(|key| key.text.clone()), *operand))
            .collect()
    }

    /// The expression as text, which is equal for equal expressions.
    pub fn show(&self, id: NodeId) -> String {
        self.tree().show(id)
    }
}

pub(super) fn lower_into(tree: &Tree, exprs: Exprs) -> Result<Equations> {
    lower::program(tree, Expander::new(tree, &[])?, exprs)
}

pub(super) fn lookup(bindings: &[(String, NodeId)], name: &str) -> Option<NodeId> {
    bindings.iter().find(|(known, _)| known == name).map(|&(_, value)| value)
}

pub(super) fn require_name(name: &str) -> Result<()> {
    if is_name(name) {
        return Ok(());
    }
    Err(Diagnostic::new(Span::default(), format!("{name:?} is not a name"))
        .help("use letters, digits and `_`, and start with no digit"))
}
