//! Gives each reduction a statement of its own.

use gridlift_lang::Diagnostic;
use gridlift_lang::ir::{Access, Binary, Expr, ExprId, Reduction, Term, Var};
use rustc_hash::FxHashMap;

use super::Normal;
use crate::Result;
use crate::algebra::{Algebra, axes_in};
use crate::tree::{Context, Node};

impl Normal {
    /// `value` with each reduction in it computed into `nodes`.
    pub(super) fn without_reductions(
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
            return Err(Diagnostic::new(context.span, message)
                .help("assign the reduction to a `Function` first, and put the brackets on that"));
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
}
