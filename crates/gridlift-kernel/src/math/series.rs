//! Where every coefficient comes from: a Taylor series, shortened by Chebyshev economisation.

use std::ops::RangeInclusive;

/// Enough for the slowest series, that of the arctangent up to 0.55.
const TERMS: usize = 30;

pub(super) fn factorial(n: usize) -> f64 {
    (1..=n).map(|factor| factor as f64).product()
}

/// `(-1)^n`.
pub(super) fn alternating(n: usize) -> f64 {
    if n.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// A short polynomial, lowest coefficient first, within `tolerance` of `Σ term(n) x^n` on `interval`.
///
/// Subtracting a multiple of the interval's Chebyshev polynomial removes the highest term at the
/// least possible cost in error. That repeats while the tolerance lasts.
pub(super) fn economized(
    term: impl Fn(usize) -> f64,
    interval: RangeInclusive<f64>,
    mut tolerance: f64,
) -> Vec<f64> {
    let (centre, quarter) =
        ((interval.start() + interval.end()) / 2.0, (interval.end() - interval.start()) / 4.0);
    // Scaled to a leading coefficient of 1, so that the `n`th stays within `2 * quarter^n`.
    let mut chebyshev = [[0.0; TERMS]; TERMS];
    chebyshev[0][0] = 1.0;
    chebyshev[1][..2].copy_from_slice(&[-centre, 1.0]);
    for n in 2..TERMS {
        let back = quarter * quarter * if n == 2 { 2.0 } else { 1.0 };
        for power in 0..=n {
            let raised = if power == 0 { 0.0 } else { chebyshev[n - 1][power - 1] };
            chebyshev[n][power] = raised - centre * chebyshev[n - 1][power] - back * chebyshev[n - 2][power];
        }
    }
    let mut coefficients: Vec<f64> = (0..TERMS).map(term).collect();
    for n in (1..TERMS).rev() {
        let highest = coefficients[n];
        tolerance -= highest.abs() * 2.0 * quarter.powi(n as i32);
        if tolerance < 0.0 {
            break;
        }
        coefficients.pop();
        coefficients
            .iter_mut()
            .zip(chebyshev[n])
            .for_each(|(coefficient, own)| *coefficient -= highest * own);
    }
    coefficients
}
