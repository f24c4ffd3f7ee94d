//! Loops that add through `Index` tables: inspected once for each set of tables, then run in blocks.
//!
//! A plan depends on the tables alone, and never on the threads or on what ran before. So neither
//! changes a bit of the result.

mod inspector;
mod pairing;

use gridlift_compiler::{Level, Routine};
use gridlift_jit::Functions;
use gridlift_kernel::{Kernel, Loop};
use gridlift_runtime::{Array, Batch, Colouring, Stamp};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::inspector::{FEWEST_PASSES, Inspector, passes};
use crate::program::Program;
use crate::{Arguments, Error};

type Bounds = SmallVec<[i64; 2], 4>;

/// One call of one of an itinerary's kernels.
struct Call {
    kernel: usize,
    bounds: Bounds,
}

/// How a routine runs over one set of tables.
struct Itinerary {
    colouring: Colouring<Vec<Call>>,
    /// The kernels, unless the routine's own is the only one.
    code: Option<Functions>,
    /// What woven kernels read in place of the tables.
    records: Vec<Array>,
}

/// For each routine of a program: the tables that it last had, and what came of inspecting them.
#[derive(Default)]
pub(crate) struct Inspections(FxHashMap<usize, (SmallVec<Stamp, 4>, Option<Itinerary>)>);

/// The kernel and the whole box of each of a routine's loop nests.
fn loops(routine: &Routine) -> impl Iterator<Item = (&Kernel, Bounds)> {
    let own = routine.loops.iter().map(|(range, _)| [range.start, range.end]).collect();
    let guests = routine.guests.iter().map(|(kernel, range)| (kernel, [[range.start, range.end]].into()));
    [(&routine.kernel, own)].into_iter().chain(guests)
}

impl Inspections {
    pub(crate) fn bytes(&self) -> usize {
        let itineraries = self.0.values().filter_map(|(_, itinerary)| itinerary.as_ref());
        itineraries.flat_map(|it| &it.records).map(|records| records.layout().bytes()).sum()
    }

    /// Runs a routine within `bounds` if it has an itinerary, and says whether it did.
    ///
    /// # Safety
    /// As for [`Batch::submit`]; `arguments` address the tables of `given`, and `program` is always the same.
    pub(crate) unsafe fn run(
        &mut self,
        (program, number): (&Program, usize),
        given: &Arguments<'_>,
        arguments: &[u64],
        bounds: &[[i64; 2]],
        batch: &mut Batch<'_, '_>,
    ) -> Result<bool, Error> {
        let (routine, work) = (&program.plan.routines[number], &program.works[number]);
        if !routine.collides || routine.points.is_some() {
            return Ok(false);
        }
        let tables = routine.bindings.iter().filter(|it| !program.layouts[it.field.0].element().is_float());
        let pays = loops(routine).any(|(_, bounds)| passes(&bounds) >= FEWEST_PASSES)
            && routine.kernel.loops.iter().all(|&order| order == Loop::Independent)
            && routine.producers.is_empty()
            && tables.clone().all(|table| table.level == Level::Only);
        if !pays && routine.guests.is_empty() {
            return Ok(false);
        }
        let stamps = tables.filter(|_| pays).flat_map(|it| given.data[it.field.0].arrays()).map(Array::stamp);
        let stamps = stamps.collect();
        if self.0.get(&number).is_none_or(|(known, _)| *known != stamps) {
            self.0.remove(&number);
            // SAFETY: the caller's promise. No task writes a table, so none need be waited for.
            let inspector = unsafe { Inspector::new(routine, arguments) };
            let itinerary = if routine.guests.is_empty() {
                inspector.single()?
            } else {
                let fused = if pays { inspector.fused()? } else { None };
                Some(fused.map_or_else(|| Inspector::in_order(routine), Ok)?)
            };
            self.0.insert(number, (stamps, itinerary));
        }
        let Some(Itinerary { colouring, code, records }) = &self.0[&number].1 else { return Ok(false) };

        let mut arguments: SmallVec<u64, 32> = arguments.into();
        arguments.extend([0].into_iter().chain(records.iter().map(|array| array.origin() as u64)));
        // Only a routine with no guests can be narrowed.
        let narrowed = if code.is_none() { bounds } else { &[] };
        let run = |block: &Vec<Call>, arguments: &[u64]| {
            for call in block {
                let mut bounds = call.bounds.clone();
                for (own, [start, end]) in bounds.iter_mut().zip(narrowed) {
                    *own = [own[0].max(*start), own[1].min(*end)];
                }
                if bounds.iter().all(|[start, end]| start < end) {
                    let kernel = code.as_ref().map_or(work.kernel, |code| code.entry(call.kernel));
                    // SAFETY: records hold only clamped indices and counters of the routine's own loops,
                    // and the colouring is that of the addresses that these tables give these kernels.
                    unsafe { kernel(arguments.as_ptr().cast_mut(), bounds.as_ptr(), 0) }
                }
            }
        };
        // SAFETY: the caller's promise; the compiler lets no such routine read what it adds to.
        unsafe { batch.run_coloured(work, &arguments, colouring, run) };
        Ok(true)
    }
}
