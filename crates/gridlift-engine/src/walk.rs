//! Follows a plan's control flow, checking what only the data can show and submitting each cluster.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use gridlift_compiler::{Binding, Check, Level, Node, Points, Routine};
use gridlift_domain::{Scope, Values, intersection, never_converged};
use gridlift_kernel::TILED_AXES;
use gridlift_lang::ir::{Access, AxisId, Direction, StatementKind};
use gridlift_runtime::Entries;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::fields::Fields;
use crate::processor::Queue;
use crate::program::{Program, Specialized};
use crate::ranks::{Call, Exchange};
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
    pub(crate) fn is_empty(&self) -> bool {
        self.passed.is_empty() && self.entries.is_empty()
    }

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

impl<'a> Walk<'a> {
    pub(crate) fn new(
        common: &'a mut Common,
        (specialized, program): (&'a Specialized, &'a Program),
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
        let exchange =
            common.ranks.as_ref().zip(specialized.distribution.as_ref()).map(|(ranks, distribution)| {
                let part = (distribution, &specialized.clusters.symbols);
                RefCell::new(Exchange::new(ranks.communicator().clone(), part, program, given))
            });
        let (ranges, fields) =
            (geometry.ranges(), Fields { program, given, places, queue: RefCell::new(queue), exchange });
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
        self.fields.flush()
    }

    /// Runs what is left, if the walk has come to this `outcome` on all ranks.
    pub(crate) fn finish(mut self, outcome: Result<(), Error>) -> Result<(), Error> {
        match (&outcome, &mut self.fields.exchange) {
            (Ok(()) | Err(Error::Cancelled { .. }), _) => self.fields.flush().and(outcome),
            (Err(_), Some(exchange)) => exchange.get_mut().take_failure().and(outcome),
            (Err(_), None) => outcome,
        }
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
            if self.fields.end_step(count - self.steps_done)? {
                let (step, Fields { given, places, queue, exchange, .. }) =
                    (self.common.step, &mut self.fields);
                let halos = &self.common.specialized.halos;
                self.common.watch.look(step, |field, turn| {
                    let level = given.data[field.0].arrays().first().zip(places[field.0].slots.first());
                    level.is_some_and(|(array, &origin)| match (exchange.as_mut(), queue.get_mut()) {
                        // A card samples halos too, and a margin that nothing reads may hold anything.
                        (Some(exchange), queue @ Queue::Gpu(_)) => {
                            let corner = halos[field.0].corner(array.layout(), origin);
                            exchange.get_mut().samples_nan(field, corner, turn, queue)
                        }
                        // SAFETY: a watched field is circular, so its slots hold floats in one layout.
                        (_, queue) => unsafe { queue.samples_nan(array, origin, turn) },
                    })
                })?;
                let mut stops = progress(self.steps_done).is_break();
                if let Some(exchange) = exchange {
                    stops = exchange.get_mut().stops(stops, self.steps_done)?;
                }
                if stops && self.steps_done < count {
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
                    self.fields.end_inner_pass(passes - 1 - pass);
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
        let usage = self.fields.distribution().map(|it| &it.usages[number]);
        let bounds = routine.loops.iter().enumerate().map(|(depth, (range, axis))| {
            let range = usage.map_or(range, |usage| &usage.loops[depth]);
            axis.map_or(range.clone(), |axis| intersection(range, &self.ranges[axis.0]))
        });
        let mut bounds: SmallVec<[i64; 2], 4> = bounds.map(|range| [range.start, range.end]).collect();
        self.arguments.resize(self.arguments.len().max(routine.slots), 0);
        let entries = routine.points.as_ref().map(|points| self.entries(number, points)).transpose()?;
        if let (Some(points), Some(entries)) = (&routine.points, &entries) {
            let slots = points.columns.iter().chain([&points.weights]);
            slots.zip(entries.addresses()).for_each(|(&slot, address)| self.arguments[slot] = address as u64);
            let geometry = &self.common.geometry;
            let axes = geometry.spacing.len().min(if usage.is_some() { usize::MAX } else { TILED_AXES });
            bounds = geometry.lengths[..axes].iter().map(|&len| [0, len as i64]).collect();
        }
        if bounds.iter().any(|[start, end]| start >= end) {
            return Ok(());
        }
        let mut levels = SmallVec::<usize, 16>::new();
        for binding in &routine.bindings {
            let (field, (level, mut address)) = (binding.field.0, self.buffer(binding)?);
            if usage.is_some() {
                address = self.common.specialized.halos[field].corner(&program.layouts[field], address);
                levels.push(level);
            }
            self.arguments[binding.slot] = address;
        }
        self.common.rings.end_task();
        let (queue, arguments) = (self.fields.queue.get_mut(), &self.arguments[..routine.slots]);
        // SAFETY: the program was compiled for these arrays' layouts, so within `routine.loops` its
        // kernels stay in them. The caller has lent them, exclusively if they are written, for longer
        // than the queue lives, and the executor was made with this program's scratch memory. A ring
        // flushes the queue before it takes a level back.
        unsafe {
            let Some(exchange) = &mut self.fields.exchange else {
                return queue.submit((program, number), self.fields.given, arguments, &bounds, entries);
            };
            let call = Call { routine: number, arguments: arguments.into(), entries, ends_pass: false };
            exchange.get_mut().submit(
                call,
                bounds.iter().map(|&[start, end]| start..end).collect(),
                &levels,
                queue,
            )
        }
    }

    /// Which slot or saved level a binding means now, and the address of its entry zero.
    fn buffer(&mut self, binding: &Binding) -> Result<(usize, u64), Error> {
        let slots = &self.fields.places[binding.field.0].slots;
        Ok(match binding.level {
            Level::Only => (0, slots[0]),
            Level::Modulo(modulo) => (self.slots[modulo], slots[self.slots[modulo]]),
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
                    return Ok((
                        row,
                        self.common.rings.address(equations, binding, row, self.fields.queue.get_mut())?,
                    ));
                }
                (row, slots[0] + (row * layout.strides()[0] * layout.element().bytes()) as u64)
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
            self.fields
                .distribution()
                .map(|it| (it, &it.usages[routine], &self.fields.program.plan.routines[routine])),
        )?;
        Ok(Arc::clone(self.memo.entries.entry(routine).insert_entry(Arc::new(entries)).get()))
    }
}
