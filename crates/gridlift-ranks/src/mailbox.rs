//! What has reached one rank, and what carries letters there.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Communicator;

/// Smaller parcels are left to the allocator.
const SMALLEST_RECYCLED: usize = Communicator::PARCEL / 8;

/// What has ended all ranks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("on rank {rank}: {message}")]
pub struct Failure {
    /// Where it happened.
    pub rank: usize,
    /// What happened.
    pub message: String,
}

impl Failure {
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        [&(self.rank as u64).to_le_bytes(), self.message.as_bytes()].concat()
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (&rank, message) = bytes.split_first_chunk()?;
        Some(Self {
            rank: u64::from_le_bytes(rank) as usize,
            message: String::from_utf8_lossy(message).into(),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Letter {
    Parcel,
    /// The last from its sender. It holds a [`Failure`], or nothing.
    Farewell,
}

/// Carries letters. Those from one rank to another keep their order.
pub(crate) trait Post: Send + Sync {
    /// Never waits.
    fn send(&self, to: usize, letter: Letter, bytes: Vec<u8>);

    /// Puts what has arrived in this rank's mailbox.
    fn deliver(&self) {}
}

pub(crate) struct Contents {
    /// By sender.
    pub parcels: Vec<VecDeque<Vec<u8>>>,
    pub has_left: Vec<bool>,
    /// The first that this rank has heard of.
    pub failure: Option<Failure>,
    spare: Vec<Vec<u8>>,
}

pub(crate) struct Mailbox(Mutex<Contents>);

impl Mailbox {
    pub(crate) fn new(ranks: usize) -> Arc<Self> {
        let (parcels, has_left) = (vec![VecDeque::new(); ranks], vec![false; ranks]);
        Arc::new(Self(Mutex::new(Contents { parcels, has_left, failure: None, spare: Vec::new() })))
    }

    pub(crate) fn open(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn accept(&self, from: usize, letter: Letter, bytes: Vec<u8>) {
        let mut contents = self.open();
        match letter {
            Letter::Parcel => contents.parcels[from].push_back(bytes),
            Letter::Farewell => {
                contents.has_left[from] = true;
                contents.failure = contents.failure.take().or_else(|| Failure::from_bytes(&bytes));
            }
        }
    }

    /// `len` bytes that hold anything.
    pub(crate) fn buffer(&self, len: usize) -> Vec<u8> {
        if len < SMALLEST_RECYCLED {
            return vec![0; len];
        }
        let mut buffer = self.open().spare.pop().unwrap_or_else(|| Vec::with_capacity(Communicator::PARCEL));
        buffer.resize(len, 0);
        buffer
    }

    pub(crate) fn recycle(&self, buffer: Vec<u8>) {
        if buffer.capacity() == Communicator::PARCEL {
            self.open().spare.push(buffer);
        }
    }
}

/// The post between threads.
pub(crate) struct ByHand {
    pub from: usize,
    pub mailboxes: Vec<Arc<Mailbox>>,
}

impl Post for ByHand {
    fn send(&self, to: usize, letter: Letter, bytes: Vec<u8>) {
        self.mailboxes[to].accept(self.from, letter, bytes);
    }
}
