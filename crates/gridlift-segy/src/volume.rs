//! Sections and cubes: one trace for each place on a regular grid.

use std::io::{self, Write};

use ndarray::{ArrayViewD, Dimension};

use crate::{Layout, Position, Reader, Sampling, Sorting, TraceHeader, Writer, invalid};

impl TraceHeader {
    /// The header of the trace at `node` of a section of shape (x, samples) or a cube of shape
    /// (x, y, samples). `place` is its x and y, and `start` is the time or depth of its first sample.
    ///
    /// A cube's inlines are numbered from 1 along x, and its crosslines along y. A section is inline 1.
    pub fn on_grid(shape: &[usize], node: &[usize], [x, y]: [f64; 2], start: f64) -> Self {
        let index = node.iter().zip(shape).fold(0, |index, (at, len)| index * len + at);
        let [inline, crossline] = if let &[i, j] = node { [i, j] } else { [0, index] }.map(|i| i as i32 + 1);
        // Programs differ in which pair of coordinates they look at.
        let place = Position { x, y, elevation: 0.0 };
        let (source, receiver, cdp) = (place, place, index as i32 + 1);
        Self { source, receiver, cdp, cdp_x: x, cdp_y: y, inline, crossline, start, ..Self::default() }
    }
}

/// Writes a SEG-Y depth section with axes x, z, or a cube with axes x, y, z. `spacing` and `origin` are in
/// metres, in the same order.
pub fn write_volume(
    to: impl Write,
    values: ArrayViewD<'_, f32>,
    spacing: &[f64],
    origin: &[f64],
    description: &str,
) -> io::Result<()> {
    let shape = values.shape();
    if !matches!(shape.len(), 2 | 3) || spacing.len() != shape.len() || origin.len() != shape.len() {
        return Err(invalid(format!(
            "a volume has two or three axes, each with a spacing and an origin, \
             not {shape:?}, {spacing:?} and {origin:?}"
        )));
    }
    let depth = shape.len() - 1;
    let (samples, sampling, description) =
        (shape[depth], Sampling::Depth(spacing[depth]), description.into());
    let layout = Layout { samples, sampling, sorting: Sorting::Stacked, traces_per_ensemble: 1, description };
    let mut writer = Writer::new(to, &layout)?;
    for (node, trace) in ndarray::indices(&shape[..depth]).into_iter().zip(values.rows()) {
        let node = node.slice();
        let place =
            [0, 1].map(|axis| node.get(axis).map_or(0.0, |&i| origin[axis] + i as f64 * spacing[axis]));
        writer.write(&TraceHeader::on_grid(shape, node, place, origin[depth]), trace)?;
    }
    writer.finish().map(drop)
}

impl Reader {
    /// The number of lines and of traces in each, if the traces fill a grid of inlines and crosslines of at
    /// least two by two. The lines are those that the file is sorted by.
    pub fn cube(&self) -> io::Result<Option<[usize; 2]>> {
        if self.traces() < 4 {
            return Ok(None);
        }
        let is_by_inline = self.header(0)?.inline == self.header(1)?.inline;
        let place = |trace| {
            let TraceHeader { inline, crossline, .. } = self.header(trace)?;
            io::Result::Ok(if is_by_inline { (inline, crossline) } else { (crossline, inline) })
        };
        let (mut first_line, mut previous) = (vec![place(0)?.1], place(0)?);
        for trace in 1..self.traces() {
            let here @ (line, along) = place(trace)?;
            let index = trace % first_line.len();
            if trace == first_line.len() && line == previous.0 && along != previous.1 {
                first_line.push(along);
            } else if along != first_line[index] || (line == previous.0) == (index == 0) {
                return Ok(None);
            }
            previous = here;
        }
        let shape = [self.traces() / first_line.len(), first_line.len()];
        Ok((shape[0] > 1 && shape[1] > 1 && shape[0] * shape[1] == self.traces()).then_some(shape))
    }
}
