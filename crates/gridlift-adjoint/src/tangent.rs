//! Forward mode: `u = a * u` becomes `u.tangent = u * a.tangent + a * u.tangent; u = a * u`.

use gridlift_lang::ir::{Access, Equations, Expr, ExprId, FieldId, Reduction, Statement, Update};
use rustc_hash::FxHashMap;

use crate::Result;
use crate::activity::active;
use crate::algebra::Algebra;
use crate::calculus::{smooth_operands, through};
use crate::declare::Declare;
use crate::normal::{Mode, Normal};
use crate::tree::{Domain, Node};

/// A program that also computes how its results change with some of its inputs.
pub struct Tangent {
    /// The program. The original's fields keep their ids.
    pub equations: Equations,
    /// For each field that changes, `NAME.tangent`. Its points, if it has any, are those of `NAME`.
    pub tangents: Vec<Option<FieldId>>,
}

/// Differentiates every field with respect to a change in the starting values of `wrt`.
pub fn tangent(equations: &Equations, wrt: &[FieldId]) -> Result<Tangent> {
    let Normal { mut equations, active, sections, .. } =
        Normal::new(equations, active(equations, wrt, None)?, Mode::Forward)?;
    let twin = |(id, &active): (usize, &bool)| active.then(|| equations.twin(FieldId(id), "tangent"));
    let tangents = active.iter().enumerate().map(twin).collect();
    let mut this = Tangent { equations, tangents };
    let [before, step, after] = sections.map(|nodes| this.block(&nodes));
    (this.equations.before, this.equations.after) = (before, after);
    if let Some(time_loop) = &mut this.equations.time_loop {
        time_loop.body = step;
    }
    this.equations.survey();
    Ok(this)
}

impl Tangent {
    fn block(&mut self, nodes: &[Node]) -> Vec<Statement> {
        let mut statements = Vec::new();
        for node in nodes {
            match node {
                Node::Block { context, control, body, otherwise } => {
                    statements.extend(control.around(context, self.block(body), self.block(otherwise)));
                }
                Node::Write(write) => {
                    if let Some(target) = self.tangent_of(&write.target) {
                        let (mut change, exprs) = (self.change(write.body), &mut self.equations.exprs);
                        let is_zero = exprs.as_constant(change) == Some(0.0);
                        if let (Domain::Box { bound, .. }, false) = (&write.domain, is_zero) {
                            change = exprs.reduced(Reduction::Sum, bound, change);
                        }
                        statements.extend(
                            (!is_zero || write.update == Update::Set).then(|| write.like(target, change)),
                        );
                    }
                    statements.push(write.statement());
                }
            }
        }
        statements
    }

    fn tangent_of(&self, access: &Access) -> Option<Access> {
        Some(Access { field: self.tangents[access.field.0]?, ..access.clone() })
    }

    fn change(&mut self, root: ExprId) -> ExprId {
        let (zero, mut changes) = (self.equations.exprs.constant(0.0), FxHashMap::default());
        for id in self.equations.exprs.reachable([root]) {
            let node = self.equations.exprs[id].clone();
            let own = if let Expr::Read(access) = &node { self.tangent_of(access) } else { None };
            let exprs = &mut self.equations.exprs;
            let mut sum = own.map_or(zero, |access| exprs.read(access));
            for (position, operand) in smooth_operands(&node) {
                if let Some(&change) = changes.get(&operand) {
                    let term = through(exprs, id, position, change);
                    sum = exprs.plus(sum, term);
                }
            }
            changes.extend((exprs.as_constant(sum) != Some(0.0)).then_some((id, sum)));
        }
        changes.get(&root).copied().unwrap_or(zero)
    }
}
