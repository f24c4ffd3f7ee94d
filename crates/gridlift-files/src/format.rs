//! Tells kinds of file by their names.

use std::path::Path;

/// A kind of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `.npy`
    Npy,
    /// `.sgy` or `.segy`
    Segy,
    /// `.su`
    SeismicUnix,
    /// `.vti`
    Vti,
    /// `.png`
    Png,
    /// `.gif`
    Gif,
}

impl Format {
    /// The kind that the extension names, in upper or lower case.
    pub fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_ascii_lowercase().to_str()? {
            "npy" => Self::Npy,
            "sgy" | "segy" => Self::Segy,
            "su" => Self::SeismicUnix,
            "vti" => Self::Vti,
            "png" => Self::Png,
            "gif" => Self::Gif,
            _ => return None,
        })
    }
}
