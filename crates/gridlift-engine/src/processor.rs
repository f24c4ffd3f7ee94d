//! What runs a program's kernels: this machine's cores, or its GPU. Addresses are in that one's memory.

use std::sync::Arc;

use gridlift_cuda::Gpu;
use gridlift_lang::ir::FieldId;
use gridlift_runtime::{Array, Batch, Entries, Executor, Ghosts, Rolling, Threads};

use crate::halo::Halo;
use crate::mesh::Inspections;
use crate::program::Program;
use crate::run::Common;
use crate::{Arguments, Error};

/// Runs one program. What it learns lasts as long as it does.
pub(crate) enum Processor {
    Cpu(Box<(Executor, Inspections)>),
    Gpu(Box<gridlift_cuda::Executor>),
}

impl Processor {
    pub(crate) fn new(common: &Common, program: &Program) -> Result<Self, Error> {
        let Common { settings, specialized, geometry, ranks, .. } = common;
        let schedule = settings.options.schedule;
        if let Some(gpu) = settings.gpu {
            let executor = gridlift_cuda::Executor::new(gpu, &program.plan, &program.ghosts, schedule)?;
            return Ok(Self::Gpu(Box::new(executor)));
        }
        let scratch = program.works.iter().filter_map(|work| work.rolling.as_ref()).map(Rolling::bytes).max();
        let whole = || geometry.lengths[..settings.equations.rank()].to_vec();
        let grid = specialized.distribution.as_ref().map_or_else(whole, |it| it.local_grid());
        let threads = match ranks.as_ref().filter(|_| settings.options.threads.is_none()) {
            Some(ranks) => {
                Arc::new(Threads::new(Some(ranks.communicator().cores().min(settings.threads.count()))))
            }
            None => Arc::clone(&settings.threads),
        };
        let executor = Executor::new(threads, &grid, scratch.unwrap_or(0), schedule)?;
        Ok(Self::Cpu(Box::new((executor, Inspections::default()))))
    }

    /// Opens a queue for about `steps` time steps.
    pub(crate) fn queue(&mut self, steps: u64) -> Queue<'_> {
        match self {
            Self::Cpu(cpu) => Queue::Cpu(Box::new(cpu.0.batch(steps)), &mut cpu.1),
            Self::Gpu(executor) => {
                executor.expect_steps(steps);
                Queue::Gpu(executor)
            }
        }
    }

    /// Says that the caller has changed an input. The CPU's inspections notice that for themselves.
    pub(crate) fn forget_inputs(&mut self) {
        if let Self::Gpu(executor) = self {
            executor.forget_tables();
        }
    }

    /// Ends a call, once its queue is gone. Gives the part of its time that went to compiling.
    pub(crate) fn finish(&mut self) -> Result<f64, Error> {
        let Self::Gpu(executor) = self else { return Ok(0.0) };
        executor.finish()?;
        Ok(executor.take_compile_seconds())
    }

    pub(crate) fn scratch_bytes(&self) -> usize {
        match self {
            Self::Cpu(cpu) => cpu.0.scratch_bytes() + cpu.1.bytes(),
            Self::Gpu(executor) => executor.scratch_bytes(),
        }
    }
}

/// Executions of routines on their way to a [`Processor`]. It runs what is left when dropped.
pub(crate) enum Queue<'a> {
    Cpu(Box<Batch<'a, 'a>>, &'a mut Inspections),
    Gpu(&'a mut gridlift_cuda::Executor),
}

impl<'a> Queue<'a> {
    pub(crate) fn gpu(&self) -> Option<&'static Gpu> {
        if let Self::Gpu(executor) = self { Some(executor.gpu()) } else { None }
    }

    /// Entry zero of `array`, for kernels to read.
    pub(crate) fn read(&self, array: &Array) -> Result<u64, Error> {
        // SAFETY: they will not write it.
        Ok(self
            .gpu()
            .map_or_else(|| Ok(array.origin() as u64), |gpu| unsafe { gpu.address(array, false) })?)
    }

    /// Entry zero of `array`, for kernels to write, with the `ghosts` of its `field` filled.
    ///
    /// # Safety
    /// The array outlives the queue, and nothing else uses it until then.
    pub(crate) unsafe fn write(
        &mut self,
        array: &mut Array,
        field: FieldId,
        (halo, ghosts): (&Halo, Option<&Ghosts>),
    ) -> Result<u64, Error> {
        let Self::Gpu(executor) = self else {
            ghosts.into_iter().for_each(|ghosts| array.fill_ghosts(ghosts));
            return Ok(array.origin() as u64);
        };
        ghosts.into_iter().for_each(|ghosts| array.expect_ghosts(ghosts));
        // SAFETY: the caller's promise; the ghosts are for this layout.
        unsafe {
            let origin = executor.gpu().address(array, true)?;
            executor.fill_ghosts(field.0, halo.corner(array.layout(), origin))?;
            Ok(origin)
        }
    }

    /// Runs routine `number` over `bounds` as if now. With `entries`, the bounds are the grid's tiled axes.
    ///
    /// # Safety
    /// As for [`Batch::submit`]; `arguments` address the tables of `given`, and `program` is the processor's.
    pub(crate) unsafe fn submit(
        &mut self,
        (program, number): (&'a Program, usize),
        given: &Arguments<'_>,
        arguments: &[u64],
        bounds: &[[i64; 2]],
        entries: Option<Arc<Entries>>,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Gpu(executor) => {
                    executor.submit((&program.plan, number), arguments, bounds, entries)?
                }
                Self::Cpu(batch, inspections) => {
                    if !inspections.run((program, number), given, arguments, bounds, batch)? {
                        batch.submit(&program.works[number], arguments, bounds, entries);
                    }
                }
            }
        }
        Ok(())
    }

    /// The value of a scalar, once the tasks that write it have run.
    ///
    /// # Safety
    /// `cell` is the address of a scalar.
    pub(crate) unsafe fn scalar(&mut self, cell: u64) -> f64 {
        match self {
            Self::Cpu(batch, _) => {
                batch.settle(cell as *const u8);
                // SAFETY: the caller's promise, and no waiting task writes it now.
                unsafe { (cell as *const f64).read() }
            }
            // SAFETY: the caller's promise.
            Self::Gpu(executor) => unsafe { executor.scalar(cell) },
        }
    }

    /// Whether there is NaN in a sample of `array`, a different one for each `turn`.
    ///
    /// # Safety
    /// `origin` is the address of an array of floats that is laid out like it.
    pub(crate) unsafe fn samples_nan(&mut self, array: &Array, origin: u64, turn: usize) -> bool {
        match self {
            Self::Cpu(..) => array.samples_nan(turn),
            // SAFETY: the caller's promise.
            Self::Gpu(executor) => unsafe { executor.samples_nan(origin, array.layout(), turn) },
        }
    }

    /// Ends a time step. Says whether this is a good moment to look at the fields, or to stop.
    pub(crate) fn end_step(&mut self, steps_left: u64) -> bool {
        match self {
            Self::Cpu(batch, _) => batch.end_pass(steps_left),
            Self::Gpu(executor) => executor.end_step(steps_left),
        }
    }

    /// Says, while nothing is waiting, how many passes are to come. With none, nothing is tuned.
    pub(crate) fn expect(&mut self, passes_left: u64) {
        match self {
            Self::Cpu(batch, _) => _ = batch.end_pass(passes_left),
            Self::Gpu(executor) => executor.expect_steps(passes_left),
        }
    }

    /// Ends a pass of another loop.
    pub(crate) fn end_inner_pass(&mut self, passes_left: u64) {
        match self {
            Self::Cpu(batch, _) => batch.end_inner_pass(passes_left),
            Self::Gpu(executor) => executor.end_pass(),
        }
    }

    /// Runs all that is waiting to its end.
    pub(crate) fn flush(&mut self) {
        match self {
            Self::Cpu(batch, _) => batch.flush(),
            Self::Gpu(executor) => executor.flush(),
        }
    }
}

impl Drop for Queue<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}
