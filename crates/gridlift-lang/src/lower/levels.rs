//! Time levels: which may be named, how many are held, and the copies that the language implies.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Lowering, Phase, Touch};
use crate::diagnostic::{Result, Span};
use crate::ir::{Access, Expr, FieldId, FieldKind, IndexId, IndexOp, Statement, StatementKind, Time, Update};
use crate::limits::LEVELS;

/// All of a statement but what it does.
#[derive(Clone)]
pub struct Frame {
    guards: Vec<IndexId>,
    span: Span,
    mentions: Vec<(FieldId, Span)>,
}

impl Frame {
    pub fn bare(span: Span) -> Self {
        Self { guards: Vec::new(), span, mentions: Vec::new() }
    }

    pub fn around(self, kind: StatementKind) -> Statement {
        Statement { kind, guards: self.guards, span: self.span, mentions: self.mentions }
    }
}

impl Lowering<'_> {
    /// Ends the current statement, or the head of a block, and accounts for all that it touches.
    pub(super) fn seal(&mut self, span: Span) -> Result<Frame> {
        (self.reals, self.indices) = Default::default();
        let (mut guards, mut mentions) =
            (IndexSet::<_, FxBuildHasher>::default(), IndexSet::<_, FxBuildHasher>::default());
        for touch in std::mem::take(&mut self.touches) {
            let id = touch.access.field;
            let field = &mut self.forms.equations.fields[id.0];
            *if touch.writes { &mut field.written } else { &mut field.read } = true;
            self.first_touch.entry(id).or_insert(touch.span);
            mentions.insert((id, touch.span));
            if let Some(level) = touch.access.level {
                guards.extend(self.account_for_level(&touch, level)?);
            }
        }
        Ok(Frame { guards: Vec::from_iter(guards), span, mentions: Vec::from_iter(mentions) })
    }

    /// Checks one level, and returns what is zero when it exists, if it may not.
    fn account_for_level(&mut self, touch: &Touch, level: IndexId) -> Result<Option<IndexId>> {
        let id = touch.access.field;
        if let Some(var) = self.varying([level]).first() {
            let axis = &self.forms.equations[var.axis].name;
            return Err(self
                .blame(id, touch.span, format!("is named at a time level that varies along `{axis}`"))
                .help(format!("take one level at a time, in a sweep: `for {axis} in 0..{axis}.len {{ }}`")));
        }
        let ahead =
            self.exprs[level].as_step_offset().map(|offset| offset.saturating_mul(self.direction.sign()));
        if touch.writes && ahead == Some(1) && self.phase == Phase::Loop {
            self.advanced.entry(id).or_insert(touch.span);
        }
        match self.field(id).time {
            Time::Circular { depth } => {
                let behind = self.check_circular_level(touch, ahead)?;
                self.forms.equations.fields[id.0].time = Time::Circular { depth: depth.max(behind) };
                Ok(None)
            }
            Time::Saved { every } if every > 1 => {
                let every = self.exprs.integer(every);
                let guard = self.exprs.index_op(IndexOp::Rem, level, every);
                Ok((self.exprs[guard].as_constant() != Some(0)).then_some(guard))
            }
            _ => Ok(None),
        }
    }

    /// How many steps behind `t` a level of a circular field is.
    fn check_circular_level(&self, touch: &Touch, ahead: Option<i64>) -> Result<usize> {
        let error =
            |problem: String, help| Err(self.blame(touch.access.field, touch.span, problem).help(help));
        let keep_all = "to keep every level, declare it as `TimeFunction(save)`";
        let verb = if touch.writes { "written" } else { "read" };
        let level = |ahead: i64| format!("`t{:+}`", ahead.saturating_mul(self.direction.sign()));
        match ahead {
            None => {
                error("is a circular buffer, so its level must be `t` plus a constant".to_owned(), keep_all)
            }
            Some(ahead @ 1..) if self.phase != Phase::Loop => error(
                format!("is {verb} at {} outside the time loop, where its newest level is `t`", level(ahead)),
                "move this inside `for t { }`, or name level `t` or an older one",
            ),
            Some(ahead @ 2..) => error(
                format!("is {verb} at {}, but a step only reaches {}", level(ahead), level(1)),
                keep_all,
            ),
            Some(ahead) if ahead < -LEVELS => error(
                format!("is {verb} at {}, but a buffer holds at most {LEVELS} older levels", level(ahead)),
                keep_all,
            ),
            Some(ahead) => Ok((-ahead).max(0) as usize),
        }
    }

    pub(super) fn may_share_level(&self, a: &Access, b: &Access) -> bool {
        let apart = |(a, b): (IndexId, IndexId)| a != b && self.exprs[a].terms == self.exprs[b].terms;
        a.field == b.field && !a.level.zip(b.level).is_some_and(apart)
    }

    pub(super) fn check_circular_fields(&self) -> Result<()> {
        let stuck = self.first_touch.iter().filter(|(id, _)| {
            matches!(self.field(**id).time, Time::Circular { .. }) && !self.advanced.contains_key(id)
        });
        let Some((&id, &span)) = stuck.min_by_key(|(id, _)| **id) else { return Ok(()) };
        let next = format!("{}[t{:+}]", self.field(id).name, self.direction.sign());
        Err(self
            .blame(id, span, format!("is a circular `TimeFunction`, but no time loop writes `{next}`"))
            .help(format!(
                "write `{next}` in the loop, or declare it as a `Function` or a `TimeFunction(save)`"
            )))
    }

    fn moved(&mut self, access: &Access, steps: i64) -> Access {
        let level = access.level.map(|level| self.exprs.offset(level, steps * self.direction.sign()));
        Access { level, ..access.clone() }
    }

    /// Opens the loop's body with `u[t+1] = u` for each field whose next level it writes.
    pub(super) fn carry_levels(&mut self, body: Vec<Statement>) -> Vec<Statement> {
        let mut statements = Vec::new();
        for id in (0..self.forms.details.len()).map(FieldId) {
            let carried = self.field(id).kind == FieldKind::Dense && self.forms.details[id.0].every.is_none();
            let Some(&span) = self.advanced.get(&id).filter(|_| carried) else { continue };
            self.forms.equations.fields[id.0].read = true;
            let origin = self.origin();
            let now = self.entry(id, &origin);
            let free: Vec<_> = self.field(id).axes.iter().map(|along| along.axis).collect();
            let (next, value) = (self.moved(&now, 1), self.exprs.add(Expr::Read(now)));
            let frame = Frame { mentions: vec![(id, span)], ..Frame::bare(span) };
            statements.push(self.write(next, Update::Set, value, &free, &frame));
        }
        statements.extend(body);
        statements
    }

    /// Extends each write of a circular field that has no time bracket to the older levels.
    pub(super) fn fill_older_levels(&mut self, statements: Vec<Statement>) -> Result<Vec<Statement>> {
        let mut filled = Vec::new();
        for mut statement in statements {
            match &mut statement.kind {
                StatementKind::Assign { .. } | StatementKind::Inject { .. } => {
                    filled.extend(self.on_all_levels(statement)?);
                    continue;
                }
                StatementKind::Sample { .. } => {}
                StatementKind::On { body, .. }
                | StatementKind::Sweep { body, .. }
                | StatementKind::Repeat { body, .. } => {
                    *body = self.fill_older_levels(std::mem::take(body))?;
                }
                StatementKind::If { then, otherwise, .. } => {
                    *then = self.fill_older_levels(std::mem::take(then))?;
                    *otherwise = self.fill_older_levels(std::mem::take(otherwise))?;
                }
            }
            filled.push(statement);
        }
        Ok(filled)
    }

    /// An assignment is followed by copies of what it wrote. A scatter, whose entries may collide and so
    /// cannot be copied, is made on each level, and last on level `t`, which it may read.
    fn on_all_levels(&mut self, statement: Statement) -> Result<Vec<Statement>> {
        let (target, value, scatters) = match &statement.kind {
            StatementKind::Assign { target, value, update, free } => {
                let own_axis = |axis: &_| {
                    target.at.iter().any(|&i| self.exprs[i].as_shift().is_some_and(|s| s.0.axis == *axis))
                };
                (target.clone(), *value, *update == Update::Add && !free.iter().all(own_axis))
            }
            StatementKind::Inject { target, value, .. } => (target.clone(), *value, true),
            _ => unreachable!("only writes have levels to fill"),
        };
        let depth = match self.field(target.field).time {
            Time::Circular { depth } if self.fills.contains(&(statement.span, target.field)) => depth as i64,
            _ => 0,
        };
        let mut statements = Vec::new();
        for behind in 1..=depth {
            self.spend(statement.span)?;
            let (older, mut again) = (self.moved(&target, -behind), statement.clone());
            if scatters && self.reads_level_of(value, &older) {
                return Err(self
                    .blame(
                        target.field,
                        statement.span,
                        "is scattered into on all its levels, but reads an older one",
                    )
                    .help("name the level on the left, as in `u[t]`"));
            }
            match &mut again.kind {
                StatementKind::Assign { target: written, update, value, .. } if !scatters => {
                    (*written, *update, *value) =
                        (older, Update::Set, self.exprs.add(Expr::Read(target.clone())));
                }
                StatementKind::Assign { target, .. } | StatementKind::Inject { target, .. } => {
                    *target = older
                }
                _ => {}
            }
            statements.push(again);
        }
        statements.insert(if scatters { statements.len() } else { 0 }, statement);
        Ok(statements)
    }
}
