//! The fields that a caller lends to a run, by name.

use gridlift_engine::Data;
use gridlift_lang::ir::{self, FieldKind, Time};
use gridlift_runtime::Array;
use gridlift_stream::Stream;

use crate::fields::Levels;
use crate::{Field, Function, Index, Real, SparseTimeFunction, TimeFunction};

/// A run's fields and its time step. What the program writes must be lent with `&mut`, as must
/// every circular `TimeFunction`.
#[derive(Debug, Default)]
#[must_use]
pub struct Args<'a, T: Real = f32> {
    pub(crate) dt: Option<f64>,
    pub(crate) bindings: Vec<(&'a str, Binding<'a, T>)>,
}

impl<'a, T: Real> Args<'a, T> {
    /// None yet.
    pub fn new() -> Self {
        Self { dt: None, bindings: Vec::with_capacity(8) }
    }

    /// Sets the time step.
    pub fn dt(self, dt: f64) -> Self {
        Self { dt: Some(dt), ..self }
    }

    /// Lends `data` for the declaration `name`.
    pub fn bind(mut self, name: &'a str, data: impl Into<Binding<'a, T>>) -> Self {
        self.bindings.push((name, data.into()));
        self
    }
}

/// A number, or a reference to a field or a number. It is made with `into`.
#[derive(Debug)]
pub struct Binding<'a, T: Real = f32>(pub(crate) Lent<'a, T>);

#[derive(Debug)]
pub(crate) enum Lent<'a, T: Real> {
    Number(f64),
    Scalar(&'a mut f64),
    Function(&'a Function<T>),
    FunctionMut(&'a mut Function<T>),
    Levels(&'a TimeFunction<T>),
    LevelsMut(&'a mut TimeFunction<T>),
    Sparse(&'a SparseTimeFunction<T>),
    SparseMut(&'a mut SparseTimeFunction<T>),
    Index(&'a Index),
}

macro_rules! bindings {
    ($($from:ty => $variant:ident,)*) => {$(
        impl<'a, T: Real> From<$from> for Binding<'a, T> {
            fn from(data: $from) -> Self {
                Self(Lent::$variant(data))
            }
        }
    )*};
}

bindings! {
    f64 => Number,
    &'a mut f64 => Scalar,
    &'a Function<T> => Function,
    &'a mut Function<T> => FunctionMut,
    &'a TimeFunction<T> => Levels,
    &'a mut TimeFunction<T> => LevelsMut,
    &'a SparseTimeFunction<T> => Sparse,
    &'a mut SparseTimeFunction<T> => SparseMut,
    &'a Index => Index,
}

impl<'a, T: Real> From<&'a mut Field<T>> for Binding<'a, T> {
    fn from(field: &'a mut Field<T>) -> Self {
        match field {
            Field::Scalar(value) => value.into(),
            Field::Function(function) => function.into(),
            Field::TimeFunction(function) => function.into(),
            Field::Sparse(points) => points.into(),
            Field::Index(table) => (&*table).into(),
        }
    }
}

/// What a declaration of this kind is called, for messages.
pub(crate) fn kind_of(field: &ir::Field) -> &'static str {
    match (field.kind, field.time) {
        (FieldKind::Scalar, _) => "a Scalar",
        (FieldKind::Table, _) => "an Index",
        (FieldKind::Sparse(_), _) => "a SparseTimeFunction",
        (FieldKind::Dense, Time::Constant) => "a Function",
        (FieldKind::Dense, Time::Circular { .. }) => "a circular TimeFunction",
        (FieldKind::Dense, Time::Saved { .. }) => "a saved TimeFunction",
    }
}

impl<T: Real> Lent<'_, T> {
    /// What it is, in the words of [`kind_of`].
    pub(crate) fn kind(&self) -> &'static str {
        match (self, self.levels()) {
            (Self::Number(_) | Self::Scalar(_), _) => "a Scalar",
            (Self::Index(_), _) => "an Index",
            (Self::Sparse(_) | Self::SparseMut(_), _) => "a SparseTimeFunction",
            (_, None) => "a Function",
            (_, Some(Levels::Saved { .. } | Levels::Streamed(_))) => "a saved TimeFunction",
            (_, Some(_)) => "a circular TimeFunction",
        }
    }

    /// The same loan, for a shorter time.
    pub(crate) fn reborrow(&mut self) -> Lent<'_, T> {
        match self {
            Self::Number(value) => Lent::Scalar(value),
            Self::Scalar(value) => Lent::Scalar(value),
            Self::Function(function) => Lent::Function(function),
            Self::FunctionMut(function) => Lent::FunctionMut(function),
            Self::Levels(function) => Lent::Levels(function),
            Self::LevelsMut(function) => Lent::LevelsMut(function),
            Self::Sparse(points) => Lent::Sparse(points),
            Self::SparseMut(points) => Lent::SparseMut(points),
            Self::Index(table) => Lent::Index(table),
        }
    }

    pub(crate) fn is_writable(&self) -> bool {
        !matches!(self, Self::Function(_) | Self::Levels(_) | Self::Sparse(_) | Self::Index(_))
    }

    pub(crate) fn number(&self) -> Option<f64> {
        match self {
            Self::Number(value) => Some(*value),
            Self::Scalar(value) => Some(**value),
            _ => None,
        }
    }

    pub(crate) fn time_function(&self) -> Option<&TimeFunction<T>> {
        match self {
            Self::Levels(function) => Some(function),
            Self::LevelsMut(function) => Some(function),
            _ => None,
        }
    }

    fn levels(&self) -> Option<&Levels> {
        self.time_function().map(|function| &function.levels)
    }

    pub(crate) fn stream(&self) -> Option<&Stream> {
        if let Some(Levels::Streamed(streamed)) = self.levels() { Some(&streamed.stream) } else { None }
    }

    pub(crate) fn coordinates(&self) -> Option<&Array> {
        match self {
            Self::Sparse(points) => points.coordinates.as_ref(),
            Self::SparseMut(points) => points.coordinates.as_ref(),
            _ => None,
        }
    }

    /// Its array, or one of them.
    pub(crate) fn array(&self) -> Option<&Array> {
        match self {
            Self::Function(function) => Some(&function.array),
            Self::FunctionMut(function) => Some(&function.array),
            Self::Sparse(points) => Some(&points.rows),
            Self::SparseMut(points) => Some(&points.rows),
            Self::Index(table) => Some(&table.array),
            _ => self.levels().map(Levels::main),
        }
    }

    /// How many levels or rows it has, if it is saved or sparse.
    pub(crate) fn rows(&self) -> usize {
        let shape = self.stream().map(Stream::shape).or(self.array().map(|array| array.layout().shape()));
        shape.and_then(|shape| shape.first().copied()).unwrap_or(0)
    }

    /// The memory that it holds.
    pub(crate) fn bytes(&self) -> usize {
        let count = if let Some(Levels::Ring { arrays, .. }) = self.levels() { arrays.len() } else { 1 };
        let in_arrays = || self.array().map_or(0, |array| count * array.layout().bytes());
        self.stream().map_or_else(in_arrays, Stream::memory_bytes)
    }

    /// Its data for the engine, and any coordinates.
    pub(crate) fn data(&mut self) -> (Data<'_>, Option<&Array>) {
        match self {
            Self::Number(value) => (Data::Scalar(value), None),
            Self::Scalar(value) => (Data::Scalar(value), None),
            Self::FunctionMut(function) => (Data::Exclusive(&mut function.array), None),
            Self::LevelsMut(function) => match &mut function.levels {
                Levels::Ring { arrays, .. } => (Data::Levels(arrays), None),
                Levels::Streamed(streamed) => (Data::Streamed(&streamed.stream), None),
                Levels::Saved { array, .. } | Levels::Initial { all: array, .. } => {
                    (Data::Exclusive(array), None)
                }
            },
            Self::SparseMut(points) => (Data::Exclusive(&mut points.rows), points.coordinates.as_ref()),
            Self::Levels(TimeFunction { levels: Levels::Streamed(streamed), .. }) => {
                (Data::Streamed(&streamed.stream), None)
            }
            shared => (Data::Shared(shared.array().expect("it is no scalar")), shared.coordinates()),
        }
    }
}
