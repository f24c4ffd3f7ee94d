//! Runs probes over a routine's tables, and plans its blocks from what they find.

use std::ops::Range;

use gridlift_compiler::{Indirect, Probe, Routine, weave};
use gridlift_jit::{Cache, Functions, Vectors};
use gridlift_kernel::{Entry, Kernel, Type};
use gridlift_runtime::{Array, Colouring};

use super::pairing::{Set, pair};
use super::{Bounds, Call, Itinerary, loops};
use crate::Error;

/// A loop is cut into about this many blocks, within these numbers of passes: enough to repay
/// handing a block to a thread, and few enough that its nodes stay in a core's second cache.
const BLOCKS: i64 = 256;
const BLOCK_PASSES: [i64; 2] = [2048, 32768];
/// Loops with fewer passes than this are not inspected.
pub(super) const FEWEST_PASSES: i64 = 8 * BLOCK_PASSES[0];

fn block_passes(passes: i64) -> i64 {
    (passes / BLOCKS).clamp(BLOCK_PASSES[0], BLOCK_PASSES[1])
}

pub(super) fn passes(bounds: &[[i64; 2]]) -> i64 {
    bounds.iter().fold(1, |all, [start, end]| all.saturating_mul(end - start))
}

pub(super) struct Inspector<'a> {
    routine: &'a Routine,
    /// The routine's slots, then that of a probe's output, then those of any records.
    arguments: Vec<u64>,
}

impl<'a> Inspector<'a> {
    /// # Safety
    /// `arguments` are the routine's, and address the tables that it was compiled for.
    pub(super) unsafe fn new(routine: &'a Routine, arguments: &[u64]) -> Self {
        Self { routine, arguments: [arguments, &[0]].concat() }
    }

    /// The routine's loops whole, one after another.
    pub(super) fn in_order(routine: &Routine) -> Result<Itinerary, Error> {
        let (kernels, boxes): (Vec<_>, Vec<_>) = loops(routine).unzip();
        let block = boxes.into_iter().enumerate().map(|(kernel, bounds)| Call { kernel, bounds }).collect();
        let code = compile(&kernels)?;
        Ok(Itinerary { colouring: Colouring::in_order(vec![block]), code: Some(code), records: Vec::new() })
    }

    /// The routine's one kernel in coloured blocks, cut along its longest loop.
    pub(super) fn single(mut self) -> Result<Option<Itinerary>, Error> {
        let (kernel, bounds) = loops(self.routine).next().expect("a routine has a kernel");
        let len = |depth: usize| bounds[depth][1] - bounds[depth][0];
        let mut order: Vec<_> = (0..bounds.len()).collect();
        order.sort_by_key(|&depth| len(depth));
        let cut = order[order.len() - 1];
        // A probe's rows are dense over any block, since the loop that is cut has the longest stride.
        let (mut strides, mut inner) = (vec![0; bounds.len()], 1i64);
        for depth in order {
            strides[depth] = inner;
            inner = inner.saturating_mul(len(depth));
        }
        if strides[cut] > BLOCK_PASSES[1] {
            return Ok(None);
        }
        let step = (block_passes(inner) / strides[cut]).max(1);
        let block = |start: i64| {
            let mut bounds = bounds.clone();
            bounds[cut] = [start, bounds[cut][1].min(start + step)];
            vec![Call { kernel: 0, bounds }]
        };
        let blocks = (bounds[cut][0]..bounds[cut][1]).step_by(step as usize).map(block).collect();
        let colouring = self.colour(&[kernel], &strides, blocks)?;
        Ok(Some(Itinerary { colouring, code: None, records: Vec::new() }))
    }

    /// The routine's loops woven into one, in coloured blocks.
    pub(super) fn fused(mut self) -> Result<Option<Itinerary>, Error> {
        let cut = loops(self.routine).map(|(kernel, _)| Indirect::new(kernel));
        let Some(indirect) = cut.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let Some(sets) = self.sets(&indirect)? else { return Ok(None) };
        let hosts = (sets[0].corners.len() / sets[0].width) as i64;
        let (groups, blocks) = pair(&sets, block_passes(hosts) as usize);
        drop(sets);

        let (mut kernels, mut records) = (Vec::new(), Vec::new());
        for group in groups {
            let mut array = Array::zeros(Type::I32, &[group.records.len()], &[0])?;
            array.view_mut().assign(&ndarray::aview1(&group.records));
            kernels.push(weave(&indirect, &group.pattern, self.arguments.len()));
            self.arguments.push(array.origin() as u64);
            records.push(array);
        }
        let call = |(kernel, it): (usize, Range<i64>)| Call { kernel, bounds: [[it.start, it.end]].into() };
        let blocks = blocks.into_iter().map(|block| block.into_iter().map(call).collect()).collect();
        let kernels: Vec<_> = kernels.iter().collect();
        let colouring = self.colour(&kernels, &[1], blocks)?;
        Ok(Some(Itinerary { colouring, code: Some(compile(&kernels)?), records }))
    }

    /// The corners of every pass of each loop, if they and the counters fit in 32 bits.
    fn sets(&mut self, indirect: &[Indirect<'_>]) -> Result<Option<Vec<Set>>, Error> {
        let probes: Vec<_> = indirect.iter().map(|it| it.probe(self.routine.slots)).collect();
        let code = compile_probes(&probes)?;
        let (routine, mut found) = (self.routine, Vec::new());
        let set = |(position, (_, bounds)): (usize, (_, Bounds))| {
            let ([start, end], width) = (bounds[0], probes[position].width);
            let start = i32::try_from(end).and(i32::try_from(start)).ok()?;
            let mut corners = Vec::with_capacity(passes(&bounds) as usize * width);
            for first in (start.into()..end).step_by(BLOCK_PASSES[0] as usize) {
                found.clear();
                let piece = [[first, end.min(first + BLOCK_PASSES[0])]];
                self.look(code.entry(position), width, &piece, &[1], &mut found);
                found.iter().all(|&corner| i32::try_from(corner).is_ok()).then_some(())?;
                corners.extend(found.iter().map(|&corner| corner as i32));
            }
            Some(Set { start, corners, width, needs_counter: indirect[position].needs_counter() })
        };
        Ok(loops(routine).enumerate().map(set).collect())
    }

    fn colour(
        &mut self,
        kernels: &[&Kernel],
        strides: &[i64],
        blocks: Vec<Vec<Call>>,
    ) -> Result<Colouring<Vec<Call>>, Error> {
        let probes = kernels.iter().map(|kernel| Probe::of_targets(kernel, self.routine.slots, strides));
        let Some(probes) = probes.collect::<Option<Vec<_>>>() else { return Ok(Colouring::in_order(blocks)) };
        let code = compile_probes(&probes)?;
        Ok(Colouring::new(blocks, |block, offsets| {
            for Call { kernel, bounds } in block {
                self.look(code.entry(*kernel), probes[*kernel].width, bounds, strides, offsets);
            }
        }))
    }

    /// Appends what a probe with these strides, which are dense over `bounds`, stores there.
    fn look(&mut self, probe: Entry, width: usize, bounds: &[[i64; 2]], strides: &[i64], out: &mut Vec<i64>) {
        let known = out.len();
        out.resize(known + passes(bounds) as usize * width, 0);
        let first: i64 = bounds.iter().zip(strides).map(|([start, _], stride)| start * stride).sum();
        let origin = out[known..].as_mut_ptr().wrapping_offset(-(first as isize) * width as isize);
        self.arguments[self.routine.slots] = origin as u64;
        // SAFETY: a probe reads the tables and records that its kernel does over these bounds, and
        // writes `width` numbers for each pass, which `out` has just made room for.
        unsafe { probe(self.arguments.as_mut_ptr(), bounds.as_ptr(), 0) }
    }
}

/// Wider vectors do not serve kernels that gather.
fn compile(kernels: &[&Kernel]) -> Result<Functions, Error> {
    Ok(Cache::shared().compile(kernels, Vectors::Portable)?)
}

fn compile_probes(probes: &[Probe]) -> Result<Functions, Error> {
    compile(&probes.iter().map(|probe| &probe.kernel).collect::<Vec<_>>())
}
