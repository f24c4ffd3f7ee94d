//! Turns an array into one value for each pixel.

use ndarray::{Array1, ArrayView2};
use num_traits::AsPrimitive;

/// From this many pixels on, an entry is drawn as a flat cell and not interpolated.
const CELL_PIXELS: f64 = 8.0;

/// For each pixel, the first entry that it shows, and the weights from there on.
fn weights(len: usize, pixels: usize) -> Vec<(usize, Vec<f64>)> {
    let entries_per_pixel = len as f64 / pixels as f64;
    // A tent as wide as the pixel averages what would otherwise alias.
    let reach = entries_per_pixel.max(1.0);
    let of_pixel = |pixel: usize| {
        let middle = (pixel as f64 + 0.5) * entries_per_pixel;
        if entries_per_pixel * CELL_PIXELS <= 1.0 {
            return (middle as usize, vec![1.0]);
        }
        let first = (middle - reach + 0.5) as usize;
        let tent = (first..len).map(|entry| 1.0 - (entry as f64 + 0.5 - middle).abs() / reach);
        let tent: Vec<_> = tent.take((2.0 * reach).ceil() as usize).map(|weight| weight.max(0.0)).collect();
        let total: f64 = tent.iter().sum();
        (first, tent.iter().map(|weight| weight / total).collect())
    };
    (0..pixels).map(of_pixel).collect()
}

/// The values on a picture of this many rows and columns, row by row.
pub(crate) fn resample<T: AsPrimitive<f64>>(values: ArrayView2<'_, T>, shape: [usize; 2]) -> Vec<f64> {
    let across = weights(values.ncols(), shape[1]);
    let (mut pixels, mut line) = (Vec::new(), Array1::zeros(values.ncols()));
    for (first, down) in weights(values.nrows(), shape[0]) {
        line.fill(0.0);
        for (row, weight) in (first..).zip(down) {
            line.zip_mut_with(&values.row(row), |sum, value| *sum += weight * value.as_());
        }
        let line = line.as_slice().expect("it is contiguous");
        pixels.extend(across.iter().map(|(first, weights)| {
            line[*first..].iter().zip(weights).map(|(value, weight): (&f64, _)| value * weight).sum::<f64>()
        }));
    }
    pixels
}
