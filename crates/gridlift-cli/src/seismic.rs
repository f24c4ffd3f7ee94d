//! `gridlift seismic`: runs a job file.

use std::io::Write;
use std::path::PathBuf;

use gridlift::{Backend, Communicator};
use gridlift_seismic::{Job, Task};

use crate::options::one_of;
use crate::{Result, print};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Simulates shot records.
    Model(Arguments),
    /// Images shot records by reverse-time migration.
    Rtm(Arguments),
    /// Inverts shot records for the velocity, by full-waveform inversion.
    Fwi(Arguments),
    /// Prints the built-in job, to start one of your own from.
    Example,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The job file.
    #[arg(value_name = "JOB.toml", required_unless_present = "example")]
    job: Option<PathBuf>,
    /// Runs the built-in job, which needs no files.
    #[arg(long, conflicts_with = "job")]
    example: bool,
    /// The directory for the results, in place of the job's own.
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// What propagates the waves.
    #[arg(long, default_value = "auto", value_parser = one_of(Backend::ALL, Backend::name))]
    backend: Backend,
    /// With 1, the job takes no notice of other MPI ranks [default: all share the shots].
    #[arg(long, value_parser = ["1"], value_name = "1")]
    ranks: Option<String>,
}

impl Command {
    pub fn works_alone(&self) -> bool {
        match self {
            Self::Model(arguments) | Self::Rtm(arguments) | Self::Fwi(arguments) => arguments.ranks.is_some(),
            Self::Example => true,
        }
    }
}

pub fn seismic(command: &Command, ranks: &Communicator) -> Result<()> {
    let (task, arguments) = match command {
        Command::Model(arguments) => (Task::Model, arguments),
        Command::Rtm(arguments) => (Task::Rtm, arguments),
        Command::Fwi(arguments) => (Task::Fwi, arguments),
        Command::Example => return print(Job::EXAMPLE),
    };
    let mut job = match &arguments.job {
        Some(path) => Job::load(path)?,
        None => Job::parse("example.toml".as_ref(), Job::EXAMPLE)?,
    };
    if let Some(directory) = &arguments.output {
        job = job.with_output(directory.clone());
    }
    // A closed terminal must not end hours of work.
    Ok(job
        .with_backend(arguments.backend)
        .run_on(ranks, task, &|line| drop(writeln!(std::io::stderr(), "{line}")))?)
}
