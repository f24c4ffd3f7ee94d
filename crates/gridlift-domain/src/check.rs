//! Finds, before a statement runs, every index of it that has no value or is out of range.

use std::ops::{Range, RangeInclusive};

use gridlift_lang::ir::{Access, AxisKind, Expr, ExprId, FieldId, FieldKind, IndexId};
use gridlift_lang::ir::{Statement, StatementKind, Term, Update, Var};
use gridlift_lang::{Diagnostic, Span};
use rustc_hash::FxHashSet;

use crate::boundary::readable;
use crate::bounds::Bounds;
use crate::counters::{Counters, lookup, vars_of};
use crate::{Scope, for_each_index};

/// An index that must have a value, and one in range.
pub(crate) struct Demand {
    index: IndexId,
    allowed: RangeInclusive<i64>,
    place: Option<Place>,
}

/// One axis of an access.
#[derive(Clone, Copy)]
struct Place {
    field: FieldId,
    position: usize,
    written: bool,
}

/// Where `statement` names `field`.
pub(crate) fn mention(statement: &Statement, field: FieldId) -> Span {
    statement.mentions.iter().find(|(known, _)| *known == field).map_or(statement.span, |&(_, span)| span)
}

impl<'a> Scope<'a> {
    /// Checks an assignment, or the condition of an `if` or a `repeat`, over the current ranges.
    /// A swept axis's range may be widened, to check many passes at once. Bodies are left to their
    /// own checks, and points to [`Self::entries`].
    pub fn check(&self, statement: &Statement) -> Result<(), Diagnostic> {
        let (target, value) = match &statement.kind {
            StatementKind::Assign { free, .. } if free.iter().any(|axis| self.ranges[axis.0].is_empty()) => {
                return Ok(());
            }
            StatementKind::Assign { target, value, .. } => (Some(target), *value),
            StatementKind::If { condition, .. } | StatementKind::Repeat { until: Some(condition), .. } => {
                (None, *condition)
            }
            _ => return Ok(()),
        };
        let counters = Counters { own: self.ranges, bound: self.ranges };
        for demand in self.open_demands(target, value, counters)? {
            self.verify(&demand, counters, statement)?;
        }
        match &statement.kind {
            StatementKind::Assign { target, update: Update::Set, free, .. } => {
                self.check_collisions(target, free, mention(statement, target.field))
            }
            _ => Ok(()),
        }
    }

    /// What writing `target` and evaluating `value` demand, less what intervals prove.
    pub(crate) fn open_demands(
        &self,
        target: Option<&Access>,
        value: ExprId,
        counters: Counters,
    ) -> Result<Vec<Demand>, Diagnostic> {
        let mut demands = Vec::new();
        if let Some(target) = target {
            self.demand_access(target, true, &mut demands)?;
        }
        let (mut pending, mut seen) = (vec![value], FxHashSet::default());
        while let Some(id) = pending.pop() {
            match &self.equations.exprs[id] {
                _ if !seen.insert(id) => {}
                Expr::Reduce(_, vars, _) if vars.iter().any(|&var| counters.range(var).is_empty()) => {}
                Expr::Read(access) => self.demand_access(access, false, &mut demands)?,
                &Expr::Index(index) => demands.push(Demand::defined(index)),
                node => pending.extend(node.operands().into_iter().rev()),
            }
        }
        let mut bounds = Bounds::new(*self, counters);
        demands.retain(|demand| !bounds.proves(demand.index, &demand.allowed));
        Ok(demands)
    }

    fn demand_access(
        &self,
        access: &Access,
        written: bool,
        demands: &mut Vec<Demand>,
    ) -> Result<(), Diagnostic> {
        demands.extend(access.level.map(Demand::defined));
        for (position, (axis, &index)) in self.equations[access.field].axes.iter().zip(&access.at).enumerate()
        {
            let len = self.geometry.length(axis.axis);
            let allowed = if written {
                let stored = self.geometry.extent(self.equations, axis)?;
                stored.start..=stored.end - 1
            } else if self.equations[axis.axis].kind != AxisKind::Grid || self.table_in(index).is_some() {
                0..=len - 1
            } else {
                readable(axis, len)
            };
            demands.push(Demand {
                index,
                allowed,
                place: Some(Place { field: access.field, position, written }),
            });
        }
        Ok(())
    }

    /// Tries a demand at every value of its own counters.
    pub(crate) fn verify(
        &self,
        demand: &Demand,
        counters: Counters,
        statement: &Statement,
    ) -> Result<(), Diagnostic> {
        let vars = vars_of(&self.equations.exprs, [demand.index]);
        let ranges = counters.ranges(&vars);
        let try_at = |at: &[i64]| {
            let counter = lookup(&vars, at);
            match (self.index_at(demand.index, &counter, statement.span)?, demand.place) {
                (value, Some(place)) if !demand.allowed.contains(&value) => {
                    Err(self.out_of_range(demand, place, value, &counter, mention(statement, place.field)))
                }
                _ => Ok(()),
            }
        };
        if ranges.iter().any(Range::is_empty) {
            return Ok(());
        }
        // An affine index that fails anywhere fails in a corner, so those come first.
        for_each_index(&vec![0..2; vars.len()], |sides| {
            let end =
                |(&side, range): (&i64, &Range<i64>)| if side == 0 { range.start } else { range.end - 1 };
            try_at(&sides.iter().zip(&ranges).map(end).collect::<Vec<_>>())
        })?;
        for_each_index(&ranges, try_at)
    }

    /// The outermost table that `index` goes through.
    fn table_in(&self, index: IndexId) -> Option<(&'a Term, &'a Access)> {
        let mut found = None;
        self.equations.exprs.visit_terms(index, &mut |term| {
            if let Term::Table(access) = term {
                found.get_or_insert((term, access));
            }
        });
        found
    }

    #[cold]
    fn out_of_range(
        &self,
        demand: &Demand,
        Place { field, position, written }: Place,
        index: i64,
        counter: &impl Fn(Var) -> i64,
        span: Span,
    ) -> Diagnostic {
        let (name, axis) = (&self.equations[field].name, &self.equations[field].axes[position]);
        let (along, len) = (&self.equations[axis.axis].name, self.geometry.length(axis.axis));
        let (when, verb) = (self.when([demand.index]), if written { "written" } else { "read" });
        let stored = *demand.allowed.start()..demand.allowed.end().saturating_add(1);
        let limit = match (0..len).contains(&index) {
            true => format!("it is stored only on {stored:?}"),
            false => format!("`{along}` has length {len}"),
        };
        let message = format!("`{name}` is {verb} at {along} = {index}{when}, but {limit}");
        if let Some((term, table)) = self.table_in(demand.index) {
            let at: Vec<_> =
                table.at.iter().filter_map(|&index| self.evaluate(index, counter).ok()).collect();
            let (table, entry) =
                (&self.equations[table.field].name, self.term(term, counter).unwrap_or(index));
            return Diagnostic::new(span, format!("entry {at:?} of `{table}` is {entry}, so {message}"))
                .help(format!("the indices that `{table}` gives must lie in {stored:?}; they count from 0"));
        }
        if !written {
            return self.bad_read(field, position, index, &when, span);
        }
        Diagnostic::new(span, message).help(format!(
            "keep writes within {stored:?} with an `on` block; boundary rules apply only to reads"
        ))
    }

    /// The error for a read at an `index` that no rule covers.
    pub(crate) fn bad_read(
        &self,
        field: FieldId,
        position: usize,
        index: i64,
        when: &str,
        span: Span,
    ) -> Diagnostic {
        let (field, axis) = (&self.equations[field], &self.equations[field].axes[position]);
        let (name, along, len) =
            (&field.name, &self.equations[axis.axis].name, self.geometry.length(axis.axis));
        let read = format!("`{name}` is read at {along} = {index}{when}");
        if self.equations[axis.axis].kind != AxisKind::Grid || field.kind == FieldKind::Table {
            return Diagnostic::new(span, format!("{read}, but `{along}` has length {len}")).help(format!(
                "keep the index within 0..{len} with `on` or `if`; `select` reads both its sides"
            ));
        }
        let side = match axis.rules {
            _ if field.axes.iter().all(|axis| axis.rules == [None, None]) => String::new(),
            [None, None] => format!("{along} = "),
            [None, _] => format!("{along}.low = "),
            _ => format!("{along}.high = "),
        };
        Diagnostic::new(span, format!("{read}, outside the grid's 0..{len}, where it has no boundary rule"))
            .help(format!("add `boundary {name}: {side}edge;` (or `zero`, `periodic`, `even` or `odd`)"))
    }
}

impl Demand {
    fn defined(index: IndexId) -> Self {
        Self { index, allowed: i64::MIN..=i64::MAX, place: None }
    }
}
