//! Threads borrowed from rayon, which wait for the next job by spinning: a step may take only microseconds.
//!
//! A job must finish with however many of them turn up, so a busy or nested pool only makes it slower.

use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// After this long without a job, a helper goes back to its pool.
const PATIENCE: Duration = Duration::from_micros(500);

/// How many threads runs may use, and where they come from.
#[derive(Debug, Default)]
pub struct Threads {
    count: Option<usize>,
    pool: OnceLock<Option<ThreadPool>>,
}

impl Threads {
    /// This many, the caller's included; or as many as the rayon pool that a run is called in.
    pub fn new(count: Option<usize>) -> Self {
        Self { count, pool: OnceLock::new() }
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.count.unwrap_or_else(rayon::current_num_threads).max(1)
    }

    fn spawn(&self, helper: impl FnOnce() + Send + 'static) {
        let build = |count: usize| ThreadPoolBuilder::new().num_threads(count - 1).build().ok();
        match self.pool.get_or_init(|| self.count.and_then(build)) {
            Some(pool) => pool.spawn(helper),
            None => rayon::spawn(helper),
        }
    }
}

/// Keeps a value on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Padded<T>(pub T);

/// Spins until `is_ready`, giving up the core now and then in case others need it.
pub(crate) fn wait_until(mut is_ready: impl FnMut() -> bool) {
    for spins in 0u64.. {
        if is_ready() {
            return;
        }
        if spins < 256 { std::hint::spin_loop() } else { std::thread::yield_now() }
    }
}

type Job<'a> = &'a (dyn Fn(usize) + Sync);

/// `state` is the job's number, then whether helpers may still join it, then how many are in it.
const OPEN: u64 = 1 << 31;
const NEXT_JOB: u64 = 1 << 32;

struct Board {
    state: Padded<AtomicU64>,
    job: AtomicPtr<Job<'static>>,
    /// Whether each helper is running or queued.
    is_hired: Vec<AtomicBool>,
}

pub(crate) struct Team {
    threads: Arc<Threads>,
    board: Arc<Board>,
}

impl Team {
    pub(crate) fn new(threads: Arc<Threads>) -> Self {
        let is_hired = (0..threads.count()).map(|_| AtomicBool::new(false)).collect();
        Self {
            threads,
            board: Arc::new(Board { state: Padded::default(), job: AtomicPtr::default(), is_hired }),
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.board.is_hired.len()
    }

    /// Calls `job(0)`, and `job(n)` on each helper `n < workers` that arrives before that returns.
    pub(crate) fn run(&mut self, workers: usize, job: Job<'_>) {
        if workers <= 1 {
            return job(0);
        }
        let job: Job<'_> = &|worker| {
            if worker < workers {
                job(worker);
            }
        };
        let board = &self.board;
        board.job.store(std::ptr::from_ref(&job).cast_mut().cast(), SeqCst);
        board.state.0.fetch_add(NEXT_JOB | OPEN, SeqCst);
        let _close = Close(board);
        for (helper, is_hired) in board.is_hired.iter().enumerate().take(workers).skip(1) {
            if !is_hired.load(SeqCst) && !is_hired.swap(true, SeqCst) {
                let board = Arc::clone(board);
                self.threads.spawn(move || board.help(helper));
            }
        }
        job(0);
    }
}

/// Ends a job, also on a panic: no helper may outlive the borrows in it.
struct Close<'a>(&'a Board);

impl Drop for Close<'_> {
    fn drop(&mut self) {
        let state = &self.0.state.0;
        state.fetch_and(!OPEN, SeqCst);
        wait_until(|| state.load(SeqCst).is_multiple_of(OPEN));
    }
}

impl Board {
    fn help(&self, helper: usize) {
        let mut last_job = 0;
        loop {
            let is_new = |state: u64| state & OPEN != 0 && state / NEXT_JOB != last_job;
            let (idle_since, mut looks) = (Instant::now(), 0u32);
            wait_until(|| {
                looks += 1;
                is_new(self.state.0.load(SeqCst))
                    || looks.is_multiple_of(64) && idle_since.elapsed() > PATIENCE
            });
            match self.state.0.try_update(SeqCst, SeqCst, |state| is_new(state).then_some(state + 1)) {
                Ok(state) => {
                    last_job = state / NEXT_JOB;
                    // SAFETY: we joined while the job was open, and `Close` keeps it alive until we leave.
                    unsafe { (*self.job.load(SeqCst))(helper) };
                    self.state.0.fetch_sub(1, SeqCst);
                }
                Err(_) if idle_since.elapsed() <= PATIENCE => {}
                Err(_) => {
                    self.is_hired[helper].store(false, SeqCst);
                    // A job posted just now may have counted on us.
                    if !is_new(self.state.0.load(SeqCst)) || self.is_hired[helper].swap(true, SeqCst) {
                        return;
                    }
                }
            }
        }
    }
}
