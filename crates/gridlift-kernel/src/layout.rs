//! Where an array's entries lie in memory.

use crate::Type;

/// Rows start on cache lines, which is also the widest vector.
const LINE_BYTES: usize = 64;
/// Shorter rows without a halo are packed, since padding would multiply their size.
const SHORTEST_PADDED_ROW: usize = 48;

/// The shape, halo and strides of an array, in elements. The last axis is contiguous.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    element: Type,
    shape: Vec<usize>,
    halo: Vec<usize>,
    strides: Vec<usize>,
    origin: usize,
    len: usize,
}

impl Layout {
    /// The layout with `halo[i]` extra entries on both sides of axis `i`, or `None` if its size in
    /// bytes would not fit in an `isize`.
    pub fn new(element: Type, shape: &[usize], halo: &[usize]) -> Option<Self> {
        assert_eq!(shape.len(), halo.len(), "one halo width per axis");
        let line = LINE_BYTES / element.bytes();
        let mut strides = vec![0; shape.len()];
        let (mut len, mut origin) = (1usize, 0usize);
        for axis in (0..shape.len()).rev() {
            strides[axis] = len;
            // An index is clamped to an entry even if the axis has none.
            let extent = shape[axis].max(1).checked_add(halo[axis].checked_mul(2)?)?;
            len = len.checked_mul(extent).filter(|&len| len < isize::MAX as usize / 16)?;
            origin += halo[axis] * strides[axis];
            let is_row = axis + 1 == shape.len();
            if is_row && (halo[axis] > 0 || extent >= SHORTEST_PADDED_ROW) {
                len = len.next_multiple_of(line);
            }
            // An odd number of lines spreads neighbouring rows and planes over all cache sets.
            if axis > 0 && len >= 16 * line && len % (2 * line) == 0 {
                len += line;
            }
        }
        let shift = origin.next_multiple_of(line) - origin;
        let (origin, len) = (origin + shift, len + shift);
        Some(Self { element, shape: shape.to_vec(), halo: halo.to_vec(), strides, origin, len })
    }

    /// The same memory, with `margins` of the halo below and above each of the last axes counted as
    /// entries. Panics unless the halo is that wide.
    pub fn with_margins(&self, margins: &[[usize; 2]]) -> Self {
        let mut wider = self.clone();
        for (axis, &[low, high]) in (0..self.shape.len()).rev().zip(margins.iter().rev()) {
            wider.halo[axis] = self.halo[axis].checked_sub(low.max(high)).expect("margins lie in the halo");
            wider.shape[axis] += low + high;
            wider.origin -= low * self.strides[axis];
        }
        wider
    }

    /// The type of each entry.
    pub fn element(&self) -> Type {
        self.element
    }

    /// The number of entries along each axis, without the halo.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The extra entries on each side of each axis.
    pub fn halo(&self) -> &[usize] {
        &self.halo
    }

    /// The distance between neighbours along each axis.
    pub fn strides(&self) -> &[usize] {
        &self.strides
    }

    /// The position of the entry whose indices are all zero.
    pub fn origin(&self) -> usize {
        self.origin
    }

    /// Whether `position` is that of an entry, and not in the halo or the padding.
    pub fn holds_entry(&self, position: usize) -> bool {
        let along =
            |rest: usize, (len, stride): (&usize, &usize)| (rest / stride < *len).then(|| rest % stride);
        let within = |offset| self.shape.iter().zip(&self.strides).try_fold(offset, along);
        position.checked_sub(self.origin).and_then(within) == Some(0)
    }

    /// The size of the whole array, halo and padding included.
    pub fn bytes(&self) -> usize {
        self.len * self.element.bytes()
    }
}
