//! The functions that a plan needs, and their loading.

use std::sync::Arc;
use std::time::Instant;

use gridlift_compiler::{Plan, Routine};
use gridlift_kernel::{Kernel, Op, Type};
use gridlift_runtime::Ghosts;
use rustc_hash::FxHashMap;

use crate::device::{Call, Launch};
use crate::ptx::{self, Flat, Function, Shape, Word, additions};
use crate::recompute::recomputing;
use crate::{Error, Gpu, ghosts, tuner};

/// A function's parameter holds 4 KB.
const MOST_WORDS: usize = 512;
/// The shared memory of a block on an H100, which listings are made for.
const LISTED_SHARED_BYTES: u32 = 227 << 10;

/// Whether the host runs a routine's prologue, so that its results reach the kernel as constants.
/// One that reads memory, or has more results than a launch can carry, is run by each thread.
pub(crate) fn is_for_host(routine: &Routine, prologue: &Kernel) -> bool {
    routine.slots < MOST_WORDS * 3 / 4 && !prologue.ops.iter().any(|op| matches!(op, Op::Load(_)))
}

pub(crate) fn device_prologue(routine: &Routine) -> Option<&Kernel> {
    routine.prologue.as_ref().filter(|prologue| !is_for_host(routine, prologue))
}

/// One PTX module with each function that a first run of `plan` could launch.
pub fn listing(plan: &Plan, ghosts: &[Option<Arc<Ghosts>>]) -> String {
    let mut text = ptx::HEADER.to_owned();
    let mut gathered = Vec::new();
    for (number, routine) in plan.routines.iter().enumerate() {
        let (kernel, prologue) = (recomputing(routine), device_prologue(routine));
        text += &Flat(&kernel).function(prologue).named(&format!("routine_{number}"));
        for march in tuner::marches(routine, LISTED_SHARED_BYTES) {
            let Shape { lanes, columns, rows } = march.shape;
            let name = format!("routine_{number}_march_{lanes}x{columns}x{rows}");
            text += &march.function(routine, prologue).named(&name);
        }
        if additions(&kernel).next().is_some() {
            text += &Flat(&kernel).inspection().named(&format!("routine_{number}_targets"));
            gathered.extend(additions(&kernel).map(|at| kernel.streams[at.stream].buffer.element));
        }
    }
    for element in [Type::F32, Type::F64].into_iter().filter(|element| gathered.contains(element)) {
        text += &ptx::gather(element).named(&format!("gather_{}", 8 * element.bytes()));
    }
    for (field, ghosts) in ghosts.iter().enumerate() {
        let function = ghosts.as_ref().map(|ghosts| Flat(&ghosts::kernel(ghosts)).function(None));
        text.extend(function.map(|function| function.named(&format!("ghosts_{field}"))));
    }
    text
}

/// Names a function among those of one plan.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Name {
    /// By routine.
    Flat(usize),
    March(usize, Shape),
    Inspection(usize),
    Gather(Type),
    /// By field.
    Ghosts(usize),
}

/// What the words of a function's parameter are taken from.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub arguments: &'a [u64],
    pub bounds: &'a [[i64; 2]],
    pub cells: u64,
    pub planes: i64,
    pub prefetch: i64,
}

impl<'a> Frame<'a> {
    pub(crate) fn new(arguments: &'a [u64], bounds: &'a [[i64; 2]]) -> Self {
        Self { arguments, bounds, cells: 0, planes: 0, prefetch: 0 }
    }
}

/// The functions that have been needed so far.
pub(crate) struct Functions {
    gpu: &'static Gpu,
    loaded: FxHashMap<Name, (Call, Vec<Word>)>,
    /// The time spent on writing and loading them.
    pub seconds: f64,
}

impl Functions {
    pub(crate) fn new(gpu: &'static Gpu) -> Self {
        Self { gpu, loaded: FxHashMap::default(), seconds: 0.0 }
    }

    /// A launch of the function `name`, which `write` gives if it is new.
    pub(crate) fn launch(
        &mut self,
        name: Name,
        write: impl FnOnce() -> Function,
        grid: [u32; 3],
        frame: Frame<'_>,
    ) -> Result<Launch, Error> {
        if !self.loaded.contains_key(&name) {
            let (clock, function) = (Instant::now(), write());
            if function.words.len() > MOST_WORDS {
                return Err(Error::Limit(format!(
                    "a statement has over {MOST_WORDS} arrays and coefficients"
                )));
            }
            let (block, shared_bytes) = (function.block, function.shared_bytes);
            let call = Call { function: self.gpu.device.load(&function)?, grid, block, shared_bytes };
            self.loaded.insert(name, (call, function.words));
            self.seconds += clock.elapsed().as_secs_f64();
        }
        let (call, words) = &self.loaded[&name];
        let value = |word: &Word| match *word {
            Word::Slot(slot) => frame.arguments[slot],
            Word::Bound(depth, side) => frame.bounds[depth][side] as u64,
            Word::Cells => frame.cells,
            Word::Planes => frame.planes as u64,
            Word::Prefetch => frame.prefetch as u64,
        };
        Ok(Launch { call: Call { grid, ..*call }, parameters: words.iter().map(value).collect() })
    }
}

impl Drop for Functions {
    fn drop(&mut self) {
        for (call, _) in self.loaded.values() {
            // SAFETY: launches are made only through this value. A device that has failed holds nothing.
            let _ = unsafe { self.gpu.device.unload(call.function) };
        }
    }
}
