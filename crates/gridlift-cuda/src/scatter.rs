//! Adds to entries that may collide, without atomics, so that results repeat exactly.
//!
//! The kernel leaves each contribution in a cell of its own. An inspection, made once for each set of
//! tables, sorts the cells by target; a gather then adds each target's cells in the order of the loops.

use std::sync::Arc;

use gridlift_kernel::{Buffer, Kernel};
use gridlift_runtime::Entries;

use crate::code::{Frame, Functions, Name};
use crate::device::Launch;
use crate::gpu::Allocation;
use crate::ptx::{self, Flat, Gather, additions};
use crate::queue::Queue;
use crate::{Error, Gpu};

/// The contributions to one array, as [`Gather`] takes them.
struct Sorted {
    buffer: Buffer,
    targets: Allocation,
    starts: Allocation,
    order: Allocation,
}

/// The inspection of one execution of a routine.
pub(crate) struct Scatter {
    /// The launch that found the targets, whose parameters are all that they depend on.
    inspection: Launch,
    /// Held until the launches that read them have run.
    entries: Option<Arc<Entries>>,
    cells: Allocation,
    arrays: Vec<Sorted>,
}

/// One execution of a routine that has additions.
pub(crate) struct Request<'a> {
    pub number: usize,
    pub kernel: &'a Kernel,
    pub frame: Frame<'a>,
    pub entries: Option<Arc<Entries>>,
}

impl Request<'_> {
    fn inspection(&self, functions: &mut Functions, cells: u64) -> Result<Launch, Error> {
        let (flat, frame) = (Flat(self.kernel), Frame { cells, ..self.frame });
        functions.launch(Name::Inspection(self.number), || flat.inspection(), flat.grid(frame.bounds)?, frame)
    }
}

impl Scatter {
    /// Whether `request` has the same targets, given that no table has changed.
    pub(crate) fn serves(&self, request: &Request<'_>, functions: &mut Functions) -> Result<bool, Error> {
        let has_same_entries =
            request.entries.as_ref().map(Arc::as_ptr) == self.entries.as_ref().map(Arc::as_ptr);
        Ok(has_same_entries && request.inspection(functions, self.cells())? == self.inspection)
    }

    /// # Safety
    /// The request's arguments are right for its kernel.
    pub(crate) unsafe fn inspect(
        gpu: &'static Gpu,
        request: Request<'_>,
        functions: &mut Functions,
        queue: &mut Queue,
    ) -> Result<Self, Error> {
        let buffers: Vec<_> =
            additions(request.kernel).map(|at| request.kernel.streams[at.stream].buffer).collect();
        let passes = request
            .frame
            .bounds
            .iter()
            .map(|[start, end]| (end - start) as usize)
            .fold(1, usize::saturating_mul);
        let count = passes.saturating_mul(buffers.len());
        if i32::try_from(count).is_err() {
            return Err(Error::Limit(format!("a statement makes {count} additions that may collide")));
        }
        let cells = gpu.zeros(8 * count)?;
        let inspection = request.inspection(functions, cells.address())?;
        // SAFETY: the caller's promise; there is a cell for each addition, and they are read after the launch.
        let positions: Vec<i64> = unsafe {
            queue.push(inspection.clone())?;
            queue.drain()?;
            gpu.read(cells.address(), count)?
        };

        let mut arrays: Vec<Sorted> = Vec::new();
        for &buffer in &buffers {
            if arrays.iter().all(|array| array.buffer != buffer) {
                let own = || (0..buffers.len()).filter(|&addition| buffers[addition] == buffer);
                let order =
                    (0..passes).flat_map(|pass| own().map(move |addition| (addition * passes + pass) as u32));
                arrays.push(sorted(gpu, buffer, order.collect(), &positions)?);
            }
        }
        Ok(Self { inspection, entries: request.entries, cells, arrays })
    }

    /// Where the kernel is to leave its contributions.
    pub(crate) fn cells(&self) -> u64 {
        self.cells.address()
    }

    /// The launches that add them to the arrays in `arguments`.
    pub(crate) fn gathers(&self, arguments: &[u64], functions: &mut Functions) -> Result<Vec<Launch>, Error> {
        let launch = |Sorted { buffer, targets, starts, order }: &Sorted| {
            let gather = Gather {
                array: arguments[buffer.argument],
                cells: self.cells(),
                count: targets.bytes as u64 / 8,
                targets: targets.address(),
                starts: starts.address(),
                order: order.address(),
            };
            let slots = gather.slots();
            let frame = Frame::new(&slots, &[]);
            functions.launch(
                Name::Gather(buffer.element),
                || ptx::gather(buffer.element),
                gather.grid()?,
                frame,
            )
        };
        self.arrays.iter().map(launch).collect()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.cells.bytes
            + self.arrays.iter().map(|it| it.targets.bytes + it.starts.bytes + it.order.bytes).sum::<usize>()
    }
}

/// Groups the cells in `order` by their targets' `positions`, and keeps their order within each.
fn sorted(
    gpu: &'static Gpu,
    buffer: Buffer,
    mut order: Vec<u32>,
    positions: &[i64],
) -> Result<Sorted, Error> {
    let position = |cell: &u32| positions[*cell as usize];
    order.sort_by_key(position);
    let (mut targets, mut starts) = (Vec::new(), vec![0u32]);
    for cells in order.chunk_by(|a, b| position(a) == position(b)) {
        targets.push(position(&cells[0]));
        starts.push(starts[starts.len() - 1] + cells.len() as u32);
    }
    Ok(Sorted {
        buffer,
        targets: gpu.copy_of(&targets)?,
        starts: gpu.copy_of(&starts)?,
        order: gpu.copy_of(&order)?,
    })
}
