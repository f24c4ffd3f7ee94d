//! The options of the commands that take a program.

use std::ops::Range;
use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use gridlift::{Backend, Grid, Operator, Pass, Program, Real, Schedule};

use crate::streams::StreamOptions;

/// What the name of a change in a field ends with, in forward mode.
const TANGENT: &str = ".tangent";

#[derive(Args)]
pub struct Options {
    /// The .stencil file.
    pub file: PathBuf,
    /// The grid's nodes along each axis, if the inputs do not give them. One number serves all axes.
    #[arg(long, value_delimiter = ',', value_name = "N,..")]
    pub shape: Vec<usize>,
    /// The distance between nodes.
    #[arg(long, value_delimiter = ',', default_value = "1", allow_hyphen_values = true, value_name = "H,..")]
    pub spacing: Vec<f64>,
    /// The position of the first node.
    #[arg(long, value_delimiter = ',', default_value = "0", allow_hyphen_values = true, value_name = "X,..")]
    pub origin: Vec<f64>,
    /// The time step.
    #[arg(long, allow_hyphen_values = true)]
    pub dt: Option<f64>,
    /// The half-open range of steps.
    #[arg(long, value_parser = steps, allow_hyphen_values = true, value_name = "FIRST..END")]
    pub steps: Option<Range<i64>>,
    /// Sets a Scalar, a const, or an axis's length as `k.len`.
    #[arg(long, value_name = "NAME=NUMBER")]
    pub set: Vec<Named<f64>>,
    /// Data in storage order, or a number to fill it with. `NAME@LEVEL` sets one time level.
    #[arg(long = "in", value_name = "NAME=FILE.npy")]
    pub inputs: Vec<Named<PathBuf>>,
    /// The coordinates of points: points × grid axes.
    #[arg(long, value_name = "NAME=FILE.npy")]
    pub coords: Vec<Named<PathBuf>>,
    /// A result to write, as .npy or as ParaView's .vti. `NAME@LEVEL` writes one time level.
    #[arg(long = "out", value_name = "NAME=FILE.npy")]
    pub outputs: Vec<Named<PathBuf>>,
    #[command(flatten)]
    pub streams: StreamOptions,
    /// The type of the fields' entries.
    #[arg(long, default_value = "f32")]
    pub precision: Precision,
    /// What runs the program.
    #[arg(long, default_value = "auto", value_parser = one_of(Backend::ALL, Backend::name))]
    pub backend: Backend,
    /// How many threads to use [default: all]. Results do not depend on it.
    #[arg(long)]
    pub threads: Option<usize>,
    /// The MPI ranks along each axis, or their number [default: all, in the best blocks]. 1 runs alone.
    #[arg(long, value_delimiter = ',', value_name = "N,..", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    pub ranks: Vec<usize>,
    /// Where to write what the run cost.
    #[arg(long, value_name = "FILE.json")]
    pub report: Option<PathBuf>,
    /// Lets results hold NaN or infinity.
    #[arg(long)]
    pub allow_nonfinite: bool,
    /// Optimisations to skip.
    #[arg(long, value_delimiter = ',', value_parser = passes(), value_name = "PASS,..")]
    pub disable: Vec<String>,
    /// The shape of time tiles, which otherwise tune themselves. Results do not depend on it.
    #[arg(long, value_parser = schedule, value_name = "STEPS,FRONT,WIDTH")]
    pub schedule: Option<Schedule>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Precision {
    F32,
    F64,
}

/// `NAME=VALUE`, or `NAME@LEVEL=VALUE`.
#[derive(Clone)]
pub struct Named<V> {
    pub name: String,
    pub level: Option<i64>,
    pub value: V,
}

impl<V: FromStr<Err: std::fmt::Display>> FromStr for Named<V> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (target, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
        let (name, level) =
            target.split_once('@').map_or((target, None), |(name, level)| (name, Some(level)));
        let level = level
            .map(|level| level.parse().map_err(|_| format!("the level `{level}` is not a whole number")));
        Ok(Self {
            name: name.into(),
            level: level.transpose()?,
            value: value.parse().map_err(|error| format!("`{value}`: {error}"))?,
        })
    }
}

fn steps(text: &str) -> Result<Range<i64>, &'static str> {
    let range = text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    range.ok_or("write a range of whole numbers, such as 0..200")
}

fn schedule(text: &str) -> Result<Schedule, &'static str> {
    match text.split(',').map(str::parse::<usize>).collect::<Result<Vec<_>, _>>().as_deref() {
        Ok(&[steps, front, width]) if steps.min(front).min(width) > 0 => Ok(Schedule { steps, front, width }),
        _ => Err("write three whole numbers above zero, such as 8,4,32"),
    }
}

/// Takes the `name` of one of `all`.
pub fn one_of<V: Copy + Send + Sync + 'static, const N: usize>(
    all: [V; N],
    name: fn(V) -> &'static str,
) -> impl TypedValueParser<Value = V> {
    let named = move |given: String| all.into_iter().find(|&it| name(it) == given).expect("a possible value");
    PossibleValuesParser::new(all.map(name)).map(named)
}

fn passes() -> PossibleValuesParser {
    PossibleValuesParser::new(Pass::ALL.map(Pass::name).into_iter().chain(["all"]))
}

impl Options {
    /// The grid, for a program whose grid has `rank` axes.
    pub fn grid(&self, rank: usize) -> Grid {
        let shape = if let [all] = self.shape[..] { vec![all; rank] } else { self.shape.clone() };
        Grid::new(shape).with_spacing(&self.spacing[..]).with_origin(&self.origin[..])
    }

    /// The operator, in forward mode if any `NAME.tangent` is given; and the settings of its `Scalar`s.
    pub fn operator<T: Real>(
        &self,
        program: &Program,
        backend: Backend,
    ) -> crate::Result<(Operator<T>, Vec<&Named<f64>>)> {
        let (settings, scalars) = self.settings(program)?;
        let operator = Operator::new(program, settings.backend(backend))?;
        let given = self.inputs.iter().map(|it| &it.name).chain(scalars.iter().map(|it| &it.name));
        let changed: Vec<_> = given.filter_map(|name| name.strip_suffix(TANGENT)).collect();
        if changed.is_empty()
            && let Some(Named { name, .. }) = self.outputs.iter().find(|it| it.name.ends_with(TANGENT))
        {
            return Err(
                format!("`{name}` needs a change in some input: add `--in NAME.tangent=FILE.npy`").into()
            );
        }
        Ok((if changed.is_empty() { operator } else { operator.tangent(changed)? }, scalars))
    }

    /// How to build the operator, and the settings that are left: those of `Scalar`s.
    fn settings(&self, program: &Program) -> crate::Result<(gridlift::Options, Vec<&Named<f64>>)> {
        let mut options = gridlift::Options::new();
        let mut scalars = Vec::new();
        for setting @ Named { name, level, value } in &self.set {
            if level.is_some() {
                return Err(format!(
                    "`--set {name}` takes no level; fill one with `--in {name}@LEVEL=NUMBER`"
                )
                .into());
            } else if let Some(axis) = name.strip_suffix(".len") {
                if value.fract() != 0.0 || *value < 0.0 {
                    return Err(format!("`{name}` must be a whole number, 0 or more, not {value}").into());
                }
                options = options.length(axis, *value as usize);
            } else if program.consts().iter().any(|(constant, _)| constant == name) {
                options = options.constant(name, *value);
            } else {
                scalars.push(setting);
            }
        }
        let is_disabled = |pass: &Pass| self.disable.iter().any(|name| name == pass.name() || name == "all");
        options = Pass::ALL.into_iter().filter(is_disabled).fold(options, gridlift::Options::disable);
        options = self.threads.into_iter().fold(options, gridlift::Options::threads);
        options = self.schedule.into_iter().fold(options, gridlift::Options::schedule);
        let watched = self.outputs.iter().filter(|_| !self.allow_nonfinite);
        Ok((options.watch(watched.map(|output| output.name.trim_end_matches(TANGENT))), scalars))
    }
}
