//! One execution of one cluster, and how any box of it runs.

use std::sync::Arc;

use gridlift_kernel::{Entry, Footprint, Loop, Touch};
use smallvec::SmallVec;

use crate::memory::Memory;
use crate::rolling::Kept;
use crate::{Entries, Ghosts, Rolling, Tactics};

/// The start and end of each loop.
pub(crate) type Bounds = SmallVec<[i64; 2], 4>;

/// A compiled cluster. Its kernels share one block of argument slots.
#[derive(Debug)]
pub struct Work {
    /// Fills the slots that are the same at every point.
    pub prologue: Option<Entry>,
    /// The statements.
    pub kernel: Entry,
    /// How the passes of each loop depend on each other.
    pub loops: Vec<Loop>,
    /// The buffers in its slots.
    pub uses: Vec<Use>,
    /// The ghosts that follow its writes.
    pub refreshes: Vec<Refresh>,
    /// What it computes ahead of itself, a block at a time.
    pub rolling: Option<Rolling>,
    /// What is known of the ways to walk its boxes.
    pub tactics: Tactics,
    /// Whether its first loops are the grid's first axes, and tiles may cut them.
    pub can_tile: bool,
    /// Whether it reduces rows, which may then be cut only between segments.
    pub reduces: bool,
    /// Whether different points may add to one entry, so that their order matters.
    pub collides: bool,
    /// Whether its innermost loop jumps through memory.
    pub is_strided: bool,
    /// Roughly its instructions for each point, over the lanes that share them.
    pub cost: f64,
}

/// A buffer in an argument slot.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    /// The slot.
    pub slot: usize,
    /// The size of its entries; zero if it is small beside the grid.
    pub bytes_per_point: usize,
    /// Whether the prologue reads it.
    pub in_prologue: bool,
    /// How the loops use it, if they do.
    pub touch: Option<Touch>,
}

/// Ghosts to refresh after a box is written.
#[derive(Debug)]
pub struct Refresh {
    /// The slot of the buffer.
    pub slot: usize,
    /// What a box writes.
    pub footprint: Footprint,
    /// The buffer's ghosts.
    pub ghosts: Arc<Ghosts>,
}

/// What a thread has with it for one job.
pub(crate) struct Desk<'a> {
    pub scratch: &'a mut Memory,
    pub kept: Kept,
}

pub(crate) struct Task<'w> {
    pub work: &'w Work,
    pub arguments: SmallVec<u64, 24>,
    /// With `entries`, the ranges of their owners along the tiled axes.
    pub bounds: Bounds,
    pub entries: Option<Arc<Entries>>,
}

impl Task<'_> {
    /// Roughly its instructions.
    pub(crate) fn cost(&self) -> f64 {
        self.work.cost
            * self.entries.as_ref().map_or_else(|| points(&self.bounds), |entries| entries.len() as f64)
    }

    /// Runs the points in `bounds`, which is not empty, and refreshes the ghosts of what they write.
    ///
    /// # Safety
    /// The contract of [`Entry`] holds for this box and those ghosts, and the scratch memory holds [`Rolling::bytes`].
    pub(crate) unsafe fn run(&self, bounds: &[[i64; 2]], desk: &mut Desk<'_>) {
        // Only a prologue writes its arguments.
        let arguments = self.arguments.as_ptr().cast_mut();
        // SAFETY: the caller's promise, here and below.
        let call =
            |bounds: &[[i64; 2]], tactic| unsafe { (self.work.kernel)(arguments, bounds.as_ptr(), tactic) };
        let Some(entries) = &self.entries else {
            let run = |tactic| match &self.work.rolling {
                // SAFETY: the caller's promise.
                Some(rolling) => unsafe { rolling.run(self, bounds, tactic, desk) },
                None => call(bounds, tactic),
            };
            self.work.tactics.follow(|| points(bounds), run);
            // SAFETY: the caller's promise.
            return unsafe { self.refresh(bounds) };
        };
        let mut has_entries = false;
        entries.runs([bounds[0], bounds.get(1).copied().unwrap_or([0, 1])], |rows| {
            has_entries = true;
            call(&[rows], 0);
        });
        if has_entries && !self.work.refreshes.is_empty() {
            let within = |(axis, hull): (usize, &[i64; 2])| {
                bounds.get(axis).map_or(*hull, |own| intersect(*own, *hull))
            };
            // SAFETY: an injection writes only the entries that the box owns.
            unsafe { self.refresh(&entries.hull().iter().enumerate().map(within).collect::<Bounds>()) };
        }
    }

    unsafe fn refresh(&self, bounds: &[[i64; 2]]) {
        for Refresh { slot, footprint, ghosts } in &self.work.refreshes {
            let Footprint::Box(axes) = footprint else { continue };
            let along = |(&(depth, shift), all): (&(Option<usize>, i64), [i64; 2])| {
                intersect(
                    depth.map_or([0, 1], |depth| bounds[depth]).map(|bound| bound.saturating_add(shift)),
                    all,
                )
            };
            let written: Bounds = axes.iter().zip(ghosts.everywhere(false)).map(along).collect();
            // SAFETY: the box is within the array, and the caller may write it and its ghosts.
            unsafe { ghosts.refresh(self.arguments[*slot] as *mut u8, &written) }
        }
    }

    /// Refreshes the ghosts of writes that could have been anywhere.
    ///
    /// # Safety
    /// No other thread touches the task's buffers.
    pub(crate) unsafe fn refresh_scattered(&self) {
        for Refresh { slot, ghosts, .. } in
            self.work.refreshes.iter().filter(|it| it.footprint == Footprint::Anywhere)
        {
            // SAFETY: the caller's promise.
            unsafe { ghosts.refresh(self.arguments[*slot] as *mut u8, &ghosts.everywhere(false)) }
        }
    }
}

fn points(bounds: &[[i64; 2]]) -> f64 {
    bounds.iter().map(|[start, end]| (end - start) as f64).product()
}

pub(crate) fn intersect(a: [i64; 2], b: [i64; 2]) -> [i64; 2] {
    [a[0].max(b[0]), a[1].min(b[1])]
}

/// The width of the fewest, about equal, pieces of `range` that are no longer than `longest`.
pub(crate) fn even_width([start, end]: [i64; 2], longest: i64) -> i64 {
    let len = (end - start) as u64;
    len.div_ceil(len.div_ceil(longest as u64)) as i64
}

/// Cuts a box into blocks of these widths.
pub(crate) fn for_each_block(bounds: &[[i64; 2]], widths: &[i64], visit: &mut dyn FnMut(&[[i64; 2]])) {
    let first =
        |axis: usize| [bounds[axis][0], bounds[axis][1].min(bounds[axis][0].saturating_add(widths[axis]))];
    let mut block: Bounds = (0..bounds.len()).map(first).collect();
    loop {
        visit(&block);
        let Some(axis) = (0..bounds.len()).rfind(|&axis| block[axis][1] < bounds[axis][1]) else { return };
        block[axis] = [block[axis][1], bounds[axis][1].min(block[axis][1] + widths[axis])];
        (axis + 1..bounds.len()).for_each(|inner| block[inner] = first(inner));
    }
}
