//! Draws lines through points.

use std::io::{self, Write};

use plotters::prelude::*;

use crate::canvas::{ABOVE, Area, BELOW, Canvas, Drawn, LABEL_FONT, LEFT, TICK_FONT, chart, printable};
use crate::colours::extremes;
use crate::ticks::{Numbers, Ticks, drawable};

const FRAME: [usize; 2] = [460, 760];
const RIGHT: usize = 36;
/// Up to this many points are each marked with a dot.
const MOST_DOTS: usize = 100;

/// A picture of lines, such as a misfit's history. Points that cannot be drawn leave gaps.
pub struct Curves {
    across: String,
    up: String,
    title: String,
    is_logarithmic: bool,
    lines: Vec<(String, Vec<(f64, f64)>)>,
}

impl Curves {
    /// A picture with these labels on its axes, and no lines yet.
    pub fn new(across: &str, up: &str) -> Self {
        Self {
            across: across.into(),
            up: up.into(),
            title: String::new(),
            is_logarithmic: false,
            lines: Vec::new(),
        }
    }

    /// Sets the line above the picture.
    pub fn title(self, title: &str) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Makes the upward axis logarithmic.
    pub fn logarithmic(self) -> Self {
        Self { is_logarithmic: true, ..self }
    }

    /// Adds a line, which is in the legend unless its name is empty.
    pub fn line(mut self, name: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        self.lines.push((name.into(), points.into_iter().collect()));
        self
    }

    /// Writes the picture.
    pub fn write_png(&self, to: impl Write) -> io::Result<()> {
        let mut canvas = Canvas::white(LEFT + FRAME[1] + RIGHT, ABOVE + FRAME[0] + BELOW);
        canvas.draw(&self.title, FRAME[1], |area| self.draw(area))?;
        canvas.write_png(to)
    }

    fn draw(&self, area: &Area<'_>) -> Drawn {
        let height = |y: f64| if self.is_logarithmic { y.log10() } else { y };
        let all = || self.lines.iter().flat_map(|(_, points)| points);
        let padded = |(low, high): (f64, f64)| {
            let range = if low <= high { drawable(low, high) } else { 0.0..1.0 };
            let margin = 0.03 * (range.end - range.start);
            range.start - margin..range.end + margin
        };
        let (across, up) =
            (padded(extremes(all().map(|p| p.0))), padded(extremes(all().map(|p| height(p.1)))));
        // Iterations are counted in whole numbers.
        let across_numbers =
            if all().all(|(x, _)| x.fract() == 0.0) { Numbers::Whole } else { Numbers::Real };
        let up_numbers = if self.is_logarithmic { Numbers::Logarithms } else { Numbers::Real };
        let mut chart = chart(area)
            .margin_right(RIGHT as u32)
            .build_cartesian_2d(Ticks(across.clone(), across_numbers), Ticks(up.clone(), up_numbers))?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .light_line_style(TRANSPARENT)
            .bold_line_style(BLACK.mix(0.1))
            .x_desc(printable(&self.across))
            .y_desc(printable(&self.up))
            .label_style(TICK_FONT)
            .axis_desc_style(LABEL_FONT)
            .draw()?;

        for ((name, points), colour) in self.lines.iter().zip(colorous::CATEGORY10.iter().cycle()) {
            let colour = RGBColor(colour.r, colour.g, colour.b);
            let points: Vec<_> = points.iter().map(|&(x, y)| (x, height(y))).collect();
            let is_gap = |(x, y): &(f64, f64)| !(across.contains(x) && up.contains(y));
            let is_sparse = points.len() <= MOST_DOTS;
            let stroke = colour.stroke_width(if is_sparse { 2 } else { 1 });
            let pieces = points.split(is_gap).flat_map(|run| run.windows(2));
            let series = chart.draw_series(pieces.map(|ends| PathElement::new(ends, stroke)))?;
            if !name.is_empty() {
                let sample = move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2));
                series.label(printable(name)).legend(sample);
            }
            let dots = points.iter().filter(|point| is_sparse && !is_gap(point));
            chart.draw_series(dots.map(|&point| Circle::new(point, 3, colour.filled())))?;
        }
        if self.lines.iter().any(|(name, _)| !name.is_empty()) {
            let mut legend = chart.configure_series_labels();
            legend.position(SeriesLabelPosition::UpperRight).label_font(TICK_FONT);
            legend.background_style(WHITE.mix(0.85)).border_style(BLACK.mix(0.3)).draw()?;
        }
        Ok(())
    }
}
