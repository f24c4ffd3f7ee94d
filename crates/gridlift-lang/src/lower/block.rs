//! Lowers control flow and regions.

use super::Lowering;
use super::levels::Frame;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::expand::AxisSet;
use crate::ir::{
    Access, AxisId, Direction, ExprId, FieldId, IndexId, IndexRange, Statement, StatementKind, Term,
};
use crate::limits::NESTING;
use crate::syntax::{self, Extent, Name, NodeId, StatementKind as Written};

type Ranges = Vec<(AxisId, IndexRange)>;

impl Lowering<'_> {
    pub(super) fn block(&mut self, statements: &[syntax::Statement]) -> Result<Vec<Statement>> {
        let mut lowered = Vec::new();
        for statement in statements {
            lowered.extend(self.statement(statement)?);
        }
        Ok(lowered)
    }

    fn statement(&mut self, statement: &syntax::Statement) -> Result<Vec<Statement>> {
        let span = statement.span;
        let block = match &statement.kind {
            Written::Assign { target, how, value } => return self.assign(*target, *how, *value, span),
            Written::Solve { target, left, right } => return self.solve(*target, *left, *right, span),
            Written::Inject { targets, how, value } => return self.inject(targets, *how, *value, span),
            Written::Sample { target, value } => self.sample(*target, *value, span)?,
            Written::On { extents, body } => {
                let mut ranges = Vec::new();
                self.extents(extents, &mut ranges, 0)?;
                self.seal(span)?.around(StatementKind::On { ranges, body: self.block(body)? })
            }
            Written::Sweep { range, direction, body } => self.sweep(range, *direction, body, span)?,
            Written::If { condition, then, otherwise } => {
                let (condition, frame) = (self.condition(*condition)?, self.seal(span)?);
                frame.around(StatementKind::If {
                    condition,
                    then: self.block(then)?,
                    otherwise: self.block(otherwise)?,
                })
            }
            Written::Repeat { count, body, until } => {
                let (count, until) =
                    (self.bound(*count)?, until.map(|until| self.condition(until)).transpose()?);
                self.seal(span)?.around(StatementKind::Repeat { count, until, body: self.block(body)? })
            }
            Written::TimeLoop { .. } => {
                return Err(Diagnostic::new(
                    span,
                    "a program has at most one time loop, outside all other blocks",
                )
                .help("merge the loops, or make each a program of its own"));
            }
        };
        Ok(vec![block])
    }

    fn sweep(
        &mut self,
        range: &syntax::Range,
        direction: Direction,
        body: &[syntax::Statement],
        span: Span,
    ) -> Result<Statement> {
        let (name, (axis, range)) = (&range.axis, self.range(range)?);
        if self.swept.contains(axis) {
            return Err(Diagnostic::new(
                name.span,
                format!("an outer sweep has already fixed `{}`", name.text),
            ));
        }
        let (frame, outside) = (self.seal(span)?, self.swept);
        self.swept = outside | AxisSet::of(axis);
        let body = self.block(body)?;
        self.swept = outside;
        Ok(frame.around(StatementKind::Sweep { axis, range, direction, body }))
    }

    fn condition(&mut self, node: NodeId) -> Result<ExprId> {
        let (form, place) = (self.forms.scalar(node)?, self.origin());
        let condition = self.real(form, &place)?;
        self.check_expression(condition, &[], self.forms.tree[node].span, "a condition is one number")
            .map_err(|error| {
                error
                    .help("reduce it, as in `maximum(e) > 0`, or choose at each point with `select(c, a, b)`")
            })?;
        Ok(condition)
    }

    /// An end of a range, or a count.
    fn bound(&mut self, node: NodeId) -> Result<IndexId> {
        let (form, place) = (self.forms.scalar(node)?, self.origin());
        let index = self.index(form, &place)?;
        match self.varying([index]).first() {
            Some(var) => {
                Err(self.stray_axis(var.axis, self.forms.tree[node].span, "a bound or a count is one number"))
            }
            None => Ok(index),
        }
    }

    fn range(&mut self, range: &syntax::Range) -> Result<(AxisId, IndexRange)> {
        Ok((
            self.forms.axis(&range.axis)?,
            IndexRange { start: self.bound(range.start)?, end: self.bound(range.end)? },
        ))
    }

    fn extents(&mut self, extents: &[Extent], ranges: &mut Ranges, depth: usize) -> Result<()> {
        extents.iter().try_for_each(|extent| match extent {
            Extent::Named(name) => self.region(name, ranges, depth),
            Extent::Range(range) => {
                let (name, range) = (&range.axis, self.range(range)?);
                self.restrict(ranges, range, name.span)
            }
        })
    }

    fn region(&mut self, name: &Name, ranges: &mut Ranges, depth: usize) -> Result<()> {
        if depth == NESTING {
            return Err(Diagnostic::new(
                name.span,
                format!("the region `{}` is defined by itself", name.text),
            ));
        }
        if let Some(extents) = self.forms.region(name)? {
            return self.extents(extents, ranges, depth + 1);
        }
        for axis in (0..self.forms.require_grid("`interior`", name.span)?).map(AxisId) {
            let (start, length) = (self.exprs.integer(1), self.exprs.term(Term::Len(axis)));
            let end = self.exprs.offset(length, -1);
            self.restrict(ranges, (axis, IndexRange { start, end }), name.span)?;
        }
        Ok(())
    }

    fn restrict(&self, ranges: &mut Ranges, range: (AxisId, IndexRange), span: Span) -> Result<()> {
        if ranges.iter().any(|(axis, _)| *axis == range.0) {
            let message = format!("`{}` is given two ranges", self.forms.equations[range.0].name);
            return Err(Diagnostic::new(span, message).help("to intersect them, put one `on` inside another"));
        }
        ranges.push(range);
        Ok(())
    }

    /// Gives the fields that have a `region` their windows.
    pub(super) fn apply_regions(&mut self) -> Result<()> {
        for field in (0..self.forms.details.len()).map(FieldId) {
            let Some(name) = self.forms.details[field.0].region else { continue };
            let mut ranges = Vec::new();
            self.region(name, &mut ranges, 0)?;
            for (axis, range) in ranges {
                let mut moves = false;
                for end in [range.start, range.end] {
                    self.exprs
                        .visit_terms(end, &mut |term| moves |= !matches!(term, Term::Len(_) | Term::Op(..)));
                }
                if moves {
                    return Err(self
                        .blame(
                            field,
                            name.span,
                            format!("cannot be stored on `{}`, which may move", name.text),
                        )
                        .help("a field's region may use only numbers, `const`s and lengths"));
                }
                let Some(at) = self.field(field).axes.iter().position(|along| along.axis == axis) else {
                    let axis = &self.forms.equations[axis].name;
                    return Err(self.blame(
                        field,
                        name.span,
                        format!("lacks the axis `{axis}` of its region"),
                    ));
                };
                self.forms.equations.fields[field.0].axes[at].window = Some(range);
            }
        }
        Ok(())
    }

    /// Runs `body` only over the region that `target`'s field is stored on, along the axes on which
    /// `target` is neither shifted nor fixed.
    pub(super) fn within_window(&mut self, target: &Access, frame: &Frame, body: StatementKind) -> Statement {
        let axes = self.field(target.field).axes.clone();
        let plain = axes.iter().zip(&target.at).filter(|(along, at)| **at == self.counter(along.axis));
        let ranges: Ranges = plain.filter_map(|(along, _)| Some((along.axis, along.window?))).collect();
        let statement = frame.clone().around(body);
        if ranges.is_empty() {
            return statement;
        }
        Frame::bare(statement.span).around(StatementKind::On { ranges, body: vec![statement] })
    }
}
