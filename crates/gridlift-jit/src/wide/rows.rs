//! Which rows a body keeps in use as it moves down a plane: that sets its strips and its prefetches.

use std::collections::BTreeMap;

use gridlift_kernel::{Address, Op};

use super::graph::Graph;
use super::{Source, Unit, knob};

/// The part of the first data cache that a strip's rows may fill. Current cores have 32 or 48 KiB.
const STRIP_BYTES: i64 = 30 << 10;
const LINE_BYTES: i64 = 64;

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
    let reduces = source.inside.iter().any(|(_, op)| matches!(op, Op::Reduce(..)));
    let advance = if source.rank() == 2 { graph.copies as i64 } else { 1 };
    let comes_back = planes.values().any(|[first, last]| last - first >= advance);
    let rows: i64 = planes.values().map(|[first, last]| last - first + 1).sum();
    let lines = (knob("L1", STRIP_BYTES >> 10) * 1024 / LINE_BYTES / rows.max(1))
        .max(if source.rank() == 2 { knob("MIN2", 32) } else { knob("MIN3", 8) });
    (comes_back && !reduces).then_some(lines * LINE_BYTES / unit.element.bytes() as i64)
}

/// The addresses that the next pass of the row loop will be the first to use. A core's own
/// prefetchers follow neither this many streams nor such short ones.
pub(super) fn prefetches(source: &Source, graph: &Graph) -> Vec<Address> {
    let mut addresses = Vec::new();
    for ((stream, plane), [first, last]) in planes(source, graph) {
        let stride = source.stride(stream, 1);
        if source.rank() == 2 && knob("AH", 0) > 0 {
            let ahead = knob("AH", 0) * LINE_BYTES / source.element_bytes(stream);
            let new_rows = (last + 1 - graph.copies as i64).max(first)..=last;
            addresses.extend(new_rows.map(|row| Address { stream, offset: plane + row * stride + ahead }));
        }
        let rows = match source.rank() {
            3 => knob("PF3", 1)..knob("PF3", 1) + knob("PF3", 1).min(1),
            2 if knob("PF2", 0) > 0 => 1..1 + (graph.copies as i64).min(last - first + 1),
            _ => 0..0,
        };
        addresses.extend(
            rows.filter(|_| stride != 0)
                .map(|ahead| Address { stream, offset: plane + (last + ahead) * stride }),
        );
    }
    addresses.retain(|address| address.offset.unsigned_abs() < 1 << 27);
    addresses
}
