//! The thread that copies levels while the run computes.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use gridlift_runtime::{Array, Ghosts};

use crate::Error;
use crate::levels::Levels;
use crate::stream::lock;

/// What to do with one slot's array: save it as one level, then load another into it.
pub(crate) struct Job {
    pub slot: usize,
    pub array: Array,
    pub save: Option<usize>,
    pub load: Option<usize>,
}

/// Does jobs in the order given, so a load sees every save that was asked for before it.
pub(crate) struct Copier {
    done: Receiver<Result<Job, Error>>,
    working: Option<(Sender<Job>, JoinHandle<()>)>,
}

impl Copier {
    pub(crate) fn start(levels: Arc<Mutex<Levels>>, ghosts: Option<Ghosts>) -> Result<Self, Error> {
        let ((jobs, waiting), (finished, done)) = (channel::<Job>(), channel());
        let copy = move |mut job: Job| {
            job.save.map_or(Ok(()), |level| lock(&levels).save(level, &job.array))?;
            if let Some(level) = job.load {
                lock(&levels).load(level, &mut job.array)?;
                ghosts.iter().for_each(|ghosts| job.array.fill_ghosts(ghosts));
                job.array.update_replica().map_err(|error| Error::io("send a level to the GPU", &error))?;
            }
            Ok(job)
        };
        let work = move || _ = waiting.into_iter().try_for_each(|job| finished.send(copy(job)).ok());
        let thread = thread::Builder::new().name("gridlift-stream".to_owned()).spawn(work);
        let thread = thread.map_err(|error| Error::io("start a thread to copy levels", &error))?;
        Ok(Self { done, working: Some((jobs, thread)) })
    }

    pub(crate) fn submit(&self, job: Job) -> Result<(), Error> {
        self.working.as_ref().and_then(|(jobs, _)| jobs.send(job).ok()).ok_or_else(panicked)
    }

    /// Waits for the oldest job.
    pub(crate) fn next_done(&self) -> Result<Job, Error> {
        self.done.recv().map_err(|_| panicked())?
    }
}

fn panicked() -> Error {
    Error::Store("the backing store panicked".to_owned())
}

impl Drop for Copier {
    /// Waits, so that nothing holds the store, or writes to it, once the run is over.
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.working.take() {
            drop(jobs);
            // A panic has been reported by `next_done`.
            let _ = thread.join();
        }
    }
}
