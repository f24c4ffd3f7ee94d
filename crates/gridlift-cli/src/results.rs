//! Writes a result of a run in the format that its file's name asks for.

use std::io::{self, Write};
use std::path::PathBuf;

use gridlift::ir::{Equations, Field, Time};
use gridlift::ndarray::ArrayViewD;
use gridlift::{Operator, Real};
use gridlift_files::{Format, npy, vti};

use crate::Result;
use crate::options::{Named, Options};

/// Whether the result has an axis of time levels before the field's own.
fn has_levels(field: &Field, output: &Named<PathBuf>) -> bool {
    matches!(field.time, Time::Saved { .. }) && output.level.is_none()
}

/// Refuses a format that cannot hold the result, before a run is spent on it.
pub fn check<T: Real>(operator: &Operator<T>, output: &Named<PathBuf>) -> Result<()> {
    let (name, field) = (&output.name, &operator.equations()[operator.field(&output.name)?]);
    let axes = field.axes.len() + usize::from(has_levels(field, output));
    match Format::of(&output.value) {
        Some(Format::Vti) if axes > 3 => Err(format!(
            "`{name}` has {axes} axes, but a .vti file has at most three\n\
             help: write a .npy file, or one level of a saved field with `--out {name}@LEVEL=FILE.vti`"
        )
        .into()),
        None | Some(Format::Npy | Format::Vti) => Ok(()),
        Some(_) => Err(format!(
            "a run writes .npy or .vti files, not `{}`\n\
             help: `gridlift convert` and `gridlift plot` make the others from a .npy file",
            output.value.display()
        )
        .into()),
    }
}

/// Writes `array`, which is the result that `output` names.
pub fn write<V: Real>(
    array: ArrayViewD<'_, V>,
    equations: &Equations,
    output: &Named<PathBuf>,
    options: &Options,
    to: impl Write,
) -> io::Result<()> {
    let field = equations.fields.iter().find(|field| field.name == output.name);
    let Some(field) = field.filter(|_| Format::of(&output.value) == Some(Format::Vti)) else {
        return npy::write(array, to);
    };
    let grid = options.grid(equations.rank());
    let place = |axis: &gridlift::ir::FieldAxis| match axis.axis.0 {
        index if index >= equations.rank() => (1.0, 0.0),
        index => {
            let spacing = grid.spacing(index);
            (spacing, grid.origin(index) + if axis.staggered { spacing / 2.0 } else { 0.0 })
        }
    };
    let (spacing, origin): (Vec<_>, Vec<_>) = field.axes.iter().map(place).unzip();
    // With the levels last, the grid's axes stay x and y.
    let mut order: Vec<_> = (0..array.ndim()).collect();
    order.rotate_left(array.ndim().saturating_sub(field.axes.len()));
    vti::write(&output.name, array.permuted_axes(order), &spacing, &origin, to)
}
