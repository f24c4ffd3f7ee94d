//! Transposes `sample` and `inject`. Each is a sum over the entries around points, and so is the
//! transpose of each of its reads: an injection into that read's adjoint, over the same entries. That of a
//! source is a plain `sample` where it can be, since those run inside time tiles.

use gridlift_domain::fold;
use gridlift_lang::Diagnostic;
use gridlift_lang::ir::{
    Access, AxisId, ExprId, FieldAxis, FieldId, FieldKind, IndexId, Interpolation, Landing, Rule, Statement,
    StatementKind, Term,
};

use super::{Reverser, combinations};
use crate::Result;
use crate::algebra::{Algebra, axes_in, axes_of, free, indices, reads, terms};
use crate::tree::{Domain, Write};

impl Reverser {
    /// Adds `weight * value` to the adjoint of `read`, for each entry of `write`.
    pub(super) fn inject(&mut self, write: &Write, read: Access, mut value: ExprId) -> Result<()> {
        if let Some(sample) = self.as_sample(write, &read, value) {
            self.backward.push(sample);
            return Ok(());
        }
        let (rank, mut context) = (self.shapes.equations.rank(), write.context.clone());
        let (mut target, mut moves) = (read.clone(), vec![None; rank]);
        for (position, along) in self.shapes.equations[read.field].axes.clone().into_iter().enumerate() {
            let follows_entries = axes_of(self.exprs(), [read.at[position]]).iter().any(|axis| axis.0 < rank);
            match self.shapes.shift(&read, position) {
                _ if !follows_entries => {
                    value = self.bring_inside(&mut context, &mut target, position, value)
                }
                Some(shift) if shift.unsigned_abs() < 1 << 32 => {
                    moves[along.axis.0] = Some((along, shift));
                    target.at[position] = self.exprs().counter(along.axis);
                }
                _ => {
                    let name = &self.shapes.equations[read.field].name;
                    let message = format!(
                        "this cannot be differentiated: its points may read `{name}` outside the grid, at an index that is no shift"
                    );
                    return Err(Diagnostic::new(context.span, message)
                        .help("assign those entries to a `Function` first"));
                }
            }
        }
        let (adjoint, varying) = (self.adjoint_of(&target), axes_in(self.exprs(), value));
        self.settle(&adjoint);
        let ways = moves
            .into_iter()
            .enumerate()
            .map(|(axis, moved)| self.landings(write, AxisId(axis), moved, varying.contains(&AxisId(axis))));
        for way in combinations(&ways.collect::<Vec<_>>()) {
            let (landings, entry): (Vec<_>, Vec<_>) = way.into_iter().unzip();
            let entry: Vec<_> = (0..rank).map(|axis| free(AxisId(axis))).zip(entry).collect();
            let value = self.exprs().with(value, &entry);
            if self.exprs().as_constant(value) != Some(0.0) {
                let (value, points) = (self.as_held(&target, value), points_of(write));
                self.backward.push(context.statement(StatementKind::Inject {
                    target: adjoint.clone(),
                    points,
                    value,
                    landings,
                }));
            }
        }
        Ok(())
    }

    /// The `sample` that sets the adjoint of `read`, if that is the source of an `inject` and of nothing else.
    fn as_sample(&mut self, write: &Write, read: &Access, value: ExprId) -> Option<Statement> {
        let (equations, rank) = (&self.shapes.equations, self.shapes.equations.rank());
        let is_source = matches!(write.domain, Domain::Inject(points) if points == read.field);
        let has_own_row = equations.exprs[read.level?].as_step_offset().is_some()
            && self.flow.is_read_once(read.field)
            && self.tape.repeats.is_empty()
            && write.context.swept.is_empty();
        let is_linear = equations[read.field].kind == FieldKind::Sparse(Interpolation::Linear);
        // A sample reads its entries outside the grid too, where a table has none.
        let exprs = &equations.exprs;
        let uses_table =
            reads(exprs, value).iter().any(|read| equations[read.field].kind == FieldKind::Table)
                || terms(exprs, indices(exprs, value)).iter().any(|term| matches!(term, Term::Table(_)));
        let staggered = (0..rank).map(|axis| {
            let along = equations[write.target.field].axes.iter().find(|along| along.axis.0 == axis)?;
            let never_folds = along.rules == [Some(Rule::Zero); 2] || is_linear && !along.staggered;
            never_folds.then_some(along.staggered)
        });
        let staggered =
            staggered.collect::<Option<Vec<_>>>().filter(|_| is_source && has_own_row && !uses_table)?;
        let (target, exprs) = (self.adjoint_of(read), &mut self.shapes.equations.exprs);
        // The injection dropped the entries outside the grid, where its other factors may be NaN.
        let value =
            (0..rank).filter(|_| !is_linear || staggered != vec![false; rank]).fold(value, |value, axis| {
                let [start, end] = [0, self.shapes.lengths[axis]].map(|bound| exprs.integer(bound));
                let counter = exprs.counter(AxisId(axis));
                let is_inside = exprs.is_within(counter, start, end);
                exprs.only_if(is_inside, value)
            });
        Some(write.context.statement(StatementKind::Sample { target, value, staggered }))
    }

    /// The ways in which entries reach a read's stored ones along `axis`, each with the entry's index.
    ///
    /// An injection knows only where an entry lands. So if the value `varies`, each that is folded has its own way.
    fn landings(
        &mut self,
        write: &Write,
        axis: AxisId,
        moved: Option<(FieldAxis, i64)>,
        varies: bool,
    ) -> Vec<(Landing, IndexId)> {
        let equations = &self.shapes.equations;
        let through = equations[write.target.field].axes.iter().find(|along| along.axis == axis).copied();
        let staggered = match &write.domain {
            Domain::Sample(staggered) => staggered[axis.0],
            _ => through.is_some_and(|along| along.staggered),
        };
        let FieldKind::Sparse(interpolation) = equations[points_of(write)].kind else {
            unreachable!("points are sparse")
        };
        let outside =
            if through.is_some() { 0 } else { interpolation.radius() as i64 - i64::from(!staggered) };
        let len = self.shapes.whole(axis).end;

        // A read that lacks the axis is the same from every entry, so any stored one stands for it.
        let anywhere = FieldAxis { axis, staggered, rules: [Some(Rule::Edge); 2], window: None };
        let (onto, shift) = moved.unwrap_or((anywhere, 0));
        let all = Landing { staggered, through, within: i64::MIN..i64::MAX, shift, onto };
        let (entries, inside) = (-outside..len + outside, -shift..len - shift);
        let ghosts =
            (entries.start..inside.start.min(entries.end)).chain(inside.end.max(entries.start)..entries.end);
        let ghosts = ghosts.filter(|index| varies && fold(&onto, len, index + shift).is_some());
        let exprs = self.exprs();
        let mut ways: Vec<_> = ghosts
            .map(|index| (Landing { within: index..index + 1, ..all.clone() }, exprs.integer(index)))
            .collect();
        let (within, counter) =
            (if ways.is_empty() { all.within.clone() } else { inside }, exprs.counter(axis));
        ways.insert(0, (Landing { within, ..all }, exprs.offset(counter, -shift)));
        ways
    }
}

fn points_of(write: &Write) -> FieldId {
    write.points().expect("it samples or injects")
}
