//! Hands out shots and gathers their shares. Nothing else knows where a shot runs.

use std::sync::mpsc::sync_channel;

use anyhow::Result;

use crate::journal::Share;

/// How many finished shots a worker may hold while an earlier shot is still running.
pub const BACKLOG: usize = 2;

/// Runs `work` for each of `shots` on one of the `workers`, and gives the shares to `gather` in the order of the
/// shots. So a sum has the same bits however many workers there are. The first error ends it.
pub fn dispatch<W: Sync>(
    workers: &[W],
    shots: usize,
    work: impl Fn(&W, usize) -> Result<Share> + Sync,
    mut gather: impl FnMut(usize, Share),
) -> Result<()> {
    std::thread::scope(|scope| {
        let (work, mut queues) = (&work, Vec::new());
        for (first, worker) in workers.iter().enumerate() {
            let (sender, queue) = sync_channel(BACKLOG);
            let mut own = (first..shots).step_by(workers.len());
            std::thread::Builder::new()
                .spawn_scoped(scope, move || own.all(|shot| sender.send(work(worker, shot)).is_ok()))?;
            queues.push(queue);
        }
        for shot in 0..shots {
            gather(shot, queues[shot % workers.len()].recv()??);
        }
        Ok(())
    })
}
