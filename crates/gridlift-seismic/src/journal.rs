//! Keeps finished work on disk, so that a job that was killed goes on where it stopped.
//!
//! A file is named after a [`Key`], which hashes everything that its contents depend on. It holds, little-endian:
//! `GLRESUME`, the format's version (u32), the count of numbers (u32), the numbers (f64), the values (f32), and
//! the XXH3-128 hash of the key and all of that. Any other file is as good as absent.

use std::fmt::Debug;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use xxhash_rust::xxh3::Xxh3;

const HEADER: &[u8; 12] = b"GLRESUME\x01\0\0\0";
const EXTENSION: &str = "resume";
/// A job that has just been killed keeps its lock until the system has freed its memory.
const PATIENCE: Duration = Duration::from_secs(2);
const LOOKS: u32 = 40;

/// What a shot contributes to a job, or the sum of such.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Share {
    pub numbers: Vec<f64>,
    pub values: Vec<f32>,
}

impl Share {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = (self.numbers.len() as u32).to_le_bytes().to_vec();
        bytes.extend(self.numbers.iter().flat_map(|number| number.to_le_bytes()));
        bytes.extend(self.values.iter().flat_map(|value| value.to_le_bytes()));
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (&count, body) = bytes.split_first_chunk()?;
        let (numbers, values) = body.split_at_checked(8 * u32::from_le_bytes(count) as usize)?;
        Some(Self {
            numbers: numbers.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect(),
            values: values.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Key(u128);

impl Key {
    pub fn to_bytes(self) -> Vec<u8> {
        self.0.to_le_bytes().into()
    }

    fn with_bytes(self, bytes: &[u8]) -> Self {
        let mut hasher = Xxh3::new();
        hasher.update(&self.0.to_le_bytes());
        hasher.update(bytes);
        Self(hasher.digest128())
    }

    /// A key that also depends on `what`, as it prints.
    pub fn with(self, what: impl Debug) -> Self {
        self.with_bytes(format!("{what:?}").as_bytes())
    }

    /// A key that also depends on `values`.
    pub fn with_values<'a>(self, values: impl IntoIterator<Item = &'a f32>) -> Self {
        let mut bytes = Vec::new();
        values.into_iter().for_each(|value| bytes.extend_from_slice(&value.to_le_bytes()));
        self.with_bytes(&bytes)
    }
}

pub struct Journal {
    directory: PathBuf,
    /// How many directories had to be made for it.
    made: usize,
    _lock: File,
}

impl Journal {
    /// Opens the journal in `directory`, which no other job may be using.
    pub fn open(directory: PathBuf) -> Result<Self> {
        let made = directory.ancestors().take_while(|directory| !directory.exists()).count();
        let lock = fs::create_dir_all(&directory).and_then(|()| File::create(directory.join("lock")));
        let lock = lock.map_err(|error| anyhow!("cannot write in {}: {error}", directory.display()))?;
        // Where the file system has no locks, go on without one.
        let is_held = |look: u32| {
            std::thread::sleep(PATIENCE * look.min(1) / LOOKS);
            matches!(lock.try_lock(), Err(TryLockError::WouldBlock))
        };
        if (0..=LOOKS).all(is_held) {
            bail!(
                "another job is running in {}\nhelp: wait for it, or choose another `output`",
                directory.display()
            );
        }
        Ok(Self { directory, made, _lock: lock })
    }

    fn path(&self, key: Key) -> PathBuf {
        self.directory.join(format!("{:032x}.{EXTENSION}", key.0))
    }

    pub fn recall(&self, key: Key) -> Option<Share> {
        let bytes = fs::read(self.path(key)).ok()?;
        let (body, _) =
            bytes.split_last_chunk().filter(|&(body, &hash)| key.with_bytes(body).0.to_le_bytes() == hash)?;
        Share::from_bytes(body.strip_prefix(HEADER)?)
    }

    /// A file that is cut short fails its hash, so this needs neither a draft nor a wait for the disk.
    pub fn keep(&self, key: Key, share: &Share) -> Result<()> {
        let mut bytes = [&HEADER[..], &share.to_bytes()].concat();
        bytes.extend(key.with_bytes(&bytes).0.to_le_bytes());
        fs::write(self.path(key), bytes)
            .map_err(|error| anyhow!("cannot write {}: {error}", self.path(key).display()))
    }

    pub fn forget(&self, key: Key) {
        // A file that stays behind only takes room.
        let _ = fs::remove_file(self.path(key));
    }

    /// Deletes the journal, with whatever other jobs left in it.
    pub fn discard(self) {
        let is_ours = |path: &Path| path.extension().is_some_and(|it| it == EXTENSION);
        let files = fs::read_dir(&self.directory).into_iter().flatten().flatten().map(|entry| entry.path());
        files.filter(|path| is_ours(path)).for_each(|path| drop(fs::remove_file(path)));
    }
}

impl Drop for Journal {
    /// A job that was refused leaves nothing behind. Only empty directories can be removed.
    fn drop(&mut self) {
        let _ = fs::remove_file(self.directory.join("lock"));
        self.directory
            .ancestors()
            .take(self.made.max(1))
            .for_each(|directory| drop(fs::remove_dir(directory)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_file_of_this_version_and_key_is_recalled() {
        let directory = tempfile::tempdir().unwrap();
        let journal = Journal::open(directory.path().into()).unwrap();
        let (key, other) = (Key::default().with(1), Key::default().with(2));
        let share = Share { numbers: vec![0.5], values: vec![1.0, -2.0] };
        journal.keep(key, &share).unwrap();
        assert_eq!(journal.recall(key), Some(share));

        let bytes = fs::read(journal.path(key)).unwrap();
        assert_eq!(&bytes[..32], b"GLRESUME\x01\0\0\0\x01\0\0\0\0\0\0\0\0\0\xe0\x3f\0\0\x80\x3f\0\0\0\xc0");
        fs::write(journal.path(other), &bytes).unwrap();
        assert_eq!(journal.recall(other), None);
        let mut newer = bytes[..32].to_vec();
        newer[8] = 2;
        newer.extend(key.with_bytes(&newer).0.to_le_bytes());
        for spoilt in (0..bytes.len()).map(|length| &bytes[..length]).chain([&newer[..]]) {
            fs::write(journal.path(key), spoilt).unwrap();
            assert_eq!(journal.recall(key), None);
        }
        assert!(
            Journal::open(directory.path().into())
                .is_err_and(|error| error.to_string().contains("another job"))
        );
    }
}
