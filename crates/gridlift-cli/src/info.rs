//! `gridlift info`.

use std::io;
use std::path::PathBuf;

use clap::Args;
use gridlift_files::npy::Npy;
use gridlift_segy::{ByteOrder, Dialect, Reader, Sampling, TraceHeader};

use crate::Result;
use crate::data::{Data, Store};

#[derive(Args)]
pub struct Arguments {
    /// A .npy, SEG-Y or Seismic Unix (.su) file.
    file: PathBuf,
    /// Reads neither the values nor every trace's header.
    #[arg(long)]
    quick: bool,
}

type Facts = Vec<(&'static str, String)>;

/// The least and the greatest of some numbers.
#[derive(Clone, Copy)]
struct Span(f64, f64);

impl Span {
    const EMPTY: Self = Self(f64::INFINITY, f64::NEG_INFINITY);

    fn include(&mut self, number: f64) {
        *self = Self(self.0.min(number), self.1.max(number));
    }

    fn text(self) -> String {
        if self.0 == self.1 { short(self.0) } else { format!("{} to {}", short(self.0), short(self.1)) }
    }
}

/// A number to ten digits, without trailing zeros.
fn short(number: f64) -> String {
    let rounded = format!("{number:.9e}").parse().unwrap_or(number) + 0.0;
    format!("{rounded:?}").trim_end_matches(".0").into()
}

pub fn info(arguments: &Arguments) -> Result<String> {
    let mut data = Data::open(&arguments.file)?;
    let mut facts = match &data.store {
        Store::Npy(file) => of_npy(file),
        Store::Traces(file, _) if arguments.quick => of_traces(file)?,
        Store::Traces(file, _) => [of_traces(file)?, of_headers(file)?].concat(),
    };
    if !arguments.quick {
        facts.extend(of_values(&mut data)?);
    }
    if let Store::Traces(file, _) = &data.store {
        facts.extend(file.details().oddities.iter().map(|oddity| ("note", oddity.clone())));
        facts.extend(
            file.details()
                .text
                .lines()
                .zip(["text"].into_iter().chain(std::iter::repeat("")))
                .map(|(line, name)| (name, line.into())),
        );
    }
    Ok(facts.iter().map(|(name, fact)| format!("{name:20}{fact}\n")).collect())
}

fn of_npy(file: &Npy) -> Facts {
    let lens: Vec<_> = file.shape.iter().map(usize::to_string).collect();
    vec![
        ("format", format!("NumPy, in {} order", if file.is_fortran() { "Fortran" } else { "C" })),
        ("type", file.dtype().into()),
        ("shape", if lens.is_empty() { "one number".into() } else { lens.join(" × ") }),
    ]
}

fn of_traces(file: &Reader) -> io::Result<Facts> {
    let details = file.details();
    let ((major, minor), text) = (details.revision, if details.is_ebcdic { "EBCDIC" } else { "ASCII" });
    let format = match (details.dialect, details.extended_texts) {
        (Dialect::SeismicUnix, _) => "Seismic Unix".into(),
        (_, 0) => format!("SEG-Y revision {major}.{minor}, with {text} text"),
        (_, more) => {
            format!("SEG-Y revision {major}.{minor}, with {text} text and {more} extended text headers")
        }
    };
    let order = match details.byte_order {
        ByteOrder::Big => "big-endian",
        ByteOrder::Little => "little-endian",
        ByteOrder::SwappedPairs => "with pairs of bytes swapped",
    };
    let mut facts = vec![
        ("format", format),
        ("type", format!("{}, {order}", details.format)),
        ("traces", file.traces().to_string()),
        ("samples", file.samples().to_string()),
    ];
    let (name, unit, scale) = match file.sampling() {
        Some(Sampling::Depth(_)) => ("depth", "m", 1.0),
        _ => ("time", "ms", 1e3),
    };
    let interval = file.sampling().map(|sampling| sampling.interval() * scale);
    facts.push((
        "interval",
        interval.map_or("not given".into(), |interval| format!("{} {unit}", short(interval))),
    ));
    if let Some(interval) = interval {
        let start = file.header(0)?.start * scale;
        facts.push((
            name,
            format!("{} {unit}", Span(start, start + interval * (file.samples() - 1) as f64).text()),
        ));
    }
    if details.is_in_feet {
        facts.push(("lengths", "stored in feet, and shown in metres".into()));
    }
    Ok(facts)
}

/// The span of each field that is not always zero.
fn of_headers(file: &Reader) -> io::Result<Facts> {
    let fields = |it: &TraceHeader| {
        let across = if it.geographic { " (an angle)" } else { " m" };
        [
            ("record", it.record.into(), ""),
            ("source x", it.source.x, across),
            ("source y", it.source.y, across),
            ("source elevation", it.source.elevation, " m"),
            ("receiver x", it.receiver.x, across),
            ("receiver y", it.receiver.y, across),
            ("receiver elevation", it.receiver.elevation, " m"),
            ("offset", it.offset, " m"),
            ("midpoint x", it.cdp_x, across),
            ("midpoint y", it.cdp_y, across),
            ("inline", it.inline.into(), ""),
            ("crossline", it.crossline.into(), ""),
        ]
    };
    let (mut last, mut dead) = (TraceHeader::default(), 0);
    let mut spans = fields(&last).map(|_| Span::EMPTY);
    for trace in 0..file.traces() {
        last = file.header(trace)?;
        spans.iter_mut().zip(fields(&last)).for_each(|(span, (_, value, _))| span.include(value));
        dead += usize::from(last.dead);
    }
    let mut facts = Facts::new();
    if let Some([lines, along]) = file.cube()? {
        facts.push(("cube", format!("{lines} lines of {along} traces")));
    } else {
        let shots = file.shots()?;
        let mut lens = Span::EMPTY;
        shots.iter().for_each(|shot| lens.include(shot.len() as f64));
        facts
            .extend((lens.1 > 1.0).then(|| ("shots", format!("{}, of {} traces", shots.len(), lens.text()))));
    }
    facts.extend((dead > 0).then(|| ("dead or auxiliary", dead.to_string())));
    let used = spans.into_iter().zip(fields(&last)).filter(|(span, _)| span.0 < 0.0 || span.1 > 0.0);
    facts.extend(used.map(|(span, (name, _, unit))| (name, span.text() + unit)));
    Ok(facts)
}

fn of_values(data: &mut Data) -> io::Result<Facts> {
    let is_fortran = matches!(&data.store, Store::Npy(file) if file.is_fortran());
    let (mut span, mut finite, mut others, mut sum, mut magnitudes) = (Span::EMPTY, 0u64, 0u64, 0.0, 0.0);
    for part in data.blocks(if is_fortran { data.shape.len() - 1 } else { 0 }) {
        for value in data.read::<f64>(&part)?.into_raw_vec_and_offset().0 {
            if value.is_finite() {
                span.include(value);
                (finite, sum, magnitudes) = (finite + 1, sum + value, magnitudes + value.abs());
            } else {
                others += 1;
            }
        }
    }
    let mut facts = Facts::new();
    if finite > 0 {
        let mean = sum / finite as f64;
        facts.extend([
            ("values", span.text()),
            ("mean", short(mean)),
            ("sum of magnitudes", short(magnitudes)),
        ]);
    }
    facts.extend((others > 0).then(|| ("NaN or infinite", others.to_string())));
    Ok(facts)
}
