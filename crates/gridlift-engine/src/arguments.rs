//! The data that a caller lends to a run, and the check that makes it safe to hand to kernels.

use gridlift_kernel::Type;
use gridlift_lang::ir::{Equations, Field, FieldKind, Time};
use gridlift_runtime::Array;
use gridlift_stream::Stream;

use crate::Error;

/// One field's data. Saved and sparse fields have their level as the first axis.
#[derive(Debug)]
pub enum Data<'a> {
    /// A `local` field, or one that is neither read nor written.
    Local,
    /// A `Scalar`.
    Scalar(&'a mut f64),
    /// A field that is only read. If its halo does not suit, the run keeps a copy until it changes.
    Shared(&'a Array),
    /// A field that the run may write, and may lay out again with a wider halo.
    Exclusive(&'a mut Array),
    /// A circular field's levels from the oldest through `t`; on return, the same for the new `t`.
    Levels(&'a mut Vec<Array>),
    /// A saved field whose levels lie in a backing store, which each call leaves up to date.
    Streamed(&'a Stream),
}

impl Data<'_> {
    pub(crate) fn stream(&self) -> Option<&Stream> {
        if let Self::Streamed(stream) = self { Some(stream) } else { None }
    }

    /// How many levels or rows a saved field has.
    pub(crate) fn held(&self) -> usize {
        self.stream().map_or_else(|| self.arrays()[0].layout().shape(), Stream::shape)[0]
    }

    pub(crate) fn arrays(&self) -> &[Array] {
        match self {
            Self::Local | Self::Scalar(_) | Self::Streamed(_) => &[],
            Self::Shared(array) => std::slice::from_ref(array),
            Self::Exclusive(array) => std::slice::from_ref(array),
            Self::Levels(levels) => levels,
        }
    }

    pub(crate) fn arrays_mut(&mut self) -> &mut [Array] {
        match self {
            Self::Local | Self::Scalar(_) | Self::Shared(_) | Self::Streamed(_) => &mut [],
            Self::Exclusive(array) => std::slice::from_mut(array),
            Self::Levels(levels) => levels,
        }
    }
}

/// Everything that one call of a run works on.
#[derive(Debug)]
pub struct Arguments<'a> {
    /// One for each field of the equations.
    pub data: Vec<Data<'a>>,
    /// For each field, its points' coordinates if it has any: f64, points × grid axes.
    pub coordinates: Vec<Option<&'a Array>>,
    /// The time step.
    pub dt: f64,
}

impl Arguments<'_> {
    /// Refuses data of the wrong kind, type or shape. `shapes` are the fields', without levels.
    pub(crate) fn check(
        &self,
        equations: &Equations,
        shapes: &[Vec<usize>],
        precision: Type,
    ) -> Result<(), Error> {
        if self.data.len() != shapes.len() || self.coordinates.len() != shapes.len() {
            return Err(Error::Binding(format!("the program has {} fields", shapes.len())));
        }
        for (((field, shape), data), coordinates) in
            equations.fields.iter().zip(shapes).zip(&self.data).zip(&self.coordinates)
        {
            let has_points = |array: &Array| {
                let layout = array.layout();
                layout.element() == Type::F64
                    && shape.first().is_some_and(|&points| layout.shape() == [points, equations.rank()])
            };
            if !fits(field, shape, data, precision) || !coordinates.is_none_or(has_points) {
                return Err(Error::Binding(format!(
                    "the data for `{}` does not fit its shape {shape:?}: it has {:?}; a run keeps the shapes that it starts with",
                    field.name,
                    data.arrays().first().map_or(&[][..], |array| array.layout().shape())
                )));
            }
        }
        Ok(())
    }
}

fn fits(field: &Field, shape: &[usize], data: &Data<'_>, precision: Type) -> bool {
    let is_right_kind = match (data, field.time) {
        (Data::Local, _) => field.local || !field.read && !field.written,
        _ if field.local => false,
        (Data::Scalar(_), _) => field.kind == FieldKind::Scalar,
        _ if field.kind == FieldKind::Scalar => false,
        (Data::Levels(levels), time) => time == Time::Circular { depth: levels.len().wrapping_sub(1) },
        (_, Time::Circular { .. }) => false,
        (Data::Streamed(stream), time) => time != Time::Constant && stream.shape()[1..] == *shape,
        (Data::Shared(_), _) => !field.written,
        (Data::Exclusive(_), _) => true,
    };
    let level_axes = usize::from(matches!(field.time, Time::Saved { .. }));
    is_right_kind
        && data.arrays().iter().map(Array::layout).all(|layout| {
            let is_right_type = if field.kind == FieldKind::Table {
                !layout.element().is_float()
            } else {
                layout.element() == precision
            };
            is_right_type && layout.shape().get(level_axes..) == Some(shape)
        })
}
