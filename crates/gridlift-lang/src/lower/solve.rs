//! Solves a linear equation for one entry: `coefficient * u + rest = 0` becomes `u = -rest / coefficient`.

use rustc_hash::FxHashMap;

use super::Lowering;
use super::assign::{Target, Write};
use crate::diagnostic::{Result, Span};
use crate::ir::{Binary, Expr, ExprId, Exprs, Reduction, Statement, Unary, Update};
use crate::syntax::{Assignment, NodeId};

impl Lowering<'_> {
    pub(super) fn solve(
        &mut self,
        unknown: NodeId,
        left: NodeId,
        right: NodeId,
        span: Span,
    ) -> Result<Vec<Statement>> {
        let tree = self.forms.tree;
        let equation = tree[left].span.to(tree[right].span);
        let (unknowns, residuals) =
            (self.forms.expression(unknown)?, self.forms.residual(left, right, equation)?);
        let mut writes = Vec::new();
        for (target, residual) in self.forms.match_components(&unknowns, &residuals, equation)? {
            let target = self.target(target, Assignment::Set, tree[unknown].span, span)?;
            let residual = self.real(residual, &target.place)?;
            self.check_explicit(&target)?;
            let value = self.isolate(&target, residual, equation)?;
            self.check_expression(value, &target.free, equation, "the unknown does not")?;
            writes.push(Write { target, update: Update::Set, value });
        }
        for Write { target, .. } in &writes {
            if writes.iter().any(|write| self.reads_level_of(write.value, &target.access)) {
                return Err(self
                    .blame(target.access.field, equation, "is in the equation of another component")
                    .help("each component is solved for by itself, so take the coupling from level `t`"));
            }
            self.touches.retain(|touch| touch.writes || touch.access != target.access);
        }
        self.write_all(writes, span)
    }

    fn check_explicit(&self, target: &Target) -> Result<()> {
        let unknown = &target.access;
        match self.touches.iter().find(|t| t.access != *unknown && self.may_share_level(&t.access, unknown)) {
            Some(other) => Err(self
                .blame(
                    unknown.field,
                    other.span,
                    "is read at other entries of the level that is being solved for",
                )
                .help(
                    "`solve` is explicit: read the neighbours from a known level, or iterate with `repeat`",
                )),
            None => Ok(()),
        }
    }

    fn isolate(&mut self, target: &Target, residual: ExprId, span: Span) -> Result<ExprId> {
        let unknown = self.exprs.add(Expr::Read(target.access.clone()));
        let linear = split(&mut self.exprs, residual, unknown);
        let error = |problem, help| Err(self.blame(target.access.field, span, problem).help(help));
        match linear {
            None => error(
                "is not linear in this equation, so it cannot be solved for",
                "take all but one of its factors from a known level",
            ),
            Some(Linear { coefficient: None, .. }) => error(
                "is not in this equation at the entry that is being solved for",
                "`.dt` and `.dt2` bring in level `t+1`; `.dt(side = left)` and `.dt2` bring in `t-1`",
            ),
            Some(Linear { coefficient: Some(zero), .. }) if self.exprs.as_constant(zero) == Some(0.0) => {
                error("cancels out of this equation", "check the signs of its terms")
            }
            Some(Linear { rest: None, .. }) => Ok(self.exprs.constant(0.0)),
            Some(Linear { coefficient: Some(coefficient), rest: Some(rest) }) => {
                let negated = self.exprs.unary(Unary::Neg, rest);
                Ok(self.exprs.binary(Binary::Div, negated, coefficient))
            }
        }
    }
}

/// `coefficient * unknown + rest`, where `None` is a part that is not there.
#[derive(Clone, Copy)]
struct Linear {
    coefficient: Option<ExprId>,
    rest: Option<ExprId>,
}

impl Linear {
    fn map(self, mut map: impl FnMut(ExprId) -> ExprId) -> Self {
        Self { coefficient: self.coefficient.map(&mut map), rest: self.rest.map(map) }
    }

    fn zip(self, other: Self, mut zip: impl FnMut(Option<ExprId>, Option<ExprId>) -> Option<ExprId>) -> Self {
        Self { coefficient: zip(self.coefficient, other.coefficient), rest: zip(self.rest, other.rest) }
    }
}

/// `root` as a linear function of `unknown`, if it is one.
fn split(exprs: &mut Exprs, root: ExprId, unknown: ExprId) -> Option<Linear> {
    let [zero, one] = [0.0, 1.0].map(|value| exprs.constant(value));
    // Only the nodes that hold the unknown are in here.
    let mut holding = FxHashMap::from_iter([(unknown, Linear { coefficient: Some(one), rest: None })]);
    let linear = |holding: &FxHashMap<_, _>, id| {
        holding.get(&id).copied().unwrap_or(Linear { coefficient: None, rest: Some(id) })
    };
    for id in exprs.reachable([root]) {
        let (of, known) = (|id| linear(&holding, id), |id| !holding.contains_key(&id));
        let parts = match exprs[id].clone() {
            node if node.operands().into_iter().all(known) => continue,
            Expr::Unary(Unary::Neg, a) => of(a).map(|a| exprs.unary(Unary::Neg, a)),
            Expr::Binary(op @ (Binary::Add | Binary::Sub), a, b) => of(a).zip(of(b), |a, b| match (a, b) {
                (Some(a), Some(b)) => Some(exprs.binary(op, a, b)),
                (None, Some(b)) if op == Binary::Sub => Some(exprs.unary(Unary::Neg, b)),
                _ => a.or(b),
            }),
            Expr::Binary(op @ (Binary::Mul | Binary::Div), a, b) if known(b) => {
                of(a).map(|a| exprs.binary(op, a, b))
            }
            Expr::Binary(Binary::Mul, a, b) if known(a) => of(b).map(|b| exprs.binary(Binary::Mul, a, b)),
            Expr::Select(c, a, b) if known(c) => of(a).zip(of(b), |a, b| {
                a.or(b).map(|_| exprs.add(Expr::Select(c, a.unwrap_or(zero), b.unwrap_or(zero))))
            }),
            Expr::Reduce(Reduction::Sum, vars, a) => {
                of(a).map(|a| exprs.add(Expr::Reduce(Reduction::Sum, vars.clone(), a)))
            }
            _ => return None,
        };
        holding.insert(id, parts);
    }
    Some(linear(&holding, root))
}
