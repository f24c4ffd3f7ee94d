//! Finite-difference weights, as exact fractions that are rounded once.

use num_rational::Ratio;
use num_traits::ToPrimitive;

/// The weights of the first or second derivative at 0, on `count` points one cell apart, of which the
/// lowest is at `first` half cells.
///
/// Each is that derivative of the point's Lagrange polynomial. The largest number on the way, for
/// 34 one-sided points, is 7.6 * 33!, which fits an `i128`.
pub fn weights(degree: usize, first: i64, count: i64) -> impl Iterator<Item = f64> {
    // Positions are whole in units of a cell, or else of half a cell.
    let per_cell = if first % 2 == 0 { 1 } else { 2 };
    let position = move |point: i64| i128::from((first + 2 * point) * per_cell / 2);
    let scale = degree as f64 * (per_cell as f64).powi(degree as i32 + 1 - count as i32);
    (0..count).map(move |point| {
        // The coefficients of 1, x and x^2 in the product of (x - position) over the other points.
        let (mut low_terms, mut denominator) = ([1, 0, 0], 1);
        for other in (0..count).filter(|&other| other != point) {
            let ([a, b, c], root) = (low_terms, position(other));
            low_terms = [-root * a, a - root * b, b - root * c];
            denominator *= i128::from(point - other);
        }
        // `scale` is a power of two, so it rounds nothing.
        scale * Ratio::new_raw(low_terms[degree], denominator).to_f64().expect("the denominator is not zero")
    })
}
