//! Follows the one assignment to a field to the reads that it reaches, and puts its value in their place.

use std::ptr;

use rustc_hash::FxHashMap;

use super::meaning::{commutes, flatten, phases};
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{
    Access, AxisId, AxisKind, Equations, Expr, ExprId, Exprs, FieldAxis, FieldId, FieldKind, IndexId,
    IndexRange, Interpolation, Rule, Statement, StatementKind, Term, Var,
};

/// One statement other than the assignment.
pub(super) struct Step {
    /// Its value with the reads replaced, its guards, and where a `sample` takes its entries.
    pub effect: (ExprId, Vec<IndexId>, Vec<bool>),
    pub span: Span,
    /// Why a read in it was not replaced.
    pub obstacle: Option<Diagnostic>,
}

/// The range that an enclosing block gives an axis.
#[derive(Clone, Copy)]
struct Limit<'e> {
    block: &'e Statement,
    axis: AxisId,
    range: IndexRange,
}

impl PartialEq for Limit<'_> {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.block, other.block) && self.axis == other.axis
    }
}

#[derive(Clone)]
struct Definition<'e> {
    value: ExprId,
    free: &'e [AxisId],
    limits: Vec<Limit<'e>>,
    /// Its reads, `Scalar`s in indices included.
    inputs: Vec<Access>,
    /// The indices that it uses as numbers.
    counted: Vec<IndexId>,
    reduces: bool,
}

/// A reason, which follows the field's name, and a fix.
type Obstacle = (String, &'static str);

const FEWER: &str = "limit the transformation to the statements before that";

pub(super) struct Walk<'e> {
    equations: &'e Equations,
    exprs: &'e mut Exprs,
    field: FieldId,
    limits: Vec<Limit<'e>>,
    reaching: Result<Definition<'e>, Obstacle>,
    steps: Vec<Step>,
}

impl<'e> Walk<'e> {
    pub fn program(equations: &'e Equations, exprs: &'e mut Exprs, field: FieldId) -> Vec<Step> {
        let reaching = Err(("is read here before it is assigned".into(), "it still holds its earlier value"));
        let mut walk = Self { equations, exprs, field, limits: Vec::new(), reaching, steps: Vec::new() };
        let [before, steps, after] = phases(equations);
        walk.block(before);
        if walk.reaching.as_ref().is_ok_and(|it| walk.mentions(it.indices(), Term::Step)) && !steps.is_empty()
        {
            walk.reaching = Err(("depends on `t`, which changes before this read".into(), FEWER));
        }
        walk.repeated(steps, None);
        walk.block(after);
        walk.steps
    }

    fn block(&mut self, block: &'e [Statement]) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    /// A block that may run any number of times, and then its condition.
    fn repeated(&mut self, block: &'e [Statement], until: Option<(&Statement, ExprId)>) {
        flatten(block).into_iter().for_each(|statement| self.note_write(statement));
        self.uncertain(|walk| {
            walk.block(block);
            until.into_iter().for_each(|(statement, condition)| walk.step(statement, condition));
        });
    }

    /// An assignment inside `walk` may not have run once that is over.
    fn uncertain(&mut self, walk: impl FnOnce(&mut Self)) {
        let was_assigned = self.reaching.is_ok();
        walk(self);
        if !was_assigned && self.reaching.is_ok() {
            self.reaching = Err(("is read here, outside the block that assigns it".into(), FEWER));
        }
    }

    fn statement(&mut self, statement: &'e Statement) {
        let outer = self.limits.len();
        match &statement.kind {
            StatementKind::Assign { target, value, free, .. } if target.field == self.field => {
                self.reaching = self.definition(statement, *value, free);
            }
            StatementKind::Assign { value, .. }
            | StatementKind::Inject { value, .. }
            | StatementKind::Sample { value, .. } => {
                self.step(statement, *value);
                self.note_write(statement);
            }
            StatementKind::On { ranges, body } => {
                let is_swept =
                    self.limits.iter().any(|it| matches!(it.block.kind, StatementKind::Sweep { .. }));
                self.limits.extend(ranges.iter().map(|&(axis, range)| Limit {
                    block: statement,
                    axis,
                    range,
                }));
                if is_swept { self.uncertain(|walk| walk.block(body)) } else { self.block(body) }
            }
            &StatementKind::Sweep { axis, range, ref body, .. } => {
                self.limits.push(Limit { block: statement, axis, range });
                self.repeated(body, None);
            }
            StatementKind::If { condition, then, otherwise } => {
                self.step(statement, *condition);
                [then, otherwise].into_iter().for_each(|branch| self.uncertain(|walk| walk.block(branch)));
            }
            StatementKind::Repeat { body, until, .. } => self.repeated(body, until.map(|it| (statement, it))),
        }
        self.limits.truncate(outer);
    }

    fn definition(
        &self,
        statement: &Statement,
        value: ExprId,
        free: &'e [AxisId],
    ) -> Result<Definition<'e>, Obstacle> {
        if !statement.guards.is_empty() {
            return Err(("is assigned only on some steps".into(), "its value reads a field with `every`"));
        }
        let (mut inputs, mut counted, mut reduces) = (Vec::new(), Vec::new(), false);
        for id in self.exprs.reachable([value]) {
            match &self.exprs[id] {
                Expr::Read(read) => inputs.push(read.clone()),
                Expr::Index(index) => counted.push(*index),
                node => reduces |= matches!(node, Expr::Reduce(..)),
            }
        }
        if inputs.iter().any(|input| input.field == self.field) {
            return Err(("is defined by itself".into(), "its assignment reads its earlier value"));
        }
        let mut definition =
            Definition { value, free, limits: self.limits.clone(), inputs, counted, reduces };
        for index in definition.indices().collect::<Vec<_>>() {
            self.exprs.visit_terms(index, &mut |term| {
                if let &Term::Scalar(field) = term {
                    definition.inputs.push(Access { field, level: None, at: Default::default() });
                }
            });
        }
        Ok(definition)
    }

    fn note_write(&mut self, statement: &Statement) {
        let (StatementKind::Assign { target, .. }
        | StatementKind::Inject { target, .. }
        | StatementKind::Sample { target, .. }) = &statement.kind
        else {
            return;
        };
        let is_hit = |input: &Access| {
            let offset = |access: &Access| self.exprs[access.level?].as_step_offset();
            input.field == target.field && offset(input).zip(offset(target)).is_none_or(|(a, b)| a == b)
        };
        if self.reaching.as_ref().is_ok_and(|definition| definition.inputs.iter().any(is_hit)) {
            let name = &self.equations[target.field].name;
            self.reaching = Err((format!("depends on `{name}`, which changes before this read"), FEWER));
        }
    }

    fn step(&mut self, statement: &Statement, value: ExprId) {
        let mut obstacle = None;
        let value = self.rebuild(value, &mut |walk, node| match node {
            Expr::Read(read) if read.field == walk.field => {
                walk.value_at(read, statement).map_err(|reason| obstacle = Some(reason)).ok()
            }
            _ => None,
        });
        let span = statement.mentions.iter().find(|it| it.0 == self.field).map_or(statement.span, |it| it.1);
        let name = &self.equations[self.field].name;
        let obstacle =
            obstacle.map(|(reason, help)| Diagnostic::new(span, format!("`{name}` {reason}")).help(help));
        let staggered = match &statement.kind {
            StatementKind::Sample { staggered, .. } => staggered.clone(),
            _ => Vec::new(),
        };
        self.steps.push(Step { effect: (value, statement.guards.clone(), staggered), span, obstacle });
    }

    fn rebuild(
        &mut self,
        root: ExprId,
        replace: &mut dyn FnMut(&mut Self, &Expr) -> Option<ExprId>,
    ) -> ExprId {
        let mut new = FxHashMap::default();
        for old in self.exprs.reachable([root]) {
            let node = self.exprs[old].map_operands(|operand| new[&operand]);
            new.insert(old, replace(self, &node).unwrap_or_else(|| self.exprs.add(node)));
        }
        new[&root]
    }

    fn value_at(&mut self, read: &Access, reader: &Statement) -> Result<ExprId, Obstacle> {
        let definition = self.reaching.clone()?;
        if definition.reduces && definition.limits != self.limits {
            return Err(("holds a reduction, which would cover other ranges here".into(), FEWER));
        }
        let axes = &self.equations[self.field].axes;
        for (along, &index) in axes.iter().zip(&read.at) {
            if !self.is_assigned(&definition, along, index, reader) {
                let axis = &self.equations[along.axis].name;
                return Err((
                    format!("may be read here outside the range of `{axis}` where it is assigned"),
                    "keep the read inside with an `on` block",
                ));
            }
        }
        let moved = |exprs: &mut Exprs, index| {
            exprs.substitute_index(index, &mut |_, term| {
                Some(read.at[axes.iter().position(|along| *term == Term::Var(Var::free(along.axis)))?])
            })
        };
        Ok(self.rebuild(definition.value, &mut |walk, node| {
            let node = match node {
                Expr::Read(input) => Expr::Read(input.map_indices(|index| moved(walk.exprs, index))),
                Expr::Index(index) => Expr::Index(moved(walk.exprs, *index)),
                _ => return None,
            };
            Some(walk.exprs.add(node))
        }))
    }

    /// Whether the field holds the definition's value at each value of `index`.
    fn is_assigned(
        &mut self,
        definition: &Definition,
        along: &FieldAxis,
        index: IndexId,
        reader: &Statement,
    ) -> bool {
        let shift = self.exprs[index].as_shift();
        if !definition.free.contains(&along.axis) {
            return shift == Some((Var::free(along.axis), 0));
        }
        let is_at_points = !matches!(
            reader.kind,
            StatementKind::Assign { .. } | StatementKind::If { .. } | StatementKind::Repeat { .. }
        );
        // The ranges that hold the counter. The entries around points may be folded into the grid.
        let mut known: Vec<_> = shift.iter().map(|(var, _)| self.whole(var.axis)).collect();
        let limits = self
            .limits
            .iter()
            .filter(|it| !is_at_points && shift.is_some_and(|(var, _)| var.axis == it.axis));
        let limits: Vec<_> = limits.copied().collect();
        known.extend(limits.iter().map(|limit| limit.range));
        if let StatementKind::Sample { target, staggered, .. } = &reader.kind
            && (staggered.contains(&true)
                || self.equations[target.field].kind != FieldKind::Sparse(Interpolation::Linear))
        {
            known.clear();
        }
        let (shift, whole) = (shift.map_or(0, |(_, shift)| shift), self.whole(along.axis));
        let is_inside = |outer: IndexRange| {
            let beyond =
                |a: IndexId, b: IndexId| self.distance(a, b).map(|apart| apart.saturating_add(shift));
            known.iter().any(|range| beyond(range.start, outer.start).is_some_and(|by| by >= 0))
                && known.iter().any(|range| beyond(range.end, outer.end).is_some_and(|by| by <= 0))
        };
        let mut own = definition.limits.iter().filter(|limit| limit.axis == along.axis).peekable();
        match own.peek() {
            // A block's range that leaves the grid is an error, as is such an index along a plain axis.
            Some(_) => own.all(|limit| shift == 0 && limits.contains(limit) || is_inside(limit.range)),
            None if self.equations[along.axis].kind != AxisKind::Grid => true,
            None => is_inside(whole) || self.folds_alike(definition, along),
        }
    }

    fn whole(&mut self, axis: AxisId) -> IndexRange {
        IndexRange { start: self.exprs.integer(0), end: self.exprs.term(Term::Len(axis)) }
    }

    /// `a - b`, if it is a constant and neither changes during a run.
    fn distance(&self, a: IndexId, b: IndexId) -> Option<i64> {
        let (a, b) = (&self.exprs[a], &self.exprs[b]);
        let is_fixed = a.terms.iter().all(|(term, _)| matches!(term, Term::Len(_)));
        (is_fixed && a.terms == b.terms).then(|| a.constant.saturating_sub(b.constant))
    }

    /// Whether the field's rule along this axis gives what the definition would outside the grid.
    fn folds_alike(&self, definition: &Definition, along: &FieldAxis) -> bool {
        let var = Var::free(along.axis);
        let Some(rule) = along.rules[0].filter(|&rule| commutes(rule) && along.rules[1] == Some(rule)) else {
            return false;
        };
        let follows = |(&index, own): (&IndexId, &FieldAxis)| match self.exprs[index].as_shift() {
            Some((counter, shift)) if counter == var => {
                own == along && (shift == 0 || rule == Rule::Periodic)
            }
            _ => !self.mentions([index], Term::Var(var)),
        };
        !self.mentions(definition.counted.iter().copied(), Term::Var(var))
            && definition
                .inputs
                .iter()
                .all(|input| input.at.iter().zip(&self.equations[input.field].axes).all(follows))
    }

    fn mentions(&self, indices: impl IntoIterator<Item = IndexId>, sought: Term) -> bool {
        let mut found = false;
        indices
            .into_iter()
            .for_each(|index| self.exprs.visit_terms(index, &mut |term| found |= *term == sought));
        found
    }
}

impl Definition<'_> {
    fn indices(&self) -> impl Iterator<Item = IndexId> {
        self.inputs.iter().flat_map(Access::indices).chain(self.counted.iter().copied())
    }
}
