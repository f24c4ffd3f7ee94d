//! The `gridlift` command. It uses only the public API.

mod commands;
mod convert;
mod data;
mod explain;
mod gradient;
mod info;
mod inputs;
mod options;
mod plot;
mod ranks;
mod results;
mod run;
mod seismic;
mod slice;
mod streams;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use gridlift::{Communicator, ErrorKind};

use crate::commands::Command;
use crate::options::Precision;

/// Any failure: its text is the whole message.
type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

fn main() -> ExitCode {
    let command = Command::try_parse();
    let works_alone = command.as_ref().is_ok_and(Command::works_alone);
    let ranks = if works_alone { Ok(Communicator::alone()) } else { ranks::join() };
    // Rank 0 speaks for all, before any of them can exit.
    let message = match (command, &ranks) {
        (Err(usage), ranks) => {
            match ranks {
                Ok(ranks) if ranks.rank() > 0 => _ = ranks::fail(ranks, usage.to_string().trim_end()),
                _ => _ = usage.print(),
            }
            return ExitCode::from(usage.exit_code() as u8);
        }
        (Ok(_), Err(error)) => Some(error.to_string()),
        (Ok(command), Ok(ranks)) => {
            let Err(error) = execute(&command, ranks) else { return ExitCode::SUCCESS };
            let error =
                error.downcast().map_or_else(|other| other, |error| with_options_for_help(*error).into());
            ranks::fail(ranks, &error.to_string())
        }
    };
    if let Some(message) = message {
        // With nowhere to write the message, the exit status still tells.
        let _ = writeln!(std::io::stderr(), "error: {message}");
    }
    ExitCode::FAILURE
}

/// Calls a generic function with the type that `--precision` names.
macro_rules! in_precision {
    ($module:ident::$function:ident($options:expr $(, $rest:expr)*)) => {
        match $options.precision {
            Precision::F32 => $module::$function::<f32>($options $(, $rest)*),
            Precision::F64 => $module::$function::<f64>($options $(, $rest)*),
        }
    };
}

fn execute(command: &Command, ranks: &Communicator) -> Result<()> {
    ranks::check_same_command(ranks)?;
    gridlift_files::discard_drafts_on_signals()?;
    match command {
        Command::Run(options) => in_precision!(run::run(options, ranks)),
        Command::Check(options) => print(&in_precision!(explain::check(options))?),
        Command::Gradient { options, arguments } => {
            in_precision!(gradient::gradient(options, arguments, ranks))
        }
        Command::Explain { options, stage, derivative } if derivative.wrt.is_empty() => {
            print(&in_precision!(explain::explain(options, stage.as_deref().unwrap_or("summary")))?)
        }
        Command::Explain { options, stage, derivative } => {
            print(&in_precision!(gradient::explain(options, derivative, stage.as_deref()))?)
        }
        Command::Info(arguments) => print(&info::info(arguments)?),
        Command::Convert(arguments) => convert::convert(arguments),
        Command::Plot(arguments) => plot::plot(arguments),
        Command::Seismic(command) => seismic::seismic(command, ranks),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Command::command(), "gridlift", &mut script);
            print(&String::from_utf8(script)?)
        }
    }?;
    // No rank has succeeded until all have.
    Ok(ranks.barrier()?)
}

fn print(text: &str) -> Result<()> {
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
