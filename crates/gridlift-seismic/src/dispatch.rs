//! Hands out shots as workers fall free, on any rank, and brings their shares to rank 0.
//! Nothing else knows where a shot runs.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use gridlift::Communicator;

use crate::journal::Share;

/// How long rank 0 waits for its own workers before it looks for letters from the others.
const BETWEEN_LOOKS: Duration = Duration::from_millis(2);

/// A shot that a worker has finished.
pub struct Done {
    pub shot: usize,
    pub share: Share,
    /// Whether it ran on another rank than 0.
    pub is_remote: bool,
}

/// Runs `work` for each of the `shots` that rank 0 names, on one of any rank's `workers`. Rank 0 gives
/// them to `finish` as they come. The first error ends it, once the shots that are running have.
pub fn dispatch<W: Sync>(
    ranks: &Communicator,
    workers: &[W],
    shots: &[usize],
    work: impl Fn(&W, usize) -> Result<Share> + Sync,
    finish: impl FnMut(Done) -> Result<()>,
) -> Result<()> {
    let mut all_workers = [workers.len() as f64];
    ranks.combine(&mut all_workers, |a, b| a + b)?;
    if ranks.rank() == 0 {
        lead(ranks, (workers, all_workers[0] as usize - workers.len()), shots, &work, finish)?;
    } else {
        follow(ranks, workers, &work)?;
    }
    // Until rank 0 has finished, it would take any message for a worker's.
    Ok(ranks.broadcast(Vec::new()).map(drop)?)
}

type Work<'a, W> = &'a (dyn Fn(&W, usize) -> Result<Share> + Sync);

fn lead<W: Sync>(
    ranks: &Communicator,
    (workers, mut remote_workers): (&[W], usize),
    shots: &[usize],
    work: Work<'_, W>,
    mut finish: impl FnMut(Done) -> Result<()>,
) -> Result<()> {
    let taken = AtomicUsize::new(0);
    let next = || shots.get(taken.fetch_add(1, Ordering::Relaxed)).copied();
    std::thread::scope(|scope| {
        let (sender, own) = sync_channel(0);
        for worker in workers {
            let (sender, mut shots) = (sender.clone(), std::iter::from_fn(next));
            let done = move |shot| work(worker, shot).map(|share| Done { shot, share, is_remote: false });
            std::thread::Builder::new()
                .spawn_scoped(scope, move || shots.all(|shot| sender.send(done(shot)).is_ok()))?;
        }
        drop(sender);
        loop {
            // Each letter asks for a shot, and all but a worker's first bring one back.
            while let Some(rank) = ranks.sender_among(1..ranks.size())? {
                let (letter, shot) = (ranks.receive(rank)?, next());
                ranks.send(rank, &shot.map_or_else(Vec::new, |shot| shot.to_le_bytes().into()));
                remote_workers -= usize::from(shot.is_none());
                if let Some((&shot, share)) = letter.split_first_chunk() {
                    let share = Share::from_bytes(share).context("a rank sent no share")?;
                    finish(Done { shot: usize::from_le_bytes(shot), share, is_remote: true })?;
                }
            }
            match own.recv_timeout(BETWEEN_LOOKS) {
                Ok(done) => finish(done?)?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) if remote_workers == 0 => return Ok(()),
                Err(RecvTimeoutError::Disconnected) => std::thread::sleep(BETWEEN_LOOKS),
            }
        }
    })
}

fn follow<W: Sync>(ranks: &Communicator, workers: &[W], work: Work<'_, W>) -> Result<()> {
    let line = Mutex::new(());
    let ask = |letter: &[u8]| -> Result<Option<usize>> {
        let _turn = line.lock().unwrap_or_else(PoisonError::into_inner);
        ranks.send(0, letter);
        Ok(ranks.receive(0)?.try_into().ok().map(usize::from_le_bytes))
    };
    let serve = |worker| {
        let mut letter = Vec::new();
        while let Some(shot) = ask(&letter)? {
            // This rank's other workers must not go on through all the shots.
            let share = work(worker, shot).inspect_err(|error| drop(ranks.fail(error)))?;
            letter = [&shot.to_le_bytes()[..], &share.to_bytes()].concat();
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let start = |worker| std::thread::Builder::new().spawn_scoped(scope, move || serve(worker));
        let threads = workers.iter().map(start).collect::<Result<Vec<_>, _>>()?;
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use anyhow::ensure;

    use super::*;

    /// What each of three ranks of two workers ends with: the shots that came back, and on which ranks they ran.
    fn run(work: impl Fn(usize) -> Result<()> + Sync) -> Vec<Result<Vec<(usize, f64)>>> {
        let rank = |ranks: Communicator| {
            let mut done = Vec::new();
            let work = |_: &(), shot| {
                work(shot).map(|()| Share { numbers: vec![ranks.rank() as f64], values: vec![] })
            };
            let finish = |Done { shot, share, .. }| {
                done.push((shot, share.numbers[0]));
                Ok(())
            };
            dispatch(&ranks, &[(); 2], &Vec::from_iter(0..20), work, finish)
                .map_err(|error| ranks.fail(error))?;
            Ok(done)
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> =
                Communicator::threads(3).into_iter().map(|it| scope.spawn(move || rank(it))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        })
    }

    #[test]
    fn workers_that_are_busy_get_no_more_shots() {
        // Five of the six workers are held up until the last shot has begun.
        let last = Barrier::new(6);
        let work = |shot| {
            (shot < 5 || shot == 19).then(|| last.wait());
            Ok(())
        };
        let mut done = run(work).remove(0).unwrap();
        done.sort_by_key(|&(shot, _)| shot);
        assert!(done.iter().map(|it| it.0).eq(0..20));
        assert!(done[5..].iter().all(|it| it.1 == done[5].1), "{done:?}");
        assert_eq!(done[..6].iter().map(|it| it.1).sum::<f64>(), 6.0);
    }

    #[test]
    fn an_error_in_one_shot_ends_every_rank() {
        let outcomes = run(|shot| {
            ensure!(shot != 7, "it overflowed");
            Ok(())
        });
        assert!(
            outcomes.into_iter().all(|outcome| outcome.unwrap_err().to_string().ends_with("it overflowed"))
        );
    }
}
