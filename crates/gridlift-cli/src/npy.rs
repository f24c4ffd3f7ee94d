//! Reads and writes NumPy files, an entry at a time, so that no array is ever held twice.

use std::fs::File;
use std::io::{self, BufReader, Seek, Write};
use std::path::{Path, PathBuf};

use gridlift::ndarray::{ArrayD, ArrayViewD, ArrayViewMutD};
use npyz::half::f16;
use npyz::{AutoSerialize, DType, Deserialize, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};
use num_traits::AsPrimitive;

use crate::Result;

const BUFFER_BYTES: usize = 1 << 20;

/// A file whose header has been read.
pub struct Npy {
    path: PathBuf,
    file: NpyFile<BufReader<File>>,
    /// The number of entries along each axis.
    pub shape: Vec<usize>,
}

impl Npy {
    /// Reads the header, and checks that the file is long enough for it.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let mut reader = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
            let header = NpyHeader::from_reader(&mut reader)?;
            // A header may promise more than any memory holds, so look before anything is allocated.
            let metadata = reader.get_ref().metadata()?;
            let promised = header
                .shape()
                .iter()
                .fold(header.dtype().num_bytes().unwrap_or(0) as f64, |bytes, &len| bytes * len as f64);
            if metadata.is_file() && promised > (metadata.len() - reader.stream_position()?) as f64 {
                return Err(io::Error::other(format!(
                    "it is cut short: shape {:?} needs {promised} bytes",
                    header.shape()
                )));
            }
            Ok(NpyFile::with_header(header, reader))
        };
        let file = open().map_err(|error| failure(path, error))?;
        Ok(Self { path: path.into(), shape: file.shape().iter().map(|&len| len as usize).collect(), file })
    }

    /// Reads the entries, of any real type, into an array of the file's shape.
    pub fn read_into<T: Copy>(self, array: ArrayViewMutD<'_, T>, convert: impl Fn(f64) -> T) -> Result<()> {
        let Self { path, file, .. } = self;
        let dtype = file.dtype();
        let kind =
            if let DType::Plain(kind) = &dtype { Some((kind.type_char(), kind.size_field())) } else { None };
        macro_rules! read {
            ($stored:ty) => {
                copy(file, array, |entry: $stored| convert(entry.as_()))
            };
        }
        let outcome = match kind {
            Some((TypeChar::Float, 2)) => copy(file, array, |entry: f16| convert(entry.to_f64())),
            Some((TypeChar::Float, 4)) => read!(f32),
            Some((TypeChar::Float, 8)) => read!(f64),
            Some((TypeChar::Int, 1)) => read!(i8),
            Some((TypeChar::Int, 2)) => read!(i16),
            Some((TypeChar::Int, 4)) => read!(i32),
            Some((TypeChar::Int, 8)) => read!(i64),
            Some((TypeChar::Uint, 1)) => read!(u8),
            Some((TypeChar::Uint, 2)) => read!(u16),
            Some((TypeChar::Uint, 4)) => read!(u32),
            Some((TypeChar::Uint, 8)) => read!(u64),
            Some((TypeChar::Bool, 1)) => copy(file, array, |entry: bool| convert(entry.into())),
            _ => Err(io::Error::other(format!(
                "its dtype {} is not a real number of up to 64 bits",
                dtype.descr()
            ))),
        };
        outcome.map_err(|error| failure(&path, error))
    }

    /// The entries as f64.
    pub fn read(self) -> Result<ArrayD<f64>> {
        let mut array = ArrayD::zeros(&self.shape[..]);
        self.read_into(array.view_mut(), |entry| entry)?;
        Ok(array)
    }
}

fn failure(path: &Path, error: io::Error) -> Box<dyn std::error::Error> {
    format!("cannot read `{}` as a .npy file: {error}", path.display()).into()
}

fn copy<S: Deserialize, T>(
    file: NpyFile<BufReader<File>>,
    array: ArrayViewMutD<'_, T>,
    convert: impl Fn(S) -> T,
) -> io::Result<()> {
    let mut array = if file.order() == Order::Fortran { array.reversed_axes() } else { array };
    let mut entries = file.data::<S>().map_err(io::Error::other)?;
    for row in array.rows_mut() {
        for (entry, stored) in row.into_iter().zip(&mut entries) {
            *entry = convert(stored?);
        }
    }
    Ok(())
}

/// Writes an array in C order.
pub fn write<T: AutoSerialize>(array: ArrayViewD<'_, T>, to: impl Write) -> io::Result<()> {
    let shape: Vec<_> = array.shape().iter().map(|&len| len as u64).collect();
    let mut to = io::BufWriter::with_capacity(BUFFER_BYTES, to);
    let mut writer =
        npyz::WriteOptions::<T>::new().default_dtype().shape(&shape).writer(&mut to).begin_nd()?;
    array.rows().into_iter().try_for_each(|row| row.iter().try_for_each(|entry| writer.push(entry)))?;
    writer.finish()?;
    to.flush()
}
