//! `gridlift check` and `gridlift explain`.

use gridlift::{Backend, Operator, Program, Real, Stage};

use crate::Result;
use crate::inputs::Inputs;
use crate::options::Options;

/// Finds the mistakes that the text and the headers of the inputs show.
pub fn check<T: Real>(options: &Options) -> Result<String> {
    explain::<T>(options, Stage::Clusters.name())?;
    Ok(format!("`{}` has no mistakes that can be found without running it\n", options.file.display()))
}

pub fn explain<T: Real>(options: &Options, stage: &str) -> Result<String> {
    let program = Program::load(&options.file)?;
    let (settings, scalars) = options.for_operator(&program)?;
    // Writing PTX needs no GPU.
    let settings = if stage == Stage::Ptx.name() { settings.backend(Backend::Auto) } else { settings };
    let operator = Operator::<T>::new(&program, settings)?;
    let Some(stage) = Stage::ALL.into_iter().find(|known| known.name() == stage) else {
        return Ok(if stage == "parse" { program.to_string() } else { operator.equations().to_string() });
    };
    let (grid, inputs) =
        (options.grid(operator.equations().rank()), Inputs::open(&operator, options, &scalars)?);
    Ok(operator.explain(&grid, &inputs.extents(), stage)?)
}
