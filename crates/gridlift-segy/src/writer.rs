//! Writes traces one after another.

use std::io::{self, BufWriter, Write};

use ndarray::{ArrayView1, ArrayView2};

use crate::binary::{self, FileHeader, rev2};
use crate::bytes::ByteOrder;
use crate::trace::{self, IN_THOUSANDTHS, Position, RawHeader, Sampling, TraceHeader, Units};
use crate::{Dialect, Reader, SampleFormat, invalid, text};

/// What all the traces of a new file share.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The number of samples in each trace.
    pub samples: usize,
    /// The interval between them.
    pub sampling: Sampling,
    /// The order of the traces.
    pub sorting: Sorting,
    /// The number of traces in each shot, or 1 in a stack, or 0 if it is not known.
    pub traces_per_ensemble: usize,
    /// The first lines of the text header. What is not printable ASCII becomes `?`.
    pub description: String,
}

/// The order of a file's traces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sorting {
    /// None is stated.
    Unknown = 0,
    /// Shot by shot, as recorded.
    Shots = 1,
    /// One trace for each place, as in a section or a cube.
    Stacked = 4,
}

/// Writes traces of 32-bit IEEE floats, through a buffer of its own.
pub struct Writer<W: Write> {
    to: BufWriter<W>,
    samples: usize,
    sampling: Sampling,
    units: Units,
    written: usize,
}

impl<W: Write> Writer<W> {
    /// Starts a big-endian SEG-Y file: of revision 1, unless the layout needs revision 2.
    pub fn new(to: W, layout: &Layout) -> io::Result<Self> {
        Self::start(to, Dialect::Segy, layout)
    }

    /// Starts a file of either dialect. Seismic Unix is little-endian.
    pub fn start(to: W, dialect: Dialect, layout: &Layout) -> io::Result<Self> {
        let mut writer = Self::without_headers(to, dialect, layout)?;
        if dialect == Dialect::Segy {
            writer.to.write_all(&writer.file_header(layout).bytes)?;
        }
        Ok(writer)
    }

    fn without_headers(to: W, dialect: Dialect, layout: &Layout) -> io::Result<Self> {
        let Layout { samples, sampling, .. } = *layout;
        let most = if dialect == Dialect::Segy { i32::MAX as usize } else { u16::MAX.into() };
        if !(1..=most).contains(&samples) {
            return Err(invalid(format!("a trace has 1 to {most} samples, not {samples}")));
        }
        if !(1e-12..1e9).contains(&sampling.interval()) {
            return Err(invalid(format!("an interval is from 1e-12 to 1e9, not {:?}", sampling.interval())));
        }
        let units = Units { dialect, is_depth: sampling.is_depth(), metres: 1.0 };
        Ok(Self { to: BufWriter::with_capacity(1 << 18, to), samples, sampling, units, written: 0 })
    }

    /// The interval as headers count it, and the nearest that their 16-bit fields hold, or 0.
    fn interval(&self) -> (f64, u16) {
        let exact = self.sampling.interval() * 1e3 * trace::delay_units(self.units.is_depth);
        let exact = if self.units.is_depth { exact / self.units.metres } else { exact };
        let exact = if (exact - exact.round()).abs() < 1e-7 * exact { exact.round() } else { exact };
        (exact, u16::try_from(exact.round() as u64).unwrap_or(0))
    }

    fn file_header(&self, layout: &Layout) -> FileHeader {
        let (exact, interval) = self.interval();
        let largest = self.samples.max(layout.traces_per_ensemble).max(interval.into());
        let is_plain = !self.units.is_depth && exact == interval.into() && largest <= i16::MAX as usize;
        let revision = if is_plain { 1 } else { 2 };
        let sampling = match self.sampling {
            Sampling::Time(seconds) => format!("Time: {} samples, {seconds} s apart", self.samples),
            Sampling::Depth(metres) => {
                format!("Depth: {} samples, {metres} m apart\nThe {IN_THOUSANDTHS}", self.samples)
            }
        };
        let facts = format!(
            "Written by Gridlift. Samples are IEEE floats, and lengths are in metres.\n{sampling}\n\
             Record 9-12, channel 13-16, CDP 21-24, inline 189-192, crossline 193-196\n\
             X and Y: source 73-80, receiver 81-88, CDP 181-188; scalar 71-72\n\
             Receiver elevation 41-44, source depth 49-52; scalar 69-70"
        );
        let mut header = FileHeader::zeros(ByteOrder::Big);
        header.bytes[..text::TEXT_BYTES].copy_from_slice(&text::encode(
            &layout.description,
            &facts,
            revision,
        ));
        header.set(binary::TRACES_PER_ENSEMBLE, layout.traces_per_ensemble.try_into().unwrap_or(0));
        header.set(binary::INTERVAL, interval);
        header.set(binary::SAMPLES, self.samples.try_into().unwrap_or(0));
        header.set(binary::FORMAT, SampleFormat::CODE_OF_F32);
        header.set(binary::SORTING, layout.sorting as i16);
        header.set(binary::MEASUREMENT_SYSTEM, if self.units.metres == 1.0 { 1 } else { 2 });
        header.set(binary::MAJOR_REVISION, revision);
        header.set(binary::FIXED_LENGTH, 1);
        if revision == 2 {
            header.set(rev2::TRACES_PER_ENSEMBLE, layout.traces_per_ensemble.try_into().unwrap_or(0));
            header.set(rev2::SAMPLES, self.samples as u32);
            header.set(rev2::INTERVAL, exact);
            header.set(rev2::BYTE_ORDER, rev2::BYTE_ORDER_MARK);
        }
        header
    }

    /// Writes one trace.
    pub fn write(&mut self, header: &TraceHeader, samples: ArrayView1<'_, f32>) -> io::Result<()> {
        let number = self.written + 1;
        let raw = header.encode(self.units.is_depth);
        let mut raw = raw.map_err(|error| invalid(format!("trace {number}: {error}")))?;
        raw.set(trace::NUMBER_IN_LINE, number as i32);
        raw.set(trace::NUMBER_IN_FILE, number as i32);
        self.write_raw(raw, Dialect::Segy, header.start, samples)
    }

    /// Writes a shot whose `traces` are receivers × samples, with channels, offsets and midpoints.
    pub fn write_shot(
        &mut self,
        record: i32,
        source: Position,
        receivers: &[Position],
        traces: ArrayView2<'_, f32>,
    ) -> io::Result<()> {
        if receivers.len() != traces.nrows() {
            return Err(invalid(format!("{} receivers have {} traces", receivers.len(), traces.nrows())));
        }
        receivers.iter().zip(traces.rows()).zip(1..).try_for_each(|((&receiver, samples), channel)| {
            let (dx, dy) = (receiver.x - source.x, receiver.y - source.y);
            let offset = dx.hypot(dy).copysign(if dx == 0.0 { dy } else { dx });
            let (cdp_x, cdp_y) = (source.x + dx / 2.0, source.y + dy / 2.0);
            let header =
                TraceHeader { record, channel, source, receiver, offset, cdp_x, cdp_y, ..Default::default() };
            self.write(&header, samples)
        })
    }

    fn write_raw(
        &mut self,
        raw: RawHeader,
        from: Dialect,
        start: f64,
        samples: ArrayView1<'_, f32>,
    ) -> io::Result<()> {
        self.written += 1;
        if samples.len() != self.samples {
            let message =
                format!("trace {} has {} samples, not {}", self.written, samples.len(), self.samples);
            return Err(invalid(message));
        }
        let Units { dialect, is_depth, .. } = self.units;
        let order = if dialect == Dialect::Segy { ByteOrder::Big } else { ByteOrder::Little };
        let mut raw = raw.translated(from, self.units, order, start)?;
        let (exact, interval) = self.interval();
        raw.set(trace::SAMPLES, self.samples.try_into().unwrap_or(0));
        raw.set(trace::INTERVAL, interval);
        // Seismic Unix falls back on its float only where the integer is zero.
        if dialect == Dialect::SeismicUnix && (is_depth || exact != interval.into()) {
            raw.set(trace::INTERVAL, 0);
            raw.set(trace::SU_INTERVAL, self.sampling.interval() as f32);
        }
        if raw.get(trace::KIND) == from.depth_kind() {
            raw.set(trace::KIND, 1);
        }
        // The first trace speaks for the file, even if it is dead.
        if is_depth && (self.written == 1 || raw.get(trace::KIND) != 2) {
            raw.set(trace::KIND, dialect.depth_kind());
        }
        self.to.write_all(&raw.bytes)?;
        samples.iter().try_for_each(|sample| {
            let mut bytes = sample.to_be_bytes();
            order.turn(&mut bytes);
            self.to.write_all(&bytes)
        })
    }

    /// Writes a whole file with the traces of another, and with all the fields of their standard headers
    /// that both dialects have. `sampling` is that of the new file.
    pub fn copy(to: W, dialect: Dialect, from: &Reader, sampling: Sampling) -> io::Result<W> {
        let (samples, description) = (from.samples(), String::new());
        let layout =
            Layout { samples, sampling, sorting: Sorting::Unknown, traces_per_ensemble: 0, description };
        let mut writer = Self::without_headers(to, dialect, &layout)?;
        if dialect == Dialect::Segy {
            writer.units.metres = from.structure.units.metres;
            let mut header = writer.file_header(&layout);
            if from.dialect() == Dialect::Segy {
                let old: FileHeader = from.source.block(0, from.details().byte_order)?;
                // A small interval of depth needs the new text to explain it.
                if !sampling.is_depth() || writer.interval().0 > trace::MOST_WHOLE_UNITS {
                    header.bytes[..text::TEXT_BYTES].copy_from_slice(&old.bytes[..text::TEXT_BYTES]);
                }
                for field in [binary::TRACES_PER_ENSEMBLE, binary::SORTING] {
                    header.set(field, old.get(field));
                }
            }
            writer.to.write_all(&header.bytes)?;
        }
        for trace in 0..from.traces() {
            let (header, samples) = (from.header(trace)?, from.read([trace])?);
            // Seismic Unix cannot say that lengths are in feet.
            if writer.units.metres == from.structure.units.metres {
                writer.write_raw(from.raw_header(trace)?.1, from.dialect(), header.start, samples.row(0))?;
            } else {
                writer.write(&header, samples.row(0))?;
            }
        }
        writer.finish()
    }

    /// Empties the buffer. Only now is the file whole.
    pub fn finish(mut self) -> io::Result<W> {
        self.to.flush()?;
        Ok(self.to.into_inner()?)
    }
}
