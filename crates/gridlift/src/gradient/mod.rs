//! Derivatives of a program: its gradients, and its linearisation.

mod backward;
mod forward;
mod memory;
mod request;
mod results;

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use gridlift_adjoint::Adjoint;
use gridlift_engine::Engine;
use gridlift_lang::ir::{Equations, FieldId, FieldKind, Time};

pub use self::forward::Tape;
use self::memory::Memory;
pub use self::request::Derivative;
pub use self::results::{Derivatives, GradientReport, Strategy};
use crate::{Args, Binding, Error, ErrorKind, Extent, Field, Grid, Operator, Real, Result, Sizes, Stage};

/// The length of an axis that nothing gives one, where the program is only checked or explained.
const ANY_LENGTH: usize = 128;

/// The gradient of some of a program's results, from [`Operator::gradient`].
///
/// Several threads may use it at once, on different fields. It keeps the memory of its tapes for the next run.
///
/// ```
/// # use gridlift::{Args, Derivative, Function, Grid, Operator, Options, Program};
/// let text = "grid x; u: TimeFunction; a: Function; total: Scalar; u = 1; for t { u[t+1] = a * u; } total = sum(u);";
/// let growth = Operator::<f64>::new(&Program::parse("growth", text)?, Options::new())?;
/// let gradient = growth.gradient(Derivative::of(["total"]).wrt(["a"]))?;
/// let grid = Grid::new([4]);
/// let a = Function::from_fn(&grid, |[x]| x)?;
/// let mut result = gradient.run(&grid, 0..3, Args::new().bind("a", &a))?;
/// assert_eq!((result.value("total")?, result.function("a")?.view()[2]), (36.0, 12.0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Gradient<T: Real = f32> {
    /// The original, which checks the caller's fields.
    operator: Operator<T>,
    of: Vec<FieldId>,
    wrt: Vec<FieldId>,
    request: Derivative,
    default_budget: OnceLock<usize>,
    /// For the lengths that were used last.
    programs: Mutex<Option<Arc<Programs<T>>>>,
}

/// The two derived programs, for some lengths of the axes.
struct Programs<T: Real> {
    lengths: Vec<usize>,
    adjoint: Adjoint,
    forward: Operator<T>,
    backward: Operator<T>,
    /// What finished runs have left for the next ones.
    idle: Mutex<Vec<Memory<T>>>,
}

/// Fields that the caller does not hold.
type Owned<T> = Vec<(FieldId, Field<T>)>;

impl<T: Real> Operator<T> {
    /// Derives the program's transpose, in reverse mode. It is an error if a statement cannot be differentiated.
    pub fn gradient(&self, request: Derivative) -> Result<Gradient<T>> {
        let of = self.fields_named(request.of.iter().map(String::as_str), "results to differentiate")?;
        let wrt = self.inputs_named(request.wrt.iter().map(String::as_str))?;
        if let Some(&input) = of.iter().find(|&&id| !self.equations[id].written) {
            return Err(self.about(
                input,
                ErrorKind::Argument,
                "is never assigned, so it is no result to differentiate",
            ));
        }
        let lengths = vec![ANY_LENGTH; self.equations.axes.len()];
        gridlift_adjoint::reverse(&self.equations, &lengths, &of, &wrt)
            .map_err(|error| self.translate(error))?;
        let operator = self.derived((*self.equations).clone(), Vec::new(), self.take_unreported())?;
        Ok(Gradient {
            operator,
            of,
            wrt,
            request,
            default_budget: OnceLock::new(),
            programs: Mutex::default(),
        })
    }

    /// Derives the program's linearisation, in forward mode: Born modelling, if it propagates waves.
    ///
    /// The new operator has a field `NAME.tangent` beside each that changes with those named in `wrt`. For
    /// those, it is the change that you give; for results, the change that follows. It needs no coordinates.
    ///
    /// ```
    /// # use gridlift::{Args, Grid, Operator, Options, Program};
    /// let cube = Operator::<f64>::new(&Program::parse("cube", "a, b: Scalar; b = a^3;")?, Options::new())?;
    /// let mut slope = 0.0;
    /// let args = Args::new().bind("a", 2.0).bind("a.tangent", 1.0).bind("b.tangent", &mut slope);
    /// cube.tangent(["a"])?.run(&Grid::default(), 0..0, args)?;
    /// assert_eq!(slope, 12.0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn tangent<'a>(&self, wrt: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let (clock, wrt) = (Instant::now(), self.inputs_named(wrt)?);
        let tangent =
            gridlift_adjoint::tangent(&self.equations, &wrt).map_err(|error| self.translate(error))?;
        let shared_points = shared_points(&tangent.equations, &tangent.tangents);
        self.derived(tangent.equations, shared_points, self.take_unreported() + clock.elapsed().as_secs_f64())
    }

    fn fields_named<'a>(&self, names: impl IntoIterator<Item = &'a str>, what: &str) -> Result<Vec<FieldId>> {
        let mut fields = names.into_iter().map(|name| self.field(name)).collect::<Result<Vec<_>>>()?;
        fields.sort_unstable();
        fields.dedup();
        if fields.is_empty() { Err(Error::argument(format!("no {what} are named"))) } else { Ok(fields) }
    }

    fn inputs_named<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<Vec<FieldId>> {
        let fields = self.fields_named(names, "inputs to differentiate with respect to")?;
        match fields.iter().find(|&&id| is_idle(&self.equations[id])) {
            Some(&idle) => Err(self.about(idle, ErrorKind::Argument, "is never used, so it has no levels")),
            None => Ok(fields),
        }
    }
}

impl<T: Real> Gradient<T> {
    /// Runs the program and then its transpose. The results must be `Scalar`s: this is the gradient of their sum.
    pub fn run<'a>(
        &self,
        grid: &Grid,
        steps: Range<i64>,
        args: impl Into<Args<'a, T>>,
    ) -> Result<Derivatives<T>> {
        if let Some(&array) =
            self.of.iter().find(|&&id| self.operator.equations[id].kind != FieldKind::Scalar)
        {
            let error = self.operator.about(
                array,
                ErrorKind::Argument,
                "is no Scalar, so it has no gradient by itself",
            );
            return Err(error.with_help("reduce it with `sum`, or give its adjoint to `Tape::backward`"));
        }
        let mut args = args.into();
        Tape::record(self, grid, steps, &mut args)?.backward(args, Args::new())
    }

    /// Runs the program as [`Operator::run`] does, and keeps what [`Tape::backward`] needs.
    pub fn forward<'a>(
        &self,
        grid: &Grid,
        steps: Range<i64>,
        args: impl Into<Args<'a, T>>,
    ) -> Result<Tape<'_, T>> {
        Tape::record(self, grid, steps, &mut args.into())
    }

    /// The recording program and its transpose: as source, or at one `stage` of their compilation.
    /// An axis that nothing gives a length gets 128.
    pub fn explain(&self, grid: &Grid, known: &[(&str, Extent<'_>)], stage: Option<Stage>) -> Result<String> {
        let mut geometry =
            Sizes::infer(&self.operator, grid, &self.operator.by_field(known)?, Some(ANY_LENGTH))?.geometry;
        let programs = self.programs(&geometry.lengths)?;
        geometry.lengths.resize(programs.forward.equations.axes.len(), ANY_LENGTH);
        let show = |operator: &Operator<T>| match stage {
            Some(stage) => {
                operator.engine.explain(&geometry, stage).map_err(|error| operator.translate(error))
            }
            None => Ok(operator.equations.to_string()),
        };
        let (forward, backward) = (show(&programs.forward)?, show(&programs.backward)?);
        Ok(format!("// Forward, with the tapes\n{forward}\n// Backward: the adjoint\n{backward}"))
    }

    /// As [`Sizes::blocks`] for the original's `sizes`, among those that its transpose allows too.
    pub fn blocks(&self, sizes: &Sizes<'_, T>, ranks: usize) -> Result<Vec<usize>> {
        let (mut geometry, programs) = (sizes.geometry.clone(), self.programs(&sizes.geometry.lengths)?);
        geometry.lengths.resize(programs.forward.equations.axes.len(), ANY_LENGTH);
        let partition =
            Engine::partition(&[&programs.forward.engine, &programs.backward.engine], &geometry, ranks);
        Ok(partition.map_err(|error| self.operator.translate(error))?.counts().to_vec())
    }

    fn programs(&self, lengths: &[usize]) -> Result<Arc<Programs<T>>> {
        let mut last = self.programs.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(programs) = last.as_ref().filter(|programs| programs.lengths == lengths) {
            return Ok(Arc::clone(programs));
        }
        let (clock, operator) = (Instant::now(), &self.operator);
        let adjoint = gridlift_adjoint::reverse(&operator.equations, lengths, &self.of, &self.wrt)
            .map_err(|error| operator.translate(error))?;
        let seconds = operator.take_unreported() + clock.elapsed().as_secs_f64();
        let forward = operator.derived(adjoint.forward.clone(), Vec::new(), seconds)?;
        let shared_points = shared_points(&adjoint.backward, &adjoint.adjoints);
        let mut backward = operator.derived(adjoint.backward.clone(), shared_points, 0.0)?;
        backward.watched = operator.watched.iter().filter_map(|field| adjoint.adjoints[field.0]).collect();
        let programs =
            Programs { lengths: lengths.to_vec(), adjoint, forward, backward, idle: Mutex::default() };
        Ok(Arc::clone(last.insert(Arc::new(programs))))
    }
}

/// The `twins` of fields that are sampled into, each with the field whose points it has.
fn shared_points(equations: &Equations, twins: &[Option<FieldId>]) -> Vec<(FieldId, FieldId)> {
    let sampled = equations.placed_points();
    let pairs = twins.iter().enumerate().filter_map(|(id, twin)| Some(((*twin)?, FieldId(id))));
    pairs.filter(|(twin, _)| sampled.contains(twin)).collect()
}

/// Whether it is a circular field that no step takes further.
fn is_idle(field: &gridlift_lang::ir::Field) -> bool {
    matches!(field.time, Time::Circular { .. }) && !field.written
}

/// The fields that a derived `operator` takes: for each, the first among the `owned`, or else the one `given`.
fn lend<'s, T: Real>(
    operator: &'s Operator<T>,
    owned: impl IntoIterator<Item = &'s mut Owned<T>>,
    given: &'s mut Args<'_, T>,
) -> Args<'s, T> {
    let fields = &operator.equations.fields;
    let owned =
        owned.into_iter().flatten().map(|(id, field)| (fields[id.0].name.as_str(), Binding::from(field)));
    let mut args = Args { dt: given.dt, bindings: Vec::new() };
    for (name, binding) in
        owned.chain(given.bindings.iter_mut().map(|(name, it)| (*name, Binding(it.0.reborrow()))))
    {
        let is_taken = fields.iter().any(|field| field.name == name && !field.local && !is_idle(field));
        if is_taken && args.bindings.iter().all(|(earlier, _)| *earlier != name) {
            args.bindings.push((name, binding));
        }
    }
    args
}
