//! Copies whole levels between arrays and a backing store, a piece at a time.

use std::collections::BTreeSet;
use std::ops::Range;

use gridlift_kernel::Type;
use gridlift_runtime::Array;

use crate::encoding::{Encoding, Number};
use crate::{Backing, Error, Revision};

/// A piece has this many numbers, so that it is still in the cache when it is passed on.
const PIECE: usize = 1 << 16;

pub(crate) struct Levels {
    pub backing: Box<dyn Backing>,
    /// What messages call the store.
    pub name: String,
    pub encoding: Encoding,
    /// The numbers in one level.
    pub len: usize,
    /// Levels outside these have never been written.
    pub filled: Range<usize>,
    /// The levels that were saved with NaN or infinity in them.
    pub nonfinite: BTreeSet<usize>,
    /// Why a level was lost, if one was.
    pub loss: Option<Error>,
    pub revision: Revision,
}

impl Levels {
    pub(crate) fn new(backing: Box<dyn Backing>, name: String, encoding: Encoding, len: usize) -> Self {
        let (nonfinite, revision) = (BTreeSet::new(), Revision::fresh());
        Self { backing, name, encoding, len, filled: 0..0, nonfinite, loss: None, revision }
    }

    pub(crate) fn check_whole(&self) -> Result<(), Error> {
        self.loss.clone().map_or(Ok(()), Err)
    }

    /// Fills `array`, which has a level's size.
    pub(crate) fn load(&mut self, level: usize, array: &mut Array) -> Result<(), Error> {
        self.check_whole()?;
        match array.layout().element() {
            _ if !self.filled.contains(&level) => array.clear(),
            Type::F32 => self.load_as::<f32>(level, array)?,
            _ => self.load_as::<f64>(level, array)?,
        }
        Ok(())
    }

    /// Keeps `array`, which has a level's size. If that fails, so does all later use.
    pub(crate) fn save(&mut self, level: usize, array: &Array) -> Result<(), Error> {
        self.check_whole()?;
        self.revision = Revision::fresh();
        let Range { start, end } = if self.filled.is_empty() { level..level } else { self.filled.clone() };
        self.filled = start.min(level)..end.max(level + 1);
        let outcome = match array.layout().element() {
            Type::F32 => self.save_as::<f32>(level, array),
            _ => self.save_as::<f64>(level, array),
        };
        outcome.inspect_err(|error| self.loss = Some(error.clone()))
    }

    /// The offset and the length in bytes of the piece that starts with number `first` of a level.
    fn piece(&self, level: usize, first: usize) -> (u64, usize) {
        let width = self.encoding.bytes();
        ((level as u64 * self.len as u64 + first as u64) * width as u64, PIECE.min(self.len - first) * width)
    }

    fn load_as<T: Number>(&mut self, level: usize, array: &mut Array) -> Result<(), Error> {
        let (width, mut done) = (self.encoding.bytes(), 0);
        let mut bytes = vec![0; self.piece(level, 0).1];
        for mut row in array.view_mut::<T>().rows_mut() {
            let mut row = row.as_slice_mut().expect("rows are contiguous");
            while let Some(part) = row.split_off_mut(..row.len().min(PIECE - done % PIECE))
                && !part.is_empty()
            {
                if done % PIECE == 0 {
                    let (offset, len) = self.piece(level, done);
                    let outcome = self.backing.read(offset, &mut bytes[..len]);
                    outcome.map_err(|error| {
                        Error::io(&format!("read level {level} of {}", self.name), &error)
                    })?;
                }
                self.encoding.decode(&mut bytes[done % PIECE * width..][..part.len() * width], part);
                done += part.len();
            }
        }
        Ok(())
    }

    fn save_as<T: Number>(&mut self, level: usize, array: &Array) -> Result<(), Error> {
        let action = format!("write level {level} of {}", self.name);
        let stored = self.encoding.stored().expect("the stream is writable");
        let too_large = |value: f64| {
            let message = format!("cannot {action}: {value:e} is too large for {}", stored.name());
            Error::Store(message + "\nhelp: store a wider type, or scale the field")
        };
        let (width, mut done, mut is_finite) = (stored.bytes(), 0, true);
        let mut bytes = vec![0; self.piece(level, 0).1];
        for row in array.view::<T>().rows() {
            let mut row = row.as_slice().expect("rows are contiguous");
            is_finite = row.iter().fold(is_finite, |all, &value| all & value.into().is_finite());
            while let Some(part) = row.split_off(..row.len().min(PIECE - done % PIECE))
                && !part.is_empty()
            {
                let (first, within) = (done - done % PIECE, done % PIECE);
                let encoded = &mut bytes[within * width..][..part.len() * width];
                self.encoding.encode(stored, part, encoded).map_err(too_large)?;
                done += part.len();
                if done % PIECE == 0 || done == self.len {
                    let (offset, len) = self.piece(level, first);
                    self.backing.write(offset, &bytes[..len]).map_err(|error| Error::io(&action, &error))?;
                }
            }
        }
        self.nonfinite.remove(&level);
        self.nonfinite.extend((!is_finite).then_some(level));
        Ok(())
    }
}
