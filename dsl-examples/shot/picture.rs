//! Says what a shot's pictures show.

use std::io::{self, Write};

use gridlift::ndarray::{Array2, ArrayRef2};
use gridlift_plot::{Axis, Image, Palette, write_panels};

use crate::model::Model;

/// The loudest values are clipped, so that the direct wave does not hide the echoes.
const PERCENTILE: f64 = 98.0;

fn across(model: &Model) -> Axis {
    Axis::new("x (m)", 0.0, model.spacing)
}

/// The snapshots in reading order, in red and blue over the model in grey.
pub fn wavefield(model: &Model, snapshots: &[(f64, Array2<f32>)], to: impl Write) -> io::Result<()> {
    let panels = snapshots.iter().map(|(seconds, pressure)| {
        Image::new(pressure.view(), Axis::new("Depth (m)", 0.0, model.spacing), across(model))
            .over(model.velocity.view())
            .title(&format!("{seconds:.2} s"))
            .quantity("Pressure")
            .palette(Palette::Seismic)
            .clip(PERCENTILE)
            .to_scale()
    });
    write_panels(&panels.collect::<Vec<_>>(), 2, to)
}

/// Receivers across and time downwards. A gain that grows with time makes up for spreading.
pub fn gather(model: &Model, traces: &ArrayRef2<f32>, dt: f64, to: impl Write) -> io::Result<()> {
    let gained = Array2::from_shape_fn(traces.dim(), |at @ (step, _)| traces[at] * (step as f64 * dt) as f32);
    Image::new(gained, Axis::new("Time (s)", 0.0, dt), across(model))
        .title("Shot gather")
        .quantity("Pressure × time")
        .palette(Palette::Grey)
        .clip(PERCENTILE)
        .write_png(to)
}
