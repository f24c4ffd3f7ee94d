//! Writes files whole or not at all: each beside its place first, and all moved there together.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::Result;

/// Drafts of files, which are deleted unless they are committed.
#[derive(Default)]
pub struct Outputs(Vec<(NamedTempFile, PathBuf)>);

fn failure(path: &Path, error: impl std::fmt::Display) -> Box<dyn std::error::Error> {
    format!("cannot write `{}`: {error}", path.display()).into()
}

/// A new file beside `path`, and the file that it is to replace: the target, if `path` is a link.
fn draft(path: &Path) -> io::Result<(NamedTempFile, PathBuf)> {
    let place = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    if place.exists() && !place.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    let folder = place.parent().unwrap_or(&place).canonicalize()?;
    let place = folder.join(place.file_name().unwrap_or_default());
    Ok((
        tempfile::Builder::new().prefix(".gridlift-").make_in(folder, |draft| File::create_new(draft))?,
        place,
    ))
}

impl Outputs {
    /// Refuses paths that could not be written, before a run is spent on them.
    pub fn check<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let mut places = Vec::new();
        for path in paths {
            let (_, place) = draft(path).map_err(|error| failure(path, error))?;
            if places.contains(&place) {
                return Err(failure(path, "two outputs name it"));
            }
            places.push(place);
        }
        Ok(())
    }

    /// Writes the draft of one file.
    pub fn add(&mut self, path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
        let written = draft(path).and_then(|(file, place)| write(file.as_file()).map(|()| (file, place)));
        self.0.push(written.map_err(|error| failure(path, error))?);
        Ok(())
    }

    /// Moves every draft to its place.
    pub fn commit(self) -> Result<()> {
        self.0.into_iter().try_for_each(|(file, place)| {
            file.persist(&place).map(drop).map_err(|error| failure(&place, error))
        })
    }
}
