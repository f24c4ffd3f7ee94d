//! Files that are written beside their places, and take their names only when they are whole.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The drafts on disk. They are made, renamed and deleted only under this lock.
fn unfinished() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    static PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file that is to replace another. It is deleted if it is dropped before it is committed.
#[derive(Debug)]
pub struct Draft {
    file: File,
    path: PathBuf,
    place: PathBuf,
}

impl Draft {
    /// An empty draft of the file at `path`, or of its target if it is a link.
    pub fn beside(path: &Path) -> io::Result<Self> {
        let place = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        if place.exists() && !place.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        let folder = place.parent().unwrap_or(&place).canonicalize()?;
        let place = folder.join(place.file_name().unwrap_or_default());
        let mut unfinished = unfinished();
        // Unlike a plain temporary file, this gets the permissions of any other new file.
        let create = |path: &Path| File::create_new(path);
        let draft = tempfile::Builder::new().prefix("gridlift-").suffix(".part").make_in(folder, create)?;
        let (file, path) = draft.keep()?;
        unfinished.insert(path.clone());
        Ok(Self { file, path, place })
    }

    /// The open file.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Where it is now, for other processes that write parts of it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The absolute path that it is to have.
    pub fn place(&self) -> &Path {
        &self.place
    }

    /// Gives it its name.
    pub fn commit(&mut self) -> io::Result<()> {
        Self::commit_all(std::slice::from_mut(self))
    }

    /// Gives them their names, once all are safely on disk.
    pub fn commit_all(drafts: &mut [Self]) -> io::Result<()> {
        // Some file systems report a full disk only now.
        drafts.iter().try_for_each(|draft| draft.file.sync_data())?;
        let mut unfinished = unfinished();
        for Self { file, path, place } in drafts {
            if let Ok(earlier) = place.metadata() {
                // Not every file system has permissions.
                let _ = file.set_permissions(earlier.permissions());
            }
            fs::rename(&path, place)?;
            unfinished.remove(path);
        }
        Ok(())
    }

    /// Deletes all of this process's drafts and calls `exit`, during which none is made or committed.
    pub fn discard_all(exit: impl FnOnce()) {
        let unfinished = unfinished();
        unfinished.iter().for_each(|path| drop(fs::remove_file(path)));
        exit();
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let mut unfinished = unfinished();
        if unfinished.remove(&self.path) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for Draft {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
