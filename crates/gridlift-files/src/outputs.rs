//! Writes files whole or not at all: each beside its place first, and all moved there together.

use std::fmt::Display;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::Draft;

/// Drafts of files, which are deleted unless they are committed.
#[derive(Default)]
pub struct Outputs(Vec<Draft>);

fn failure(path: &Path, error: impl Display) -> io::Error {
    io::Error::other(format!("cannot write `{}`: {error}", path.display()))
}

impl Outputs {
    /// Refuses paths that could not be written, before a run is spent on them.
    pub fn check<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> io::Result<()> {
        let mut places = Vec::new();
        for path in paths {
            let place = Draft::beside(path).map_err(|error| failure(path, error))?.place().to_owned();
            if places.contains(&place) {
                return Err(failure(path, "two outputs name it"));
            }
            places.push(place);
        }
        Ok(())
    }

    /// Writes the draft of one file.
    pub fn add(&mut self, path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        let written = Draft::beside(path).and_then(|draft| write(draft.file()).map(|()| draft));
        self.0.push(written.map_err(|error| failure(path, error))?);
        Ok(())
    }

    /// Where the last draft is, for other processes that write parts of it.
    pub fn last_draft(&self) -> Option<&Path> {
        self.0.last().map(Draft::path)
    }

    /// Moves every draft to its place.
    pub fn commit(mut self) -> io::Result<()> {
        Draft::commit_all(&mut self.0)
            .map_err(|error| io::Error::other(format!("cannot finish writing the results: {error}")))
    }
}

/// Writes one file, whole or not at all.
pub fn write_whole(path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let mut outputs = Outputs::default();
    outputs.add(path, write)?;
    outputs.commit()
}

/// For a program's `main`: on Unix, Ctrl-C, `kill` and a hang-up delete every [`Draft`] before they end the process,
/// and passing the limit on a file's size is an error like a full disk.
pub fn discard_drafts_on_signals() -> io::Result<()> {
    #[cfg(unix)]
    {
        use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
        let heeded = [SIGHUP, SIGINT, SIGTERM, SIGXFSZ].into_iter().filter(|&signal| !is_ignored(signal));
        let mut signals = signal_hook::iterator::Signals::new(heeded)?;
        std::thread::Builder::new().spawn(move || {
            if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
                Draft::discard_all(|| drop(signal_hook::low_level::emulate_default_handler(signal)));
            }
        })?;
    }
    Ok(())
}

/// Whether the process was told to ignore `signal`, as by `nohup`. A handler would undo that.
#[cfg(unix)]
#[allow(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
