//! The adjoint fields, and what is added to them.
//!
//! Zeros are not written until something reads them. So the first term of a sum replaces its target,
//! and a level that is about to be dropped is never cleared.

use std::ops::Range;

use gridlift_lang::ir::{Access, Equations, ExprId, FieldId, Rule, Time, Update};
use rustc_hash::FxHashMap;

use super::{Reverser, Shapes, is_periodic, lead};
use crate::algebra::{Algebra, free};
use crate::declare::Declare;
use crate::tree::Context;

/// A range along each of a field's axes.
pub(super) type Region = Vec<Range<i64>>;

pub(super) struct Ledger {
    pub adjoints: Vec<Option<FieldId>>,
    pub of: Vec<FieldId>,
    pub wrt: Vec<FieldId>,
    /// The adjoint of such a field is held divided by this expression of the field's counters.
    pub scales: FxHashMap<FieldId, ExprId>,
    /// The parts of adjoints' levels that are zero, though they have not been cleared. A level has one at most.
    pub zeros: Vec<(Access, Region)>,
}

impl Ledger {
    pub fn new(equations: &mut Equations, active: &[bool], [of, wrt]: [&[FieldId]; 2]) -> Self {
        let mut declare = |id: FieldId| {
            let adjoint = equations.twin(id, "adjoint");
            let field = &mut equations.fields[adjoint.0];
            field.local = field.time == Time::Constant && !of.contains(&id) && !wrt.contains(&id);
            for along in field.axes.iter_mut().filter(|along| !is_periodic(along.rules)) {
                along.rules = along.rules.map(|rule| rule.and(Some(Rule::Zero)));
            }
            adjoint
        };
        let adjoints =
            active.iter().enumerate().map(|(id, active)| active.then(|| declare(FieldId(id)))).collect();
        Self { adjoints, of: of.to_vec(), wrt: wrt.to_vec(), scales: FxHashMap::default(), zeros: Vec::new() }
    }

    /// Whether the caller sets or reads this adjoint.
    pub fn is_named_adjoint(&self, adjoint: FieldId) -> bool {
        self.of.iter().chain(&self.wrt).any(|field| self.adjoints[field.0] == Some(adjoint))
    }
}

impl Shapes {
    pub(super) fn stored(&mut self, field: FieldId) -> Region {
        self.equations[field].axes.clone().iter().map(|along| self.extent(along)).collect()
    }

    /// The entry of `access`'s level at the counters of the field's own axes.
    pub(super) fn plain(&mut self, access: &Access) -> Access {
        let Equations { fields, exprs, .. } = &mut self.equations;
        let at = fields[access.field.0].axes.iter().map(|along| exprs.counter(along.axis)).collect();
        Access { at, ..access.clone() }
    }

    /// The box that a statement with this target runs over whenever it is reached, if that is known.
    pub(super) fn region(&mut self, context: &Context, target: &Access) -> Option<Region> {
        if !context.guards.is_empty() || !context.swept.is_empty() || self.plain(target) != *target {
            return None;
        }
        let axes = self.equations[target.field].axes.clone();
        axes.iter()
            .map(|along| Some(self.bounds(context, along.axis)).filter(|it| it.1).map(|it| it.0))
            .collect()
    }

    /// `context` over this region of a field, whatever its ranges were.
    pub(super) fn over(&mut self, context: &Context, field: FieldId, region: Region) -> Context {
        let axes: Vec<_> = self.equations[field].axes.iter().map(|along| along.axis).collect();
        self.within(&context.unbounded(None), axes.into_iter().zip(region))
    }

    /// Whether two accesses may be to one level of one field.
    pub(super) fn may_meet(&self, a: &Access, b: &Access) -> bool {
        let exprs = &self.equations.exprs;
        a.field == b.field
            && !a.level.zip(b.level).is_some_and(|(a, b)| a != b && exprs[a].terms == exprs[b].terms)
    }

    pub(super) fn shift(&self, access: &Access, position: usize) -> Option<i64> {
        crate::algebra::shift(&self.equations, access, position)
    }
}

impl Reverser {
    pub(super) fn is_active(&self, field: FieldId) -> bool {
        self.ledger.adjoints.get(field.0).is_some_and(Option::is_some)
    }

    /// Where the adjoint of an entry of an active field is held.
    pub(super) fn adjoint_of(&mut self, access: &Access) -> Access {
        let lead = lead(&self.shapes.equations, access.field);
        let field = self.ledger.adjoints[access.field.0].expect("the field is active");
        Access {
            field,
            level: access.level.map(|level| self.exprs().offset(level, lead)),
            at: access.at.clone(),
        }
    }

    /// What turns the number held for an entry's adjoint into that adjoint, unless it is one.
    pub(super) fn scale_at(&mut self, access: &Access) -> Option<ExprId> {
        let scale = *self.ledger.scales.get(&access.field)?;
        let counters = self.shapes.equations[access.field].axes.iter().map(|along| free(along.axis));
        let moves: Vec<_> = counters.zip(access.at.iter().copied()).collect();
        Some(self.exprs().with(scale, &moves))
    }

    /// The number to hold for `value` in the adjoint of an entry.
    pub(super) fn as_held(&mut self, access: &Access, value: ExprId) -> ExprId {
        let Some(scale) = self.scale_at(access) else { return value };
        let exprs = self.exprs();
        let one = exprs.constant(1.0);
        let inverse = exprs.over(one, scale);
        exprs.times(inverse, value)
    }

    /// Adds `value` to the adjoint of `access`, which is a stored entry.
    pub(super) fn deposit(&mut self, context: &Context, access: &Access, value: ExprId) {
        let (target, value) = (self.adjoint_of(access), self.as_held(access, value));
        self.add(context, target, value);
    }

    pub(super) fn add(&mut self, context: &Context, target: Access, value: ExprId) {
        if self.exprs().as_constant(value) == Some(0.0) {
            return;
        }
        let replaces = self.is_zero(&target)
            && self.shapes.region(context, &target) == Some(self.shapes.stored(target.field));
        if replaces {
            self.take_zeros(&target);
        }
        self.settle(&target);
        let update = if replaces { Update::Set } else { Update::Add };
        self.backward.push(context.assign(&self.shapes.equations.exprs, target, update, value));
    }

    /// Whether the whole level of `adjoint` is zero.
    pub(super) fn is_zero(&mut self, adjoint: &Access) -> bool {
        let whole = (self.shapes.plain(adjoint), self.shapes.stored(adjoint.field));
        self.ledger.zeros.contains(&whole)
    }

    /// Notes that a part of the level of `adjoint`, which has no such part yet, is zero from here on.
    pub(super) fn note_zeros(&mut self, adjoint: &Access, region: Region) {
        self.ledger.zeros.push((self.shapes.plain(adjoint), region));
    }

    /// The part of the level of `adjoint` that is zero, which the caller sees to from now on.
    pub(super) fn take_zeros(&mut self, adjoint: &Access) -> Option<Region> {
        let level = self.shapes.plain(adjoint);
        self.ledger.zeros.extract_if(.., |(own, _)| *own == level).next().map(|(_, region)| region)
    }

    /// Writes the zeros of the level of `adjoint`.
    pub(super) fn settle(&mut self, adjoint: &Access) {
        self.settle_if(|shapes, level| shapes.may_meet(level, adjoint));
    }

    pub(super) fn settle_if(&mut self, is_due: impl Fn(&Shapes, &Access) -> bool) {
        let due: Vec<_> =
            self.ledger.zeros.extract_if(.., |(level, _)| is_due(&self.shapes, level)).collect();
        for (level, region) in due {
            let place = Context { span: self.shapes.equations[level.field].span, ..Context::default() };
            let (context, zero) = (self.shapes.over(&place, level.field, region), self.exprs().constant(0.0));
            self.backward.push(context.assign(&self.shapes.equations.exprs, level, Update::Set, zero));
        }
    }
}
