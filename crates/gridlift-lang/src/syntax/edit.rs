//! Takes a tree apart and adds to it. Nodes are never changed or shared: an edit makes new ones.

use super::{Argument, Node, NodeId, NodeKind, Statement, StatementKind, Tree};

impl Tree {
    /// How many nodes it has, in use or not.
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() - 1)
    }
}

impl NodeKind {
    /// Each operand, with the name that it is given under, as in `x = 0` or `order = 4`.
    pub fn operands_mut(&mut self) -> Vec<(Option<&mut super::Name>, &mut NodeId)> {
        let (plain, arguments): (Vec<_>, &mut [Argument]) = match self {
            Self::Integer(_) | Self::Real(_) | Self::Name(_) => (vec![], &mut []),
            Self::Negate(a) | Self::Not(a) => (vec![a], &mut []),
            Self::Infix(_, a, b) => (vec![a, b], &mut []),
            Self::Call(_, arguments) => (vec![], arguments),
            Self::Member(a, _, arguments) | Self::Bracket(a, arguments) => (vec![a], arguments),
            Self::List(items) => (items.iter_mut().collect(), &mut []),
        };
        let named = arguments.iter_mut().map(|argument| (argument.name.as_mut(), &mut argument.value));
        plain.into_iter().map(|operand| (None, operand)).chain(named).collect()
    }

    /// Whether the two are one operation, whatever their operands.
    pub fn has_head_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => a == b,
            (Self::Real(a), Self::Real(b)) => a == b,
            (Self::Infix(a, ..), Self::Infix(b, ..)) => a == b,
            (Self::Name(a), Self::Name(b))
            | (Self::Call(a, _), Self::Call(b, _))
            | (Self::Member(_, a, _), Self::Member(_, b, _)) => a.text == b.text,
            (Self::Negate(_), Self::Negate(_))
            | (Self::Not(_), Self::Not(_))
            | (Self::Bracket(..), Self::Bracket(..))
            | (Self::List(_), Self::List(_)) => true,
            _ => false,
        }
    }
}

impl Statement {
    /// The blocks directly inside.
    pub fn blocks_mut(&mut self) -> Vec<&mut Vec<Self>> {
        match &mut self.kind {
            StatementKind::If { then, otherwise, .. } => vec![then, otherwise],
            StatementKind::On { body, .. }
            | StatementKind::TimeLoop { body, .. }
            | StatementKind::Sweep { body, .. }
            | StatementKind::Repeat { body, .. } => vec![body],
            _ => vec![],
        }
    }

    /// Its left sides: none for a block.
    pub fn targets(&self) -> &[NodeId] {
        match &self.kind {
            StatementKind::Assign { target, .. }
            | StatementKind::Solve { target, .. }
            | StatementKind::Sample { target, .. } => std::slice::from_ref(target),
            StatementKind::Inject { targets, .. } => targets,
            _ => &[],
        }
    }

    /// The values that it computes itself, indices aside.
    pub fn values_mut(&mut self) -> Vec<&mut NodeId> {
        match &mut self.kind {
            StatementKind::Assign { value, .. }
            | StatementKind::Inject { value, .. }
            | StatementKind::Sample { value, .. }
            | StatementKind::If { condition: value, .. }
            | StatementKind::Repeat { until: Some(value), .. } => vec![value],
            StatementKind::Solve { left, right, .. } => vec![left, right],
            _ => vec![],
        }
    }
}
