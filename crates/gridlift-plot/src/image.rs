//! Draws a 2-D array in colour, with axes and a colour bar.

use std::io::{self, Write};
use std::ops::Range;

use ndarray::{ArrayView2, CowArray, Ix2};
use num_traits::AsPrimitive;
use plotters::coord::ranged1d::ValueFormatter;
use plotters::prelude::*;

use crate::axis::Axis;
use crate::canvas::{ABOVE, Area, BELOW, Canvas, Drawn, LABEL_FONT, LEFT, RIM, TICK_FONT, chart, printable};
use crate::colours::{Palette, Scale, Wishes, extremes};
use crate::resample::resample;
use crate::ticks::{Numbers, Ticks};

/// The largest frame, as rows and columns of pixels.
const FRAME: [usize; 2] = [640, 960];
/// A frame is stretched rather than made thinner than this.
const THINNEST: usize = 120;
const BAR_GAP: usize = 24;
const BAR_WIDTH: usize = 18;
const RIGHT: usize = 104;
/// How many values are enough to find a percentile.
pub(crate) const SAMPLE: usize = 1 << 19;

/// A picture of an array whose first axis points down. NaN and infinity are magenta.
pub struct Image<'a, T = f32> {
    values: CowArray<'a, T, Ix2>,
    background: Option<ArrayView2<'a, T>>,
    axes: [Axis; 2],
    title: String,
    quantity: String,
    is_to_scale: bool,
    pub(crate) wishes: Wishes,
}

impl<'a, T: AsPrimitive<f64>> Image<'a, T> {
    /// Takes a view, or an array to keep.
    pub fn new(values: impl Into<CowArray<'a, T, Ix2>>, down: Axis, across: Axis) -> Self {
        let (values, title, quantity, wishes) =
            (values.into(), String::new(), String::new(), Wishes::default());
        Self { values, background: None, axes: [down, across], title, quantity, is_to_scale: false, wishes }
    }

    /// Sets the line above the picture.
    pub fn title(self, title: &str) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Labels the colour bar.
    pub fn quantity(self, label: &str) -> Self {
        Self { quantity: label.into(), ..self }
    }

    /// Sets the colours: by default `Seismic` for values of both signs, and `Viridis` for others.
    pub fn palette(mut self, palette: Palette) -> Self {
        self.wishes.palette = Some(palette);
        self
    }

    /// Spreads the colours over this percentage of the values, so that a few loud ones do not hide the rest.
    pub fn clip(mut self, percentile: f64) -> Self {
        self.wishes.percentile = Some(percentile);
        self
    }

    /// Sets the values at the ends of the colour bar.
    pub fn range(mut self, low: f64, high: f64) -> Self {
        self.wishes.range = Some(low..high);
        self
    }

    /// Draws a unit equally long on both axes, unless that leaves a sliver.
    pub fn to_scale(self) -> Self {
        Self { is_to_scale: true, ..self }
    }

    /// Lets another array of the same extent show through in grey, where the values are small.
    pub fn over(self, background: ArrayView2<'a, T>) -> Self {
        Self { background: Some(background), ..self }
    }

    /// Writes the picture.
    pub fn write_png(&self, to: impl Write) -> io::Result<()> {
        write_panels(std::slice::from_ref(self), 1, to)
    }

    /// About `count` of the values, and the extremes.
    pub(crate) fn sample(&self, count: usize) -> Vec<f64> {
        let (values, len) = (&self.values, self.values.len());
        let (low, high) = extremes(values.iter().map(|value| value.as_()));
        // Steps of the golden ratio fall in with no pattern of the array's.
        let scattered = |i: usize| ((i as f64 * 0.618_033_988_749_895).fract() * len as f64) as usize;
        let picks = (0..count.min(len)).map(|i| if len <= count { i } else { scattered(i) });
        picks.map(|i| values[[i / values.ncols(), i % values.ncols()]].as_()).chain([low, high]).collect()
    }

    fn frame(&self, largest: [usize; 2]) -> [usize; 2] {
        if !self.is_to_scale {
            return [largest[0], largest[1] * 4 / 5];
        }
        let extent = [0, 1].map(|axis| self.values.shape()[axis] as f64 * self.axes[axis].step.abs());
        let pixels_per_unit = (largest[0] as f64 / extent[0]).min(largest[1] as f64 / extent[1]);
        [0, 1].map(|axis| ((extent[axis] * pixels_per_unit).round() as usize).clamp(THINNEST, largest[axis]))
    }

    /// `shrink` divides the frame's largest size.
    pub(crate) fn render(&self, scale: &Scale, shrink: f64) -> io::Result<Canvas> {
        if self.values.is_empty() {
            return Err(io::Error::other(format!(
                "an array of shape {:?} has nothing to draw",
                self.values.shape()
            )));
        }
        let frame @ [height, width] = self.frame(FRAME.map(|len| (len as f64 / shrink) as usize));
        let bar_left = LEFT + width + BAR_GAP;
        let mut canvas = Canvas::white(bar_left + BAR_WIDTH + RIGHT, ABOVE + height + BELOW);

        let values = resample(self.values.view(), frame);
        let background = self.background.filter(|background| !background.is_empty());
        let background = background.map(|background| resample(background, frame));
        let (low, high) = extremes(background.iter().flatten().copied());
        canvas.fill([ABOVE, LEFT], frame, |[y, x]| {
            let value = values[y * width + x];
            let Some(background) = &background else { return scale.colour(value) };
            // Multiplying leaves the grey where the colour is white.
            let shade = 1.0 - 0.45 * (background[y * width + x] - low) / (high - low).max(f64::MIN_POSITIVE);
            scale.colour(value).map(|channel| (f64::from(channel) * shade) as u8)
        });
        canvas.fill([ABOVE, bar_left], [height, BAR_WIDTH], |[y, _]| {
            scale.palette.at(1.0 - y as f64 / (height - 1) as f64)
        });
        canvas.draw(&self.title, width, |area| {
            let (left, right) = area.split_horizontally((LEFT + width) as u32);
            self.draw_axes(&left, frame)?;
            self.draw_bar(&right, scale.range.clone(), height)?;
            for (left, width) in [(LEFT, width), (bar_left, BAR_WIDTH)] {
                let corners = [(left - 1, ABOVE - 1), (left + width, ABOVE + height)];
                area.draw(&Rectangle::new(corners.map(|(x, y)| (x as i32, y as i32)), BLACK))?;
            }
            Ok(())
        })?;
        Ok(canvas)
    }

    fn draw_axes(&self, area: &Area<'_>, [height, width]: [usize; 2]) -> Drawn {
        let (shape, [down, across]) = (self.values.shape(), &self.axes);
        let Ticks(rows, numbers) = down.ticks(shape[0]);
        chart(area)
            .build_cartesian_2d(across.ticks(shape[1]), Ticks(rows.end..rows.start, numbers))?
            .configure_mesh()
            .disable_mesh()
            .x_labels(1 + width / 80)
            .y_labels(2 + height / 50)
            .x_desc(printable(&across.label))
            .y_desc(printable(&down.label))
            .label_style(TICK_FONT)
            .axis_desc_style(LABEL_FONT)
            .draw()?;
        Ok(())
    }

    fn draw_bar(&self, area: &Area<'_>, range: Range<f64>, height: usize) -> Drawn {
        ChartBuilder::on(area)
            .margin_top(ABOVE as u32)
            .margin_bottom(BELOW as u32)
            .margin_left(BAR_GAP as u32)
            .margin_right(RIM as u32)
            .right_y_label_area_size((RIGHT - RIM) as u32)
            .build_cartesian_2d(0.0..1.0, Ticks(range.clone(), Numbers::Real))?
            .configure_mesh()
            .disable_mesh()
            .y_labels(3 + height / 70)
            .y_label_formatter(&|value| format!(" {}", Ticks(range.clone(), Numbers::Real).format_ext(value)))
            .y_desc(printable(&self.quantity))
            .label_style(TICK_FONT)
            .axis_desc_style(LABEL_FONT)
            .draw()?;
        Ok(())
    }
}

/// Writes one PNG of several pictures, in rows of `columns`. Each has its own colour bar.
pub fn write_panels<T: AsPrimitive<f64>>(
    images: &[Image<'_, T>],
    columns: usize,
    to: impl Write,
) -> io::Result<()> {
    let columns = columns.clamp(1, images.len().max(1));
    let shrink = (columns as f64).sqrt().min(2.0);
    let render =
        |image: &Image<'_, T>| image.render(&Scale::fitted(image.sample(SAMPLE), &image.wishes), shrink);
    let panels = images.iter().map(render).collect::<io::Result<Vec<_>>>()?;
    let (width, height) =
        panels.iter().fold((1, 1), |(w, h), panel| (panel.width.max(w), panel.height.max(h)));
    let mut canvas = Canvas::white(columns * width, panels.len().div_ceil(columns) * height);
    for (index, panel) in panels.iter().enumerate() {
        let corner = [index / columns * height, index % columns * width];
        canvas.fill(corner, [panel.height, panel.width], |[y, x]| panel.pixels[y * panel.width + x]);
    }
    canvas.write_png(to)
}
