//! Works out the length of every axis, and makes fields that fit.

use gridlift_engine::{Geometry, Ranks};
use gridlift_lang::ir::{self, AxisKind, FieldId, FieldKind, Time};

use crate::fields::storage;
use crate::{
    Error, ErrorKind, Field, Function, Grid, Index, Operator, Real, Result, SparseTimeFunction, Store,
    TimeFunction,
};

/// Longer axes than this could not be held in any memory.
const LONGEST_AXIS: usize = 1 << 48;

/// What is known of a field's size.
#[derive(Clone, Copy, Debug)]
pub enum Extent<'a> {
    /// The shape of its data, with any saved levels or sparse rows first.
    Data(&'a [usize]),
    /// The shape of one of its levels.
    Level(&'a [usize]),
    /// The shape of its coordinates.
    Coordinates(&'a [usize]),
}

/// The length of every axis of an operator.
pub struct Sizes<'o, T: Real> {
    pub(crate) operator: &'o Operator<T>,
    pub(crate) geometry: Geometry,
    pub(crate) ranks: Option<Ranks>,
}

fn has_rows(field: &ir::Field) -> bool {
    matches!(field.time, Time::Saved { .. })
}

impl<'o, T: Real> Sizes<'o, T> {
    /// An axis that nothing gives a length has the `fallback`, if there is one.
    pub(crate) fn infer(
        operator: &'o Operator<T>,
        grid: &Grid,
        known: &[(FieldId, Extent<'_>)],
        fallback: Option<usize>,
    ) -> Result<Self> {
        let equations = &*operator.equations;
        let rank = equations.rank();
        if rank > 0 {
            grid.check(rank)?;
        }
        // Each length, and the field that gave it.
        let mut lengths: Vec<Option<(usize, Option<FieldId>)>> = vec![None; equations.axes.len()];
        for (axis, length) in
            grid.shape().iter().copied().enumerate().take(rank).chain(operator.lengths.iter().copied())
        {
            if let Some((other, _)) =
                lengths[axis].replace((length, None)).filter(|&(other, _)| other != length)
            {
                return Err(Error::argument(format!(
                    "`{}` is given the lengths {other} and {length}",
                    equations.axes[axis].name
                )));
            }
        }
        for &(id, extent) in known {
            let axes = &equations[id].axes;
            let shape = own_axes(&equations[id], extent, rank).filter(|shape| shape.len() == axes.len());
            for (along, &length) in
                axes.iter().zip(shape.unwrap_or_default()).filter(|(along, _)| along.window.is_none())
            {
                lengths[along.axis.0].get_or_insert((length, Some(id)));
            }
        }
        let mismatch = |id, extent, expected: &dyn Fn(usize) -> String| {
            wrong_shape(operator, id, extent, expected, &lengths)
        };
        let name_of =
            |id: FieldId, position: usize| equations[equations[id].axes[position].axis].name.clone();
        if let Some(&(id, extent)) = known.iter().find(|&&(id, it)| {
            own_axes(&equations[id], it, rank).map(<[_]>::len) != Some(equations[id].axes.len())
        }) {
            return Err(mismatch(id, extent, &|position| name_of(id, position)));
        }

        let length = |(position, (axis, length)): (usize, (&ir::Axis, &Option<(usize, _)>))| {
            let users = || {
                equations
                    .fields
                    .iter()
                    .filter(|field| field.axes.iter().any(|along| along.axis.0 == position))
            };
            match *length {
                Some((length, _)) if length > LONGEST_AXIS || length == 0 && axis.kind == AxisKind::Grid => {
                    Err(Error::argument(format!("`{}` cannot have length {length}", axis.name))
                        .with_help(format!("the limits are 1 and {LONGEST_AXIS}")))
                }
                Some((length, _)) => Ok(length),
                None if axis.kind == AxisKind::Points
                    && users().all(|field| !field.read && !field.written) =>
                {
                    Ok(0)
                }
                None => fallback.ok_or_else(|| missing_length(operator, position)),
            }
        };
        let geometry = Geometry {
            lengths: equations.axes.iter().zip(&lengths).enumerate().map(length).collect::<Result<_>>()?,
            spacing: (0..rank).map(|axis| grid.spacing(axis)).collect(),
            origin: (0..rank).map(|axis| grid.origin(axis)).collect(),
        };
        let sizes = Self { operator, geometry, ranks: grid.ranks.clone() };
        for &(id, extent) in known {
            let expected = sizes.shape(id)?;
            if own_axes(&equations[id], extent, rank) != Some(&expected) {
                return Err(mismatch(id, extent, &|position| expected[position].to_string()));
            }
        }
        Ok(sizes)
    }

    pub(crate) fn shape(&self, field: FieldId) -> Result<Vec<usize>> {
        Ok(self.part_of(field)?.ranges.iter().map(|range| range.len()).collect())
    }

    pub(crate) fn start(&self) -> Result<gridlift_engine::Run> {
        let run = self.operator.engine.start_on(&self.geometry, self.ranks.as_ref());
        run.map_err(|error| self.operator.translate(error))
    }

    /// The field `name`, all zeros, with the halo that this operator needs, so that no run copies it.
    /// It has `rows` saved levels or sparse rows; or if none are given, as many as runs need.
    pub fn zeros(&self, name: &str, rows: Option<usize>) -> Result<Field<T>> {
        let id = self.operator.field(name)?;
        self.zeros_with_halo(id, rows, &self.halos()?[id.0])
    }

    /// The halo that the operator needs around each field.
    pub(crate) fn halos(&self) -> Result<Vec<Vec<usize>>> {
        let run = self.start()?;
        *self.operator.unreported.lock().unwrap_or_else(std::sync::PoisonError::into_inner) +=
            run.report().compile_seconds;
        Ok((0..self.operator.equations.fields.len()).map(|id| run.halo(FieldId(id))).collect())
    }

    /// The saved field `name`, with its levels in `store`: see [`TimeFunction::streamed`].
    pub fn streamed(&self, name: &str, store: Store) -> Result<TimeFunction<T>> {
        TimeFunction::streamed(self.shape(self.operator.field(name)?)?, store)
    }

    pub(crate) fn zeros_with_halo(
        &self,
        id: FieldId,
        rows: Option<usize>,
        halo: &[usize],
    ) -> Result<Field<T>> {
        let (field, mut shape) = (&self.operator.equations[id], self.shape(id)?);
        if has_rows(field) {
            shape.insert(0, rows.unwrap_or(0));
        }
        let (array, padding) = (|| storage::zeros::<T>(&shape, halo), rows.is_none().then_some(0.0));
        Ok(match (field.kind, field.time) {
            (FieldKind::Scalar, _) => Field::Scalar(0.0),
            (FieldKind::Table, _) => Field::Index(Index { array: storage::bare::<i32>(&shape)? }),
            (FieldKind::Sparse(_), _) => Field::Sparse(SparseTimeFunction::holding(array()?, padding)),
            (FieldKind::Dense, Time::Constant) => Field::Function(Function::holding(array()?)),
            (FieldKind::Dense, Time::Circular { .. }) => {
                Field::TimeFunction(TimeFunction::circular(array()?))
            }
            (FieldKind::Dense, Time::Saved { .. }) => {
                Field::TimeFunction(TimeFunction::holding(array()?, padding))
            }
        })
    }
}

/// The lengths that `extent` gives to the field's own axes, unless it is malformed.
fn own_axes<'a>(field: &ir::Field, extent: Extent<'a>, rank: usize) -> Option<&'a [usize]> {
    match extent {
        Extent::Data(shape) => shape.get(usize::from(has_rows(field))..),
        Extent::Level(shape) => Some(shape),
        Extent::Coordinates(shape) => (matches!(field.kind, FieldKind::Sparse(_))
            && shape.get(1..) == Some(&[rank]))
        .then(|| &shape[..1]),
    }
}

fn wrong_shape<T: Real>(
    operator: &Operator<T>,
    id: FieldId,
    extent: Extent<'_>,
    expected: &dyn Fn(usize) -> String,
    lengths: &[Option<(usize, Option<FieldId>)>],
) -> Error {
    let (equations, field) = (&operator.equations, &operator.equations[id]);
    let mut needed: Vec<_> = (0..field.axes.len()).map(expected).collect();
    let (what, shape) = match extent {
        Extent::Coordinates(_) if !matches!(field.kind, FieldKind::Sparse(_)) => {
            return operator.about(id, ErrorKind::Argument, "has no points, so it takes no coordinates");
        }
        Extent::Coordinates(shape) => {
            needed.push(equations.rank().to_string());
            ("coordinates", shape)
        }
        Extent::Data(shape) if has_rows(field) => {
            needed.insert(0, "steps".into());
            ("data", shape)
        }
        Extent::Data(shape) | Extent::Level(shape) => ("data", shape),
    };
    let error = operator.about(
        id,
        ErrorKind::Argument,
        format!("needs {what} of shape [{}], but was given {shape:?}", needed.join(", ")),
    );
    let mut givers =
        field.axes.iter().filter_map(|along| lengths[along.axis.0]?.1).filter(|&giver| giver != id);
    error.with_help(match givers.next() {
        Some(giver) => {
            format!("it shares an axis with `{}`, so their lengths must agree", equations[giver].name)
        }
        None => "data comes in storage order, without a halo".into(),
    })
}

fn missing_length<T: Real>(operator: &Operator<T>, axis: usize) -> Error {
    let equations = &operator.equations;
    let is_along = |&id: &FieldId| equations[id].axes.iter().any(|along| along.axis.0 == axis);
    let mut fields = (0..equations.fields.len()).map(FieldId).filter(is_along);
    let placed = operator.needs_coordinates.iter().copied().find(is_along);
    match (placed, fields.find(|&id| equations[id].read && !equations[id].written && !equations[id].local)) {
        (Some(points), _) if equations.axes[axis].kind == AxisKind::Points => {
            operator.missing_coordinates(points)
        }
        (_, Some(input)) if equations.axes[axis].kind != AxisKind::Grid => operator.missing_input(input),
        _ => {
            let name = &equations.axes[axis].name;
            Error::new(
                ErrorKind::MissingLength(name.clone()),
                format!("nothing gives the axis `{name}` a length"),
            )
            .with_help("give the grid's shape, data along that axis, or `Options::length`")
        }
    }
}

impl<T: Real> Operator<T> {
    pub(crate) fn missing_input(&self, field: FieldId) -> Error {
        let kind = ErrorKind::MissingInput(self.equations[field].name.clone());
        self.about(field, kind, "is read and never written, but was not supplied").with_help("bind it")
    }

    pub(crate) fn missing_coordinates(&self, field: FieldId) -> Error {
        let kind = ErrorKind::MissingCoordinates(self.equations[field].name.clone());
        self.about(field, kind, "is sampled or injected, but has no coordinates")
            .with_help("place it with `placed_at`")
    }
}
