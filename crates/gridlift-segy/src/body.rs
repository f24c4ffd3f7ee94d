//! Finds how long a file's traces are. Headers are often stale, so its size and contents decide.

use std::io;

use crate::bytes::ByteOrder;
use crate::source::Source;
use crate::trace::{self, HEADER_BYTES, RawHeader};
use crate::{SampleFormat, invalid};

/// How many headers are read to see whether the traces may vary in length.
const PROBES: u64 = 256;

/// How many traces a file has, and how many samples they have.
pub(crate) struct Traces {
    pub count: usize,
    pub shortest: usize,
    pub longest: usize,
    /// If they vary, the start and the samples of each.
    places: Vec<(u64, usize)>,
}

/// The part of a file that holds traces. It is not empty.
#[derive(Clone, Copy)]
pub(crate) struct Body {
    pub start: u64,
    pub end: u64,
    /// The size of the headers of one trace.
    pub header_bytes: u64,
    pub format: SampleFormat,
    pub order: ByteOrder,
}

impl Body {
    pub(crate) fn stride(self, samples: usize) -> u64 {
        self.header_bytes + samples as u64 * self.format.bytes() as u64
    }

    /// The first trace's header.
    pub(crate) fn first(self, source: &Source) -> io::Result<RawHeader> {
        source.block(self.start, self.order)
    }

    /// Whether whole traces of this length fill it.
    pub(crate) fn is_filled_by(self, samples: usize) -> bool {
        samples > 0 && (self.end - self.start).is_multiple_of(self.stride(samples))
    }

    /// Whether, with traces of this length, the second header and the last agree with the first.
    pub(crate) fn lines_up(self, source: &Source, samples: usize) -> bool {
        let claims = |offset| {
            let header: RawHeader = source.block(offset, self.order).ok()?;
            Some((header.get(trace::SAMPLES), header.get(trace::INTERVAL)))
        };
        self.is_filled_by(samples) && {
            let last = self.end - self.stride(samples);
            let second = last.min(self.start + self.stride(samples));
            [second, last].into_iter().all(|offset| claims(offset) == claims(self.start))
        }
    }

    /// Whether, with traces of this length, headers from all over the file claim what the first does.
    fn looks_uniform(self, source: &Source, samples: usize) -> io::Result<bool> {
        let (stride, first) = (self.stride(samples), self.first(source)?.get(trace::SAMPLES));
        let traces = (self.end - self.start) / stride;
        for trace in (0..traces).rev().step_by(traces.div_ceil(PROBES) as usize) {
            if source.block::<HEADER_BYTES>(self.start + trace * stride, self.order)?.get(trace::SAMPLES)
                != first
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Its traces, if their headers give several lengths and those fill it exactly.
    pub(crate) fn ragged(self, source: &Source) -> io::Result<Option<Traces>> {
        let (mut offset, mut shortest, mut longest, mut places) = (self.start, usize::MAX, 0, Vec::new());
        while shortest > 0 && offset + self.header_bytes <= self.end {
            let samples = source.block::<HEADER_BYTES>(offset, self.order)?.get(trace::SAMPLES).into();
            (shortest, longest) = (shortest.min(samples), longest.max(samples));
            places.push((offset, samples));
            offset += self.stride(samples);
        }
        let traces = Traces { count: places.len(), shortest, longest, places };
        Ok((offset == self.end && (1..longest).contains(&shortest)).then_some(traces))
    }

    /// Its traces, given the length that the binary header claims, and whether it says that all have one length.
    pub(crate) fn traces(self, source: &Source, in_file: usize, is_fixed: bool) -> io::Result<Traces> {
        let in_trace = usize::from(self.first(source)?.get(trace::SAMPLES));
        // Where one stride is a multiple of the other, both line up only if the shorter is right.
        let lined_up = [in_file, in_trace].into_iter().filter(|&n| self.lines_up(source, n)).min();
        let (claimed, bytes) = (if in_file > 0 { in_file } else { in_trace }, self.end - self.start);
        if let Some(samples) = lined_up.or(self.is_filled_by(claimed).then_some(claimed)) {
            // Traces of several lengths may add up to a size that one length explains too.
            let ragged =
                if is_fixed || self.looks_uniform(source, samples)? { None } else { self.ragged(source)? };
            let count = (bytes / self.stride(samples)) as usize;
            return Ok(ragged.unwrap_or(Traces {
                count,
                shortest: samples,
                longest: samples,
                places: Vec::new(),
            }));
        }
        if let Some(traces) = self.ragged(source)? {
            return Ok(traces);
        }
        if claimed == 0 {
            return Err(invalid("no header says how many samples a trace has"));
        }
        let stride = self.stride(claimed);
        Err(invalid(format!(
            "it is cut short, or its headers are wrong: a trace of {claimed} samples takes {stride} bytes, \
             and after {} such traces {} bytes are left over",
            bytes / stride,
            bytes % stride
        )))
    }

    /// Where one of its `traces` starts, and how many samples that has.
    pub(crate) fn place(self, traces: &Traces, trace: usize) -> (u64, usize) {
        let regular = || (self.start + trace as u64 * self.stride(traces.longest), traces.longest);
        traces.places.get(trace).copied().unwrap_or_else(regular)
    }
}
