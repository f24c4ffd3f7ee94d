//! A saved `TimeFunction` whose levels lie in a file, or compressed, and not in one array.

use std::path::Path;

use gridlift_runtime::Array;
use gridlift_stream::{Store, Stream};
use ndarray::{ArrayD, ArrayRef, Dimension};

use super::{Levels, storage};
use crate::{Error, ErrorKind, Real, Result, TimeFunction};

#[derive(Debug)]
pub(crate) struct Streamed {
    pub stream: Stream,
    /// Level `every * i` is at index `i`.
    pub every: i64,
    /// What views show: the field's shape, with no levels.
    pub empty: Array,
    /// Whether levels are added as they are needed.
    grows: bool,
}

impl Streamed {
    pub(crate) fn provide(&mut self, levels: usize) -> Result<()> {
        if self.grows { Ok(self.stream.lengthen(levels)?) } else { Ok(()) }
    }
}

impl<T: Real> TimeFunction<T> {
    /// A field for `save` that keeps its levels in `store`. Each run adds those that it needs, as zeros.
    ///
    /// A run holds only a few in memory at a time, and views show none: use [`Self::read_level`].
    ///
    /// ```
    /// # use gridlift::{Args, Grid, Operator, Options, Program, Store, TimeFunction};
    /// let program = Program::parse("count", "grid x; u: TimeFunction(save); for t { u[t+1] = u + 1; }")?;
    /// let grid = Grid::new([1000]);
    /// let mut u = TimeFunction::<f32>::streamed(&grid, Store::compressed())?;
    /// Operator::new(&program, Options::new())?.run(&grid, 0..500, Args::new().bind("u", &mut u))?;
    /// assert_eq!(u.read_level(321)?[0], 321.0);
    /// assert!(u.stream()?.memory_bytes() < 100_000);
    /// # Ok::<(), gridlift::Error>(())
    /// ```
    pub fn streamed(shape: impl AsRef<[usize]>, store: Store) -> Result<Self> {
        Self::streaming(Stream::new(store, &[&[0], shape.as_ref()].concat(), T::TYPE)?, true)
    }

    /// A field for `save` whose levels are read from a `.npy` file as a run needs them.
    ///
    /// A run that writes them works on a copy of the file, until that is [committed](Stream::commit).
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::streaming(Stream::open(path)?, false)
    }

    fn streaming(stream: Stream, grows: bool) -> Result<Self> {
        let empty =
            Array::zeros(T::TYPE, &[&[0], &stream.shape()[1..]].concat(), &vec![0; stream.shape().len()])?;
        Ok(Self::with_levels(Levels::Streamed(Streamed { stream, every: 1, empty, grows })))
    }

    /// The stream of a streamed field, to [commit](Stream::commit) it or to ask its size.
    pub fn stream(&self) -> Result<&Stream> {
        if let Levels::Streamed(streamed) = &self.levels { Ok(&streamed.stream) } else { Err(not_streamed()) }
    }

    /// The same, to set [how many levels are in flight](Stream::set_in_flight).
    pub fn stream_mut(&mut self) -> Result<&mut Stream> {
        if let Levels::Streamed(streamed) = &mut self.levels {
            Ok(&mut streamed.stream)
        } else {
            Err(not_streamed())
        }
    }

    /// A copy of one time level, whether the field is streamed or not.
    pub fn read_level(&self, level: i64) -> Result<ArrayD<T>> {
        let Ok(stream) = self.stream() else { return Ok(self.level(level)?.to_owned()) };
        let mut array = storage::bare::<T>(&stream.shape()[1..])?;
        stream.load(self.levels.position(level)?, &mut array)?;
        Ok(array.view().to_owned())
    }

    /// Sets one time level, whether the field is streamed or not. One from [`Self::streamed`] grows to hold it.
    pub fn write_level<D: Dimension>(&mut self, level: i64, values: &ArrayRef<T, D>) -> Result<()> {
        let check = |own: &[usize]| match values.shape() {
            given if given == own => Ok(()),
            given => {
                Err(Error::argument(format!("a level has shape {own:?}, but the data has shape {given:?}")))
            }
        };
        let Levels::Streamed(streamed) = &mut self.levels else {
            check(self.level(level)?.shape())?;
            return self.level_mut(level).map(|mut own| own.assign(values));
        };
        check(&streamed.stream.shape()[1..])?;
        if let (Ok(index), 0) = (usize::try_from(level / streamed.every), level % streamed.every) {
            streamed.provide(index + 1)?;
        }
        Ok(self.stream()?.save(self.levels.position(level)?, &storage::copy_of(values.view().into_dyn())?)?)
    }
}

fn not_streamed() -> Error {
    Error::argument("the field is not streamed").with_help("make it with `TimeFunction::streamed` or `open`")
}

pub(super) fn not_in_memory() -> Error {
    Error::argument("the levels of a streamed field are not in memory")
        .with_help("copy one with `read_level` or `write_level`")
}

impl From<gridlift_stream::Error> for Error {
    fn from(error: gridlift_stream::Error) -> Self {
        let kind = match error {
            gridlift_stream::Error::Setup(_) => ErrorKind::Argument,
            gridlift_stream::Error::Store(_) => ErrorKind::Store,
            gridlift_stream::Error::Memory(_) => ErrorKind::Memory,
        };
        Self::new(kind, error.to_string())
    }
}
