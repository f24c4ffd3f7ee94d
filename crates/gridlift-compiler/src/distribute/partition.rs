//! Cuts a grid into one block for each rank.

use std::ops::Range;

use super::margin::clamp;

/// The blocks at the ends of an axis reach this far out, since some entries lie outside the grid.
const BEYOND: i64 = 1 << 60;
/// A face across the contiguous axis takes a few entries of each row, and makes all rows shorter.
const COST_OF_CUTTING_ROWS: f64 = 4.0;

/// A Cartesian decomposition. Ranks count through the blocks with the last axis fastest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    lengths: Vec<usize>,
    counts: Vec<usize>,
}

impl Partition {
    /// A grid of these `lengths` in this many blocks along each axis, unless one would be empty.
    pub fn new(lengths: &[usize], counts: &[usize]) -> Option<Self> {
        let fits = |(count, &len): (&usize, &usize)| (1..=len).contains(count) && len < BEYOND as usize;
        (counts.len() == lengths.len() && counts.iter().zip(lengths).all(fits))
            .then(|| Self { lengths: lengths.to_vec(), counts: counts.to_vec() })
    }

    /// The one for `ranks` whose blocks share the least surface, with at `most` so many along each axis.
    pub fn best(lengths: &[usize], ranks: usize, most: &[usize]) -> Option<Self> {
        let mut splits = vec![(Vec::new(), ranks)];
        for &most in most {
            let choices = |(counts, left): (Vec<usize>, usize)| {
                let factors = (1..=left.min(most)).rev().filter(move |count| left % count == 0);
                factors.map(move |count| ([&counts[..], &[count]].concat(), left / count))
            };
            splits = splits.into_iter().flat_map(choices).collect();
        }
        let complete = splits.iter().filter(|&&(_, left)| left == 1);
        complete
            .filter_map(|(counts, _)| Self::new(lengths, counts))
            .min_by(|a, b| a.surface().total_cmp(&b.surface()))
    }

    /// The faces that the busiest block shares, over its volume.
    fn surface(&self) -> f64 {
        let faces = |axis: usize| {
            let (count, is_last) = (self.counts[axis], axis + 1 == self.counts.len());
            let weight = if is_last { COST_OF_CUTTING_ROWS } else { 1.0 };
            weight * ((count - 1).min(2) * count) as f64 / self.lengths[axis] as f64
        };
        self.cuts().map(faces).sum()
    }

    /// The grid's shape.
    pub fn lengths(&self) -> &[usize] {
        &self.lengths
    }

    /// The number of blocks along each axis.
    pub fn counts(&self) -> &[usize] {
        &self.counts
    }

    /// The number of blocks.
    pub fn ranks(&self) -> usize {
        self.counts.iter().fold(1, |all, &count| all.saturating_mul(count))
    }

    /// Whether `axis` is one of the grid's, and has several blocks.
    pub fn is_cut(&self, axis: usize) -> bool {
        self.counts.get(axis).is_some_and(|&count| count > 1)
    }

    /// Those that are.
    pub fn cuts(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.counts.len()).filter(|&axis| self.is_cut(axis))
    }

    fn stride(&self, axis: usize) -> usize {
        self.counts[axis + 1..].iter().product()
    }

    /// How many blocks come before a rank's along `axis`.
    pub fn place(&self, rank: usize, axis: usize) -> usize {
        rank / self.stride(axis) % self.counts[axis]
    }

    /// The rank that is at `place` along `axis`, and otherwise where `rank` is.
    pub(super) fn moved(&self, rank: usize, axis: usize, place: usize) -> usize {
        rank - self.place(rank, axis) * self.stride(axis) + place * self.stride(axis)
    }

    /// The ranks whose places differ from `rank`'s only along `axes`, in ascending order.
    pub fn along(&self, rank: usize, axes: &[usize]) -> Vec<usize> {
        let line =
            |axis: usize| move |rank| (0..self.counts[axis]).map(move |place| self.moved(rank, axis, place));
        axes.iter().fold(vec![rank], |ranks, &axis| ranks.into_iter().flat_map(line(axis)).collect())
    }

    /// The first index of the block at `place`.
    pub(super) fn edge(&self, axis: usize, place: usize) -> i64 {
        (self.lengths[axis] as u128 * place as u128 / self.counts[axis] as u128) as i64
    }

    /// The indices along `axis` that belong to a rank, inside the grid or outside.
    pub fn block(&self, rank: usize, axis: usize) -> Range<i64> {
        let place = self.place(rank, axis);
        let start = if place == 0 { -BEYOND } else { self.edge(axis, place) };
        start..if place + 1 == self.counts[axis] { BEYOND } else { self.edge(axis, place + 1) }
    }

    /// Those of them that are in `extent`.
    pub fn part(&self, rank: usize, axis: usize, extent: &Range<i64>) -> Range<i64> {
        clamp(&self.block(rank, axis), extent)
    }
}
