//! Keeps an array's halo equal to what its boundary rules give, so that kernels need no special rim.
//!
//! Whoever writes a box also copies it to the ghost entries that stand for it. So a ghost is as
//! fresh as its source, in any order of boxes, at a cost that goes with the surface.

use std::ops::Neg;

use gridlift_kernel::{Layout, Type};
use smallvec::SmallVec;

/// An index in the halo, along one axis, that stands for one inside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ghost {
    /// The index outside.
    pub at: i64,
    /// The index inside.
    pub source: i64,
    /// Whether the value changes sign.
    pub negated: bool,
}

/// The ghosts along each of the last axes of arrays with one layout. Any first axis counts levels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ghosts {
    layout: Layout,
    axes: Vec<Vec<Ghost>>,
}

/// One axis of a refresh.
struct Line<'a> {
    range: [i64; 2],
    stride: isize,
    ghosts: &'a [Ghost],
}

impl Line<'_> {
    /// The ghosts whose sources are in the range.
    fn stale(&self) -> impl Iterator<Item = &Ghost> {
        self.ghosts.iter().filter(|ghost| (self.range[0]..self.range[1]).contains(&ghost.source))
    }
}

impl Ghosts {
    /// Panics unless every ghost is in the halo and every source in the array.
    pub fn new(layout: &Layout, axes: Vec<Vec<Ghost>>) -> Self {
        Self::around(layout, &[], axes)
    }

    /// The same for arrays whose `margins` count as entries, as in [`Layout::with_margins`].
    pub fn around(layout: &Layout, margins: &[[usize; 2]], axes: Vec<Vec<Ghost>>) -> Self {
        let sizes = layout.shape().iter().zip(layout.halo()).rev();
        let sizes = sizes.zip(margins.iter().rev().chain(std::iter::repeat(&[0; 2])));
        assert!(axes.len() <= layout.shape().len(), "no more axes than the array has");
        for (ghosts, ((&len, &halo), &[low, high])) in axes.iter().rev().zip(sizes) {
            let inside = 0..(low + len + high) as i64;
            let padded = low as i64 - halo as i64..(low + len + halo) as i64;
            let fits = |ghost: &Ghost| {
                padded.contains(&ghost.at) && !inside.contains(&ghost.at) && inside.contains(&ghost.source)
            };
            assert!(ghosts.iter().all(fits), "ghosts lie in the halo");
        }
        Self { layout: layout.with_margins(margins), axes }
    }

    /// The layout of the arrays.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The ghosts along each of the last axes.
    pub fn axes(&self) -> &[Vec<Ghost>] {
        &self.axes
    }

    /// The bit for one side of the axis `back` from the last. Axes beyond the 32nd share theirs.
    pub fn side(back: usize, is_high: bool) -> u64 {
        1 << (2 * back.min(31) + usize::from(is_high))
    }

    /// The sides that have ghosts.
    pub fn sides(&self) -> u64 {
        let axes = self.axes.iter().rev().enumerate();
        let sides =
            axes.flat_map(|(back, ghosts)| ghosts.iter().map(move |ghost| Self::side(back, ghost.at >= 0)));
        sides.fold(0, |all, side| all | side)
    }

    /// Every index of each of the axes that have ghosts, or with `levels` of all axes.
    pub(crate) fn everywhere(&self, levels: bool) -> SmallVec<[i64; 2], 4> {
        let shape = self.layout.shape();
        shape[if levels { 0 } else { shape.len() - self.axes.len() }..]
            .iter()
            .map(|&len| [0, len as i64])
            .collect()
    }

    /// Copies the entries in a box over the last axes to their ghosts.
    ///
    /// # Safety
    /// `origin` is entry zero of an array, or of one of its levels, with this layout. The box is within
    /// it, and no other thread writes the box or touches those ghosts.
    pub unsafe fn refresh(&self, origin: *mut u8, bounds: &[[i64; 2]]) {
        let mut lines = SmallVec::<Line<'_>, 4>::new();
        for (position, &range) in bounds.iter().enumerate() {
            let back = bounds.len() - 1 - position;
            let stride = self.layout.strides().iter().nth_back(back).map_or(0, |&stride| stride as isize);
            lines.push(Line {
                range,
                stride,
                ghosts: self.axes.iter().nth_back(back).map_or(&[], Vec::as_slice),
            });
        }
        // SAFETY: the caller vouches for the box, and `new` checked the ghosts.
        unsafe {
            match self.layout.element() {
                Type::F32 => copy::<f32>(&lines, origin.cast(), origin.cast(), false),
                Type::F64 => copy::<f64>(&lines, origin.cast(), origin.cast(), false),
                Type::I32 | Type::I64 => unreachable!("tables have no halo"),
            }
        }
    }
}

/// Copies the box of `lines` and its ghosts from `from` to `to`; only the ghosts if those are equal.
unsafe fn copy<T: Copy + Neg<Output = T>>(lines: &[Line<'_>], to: *mut T, from: *mut T, negated: bool) {
    let signed = |value: T, negated| if negated { -value } else { value };
    let Some((line @ Line { range: [start, end], stride, .. }, inner)) = lines.split_first() else { return };
    let at = |base: *mut T, index: i64| base.wrapping_offset(index as isize * stride);
    let is_ghost = to != from;
    // SAFETY: every address is that of an entry in the box or of one of its ghosts.
    unsafe {
        match inner {
            [] => {
                for index in if is_ghost { *start..*end } else { 0..0 } {
                    *to.offset(index as isize) = signed(*from.offset(index as isize), negated);
                }
                for ghost in line.stale() {
                    *to.offset(ghost.at as isize) =
                        signed(*from.offset(ghost.source as isize), negated != ghost.negated);
                }
                return;
            }
            // A row has few ghosts, so the longer loop goes down the rows.
            [row] if !is_ghost => {
                for ghost in row.stale() {
                    for origin in (*start..*end).map(|index| at(to, index)) {
                        *origin.offset(ghost.at as isize) =
                            signed(*origin.offset(ghost.source as isize), ghost.negated);
                    }
                }
            }
            _ if is_ghost || inner.iter().any(|line| line.stale().next().is_some()) => {
                (*start..*end).for_each(|index| copy(inner, at(to, index), at(from, index), negated));
            }
            _ => {}
        }
        for ghost in line.stale() {
            copy(inner, at(to, ghost.at), at(from, ghost.source), negated != ghost.negated);
        }
    }
}
