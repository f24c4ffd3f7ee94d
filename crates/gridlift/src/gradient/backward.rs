//! The backward run: the transpose, block by block, with forward steps made again where they must be.

use std::sync::{Arc, PoisonError};

use gridlift_adjoint::binomial::Action;
use gridlift_lang::ir::{FieldId, FieldKind, Time};
use ndarray::{ArrayViewD, ArrayViewMutD};

use super::{Derivatives, GradientReport, Owned, Programs, Tape, lend};
use crate::args::{Lent, kind_of};
use crate::run::{arrange, sizes_for};
use crate::{Args, Error, ErrorKind, Field, Grid, Real, Result, Run, Sizes, TimeFunction};

impl<T: Real> Tape<'_, T> {
    /// Runs the transpose. `args` are those of the forward run, as it left them.
    ///
    /// `adjoints` binds, under the name of each result, the misfit's gradient with respect to that result.
    /// That of a `Scalar` is 1 unless it is given. That of a circular `TimeFunction` is a `Function` for
    /// its newest level, or a `TimeFunction` for all that it holds.
    pub fn backward<'a>(
        mut self,
        args: impl Into<Args<'a, T>>,
        adjoints: Args<'_, T>,
    ) -> Result<Derivatives<T>> {
        let (args, programs) = (&mut args.into(), Arc::clone(&self.programs));
        let Programs { forward, backward, idle, .. } = &*programs;
        self.check_unchanged(args)?;
        let [sizes, reversed] = [forward, backward].map(|operator| Sizes {
            operator,
            geometry: self.geometry.clone(),
            ranks: self.ranks.clone(),
        });
        let mut held = self.seeded(&reversed, adjoints)?;
        let (mut working, mut again) = (Vec::new(), None);
        if self.memory.layout.plan.slots > 0 {
            working = self.working_copies(&sizes, args)?;
            let run =
                again.insert(Run::open(&sizes, self.steps.clone(), &mut self.args(&mut working, args))?);
            run.advance(0, self.args(&mut working, args))?;
        }

        let mut run = Run::open(&reversed, self.steps.clone(), &mut self.backward_args(&mut held, args))?;
        run.run_before(&mut self.backward_args(&mut held, args))?;
        while let Some(Action::Reverse(block)) = self.schedule.next() {
            let count = self.steps_before(block + 1) - self.steps_before(block);
            run.advance(count, self.backward_args(&mut held, args))?;
            again.iter_mut().try_for_each(|again| self.go_forward(again, &mut working, args))?;
        }
        let report = run.finish(self.backward_args(&mut held, args))?.report;
        again.iter().map(Run::report).chain([report]).for_each(|report| self.count(report));
        let own_bytes =
            held.iter_mut().chain(&mut working).map(|(_, field)| crate::Binding::from(field).0.bytes());
        self.report.field_bytes += own_bytes.sum::<usize>();

        let derivatives = self.results(held)?;
        idle.lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(Some(self.memory).filter(|it| !it.layout.is_streamed));
        Ok(derivatives)
    }

    fn backward_args<'s>(&'s mut self, held: &'s mut Owned<T>, given: &'s mut Args<'_, T>) -> Args<'s, T> {
        lend(&self.programs.backward, [held, &mut self.owned, &mut self.memory.tapes], given)
    }

    /// Refuses arguments that cannot be those of the forward run.
    fn check_unchanged(&self, args: &mut Args<'_, T>) -> Result<()> {
        let (operator, rank) = (&self.gradient.operator, self.geometry.spacing.len());
        let grid = Grid::new(&self.geometry.lengths[..rank]).with_ranks(self.ranks.clone());
        let lengths = sizes_for(operator, &grid, args)?.geometry.lengths;
        let help = "give `backward` the same fields as `forward`";
        if lengths != self.programs.lengths {
            return Err(
                Error::argument("the fields have other shapes than in the forward run").with_help(help)
            );
        }
        for (id, lent) in arrange(operator, &mut args.bindings)?.into_iter().enumerate() {
            let (field, is_owned) =
                (&operator.equations.fields[id], self.owned.iter().any(|(own, _)| own.0 == id));
            let is_same = match lent {
                Some(lent) => !matches!(field.time, Time::Saved { .. }) || lent.rows() == self.rows[id],
                None => !field.written || field.local,
            };
            if !is_same && !is_owned {
                return Err(operator
                    .about(FieldId(id), ErrorKind::Argument, "is not as it was in the forward run")
                    .with_help(help));
            }
        }
        Ok(())
    }

    /// Fields for the steps that run again, which must leave the caller's as the forward run did.
    fn working_copies(&mut self, sizes: &Sizes<'_, T>, given: &mut Args<'_, T>) -> Result<Owned<T>> {
        let (Programs { adjoint, forward, .. }, mut copies) = (&*self.programs, Vec::new());
        let originals = lend(forward, [&mut self.owned], given);
        for &id in adjoint.state.iter().chain(&adjoint.spoiled) {
            let original = originals.bindings.iter().find(|(name, _)| *name == adjoint.forward[id].name);
            let coordinates = original.and_then(|(_, it)| {
                if let Lent::SparseMut(points) = &it.0 { points.coordinates() } else { None }
            });
            copies.push(
                match (
                    sizes.zeros_with_halo(id, self.rows.get(id.0).copied(), &self.halos[id.0])?,
                    coordinates,
                ) {
                    (Field::Sparse(points), Some(coordinates)) => {
                        (id, Field::Sparse(points.placed_at(&coordinates)?))
                    }
                    (copy, _) => (id, copy),
                },
            );
        }
        Ok(copies)
    }

    /// The adjoints that the transpose does not own: those of the results as given, and zeros.
    fn seeded(&self, sizes: &Sizes<'_, T>, given: Args<'_, T>) -> Result<Owned<T>> {
        let (operator, adjoint) = (&self.gradient.operator, &self.programs.adjoint);
        let mut seeds = vec![None; adjoint.adjoints.len()];
        for (name, binding) in &given.bindings {
            let id = operator.field(name)?;
            if !self.gradient.of.contains(&id) {
                return Err(operator
                    .about(id, ErrorKind::Argument, "is not differentiated, so it takes no adjoint")
                    .with_help("name it in `Derivative::of`"));
            } else if seeds[id.0].replace(&binding.0).is_some() {
                return Err(operator.about(id, ErrorKind::Argument, "is given two adjoints"));
            }
        }
        let mut held = Vec::new();
        for (id, own) in
            adjoint.adjoints.iter().enumerate().filter_map(|(id, own)| Some((FieldId(id), (*own)?)))
        {
            if !adjoint.backward[own].local {
                let mut field =
                    sizes.zeros_with_halo(own, self.rows.get(id.0).copied(), &self.halos[own.0])?;
                if self.gradient.of.contains(&id) {
                    self.seed(id, &mut field, seeds[id.0])?;
                }
                held.push((own, field));
            }
        }
        Ok(held)
    }

    fn seed(&self, id: FieldId, field: &mut Field<T>, seed: Option<&Lent<'_, T>>) -> Result<()> {
        let (operator, lead) = (&self.gradient.operator, self.programs.adjoint.lead(id));
        let (declared, refuse) =
            (&operator.equations[id], |what: String| operator.about(id, ErrorKind::Argument, what));
        let assign =
            |mut own: ArrayViewMutD<'_, T>, given: ArrayViewD<'_, T>| match own.shape() == given.shape() {
                true => {
                    own.assign(&given);
                    Ok(())
                }
                false => Err(refuse(format!(
                    "needs an adjoint of shape {:?}, but was given {:?}",
                    own.shape(),
                    given.shape()
                ))),
            };
        let seed = match seed {
            None if declared.kind == FieldKind::Scalar => &Lent::Number(1.0),
            None => {
                return Err(refuse("is differentiated, but was given no adjoint".into())
                    .with_help("bind the misfit's gradient with respect to it"));
            }
            Some(seed) => seed,
        };
        let newest = self.step_after(self.steps_before(u64::MAX));
        let values = || seed.array().expect("it is no Scalar").view();
        match (field, declared.time, seed) {
            (Field::TimeFunction(own), Time::Circular { .. }, Lent::Function(_) | Lent::FunctionMut(_)) => {
                assign(own.level_mut(newest + lead)?, values())
            }
            _ if seed.kind() != kind_of(declared) => {
                Err(refuse(format!("is {}, but its adjoint is {}", kind_of(declared), seed.kind())))
            }
            (Field::Scalar(own), ..) if let Some(value) = seed.number() => {
                *own = value;
                Ok(())
            }
            (Field::TimeFunction(own), Time::Circular { .. }, _)
                if let Some(given) = seed.time_function() =>
            {
                self.levels(id, newest)
                    .try_for_each(|level| assign(own.level_mut(level + lead)?, given.level(level)?))
            }
            (Field::TimeFunction(own), ..) => assign(own.view_mut(), values()),
            (Field::Function(own), ..) => assign(own.view_mut(), values()),
            (Field::Sparse(own), ..) => assign(own.view_mut().into_dyn(), values()),
            _ => unreachable!("the kinds agree, and an Index has no adjoint"),
        }
    }

    /// The levels that a circular field holds when `step` comes next.
    fn levels(&self, id: FieldId, step: i64) -> impl Iterator<Item = i64> + use<T> {
        let equations = &self.gradient.operator.equations;
        let (depth, sign) = (
            if let Time::Circular { depth } = equations[id].time { depth } else { 0 },
            equations.direction().sign(),
        );
        (0..=depth as i64).map(move |age| step - sign * age)
    }

    fn results(&self, held: Owned<T>) -> Result<Derivatives<T>> {
        let (equations, adjoint, layout) =
            (&self.gradient.operator.equations, &self.programs.adjoint, &self.memory.layout);
        let mut gradients = Vec::new();
        for (own, mut field) in held {
            let Some(&id) = self.gradient.wrt.iter().find(|id| adjoint.adjoints[id.0] == Some(own)) else {
                continue;
            };
            if let (Field::TimeFunction(shifted), Time::Circular { .. }) = (&field, equations[id].time) {
                let mut gradient = TimeFunction::zeros(shifted.view().shape())?;
                for level in self.levels(id, self.step_after(0)) {
                    let values = shifted.level(level + adjoint.lead(id))?;
                    gradient.level_mut(level)?.assign(&values);
                    gradient.view_mut().zip_mut_with(&values, |sum, &value| *sum = *sum + value);
                }
                field = Field::TimeFunction(gradient);
            }
            gradients.push((equations[id].name.clone(), field));
        }
        let values = self.owned.iter().filter_map(|(id, field)| match (equations.fields.get(id.0), field) {
            (Some(declared), Field::Scalar(value)) if !declared.local => {
                Some((declared.name.clone(), *value))
            }
            _ => None,
        });
        let report = GradientReport {
            total: self.report,
            strategy: layout.strategy(),
            stored_bytes: layout.stored_bytes(),
            state_bytes: layout.state_bytes,
            tape_bytes: layout.tape_bytes,
            recomputed_steps: self.made - self.steps_before(u64::MAX),
        };
        Ok(Derivatives { report, gradients, values: values.collect() })
    }
}
