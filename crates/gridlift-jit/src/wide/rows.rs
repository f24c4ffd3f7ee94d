//! Which rows a body keeps in use as it moves down a plane: that sets its strips and its prefetches.

use std::collections::BTreeMap;

use gridlift_kernel::Address;

use super::graph::Graph;
use super::{Source, Unit};

/// The part of the first data cache that a strip's rows may fill. Current cores have 32 or 48 KiB.
const STRIP_BYTES: i64 = 20 << 10;
const LINE_BYTES: i64 = 64;
/// How far along a row to prefetch, where the next row is too far away.
const LINES_AHEAD: i64 = 4;

fn nearest_multiple(offset: i64, stride: i64) -> i64 {
    if stride <= 1 { 0 } else { (offset + stride / 2).div_euclid(stride) }
}

/// For each plane of each stream, the first and the last row in use.
fn planes(source: &Source, graph: &Graph) -> BTreeMap<(usize, i64), [i64; 2]> {
    let mut planes = BTreeMap::new();
    for &Address { stream, offset } in &graph.addresses {
        let outer = (2..source.kernel.loops.len()).rev().map(|back| source.stride(stream, back));
        let within = outer.fold(offset, |offset, stride| offset - nearest_multiple(offset, stride) * stride);
        let row = nearest_multiple(within, source.stride(stream, 1));
        let [first, last] = planes.entry((stream, offset - within)).or_insert([row; 2]);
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

/// An address ahead of each row that a pass brings into the first cache. A core's own prefetchers
/// follow neither this many streams nor such short ones.
pub(super) fn prefetches(source: &Source, graph: &Graph) -> Vec<Address> {
    let mut addresses = Vec::new();
    for ((stream, plane), [first, last]) in planes(source, graph) {
        let stride = source.stride(stream, 1);
        let (rows, along_the_row) = match source.rank() {
            3 => (last + 1..=last + 1, 0),
            _ => (
                (last + 1 - graph.copies as i64).max(first)..=last,
                LINES_AHEAD * LINE_BYTES / source.element_bytes(stream),
            ),
        };
        let rows = rows.filter(|_| stride != 0);
        addresses.extend(rows.map(|row| Address { stream, offset: plane + row * stride + along_the_row }));
    }
    addresses.retain(|address| address.offset.unsigned_abs() < 1 << 27);
    addresses
}
