//! Finds how long a file's traces are. Headers are often stale, so its size and contents decide.

use std::io;

use crate::bytes::ByteOrder;
use crate::source::Source;
use crate::trace::{self, HEADER_BYTES, RawHeader};
use crate::{SampleFormat, invalid};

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

    /// Refuses it if its headers give traces of several lengths, and those fill it exactly.
    pub(crate) fn check_not_ragged(self, source: &Source) -> io::Result<()> {
        let (mut offset, mut shortest, mut longest) = (self.start, u16::MAX, 0);
        while shortest > 0 && offset + self.header_bytes <= self.end {
            let samples = source.block::<HEADER_BYTES>(offset, self.order)?.get(trace::SAMPLES);
            (shortest, longest) = (shortest.min(samples), longest.max(samples));
            offset += self.stride(samples.into());
        }
        if offset == self.end && (1..longest).contains(&shortest) {
            return Err(invalid(format!(
                "its traces vary in length, from {shortest} to {longest} samples\n\
                 help: pad them to one length, as Seismic Unix's `suvlength` does"
            )));
        }
        Ok(())
    }

    /// The length of the traces, given what the binary header claims.
    pub(crate) fn samples(self, source: &Source, in_file: usize) -> io::Result<usize> {
        let in_trace = usize::from(self.first(source)?.get(trace::SAMPLES));
        // Where one stride is a multiple of the other, both line up only if the shorter is right.
        let lined_up = [in_file, in_trace].into_iter().filter(|&n| self.lines_up(source, n)).min();
        let claimed = if in_file > 0 { in_file } else { in_trace };
        if let Some(samples) = lined_up.or(self.is_filled_by(claimed).then_some(claimed)) {
            return Ok(samples);
        }
        self.check_not_ragged(source)?;
        if claimed == 0 {
            return Err(invalid("no header says how many samples a trace has"));
        }
        let (bytes, stride) = (self.end - self.start, self.stride(claimed));
        Err(invalid(format!(
            "it is cut short, or its headers are wrong: a trace of {claimed} samples takes {stride} bytes, \
             and after {} such traces {} bytes are left over",
            bytes / stride,
            bytes % stride
        )))
    }
}
