//! The weighted entries around a set of points, sorted so that any box of the grid can find its own.

use gridlift_kernel::{TILED_AXES, Type};

use crate::{Array, OutOfMemory};

/// A table with a row for each entry of each point.
#[derive(Debug)]
pub struct Entries {
    /// Where each row's owner lies on the tiled axes, in ascending order.
    owners: Vec<[i32; TILED_AXES]>,
    /// The greatest index of an owner along the second of them.
    last_row: i64,
    columns: Vec<Array>,
    weights: Array,
    /// A box around the values in the columns.
    hull: Vec<[i64; 2]>,
}

impl Entries {
    /// The table of these rows: `indices` holds `width` for each. Rows with one owner keep their order.
    pub fn new(
        owners: &[[i32; TILED_AXES]],
        indices: &[i32],
        width: usize,
        weights: &[f64],
        precision: Type,
    ) -> Result<Self, OutOfMemory> {
        let mut order: Vec<_> = (0..owners.len()).collect();
        order.sort_by_key(|&row| owners[row]);
        let (mut columns, mut hull) = (Vec::new(), Vec::new());
        for column in 0..width {
            let values = || order.iter().map(|&row| indices[row * width + column]);
            hull.push([
                values().min().map_or(0, i64::from),
                values().max().map_or(0, |last| i64::from(last) + 1),
            ]);
            columns.push(collect(values())?);
        }
        let weights = order.iter().map(|&row| weights[row]);
        let weights = if precision == Type::F32 {
            collect(weights.map(|weight| weight as f32))
        } else {
            collect(weights)
        }?;
        let last_row = owners.iter().map(|owner| owner[1].into()).max().unwrap_or(0);
        Ok(Self { last_row, owners: order.iter().map(|&row| owners[row]).collect(), columns, weights, hull })
    }

    /// The addresses of the columns, then that of the weights.
    pub fn addresses(&self) -> impl Iterator<Item = *mut u8> {
        self.arrays().map(Array::origin)
    }

    /// The columns, then the weights.
    pub fn arrays(&self) -> impl Iterator<Item = &Array> {
        self.columns.iter().chain([&self.weights])
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.owners[..])
            + self.columns.iter().chain([&self.weights]).map(|it| it.layout().bytes()).sum::<usize>()
    }

    pub(crate) fn len(&self) -> usize {
        self.owners.len()
    }

    pub(crate) fn hull(&self) -> &[[i64; 2]] {
        &self.hull
    }

    /// Calls `visit` on each run of rows whose owners are in the box.
    pub(crate) fn runs(&self, bounds: [[i64; 2]; TILED_AXES], mut visit: impl FnMut([i64; 2])) {
        let [[first_plane, end_plane], [first_row, end_row]] = bounds;
        // As one number, places compare without a branch.
        let key = |[plane, row]: [i64; 2]| (plane << 32) + row;
        let position = |from: usize, place: [i64; 2]| {
            from + self.owners[from..].partition_point(|owner| key(owner.map(i64::from)) < key(place))
        };
        let mut start = position(0, [first_plane, first_row]);
        let end = position(start, [end_plane - 1, end_row]);
        let takes_all_rows = first_row <= 0 && self.last_row < end_row;
        while start < end {
            let plane = i64::from(self.owners[start][0]);
            let (first, last) = match takes_all_rows {
                true => (start, end),
                false => (position(start, [plane, first_row]), position(start, [plane, end_row])),
            };
            if first < last {
                visit([first as i64, last as i64]);
            }
            start = if last == end { end } else { position(last, [plane + 1, first_row]) };
        }
    }
}

fn collect<T: crate::Element>(values: impl ExactSizeIterator<Item = T>) -> Result<Array, OutOfMemory> {
    let mut array = Array::zeros(T::TYPE, &[values.len()], &[0])?;
    array.view_mut::<T>().iter_mut().zip(values).for_each(|(entry, value)| *entry = value);
    Ok(array)
}
