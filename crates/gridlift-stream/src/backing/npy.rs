//! Pieces in a `.npy` file. Changes go to a draft beside it, which takes its name when committed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use ndarray_npy::npy::header::{Header, Layout};
use tempfile::TempPath;

use super::Backing;
use crate::encoding::Encoding;

pub(crate) struct NpyFile {
    path: PathBuf,
    /// The levels, then the shape of one.
    pub shape: Vec<usize>,
    pub encoding: Encoding,
    /// The draft if there is one, or else the file; none until room is first reserved.
    file: Option<File>,
    /// Where its numbers start.
    start: u64,
    /// It deletes itself when dropped.
    draft: Option<TempPath>,
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}

/// The size of an array's numbers.
pub(crate) fn data_bytes(shape: &[usize], encoding: Encoding) -> io::Result<u64> {
    let bytes = shape.iter().try_fold(encoding.bytes() as u64, |bytes, &len| bytes.checked_mul(len as u64));
    bytes.filter(|&bytes| bytes < 1 << 62).ok_or_else(|| invalid(format!("the shape {shape:?} is too large")))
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
        let mut file = File::open(&path)?;
        let Header { type_descriptor, layout, shape } = Header::from_reader(&mut file)
            .map_err(|error| invalid(format!("it is no .npy file ({error})")))?;
        let encoding = type_descriptor.as_string().and_then(|descriptor| Encoding::parse(descriptor));
        let encoding = encoding.ok_or_else(|| {
            invalid(format!("its type is {type_descriptor}, not integers or floats of up to 64 bits"))
        })?;
        if shape.is_empty() {
            return Err(invalid("it holds one number, and no axis of levels".to_owned()));
        }
        if layout.is_fortran() && shape.iter().filter(|&&len| len > 1).count() > 1 {
            let message = "it is in Fortran order, which scatters each level over the whole file\n\
                           help: save it again with `np.save(path, np.ascontiguousarray(a))`";
            return Err(invalid(message.to_owned()));
        }
        let (start, needed) = (file.stream_position()?, data_bytes(&shape, encoding)?);
        let held = file.metadata()?.len().saturating_sub(start);
        if held < needed {
            let message =
                format!("it is cut short: the shape {shape:?} needs {needed} bytes, but it has {held}");
            return Err(invalid(message));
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
        let type_descriptor =
            format!("'{}'", self.encoding.descriptor()).parse().map_err(io::Error::other)?;
        let header = Header { type_descriptor, layout: Layout::Standard, shape };
        let header_bytes = header.to_bytes().map_err(io::Error::other)?;
        let start = header_bytes.len() as u64;

        let can_grow_in_place = self.draft.is_some() && start == self.start;
        let directory = self.path.parent().unwrap_or(&self.path).to_owned();
        let needed = if can_grow_in_place { bytes - held } else { bytes };
        let free = fs4::available_space(&directory)?;
        if needed > free {
            let (needed, free) = (needed as f64 / 1e9, free as f64 / 1e9);
            let message = format!("{levels} levels need {needed:.2} GB, but only {free:.2} GB are free");
            return Err(io::Error::new(io::ErrorKind::StorageFull, message));
        }
        if !can_grow_in_place {
            // Unlike a plain temporary file, this gets the permissions of any other output.
            let create = |path: &Path| File::create_new(path);
            let draft =
                tempfile::Builder::new().prefix("gridlift-").suffix(".part").make_in(directory, create)?;
            let (mut file, draft) = draft.into_parts();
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
        self.shape = header.shape;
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
        // Some file systems report a full disk only now.
        if self.draft.is_some() {
            self.at(0)?.sync_all()?;
        }
        self.draft.take().map_or(Ok(()), |draft| draft.persist(&self.path)).map_err(|failure| {
            self.draft = Some(failure.path);
            failure.error
        })
    }
}
