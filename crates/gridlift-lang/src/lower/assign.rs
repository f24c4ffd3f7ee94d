//! Lowers assignments. One to a vector becomes one for each component.

use super::levels::Frame;
use super::place::Place;
use super::{Lowering, Phase, Touch};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::expand::{AxisSet, Counter, Form, FormId};
use crate::ir::{
    Access, AxisId, Binary, Expr, ExprId, Field, FieldAxis, FieldId, FieldKind, Statement, StatementKind,
    Term, Time, Unary, Update,
};
use crate::syntax::{Assignment, NodeId};

/// The left side of a scalar statement.
pub struct Target {
    pub access: Access,
    pub span: Span,
    /// Where its right side is evaluated.
    pub place: Place,
    /// The axes that the statement runs over.
    pub free: Vec<AxisId>,
}

/// One scalar assignment, not yet made a statement.
pub struct Write {
    pub target: Target,
    pub update: Update,
    pub value: ExprId,
}

impl Lowering<'_> {
    pub(super) fn assign(
        &mut self,
        left: NodeId,
        how: Assignment,
        right: NodeId,
        span: Span,
    ) -> Result<Vec<Statement>> {
        let (targets, mut values) = (self.forms.expression(left)?, self.forms.expression(right)?);
        let [left, right] = [left, right].map(|node| self.forms.tree[node].span);
        if how == Assignment::Mul {
            let factor = values.scalar(right)?;
            values = targets.map(|_| factor);
        }
        let mut writes = Vec::new();
        for (target, value) in self.forms.match_components(&targets, &values, right)? {
            if self.forms.is_absent(value) && matches!(how, Assignment::Add | Assignment::Sub) {
                continue;
            }
            let target = self.target(target, how, left, span)?;
            let mut value = self.signed(value, how, &target.place)?;
            if how == Assignment::Mul {
                let old = self.exprs.add(Expr::Read(target.access.clone()));
                value = self.exprs.binary(Binary::Mul, old, value);
            }
            self.check_expression(value, &target.free, right, "the left side does not")?;
            let adds = matches!(how, Assignment::Add | Assignment::Sub);
            writes.push(Write { target, update: if adds { Update::Add } else { Update::Set }, value });
        }
        self.write_all(writes, span)
    }

    /// The right side, negated for `-=`.
    pub(super) fn signed(&mut self, value: FormId, how: Assignment, place: &Place) -> Result<ExprId> {
        let value = self.real(value, place)?;
        Ok(if how == Assignment::Sub { self.exprs.unary(Unary::Neg, value) } else { value })
    }

    /// Resolves a left side, written at `span` in the statement at `statement`.
    pub(super) fn target(
        &mut self,
        mut form: FormId,
        how: Assignment,
        span: Span,
        statement: Span,
    ) -> Result<Target> {
        let Some(field) = self.forms[form].facts.entry_of else {
            return Err(Diagnostic::new(span, "this cannot be assigned").help(
                "the left side is a field or a `Scalar`, perhaps with brackets; for an equation, use `solve`",
            ));
        };
        let origin = self.origin();
        let (mut place, mut timed) = (origin.clone(), false);
        while let Form::Bracket(inner, picks) = self.forms[form].form.clone() {
            timed |= picks.iter().any(|(counter, _)| *counter == Counter::Step);
            (form, place) = (inner, self.picked(inner, &picks, &place)?);
        }
        let access = self.entry(field, &place);
        self.check_writable(&access, timed, how, span)?;
        if !timed && self.phase == Phase::Before {
            self.fills.insert((statement, field));
        }
        self.touches.push(Touch { access: access.clone(), span, writes: true });
        self.forms.equations.fields[field.0].read |= how != Assignment::Set;
        let free = self.varying(access.at.iter().copied()).into_iter().map(|var| var.axis).collect();
        let anchored: AxisSet = self.forms[form].facts.axes;
        Ok(Target { access, span, place: Place { half: self.staggering(field), anchored, ..origin }, free })
    }

    fn check_writable(&self, access: &Access, timed: bool, how: Assignment, span: Span) -> Result<()> {
        let error = |problem, help| Err(self.blame(access.field, span, problem).help(help));
        let field = self.field(access.field);
        if field.kind == FieldKind::Table {
            return error("is an `Index`, which is read-only", "supply its entries as data");
        }
        if timed && field.time == Time::Constant {
            return error(
                "has no time levels",
                "declare it as a `TimeFunction`, or drop `t` from the bracket",
            );
        }
        let mut indirect = false;
        for &index in &access.at {
            self.exprs.visit_terms(index, &mut |term| indirect |= matches!(term, Term::Table(_)));
        }
        if indirect && !matches!(how, Assignment::Add | Assignment::Sub) {
            return error(
                "is assigned through an `Index`, whose targets may collide",
                "use `+=` or `-=`, which accumulate",
            );
        }
        Ok(())
    }

    /// Whether the expression reads the level of the field that `target` is in, or one that may be it.
    pub(super) fn reads_level_of(&self, value: ExprId, target: &Access) -> bool {
        let reads = |id| matches!(&self.exprs[id], Expr::Read(read) if self.may_share_level(read, target));
        self.exprs.reachable([value]).into_iter().any(reads)
    }

    /// The statements that make `writes` as if at once: a component that a later one reads is put aside
    /// until all are computed.
    pub(super) fn write_all(&mut self, writes: Vec<Write>, span: Span) -> Result<Vec<Statement>> {
        let frame = self.seal(span)?;
        let (mut statements, mut deferred) = (Vec::new(), Vec::new());
        for (at, Write { target, update, value }) in writes.iter().enumerate() {
            if writes[at + 1..].iter().any(|later| self.reads_level_of(later.value, &target.access)) {
                let aside = self.scratch_for(target);
                let kept = self.exprs.add(Expr::Read(aside.clone()));
                statements.push(self.write(aside, Update::Set, *value, &target.free, &frame));
                deferred.push(self.write(target.access.clone(), *update, kept, &target.free, &frame));
            } else {
                statements.push(self.write(target.access.clone(), *update, *value, &target.free, &frame));
            }
        }
        statements.append(&mut deferred);
        Ok(statements)
    }

    pub(super) fn write(
        &mut self,
        target: Access,
        update: Update,
        value: ExprId,
        free: &[AxisId],
        frame: &Frame,
    ) -> Statement {
        let assign = StatementKind::Assign { target: target.clone(), update, value, free: free.to_vec() };
        self.within_window(&target, frame, assign)
    }

    /// A new local field with an entry for each one that `target` writes.
    fn scratch_for(&mut self, target: &Target) -> Access {
        let (model, id) =
            (self.field(target.access.field).clone(), FieldId(self.forms.equations.fields.len()));
        let mut axes: Vec<FieldAxis> = Vec::new();
        for (along, &index) in model.axes.iter().zip(&target.access.at) {
            axes.extend((index == self.counter(along.axis)).then_some(*along));
        }
        for &axis in &target.free {
            if axes.iter().all(|along| along.axis != axis) {
                axes.push(FieldAxis { axis, staggered: false, rules: [None; 2], window: None });
            }
        }
        let at = axes.iter().map(|along| self.counter(along.axis)).collect();
        let name = format!("{}.new{}", model.name, id.0);
        let (kind, time) = (FieldKind::Dense, Time::Constant);
        let scratch =
            Field { name, span: target.span, kind, axes, time, local: true, read: true, written: true };
        self.forms.equations.fields.push(scratch);
        Access { field: id, level: None, at }
    }
}
