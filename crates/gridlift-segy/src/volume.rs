//! Writes sections and cubes: one trace for each place on a regular grid.

use std::io::{self, Write};

use ndarray::{ArrayViewD, Axis};

use crate::{Layout, Position, Sampling, Sorting, TraceHeader, Writer, invalid};

impl<W: Write> Writer<W> {
    /// Writes the traces of a section (x, samples) or a cube (x, y, samples). `spacing` and `origin` are
    /// those of x and y, and `start` is the time or depth of the first sample.
    ///
    /// A cube's inlines are numbered from 1 along x, and its crosslines along y. A section is inline 1.
    pub fn write_grid(
        &mut self,
        values: ArrayViewD<'_, f32>,
        spacing: [f64; 2],
        origin: [f64; 2],
        start: f64,
    ) -> io::Result<()> {
        let across = match *values.shape() {
            [_, _] => 1,
            [_, across, _] => across,
            _ => {
                return Err(invalid(format!(
                    "a section or cube has two or three axes, not {}",
                    values.ndim()
                )));
            }
        };
        values.lanes(Axis(values.ndim() - 1)).into_iter().enumerate().try_for_each(|(index, samples)| {
            let node = [index / across, index % across];
            let [x, y] = [0, 1].map(|axis| origin[axis] + node[axis] as f64 * spacing[axis]);
            let [inline, crossline] =
                if values.ndim() == 2 { [0, index] } else { node }.map(|i| i as i32 + 1);
            // Programs differ in which pair of coordinates they look at.
            let place = Position { x, y, elevation: 0.0 };
            let header = TraceHeader {
                source: place,
                receiver: place,
                cdp: index as i32 + 1,
                cdp_x: x,
                cdp_y: y,
                inline,
                crossline,
                start,
                ..TraceHeader::default()
            };
            self.write(&header, samples)
        })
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
    let (samples, [dx, dy, dz], [x, y, z]) = match (values.shape(), spacing, origin) {
        (&[_, samples], &[dx, dz], &[x, z]) => (samples, [dx, 0.0, dz], [x, 0.0, z]),
        (&[_, _, samples], &[dx, dy, dz], &[x, y, z]) => (samples, [dx, dy, dz], [x, y, z]),
        (shape, ..) => {
            return Err(invalid(format!(
                "a volume has two or three axes, each with a spacing and an origin, not {shape:?}, {spacing:?} and {origin:?}"
            )));
        }
    };
    let (sampling, description) = (Sampling::Depth(dz), description.into());
    let layout = Layout { samples, sampling, sorting: Sorting::Stacked, traces_per_ensemble: 1, description };
    let mut writer = Writer::new(to, &layout)?;
    writer.write_grid(values, [dx, dy], [x, y], z)?;
    writer.finish().map(drop)
}
