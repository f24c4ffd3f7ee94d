//! `[geometry]`: where the sources and receivers are, from a spread, a table or trace headers.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gridlift_segy::{Position, Reader};
use serde::Deserialize;

use super::table;
use super::values::{Count, Finite, NumberOr};
use crate::lattice::{Lattice, Point, Z};
use crate::records::Records;
use crate::survey::{Survey, Trace};

const MOST_TRACES: f64 = 5e7;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct GeometrySection {
    sources: Option<Spread>,
    receivers: Option<Spread>,
    /// Whether the receivers' x and y are offsets from each source.
    moving: bool,
    table: Option<PathBuf>,
    headers: Option<PathBuf>,
    elevations_are_depths: bool,
    source_depth: Option<Finite>,
    receiver_depth: Option<Finite>,
}

/// Every combination of these coordinates, with x varying fastest, then y.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Spread {
    x: Coordinates,
    y: Option<Coordinates>,
    z: Coordinates,
}

type Coordinates = NumberOr<Finite, Series, Vec<Finite>>;

#[derive(Debug, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a number without quotes, a list, or `{ first = …, step = …, count = … }`"
)]
struct Series {
    first: Finite,
    step: Finite,
    count: Count,
}

impl Coordinates {
    fn values(&self) -> Vec<f64> {
        match self {
            Self::Number(one) => vec![one.0],
            Self::List(list) => list.iter().map(|value| value.0).collect(),
            Self::Other(Series { first, step, count }) => {
                (0..count.0).map(|i| first.0 + i as f64 * step.0).collect()
            }
        }
    }
}

impl Spread {
    fn points(&self, name: &str, lattice: &Lattice) -> Result<Vec<Point>> {
        ensure!(self.y.is_some() || !lattice.is_3d(), "the model is 3-D, so `{name}` needs a `y`");
        let (xs, ys, zs) =
            (self.x.values(), self.y.as_ref().map_or(vec![0.0], Coordinates::values), self.z.values());
        check_count(&[xs.len(), ys.len(), zs.len()])?;
        let xs = &xs;
        Ok(zs
            .iter()
            .flat_map(|&z| ys.iter().flat_map(move |&y| xs.iter().map(move |&x| [x, y, z])))
            .collect())
    }
}

fn check_count(factors: &[usize]) -> Result<()> {
    let count: f64 = factors.iter().map(|&factor| factor as f64).product();
    ensure!(
        count <= MOST_TRACES,
        "`[geometry]` makes at least {count} traces, and the limit for a spread is {MOST_TRACES}"
    );
    Ok(())
}

impl GeometrySection {
    /// Whether it needs no `[data]`.
    pub fn is_given(&self) -> bool {
        self.sources.is_some() || self.receivers.is_some() || self.table.is_some() || self.headers.is_some()
    }

    /// The shots. Their traces are those of the `records`, whose headers serve if nothing else is given.
    pub fn load(&self, directory: &Path, lattice: &Lattice, records: Option<&Records>) -> Result<Survey> {
        ensure!(
            !self.moving || self.sources.is_some(),
            "`moving` needs a spread of `sources` and `receivers`"
        );
        let mut survey = Survey::default();
        let mut add = |mut trace: Trace, place: &dyn Fn() -> String| {
            trace.source[Z] = self.source_depth.map_or(trace.source[Z], |depth| depth.0);
            trace.receiver[Z] = self.receiver_depth.map_or(trace.receiver[Z], |depth| depth.0);
            match records {
                Some(records) if records.is_dead(trace.index)? => Ok(()),
                _ => survey.add(trace, lattice).map_err(|error| anyhow::anyhow!("{}: {error}", place())),
            }
        };
        let count = match (&self.sources, &self.receivers, &self.table, &self.headers) {
            (Some(sources), Some(receivers), None, None) => self.spread(
                &sources.points("sources", lattice)?,
                &receivers.points("receivers", lattice)?,
                &mut add,
            )?,
            (None, None, Some(path), None) => table::read(&directory.join(path), lattice.is_3d(), &mut add)?,
            (None, None, None, Some(path)) => {
                let path = directory.join(path);
                self.headers(&Reader::open(&path)?, &path, &mut add)?
            }
            (None, None, None, None) => {
                let records =
                    records.context("the job needs a `[geometry]`, or `[data]` whose headers give one")?;
                self.headers(&records.reader, &records.path, &mut add)?
            }
            _ => bail!(
                "`[geometry]` takes one of these: both `sources` and `receivers`, a `table`, or `headers`"
            ),
        };
        if let Some(Records { reader, path, .. }) = records {
            ensure!(
                count == reader.traces(),
                "`[geometry]` has {count} traces, but {} has {}",
                path.display(),
                reader.traces()
            );
        }
        ensure!(!survey.shots.is_empty(), "the geometry has no live traces");
        Ok(survey)
    }

    fn spread(&self, sources: &[Point], receivers: &[Point], add: Add) -> Result<usize> {
        check_count(&[sources.len(), receivers.len()])?;
        for (shot, &source) in sources.iter().enumerate() {
            let [dx, dy, _] = if self.moving { source } else { [0.0; 3] };
            for (channel, &[x, y, z]) in receivers.iter().enumerate() {
                let index = shot * receivers.len() + channel;
                let place = || format!("trace {} (shot {}, receiver {})", index + 1, shot + 1, channel + 1);
                add(
                    Trace { index, record: Some(shot as i32 + 1), source, receiver: [x + dx, y + dy, z] },
                    &place,
                )?;
            }
        }
        Ok(sources.len() * receivers.len())
    }

    fn headers(&self, reader: &Reader, path: &Path, add: Add) -> Result<usize> {
        let down = if self.elevations_are_depths { 1.0 } else { -1.0 };
        let point = |Position { x, y, elevation }| [x, y, down * elevation + 0.0];
        for index in 0..reader.traces() {
            let (header, place) =
                (reader.header(index)?, || format!("trace {} of {}", index + 1, path.display()));
            ensure!(
                !header.geographic,
                "{} has its coordinates in degrees or arc seconds, not in metres or feet",
                place()
            );
            if !header.dead {
                let (source, receiver) = (point(header.source), point(header.receiver));
                add(Trace { index, record: Some(header.record), source, receiver }, &place)?;
            }
        }
        Ok(reader.traces())
    }
}

/// Takes a trace, and the words for where it was given.
pub(super) type Add<'a> = &'a mut dyn FnMut(Trace, &dyn Fn() -> String) -> Result<()>;
