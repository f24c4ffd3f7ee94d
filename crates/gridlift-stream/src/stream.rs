//! A saved field's levels, in a backing store.

use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gridlift_kernel::Type;
use gridlift_runtime::Array;

use crate::backing::{Compressed, Memory, NpyFile};
use crate::encoding::Encoding;
use crate::header::data_bytes;
use crate::levels::Levels;
use crate::store::Place;
use crate::{Backing, Error, Store, Stored};

/// By default, the levels in flight take about this much memory.
const BYTES_IN_FLIGHT: usize = 64 << 20;
const MOST_IN_FLIGHT_BY_DEFAULT: usize = 16;
const MOST_IN_FLIGHT: usize = 256;

/// Names a stream's contents: equal revisions mean equal levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision(u64);

impl Revision {
    pub(crate) fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// The levels of a saved field, kept in a [`Store`]. They start as zeros.
pub struct Stream {
    pub(crate) levels: Arc<Mutex<Levels>>,
    shape: Vec<usize>,
    in_flight: Option<usize>,
}

pub(crate) fn lock(levels: &Mutex<Levels>) -> MutexGuard<'_, Levels> {
    levels.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Stream {
    /// A new stream for runs in `precision`. The first axis of `shape` counts the levels.
    #[doc(hidden)]
    pub fn new(store: Store, shape: &[usize], precision: Type) -> Result<Self, Error> {
        let &levels =
            shape.first().ok_or(Error::Setup("a stream's shape starts with its levels".to_owned()))?;
        let stored = store.stored.unwrap_or(Stored::of(precision));
        let bound = if let Place::Compressed { bound } = store.place { bound } else { None };
        if let Some(bound) = bound {
            check_bound(bound, stored, precision)?;
        }
        let encoding = Encoding::new(stored, bound);
        let name = if let Place::File(path) = &store.place { quoted(path) } else { "the store".to_owned() };
        let cannot_create = |error| Error::io(&format!("create {name}"), &error);
        data_bytes(&[&[levels.max(1)], &shape[1..]].concat(), encoding).map_err(cannot_create)?;
        let mut backing: Box<dyn Backing> = match store.place {
            Place::Memory => Box::<Memory>::default(),
            Place::Compressed { .. } => Box::new(Compressed::new(stored.bytes())),
            Place::File(path) => Box::new(NpyFile::create(&path, shape, encoding).map_err(cannot_create)?),
            Place::Custom(backing) => backing,
        };
        backing.reserve(levels).map_err(cannot_create)?;
        Ok(Self::holding(backing, name, encoding, shape.to_vec()))
    }

    /// The levels in a `.npy` file of floats or integers, in either byte order and in C order.
    ///
    /// A run that writes them works on a copy of the file until it is [committed](Self::commit).
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let name = quoted(path.as_ref());
        let file =
            NpyFile::open(path.as_ref()).map_err(|error| Error::io(&format!("stream {name}"), &error))?;
        let (encoding, shape) = (file.encoding, file.shape.clone());
        let stream = Self::holding(Box::new(file), name, encoding, shape);
        lock(&stream.levels).filled = 0..stream.shape[0];
        Ok(stream)
    }

    fn holding(backing: Box<dyn Backing>, name: String, encoding: Encoding, shape: Vec<usize>) -> Self {
        let len = shape[1..].iter().fold(1, |len: usize, &along| len.saturating_mul(along));
        let levels = Arc::new(Mutex::new(Levels::new(backing, name, encoding, len)));
        Self { levels, shape, in_flight: None }
    }

    /// The number of levels, then the shape of one.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Sets how many levels are being copied while as many are computed, from 1 to 256. By default
    /// it is as many as fit in 64 MiB, from 1 to 16.
    pub fn set_in_flight(&mut self, levels: usize) -> Result<(), Error> {
        if !(1..=MOST_IN_FLIGHT).contains(&levels) {
            return Err(Error::Setup(format!("1 to {MOST_IN_FLIGHT} levels can be in flight, not {levels}")));
        }
        self.in_flight = Some(levels);
        Ok(())
    }

    /// How many levels of this size a run keeps in flight, unless it is told.
    #[doc(hidden)]
    pub fn default_in_flight(level_bytes: usize) -> usize {
        (BYTES_IN_FLIGHT / level_bytes.max(1)).clamp(1, MOST_IN_FLIGHT_BY_DEFAULT)
    }

    pub(crate) fn in_flight(&self, level_bytes: usize) -> usize {
        self.in_flight.unwrap_or(Self::default_in_flight(level_bytes))
    }

    /// Adds levels of zeros until there are `count`.
    pub fn lengthen(&mut self, count: usize) -> Result<(), Error> {
        if count > self.shape[0] {
            self.check_writable()?;
            let Levels { backing, encoding, name, .. } = &mut *lock(&self.levels);
            data_bytes(&[&[count], &self.shape[1..]].concat(), *encoding)
                .and_then(|_| backing.reserve(count))
                .map_err(|error| Error::io(&format!("write {name}"), &error))?;
            self.shape[0] = count;
        }
        Ok(())
    }

    /// Makes the levels permanent: a file now appears under its name, whole. It fails if any
    /// level could not be written.
    pub fn commit(&self) -> Result<(), Error> {
        let mut levels = lock(&self.levels);
        levels.check_whole()?;
        levels.backing.commit().map_err(|error| Error::io(&format!("write {}", levels.name), &error))
    }

    /// The index of the first level that was written with NaN or infinity in it.
    pub fn first_nonfinite(&self) -> Option<usize> {
        lock(&self.levels).nonfinite.first().copied()
    }

    /// How much memory the store holds; none, if it is a file.
    pub fn memory_bytes(&self) -> usize {
        lock(&self.levels).backing.memory_bytes()
    }

    /// The name of the present contents.
    #[doc(hidden)]
    pub fn revision(&self) -> Revision {
        lock(&self.levels).revision
    }

    /// Refuses a store that cannot take a run's results.
    #[doc(hidden)]
    pub fn check_writable(&self) -> Result<(), Error> {
        let levels = lock(&self.levels);
        let refusal = || {
            Error::Setup(format!("{} holds integers or long doubles, so it can only be read", levels.name))
        };
        levels.encoding.stored().map(drop).ok_or_else(refusal)
    }

    /// Copies a level into `array`. Panics unless it is there, and `array` has floats of its size.
    #[doc(hidden)]
    pub fn load(&self, index: usize, array: &mut Array) -> Result<(), Error> {
        self.level(index, array).load(index, array)
    }

    /// Copies `array` into a level. Panics unless it is there, and `array` has floats of its size.
    #[doc(hidden)]
    pub fn save(&self, index: usize, array: &Array) -> Result<(), Error> {
        self.check_writable()?;
        self.level(index, array).save(index, array)
    }

    fn level(&self, index: usize, array: &Array) -> MutexGuard<'_, Levels> {
        let levels = lock(&self.levels);
        assert!(index < self.shape[0], "the level is there");
        assert_eq!(array.layout().shape().iter().product::<usize>(), levels.len, "an array holds one level");
        levels
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream of shape {:?} in {}", self.shape, lock(&self.levels).name)
    }
}

fn quoted(path: &Path) -> String {
    format!("`{}`", path.display())
}

fn check_bound(bound: f64, stored: Stored, precision: Type) -> Result<(), Error> {
    if !(bound.is_normal() && bound > 0.0) {
        Err(Error::Setup(format!("the bound on the error must be finite and above zero, not {bound:e}")))
    } else if stored.bytes() < precision.bytes() {
        Err(Error::Setup(format!(
            "rounding to {} could break the bound of {bound:e}\nhelp: choose a bound or a narrower type, not both",
            stored.name()
        )))
    } else {
        Ok(())
    }
}
