//! Reads what a file's first headers say about all of it.

use std::io;

use crate::binary::{self, FileHeader, rev2};
use crate::body::{Body, Traces};
use crate::bytes::ByteOrder;
use crate::source::Source;
use crate::text::{self, TEXT_BYTES};
use crate::trace::{self, HEADER_BYTES, RawHeader, Sampling, Units};
use crate::{Dialect, SampleFormat, invalid};

const METRES_IN_A_FOOT: f64 = 0.3048;
/// As many as the binary header could count.
const MOST_EXTENDED_TEXTS: u64 = i16::MAX as u64;

/// How a file is stored.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Details {
    /// Its family.
    pub dialect: Dialect,
    /// The major and minor revision of SEG-Y.
    pub revision: (u8, u8),
    /// The order of the bytes in its numbers.
    pub byte_order: ByteOrder,
    /// The type of its samples.
    pub format: SampleFormat,
    /// The text header's lines that are not blank.
    pub text: String,
    /// Whether that header is in EBCDIC, and not in ASCII.
    pub is_ebcdic: bool,
    /// How many more text headers follow the binary header.
    pub extended_texts: u64,
    /// Whether it stores lengths in feet.
    pub is_in_feet: bool,
    /// What was wrong in its headers, and what was believed instead.
    pub oddities: Vec<String>,
}

pub(crate) struct Structure {
    pub details: Details,
    pub body: Body,
    pub traces: Traces,
    /// The intervals that a trace may claim, as stored: the first trace's, and the one that is believed.
    pub intervals: [f64; 2],
    pub sampling: Option<Sampling>,
    pub units: Units,
    /// Whether the file says that all traces are of one length, whatever their headers claim.
    pub has_fixed_length: bool,
}

impl Structure {
    pub(crate) fn of_segy(source: &Source) -> io::Result<Self> {
        if source.len < 3600 {
            return Err(invalid(format!("it has {} bytes, but SEG-Y's headers alone take 3600", source.len)));
        }
        let (header, format) = file_header(source)?;
        let revision = match (header.get(binary::MAJOR_REVISION), header.get(binary::MINOR_REVISION)) {
            // Many programs write the two bytes as one small or little-endian number.
            (0, major @ (1 | 2)) => (major, 0),
            (major @ (1 | 2), minor) => (major, minor),
            _ => (0, 0),
        };
        let modern = if revision.0 == 2 { header.clone() } else { FileHeader::zeros(header.order) };
        let in_file = match modern.get(rev2::SAMPLES) {
            0 => header.get(binary::SAMPLES).into(),
            samples => samples as usize,
        };
        let extra_headers = match revision.1 {
            0 => modern.get(rev2::EXTRA_TRACE_HEADERS).into(),
            _ => u64::from(modern.get(rev2::EXTRA_TRACE_HEADERS_2_1)),
        };
        let (promised, header_bytes) = (modern.get(rev2::TRACES), (1 + extra_headers) * HEADER_BYTES as u64);
        let has_fixed_length = header.get(binary::FIXED_LENGTH) == 1;

        let after_texts = |texts: u64| {
            let start = match modern.get(rev2::FIRST_TRACE) {
                ..3600 => 3600 + texts * TEXT_BYTES as u64,
                start => start,
            };
            let mut body = Body { start, end: source.len, header_bytes, format, order: header.order };
            body.end = match u64::try_from(modern.get(rev2::TRAILERS)) {
                Ok(trailers) => source.len.saturating_sub(trailers * TEXT_BYTES as u64),
                Err(_) if promised == 0 => source.len,
                Err(_) => source.len.min(promised.saturating_mul(body.stride(in_file)).saturating_add(start)),
            };
            if body.end <= start {
                return Err(invalid(format!(
                    "it is cut short: no trace follows the {start} bytes of its headers"
                )));
            }
            Ok((texts, body, body.traces(source, in_file, has_fixed_length)?))
        };
        let found = extended_texts(source, &header).and_then(after_texts);
        // Revision 0 left that count's bytes free for anything.
        let (extended_texts, body, traces) = found
            .or_else(|error| if revision.0 == 0 { after_texts(0).or(Err(error)) } else { Err(error) })?;

        let text = &header.bytes[..TEXT_BYTES];
        let details = Details {
            dialect: Dialect::Segy,
            revision,
            byte_order: header.order,
            format,
            text: text::decode(text),
            is_ebcdic: text::is_ebcdic(text),
            extended_texts,
            is_in_feet: header.get(binary::MEASUREMENT_SYSTEM) == 2,
            oddities: Vec::new(),
        };
        let exact = Some(modern.get(rev2::INTERVAL)).filter(|exact| (1e-9..1e15).contains(exact));
        let interval = exact.unwrap_or(header.get(binary::INTERVAL).into());
        let structure = Self::new(source, details, body, traces, (in_file, interval))?;
        if promised > structure.traces.count as u64 {
            let held = structure.traces.count;
            return Err(invalid(format!(
                "it is cut short: it holds {held} of the {promised} traces that it promises"
            )));
        }
        Ok(Self { has_fixed_length, ..structure })
    }

    pub(crate) fn of_seismic_unix(source: &Source) -> io::Result<Self> {
        let format = SampleFormat::Ieee(4);
        let first: RawHeader = source.block(0, ByteOrder::Big)?;
        let [big, little] = [ByteOrder::Big, ByteOrder::Little].map(|order| {
            let body = Body { start: 0, end: source.len, header_bytes: HEADER_BYTES as u64, format, order };
            let header = RawHeader { order, ..first.clone() };
            let samples = header.get(trace::SAMPLES).into();
            let fit = (body.lines_up(source, samples), body.is_filled_by(samples));
            // The size cannot tell for a length such as 257, which reads the same both ways.
            let count = header.get(trace::NUMBER_IN_LINE).unsigned_abs();
            (body, (fit, ordinary_samples(source, body), std::cmp::Reverse(count)))
        });
        let body = if big.1 > little.1 { big.0 } else { little.0 };
        let details = Details {
            dialect: Dialect::SeismicUnix,
            revision: (0, 0),
            byte_order: body.order,
            format,
            text: String::new(),
            is_ebcdic: false,
            extended_texts: 0,
            is_in_feet: false,
            oddities: Vec::new(),
        };
        Self::new(source, details, body, body.traces(source, 0, false)?, (0, 0.0))
    }

    /// `in_file` is the binary header's count and interval, with 0 for none.
    fn new(
        source: &Source,
        mut details: Details,
        body: Body,
        traces: Traces,
        in_file: (usize, f64),
    ) -> io::Result<Self> {
        let (first, dialect) = (body.first(source)?, details.dialect);
        let in_trace = (usize::from(first.get(trace::SAMPLES)), f64::from(first.get(trace::INTERVAL)));
        let Traces { shortest, longest, .. } = traces;
        let samples = body.place(&traces, 0).1;
        // The header that is right about the count is the fresher one.
        let (fresh, stale) = if in_file.0 == samples { (in_file, in_trace) } else { (in_trace, in_file) };
        let name = if in_file.0 == samples { "the trace headers claim" } else { "the binary header claims" };
        if shortest < longest {
            let oddity =
                format!("its traces have {shortest} to {longest} samples, and are padded with zeros");
            details.oddities.push(oddity);
        } else if stale.0 != 0 && stale.0 != samples {
            details.oddities.push(format!("{name} {} samples, but the traces have {samples}", stale.0));
        }
        if fresh.1 > 0.0 && stale.1 > 0.0 && (fresh.1 - stale.1).abs() >= 1.0 {
            details.oddities.push(format!("{name} an interval of {}, but {} is used", stale.1, fresh.1));
        }
        for (field, name) in
            [(trace::COORDINATE_SCALAR, "coordinate"), (trace::ELEVATION_SCALAR, "elevation")]
        {
            if !trace::is_valid_scalar(first.get(field)) {
                details
                    .oddities
                    .push(format!("the {name} scalar {} is invalid, so 1 is used", first.get(field)));
            }
        }

        let is_depth = first.get(trace::KIND) == dialect.depth_kind();
        let metres = if details.is_in_feet { METRES_IN_A_FOOT } else { 1.0 };
        let stored = if fresh.1 > 0.0 { fresh.1 } else { stale.1 };
        let is_whole =
            is_depth && stored <= trace::MOST_WHOLE_UNITS && !details.text.contains(trace::IN_THOUSANDTHS);
        let mut interval = if is_whole { stored } else { stored / (1e3 * trace::delay_units(is_depth)) };
        let su_interval = f64::from(first.get(trace::SU_INTERVAL));
        if dialect == Dialect::SeismicUnix && (interval == 0.0 || is_depth) && su_interval > 0.0 {
            interval = su_interval;
        }
        let sampling = if is_depth { Sampling::Depth(interval * metres) } else { Sampling::Time(interval) };
        let (sampling, units) =
            (interval.is_normal().then_some(sampling), Units { dialect, is_depth, metres });
        Ok(Self {
            details,
            body,
            traces,
            intervals: [in_trace.1, stored],
            sampling,
            units,
            has_fixed_length: false,
        })
    }
}

/// The file's headers in their byte order. Without revision 2's mark, only one order gives a known format.
fn file_header(source: &Source) -> io::Result<(FileHeader, SampleFormat)> {
    let big: FileHeader = source.block(0, ByteOrder::Big)?;
    let headers = [ByteOrder::Big, ByteOrder::Little, ByteOrder::SwappedPairs]
        .map(|order| FileHeader { order, ..big.clone() });
    let marked = headers.iter().filter(|header| header.get(rev2::BYTE_ORDER) == rev2::BYTE_ORDER_MARK);
    let with_format =
        |header: &FileHeader| Some((header.clone(), SampleFormat::from_code(header.get(binary::FORMAT))?));
    marked.chain(&headers).find_map(with_format).ok_or_else(|| {
        invalid(format!(
            "bytes 3225-3226 hold {}, which is no sample format, so it is damaged or is not SEG-Y\n\
             help: the name of a Seismic Unix file must end in .su",
            big.get(binary::FORMAT)
        ))
    })
}

fn extended_texts(source: &Source, header: &FileHeader) -> io::Result<u64> {
    if let Ok(count) = u64::try_from(header.get(binary::EXTENDED_TEXTS)) {
        return Ok(count);
    }
    let mut block = [0; TEXT_BYTES];
    for index in 0..MOST_EXTENDED_TEXTS.min((source.len - 3600) / TEXT_BYTES as u64) {
        source.read(3600 + index * TEXT_BYTES as u64, &mut block)?;
        if text::is_last(&block) {
            return Ok(index + 1);
        }
    }
    Err(invalid("its extended text headers never end with `((SEG: EndText))`"))
}

/// How many of the first samples are of an ordinary size. In the wrong byte order, few are.
fn ordinary_samples(source: &Source, body: Body) -> usize {
    let mut bytes = vec![0; (source.len - body.header_bytes).min(1 << 16) as usize / 4 * 4];
    let mut values = vec![0.0; bytes.len() / 4];
    if source.read(body.header_bytes, &mut bytes).is_ok() {
        body.format.decode(body.order, &bytes, &mut values);
    }
    values.iter().filter(|value| (1e-12..1e12).contains(&value.abs())).count()
}
