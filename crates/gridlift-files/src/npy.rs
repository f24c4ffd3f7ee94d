//! Reads and writes NumPy files a piece at a time, so that no array is ever held twice.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use gridlift_stream::NpyHeader;
use ndarray::{ArrayD, ArrayViewD, ArrayViewMutD, Axis, CowArray, Dimension, IxDyn, aview1};
use num_traits::{AsPrimitive, Float};

use crate::{stored, write_floats};

/// How many entries are converted at a time.
const PIECE: usize = 4096;

/// A file whose header has been read. Its entries may be of any real type, byte order and memory order.
pub struct Npy {
    path: PathBuf,
    header: NpyHeader,
    reader: BufReader<File>,
    /// The entry that `reader` is at.
    next: usize,
    bytes: Vec<u8>,
    values: Vec<f64>,
    /// The number of entries along each axis.
    pub shape: Vec<usize>,
}

fn failure(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot read `{}`: {error}", path.display()))
}

impl Npy {
    /// Reads the header, and checks that the file is long enough for it.
    pub fn open(path: &Path) -> io::Result<Self> {
        let opened = File::open(path).and_then(|file| Ok((NpyHeader::read(&file)?, file)));
        let (header, file) = opened.map_err(|error| failure(path, error))?;
        Ok(Self {
            path: path.into(),
            reader: BufReader::new(file),
            next: 0,
            bytes: vec![0; PIECE * header.entry_bytes()],
            values: vec![0.0; PIECE],
            shape: header.shape.clone(),
            header,
        })
    }

    /// NumPy's name for the type of the entries, such as `<f4`.
    pub fn dtype(&self) -> &str {
        &self.header.dtype
    }

    /// The size of one entry in the file.
    pub fn entry_bytes(&self) -> usize {
        self.header.entry_bytes()
    }

    /// Whether the first axis is the contiguous one.
    pub fn is_fortran(&self) -> bool {
        self.header.is_fortran
    }

    /// The entries as f64.
    pub fn read(self) -> io::Result<ArrayD<f64>> {
        self.read_as()
    }

    /// The entries, rounded to `T`.
    pub fn read_as<T: Float>(mut self) -> io::Result<ArrayD<T>> {
        self.read_part(&self.shape.iter().map(|&len| 0..len).collect::<Vec<_>>())
    }

    /// The entries in one range of each axis, rounded to `T`. One that is too large for it is an error.
    ///
    /// # Panics
    ///
    /// If the ranges do not fit the shape.
    pub fn read_part<T: Float>(&mut self, ranges: &[Range<usize>]) -> io::Result<ArrayD<T>> {
        assert!(ranges.len() == self.shape.len() && ranges.iter().zip(&self.shape).all(|(r, &n)| r.end <= n));
        let shape: Vec<_> = ranges.iter().map(Range::len).collect();
        let (len, mut entries) = (shape.iter().product(), Vec::new());
        if entries.try_reserve_exact(len).is_err() {
            let message = format!("the shape {shape:?} does not fit in memory");
            return Err(failure(&self.path, io::Error::new(io::ErrorKind::OutOfMemory, message)));
        }
        entries.resize(len, T::zero());
        let mut array = ArrayD::from_shape_vec(shape, entries).map_err(io::Error::other)?;
        let corner = ranges.iter().map(|range| range.start).collect();
        let too_large = Cell::new(None);
        self.fill(array.view_mut(), corner, |entry| {
            let nearest = T::from(entry).expect("floats round");
            if nearest.is_infinite() && entry.is_finite() {
                too_large.set(Some(entry));
            }
            nearest
        })?;
        let Some(entry) = too_large.get() else { return Ok(array) };
        let message = format!("it holds {entry:e}, too large for f{}", 8 * size_of::<T>());
        Err(failure(&self.path, io::Error::other(message)))
    }

    /// Reads the entries into an array of the file's shape.
    pub fn read_into<T>(self, array: ArrayViewMutD<'_, T>, convert: impl Fn(f64) -> T) -> io::Result<()> {
        let shape = array.shape().to_vec();
        self.read_part_into(array, &shape, &vec![0; shape.len()], convert)
    }

    /// Reads the block that starts at `corner` into `array`. The file must have this `shape`, and hold the block.
    pub fn read_part_into<T>(
        mut self,
        array: ArrayViewMutD<'_, T>,
        shape: &[usize],
        corner: &[usize],
        convert: impl Fn(f64) -> T,
    ) -> io::Result<()> {
        // Axes of length 1 may come and go.
        let long = |shape: &[usize]| shape.iter().copied().filter(|&len| len != 1).collect::<Vec<_>>();
        if long(shape) != long(&self.shape) {
            let message = format!("its shape is {:?}, not {shape:?}", self.shape);
            return Err(failure(&self.path, io::Error::other(message)));
        }
        self.shape = shape.to_vec();
        self.fill(array, corner.to_vec(), convert)
    }

    /// Fills `array` from the block of the file that starts at `corner`.
    fn fill<T>(
        &mut self,
        mut array: ArrayViewMutD<'_, T>,
        mut corner: Vec<usize>,
        convert: impl Fn(f64) -> T,
    ) -> io::Result<()> {
        if array.is_empty() {
            return Ok(());
        }
        let mut shape = self.shape.clone();
        if self.is_fortran() {
            array = array.reversed_axes();
            corner.reverse();
            shape.reverse();
        }
        self.fill_block(array, &corner, &shape, 0, &convert).map_err(|error| failure(&self.path, error))
    }

    /// `outer` counts the blocks of `shape` that come before this one.
    fn fill_block<T>(
        &mut self,
        array: ArrayViewMutD<'_, T>,
        corner: &[usize],
        shape: &[usize],
        outer: usize,
        convert: &impl Fn(f64) -> T,
    ) -> io::Result<()> {
        let mut array = if array.ndim() == 0 { array.insert_axis(Axis(0)) } else { array };
        let first = outer * shape.first().unwrap_or(&1) + corner.first().unwrap_or(&0);
        if array.ndim() > 1 {
            return (first..).zip(array.outer_iter_mut()).try_for_each(|(index, block)| {
                self.fill_block(block, &corner[1..], &shape[1..], index, convert)
            });
        }
        let width = self.header.entry_bytes();
        // Reading in order never seeks, so a pipe will do.
        self.reader.seek_relative((first as i64 - self.next as i64) * width as i64)?;
        self.next = first + array.len();
        for mut row in array.rows_mut() {
            for mut piece in row.axis_chunks_iter_mut(Axis(0), PIECE) {
                let (bytes, values) =
                    (&mut self.bytes[..piece.len() * width], &mut self.values[..piece.len()]);
                self.reader.read_exact(bytes)?;
                self.header.decode(bytes, values);
                piece.zip_mut_with(&aview1(values), |entry, &value| *entry = convert(value));
            }
        }
        Ok(())
    }
}

/// Writes an array in C order.
pub fn write<T: Float + AsPrimitive<f64>>(array: ArrayViewD<'_, T>, to: impl Write) -> io::Result<()> {
    write_blocks(array.shape(), [Ok(array.view().into())], to)
}

/// Writes `array` as the block at `corner` of a file of this `shape`, whose header is another's to write.
pub fn write_part<T: Float + AsPrimitive<f64>>(
    array: ArrayViewD<'_, T>,
    shape: &[usize],
    corner: &[usize],
    mut to: impl Write + Seek,
) -> io::Result<()> {
    let header = NpyHeader::of_floats(shape, stored::<T>())?.len();
    // From the last axis that is not whole, the entries follow each other in the file.
    let outer = shape.iter().zip(array.shape()).rposition(|(whole, own)| whole != own).unwrap_or(0);
    ndarray::indices(&array.shape()[..outer]).into_iter().try_for_each(|index| {
        let at = |axis: usize| corner[axis] + index.slice().get(axis).unwrap_or(&0);
        let first = (0..shape.len()).fold(0, |first, axis| first * shape[axis] + at(axis));
        to.seek(SeekFrom::Start((header + first * size_of::<T>()) as u64))?;
        let run = index.slice().iter().fold(array.view(), |run, &at| run.index_axis_move(Axis(0), at));
        write_floats(run, &mut to)
    })
}

/// Writes an array of this shape from blocks of it that follow each other in C order.
pub fn write_blocks<'a, T: Float + AsPrimitive<f64>>(
    shape: &[usize],
    blocks: impl IntoIterator<Item = io::Result<CowArray<'a, T, IxDyn>>>,
    mut to: impl Write,
) -> io::Result<()> {
    to.write_all(&NpyHeader::of_floats(shape, stored::<T>())?)?;
    blocks.into_iter().try_for_each(|block| write_floats(block?.view(), &mut to))
}
