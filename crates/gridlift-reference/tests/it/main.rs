//! Small programs whose results and errors were worked out on paper.

mod levels;
mod meaning;
mod points;
mod refusals;

use std::ops::Range;

use gridlift_domain::{Geometry, check_geometry, levels_needed};
use gridlift_lang::ir::{Direction, Equations, FieldId, Time};
use gridlift_lang::{Diagnostic, Program};
use gridlift_reference::{Interpreter, Precision, State};
use ndarray::{Array2, ArrayD};

/// A program with its data, on a grid of unit spacing.
#[derive(Debug)]
struct Job {
    equations: Equations,
    geometry: Geometry,
    state: State,
    precision: Precision,
}

impl Job {
    /// `lengths` are those of the axes in order; the last serves any that remain.
    fn new(text: &str, lengths: &[usize]) -> Self {
        let equations = Program::parse("test", text).unwrap().discretize(&[]).unwrap();
        let lengths = (0..equations.axes.len()).map(|axis| lengths[axis.min(lengths.len() - 1)]).collect();
        let geometry =
            Geometry { lengths, spacing: vec![1.0; equations.rank()], origin: vec![0.0; equations.rank()] };
        let state = State::zeros(&equations, &geometry).unwrap();
        Self { equations, geometry, state, precision: Precision::F64 }
    }

    fn id(&self, name: &str) -> usize {
        self.equations.fields.iter().position(|field| field.name == name).unwrap()
    }

    fn table(mut self, name: &str, entries: &[i64]) -> Self {
        let id = self.id(name);
        self.state.tables[id].as_mut().unwrap().as_slice_mut().unwrap().copy_from_slice(entries);
        self
    }

    fn points(mut self, name: &str, coordinates: &[f64]) -> Self {
        let (id, rank) = (self.id(name), self.equations.rank());
        self.state.coordinates[id] =
            Array2::from_shape_vec((coordinates.len() / rank, rank), coordinates.to_vec()).ok();
        self
    }

    fn levels_needed(&self, steps: Range<i64>) -> Result<Vec<usize>, Diagnostic> {
        levels_needed(&self.equations, &self.geometry, steps, &self.state)
    }

    fn run(mut self, steps: Range<i64>) -> Result<Self, Diagnostic> {
        check_geometry(&self.equations, &self.geometry)?;
        for (id, needed) in self.levels_needed(steps.clone())?.into_iter().enumerate() {
            if let Time::Saved { .. } = self.equations.fields[id].time {
                self.state.levels[id] =
                    vec![ArrayD::zeros(self.geometry.shape(&self.equations, FieldId(id))?); needed];
            }
        }
        let interpreter =
            Interpreter { equations: &self.equations, geometry: &self.geometry, precision: self.precision };
        let direction = self.equations.direction();
        let mut step = if direction == Direction::Up { steps.start } else { steps.end - 1 };
        interpreter.before(&mut self.state, step)?;
        for _ in steps {
            interpreter.step(&mut self.state, step)?;
            step += direction.sign();
        }
        interpreter.after(&mut self.state, step)?;
        Ok(self)
    }

    /// A field's entries, level after level.
    fn entries(&self, name: &str) -> Vec<f64> {
        self.state.levels[self.id(name)].iter().flatten().copied().collect()
    }

    /// The error's message and fix.
    fn refusal(self, steps: Range<i64>) -> String {
        let Diagnostic { message, help, .. } = self.run(steps).map(|job| job.state).unwrap_err();
        format!("{message}; {}", help.unwrap())
    }
}
