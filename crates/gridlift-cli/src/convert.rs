//! `gridlift convert`.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use clap::Args;
use gridlift::Real;
use gridlift::ndarray::{self, ArrayD};
use gridlift_files::{Format, npy, vti, write_whole};
use gridlift_plot::Axis;
use gridlift_segy::{Dialect, Layout, Sampling, Sorting, TraceHeader, Writer};

use crate::Result;
use crate::data::{Data, Placement, Store, positive};
use crate::options::Precision;

/// SEG-Y needs an interval, and a .npy file has none.
const DEFAULT_SECONDS: f64 = 0.001;

#[derive(Args)]
pub struct Arguments {
    /// A .npy, .sgy, .segy or .su file. An array of traces has its samples along the last axis.
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// A .npy, .sgy, .segy, .su or .vti file.
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// The time between samples [default: the input's, or 0.001].
    #[arg(long, value_parser = positive, value_name = "SECONDS")]
    dt: Option<f64>,
    /// The depth between samples, for a section or a cube.
    #[arg(long, value_parser = positive, value_name = "METRES", conflicts_with = "dt")]
    dz: Option<f64>,
    #[command(flatten)]
    placement: Placement,
    /// Reverses the order of the axes: for samples × traces, as a run records them.
    #[arg(long)]
    transpose: bool,
    /// The type in a .npy or .vti file [default: f32, unless the input's is wider].
    #[arg(long)]
    precision: Option<Precision>,
}

/// The input, as the output is to have it.
struct Conversion<'a> {
    data: Data,
    arguments: &'a Arguments,
}

pub fn convert(arguments: &Arguments) -> Result<()> {
    let Arguments { input, output, .. } = arguments;
    let format = Format::of(output).filter(|format| !matches!(format, Format::Png | Format::Gif));
    let format = format.ok_or_else(|| {
        format!(
            "cannot tell what to write from the name `{}`\n\
             help: end it in .npy, .sgy, .segy, .su or .vti; `gridlift plot` makes pictures",
            output.display()
        )
    })?;
    let mut data = Data::open(input)?;
    if format == Format::Vti {
        data.arrange()?;
    }
    data.place(&arguments.placement)?;
    let is_wide = arguments.precision.map_or(data.is_wide(), |precision| matches!(precision, Precision::F64));
    let mut conversion = Conversion { data, arguments };
    Ok(write_whole(output, |file| match format {
        Format::Segy => conversion.write_traces(Dialect::Segy, file),
        Format::SeismicUnix => conversion.write_traces(Dialect::SeismicUnix, file),
        _ if is_wide => conversion.write_array::<f64>(format, file),
        _ => conversion.write_array::<f32>(format, file),
    })?)
}

impl Conversion<'_> {
    /// Something that the input has for each axis, in the output's order.
    fn ordered<T: Clone>(&self, per_axis: &[T]) -> Vec<T> {
        if self.arguments.transpose { per_axis.iter().rev().cloned().collect() } else { per_axis.into() }
    }

    /// Parts of the input that follow each other in the output.
    fn blocks(&self) -> impl Iterator<Item = Vec<Range<usize>>> + use<> {
        self.data.blocks(if self.arguments.transpose { self.data.shape.len().saturating_sub(1) } else { 0 })
    }

    fn read<T: Real>(&mut self, part: &[Range<usize>]) -> io::Result<ArrayD<T>> {
        let block = self.data.read(part)?;
        Ok(if self.arguments.transpose { block.reversed_axes() } else { block })
    }

    fn sampling(&self) -> Option<Sampling> {
        self.arguments.dt.map(Sampling::Time).or(self.arguments.dz.map(Sampling::Depth))
    }

    fn write_array<T: Real>(&mut self, format: Format, to: &File) -> io::Result<()> {
        let shape = self.ordered(&self.data.shape);
        if format == Format::Npy {
            return npy::write_blocks::<T>(
                &shape,
                self.blocks().map(|part| Ok(self.read(&part)?.into())),
                to,
            );
        }
        vti::check(&shape)?;
        let axes = self.ordered(&self.data.axes);
        let (mut spacing, origin): (Vec<_>, Vec<_>) = axes.iter().map(|axis| (axis.step, axis.first)).unzip();
        if let Some((last, sampling)) = spacing.last_mut().zip(self.sampling()) {
            *last = sampling.interval();
        }
        let name = self.arguments.input.file_stem().unwrap_or_default().to_string_lossy();
        vti::write(&name, self.read::<T>(&self.data.whole())?.view(), &spacing, &origin, to)
    }

    fn write_traces(&mut self, dialect: Dialect, to: &File) -> io::Result<()> {
        let Arguments { placement: Placement { spacing, origin }, transpose, .. } = self.arguments;
        let is_placed = !(spacing.is_empty() && origin.is_empty());
        let own = if let Store::Traces(file, _) = &self.data.store { file.sampling() } else { None };
        let sampling = self.sampling().or(own).unwrap_or_else(|| {
            let _ = writeln!(
                io::stderr(),
                "note: samples are marked as {DEFAULT_SECONDS} s apart; `--dt` or `--dz` changes that"
            );
            Sampling::Time(DEFAULT_SECONDS)
        });
        if let Store::Traces(file, _) = &self.data.store {
            if is_placed || *transpose {
                return Err(io::Error::other(
                    "traces keep their headers, so drop `--spacing`, `--origin` and `--transpose`",
                ));
            }
            return Writer::copy(to, dialect, file, sampling).map(drop);
        }

        let (shape, axes) = (self.ordered(&self.data.shape), self.ordered(&self.data.axes));
        if !(1..=3).contains(&shape.len()) || shape.contains(&0) {
            return Err(io::Error::other(format!(
                "the shape {shape:?} is not that of a trace, a section or a cube"
            )));
        }
        let (samples, name) = (shape[shape.len() - 1], self.arguments.input.file_name().unwrap_or_default());
        let description = format!("Converted from {}", name.display());
        let layout =
            Layout { samples, sampling, sorting: Sorting::Stacked, traces_per_ensemble: 1, description };
        let mut writer = Writer::start(to, dialect, &layout)?;
        // Coordinates that nobody gave stay zero.
        let at = |axis: &Axis, index| if is_placed { axis.at(index) } else { 0.0 };
        let mut nodes = ndarray::indices(&shape[..shape.len() - 1]).into_iter();
        let parts = if shape.len() == 1 { vec![self.data.whole()] } else { self.blocks().collect() };
        for part in parts {
            for (trace, node) in self.read::<f32>(&part)?.rows().into_iter().zip(&mut nodes) {
                let node = ndarray::Dimension::slice(&node);
                let place = [0, 1].map(|axis| node.get(axis).map_or(0.0, |&index| at(&axes[axis], index)));
                let header = TraceHeader::on_grid(&shape, node, place, axes[node.len()].first);
                writer.write(&header, trace)?;
            }
        }
        writer.finish().map(drop)
    }
}
