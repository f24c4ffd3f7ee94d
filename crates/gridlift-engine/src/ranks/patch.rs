//! A box of one buffer's entries, and its copy without gaps.

use gridlift_kernel::Type;
use gridlift_lang::ir::FieldId;
use smallvec::SmallVec;

/// On a GPU, one copy may take this many bytes for each that is wanted, to save calls.
const MOST_WASTE: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    Pack,
    Unpack,
}

#[derive(Clone)]
pub(super) struct Patch {
    pub field: FieldId,
    pub element: Type,
    /// The address that kernels have for the buffer.
    pub origin: u64,
    /// The indices from there, and the bytes between them, along each axis.
    pub axes: SmallVec<([i64; 2], usize), 4>,
}

impl Patch {
    /// The size of its entries.
    pub(super) fn bytes(&self) -> usize {
        self.axes.iter().map(|&([start, end], _)| (end - start) as usize).product::<usize>()
            * self.element.bytes()
    }

    /// The address of its first entry, and the bytes from there through its last. It has entries.
    pub(super) fn span(&self) -> (u64, usize) {
        let offset = |pick: fn([i64; 2]) -> i64| {
            self.axes.iter().map(|&(range, stride)| pick(range) as usize * stride).sum::<usize>()
        };
        let (first, last) = (offset(|[start, _]| start), offset(|[_, end]| end - 1));
        (self.origin + first as u64, last - first + self.element.bytes())
    }

    /// Its entries in order, in parts of this `thickness` along `axis`.
    fn slices(&self, axis: usize, thickness: usize) -> impl Iterator<Item = Self> {
        let [start, end] = self.axes[axis].0;
        (start..end).step_by(thickness).map(move |first| {
            let mut slice = self.clone();
            slice.axes[axis].0 = [first, end.min(first + thickness as i64)];
            slice
        })
    }

    /// The same in parts of at `most` this many bytes, which depend on its shape alone.
    pub(super) fn parts(self, most: usize) -> Vec<Self> {
        let thick = self.axes.iter().position(|([start, end], _)| end - start > 1);
        let Some(axis) = thick.filter(|_| self.bytes() > most) else { return vec![self] };
        let [start, end] = self.axes[axis].0;
        let thickness = most / (self.bytes() / (end - start) as usize);
        self.slices(axis, thickness.max(1)).flat_map(|slice| slice.parts(most)).collect()
    }

    /// Itself; or if its entries lie far apart, each index of its first axis.
    pub(super) fn dense_parts(&self) -> Vec<Self> {
        if self.span().1 <= MOST_WASTE * self.bytes() {
            vec![self.clone()]
        } else {
            self.slices(0, 1).collect()
        }
    }

    /// Copies between its entries and the `packed` ones.
    ///
    /// # Safety
    /// Its [`Self::span`] is at `first`, and no other thread writes its entries, or reads those that this writes.
    pub(super) unsafe fn copy(&self, way: Way, first: *mut u8, packed: &mut [u8]) {
        let outer = &self.axes[..self.axes.len().saturating_sub(1)];
        let row_bytes = self
            .axes
            .last()
            .map_or(self.element.bytes(), |&([start, end], stride)| (end - start) as usize * stride);
        for (number, packed) in packed[..self.bytes()].chunks_mut(row_bytes).enumerate() {
            let (_, offset) = outer.iter().rfold((number, 0), |(number, offset), &([start, end], stride)| {
                let len = (end - start) as usize;
                (number / len, offset + number % len * stride)
            });
            // SAFETY: the caller's promise.
            unsafe {
                match way {
                    Way::Pack => first.add(offset).copy_to_nonoverlapping(packed.as_mut_ptr(), row_bytes),
                    Way::Unpack => first.add(offset).copy_from_nonoverlapping(packed.as_ptr(), row_bytes),
                }
            }
        }
    }
}
