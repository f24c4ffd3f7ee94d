//! A job with its inputs read and checked.

use anyhow::{Context, Result, ensure};
use gridlift::Communicator;

use crate::journal::Journal;
use crate::model::Model;
use crate::records::Records;
use crate::resample::Times;
use crate::survey::Shot;
use crate::{Job, Log, Task, modelling};

const MOST_SAMPLES: f64 = 65_535.0;

pub struct Site<'a> {
    pub job: &'a Job,
    pub log: Log<'a>,
    pub model: Model,
    pub shots: Vec<Shot>,
    /// The times of a trace's samples.
    pub samples: Times,
    pub records: Option<Records>,
    pub ranks: Communicator,
    /// Only rank 0 has one, and only that writes results.
    pub journal: Option<Journal>,
}

impl<'a> Site<'a> {
    pub fn open(job: &'a Job, ranks: Communicator, task: Task, log: Log<'a>) -> Result<Self> {
        let model = job.model.load(&job.directory, job.physics)?;
        // Modelling needs the records only for what the job does not say itself. They may be its own result.
        let is_needed = task != Task::Model || !job.geometry.is_given();
        let data = job.data.as_ref().filter(|_| is_needed);
        let records = data
            .map(|data| Records::open(job.directory.join(&data.file), data.interval.map(|it| it.0)))
            .transpose()?;
        let shots = job.geometry.load(&job.directory, &model.lattice, records.as_ref())?.shots;
        if let Some(records) = records.as_ref().filter(|_| task != Task::Model) {
            records.check_not_silent(&shots)?;
        }
        let samples = match (&records, &job.record) {
            (Some(records), _) if task != Task::Model => records.times,
            (Some(Records { times, .. }), None) => samples(times.end(), times.interval)?,
            (_, record) => {
                let record = record
                    .as_ref()
                    .context("the job needs a `[record]`, with a `duration` and an `interval` in seconds")?;
                samples(record.duration.0, record.interval.0)?
            }
        };
        let journal = job.output().join(format!("resume-{}", task.name()));
        let journal = (ranks.rank() == 0).then(|| Journal::open(journal)).transpose()?;
        Ok(Self { job, log, model, shots, samples, records, ranks, journal })
    }

    /// Goes on with the shots that the `model` task has written as the records.
    pub fn adopt_synthetics(&mut self) -> Result<()> {
        self.ranks.barrier()?;
        self.records = Some(Records::open(self.job.output().join(modelling::RECORDS), None)?);
        let traces = self.shots.iter_mut().flat_map(|shot| &mut shot.traces);
        traces.enumerate().for_each(|(written, trace)| *trace = written);
        Ok(())
    }

    pub fn records(&self) -> &Records {
        self.records.as_ref().expect("imaging has records, if only synthetic ones")
    }

    /// How many nodes at the top are water.
    pub fn water_nodes(&self) -> usize {
        self.model.nodes_above(self.job.model.water_depth(&self.model.lattice))
    }

    /// The model, smoothed over `length` metres under the water.
    pub fn smoothed(&self, length: f64) -> Model {
        if length > 0.0 { self.model.smoothed(length, self.water_nodes()) } else { self.model.clone() }
    }
}

fn samples(duration: f64, interval: f64) -> Result<Times> {
    let count = (duration / interval + 1e-6).floor() + 1.0;
    ensure!(
        (2.0..=MOST_SAMPLES).contains(&count),
        "{duration} s at an interval of {interval} s is {count} samples, but a trace has 2 to {MOST_SAMPLES}\n\
         help: `duration` and `interval` are both in seconds"
    );
    Ok(Times { start: 0.0, interval, count: count as usize })
}
