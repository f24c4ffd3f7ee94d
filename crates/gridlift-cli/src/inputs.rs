//! Makes the fields that the options name, and fills them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gridlift::ir::{FieldKind, Time};
use gridlift::ndarray::{ArrayViewMutD, Ix2, aview_mut1};
use gridlift::{Extent, Field, Index, Operator, Part, Real, Sizes};
use gridlift_files::npy::Npy;

use crate::options::{Named, Options};
use crate::streams::Streamed;
use crate::{Result, ranks};

enum Source {
    Number(f64),
    File(Box<Npy>),
}

/// The inputs, with no more than their headers read.
pub struct Inputs<'a, T: Real> {
    /// Whole fields come before single levels, which win.
    data: Vec<(&'a str, Option<i64>, Source)>,
    coordinates: Vec<(&'a str, Npy)>,
    streamed: Vec<Streamed<'a, T>>,
}

impl<'a, T: Real> Inputs<'a, T> {
    pub fn open(operator: &Operator<T>, options: &'a Options, scalars: &[&'a Named<f64>]) -> Result<Self> {
        let declared = |name: &str| operator.field(name).map(|id| &operator.equations()[id]);
        let mut data = Vec::new();
        for Named { name, value, .. } in scalars {
            match declared(name) {
                Ok(field) if field.kind == FieldKind::Scalar => {
                    data.push((name.as_str(), None, Source::Number(*value)))
                }
                Ok(_) => {
                    return Err(format!(
                        "`{name}` is no Scalar or const; fill it with `--in {name}={value}`"
                    )
                    .into());
                }
                Err(error) => return Err(error.into()),
            }
        }
        for Named { name, level, value } in
            options.inputs.iter().filter(|input| !options.streams.includes(&input.name))
        {
            let field = declared(name)?;
            if level.is_some()
                && (field.kind != FieldKind::Dense || !matches!(field.time, Time::Circular { .. }))
            {
                return Err(format!(
                    "`{name}` is no circular TimeFunction, so it is given whole: drop the `@`"
                )
                .into());
            }
            let number = value.to_str().and_then(|text| text.parse().ok()).map(Source::Number);
            data.push((
                name,
                *level,
                number.map_or_else(|| Npy::open(value).map(Box::new).map(Source::File), Ok)?,
            ));
        }
        data.sort_by_key(|&(name, level, _)| (level, name));
        if let Some([(name, ..), _]) = data.array_windows().find(|[a, b]| (a.0, a.1) == (b.0, b.1)) {
            return Err(format!("`{name}` is given twice").into());
        }
        let coordinates = options
            .coords
            .iter()
            .map(|Named::<PathBuf> { name, value, .. }| Ok((name.as_str(), Npy::open(value)?)));
        let streamed = Streamed::open_all(operator, options)?;
        Ok(Self { data, coordinates: coordinates.collect::<Result<_>>()?, streamed })
    }

    /// What the files say about lengths.
    pub fn extents(&self) -> Vec<(&str, Extent<'_>)> {
        let files = self.data.iter().filter_map(|(name, _, source)| match source {
            Source::File(file) => Some((*name, Extent::Data(&file.shape))),
            Source::Number(_) => None,
        });
        files
            .chain(self.coordinates.iter().map(|(name, file)| (*name, Extent::Coordinates(&file.shape))))
            .chain(self.streamed.iter().filter_map(Streamed::extent))
            .collect()
    }

    /// The inputs, and zeros for each of the `results` that is not one.
    pub fn load(
        self,
        operator: &Operator<T>,
        sizes: &Sizes<'_, T>,
        results: impl Iterator<Item = &'a str>,
    ) -> Result<BTreeMap<&'a str, Field<T>>> {
        let mut fields = BTreeMap::new();
        for (name, level, source) in self.data {
            let rows = if let Source::File(file) = &source { file.shape.first().copied() } else { None };
            let mut field = fields.remove(name).map_or_else(|| sizes.zeros(name, rows), Ok)?;
            fill(&mut field, level, source, &sizes.part(name)?)
                .map_err(|error| format!("`{name}`: {error}"))?;
            fields.insert(name, field);
        }
        for streamed in self.streamed {
            fields.insert(streamed.name, streamed.into_field(sizes)?);
        }
        // An input that is only read is not made up, even if it is asked for or has coordinates.
        let is_input = |name: &str| {
            operator
                .field(name)
                .is_ok_and(|id| operator.equations()[id].read && !operator.equations()[id].written)
        };
        for name in results.chain(self.coordinates.iter().map(|(name, _)| *name)) {
            if !fields.contains_key(name) && !is_input(name) {
                fields.insert(name, sizes.zeros(name, None)?);
            }
        }
        for (name, file) in self.coordinates {
            if let Some(Field::Sparse(points)) = fields.remove(name) {
                fields.insert(
                    name,
                    Field::Sparse(points.placed_at(&file.read()?.into_dimensionality::<Ix2>()?)?),
                );
            }
        }
        Ok(fields)
    }
}

fn fill<T: Real>(field: &mut Field<T>, level: Option<i64>, source: Source, part: &Part) -> Result<()> {
    let read = |file: Box<Npy>, array: ArrayViewMutD<'_, T>| {
        let (shape, corner) = ranks::place(part, array.shape());
        file.read_part_into(array, &shape, &corner, T::nearest)
    };
    match (field, level, source) {
        (Field::TimeFunction(function), Some(level), Source::Number(value)) => {
            function.level_mut(level)?.fill(T::nearest(value))
        }
        (Field::TimeFunction(function), Some(level), Source::File(file)) => {
            read(file, function.level_mut(level)?)?
        }
        (field, _, Source::Number(value)) => field.fill(value)?,
        (Field::Scalar(value), _, Source::File(file)) => {
            file.read_into(aview_mut1(std::slice::from_mut(value)).into_dyn(), |it| it)?
        }
        (Field::Function(function), _, Source::File(file)) => read(file, function.view_mut())?,
        (Field::TimeFunction(function), _, Source::File(file)) => read(file, function.view_mut())?,
        (Field::Sparse(points), _, Source::File(file)) => {
            file.read_into(points.view_mut().into_dyn(), T::nearest)?
        }
        (Field::Index(table), _, Source::File(file)) => {
            let entries = file.read()?;
            if let Some(entry) =
                entries.iter().find(|entry| entry.fract() != 0.0 || entry.abs() >= 2f64.powi(53))
            {
                return Err(format!("an Index holds whole numbers below 2^53, not {entry}").into());
            }
            *table = Index::from_array(&entries.mapv(|entry| entry as i64))?;
        }
    }
    Ok(())
}
