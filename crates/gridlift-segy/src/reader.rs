//! Reads the traces and headers that are asked for.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use ndarray::Array2;
use num_traits::Float;

use crate::source::Source;
use crate::structure::{Details, Structure};
use crate::trace::{self, HEADER_BYTES, RawHeader, Sampling, TraceHeader};
use crate::{Dialect, invalid};

/// An open file, which any number of threads may read at once. Traces are counted from 0.
pub struct Reader {
    path: PathBuf,
    pub(crate) source: Source,
    pub(crate) structure: Structure,
    /// Set once it is known that a trace which claims another length is only stale.
    are_counts_stale: AtomicBool,
}

fn failure(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot read `{}`: {error}", path.display()))
}

impl Reader {
    /// Opens a Seismic Unix file if the name ends in `.su`, and otherwise a SEG-Y file.
    /// It checks that whole traces fill the file, from a few headers unless they vary in length.
    pub fn open(path: &Path) -> io::Result<Self> {
        let open = || {
            let source = Source::open(path)?;
            let structure =
                match path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("su")) {
                    true => Structure::of_seismic_unix(&source),
                    false => Structure::of_segy(&source),
                }?;
            Ok(Self { path: path.into(), source, are_counts_stale: false.into(), structure })
        };
        open().map_err(|error| failure(path, error))
    }

    /// The number of traces, which is at least one.
    pub fn traces(&self) -> usize {
        self.structure.traces.count
    }

    /// The number of samples in each trace. If they vary, it is the most, and the others are padded with zeros.
    pub fn samples(&self) -> usize {
        self.structure.traces.longest
    }

    /// The number of samples that one trace has without that padding.
    pub fn samples_in(&self, trace: usize) -> usize {
        self.structure.body.place(&self.structure.traces, trace).1
    }

    /// The interval, if any header gives one. It is a time unless the traces are marked as being in depth.
    pub fn sampling(&self) -> Option<Sampling> {
        self.structure.sampling
    }

    /// How the file is stored.
    pub fn details(&self) -> &Details {
        &self.structure.details
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.details().dialect
    }

    /// The header of one trace.
    pub fn header(&self, trace: usize) -> io::Result<TraceHeader> {
        let Structure { body, units, .. } = self.structure;
        let (offset, raw) = self.raw_header(trace)?;
        let extra = (body.header_bytes > HEADER_BYTES as u64)
            .then(|| self.source.block(offset + HEADER_BYTES as u64, body.order));
        Ok(TraceHeader::decode(&raw, extra.transpose().map_err(|error| self.failure(error))?, units))
    }

    /// The headers of these traces.
    pub fn headers(&self, traces: impl IntoIterator<Item = usize>) -> io::Result<Vec<TraceHeader>> {
        traces.into_iter().map(|trace| self.header(trace)).collect()
    }

    /// The samples of these traces, one row for each.
    pub fn read(&self, traces: impl IntoIterator<Item = usize>) -> io::Result<Array2<f32>> {
        self.read_as(traces)
    }

    /// The samples of all traces, one row for each.
    pub fn read_all(&self) -> io::Result<Array2<f32>> {
        self.read(0..self.traces())
    }

    /// Like [`read`](Self::read), in any precision. A sample too large for that is an error.
    pub fn read_as<T: Float>(&self, traces: impl IntoIterator<Item = usize>) -> io::Result<Array2<T>> {
        let (body, samples) = (self.structure.body, self.samples());
        let (mut entries, mut bytes, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let mut traces = traces.into_iter();
        while let Some(trace) = traces.next() {
            let (offset, _) = self.raw_header(trace)?;
            let still_to_come = traces.size_hint().0.min(self.traces());
            if entries.try_reserve((1 + still_to_come) * samples).is_err() {
                let message =
                    format!("{} traces of {samples} samples do not fit in memory", 1 + still_to_come);
                return Err(self.failure(io::Error::new(io::ErrorKind::OutOfMemory, message)));
            }
            bytes.resize(self.samples_in(trace) * body.format.bytes(), 0);
            values.clear();
            values.resize(samples, 0.0);
            self.source.read(offset + body.header_bytes, &mut bytes).map_err(|error| self.failure(error))?;
            body.format.decode(body.order, &bytes, &mut values);
            let nearest = |&value: &f64| T::from(value).expect("floats round");
            if let Some(value) = values.iter().find(|&value| value.is_finite() && !nearest(value).is_finite())
            {
                let (number, bits) = (trace + 1, 8 * size_of::<T>());
                return Err(
                    self.failure(invalid(format!("trace {number} holds {value:e}, too large for f{bits}")))
                );
            }
            entries.extend(values.iter().map(nearest));
        }
        Array2::from_shape_vec((entries.len() / samples, samples), entries).map_err(io::Error::other)
    }

    /// Where a trace starts, and its standard header.
    pub(crate) fn raw_header(&self, trace: usize) -> io::Result<(u64, RawHeader)> {
        let Structure { body, ref traces, .. } = self.structure;
        let read = || {
            if trace >= traces.count {
                let message = format!("it has {} traces, so none at index {trace}", traces.count);
                return Err(io::Error::other(message));
            }
            let offset = body.place(traces, trace).0;
            let raw: RawHeader = self.source.block(offset, body.order)?;
            if !self.structure.has_fixed_length {
                self.check_claims(trace, &raw)?;
            }
            Ok((offset, raw))
        };
        read().map_err(|error| self.failure(error))
    }

    /// Refuses a trace whose own length or interval is not what the few headers that `open` read had shown.
    fn check_claims(&self, trace: usize, raw: &RawHeader) -> io::Result<()> {
        let Structure { body, intervals, .. } = self.structure;
        let (number, samples, interval) =
            (trace + 1, raw.get(trace::SAMPLES), raw.get(trace::INTERVAL).into());
        if usize::from(samples) != self.samples_in(trace) && !self.are_counts_stale.load(Ordering::Relaxed) {
            if body.ragged(&self.source)?.is_some() {
                return Err(invalid(format!(
                    "trace {number} has {samples} samples, though the file's size and most headers say {}\n\
                     help: pad the traces to one length, as Seismic Unix's `suvlength` does",
                    self.samples()
                )));
            }
            self.are_counts_stale.store(true, Ordering::Relaxed);
        }
        if interval > 0.0 && intervals[1] > 0.0 && !intervals.contains(&interval) && !raw.is_dead() {
            return Err(invalid(format!(
                "the header of trace {number} gives an interval of {interval}, where the file's is {}\n\
                 help: resample the traces to one interval, or split the file",
                intervals[1]
            )));
        }
        Ok(())
    }

    fn failure(&self, error: io::Error) -> io::Error {
        failure(&self.path, error)
    }
}
