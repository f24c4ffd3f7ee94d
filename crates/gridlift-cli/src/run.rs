//! `gridlift run`, and the parts of it that `gridlift gradient` shares.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::time::Instant;

use gridlift::ir::{Direction, FieldKind, Time};
use gridlift::ndarray::aview0;
use gridlift::{Args, Communicator, Field, Operator, Program, Real, Report, Sizes};
use gridlift_files::Outputs;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use crate::inputs::Inputs;
use crate::options::{Named, Options};
use crate::{Result, ranks, results, streams};

pub const NONFINITE_HELP: &str =
    "the scheme may be unstable, so try a smaller `--dt`; or add `--allow-nonfinite` if this is meant";

pub type Fields<'a, T> = BTreeMap<&'a str, Field<T>>;

pub fn run<T: Real>(options: &Options, ranks: &Communicator) -> Result<()> {
    let job = Job::<T>::new(options, ranks)?;
    job.check_paths([])?;
    let (sizes, mut fields) = job.load(Sizes::blocks)?;
    let mut run = job.operator.start(&sizes.grid(), job.steps.clone(), job.args(&mut fields))?;
    let steps = job.steps.end.abs_diff(job.steps.start);
    let bar = if ranks.rank() == 0 { ProgressBar::new(steps) } else { ProgressBar::hidden() };
    bar.set_style(ProgressStyle::with_template("{wide_bar} step {pos} of {len}, {eta} left")?);
    let stepped = run.advance_with(u64::MAX, job.args(&mut fields), |done| {
        if !bar.is_hidden() {
            bar.set_position(done);
        }
        ControlFlow::Continue(())
    });
    bar.finish_and_clear();
    stepped?;
    let report = run.finish(job.args(&mut fields))?.report;
    job.finish((&sizes, &fields), Outputs::default(), report, json!({}))
}

/// A checked program, and what it is to run on.
pub struct Job<'a, T: Real> {
    pub options: &'a Options,
    pub operator: Operator<T>,
    pub ranks: &'a Communicator,
    pub steps: Range<i64>,
    scalars: Vec<&'a Named<f64>>,
    parse_seconds: f64,
}

impl<'a, T: Real> Job<'a, T> {
    pub fn new(options: &'a Options, ranks: &'a Communicator) -> Result<Self> {
        let clock = Instant::now();
        let program = Program::load(&options.file)?;
        let parse_seconds = clock.elapsed().as_secs_f64();
        let (operator, scalars) = options.operator(&program, options.backend)?;
        let steps = match &options.steps {
            None if operator.equations().time_loop.is_some() => {
                return Err("the program has a time loop; add `--steps FIRST..END`".into());
            }
            steps => steps.clone().unwrap_or(0..0),
        };
        if let Some(name) = options.streams.first().filter(|_| ranks.size() > 1) {
            return Err(format!(
                "`--stream {name}` cannot be distributed over ranks\nhelp: use `--in` or `--out`, for which each rank holds its own part"
            )
            .into());
        }
        let job = Self { options, operator, ranks, steps, scalars, parse_seconds };
        options.outputs.iter().try_for_each(|output| job.check_result(output, Moment::End))?;
        Ok(job)
    }

    /// Refuses files that could not be written, with `more` among them, before a run is spent on them.
    pub fn check_paths(&self, more: impl IntoIterator<Item = &'a Named<PathBuf>>) -> Result<()> {
        let Options { outputs, streams, report, .. } = self.options;
        if self.ranks.rank() > 0 {
            return Ok(());
        }
        let mut results: Vec<&Named<_>> = more.into_iter().collect();
        results.extend(outputs.iter().chain(streams.written(&self.operator)));
        Ok(Outputs::check(results.into_iter().map(|output| &output.value).chain(report))?)
    }

    /// This rank's fields, and their sizes. Unless the options do, `choose` gives the blocks for a number of ranks.
    pub fn load<'s>(
        &'s self,
        choose: impl FnOnce(&Sizes<'s, T>, usize) -> gridlift::Result<Vec<usize>>,
    ) -> Result<(Sizes<'s, T>, Fields<'a, T>)> {
        let Self { options, operator, ranks, .. } = self;
        let inputs = Inputs::open(operator, options, &self.scalars)?;
        let mut sizes = operator.sizes(&options.grid(operator.equations().rank()), &inputs.extents())?;
        let asked = options.ranks.iter().fold(1usize, |all, &count| all.saturating_mul(count));
        if !options.ranks.is_empty() && asked != ranks.size() {
            let started = ranks.size();
            return Err(format!(
                "`--ranks` asks for {asked}, but {started} started\nhelp: run `mpirun -n {asked} gridlift ..`"
            )
            .into());
        } else if ranks.size() > 1 {
            let blocks =
                if options.ranks.len() > 1 { options.ranks.clone() } else { choose(&sizes, ranks.size())? };
            sizes = sizes.with_blocks(ranks, &blocks)?;
        }
        let fields =
            inputs.load(operator, &sizes, options.outputs.iter().map(|output| output.name.as_str()))?;
        Ok((sizes, fields))
    }

    pub fn args<'f>(&self, fields: &'f mut Fields<'_, T>) -> Args<'f, T> {
        let args = self.options.dt.into_iter().fold(Args::new(), Args::dt);
        fields.iter_mut().fold(args, |args, (name, field)| args.bind(name, field))
    }

    /// Drafts the file that `output` names, from `field`.
    pub fn save(
        &self,
        sizes: &Sizes<'_, T>,
        field: &Field<T>,
        output: &Named<PathBuf>,
        outputs: &mut Outputs,
    ) -> Result<()> {
        let part = sizes.part(&output.name)?;
        let array = match (field, output.level) {
            (Field::Scalar(value), _) => {
                return results::save(self, (aview0(value).into_dyn(), &part), output, outputs);
            }
            (Field::Function(function), _) => function.view(),
            (Field::TimeFunction(function), None) => function.view(),
            (Field::TimeFunction(function), Some(level)) => function.level(level)?,
            (Field::Sparse(points), _) => points.view().into_dyn(),
            (Field::Index(_), _) => unreachable!("refused before the run"),
        };
        results::save(self, (array, &part), output, outputs)
    }

    /// Adds the results and the report, with the entries of `json`, to `outputs`, and gives them all their names.
    pub fn finish(
        &self,
        (sizes, fields): (&Sizes<'_, T>, &Fields<'_, T>),
        mut outputs: Outputs,
        report: Report,
        mut json: Value,
    ) -> Result<()> {
        for output in &self.options.outputs {
            let never_given =
                || format!("`{0}` is only read, and was not given: add `--in {0}=FILE.npy`", output.name);
            self.save(
                sizes,
                fields.get(output.name.as_str()).ok_or_else(never_given)?,
                output,
                &mut outputs,
            )?;
        }
        // No rank gets past this until all have written their parts.
        let report = ranks::total(self.ranks, report)?;
        if let Some(path) = self.options.report.as_ref().filter(|_| self.ranks.rank() == 0) {
            json["ranks"] = json!(self.ranks.size());
            json["backend"] = json!(report.backend.name());
            json["compile_seconds"] = json!(self.parse_seconds + report.compile_seconds);
            json["run_seconds"] = json!(report.run_seconds);
            json["field_bytes"] = json!(report.field_bytes);
            outputs.add(path, |file| Ok(serde_json::to_writer_pretty(file, &json)?))?;
        }
        streams::commit(fields, self.options)?;
        Ok(outputs.commit()?)
    }

    /// Refuses an output that its field does not hold at that `moment`, or that its file cannot.
    pub fn check_result(&self, output: &Named<PathBuf>, moment: Moment) -> Result<()> {
        let (equations, name) = (self.operator.equations(), &output.name);
        let (field, direction) = (&equations[self.operator.field(name)?], equations.direction());
        match (field.kind, field.time, output.level) {
            (FieldKind::Table, ..) if moment == Moment::End => {
                return Err(format!("`{name}` is an Index, which a run never changes").into());
            }
            (_, _, None) | (FieldKind::Dense, Time::Saved { .. }, _) => {}
            (_, Time::Circular { depth }, Some(level)) => {
                let newest = self.step_at(moment);
                let oldest = newest.saturating_sub(direction.sign() * depth as i64);
                if !(oldest.min(newest)..=oldest.max(newest)).contains(&level) {
                    let verb = if moment == Moment::End { "ends" } else { "starts" };
                    return Err(format!("`{name}` {verb} with levels {oldest} to {newest}, not {level}; declare it with `save` to keep all").into());
                }
            }
            _ => {
                return Err(
                    format!("`{name}` is no TimeFunction, so it is written whole: drop the `@`").into()
                );
            }
        }
        results::check(&self.operator, output, self.ranks)
    }

    /// The value of `t` before the time loop, or after it.
    pub fn step_at(&self, moment: Moment) -> i64 {
        let (equations, Range { start, end }) = (self.operator.equations(), &self.steps);
        match (equations.direction(), moment) {
            (Direction::Up, Moment::End) if equations.time_loop.is_some() => *end,
            (Direction::Up, _) => *start,
            (Direction::Down, Moment::Start) => end.saturating_sub(1),
            (Direction::Down, Moment::End) => start.saturating_sub(1),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    Start,
    End,
}
