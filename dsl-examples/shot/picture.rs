//! Draws a shot's results as PNG files.

use std::io::{self, Write};

use colorous::{Color, GREYS, RED_BLUE};
use gridlift::ndarray::{Array2, ArrayRef2};

use crate::model::Model;

/// The longer side of a snapshot, and both sides of the gather, in pixels.
const SIDE: usize = 800;
const GUTTER: usize = 8;

/// Four snapshots in reading order, in red and blue over the model in grey.
pub fn wavefield(model: &Model, snapshots: &[Array2<f32>], to: impl Write) -> io::Result<()> {
    let (rows, columns) = model.velocity.dim();
    let panel = [rows, columns].map(|len| (len * SIDE).div_ceil(rows.max(columns)));
    let (slowest, fastest) = model.range();
    let velocity = resample(&model.velocity, panel);
    let waves: Vec<_> = snapshots.iter().map(|snapshot| normalise(resample(snapshot, panel))).collect();

    let [down, across] = panel.map(|len| len + GUTTER);
    write_png([2 * down - GUTTER, 2 * across - GUTTER], to, |[y, x]| {
        let at = [y % down, x % across];
        let Some(v) = velocity.get(at) else { return [255; 3] };
        let rock = GREYS.eval_continuous(0.1 + 0.5 * (v - slowest) / (fastest - slowest).max(1.0));
        let wave = waves[y / down * 2 + x / across][at];
        blend(rock, RED_BLUE.eval_continuous(0.5 - 0.4 * wave.signum()), wave.abs())
    })
}

/// Receivers across and time downwards. A gain that grows with time makes up for spreading.
pub fn gather(traces: &ArrayRef2<f32>, to: impl Write) -> io::Result<()> {
    let mut gained = resample(traces, [SIDE; 2]);
    gained.indexed_iter_mut().for_each(|((time, _), value)| *value *= time as f64);
    let gained = normalise(gained);
    write_png([SIDE; 2], to, |at| GREYS.eval_continuous(0.5 + 0.5 * gained[at]).into_array())
}

/// Bilinear interpolation to another shape.
fn resample(values: &ArrayRef2<f32>, shape: [usize; 2]) -> Array2<f64> {
    let neighbours = |pixel: usize, axis: usize| {
        let last = values.shape()[axis] - 1;
        let at = (pixel * last) as f64 / (shape[axis] - 1).max(1) as f64;
        [(at as usize, 1.0 - at.fract()), (last.min(at as usize + 1), at.fract())]
    };
    Array2::from_shape_fn(shape, |(y, x)| {
        let along = |row| neighbours(x, 1).map(|(column, w)| w * f64::from(values[[row, column]]));
        neighbours(y, 0).iter().map(|&(row, w)| w * along(row).iter().sum::<f64>()).sum()
    })
}

/// Scales to -1..=1, clipping the loudest 2% so that the direct wave does not hide the echoes.
fn normalise(values: Array2<f64>) -> Array2<f64> {
    let mut sizes: Vec<_> = values.iter().map(|value| value.abs()).collect();
    let loudest = sizes.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let clip = sizes.select_nth_unstable_by(values.len() * 98 / 100, f64::total_cmp).1.max(0.05 * loudest);
    values.mapv_into(|value| (value / clip).clamp(-1.0, 1.0))
}

fn blend(under: Color, over: Color, opacity: f64) -> [u8; 3] {
    let (under, over) = (under.into_array().map(f64::from), over.into_array().map(f64::from));
    std::array::from_fn(|i| (under[i] + opacity * (over[i] - under[i])) as u8)
}

fn write_png(shape: [usize; 2], to: impl Write, colour: impl Fn([usize; 2]) -> [u8; 3]) -> io::Result<()> {
    let [height, width] = shape;
    let pixels: Vec<_> = (0..height * width).flat_map(|i| colour([i / width, i % width])).collect();
    let mut encoder = png::Encoder::new(to, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    Ok(writer.finish()?)
}
