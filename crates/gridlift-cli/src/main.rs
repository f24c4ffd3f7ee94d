//! The `gridlift` command. It uses only the public API.

mod explain;
mod inputs;
mod options;
mod run;
mod streams;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use gridlift::{ErrorKind, Real};
use gridlift_cli::{Result, npy, outputs};

use crate::options::{Command, Precision};

fn main() -> ExitCode {
    let command = Command::parse();
    let outcome = match command.options().precision {
        Precision::F32 => execute::<f32>(&command),
        Precision::F64 => execute::<f64>(&command),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    let error = error.downcast().map_or_else(|other| other, |error| with_options_for_help(*error).into());
    // With nowhere to write the message, the exit status still tells.
    let _ = writeln!(std::io::stderr(), "error: {}", error.to_string().trim_start_matches("error: "));
    ExitCode::FAILURE
}

fn execute<T: Real + npyz::AutoSerialize>(command: &Command) -> Result<()> {
    let text = match command {
        Command::Run(options) => return run::run::<T>(options),
        Command::Check(options) => explain::check::<T>(options)?,
        Command::Explain { options, stage } => explain::explain::<T>(options, stage)?,
    };
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// The error with its fix given as an option of this command, and not as a call from Rust.
fn with_options_for_help(error: gridlift::Error) -> gridlift::Error {
    let help = match error.kind() {
        ErrorKind::MissingInput(name) => format!("add `--in {name}=FILE.npy`, or `--in {name}=NUMBER`"),
        ErrorKind::MissingCoordinates(name) => format!("add `--coords {name}=FILE.npy`"),
        ErrorKind::MissingLength(name) => {
            format!("give `--shape`, an input along it, or `--set {name}.len=NUMBER`")
        }
        ErrorKind::MissingDt => "add `--dt NUMBER`".into(),
        _ => return error,
    };
    error.with_help(help)
}
