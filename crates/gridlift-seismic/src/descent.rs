//! Bounded L-BFGS on the velocities under the water, through `basin`.

use std::cell::RefCell;

use anyhow::{Error, Result};
use basin::{
    BoxBounds, ConstraintDescription, ConstraintSet, ConstraintSolveError, Constraints, CostFunction,
    Executor, FirstOrderState, Gradient, Lbfgsb, MoreThuente, State, StepOutcome,
};
use gridlift::ndarray::{Array3, s};

use crate::lattice::{Lattice, Z};
use crate::misfit::{Evaluation, Misfit};
use crate::model::{Model, Property};

/// The first step changes no velocity by more than this share.
const FIRST_STEP: f64 = 0.03;
/// The most simulations of the survey in one line search.
const MOST_TRIALS: u32 = 6;

/// What the search may change, and how far.
pub struct Bounds {
    /// The nodes at the top that stay as they are.
    pub fixed: usize,
    pub lower: Array3<f32>,
    pub upper: Array3<f32>,
}

/// The unknowns are the free velocities over their `units`.
struct Problem<'a> {
    misfit: &'a Misfit<'a>,
    start: &'a Model,
    bounds: &'a Bounds,
    units: Vec<f64>,
    lower: Vec<f64>,
    upper: Vec<f64>,
    /// Makes the first step, which is the gradient itself, a sensible one.
    weight: f64,
    latest: RefCell<(Model, Evaluation)>,
}

/// Takes up to `iterations` steps from `start`. `observe` sees the start and then each step's model.
pub fn descend(
    misfit: &Misfit,
    start: &Model,
    bounds: &Bounds,
    iterations: usize,
    mut observe: impl FnMut(&Model, &Evaluation),
) -> Result<Model> {
    let first = misfit.evaluate(start)?;
    observe(start, &first);
    let problem = Problem::new(misfit, start, bounds, first);
    if !problem.weight.is_finite() {
        return Ok(start.clone());
    }
    let solver = Lbfgsb::with_line_search(MoreThuente::new().maxfev(MOST_TRIALS))
        .with_absolute_projected_gradient_tolerance(0.0);
    let state = FirstOrderState::new(problem.unknowns(&start[Property::Vp]));
    let mut stepper = Executor::new(Lent(&problem), solver, state)
        .max_iter(iterations as u64)
        .into_stepper()
        .map_err(cause)?;
    let mut best = start.clone();
    loop {
        let outcome = stepper.step().map_err(cause)?;
        if problem.model(stepper.state().param())[Property::Vp] != best[Property::Vp] {
            let (model, evaluation) = problem.evaluate(stepper.state().param())?;
            observe(&model, &evaluation);
            best = model;
        }
        if outcome != StepOutcome::Continue {
            return Ok(best);
        }
    }
}

fn cause(error: ConstraintSolveError<Error>) -> Error {
    if let ConstraintSolveError::Evaluation(cause) = error { cause } else { Error::msg(error) }
}

impl<'a> Problem<'a> {
    fn new(misfit: &'a Misfit, start: &'a Model, bounds: &'a Bounds, first: Evaluation) -> Self {
        let vp = &start[Property::Vp];
        // Traces tell less of rock that is deep or fast, and more of an edge, which goes on into the layer.
        // Units that follow this even out the curvature.
        let Lattice { shape, .. } = start.lattice;
        let unit = |((i, j, k), &vp): ((usize, usize, usize), &f32)| {
            let node = [i, j, k + bounds.fixed];
            let is_edge = |&axis: &usize| node[axis] == 0 || node[axis] == shape[axis] - 1;
            let share = if start.lattice.axes().iter().any(is_edge) { 0.4 } else { 1.0 };
            share * f64::from(vp) * (node[Z] as f64 / shape[Z] as f64 + 0.05).sqrt()
        };
        let units: Vec<f64> = vp.slice(s![.., .., bounds.fixed..]).indexed_iter().map(unit).collect();
        let changes = free(&first.gradient, bounds)
            .zip(free(vp, bounds))
            .zip(&units)
            .map(|((slope, vp), unit)| slope.abs() * unit * unit / vp);
        let weight = FIRST_STEP / changes.fold(0.0, f64::max);
        let latest = RefCell::new((start.clone(), first));
        let problem =
            Self { misfit, start, bounds, units, lower: Vec::new(), upper: Vec::new(), weight, latest };
        Self { lower: problem.unknowns(&bounds.lower), upper: problem.unknowns(&bounds.upper), ..problem }
    }

    fn unknowns(&self, vp: &Array3<f32>) -> Vec<f64> {
        free(vp, self.bounds).zip(&self.units).map(|(vp, unit)| vp / unit).collect()
    }

    fn model(&self, unknowns: &[f64]) -> Model {
        let mut vp = self.start[Property::Vp].clone();
        let velocities = unknowns.iter().zip(&self.units).map(|(unknown, unit)| (unknown * unit) as f32);
        vp.slice_mut(s![.., .., self.bounds.fixed..])
            .iter_mut()
            .zip(velocities)
            .for_each(|(vp, new)| *vp = new);
        self.start.with_vp(vp)
    }

    fn evaluate(&self, unknowns: &[f64]) -> Result<(Model, Evaluation)> {
        let (model, mut latest) = (self.model(unknowns), self.latest.borrow_mut());
        if model[Property::Vp] != latest.0[Property::Vp] {
            let evaluation = self.misfit.evaluate(&model)?;
            *latest = (model, evaluation);
        }
        Ok(latest.clone())
    }
}

fn free<'a>(values: &'a Array3<f32>, bounds: &Bounds) -> impl Iterator<Item = f64> + 'a {
    values.slice(s![.., .., bounds.fixed..]).into_iter().map(|&value| value.into())
}

/// The solver takes its problem by value.
struct Lent<'a>(&'a Problem<'a>);

impl CostFunction for Lent<'_> {
    type Param = Vec<f64>;
    type Output = f64;
    type Error = Error;

    fn cost(&self, unknowns: &Vec<f64>) -> Result<f64> {
        Ok(self.0.weight * self.0.evaluate(unknowns)?.1.in_band)
    }
}

impl Gradient for Lent<'_> {
    type Gradient = Vec<f64>;

    fn gradient(&self, unknowns: &Vec<f64>) -> Result<Vec<f64>> {
        let Problem { bounds, units, weight, .. } = self.0;
        let gradient = self.0.evaluate(unknowns)?.1.gradient;
        Ok(free(&gradient, bounds).zip(units).map(|(slope, unit)| weight * slope * unit).collect())
    }
}

impl Constraints for Lent<'_> {
    type Set = ConstraintSet<BoxBounds<Vec<f64>>>;

    fn constraints(&self) -> <Self::Set as ConstraintDescription>::Borrowed<'_> {
        ConstraintSet::new().with_bounds(BoxBounds::new(Some(&self.0.lower), Some(&self.0.upper)))
    }
}
