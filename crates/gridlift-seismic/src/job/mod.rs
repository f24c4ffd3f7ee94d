//! The job file, as it is written. Its submodules turn each section into what it describes.

mod geometry;
mod model;
mod storage;
mod table;
mod values;
mod wavelet;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use gridlift::Backend;
use serde::Deserialize;

pub(crate) use self::geometry::GeometrySection;
pub(crate) use self::model::ModelSection;
use self::values::{Between, Bytes, Finite, NonNegative, Positive};
use self::wavelet::WaveletSection;
use crate::physics::Physics;
use crate::program::{Absorber, Component};

const MOST_BYTES: u64 = 1 << 20;

/// A model, a survey and how to treat them. The same job serves every [`Task`](crate::Task).
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    /// What the paths in it are relative to.
    #[serde(skip)]
    pub(crate) directory: PathBuf,
    #[serde(skip)]
    pub(crate) backend: Backend,
    output: Option<PathBuf>,
    #[serde(default)]
    pub(crate) physics: Physics,
    pub(crate) model: ModelSection,
    pub(crate) wavelet: WaveletSection,
    #[serde(default)]
    pub(crate) geometry: GeometrySection,
    pub(crate) record: Option<RecordSection>,
    pub(crate) data: Option<DataSection>,
    #[serde(default)]
    pub(crate) solver: SolverSection,
    #[serde(default)]
    pub(crate) rtm: RtmSection,
    #[serde(default)]
    pub(crate) fwi: FwiSection,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RecordSection {
    pub duration: Positive,
    pub interval: Positive,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DataSection {
    pub file: PathBuf,
    /// For a file whose headers lack it.
    pub interval: Option<Positive>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct SolverSection {
    pub space_order: Option<Between<2, 32>>,
    pub dt: Option<Positive>,
    pub absorber: Option<Absorber>,
    pub width: Option<Between<4, 500>>,
    pub free_surface: bool,
    pub sinc_radius: Option<Between<2, 10>>,
    pub aperture: Option<NonNegative>,
    pub source: Component,
    pub receiver: Component,
    pub memory: Option<Bytes>,
    pub threads: Option<Between<1, 4096>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct RtmSection {
    pub smooth: NonNegative,
    pub mute: Option<bool>,
    pub mute_velocity: Option<Positive>,
    pub mute_delay: Finite,
    pub illumination: Option<bool>,
    pub laplacian: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct FwiSection {
    pub smooth: NonNegative,
    pub bands: Vec<Positive>,
    pub iterations: Option<Between<1, 10_000>>,
    pub min_vp: Option<Positive>,
    pub max_vp: Option<Positive>,
    pub true_vp: Option<PathBuf>,
}

impl Job {
    /// The text of a job on a built-in model, which needs no other file.
    pub const EXAMPLE: &str = include_str!("../../jobs/anticline.toml");

    /// Reads a job file.
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(path, &read_text(path, MOST_BYTES)?)
    }

    /// Parses the `text` of a job as though it were the file `path`, beside which its inputs and results lie.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let mut job: Self = toml::from_str(text).map_err(|error| {
            let help = error.span().and_then(|span| help_with_syntax(text, span.start)).unwrap_or_default();
            anyhow!("in {}: {}{help}", path.display(), error.to_string().trim_end())
        })?;
        job.directory = path.parent().unwrap_or(path).into();
        let mut results = path.file_stem().unwrap_or_default().to_owned();
        results.push("-results");
        job.output = Some(job.directory.join(job.output.take().unwrap_or(results.into())));
        Ok(job)
    }

    /// The same job with its results in another directory.
    #[must_use]
    pub fn with_output(self, directory: PathBuf) -> Self {
        Self { output: Some(directory), ..self }
    }

    /// The same job with its waves propagated by another back end.
    #[must_use]
    pub fn with_backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// The directory of the results.
    pub fn output(&self) -> &Path {
        self.output.as_deref().expect("`parse` sets it")
    }
}

/// What a spreadsheet, a word processor or Windows has probably done to the line that holds `offset`.
fn help_with_syntax(text: &str, offset: usize) -> Option<&'static str> {
    let start = text.get(..offset)?.rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].split(['\n', '#']).next()?;
    let is_decimal_comma =
        |three: &[u8]| three[1] == b',' && three[0].is_ascii_digit() && three[2].is_ascii_digit();
    if line.contains('\r') && !line.ends_with('\r') {
        Some("\nhelp: end lines with LF or CRLF, not with CR alone")
    } else if !line.contains('[') && line.as_bytes().windows(3).any(is_decimal_comma) {
        Some(
            "\nhelp: write numbers with a decimal point, not a decimal comma, and without thousands separators",
        )
    } else if line.contains(['“', '”', '‘', '’']) {
        Some("\nhelp: use straight quotes, not curly ones")
    } else if line.contains('\u{a0}') {
        Some("\nhelp: this line holds a no-break space; use a plain one")
    } else if line.contains('\\') {
        Some("\nhelp: write a path that has backslashes in single quotes")
    } else {
        None
    }
}

fn read_text(path: &Path, most_bytes: u64) -> Result<String> {
    let text =
        File::open(path).and_then(|file| io::read_to_string(file.take(most_bytes + 1))).map_err(|error| {
            let help =
                if error.kind() == io::ErrorKind::InvalidData { "\nhelp: save it as UTF-8 text" } else { "" };
            anyhow!("cannot read {}: {error}{help}", path.display())
        })?;
    ensure!(
        text.len() as u64 <= most_bytes,
        "{} is longer than the limit of {most_bytes} bytes",
        path.display()
    );
    Ok(text)
}
