//! Follows a plan's control flow, checking what only the data can show and submitting each cluster.

use std::cell::RefCell;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use gridlift_compiler::{Binding, Check, Level, Node, Points, Routine};
use gridlift_domain::{Scope, Values, intersection, never_converged};
use gridlift_kernel::{TILED_AXES, Type};
use gridlift_lang::ir::{Access, AxisId, Direction, FieldId, StatementKind};
use gridlift_runtime::Entries;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::processor::Queue;
use crate::program::Program;
use crate::run::{Common, Progress};
use crate::store::Place;
use crate::{Arguments, Error, points};

/// What need not be worked out again until the inputs change.
#[derive(Default)]
pub(crate) struct Memo {
    /// The addresses of the checks that have passed for good.
    passed: FxHashSet<usize>,
    /// By routine.
    entries: FxHashMap<usize, Arc<Entries>>,
}

impl Memo {
    pub(crate) fn bytes(&self) -> usize {
        self.entries.values().map(|entries| entries.bytes()).sum()
    }
}

pub(crate) struct Walk<'a> {
    common: &'a mut Common,
    memo: &'a mut Memo,
    fields: Fields<'a>,
    /// The current range of each axis.
    ranges: Vec<Range<i64>>,
    /// The slot that each of the plan's modulo dimensions names at this step.
    slots: SmallVec<usize, 8>,
    /// The steps made in this call.
    steps_done: u64,
    /// The argument slots of the routine being submitted.
    arguments: Vec<u64>,
}

/// The fields, as far as the tasks that are waiting have got with them.
struct Fields<'a> {
    program: &'a Program,
    given: &'a Arguments<'a>,
    places: &'a [Place],
    queue: RefCell<Queue<'a>>,
}

impl<'a> Walk<'a> {
    pub(crate) fn new(
        common: &'a mut Common,
        program: &'a Program,
        given: &'a Arguments<'a>,
        places: &'a [Place],
        memo: &'a mut Memo,
        queue: Queue<'a>,
    ) -> Self {
        let geometry = &common.geometry;
        let mut arguments = vec![0; Routine::first_free_slot(geometry.spacing.len())];
        arguments[Routine::DT] = given.dt.to_bits();
        for (axis, (spacing, origin)) in geometry.spacing.iter().zip(&geometry.origin).enumerate() {
            arguments[Routine::spacing(AxisId(axis))] = spacing.to_bits();
            arguments[Routine::origin(AxisId(axis))] = origin.to_bits();
        }
        let (ranges, fields) =
            (geometry.ranges(), Fields { program, given, places, queue: RefCell::new(queue) });
        let mut walk =
            Self { common, memo, fields, ranges, slots: SmallVec::new(), steps_done: 0, arguments };
        walk.go_to(walk.common.step);
        walk
    }

    fn go_to(&mut self, step: i64) {
        self.common.step = step;
        self.arguments[Routine::STEP] = step as u64;
        self.slots = self.fields.program.plan.modulos.iter().map(|modulo| modulo.at(step)).collect();
    }

    /// Runs `block` to its end, so that it does not hold back the first tiles.
    pub(crate) fn set_up(&mut self, block: &[Node<usize>]) -> Result<(), Error> {
        self.block(block)?;
        self.fields.queue.get_mut().flush();
        Ok(())
    }

    pub(crate) fn steps(
        &mut self,
        body: &[Node<usize>],
        count: u64,
        progress: Progress<'_>,
    ) -> Result<(), Error> {
        let sign = self.common.settings.equations.direction().sign();
        self.common.watch.start(self.common.step);
        self.turn_rings()?;
        while self.steps_done < count {
            self.block(body)?;
            self.steps_done += 1;
            self.go_to(self.common.step.wrapping_add(sign));
            self.turn_rings()?;
            if self.fields.queue.get_mut().end_step(count - self.steps_done) {
                let (step, Fields { given, places, queue, .. }) = (self.common.step, &mut self.fields);
                self.common.watch.look(step, |field, turn| {
                    let level = given.data[field.0].arrays().first().zip(places[field.0].slots.first());
                    // SAFETY: a watched field is circular, so its slots hold floats in one layout.
                    level.is_some_and(|(array, &origin)| unsafe {
                        queue.get_mut().samples_nan(array, origin, turn)
                    })
                })?;
                if progress(self.steps_done).is_break() && self.steps_done < count {
                    return Err(Error::Cancelled { step });
                }
            }
        }
        Ok(())
    }

    fn turn_rings(&mut self) -> Result<(), Error> {
        self.common.rings.go_to(self.common.step, &mut || self.fields.queue.get_mut().flush())
    }

    fn scope<'s>(&'s self, ranges: &'s [Range<i64>]) -> Scope<'s> {
        let Common { settings, geometry, step, .. } = &*self.common;
        Scope { equations: &settings.equations, geometry, step: *step, ranges, values: &self.fields }
    }

    pub(crate) fn block(&mut self, block: &[Node<usize>]) -> Result<(), Error> {
        block.iter().try_for_each(|node| self.node(node))
    }

    fn node(&mut self, node: &Node<usize>) -> Result<(), Error> {
        let scope = self.scope(&self.ranges);
        match *node {
            Node::Cluster(routine) => self.submit(routine),
            Node::Check(ref check) => self.check(check),
            Node::Guard { ref guards, span, ref body } => {
                let exist = guards
                    .iter()
                    .try_fold(true, |all, &guard| scope.index(guard, span).map(|rest| all && rest == 0))?;
                if exist { self.block(body) } else { Ok(()) }
            }
            Node::Opening { steps, ref body } if self.steps_done < steps => self.block(body),
            Node::Opening { .. } => Ok(()),
            Node::On { axis, range, swept, span, ref body } => match scope.narrowed(axis, range, span)? {
                range if swept && range.is_empty() => Ok(()),
                range => self.within(axis, range, body),
            },
            Node::Sweep { axis, range, ref within, direction, in_kernel, span, ref body } => {
                let range = intersection(&scope.narrowed(axis, range, span)?, within);
                if in_kernel && !range.is_empty() {
                    return self.within(axis, range, body);
                }
                let pass = |index| self.within(axis, index..index + 1, body);
                if direction == Direction::Up {
                    range.into_iter().try_for_each(pass)
                } else {
                    range.rev().try_for_each(pass)
                }
            }
            Node::If { condition, ref then, ref otherwise } => {
                self.block(if self.fields.scalar(condition) != 0.0 { then } else { otherwise })
            }
            Node::Repeat { count, until, span, ref body } => {
                let passes = scope.count(count, span)?;
                for pass in 0..passes {
                    self.block(body)?;
                    if until.is_some_and(|flag| self.fields.scalar(flag) != 0.0) {
                        return Ok(());
                    }
                    self.fields.queue.get_mut().end_inner_pass(passes - 1 - pass);
                }
                until.map_or(Ok(()), |_| Err(never_converged(span, passes).into()))
            }
        }
    }

    fn within(&mut self, axis: AxisId, range: Range<i64>, body: &[Node<usize>]) -> Result<(), Error> {
        let outer = std::mem::replace(&mut self.ranges[axis.0], range);
        self.block(body)?;
        self.ranges[axis.0] = outer;
        Ok(())
    }

    /// The ranges that a check is to cover: if it is made only once, those of every pass.
    fn ranges_for(&self, check: &Check) -> SmallVec<Range<i64>, 8> {
        let narrow = |(known, current): (&Range<i64>, _)| {
            if check.once { known.clone() } else { intersection(known, current) }
        };
        check.ranges.iter().zip(&self.ranges).map(narrow).collect()
    }

    fn check(&mut self, check: &Check) -> Result<(), Error> {
        let key = std::ptr::from_ref(check).addr();
        if check.once && self.memo.passed.contains(&key) {
            return Ok(());
        }
        let ranges = self.ranges_for(check);
        let (scope, statement) = (self.scope(&ranges), &check.statement);
        match &statement.kind {
            StatementKind::On { ranges, .. } => {
                ranges
                    .iter()
                    .try_for_each(|&(axis, range)| scope.range(axis, range, statement.span).map(drop))?;
            }
            _ => scope.check(statement)?,
        }
        self.memo.passed.extend(check.once.then_some(key));
        Ok(())
    }

    fn submit(&mut self, number: usize) -> Result<(), Error> {
        let program = self.fields.program;
        let routine = &program.plan.routines[number];
        let bounds = routine.loops.iter().map(|(range, axis)| {
            axis.map_or(range.clone(), |axis| intersection(range, &self.ranges[axis.0]))
        });
        let mut bounds: SmallVec<[i64; 2], 4> = bounds.map(|range| [range.start, range.end]).collect();
        self.arguments.resize(self.arguments.len().max(routine.slots), 0);
        let entries = routine.points.as_ref().map(|points| self.entries(number, points)).transpose()?;
        if let (Some(points), Some(entries)) = (&routine.points, &entries) {
            let slots = points.columns.iter().chain([&points.weights]);
            slots.zip(entries.addresses()).for_each(|(&slot, address)| self.arguments[slot] = address as u64);
            let geometry = &self.common.geometry;
            bounds = geometry.lengths[..geometry.spacing.len().min(TILED_AXES)]
                .iter()
                .map(|&len| [0, len as i64])
                .collect();
        }
        if bounds.iter().any(|[start, end]| start >= end) {
            return Ok(());
        }
        for binding in &routine.bindings {
            self.arguments[binding.slot] = self.address(binding)?;
        }
        self.common.rings.end_task();
        // SAFETY: the program was compiled for these arrays' layouts, so within `routine.loops` its
        // kernels stay in them. The caller has lent them, exclusively if they are written, for longer
        // than the queue lives, and the executor was made with this program's scratch memory. A ring
        // flushes the queue before it takes a level back.
        unsafe {
            let (queue, arguments) = (self.fields.queue.get_mut(), &self.arguments[..routine.slots]);
            queue.submit((program, number), self.fields.given, arguments, &bounds, entries)
        }
    }

    fn address(&mut self, binding: &Binding) -> Result<u64, Error> {
        let slots = &self.fields.places[binding.field.0].slots;
        Ok(match binding.level {
            Level::Only => slots[0],
            Level::Modulo(modulo) => slots[self.slots[modulo]],
            Level::Saved(level) => {
                let equations = &self.common.specialized.clusters.symbols.equations;
                let (layout, field) = (&self.fields.program.layouts[binding.field.0], binding.field);
                let held = self.fields.given.data[field.0].held();
                let access = Access { field, level: Some(level), at: SmallVec::new() };
                let row = Scope { equations, ..self.scope(&self.ranges) }.row(
                    &access,
                    held,
                    equations[field].span,
                )?;
                if self.fields.given.data[field.0].stream().is_some() {
                    return self.common.rings.address(equations, binding, row, self.fields.queue.get_mut());
                }
                slots[0] + (row * layout.strides()[0] * layout.element().bytes()) as u64
            }
        })
    }

    fn entries(&mut self, routine: usize, points: &Points) -> Result<Arc<Entries>, Error> {
        if let Some(known) = self.memo.entries.get(&routine).filter(|_| points.check.once) {
            return Ok(Arc::clone(known));
        }
        let ranges = self.ranges_for(&points.check);
        let entries = points::entries(
            self.scope(&ranges),
            points,
            &self.fields.given.coordinates,
            self.common.settings.precision,
        )?;
        Ok(Arc::clone(self.memo.entries.entry(routine).insert_entry(Arc::new(entries)).get()))
    }
}

impl Values for Fields<'_> {
    fn scalar(&self, field: FieldId) -> f64 {
        // A local scalar that no kernel uses has no cell.
        let Some(&cell) = self.places[field.0].slots.first() else { return 0.0 };
        // SAFETY: it is a scalar's.
        unsafe { self.queue.borrow_mut().scalar(cell) }
    }

    fn table(&self, field: FieldId, at: &[i64]) -> i64 {
        self.given.data[field.0].arrays()[0].integer(at)
    }

    fn table_bounds(&self, field: FieldId, _: &[Range<i64>]) -> RangeInclusive<i64> {
        let table = &self.given.data[field.0].arrays()[0];
        let widen = |(least, most): (i64, i64), entry: i64| (least.min(entry), most.max(entry));
        let scan = || match table.layout().element() {
            Type::I32 => {
                table.view::<i32>().fold((i64::MAX, i64::MIN), |bounds, &entry| widen(bounds, entry.into()))
            }
            _ => table.view::<i64>().fold((i64::MAX, i64::MIN), |bounds, &entry| widen(bounds, entry)),
        };
        let bounds = || {
            let (least, most) = scan();
            least..=most
        };
        self.places[field.0].bounds.get_or_init(bounds).clone()
    }
}
