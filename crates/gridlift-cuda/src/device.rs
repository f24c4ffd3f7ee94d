//! All that is asked of a GPU's driver.

use std::io::Result;

use smallvec::SmallVec;

use crate::ptx::Function;

/// What a device is like.
pub(crate) struct Properties {
    pub name: String,
    /// How many cards this process can see, among which the machine's ranks are spread.
    pub cards: usize,
    /// How many multiprocessors it has.
    pub processors: i64,
    /// The most shared memory that a block can have.
    pub shared_bytes: u32,
    /// A routine must run this many points to repay compiling it for more launch shapes.
    pub points_worth_tuning: f64,
}

/// All of a launch but its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    /// From [`Device::load`].
    pub function: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Launch {
    pub call: Call,
    /// The words of the function's one parameter.
    pub parameters: SmallVec<u64, 16>,
}

/// Launches run in order, after their calls have returned. Copies are over when theirs return, and do
/// not wait for launches: the caller keeps them apart with [`Device::synchronize`].
///
/// The `unsafe` methods need live addresses, and bytes that nothing else is using.
pub(crate) trait Device: Send + Sync {
    fn properties(&self) -> &Properties;

    /// The free bytes, and all.
    fn memory(&self) -> Result<(usize, usize)>;
    /// Memory on a multiple of 256, or `None` if there is too little.
    fn allocate(&self, bytes: usize) -> Result<Option<u64>>;
    unsafe fn free(&self, address: u64) -> Result<()>;
    unsafe fn clear(&self, address: u64, bytes: usize) -> Result<()>;
    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()>;
    unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize) -> Result<()>;
    unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize) -> Result<()>;
    /// Locks the host's pages in place, so that the card can copy them by itself.
    unsafe fn pin(&self, start: *mut u8, bytes: usize) -> Result<()>;
    unsafe fn unpin(&self, start: *mut u8) -> Result<()>;

    fn load(&self, function: &Function) -> Result<usize>;
    unsafe fn unload(&self, function: usize) -> Result<()>;
    unsafe fn launch(&self, launch: &Launch) -> Result<()>;
    /// Makes a graph of launches that follow each other. Their functions must outlive it.
    unsafe fn record(&'static self, launches: &[Launch]) -> Result<Box<dyn Graph>>;
    /// Waits for all launches.
    fn synchronize(&self) -> Result<()>;
}

/// Launches that go to the device in one call.
pub(crate) trait Graph: Send {
    /// Changes one launch's parameters, for the replays that follow.
    unsafe fn amend(&mut self, position: usize, launch: &Launch) -> Result<()>;
    unsafe fn replay(&self) -> Result<()>;
}
