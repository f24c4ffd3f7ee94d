//! `--slice`: a part of an array, written as in NumPy.

use std::ops::Range;
use std::str::FromStr;

use crate::Result;

/// What to take of one axis. Negative indices count from its end.
#[derive(Clone, Copy)]
pub enum Pick {
    One(i64),
    Span(Option<i64>, Option<i64>),
}

impl FromStr for Pick {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let index =
            |text: &str| text.trim().parse().map_err(|_| "write an index, FIRST:END or : for each axis");
        let end = |text: &str| (!text.trim().is_empty()).then(|| index(text)).transpose();
        match text.split_once(':') {
            Some((first, last)) => Ok(Self::Span(end(first)?, end(last)?)),
            None => index(text).map(Self::One),
        }
    }
}

/// A range of each axis, and the axes that are left to draw.
pub struct Slice {
    pub part: Vec<Range<usize>>,
    pub kept: Vec<usize>,
}

impl Slice {
    /// Axes beyond the picks are whole.
    pub fn new(picks: &[Pick], shape: &[usize]) -> Result<Self> {
        if picks.len() > shape.len() {
            return Err(format!("`--slice` has {} parts, but the shape is {shape:?}", picks.len()).into());
        }
        let mut slice = Self { part: Vec::new(), kept: Vec::new() };
        for (axis, &len) in shape.iter().enumerate() {
            let len = len as i64;
            let from_start = |index: i64| if index < 0 { index + len } else { index };
            let range = match picks.get(axis).copied().unwrap_or(Pick::Span(None, None)) {
                Pick::One(index) => from_start(index)..from_start(index).saturating_add(1),
                Pick::Span(first, end) => {
                    slice.kept.push(axis);
                    first.map_or(0, from_start).max(0)..end.map_or(len, from_start).min(len)
                }
            };
            if range.is_empty() || range.start < 0 || range.end > len {
                return Err(format!(
                    "there is nothing to draw there along axis {axis}: the shape is {shape:?}"
                )
                .into());
            }
            slice.part.push(range.start as usize..range.end as usize);
        }
        Ok(slice)
    }

    /// Leaves at most `axes`: it drops those of one entry first, and then takes the middle of those from the
    /// `spared`th on.
    pub fn reduce(&mut self, axes: usize, spared: usize) {
        while self.kept.len() > axes {
            let single = self.kept.iter().position(|&axis| self.part[axis].len() == 1);
            let range = &mut self.part[self.kept.remove(single.unwrap_or(spared))];
            let middle = range.start + range.len() / 2;
            *range = middle..middle + 1;
        }
    }
}
