//! What a program needs of its caller, beside its fields.

use super::{Equations, Expr, FieldId, Statement, StatementKind};

impl Equations {
    /// Whether any statement uses `dt`.
    pub fn uses_dt(&self) -> bool {
        let values = self.statements().filter_map(Statement::value);
        self.exprs.reachable(values).into_iter().any(|id| self.exprs[id] == Expr::Dt)
    }

    /// The sparse functions that are injected or sampled, and so need coordinates.
    pub fn placed_points(&self) -> Vec<FieldId> {
        let points = self.statements().filter_map(|statement| match &statement.kind {
            StatementKind::Inject { points, .. } => Some(*points),
            StatementKind::Sample { target, .. } => Some(target.field),
            _ => None,
        });
        points.collect()
    }

    /// Every statement, at any depth.
    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        let in_loop = self.time_loop.iter().flat_map(|time_loop| &time_loop.body);
        let mut pending: Vec<_> = self.before.iter().chain(in_loop).chain(&self.after).collect();
        std::iter::from_fn(move || {
            let statement = pending.pop()?;
            match &statement.kind {
                StatementKind::If { then, otherwise, .. } => pending.extend(then.iter().chain(otherwise)),
                StatementKind::On { body, .. }
                | StatementKind::Sweep { body, .. }
                | StatementKind::Repeat { body, .. } => pending.extend(body),
                _ => {}
            }
            Some(statement)
        })
    }
}
