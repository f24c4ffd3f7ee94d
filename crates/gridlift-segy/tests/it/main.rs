//! Tests on files that are put together byte by byte, at the places that the standard gives.

mod mutation;
mod reading;
mod writing;

use std::io;

use gridlift_segy::Reader;
use ndarray::Array2;

/// A file in the making.
#[derive(Clone)]
struct Bytes {
    bytes: Vec<u8>,
    /// Turns a big-endian number to the file's order.
    turn: fn(&mut [u8]),
    /// Where each trace starts.
    traces: Vec<usize>,
}

const BIG: fn(&mut [u8]) = |_| ();
const LITTLE: fn(&mut [u8]) = <[u8]>::reverse;

impl Bytes {
    /// The file headers of revision 0, with an interval of 2 ms.
    fn segy(turn: fn(&mut [u8]), format: i16, samples: u16) -> Self {
        let file = Self { bytes: [[b' '; 3200].as_slice(), &[0; 400]].concat(), turn, traces: Vec::new() };
        file.with(3217, 2000u16).with(3221, samples).with(3225, format)
    }

    fn seismic_unix(turn: fn(&mut [u8])) -> Self {
        Self { bytes: Vec::new(), turn, traces: Vec::new() }
    }

    /// Sets the number that starts at this byte of the file, counting from 1.
    fn with(mut self, byte: usize, value: impl num_traits::ToBytes) -> Self {
        let value = value.to_be_bytes();
        let number = &mut self.bytes[byte - 1..][..value.as_ref().len()];
        number.copy_from_slice(value.as_ref());
        (self.turn)(number);
        self
    }

    /// Sets a number in every trace's header.
    fn in_traces(self, byte: usize, value: impl num_traits::ToBytes + Copy) -> Self {
        self.traces.clone().into_iter().fold(self, |file, start| file.with(start + byte, value))
    }

    fn then(mut self, bytes: &[u8]) -> Self {
        self.bytes.extend(bytes);
        self
    }

    /// Adds a trace of big-endian samples, after headers of this size.
    fn trace(mut self, header_bytes: usize, width: usize, samples: &[u8]) -> Self {
        let (start, mut samples) = (self.bytes.len(), samples.to_vec());
        samples.chunks_mut(width).for_each(self.turn);
        self.traces.push(start);
        let count = (samples.len() / width) as u16;
        self.then(&vec![0; header_bytes]).then(&samples).with(start + 115, count).with(start + 117, 2000u16)
    }

    fn floats(self, traces: &Array2<f32>) -> Self {
        let bytes =
            |row: ndarray::ArrayView1<'_, f32>| row.iter().flat_map(|v| v.to_be_bytes()).collect::<Vec<_>>();
        traces.rows().into_iter().fold(self, |file, row| file.trace(240, 4, &bytes(row)))
    }

    fn open(&self, name: &str) -> io::Result<Reader> {
        open(&self.bytes, name)
    }
}

fn open(bytes: &[u8], name: &str) -> io::Result<Reader> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join(name), bytes)?;
    Reader::open(&folder.path().join(name))
}

fn ramp(traces: usize, samples: usize) -> Array2<f32> {
    Array2::from_shape_fn((traces, samples), |(trace, sample)| {
        100.1 * trace as f32 - 0.3 * sample as f32 + 0.7
    })
}
