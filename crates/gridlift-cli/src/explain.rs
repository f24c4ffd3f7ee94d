//! `gridlift check` and `gridlift explain`.

use gridlift::{Backend, Operator, Program, Real, Stage};

use crate::Result;
use crate::inputs::Inputs;
use crate::options::{Named, Options};

/// Finds the mistakes that the text and the headers of the inputs show.
pub fn check<T: Real>(options: &Options) -> Result<String> {
    explain::<T>(options, Stage::Clusters.name())?;
    Ok(format!("`{}` has no mistakes that can be found without running it\n", options.file.display()))
}

/// The operator that a run would make, except that writing its PTX needs no GPU.
pub fn explained<'a, T: Real>(
    program: &Program,
    options: &'a Options,
    stage: Option<&str>,
) -> Result<(Operator<T>, Vec<&'a Named<f64>>)> {
    let backend = if stage == Some(Stage::Ptx.name()) { Backend::Auto } else { options.backend };
    options.operator(program, backend)
}

pub fn explain<T: Real>(options: &Options, stage: &str) -> Result<String> {
    let program = Program::load(&options.file)?;
    let (operator, scalars) = explained::<T>(&program, options, Some(stage))?;
    let Some(stage) = Stage::ALL.into_iter().find(|known| known.name() == stage) else {
        return Ok(if stage == "parse" { program.to_string() } else { operator.equations().to_string() });
    };
    let (grid, inputs) =
        (options.grid(operator.equations().rank()), Inputs::open(&operator, options, &scalars)?);
    let mut text = operator.explain(&grid, &inputs.extents(), stage)?;
    if !matches!(options.ranks[..], [] | [1]) {
        let exchanges = operator.explain_exchanges(&grid, &inputs.extents(), &options.ranks)?;
        text.extend((stage == Stage::Summary).then_some(exchanges));
    }
    Ok(text)
}
