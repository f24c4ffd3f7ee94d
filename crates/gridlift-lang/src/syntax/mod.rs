//! The program as it was written: no name is resolved yet.

mod declaration;
mod edit;
mod expression;
mod lexer;
mod parser;
mod print;
mod statement;

pub use lexer::is_name;
pub use parser::{parse, parse_into, unreadable};

use crate::Span;
use crate::ir::Direction;
use crate::notation::Level;

/// A whole program. Declarations hold everywhere, so they are kept apart from the statements.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    /// Operands come before what uses them.
    nodes: Vec<Node>,
    pub declarations: Vec<Declaration>,
    pub statements: Vec<Statement>,
}

impl std::ops::Index<NodeId> for Tree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl Tree {
    /// The name that `id` is, if it is nothing more.
    pub fn word(&self, id: NodeId) -> Option<&Name> {
        match &self[id].kind {
            NodeKind::Name(name) => Some(name),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(usize);

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: NodeKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum NodeKind {
    /// Kept apart from other numbers because an index needs all 64 bits.
    Integer(i64),
    Real(f64),
    Name(Name),
    Negate(NodeId),
    Not(NodeId),
    Infix(Infix, NodeId, NodeId),
    Call(Name, Vec<Argument>),
    /// `e.name` or `e.name(options)`.
    Member(NodeId, Name, Vec<Argument>),
    Bracket(NodeId, Vec<Argument>),
    List(Vec<NodeId>),
}

/// `value` or `name = value`.
#[derive(Clone, Debug)]
pub struct Argument {
    pub name: Option<Name>,
    pub value: NodeId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Infix {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Pow,
}

impl Infix {
    const ALL: [(Self, &str, Level); 14] = [
        (Self::Or, "||", Level::Or),
        (Self::And, "&&", Level::And),
        (Self::Equal, "==", Level::Comparison),
        (Self::NotEqual, "!=", Level::Comparison),
        (Self::Less, "<", Level::Comparison),
        (Self::LessEqual, "<=", Level::Comparison),
        (Self::Greater, ">", Level::Comparison),
        (Self::GreaterEqual, ">=", Level::Comparison),
        (Self::Add, "+", Level::Sum),
        (Self::Sub, "-", Level::Sum),
        (Self::Mul, "*", Level::Product),
        (Self::Div, "/", Level::Product),
        (Self::Rem, "%", Level::Product),
        (Self::Pow, "^", Level::Power),
    ];

    pub fn symbol(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn level(self) -> Level {
        Self::ALL[self as usize].2
    }
}

#[derive(Clone, Debug)]
pub enum Declaration {
    Grid(Vec<Name>),
    Axes(Vec<Name>),
    Const(Name, NodeId),
    Rule(Rule),
    Fields { names: Vec<Name>, kind: Name, options: Vec<Argument> },
    Boundary { fields: Vec<Name>, sides: Vec<Side> },
    Region(Name, Vec<Extent>),
}

/// `let name(parameters) = body;`
#[derive(Clone, Debug)]
pub struct Rule {
    pub name: Name,
    pub parameters: Vec<Name>,
    pub body: NodeId,
}

/// `rule`, `axis = rule` or `axis.end = rule`.
#[derive(Clone, Debug)]
pub struct Side {
    pub axis: Option<Name>,
    pub end: Option<Name>,
    pub rule: Name,
}

/// One part of an `on` or a `region`.
#[derive(Clone, Debug)]
pub enum Extent {
    Named(Name),
    Range(Range),
}

/// `axis in start..end`.
#[derive(Clone, Debug)]
pub struct Range {
    pub axis: Name,
    pub start: NodeId,
    pub end: NodeId,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub kind: StatementKind,
    /// Its text; for a block, the head.
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignment {
    Set,
    Add,
    Sub,
    Mul,
}

impl Assignment {
    const ALL: [Self; 4] = [Self::Set, Self::Add, Self::Sub, Self::Mul];

    pub fn symbol(self) -> &'static str {
        ["=", "+=", "-=", "*="][self as usize]
    }
}

#[derive(Clone, Debug)]
pub enum StatementKind {
    Assign { target: NodeId, how: Assignment, value: NodeId },
    Solve { target: NodeId, left: NodeId, right: NodeId },
    Inject { targets: Vec<NodeId>, how: Assignment, value: NodeId },
    Sample { target: NodeId, value: NodeId },
    On { extents: Vec<Extent>, body: Vec<Statement> },
    TimeLoop { direction: Direction, body: Vec<Statement> },
    Sweep { range: Range, direction: Direction, body: Vec<Statement> },
    If { condition: NodeId, then: Vec<Statement>, otherwise: Vec<Statement> },
    Repeat { count: NodeId, body: Vec<Statement>, until: Option<NodeId> },
}
