//! The process's GPU, and what lies in its memory.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;
use std::{fmt, io};

use bytemuck::Pod;
use gridlift_kernel::{Layout, Type};
use gridlift_runtime::{Array, Replica, ranks_on_machine};

use crate::Error;
use crate::device::Device;
use crate::driver::Driver;

/// Kernels may load, and ignore, this much beyond either end of an array.
const SLACK: usize = 256;
/// A smaller array may share pages with others, and is quick to copy anyway.
const SMALLEST_PINNED: usize = 1 << 20;
/// The size of each piece of a sample, and how many it has. The card waits while they are fetched.
const SAMPLE_BYTES: usize = 1 << 15;
const SAMPLE_PIECES: usize = 8;

static SHARED: OnceLock<Result<Gpu, String>> = OnceLock::new();

/// One of the cards that `CUDA_VISIBLE_DEVICES` leaves: the first, or under MPI this rank's.
pub struct Gpu {
    pub(crate) device: Box<dyn Device>,
    tally: Mutex<Tally>,
}

/// What this process has asked of the card so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// The bytes of arrays that have gone to it.
    pub sent: usize,
    /// The bytes of arrays that have come back.
    pub fetched: usize,
    /// Launches made one by one.
    pub launched: usize,
    /// Launches made by replaying graphs.
    pub replayed: usize,
}

impl Gpu {
    /// The GPU, or why there is none.
    pub fn shared() -> Result<&'static Self, &'static str> {
        #[cfg(feature = "emulator")]
        if std::env::var_os("GRIDLIFT_EMULATOR").is_some() {
            return Ok(Self::real_or_emulated());
        }
        SHARED.get_or_init(Self::open).as_ref().map_err(String::as_str)
    }

    fn open() -> Result<Self, String> {
        Driver::open().map(Self::new).map_err(|error| error.to_string())
    }

    fn new(device: impl Device + 'static) -> Self {
        Self { device: Box::new(device), tally: Mutex::default() }
    }

    /// Lets an emulator stand in if there is no GPU. Panics if [`Gpu::shared`] has already found none.
    #[cfg(feature = "emulator")]
    pub fn real_or_emulated() -> &'static Self {
        let open = || Self::open().or_else(|_| Ok(Self::new(crate::emulated::Emulated::new())));
        SHARED.get_or_init(open).as_ref().expect("nothing has asked for the GPU yet")
    }

    /// The card's name.
    pub fn name(&self) -> &str {
        &self.device.properties().name
    }

    /// What this process has asked of the card so far.
    pub fn tally(&self) -> Tally {
        *self.count()
    }

    pub(crate) fn count(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether it is the tests' stand-in for a card.
    #[cfg(feature = "emulator")]
    pub fn is_emulated(&self) -> bool {
        self.name() == crate::emulated::NAME
    }

    /// The bytes of its memory that are free.
    pub fn free_bytes(&self) -> Result<usize, Error> {
        Ok(self.device.memory()?.0)
    }

    /// This rank's share of those.
    pub fn free_share(&self) -> Result<usize, Error> {
        Ok(self.free_bytes()? / ranks_on_machine().div_ceil(self.device.properties().cards))
    }

    /// Measures the bytes that the driver's own copy reads and writes in a second: the best of ten.
    pub fn copy_bandwidth(&'static self, bytes: usize) -> Result<f64, Error> {
        let (from, to) = (self.zeros(bytes)?, self.zeros(bytes)?);
        (0..10).try_fold(0.0, |best: f64, _| {
            let clock = Instant::now();
            // SAFETY: both allocations are this call's own.
            unsafe { self.device.copy(to.address(), from.address(), bytes) }?;
            Ok(best.max(2.0 * bytes as f64 / clock.elapsed().as_secs_f64()))
        })
    }

    /// Refuses at once if `arrays` do not all fit, so that the message has the whole need.
    pub fn check_room<'a>(&self, arrays: impl Iterator<Item = &'a Array>) -> Result<(), Error> {
        let needed = arrays.filter(|it| !it.has_replica()).map(|it| it.layout().bytes() + 2 * SLACK).sum();
        if needed > 0 && needed > self.free_bytes()? { Err(self.lacks(needed)) } else { Ok(()) }
    }

    fn lacks(&self, needed: usize) -> Error {
        self.device.memory().map_or_else(Error::Driver, |(free, total)| Error::Memory { needed, free, total })
    }

    /// The address of entry zero in the card's copy of `array`, which this makes or brings up to date.
    ///
    /// # Safety
    /// If kernels are to write it, the caller holds the array exclusively until they have finished.
    pub unsafe fn address(&'static self, array: &Array, writes: bool) -> Result<u64, Error> {
        // SAFETY: the caller's promise.
        unsafe { self.mirror(array, writes, false) }
    }

    /// The same for an array that will be copied to and fro, whose pages it therefore pins.
    ///
    /// # Safety
    /// As for [`Gpu::address`].
    pub unsafe fn pinned_address(&'static self, array: &Array, writes: bool) -> Result<u64, Error> {
        // SAFETY: the caller's promise.
        unsafe { self.mirror(array, writes, array.layout().bytes() >= SMALLEST_PINNED) }
    }

    unsafe fn mirror(&'static self, array: &Array, writes: bool, pins: bool) -> Result<u64, Error> {
        let bytes = array.layout().bytes();
        let make = |host: *mut u8| {
            let memory = self.zeros(bytes)?;
            // SAFETY: the array's bytes outlive its replica. Unpinned, they are only slower to copy.
            let is_pinned = pins && unsafe { self.device.pin(host, bytes) }.is_ok();
            Ok(Box::new(Mirror { memory, host, is_pinned }) as Box<dyn Replica>)
        };
        // SAFETY: the caller's promise.
        unsafe { array.replicate(writes, make) }
    }

    pub(crate) fn zeros(&'static self, bytes: usize) -> Result<Allocation, Error> {
        let whole = bytes + 2 * SLACK;
        let start = self.device.allocate(whole)?.ok_or_else(|| self.lacks(whole))?;
        let allocation = Allocation { gpu: self, start, bytes };
        // SAFETY: it is new.
        unsafe { self.device.clear(start, whole) }?;
        Ok(allocation)
    }

    pub(crate) fn copy_of<T: Pod>(&'static self, values: &[T]) -> Result<Allocation, Error> {
        let allocation = self.zeros(size_of_val(values))?;
        // SAFETY: it is new, and of that size.
        unsafe { self.device.upload(allocation.address(), values.as_ptr().cast(), allocation.bytes) }?;
        Ok(allocation)
    }

    /// # Safety
    /// There are `count` values at `address`, and no launch that writes them is unfinished.
    pub(crate) unsafe fn read<T: Pod>(&self, address: u64, count: usize) -> io::Result<Vec<T>> {
        let mut values = vec![T::zeroed(); count];
        // SAFETY: the caller's promise.
        unsafe { self.device.download(values.as_mut_ptr().cast(), address, size_of_val(&values[..])) }?;
        Ok(values)
    }

    /// Whether there is NaN in a sample of an array, a different one for each `turn`.
    ///
    /// # Safety
    /// `origin` is entry zero of floats with this `layout`, and no launch that writes them is unfinished.
    pub(crate) unsafe fn samples_nan(&self, origin: u64, layout: &Layout, turn: usize) -> io::Result<bool> {
        let (element, samples) = (layout.element(), layout.bytes().div_ceil(SAMPLE_BYTES));
        let (start, stride) =
            (origin - (layout.origin() * element.bytes()) as u64, samples.div_ceil(SAMPLE_PIECES).max(1));
        // Successive turns look at places far apart.
        let first = turn.wrapping_mul(stride / 11 + 1) % stride;
        (first..samples).step_by(stride).try_fold(false, |found, sample| {
            let skipped = sample * SAMPLE_BYTES;
            let (from, count) =
                (start + skipped as u64, (layout.bytes() - skipped).min(SAMPLE_BYTES) / element.bytes());
            let is_entry = |at| layout.holds_entry(skipped / element.bytes() + at);
            let is_bad = |(at, is_nan): (usize, bool)| is_nan && is_entry(at);
            // SAFETY: the caller's promise; the sample is within the array.
            let has_nan = unsafe {
                match element {
                    Type::F32 => self.read(from, count)?.into_iter().map(f32::is_nan).enumerate().any(is_bad),
                    _ => self.read(from, count)?.into_iter().map(f64::is_nan).enumerate().any(is_bad),
                }
            };
            Ok(found || has_nan)
        })
    }
}

/// Some of the card's memory. Dropping it waits for the launches that the device has been given.
pub(crate) struct Allocation {
    gpu: &'static Gpu,
    start: u64,
    pub bytes: usize,
}

impl Allocation {
    pub(crate) fn address(&self) -> u64 {
        self.start + SLACK as u64
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it is this value's own. A device that has failed has no memory to give back.
        let _ = unsafe { self.gpu.device.free(self.start) };
    }
}

/// The card's copy of an array.
struct Mirror {
    memory: Allocation,
    host: *mut u8,
    is_pinned: bool,
}

// SAFETY: `host` is used only by the `unsafe` methods, whose callers hold the array, and when it is dropped.
unsafe impl Send for Mirror {}
// SAFETY: as above.
unsafe impl Sync for Mirror {}

impl fmt::Debug for Mirror {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} bytes on the GPU", self.memory.bytes)
    }
}

impl Replica for Mirror {
    fn address(&self) -> u64 {
        self.memory.address()
    }

    fn clear(&self) -> io::Result<()> {
        // SAFETY: these are its own bytes; the array was cleared through `&mut`, so no run is using them.
        unsafe { self.memory.gpu.device.clear(self.address(), self.memory.bytes) }
    }

    unsafe fn send(&self) -> io::Result<()> {
        let Allocation { gpu, bytes, .. } = self.memory;
        gpu.count().sent += bytes;
        // SAFETY: the caller's promise.
        unsafe { gpu.device.upload(self.address(), self.host, bytes) }
    }

    unsafe fn fetch(&self) -> io::Result<()> {
        let Allocation { gpu, bytes, .. } = self.memory;
        gpu.count().fetched += bytes;
        // SAFETY: the caller's promise.
        unsafe { gpu.device.download(self.host, self.address(), bytes) }
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        if self.is_pinned {
            // SAFETY: the pages are still the array's.
            let _ = unsafe { self.memory.gpu.device.unpin(self.host) };
        }
    }
}
