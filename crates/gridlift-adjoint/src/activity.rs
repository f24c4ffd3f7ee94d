//! Finds the fields that a derivative passes through.

use gridlift_lang::Diagnostic;
use gridlift_lang::ir::{Equations, FieldId, FieldKind, Statement, Term};

use crate::Result;
use crate::algebra::terms;
use crate::calculus::smooth_reads;
use crate::tree::head_indices;

/// For each field, whether it changes with `wrt` and, if results are named, changes one `of` them.
pub(crate) fn active(equations: &Equations, wrt: &[FieldId], of: Option<&[FieldId]>) -> Result<Vec<bool>> {
    let named = || wrt.iter().chain(of.into_iter().flatten());
    if let Some(table) = named().map(|&id| &equations[id]).find(|field| field.kind == FieldKind::Table) {
        let message = format!("`{}` is an Index, and whole numbers have no derivative", table.name);
        return Err(Diagnostic::new(table.span, message).help("name a Function, a Scalar or a TimeFunction"));
    }
    let writes = equations.statements().filter_map(Statement::write);
    let flows: Vec<_> = writes
        .flat_map(|(target, value)| {
            smooth_reads(&equations.exprs, value).into_iter().map(|read| (read.field, target.field))
        })
        .collect();
    let count = equations.fields.len();
    let varied = reached(count, wrt.iter().copied(), flows.iter().copied());
    refuse_varied_indices(equations, &varied)?;
    let Some(of) = of else { return Ok(varied) };
    let useful = reached(count, of.iter().copied(), flows.iter().map(|&(from, to)| (to, from)));
    let mut active: Vec<_> = varied.iter().zip(useful).map(|(varied, useful)| *varied && useful).collect();
    named().for_each(|field| active[field.0] = true);
    Ok(active)
}

/// For each of `count` fields, whether `edges` lead to it from one of the `starts`.
pub(crate) fn reached(
    count: usize,
    starts: impl IntoIterator<Item = FieldId>,
    edges: impl IntoIterator<Item = (FieldId, FieldId)>,
) -> Vec<bool> {
    let (mut next, mut found) = (vec![Vec::new(); count], vec![false; count]);
    edges.into_iter().for_each(|(from, to)| next[from.0].push(to));
    let mut pending = Vec::from_iter(starts);
    while let Some(field) = pending.pop() {
        found[field.0] = true;
        pending.append(&mut next[field.0]);
    }
    found
}

fn refuse_varied_indices(equations: &Equations, varied: &[bool]) -> Result<()> {
    for statement in equations.statements() {
        for term in terms(&equations.exprs, head_indices(&equations.exprs, statement)) {
            if let Term::Scalar(scalar) = *term
                && varied[scalar.0]
            {
                let name = &equations[scalar].name;
                let message = format!(
                    "this cannot be differentiated: `{name}` is an index, a bound or a count here, so it must stay whole"
                );
                return Err(Diagnostic::new(statement.span, message).help(format!(
                    "leave it out of the derivative, or use another Scalar that is set to `floor({name})`"
                )));
            }
        }
    }
    Ok(())
}
