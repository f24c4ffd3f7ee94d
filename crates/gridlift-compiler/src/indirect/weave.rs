//! Makes one kernel of a cell and the edges that it hosts.
//!
//! An edge's indices are replaced by the cell's equal ones. Value numbering then gathers each node
//! once, and what the cell and its edges add to one node is summed and added once.

use gridlift_kernel::{Address, Binary, Buffer, Builder, Kernel, Loop, Op, Stream, Type, Value};
use indexmap::IndexMap;
use smallvec::SmallVec;

use super::Probe;
use super::slice::{Replay, additions, cone, fixed_by_tables, inputs};

/// A kernel that adds through tables in one loop, cut below its *corners*: the clamped indices
/// that say where it adds.
#[derive(Clone, Debug)]
pub struct Indirect<'a> {
    kernel: &'a Kernel,
    corners: Vec<Value>,
    /// The operations that are left once the corners are known.
    is_needed: Vec<bool>,
    needs_counter: bool,
}

impl<'a> Indirect<'a> {
    /// Cuts `kernel`, which must have one loop and only add, unless it has no corners.
    pub fn new(kernel: &'a Kernel) -> Option<Self> {
        let is_fixed = fixed_by_tables(kernel);
        let is_clamped =
            |it: Value| is_fixed[it.index()] && matches!(kernel.ops[it.index()], Op::Binary(Binary::Max, ..));
        let values = || (0..kernel.ops.len() as u32).map(Value);
        let places = additions(kernel).filter_map(|(address, _)| kernel.streams[address.stream].dynamic);
        let in_places = cone(kernel, places, is_clamped);
        let corners: Vec<_> = values().filter(|&it| in_places[it.index()] && is_clamped(it)).collect();

        let effects = kernel.ops.iter().filter(|op| op.is_effect());
        let is_needed = cone(kernel, effects.flat_map(|&op| inputs(kernel, op)), |it| corners.contains(&it));
        let needs_counter = kernel.ops.iter().zip(&is_needed).any(|(op, &is_needed)| {
            let moves = op.address().is_some_and(|address| kernel.streams[address.stream].strides[0] != 0);
            (is_needed || op.is_effect()) && (moves || matches!(op, Op::Counter(_)))
        });
        (!corners.is_empty()).then_some(Self { kernel, corners, is_needed, needs_counter })
    }

    /// Stores the corners of each pass in that row of the buffer in `slot`.
    pub fn probe(&self, slot: usize) -> Probe {
        let mut builder = Builder::new(self.kernel.loops.clone());
        let is_needed = cone(self.kernel, self.corners.iter().copied(), |_| false);
        let replay = Replay::new(&mut builder, self.kernel, &is_needed, &[], None);
        let corners: Vec<_> = self.corners.iter().map(|&corner| replay.value(corner)).collect();
        Probe::storing(builder, &corners, slot, &[1])
    }

    /// Whether it uses its counter for more than its corners, as to read an edge's own weight.
    pub fn needs_counter(&self) -> bool {
        self.needs_counter
    }
}

/// A pass of one loop whose corners are all among those of a pass of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Seat {
    /// Its loop.
    pub guest: u8,
    /// Which of the host's corners each of its own is; the rest are zero.
    pub corners: [u8; Self::MOST_CORNERS],
}

impl Seat {
    /// A loop with more corners than this runs beside its host, and not within it.
    pub const MOST_CORNERS: usize = 7;
}

/// A pass of one loop, and the passes of others that run with it.
///
/// Its *record* is the host's corners, and then the counter of the host and of each guest that
/// [needs it](Indirect::needs_counter).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    /// The loop whose corners are in the record.
    pub host: usize,
    /// The guests.
    pub seats: SmallVec<Seat, 6>,
}

/// The kernel that runs `pattern` for each of the `I32` records in the buffer in `slot`.
pub fn weave(loops: &[Indirect<'_>], pattern: &Pattern, slot: usize) -> Kernel {
    let host = &loops[pattern.host];
    let guests = pattern.seats.iter().map(|seat| {
        let guest = &loops[usize::from(seat.guest)];
        (guest, seat.corners[..guest.corners.len()].iter().map(|&corner| usize::from(corner)).collect())
    });
    let members: Vec<(_, Vec<_>)> =
        [(host, (0..host.corners.len()).collect())].into_iter().chain(guests).collect();
    let width = host.corners.len() + members.iter().filter(|(member, _)| member.needs_counter).count();

    let mut builder = Builder::new(vec![Loop::Independent]);
    let load = |builder: &mut Builder, column: usize| {
        let buffer = Buffer { argument: slot, element: Type::I32 };
        let records = Stream { buffer, strides: [width as i64].into(), dynamic: None };
        let address = builder.address(records, column as i64);
        builder.push(Op::Load(address), Type::I64)
    };
    let mut counters = host.corners.len()..;
    let mut totals = IndexMap::<Address, Value>::new();
    for (member, columns) in members {
        let corners = member.corners.iter().zip(columns);
        let given: Vec<_> = corners.map(|(&corner, column)| (corner, load(&mut builder, column))).collect();
        let counter = member.needs_counter.then(|| counters.next()).flatten();
        let counter = counter.map(|column| load(&mut builder, column));
        let replay = Replay::new(&mut builder, member.kernel, &member.is_needed, &given, counter);
        for (address, value) in additions(member.kernel) {
            let (address, value) = (replay.address(&mut builder, address), replay.value(value));
            let add = |total: &mut Value| *total = builder.binary(Binary::Add, *total, value);
            totals.entry(address).and_modify(add).or_insert(value);
        }
    }
    for (address, total) in totals {
        builder.push(Op::AddTo(address, total), builder.type_of(total));
    }
    builder.finish()
}
