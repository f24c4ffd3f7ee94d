//! Rolling buffers in shared memory: for each, a ring of planes with an entry for each lane of the block.

use gridlift_compiler::Routine;

use super::march::Shape;
use super::writer::{Place, Register, Writer};
use crate::recompute::producer_of;

/// Lanes outside the box read up to a vector beyond a row. They find this gap, which nothing writes.
const GAP_BYTES: i64 = 32;

/// The sizes of one buffer's ring.
struct Ring {
    start: i64,
    row_bytes: i64,
    plane_bytes: i64,
    planes: i64,
}

fn rings(routine: &Routine, shape: Shape) -> Vec<Ring> {
    let mut end = GAP_BYTES;
    let ring = |buffer: usize| {
        let [behind, ahead] = routine.producers[producer_of(routine, buffer)].reach[0];
        let element = routine.scratch[buffer].layout.element().bytes() as i64;
        let row_bytes = shape.columns * shape.lanes * element + GAP_BYTES;
        // With a spare plane, a thread may write the next while others still read the oldest.
        let ring =
            Ring { start: end, row_bytes, plane_bytes: shape.rows * row_bytes, planes: ahead - behind + 2 };
        end += ring.planes * ring.plane_bytes;
        ring
    };
    (0..routine.scratch.len()).map(ring).collect()
}

/// The rings, at one pass of the march.
pub(super) struct Planes<'a> {
    routine: &'a Routine,
    rings: Vec<Ring>,
    lanes: i64,
    /// How many passes came before.
    pass: Register,
}

impl<'a> Planes<'a> {
    pub(super) fn bytes(routine: &Routine, shape: Shape) -> u32 {
        let end = rings(routine, shape).last().map_or(0, |ring| ring.start + ring.planes * ring.plane_bytes);
        end.try_into().unwrap_or(u32::MAX)
    }

    /// The rings when a march from `start` has come to `plane`.
    pub(super) fn new(
        w: &mut Writer,
        routine: &'a Routine,
        shape: Shape,
        [start, plane]: [Register; 2],
    ) -> Self {
        let pass = w.wide("sub.s64", &[&plane, &start]);
        Self {
            routine,
            rings: rings(routine, shape),
            lanes: shape.lanes,
            pass: w.narrow("cvt.u32.u64", &[&pass]),
        }
    }

    /// The entry that was written `age` passes ago, `rows` and `entries` from the thread's first.
    pub(super) fn place(&self, w: &mut Writer, buffer: usize, age: i64, [rows, entries]: [i64; 2]) -> Place {
        let (ring, element) =
            (&self.rings[buffer], self.routine.scratch[buffer].layout.element().bytes() as i64);
        let [start, column, row] = ["planes", "%tid.x", "%tid.y"].map(|name| w.narrow("mov.u32", &[&name]));
        let own = w.narrow("mad.lo.s32", &[&column, &(self.lanes * element), &start]);
        let own = w.narrow("mad.lo.s32", &[&row, &ring.row_bytes, &own]);
        let turns = w.narrow("add.s32", &[&self.pass, &(ring.planes - age)]);
        let slot = w.narrow("rem.u32", &[&turns, &ring.planes]);
        let address = w.narrow("mad.lo.s32", &[&slot, &ring.plane_bytes, &own]);
        Place(address, ring.start + rows * ring.row_bytes + entries * element)
    }
}
