//! An array's second copy, in a device's memory. Bytes move only when the other side asks for them.

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

/// A copy of one array's bytes on a device. It starts as zeros, and is dropped before those bytes.
pub trait Replica: fmt::Debug + Send + Sync {
    /// The device's address of the first byte.
    fn address(&self) -> u64;

    /// Sets the copy to zeros.
    fn clear(&self) -> io::Result<()>;

    /// Copies the array to the device.
    ///
    /// # Safety
    /// Nothing writes the array, and no kernel uses the copy.
    unsafe fn send(&self) -> io::Result<()>;

    /// Copies the array from the device.
    ///
    /// # Safety
    /// Nothing else uses the array, and no kernel writes the copy.
    unsafe fn fetch(&self) -> io::Result<()>;
}

/// The host has the newest bytes, and they are zeros that nobody has looked at.
const BLANK: u8 = 0;
const HOST: u8 = 1;
const BOTH: u8 = 2;
const DEVICE: u8 = 3;

/// An array's replica, if it has one, and which side has the newest bytes.
#[derive(Debug, Default)]
pub(crate) struct Residence {
    newest: AtomicU8,
    replica: Mutex<Option<Box<dyn Replica>>>,
}

impl Residence {
    fn lock(&self) -> MutexGuard<'_, Option<Box<dyn Replica>>> {
        self.replica.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn has_replica(&self) -> bool {
        self.lock().is_some()
    }

    /// Brings the host's bytes up to date. Panics if the device has lost them.
    #[inline]
    pub(crate) fn visit(&self) {
        if matches!(self.newest.load(Ordering::Acquire), BLANK | DEVICE) {
            self.catch_up();
        }
    }

    #[cold]
    fn catch_up(&self) {
        let replica = self.lock();
        match (self.newest.load(Ordering::Acquire), &*replica) {
            (BLANK, _) => self.newest.store(HOST, Ordering::Release),
            (DEVICE, Some(replica)) => {
                // SAFETY: the array has had no view since the device wrote it, and others wait for the lock.
                unsafe { replica.fetch() }.unwrap_or_else(|error| panic!("a field is lost: {error}"));
                self.newest.store(BOTH, Ordering::Release);
            }
            _ => {}
        }
    }

    /// Records a change by whichever side had the bytes last.
    pub(crate) fn touch(&mut self) {
        if *self.newest.get_mut() == BOTH {
            *self.newest.get_mut() = HOST;
        }
    }

    pub(crate) fn clear(&mut self) {
        *self.newest.get_mut() = BLANK;
    }

    /// Brings the replica up to date, and gives its address. If there is none, `make` may make one.
    pub(crate) fn send<E: From<io::Error>>(
        &self,
        writes: bool,
        make: impl FnOnce() -> Result<Option<Box<dyn Replica>>, E>,
    ) -> Result<Option<u64>, E> {
        let mut replica = self.lock();
        let is_new = replica.is_none();
        if is_new {
            *replica = make()?;
        }
        let Some(replica) = &*replica else { return Ok(None) };
        let newest = self.newest.load(Ordering::Acquire);
        match newest {
            BLANK if !is_new => replica.clear()?,
            // SAFETY: the array is borrowed, and kernels are given only a replica that is up to date.
            HOST => unsafe { replica.send() }?,
            _ => {}
        }
        self.newest.store(if writes || newest == DEVICE { DEVICE } else { BOTH }, Ordering::Release);
        Ok(Some(replica.address()))
    }
}
