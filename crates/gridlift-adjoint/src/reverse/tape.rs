//! Keeps the forward values that the transpose reads and the program overwrites.

use gridlift_lang::ir::{
    Access, Axis, AxisId, AxisKind, Binary, Equations, Expr, ExprId, FieldAxis, FieldId, FieldKind, IndexId,
    IndexOp, IndexRange, Term, Time, Update,
};
use gridlift_lang::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use super::Reverser;
use super::flow::Section;
use crate::Result;
use crate::algebra::{Algebra, axes_in, reads, terms};
use crate::declare::Declare;
use crate::tree::Context;

pub(super) struct Tape {
    pub fields: Vec<FieldId>,
    /// The `Scalar` that counts the rows.
    pub rows: FieldId,
    /// The count of the `repeat` that each added axis belongs to.
    pub axes: Vec<IndexId>,
    /// Those around the statement at hand.
    pub repeats: Vec<Repeat>,
    /// What later statements of the block keep, and is already the same here.
    pub kept: Vec<(Key, Access)>,
}

pub(super) struct Repeat {
    count: IndexId,
    /// The `Scalar` that numbers its passes.
    pub counter: Access,
    /// The axis along which tapes have an entry for each pass, once one needs it.
    pub axis: Option<AxisId>,
}

/// A value, and when it is kept: its guards, and its ranges unless it is a whole level with its rules.
#[derive(PartialEq)]
pub(super) struct Key(ExprId, Vec<IndexId>, Option<Vec<(AxisId, IndexRange)>>);

impl Tape {
    pub fn new(equations: &mut Equations) -> Self {
        let rows = equations.temporary("", Span::default(), &[]).field;
        (equations.fields[rows.0].name, equations.fields[rows.0].local) = ("tape.rows".into(), false);
        Self { fields: Vec::new(), rows, axes: Vec::new(), repeats: Vec::new(), kept: Vec::new() }
    }

    fn find(&self, key: &Key) -> Option<Access> {
        self.kept.iter().find(|(own, _)| own == key).map(|(_, access)| access.clone())
    }
}

impl Reverser {
    pub(super) fn enter_repeat(&mut self, count: IndexId, span: Span) {
        let counter = self.shapes.equations.temporary("pass", span, &[]);
        self.tape.repeats.push(Repeat { count, counter, axis: None });
    }

    /// The entries in `value` that the transpose could not read from their own fields.
    fn lost_reads(&self, value: ExprId) -> Vec<Access> {
        let equations = &self.shapes.equations;
        let mut lost = reads(&equations.exprs, value);
        lost.retain(|read| self.flow.is_lost(equations, self.section, read));
        lost
    }

    pub(super) fn is_lost(&self, value: ExprId) -> bool {
        !self.lost_reads(value).is_empty()
    }

    /// Before a write, what was kept of its target is of no use.
    pub(super) fn forget_tapes_of(&mut self, target: &Access) {
        let shapes = &self.shapes;
        let is_stale =
            |value| reads(&shapes.equations.exprs, value).iter().any(|read| shapes.may_meet(read, target));
        self.tape.kept.retain(|(Key(value, ..), _)| !is_stale(*value));
    }

    /// Makes these expressions of a statement's counters readable in the transpose, with the fewest new tapes:
    /// one for each of them, or one for each level that they read.
    pub(super) fn keep_cheaply(&mut self, context: &Context, values: &mut [ExprId]) -> Result<()> {
        let cores: Vec<_> = values.iter().map(|&value| self.lost_core(value)).collect();
        let mut keys: Vec<_> = cores.iter().flatten().map(|&core| key_of(context, core)).collect();
        let as_values = self.count_new(&keys);
        let lost = cores.iter().flatten().flat_map(|&core| self.lost_reads(core)).collect::<Vec<_>>();
        keys = lost.iter().map(|read| self.level_key(context, read)).collect();
        let keeps_levels = context.swept.is_empty() && self.count_new(&keys) < as_values;
        for (value, core) in values.iter_mut().zip(cores) {
            *value = match core {
                Some(_) if keeps_levels => self.keep_levels(context, *value)?,
                Some(core) => {
                    let kept = self.keep(context, core)?;
                    self.exprs().rewrite(*value, |exprs, node| {
                        Some(exprs.add(node)).filter(|&id| id != core).unwrap_or(kept)
                    })
                }
                None => *value,
            };
        }
        Ok(())
    }

    fn count_new(&self, keys: &[Key]) -> usize {
        (0..keys.len())
            .filter(|&at| !keys[..at].contains(&keys[at]) && self.tape.find(&keys[at]).is_none())
            .count()
    }

    /// What is left of `value` without the factors and terms that can be computed again.
    fn lost_core(&self, mut value: ExprId) -> Option<ExprId> {
        use gridlift_lang::ir::Unary::Neg;
        self.is_lost(value).then_some(())?;
        loop {
            value = match self.shapes.equations.exprs[value] {
                Expr::Unary(Neg, a) => a,
                Expr::Binary(Binary::Mul | Binary::Add | Binary::Sub, a, b) if !self.is_lost(a) => b,
                Expr::Binary(Binary::Mul | Binary::Add | Binary::Sub | Binary::Div, a, b)
                    if !self.is_lost(b) =>
                {
                    a
                }
                _ => return Some(value),
            };
        }
    }

    /// Keeps `value` as it is at each point of the statement at hand.
    pub(super) fn keep(&mut self, context: &Context, value: ExprId) -> Result<ExprId> {
        let axes = axes_in(self.exprs(), value);
        let axes =
            axes.into_iter().map(|axis| FieldAxis { axis, staggered: false, rules: [None; 2], window: None });
        let tape = self.record(context, key_of(context, value), axes.collect())?;
        Ok(self.exprs().read(tape))
    }

    /// The same for an index or a count, in two halves that f32 holds exactly.
    pub(super) fn keep_whole_number(&mut self, context: &Context, value: ExprId) -> Result<ExprId> {
        let exprs = self.exprs();
        let base = exprs.constant(f64::from(1 << 24));
        let low = exprs.binary(Binary::Rem, value, base);
        let high = exprs.binary(Binary::Sub, value, low);
        let (low, high) = (self.keep(context, low)?, self.keep(context, high)?);
        Ok(self.exprs().plus(high, low))
    }

    fn level_key(&mut self, context: &Context, read: &Access) -> Key {
        let level = self.shapes.plain(read);
        Key(self.exprs().read(level), context.guards.clone(), None)
    }

    /// `value` reading copies of whole levels, so that it can be evaluated anywhere.
    pub(super) fn keep_levels(&mut self, context: &Context, value: ExprId) -> Result<ExprId> {
        let mut copies = FxHashMap::default();
        for read in self.lost_reads(value) {
            let axes = self.shapes.equations[read.field].axes.clone();
            let is_other_pass =
                |at: usize| context.swept.contains(&axes[at].axis) && self.shapes.shift(&read, at) != Some(0);
            if (0..axes.len()).any(is_other_pass) {
                let name = &self.shapes.equations[read.field].name;
                let message = format!(
                    "this cannot be differentiated: its points read `{name}` in another pass of the sweep"
                );
                return Err(
                    Diagnostic::new(context.span, message).help("assign those entries to a `Function` first")
                );
            }
            let (key, whole) = (self.level_key(context, &read), self.shapes.stored(read.field));
            let everywhere = self.shapes.over(context, read.field, whole);
            let mut copy = self.record(&everywhere, key, axes)?;
            copy.at.truncate(copy.at.len() - read.at.len());
            copy.at.extend(read.at.iter().copied());
            copies.insert(read, copy);
        }
        Ok(self.exprs().rewrite(value, |exprs, node| match node {
            Expr::Read(read) if let Some(copy) = copies.get(&read) => exprs.read(copy.clone()),
            node => exprs.add(node),
        }))
    }

    /// A tape over `axes`, and over the passes of the blocks around, that the forward program writes here.
    fn record(&mut self, context: &Context, key: Key, axes: Vec<FieldAxis>) -> Result<Access> {
        if let Some(known) = self.tape.find(&key) {
            return Ok(known);
        }
        let passes =
            (0..self.tape.repeats.len()).map(|depth| self.pass_axis(depth)).collect::<Result<Vec<_>>>()?;
        let swept = context.swept.iter().copied().filter(|&axis| axes.iter().all(|along| along.axis != axis));
        let all: Vec<_> =
            passes.into_iter().chain(swept).chain(axes.iter().map(|along| along.axis)).collect();
        let equations = &mut self.shapes.equations;
        let mut tape = equations.temporary("", context.span, &all);
        for (index, repeat) in tape.at.iter_mut().zip(&self.tape.repeats) {
            *index = equations.exprs.term(Term::Scalar(repeat.counter.field));
        }
        let field = &mut equations.fields[tape.field.0];
        (field.name, field.kind, field.local) =
            (format!("tape.{}", self.tape.fields.len()), FieldKind::Dense, false);
        field.axes.splice(all.len() - axes.len().., axes);
        if self.section == Section::Step {
            field.time = Time::Saved { every: 1 };
            let [step, rows] =
                [Term::Step, Term::Scalar(self.tape.rows)].map(|term| equations.exprs.term(term));
            tape.level = Some(equations.exprs.index_op(IndexOp::Rem, step, rows));
        }
        self.forward.push(context.assign(&equations.exprs, tape.clone(), Update::Set, key.0));
        self.tape.fields.push(tape.field);
        self.tape.kept.push((key, tape.clone()));
        Ok(tape)
    }

    fn pass_axis(&mut self, depth: usize) -> Result<AxisId> {
        let (Repeat { count, counter, axis }, equations) =
            (&mut self.tape.repeats[depth], &mut self.shapes.equations);
        let (name, span) = (equations[counter.field].name.clone(), equations[counter.field].span);
        let is_computed = |term: &&Term| match **term {
            Term::Scalar(field) => equations[field].written,
            ref term => matches!(term, Term::Var(_)),
        };
        if terms(&equations.exprs, [*count]).iter().any(is_computed) {
            let message = "this cannot be differentiated: each pass must be stored, and their number is not known before the run";
            return Err(Diagnostic::new(span, message)
                .help("count the passes in a Scalar, and write `repeat MOST { .. } until DONE;`"));
        }
        Ok(*axis.get_or_insert_with(|| {
            equations.axes.push(Axis { name: format!("{name}.axis"), span, kind: AxisKind::Plain });
            self.tape.axes.push(*count);
            AxisId(equations.axes.len() - 1)
        }))
    }
}

fn key_of(context: &Context, value: ExprId) -> Key {
    Key(value, context.guards.clone(), Some(context.ranges.clone()))
}
