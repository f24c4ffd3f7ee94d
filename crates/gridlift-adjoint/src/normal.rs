//! Takes statements apart until each can be differentiated by itself.
//!
//! `on interior { f = g / sum(g); }` becomes `on interior { total = sum(g) }`, `on interior { f = g / total }`.

use gridlift_lang::Diagnostic;
use gridlift_lang::ir::{
    Access, AxisId, Binary, Equations, Expr, ExprId, FieldKind, Interpolation, Reduction, Statement,
    StatementKind, Term, Update, Var,
};
use rustc_hash::FxHashMap;

use crate::Result;
use crate::algebra::{Algebra, axes_in, axes_of, reads, terms};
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
}

impl Normal {
    pub fn new(equations: &Equations, active: Vec<bool>) -> Result<Self> {
        let mut this = Self { equations: equations.clone(), active, sections: Default::default() };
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
            write.body = write.value;
            self.check_points(&write, &nodes)?;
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

    /// `value` with each reduction in it computed into `nodes`.
    fn without_reductions(
        &mut self,
        value: ExprId,
        context: &Context,
        nodes: &mut Vec<Node>,
    ) -> Result<ExprId> {
        let (mut outermost, mut pending) = (std::collections::BTreeSet::new(), vec![value]);
        while let Some(id) = pending.pop() {
            match &self.equations.exprs[id] {
                _ if !outermost.insert(id) => {}
                Expr::Reduce(..) => {}
                node => pending.extend(node.operands()),
            }
        }
        let mut new = FxHashMap::default();
        for id in outermost {
            let node = match self.equations.exprs[id].clone() {
                Expr::Reduce(op, vars, body) => Expr::Read(self.reduction(op, &vars, body, context, nodes)?),
                node => node.map_operands(|operand| new[&operand]),
            };
            new.insert(id, self.equations.exprs.add(node));
        }
        Ok(new[&value])
    }

    fn reduction(
        &mut self,
        op: Reduction,
        vars: &[Var],
        body: ExprId,
        context: &Context,
        nodes: &mut Vec<Node>,
    ) -> Result<Access> {
        let bound: Vec<_> =
            vars.iter().map(|var| var.axis).filter(|axis| !context.swept.contains(axis)).collect();
        if let Some(&axis) = axes_in(&self.equations.exprs, body).iter().find(|axis| bound.contains(axis)) {
            let name = &self.equations[axis].name;
            let message = format!(
                "this cannot be differentiated: a reduction along `{name}` also depends on the `{name}` outside it"
            );
            return Err(
                Diagnostic::new(context.span, message).help("reduce along another `axis` of the same length")
            );
        }
        let exprs = &mut self.equations.exprs;
        let renames: Vec<_> = vars.iter().map(|&var| (Term::Var(var), exprs.counter(var.axis))).collect();
        let body = exprs.with(body, &renames);
        let mut body = self.without_reductions(body, context, nodes)?;
        let mut value = self.equations.exprs.reduced(op, &bound, body);
        if op != Reduction::Sum {
            // Ties share the derivative. The compiler keeps a field with `#` in its name, so the
            // extreme is compared with the very numbers that it was found among.
            let values = self.derive("values#", [body; 2], Vec::new(), context, nodes);
            let values = self.equations.exprs.read(values);
            let extreme = self.equations.exprs.reduced(op, &bound, values);
            let extreme = self.compute("extreme#", extreme, context, nodes);
            let exprs = &mut self.equations.exprs;
            value = exprs.read(extreme);
            let attains = exprs.binary(Binary::Equal, values, value);
            let ties = exprs.reduced(Reduction::Sum, &bound, attains);
            let ties = self.compute("ties", ties, context, nodes);
            let exprs = &mut self.equations.exprs;
            let ties = exprs.read(ties);
            let share = exprs.over(values, ties);
            body = exprs.only_if(attains, share);
        }
        Ok(self.derive("reduced", [value, body], bound, context, nodes))
    }

    /// Refuses a reduction that points would need outside the grid, where its temporary has no entries.
    fn check_points(&self, write: &Write, extracted: &[Node]) -> Result<()> {
        let (equations, exprs) = (&self.equations, &self.equations.exprs);
        let (points, staggered) = match &write.domain {
            Domain::Box { .. } => return Ok(()),
            Domain::Inject(points) => (*points, &Vec::new()),
            Domain::Sample(staggered) => (write.target.field, staggered),
        };
        let is_wide = equations[points].kind != FieldKind::Sparse(Interpolation::Linear);
        let folded = axes_of(exprs, write.target.at.iter().copied());
        let leaves_grid = |axis: &AxisId| {
            axis.0 < equations.rank()
                && !folded.contains(axis)
                && (is_wide || staggered.get(axis.0) == Some(&true))
        };
        let is_extracted = |read: &Access| {
            extracted.iter().any(|node| matches!(node, Node::Write(it) if it.target.field == read.field))
        };
        let mut temporaries = reads(exprs, write.value).into_iter().filter(is_extracted);
        if temporaries.any(|read| axes_of(exprs, read.at).iter().any(leaves_grid)) {
            let message = "this cannot be differentiated: its points may need a reduction outside the grid";
            return Err(Diagnostic::new(write.context.span, message)
                .help("assign the reduction to a `Function` first"));
        }
        Ok(())
    }
}
