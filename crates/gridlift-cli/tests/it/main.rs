//! Tests of the command, as a user runs it.

mod cases;
mod files;
mod formats;
mod gpu;
mod gradients;
#[cfg(unix)]
mod interrupted;
mod seismic;
mod streaming;

use std::path::Path;
use std::process::Command;

/// Runs `gridlift` in `folder`. Gives what it printed, or its message if it refused.
fn gridlift<S: AsRef<std::ffi::OsStr>>(
    folder: &Path,
    args: impl IntoIterator<Item = S>,
) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gridlift"));
    let done = command.env("GRIDLIFT_EMULATOR", "1").current_dir(folder).args(args).output().unwrap();
    let [printed, message] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    match done.status.code() {
        Some(0) => Ok(printed),
        Some(1 | 2) => Err(message),
        other => panic!("it ended with {other:?}: {message}"),
    }
}

/// The shape and the entries of a file of floats.
fn load(path: &Path) -> (Vec<u64>, Vec<f64>) {
    let array = gridlift_files::npy::Npy::open(path).unwrap().read().unwrap();
    (array.shape().iter().map(|&len| len as u64).collect(), array.into_iter().collect())
}
