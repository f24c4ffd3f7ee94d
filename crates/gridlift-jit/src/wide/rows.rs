//! Which rows a body keeps in use as it moves down a plane: that sets its strips and its prefetches.

use std::collections::{BTreeMap, BTreeSet};

use gridlift_kernel::Address;

use super::graph::Graph;
use super::{Source, Unit};

/// The part of the first data cache that a strip's rows may fill. Current cores have 32 or 48 KiB.
const STRIP_BYTES: i64 = 20 << 10;
const LINE_BYTES: i64 = 64;
/// How far along a row to prefetch, where the next row is too far away.
const LINES_AHEAD: i64 = 4;

/// How a body goes through a box.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Walk {
    /// Cuts rows short enough for their neighbours to stay in the first cache, and prefetches.
    Strips,
    /// Takes whole rows, and so reads memory in order; prefetches along them.
    Rows,
    /// Like `Strips`, with no prefetches.
    InCache,
}

fn nearest_multiple(offset: i64, stride: i64) -> i64 {
    if stride <= 1 { 0 } else { (offset + stride / 2).div_euclid(stride) }
}

/// An address as its stream and plane, its row, and its distance along that.
fn split(source: &Source, Address { stream, offset }: Address) -> ((usize, i64), i64, i64) {
    let outer = (2..source.kernel.loops.len()).rev().map(|back| source.stride(stream, back));
    let within = outer.fold(offset, |offset, stride| offset - nearest_multiple(offset, stride) * stride);
    let row = nearest_multiple(within, source.stride(stream, 1));
    ((stream, offset - within), row, within - row * source.stride(stream, 1))
}

/// For each plane of each stream, the first and the last row in use.
fn planes(source: &Source, graph: &Graph) -> BTreeMap<(usize, i64), [i64; 2]> {
    let mut planes = BTreeMap::new();
    for (plane, row, _) in graph.addresses.iter().map(|&address| split(source, address)) {
        let [first, last] = planes.entry(plane).or_insert([row; 2]);
        (*first, *last) = (row.min(*first), row.max(*last));
    }
    planes
}

pub(super) fn longest_strip(source: &Source, graph: &Graph, unit: Unit) -> Option<i64> {
    let planes = planes(source, graph);
    // With two loops, whole rows lie end to end, and cutting them soon costs more than it saves.
    let (advance, fewest_lines) = if source.rank() == 2 { (graph.copies as i64, 32) } else { (1, 4) };
    let comes_back = planes.values().any(|[first, last]| last - first >= advance);
    let rows: i64 = planes.values().map(|[first, last]| last - first + 1).sum();
    let lines = (STRIP_BYTES / LINE_BYTES / rows.max(1)).max(fewest_lines);
    (comes_back && !source.reduces()).then_some(lines * LINE_BYTES / unit.element.bytes() as i64)
}

/// What a body asks the first cache for. A core's own prefetchers follow neither this many streams
/// nor such short ones.
pub(super) struct Prefetches {
    /// For each vector, an address ahead of each row that a pass brings in.
    pub rows: Vec<Address>,
    /// For each row, the lines before the start and after the end of the next that its neighbours are in.
    pub edges: [BTreeSet<Address>; 2],
}

pub(super) fn prefetches(source: &Source, graph: &Graph, walk: Walk) -> Prefetches {
    let is_near = |address: &Address| address.offset.unsigned_abs() < 1 << 27;
    let mut edges = [BTreeSet::new(), BTreeSet::new()];
    for &address in graph.addresses.iter().filter(|_| source.rank() == 3 && walk == Walk::Strips) {
        let ((stream, plane), row, along) = split(source, address);
        let offset = plane + (row + 1) * source.stride(stream, 1) - i64::from(along < 0);
        edges[usize::from(along > 0)]
            .extend(Some(Address { stream, offset }).filter(|it| along != 0 && is_near(it)));
    }
    let mut addresses = Vec::new();
    for ((stream, plane), [first, last]) in planes(source, graph) {
        let stride = source.stride(stream, 1);
        let ahead = LINES_AHEAD * LINE_BYTES / source.element_bytes(stream);
        let (rows, along_the_row) = match (source.rank(), walk) {
            (3, Walk::Strips) => (last + 1..=last + 1, 0),
            (3, _) => (last..=last, ahead),
            _ => ((last + 1 - graph.copies as i64).max(first)..=last, ahead),
        };
        let rows = rows.filter(|_| stride != 0 && walk != Walk::InCache);
        addresses.extend(rows.map(|row| Address { stream, offset: plane + row * stride + along_the_row }));
    }
    addresses.retain(is_near);
    Prefetches { rows: addresses, edges }
}
