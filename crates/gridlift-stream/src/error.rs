//! Why levels could not be kept or fetched.

use std::io;

use gridlift_runtime::OutOfMemory;

/// A failure of a stream, worded for the person who has to fix it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The store cannot be set up as asked.
    #[error("{0}")]
    Setup(String),
    /// The store failed, or cannot hold a value.
    #[error("{0}")]
    Store(String),
    /// There is too little memory for the circular buffer.
    #[error(transparent)]
    Memory(#[from] OutOfMemory),
}

impl Error {
    /// The failure to do `action`, such as "write level 3 of `u.npy`".
    pub(crate) fn io(action: &str, error: &io::Error) -> Self {
        let is_full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        Self::Store(if is_full {
            format!(
                "cannot {action}: the disk is full ({error})\n\
                 help: free some space, save fewer levels with `every`, or store a narrower type"
            )
        } else {
            format!("cannot {action}: {error}")
        })
    }
}
