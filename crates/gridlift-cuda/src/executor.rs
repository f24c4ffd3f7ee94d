//! Takes executions of a plan's routines in program order, and turns each into launches.

use std::sync::Arc;
use std::time::Instant;

use gridlift_compiler::{Plan, Routine};
use gridlift_jit::{Cache, Vectors};
use gridlift_kernel::{Kernel, Layout};
use gridlift_runtime::{Entries, Ghosts, Schedule};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::code::{Frame, Functions, Name, device_prologue, is_for_host};
use crate::device::Launch;
use crate::ghosts::{self, Bounds};
use crate::ptx::{Flat, March, additions};
use crate::queue::Queue;
use crate::recompute::recomputing;
use crate::scatter::{Request, Scatter};
use crate::tuner::{self, Choice, Tuner};
use crate::{Error, Gpu};

/// With fewer points for each multiprocessor, only a thread for each point keeps the card busy.
const FEWEST_MARCHING_POINTS: f64 = 8192.0;
/// A launch with this many points for each multiprocessor takes longer than the driver needs to start it.
const FEWEST_UNBATCHED_POINTS: f64 = 65536.0;

/// What is known of one routine.
struct Prepared {
    /// Its kernel with no rolling buffers.
    flat: Kernel,
    /// The position of its prologue among those for the host.
    prologue: Option<usize>,
    marches: Vec<March>,
    tuner: Tuner,
    /// The points that it has run.
    points: f64,
    adds: bool,
    targets_can_move: bool,
    scatter: Option<Scatter>,
}

/// Runs one plan on the GPU. What it compiles, inspects and learns lasts as long as it does.
pub struct Executor {
    gpu: &'static Gpu,
    /// Comes before `functions`, since its graphs use them.
    queue: Queue,
    functions: Functions,
    prologues: gridlift_jit::Functions,
    routines: Vec<Prepared>,
    /// By field.
    ghosts: Vec<Option<(Arc<Ghosts>, Kernel)>>,
    forced: Option<Schedule>,
    steps_left: u64,
    /// The scalars that have been read since they were last written, by address.
    scalars: FxHashMap<u64, f64>,
    /// What went wrong in a method that cannot say so.
    failure: Option<Error>,
}

impl Executor {
    /// An executor for `plan`, which has no guests, and each field's `ghosts`. A `schedule` makes every
    /// stencil march, `front` planes at a time, in the shape that `width` counts to.
    pub fn new(
        gpu: &'static Gpu,
        plan: &Plan,
        ghosts: &[Option<Arc<Ghosts>>],
        schedule: Option<Schedule>,
    ) -> Result<Self, Error> {
        let mut prologues = Vec::new();
        let mut routines = Vec::new();
        for routine in &plan.routines {
            assert!(routine.guests.is_empty(), "loops are fused only for CPUs");
            let prologue = routine.prologue.as_ref().filter(|prologue| is_for_host(routine, prologue));
            prologues.extend(prologue);
            let (flat, marches) =
                (recomputing(routine), tuner::marches(routine, gpu.device.properties().shared_bytes));
            let adds = additions(&flat).next().is_some();
            routines.push(Prepared {
                prologue: prologue.map(|_| prologues.len() - 1),
                tuner: Tuner::new(marches.len()),
                marches,
                points: 0.0,
                adds,
                targets_can_move: Flat(&flat).targets_can_move(),
                scatter: None,
                flat,
            });
        }
        let prologues = Cache::shared().compile(&prologues, Vectors::Portable);
        let with_kernel = |ghosts: &Arc<Ghosts>| (Arc::clone(ghosts), ghosts::kernel(ghosts));
        Ok(Self {
            gpu,
            queue: Queue::new(gpu),
            functions: Functions::new(gpu),
            prologues: prologues.map_err(|error| Error::Internal(error.to_string()))?,
            routines,
            ghosts: ghosts.iter().map(|ghosts| ghosts.as_ref().map(with_kernel)).collect(),
            forced: schedule,
            steps_left: 0,
            scalars: FxHashMap::default(),
            failure: None,
        })
    }

    /// The card.
    pub fn gpu(&self) -> &'static Gpu {
        self.gpu
    }

    /// The time spent compiling since this was last asked.
    pub fn take_compile_seconds(&mut self) -> f64 {
        std::mem::take(&mut self.functions.seconds)
    }

    /// The device memory that it holds.
    pub fn scratch_bytes(&self) -> usize {
        self.routines.iter().flat_map(|routine| &routine.scatter).map(Scatter::bytes).sum()
    }

    /// Forgets what was worked out from the contents of tables. Nothing may be waiting.
    pub fn forget_tables(&mut self) {
        self.routines.iter_mut().for_each(|routine| routine.scatter = None);
    }

    /// Runs routine `number` of the plan over `bounds`, or over all `entries`, as if now.
    ///
    /// # Safety
    /// Until the next [`Executor::flush`], the contract of [`gridlift_kernel::Entry`] holds for the
    /// routine's kernels in the card's memory, apart from what this executor does. The slots for the
    /// entries need not be filled.
    pub unsafe fn submit(
        &mut self,
        (plan, number): (&Plan, usize),
        arguments: &[u64],
        bounds: &[[i64; 2]],
        entries: Option<Arc<Entries>>,
    ) -> Result<(), Error> {
        self.failure.take().map_or(Ok(()), Err)?;
        let routine = &plan.routines[number];
        let (mut arguments, mut bounds) = (SmallVec::<u64, 32>::from(arguments), Bounds::from(bounds));
        if let (Some(points), Some(entries)) = (&routine.points, &entries) {
            for (&slot, column) in points.columns.iter().chain([&points.weights]).zip(entries.arrays()) {
                bounds = [[0, column.layout().shape()[0] as i64]].into();
                if bounds[0][1] == 0 {
                    return Ok(());
                }
                // SAFETY: kernels only read it. Its inspection holds it until they have run.
                arguments[slot] = unsafe { self.gpu.address(column, false) }?;
            }
        }
        if let Some(position) = self.routines[number].prologue {
            // SAFETY: it has no loops, and touches nothing but its slots.
            unsafe { self.prologues.entry(position)(arguments.as_mut_ptr(), std::ptr::null(), 0) };
        }
        let frame = Frame::new(&arguments, &bounds);
        // SAFETY: the caller's promise.
        unsafe {
            if self.routines[number].adds {
                self.scatter(routine, number, frame, entries)
            } else {
                self.run(routine, number, frame)
            }?;
        }
        for binding in routine.bindings.iter().filter(|binding| !binding.written.is_empty()) {
            self.scalars.remove(&arguments[binding.slot]);
            let Some((ghosts, _)) = &self.ghosts[binding.field.0] else { continue };
            let boxes = routine.points.is_none().then_some(&bounds[..]);
            let written = ghosts::hull(ghosts, &binding.written, boxes);
            // SAFETY: whoever may write an array may write its ghosts.
            unsafe { self.refresh(binding.field.0, arguments[binding.slot], &written) }?;
        }
        Ok(())
    }

    unsafe fn run(&mut self, routine: &Routine, number: usize, frame: Frame<'_>) -> Result<(), Error> {
        let (prepared, card) = (&mut self.routines[number], self.gpu.device.properties());
        let points: f64 = frame.bounds.iter().map(|[start, end]| (end - start) as f64).product();
        let (share, count) = (points / card.processors as f64, prepared.marches.len());
        prepared.points += points;
        let repays = prepared.points + points * self.steps_left as f64 >= card.points_worth_tuning;
        let (choice, is_trial) = match self.forced {
            Some(Schedule { front, width, .. }) if count > 0 => (
                Choice {
                    planes: Some(front.clamp(1, 1 << 20) as i64),
                    ..Choice::of(width.saturating_sub(1) % count)
                },
                false,
            ),
            _ if count == 0 || share < FEWEST_MARCHING_POINTS => (Choice::of(count), false),
            _ => prepared
                .tuner
                .trial()
                .filter(|_| repays)
                .map_or((prepared.tuner.best(), false), |it| (it, true)),
        };
        let launch = self.launch(routine, number, choice, frame)?;
        if is_trial {
            self.queue.drain()?;
        }
        let clock = is_trial.then(Instant::now);
        // SAFETY: the caller's promise.
        unsafe { self.queue.push(launch) }?;
        if let Some(clock) = clock {
            self.queue.drain()?;
            self.routines[number].tuner.record(choice, clock.elapsed().as_secs_f64() / points);
        } else if share >= FEWEST_UNBATCHED_POINTS {
            self.queue.dispatch()?;
        }
        Ok(())
    }

    /// A launch as chosen; or, if that does not suit these arrays and bounds, with a thread for each point.
    fn launch(
        &mut self,
        routine: &Routine,
        number: usize,
        choice: Choice,
        frame: Frame<'_>,
    ) -> Result<Launch, Error> {
        let (prepared, prologue) = (&self.routines[number], || device_prologue(routine));
        let processors = self.gpu.device.properties().processors;
        if let Some(march) = prepared.marches.get(choice.march)
            && let planes = choice.planes.unwrap_or_else(|| march.filling(frame.bounds, processors))
            && let Some(grid) = march.grid(frame.arguments, frame.bounds, planes)
        {
            let (name, frame) =
                (Name::March(number, march.shape), Frame { planes, prefetch: choice.prefetch, ..frame });
            return self.functions.launch(name, || march.function(routine, prologue()), grid, frame);
        }
        let flat = Flat(&prepared.flat);
        self.functions.launch(
            Name::Flat(number),
            || flat.function(prologue()),
            flat.grid(frame.bounds)?,
            frame,
        )
    }

    unsafe fn scatter(
        &mut self,
        routine: &Routine,
        number: usize,
        frame: Frame<'_>,
        entries: Option<Arc<Entries>>,
    ) -> Result<(), Error> {
        let Self { gpu, queue, functions, routines, .. } = self;
        let prepared = &mut routines[number];
        let request = Request { number, kernel: &prepared.flat, frame, entries };
        let known = prepared.scatter.as_ref().filter(|_| !prepared.targets_can_move);
        if !known.map_or(Ok(false), |known| known.serves(&request, functions))? {
            // Waiting launches may use the old one.
            queue.drain()?;
            prepared.scatter = None;
            // SAFETY: the caller's promise.
            prepared.scatter = Some(unsafe { Scatter::inspect(gpu, request, functions, queue) }?);
        }
        let scatter = prepared.scatter.as_ref().expect("it has been inspected");
        let (cells, gathers) = (scatter.cells(), scatter.gathers(frame.arguments, functions)?);
        // SAFETY: the caller's promise; the targets are those that the kernel itself computes.
        unsafe {
            self.run(routine, number, Frame { cells, ..frame })?;
            Ok(gathers.into_iter().try_for_each(|launch| self.queue.push(launch))?)
        }
    }

    /// Fills all ghosts of one of a field's arrays.
    ///
    /// # Safety
    /// `origin` is entry zero of such an array on the card, which this executor may write until it is flushed.
    pub unsafe fn fill_ghosts(&mut self, field: usize, origin: u64) -> Result<(), Error> {
        let Some((ghosts, _)) = &self.ghosts[field] else { return Ok(()) };
        let whole: Bounds = ghosts.layout().shape().iter().map(|&len| [0, len as i64]).collect();
        // SAFETY: the caller's promise.
        unsafe { self.refresh(field, origin, &whole) }
    }

    /// Fills those of a box of its entries.
    ///
    /// # Safety
    /// As for [`Executor::fill_ghosts`].
    pub unsafe fn refresh(&mut self, field: usize, origin: u64, written: &[[i64; 2]]) -> Result<(), Error> {
        let Some((ghosts, kernel)) = &self.ghosts[field] else { return Ok(()) };
        for bounds in ghosts::slabs(ghosts, written) {
            let (flat, frame) = (Flat(kernel), Frame::new(std::slice::from_ref(&origin), &bounds));
            let launch = self.functions.launch(
                Name::Ghosts(field),
                || flat.function(None),
                flat.grid(&bounds)?,
                frame,
            )?;
            // SAFETY: the caller's promise; `Ghosts` has checked that they lie in the halo.
            unsafe { self.queue.push(launch) }?;
        }
        Ok(())
    }

    /// Says how many time steps are still to come.
    pub fn expect_steps(&mut self, steps_left: u64) {
        self.steps_left = steps_left;
    }

    /// Ends a pass of a loop.
    pub fn end_pass(&mut self) {
        let outcome = self.queue.end_pass();
        self.noting(outcome);
    }

    /// Ends a time step. Says whether a batch has ended with it or within it, so that a wait splits no other.
    pub fn end_step(&mut self, steps_left: u64) -> bool {
        self.steps_left = steps_left;
        self.end_pass();
        self.queue.has_moved() || steps_left == 0
    }

    /// Runs all that is waiting to its end. A failure is kept for the next method that can report it.
    pub fn flush(&mut self) {
        let outcome = self.queue.drain();
        self.noting(outcome);
    }

    /// Ends a call: runs all that is waiting, and reports any failure.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.flush();
        self.scalars.clear();
        self.steps_left = 0;
        self.failure.take().map_or(Ok(()), Err)
    }

    fn noting<T>(&mut self, outcome: std::io::Result<T>) -> Option<T> {
        outcome.map_err(|error| _ = self.failure.get_or_insert(error.into())).ok()
    }

    /// The value of a scalar once all that was submitted has run; zero if the card has failed.
    ///
    /// # Safety
    /// `cell` is the address of an f64 on the card.
    pub unsafe fn scalar(&mut self, cell: u64) -> f64 {
        if !self.scalars.contains_key(&cell) {
            self.flush();
            // SAFETY: the caller's promise, and nothing is running.
            let outcome = unsafe { self.gpu.read(cell, 1) };
            let value = self.noting(outcome).map_or(0.0, |values| values[0]);
            self.scalars.insert(cell, value);
        }
        self.scalars[&cell]
    }

    /// Copies bytes from the card, once all that was submitted has run.
    ///
    /// # Safety
    /// That many bytes at `from` are in one array on the card.
    pub unsafe fn download(&mut self, from: u64, to: &mut [u8]) -> Result<(), Error> {
        self.queue.drain()?;
        // SAFETY: the caller's promise, and nothing is running.
        Ok(unsafe { self.gpu.device.download(to.as_mut_ptr(), from, to.len()) }?)
    }

    /// Copies bytes to the card, once all that was submitted has run.
    ///
    /// # Safety
    /// That many bytes at `to` are in one array on the card, which this executor may write.
    pub unsafe fn upload(&mut self, from: &[u8], to: u64) -> Result<(), Error> {
        self.queue.drain()?;
        self.scalars.remove(&to);
        // SAFETY: the caller's promise, and nothing is running.
        Ok(unsafe { self.gpu.device.upload(to, from.as_ptr(), from.len()) }?)
    }

    /// Whether there is NaN in a sample of an array, a different one for each `turn`.
    ///
    /// # Safety
    /// `origin` is entry zero of an array of floats on the card that has this `layout`.
    pub unsafe fn samples_nan(&mut self, origin: u64, layout: &Layout, turn: usize) -> bool {
        self.flush();
        // SAFETY: the caller's promise, and nothing is running.
        let outcome = unsafe { self.gpu.samples_nan(origin, layout, turn) };
        self.noting(outcome).unwrap_or(false)
    }
}
