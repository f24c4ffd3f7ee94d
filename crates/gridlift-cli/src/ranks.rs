//! What the commands do when `mpirun` or `srun` has started several of them.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::Path;

use gridlift::ndarray::ArrayViewD;
use gridlift::{Communicator, Part, Real, Report};
use gridlift_files::{Outputs, npy};

use crate::Result;

/// How many processes a launcher has started for MPI. Starting MPI just to ask would slow every command.
fn launched() -> usize {
    let number = |name: &str| std::env::var(name).ok()?.parse().ok();
    let by_slurm = || number("PMIX_RANK").and(number("SLURM_NTASKS"));
    number("OMPI_COMM_WORLD_SIZE").or(number("PMI_SIZE")).or_else(by_slurm).unwrap_or(1)
}

/// The ranks that a launcher has started, or this process alone.
pub fn join() -> Result<Communicator> {
    match launched() {
        ..=1 => Ok(Communicator::alone()),
        #[cfg(feature = "mpi")]
        _ => Ok(Communicator::world()?),
        #[cfg(not(feature = "mpi"))]
        ranks => Err(format!(
            "this is one of {ranks} ranks, but was built without MPI\n\
             help: install it with `--features mpi`, or let each process work alone with `--ranks 1`"
        )
        .into()),
    }
}

/// Refuses to make one run of processes that were meant to be separate ones.
pub fn check_same_command(ranks: &Communicator) -> Result<()> {
    let words: Vec<_> = std::env::args_os().skip(1).map(|word| word.into_encoded_bytes()).collect();
    if ranks.broadcast(words.join(&0))? != words.join(&0) {
        return Err(
            "the ranks were given different commands\nhelp: to let each work alone, add `--ranks 1`".into()
        );
    }
    Ok(())
}

/// Ends all ranks with `message`. Rank 0 gets the one to print, which may be another's.
pub fn fail(ranks: &Communicator, message: &str) -> Option<String> {
    let message = message.trim_start_matches("error: ");
    let first = ranks.fail(message);
    // A mistake that all ranks find belongs to none of them.
    let is_own = first.rank == 0 || first.message == message;
    (ranks.rank() == 0).then(|| if is_own { first.message } else { first.to_string() })
}

/// The slowest rank's times, and the memory of all.
pub fn total(ranks: &Communicator, mut report: Report) -> Result<Report> {
    let (mut seconds, mut bytes) =
        ([report.compile_seconds, report.run_seconds], [report.field_bytes as f64]);
    ranks.combine(&mut seconds, f64::max)?;
    ranks.combine(&mut bytes, |a, b| a + b)?;
    ([report.compile_seconds, report.run_seconds], report.field_bytes) = (seconds, bytes[0] as usize);
    Ok(report)
}

/// The shape of a whole array, and where this rank's `part` starts in it. Any levels come first.
pub fn place(part: &Part, own_shape: &[usize]) -> (Vec<usize>, Vec<usize>) {
    let levels = &own_shape[..own_shape.len().saturating_sub(part.whole.len())];
    let corner = levels.iter().map(|_| 0).chain(part.ranges.iter().map(|range| range.start));
    ([levels, &part.whole].concat(), corner.collect())
}

/// Drafts one `.npy` file on rank 0, and lets every rank write its own `part` there.
pub fn write<V: Real>(
    ranks: &Communicator,
    (array, part): (ArrayViewD<'_, V>, &Part),
    path: &Path,
    outputs: &mut Outputs,
) -> Result<()> {
    let ((shape, corner), mut draft) = (place(part, array.shape()), Vec::new());
    if ranks.rank() == 0 {
        outputs.add(path, |file| npy::write_blocks::<V>(&shape, [], file))?;
        draft = outputs.last_draft().map_or(&[][..], |path| path.as_os_str().as_encoded_bytes()).to_vec();
    }
    let draft = ranks.broadcast(draft)?;
    let write = || {
        let file = File::options().write(true).open(path_of(&draft))?;
        npy::write_part(array, &shape, &corner, &file)?;
        file.sync_data()
    };
    let failure = |error: io::Error| {
        format!("cannot write `{}`: {error}\nhelp: all ranks must share the file system", path.display())
    };
    if part.is_first {
        write().map_err(failure)?;
    }
    Ok(())
}

#[cfg(unix)]
fn path_of(bytes: &[u8]) -> &OsStr {
    std::os::unix::ffi::OsStrExt::from_bytes(bytes)
}

#[cfg(not(unix))]
fn path_of(bytes: &[u8]) -> &OsStr {
    str::from_utf8(bytes).unwrap_or_default().as_ref()
}
