//! Messages of any length, as parcels whose memory is used again: new pages cost more than a copy.

use crate::{Communicator, Failure};

impl Communicator {
    /// The size of parcel that travels best.
    pub const PARCEL: usize = 1 << 20;

    /// `len` bytes that hold anything, to be filled and sent.
    pub fn parcel(&self, len: usize) -> Vec<u8> {
        self.0.mailbox.buffer(len)
    }

    /// Waits for the next parcel from a rank, which must have `len` bytes.
    pub fn receive_parcel(&self, from: usize, len: usize) -> Result<Vec<u8>, Failure> {
        let out_of_step =
            || format!("rank {from} is out of step with this one: all ranks must make the same calls");
        Some(self.next_parcel(from)?)
            .filter(|parcel| parcel.len() == len)
            .ok_or_else(|| self.fail(out_of_step()))
    }

    /// Takes back a parcel that has been read.
    pub fn recycle(&self, parcel: Vec<u8>) {
        self.0.mailbox.recycle(parcel);
    }

    /// Sends bytes for [`Self::receive`], without waiting.
    pub fn send(&self, to: usize, bytes: &[u8]) {
        self.send_exactly(to, &(bytes.len() as u64).to_le_bytes());
        self.send_exactly(to, bytes);
    }

    /// Waits for what a rank next gives to [`Self::send`].
    pub fn receive(&self, from: usize) -> Result<Vec<u8>, Failure> {
        let mut len = [0; size_of::<u64>()];
        self.receive_exactly(from, &mut len)?;
        let mut bytes = vec![0; u64::from_le_bytes(len) as usize];
        self.receive_exactly(from, &mut bytes)?;
        Ok(bytes)
    }

    pub(crate) fn send_exactly(&self, to: usize, bytes: &[u8]) {
        for part in bytes.chunks(Self::PARCEL) {
            let mut parcel = self.parcel(part.len());
            parcel.copy_from_slice(part);
            self.send_parcel(to, parcel);
        }
    }

    pub(crate) fn receive_exactly(&self, from: usize, bytes: &mut [u8]) -> Result<(), Failure> {
        for part in bytes.chunks_mut(Self::PARCEL) {
            let parcel = self.receive_parcel(from, part.len())?;
            part.copy_from_slice(&parcel);
            self.recycle(parcel);
        }
        Ok(())
    }
}
