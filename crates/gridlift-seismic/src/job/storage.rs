//! How a model's files are stored: as `.npy`, as traces or as raw floats, with their axes in any order.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use gridlift::ndarray::{Array2, Array3, ArrayD};
use gridlift_files::{Format, npy::Npy};
use gridlift_segy::Reader;
use serde::Deserialize;

use super::values::choices;
use crate::lattice::{Z, unsqueeze};
use crate::machine::check_fits;

choices!(Order -> &'static [usize]: Xz "xz" = &[0, Z], Zx "zx" = &[Z, 0],
    Xyz "xyz" = &[0, 1, Z], Yxz "yxz" = &[1, 0, Z], Zxy "zxy" = &[Z, 0, 1],
    Zyx "zyx" = &[Z, 1, 0], Xzy "xzy" = &[0, Z, 1], Yzx "yzx" = &[1, Z, 0]);

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RawType {
    #[default]
    F32Le,
    F32Be,
    F64Le,
    F64Be,
}

impl RawType {
    fn size(self) -> usize {
        if matches!(self, Self::F32Le | Self::F32Be) { 4 } else { 8 }
    }

    fn decode(self, bytes: &[u8]) -> Vec<f32> {
        let (singles, doubles) = (bytes.as_chunks().0.iter().copied(), bytes.as_chunks().0.iter().copied());
        match self {
            Self::F32Le => singles.map(f32::from_le_bytes).collect(),
            Self::F32Be => singles.map(f32::from_be_bytes).collect(),
            Self::F64Le => doubles.map(|bytes| f64::from_le_bytes(bytes) as f32).collect(),
            Self::F64Be => doubles.map(|bytes| f64::from_be_bytes(bytes) as f32).collect(),
        }
    }
}

/// A file's numbers along x, y and z.
pub fn read(
    path: &Path,
    shape: Option<[usize; 3]>,
    axes: Option<Order>,
    raw_type: RawType,
) -> Result<Array3<f32>> {
    let name = path.display();
    let unreadable = |error| anyhow!("cannot read {name}: {error}");
    let (format, bytes) = (Format::of(path), path.metadata().map_err(unreadable)?.len());
    check_fits(&name.to_string(), 2.0 * bytes as f64)?;
    let is_traces = matches!(format, Some(Format::Segy | Format::SeismicUnix));
    let is_section = is_traces && shape.is_none_or(|shape| shape[1] == 1);
    let Some(order) = (if is_section { Some(Order::Xz) } else { axes }).map(Order::value) else {
        bail!(
            "`[model]` needs `axes`, the order in which {name} is stored\n\
             help: the last axis varies fastest, so rows of constant depth are \"zx\", \
             and vertical traces \"xz\" or \"yxz\""
        );
    };
    let stored = shape.map(|shape| order.iter().map(|&axis| shape[axis]).collect::<Vec<_>>());

    let values = match (format, stored) {
        (Some(Format::Npy), _) => Npy::open(path)?.read_as::<f32>()?,
        _ if is_section => read_traces(path)?.into_dyn(),
        (_, Some(stored)) if is_traces => {
            let traces = read_traces(path)?;
            let (count, samples) = traces.dim();
            let fitted =
                traces.into_shape_with_order(&stored[..]).ok().filter(|_| stored.last() == Some(&samples));
            let found = format!("{name} has {count} traces of {samples} samples");
            fitted.with_context(|| format!("{found}, but `shape` and `axes` say {stored:?}"))?
        }
        (_, Some(stored)) => {
            let needed = stored.iter().map(|&n| n as u128).product::<u128>() * raw_type.size() as u128;
            ensure!(
                u128::from(bytes) == needed,
                "{name} has {bytes} bytes, but {stored:?} raw floats of {} bytes take {needed}\n\
                 help: check `shape` and `raw_type`",
                raw_type.size()
            );
            ArrayD::from_shape_vec(stored, raw_type.decode(&std::fs::read(path).map_err(unreadable)?))?
        }
        (_, None) => bail!("{name} is taken as raw floats, so `[model]` needs a `shape`"),
    };
    ensure!(
        values.ndim() == order.len(),
        "{name} has the shape {:?}, but `axes` names {} axes",
        values.shape(),
        order.len()
    );
    let mut sorted: Vec<usize> = (0..order.len()).collect();
    sorted.sort_by_key(|&position| order[position]);
    Ok(unsqueeze(values.view().permuted_axes(sorted)).as_standard_layout().into_owned())
}

fn read_traces(path: &Path) -> Result<Array2<f32>> {
    let file = Reader::open(path)?;
    if let Some(short) = (0..file.traces()).find(|&trace| file.samples_in(trace) < file.samples()) {
        bail!(
            "trace {} of {} has {} samples, but a model needs all {} in each",
            short + 1,
            path.display(),
            file.samples_in(short),
            file.samples()
        );
    }
    Ok(file.read_all()?)
}
