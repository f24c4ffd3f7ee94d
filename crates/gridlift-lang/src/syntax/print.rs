//! Prints a tree as normalised source text, which parses back to the same tree.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashMap;

use super::{Argument, Declaration, Extent, Name, NodeId, NodeKind, Side, Statement, StatementKind, Tree};
use crate::ir::Direction;
use crate::notation::{Level, Phrase, commas};

impl Display for Tree {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut printer = self.printer((0..self.nodes.len()).map(NodeId));
        self.declarations
            .iter()
            .try_for_each(|declaration| writeln!(f, "{};", printer.declaration(declaration)))?;
        self.statements.iter().try_for_each(|statement| printer.statement(f, statement, 0))
    }
}

impl Tree {
    /// The text of one expression.
    pub fn show(&self, root: NodeId) -> String {
        let (mut nodes, mut next) = (vec![root], 0);
        while let Some(&id) = nodes.get(next) {
            nodes.extend(self[id].kind.clone().operands_mut().into_iter().map(|(_, operand)| *operand));
            next += 1;
        }
        self.printer(nodes.into_iter().rev()).take(root).text
    }

    /// Operands come first in `nodes`, so one pass phrases them all without recursing.
    fn printer(&self, nodes: impl Iterator<Item = NodeId>) -> Printer {
        let mut printer = Printer { phrases: FxHashMap::default() };
        for id in nodes {
            let phrase = printer.phrase(&self[id].kind);
            printer.phrases.insert(id, phrase);
        }
        printer
    }
}

struct Printer {
    phrases: FxHashMap<NodeId, Phrase>,
}

impl Printer {
    fn take(&mut self, id: NodeId) -> Phrase {
        self.phrases.remove(&id).expect("a node has one parent")
    }

    fn arguments(&mut self, arguments: &[Argument]) -> String {
        commas(arguments.iter().map(|argument| match &argument.name {
            Some(name) => format!("{} = {}", name.text, self.take(argument.value)),
            None => self.take(argument.value).text,
        }))
    }

    fn options(&mut self, options: &[Argument]) -> String {
        if options.is_empty() { String::new() } else { format!("({})", self.arguments(options)) }
    }

    fn phrase(&mut self, node: &NodeKind) -> Phrase {
        match node {
            NodeKind::Integer(value) => Phrase::atom(value.to_string()),
            NodeKind::Real(value) => Phrase::atom(format!("{value:?}")),
            NodeKind::Name(name) => Phrase::atom(&name.text),
            NodeKind::Negate(a) => self.take(*a).prefixed("-"),
            NodeKind::Not(a) => self.take(*a).prefixed("!"),
            NodeKind::Infix(op, a, b) => self.take(*a).infix(op.symbol(), op.level(), self.take(*b)),
            NodeKind::Call(name, arguments) => {
                Phrase::atom(format!("{}({})", name.text, self.arguments(arguments)))
            }
            NodeKind::Member(a, name, options) => {
                Phrase::atom(self.take(*a).at_least(Level::Atom) + "." + &name.text + &self.options(options))
            }
            NodeKind::Bracket(a, picks) => {
                Phrase::atom(self.take(*a).at_least(Level::Atom) + "[" + &self.arguments(picks) + "]")
            }
            NodeKind::List(items) => {
                Phrase::atom(format!("[{}]", commas(items.iter().map(|a| self.take(*a)))))
            }
        }
    }

    fn extents(&mut self, extents: &[Extent]) -> String {
        commas(extents.iter().map(|extent| match extent {
            Extent::Named(name) => name.text.clone(),
            Extent::Range(r) => format!("{} in {}..{}", r.axis.text, self.take(r.start), self.take(r.end)),
        }))
    }

    fn declaration(&mut self, declaration: &Declaration) -> String {
        let list = |names: &[Name]| commas(names.iter().map(|name| &name.text));
        let side = |side: &Side| match (&side.axis, &side.end) {
            (Some(axis), Some(end)) => format!("{}.{} = {}", axis.text, end.text, side.rule.text),
            (Some(axis), None) => format!("{} = {}", axis.text, side.rule.text),
            (None, _) => side.rule.text.clone(),
        };
        match declaration {
            Declaration::Grid(axes) => format!("grid {}", list(axes)),
            Declaration::Axes(axes) => format!("axis {}", list(axes)),
            Declaration::Const(name, value) => format!("const {} = {}", name.text, self.take(*value)),
            Declaration::Rule(rule) if rule.parameters.is_empty() => {
                format!("let {} = {}", rule.name.text, self.take(rule.body))
            }
            Declaration::Rule(rule) => {
                format!("let {}({}) = {}", rule.name.text, list(&rule.parameters), self.take(rule.body))
            }
            Declaration::Fields { names, kind, options } => {
                format!("{}: {}{}", list(names), kind.text, self.options(options))
            }
            Declaration::Boundary { fields, sides } => {
                format!("boundary {}: {}", list(fields), commas(sides.iter().map(side)))
            }
            Declaration::Region(name, extents) => format!("region {} = {}", name.text, self.extents(extents)),
        }
    }

    fn block(&mut self, f: &mut Formatter, body: &[Statement], indent: usize) -> fmt::Result {
        writeln!(f, " {{")?;
        body.iter().try_for_each(|statement| self.statement(f, statement, indent + 4))?;
        write!(f, "{:indent$}}}", "")
    }

    fn statement(&mut self, f: &mut Formatter, statement: &Statement, indent: usize) -> fmt::Result {
        write!(f, "{:indent$}{}", "", self.head(&statement.kind))?;
        match &statement.kind {
            StatementKind::On { body, .. }
            | StatementKind::TimeLoop { body, .. }
            | StatementKind::Sweep { body, .. }
            | StatementKind::If { then: body, .. }
            | StatementKind::Repeat { body, .. } => self.block(f, body, indent)?,
            _ => write!(f, ";")?,
        }
        match &statement.kind {
            StatementKind::If { otherwise, .. } if !otherwise.is_empty() => {
                write!(f, " else")?;
                self.block(f, otherwise, indent)?;
            }
            StatementKind::Repeat { until: Some(condition), .. } => {
                write!(f, " until {};", self.take(*condition))?
            }
            _ => {}
        }
        writeln!(f)
    }

    fn head(&mut self, statement: &StatementKind) -> String {
        match statement {
            StatementKind::Assign { target, how, value } => {
                format!("{} {} {}", self.take(*target), how.symbol(), self.take(*value))
            }
            StatementKind::Solve { target, left, right } => {
                format!("solve {}: {} = {}", self.take(*target), self.take(*left), self.take(*right))
            }
            StatementKind::Inject { targets, how, value } => {
                let targets = commas(targets.iter().map(|target| self.take(*target)));
                format!("inject {targets} {} {}", how.symbol(), self.take(*value))
            }
            StatementKind::Sample { target, value } => {
                format!("sample {} = {}", self.take(*target), self.take(*value))
            }
            StatementKind::On { extents, .. } => format!("on {}", self.extents(extents)),
            StatementKind::TimeLoop { direction: Direction::Up, .. } => "for t".to_owned(),
            StatementKind::TimeLoop { direction: Direction::Down, .. } => "for t.rev()".to_owned(),
            StatementKind::Sweep { range, direction, .. } => {
                let (open, close) = if *direction == Direction::Down { ("(", ").rev()") } else { ("", "") };
                format!(
                    "for {} in {open}{}..{}{close}",
                    range.axis.text,
                    self.take(range.start),
                    self.take(range.end)
                )
            }
            StatementKind::If { condition, .. } => format!("if {}", self.take(*condition)),
            StatementKind::Repeat { count, .. } => format!("repeat {}", self.take(*count)),
        }
    }
}
