//! Velocity models: the built-in one, and the user's.

use std::fmt;
use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;

use gridlift::ndarray::{Array2, ArrayView2};
use gridlift_files::npy::Npy;

use crate::Result;

/// From slower than air to faster than the mantle, in m/s. No number fits it both as m/s and as km/s.
const PLAUSIBLE: RangeInclusive<f32> = 50.0..=15_000.0;
const FEWEST_NODES: usize = 8;

pub struct Model {
    /// In m/s, with one row for each depth.
    pub velocity: Array2<f32>,
    /// In metres.
    pub spacing: f64,
}

impl Model {
    /// Water over four layers, which dip and fold.
    pub fn layered() -> Self {
        let spacing = 5.0;
        let velocity = Array2::from_shape_fn((401, 801), |(row, column)| {
            let (z, x) = (row as f64 * spacing, column as f64 * spacing);
            let fold = 250.0 * (-((x - 2400.0) / 600.0).powi(2)).exp();
            let tops = [350.0, 600.0 + 0.06 * x, 1300.0 - fold, 1700.0 - 0.5 * fold];
            // Each jump is spread over a node or two, because a staircase would scatter the waves.
            let below = |top: f64| (1.0 + ((z - top) / spacing).tanh()) / 2.0;
            let jumps = tops.into_iter().zip([400.0, 600.0, 700.0, 800.0]);
            jumps.fold(1500.0, |velocity, (top, jump)| velocity + jump * below(top)) as f32
        });
        Self { velocity, spacing }
    }

    pub fn read(path: &Path, shape: Option<&[usize]>, spacing: f64, transpose: bool) -> Result<Self> {
        let read = || -> Result<_> {
            let is_npy = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"));
            let stored = match shape {
                _ if is_npy => read_npy(path, shape)?,
                Some(&[rows, columns]) => read_raw(path, rows, columns)?,
                _ => return Err("a raw file needs `--shape ROWS COLUMNS`".into()),
            };
            if stored.shape().iter().any(|&len| len < FEWEST_NODES) {
                let shape = stored.shape();
                return Err(
                    format!("its shape is {shape:?}, and each axis needs {FEWEST_NODES} nodes").into()
                );
            }
            in_metres_per_second(stored)
        };
        let stored = read().map_err(|error| format!("cannot use `{}`: {error}", path.display()))?;
        Ok(Self { velocity: if transpose { stored.reversed_axes() } else { stored }, spacing })
    }

    /// The slowest and the fastest velocity.
    pub fn range(&self) -> (f64, f64) {
        self.velocity.fold((f64::INFINITY, 0.0), |(low, high), &v| (low.min(v.into()), high.max(v.into())))
    }

    /// The depth and the width.
    pub fn extent(&self) -> [f64; 2] {
        [self.velocity.nrows(), self.velocity.ncols()].map(|len| (len - 1) as f64 * self.spacing)
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([depth, width], (slowest, fastest)) = (self.extent(), self.range());
        write!(f, "{width:.0} m wide, {depth:.0} m deep, nodes {} m apart, ", self.spacing)?;
        write!(f, "{slowest:.0} to {fastest:.0} m/s")
    }
}

fn read_npy(path: &Path, shape: Option<&[usize]>) -> Result<Array2<f32>> {
    let file = Npy::open(path)?;
    let &[rows, columns] = &file.shape[..] else {
        return Err(format!("its shape is {:?}, but a model has two axes", file.shape).into());
    };
    if let Some(shape) = shape.filter(|&shape| shape != file.shape) {
        return Err(format!("its shape is {:?}, not {shape:?}; leave out `--shape`", file.shape).into());
    }
    let mut stored = Array2::zeros((rows, columns));
    file.read_into(stored.view_mut().into_dyn(), |entry| entry as f32)?;
    Ok(stored)
}

fn read_raw(path: &Path, rows: usize, columns: usize) -> Result<Array2<f32>> {
    let (bytes, needed) = (fs::metadata(path)?.len(), (rows as u128 * columns as u128).saturating_mul(4));
    if u128::from(bytes) != needed {
        return Err(format!("it has {bytes} bytes, but {rows} x {columns} f32 values take {needed}").into());
    }
    let values: Vec<_> = fs::read(path)?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    // The size cannot tell a shape from its reverse, but only the right one lines the rows up.
    let roughness = |shape| -> Result<f32> {
        let array = ArrayView2::from_shape(shape, &values)?;
        Ok(array.windows((2, 1)).into_iter().map(|pair| (pair[[0, 0]] - pair[[1, 0]]).abs()).sum())
    };
    if roughness((rows, columns))? > 3.0 * roughness((columns, rows))? {
        eprintln!("warning: the model is much smoother with `--shape {columns} {rows}`");
    }
    Ok(Array2::from_shape_vec((rows, columns), values)?)
}

fn in_metres_per_second(stored: Array2<f32>) -> Result<Array2<f32>> {
    let in_kilometres = stored.iter().filter(|&&v| v < *PLAUSIBLE.start()).count() > stored.len() / 2;
    let (unit, scale) = if in_kilometres { ("km/s", 1000.0) } else { ("m/s", 1.0) };
    match stored.indexed_iter().find(|&(_, v)| !PLAUSIBLE.contains(&(v * scale))) {
        None => Ok(stored * scale),
        Some(((row, column), v)) => Err(format!(
            "row {row}, column {column} holds {v:?}, which is not a velocity from {} to {} {unit}\n\
             help: velocities are all in m/s or all in km/s, and a raw file is little-endian f32 with no header",
            PLAUSIBLE.start() / scale,
            PLAUSIBLE.end() / scale,
        )
        .into()),
    }
}
