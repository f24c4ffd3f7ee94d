//! The propagators of a job, as many as pay and fit, and the journal of what they have done.

use anyhow::{Context, Result, ensure};
use gridlift::{Backend, Communicator, Options};
use indicatif::HumanBytes;

use crate::Site;
use crate::briefing::{count, describe};
use crate::dispatch::{Done, dispatch};
use crate::journal::{Journal, Key, Share};
use crate::machine::{free_memory, shots_at_once};
use crate::model::Model;
use crate::needs::Needs;
use crate::progress::Progress;
use crate::propagator::{Propagator, Purpose};
use crate::records::Records;
use crate::scheme::Scheme;
use crate::survey::Shot;

pub struct Crew<'a> {
    propagators: Vec<Propagator<'a>>,
    shots: &'a [Shot],
    ranks: &'a Communicator,
    journal: Option<&'a Journal>,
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
        let Site { job, shots, log, ranks, journal, .. } = site;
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
        let threads = job.solver.threads.map_or_else(|| ranks.cores(), |n| n.0);
        let is_on_card = job.backend == Backend::Cuda;
        let at_once = if is_on_card {
            1
        } else {
            shots_at_once(shots.len().div_ceil(ranks.size()), nodes, threads, fitting)
        };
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
        if ranks.size() > 1 {
            log(&format!(
                "ranks: {}, which take shots as they fall free; the memory is that of each",
                ranks.size()
            ));
        }

        let records = site.records.as_ref().filter(|_| purpose != Purpose::Traces);
        let key = fingerprint(scheme, model, shots, records)?.with(purpose as u8);
        let journal = journal.as_ref();
        Ok(Self { propagators, shots, ranks, journal, progress: Progress::new(*log, shots.len()), key })
    }

    /// Gets each shot's share, from the journal or else from `work`. Rank 0 hands them to `gather` in order, so a
    /// sum has the same bits wherever they ran. `key` must stand for all that `work` depends on.
    pub fn run(
        &self,
        key: Key,
        work: impl Fn(&Propagator, &Shot, &Progress) -> Result<Share> + Sync,
        mut gather: impl FnMut(&Shot, Share),
    ) -> Result<()> {
        let Self { shots, ranks, journal, progress, .. } = self;
        ensure!(
            ranks.broadcast(key.to_bytes())? == key.to_bytes(),
            "this rank's job, model or records are not rank 0's"
        );
        let share = |propagator: &Propagator, shot: usize| {
            let share = work(propagator, &shots[shot], progress)?;
            let is_finite = share.values.iter().all(|value| value.is_finite());
            ensure!(
                is_finite,
                "shot {} overflowed\nhelp: scale the wavelet and the records down",
                shots[shot].record
            );
            Ok(share)
        };
        let Some(journal) = journal else {
            return dispatch(ranks, &self.propagators, &[], share, |_| Ok(()));
        };

        let mut is_done: Vec<_> =
            (0..shots.len()).map(|shot| journal.recall(key.with(shot)).is_some()).collect();
        let left: Vec<_> = (0..shots.len()).filter(|&shot| !is_done[shot]).collect();
        if let finished @ 1.. = shots.len() - left.len() {
            progress.say(&format!("resuming: {finished} of {} already done", count(shots.len(), "shot")));
            progress.skip(finished);
        }
        // Shares that come early wait in the journal, not in memory.
        let mut next = 0;
        let mut catch_up = |mut latest: Option<Done>| {
            latest.iter().for_each(|done| is_done[done.shot] = true);
            while is_done.get(next) == Some(&true) {
                let share = latest.take_if(|done| done.shot == next).map(|done| done.share);
                let share = share.or_else(|| journal.recall(key.with(next)));
                gather(&shots[next], share.context("a shot's resume file has been changed")?);
                next += 1;
            }
            Ok(())
        };
        catch_up(None)?;
        dispatch(ranks, &self.propagators, &left, share, |done| {
            journal.keep(key.with(done.shot), &done.share)?;
            progress.advance(done.is_remote.into());
            catch_up(Some(done))
        })
    }

    /// The sum that [`Self::keep_sum`] was given for `key`, on every rank.
    pub fn recall_sum(&self, key: Key) -> Result<Option<Share>> {
        let sum = self.journal.and_then(|journal| journal.recall(key));
        Ok(Share::from_bytes(&self.ranks.broadcast(sum.as_ref().map_or_else(Vec::new, Share::to_bytes))?))
    }

    /// Keeps rank 0's `sum` of a [`Self::run`] in place of its shares, and gives it to every rank.
    pub fn keep_sum(&self, key: Key, sum: &Share) -> Result<Share> {
        if let Some(journal) = self.journal {
            journal.keep(key, sum)?;
            (0..self.shots.len()).for_each(|shot| journal.forget(key.with(shot)));
        }
        Share::from_bytes(&self.ranks.broadcast(sum.to_bytes())?).context("rank 0 sent no sum")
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
