//! The files of the `gridlift` command, for other programs that read and write the same way.
//!
//! This library must not know about the command's options.

pub mod npy;
pub mod outputs;

/// Any failure: its text is the whole message.
pub type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;
