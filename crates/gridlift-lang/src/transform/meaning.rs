//! Proves that storing a value in a field, or computing it where it is read, changes no result.
//!
//! Both programs are lowered into one arena. In each, every read of the field that surely gives the
//! value of its assignment is replaced by that value. What is left must be the same, node for node.

use super::editor::lower_into;
use super::reach::Walk;
use crate::diagnostic::{Diagnostic, Result};
use crate::ir::{Equations, Expr, Exprs, FieldAxis, FieldId, IndexId, Rule, Statement, StatementKind};
use crate::syntax::Tree;

/// Checks that `computed` means what `stored`, which assigns `field`, does. Gives the equations of `stored`.
pub(super) fn compare(stored: &Tree, computed: &Tree, field: &str) -> Result<Equations> {
    let mut stored = lower_into(stored, Exprs::default())?;
    let mut computed = lower_into(computed, std::mem::take(&mut stored.exprs))?;
    let mut exprs = std::mem::take(&mut computed.exprs);
    let id = field_named(&stored, field);
    let [first, second] = [&stored, &computed].map(|equations| Walk::program(equations, &mut exprs, id));
    let differs =
        |&at: &usize| first.get(at).map(|step| &step.effect) != second.get(at).map(|step| &step.effect);
    let Some(at) = (0..first.len().max(second.len())).find(differs) else {
        return Ok(Equations { exprs, ..stored });
    };
    let step = first.get(at).unwrap_or_else(|| &second[at]);
    Err(step.obstacle.clone().unwrap_or_else(|| {
        Diagnostic::new(
            step.span,
            format!("here, `{field}` and its expression would not give the same value"),
        )
        .help("an expression is evaluated at the position and the time level of its use; a field is not")
    }))
}

/// Whether a field with this rule gives, outside the grid, what a function of fields with it does.
pub(super) fn commutes(rule: Rule) -> bool {
    matches!(rule, Rule::Edge | Rule::Even | Rule::Periodic)
}

/// Whether some index in the assignment to `field` could be a mistake.
pub(super) fn may_fail(equations: &Equations, field: &str) -> bool {
    let (field, exprs) = (field_named(equations, field), &equations.exprs);
    let assignments = phases(equations).into_iter().flat_map(flatten);
    let values = assignments.filter_map(|statement| match &statement.kind {
        StatementKind::Assign { target, value, .. } if target.field == field => Some(*value),
        _ => None,
    });
    exprs.reachable(values).into_iter().any(|id| {
        let Expr::Read(read) = &exprs[id] else { return false };
        let is_safe = |(&index, along): (&IndexId, &FieldAxis)| {
            exprs[index].as_shift().is_some_and(|(var, shift)| {
                var.axis == along.axis && (shift == 0 || along.rules[usize::from(shift > 0)].is_some())
            })
        };
        !read.at.iter().zip(&equations[read.field].axes).all(is_safe)
    })
}

fn field_named(equations: &Equations, name: &str) -> FieldId {
    FieldId(equations.fields.iter().position(|field| field.name == name).expect("it is declared"))
}

pub(super) fn phases(equations: &Equations) -> [&[Statement]; 3] {
    [&equations.before, equations.time_loop.as_ref().map_or(&[], |steps| &steps.body), &equations.after]
}

/// The statements at any depth, blocks aside, in no particular order.
pub(super) fn flatten(block: &[Statement]) -> Vec<&Statement> {
    let (mut pending, mut found): (Vec<_>, _) = (block.iter().collect(), Vec::new());
    while let Some(statement) = pending.pop() {
        match &statement.kind {
            StatementKind::If { then, otherwise, .. } => pending.extend(then.iter().chain(otherwise)),
            StatementKind::On { body, .. }
            | StatementKind::Sweep { body, .. }
            | StatementKind::Repeat { body, .. } => pending.extend(body),
            _ => found.push(statement),
        }
    }
    found
}
