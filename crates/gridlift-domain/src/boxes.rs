//! Ranges of indices, and boxes of them.

use std::ops::Range;

/// The indices in both ranges. If there are none, it is empty and does not run backwards.
pub fn intersection(a: &Range<i64>, b: &Range<i64>) -> Range<i64> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

/// Whether two boxes share an entry.
pub fn overlap(a: &[Range<i64>], b: &[Range<i64>]) -> bool {
    a.iter().zip(b).all(|(a, b)| !intersection(a, b).is_empty())
}

/// Boxes that cover all of `whole` but the `hole`, once.
pub fn around(mut whole: Vec<Range<i64>>, hole: &[Range<i64>]) -> Vec<Vec<Range<i64>>> {
    if !overlap(&whole, hole) {
        return vec![whole];
    }
    let mut pieces = Vec::new();
    for (axis, hole) in hole.iter().enumerate() {
        let (range, common) = (whole[axis].clone(), intersection(&whole[axis], hole));
        for side in [range.start..common.start, common.end..range.end] {
            if !side.is_empty() {
                whole[axis] = side;
                pieces.push(whole.clone());
            }
        }
        whole[axis] = common;
    }
    pieces
}
