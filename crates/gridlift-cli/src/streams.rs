//! `--stream`: saved fields that stay in their files while the program runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use gridlift::ir::{FieldKind, Time};
use gridlift::{Extent, Field, Operator, Real, Sizes, Store, Stored, Stream, TimeFunction};
use gridlift_files::Format;

use crate::Result;
use crate::options::{Named, Options, one_of};
use crate::run::NONFINITE_HELP;

#[derive(Args)]
pub struct StreamOptions {
    /// Keeps a saved field in a file, not in memory: written if the program writes it, read otherwise.
    #[arg(long = "stream", value_name = "NAME=FILE.npy")]
    files: Vec<Named<PathBuf>>,
    /// The type in streamed files that are written [default: the precision].
    #[arg(long, requires = "files", value_parser = one_of(Stored::ALL, Stored::name), value_name = "TYPE")]
    stream_type: Option<Stored>,
    /// How many streamed levels are copied while as many are computed [default: 64 MiB of them, 1 to 16].
    #[arg(long, requires = "files", value_name = "LEVELS")]
    in_flight: Option<usize>,
}

impl StreamOptions {
    /// The first field that is streamed.
    pub fn first(&self) -> Option<&str> {
        self.files.first().map(|file| file.name.as_str())
    }

    pub fn includes(&self, name: &str) -> bool {
        self.files.iter().any(|file| file.name == name)
    }

    /// Those of the fields that the program writes.
    pub fn written<T: Real>(&self, operator: &Operator<T>) -> impl Iterator<Item = &Named<PathBuf>> {
        self.files
            .iter()
            .filter(|file| operator.field(&file.name).is_ok_and(|id| operator.equations()[id].written))
    }
}

fn streams<'a, T: Real>(fields: &'a BTreeMap<&str, Field<T>>) -> impl Iterator<Item = (&'a str, &'a Stream)> {
    fields.iter().filter_map(|(name, field)| match field {
        Field::TimeFunction(function) => Some((*name, function.stream().ok()?)),
        _ => None,
    })
}

/// Gives the written files their names, unless one is refused for holding NaN or infinity.
pub fn commit<T: Real>(fields: &BTreeMap<&str, Field<T>>, options: &Options) -> Result<()> {
    let nonfinite = streams(fields).find_map(|(name, stream)| Some((name, stream.first_nonfinite()?)));
    if let Some((name, index)) = nonfinite.filter(|_| !options.allow_nonfinite) {
        return Err(format!(
            "the result `{name}` holds NaN or infinity at index {index}\nhelp: {NONFINITE_HELP}"
        )
        .into());
    }
    Ok(streams(fields).try_for_each(|(_, stream)| stream.commit())?)
}

/// One `--stream`, with no more than a header read.
pub struct Streamed<'a, T: Real> {
    pub name: &'a str,
    /// The file that has its levels when the run starts.
    source: Option<TimeFunction<T>>,
    /// The file that is to have them when it ends.
    target: Option<&'a PathBuf>,
    options: &'a StreamOptions,
}

impl<'a, T: Real> Streamed<'a, T> {
    pub fn open_all(operator: &Operator<T>, options: &'a Options) -> Result<Vec<Self>> {
        options.streams.files.iter().map(|file| Self::open(operator, options, file)).collect()
    }

    fn open(operator: &Operator<T>, options: &'a Options, file: &'a Named<PathBuf>) -> Result<Self> {
        let Named { name, level, value: path } = file;
        let field = &operator.equations()[operator.field(name)?];
        let named =
            |others: &'a [Named<PathBuf>]| others.iter().filter(|other| other.name == *name).collect();
        let [inputs, outputs, streams]: [Vec<_>; 3] =
            [&options.inputs[..], &options.outputs, &options.streams.files].map(named);
        let is_number =
            |input: &Named<PathBuf>| input.value.to_str().is_some_and(|it| it.parse::<f64>().is_ok());
        let refuse = |what: &str| Err(format!("`{name}` {what}").into());
        if field.kind != FieldKind::Dense || !matches!(field.time, Time::Saved { .. }) {
            return refuse("is no `TimeFunction(save)`, so it cannot be streamed; use `--in` or `--out`");
        } else if Format::of(path).is_some_and(|format| format != Format::Npy) {
            return refuse(&format!(
                "is streamed through a .npy file, not `{}`\nhelp: `gridlift convert` goes between that and others",
                path.display()
            ));
        } else if level.is_some() || inputs.iter().any(|input| input.level.is_some()) {
            return refuse("is streamed whole: drop the `@`");
        } else if !outputs.is_empty() {
            return refuse(&format!(
                "is streamed, so its levels are in `{}`: drop its `--out`",
                path.display()
            ));
        } else if streams.len() > 1 || inputs.len() > usize::from(field.written) {
            return refuse("is given twice");
        } else if inputs.iter().copied().any(is_number) {
            return refuse("is streamed, so it starts as zeros or from a file; fill it in the program");
        }
        let source = if field.written { inputs.first().map(|input| &input.value) } else { Some(path) };
        let (source, target) = (source.map(TimeFunction::open).transpose()?, field.written.then_some(path));
        Ok(Self { name, source, target, options: &options.streams })
    }

    /// What its file says about lengths.
    pub fn extent(&self) -> Option<(&'a str, Extent<'_>)> {
        Some((self.name, Extent::Data(self.source.as_ref()?.stream().ok()?.shape())))
    }

    pub fn into_field(self, sizes: &Sizes<'_, T>) -> Result<Field<T>> {
        let mut function = match self.target {
            None => self.source.expect("what is not written is read"),
            Some(path) => {
                let store = self.options.stream_type.into_iter().fold(Store::file(path), Store::stored_as);
                let mut function = sizes.streamed(self.name, store)?;
                if let Some(source) = self.source {
                    let levels = source.stream()?.shape()[0];
                    function.stream_mut()?.lengthen(levels)?;
                    (0..levels as i64)
                        .try_for_each(|index| function.write_level(index, &source.read_level(index)?))?;
                }
                function
            }
        };
        if let Some(levels) = self.options.in_flight {
            function.stream_mut()?.set_in_flight(levels)?;
        }
        Ok(Field::TimeFunction(function))
    }
}
