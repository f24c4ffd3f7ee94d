//! Runs one rank's part of a program, exchanging margins with the others.

mod exchange;
mod patch;
mod round;
mod transfer;

use std::hash::{Hash, Hasher};

use gridlift_compiler::distribute::Partition;
use gridlift_ranks::Communicator;
use rustc_hash::FxHasher;

pub(crate) use self::exchange::{Call, Exchange};
use crate::{Arguments, Data, Error};

/// The ranks that share a grid, and which block each has.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranks {
    communicator: Communicator,
    partition: Partition,
}

impl Ranks {
    /// `None` unless there is one block for each rank.
    pub fn new(communicator: Communicator, partition: Partition) -> Option<Self> {
        (communicator.size() == partition.ranks()).then_some(Self { communicator, partition })
    }

    /// The line to the other ranks.
    pub fn communicator(&self) -> &Communicator {
        &self.communicator
    }

    /// Their blocks.
    pub fn partition(&self) -> &Partition {
        &self.partition
    }

    /// Begins a call: checks that all ranks are making the same one, and says which `flags` any has set.
    pub(crate) fn agree(
        &self,
        call: impl Hash,
        given: &Arguments<'_>,
        flags: [bool; 2],
    ) -> Result<[bool; 2], Error> {
        let mut hasher = FxHasher::default();
        (call, given.dt.to_bits(), self.partition.lengths(), self.partition.counts()).hash(&mut hasher);
        for data in &given.data {
            if let Data::Scalar(value) = data {
                value.to_bits().hash(&mut hasher);
            }
        }
        let hash = (hasher.finish() >> 11) as f64;
        let mut greatest = [hash, -hash, flags[0].into(), flags[1].into()];
        self.communicator.combine(&mut greatest, f64::max)?;
        if greatest[0] != -greatest[1] {
            return Err(Error::Binding("the ranks differ in their grid, steps, `dt` or `Scalar`s".into()));
        }
        Ok([greatest[2] != 0.0, greatest[3] != 0.0])
    }
}
