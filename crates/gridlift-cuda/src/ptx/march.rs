//! Runs a stencil of two or three loops by marching. A block takes a tile of the inner loops and walks
//! along the outermost; a thread takes a few neighbouring lanes of one row.
//!
//! With rolling buffers, the block's threads cover the tile and its edges. At each plane they run each
//! producer, as far ahead as it reaches, into shared memory, and then the statements.

use gridlift_compiler::Routine;
use gridlift_kernel::{Kernel, Loop, Op};

use super::operations::writes;
use super::planes::Planes;
use super::stage::{Point, Stage};
use super::writer::{Class, Register, Writer, emit};
use super::{Function, Word};
use crate::recompute::stages;

/// The most blocks along a launch's second and third axes.
const MOST_BLOCKS: i64 = 65535;

/// A block of threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    /// The neighbouring points of a row that one thread takes.
    pub lanes: i64,
    /// The threads along a row.
    pub columns: i64,
    pub rows: i64,
}

/// A routine that can march in blocks of one shape.
#[derive(Clone, Debug)]
pub(crate) struct March {
    pub shape: Shape,
    /// The threads' points below the tile, along the rows and then across them.
    margins: [i64; 2],
    /// The tile's size, likewise.
    tile: [i64; 2],
    pub shared_bytes: u32,
    /// The slots of the arrays that are accessed in vectors, which must lie on multiples of 16.
    aligned: Vec<usize>,
}

/// The depths of the loops that a block's threads spread over: along the rows, and any across them.
fn inner_loops(rank: usize) -> impl Iterator<Item = usize> {
    (1..rank).rev()
}

/// Whether lanes just outside the box only read a little outside what it reads, and nothing that it writes.
fn is_stencil(kernel: &Kernel) -> bool {
    let is_plain =
        kernel.streams.iter().all(|it| it.dynamic.is_none() && matches!(it.strides.last(), Some(0 | 1)));
    let has_own_entry = |op: &Op| match *op {
        Op::Store(at, _) => {
            let slot = kernel.streams[at.stream].buffer.argument;
            let mut others = kernel.ops.iter().filter_map(|other| other.address());
            kernel.streams[at.stream].strides.last() == Some(&1)
                && others.all(|other| other == at || kernel.streams[other.stream].buffer.argument != slot)
        }
        _ => !op.is_effect(),
    };
    matches!(kernel.loops.len(), 2 | 3)
        && kernel.loops.iter().all(|&order| order == Loop::Independent)
        && is_plain
        && kernel.ops.iter().all(has_own_entry)
}

impl March {
    pub(crate) fn new(routine: &Routine, shape: Shape) -> Option<Self> {
        let stages = stages(routine);
        if !stages.iter().all(|(kernel, _)| is_stencil(kernel)) {
            return None;
        }
        let mut aligned = Vec::new();
        for number in 0..stages.len() {
            aligned.extend(Stage::new(routine, number, shape.lanes)?.aligned());
        }
        // A producer's threads could otherwise read what a neighbouring block writes.
        let mut read_ahead = routine.producers.iter().flat_map(|it| &it.kernel.streams);
        if read_ahead.any(|stream| writes(&routine.kernel, stream.buffer.argument)) {
            return None;
        }
        let (mut margins, mut tile) = ([0; 2], [shape.columns * shape.lanes, shape.rows]);
        for (axis, depth) in inner_loops(routine.kernel.loops.len()).enumerate() {
            let [below, above] = [(0, -1), (1, 1)].map(|(side, sign)| {
                let most = stages.iter().map(|(_, reach)| sign * reach[depth][side]).max().unwrap_or(0);
                (most as u64).next_multiple_of([shape.lanes as u64, 1][axis]) as i64
            });
            // The edges are computed twice, so they must be the smaller part.
            if 2 * (below + above) > tile[axis] {
                return None;
            }
            (margins[axis], tile[axis]) = (below, tile[axis] - below - above);
        }
        Some(Self { shape, margins, tile, shared_bytes: Planes::bytes(routine, shape), aligned })
    }

    /// The planes for each block that still leave several blocks for each of the card's `processors`.
    pub(crate) fn filling(&self, bounds: &[[i64; 2]], processors: i64) -> i64 {
        let points: i64 = bounds.iter().map(|[start, end]| end - start).product();
        (points / (self.tile[0] * self.tile[1] * 8 * processors)).clamp(8, 64)
    }

    /// The blocks of a launch over `bounds` with so many `planes` for each, if it is possible.
    pub(crate) fn grid(&self, arguments: &[u64], bounds: &[[i64; 2]], planes: i64) -> Option<[u32; 3]> {
        let blocks = |[start, end]: [i64; 2], each: i64| (end - start + each - 1) / each;
        let [start, end] = bounds[bounds.len() - 1];
        let across = if bounds.len() == 3 { blocks(bounds[1], self.tile[1]) } else { 1 };
        let grid =
            [blocks([start & -self.shape.lanes, end], self.tile[0]), across, blocks(bounds[0], planes)];
        let is_aligned = self.aligned.iter().all(|&slot| arguments[slot].is_multiple_of(16));
        (is_aligned && grid.iter().all(|&blocks| blocks <= MOST_BLOCKS))
            .then(|| grid.map(|blocks| blocks as u32))
    }

    /// The routine, after `prologue`.
    pub(crate) fn function(&self, routine: &Routine, prologue: Option<&Kernel>) -> Function {
        let (mut writer, Shape { lanes, columns, rows }) = (Writer::default(), self.shape);
        let w = &mut writer;
        let (point, reaches) = (self.point(w, routine.kernel.loops.len()), stages(routine));
        let [first, end] = point.ranges[0];
        let is_alone = routine.producers.is_empty();
        let has_part: Vec<_> = reaches.iter().map(|(_, reach)| has_part(w, &point, reach, lanes)).collect();
        if is_alone {
            w.require(has_part[0]);
        }
        w.prologue(prologue);

        let mut stages = Vec::new();
        for (number, (_, reach)) in reaches.iter().enumerate() {
            let mut stage = Stage::new(routine, number, lanes).expect("`new` has tried it");
            let point = point.at(w.plus(first, reach[0][0]));
            w.when(has_part[number], |w| stage.fill_queues(w, &point));
            stages.push(stage);
        }
        let warm_up = reaches.iter().map(|(_, reach)| reach[0][1] - reach[0][0]).max().unwrap_or(0);
        let start = w.plus(first, -warm_up);
        w.count([start, end], 1, false, |w, plane| {
            let planes = Planes::new(w, routine, self.shape, [start, plane]);
            let distance = w.word(Word::Prefetch, Class::Wide);
            let (coming, next) = (w.wide("add.s64", &[&plane, &distance]), w.plus(plane, 1));
            let prefetches = w.is_within(coming, [next, end]);
            for ((stage, (_, reach)), &has_part) in stages.iter().zip(&reaches).zip(&has_part) {
                let [behind, ahead] = reach[0];
                let point = point.at(w.plus(plane, ahead));
                let run = |w: &mut Writer| {
                    w.when(prefetches, |w| stage.prefetch(w, &point, distance));
                    stage.run(w, &point, &planes);
                };
                if is_alone {
                    return run(w);
                }
                let own_first = w.plus(first, behind);
                let has_begun = w.test("setp.le.s64", &[&own_first, &point.counters[0]]);
                let is_active = w.both(has_part, has_begun);
                w.when(is_active, run);
                if stage.is_producer() {
                    emit!(w, "bar.sync 0");
                }
            }
        });
        writer.finish([columns as u32, rows as u32, 1], self.shared_bytes)
    }

    /// The block's box, and the thread's first point.
    fn point(&self, w: &mut Writer, rank: usize) -> Point {
        let ([start, end], block, planes) =
            (w.bounds(0), w.index("ctaid.z"), w.word(Word::Planes, Class::Wide));
        let first = w.wide("mad.lo.s64", &[&block, &planes, &start]);
        let next = w.wide("add.s64", &[&first, &planes]);
        let mut point = Point {
            counters: vec![first; rank],
            ranges: vec![[first, w.wide("min.s64", &[&next, &end])]; rank],
        };
        for (axis, depth) in inner_loops(rank).enumerate() {
            let (name, each) = [("x", self.shape.lanes), ("y", 1)][axis];
            let (block, thread) = (w.index(&format!("ctaid.{name}")), w.index(&format!("tid.{name}")));
            let [start, end] = w.bounds(depth);
            let origin = w.wide("and.b64", &[&start, &-each]);
            let edge = w.wide("mad.lo.s64", &[&block, &self.tile[axis], &origin]);
            let (below, next) = (w.plus(edge, -self.margins[axis]), w.plus(edge, self.tile[axis]));
            point.counters[depth] = w.wide("mad.lo.s64", &[&thread, &each, &below]);
            point.ranges[depth] = [w.wide("max.s64", &[&edge, &start]), w.wide("min.s64", &[&next, &end])];
        }
        point
    }
}

/// Whether any of the thread's lanes is in the block's box, widened by `reach`.
fn has_part(w: &mut Writer, point: &Point, reach: &[[i64; 2]], lanes: i64) -> Register {
    let along = |(axis, depth): (usize, usize)| {
        let ([start, end], [below, above]) = (point.ranges[depth], reach[depth]);
        let range = [w.plus(start, below - [lanes - 1, 0][axis]), w.plus(end, above)];
        w.is_within(point.counters[depth], range)
    };
    let tests: Vec<_> = inner_loops(reach.len()).enumerate().map(along).collect();
    tests.into_iter().reduce(|a, b| w.both(a, b)).expect("there is a row")
}
