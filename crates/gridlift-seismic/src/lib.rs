//! Seismic modelling, reverse-time migration and full-waveform inversion, from a job file.
//!
//! Each propagator is a program in `stencils/`, and each gradient is derived from it.
//!
//! ```no_run
//! use gridlift_seismic::{Job, Task};
//!
//! Job::load("marmousi.toml".as_ref())?.run(Task::Rtm, &|line| eprintln!("{line}"))?;
//! # Ok::<(), gridlift_seismic::Error>(())
//! ```
//!
//! This crate must not know about the compiler: it uses only the public API of `gridlift`.

mod briefing;
mod builtin;
mod crew;
mod descent;
mod dispatch;
mod fwi;
mod job;
mod journal;
mod lattice;
mod machine;
mod misfit;
mod model;
mod modelling;
mod needs;
mod padding;
mod physics;
mod program;
mod progress;
mod propagator;
mod records;
mod resample;
mod results;
mod rtm;
mod scheme;
mod site;
mod survey;
mod wavelet;

/// Any failure: its text is the whole message.
pub use anyhow::Error;
use gridlift::Communicator;
pub use job::Job;
use journal::Journal;
use site::Site;

/// What to do with a [`Job`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Simulate shot records.
    Model,
    /// Image the records by reverse-time migration.
    Rtm,
    /// Invert the records for vp.
    Fwi,
}

impl Task {
    fn name(self) -> &'static str {
        ["model", "rtm", "fwi"][self as usize]
    }
}

/// Takes each line that a job has to say: its plan, warnings and progress.
pub type Log<'a> = &'a (dyn Fn(&str) + Sync);

impl Job {
    /// Does `task`, going on from the shots that an interrupted run finished, and writes the results in
    /// [`Self::output`]. Without `[data]`, imaging first simulates its records.
    pub fn run(&self, task: Task, log: Log) -> Result<(), Error> {
        self.run_on(&Communicator::alone(), task, log)
    }

    /// The same as one of `ranks`, which take the shots as they fall free. They must share the file system.
    /// Rank 0 logs and writes for all, and the results have the bits of [`Self::run`].
    pub fn run_on(&self, ranks: &Communicator, task: Task, log: Log) -> Result<(), Error> {
        let log = if ranks.rank() == 0 { log } else { &|_: &str| {} };
        let mut site = Site::open(self, ranks.clone(), task, log)?;
        if task != Task::Model && site.records.is_none() {
            let smooth = if task == Task::Rtm { self.rtm.smooth } else { self.fwi.smooth };
            anyhow::ensure!(
                smooth.0 > 0.0,
                "the job has no records\n\
                 help: add `[data]` with a `file`; or set `smooth` in `[{}]`, to simulate them in the \
                 unsmoothed model",
                task.name()
            );
            log("the job has no `[data]`, so the records are simulated first");
            modelling::run(&site)?;
            site.adopt_synthetics()?;
        }
        match task {
            Task::Model => modelling::run(&site)?,
            Task::Rtm => rtm::run(&site)?,
            Task::Fwi => fwi::run(&site)?,
        }
        site.journal.into_iter().for_each(Journal::discard);
        Ok(())
    }
}
