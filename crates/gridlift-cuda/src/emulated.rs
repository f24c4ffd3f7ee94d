//! A device for tests, which interprets the PTX.
//!
//! Launches wait until they are synchronised with, while copies happen at once. So a missing wait gives
//! wrong results, as it might on a card.

use std::io::{Error, Result};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gridlift_emulator::{Memory, Program};
use rustc_hash::FxHashMap;

use crate::device::{Device, Graph, Launch, Properties};
use crate::ptx::Function;

pub(crate) const NAME: &str = "emulator";
const MEMORY_BYTES: usize = 1 << 28;

#[derive(Default)]
struct State {
    memory: Memory,
    functions: FxHashMap<usize, Arc<Program>>,
    loads: usize,
    waiting: Vec<Launch>,
}

pub(crate) struct Emulated {
    properties: Properties,
    state: Mutex<State>,
}

impl Emulated {
    pub(crate) fn new() -> Self {
        let properties = Properties {
            name: NAME.into(),
            cards: 1,
            processors: 1,
            shared_bytes: 227 << 10,
            points_worth_tuning: 1e5,
        };
        Self { properties, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Device for Emulated {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn memory(&self) -> Result<(usize, usize)> {
        Ok((MEMORY_BYTES - self.state().memory.bytes(), MEMORY_BYTES))
    }

    fn allocate(&self, bytes: usize) -> Result<Option<u64>> {
        let memory = &mut self.state().memory;
        Ok((memory.bytes() + bytes <= MEMORY_BYTES).then(|| memory.allocate(bytes)))
    }

    unsafe fn free(&self, address: u64) -> Result<()> {
        self.synchronize()?;
        self.state().memory.free(address).map_err(Error::other)
    }

    unsafe fn clear(&self, address: u64, bytes: usize) -> Result<()> {
        self.state().memory.write(address, &vec![0; bytes]).map_err(Error::other)
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        let memory = &mut self.state().memory;
        memory.read(from, bytes).and_then(|bytes| memory.write(to, &bytes)).map_err(Error::other)
    }

    unsafe fn upload(&self, to: u64, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        let bytes = unsafe { std::slice::from_raw_parts(from, bytes) };
        self.state().memory.write(to, bytes).map_err(Error::other)
    }

    unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize) -> Result<()> {
        let read = self.state().memory.read(from, bytes).map_err(Error::other)?;
        // SAFETY: the caller's promise.
        unsafe { to.copy_from_nonoverlapping(read.as_ptr(), bytes) };
        Ok(())
    }

    unsafe fn pin(&self, _: *mut u8, _: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn unpin(&self, _: *mut u8) -> Result<()> {
        Ok(())
    }

    fn load(&self, function: &Function) -> Result<usize> {
        let (program, state) =
            (Program::parse(&function.module()).map_err(Error::other)?, &mut *self.state());
        state.loads += 1;
        state.functions.insert(state.loads, Arc::new(program));
        Ok(state.loads)
    }

    unsafe fn unload(&self, function: usize) -> Result<()> {
        self.synchronize()?;
        self.state().functions.remove(&function);
        Ok(())
    }

    unsafe fn launch(&self, launch: &Launch) -> Result<()> {
        self.state().waiting.push(launch.clone());
        Ok(())
    }

    unsafe fn record(&'static self, launches: &[Launch]) -> Result<Box<dyn Graph>> {
        Ok(Box::new(Recording(self, launches.to_vec())))
    }

    fn synchronize(&self) -> Result<()> {
        let State { memory, functions, waiting, .. } = &mut *self.state();
        waiting.drain(..).try_for_each(|Launch { call, parameters }| {
            let program =
                functions.get(&call.function).ok_or_else(|| Error::other("the function was unloaded"))?;
            program
                .launch(call.grid, call.block, call.shared_bytes, &parameters, memory)
                .map_err(Error::other)
        })
    }
}

struct Recording(&'static Emulated, Vec<Launch>);

impl Graph for Recording {
    unsafe fn amend(&mut self, position: usize, launch: &Launch) -> Result<()> {
        assert_eq!(self.1[position].call, launch.call, "only parameters change");
        self.1[position] = launch.clone();
        Ok(())
    }

    unsafe fn replay(&self) -> Result<()> {
        self.0.state().waiting.extend_from_slice(&self.1);
        Ok(())
    }
}
