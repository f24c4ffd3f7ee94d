//! A run in stretches.

use std::ops::{ControlFlow, Range};

use gridlift_domain::{Values, levels_needed, too_few_levels};
use gridlift_engine::{Arguments, Backend, Data};
use gridlift_lang::ir::{Direction, FieldId, Time};

use crate::args::{Lent, kind_of};
use crate::fields::{Levels, storage};
use crate::{
    Args, Binding, Communicator, Error, ErrorKind, Extent, Field, Grid, Operator, Real, Result, Sizes,
};

/// Steps further from zero than this could overflow as levels.
const FURTHEST_STEP: u64 = 1 << 62;

/// What a run has cost.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// What ran it.
    pub backend: Backend,
    /// From the program to machine code; zero if an earlier run did that.
    pub compile_seconds: f64,
    /// All statements, with any tuning, precomputation and scratch.
    pub run_seconds: f64,
    /// The memory of all fields, the run's own included.
    pub field_bytes: usize,
}

/// What a finished run leaves, beside the fields that were lent to it.
#[derive(Debug)]
pub struct Outcome<T: Real = f32> {
    /// What it cost.
    pub report: Report,
    results: Vec<(String, Field<T>)>,
}

impl<T: Real> Outcome<T> {
    /// A field that the program writes and that was not bound.
    pub fn take(&mut self, name: &str) -> Option<Field<T>> {
        let position = self.results.iter().position(|(own, _)| own == name)?;
        Some(self.results.swap_remove(position).1)
    }
}

/// A run under way. It borrows the caller's fields only during each call, so between calls they
/// can be looked at and changed. Stretches give the same bits as one call.
pub struct Run<'o, T: Real = f32> {
    operator: &'o Operator<T>,
    engine: gridlift_engine::Run,
    /// If other ranks share the grid.
    others: Option<Communicator>,
    /// The steps still to make.
    steps: Range<i64>,
    /// The `t` that the circular fields stand at.
    step: i64,
    /// The fields that the program writes and the caller did not bind.
    own: Vec<(FieldId, Field<T>)>,
    earlier_compile_seconds: f64,
    lent_bytes: usize,
}

/// For each field, what is bound to it.
pub(crate) type Slots<'s, 'a, T> = Vec<Option<&'s mut Lent<'a, T>>>;

impl<'o, T: Real> Run<'o, T> {
    pub(crate) fn start(
        operator: &'o Operator<T>,
        grid: &Grid,
        steps: Range<i64>,
        args: &mut Args<'_, T>,
    ) -> Result<Self> {
        let mut run = Self::open(&sizes_for(operator, grid, args)?, steps, args)?;
        run.run_before(args)?;
        Ok(run)
    }

    /// A run that has not yet run the statements before the time loop.
    pub(crate) fn open(sizes: &Sizes<'o, T>, steps: Range<i64>, args: &mut Args<'_, T>) -> Result<Self> {
        let (operator, equations) = (sizes.operator, &*sizes.operator.equations);
        let rows = rows_for(sizes, &steps, args)?;
        let mut slots = arrange(operator, &mut args.bindings)?;
        let mut engine = sizes.start()?;
        operator.watched.iter().for_each(|&field| engine.watch(field));

        let step = if equations.direction() == Direction::Up { steps.start } else { steps.end - 1 };
        let mut own = Vec::new();
        for (id, slot) in slots.iter_mut().enumerate().map(|(id, slot)| (FieldId(id), slot)) {
            let field = &equations[id];
            match slot {
                Some(lent) => provide_rows(operator, id, lent, rows[id.0], &engine)?,
                None if field.written && !field.local => {
                    own.push((id, sizes.zeros_with_halo(id, Some(rows[id.0]), &engine.halo(id))?))
                }
                None => {}
            }
        }
        let earlier_compile_seconds = operator.take_unreported();
        let others =
            sizes.ranks.as_ref().map(|ranks| ranks.communicator().clone()).filter(|it| it.size() > 1);
        Ok(Self { operator, engine, others, steps, step, own, earlier_compile_seconds, lent_bytes: 0 })
    }

    pub(crate) fn run_before(&mut self, args: &mut Args<'_, T>) -> Result<()> {
        if self.operator.equations.before.is_empty() {
            return Ok(());
        }
        let step = self.step;
        self.call(args, |engine, arguments| engine.before(arguments, step))
    }

    /// Makes `step` the next, for fields that the caller has put back as they were then.
    pub(crate) fn go_to(&mut self, step: i64) {
        self.step = step;
    }

    /// Makes up to `count` of the remaining steps.
    pub fn advance<'a>(&mut self, count: u64, args: impl Into<Args<'a, T>>) -> Result<()> {
        self.advance_with(count, args, |_| ControlFlow::Continue(()))
    }

    /// The same, telling `progress` now and then how many of them are done. If it breaks, the call
    /// ends with [`ErrorKind::Cancelled`] at a whole step, from which the run can go on.
    pub fn advance_with<'a>(
        &mut self,
        count: u64,
        args: impl Into<Args<'a, T>>,
        mut progress: impl FnMut(u64) -> ControlFlow<()>,
    ) -> Result<()> {
        let stretch = self.next_stretch(count);
        self.call(&mut args.into(), |engine, arguments| engine.steps(arguments, stretch, &mut progress))
    }

    /// Makes the remaining steps, and runs the statements after the time loop.
    pub fn finish<'a>(mut self, args: impl Into<Args<'a, T>>) -> Result<Outcome<T>> {
        let (mut args, stretch) = (args.into(), self.next_stretch(u64::MAX));
        self.call(&mut args, |engine, arguments| {
            engine.steps(arguments, stretch, &mut |_| ControlFlow::Continue(()))
        })?;
        if !self.operator.equations.after.is_empty() {
            let step = self.step;
            self.call(&mut args, |engine, arguments| engine.after(arguments, step))?;
        }
        let report = self.report();
        let named = |(id, field): (FieldId, _)| (self.operator.equations[id].name.clone(), field);
        Ok(Outcome { report, results: self.own.into_iter().map(named).collect() })
    }

    /// The step that comes next.
    pub fn step(&self) -> i64 {
        self.step
    }

    /// What the run has cost so far.
    pub fn report(&self) -> Report {
        let own = self.engine.report();
        Report {
            backend: self.operator.backend(),
            compile_seconds: self.earlier_compile_seconds + own.compile_seconds,
            run_seconds: own.run_seconds,
            field_bytes: self.lent_bytes + own.scratch_bytes,
        }
    }

    fn next_stretch(&self, count: u64) -> Range<i64> {
        let Range { start, end } = self.steps;
        match self.operator.equations.direction() {
            Direction::Up => self.step..end.min(self.step.saturating_add_unsigned(count)),
            Direction::Down => start.max((self.step + 1).saturating_sub_unsigned(count))..self.step + 1,
        }
    }

    fn call(
        &mut self,
        args: &mut Args<'_, T>,
        part: impl FnOnce(&mut gridlift_engine::Run, &mut Arguments<'_>) -> Result<(), gridlift_engine::Error>,
    ) -> Result<()> {
        let (operator, equations) = (self.operator, &self.operator.equations);
        let dt = match args.dt {
            Some(dt) if dt.is_finite() => dt,
            Some(dt) => return Err(Error::argument(format!("`dt` must be finite, not {dt}"))),
            None if operator.uses_dt => {
                return Err(Error::new(ErrorKind::MissingDt, "the program uses `dt`, which was not given")
                    .with_help("set it with `Args::dt`"));
            }
            None => 0.0,
        };
        let mut lent: Vec<Option<Lent<'_, T>>> =
            arrange(operator, &mut args.bindings)?.into_iter().map(|slot| slot.map(Lent::reborrow)).collect();
        for &mut (id, ref mut field) in &mut self.own {
            if lent[id.0].replace(Binding::from(field).0).is_some() {
                return Err(operator.about(id, ErrorKind::Argument, "was not bound when the run started"));
            }
        }
        for (id, (field, lent)) in equations.fields.iter().zip(&mut lent).enumerate() {
            match (field.time, lent) {
                (Time::Circular { depth }, Some(Lent::LevelsMut(function))) => {
                    let halo =
                        if function.step().is_none() { self.engine.halo(FieldId(id)) } else { Vec::new() };
                    function.stand_at(&field.name, self.step, depth, equations.direction().sign(), &halo)?;
                }
                (_, None) if field.written && !field.local => {
                    return Err(operator.about(
                        FieldId(id),
                        ErrorKind::Argument,
                        "was bound when the run started, but is not now",
                    ));
                }
                _ => {}
            }
        }

        let (data, mut coordinates): (_, Vec<_>) =
            lent.iter_mut().map(|lent| lent.as_mut().map_or((Data::Local, None), Lent::data)).unzip();
        for &(points, owner) in &operator.shared_points {
            coordinates[points.0] = coordinates[owner.0];
        }
        self.engine.stand_at(self.step);
        let outcome = part(&mut self.engine, &mut Arguments { data, coordinates, dt });
        self.step = self.engine.next_step();
        self.lent_bytes = lent.iter().flatten().map(Lent::bytes).sum();
        for lent in lent.iter_mut().flatten() {
            if let Lent::LevelsMut(function) = lent {
                function.restart_at(self.step);
            }
        }
        outcome.map_err(|error| operator.translate(error)).inspect_err(|error| {
            // All ranks agree to cancel. Anything else may have left the others waiting for this one.
            if let Some(others) =
                self.others.as_ref().filter(|_| !matches!(error.kind(), ErrorKind::Cancelled { .. }))
            {
                others.fail(error);
            }
        })
    }
}

/// The length of every axis, from `grid` and the fields.
pub(crate) fn sizes_for<'o, T: Real>(
    operator: &'o Operator<T>,
    grid: &Grid,
    args: &mut Args<'_, T>,
) -> Result<Sizes<'o, T>> {
    let slots = arrange(operator, &mut args.bindings)?;
    let mut known = Vec::with_capacity(slots.len());
    for (id, lent) in slots.iter().enumerate().filter_map(|(id, slot)| Some((FieldId(id), slot.as_ref()?))) {
        known.extend(lent.array().map(|array| (id, Extent::Data(array.layout().shape()))));
        known.extend(lent.coordinates().map(|array| (id, Extent::Coordinates(array.layout().shape()))));
    }
    Sizes::infer(operator, grid, &known, None)
}

/// For each field, how many saved levels or sparse rows the `steps` need.
pub(crate) fn rows_for<T: Real>(
    sizes: &Sizes<'_, T>,
    steps: &Range<i64>,
    args: &mut Args<'_, T>,
) -> Result<Vec<usize>> {
    if steps.start > steps.end || steps.start.unsigned_abs().max(steps.end.unsigned_abs()) > FURTHEST_STEP {
        let help = format!("write the lower end first, also for `t.rev()`, and keep within ±{FURTHEST_STEP}");
        return Err(Error::argument(format!("{steps:?} is not a range of steps")).with_help(help));
    }
    let slots = arrange(sizes.operator, &mut args.bindings)?;
    levels_needed(&sizes.operator.equations, &sizes.geometry, steps.clone(), &Given(&slots))
        .map_err(|error| sizes.operator.translate(error))
}

/// Sorts the bindings by field, and refuses those of the wrong kind and those that are missing.
pub(crate) fn arrange<'s, 'a, T: Real>(
    operator: &Operator<T>,
    bindings: &'s mut [(&str, Binding<'a, T>)],
) -> Result<Slots<'s, 'a, T>> {
    let fields = &operator.equations.fields;
    let mut slots: Slots<T> = fields.iter().map(|_| None).collect();
    for (name, Binding(lent)) in bindings {
        let id = operator.field(name)?;
        let (field, refuse) =
            (&fields[id.0], |what: String| Err(operator.about(id, ErrorKind::Argument, what)));
        if lent.kind() != kind_of(field) {
            return refuse(format!("is {}, but was given {}", kind_of(field), lent.kind()));
        } else if !lent.is_writable() && (field.written || matches!(field.time, Time::Circular { .. })) {
            return refuse("changes during a run, so it must be bound with `&mut`".into());
        } else if slots[id.0].replace(lent).is_some() {
            return refuse("is bound twice".into());
        }
    }
    let lacks_coordinates =
        |id: &&FieldId| slots[id.0].as_ref().is_none_or(|lent| lent.coordinates().is_none());
    let is_missing =
        |&id: &usize| slots[id].is_none() && fields[id].read && !fields[id].written && !fields[id].local;
    match ((0..fields.len()).find(is_missing), operator.needs_coordinates.iter().find(lacks_coordinates)) {
        (Some(input), _) => Err(operator.missing_input(FieldId(input))),
        (None, Some(&points)) => Err(operator.missing_coordinates(points)),
        (None, None) => Ok(slots),
    }
}

/// Sees to it that a saved or sparse field has the `needed` rows, adding them if it is one that grows.
fn provide_rows<T: Real>(
    operator: &Operator<T>,
    id: FieldId,
    lent: &mut Lent<'_, T>,
    needed: usize,
    engine: &gridlift_engine::Run,
) -> Result<()> {
    let Time::Saved { every: declared } = operator.equations[id].time else { return Ok(()) };
    let growing = match lent {
        Lent::SparseMut(points) => points.padding.map(|padding| (&mut points.rows, padding)),
        Lent::LevelsMut(function) => match &mut function.levels {
            Levels::Saved { array, every, padding } => {
                *every = declared;
                padding.map(|padding| (array, padding))
            }
            Levels::Streamed(streamed) => {
                streamed.every = declared;
                streamed.provide(if operator.equations[id].written { needed } else { 0 })?;
                None
            }
            _ => None,
        },
        _ => None,
    };
    if let Some((array, padding)) = growing {
        storage::lengthen(array, needed, || engine.halo(id), T::nearest(padding))?;
    }
    match lent.rows() {
        held if held < needed => {
            Err(operator.translate(too_few_levels(&operator.equations, id, needed, held)))
        }
        _ => Ok(()),
    }
}

/// The scalars and tables that levels may be computed from.
pub(crate) struct Given<'s, 'l, 'a, T: Real>(pub &'s Slots<'l, 'a, T>);

impl<T: Real> Values for Given<'_, '_, '_, T> {
    fn scalar(&self, field: FieldId) -> f64 {
        self.0[field.0].as_ref().and_then(|lent| lent.number()).unwrap_or(0.0)
    }

    fn table(&self, field: FieldId, at: &[i64]) -> i64 {
        self.0[field.0].as_ref().and_then(|lent| lent.array()).map_or(0, |table| table.integer(at))
    }
}
