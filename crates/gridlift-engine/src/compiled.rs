//! One call of a compiled run: binds the arrays, compiles for their layouts, and walks the plan.

use std::sync::Arc;
use std::time::Instant;

use gridlift_lang::ir::{FieldId, Time};
use gridlift_runtime::{Array, Stamp};

use crate::engine::Settings;
use crate::processor::Processor;
use crate::program::{Program, Specialized};
use crate::run::{Common, Part};
use crate::store::Store;
use crate::streams::Rings;
use crate::walk::{Memo, Walk};
use crate::{Arguments, Data, Error};

/// Positions in [`Program::writes`].
const BEFORE: usize = 0;
const SETUP: usize = 1;
const STEP: usize = 2;
const AFTER: usize = 3;

/// One of the things that checks, tables of entries and hoisted values are made from.
#[derive(Clone, Copy, PartialEq)]
enum Input {
    Number(u64),
    Array(Stamp),
}

/// What a run keeps between calls, and hands on to the next run.
pub(crate) struct Workspace {
    store: Store,
    compiled: Option<(Arc<Program>, Processor)>,
    inputs: Vec<Input>,
    memo: Memo,
    /// Whether the hoisted values are those of `inputs`.
    is_set_up: bool,
}

impl Workspace {
    pub(crate) fn for_new_run(
        idle: Option<Box<Self>>,
        settings: &Settings,
        specialized: &Specialized,
    ) -> Box<Self> {
        let mut workspace = idle.unwrap_or_else(|| {
            let store = Store::new(specialized.halos.len());
            Box::new(Self {
                store,
                compiled: None,
                inputs: Vec::new(),
                memo: Memo::default(),
                is_set_up: false,
            })
        });
        workspace.store.clear_locals(&settings.equations);
        workspace.is_set_up &= settings.equations.fields.iter().all(|field| !field.local);
        workspace
    }

    pub(crate) fn call(
        &mut self,
        common: &mut Common,
        arguments: &mut Arguments<'_>,
        part: Part<'_>,
    ) -> Result<(), Error> {
        let specialized = &*Arc::clone(&common.specialized);
        self.store.conform(specialized, &mut arguments.data)?;
        let program = self.program(common, &arguments.data)?;
        let declared = arguments.data.len();
        let commits = common.settings.gpu.is_none();
        self.store.allocate(specialized, &program, &arguments.data, 0..declared, commits)?;
        let written = &program.writes[match part {
            Part::Before => BEFORE,
            Part::Steps { .. } => STEP,
            Part::After => AFTER,
        }];
        for field in written.iter().filter(|_| commits) {
            arguments.data.get_mut(field.0).into_iter().flat_map(Data::arrays_mut).for_each(Array::commit);
        }
        if let Some(gpu) = common.settings.gpu {
            self.store.allocate(
                specialized,
                &program,
                &arguments.data,
                declared..program.layouts.len(),
                false,
            )?;
            self.store.send(gpu, &program, &arguments.data)?;
        }

        let clock = Instant::now();
        self.store.allocate(
            specialized,
            &program,
            &arguments.data,
            declared..program.layouts.len(),
            commits,
        )?;
        self.notice_changes(common, arguments, &program.writes[STEP]);
        let waiting = self.agree(common, arguments, &part)?;
        common.rings.open(specialized, &program.plan, &arguments.data)?;
        let first_step = common.step;
        let (_, processor) = self.compiled.as_mut().expect("just compiled");
        let mut queue = processor.queue(if let Part::Steps { count, .. } = part { count } else { 0 });
        let changes = |field| written.contains(&field) || program.writes[SETUP].contains(&field);
        // SAFETY: the queue is dropped before the store or the data is used again.
        let places = unsafe {
            self.store.places(specialized, &program, &mut arguments.data, first_step, &changes, &mut queue)
        }?;
        let mut walk = Walk::new(common, (specialized, &program), arguments, &places, &mut self.memo, queue);
        let phases = &program.plan.phases;
        let outcome = match part {
            Part::Before => {
                self.is_set_up = false;
                walk.block(&phases.before)
            }
            Part::After => {
                self.is_set_up = false;
                walk.block(&phases.after)
            }
            Part::Steps { count, progress } => {
                let setup = if self.is_set_up { &[][..] } else { &phases.setup };
                walk.set_up(setup).and_then(|()| {
                    self.is_set_up = true;
                    walk.steps(&phases.step, count, progress)
                })
            }
        };
        let outcome = walk.finish(outcome);
        let compiling = processor.finish().inspect_err(|_| {
            // The card may have lost what it held.
            (self.is_set_up, common.rings) = (false, Rings::default());
        })?;
        let settled = common.rings.settle(&arguments.data);
        self.store.give_back(&mut arguments.data, written, common.step.abs_diff(first_step));
        common.report.run_seconds += clock.elapsed().as_secs_f64() - compiling - waiting;
        common.report.compile_seconds += compiling;
        common.report.scratch_bytes =
            self.store.bytes() + self.memo.bytes() + processor.scratch_bytes() + common.rings.bytes();
        settled.and(outcome)
    }

    /// Forgets what any rank has, so that all walk alike. Gives the seconds until the last of them came.
    fn agree(&mut self, common: &Common, arguments: &Arguments<'_>, part: &Part<'_>) -> Result<f64, Error> {
        let (Some(ranks), clock) = (&common.ranks, Instant::now()) else { return Ok(0.0) };
        let count = if let Part::Steps { count, .. } = *part { count } else { 0 };
        let [lacks_setup, lacks_memo] =
            ranks.agree((common.step, count), arguments, [!self.is_set_up, self.memo.is_empty()])?;
        self.is_set_up = !lacks_setup;
        if lacks_memo {
            self.memo = Memo::default();
        }
        Ok(clock.elapsed().as_secs_f64())
    }

    /// The machine code for the fields as they are now laid out.
    fn program(&mut self, common: &mut Common, data: &[Data<'_>]) -> Result<Arc<Program>, Error> {
        let specialized = &*Arc::clone(&common.specialized);
        let layouts = self.store.layouts(specialized, data);
        let fits = |program: &Program| program.layouts.iter().eq(layouts.clone());
        if let Some((program, _)) = self.compiled.as_ref().filter(|(program, _)| fits(program)) {
            return Ok(Arc::clone(program));
        }
        let program = specialized.programs.get_or_make(fits, || {
            let clock = Instant::now();
            let vectors = common.settings.options.backend.vectors();
            let program = Program::compile(specialized, layouts.clone().cloned().collect(), vectors);
            common.report.compile_seconds += clock.elapsed().as_secs_f64();
            program
        })?;
        let clock = Instant::now();
        let processor = Processor::new(common, &program)?;
        common.report.compile_seconds += common.settings.gpu.map_or(0.0, |_| clock.elapsed().as_secs_f64());
        self.memo = Memo::default();
        self.compiled = Some((Arc::clone(&program), processor));
        Ok(program)
    }

    /// Forgets what was worked out from anything that the caller has changed since.
    fn notice_changes(&mut self, common: &Common, arguments: &Arguments<'_>, written_by_steps: &[FieldId]) {
        let fields = arguments.data.iter().zip(&common.settings.equations.fields).enumerate();
        let fixed = fields.filter(|(id, (_, field))| {
            field.time == Time::Constant && !written_by_steps.contains(&FieldId(*id))
        });
        let contents = fixed.filter_map(|(_, (data, _))| match data {
            Data::Scalar(value) => Some(Input::Number(value.to_bits())),
            _ => data.arrays().first().map(|array| Input::Array(array.stamp())),
        });
        let numbers = common.geometry.spacing.iter().chain(&common.geometry.origin).chain([&arguments.dt]);
        let coordinates = arguments
            .coordinates
            .iter()
            .map(|array| array.map_or(Input::Number(0), |it| Input::Array(it.stamp())));
        let inputs = contents.chain(coordinates).chain(numbers.map(|number| Input::Number(number.to_bits())));
        if !self.inputs.iter().copied().eq(inputs.clone()) {
            self.inputs = inputs.collect();
            self.memo = Memo::default();
            self.compiled.iter_mut().for_each(|(_, processor)| processor.forget_inputs());
            self.is_set_up = false;
        }
    }
}
