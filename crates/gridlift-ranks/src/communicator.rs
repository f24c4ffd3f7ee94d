//! One rank's line to the others.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::Failure;
use crate::mailbox::{ByHand, Contents, Letter, Mailbox, Post};

/// A wait that has lasted this long sleeps between its looks.
const LONGEST_SPIN: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(100);

/// A rank, among those that work together. Its clones are the same rank, which ends when the last is dropped.
///
/// All ranks must make the same calls in the same order, each on one thread at a time.
#[derive(Clone)]
pub struct Communicator(pub(crate) Arc<Rank>);

pub(crate) struct Rank {
    number: usize,
    size: usize,
    /// How many ranks, this one included, may run on its cores.
    on_cores: usize,
    pub mailbox: Arc<Mailbox>,
    post: Box<dyn Post>,
    has_left: AtomicBool,
}

impl Communicator {
    pub(crate) fn new(
        number: usize,
        on_cores: usize,
        mailbox: Arc<Mailbox>,
        post: impl Post + 'static,
    ) -> Self {
        let size = mailbox.open().parcels.len();
        Self(Arc::new(Rank { number, size, on_cores, mailbox, post: Box::new(post), has_left: false.into() }))
    }

    /// Ranks within this process, to be given a thread each. They need no MPI.
    pub fn threads(count: usize) -> Vec<Self> {
        let mailboxes: Vec<_> = (0..count).map(|_| Mailbox::new(count)).collect();
        let rank = |from: usize| {
            Self::new(
                from,
                count,
                Arc::clone(&mailboxes[from]),
                ByHand { from, mailboxes: mailboxes.clone() },
            )
        };
        (0..count).map(rank).collect()
    }

    /// A rank with no others.
    pub fn alone() -> Self {
        Self::threads(1).remove(0)
    }

    /// Which rank this is, from 0.
    pub fn rank(&self) -> usize {
        self.0.number
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// This rank's share of the cores that it may run on.
    pub fn cores(&self) -> usize {
        (std::thread::available_parallelism().map_or(1, usize::from) / self.0.on_cores).max(1)
    }

    /// Ends all ranks: from now on, whatever would wait on any of them gives the first failure instead.
    pub fn fail(&self, message: impl fmt::Display) -> Failure {
        let own = Failure { rank: self.rank(), message: message.to_string() };
        let first = self.0.mailbox.open().failure.get_or_insert(own).clone();
        self.0.leave();
        first
    }

    /// The failure of any rank, if this one has heard of it.
    pub fn check(&self) -> Result<(), Failure> {
        self.0.mailbox.open().failure.clone().map_or(Ok(()), Err)
    }

    /// One of `ranks` whose next message has begun to arrive, if there is one.
    pub fn sender_among(&self, mut ranks: impl Iterator<Item = usize>) -> Result<Option<usize>, Failure> {
        self.0.post.deliver();
        self.check()?;
        let contents = self.0.mailbox.open();
        // Receiving from a rank that has left tells the caller so.
        Ok(ranks.find(|&rank| !contents.parcels[rank].is_empty() || contents.has_left[rank]))
    }

    /// Sends a [parcel](Self::parcel), without waiting.
    pub fn send_parcel(&self, to: usize, parcel: Vec<u8>) {
        if !self.0.has_left.load(Ordering::Acquire) {
            self.0.post.send(to, Letter::Parcel, parcel);
        }
    }

    pub(crate) fn next_parcel(&self, from: usize) -> Result<Vec<u8>, Failure> {
        let started = Instant::now();
        loop {
            self.0.post.deliver();
            let mut contents = self.0.mailbox.open();
            let Contents { parcels, has_left, failure, .. } = &mut *contents;
            match (parcels[from].pop_front(), failure) {
                (Some(parcel), _) => return Ok(parcel),
                (None, Some(failure)) => return Err(failure.clone()),
                (None, None) if has_left[from] => break,
                (None, None) => drop(contents),
            }
            if started.elapsed() < LONGEST_SPIN { std::thread::yield_now() } else { std::thread::sleep(NAP) }
        }
        Err(self.fail(format!("rank {from} has ended, but this one still needs it")))
    }
}

impl Rank {
    /// A farewell passes on any failure, so that no rank takes a consequence for the cause.
    fn leave(&self) {
        if !self.has_left.swap(true, Ordering::AcqRel) {
            let failure = self.mailbox.open().failure.as_ref().map_or_else(Vec::new, Failure::to_bytes);
            for to in (0..self.size).filter(|&to| to != self.number) {
                self.post.send(to, Letter::Farewell, failure.clone());
            }
        }
    }
}

impl Drop for Rank {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.mailbox
                .open()
                .failure
                .get_or_insert(Failure { rank: self.number, message: "it panicked".into() });
        }
        self.leave();
    }
}

impl PartialEq for Communicator {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "rank {} of {}", self.rank(), self.size())
    }
}
