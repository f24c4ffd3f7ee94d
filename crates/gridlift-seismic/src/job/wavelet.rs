//! `[wavelet]`: a Ricker wavelet, or one trace from a file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gridlift_files::{Format, npy::Npy};
use gridlift_segy::Reader;
use serde::Deserialize;

use super::values::{Finite, Positive};
use crate::resample::Times;
use crate::wavelet::Wavelet;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaveletSection {
    ricker: Option<Positive>,
    file: Option<PathBuf>,
    interval: Option<Positive>,
    /// The time of a Ricker wavelet's peak, or of a file's first sample.
    delay: Option<Finite>,
}

impl WaveletSection {
    pub fn load(&self, directory: &Path) -> Result<Wavelet> {
        let (delay, interval) = (self.delay.map(|delay| delay.0), self.interval.map(|interval| interval.0));
        let path = match (self.ricker, &self.file) {
            (Some(Positive(peak)), None) => {
                return Ok(Wavelet::ricker(peak, delay.unwrap_or(Wavelet::RICKER_PERIODS / peak)));
            }
            (None, Some(file)) => directory.join(file),
            _ => bail!("`[wavelet]` needs either `ricker`, a peak frequency in Hz, or `file`"),
        };
        let name = path.display();
        let check = |shape: &[usize]| -> Result<()> {
            ensure!(
                shape.iter().filter(|&&length| length != 1).count() == 1
                    && shape.iter().all(|&length| length <= Wavelet::MOST_SAMPLES),
                "{name} has the shape {shape:?}, but a wavelet is one trace of 2 to {} samples",
                Wavelet::MOST_SAMPLES
            );
            Ok(())
        };
        let (samples, own_interval, own_delay): (Vec<f32>, _, _) = match Format::of(&path) {
            Some(Format::Npy) => {
                let file = Npy::open(&path)?;
                check(&file.shape)?;
                (file.read_as()?.into_iter().collect(), None, 0.0)
            }
            Some(Format::Segy | Format::SeismicUnix) => {
                let file = Reader::open(&path)?;
                check(&[file.traces(), file.samples()])?;
                (
                    file.read_all()?.into_iter().collect(),
                    file.sampling().map(|it| it.interval()),
                    file.header(0)?.start,
                )
            }
            _ => bail!("the wavelet {name} must be a .npy, .sgy, .segy or .su file"),
        };
        let interval = interval
            .or(own_interval)
            .with_context(|| format!("`[wavelet]` needs the `interval` of {name}, in seconds"))?;
        ensure!(
            samples.iter().all(|sample| sample.is_finite()),
            "the wavelet in {name} holds NaN or infinity"
        );
        ensure!(samples.iter().any(|&sample| sample != 0.0), "the wavelet in {name} is all zeros");
        Ok(Wavelet::sampled(
            Times { start: delay.unwrap_or(own_delay), interval, count: samples.len() },
            samples,
        ))
    }
}
