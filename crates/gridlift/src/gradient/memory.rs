//! Divides the budget between tapes and stored states, and holds both.

use std::sync::Arc;

use gridlift_adjoint::Adjoint;
use gridlift_adjoint::binomial::Plan;
use gridlift_lang::ir::{FieldId, FieldKind, Time};
use gridlift_runtime::Array;
use ndarray::{ArrayViewMutD, Axis, Slice};

use super::request::Stores;
use super::{Gradient, Owned, Strategy};
use crate::args::Lent;
use crate::{Args, Error, ErrorKind, Field, Function, Real, Result, Sizes, Store, TimeFunction};

/// About how many bytes of state a step takes forward in the time that one goes to a file and back.
const COST_OF_A_FILE: u128 = 20;
/// The default budget where the system does not say how much memory is free.
const FALLBACK_BUDGET: usize = 1 << 30;

/// How a run keeps its forward values.
#[derive(Clone, PartialEq)]
pub(super) struct Layout {
    pub plan: Plan,
    pub is_streamed: bool,
    pub state_bytes: usize,
    pub tape_bytes: usize,
    /// The length of every axis, with those that count passes.
    lengths: Vec<usize>,
}

impl Layout {
    pub fn strategy(&self) -> Strategy {
        match self.plan {
            _ if self.is_streamed => Strategy::Streamed,
            Plan { slots: 0, .. } => Strategy::Stored,
            Plan { slots, block } => Strategy::Checkpointed { states: slots, block },
        }
    }

    pub fn stored_bytes(&self) -> usize {
        let rows = if self.is_streamed { 0 } else { self.plan.block as usize - 1 };
        self.plan.slots * self.state_bytes + rows * self.tape_bytes
    }
}

impl<T: Real> Gradient<T> {
    /// The cheapest way through `steps`, for fields with these `halos` and saved ones with these `rows`.
    pub(super) fn layout(
        &self,
        adjoint: &Adjoint,
        sizes: &Sizes<'_, T>,
        (halos, rows): (&[Vec<usize>], &[usize]),
        steps: u64,
    ) -> Result<Layout> {
        let (equations, mut state_bytes, mut tape_bytes) = (&adjoint.forward, 0usize, 0usize);
        for &id in adjoint.state.iter().filter(|&&id| equations[id].kind != FieldKind::Scalar) {
            let levels = match equations[id].time {
                Time::Constant => 1,
                Time::Circular { depth } => depth + 1,
                Time::Saved { .. } => rows[id.0],
            };
            let bytes =
                sizes.shape(id)?.into_iter().chain([levels]).fold(size_of::<T>(), usize::saturating_mul);
            state_bytes = state_bytes.saturating_add(bytes);
        }
        for &id in adjoint.tapes.iter().filter(|&&id| equations[id].time != Time::Constant) {
            let row = Array::zeros(T::TYPE, &[&[1], &sizes.shape(id)?[..]].concat(), &halos[id.0])?;
            tape_bytes += row.layout().strides()[0] * size_of::<T>();
        }

        let free = || self.operator.backend().free_memory().map_or(FALLBACK_BUDGET, |free| free as usize / 2);
        let mut budget = self.request.budget.unwrap_or_else(|| *self.default_budget.get_or_init(free));
        if let Some(ranks) = &sizes.ranks {
            // All must make the same steps again, so all plan for the largest block and the least memory.
            let mut greatest = [state_bytes as f64, tape_bytes as f64, -(budget as f64)];
            ranks.communicator().combine(&mut greatest, f64::max)?;
            [state_bytes, tape_bytes, budget] = greatest.map(|bytes| bytes.abs() as usize);
        }
        if self.request.budget.is_none() {
            budget = budget.max(state_bytes);
        }
        let plan = Plan::best(steps, state_bytes, tape_bytes, budget)
            .filter(|_| steps == 0 || state_bytes <= budget);
        let plan = plan.ok_or_else(|| {
            let message = format!("the memory budget of {budget} bytes is less than one forward state, which takes {state_bytes}");
            Error::new(ErrorKind::Memory, message).with_help(format!("allow at least {state_bytes} bytes, or leave the budget out"))
        })?;
        let recomputing = u128::from(plan.recomputed(steps)) * state_bytes as u128;
        let files_are_faster =
            recomputing > COST_OF_A_FILE.saturating_mul(u128::from(steps) * tape_bytes as u128);
        let is_streamed = self.request.stores.is_some() || self.request.spill.is_some() && files_are_faster;
        let plan = if is_streamed { Plan { block: steps.max(1), slots: 0 } } else { plan };
        Ok(Layout { plan, is_streamed, state_bytes, tape_bytes, lengths: sizes.geometry.lengths.clone() })
    }

    pub(super) fn allocate(
        &self,
        adjoint: &Adjoint,
        sizes: &Sizes<'_, T>,
        halos: &[Vec<usize>],
        layout: Layout,
    ) -> Result<Memory<T>> {
        let in_files = self.request.spill.clone().map(|directory| -> Stores {
            Arc::new(move |name| Store::file(directory.join(format!("{name}.npy"))))
        });
        let stores = self.request.stores.clone().or(in_files).filter(|_| layout.is_streamed);
        let mut tapes = vec![(adjoint.rows, Field::Scalar(layout.plan.block as f64))];
        for &id in &adjoint.tapes {
            let declared = &adjoint.forward[id];
            let tape = match stores.as_ref().filter(|_| declared.time != Time::Constant) {
                Some(store) => {
                    let mut tape = TimeFunction::streamed(sizes.shape(id)?, store(&declared.name))?;
                    tape.stream_mut()?.set_in_flight(1)?;
                    Field::TimeFunction(tape)
                }
                None => sizes.zeros_with_halo(id, Some(layout.plan.block as usize), &halos[id.0])?,
            };
            tapes.push((id, tape));
        }
        let state = |_| {
            Ok(State {
                entries: Function::zeros([layout.state_bytes / size_of::<T>()])?,
                scalars: Vec::new(),
            })
        };
        Ok(Memory { tapes, states: (0..layout.plan.slots).map(state).collect::<Result<_>>()?, layout })
    }
}

/// The forward values of one run.
pub(super) struct Memory<T: Real> {
    pub layout: Layout,
    pub tapes: Owned<T>,
    pub states: Vec<State<T>>,
}

/// All that a step starts from, without halos.
pub(super) struct State<T: Real> {
    entries: Function<T>,
    scalars: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    Store,
    Restore,
}

impl<T: Real> State<T> {
    /// Copies between this and the fields in `args`, whose next step is, or is to be, `step`.
    pub fn copy(&mut self, way: Way, adjoint: &Adjoint, args: &mut Args<'_, T>, step: i64) -> Result<()> {
        let (equations, mut rest) = (&adjoint.forward, self.entries.view_mut());
        let mut exchange = |mut field: ArrayViewMutD<'_, T>| {
            let own =
                rest.slice_axis_mut(Axis(0), Slice::from(..field.len())).into_shape_with_order(field.shape());
            let mut own = own.expect("a line of entries has any shape");
            if way == Way::Store {
                own.assign(&field)
            } else {
                field.assign(&own)
            }
            rest.slice_axis_inplace(Axis(0), Slice::from(field.len()..));
        };
        self.scalars.resize(adjoint.state.len(), 0.0);
        for (&id, scalar) in adjoint.state.iter().zip(&mut self.scalars) {
            match (lent(args, equations, id), equations[id].time) {
                (Lent::Scalar(value), _) if way == Way::Store => *scalar = **value,
                (Lent::Scalar(value), _) => **value = *scalar,
                (Lent::FunctionMut(function), _) => exchange(function.view_mut()),
                (Lent::SparseMut(points), _) => exchange(points.view_mut().into_dyn()),
                (Lent::LevelsMut(function), Time::Circular { depth }) => {
                    function.restart_at(step);
                    for age in 0..=depth as i64 {
                        exchange(function.level_mut(step - equations.direction().sign() * age)?);
                    }
                }
                (Lent::LevelsMut(function), _) if function.stream().is_ok() => {
                    let message = format!(
                        "`{}` is streamed, but steps that run again would need it as it was",
                        equations[id].name
                    );
                    return Err(Error::argument(message)
                        .with_help("keep it in memory, or allow enough to store every step"));
                }
                (Lent::LevelsMut(function), _) => exchange(function.view_mut()),
                _ => unreachable!("the run has checked that what changes is lent exclusively"),
            }
        }
        Ok(())
    }
}

fn lent<'s, 'a, T: Real>(
    args: &'s mut Args<'a, T>,
    equations: &gridlift_lang::ir::Equations,
    id: FieldId,
) -> &'s mut Lent<'a, T> {
    let binding = args.bindings.iter_mut().find(|(name, _)| *name == equations[id].name);
    &mut binding.expect("every field of the state is lent").1.0
}
