//! One kernel of a march, at one plane, for all of a thread's lanes.
//!
//! Lanes read memory in aligned pieces of up to 16 bytes, which they share. Pieces that differ only in
//! their plane form a queue in registers, so that each is loaded once.

use std::collections::{BTreeMap, BTreeSet};

use gridlift_compiler::Routine;
use gridlift_kernel::{Address, Binary, Kernel, Op, Stream, Type, Unary};
use rustc_hash::{FxHashMap, FxHashSet};

use super::operations::{Values, live, space};
use super::planes::Planes;
use super::writer::{Class, Place, Register, Writer, emit};
use crate::recompute::{rolled, rolling_buffer};

/// The most 32-bit registers in all of a thread's queues.
const QUEUED_REGISTERS: usize = 64;
/// The most pieces that are loaded early, so that they wait for memory together.
const PIECES_AHEAD: usize = 24;

/// Where a thread is.
pub(super) struct Point {
    /// Those of its first lane.
    pub counters: Vec<Register>,
    /// The block's box.
    pub ranges: Vec<[Register; 2]>,
}

impl Point {
    pub(super) fn at(&self, plane: Register) -> Self {
        Self { counters: [&[plane], &self.counters[1..]].concat(), ranges: self.ranges.clone() }
    }
}

/// What one instruction loads.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Piece {
    Global(Address),
    Shared { buffer: usize, age: i64, at: [i64; 2] },
}

/// One piece in each of several planes.
struct Queue {
    oldest: Address,
    /// How many it keeps from pass to pass; one more is loaded.
    len: i64,
    kept: Vec<Vec<Register>>,
}

pub(super) struct Stage<'a> {
    routine: &'a Routine,
    /// A position among the producers, or their count for the statements.
    number: usize,
    kernel: &'a Kernel,
    lanes: i64,
    queues: Vec<Queue>,
}

impl<'a> Stage<'a> {
    /// `None` if what it writes does not lie in whole vectors of `lanes`.
    pub(super) fn new(routine: &'a Routine, number: usize, lanes: i64) -> Option<Self> {
        let kernel = routine.producers.get(number).map_or(&routine.kernel, |it| &it.kernel);
        let stage = Self { routine, number, kernel, lanes, queues: Vec::new() };
        let is_aligned = |at: Address| {
            kernel.streams[at.stream]
                .strides
                .iter()
                .rev()
                .skip(1)
                .chain([&at.offset])
                .all(|it| it % lanes == 0)
        };
        let mut targets = kernel.ops.iter().filter(|op| op.is_effect()).filter_map(|op| op.address());
        (stage.is_producer() || targets.all(is_aligned)).then_some(stage)
    }

    pub(super) fn is_producer(&self) -> bool {
        self.number < self.routine.producers.len()
    }

    /// The slots of the arrays that it takes vectors of.
    pub(super) fn aligned(&self) -> Vec<usize> {
        let is_vector =
            |stream: &&Stream| self.width(stream) > 1 && rolling_buffer(self.routine, stream).is_none();
        self.kernel.streams.iter().filter(is_vector).map(|stream| stream.buffer.argument).collect()
    }

    /// The entries in one piece of `stream`.
    fn width(&self, stream: &Stream) -> i64 {
        let (element, (&along, across)) =
            (stream.buffer.element, stream.strides.split_last().expect("it has rows"));
        let width = self.lanes.min(16 / element.bytes() as i64);
        let stays_aligned =
            across.iter().all(|stride| stride % width == 0) || rolling_buffer(self.routine, stream).is_some();
        if element.is_float() && along == 1 && stays_aligned { width } else { 1 }
    }

    /// The piece that a lane finds `at` in, and its position there.
    fn piece(&self, at: Address, lane: i64) -> (Piece, usize) {
        let stream = &self.kernel.streams[at.stream];
        let split = |entry: i64| (entry & -self.width(stream), entry.rem_euclid(self.width(stream)) as usize);
        let Some(read) = rolled(self.routine, self.number, at) else {
            let (offset, within) = split(at.offset + lane * stream.strides[stream.strides.len() - 1]);
            return (Piece::Global(Address { offset, ..at }), within);
        };
        let ahead = |stage: usize| self.routine.producers.get(stage).map_or(0, |it| it.reach[0][1]);
        let age = ahead(read.producer) - ahead(self.number) - read.shift[0];
        let (entries, within) = split(read.shift[read.shift.len() - 1] + lane);
        let rows = if read.shift.len() == 3 { read.shift[1] } else { 0 };
        (Piece::Shared { buffer: read.buffer, age, at: [rows, entries] }, within)
    }

    /// The pieces of global memory that `ops` read, in order, with repeats.
    fn reads<'o>(&'o self, ops: &'o [(usize, Op)]) -> impl Iterator<Item = Address> + 'o {
        let loads = ops.iter().filter_map(|(_, op)| op.address().filter(|_| !op.is_effect()));
        let pieces = loads.flat_map(move |at| (0..self.lanes).map(move |lane| self.piece(at, lane).0));
        pieces.filter_map(|piece| if let Piece::Global(at) = piece { Some(at) } else { None })
    }

    /// The first few distinct ones.
    fn coming(&self, ops: &[(usize, Op)]) -> Vec<Address> {
        let mut seen = FxHashSet::default();
        self.reads(ops)
            .filter(|&at| seen.insert(at))
            .take(PIECES_AHEAD / (self.routine.producers.len() + 1))
            .collect()
    }

    /// The streams and offsets of the pieces that it loads from arrays that have planes.
    fn global_pieces(&self) -> BTreeSet<(usize, i64)> {
        let has_planes = |at: &Address| self.kernel.streams[at.stream].strides[0] > 0;
        self.reads(&live(self.kernel)).filter(has_planes).map(|at| (at.stream, at.offset)).collect()
    }

    /// The queues that save the most loads for their registers.
    fn best_queues(&self) -> Vec<Queue> {
        let mut columns = BTreeMap::<(usize, i64), BTreeSet<i64>>::new();
        for (stream, offset) in self.global_pieces() {
            let plane = self.kernel.streams[stream].strides[0];
            columns.entry((stream, offset.rem_euclid(plane))).or_default().insert(offset);
        }
        let queue = |((stream, _), offsets): ((usize, i64), BTreeSet<i64>)| {
            let (&offset, &newest) = (offsets.first()?, offsets.last()?);
            let len = (newest - offset) / self.kernel.streams[stream].strides[0];
            let saved = offsets.len() as i64 - 1;
            (saved > 0)
                .then_some((saved, Queue { oldest: Address { stream, offset }, len, kept: Vec::new() }))
        };
        let mut queues: Vec<_> = columns.into_iter().filter_map(queue).collect();
        // Of equally dense queues, the longer spares the caches more.
        queues.sort_by(|(a, first), (b, second)| (b * first.len, b).cmp(&(a * second.len, a)));
        let mut room = QUEUED_REGISTERS / (self.routine.producers.len() + 1);
        let fits = |queue: &Queue| {
            let stream = &self.kernel.streams[queue.oldest.stream];
            let registers = (queue.len * self.width(stream)) as usize
                * if stream.buffer.element == Type::F32 { 1 } else { 2 };
            room.checked_sub(registers).map(|left| room = left).is_some()
        };
        queues.into_iter().map(|(_, queue)| queue).filter(fits).collect()
    }

    /// The piece that is `planes` further on than `at`.
    fn later(&self, at: Address, planes: i64) -> Address {
        Address { offset: at.offset + planes * self.kernel.streams[at.stream].strides[0], ..at }
    }

    /// Loads what the queues hold before the first plane, which `point` is in.
    pub(super) fn fill_queues(&mut self, w: &mut Writer, point: &Point) {
        let mut queues = self.best_queues();
        for queue in &mut queues {
            queue.kept =
                (0..queue.len).map(|age| self.load(w, self.later(queue.oldest, age), point)).collect();
        }
        self.queues = queues;
    }

    fn place(&self, w: &mut Writer, at: Address, point: &Point) -> Place {
        let stream = &self.kernel.streams[at.stream];
        let position = w.position(stream, &point.counters, None);
        w.place(stream, position, at.offset)
    }

    fn load(&self, w: &mut Writer, at: Address, point: &Point) -> Vec<Register> {
        let (stream, place) = (&self.kernel.streams[at.stream], self.place(w, at, point));
        w.load(
            space(self.kernel, stream.buffer.argument),
            stream.buffer.element,
            self.width(stream) as usize,
            place,
        )
    }

    /// Asks the second cache for the furthest piece of each array that will be read so many planes on.
    pub(super) fn prefetch(&self, w: &mut Writer, point: &Point, planes: Register) {
        let furthest: BTreeMap<_, _> = self.global_pieces().into_iter().collect();
        let point = point.at(w.wide("add.s64", &[&point.counters[0], &planes]));
        for (stream, offset) in furthest {
            let place = self.place(w, Address { stream, offset }, &point);
            emit!(w, "prefetch.global.L2 {place}");
        }
    }

    pub(super) fn run(&self, w: &mut Writer, point: &Point, planes: &Planes<'_>) {
        let mut pieces = FxHashMap::default();
        for queue in &self.queues {
            let newest = self.load(w, self.later(queue.oldest, queue.len), point);
            let held = (0..).zip(queue.kept.iter().cloned().chain([newest]));
            pieces.extend(held.map(|(age, piece)| (Piece::Global(self.later(queue.oldest, age)), piece)));
        }
        let row = point.counters.len() - 1;
        let lane = |lane| {
            (
                [&point.counters[..row], &[w.plus(point.counters[row], lane)]].concat(),
                Values::new(self.kernel),
            )
        };
        let mut lanes: Vec<_> = (0..self.lanes).map(lane).collect();
        // Stores come last, since the assembler moves no load above one. No point reads another's.
        let mut stores = Vec::new();
        let ops = live(self.kernel);
        for (number, &(position, op)) in ops.iter().enumerate() {
            match op {
                Op::Store(at, value) => {
                    stores.push((at, lanes.iter().map(|(_, values)| values.get(value)).collect::<Vec<_>>()));
                }
                Op::Load(at) => {
                    for (lane, (_, values)) in (0..).zip(&mut lanes) {
                        let (piece, within) = self.piece(at, lane);
                        let stream = &self.kernel.streams[at.stream];
                        let registers = pieces.entry(piece).or_insert_with(|| match piece {
                            Piece::Global(at) => self.load(w, at, point),
                            Piece::Shared { buffer, age, at } => {
                                let place = planes.place(w, buffer, age, at);
                                w.load("shared", stream.buffer.element, self.width(stream) as usize, place)
                            }
                        });
                        values.set(position, registers[within]);
                    }
                }
                _ => {
                    // These two branch, and the assembler moves no load above a branch.
                    if matches!(op, Op::Binary(Binary::Div, ..) | Op::Unary(Unary::Sqrt, _)) {
                        for at in self.coming(&ops[number..]) {
                            pieces.entry(Piece::Global(at)).or_insert_with(|| self.load(w, at, point));
                        }
                    }
                    for (counters, values) in &mut lanes {
                        values.set(position, w.compute(self.kernel, position, values, counters));
                    }
                }
            }
        }
        if self.is_producer() {
            self.share(w, &stores, planes)
        } else {
            self.store(w, &stores, point)
        }
        for queue in &self.queues {
            for (age, kept) in (1..).zip(&queue.kept) {
                let next = &pieces[&Piece::Global(self.later(queue.oldest, age))];
                kept.iter().zip(next).for_each(|(&variable, &value)| w.assign(variable, value));
            }
        }
    }

    fn share(&self, w: &mut Writer, stores: &[(Address, Vec<Register>)], planes: &Planes<'_>) {
        for (at, values) in stores {
            let stream = &self.kernel.streams[at.stream];
            let buffer = rolling_buffer(self.routine, stream).expect("a producer fills rolling buffers");
            let place = planes.place(w, buffer, 0, [0, 0]);
            write(w, "shared", place, values, self.width(stream));
        }
    }

    /// Stores whole vectors, or at the ends of a row the lanes that are in the box.
    fn store(&self, w: &mut Writer, stores: &[(Address, Vec<Register>)], point: &Point) {
        let (first, range) = (point.counters[point.counters.len() - 1], point.ranges[point.ranges.len() - 1]);
        let places: Vec<_> = stores.iter().map(|(at, _)| self.place(w, *at, point)).collect();
        let is_inside = |lane| {
            let counter = w.plus(first, lane);
            w.is_within(counter, range)
        };
        let is_inside: Vec<_> = (0..self.lanes).map(is_inside).collect();
        let is_whole = w.both(is_inside[0], is_inside[is_inside.len() - 1]);
        w.when(is_whole, |w| {
            for ((at, values), &place) in stores.iter().zip(&places) {
                write(w, "global", place, values, self.width(&self.kernel.streams[at.stream]));
            }
        });
        let is_ragged = w.test("not.pred", &[&is_whole]);
        w.when(is_ragged, |w| {
            for (lane, &is_inside) in is_inside.iter().enumerate() {
                w.when(is_inside, |w| {
                    for ((_, values), &place) in stores.iter().zip(&places) {
                        w.store("global", of_lane(place, lane, values), &values[lane..=lane]);
                    }
                });
            }
        });
    }
}

fn of_lane(Place(address, displacement): Place, lane: usize, values: &[Register]) -> Place {
    Place(address, displacement + lane as i64 * if values[lane].0 == Class::Narrow { 4 } else { 8 })
}

/// Stores all lanes, `width` at a time.
fn write(w: &mut Writer, space: &str, place: Place, values: &[Register], width: i64) {
    for (number, piece) in values.chunks(width as usize).enumerate() {
        w.store(space, of_lane(place, number * width as usize, values), piece);
    }
}
