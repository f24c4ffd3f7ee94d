//! Reverse mode: the program with a tape of what its derivatives depend on, and its transpose.
//!
//! ```text
//! for t { u[t+1] = a * u[x-1]; }      for t { tape = u[x-1]; u[t+1] = a * u[x-1]; }
//!                                     for t.rev() { u.adjoint[t-1] = (a * u.adjoint)[x+1];
//!                                                   a.adjoint += tape * u.adjoint; }
//! ```

mod blocks;
mod flow;
mod gather;
mod ledger;
mod points;
mod pull;
mod scatter;
mod tape;
mod write;

use std::ops::Range;

use gridlift_domain::intersection;
use gridlift_lang::ir::{
    AxisId, AxisKind, Direction, Equations, FieldAxis, FieldId, FieldKind, IndexId, IndexRange, Rule,
    Statement, Term, Time, TimeLoop,
};

use self::flow::{Flow, Section};
use self::ledger::Ledger;
use self::tape::Tape;
use crate::Result;
use crate::activity::{active, reached};
use crate::algebra::reads;
use crate::declare::Declare;
use crate::normal::{Mode, Normal};
use crate::tree::Context;

/// Two programs that together give a gradient. They share their axes and their fields' ids, and the
/// original's come first. A field that is `local` in one of them is none of that one's caller's business.
pub struct Adjoint {
    /// The original, which also writes the tapes.
    pub forward: Equations,
    /// The transpose, whose time loop runs the other way.
    pub backward: Equations,
    /// For each field that is differentiated, `NAME.adjoint`. It is set before `backward` for a result,
    /// and read afterwards for an input. See [`Self::lead`] for a circular one's levels. A sparse
    /// one's points are those of `NAME`.
    pub adjoints: Vec<Option<FieldId>>,
    /// What `forward` writes for `backward` to read. Those of the time loop are saved fields.
    pub tapes: Vec<FieldId>,
    /// The `Scalar` that says how many rows those have. Step `t` has row `t % rows`.
    pub rows: FieldId,
    /// The added axes, in order. Each must be at least as long as this `repeat` count ever gets.
    pub passes: Vec<IndexId>,
    /// What must be put back for steps of `forward` to write the same tapes again.
    pub state: Vec<FieldId>,
    /// What else would change if steps ran again.
    pub spoiled: Vec<FieldId>,
}

impl Adjoint {
    /// How much greater the number of a level's adjoint is than that of the level.
    pub fn lead(&self, field: FieldId) -> i64 {
        lead(&self.forward, field)
    }
}

/// The level that a backward step adds is the adjoint of the oldest, which the forward step dropped.
fn lead(equations: &Equations, field: FieldId) -> i64 {
    match equations[field].time {
        Time::Circular { depth } => equations.direction().sign() * (depth as i64 - 1),
        _ => 0,
    }
}

/// Differentiates the final values `of` some fields with respect to the starting values of `wrt`, for
/// axes of these `lengths`.
pub fn reverse(equations: &Equations, lengths: &[usize], of: &[FieldId], wrt: &[FieldId]) -> Result<Adjoint> {
    let declared = equations.fields.len();
    let Normal { equations, active, sections, .. } =
        Normal::new(equations, active(equations, wrt, Some(of))?, Mode::Reverse)?;
    let mut shapes =
        Shapes { equations, lengths: lengths.iter().map(|&len| len as i64).collect(), sweeps: Vec::new() };
    let flow = Flow::new(&mut shapes, &sections, declared);
    let ledger = Ledger::new(&mut shapes.equations, &active, [of, wrt]);
    let tape = Tape::new(&mut shapes.equations);
    let (forward, backward) = Default::default();
    let mut this = Reverser { shapes, flow, ledger, tape, section: Section::Step, forward, backward };
    this.choose_scales(&sections[Section::Step as usize]);
    let [before, step, after] =
        Section::ALL.map(|section| this.section(section, &sections[section as usize]));
    Ok(this.assemble([before?, step?, after?], declared))
}

/// The declarations, and what the lengths make known.
struct Shapes {
    equations: Equations,
    lengths: Vec<i64>,
    /// Bounds on the sweeps around the statement at hand.
    sweeps: Vec<(AxisId, Range<i64>)>,
}

impl Shapes {
    fn known(&mut self, index: IndexId) -> Option<i64> {
        let index = self.equations.exprs.substitute_index(index, &mut |exprs, term| match term {
            Term::Len(axis) => Some(exprs.integer(self.lengths[axis.0])),
            _ => None,
        });
        self.equations.exprs[index].as_constant()
    }

    fn whole(&self, axis: AxisId) -> Range<i64> {
        0..self.lengths[axis.0]
    }

    /// The indices that a field stores along one of its axes.
    fn extent(&mut self, along: &FieldAxis) -> Range<i64> {
        self.narrowed(self.whole(along.axis), along.window).0
    }

    /// Bounds on the counter of `axis`, and whether it takes every value between them.
    fn bounds(&mut self, context: &Context, axis: AxisId) -> (Range<i64>, bool) {
        let swept = self.sweeps.iter().rfind(|(own, _)| *own == axis).map(|(_, range)| range.clone());
        let ranges = context.ranges.iter().filter(|(own, _)| *own == axis).map(|(_, range)| *range);
        let (range, is_exact) = self.narrowed(swept.clone().unwrap_or(self.whole(axis)), ranges);
        (range, is_exact && swept.is_none())
    }

    fn narrowed(
        &mut self,
        mut range: Range<i64>,
        by: impl IntoIterator<Item = IndexRange>,
    ) -> (Range<i64>, bool) {
        let mut is_exact = true;
        for IndexRange { start, end } in by {
            let (start, end) = (self.known(start), self.known(end));
            is_exact &= start.and(end).is_some();
            range = intersection(&range, &(start.unwrap_or(range.start)..end.unwrap_or(range.end)));
        }
        (range, is_exact)
    }

    /// `context`, further restricted to these ranges.
    fn within(
        &mut self,
        context: &Context,
        ranges: impl IntoIterator<Item = (AxisId, Range<i64>)>,
    ) -> Context {
        let mut context = context.clone();
        for (axis, range) in ranges {
            if range != self.whole(axis) {
                let [start, end] = [range.start, range.end].map(|bound| self.equations.exprs.integer(bound));
                context.ranges.push((axis, IndexRange { start, end }));
            }
        }
        context
    }

    /// The rules that the transpose reads by. It reads further than the original, with weight zero.
    fn rules_of(&self, along: &FieldAxis) -> [Option<Rule>; 2] {
        let mut all = self.equations.fields.iter().flat_map(|field| &field.axes);
        let mut wraps = || all.any(|other| other.axis == along.axis && is_periodic(other.rules));
        match along.rules {
            rules if self.equations[along.axis].kind != AxisKind::Grid => rules,
            [None, None] if along.window.is_none() && wraps() => [Some(Rule::Periodic); 2],
            rules => rules.map(|rule| rule.or(Some(Rule::Zero))),
        }
    }
}

fn reversed(direction: Direction) -> Direction {
    if direction == Direction::Up { Direction::Down } else { Direction::Up }
}

fn is_periodic(rules: [Option<Rule>; 2]) -> bool {
    rules == [Some(Rule::Periodic); 2]
}

/// Every way to take one of each list.
fn combinations<T: Clone>(lists: &[Vec<T>]) -> Vec<Vec<T>> {
    lists.iter().fold(vec![Vec::new()], |starts, list| {
        let longer = |start: &Vec<T>, last: &T| [&start[..], std::slice::from_ref(last)].concat();
        starts.iter().flat_map(|start| list.iter().map(move |last| longer(start, last))).collect()
    })
}

/// Walks the program from its end to its start.
struct Reverser {
    shapes: Shapes,
    flow: Flow,
    ledger: Ledger,
    tape: Tape,
    section: Section,
    /// The forward statements of the block at hand, last first.
    forward: Vec<Statement>,
    /// Its backward statements.
    backward: Vec<Statement>,
}

impl Reverser {
    fn exprs(&mut self) -> &mut gridlift_lang::ir::Exprs {
        &mut self.shapes.equations.exprs
    }

    fn assemble(self, sections: [[Vec<Statement>; 2]; 3], declared: usize) -> Adjoint {
        let [[before, undo_before], [step, undo_step], [after, undo_after]] = sections;
        let (mut forward, mut backward) = (self.shapes.equations.clone(), self.shapes.equations.clone());
        (forward.before, forward.after, backward.before, backward.after) =
            (before, after, undo_after, undo_before);
        if let Some(time_loop) = &mut forward.time_loop {
            let direction = reversed(time_loop.direction);
            (time_loop.body, backward.time_loop) = (step, Some(TimeLoop { direction, body: undo_step }));
        }
        forward.survey();
        backward.survey();

        // An adjoint or a tangent has the points of its field, which must therefore stay.
        let placed = [forward.placed_points(), backward.placed_points()].concat();
        for (id, (ahead, back)) in forward.fields.iter_mut().zip(&mut backward.fields).enumerate() {
            let is_used = back.read || back.written;
            if id < self.flow.fields() {
                let is_handed_over = back.read && !back.written;
                back.local &= !is_handed_over;
                ahead.local &= !is_handed_over && self.flow.is_scratch(FieldId(id));
            }
            if back.kind != FieldKind::Table {
                back.axes.iter_mut().for_each(|along| along.rules = self.shapes.rules_of(along));
            }
            let is_wanted = placed.contains(&FieldId(id)) || self.ledger.is_named_adjoint(FieldId(id));
            for (field, is_needed) in [(back, is_used || is_wanted), (ahead, id < declared)] {
                if !(is_needed || field.read || field.written) {
                    (field.kind, field.time, field.local) = (FieldKind::Scalar, Time::Constant, true);
                    field.axes.clear();
                }
            }
        }

        let Tape { fields: tapes, rows, axes: passes, .. } = self.tape;
        let feeds_tapes = feeding(&forward, |id| tapes.contains(&id) || self.flow.is_rewritten(id));
        let changed =
            (0..self.flow.fields()).map(FieldId).filter(|&id| !forward[id].local && self.flow.changes(id));
        let (state, spoiled) = changed.partition(|&id| feeds_tapes[id.0] && !self.flow.is_scratch(id));
        Adjoint { forward, backward, adjoints: self.ledger.adjoints, tapes, rows, passes, state, spoiled }
    }
}

/// For each field, whether those that must be `exact` may depend on it. A `Scalar` may steer the steps, and NaN in a
/// circular field may stop them.
fn feeding(forward: &Equations, exact: impl Fn(FieldId) -> bool) -> Vec<bool> {
    let steers = |&id: &FieldId| {
        forward[id].kind == FieldKind::Scalar || matches!(forward[id].time, Time::Circular { .. })
    };
    let starts = (0..forward.fields.len()).map(FieldId).filter(|id| steers(id) || exact(*id));
    let needs = forward.statements().filter_map(Statement::write).flat_map(|(target, value)| {
        reads(&forward.exprs, value).into_iter().map(|read| (target.field, read.field))
    });
    reached(forward.fields.len(), starts, needs)
}
