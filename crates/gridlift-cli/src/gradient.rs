//! `gridlift gradient`, and `gridlift explain` for a derivative.

use std::path::PathBuf;

use gridlift::ir::{FieldKind, Time};
use gridlift::{
    Args, Communicator, Derivative, Field, Function, Program, Real, Sizes, SparseTimeFunction, Stage,
    Strategy, TimeFunction,
};
use gridlift_files::Outputs;
use gridlift_files::npy::Npy;
use serde_json::json;

use crate::Result;
use crate::inputs::Inputs;
use crate::options::{Named, Options};
use crate::run::{Job, Moment};

#[derive(clap::Args)]
pub struct Arguments {
    /// The Scalar result to differentiate.
    #[arg(long, value_name = "SCALAR", required_unless_present = "adjoint")]
    of: Option<String>,
    /// An input, and where to write the gradient with respect to it. `NAME@LEVEL` is one starting level.
    #[arg(long, value_name = "NAME=OUT.npy", required = true)]
    wrt: Vec<Named<PathBuf>>,
    /// A result, and the gradient of your misfit with respect to it: instead of `--of`, or added to it.
    #[arg(long, value_name = "NAME=FILE.npy")]
    adjoint: Vec<Named<PathBuf>>,
    /// The most memory for stored forward values, such as 500M or 4G [default: half of what is free].
    #[arg(long, value_parser = gridlift_files::parse_bytes, value_name = "BYTES")]
    memory: Option<usize>,
    /// Where stored values may go as temporary files, if that is faster than recomputing them.
    #[arg(long, value_name = "DIRECTORY")]
    spill: Option<PathBuf>,
}

/// Which derivative `explain` shows instead of the program.
#[derive(clap::Args)]
pub struct Explained {
    /// Shows the adjoint: the gradient of this result.
    #[arg(long, value_name = "NAME", requires = "wrt")]
    of: Vec<String>,
    /// Differentiates with respect to this input. Without `--of`, in forward mode.
    #[arg(long, value_name = "NAME")]
    pub wrt: Vec<String>,
}

pub fn gradient<T: Real>(options: &Options, arguments: &Arguments, ranks: &Communicator) -> Result<()> {
    let Arguments { of, wrt, adjoint, memory, spill } = arguments;
    let job = Job::<T>::new(options, ranks)?;
    if let Some(name) = of
        && job.operator.equations()[job.operator.field(name)?].kind != FieldKind::Scalar
    {
        return Err(format!(
            "`--of` takes a Scalar, and `{name}` is none\n\
             help: assign a `sum` of it to a Scalar, or give your misfit's gradient with `--adjoint {name}=FILE.npy`"
        )
        .into());
    }
    let results = of.iter().chain(adjoint.iter().map(|it| &it.name));
    let request = Derivative::of(results.map(String::as_str)).wrt(wrt.iter().map(|it| it.name.as_str()));
    let request =
        spill.iter().fold(memory.iter().copied().fold(request, Derivative::memory), Derivative::spill_to);
    let gradient = job.operator.gradient(request)?;
    wrt.iter().try_for_each(|output| job.check_result(output, Moment::Start))?;
    job.check_paths(wrt)?;

    let (sizes, mut fields) = job.load(|sizes, ranks| gradient.blocks(sizes, ranks))?;
    let mut seeds = adjoint
        .iter()
        .map(|it| Ok((it.name.as_str(), seed(&job, &sizes, it)?)))
        .collect::<Result<Vec<_>>>()?;
    let seeds = seeds.iter_mut().fold(Args::new(), |args, (name, seed)| args.bind(name, seed));
    let tape = gradient.forward(&sizes.grid(), job.steps.clone(), job.args(&mut fields))?;
    let mut derivatives = tape.backward(job.args(&mut fields), seeds)?;

    let mut outputs = Outputs::default();
    for name in wrt.iter().map(|output| &output.name) {
        let Some(mut field) = derivatives.take(name) else { continue };
        if let Field::TimeFunction(levels) = &mut field {
            leave_out_given_levels(levels, name, options)?;
        }
        wrt.iter()
            .filter(|it| it.name == *name)
            .try_for_each(|output| job.save(&sizes, &field, output, &mut outputs))?;
    }
    let report = derivatives.report;
    let (strategy, states, block) = match report.strategy {
        Strategy::Checkpointed { states, block } => ("checkpointed", states, block),
        Strategy::Streamed => ("streamed", 0, 0),
        _ => ("stored", 0, 0),
    };
    let json = json!({
        "value": of.as_ref().map(|name| derivatives.value(name)).transpose()?,
        "strategy": strategy,
        "checkpoints": states,
        "block_steps": block,
        "state_bytes": report.state_bytes,
        "tape_bytes": report.tape_bytes,
        "stored_bytes": report.stored_bytes,
        "recomputed_steps": report.recomputed_steps,
    });
    job.finish((&sizes, &fields), outputs, report.total, json)
}

/// `--in u=` does not set a level that `--in u@LEVEL=` sets, so its gradient leaves that level out.
fn leave_out_given_levels<T: Real>(
    gradient: &mut TimeFunction<T>,
    name: &str,
    options: &Options,
) -> Result<()> {
    for level in options.inputs.iter().filter(|input| input.name == name).filter_map(|input| input.level) {
        let own = gradient.read_level(level)?;
        gradient.view_mut().zip_mut_with(&own, |sum, &part| *sum = *sum - part);
    }
    Ok(())
}

/// The adjoint in a file, as the kind of field that its result takes.
fn seed<T: Real>(job: &Job<'_, T>, sizes: &Sizes<'_, T>, given: &Named<PathBuf>) -> Result<Field<T>> {
    let (name, path) = (&given.name, given.value.display());
    let (field, mut file) = (&job.operator.equations()[job.operator.field(name)?], Npy::open(&given.value)?);
    let (shape, part) = (file.shape.clone(), sizes.part(name)?);
    let wrong =
        |what: &str| format!("the adjoint of `{name}` must be {what}, but `{path}` has shape {shape:?}");
    let values = match shape.strip_suffix(&part.whole[..]) {
        Some(levels) => {
            file.read_part(&levels.iter().map(|&len| 0..len).chain(part.ranges).collect::<Vec<_>>())?
        }
        // The gradient has its own message, but could take a smaller array for this rank's part.
        None if job.ranks.size() == 1 => file.read()?,
        None => return Err(wrong(&format!("of shape {:?}, after any levels", part.whole)).into()),
    };
    Ok(match (field.kind, field.time) {
        _ if given.level.is_some() => {
            return Err(format!("the adjoint of `{name}` is given whole: drop the `@`").into());
        }
        (FieldKind::Scalar, _) if values.len() == 1 => Field::Scalar(values.sum()),
        (FieldKind::Scalar, _) => return Err(wrong("one number").into()),
        (FieldKind::Sparse(_), _) => {
            let rows = values.mapv(T::nearest).into_dimensionality().map_err(|_| wrong("steps × points"))?;
            Field::Sparse(SparseTimeFunction::from_array(&rows)?)
        }
        (_, Time::Saved { .. }) => Field::TimeFunction(TimeFunction::from_levels(&values.mapv(T::nearest))?),
        _ => Field::Function(Function::from_array(&values.mapv(T::nearest))?),
    })
}

/// The derived programs at one `stage`, or as source.
pub fn explain<T: Real>(options: &Options, explained: &Explained, stage: Option<&str>) -> Result<String> {
    if !matches!(options.ranks[..], [] | [1]) {
        return Err(
            "`explain` cannot show a derivative's exchanges\nhelp: leave out `--ranks`, or `--wrt`".into()
        );
    }
    let (operator, scalars) = crate::explain::explained::<T>(&Program::load(&options.file)?, options, stage)?;
    // The options of `gradient` serve as they are, with their files.
    let wrt = explained.wrt.iter().map(|name| name.split(['=', '@']).next().unwrap_or(name));
    let stage = Stage::ALL.into_iter().find(|known| Some(known.name()) == stage);
    let (grid, inputs) =
        (options.grid(operator.equations().rank()), Inputs::open(&operator, options, &scalars)?);
    if !explained.of.is_empty() {
        let request = Derivative::of(explained.of.iter().map(String::as_str)).wrt(wrt);
        return Ok(operator.gradient(request)?.explain(&grid, &inputs.extents(), stage)?);
    }
    let tangent = operator.tangent(wrt)?;
    Ok(stage.map_or_else(
        || Ok(tangent.equations().to_string()),
        |stage| tangent.explain(&grid, &inputs.extents(), stage),
    )?)
}
