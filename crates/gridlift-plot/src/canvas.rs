//! Pixels to draw on, and the look that all pictures share.

use std::io::{self, Write};
use std::sync::Once;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub(crate) type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
pub(crate) type Drawn = Result<(), Box<dyn std::error::Error + Send + Sync>>;

const FAMILY: &str = "sans-serif";
pub(crate) const TICK_FONT: (&str, u32) = (FAMILY, 15);
pub(crate) const LABEL_FONT: (&str, u32) = (FAMILY, 17);
/// The room around a frame, in pixels.
pub(crate) const ABOVE: usize = 44;
pub(crate) const BELOW: usize = 60;
pub(crate) const LEFT: usize = 100;
/// The part of that room which stays blank.
pub(crate) const RIM: usize = 12;

pub(crate) struct Canvas {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<[u8; 3]>,
}

impl Canvas {
    pub(crate) fn white(width: usize, height: usize) -> Self {
        Self { width, height, pixels: vec![[255; 3]; width * height] }
    }

    /// Colours a rectangle. `corner`, `shape` and the places given to `colour` are as row and column.
    pub(crate) fn fill(
        &mut self,
        corner: [usize; 2],
        shape: [usize; 2],
        colour: impl Fn([usize; 2]) -> [u8; 3],
    ) {
        for (y, row) in self.pixels.chunks_mut(self.width).skip(corner[0]).take(shape[0]).enumerate() {
            row[corner[1]..][..shape[1]]
                .iter_mut()
                .enumerate()
                .for_each(|(x, pixel)| *pixel = colour([y, x]));
        }
    }

    /// Draws a title that is centred on a frame of this width, and whatever `draw` does.
    pub(crate) fn draw(
        &mut self,
        title: &str,
        frame_width: usize,
        draw: impl FnOnce(&Area<'_>) -> Drawn,
    ) -> io::Result<()> {
        static FONT: Once = Once::new();
        FONT.call_once(|| {
            let font = plotters::style::register_font(FAMILY, FontStyle::Normal, dejavu::sans::regular());
            assert!(font.is_ok(), "the built-in font is valid");
        });
        let size = (self.width as u32, self.height as u32);
        let area = BitMapBackend::with_buffer(self.pixels.as_flattened_mut(), size).into_drawing_area();
        let style = TextStyle::from((FAMILY, 21)).pos(Pos::new(HPos::Center, VPos::Center));
        let middle = ((LEFT + frame_width / 2) as i32, ABOVE as i32 / 2);
        area.draw_text(&printable(title), &style, middle).map_err(io::Error::other)?;
        draw(&area).map_err(io::Error::other)
    }

    pub(crate) fn write_png(&self, to: impl Write) -> io::Result<()> {
        let mut encoder = png::Encoder::new(to, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        Ok(writer.finish()?)
    }
}

/// A chart whose frame leaves the usual room above, below and to its left.
pub(crate) fn chart<'a, 'b>(area: &'a Area<'b>) -> ChartBuilder<'a, 'static, BitMapBackend<'b>> {
    let mut chart = ChartBuilder::on(area);
    chart.margin_top(ABOVE as u32).margin_left(RIM as u32).margin_bottom(RIM as u32);
    chart.x_label_area_size((BELOW - RIM) as u32).y_label_area_size((LEFT - RIM) as u32);
    chart
}

/// One line, of no more than could be seen.
pub(crate) fn printable(text: &str) -> String {
    text.chars().take(160).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
