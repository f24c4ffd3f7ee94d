//! Writes pictures as the frames of a GIF.

use std::io::{self, Write};

use num_traits::AsPrimitive;
use rustc_hash::FxHashMap;

use crate::Image;
use crate::colours::{NONFINITE, Scale};
use crate::image::SAMPLE;

/// Frames are smaller than still pictures by this factor.
const SHRINK: f64 = 1.4;
const HUNDREDTHS_OF_A_SECOND: u16 = 6;

/// Writes a looping GIF of frames of one shape, on one colour scale.
///
/// It holds one frame at a time, and asks for each twice: first to fit the scale, then to draw it.
pub fn write_gif<'a, T: AsPrimitive<f64>>(
    frames: usize,
    mut frame: impl FnMut(usize) -> io::Result<Image<'a, T>>,
    to: impl Write,
) -> io::Result<()> {
    let (mut sample, mut wishes) = (Vec::new(), None);
    for index in 0..frames {
        let image = frame(index)?;
        sample.extend(image.sample(SAMPLE / frames + 1));
        wishes = Some(image.wishes);
    }
    let scale =
        Scale::fitted(sample, &wishes.ok_or_else(|| io::Error::other("there are no frames to draw"))?);

    // One table for all frames, so that nothing flickers. The greys are for the lettering.
    let colours = (0..=222).map(|level| scale.palette.at(f64::from(level) / 222.0));
    let table: Vec<_> =
        colours.chain((0..32).map(|level| [(level * 255 / 31) as u8; 3])).chain([NONFINITE]).collect();
    let mut known = FxHashMap::default();
    let mut nearest = |colour: [u8; 3]| {
        let distance =
            |other: [u8; 3]| (0..3).map(|i| u32::from(colour[i].abs_diff(other[i])).pow(2)).sum::<u32>();
        let search = || (0..=u8::MAX).min_by_key(|&index| distance(table[usize::from(index)])).unwrap_or(0);
        *known.entry(colour).or_insert_with(search)
    };

    let mut canvas = frame(0)?.render(&scale, SHRINK)?;
    let (width, height) = (canvas.width as u16, canvas.height as u16);
    let to = io::BufWriter::new(to);
    let mut encoder = gif::Encoder::new(to, width, height, table.as_flattened()).map_err(io::Error::other)?;
    encoder.set_repeat(gif::Repeat::Infinite).map_err(io::Error::other)?;
    for index in 0..frames {
        if index > 0 {
            canvas = frame(index)?.render(&scale, SHRINK)?;
        }
        if (canvas.width, canvas.height) != (width.into(), height.into()) {
            return Err(io::Error::other(format!("frame {index} has another shape than the first")));
        }
        let runs = canvas.pixels.chunk_by(|a, b| a == b);
        let indices: Vec<_> = runs.flat_map(|run| std::iter::repeat_n(nearest(run[0]), run.len())).collect();
        let frame = gif::Frame::from_indexed_pixels(width, height, indices, None);
        encoder
            .write_frame(&gif::Frame { delay: HUNDREDTHS_OF_A_SECOND, ..frame })
            .map_err(io::Error::other)?;
    }
    encoder.into_inner().map_err(io::Error::other)?.flush()
}
