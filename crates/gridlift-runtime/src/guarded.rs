//! The memory of tests: it lies between pages that fault, and all that holds no entry holds NaN.
//!
//! A read beyond what [`gridlift_kernel::Entry`] allows is then a crash, a read of padding that
//! reaches a result is a NaN there, and a write to padding is a panic when the array is dropped.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gridlift_kernel::Layout;
use memmap2::{MmapMut, MmapRaw};
use region::Protection;

use crate::memory::{LINE, SLACK};

/// NaN in both precisions, and no index.
pub(crate) const POISON: u8 = 0xff;

/// Zeroed `bytes` and where they start. Their slack ends at a guard page, at each end in turn.
pub(crate) fn map(bytes: usize) -> Option<(MmapRaw, *mut u8)> {
    static AT_END: AtomicBool = AtomicBool::new(false);
    let (page, used) = (region::page::size(), bytes.next_multiple_of(LINE) + 2 * SLACK);
    let open = used.next_multiple_of(page);
    let map = MmapRaw::from(MmapMut::map_anon(open + 2 * page).ok()?);
    let lead = page + SLACK + if AT_END.fetch_not(Relaxed) { open - used } else { 0 };
    for guard in [0, page + open] {
        // SAFETY: it is a whole page of the new map, which nothing refers to.
        unsafe { region::protect(map.as_ptr().add(guard), page, Protection::NONE) }.ok()?;
    }
    let start = map.as_mut_ptr().wrapping_add(lead);
    Some((map, start))
}

/// The bytes that are neither entries nor halo, slack included, counted from the start of the slack.
fn gaps(layout: &Layout) -> impl Iterator<Item = Range<usize>> {
    let (halo, strides, element) = (layout.halo(), layout.strides(), layout.element().bytes());
    let extent = move |axis: usize| layout.shape()[axis].max(1) + 2 * halo[axis];
    let first = layout.origin() - halo.iter().zip(strides).map(|(halo, stride)| halo * stride).sum::<usize>();
    let outer = halo.len().saturating_sub(1);
    let row_bytes = element * if halo.is_empty() { 1 } else { extent(outer) };
    let start_of = move |row: usize| {
        let digit = |(rest, at), axis| (rest / extent(axis), at + rest % extent(axis) * strides[axis]);
        SLACK + element * (0..outer).rev().fold((row, first), digit).1
    };
    let starts = (0..(0..outer).map(extent).product()).map(start_of).chain([layout.bytes() + 2 * SLACK]);
    starts.scan(0, move |end, start| Some(std::mem::replace(end, start + row_bytes)..start))
}

/// # Safety
/// `start` is that of an array with this layout, which the caller holds exclusively.
unsafe fn with_slack<'a>(start: *mut u8, layout: &Layout) -> &'a mut [u8] {
    // SAFETY: the caller's promise; an array's memory has slack on both sides.
    unsafe { std::slice::from_raw_parts_mut(start.sub(SLACK), layout.bytes() + 2 * SLACK) }
}

/// # Safety
/// As for [`with_slack`].
pub(crate) unsafe fn poison_padding(start: *mut u8, layout: &Layout) {
    // SAFETY: the caller's promise.
    let bytes = unsafe { with_slack(start, layout) };
    gaps(layout).for_each(|gap| bytes[gap].fill(POISON));
}

/// # Safety
/// As for [`with_slack`].
pub(crate) unsafe fn check_padding(start: *mut u8, layout: &Layout) {
    // SAFETY: the caller's promise.
    let bytes = unsafe { with_slack(start, layout) };
    let stray = gaps(layout).flatten().find(|&at| bytes[at] != POISON);
    assert_eq!(stray.map(|at| at as isize - SLACK as isize), None, "padding was written in {layout:?}");
}

#[cfg(test)]
mod tests {
    use gridlift_kernel::Type;

    use crate::Array;

    #[test]
    fn the_halo_is_zero_and_all_beyond_it_is_nan() {
        let mut array = Array::zeros(Type::F32, &[2, 3], &[1, 1]).unwrap();
        for _ in 0..2 {
            // SAFETY: these are within the array and its slack.
            let at = |offset| unsafe { array.origin().cast::<f32>().offset(offset).read() };
            assert_eq!([-17, -1, 3, 35].map(at), [0.0; 4]);
            assert!([-18, -2, 4, 36].map(at).iter().all(|padding| padding.is_nan()));
            array.clear();
        }
    }

    #[test]
    #[should_panic = "padding was written"]
    fn a_stray_write_shows() {
        let array = Array::zeros(Type::F64, &[2, 3], &[0, 1]).unwrap();
        // SAFETY: it is within the array's first row, beyond the halo.
        unsafe { array.origin().cast::<f64>().add(4).write(0.0) };
    }

    #[test]
    fn a_guard_page_lies_within_a_page_of_each_end() {
        let (_map, start) = super::map(1000).unwrap();
        let page = region::page::size();
        let is_readable = |at: *mut u8| region::query(at).unwrap().is_readable();
        assert!(is_readable(start.wrapping_sub(256)) && is_readable(start.wrapping_add(1000 + 255)));
        assert!(!is_readable(start.wrapping_sub(page)) && !is_readable(start.wrapping_add(page)));
    }
}
