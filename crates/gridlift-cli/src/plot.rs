//! `gridlift plot`.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use clap::Args;
use gridlift::ndarray::ArrayD;
use gridlift_files::{Format, write_whole};
use gridlift_plot::{Axis, Curves, Image, Palette, write_gif};
use gridlift_segy::Sampling;

use crate::Result;
use crate::data::{Data, Placement, Store, finite, positive};
use crate::options::one_of;
use crate::slice::{Pick, Slice};

/// The entries of one picture are held in memory: 2 GiB of them at most.
const MOST_ENTRIES: usize = 1 << 28;
/// Waves are far louder near their source than anywhere else.
const WAVE_PERCENTILE: f64 = 99.0;

#[derive(Args)]
pub struct Arguments {
    /// A .npy, SEG-Y or Seismic Unix file.
    file: PathBuf,
    /// A .png, or a .gif with a frame for each index of the first axis [default: FILE.png].
    picture: Option<PathBuf>,
    /// The picture, given as an option.
    #[arg(short, long, conflicts_with = "picture", value_name = "PICTURE")]
    out: Option<PathBuf>,
    /// The part to draw, as in NumPy: `40,:,10:200` [default: the middle of any axes too many].
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true, value_name = "PART,..")]
    slice: Vec<Pick>,
    /// Draws one shot's traces, counting the file's shots from 1.
    #[arg(long, value_name = "N")]
    shot: Option<usize>,
    /// Exchanges the picture's axes. Otherwise an array's first axis, or a trace, points down.
    #[arg(long)]
    transpose: bool,
    #[command(flatten)]
    placement: Placement,
    /// The names of the file's axes, with their units.
    #[arg(long, value_delimiter = ',', value_name = "TEXT,..")]
    labels: Vec<String>,
    /// The name of the values, with their unit.
    #[arg(long, value_name = "TEXT")]
    quantity: Option<String>,
    /// The line above the picture [default: the file's name].
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The colours [default: grey for traces in time, seismic for values of both signs, or viridis].
    #[arg(long, value_parser = one_of(Palette::ALL, Palette::name))]
    palette: Option<Palette>,
    /// The share of the values that the colours span [default: 99 for traces in time and for a GIF, or 100].
    #[arg(long, value_parser = percentage, value_name = "PERCENT")]
    clip: Option<f64>,
    /// The values at the ends of the colour bar.
    #[arg(long, value_parser = range, allow_hyphen_values = true, conflicts_with = "clip", value_name = "LOW,HIGH")]
    range: Option<(f64, f64)>,
    /// Draws a curve on a logarithmic axis.
    #[arg(long)]
    log: bool,
    /// The most frames in a GIF, which are spread evenly.
    #[arg(long, default_value = "100", value_parser = clap::value_parser!(u16).range(1..))]
    frames: u16,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    positive(text).ok().filter(|&percent| percent <= 100.0).ok_or("write a number above 0, up to 100")
}

fn range(text: &str) -> Result<(f64, f64), &'static str> {
    let ends = text.split_once(',').and_then(|(low, high)| finite(low).ok().zip(finite(high).ok()));
    ends.filter(|(low, high)| low < high).ok_or("write two numbers, the lower first, such as -1,1")
}

pub fn plot(arguments: &Arguments) -> Result<()> {
    let picture = arguments.picture.clone().or(arguments.out.clone());
    let picture = picture.unwrap_or_else(|| arguments.file.with_extension("png"));
    let is_gif = match Format::of(&picture) {
        Some(format @ (Format::Png | Format::Gif)) => format == Format::Gif,
        _ => {
            return Err(format!(
                "the picture's name must end in .png or .gif, unlike `{}`",
                picture.display()
            )
            .into());
        }
    };
    let data = open(arguments)?;
    let mut slice = Slice::new(&arguments.slice, &data.shape)?;
    if is_gif {
        slice.reduce(3, 2)
    } else {
        slice.reduce(2, 0)
    }
    if !is_gif && slice.kept.len() == 2 && slice.kept.iter().any(|&axis| slice.part[axis].len() == 1) {
        slice.reduce(1, 0);
    }
    let lens: Vec<_> = slice.kept.iter().map(|&axis| slice.part[axis].len()).collect();
    if lens.len() < if is_gif { 3 } else { 1 } {
        let needs = if is_gif {
            "a GIF needs three axes, the first for its frames"
        } else {
            "a picture needs an axis"
        };
        return Err(format!("{needs}, but the shape to draw is {lens:?}").into());
    } else if lens.iter().rev().take(2).product::<usize>() > MOST_ENTRIES {
        return Err(format!(
            "the shape to draw is {lens:?}, and a picture's limit is {MOST_ENTRIES} entries\n\
             help: choose a part with `--slice` or `--shot`"
        )
        .into());
    } else if arguments.log && lens.len() > 1 {
        return Err(format!("`--log` is for a curve, but the shape to draw is {lens:?}").into());
    }
    let mut plot = Plot { arguments, data, slice, is_gif };
    Ok(write_whole(&picture, |file| match lens.len() {
        1 => plot.curve()?.write_png(file),
        2 => plot.image()?.write_png(file),
        _ => plot.animate(file),
    })?)
}

fn open(arguments: &Arguments) -> Result<Data> {
    let mut data = Data::open(&arguments.file)?;
    arguments.shot.map(|shot| data.keep_shot(shot)).transpose()?;
    data.arrange()?;
    data.place(&arguments.placement)?;
    let labels = &arguments.labels;
    if !labels.is_empty() && labels.len() != data.shape.len() {
        return Err(
            format!("`--labels` has {} names, but the shape is {:?}", labels.len(), data.shape).into()
        );
    }
    data.axes.iter_mut().zip(labels).for_each(|(axis, label)| axis.label = label.trim().into());
    Ok(data)
}

struct Plot<'a> {
    arguments: &'a Arguments,
    data: Data,
    slice: Slice,
    is_gif: bool,
}

impl Plot<'_> {
    /// The slice's values and axes, without those that are not drawn.
    fn read(&mut self) -> io::Result<(ArrayD<f64>, Vec<Axis>)> {
        let Slice { part, kept } = &self.slice;
        let shape: Vec<_> = kept.iter().map(|&axis| part[axis].len()).collect();
        let values = self.data.read(part)?.into_shape_with_order(shape).map_err(io::Error::other)?;
        let axis = |&index: &usize| {
            let axis = &self.data.axes[index];
            Axis { first: axis.at(part[index].start), ..axis.clone() }
        };
        Ok((values, kept.iter().map(axis).collect()))
    }

    /// Says where the slice is, unless a still picture has a title of the user's.
    fn title(&self) -> String {
        let Arguments { file, title, shot, .. } = self.arguments;
        let name = file.file_name().unwrap_or_default().display().to_string();
        if let Some(title) = title.clone().filter(|_| !self.is_gif) {
            return title;
        }
        let fixed = (0..self.data.shape.len())
            .filter(|axis| !self.slice.kept.contains(axis) && self.data.shape[*axis] > 1);
        let places = fixed.map(|index| {
            let axis = &self.data.axes[index];
            format!("{} = {}", axis.label, axis.at(self.slice.part[index].start) as f32)
        });
        let parts =
            [title.clone().unwrap_or(name)].into_iter().chain(shot.map(|shot| format!("shot {shot}")));
        parts.chain(places).collect::<Vec<_>>().join(", ")
    }

    fn quantity(&self) -> &str {
        self.arguments.quantity.as_deref().unwrap_or("Value")
    }

    fn curve(&mut self) -> io::Result<Curves> {
        let (values, axes) = self.read()?;
        let points = values.into_iter().enumerate().map(|(index, value)| (axes[0].at(index), value));
        let curves = Curves::new(&axes[0].label, self.quantity()).title(&self.title()).line("", points);
        Ok(if self.arguments.log { curves.logarithmic() } else { curves })
    }

    fn image(&mut self) -> io::Result<Image<'static, f64>> {
        let Arguments { transpose, palette, clip, range, .. } = *self.arguments;
        let (values, mut axes) = self.read()?;
        let mut values = values.into_dimensionality().map_err(io::Error::other)?;
        let (has_traces, is_in_time) = match &self.data.store {
            Store::Traces(file, _) => (true, !matches!(file.sampling(), Some(Sampling::Depth(_)))),
            Store::Npy(_) => (false, false),
        };
        if transpose != has_traces {
            values.swap_axes(0, 1);
            axes.reverse();
        }
        let [down, across] = <[Axis; 2]>::try_from(axes).expect("an image has two axes");
        let unit = |axis: &Axis| axis.label.rsplit_once('(').map(|(_, unit)| unit.to_owned());
        // Bare indices may count unlike things, such as steps and receivers.
        let is_oblong = values.nrows() > 4 * values.ncols() || values.ncols() > 4 * values.nrows();
        let is_to_scale = unit(&down) == unit(&across) && !(down.is_whole && is_oblong);

        let mut image = Image::new(values, down, across).title(&self.title()).quantity(self.quantity());
        image = palette.or(is_in_time.then_some(Palette::Grey)).into_iter().fold(image, Image::palette);
        image = clip
            .or((is_in_time || self.is_gif).then_some(WAVE_PERCENTILE))
            .into_iter()
            .fold(image, Image::clip);
        image = range.into_iter().fold(image, |image, (low, high)| image.range(low, high));
        Ok(if is_to_scale { image.to_scale() } else { image })
    }

    fn animate(&mut self, to: &File) -> io::Result<()> {
        let axis = self.slice.kept.remove(0);
        let levels = self.slice.part[axis].clone();
        let step = levels.len().div_ceil(self.arguments.frames.into());
        let frame = |index| {
            let level = levels.start + index * step;
            self.slice.part[axis] = level..level + 1;
            self.image()
        };
        write_gif(levels.len().div_ceil(step), frame, to)
    }
}
