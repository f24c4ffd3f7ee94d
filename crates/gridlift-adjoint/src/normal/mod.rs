//! Takes statements apart until each can be differentiated by itself.
//!
//! `on interior { f = g / sum(g); }` becomes `on interior { total = sum(g) }`, `on interior { f = g / total }`.

mod points;
mod reductions;

use gridlift_lang::ir::{
    Access, AxisId, Binary, Equations, Expr, ExprId, Statement, StatementKind, Term, Update,
};

use crate::Result;
use crate::algebra::{Algebra, axes_in, terms};
use crate::calculus::smooth_reads;
use crate::declare::Declare;
use crate::tree::{Context, Control, Domain, Node, Write, head_indices, replace_in_head};

/// A program in normal form.
pub(crate) struct Normal {
    /// The declarations and expressions, with no statements.
    pub equations: Equations,
    /// For each field, whether derivatives pass through it.
    pub active: Vec<bool>,
    /// What runs before the time loop, in it and after it.
    pub sections: [Vec<Node>; 3],
    mode: Mode,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Forward,
    Reverse,
}

impl Normal {
    pub fn new(equations: &Equations, active: Vec<bool>, mode: Mode) -> Result<Self> {
        let mut this = Self { equations: equations.clone(), active, sections: Default::default(), mode };
        let Equations { before, time_loop, after, .. } = &mut this.equations;
        let step = time_loop.as_mut().map(|time_loop| std::mem::take(&mut time_loop.body));
        let sections = [std::mem::take(before), step.unwrap_or_default(), std::mem::take(after)];
        for (position, statements) in sections.into_iter().enumerate() {
            this.sections[position] = this.block(statements, &Context::default())?;
        }
        Ok(this)
    }

    fn block(&mut self, statements: Vec<Statement>, outer: &Context) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        for mut statement in statements {
            let context =
                Context { span: statement.span, mentions: statement.mentions.clone(), ..outer.clone() };
            let copies = self.pin(&mut statement, &context, &mut nodes);
            let mut body = self.statement(statement, context.clone())?;
            if copies.is_empty() {
                nodes.append(&mut body);
            } else {
                let (context, control) = (context.unbounded(None), Control::Pinned(copies));
                nodes.push(Node::Block { context, control, body, otherwise: Vec::new() });
            }
        }
        Ok(nodes)
    }

    /// Makes the indices of `statement` use copies of the `Scalar`s that the program assigns.
    fn pin(&mut self, statement: &mut Statement, context: &Context, nodes: &mut Vec<Node>) -> Vec<Access> {
        // An `until` is tested after the body, which may have changed them.
        let until =
            if let StatementKind::Repeat { until, .. } = &mut statement.kind { until.take() } else { None };
        let exprs = &self.equations.exprs;
        let assigned =
            terms(exprs, head_indices(exprs, statement)).into_iter().filter_map(|term| match *term {
                Term::Scalar(field) if self.equations[field].written => Some(field),
                _ => None,
            });
        let (mut copies, mut renames) = (Vec::new(), Vec::new());
        for field in assigned.collect::<Vec<_>>() {
            let value = self.equations.exprs.read(Access { field, level: None, at: Default::default() });
            let copy = self.compute(&self.equations[field].name.clone(), value, context, nodes);
            renames.push((Term::Scalar(field), self.equations.exprs.term(Term::Scalar(copy.field))));
            copies.push(copy);
        }
        replace_in_head(&mut self.equations.exprs, statement, &renames);
        if let StatementKind::Repeat { until: own, .. } = &mut statement.kind {
            *own = until;
        }
        copies
    }

    fn statement(&mut self, statement: Statement, mut context: Context) -> Result<Vec<Node>> {
        context.guards.extend(statement.guards);
        let (mut nodes, mut inner) = (Vec::new(), Context { guards: Vec::new(), ..context.clone() });
        let (target, update, value, domain) = match statement.kind {
            StatementKind::Assign { target, update, value, free } => {
                (target, update, value, Domain::Box { free, bound: Vec::new() })
            }
            StatementKind::Inject { target, points, value, .. } => {
                (target, Update::Add, value, Domain::Inject(points))
            }
            StatementKind::Sample { target, value, staggered } => {
                (target, Update::Set, value, Domain::Sample(staggered))
            }
            StatementKind::On { ranges, body } => {
                context.ranges.extend(ranges);
                return self.block(body, &context);
            }
            StatementKind::Sweep { axis, range, direction, body } => {
                inner.swept.push(axis);
                inner.ranges.retain(|(own, _)| *own != axis);
                let (control, body) = (Control::Sweep { axis, range, direction }, self.block(body, &inner)?);
                let context = context.unbounded(Some(axis));
                return Ok(vec![Node::Block { context, control, body, otherwise: Vec::new() }]);
            }
            StatementKind::If { condition, then, otherwise } => {
                let control = Control::If(self.condition(condition, &context, &mut nodes));
                let (body, otherwise) = (self.block(then, &inner)?, self.block(otherwise, &inner)?);
                nodes.push(Node::Block { context: context.unbounded(None), control, body, otherwise });
                return Ok(nodes);
            }
            StatementKind::Repeat { count, body, until } => {
                let mut body = self.block(body, &inner)?;
                let until = until.map(|until| self.condition(until, &inner, &mut body));
                let (context, control) = (context.unbounded(None), Control::Repeat { count, until });
                return Ok(vec![Node::Block { context, control, body, otherwise: Vec::new() }]);
            }
        };
        let mut write = Write { context, target, update, value, body: value, domain };
        if self.active[write.target.field.0] {
            write.value = self.without_reductions(value, &write.context, &mut nodes)?;
            self.check_points(&write, &nodes)?;
            if self.mode == Mode::Reverse {
                write.value = self.without_lookups(&write, &mut nodes);
            }
            write.body = write.value;
        }
        nodes.push(Node::Write(write));
        Ok(nodes)
    }

    /// `condition`, or a flag that holds it if it reads an array or anything that is assigned.
    fn condition(&mut self, condition: ExprId, context: &Context, nodes: &mut Vec<Node>) -> ExprId {
        let exprs = &self.equations.exprs;
        let is_assigned =
            |term: &&Term| matches!(term, Term::Scalar(field) if self.equations[*field].written);
        let is_simple = exprs.reachable([condition]).into_iter().all(|id| match &exprs[id] {
            Expr::Read(read) => read.indices().next().is_none() && !self.equations[read.field].written,
            Expr::Index(index) => !terms(exprs, [*index]).iter().any(is_assigned),
            node => !matches!(node, Expr::Reduce(..)),
        });
        if is_simple {
            return condition;
        }
        let zero = self.equations.exprs.constant(0.0);
        let holds = self.equations.exprs.binary(Binary::NotEqual, condition, zero);
        let flag = self.compute("flag", holds, context, nodes);
        self.equations.exprs.read(flag)
    }

    /// A temporary that holds `value`, with no derivative.
    fn compute(&mut self, name: &str, value: ExprId, context: &Context, nodes: &mut Vec<Node>) -> Access {
        let body = self.equations.exprs.constant(0.0);
        self.derive(name, [value, body], Vec::new(), context, nodes)
    }

    /// A temporary that holds `value`, with the derivative of `body` summed over `bound`.
    fn derive(
        &mut self,
        name: &str,
        [value, body]: [ExprId; 2],
        bound: Vec<AxisId>,
        context: &Context,
        nodes: &mut Vec<Node>,
    ) -> Access {
        let mut free = axes_in(&self.equations.exprs, value);
        free.retain(|axis| !context.swept.contains(axis));
        let target = self.equations.temporary(name, context.span, &free);
        self.active
            .push(smooth_reads(&self.equations.exprs, body).iter().any(|read| self.active[read.field.0]));
        let (context, domain) = (context.clone(), Domain::Box { free, bound });
        nodes.push(Node::Write(Write {
            context,
            target: target.clone(),
            update: Update::Set,
            value,
            body,
            domain,
        }));
        target
    }
}
