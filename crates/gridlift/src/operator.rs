//! A checked program, ready to run on any fields.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use gridlift_engine::{Backend, Engine, Stage};
use gridlift_lang::ir::{Equations, FieldId};
use gridlift_lang::{Diagnostic, Program, Sources};

use crate::error::unknown;
use crate::{Args, Error, ErrorKind, Extent, Grid, Options, Outcome, Real, Result, Run, Sizes};

/// A program in precision `T`. It compiles itself for each new shape of its fields, and keeps the
/// code. Several threads may run it at once, on different fields.
pub struct Operator<T: Real = f32> {
    sources: Sources,
    pub(crate) equations: Arc<Equations>,
    pub(crate) engine: Engine,
    /// The axes whose lengths the options set.
    pub(crate) lengths: Vec<(usize, usize)>,
    pub(crate) watched: Vec<FieldId>,
    pub(crate) needs_coordinates: Vec<FieldId>,
    /// Sparse fields, each with the one whose points it has.
    pub(crate) shared_points: Vec<(FieldId, FieldId)>,
    pub(crate) uses_dt: bool,
    options: gridlift_engine::Options,
    /// The time spent building it, until a run has reported that.
    pub(crate) unreported: std::sync::Mutex<f64>,
    precision: PhantomData<T>,
}

impl<T: Real> Operator<T> {
    /// Checks `program` with the `options`' constants.
    pub fn new(program: &Program, options: Options) -> Result<Self> {
        let clock = Instant::now();
        let constants: Vec<_> =
            options.constants.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        let equations = Arc::new(program.discretize(&constants).map_err(|mistake| program.error(mistake))?);
        if options.engine.threads.is_some_and(|threads| !(1..=Options::MOST_THREADS).contains(&threads)) {
            return Err(Error::argument(format!(
                "the number of threads must be from 1 to {}",
                Options::MOST_THREADS
            )));
        }
        let axes = equations.axes.iter().map(|axis| axis.name.as_str());
        let length = |(name, length): &(String, usize)| {
            axes.clone()
                .position(|axis| axis == name)
                .map(|axis| (axis, *length))
                .ok_or_else(|| unknown("axis", name, axes.clone()))
        };
        let sources = program.sources().clone();
        let engine = Engine::new(Arc::clone(&equations), T::TYPE, options.engine.clone());
        let mut operator = Self {
            engine: engine.map_err(|error| translate(&sources, &equations, error))?,
            lengths: options.lengths.iter().map(length).collect::<Result<_>>()?,
            watched: (0..equations.fields.len()).map(FieldId).collect(),
            needs_coordinates: equations.placed_points(),
            shared_points: Vec::new(),
            uses_dt: equations.uses_dt(),
            options: options.engine,
            unreported: clock.elapsed().as_secs_f64().into(),
            precision: PhantomData,
            equations: Arc::clone(&equations),
            sources,
        };
        if let Some(names) = &options.watched {
            operator.watched = names.iter().map(|name| operator.field(name)).collect::<Result<_>>()?;
        }
        Ok(operator)
    }

    /// An operator with the same settings for equations that were derived from this one's, in `seconds`.
    pub(crate) fn derived(
        &self,
        equations: Equations,
        mut shared_points: Vec<(FieldId, FieldId)>,
        seconds: f64,
    ) -> Result<Self> {
        shared_points.extend(self.shared_points.iter().filter(|(_, owner)| !equations[*owner].local));
        let owner = |points| shared_points.iter().find(|(own, _)| *own == points).map_or(points, |it| it.1);
        let equations = Arc::new(equations);
        let engine = Engine::new(Arc::clone(&equations), T::TYPE, self.options.clone());
        Ok(Self {
            sources: self.sources.clone(),
            engine: engine.map_err(|error| self.translate(error))?,
            lengths: self.lengths.clone(),
            watched: self.watched.clone(),
            needs_coordinates: equations.placed_points().into_iter().map(owner).collect(),
            uses_dt: equations.uses_dt(),
            options: self.options.clone(),
            unreported: seconds.into(),
            precision: PhantomData,
            shared_points,
            equations,
        })
    }

    /// The time spent building and compiling that no run has reported yet.
    pub(crate) fn take_unreported(&self) -> f64 {
        std::mem::take(&mut *self.unreported.lock().unwrap_or_else(std::sync::PoisonError::into_inner))
    }

    /// Runs the whole program, with the time loop over `steps`.
    pub fn run<'a>(
        &self,
        grid: &Grid,
        steps: Range<i64>,
        args: impl Into<Args<'a, T>>,
    ) -> Result<Outcome<T>> {
        let mut args = args.into();
        Run::start(self, grid, steps, &mut args)?.finish(args)
    }

    /// Runs the statements before the time loop. The `steps` follow in stretches.
    pub fn start<'a>(
        &self,
        grid: &Grid,
        steps: Range<i64>,
        args: impl Into<Args<'a, T>>,
    ) -> Result<Run<'_, T>> {
        Run::start(self, grid, steps, &mut args.into())
    }

    /// The length of every axis, from `grid`, the options and what is known of some fields.
    pub fn sizes(&self, grid: &Grid, known: &[(&str, Extent<'_>)]) -> Result<Sizes<'_, T>> {
        Sizes::infer(self, grid, &self.by_field(known)?, None)
    }

    /// The program at one stage of its compilation. An axis that nothing gives a length gets 128.
    pub fn explain(&self, grid: &Grid, known: &[(&str, Extent<'_>)], stage: Stage) -> Result<String> {
        let sizes = Sizes::infer(self, grid, &self.by_field(known)?, Some(128))?;
        self.engine.explain(&sizes.geometry, stage).map_err(|error| self.translate(error))
    }

    pub(crate) fn by_field<'a>(&self, known: &[(&str, Extent<'a>)]) -> Result<Vec<(FieldId, Extent<'a>)>> {
        known.iter().map(|&(name, extent)| Ok((self.field(name)?, extent))).collect()
    }

    /// The back end in use.
    pub fn backend(&self) -> Backend {
        self.engine.backend()
    }

    /// The program's declarations and discretised statements.
    pub fn equations(&self) -> &Equations {
        &self.equations
    }

    /// The field that callers know as `name`.
    pub fn field(&self, name: &str) -> Result<FieldId> {
        let fields = &self.equations.fields;
        match fields.iter().position(|field| field.name == name).map(FieldId) {
            Some(id) if fields[id.0].local => Err(self
                .about(id, ErrorKind::Argument, "is `local`, so it is neither an input nor an output")
                .with_help("drop `local`")),
            Some(id) => Ok(id),
            None => Err(unknown(
                "field",
                name,
                fields.iter().filter(|field| !field.local).map(|field| field.name.as_str()),
            )),
        }
    }

    /// An error that underlines the declaration of `field`, and says of it `what`.
    pub(crate) fn about(&self, field: FieldId, kind: ErrorKind, what: impl std::fmt::Display) -> Error {
        let field = &self.equations[field];
        Error::located(kind, &self.sources, &Diagnostic::new(field.span, format!("`{}` {what}", field.name)))
    }

    pub(crate) fn translate(&self, error: impl Into<gridlift_engine::Error>) -> Error {
        translate(&self.sources, &self.equations, error.into())
    }
}

fn translate(sources: &Sources, equations: &Equations, error: gridlift_engine::Error) -> Error {
    use gridlift_engine::{Error as Engine, GpuError};
    let kind = match &error {
        Engine::Program(diagnostic) => return Error::located(ErrorKind::Program, sources, diagnostic),
        Engine::BlownUp { field, steps } => {
            let field = &equations[*field];
            let message = format!(
                "`{}` blew up: it became NaN between steps {} and {}",
                field.name, steps.start, steps.end
            );
            let diagnostic = Diagnostic::new(field.span, message)
                .help("the scheme may be unstable: try a smaller `dt`, and check the inputs");
            return Error::located(
                ErrorKind::BlownUp { field: field.name.clone(), steps: steps.clone() },
                sources,
                &diagnostic,
            );
        }
        Engine::Rank(failure) => return failure.clone().into(),
        Engine::Stream(error) => return error.clone().into(),
        Engine::Memory(_) | Engine::Gpu(GpuError::Memory { .. }) => ErrorKind::Memory,
        Engine::Unavailable(_) | Engine::NoGpu(_) | Engine::Gpu(GpuError::Limit(_)) => ErrorKind::Unavailable,
        Engine::Cancelled { step } => ErrorKind::Cancelled { step: *step },
        Engine::Internal(_) | Engine::Gpu(_) => ErrorKind::Internal,
        _ => ErrorKind::Argument,
    };
    Error::new(kind, error.to_string())
}
