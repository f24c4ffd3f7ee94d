//! Writes a result of a run in the format that its file's name asks for.

use std::io::{self, Write};
use std::path::PathBuf;

use gridlift::ir::{Equations, Field, Time};
use gridlift::ndarray::{ArrayViewD, Dimension};
use gridlift::{Communicator, Operator, Part, Real};
use gridlift_files::{Format, Outputs, npy, vti};

use crate::options::{Named, Options};
use crate::run::{Job, NONFINITE_HELP};
use crate::{Result, ranks};

/// Whether the result has an axis of time levels before the field's own.
fn has_levels(field: &Field, output: &Named<PathBuf>) -> bool {
    matches!(field.time, Time::Saved { .. }) && output.level.is_none()
}

/// Refuses a format that cannot hold the result, before a run is spent on it.
pub fn check<T: Real>(operator: &Operator<T>, output: &Named<PathBuf>, ranks: &Communicator) -> Result<()> {
    let (name, field) = (&output.name, &operator.equations()[operator.field(&output.name)?]);
    let axes = field.axes.len() + usize::from(has_levels(field, output));
    match Format::of(&output.value) {
        Some(Format::Vti) if ranks.size() > 1 => Err(format!(
            "`{}` cannot be distributed over ranks\nhelp: write a .npy file, and `gridlift convert` that",
            output.value.display()
        )
        .into()),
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

/// Drafts the file that `output` names, of which this rank has one `part`.
pub fn save<T: Real, V: Real>(
    job: &Job<'_, T>,
    (array, part): (ArrayViewD<'_, V>, &Part),
    output: &Named<PathBuf>,
    outputs: &mut Outputs,
) -> Result<()> {
    if !job.options.allow_nonfinite && !array.fold(true, |finite, entry| finite & entry.is_finite()) {
        let (at, entry) = array.indexed_iter().find(|(_, entry)| !entry.is_finite()).expect("one is not");
        let (_, corner) = ranks::place(part, array.shape());
        let at: Vec<_> = at.slice().iter().zip(corner).map(|(at, corner)| at + corner).collect();
        return Err(
            format!("the result `{}` holds {entry} at {at:?}\nhelp: {NONFINITE_HELP}", output.name).into()
        );
    }
    if job.ranks.size() > 1 {
        return ranks::write(job.ranks, (array, part), &output.value, outputs);
    }
    Ok(outputs
        .add(&output.value, |file| write(array, job.operator.equations(), output, job.options, file))?)
}

fn write<V: Real>(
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
