//! Groups a file's traces into shots.

use std::io;
use std::ops::Range;

use indexmap::IndexMap;

use crate::{Position, Reader, TraceHeader};

/// The traces that share a record number and a source position. There is at least one.
#[derive(Clone, Debug, PartialEq)]
pub struct Shot {
    /// The number of the field record.
    pub record: i32,
    /// Where it was fired.
    pub source: Position,
    runs: Vec<Range<usize>>,
}

impl Shot {
    /// The indices of its traces in the file.
    pub fn traces(&self) -> impl Iterator<Item = usize> {
        self.runs.iter().cloned().flatten()
    }

    /// The number of its traces.
    #[expect(clippy::len_without_is_empty, reason = "a shot is never empty")]
    pub fn len(&self) -> usize {
        self.runs.iter().map(Range::len).sum()
    }
}

impl Reader {
    /// The shots in the order of their first traces, from one pass over the headers. The file may be sorted
    /// in any way.
    pub fn shots(&self) -> io::Result<Vec<Shot>> {
        let mut shots = IndexMap::new();
        for trace in 0..self.traces() {
            let TraceHeader { record, source, .. } = self.header(trace)?;
            let key = (record, [source.x, source.y, source.elevation].map(f64::to_bits));
            let runs = &mut shots.entry(key).or_insert(Shot { record, source, runs: Vec::new() }).runs;
            match runs.last_mut() {
                Some(run) if run.end == trace => run.end += 1,
                _ => runs.push(trace..trace + 1),
            }
        }
        Ok(shots.into_values().collect())
    }
}
