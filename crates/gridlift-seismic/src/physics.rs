//! The wave equations: what each needs of a model, and the time step and spacing that it allows.

use std::f64::consts::{PI, TAU};

use gridlift::ndarray::{Array3, Axis, Zip};
use serde::Deserialize;

use crate::model::{Model, Property, extremes};

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Physics {
    #[default]
    Acoustic,
    VariableDensity,
    Tti,
    Viscoacoustic,
    Elastic,
}

/// A wave is resolved if it travels within this share of its true speed.
const SPEED_ERROR: f64 = 0.005;

impl Physics {
    pub fn name(self) -> &'static str {
        ["acoustic", "variable-density", "tti", "viscoacoustic", "elastic"][self as usize]
    }

    pub fn properties(self) -> &'static [Property] {
        use Property::*;
        match self {
            Self::Acoustic => &[Vp],
            Self::VariableDensity => &[Vp, Rho],
            Self::Tti => &[Vp, Epsilon, Delta, Tilt, Azimuth],
            Self::Viscoacoustic => &[Vp, Rho, Q],
            Self::Elastic => &[Vp, Vs, Rho],
        }
    }

    fn is_staggered(self) -> bool {
        self.properties().contains(&Property::Rho)
    }

    /// The speed of the fastest wave at each node.
    pub fn fastest(self, model: &Model) -> Array3<f32> {
        let vp = &model[Property::Vp];
        match self {
            Self::Tti => vp * model[Property::Epsilon].mapv(|epsilon| (1.0 + 2.0 * epsilon).max(1.0).sqrt()),
            Self::Viscoacoustic => vp * model[Property::Q].mapv(|q| (1.0 + 1.0 / q).sqrt()),
            _ => vp.clone(),
        }
    }

    /// The speed of the slowest wave anywhere.
    pub fn slowest(self, model: &Model) -> f64 {
        let shear = model.properties.get(&Property::Vs).into_iter().flatten().filter(|&&vs| vs > 0.0);
        extremes(model[Property::Vp].iter().chain(shear)).0
    }

    /// The largest stable time step, by Gershgorin's bound on the fastest mode. It is exact for uniform rock.
    pub fn stable_step(self, model: &Model, order: usize) -> f64 {
        let (lattice, speed) = (&model.lattice, self.fastest(model));
        let weights: Vec<f32> = staggered_weights(order).map(|weight| weight.abs() as f32).collect();
        let total = 2.0 * weights.iter().sum::<f32>();
        let mut stiffness = Array3::<f32>::zeros(lattice.shape);
        for &axis in lattice.axes() {
            let sharpest = (self.wavenumber(order, PI) / lattice.spacing[axis]).powi(2) as f32;
            let Some(rho) = model.properties.get(&Property::Rho) else {
                stiffness += sharpest;
                continue;
            };
            // Dense rock next to light rock rings faster than either.
            Zip::from(stiffness.lanes_mut(Axis(axis))).and(rho.lanes(Axis(axis))).for_each(
                |mut sums, rho| {
                    let reach = weights.len();
                    let rho: Vec<f32> = (0..rho.len() + 2 * reach)
                        .map(|i| rho[i.saturating_sub(reach).min(rho.len() - 1)])
                        .collect();
                    for (sum, rho) in sums.iter_mut().zip(rho.windows(2 * reach + 1)) {
                        let lightness = |i: usize| 2.0 * rho[reach] / (rho[i] + rho[i + 1]);
                        let around = weights
                            .iter()
                            .enumerate()
                            .map(|(k, w)| w * (lightness(reach + k) + lightness(reach - 1 - k)));
                        *sum += sharpest * around.sum::<f32>() / total;
                    }
                },
            );
        }
        2.0 / extremes(&(stiffness * speed.pow2())).1.sqrt()
    }

    /// The fewest nodes in a wavelength that resolve it.
    pub fn nodes_per_wavelength(self, order: usize) -> f64 {
        let is_resolved = |nodes: &f64| self.wavenumber(order, TAU / nodes) * nodes / TAU > 1.0 - SPEED_ERROR;
        (20..).map(|tenths| f64::from(tenths) / 10.0).find(is_resolved).expect("the scheme converges")
    }

    /// What the scheme takes a wavenumber of `k` radians a cell to be.
    fn wavenumber(self, order: usize, k: f64) -> f64 {
        if self.is_staggered() {
            return staggered_weights(order)
                .zip(0..)
                .map(|(w, i)| 2.0 * w * (k * (f64::from(i) + 0.5)).sin())
                .sum();
        }
        // The centred second derivative is this series for the square of an arcsine, cut short.
        let chord = (2.0 * (k / 2.0).sin()).powi(2);
        let ratio = |n: f64| chord * n * n / ((2.0 * n + 1.0) * (2.0 * n + 2.0));
        let terms =
            (1..=order / 2).scan(chord, |term, n| Some(std::mem::replace(term, *term * ratio(n as f64))));
        terms.sum::<f64>().sqrt()
    }
}

/// The weights of the first derivative at 1/2, 3/2, … cells.
fn staggered_weights(order: usize) -> impl Iterator<Item = f64> {
    let odds = (1..order).step_by(2).map(|odd| odd as f64);
    odds.clone()
        .map(move |a| odds.clone().filter(|&b| b != a).map(|b| b * b / (b * b - a * a)).product::<f64>() / a)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_symbols_match_published_weights() {
        assert!((Physics::Acoustic.wavenumber(4, PI).powi(2) - 16.0 / 3.0).abs() < 1e-12);
        assert!((Physics::Acoustic.wavenumber(8, PI).powi(2) - 6.501587).abs() < 1e-6);
        assert!((Physics::Elastic.wavenumber(4, PI) - 2.0 * (9.0 / 8.0 + 1.0 / 24.0)).abs() < 1e-12);
        assert_eq!(Physics::Acoustic.nodes_per_wavelength(2), 18.2);
    }
}
