//! The propagators of a job, as many as pay and fit, and the journal of what they have done.

use anyhow::{Result, ensure};
use gridlift::{Backend, Options};
use indicatif::HumanBytes;

use crate::Site;
use crate::dispatch::{BACKLOG, dispatch};
use crate::journal::{Journal, Key, Share};
use crate::machine::{free_memory, shots_at_once};
use crate::model::{Model, Property, extremes};
use crate::physics::Physics;
use crate::progress::Progress;
use crate::propagator::{Propagator, Purpose};
use crate::records::Records;
use crate::scheme::Scheme;
use crate::survey::Shot;

/// With fewer states than this in memory, a gradient would mostly recompute.
const FEWEST_STATES: usize = 8;

pub struct Crew<'a> {
    propagators: Vec<Propagator<'a>>,
    shots: &'a [Shot],
    pub journal: &'a Journal,
    pub progress: Progress<'a>,
    /// Stands for the scheme, the model, the shots and their records.
    pub key: Key,
}

impl<'a> Crew<'a> {
    /// Checks that the shots can run, and says what they will take. The job itself holds `arrays` like the model's vp.
    pub fn new(
        site: &'a Site,
        scheme: &'a Scheme,
        model: &Model,
        purpose: Purpose,
        arrays: usize,
    ) -> Result<Self> {
        let Site { job, shots, log, journal, .. } = site;
        shots.iter().try_for_each(|shot| scheme.check(shot))?;
        describe(site, scheme, model).iter().for_each(|line| log(line));

        let nodes = shots.iter().map(|shot| scheme.padding(shot).shape().iter().product()).max().unwrap_or(0);
        let receivers = shots.iter().map(|shot| shot.receivers.len()).max().unwrap_or(0);
        let needs = Needs::new(scheme, purpose, nodes, receivers)?;
        let shared = 4 * model.lattice.nodes() * (arrays + 2 * model.properties.len());
        let budget = job.solver.memory.map_or_else(|| free_memory(job.backend) / 4 * 3, |bytes| bytes.0);
        let fitting = budget.saturating_sub(shared) / (needs.running + needs.least_stored);
        ensure!(
            fitting > 0,
            "one shot at a time needs {} of memory, but the job may use {}\n\
             help: raise `memory` or lower `aperture` in `[solver]`, or use a coarser model",
            HumanBytes((shared + needs.running + needs.least_stored) as u64),
            HumanBytes(budget as u64)
        );
        let threads = job
            .solver
            .threads
            .map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), |n| n.0);
        let is_on_card = job.backend == Backend::Cuda;
        let at_once = if is_on_card { 1 } else { shots_at_once(shots.len(), nodes, threads, fitting) };
        let stored =
            ((budget - shared) / at_once - needs.running).min(needs.most_stored.max(needs.least_stored));
        let options = Options::new().backend(job.backend).threads(threads / at_once);
        let propagators = (0..at_once)
            .map(|_| Propagator::new(scheme, purpose, options.clone(), stored))
            .collect::<Result<_>>()?;
        log(&format!(
            "memory: at most about {}, for {} at a time on {}",
            HumanBytes((shared + at_once * (needs.running + stored)) as u64),
            count(at_once, "shot"),
            if is_on_card { "the GPU".into() } else { count(threads / at_once, "thread") + " each" }
        ));

        let records = site.records.as_ref().filter(|_| purpose != Purpose::Traces);
        let key = fingerprint(scheme, model, shots, records)?.with(purpose as u8);
        Ok(Self { propagators, shots, journal, progress: Progress::new(*log, shots.len()), key })
    }

    /// Gets each shot's share, from the journal or else from `work`, and hands them to `gather` in order.
    /// `key` must stand for all that `work` depends on.
    pub fn run(
        &self,
        key: Key,
        work: impl Fn(&Propagator, &Shot, &Progress) -> Result<Share> + Sync,
        mut gather: impl FnMut(&Shot, Share),
    ) -> Result<()> {
        let Self { shots, journal, progress, .. } = self;
        let finished = (0..shots.len()).filter(|shot| journal.recall(key.with(shot)).is_some()).count();
        if finished > 0 {
            progress.say(&format!("resuming: {finished} of {} already done", count(shots.len(), "shot")));
            progress.skip(finished);
        }
        let share = |propagator: &Propagator, shot: usize| {
            if let Some(share) = journal.recall(key.with(shot)) {
                return Ok(share);
            }
            let share = work(propagator, &shots[shot], progress)?;
            let is_finite = share.values.iter().all(|value| value.is_finite());
            ensure!(
                is_finite,
                "shot {} overflowed\nhelp: scale the wavelet and the records down",
                shots[shot].record
            );
            journal.keep(key.with(shot), &share).map(|()| share)
        };
        dispatch(&self.propagators, shots.len(), share, |shot, share| gather(&shots[shot], share))
    }

    /// Drops the shares of a [`Self::run`] from the journal.
    pub fn forget(&self, key: Key) {
        (0..self.shots.len()).for_each(|shot| self.journal.forget(key.with(shot)));
    }
}

/// The bytes that one shot takes.
struct Needs {
    running: usize,
    /// For the forward states of a gradient.
    least_stored: usize,
    most_stored: usize,
}

impl Needs {
    fn new(scheme: &Scheme, purpose: Purpose, nodes: usize, receivers: usize) -> Result<Self> {
        let fields =
            4 * nodes * Propagator::new(scheme, Purpose::Traces, Options::new().threads(1), 0)?.arrays();
        let traces = 4 * receivers * (scheme.steps() + (BACKLOG + 2) * scheme.samples.count);
        // The fields of each step that vp multiplies. If they take more, the gradient recomputes some steps.
        let taped = match scheme.equation.physics {
            Physics::Elastic => scheme.equation.lattice.axes().len(),
            Physics::Tti => 2,
            _ => 1,
        };
        Ok(match purpose {
            Purpose::Traces => Self { running: fields + traces, least_stored: 0, most_stored: 0 },
            // A state is at most half of the fields: the rest is the model and what follows from it.
            _ => Self {
                running: 3 * (fields + traces),
                least_stored: FEWEST_STATES * fields / 2,
                // Four bytes a node, and one for halos and the layers.
                most_stored: scheme.steps() * 5 * nodes * taped,
            },
        })
    }
}

fn fingerprint(scheme: &Scheme, model: &Model, shots: &[Shot], records: Option<&Records>) -> Result<Key> {
    let key = Key::default().with(env!("CARGO_PKG_VERSION")).with(scheme.identity()?);
    let key = model.properties.values().fold(key, Key::with_values);
    shots.iter().try_fold(key, |key, shot| {
        Ok(key
            .with(shot)
            .with_values(&records.map(|records| records.read(shot)).transpose()?.unwrap_or_default()))
    })
}

fn describe(site: &Site, scheme: &Scheme, model: &Model) -> Vec<String> {
    let (lattice, physics) = (&model.lattice, site.job.physics);
    let by = |numbers: Vec<f64>| numbers.iter().map(f64::to_string).collect::<Vec<_>>().join(" × ");
    let (shape, spacing) =
        (by(lattice.along_axes(lattice.shape.map(|n| n as f64))), by(lattice.along_axes(lattice.spacing)));
    let (slowest, fastest) = extremes(&model[Property::Vp]);
    let traces = site.shots.iter().map(|shot| shot.receivers.len()).sum();
    let lines = [
        format!(
            "model: {}, {shape} nodes, {spacing} m apart, vp from {slowest:.0} to {fastest:.0} m/s",
            physics.name()
        ),
        format!(
            "survey: {}, {} of {} samples, {} s apart",
            count(site.shots.len(), "shot"),
            count(traces, "trace"),
            scheme.samples.count,
            scheme.samples.interval
        ),
        format!(
            "steps: {} of {:.4} ms, where up to {:.4} ms is stable",
            scheme.steps(),
            1e3 * scheme.dt,
            1e3 * scheme.stable_dt
        ),
    ];
    let ignored = |property: Property| {
        format!("{} waves do not use `{}`\nhelp: check `physics`", physics.name(), property.name())
    };
    let warnings = scheme.warnings(model).into_iter().chain(site.job.model.unused(physics).map(ignored));
    lines.into_iter().chain(warnings.map(|warning| format!("warning: {warning}"))).collect()
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
