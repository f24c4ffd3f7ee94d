//! Resolves names, substitutes rules and splits vectors into components: from the tree to [`Form`]s.

mod boundary;
mod call;
mod declare;
mod derivative;
mod facts;
mod fields;
mod form;
mod member;
mod names;
mod options;
mod tensor;
mod value;
mod weights;

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub use derivative::Difference;
pub use form::{Average, AxisSet, Counter, Form, FormId};
pub use value::{Shape, Value};

use crate::diagnostic::{Diagnostic, Result, Span};
use crate::ir::{Binary, Equations, FieldId, Unary};
use crate::limits;
use crate::syntax::{Argument, Infix, NodeId, NodeKind, Tree};
use declare::Symbol;
use facts::Known;

/// The parameters of the rule being substituted, and their arguments.
type Scope<'s> = &'s [(&'s str, Value)];

/// A program's declarations, and the forms of its expressions.
pub struct Expander<'a> {
    pub tree: &'a Tree,
    /// The axes and fields so far.
    pub equations: Equations,
    /// The options of each field that only the lowering can apply.
    pub details: Vec<fields::Details<'a>>,
    symbols: IndexMap<String, Symbol<'a>, FxBuildHasher>,
    forms: Vec<Known>,
    /// Sparse functions that must have equal point counts.
    paired: Vec<(FieldId, FieldId)>,
    /// Each rule and `const` is expanded once for each list of arguments, by its body.
    instances: FxHashMap<(NodeId, Vec<Value>), Value>,
    /// The rules and `const`s being expanded, outermost first.
    active: IndexMap<NodeId, &'a str, FxBuildHasher>,
    /// Exact weights by degree, lowest point and count.
    exact: FxHashMap<(usize, i64, i64), derivative::Taps>,
    /// Set by a mistake that no choice of a rule's arguments could mend.
    misnamed: bool,
    depth: usize,
    work: usize,
}

impl<'a> Expander<'a> {
    /// An expression outside any rule.
    pub fn expression(&mut self, node: NodeId) -> Result<Value> {
        if let Some(known) = self.instances.get(&(node, Vec::new())) {
            return Ok(known.clone());
        }
        let value = self.expand(node, &[])?;
        self.instances.insert((node, Vec::new()), value.clone());
        Ok(value)
    }

    /// An expression outside any rule that must have one component.
    pub fn scalar(&mut self, node: NodeId) -> Result<FormId> {
        self.expression(node)?.scalar(self.tree[node].span)
    }

    fn expand(&mut self, node: NodeId, scope: Scope) -> Result<Value> {
        let span = self.tree[node].span;
        self.work += 1;
        if self.work.max(self.forms.len()) > limits::OPERATIONS {
            return Err(limits::too_large(span));
        }
        if self.depth == limits::DEPTH {
            return Err(limits::too_deep(span));
        }
        self.depth += 1;
        let value = self.expand_node(node, scope);
        self.depth -= 1;
        let value = value?;
        let deep = value.parts.iter().any(|&part| self[part].facts.depth > limits::DEPTH);
        if deep { Err(limits::too_deep(span)) } else { Ok(value) }
    }

    fn expand_node(&mut self, node: NodeId, scope: Scope) -> Result<Value> {
        let span = self.tree[node].span;
        match &self.tree[node].kind {
            NodeKind::Integer(value) => Ok(self.form(Form::Integer(*value), span).into()),
            NodeKind::Real(value) => Ok(self.form(Form::Real(*value), span).into()),
            NodeKind::Name(name) => self.name(name, scope),
            NodeKind::Negate(a) => {
                Ok(self.expand(*a, scope)?.map(|a| self.form(Form::Unary(Unary::Neg, a), span)))
            }
            NodeKind::Not(a) => {
                let a = self.expand_scalar(*a, scope)?;
                Ok(self.against_zero(Binary::Equal, a, span).into())
            }
            NodeKind::Infix(op, a, b) => {
                let (a, b) = (self.expand(*a, scope)?, self.expand(*b, scope)?);
                self.infix(*op, &a, &b, span)
            }
            NodeKind::Call(name, arguments) => self.call(name, arguments, scope, span),
            NodeKind::Member(a, name, options) => {
                let receiver = self.expand(*a, scope)?;
                self.member(&receiver, name, options, scope, span)
            }
            NodeKind::Bracket(a, picks) => {
                let (inner, picks) = (self.expand(*a, scope)?, self.picks(picks, scope)?);
                Ok(inner.map(|inner| self.form(Form::Bracket(inner, picks.clone()), span)))
            }
            NodeKind::List(items) => self.list(items, scope, span),
        }
    }

    fn expand_scalar(&mut self, node: NodeId, scope: Scope) -> Result<FormId> {
        self.expand(node, scope)?.scalar(self.tree[node].span)
    }

    fn against_zero(&mut self, op: Binary, a: FormId, span: Span) -> FormId {
        let zero = self.form(Form::Integer(0), span);
        self.binary(op, a, zero, span)
    }

    /// 1 where `a` is true, else 0.
    fn truth(&mut self, a: FormId, span: Span) -> FormId {
        match self[a].form {
            Form::Binary(Binary::Less | Binary::LessEqual | Binary::Equal | Binary::NotEqual, ..) => a,
            _ => self.against_zero(Binary::NotEqual, a, span),
        }
    }

    pub fn infix(&mut self, op: Infix, a: &Value, b: &Value, span: Span) -> Result<Value> {
        value::check_operands(op, a, b, span)?;
        Value::zip([a, b], span, |[a, b]| {
            let form = match op {
                Infix::Or => Form::Select(a, self.form(Form::Integer(1), span), self.truth(b, span)),
                Infix::And => Form::Select(a, self.truth(b, span), self.form(Form::Integer(0), span)),
                Infix::Equal => Form::Binary(Binary::Equal, a, b),
                Infix::NotEqual => Form::Binary(Binary::NotEqual, a, b),
                Infix::Less => Form::Binary(Binary::Less, a, b),
                Infix::LessEqual => Form::Binary(Binary::LessEqual, a, b),
                Infix::Greater => Form::Binary(Binary::Less, b, a),
                Infix::GreaterEqual => Form::Binary(Binary::LessEqual, b, a),
                Infix::Add => Form::Binary(Binary::Add, a, b),
                Infix::Sub => Form::Binary(Binary::Sub, a, b),
                Infix::Mul => Form::Binary(Binary::Mul, a, b),
                Infix::Div => Form::Binary(Binary::Div, a, b),
                Infix::Rem => Form::Binary(Binary::Rem, a, b),
                Infix::Pow => Form::Binary(Binary::Pow, a, b),
            };
            self.form(form, span)
        })
    }

    fn picks(&mut self, picks: &'a [Argument], scope: Scope) -> Result<Rc<[(Counter, FormId)]>> {
        let mut found = Vec::<(Counter, FormId)>::new();
        for pick in picks {
            let (index, span) = (self.expand_scalar(pick.value, scope)?, self.tree[pick.value].span);
            let counter = match &pick.name {
                Some(name) => self.counter(name, scope)?,
                None => self.short_form(index, span)?,
            };
            if found.iter().any(|(earlier, _)| *earlier == counter) {
                let name = if let Counter::Axis(axis) = counter { &self.equations[axis].name } else { "t" };
                return Err(Diagnostic::new(span, format!("this bracket replaces `{name}` twice")));
            }
            found.push((counter, index));
        }
        Ok(found.into())
    }

    /// The counter that `e[index]` replaces.
    fn short_form(&self, index: FormId, span: Span) -> Result<Counter> {
        let spelt = self[index].facts.spelt;
        let axes = match spelt.axes == AxisSet::default() {
            true if spelt.step => return Ok(Counter::Step),
            true => spelt.lengths,
            false => spelt.axes,
        };
        match axes.iter().collect::<Vec<_>>()[..] {
            [axis] => Ok(Counter::Axis(axis)),
            ref axes => {
                let example = self.equations.axes.get(axes.first().map_or(0, |axis| axis.0));
                Err(Diagnostic::new(span, format!("this index names {} axes, not exactly one", axes.len()))
                    .help(format!(
                        "say which axis it is for: `[{} = ...]`",
                        example.map_or("t", |axis| &axis.name)
                    )))
            }
        }
    }
}
