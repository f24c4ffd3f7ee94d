//! Models that need no file. Each fills whatever lattice it is given, and has every property.

use std::f64::consts::PI;

use gridlift::ndarray::Array3;
use serde::Deserialize;

use crate::lattice::{Lattice, Z};
use crate::model::Property;

/// The share of the depth that is water.
const SEA: f64 = 0.1;
const WATER: f64 = 1500.0;
/// Each bed's base as a share of the depth, and its velocity. A slow reservoir lies under a fast seal.
const BEDS: [(f64, f64); 8] = [
    (0.24, 1750.0),
    (0.36, 2000.0),
    (0.47, 2300.0),
    (0.57, 2100.0),
    (0.67, 2700.0),
    (0.77, 2350.0),
    (0.89, 3000.0),
    (f64::INFINITY, 3400.0),
];

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Builtin {
    /// Flat beds under water.
    Layers,
    /// The same beds, folded into a dome and cut by a fault.
    Anticline,
}

impl Builtin {
    pub const SHAPE: [usize; 3] = [301, 1, 121];
    pub const SPACING: f64 = 12.5;

    pub fn water_depth(lattice: &Lattice) -> f64 {
        lattice.origin[Z] + SEA * (lattice.end(Z) - lattice.origin[Z])
    }

    pub fn property(self, lattice: &Lattice, property: Property) -> Array3<f32> {
        let middle = |index: usize, axis: usize| match lattice.shape[axis] {
            1 => 0.5,
            count => index as f64 / (count - 1) as f64,
        };
        Array3::from_shape_fn(lattice.shape, |(i, j, k)| {
            let (x, y, z) = (middle(i, 0), middle(j, 1), middle(k, Z));
            let is_water = lattice.position(Z, k) < Self::water_depth(lattice);
            let (rise, dip) = self.structure(x, y, z);
            // The mean slowness over the cell, or a dipping bed would be a staircase.
            let depths = [-0.375, -0.125, 0.125, 0.375].map(|part| z + rise + part * middle(1, Z));
            let slowness = |depth: f64| BEDS.iter().find(|bed| depth < bed.0).map_or(0.0, |bed| 1.0 / bed.1);
            let vp = 4.0 / depths.into_iter().map(slowness).sum::<f64>();
            let (in_water, in_rock) = match property {
                Property::Vp => (WATER, vp),
                Property::Vs => (0.0, vp / 1.8),
                // Gardner's relation.
                Property::Rho => (1000.0, 310.0 * vp.powf(0.25)),
                Property::Q => (1e4, vp / 40.0),
                Property::Epsilon => (0.0, (vp - WATER) / 1e4),
                Property::Delta => (0.0, (vp - WATER) / 2e4),
                Property::Tilt => (0.0, dip),
                Property::Azimuth => (0.0, 0.0),
            };
            (if is_water { in_water } else { in_rock }) as f32
        })
    }

    /// How far the beds have been lifted at a place, and roughly their tilt. All are shares of the model's size.
    fn structure(self, x: f64, y: f64, z: f64) -> (f64, f64) {
        match self {
            Self::Layers => (0.0, 0.0),
            Self::Anticline => {
                let dome = 0.26 * z * (-((x - 0.38) / 0.17).powi(2) - ((y - 0.5) / 0.3).powi(2)).exp();
                let throw = if x > 0.62 + 0.2 * z { -0.06 } else { 0.0 };
                (dome + throw, -8.0 * PI * (x - 0.38) * dome)
            }
        }
    }
}
