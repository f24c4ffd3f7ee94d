//! Recorded shots, which stay in their file until one is needed.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use gridlift::ndarray::{Array2, s};
use gridlift_files::Format;
use gridlift_segy::{Reader, Sampling};

use crate::resample::Times;
use crate::survey::Shot;

pub struct Records {
    pub path: PathBuf,
    pub reader: Reader,
    pub times: Times,
}

impl Records {
    /// `interval` overrides the headers.
    pub fn open(path: PathBuf, interval: Option<f64>) -> Result<Self> {
        let name = path.display();
        ensure!(
            Format::of(&path) != Some(Format::Npy),
            "records must be SEG-Y or Seismic Unix, unlike {name}\n\
             help: `gridlift convert {name} shots.sgy --dt SECONDS` makes that from traces × samples"
        );
        let reader = Reader::open(&path)?;
        ensure!(reader.samples() > 1, "{name} has no traces of two samples or more");
        let interval = match (interval, reader.sampling()) {
            (Some(interval), _) | (_, Some(Sampling::Time(interval))) => interval,
            (_, Some(_)) => bail!("{name} is sampled in depth, so it holds no shot records"),
            (_, None) => bail!(
                "no header of {name} gives a sample interval\nhelp: set `interval` in `[data]`, in seconds"
            ),
        };
        let mut headers = (0..reader.traces()).map(|trace| reader.header(trace));
        let first = headers.find(|header| !header.as_ref().is_ok_and(|header| header.dead)).transpose()?;
        let times =
            Times { start: first.map_or(0.0, |header| header.start), interval, count: reader.samples() };
        Ok(Self { path, reader, times })
    }

    /// Whether a trace is to be left out. One that is live must start when the others do.
    pub fn is_dead(&self, trace: usize) -> Result<bool> {
        if trace >= self.reader.traces() {
            return Ok(false);
        }
        let header = self.reader.header(trace)?;
        ensure!(
            header.dead || header.start == self.times.start,
            "trace {} of {} starts at {} s, but the first starts at {} s, and all must start together",
            trace + 1,
            self.path.display(),
            header.start,
            self.times.start
        );
        Ok(header.dead)
    }

    /// Refuses records in which there is nothing to image or to fit.
    pub fn check_not_silent(&self, shots: &[Shot]) -> Result<()> {
        for shot in shots {
            if self.read(shot)?.iter().any(|&sample| sample != 0.0) {
                return Ok(());
            }
        }
        bail!("every sample of the live traces in {} is zero", self.path.display())
    }

    /// Zeroes each of a shot's `traces` from where its record ends, since nothing is known of what came later.
    pub fn cut(&self, shot: &Shot, mut traces: Array2<f32>) -> Array2<f32> {
        for (mut trace, &index) in traces.outer_iter_mut().zip(&shot.traces) {
            trace.slice_mut(s![self.reader.samples_in(index)..]).fill(0.0);
        }
        traces
    }

    /// A shot's traces: receivers × samples.
    pub fn read(&self, shot: &Shot) -> Result<Array2<f32>> {
        let traces = self.reader.read(shot.traces.iter().copied())?;
        if let Some(bad) =
            traces.rows().into_iter().position(|trace| trace.iter().any(|sample| !sample.is_finite()))
        {
            bail!("trace {} of {} holds NaN or infinity", shot.traces[bad] + 1, self.path.display());
        }
        Ok(traces)
    }
}
