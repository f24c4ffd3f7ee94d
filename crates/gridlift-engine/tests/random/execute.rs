//! Runs a generated program on seeded data, through the engine's interface.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use fastrand::Rng;
use gridlift_domain::{Values, check_geometry, levels_needed};
use gridlift_engine::{Arguments, Data, Engine, Error, Geometry, Options, Ranks, Run, Stage};
use gridlift_kernel::Type;
use gridlift_lang::ir::{AxisKind, Direction, Equations, FieldId, FieldKind, Time};
use gridlift_runtime::Array;
use gridlift_stream::Stream;
use ndarray::ArrayD;

use crate::generator::Program;
use crate::streamed;

/// A damaged program may ask for any number of saved levels.
const MOST_ROWS: usize = 100;

/// One way to run a program.
#[derive(Clone, Debug)]
pub struct Setup {
    pub precision: Type,
    pub options: Options,
    /// The most steps in one stretch.
    pub stretch: usize,
    pub halos: Halos,
    /// Whether the engine has run on other data before, and holds what that left behind.
    pub is_used: bool,
    /// Moves each input by up to one ulp of f32.
    pub is_nudged: bool,
    /// Streams every saved and sparse field, with this many levels in flight.
    pub in_flight: Option<usize>,
    /// The ranks along each axis, unless it is empty.
    pub blocks: Vec<usize>,
}

/// The halos that arrays come with.
#[derive(Clone, Copy, Debug)]
pub enum Halos {
    None,
    AsAsked,
    Wider,
}

/// Each field's entries, level after level; or the error.
pub type Outcome = Result<Vec<Vec<f64>>, Error>;

/// A program that the front end has accepted.
pub struct Case<'a> {
    pub program: &'a Program,
    pub equations: Arc<Equations>,
    pub geometry: Geometry,
}

enum Storage {
    Local,
    Scalar(f64),
    One(Array),
    Levels(Vec<Array>),
    Streamed(Stream, Type),
}

/// Generated levels depend on the step alone. A damaged program's are checked again as it runs.
struct Zeros;

impl Values for Zeros {
    fn scalar(&self, _: FieldId) -> f64 {
        0.0
    }

    fn table(&self, _: FieldId, _: &[i64]) -> i64 {
        0
    }
}

impl<'a> Case<'a> {
    pub fn new(program: &'a Program) -> Result<Self, gridlift_lang::Error> {
        let parsed = gridlift_lang::Program::parse("random", &program.to_string())?;
        let equations = Arc::new(parsed.discretize(&[]).map_err(|diagnostic| parsed.error(diagnostic))?);
        let lengths = equations.axes.iter().map(|axis| match axis.kind {
            AxisKind::Points => program.points,
            _ => program.lengths.iter().find(|(name, _)| *name == axis.name).map_or(3, |it| it.1),
        });
        let (rank, lengths) = (equations.rank(), lengths.collect());
        // Equal spacings let weights be shared.
        let spacings = [[1.0, 1.25, 1.5, 2.0], [1.25; 4], [1.5, 1.0, 1.5, 1.0]];
        let (spacing, origin) =
            (spacings[program.seed as usize % 3][..rank].to_vec(), [0.0, -3.0, 0.5, 1.0][..rank].to_vec());
        Ok(Self { program, equations, geometry: Geometry { lengths, spacing, origin } })
    }

    pub fn ptx(&self, precision: Type) -> Result<String, Error> {
        Engine::new(self.equations.clone(), precision, Options::default())?
            .explain(&self.geometry, Stage::Ptx)
    }

    pub fn run(&self, setup: &Setup) -> Outcome {
        if setup.blocks.is_empty() { self.run_as(None, setup) } else { self.run_on_ranks(setup) }
    }

    /// As one of `ranks`, the outcome has its [`Self::part`] of each field.
    pub fn run_as(&self, ranks: Option<&Ranks>, setup: &Setup) -> Outcome {
        let engine = Engine::new(self.equations.clone(), setup.precision, setup.options.clone())?;
        if setup.is_used {
            let program = &Program { seed: !self.program.seed ^ 3, ..self.program.clone() };
            let _ = Case { program, equations: self.equations.clone(), geometry: self.geometry.clone() }
                .run_on(&engine, ranks, setup);
        }
        self.run_on(&engine, ranks, setup)
    }

    fn run_on(&self, engine: &Engine, ranks: Option<&Ranks>, setup: &Setup) -> Outcome {
        let (equations, steps) = (&*self.equations, &self.program.steps);
        check_geometry(equations, &self.geometry).map_err(Error::Program)?;
        let rows = levels_needed(equations, &self.geometry, steps.clone(), &Zeros).map_err(Error::Program)?;
        let rows: Vec<_> = rows.into_iter().map(|rows| rows.min(MOST_ROWS)).collect();
        let mut run = engine.start_on(&self.geometry, ranks)?;

        let ids = || (0..equations.fields.len()).map(FieldId);
        let mut storage: Vec<_> =
            ids().map(|id| self.storage(id, rows[id.0], setup, (&run, ranks))).collect();
        let coordinates: Vec<_> = ids().map(|id| self.coordinates(id)).collect();
        let data = storage.iter_mut().zip(&equations.fields).map(|(storage, field)| match storage {
            Storage::Local => Data::Local,
            Storage::Scalar(value) => Data::Scalar(value),
            Storage::One(array) => {
                if field.written {
                    Data::Exclusive(array)
                } else {
                    Data::Shared(array)
                }
            }
            Storage::Levels(levels) => Data::Levels(levels),
            Storage::Streamed(stream, _) => Data::Streamed(stream),
        });
        let coordinates = coordinates.iter().map(Option::as_ref).collect();
        let mut arguments = Arguments { data: data.collect(), coordinates, dt: 0.25 };

        let end = |start: i64| start.saturating_add_unsigned(setup.stretch as u64).min(steps.end);
        let mut stretches: Vec<Range<i64>> =
            steps.clone().step_by(setup.stretch).map(|start| start..end(start)).collect();
        let (mut first, mut next) = (steps.start, steps.end);
        if equations.direction() == Direction::Down {
            stretches.reverse();
            (first, next) = (steps.end - 1, steps.start - 1);
        }
        run.before(&mut arguments, first)?;
        for stretch in stretches {
            run.steps(&mut arguments, stretch, &mut |_| ControlFlow::Continue(()))?;
        }
        run.after(&mut arguments, next)?;
        drop(arguments);
        Ok(storage.iter().map(Storage::entries).collect())
    }

    /// A field's data does not change when shrinking drops other fields.
    fn rng(&self, id: FieldId) -> Rng {
        Rng::with_seed(
            self.equations[id]
                .name
                .bytes()
                .fold(self.program.seed, |seed, byte| seed.wrapping_mul(131) ^ u64::from(byte)),
        )
    }

    fn storage(
        &self,
        id: FieldId,
        rows: usize,
        setup: &Setup,
        (run, ranks): (&Run, Option<&Ranks>),
    ) -> Storage {
        let (field, mut rng) = (&self.equations[id], self.rng(id));
        if field.local || !(field.read || field.written) {
            return Storage::Local;
        }
        let mut shape = self.geometry.shape(&self.equations, id).unwrap();
        if let Time::Saved { .. } = field.time {
            shape.insert(0, rows);
        }
        let mut halo = run.halo(id);
        for width in &mut halo[shape.len() - field.axes.len()..] {
            match setup.halos {
                Halos::None => *width = 0,
                Halos::Wider if field.kind == FieldKind::Dense => *width += 1,
                Halos::Wider | Halos::AsAsked => {}
            }
        }
        let known = self.program.tables.iter().find(|(name, _)| *name == field.name);
        let limit = (field.kind == FieldKind::Table).then(|| known.map_or(1, |&(_, limit)| limit));
        let element = limit.map_or(setup.precision, |_| {
            if self.program.seed.is_multiple_of(4) { Type::I64 } else { Type::I32 }
        });
        let mut number = || match limit {
            Some(limit) => rng.usize(..limit) as f32,
            None if ["n", "count"].contains(&&*field.name) => rng.u8(..3).into(),
            None if field.written || !["a", "b", "c"].contains(&&*field.name) => 2.0 * rng.f32() - 1.0,
            None => 0.5 + 0.5 * rng.f32(),
        };
        if field.kind == FieldKind::Scalar {
            return Storage::Scalar(number().into());
        }
        let (mut noise, ulps) = (self.rng(id).fork(), f64::from(setup.is_nudged));
        let mut nudge = || 1.0 + ulps * f64::from(f32::EPSILON) * (2.0 * noise.f64() - 1.0);
        let mut array = || {
            let mut array = Array::zeros(element, &shape, &halo).unwrap();
            match element {
                Type::F32 => array.view_mut().iter_mut().for_each(|entry: &mut f32| *entry = number()),
                Type::F64 => array
                    .view_mut()
                    .iter_mut()
                    .for_each(|entry: &mut f64| *entry = f64::from(number()) * nudge()),
                Type::I32 => array.view_mut().iter_mut().for_each(|entry: &mut i32| *entry = number() as i32),
                Type::I64 => array.view_mut().iter_mut().for_each(|entry: &mut i64| *entry = number() as i64),
            }
            let Some(ranks) = ranks.filter(|_| field.kind == FieldKind::Dense) else { return array };
            let part = self.part(id, ranks, ArrayD::<()>::default(&shape[..]));
            let mut own = Array::zeros(element, part.shape(), &halo).unwrap();
            match element {
                Type::F32 => own.view_mut::<f32>().assign(&self.part(id, ranks, array.view())),
                _ => own.view_mut::<f64>().assign(&self.part(id, ranks, array.view())),
            }
            own
        };
        match (field.time, setup.in_flight) {
            (Time::Saved { .. }, Some(in_flight)) => {
                Storage::Streamed(streamed::copy_of(&array(), in_flight), element)
            }
            (Time::Circular { depth }, _) => Storage::Levels((0..=depth).map(|_| array()).collect()),
            _ => Storage::One(array()),
        }
    }

    /// Points anywhere in the grid, with many on nodes and on its faces.
    fn coordinates(&self, id: FieldId) -> Option<Array> {
        let FieldKind::Sparse(_) = self.equations[id].kind else { return None };
        let (Geometry { lengths, spacing, origin }, mut rng) = (&self.geometry, self.rng(id).fork());
        let mut array = Array::zeros(Type::F64, &[self.program.points, spacing.len()], &[0, 0]).unwrap();
        for (at, coordinate) in array.view_mut::<f64>().indexed_iter_mut() {
            let (axis, last) = (at[1], (lengths[at[1]] - 1) as f64);
            let anywhere = rng.f64() * last;
            let cells = [0.0, last, anywhere.round(), anywhere][rng.usize(..8).min(3)];
            *coordinate = origin[axis] + cells * spacing[axis];
        }
        Some(array)
    }
}

impl Storage {
    fn entries(&self) -> Vec<f64> {
        let entries = |array: &Array| match array.layout().element() {
            Type::F32 => array.view::<f32>().iter().map(|&entry| entry.into()).collect(),
            Type::F64 => array.view::<f64>().iter().copied().collect(),
            Type::I32 | Type::I64 => Vec::new(),
        };
        match self {
            Self::Local => Vec::new(),
            Self::Scalar(value) => vec![*value],
            Self::One(array) => entries(array),
            Self::Levels(levels) => levels.iter().flat_map(entries).collect(),
            Self::Streamed(stream, element) => {
                streamed::levels(stream, *element).iter().flat_map(entries).collect()
            }
        }
    }
}
