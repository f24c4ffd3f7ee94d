//! `[model]`: properties from files, numbers or a built-in model, in the stated units and order.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gridlift::ndarray::Array3;
use gridlift_files::Format;
use serde::Deserialize;

use super::storage::{self, Order, RawType};
use super::values::{Count, Finite, NoList, NumberOr, PerAxis, Positive, choices};
use crate::builtin::Builtin;
use crate::lattice::{AXIS_NAMES, Lattice, Z};
use crate::machine::check_fits;
use crate::model::{Model, Property, place};
use crate::physics::Physics;

type Source = NumberOr<f64, PathBuf, NoList>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSection {
    builtin: Option<Builtin>,
    vp: Option<Source>,
    vs: Option<Source>,
    rho: Option<Source>,
    q: Option<Source>,
    epsilon: Option<Source>,
    delta: Option<Source>,
    tilt: Option<Source>,
    azimuth: Option<Source>,
    velocity_unit: Option<VelocityUnit>,
    density_unit: Option<DensityUnit>,
    angle_unit: Option<AngleUnit>,
    axes: Option<Order>,
    #[serde(default)]
    raw_type: RawType,
    shape: Option<PerAxis<Count>>,
    spacing: Option<PerAxis<Positive>>,
    origin: Option<PerAxis<Finite>>,
    water_depth: Option<Finite>,
}

choices!(VelocityUnit -> f64: Metres "m/s" = 1.0, Kilometres "km/s" = 1000.0, Feet "ft/s" = 0.3048);
choices!(DensityUnit -> f64: Kilograms "kg/m3" = 1.0, Grams "g/cm3" = 1000.0);
choices!(AngleUnit -> f64: Radians "radians" = 1.0, Degrees "degrees" = 1f64.to_radians());

impl ModelSection {
    /// The properties that `physics` needs. Paths are relative to `directory`.
    pub fn load(&self, directory: &Path, physics: Physics) -> Result<Model> {
        let mut from_files = BTreeMap::new();
        for &property in physics.properties() {
            if let Some(NumberOr::Other(path)) = self.source(property) {
                from_files.insert(property, (path, self.read(&directory.join(path))?));
            }
        }
        let lattice = self.lattice(from_files.values().next().map(|(_, values)| values.dim().into()))?;
        check_fits(
            "the model",
            4.0 * lattice.shape.iter().map(|&n| n as f64).product::<f64>()
                * physics.properties().len() as f64,
        )?;

        let mut properties = BTreeMap::new();
        for &property in physics.properties() {
            let values = match (from_files.remove(&property), self.source(property), self.builtin) {
                (Some((path, values)), ..) => self.converted(property, values, &lattice, Some(path))?,
                (_, &Some(NumberOr::Number(value)), _) => {
                    self.converted(property, Array3::from_elem(lattice.shape, value as f32), &lattice, None)?
                }
                (.., Some(builtin)) => builtin.property(&lattice, property),
                _ if matches!(property, Property::Tilt | Property::Azimuth) => Array3::zeros(lattice.shape),
                _ => bail!(
                    "{} waves need `{}` in `[model]`: a file or a number",
                    physics.name(),
                    property.name()
                ),
            };
            properties.insert(property, values);
        }
        let model = Model { lattice, properties };
        model.check()?;
        Ok(model)
    }

    /// The properties that are given, but that `physics` does not use.
    pub fn unused(&self, physics: Physics) -> impl Iterator<Item = Property> {
        Property::ALL.into_iter().filter(move |property| {
            self.source(*property).is_some() && !physics.properties().contains(property)
        })
    }

    /// Another vp, stored like this model's.
    pub fn load_vp(&self, path: &Path, lattice: &Lattice) -> Result<Array3<f32>> {
        self.converted(Property::Vp, self.read(path)?, lattice, Some(path))
    }

    /// The depth above which the model is never smoothed or inverted for.
    pub fn water_depth(&self, lattice: &Lattice) -> f64 {
        let built_in = self.builtin.map(|_| Builtin::water_depth(lattice));
        self.water_depth.map(|depth| depth.0).or(built_in).unwrap_or(lattice.origin[Z])
    }

    fn source(&self, property: Property) -> &Option<Source> {
        [&self.vp, &self.vs, &self.rho, &self.q, &self.epsilon, &self.delta, &self.tilt, &self.azimuth]
            [property as usize]
    }

    fn stated_shape(&self) -> Result<Option<[usize; 3]>> {
        let Some(shape) = self.shape else { return Ok(None) };
        let (NumberOr::Other(_), [Some(x), y, Some(z)]) = (shape, shape.each()) else {
            bail!("`shape` in `[model]` must count the nodes along x and z, as in `{{ x = 601, z = 221 }}`");
        };
        Ok(Some([x.0, y.map_or(1, |y| y.0), z.0]))
    }

    fn lattice(&self, found: Option<[usize; 3]>) -> Result<Lattice> {
        let shape = self.stated_shape()?.or(found).or(self.builtin.map(|_| Builtin::SHAPE));
        let shape = shape.context("`[model]` needs a file for `vp`, a `builtin`, or a `shape`")?;
        ensure!(
            shape[0] > 1 && shape[Z] > 1,
            "the model has {}, but needs two along x and z",
            describe(shape)
        );
        let origin =
            self.origin.map_or([None; 3], PerAxis::each).map(|origin| origin.map_or(0.0, |origin| origin.0));
        let mut lattice = Lattice { shape, spacing: [1.0; 3], origin };
        let spacing =
            self.spacing.map_or([self.builtin.map(|_| Positive(Builtin::SPACING)); 3], PerAxis::each);
        for &axis in lattice.axes() {
            let missing = || format!("`[model]` needs a `spacing` along {}, in metres", AXIS_NAMES[axis]);
            lattice.spacing[axis] = spacing[axis].with_context(missing)?.0;
        }
        Ok(lattice)
    }

    fn read(&self, path: &Path) -> Result<Array3<f32>> {
        storage::read(path, self.stated_shape()?, self.axes, self.raw_type)
    }

    /// `values` in SI units, if they fit the lattice and are plausible.
    fn converted(
        &self,
        property: Property,
        values: Array3<f32>,
        lattice: &Lattice,
        path: Option<&Path>,
    ) -> Result<Array3<f32>> {
        let name =
            format!("`{}`{}", property.name(), path.map_or_default(|path| format!(" in {}", path.display())));
        let (found, expected) = (describe(values.dim().into()), describe(lattice.shape));
        ensure!(
            found == expected,
            "{name} has {found}, but the model has {expected}\nhelp: check `shape` and `axes`"
        );
        let (key, scale) = match property {
            Property::Vp | Property::Vs => {
                (r#"`velocity_unit`: "m/s", "km/s" or "ft/s""#, self.velocity_unit.map(VelocityUnit::value))
            }
            Property::Rho => {
                (r#"`density_unit`: "kg/m3" or "g/cm3""#, self.density_unit.map(DensityUnit::value))
            }
            Property::Tilt | Property::Azimuth => {
                (r#"`angle_unit`: "degrees" or "radians""#, self.angle_unit.map(AngleUnit::value))
            }
            _ => ("that it is a plain ratio, not a percentage or an inverse", Some(1.0)),
        };
        let scale = scale.with_context(|| format!("{name} needs a {key}"))?;
        let values = values.mapv_into(|value| (f64::from(value) * scale) as f32);
        let (range, unit) = property.plausible();
        if let Some((node, value)) = values.indexed_iter().find(|(_, value)| !range.contains(value)) {
            let is_raw = path.is_some_and(|path| Format::of(path).is_none());
            bail!(
                "{name} is {value:?}{unit} at {}, which is implausible: it must be from {} to {}{unit}\n\
                 help: check {key}{}",
                place(lattice, node.into()),
                range.start(),
                range.end(),
                if is_raw { "; and the byte order in `raw_type`" } else { "" }
            );
        }
        Ok(values)
    }
}

fn describe([x, y, z]: [usize; 3]) -> String {
    if y == 1 {
        format!("{x} × {z} nodes along x and z")
    } else {
        format!("{x} × {y} × {z} nodes along x, y and z")
    }
}
