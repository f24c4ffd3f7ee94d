//! The rock: its properties at each node, in SI units.

use std::collections::BTreeMap;
use std::ops::{Index, RangeInclusive};

use anyhow::{Result, bail};
use gridlift::ndarray::{Array3, Axis, s};

use crate::lattice::{AXIS_NAMES, Lattice, Z};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Property {
    Vp,
    Vs,
    Rho,
    Q,
    Epsilon,
    Delta,
    Tilt,
    Azimuth,
}

impl Property {
    pub const ALL: [Self; 8] =
        [Self::Vp, Self::Vs, Self::Rho, Self::Q, Self::Epsilon, Self::Delta, Self::Tilt, Self::Azimuth];

    /// Its name in job files and in the programs.
    pub fn name(self) -> &'static str {
        ["vp", "vs", "rho", "q", "epsilon", "delta", "tilt", "azimuth"][self as usize]
    }

    /// The values that rock, soil, water and air have, with their unit.
    pub fn plausible(self) -> (RangeInclusive<f32>, &'static str) {
        match self {
            Self::Vp => (100.0..=15_000.0, " m/s"),
            Self::Vs => (0.0..=9000.0, " m/s"),
            Self::Rho => (100.0..=15_000.0, " kg/m3"),
            Self::Q => (2.0..=1e12, ""),
            Self::Epsilon | Self::Delta => (-0.45..=2.0, ""),
            Self::Tilt | Self::Azimuth => (-6.3..=6.3, " radians"),
        }
    }
}

#[derive(Clone)]
pub struct Model {
    pub lattice: Lattice,
    pub properties: BTreeMap<Property, Array3<f32>>,
}

impl Index<Property> for Model {
    type Output = Array3<f32>;

    fn index(&self, property: Property) -> &Array3<f32> {
        &self.properties[&property]
    }
}

impl Model {
    pub fn with_vp(&self, vp: Array3<f32>) -> Self {
        let mut model = self.clone();
        model.properties.insert(Property::Vp, vp);
        model
    }

    /// Refuses properties that are each plausible, but would blow up together.
    pub fn check(&self) -> Result<()> {
        let pair = |a, b, is_sound: fn(f32, f32) -> bool| {
            let (a, b): (&Array3<f32>, &Array3<f32>) = (self.properties.get(&a)?, self.properties.get(&b)?);
            let ((node, a), b) = a.indexed_iter().zip(b).find(|&((_, &a), &b)| !is_sound(a, b))?;
            Some((place(&self.lattice, node.into()), *a, *b))
        };
        if let Some((place, vp, vs)) = pair(Property::Vp, Property::Vs, |vp, vs| vs <= MOST_VS_OVER_VP * vp) {
            bail!(
                "at {place}, vs is {vs} m/s and vp is {vp} m/s, but no solid has vs above {MOST_VS_OVER_VP} vp"
            );
        }
        if let Some((place, epsilon, delta)) = pair(Property::Epsilon, Property::Delta, |e, d| e >= d) {
            bail!(
                "at {place}, epsilon is {epsilon} and delta is {delta}, and TTI waves are unstable \
                 where delta is larger\n\
                 help: lower delta to epsilon there"
            );
        }
        Ok(())
    }

    /// The number of nodes, from the top, that are shallower than `depth`.
    pub fn nodes_above(&self, depth: f64) -> usize {
        (0..self.lattice.shape[Z]).take_while(|&k| self.lattice.position(Z, k) < depth).count()
    }

    /// The model under a Gaussian of deviation `length` metres, apart from its top `kept` nodes.
    /// For vp the slowness is smoothed, which keeps travel times, and vs keeps its ratio to vp.
    pub fn smoothed(&self, length: f64, kept: usize) -> Self {
        let (mut model, below) = (self.clone(), s![.., .., kept..]);
        let vp = self[Property::Vp].slice(below);
        let smooth_vp = self.blur(vp.recip(), length).recip();
        for (property, values) in &mut model.properties {
            let smooth = match property {
                Property::Vp => smooth_vp.clone(),
                Property::Vs => self.blur(&values.slice(below) / &vp, length) * &smooth_vp,
                // Angles wrap round, so their mean means nothing.
                Property::Tilt | Property::Azimuth => continue,
                _ => self.blur(values.slice(below).to_owned(), length),
            };
            values.slice_mut(below).assign(&smooth);
        }
        model
    }

    fn blur(&self, mut values: Array3<f32>, length: f64) -> Array3<f32> {
        for &axis in self.lattice.axes() {
            let (cells, count) = (length / self.lattice.spacing[axis], values.shape()[axis]);
            let reach = ((3.0 * cells).ceil() as usize).min(count);
            let weights: Vec<f64> =
                (0..=2 * reach).map(|i| (-0.5 * ((i as f64 - reach as f64) / cells).powi(2)).exp()).collect();
            let total: f64 = weights.iter().sum();
            for mut lane in values.lanes_mut(Axis(axis)).into_iter().filter(|lane| !lane.is_empty()) {
                let extended: Vec<f64> = (0..count + 2 * reach)
                    .map(|i| lane[i.saturating_sub(reach).min(count - 1)].into())
                    .collect();
                for (value, around) in lane.iter_mut().zip(extended.windows(weights.len())) {
                    *value = (around.iter().zip(&weights).map(|(v, w)| v * w).sum::<f64>() / total) as f32;
                }
            }
        }
        values
    }
}

/// Above this the bulk modulus is negative.
pub const MOST_VS_OVER_VP: f32 = 0.866;

/// A node's position, for messages.
pub fn place(lattice: &Lattice, node: [usize; 3]) -> String {
    let along =
        |&axis: &usize| format!("{} = {} m", AXIS_NAMES[axis], lattice.position(axis, node[axis]) as f32);
    lattice.axes().iter().map(along).collect::<Vec<_>>().join(", ")
}

/// The least and the greatest of `values`.
pub fn extremes<'a>(values: impl IntoIterator<Item = &'a f32>) -> (f64, f64) {
    let (least, most) =
        values.into_iter().fold((f32::INFINITY, f32::NEG_INFINITY), |(a, b), &v| (a.min(v), b.max(v)));
    (least.into(), most.into())
}
