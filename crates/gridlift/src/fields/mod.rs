//! The data that operators read and write. Fields outlive operators and are shared by them.

mod function;
mod index;
mod sparse;
pub(crate) mod storage;
mod streamed;
mod time_function;

pub use function::Function;
pub use index::Index;
pub use sparse::SparseTimeFunction;
pub(crate) use time_function::Levels;
pub use time_function::TimeFunction;

use gridlift_runtime::Element;
use num_traits::{AsPrimitive, Float};

/// The precision of a run: `f32` or `f64`.
pub trait Real: Element + Float + AsPrimitive<f64> + std::fmt::Debug + std::fmt::Display {
    /// The nearest number of this precision.
    fn nearest(value: f64) -> Self;
}

impl Real for f32 {
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    fn nearest(value: f64) -> Self {
        value
    }
}

/// Anything that a program can declare, for code that learns the declarations at run time.
#[derive(Debug)]
pub enum Field<T: Real = f32> {
    /// A `Scalar`.
    Scalar(f64),
    /// A `Function`.
    Function(Function<T>),
    /// A `TimeFunction`.
    TimeFunction(TimeFunction<T>),
    /// A `SparseTimeFunction`.
    Sparse(SparseTimeFunction<T>),
    /// An `Index`.
    Index(Index),
}

impl<T: Real> Field<T> {
    /// Gives every entry one value, also in the levels and rows that a run is still to add.
    pub fn fill(&mut self, value: f64) -> crate::Result<()> {
        match self {
            Self::Scalar(scalar) => *scalar = value,
            Self::Function(function) => function.view_mut().fill(T::nearest(value)),
            Self::TimeFunction(function) if function.stream().is_ok() => {
                return Err(streamed::not_in_memory());
            }
            Self::TimeFunction(function) => {
                function.view_mut().fill(T::nearest(value));
                if let Levels::Saved { padding: Some(padding), .. } = &mut function.levels {
                    *padding = value;
                }
            }
            Self::Sparse(points) => {
                points.view_mut().fill(T::nearest(value));
                points.padding = points.padding.map(|_| value);
            }
            Self::Index(_) if value.fract() != 0.0 => {
                return Err(crate::Error::argument(format!("an `Index` holds whole numbers, not {value}")));
            }
            Self::Index(table) => {
                *table = Index::from_array(&ndarray::ArrayD::from_elem(table.shape(), value as i64))?
            }
        }
        Ok(())
    }
}
