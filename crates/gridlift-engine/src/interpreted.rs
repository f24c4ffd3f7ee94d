//! One call of a run on the reference interpreter, which works on plain copies of the arrays.

use std::time::Instant;

use gridlift_domain::Geometry;
use gridlift_kernel::Type;
use gridlift_lang::ir::{Equations, FieldId, FieldKind, Time};
use gridlift_reference::{Interpreter, Precision, State};
use gridlift_runtime::{Array, check_room};
use gridlift_stream::{Revision, Stream};
use ndarray::{ArrayD, ArrayViewD, Axis, Ix2, arr0};

use crate::run::{Common, Part};
use crate::{Arguments, Data, Error};

/// The state, and the revision of each stream that it has the levels of.
pub(crate) struct Interpreted(State, Vec<Option<Revision>>);

impl Interpreted {
    pub(crate) fn new(equations: &Equations, geometry: &Geometry) -> Result<Self, Error> {
        check_room(working_bytes(equations, geometry, |_| 0)?)?;
        Ok(Self(State::zeros(equations, geometry)?, vec![None; equations.fields.len()]))
    }

    pub(crate) fn call(
        &mut self,
        common: &mut Common,
        arguments: &mut Arguments<'_>,
        part: Part<'_>,
    ) -> Result<(), Error> {
        let Common { settings, geometry, step, watch, report, .. } = common;
        let equations = &*settings.equations;
        let precision = if settings.precision == Type::F32 { Precision::F32 } else { Precision::F64 };
        let interpreter = Interpreter { equations, geometry, precision };
        if report.scratch_bytes == 0 {
            let rows = |field: usize| match &arguments.data[field] {
                Data::Local => 0,
                data => data.held(),
            };
            check_room(working_bytes(equations, geometry, rows)?)?;
        }
        self.copy_in(equations, arguments);
        self.load_streams(settings.precision, &arguments.data)?;
        let (state, clock) = (&mut self.0, Instant::now());
        let outcome = match part {
            Part::Before => interpreter.before(state, *step).map_err(Error::from),
            Part::After => interpreter.after(state, *step).map_err(Error::from),
            Part::Steps { count, progress } => {
                watch.start(*step);
                (1..=count).try_for_each(|done| {
                    interpreter.step(state, *step)?;
                    *step = step.wrapping_add(equations.direction().sign());
                    watch.look(*step, |field, _| {
                        state.levels[field.0].iter().flatten().any(|value| value.is_nan())
                    })?;
                    if progress(done).is_break() && done < count {
                        Err(Error::Cancelled { step: *step })
                    } else {
                        Ok(())
                    }
                })
            }
        };
        report.run_seconds += clock.elapsed().as_secs_f64();
        report.scratch_bytes =
            state.levels.iter().flatten().map(|level| level.len() * size_of::<f64>()).sum();
        self.copy_out(equations, arguments);
        self.save_streams(equations, settings.precision, &arguments.data).and(outcome)
    }

    fn load_streams(&mut self, precision: Type, data: &[Data<'_>]) -> Result<(), Error> {
        for ((data, levels), known) in data.iter().zip(&mut self.0.levels).zip(&mut self.1) {
            let is_current = known.take() == data.stream().map(Stream::revision);
            let Some(stream) = data.stream() else { continue };
            levels.truncate(if is_current { stream.shape()[0] } else { 0 });
            let mut array = level_of(stream, precision)?;
            for index in levels.len()..stream.shape()[0] {
                stream.load(index, &mut array)?;
                levels.push(widened(&array));
            }
        }
        Ok(())
    }

    fn save_streams(
        &mut self,
        equations: &Equations,
        precision: Type,
        data: &[Data<'_>],
    ) -> Result<(), Error> {
        for (id, (field, data)) in equations.fields.iter().zip(data).enumerate() {
            let Some(stream) = data.stream() else { continue };
            let mut array = level_of(stream, precision)?;
            for (index, level) in self.0.levels[id].iter().enumerate().filter(|_| field.written) {
                narrow_into(&mut array, None, level);
                stream.save(index, &array)?;
            }
            self.1[id] = Some(stream.revision());
        }
        Ok(())
    }

    fn copy_in(&mut self, equations: &Equations, arguments: &Arguments<'_>) {
        let state = &mut self.0;
        state.dt = arguments.dt;
        let points = |array: &Array| widened(array).into_dimensionality::<Ix2>().expect("checked");
        state.coordinates = arguments.coordinates.iter().map(|array| array.map(points)).collect();
        for (id, (field, data)) in equations.fields.iter().zip(&arguments.data).enumerate() {
            match (data, data.arrays()) {
                (Data::Local | Data::Streamed(_), _) => {}
                (Data::Scalar(value), _) => state.levels[id] = vec![arr0(**value).into_dyn()],
                (_, [table]) if field.kind == FieldKind::Table => {
                    state.tables[id] = Some(match table.layout().element() {
                        Type::I32 => packed(table.view::<i32>()),
                        _ => packed(table.view::<i64>()),
                    });
                }
                (_, [saved]) if matches!(field.time, Time::Saved { .. }) => {
                    state.levels[id] = widened(saved).outer_iter().map(|level| level.to_owned()).collect();
                }
                (_, arrays) => state.levels[id] = arrays.iter().map(widened).collect(),
            }
        }
    }

    fn copy_out(&self, equations: &Equations, arguments: &mut Arguments<'_>) {
        let fields = equations.fields.iter().zip(&mut arguments.data).zip(&self.0.levels);
        for ((field, data), levels) in fields.filter(|((field, _), _)| field.written) {
            let is_saved = matches!(field.time, Time::Saved { .. });
            for (position, level) in levels.iter().enumerate() {
                match data {
                    Data::Local | Data::Streamed(_) => {}
                    Data::Scalar(value) => **value = level.sum(),
                    _ if is_saved => narrow_into(&mut data.arrays_mut()[0], Some(position), level),
                    _ => narrow_into(&mut data.arrays_mut()[position], None, level),
                }
            }
        }
    }
}

/// The memory of the state, where a saved field has `rows`, and of a statement's values with their places.
fn working_bytes(
    equations: &Equations,
    geometry: &Geometry,
    rows: impl Fn(usize) -> usize,
) -> Result<f64, Error> {
    let (mut held, mut largest) = (0.0, 0.0);
    for (id, field) in equations.fields.iter().enumerate() {
        let entries: f64 = geometry.shape(equations, FieldId(id))?.iter().map(|&len| len as f64).product();
        let levels = match field.time {
            Time::Constant => 1,
            Time::Circular { depth } => depth + 2,
            Time::Saved { .. } => 2 * rows(id),
        };
        (held, largest) = (held + entries * levels as f64, entries.max(largest));
    }
    Ok((held + 2.0 * largest) * size_of::<f64>() as f64)
}

fn level_of(stream: &Stream, precision: Type) -> Result<Array, Error> {
    let shape = &stream.shape()[1..];
    Ok(Array::zeros(precision, shape, &vec![0; shape.len()])?)
}

fn packed<T: Copy + Into<U>, U>(view: ArrayViewD<'_, T>) -> ArrayD<U> {
    ArrayD::from_shape_vec(view.shape(), view.iter().map(|&entry| entry.into()).collect())
        .expect("the same shape")
}

fn widened(array: &Array) -> ArrayD<f64> {
    if array.layout().element() == Type::F32 {
        packed(array.view::<f32>())
    } else {
        packed(array.view::<f64>())
    }
}

/// Writes `values` to `array`, or to one `row` of its first axis.
fn narrow_into(array: &mut Array, row: Option<usize>, values: &ArrayD<f64>) {
    fn write<T: gridlift_runtime::Element>(
        array: &mut Array,
        row: Option<usize>,
        values: &ArrayD<f64>,
        narrow: fn(f64) -> T,
    ) {
        let mut view = array.view_mut::<T>();
        row.into_iter().for_each(|row| view.index_axis_inplace(Axis(0), row));
        view.zip_mut_with(values, |entry, &value| *entry = narrow(value));
    }
    match array.layout().element() {
        Type::F32 => write(array, row, values, |value| value as f32),
        _ => write(array, row, values, |value| value),
    }
}
