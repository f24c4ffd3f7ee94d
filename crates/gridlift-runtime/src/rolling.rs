//! Runs a task whose inner derivatives are computed just ahead of their use, a block at a time.

use gridlift_kernel::{Entry, Layout};
use smallvec::SmallVec;

use crate::task::{Bounds, Desk, Task, even_width, for_each_block};

/// Rows of rolling buffers start at multiples of this, like those of fields.
const ROW_ALIGNMENT: i64 = 16;
/// How many tasks of one tile keep their buffers for the next.
const SETS: usize = 4;

/// Values that are computed just ahead of their use, into buffers that stay in one core's cache.
#[derive(Debug)]
pub struct Rolling {
    /// Each kernel that fills buffers, and what it adds to the start and end of each range.
    pub producers: Vec<(Entry, Vec<[i64; 2]>)>,
    /// The slot and layout of each buffer, and how far it is read behind and ahead along the first loop.
    pub buffers: Vec<(usize, Layout, [i64; 2])>,
    /// The largest box that they serve.
    pub block: Vec<i64>,
}

/// For each set of buffers in a thread's scratch memory, the task and the block that it last served.
pub(crate) type Kept = SmallVec<(usize, Bounds), SETS>;

impl Rolling {
    /// The scratch memory that each thread needs.
    pub fn bytes(&self) -> usize {
        SETS * self.buffers.iter().map(|(_, layout, _)| layout.bytes().next_multiple_of(64)).sum::<usize>()
    }

    /// Runs columns of blocks along the first loop. Each block keeps the planes that it shares with
    /// the one before, also from an earlier call, so only a column's sides and start are computed twice.
    ///
    /// # Safety
    /// As for [`Task::run`].
    pub(crate) unsafe fn run(
        &self,
        task: &Task<'_>,
        bounds: &[[i64; 2]],
        tactic: usize,
        desk: &mut Desk<'_>,
    ) {
        let name = std::ptr::from_ref(task).addr();
        let set = desk.kept.iter().position(|(owner, _)| *owner == name).unwrap_or_else(|| {
            desk.kept.truncate(SETS - 1);
            desk.kept.push((name, Bounds::new()));
            desk.kept.len() - 1
        });
        let memory = desk.scratch.start().wrapping_add(desk.scratch.len() / SETS * set);
        let mut arguments = task.arguments.clone();
        let mut widths: SmallVec<i64, 4> =
            bounds.iter().zip(&self.block).map(|(&range, &longest)| even_width(range, longest)).collect();
        widths[0] = bounds[0][1] - bounds[0][0];
        for_each_block(bounds, &widths, &mut |column| {
            for start in (column[0][0]..column[0][1]).step_by(self.block[0] as usize) {
                let mut block = Bounds::from(column);
                block[0] = [start, column[0][1].min(start + self.block[0])];
                let last = std::mem::replace(&mut desk.kept[set].1, block.clone());
                let follows = last.len() > 1 && last[0][1] == start && last[1..] == block[1..];
                let passed = follows.then(|| start - last[0][0]);
                // SAFETY: the set is this thread's, and `passed` is the depth of a block.
                unsafe { self.place(memory, &block, passed, &mut arguments) };
                for (producer, reach) in &self.producers {
                    let widen = |(own, more): (&[i64; 2], &[i64; 2])| [own[0] + more[0], own[1] + more[1]];
                    let mut wider: Bounds = block.iter().zip(reach).map(widen).collect();
                    if follows {
                        wider[0][0] = start + reach[0][1];
                    }
                    // SAFETY: the buffers hold a block and its reach; the caller vouches for the fields.
                    unsafe { producer(arguments.as_mut_ptr(), wider.as_ptr(), tactic) };
                }
                // SAFETY: as above.
                unsafe { (task.work.kernel)(arguments.as_mut_ptr(), block.as_ptr(), tactic) };
            }
        });
    }

    /// Points the arguments at the buffers for `block`, after sliding them back by the planes `passed`.
    unsafe fn place(
        &self,
        mut memory: *mut u8,
        block: &[[i64; 2]],
        passed: Option<i64>,
        arguments: &mut [u64],
    ) {
        let first = |axis: usize| {
            if axis + 1 == block.len() { block[axis][0] & -ROW_ALIGNMENT } else { block[axis][0] }
        };
        for (slot, layout, [behind, ahead]) in &self.buffers {
            let (element, strides) = (layout.element().bytes(), layout.strides());
            if let Some(passed) = passed {
                // The halo is as deep on both sides, but only the planes within reach hold anything.
                let halo = layout.halo()[0] as i64;
                let [skipped, unused, passed] = [halo + behind, halo - ahead + self.block[0], passed]
                    .map(|planes| planes as usize * strides[0] * element);
                // SAFETY: both ranges are within this buffer's part of the scratch memory.
                unsafe {
                    let kept = memory.add(skipped);
                    kept.copy_from(kept.add(passed), layout.bytes() - skipped - unused);
                }
            }
            let corner: i64 =
                strides.iter().enumerate().map(|(axis, &stride)| first(axis) * stride as i64).sum();
            arguments[*slot] = memory
                .wrapping_offset((layout.origin() as isize - corner as isize) * element as isize)
                as u64;
            memory = memory.wrapping_add(layout.bytes().next_multiple_of(64));
        }
    }
}
