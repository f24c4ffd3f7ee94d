//! Reverses the order of things: sections, sweeps, branches and repeats.

use gridlift_lang::ir::{Access, Binary, Expr, FieldId, IndexId, Statement, Term, Time, Update};

use super::flow::Section;
use super::{Reverser, reversed};
use crate::Result;
use crate::algebra::{Algebra, reads};
use crate::tree::{Context, Control, Node, replace_in_head, writes};

impl Reverser {
    /// The forward and the backward statements of one section.
    pub(super) fn section(&mut self, section: Section, nodes: &[Node]) -> Result<[Vec<Statement>; 2]> {
        self.section = section;
        let mut statements = self.apart(|this| match section {
            Section::Step => this.step(nodes),
            Section::After => {
                this.convert_scaled(this.ledger.of.clone(), Binary::Div);
                this.nodes(nodes)
            }
            Section::Before => {
                this.nodes(nodes)?;
                this.convert_scaled(this.ledger.wrt.clone(), Binary::Mul);
                Ok(())
            }
        })?;
        if section != Section::Step && self.shapes.equations.time_loop.is_some() {
            // Outside the loops, the backward `t` is one step behind the forward one.
            let later = self.level(1);
            self.retime(&mut statements[1], later);
        }
        Ok(statements)
    }

    /// The level that is `steps` ahead of `t`.
    fn level(&mut self, steps: i64) -> IndexId {
        let (sign, now) = (self.shapes.equations.direction().sign(), self.exprs().term(Term::Step));
        self.exprs().offset(now, sign * steps)
    }

    fn retime(&mut self, statements: &mut [Statement], step: IndexId) {
        for statement in statements {
            for block in replace_in_head(self.exprs(), statement, &[(Term::Step, step)]) {
                self.retime(block, step);
            }
        }
    }

    /// Multiplies or divides the adjoints of `fields` by their scales, for the caller.
    fn convert_scaled(&mut self, fields: Vec<FieldId>, op: Binary) {
        for field in fields {
            let (Some(&scale), Time::Circular { depth }) =
                (self.ledger.scales.get(&field), self.shapes.equations[field].time)
            else {
                continue;
            };
            for age in 0..=depth as i64 {
                let level = self.adjoint_level(field, Some(-age));
                self.settle(&level);
                let exprs = self.exprs();
                let held = exprs.read(level.clone());
                let value = exprs.binary(op, held, scale);
                let statement = Context::default().assign(exprs, level, Update::Set, value);
                self.backward.push(statement);
            }
        }
    }

    fn adjoint_level(&mut self, field: FieldId, ahead: Option<i64>) -> Access {
        let level = Access { field, level: ahead.map(|steps| self.level(steps)), at: Default::default() };
        let level = self.shapes.plain(&level);
        self.adjoint_of(&level)
    }

    fn step(&mut self, nodes: &[Node]) -> Result<()> {
        if self.shapes.equations.time_loop.is_none() {
            return Ok(());
        }
        // The adjoints whose values at the start of a step nothing needs.
        let mut dropped = Vec::new();
        for field in (0..self.flow.fields()).map(FieldId) {
            let Some(adjoint) = self.ledger.adjoints[field.0] else { continue };
            let (fresh, last) = match self.shapes.equations[field].time {
                Time::Circular { depth } => (Some(-(depth as i64)), self.adjoint_level(field, Some(1)).level),
                Time::Constant
                    if self.flow.is_private_to_step(field) && !self.ledger.is_named_adjoint(adjoint) =>
                {
                    (None, None)
                }
                Time::Saved { .. }
                    if self.flow.is_first_written_now(field) && !self.ledger.wrt.contains(&field) =>
                {
                    dropped.push((adjoint, None));
                    continue;
                }
                _ => continue,
            };
            let (fresh, whole) = (self.adjoint_level(field, fresh), self.shapes.stored(field));
            self.note_zeros(&fresh, whole);
            dropped.push((adjoint, last));
        }
        self.nodes(nodes)?;
        let is_dropped =
            |level: &Access| [level.level, None].iter().any(|&it| dropped.contains(&(level.field, it)));
        self.ledger.zeros.retain(|(level, _)| !is_dropped(level));
        Ok(())
    }

    /// The forward and backward statements that `work` makes, as a block of their own.
    fn apart(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<[Vec<Statement>; 2]> {
        use std::mem::{replace, take};
        let (forward, backward, zeros) =
            (take(&mut self.forward), take(&mut self.backward), take(&mut self.ledger.zeros));
        let kept = take(&mut self.tape.kept);
        work(self)?;
        self.settle_if(|_, _| true);
        (self.ledger.zeros, self.tape.kept) = (zeros, kept);
        self.forward.reverse();
        Ok([replace(&mut self.forward, forward), replace(&mut self.backward, backward)])
    }

    fn nodes(&mut self, nodes: &[Node]) -> Result<()> {
        nodes.iter().rev().try_for_each(|node| match node {
            Node::Write(write) => self.write(write),
            Node::Block { context, control, body, otherwise } => {
                self.leave_to(node);
                self.block(context, control, body, otherwise)
            }
        })
    }

    /// Stops counting on anything about the fields that a block touches.
    fn leave_to(&mut self, block: &Node) {
        let mut touched = Vec::new();
        for write in writes(std::slice::from_ref(block)) {
            self.forget_tapes_of(&write.target);
            if self.is_active(write.target.field) {
                let accesses = reads(self.exprs(), write.body).into_iter().chain([write.target.clone()]);
                touched.extend(accesses.filter_map(|access| self.ledger.adjoints[access.field.0]));
            }
        }
        self.settle_if(|_, level| touched.contains(&level.field));
    }

    fn block(
        &mut self,
        context: &Context,
        control: &Control,
        body: &[Node],
        otherwise: &[Node],
    ) -> Result<()> {
        let depths = (self.shapes.sweeps.len(), self.tape.repeats.len());
        match *control {
            Control::Sweep { axis, range, .. } => {
                let outer = self.shapes.bounds(context, axis).0;
                let bounds = self.shapes.narrowed(outer, [range]).0;
                self.shapes.sweeps.push((axis, bounds));
            }
            Control::Repeat { count, .. } => self.enter_repeat(count, context.span),
            _ => {}
        }
        let [mut body, mut undo] = self.apart(|this| this.nodes(body))?;
        let [otherwise, undo_otherwise] = self.apart(|this| this.nodes(otherwise))?;
        self.shapes.sweeps.truncate(depths.0);
        let repeat = self.tape.repeats.drain(depths.1..).next();
        if undo.is_empty() && undo_otherwise.is_empty() {
            self.push_forward(control.around(context, body, otherwise));
            return Ok(());
        }

        let inside = Context { swept: context.swept.clone(), span: context.span, ..Context::default() };
        let back = match (control, repeat) {
            (&Control::Repeat { count, until }, Some(repeat)) if until.is_some() || repeat.axis.is_some() => {
                let pass = self.exprs().read(repeat.counter.clone());
                let passes = if until.is_some() {
                    self.keep_whole_number(context, pass)?
                } else {
                    self.exprs().add(Expr::Index(count))
                };
                let exprs = &mut self.shapes.equations.exprs;
                let [zero, up, down] = [0.0, 1.0, -1.0].map(|number| exprs.constant(number));
                let update =
                    |context: &Context, how, value| context.assign(exprs, repeat.counter.clone(), how, value);
                body.push(update(&inside, Update::Add, up));
                undo.splice(..0, repeat.axis.map(|_| update(&inside, Update::Add, down)));
                self.backward.push(update(context, Update::Set, passes));
                let forward =
                    [vec![update(context, Update::Set, zero)], control.around(context, body, otherwise)];
                let count = exprs.term(Term::Scalar(repeat.counter.field));
                self.push_forward(forward.concat());
                Control::Repeat { count, until: None }
            }
            _ => {
                self.push_forward(control.around(context, body, otherwise));
                self.opposite(context, control)?
            }
        };
        self.backward.extend(back.around(context, undo, undo_otherwise));
        Ok(())
    }

    /// The control that makes the same passes in the opposite order.
    fn opposite(&mut self, context: &Context, control: &Control) -> Result<Control> {
        Ok(match *control {
            Control::Sweep { axis, range, direction } => {
                Control::Sweep { axis, range, direction: reversed(direction) }
            }
            Control::If(condition) if self.is_lost(condition) => Control::If(self.keep(context, condition)?),
            Control::If(condition) => Control::If(condition),
            Control::Repeat { count, .. } => Control::Repeat { count, until: None },
            Control::Pinned(ref copies) => {
                for copy in copies {
                    let value = self.exprs().read(copy.clone());
                    let kept = self.keep_whole_number(context, value)?;
                    self.backward.push(context.assign(
                        &self.shapes.equations.exprs,
                        copy.clone(),
                        Update::Set,
                        kept,
                    ));
                }
                Control::Pinned(Vec::new())
            }
        })
    }

    fn push_forward(&mut self, statements: Vec<Statement>) {
        self.forward.extend(statements.into_iter().rev());
    }
}
