//! The header of a `.npy` file, checked so that what it promises can be trusted.

use std::fs::File;
use std::io::{self, Read};

use ndarray_npy::npy::header::{Header, Layout};

use crate::encoding::{Encoding, Stored};

/// NumPy refuses longer headers too.
const LONGEST: usize = 10_000;
/// NumPy's own limit.
const MOST_AXES: usize = 64;
/// A header of plain numbers has two. The parser's time and stack grow fast with their depth.
const MOST_BRACKETS: usize = 8;

/// What a `.npy` file of real numbers holds.
#[derive(Clone, Debug)]
pub struct NpyHeader {
    /// The number of entries along each axis.
    pub shape: Vec<usize>,
    /// NumPy's name for their type, such as `<f4`.
    pub dtype: String,
    /// Whether the first axis is the contiguous one.
    pub is_fortran: bool,
    /// Where the entries start in the file.
    pub start: u64,
    pub(crate) encoding: Encoding,
}

pub(crate) fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

/// The size of an array's numbers.
pub(crate) fn data_bytes(shape: &[usize], encoding: Encoding) -> io::Result<u64> {
    // An empty axis does not excuse the others.
    let lens = shape.iter().map(|&len| len.max(1) as u64);
    match lens.fold(encoding.bytes() as u64, u64::saturating_mul) {
        bytes if bytes >= 1 << 62 => Err(invalid(format!("the shape {shape:?} is too large"))),
        bytes => Ok(if shape.contains(&0) { 0 } else { bytes }),
    }
}

/// The header's bytes, if they are safe to parse.
fn bounded(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(12).read_to_end(&mut bytes)?;
    let len = match *bytes.strip_prefix(b"\x93NUMPY").unwrap_or_default() {
        [1, _, a, b, _, _] => 10 + usize::from(u16::from_le_bytes([a, b])),
        [_, _, a, b, c, d] => (u32::from_le_bytes([a, b, c, d]) as usize).saturating_add(12),
        _ => return Err(invalid("it is no .npy file, which starts with `\\x93NUMPY`")),
    };
    if !(12..=LONGEST).contains(&len) {
        return Err(invalid(format!("its header claims {len} bytes, and the limit is {LONGEST}")));
    }
    bytes.resize(len, 0);
    file.read_exact(&mut bytes[12..]).map_err(|_| invalid("it is cut short in its header"))?;
    if bytes.iter().filter(|byte| b"([{".contains(byte)).count() > MOST_BRACKETS {
        return Err(invalid("its header describes records, not plain numbers"));
    }
    Ok(bytes)
}

impl NpyHeader {
    /// Reads it from the start of `file`, and checks that the file is long enough for it.
    pub fn read(file: &File) -> io::Result<Self> {
        let bytes = bounded(file)?;
        let Header { type_descriptor, layout, shape } = Header::from_reader(&mut &bytes[..])
            .map_err(|error| invalid(format!("it is no .npy file ({error})")))?;
        if shape.len() > MOST_AXES {
            return Err(invalid(format!("it has {} axes, and the limit is {MOST_AXES}", shape.len())));
        }
        let dtype = type_descriptor.as_string().cloned().unwrap_or_default();
        let encoding = Encoding::parse(&dtype)
            .ok_or_else(|| invalid(format!("its type is {type_descriptor}, not integers or floats")))?;
        let (start, needed, metadata) = (bytes.len() as u64, data_bytes(&shape, encoding)?, file.metadata()?);
        let held = metadata.len().saturating_sub(start);
        if metadata.is_file() && held < needed {
            return Err(invalid(format!(
                "it is cut short: the shape {shape:?} needs {needed} bytes, but it has {held}"
            )));
        }
        let is_fortran = layout.is_fortran() && shape.iter().filter(|&&len| len > 1).count() > 1;
        Ok(Self { shape, dtype, is_fortran, start, encoding })
    }

    /// The header of a file of this machine's floats, in C order.
    pub fn of_floats(shape: &[usize], stored: Stored) -> io::Result<Vec<u8>> {
        header_bytes(shape, Encoding::new(stored, None))
    }

    /// The size of one entry.
    pub fn entry_bytes(&self) -> usize {
        self.encoding.bytes()
    }

    /// Fills `values` from as many entries, whose bytes it spoils.
    pub fn decode(&self, entries: &mut [u8], values: &mut [f64]) {
        self.encoding.decode(entries, values);
    }
}

pub(crate) fn header_bytes(shape: &[usize], encoding: Encoding) -> io::Result<Vec<u8>> {
    let type_descriptor = format!("'{}'", encoding.descriptor()).parse().map_err(io::Error::other)?;
    let header = Header { type_descriptor, layout: Layout::Standard, shape: shape.to_vec() };
    header.to_bytes().map_err(io::Error::other)
}
