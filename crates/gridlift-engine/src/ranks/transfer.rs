//! Moves boxes of entries between the processor's memory and other ranks.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use gridlift_compiler::distribute::{Buffer, Piece};
use gridlift_kernel::Type;
use gridlift_ranks::Communicator;
use smallvec::SmallVec;

use super::Exchange;
use super::patch::{Patch, Way};
use crate::Error;
use crate::processor::Queue;

/// Parcels are packed this many at a time, so that threads can share the work and the first can leave early.
const PARCELS_AT_ONCE: usize = 16;

/// Patches that travel together, and the rank at the other end.
struct Load {
    rank: usize,
    patches: Vec<Patch>,
    bytes: usize,
}

impl Exchange<'_> {
    /// Panics unless this rank holds the `region`.
    pub(super) fn patch(&self, buffer: Buffer, region: &[Range<i64>]) -> Patch {
        let (field, layout) = (buffer.field, &self.program.layouts[buffer.field.0]);
        let strides = &layout.strides()[layout.strides().len() - region.len()..];
        let along = |((range, held), stride): ((&Range<i64>, &Range<i64>), &usize)| {
            assert!(held.start <= range.start && range.end <= held.end, "only what is held is exchanged");
            ([range.start - held.start, range.end - held.start], stride * layout.element().bytes())
        };
        let axes =
            region.iter().zip(&self.symbols.storage[field.0].extents).zip(strides).map(along).collect();
        Patch { field, element: layout.element(), origin: self.addresses[&buffer], axes }
    }

    /// Sends each rank its pieces, without waiting; or waits for them and puts them in place.
    pub(super) fn transfer(
        &self,
        way: Way,
        pieces: &[(usize, Vec<Piece>)],
        queue: &mut Queue<'_>,
    ) -> Result<(), Error> {
        let (ranks, mut loads) = (&self.communicator, Vec::<Load>::new());
        for &(rank, ref pieces) in pieces {
            let patch =
                |it: &Piece| self.patch(it.buffer, if way == Way::Pack { &it.source } else { &it.target });
            for part in pieces.iter().flat_map(|piece| patch(piece).parts(Communicator::PARCEL)) {
                if loads
                    .last()
                    .is_none_or(|load| load.rank != rank || load.bytes + part.bytes() > Communicator::PARCEL)
                {
                    loads.push(Load { rank, patches: Vec::new(), bytes: 0 });
                }
                let load = loads.last_mut().expect("there is one with room");
                load.bytes += part.bytes();
                load.patches.push(part);
            }
        }
        for loads in loads.chunks(PARCELS_AT_ONCE) {
            let parcel = |&Load { rank, bytes, .. }| match way {
                Way::Pack => Ok(ranks.parcel(bytes)),
                Way::Unpack => ranks.receive_parcel(rank, bytes),
            };
            let mut parcels = loads.iter().map(parcel).collect::<Result<Vec<_>, _>>()?;
            let jobs =
                loads.iter().zip(&mut parcels).map(|(load, parcel)| (&load.patches[..], &mut parcel[..]));
            self.copy(way, jobs.collect(), queue)?;
            for (load, parcel) in loads.iter().zip(parcels) {
                if way == Way::Pack { ranks.send_parcel(load.rank, parcel) } else { ranks.recycle(parcel) }
            }
        }
        Ok(())
    }

    /// Copies between patches that do not overlap and their bytes in order. Ghosts follow what is written.
    fn copy(&self, way: Way, jobs: Vec<(&[Patch], &mut [u8])>, queue: &mut Queue<'_>) -> Result<(), Error> {
        queue.flush();
        let written: Vec<_> =
            jobs.iter().filter(|_| way == Way::Unpack).flat_map(|(patches, _)| *patches).collect();
        let (count, jobs) = (jobs.len(), Mutex::new(jobs.into_iter()));
        let parts = || {
            let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
            std::iter::from_fn(next).flat_map(|(patches, mut packed)| {
                patches
                    .iter()
                    .map(move |patch| (patch, packed.split_off_mut(..patch.bytes()).expect("it has room")))
            })
        };
        match queue {
            // SAFETY: the patches are within arrays that this call holds exclusively, since they are written
            // or exchanged. No task is running, and each job is taken once.
            Queue::Cpu(batch, _) => batch.on_threads(count, &|| unsafe {
                parts().for_each(|(patch, packed)| patch.copy(way, patch.span().0 as *mut u8, packed))
            }),
            Queue::Gpu(card) => {
                for (patch, mut packed) in parts() {
                    for part in patch.dense_parts() {
                        let ((first, len), packed) = (part.span(), packed.split_off_mut(..part.bytes()));
                        let mut span = vec![0; len];
                        // SAFETY: as above, on the card.
                        unsafe {
                            card.download(first, &mut span)?;
                            part.copy(way, span.as_mut_ptr(), packed.expect("it has room"));
                            if way == Way::Unpack {
                                card.upload(&span, first)?;
                            }
                        }
                    }
                }
            }
        }
        for patch in written {
            let Some(ghosts) = &self.program.ghosts[patch.field.0] else { continue };
            let levels = std::iter::repeat_n([0, 1], ghosts.layout().shape().len() - patch.axes.len());
            let bounds: SmallVec<_, 5> = levels.chain(patch.axes.iter().map(|&(range, _)| range)).collect();
            // SAFETY: as above; whoever may write entries may write their ghosts.
            unsafe {
                match queue {
                    Queue::Cpu(..) => ghosts.refresh(patch.origin as *mut u8, &bounds),
                    Queue::Gpu(card) => card.refresh(patch.field.0, patch.origin, &bounds)?,
                }
            }
        }
        Ok(())
    }

    /// The entries of `patch`.
    pub(super) fn load(&self, patch: &Patch, queue: &mut Queue<'_>) -> Result<Vec<f64>, Error> {
        let mut bytes = vec![0; patch.bytes()];
        if !bytes.is_empty() {
            self.copy(Way::Pack, vec![(std::slice::from_ref(patch), &mut bytes)], queue)?;
        }
        Ok(match patch.element {
            Type::F32 => bytes.as_chunks().0.iter().map(|&it| f32::from_ne_bytes(it).into()).collect(),
            _ => bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect(),
        })
    }

    /// Replaces the entries of `patch` by the next `values`.
    pub(super) fn store(
        &self,
        patch: &Patch,
        values: impl Iterator<Item = f64>,
        queue: &mut Queue<'_>,
    ) -> Result<(), Error> {
        let values = values.take(patch.bytes() / patch.element.bytes());
        let mut bytes: Vec<_> = match patch.element {
            Type::F32 => values.flat_map(|value| (value as f32).to_ne_bytes()).collect(),
            _ => values.flat_map(f64::to_ne_bytes).collect(),
        };
        if bytes.is_empty() {
            Ok(())
        } else {
            self.copy(Way::Unpack, vec![(std::slice::from_ref(patch), &mut bytes)], queue)
        }
    }
}
