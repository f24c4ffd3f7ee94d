//! The arrays that a run owns, and the addresses of everyone's for the length of one call.

use std::cell::OnceCell;
use std::ops::RangeInclusive;

use gridlift_cuda::Gpu;
use gridlift_kernel::Layout;
use gridlift_lang::ir::{FieldId, FieldKind, Time};
use gridlift_runtime::{Array, OutOfMemory, check_room};
use smallvec::SmallVec;

use crate::halo::Halo;
use crate::processor::Queue;
use crate::program::{Program, Specialized};
use crate::{Data, Error};

/// Where one field is.
pub(crate) struct Place {
    /// Entry zero of each slot; level `n` of a circular field is in slot `n % slots`.
    pub slots: SmallVec<u64, 3>,
    /// The least and greatest entry of a table.
    pub bounds: OnceCell<RangeInclusive<i64>>,
}

/// For each field: all its arrays if it is local; or a `Scalar`'s cell, a circular field's spare
/// slot, or the copy of a shared field whose own halo does not suit.
#[derive(Default)]
pub(crate) struct Store(Vec<Vec<Array>>);

fn suits(array: &Array, halo: &Halo) -> bool {
    array.ghost_sides() & halo.zero_sides == 0
        && array.layout().halo().iter().zip(&halo.widths).all(|(has, needs)| has >= needs)
}

/// A halo as wide as the program's and each array's, so that alternating programs settle on one.
fn widest(arrays: &[Array], halo: &Halo) -> SmallVec<usize, 5> {
    let along = |(axis, &needs): (usize, &usize)| {
        arrays.iter().map(|array| array.layout().halo()[axis]).fold(needs, usize::max)
    };
    halo.widths.iter().enumerate().map(along).collect()
}

impl Store {
    pub(crate) fn new(fields: usize) -> Self {
        Self((0..fields).map(|_| Vec::new()).collect())
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.iter().flatten().map(|array| array.layout().bytes()).sum()
    }

    /// Zeroes the user's local fields, for a new run.
    pub(crate) fn clear_locals(&mut self, equations: &gridlift_lang::ir::Equations) {
        let locals = equations.fields.iter().zip(&mut self.0).filter(|(field, _)| field.local);
        locals.flat_map(|(_, arrays)| arrays).for_each(Array::clear);
    }

    /// Gives the caller's arrays halos that suit, or makes copies that have them.
    pub(crate) fn conform(
        &mut self,
        specialized: &Specialized,
        data: &mut [Data<'_>],
    ) -> Result<(), OutOfMemory> {
        for ((data, own), halo) in data.iter_mut().zip(&mut self.0).zip(&specialized.halos) {
            if let Data::Shared(array) = data {
                if suits(array, halo) && !halo.is_written() {
                    own.clear();
                } else if own.first().is_none_or(|copy| copy.stamp() != array.stamp()) {
                    own.clear();
                    own.push(array.copy_with_halo(&halo.widths)?);
                }
            } else if data.stream().is_some() {
                own.clear();
            } else if !data.arrays().is_empty() {
                let widths = widest(data.arrays(), halo);
                for array in data
                    .arrays_mut()
                    .iter_mut()
                    .filter(|array| !suits(array, halo) || array.layout().halo() != &widths[..])
                {
                    *array = array.copy_with_halo(&widths)?;
                }
                let is_spare = |spare: &Array| {
                    matches!(data, Data::Levels(_)) && spare.layout() == data.arrays()[0].layout()
                };
                own.retain(|spare| is_spare(spare) && suits(spare, halo));
            }
        }
        Ok(())
    }

    /// The layout that kernels will find each field in.
    pub(crate) fn layouts<'a>(
        &'a self,
        specialized: &'a Specialized,
        data: &'a [Data<'_>],
    ) -> impl Iterator<Item = &'a Layout> + Clone {
        specialized.own_layouts.iter().enumerate().map(|(field, default)| {
            let given = data.get(field).and_then(|data| data.arrays().first());
            self.0[field].first().or(given).map_or(default, Array::layout)
        })
    }

    /// Allocates what is missing of the fields in `range`. Only arrays for the CPU need their pages now.
    pub(crate) fn allocate(
        &mut self,
        specialized: &Specialized,
        program: &Program,
        data: &[Data<'_>],
        range: std::ops::Range<usize>,
        commits: bool,
    ) -> Result<(), OutOfMemory> {
        let missing = |field: usize| {
            let given = data.get(field);
            let is_needed = program.is_used[field] && given.and_then(Data::stream).is_none()
                || matches!(given, Some(Data::Scalar(_) | Data::Levels(_)));
            let slots = if is_needed { specialized.clusters.symbols.storage[field].slots } else { 0 };
            let held = self.0[field].len() + given.map_or(0, |data| data.arrays().len());
            std::iter::repeat_n(field, slots.saturating_sub(held))
        };
        let missing: Vec<_> = range.flat_map(missing).collect();
        if commits {
            check_room(missing.iter().map(|&field| program.layouts[field].bytes() as f64).sum())?;
        }
        for field in missing {
            let layout = &program.layouts[field];
            let mut array = Array::zeros(layout.element(), layout.shape(), layout.halo())?;
            if commits {
                array.commit();
            }
            if !matches!(data.get(field), Some(Data::Local)) {
                array.forget_entries();
            }
            self.0[field].push(array);
        }
        Ok(())
    }

    /// The arrays that kernels find `field` in: a circular field's from the oldest level on.
    fn arrays<'a>(&'a self, data: &'a [Data<'_>], field: usize) -> impl Iterator<Item = &'a Array> {
        let is_copied = |data: &&Data<'_>| matches!(data, Data::Shared(_)) && !self.0[field].is_empty();
        data.get(field)
            .filter(|data| !is_copied(data))
            .into_iter()
            .flat_map(Data::arrays)
            .chain(&self.0[field])
    }

    /// Refuses a run whose fields do not all fit on the card, and sends it the declared ones.
    pub(crate) fn send(&self, gpu: &'static Gpu, program: &Program, data: &[Data<'_>]) -> Result<(), Error> {
        let arrays =
            |count| (0..count).filter(|&it| program.is_used[it]).flat_map(|it| self.arrays(data, it));
        gpu.check_room(arrays(self.0.len()))?;
        // SAFETY: this lets no kernel write them.
        Ok(arrays(data.len()).try_for_each(|array| unsafe { gpu.address(array, false) }.map(drop))?)
    }

    /// Where every field is for the kernels of `queue` while the circular ones stand at `step`, with its
    /// ghosts filled. They write only the fields that `changes` accepts.
    ///
    /// # Safety
    /// Nothing else changes the store or the data while the queue lives, or reads what it writes.
    pub(crate) unsafe fn places(
        &mut self,
        specialized: &Specialized,
        program: &Program,
        data: &mut [Data<'_>],
        step: i64,
        changes: &dyn Fn(FieldId) -> bool,
        queue: &mut Queue<'_>,
    ) -> Result<Vec<Place>, Error> {
        let equations = &specialized.clusters.symbols.equations;
        let is_needed =
            |field: usize| program.is_used[field] || equations.fields[field].kind == FieldKind::Scalar;
        let place = |field: usize| {
            if let Some(Data::Scalar(value)) = data.get(field) {
                let cell = &mut self.0[field][0];
                // SAFETY: a scalar's cell is one f64, and the store is borrowed exclusively.
                unsafe { cell.origin().cast::<f64>().write(**value) };
                cell.touch();
            }
            let (id, ghosts) = (FieldId(field), program.ghosts[field].as_deref());
            let halo = &specialized.halos[field];
            let mut slots: SmallVec<_, _> = if !is_needed(field) {
                SmallVec::new()
            } else if changes(id) || halo.is_written() {
                // A shared array is never written, and has been copied if its halo is.
                let arrays =
                    data.get_mut(field).into_iter().flat_map(Data::arrays_mut).chain(&mut self.0[field]);
                let write = |array: &mut Array| {
                    array.expect_halo(halo.margin_sides());
                    // SAFETY: the caller's promise.
                    unsafe { queue.write(array, id, (halo, ghosts)) }
                };
                arrays.map(write).collect::<Result<_, _>>()?
            } else {
                self.arrays(data, field).map(|array| queue.read(array)).collect::<Result<_, _>>()?
            };
            if let (Time::Circular { depth }, count @ 1..) =
                (equations[FieldId(field)].time, slots.len() as i64)
            {
                // They are in the order of time; the oldest level belongs in the slot of its own number.
                let sign = equations.direction().sign();
                let in_order = slots.clone();
                for (age, address) in in_order.into_iter().enumerate() {
                    slots[(step.rem_euclid(count) + sign * (age as i64 - depth as i64)).rem_euclid(count)
                        as usize] = address;
                }
            }
            Ok(Place { slots, bounds: OnceCell::new() })
        };
        (0..specialized.halos.len()).map(place).collect()
    }

    /// Hands back the scalars, and the levels as they stand after `steps` more steps.
    pub(crate) fn give_back(&mut self, data: &mut [Data<'_>], written: &[FieldId], steps: u64) {
        for (data, own) in data.iter_mut().zip(&mut self.0) {
            match data {
                Data::Scalar(value) => {
                    // SAFETY: a scalar's cell is one f64, and no task is running.
                    **value = unsafe { own[0].origin().cast::<f64>().read() };
                }
                Data::Levels(levels) => {
                    let held = levels.len();
                    levels.append(own);
                    let turns = steps % levels.len() as u64;
                    levels.rotate_left(turns as usize);
                    own.extend(levels.drain(held..));
                }
                _ => {}
            }
        }
        for field in written {
            data.get_mut(field.0).into_iter().flat_map(Data::arrays_mut).for_each(Array::touch);
        }
    }
}
