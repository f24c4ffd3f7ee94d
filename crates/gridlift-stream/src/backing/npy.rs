//! Pieces in a `.npy` file. Changes go to a draft beside it, which takes its name when committed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::Backing;
use crate::draft::Draft;
use crate::encoding::Encoding;
use crate::header::{NpyHeader, data_bytes, header_bytes, invalid};

pub(crate) struct NpyFile {
    path: PathBuf,
    /// The levels, then the shape of one.
    pub shape: Vec<usize>,
    pub encoding: Encoding,
    /// The draft if there is one, or else the file; none until room is first reserved.
    file: Option<File>,
    /// Where its numbers start.
    start: u64,
    draft: Option<Draft>,
}

/// Where `path` leads, so that neither a link nor a change of directory misleads the commit.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    if !path.exists() {
        std::path::absolute(path)
    } else if path.is_file() {
        path.canonicalize()
    } else {
        Err(invalid("it is not a regular file".to_owned()))
    }
}

impl NpyFile {
    /// A file that is to replace whatever is at `path`.
    pub(crate) fn create(path: &Path, shape: &[usize], encoding: Encoding) -> io::Result<Self> {
        Ok(Self { path: resolve(path)?, shape: shape.to_vec(), encoding, file: None, start: 0, draft: None })
    }

    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let path = resolve(path)?;
        let file = File::open(&path)?;
        let NpyHeader { shape, is_fortran, start, encoding, .. } = NpyHeader::read(&file)?;
        if shape.is_empty() {
            return Err(invalid("it holds one number, and no axis of levels".to_owned()));
        }
        if is_fortran {
            let message = "it is in Fortran order, which scatters each level over the whole file\n\
                           help: save it again with `np.save(path, np.ascontiguousarray(a))`";
            return Err(invalid(message.to_owned()));
        }
        Ok(Self { path, shape, encoding, file: Some(file), start, draft: None })
    }

    fn at(&mut self, offset: u64) -> io::Result<&mut File> {
        let file = self.file.as_mut().expect("a stream reserves room before it uses any");
        file.seek(SeekFrom::Start(self.start + offset))?;
        Ok(file)
    }

    /// Makes the file a draft of this many levels, with the numbers that it has now.
    fn draft(&mut self, levels: usize) -> io::Result<()> {
        let shape = [&[levels], &self.shape[1..]].concat();
        let bytes = data_bytes(&shape, self.encoding)?;
        let held = if self.file.is_some() { data_bytes(&self.shape, self.encoding)? } else { 0 };
        let header_bytes = header_bytes(&shape, self.encoding)?;
        let start = header_bytes.len() as u64;

        let can_grow_in_place = self.draft.is_some() && start == self.start;
        let directory = self.path.parent().unwrap_or(&self.path).to_owned();
        let needed = if can_grow_in_place { bytes - held } else { bytes };
        let free = fs4::available_space(&directory)?;
        if needed > free {
            let (needed, free) = (needed as f64 / 1e6, free as f64 / 1e6);
            let message = format!("{levels} levels need {needed:.1} MB, but only {free:.1} MB are free");
            return Err(io::Error::new(io::ErrorKind::StorageFull, message));
        }
        if !can_grow_in_place {
            let draft = Draft::beside(&self.path)?;
            let mut file = draft.file().try_clone()?;
            if held > 0 {
                file.seek(SeekFrom::Start(start))?;
                io::copy(&mut self.at(0)?.take(held), &mut file)?;
            }
            (self.file, self.start, self.draft) = (Some(file), start, Some(draft));
        }
        let file = self.at(0)?;
        file.set_len(start + bytes)?;
        file.rewind()?;
        file.write_all(&header_bytes)?;
        self.shape = shape;
        Ok(())
    }
}

impl Backing for NpyFile {
    fn read(&mut self, offset: u64, piece: &mut [u8]) -> io::Result<()> {
        self.at(offset)?.read_exact(piece)
    }

    fn write(&mut self, offset: u64, piece: &[u8]) -> io::Result<()> {
        if self.draft.is_none() {
            self.draft(self.shape[0])?;
        }
        self.at(offset)?.write_all(piece)
    }

    fn reserve(&mut self, levels: usize) -> io::Result<()> {
        self.draft(levels)
    }

    fn commit(&mut self) -> io::Result<()> {
        self.draft.as_mut().map_or(Ok(()), Draft::commit)?;
        self.draft = None;
        Ok(())
    }
}
