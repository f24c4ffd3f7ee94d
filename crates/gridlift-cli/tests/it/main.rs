//! Tests of the command, as a user runs it.

mod cases;
mod files;
mod formats;
mod gpu;
mod gradients;
#[cfg(unix)]
mod interrupted;
#[cfg(feature = "mpi")]
mod ranks;
mod seismic;
mod streaming;

use std::path::Path;
use std::process::Command;

/// Runs `gridlift` in `folder`. Gives what it printed, or its message if it refused.
fn gridlift<S: AsRef<std::ffi::OsStr>>(
    folder: &Path,
    args: impl IntoIterator<Item = S>,
) -> Result<String, String> {
    gridlift_on(1, folder, args)
}

/// The same on this many ranks, which talk only through this machine's memory.
fn gridlift_on<S: AsRef<std::ffi::OsStr>>(
    ranks: usize,
    folder: &Path,
    args: impl IntoIterator<Item = S>,
) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gridlift"));
    if ranks > 1 {
        let options = "--oversubscribe --bind-to none --timeout 120 --mca pml ob1 --mca btl self,vader \
            --mca oob_tcp_if_include lo --mca odls_base_sigkill_timeout 0 -n";
        let program = std::mem::replace(&mut command, Command::new("mpirun"));
        command.args(options.split_whitespace()).arg(ranks.to_string()).arg(program.get_program());
    }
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
