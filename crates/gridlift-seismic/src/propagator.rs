//! Runs one shot on its window of the model: forward for traces, and back for a gradient.

use std::f64::consts::PI;
use std::ops::ControlFlow;

use anyhow::{Result, anyhow};
use gridlift::ir::{FieldKind, Time};
use gridlift::ndarray::{Array2, Array3, Zip};
use gridlift::{
    Args, Derivative, ErrorKind, Function, Gradient, Grid, Operator, Options, SparseTimeFunction,
};

use crate::lattice::{Lattice, Point, Z, unsqueeze};
use crate::model::{Model, Property};
use crate::padding::Padding;
use crate::progress::Progress;
use crate::scheme::Scheme;
use crate::survey::Shot;

/// What the shots are run for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Traces,
    Gradient,
    /// A gradient, and the energy that the source sends to each node.
    Image,
}

pub struct Propagator<'a> {
    scheme: &'a Scheme,
    operator: Operator<f32>,
    gradient: Option<Gradient<f32>>,
}

/// What a gradient run leaves, over the shot's padded window.
pub struct Sensitivity {
    pub padding: Padding,
    pub vp: Array3<f32>,
    pub illumination: Option<Array3<f32>>,
}

impl<'a> Propagator<'a> {
    /// `memory` is for the forward states that a gradient keeps.
    pub fn new(scheme: &'a Scheme, purpose: Purpose, options: Options, memory: usize) -> Result<Self> {
        let with = |options: Options, (name, value)| options.constant(name, value);
        let options = scheme.equation.constants().into_iter().fold(options, with);
        let operator = Operator::new(&scheme.equation.program(purpose == Purpose::Image)?, options)?;
        let derive = || operator.gradient(Derivative::of(["rec"]).wrt(["vp"]).memory(memory));
        let gradient = (purpose != Purpose::Traces).then(derive).transpose()?;
        Ok(Self { scheme, operator, gradient })
    }

    /// How many arrays over the whole grid a forward run holds, with two for what the compiler precomputes.
    pub fn arrays(&self) -> usize {
        let fields = self.operator.equations().fields.iter();
        let whole = fields
            .filter(|it| it.kind == FieldKind::Dense && it.axes.iter().all(|along| along.window.is_none()));
        2 + whole
            .map(|field| if let Time::Circular { depth } = field.time { depth + 1 } else { 1 })
            .sum::<usize>()
    }

    /// The shot's traces: receivers × samples.
    pub fn record(&self, model: &Model, shot: &Shot, progress: &Progress) -> Result<Array2<f32>> {
        let (mut stage, steps) = (Stage::new(self.scheme, model, shot)?, self.scheme.steps() as u64);
        let mut run = self.operator.start(&stage.grid.clone(), 0..steps as i64, stage.args())?;
        let mut told = 0;
        run.advance_with(steps, stage.args(), |done| {
            progress.advance((done - std::mem::replace(&mut told, done)) as f64 / steps as f64);
            ControlFlow::Continue(())
        })
        .map_err(explained)?;
        run.finish(stage.args()).map_err(explained)?;
        progress.advance((steps - told) as f64 / steps as f64);
        Ok(stage.traces())
    }

    /// The gradient of a number that depends on the shot's traces. Given those, `differentiate` returns the
    /// number's derivative with respect to each sample.
    pub fn sensitivity(
        &self,
        model: &Model,
        shot: &Shot,
        progress: &Progress,
        differentiate: impl FnOnce(Array2<f32>) -> Array2<f32>,
    ) -> Result<Sensitivity> {
        let gradient = self.gradient.as_ref().expect("the purpose needs a gradient");
        let mut stage = Stage::new(self.scheme, model, shot)?;
        if self.operator.field("illumination").is_ok() {
            stage.fields.push(("illumination", Function::zeros(&stage.grid)?));
        }
        let tape = gradient
            .forward(&stage.grid.clone(), 0..self.scheme.steps() as i64, stage.args())
            .map_err(explained)?;
        progress.advance(0.4);
        let seed = self.scheme.recorder.transpose(differentiate(stage.traces()).view());
        let seed = SparseTimeFunction::from_array(&seed.t())?;
        let vp = tape.backward(stage.args(), Args::new().bind("rec", &seed))?.function("vp")?;
        progress.advance(0.6);
        let illumination = stage.fields.iter().find(|(name, _)| *name == "illumination");
        let owned = |field: &Function<f32>| unsqueeze(field.view()).to_owned();
        Ok(Sensitivity {
            padding: stage.padding,
            vp: owned(&vp),
            illumination: illumination.map(|(_, field)| owned(field)),
        })
    }
}

/// An error in the job's terms: its user has never seen the program.
fn explained(error: gridlift::Error) -> anyhow::Error {
    let ErrorKind::BlownUp { steps, .. } = error.kind() else { return error.into() };
    anyhow!(
        "the waves blew up before step {}\nhelp: in `[solver]`, try `absorber = \"sponge\"` or a smaller `dt`",
        steps.end
    )
}

/// The fields of one shot. The wavefields are left to the run, which makes them as zeros.
struct Stage<'a> {
    scheme: &'a Scheme,
    padding: Padding,
    grid: Grid,
    fields: Vec<(&'static str, Function<f32>)>,
    src: SparseTimeFunction<f32>,
    rec: SparseTimeFunction<f32>,
}

impl<'a> Stage<'a> {
    fn new(scheme: &'a Scheme, model: &Model, shot: &Shot) -> Result<Self> {
        let (lattice, padding) = (&model.lattice, scheme.padding(shot));
        let grid = Grid::new(lattice.along_axes(padding.shape()))
            .with_spacing(&lattice.along_axes(lattice.spacing)[..]);
        let mut fields = Vec::new();
        for (&property, values) in &model.properties {
            let mut values = padding.extend(values.view());
            if property == Property::Delta {
                let source = [0, 1, Z].map(|axis| padding.cells(lattice.cells(shot.source, axis), axis));
                make_elliptic(&mut values, &padding.extend(model[Property::Epsilon].view()), source, lattice);
            }
            fields.push((property.name(), Function::from_array(&lattice.squeeze(values.view()))?));
        }
        let coordinates = |points: &[Point]| {
            Array2::from_shape_fn((points.len(), lattice.axes().len()), |(point, column)| {
                let axis = lattice.axes()[column];
                padding.cells(lattice.cells(points[point], axis), axis) * lattice.spacing[axis]
            })
        };
        let src = SparseTimeFunction::from_array(&scheme.source)?.placed_at(&coordinates(&[shot.source]))?;
        Ok(Self {
            scheme,
            padding,
            grid,
            fields,
            src,
            rec: SparseTimeFunction::at(&coordinates(&shot.receivers))?,
        })
    }

    fn args(&mut self) -> Args<'_, f32> {
        let args = Args::new().dt(self.scheme.dt).bind("src", &self.src).bind("rec", &mut self.rec);
        let args = self.scheme.scalars.iter().fold(args, |args, (name, value)| args.bind(name, *value));
        self.fields.iter_mut().fold(args, |args, (name, field)| args.bind(name, field))
    }

    fn traces(&self) -> Array2<f32> {
        self.scheme.recorder.apply(self.rec.view().t())
    }
}

/// Raises `delta` to `epsilon` within 4 cells of the `source`, and less and less out to 12. In any other rock,
/// a source's false shear waves are stronger than its true ones.
fn make_elliptic(delta: &mut Array3<f32>, epsilon: &Array3<f32>, source: [f64; 3], lattice: &Lattice) {
    Zip::indexed(delta).and(epsilon).for_each(|(i, j, k), delta, epsilon| {
        let squares = lattice.axes().iter().map(|&axis| ([i, j, k][axis] as f64 - source[axis]).powi(2));
        let nearness = (12.0 - squares.sum::<f64>().sqrt()) / 8.0;
        if nearness > 0.0 {
            *delta = epsilon - (epsilon - *delta) * (PI / 2.0 * nearness.min(1.0)).cos().powi(2) as f32;
        }
    });
}
