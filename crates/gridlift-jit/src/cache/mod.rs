//! Keeps recently compiled kernels, so that a program of a known structure needs no new machine code.
//!
//! The key is the [`Kernel`] itself: its operations, types and strides, and which of its accesses are to
//! one buffer. It holds no names, and none of the values that a caller supplies.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use gridlift_kernel::{Entry, Kernel};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Code, Error, Vectors, compile};

/// A bounded store of machine code. Several threads may use it at once.
pub struct Cache {
    capacity: usize,
    state: Mutex<State>,
}

/// What a [`Cache`] has done so far, and what it holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Kernels that it had.
    pub hits: u64,
    /// Kernels that it had to compile.
    pub misses: u64,
    /// Kernels that it has let go.
    pub evictions: u64,
    /// An estimate of the memory that it holds now.
    pub bytes: usize,
}

/// The functions for some kernels. They stay valid while this lives, whatever the cache evicts.
pub struct Functions(Vec<Function>);

impl Functions {
    /// The function for the kernel at `position`.
    pub fn entry(&self, position: usize) -> Entry {
        let Function { code, position } = &self.0[position];
        code.entry(*position)
    }
}

#[derive(Clone)]
struct Function {
    code: Arc<Code>,
    position: usize,
}

#[derive(Default)]
struct State {
    functions: FxHashMap<Vectors, FxHashMap<Arc<Kernel>, Function>>,
    /// By the address of their code, the least recently used first.
    blocks: IndexMap<usize, Block, FxBuildHasher>,
    statistics: Statistics,
}

/// Kernels that were compiled together. They share pages, so they are evicted together.
struct Block {
    code: Arc<Code>,
    vectors: Vectors,
    kernels: Vec<Arc<Kernel>>,
}

impl Block {
    /// A page and a module's tables, then each operation's share of the key and of the code.
    fn bytes(&self) -> usize {
        (16 << 10) + 128 * self.kernels.iter().map(|kernel| kernel.ops.len()).sum::<usize>()
    }
}

impl Cache {
    /// An empty cache that holds about `capacity` bytes at most.
    pub fn new(capacity: usize) -> Self {
        Self { capacity, state: Mutex::default() }
    }

    /// The one that the whole process shares, of 8 MiB.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Cache> = LazyLock::new(|| Cache::new(8 << 20));
        &SHARED
    }

    /// What it has done so far.
    pub fn statistics(&self) -> Statistics {
        self.lock().statistics
    }

    /// As [`compile`], for just the kernels that it does not have.
    pub fn compile(&self, kernels: &[&Kernel], vectors: Vectors) -> Result<Functions, Error> {
        let mut state = self.lock();
        let known: Vec<_> = kernels.iter().map(|kernel| state.find(kernel, vectors)).collect();
        // Other threads need not wait for the compiler. At worst two of them compile one kernel.
        drop(state);

        let missing = kernels.iter().zip(&known).filter(|(_, known)| known.is_none());
        let missing: Vec<_> = missing.map(|(&kernel, _)| kernel).collect();
        if missing.is_empty() {
            return Ok(Functions(known.into_iter().flatten().collect()));
        }
        let code = Arc::new(compile(&missing, vectors)?);
        let kernels = missing.into_iter().map(|kernel| Arc::new(kernel.clone())).collect();
        self.lock().insert(Block { code: Arc::clone(&code), vectors, kernels }, self.capacity);

        let mut new = (0..).map(|position| Function { code: Arc::clone(&code), position });
        Ok(Functions(known.into_iter().filter_map(|known| known.or_else(|| new.next())).collect()))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn find(&mut self, kernel: &Kernel, vectors: Vectors) -> Option<Function> {
        let Some(function) = self.functions.get(&vectors).and_then(|known| known.get(kernel)) else {
            self.statistics.misses += 1;
            return None;
        };
        self.statistics.hits += 1;
        let position = self.blocks.get_index_of(&address(&function.code)).expect("a function has a block");
        self.blocks.move_index(position, self.blocks.len() - 1);
        Some(function.clone())
    }

    fn insert(&mut self, block: Block, capacity: usize) {
        // It would only push out everything else, and then itself.
        if block.bytes() > capacity {
            return;
        }
        let functions = self.functions.entry(block.vectors).or_default();
        for (position, kernel) in block.kernels.iter().enumerate() {
            functions.insert(Arc::clone(kernel), Function { code: Arc::clone(&block.code), position });
        }
        self.statistics.bytes += block.bytes();
        self.blocks.insert(address(&block.code), block);
        while self.statistics.bytes > capacity {
            self.evict_oldest();
        }
    }

    fn evict_oldest(&mut self) {
        let (_, block) = self.blocks.shift_remove_index(0).expect("what has bytes has a block");
        self.statistics.bytes -= block.bytes();
        let functions = self.functions.entry(block.vectors).or_default();
        for kernel in &block.kernels {
            if functions.get(kernel).is_some_and(|function| Arc::ptr_eq(&function.code, &block.code)) {
                functions.remove(kernel);
                self.statistics.evictions += 1;
            }
        }
    }
}

fn address(code: &Arc<Code>) -> usize {
    Arc::as_ptr(code).addr()
}

#[cfg(test)]
mod tests;
