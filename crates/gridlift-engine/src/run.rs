//! One run of a program: the statements before the loop, stretches of steps, and those after.

use std::ops::{ControlFlow, Range};
use std::sync::{Arc, PoisonError};

use gridlift_domain::Geometry;
use gridlift_lang::ir::{Direction, FieldId};

use crate::compiled::Workspace;
use crate::engine::Settings;
use crate::interpreted::Interpreted;
use crate::program::Specialized;
use crate::streams::Rings;
use crate::watch::Watch;
use crate::{Arguments, Backend, Error, Ranks};

/// What a run has cost so far.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Report {
    /// From equations to machine code; zero for what was compiled before.
    pub compile_seconds: f64,
    /// All statements, with any tuning, precomputation and scratch.
    pub run_seconds: f64,
    /// The memory that the run allocated itself.
    pub scratch_bytes: usize,
}

pub(crate) type Progress<'a> = &'a mut dyn FnMut(u64) -> ControlFlow<()>;

/// Which part of the program a call runs.
pub(crate) enum Part<'a> {
    Before,
    Steps { count: u64, progress: Progress<'a> },
    After,
}

/// The state that both kinds of run have.
pub(crate) struct Common {
    pub settings: Arc<Settings>,
    pub specialized: Arc<Specialized>,
    pub geometry: Geometry,
    /// If there are several.
    pub ranks: Option<Ranks>,
    /// The `t` that the circular fields stand at.
    pub step: i64,
    pub watch: Watch,
    pub rings: Rings,
    pub report: Report,
}

enum Machine {
    Compiled(Option<Box<Workspace>>),
    Interpreted(Interpreted),
}

/// A run under way. It owns the `local` fields; the caller lends the rest to each call.
pub struct Run {
    common: Common,
    machine: Machine,
}

impl Run {
    pub(crate) fn new(
        settings: Arc<Settings>,
        specialized: Arc<Specialized>,
        geometry: &Geometry,
        ranks: Option<Ranks>,
        compile_seconds: f64,
    ) -> Result<Self, Error> {
        let machine = if settings.options.backend == Backend::Interpreter {
            Machine::Interpreted(Interpreted::new(&settings.equations, geometry)?)
        } else {
            let idle = specialized.idle.lock().unwrap_or_else(PoisonError::into_inner).take();
            Machine::Compiled(Some(Workspace::for_new_run(idle, &settings, &specialized)))
        };
        let report = Report { compile_seconds, ..Report::default() };
        let common = Common {
            settings,
            specialized,
            geometry: geometry.clone(),
            ranks,
            step: 0,
            watch: Watch::default(),
            rings: Rings::default(),
            report,
        };
        Ok(Self { common, machine })
    }

    /// The halo that a field's array needs. An array that has it is never copied.
    pub fn halo(&self, field: FieldId) -> Vec<usize> {
        self.common.specialized.halos[field.0].widths.clone()
    }

    /// Makes the steps stop early if NaN appears in `field` and stays.
    pub fn watch(&mut self, field: FieldId) {
        self.common.watch.add(&self.common.settings.equations, field);
    }

    /// Runs the statements before the time loop.
    pub fn before(&mut self, arguments: &mut Arguments<'_>, first_step: i64) -> Result<(), Error> {
        self.call(arguments, first_step, Part::Before)
    }

    /// Runs a stretch of steps, in the loop's direction. Now and then `progress` is told how many are
    /// done; if it breaks, the fields are left at a whole step.
    pub fn steps(
        &mut self,
        arguments: &mut Arguments<'_>,
        steps: Range<i64>,
        progress: &mut dyn FnMut(u64) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        if steps.is_empty() || self.common.settings.equations.time_loop.is_none() {
            return Ok(());
        }
        let first = if self.common.settings.equations.direction() == Direction::Up {
            steps.start
        } else {
            steps.end - 1
        };
        self.call(arguments, first, Part::Steps { count: steps.end.abs_diff(steps.start), progress })
    }

    /// Runs the statements after the time loop.
    pub fn after(&mut self, arguments: &mut Arguments<'_>, next_step: i64) -> Result<(), Error> {
        self.call(arguments, next_step, Part::After)
    }

    /// Says which `t` the circular fields stand at.
    pub fn stand_at(&mut self, step: i64) {
        self.common.step = step;
    }

    /// The `t` that the circular fields stand at, also after an error.
    pub fn next_step(&self) -> i64 {
        self.common.step
    }

    /// What the calls so far have cost.
    pub fn report(&self) -> Report {
        self.common.report
    }

    fn call(&mut self, arguments: &mut Arguments<'_>, step: i64, part: Part<'_>) -> Result<(), Error> {
        let common = &mut self.common;
        common.step = step;
        let equations = &common.settings.equations;
        match part {
            Part::Before if equations.before.is_empty() => return Ok(()),
            Part::After if equations.after.is_empty() => return Ok(()),
            _ => arguments.check(equations, &common.specialized.shapes, common.settings.precision)?,
        }
        match &mut self.machine {
            Machine::Compiled(workspace) => {
                workspace.as_mut().expect("until dropped").call(common, arguments, part)
            }
            Machine::Interpreted(interpreted) => interpreted.call(common, arguments, part),
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if let Machine::Compiled(workspace) = &mut self.machine {
            *self.common.specialized.idle.lock().unwrap_or_else(PoisonError::into_inner) = workspace.take();
        }
    }
}
