//! Gradients and tangents: against each other, against differences of the program, and in any memory.

mod budgets;
mod interface;
mod models;
mod random;

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use gridlift::ir::{self, AxisKind, FieldKind, Time};
use gridlift::ndarray::{Array2, ArrayD, ArrayViewMutD};
use gridlift::{
    Args, Derivative, Extent, Field, GradientReport, Grid, Index, Operator, Options, Program, Result,
};

/// Each field's entries, level after level.
type Values = BTreeMap<String, Vec<f64>>;
type Fields = Vec<(String, Field<f64>)>;

const DT: f64 = 0.25;

/// A program with seeded data.
struct Problem {
    operator: Operator<f64>,
    grid: Grid,
    steps: Range<i64>,
    points: usize,
    start: Values,
}

impl Problem {
    /// Inputs lie in 1/2..1, and what the program writes starts in -1..1 times `size`.
    fn new(
        text: &str,
        options: Options,
        shape: &[usize],
        steps: Range<i64>,
        (points, size): (usize, f64),
    ) -> Result<Self> {
        let operator = Operator::new(&Program::parse("test", text)?, options)?;
        let grid = Grid::new(shape).with_spacing(&[1.0, 1.25, 1.5, 2.0][..shape.len()]);
        let mut this = Self { operator, grid, steps, points, start: Values::new() };
        let used = this.operator.equations().fields.iter().filter(|it| !it.local && (it.read || it.written));
        let names: Vec<_> = used.map(|field| field.name.clone()).collect();
        this.start = this.noise(&names, 1)?;
        for (name, values) in this.start.clone() {
            let is_written = this.declared(&name).written;
            let values = values.iter().map(|it| if is_written { size * it } else { 0.75 + 0.25 * it });
            this.start.insert(name, values.collect());
        }
        Ok(this)
    }

    fn declared(&self, name: &str) -> &ir::Field {
        &self.operator.equations()[self.operator.field(name.trim_end_matches(".tangent")).unwrap()]
    }

    /// Numbers in -1..1 for each of these fields.
    fn noise(&self, names: &[String], seed: u64) -> Result<Values> {
        let (mut rng, mut noise) = (Rng::with_seed(seed), Values::new());
        for name in names {
            let mut field = self.zeros(name)?;
            let count = self.entries(name, &mut field, false).len();
            noise.insert(name.clone(), (0..count).map(|_| 2.0 * rng.f64() - 1.0).collect());
        }
        Ok(noise)
    }

    fn zeros(&self, name: &str) -> Result<Field<f64>> {
        let (equations, level) = (self.operator.equations(), [self.points]);
        let is_sparse =
            |it: &&ir::Field| it.axes.first().is_some_and(|it| equations[it.axis].kind == AxisKind::Points);
        let known: Vec<_> =
            equations.fields.iter().filter(is_sparse).map(|it| (&*it.name, Extent::Level(&level))).collect();
        self.operator
            .sizes(&self.grid, &known)?
            .zeros(&self.declared(name).name, Some(self.steps.end.max(0) as usize + 3))
    }

    /// Visits each level of a field, as it is when the run starts or `has_run`.
    fn visit(
        &self,
        name: &str,
        field: &mut Field<f64>,
        has_run: bool,
        mut visit: impl FnMut(ArrayViewMutD<f64>),
    ) {
        let sign = self.operator.equations().direction().sign();
        let ends = if sign > 0 {
            [self.steps.start, self.steps.end]
        } else {
            [self.steps.end - 1, self.steps.start - 1]
        };
        match (field, self.declared(name).time) {
            (Field::Scalar(value), _) => {
                visit(gridlift::ndarray::aview_mut1(std::slice::from_mut(value)).into_dyn())
            }
            (Field::Function(function), _) => visit(function.view_mut()),
            (Field::Sparse(points), _) => visit(points.view_mut().into_dyn()),
            (Field::TimeFunction(function), Time::Circular { depth }) => (0..=depth as i64)
                .for_each(|age| visit(function.level_mut(ends[usize::from(has_run)] - sign * age).unwrap())),
            (Field::TimeFunction(function), _) => visit(function.view_mut()),
            (Field::Index(table), _) => visit(ArrayD::zeros(table.shape()).view_mut()),
        }
    }

    fn entries(&self, name: &str, field: &mut Field<f64>, has_run: bool) -> Vec<f64> {
        let mut entries = Vec::new();
        self.visit(name, field, has_run, |level| entries.extend(level.iter()));
        entries
    }

    fn fields(&self, values: &Values, has_run: bool) -> Result<Fields> {
        let field = |(name, values): (&String, &Vec<f64>)| {
            let (mut field, mut next) = (self.zeros(name)?, values.iter());
            self.visit(name, &mut field, has_run, |mut level| {
                level.iter_mut().for_each(|it| *it = *next.next().unwrap())
            });
            let field = match field {
                Field::Sparse(points) => Field::Sparse(points.placed_at(&self.coordinates(name))?),
                Field::Index(table) => {
                    let entries = values.iter().map(|&entry| entry as i64).collect();
                    Field::Index(Index::from_array(&ArrayD::from_shape_vec(table.shape(), entries).unwrap())?)
                }
                other => other,
            };
            Ok((name.clone(), field))
        };
        values.iter().map(field).collect()
    }

    /// Points anywhere in the grid, with some on its faces.
    fn coordinates(&self, name: &str) -> Array2<f64> {
        let mut rng = Rng::with_seed(self.declared(name).name.bytes().map(u64::from).sum());
        Array2::from_shape_fn((self.points, self.grid.shape().len()), |(_, axis)| {
            let share = [0.0, 1.0, 0.03 * rng.f64(), rng.f64()][rng.usize(..6).min(3)];
            share * (self.grid.shape()[axis] - 1) as f64 * self.grid.spacing(axis)
        })
    }

    /// What `operator` makes of these values.
    fn run(&self, operator: &Operator<f64>, values: &Values) -> Result<Values> {
        let mut fields = self.fields(values, false)?;
        operator.run(&self.grid, self.steps.clone(), args(&mut fields))?;
        Ok(self.values(fields, true))
    }

    fn values(&self, fields: Fields, has_run: bool) -> Values {
        fields
            .into_iter()
            .map(|(name, mut field)| (name.clone(), self.entries(&name, &mut field, has_run)))
            .collect()
    }

    /// The change in the results that `weights` names, for this `change` in the inputs.
    fn tangent(&self, change: &Values, weights: &Values) -> Result<Values> {
        let (tangent, mut values) =
            (self.operator.tangent(change.keys().map(String::as_str))?, self.start.clone());
        let twin = |name: &String| format!("{name}.tangent");
        let changing = || weights.iter().filter(|(name, _)| tangent.field(&twin(name)).is_ok());
        values.extend(changing().map(|(name, weights)| (twin(name), vec![0.0; weights.len()])));
        values.extend(change.iter().map(|(name, change)| (twin(name), change.clone())));
        let results = self.run(&tangent, &values)?;
        Ok(changing().map(|(name, _)| (name.clone(), results[&twin(name)].clone())).collect())
    }

    /// The gradient of the results' product with `weights`, what it cost, and the fields as it leaves them.
    fn gradient(
        &self,
        weights: &Values,
        wrt: &[String],
        set: impl Fn(Derivative) -> Derivative,
    ) -> Result<(Values, GradientReport, Values)> {
        let request = Derivative::of(weights.keys().map(String::as_str)).wrt(wrt.iter().map(String::as_str));
        let (gradient, mut fields) =
            (self.operator.gradient(set(request))?, self.fields(&self.start, false)?);
        let tape = gradient.forward(&self.grid, self.steps.clone(), args(&mut fields))?;
        let mut result = tape.backward(args(&mut fields), args(&mut self.fields(weights, true)?))?;
        let gradients = wrt.iter().map(|name| (name.clone(), result.take(name).unwrap())).collect();
        Ok((self.values(gradients, false), result.report, self.values(fields, true)))
    }

    /// The results' product with `weights`, after the inputs have moved by `step` times `change`.
    fn moved(&self, weights: &Values, change: &Values, step: f64) -> Result<f64> {
        let mut values = self.start.clone();
        for (name, change) in change {
            values
                .get_mut(name)
                .unwrap()
                .iter_mut()
                .zip(change)
                .for_each(|(value, change)| *value += step * change);
        }
        Ok(dot(weights, &self.run(&self.operator, &values)?))
    }

    /// The fields that hold real numbers and pass `test`.
    fn names(&self, test: impl Fn(&ir::Field) -> bool) -> Vec<String> {
        let fits = |name: &&String| self.declared(name).kind != FieldKind::Table && test(self.declared(name));
        self.start.keys().filter(fits).cloned().collect()
    }
}

fn args(fields: &mut Fields) -> Args<'_, f64> {
    fields.iter_mut().fold(Args::new().dt(DT), |args, (name, field)| args.bind(name, field))
}

/// The products of the entries of the fields that both have.
fn products<'a>(a: &'a Values, b: &'a Values) -> impl Iterator<Item = f64> + 'a {
    a.iter().flat_map(|(name, a)| a.iter().zip(b.get(name).into_iter().flatten()).map(|(a, b)| a * b))
}

fn dot(a: &Values, b: &Values) -> f64 {
    products(a, b).sum()
}
