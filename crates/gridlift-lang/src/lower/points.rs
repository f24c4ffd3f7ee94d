//! Lowers `inject` and `sample`.

use super::Lowering;
use super::assign::Target;
use super::place::Place;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::expand::{AxisSet, Expander};
use crate::ir::{Access, AxisId, Expr, ExprId, FieldId, FieldKind, Statement, StatementKind};
use crate::syntax::{self, Assignment, NodeId, StatementKind as Written};

/// Expands every expression that can hold a sparse function, to learn which of those meet point by
/// point before any needs its axis.
pub fn pair(forms: &mut Expander, statements: &[syntax::Statement]) -> Result<()> {
    for statement in statements {
        let (sides, blocks): (Vec<NodeId>, &[&Vec<_>]) = match &statement.kind {
            Written::Assign { target, value, .. } | Written::Sample { target, value } => {
                (vec![*target, *value], &[])
            }
            Written::Solve { target, left, right } => (vec![*target, *left, *right], &[]),
            Written::Inject { value, .. } => (vec![*value], &[]),
            Written::On { body, .. } | Written::TimeLoop { body, .. } | Written::Sweep { body, .. } => {
                (vec![], &[body])
            }
            Written::If { condition, then, otherwise } => (vec![*condition], &[then, otherwise]),
            Written::Repeat { body, until, .. } => (until.iter().copied().collect(), &[body]),
        };
        let mut parts = Vec::new();
        for side in sides {
            parts.extend(forms.expression(side)?.parts);
        }
        parts.retain(|&part| forms[part].facts.points.is_some());
        parts.iter().for_each(|&part| forms.pair_points(parts[0], part));
        blocks.iter().try_for_each(|block| pair(forms, block))?;
    }
    Ok(())
}

impl Lowering<'_> {
    pub(super) fn inject(
        &mut self,
        lefts: &[NodeId],
        how: Assignment,
        right: NodeId,
        span: Span,
    ) -> Result<Vec<Statement>> {
        let grid = self.whole_grid("`inject`", span)?;
        let (values, right) = (self.forms.expression(right)?, self.forms.tree[right].span);
        let mut injections = Vec::<(Access, FieldId, ExprId)>::new();
        for &left in lefts {
            let targets = self.forms.expression(left)?;
            for (target, value) in self.forms.match_components(&targets, &values, right)? {
                if self.forms.is_absent(value) {
                    continue;
                }
                let target = self.target(target, how, self.forms.tree[left].span, span)?;
                self.check_injectable(&target, &grid)?;
                let value = self.signed(value, how, &target.place)?;
                let points = self.injected_points(value, right)?;
                let free = [&grid[..], &[self.field(points).axes[0].axis]].concat();
                self.check_expression(value, &free, right, "an injection runs over points and the grid")?;
                if let Some((earlier, ..)) =
                    injections.iter().find(|(earlier, ..)| self.reads_level_of(value, earlier))
                {
                    return Err(self
                        .blame(
                            earlier.field,
                            right,
                            "is both one of several targets and read by the injection",
                        )
                        .help("write one `inject` for each target, in the order that you mean"));
                }
                injections.push((target.access, points, value));
            }
        }
        let frame = self.seal(span)?;
        let statements = injections.into_iter().map(|(target, points, value)| {
            let inject =
                StatementKind::Inject { target: target.clone(), points, value, landings: Vec::new() };
            self.within_window(&target, &frame, inject)
        });
        Ok(statements.collect())
    }

    pub(super) fn sample(&mut self, left: NodeId, right: NodeId, span: Span) -> Result<Statement> {
        let grid = self.whole_grid("`sample`", span)?;
        let (target, value) = (self.forms.scalar(left)?, self.forms.scalar(right)?);
        let target = self.target(target, Assignment::Set, self.forms.tree[left].span, span)?;
        if !matches!(self.field(target.access.field).kind, FieldKind::Sparse(_)) {
            return Err(self
                .blame(target.access.field, target.span, "has no points to sample at")
                .help("declare it as a `SparseTimeFunction`"));
        }
        let (facts, right) = (self.forms[value].facts, self.forms.tree[right].span);
        if let Some(sparse) = facts.points {
            return Err(self
                .blame(sparse, right, "is not on the grid, so it cannot be sampled")
                .help("sample the rest first, and combine the two in an assignment"));
        }
        let half = facts.sites.staggered;
        let value = self.real(value, &Place { half, anchored: AxisSet::ALL, ..target.place })?;
        self.check_expression(value, &grid, right, "only the grid is sampled")?;
        let staggered = grid.iter().map(|&axis| half.contains(axis)).collect();
        Ok(self.seal(span)?.around(StatementKind::Sample { target: target.access, value, staggered }))
    }

    /// The grid's axes, all of which `what` needs free.
    fn whole_grid(&self, what: &str, span: Span) -> Result<Vec<AxisId>> {
        let grid: Vec<_> = (0..self.forms.require_grid(what, span)?).map(AxisId).collect();
        match grid.iter().find(|&&axis| self.swept.contains(axis)) {
            Some(&axis) => {
                let message =
                    format!("{what} cannot be inside a sweep along `{}`", self.forms.equations[axis].name);
                Err(Diagnostic::new(span, message).help("move it out; to mask its entries, use `on`"))
            }
            None => Ok(grid),
        }
    }

    fn check_injectable(&mut self, target: &Target, grid: &[AxisId]) -> Result<()> {
        let field = self.field(target.access.field).clone();
        let fits = field.axes.iter().zip(&target.access.at).all(|(along, &index)| {
            match grid.contains(&along.axis) {
                true => index == self.counter(along.axis),
                false => self.varying([index]).is_empty(),
            }
        });
        if fits && field.kind == FieldKind::Dense {
            return Ok(());
        }
        Err(self.blame(target.access.field, target.span, "cannot be injected into like this").help(
            "the target is a field, not shifted along the grid, with any other axis fixed: `u[t+1, k = 0]`",
        ))
    }

    /// The one sparse function that `value` holds outside its reductions.
    fn injected_points(&self, value: ExprId, span: Span) -> Result<FieldId> {
        let mut sparse: Vec<_> = (self.exprs.reachable([value]).into_iter())
            .filter_map(|id| match &self.exprs[id] {
                Expr::Read(read) if matches!(self.field(read.field).kind, FieldKind::Sparse(_)) => {
                    (self.varying(read.at.iter().copied())[0].depth == 0).then_some(read.field)
                }
                _ => None,
            })
            .collect();
        sparse.sort_unstable();
        sparse.dedup();
        match sparse[..] {
            [points] => Ok(points),
            [] => Err(Diagnostic::new(
                span,
                "this holds no `SparseTimeFunction`, so there are no points to inject at",
            )
            .help("to add to every entry, drop `inject`")),
            [a, b, ..] => Err(self
                .blame(
                    a,
                    span,
                    format!(
                        "and `{}` are both in this injection, which takes its points from one",
                        self.field(b).name
                    ),
                )
                .help("combine them in a third sparse function first, or inject each by itself")),
        }
    }
}
