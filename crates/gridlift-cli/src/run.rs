//! `gridlift run`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use gridlift::ir::{Direction, Equations, FieldKind, Time};
use gridlift::ndarray::{ArrayViewD, Dimension, aview0};
use gridlift::{Args, Field, Operator, Program, Real};
use gridlift_files::Outputs;
use indicatif::{ProgressBar, ProgressStyle};

use crate::inputs::Inputs;
use crate::options::{Named, Options};
use crate::{Result, results, streams};

pub const NONFINITE_HELP: &str =
    "the scheme may be unstable, so try a smaller `--dt`; or add `--allow-nonfinite` if this is meant";

pub fn run<T: Real>(options: &Options) -> Result<()> {
    let clock = Instant::now();
    let program = Program::load(&options.file)?;
    let parse_seconds = clock.elapsed().as_secs_f64();
    let (settings, scalars) = options.for_operator(&program)?;
    let operator = Operator::<T>::new(&program, settings)?;
    let steps = match &options.steps {
        None if operator.equations().time_loop.is_some() => {
            return Err("the program has a time loop; add `--steps FIRST..END`".into());
        }
        steps => steps.clone().unwrap_or(0..0),
    };
    options.outputs.iter().try_for_each(|output| check_level(&operator, output, &steps))?;
    options.outputs.iter().try_for_each(|output| results::check(&operator, output))?;
    let results = options.outputs.iter().chain(options.streams.written(&operator));
    Outputs::check(results.map(|output| &output.value).chain(&options.report))?;

    let grid = options.grid(operator.equations().rank());
    let inputs = Inputs::open(&operator, options, &scalars)?;
    let sizes = operator.sizes(&grid, &inputs.extents())?;
    let mut fields =
        inputs.load(&operator, &sizes, options.outputs.iter().map(|output| output.name.as_str()))?;

    let mut run = operator.start(&grid, steps.clone(), args(&mut fields, options))?;
    let bar = ProgressBar::new(steps.end.abs_diff(steps.start));
    bar.set_style(ProgressStyle::with_template("{wide_bar} step {pos} of {len}, {eta} left")?);
    let stepped = run.advance_with(u64::MAX, args(&mut fields, options), |done| {
        if !bar.is_hidden() {
            bar.set_position(done);
        }
        ControlFlow::Continue(())
    });
    bar.finish_and_clear();
    stepped?;
    let report = run.finish(args(&mut fields, options))?.report;

    let (mut outputs, equations) = (Outputs::default(), operator.equations());
    for output in &options.outputs {
        match (&fields[output.name.as_str()], output.level) {
            (Field::Scalar(value), _) => {
                save(aview0(value).into_dyn(), equations, output, options, &mut outputs)
            }
            (Field::Function(function), _) => save(function.view(), equations, output, options, &mut outputs),
            (Field::TimeFunction(function), None) => {
                save(function.view(), equations, output, options, &mut outputs)
            }
            (Field::TimeFunction(function), Some(level)) => {
                save(function.level(level)?, equations, output, options, &mut outputs)
            }
            (Field::Sparse(points), _) => {
                save(points.view().into_dyn(), equations, output, options, &mut outputs)
            }
            (Field::Index(_), _) => unreachable!("refused before the run"),
        }?;
    }
    if let Some(path) = &options.report {
        let json = serde_json::json!({
            "backend": report.backend.name(),
            "compile_seconds": parse_seconds + report.compile_seconds,
            "run_seconds": report.run_seconds,
            "field_bytes": report.field_bytes,
        });
        outputs.add(path, |file| Ok(serde_json::to_writer_pretty(file, &json)?))?;
    }
    streams::commit(&fields, options)?;
    Ok(outputs.commit()?)
}

fn args<'a, T: Real>(fields: &'a mut BTreeMap<&str, Field<T>>, options: &Options) -> Args<'a, T> {
    let args = options.dt.into_iter().fold(Args::new(), Args::dt);
    fields.iter_mut().fold(args, |args, (name, field)| args.bind(name, field))
}

/// Refuses an output that the run will not end with.
fn check_level<T: Real>(
    operator: &Operator<T>,
    output: &Named<PathBuf>,
    steps: &std::ops::Range<i64>,
) -> Result<()> {
    let (equations, name) = (operator.equations(), &output.name);
    let field = &equations[operator.field(name)?];
    let (direction, has_loop) = (equations.direction(), equations.time_loop.is_some());
    let newest = if !has_loop {
        steps.start
    } else if direction == Direction::Up {
        steps.end
    } else {
        steps.start.saturating_sub(1)
    };
    match (field.kind, field.time, output.level) {
        (FieldKind::Table, ..) => Err(format!("`{name}` is an Index, which a run never changes").into()),
        (_, _, None) | (FieldKind::Dense, Time::Saved { .. }, _) => Ok(()),
        (_, Time::Circular { depth }, Some(level)) => {
            let oldest = newest.saturating_sub(direction.sign() * depth as i64);
            match (oldest.min(newest)..=oldest.max(newest)).contains(&level) {
                true => Ok(()),
                false => Err(format!("`{name}` ends with levels {oldest} to {newest}, not {level}; declare it with `save` to keep all").into()),
            }
        }
        _ => Err(format!("`{name}` is no TimeFunction, so it is written whole: drop the `@`").into()),
    }
}

fn save<V: Real>(
    array: ArrayViewD<'_, V>,
    equations: &Equations,
    output: &Named<PathBuf>,
    options: &Options,
    outputs: &mut Outputs,
) -> Result<()> {
    if !options.allow_nonfinite && !array.fold(true, |finite, entry| finite & entry.is_finite()) {
        let (at, entry) = array.indexed_iter().find(|(_, entry)| !entry.is_finite()).expect("one is not");
        return Err(format!(
            "the result `{}` holds {entry} at {:?}\nhelp: {NONFINITE_HELP}",
            output.name,
            at.slice()
        )
        .into());
    }
    Ok(outputs.add(&output.value, |file| results::write(array, equations, output, options, file))?)
}
