//! Runs blocks of a loop that adds to shared entries on many threads, with plain loads and stores.
//!
//! Blocks of one colour share no entry, and a colour starts when the one before has ended. So each
//! entry gets its additions in one order, however many threads there are.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::denormals::FlushDenormals;
use crate::executor::Crew;
use crate::task::Task;
use crate::team::{Padded, wait_until};
use crate::{Batch, Work};

/// Entries count as shared if they are in one aligned run of this many, which keeps threads off
/// each other's cache lines.
const LINE: usize = 16;

/// Blocks of work, in the order they start.
#[derive(Debug)]
pub struct Colouring<B> {
    /// Each block, and how many must have ended before it starts.
    blocks: Vec<(B, usize)>,
    /// The most that can run at once.
    width: usize,
}

impl<B: Sync> Colouring<B> {
    /// Blocks that run one after another.
    pub fn in_order(blocks: Vec<B>) -> Self {
        Self { blocks: blocks.into_iter().zip(0..).collect(), width: 1 }
    }

    /// Colours `blocks`, given a way to append the offsets that one adds to. If they meet too often
    /// to keep two threads busy they stay in order, which is best for the cache.
    pub fn new(blocks: Vec<B>, targets: impl FnMut(&B, &mut Vec<i64>)) -> Self {
        let is_wide = |colours: &Vec<u32>| colours.iter().all(|&it| 2 * (it as usize + 1) <= blocks.len());
        let Some(colours) = first_fit(&blocks, targets).filter(is_wide) else {
            return Self::in_order(blocks);
        };
        let mut coloured: Vec<_> = blocks.into_iter().zip(colours.iter().copied()).collect();
        coloured.sort_by_key(|&(_, colour)| colour);
        let width = coloured.chunk_by(|a, b| a.1 == b.1).map(<[_]>::len).max().unwrap_or(1);
        let earlier: Vec<_> =
            (0..u32::BITS).map(|colour| colours.iter().filter(|&&it| it < colour).count()).collect();
        let blocks = coloured.into_iter().map(|(block, colour)| (block, earlier[colour as usize])).collect();
        Self { blocks, width }
    }

    /// The blocks of each colour.
    pub fn colours(&self) -> impl Iterator<Item = impl Iterator<Item = &B>> {
        self.blocks.chunk_by(|a, b| a.1 == b.1).map(|colour| colour.iter().map(|(block, _)| block))
    }

    fn run(&self, crew: &mut Crew, threads: usize, run: impl Fn(&B) + Sync) {
        let [started, ended] = [(); 2].map(|()| Padded::<AtomicUsize>::default());
        crew.run(threads.min(self.width), &|_, _| {
            let _mode = FlushDenormals::new();
            while let Some((block, earlier)) = self.blocks.get(started.0.fetch_add(1, Relaxed)) {
                wait_until(|| ended.0.load(Acquire) >= *earlier);
                run(block);
                ended.0.fetch_add(1, Release);
            }
        });
    }
}

/// Gives each block the first colour that none of its lines has yet, unless the colours run out.
fn first_fit<B>(blocks: &[B], mut targets: impl FnMut(&B, &mut Vec<i64>)) -> Option<Vec<u32>> {
    let (mut taken, mut offsets) = (Vec::<u32>::new(), Vec::new());
    let colour = |block| {
        offsets.clear();
        targets(block, &mut offsets);
        let last = offsets.iter().try_fold(0, |last, &it| Some(usize::try_from(it).ok()?.max(last)))?;
        taken.resize(taken.len().max(last / LINE + 1), 0);
        let lines = || offsets.iter().map(|&offset| offset as usize / LINE);
        let colour = lines().fold(0, |all, line| all | taken[line]).trailing_ones();
        let bit = 1u32.checked_shl(colour)?;
        lines().for_each(|line| taken[line] |= bit);
        Some(colour)
    };
    blocks.iter().map(colour).collect()
}

impl Batch<'_, '_> {
    /// Runs the prologue of `work`, and then `run` on each block with the arguments that it has filled.
    ///
    /// # Safety
    /// As for [`Batch::submit`]. `run` touches only the buffers that `work` uses, and of those it
    /// writes only the block's targets, which no block reads.
    pub unsafe fn run_coloured<B: Sync>(
        &mut self,
        work: &Work,
        arguments: &[u64],
        colouring: &Colouring<B>,
        run: impl Fn(&B, &[u64]) + Sync,
    ) {
        let mut task = Task { work, arguments: arguments.into(), bounds: Default::default(), entries: None };
        // SAFETY: the caller's promise.
        let (crew, threads) = unsafe { self.make_way(&mut task) };
        let arguments = &task.arguments[..];
        colouring.run(crew, threads, |block| run(block, arguments));
        for refresh in &work.refreshes {
            let ghosts = &refresh.ghosts;
            // SAFETY: all blocks are done, and nothing that is waiting uses this buffer.
            unsafe { ghosts.refresh(arguments[refresh.slot] as *mut u8, &ghosts.everywhere(false)) }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;
    use std::sync::Arc;

    use super::*;
    use crate::{Executor, Threads};

    /// Blocks of 100 entries, which overlap the next `reach` blocks.
    fn band(reach: i64) -> Colouring<Range<i64>> {
        let blocks = (0..80).map(|block| 100 * block..100 * (block + reach) + 50).collect();
        Colouring::new(blocks, |block, offsets| offsets.extend(block.clone()))
    }

    #[test]
    fn a_band_takes_one_colour_more_than_it_reaches() {
        for reach in 0..6 {
            assert_eq!(band(reach).colours().count() as i64, reach + 1);
        }
    }

    #[test]
    fn blocks_that_all_meet_keep_their_order() {
        let starts: Vec<_> = band(50).colours().flatten().map(|block| block.start / 100).collect();
        assert_eq!(starts, (0..80).collect::<Vec<_>>());
        assert_eq!(band(50).width, 1);
    }

    #[test]
    fn each_block_runs_once_and_never_beside_one_that_shares_an_entry() {
        let mut executor = Executor::new(Arc::new(Threads::new(Some(4))), &[], 0, None).unwrap();
        let counters = || (0..9000).map(|_| AtomicUsize::new(0)).collect::<Vec<_>>();
        let (users, runs, clashes) = (counters(), counters(), AtomicUsize::new(0));
        band(2).run(&mut executor.crew, 4, |block| {
            let entries = &users[block.start as usize..block.end as usize];
            clashes.fetch_add(entries.iter().map(|it| it.fetch_add(1, Relaxed)).sum(), Relaxed);
            std::thread::sleep(std::time::Duration::from_micros(200));
            entries.iter().for_each(|it| it.store(0, Relaxed));
            runs[block.start as usize / 100].fetch_add(1, Relaxed);
        });
        assert_eq!(clashes.into_inner(), 0);
        assert!(runs[..80].iter().all(|it| it.load(Relaxed) == 1));
    }
}
