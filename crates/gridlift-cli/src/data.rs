//! A `.npy`, SEG-Y or Seismic Unix file as one array, of which any part can be read.

use std::io;
use std::ops::Range;
use std::path::Path;

use clap::Args;
use gridlift::Real;
use gridlift::ndarray::{ArrayD, s};
use gridlift_files::Format;
use gridlift_files::npy::Npy;
use gridlift_plot::Axis;
use gridlift_segy::{Reader, Sampling, TraceHeader};

use crate::Result;

/// How many entries are held at a time, where not all are needed at once.
const BLOCK: usize = 1 << 22;

/// Where the entries of a file are.
#[derive(Args)]
pub struct Placement {
    /// The distance between entries. One number serves all axes.
    #[arg(long, value_delimiter = ',', value_parser = positive, value_name = "H,..")]
    pub spacing: Vec<f64>,
    /// The position of the first entry.
    #[arg(long, value_delimiter = ',', value_parser = finite, allow_hyphen_values = true, value_name = "X,..")]
    pub origin: Vec<f64>,
}

pub fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("write a number")
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    finite(text).ok().filter(|&number| number > 0.0).ok_or("write a number above zero")
}

pub enum Store {
    Npy(Box<Npy>),
    /// With the traces that make up the array, if not all do.
    Traces(Box<Reader>, Option<Vec<usize>>),
}

pub struct Data {
    pub store: Store,
    pub shape: Vec<usize>,
    pub axes: Vec<Axis>,
}

impl Data {
    /// Traces are the rows of a 2-D array. A name of no known format is taken for SEG-Y.
    pub fn open(path: &Path) -> Result<Self> {
        match Format::of(path) {
            Some(Format::Npy) => {
                let file = Npy::open(path)?;
                let axes = (0..file.shape.len()).map(|axis| Axis::index(&format!("Axis {axis}"))).collect();
                Ok(Self { shape: file.shape.clone(), axes, store: Store::Npy(Box::new(file)) })
            }
            None | Some(Format::Segy | Format::SeismicUnix) => {
                let file = Reader::open(path)?;
                let start = file.header(0)?.start;
                let along = match file.sampling() {
                    Some(Sampling::Time(seconds)) => Axis::new("Time (s)", start, seconds),
                    Some(Sampling::Depth(metres)) => Axis::new("Depth (m)", start, metres),
                    None => Axis::index("Sample"),
                };
                let (shape, axes) = (vec![file.traces(), file.samples()], vec![counted_traces(), along]);
                Ok(Self { shape, axes, store: Store::Traces(Box::new(file), None) })
            }
            Some(_) => {
                Err(format!("cannot read `{}`: give a .npy, .sgy, .segy or .su file", path.display()).into())
            }
        }
    }

    /// Keeps the traces of one shot, counting from 1.
    pub fn keep_shot(&mut self, number: usize) -> Result<()> {
        let Store::Traces(file, kept) = &mut self.store else {
            return Err("a .npy file has no shots".into());
        };
        let shots = file.shots()?;
        let shot = shots.get(number.wrapping_sub(1));
        let shot = shot.ok_or_else(|| format!("the file has shots 1 to {}, not {number}", shots.len()))?;
        (*kept, self.shape[0]) = (Some(shot.traces().collect()), shot.len());
        Ok(())
    }

    /// Takes the places of traces from their headers, and gives a cube its three axes.
    pub fn arrange(&mut self) -> io::Result<()> {
        let Store::Traces(file, kept) = &self.store else { return Ok(()) };
        let header = |row: usize| file.header(kept.as_ref().map_or(row, |kept| kept[row]));
        if let (None, Some([lines, along])) = (kept, file.cube()?) {
            let axes = [ruler(lines, |line| header(line * along))?, ruler(along, header)?];
            self.shape.splice(..1, [lines, along]);
            self.axes.splice(..1, axes);
        } else {
            self.axes[0] = ruler(self.shape[0], header)?;
        }
        Ok(())
    }

    /// Lets the options override what the file says.
    pub fn place(&mut self, Placement { spacing, origin }: &Placement) -> Result<()> {
        let (spacing, origin) = (self.per_axis("--spacing", spacing)?, self.per_axis("--origin", origin)?);
        for (axis, step) in self.axes.iter_mut().zip(spacing) {
            *axis = Axis::new(&axis.label, if axis.is_whole { 0.0 } else { axis.first }, step);
        }
        for (axis, first) in self.axes.iter_mut().zip(origin) {
            *axis = Axis::new(&axis.label, first, axis.step);
        }
        Ok(())
    }

    /// An option's value for each axis, or for none.
    fn per_axis(&self, option: &str, given: &[f64]) -> Result<Vec<f64>> {
        match given {
            &[all] => Ok(vec![all; self.shape.len()]),
            _ if given.is_empty() || given.len() == self.shape.len() => Ok(given.into()),
            _ => {
                Err(format!("`{option}` has {} numbers, but the shape is {:?}", given.len(), self.shape)
                    .into())
            }
        }
    }

    /// Whether its entries are stored in more than 32 bits.
    pub fn is_wide(&self) -> bool {
        match &self.store {
            Store::Npy(file) => file.entry_bytes() > 4,
            Store::Traces(file, _) => file.details().format.bytes() > 4,
        }
    }

    /// All of each axis.
    pub fn whole(&self) -> Vec<Range<usize>> {
        self.shape.iter().map(|&len| 0..len).collect()
    }

    /// Parts that follow each other along one axis, and are each small unless one index of it is not.
    pub fn blocks(&self, axis: usize) -> impl Iterator<Item = Vec<Range<usize>>> + use<> {
        let (whole, entries) = (self.whole(), self.shape.iter().product::<usize>());
        let len = self.shape.get(axis).copied().unwrap_or(1);
        let step = (BLOCK / (entries / len.max(1)).max(1)).max(1);
        (0..if entries == 0 { 0 } else { len }).step_by(step).map(move |first| {
            let mut part = whole.clone();
            part.iter_mut().skip(axis).take(1).for_each(|range| *range = first..len.min(first + step));
            part
        })
    }

    /// The entries in one range of each axis.
    pub fn read<T: Real>(&mut self, part: &[Range<usize>]) -> io::Result<ArrayD<T>> {
        let (file, kept) = match &mut self.store {
            Store::Npy(file) => return file.read_part(part),
            Store::Traces(file, kept) => (file, kept),
        };
        let (lines, along, samples) = match part {
            [lines, along, samples] => (lines.clone(), along, samples),
            _ => (0..1, &part[0], &part[1]),
        };
        let (shape, mut entries) = (part.iter().map(Range::len).collect::<Vec<_>>(), Vec::new());
        let too_large = |_| io::Error::other(format!("the shape {shape:?} does not fit in memory"));
        entries.try_reserve_exact(shape.iter().product()).map_err(too_large)?;
        for row in lines.flat_map(|line| along.clone().map(move |index| (line, index))) {
            let row = row.0 * self.shape[1] + row.1;
            let trace = file.read_as::<T>([kept.as_ref().map_or(row, |kept| kept[row])])?;
            entries.extend(trace.slice(s![0, samples.clone()]));
        }
        ArrayD::from_shape_vec(shape, entries).map_err(io::Error::other)
    }
}

fn counted_traces() -> Axis {
    Axis { first: 1.0, ..Axis::index("Trace") }
}

/// An axis for a row of traces: the first thing in their headers that grows evenly along it.
fn ruler(len: usize, header: impl Fn(usize) -> io::Result<TraceHeader>) -> io::Result<Axis> {
    if len < 2 {
        return Ok(counted_traces());
    }
    // Each with a value that must stay the same, lest a slanting line be measured along x alone.
    let measures = |it: TraceHeader| {
        let lengths =
            if it.geographic { [0.0; 4] } else { [it.receiver.x, it.receiver.y, it.cdp_x, it.cdp_y] };
        let [x, y, cdp_x, cdp_y] = lengths;
        [(x, y), (y, x), (cdp_x, cdp_y), (cdp_y, cdp_x), (it.inline.into(), 0.0), (it.crossline.into(), 0.0)]
    };
    let labels = ["x (m)", "y (m)", "x (m)", "y (m)", "Inline", "Crossline"];
    let (first, last) = (measures(header(0)?), measures(header(len - 1)?));
    let axis = |i: usize| {
        let step = (last[i].0 - first[i].0) / (len - 1) as f64;
        (i, Axis { is_whole: i >= 4, ..Axis::new(labels[i], first[i].0, step) })
    };
    let mut even: Vec<_> = (0..labels.len()).map(axis).filter(|(_, axis)| axis.step != 0.0).collect();
    for index in 0..len {
        if even.is_empty() {
            break;
        }
        let here = measures(header(index)?);
        even.retain(|(i, axis)| {
            f64::hypot(here[*i].0 - axis.at(index), here[*i].1 - first[*i].1) < 0.1 * axis.step.abs()
        });
    }
    Ok(even.into_iter().next().map_or_else(counted_traces, |(_, axis)| axis))
}
