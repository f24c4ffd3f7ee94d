//! Runs one task to its end, each thread on its own part of the box.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use gridlift_kernel::{Kernel, Loop};
use smallvec::SmallVec;

use crate::denormals::FlushDenormals;
use crate::executor::Crew;
use crate::task::{Bounds, Task, even_width, for_each_block, intersect};
use crate::team::Padded;

/// Less work than this, in instructions, takes longer to hand to another core than to do.
const SMALLEST_SHARE: f64 = 8e3;
/// A thread's share comes in pieces of about this much work, so that others can take some over.
const PIECE: f64 = 4e6;
/// How many lines a strided loop visits before it moves on: they must all stay in the first cache.
const STRIDED_LINES: i64 = 32;

/// # Safety
/// No other thread touches the task's buffers, and its prologue has run.
pub(crate) unsafe fn run(task: &Task<'_>, crew: &mut Crew, threads: usize, width: i64) {
    let work = task.work;
    let is_free =
        |depth: usize| !work.collides && (task.entries.is_some() || work.loops[depth] == Loop::Independent);
    let rank = task.bounds.len();
    let block_width = |depth: usize| match rank - depth {
        _ if task.entries.is_some() || !is_free(depth) => i64::MAX,
        1 if work.is_strided && rank > 1 && !work.reduces => STRIDED_LINES,
        2 if rank > 2 => even_width(task.bounds[depth], width),
        _ => i64::MAX,
    };
    let widths: SmallVec<i64, 4> = (0..rank).map(block_width).collect();

    // Cut the outermost loop that has enough passes for everyone, or else the one with the most.
    let workers = threads.min((task.cost() / SMALLEST_SHARE) as usize).max(1) as i64;
    let grain = |depth: usize| match depth + 1 == rank && task.entries.is_none() {
        true if work.reduces => Kernel::SEGMENT,
        true => 16,
        false => 1,
    };
    let grains = |depth: usize| {
        (task.bounds[depth][1] - 1).div_euclid(grain(depth)) - task.bounds[depth][0].div_euclid(grain(depth))
            + 1
    };
    let cut = (0..rank)
        .rev()
        .filter(|&depth| is_free(depth) && workers > 1)
        .max_by_key(|&depth| grains(depth).min(4 * workers));
    let workers = cut.map_or(1, |depth| workers.min(grains(depth)));
    let per_worker = cut.map_or(1, |depth| {
        ((task.cost() / PIECE) as i64 / workers).min(grains(depth) / workers / 32).clamp(1, 8)
    });
    let piece = |number: i64| {
        let mut bounds: Bounds = task.bounds.clone();
        if let Some(depth) = cut {
            let first = bounds[depth][0].div_euclid(grain(depth));
            let edges = [number, number + 1]
                .map(|n| (first + grains(depth) * n / (workers * per_worker)) * grain(depth));
            bounds[depth] = intersect(bounds[depth], edges);
        }
        bounds
    };

    let taken: SmallVec<Padded<AtomicI64>, 4> = (0..workers).map(|_| Padded::default()).collect();
    crew.run(workers as usize, &|worker, desk| {
        let _mode = FlushDenormals::new();
        // A thread starts on its own share, which is then in its cache from one step to the next.
        for share in (worker..taken.len()).chain(0..worker) {
            while let number = taken[share].0.fetch_add(1, Relaxed)
                && number < per_worker
            {
                // SAFETY: pieces are cut along an independent loop, and each is taken once.
                for_each_block(&piece(share as i64 * per_worker + number), &widths, &mut |block| unsafe {
                    task.run(block, desk)
                });
            }
        }
    });
    // SAFETY: all pieces are done.
    unsafe { task.refresh_scattered() }
}
