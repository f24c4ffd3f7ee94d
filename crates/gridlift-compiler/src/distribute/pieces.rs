//! The boxes of entries that go from one rank to another.

use gridlift_domain::{intersection, overlap};

use super::margin::widen;
use super::{Buffer, Distribution, Need};
use crate::dependence::{Region, subtract};

/// A box of one buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    /// The buffer.
    pub buffer: Buffer,
    /// Where the sender has it.
    pub source: Region,
    /// Where the receiver puts it: the same, unless it crosses a periodic boundary.
    pub target: Region,
}

impl Distribution {
    /// The other ranks that have this one's entries in their margins, and the other way round.
    pub fn neighbours(&self) -> Vec<usize> {
        let (partition, mut ranks) = (&self.partition, vec![self.rank]);
        for axis in partition.cuts() {
            let (own, len) = (partition.place(self.rank, axis), partition.lengths()[axis] as i64);
            let near = widen(&(partition.edge(axis, own)..partition.edge(axis, own + 1)), self.depth.0[axis]);
            let turns = if self.wraps(axis) { &[-len, 0, len][..] } else { &[0] };
            let is_near = |&place: &usize| {
                let [start, end] = [place, place + 1].map(|place| partition.edge(axis, place));
                turns.iter().any(|turn| !intersection(&near, &(start + turn..end + turn)).is_empty())
            };
            let places = || (0..partition.counts()[axis]).filter(is_near);
            ranks = ranks
                .into_iter()
                .flat_map(|rank| places().map(move |place| partition.moved(rank, axis, place)))
                .collect();
        }
        ranks.retain(|&rank| rank != self.rank);
        ranks
    }

    /// What one rank sends another to meet `needs`. No entry is in two pieces.
    pub fn pieces(&self, needs: &[Need], from: usize, to: usize) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for need @ &Need { buffer, .. } in needs {
            // Along an axis that the field lacks, each layer of ranks has it for itself.
            let is_apart = |axis| self.partition.place(from, axis) != self.partition.place(to, axis);
            if self.partition.cuts().any(|axis| is_apart(axis) && !self.has_axis(buffer.field, axis)) {
                continue;
            }
            let (wanted, own) = (self.wanted(need, to), self.own(from, buffer.field));
            for turns in self.turns(buffer) {
                let turned = |region: &Region, sign: i64| -> Region {
                    region
                        .iter()
                        .zip(&turns)
                        .map(|(range, turn)| widen(range, [-sign * turn, sign * turn]))
                        .collect()
                };
                let image = turned(&own, 1);
                for wanted in wanted.iter().filter(|wanted| overlap(wanted, &image)) {
                    let target = wanted.iter().zip(&image).map(|(a, b)| intersection(a, b)).collect();
                    pieces.push(Piece { buffer, source: turned(&target, -1), target });
                }
            }
        }
        pieces
    }

    /// Boxes that do not overlap, with all that `rank` lacks.
    fn wanted(&self, need: &Need, rank: usize) -> Vec<Region> {
        let (field, mut wanted) = (need.buffer.field, Vec::new());
        let fresh = need.fresh.iter().map(|&margin| self.within(margin, rank, field));
        let had: Vec<_> = fresh.chain([self.own(rank, field)]).collect();
        for (margin, hole) in &need.boxes {
            let new =
                had.iter().chain(hole).chain(&wanted).fold(vec![self.within(*margin, rank, field)], subtract);
            wanted.extend(new);
        }
        wanted
    }

    /// The distances between an entry and its periodic images, and no distance.
    fn turns(&self, buffer: Buffer) -> Vec<Vec<i64>> {
        self.fields[buffer.field.0].iter().fold(vec![Vec::new()], |outer, extent| {
            let (len, [low, high]) = (extent.whole.end, extent.seam);
            let turns = [Some(0), (low > 0).then_some(-len), (high > 0).then_some(len)].into_iter().flatten();
            turns.flat_map(|turn| outer.iter().map(move |outer| [&outer[..], &[turn]].concat())).collect()
        })
    }
}
