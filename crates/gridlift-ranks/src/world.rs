//! The post between processes: MPI.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mpi::Threading;
use mpi::environment::Universe;
use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as _, CommunicatorCollectives, Destination, Source};

use crate::mailbox::{Letter, Mailbox, Post};
use crate::{Communicator, Failure};

/// MPI moves data only within its calls, so a thread makes one this often while the rank computes.
const BETWEEN_ROUNDS: Duration = Duration::from_millis(1);

/// A letter on its way.
struct Transit {
    /// It borrows `bytes`, until it is done.
    request: Option<Request<'static, [u8]>>,
    bytes: Vec<u8>,
}

impl Transit {
    fn is_done(&mut self) -> bool {
        self.request = self.request.take().and_then(|request| request.test().err());
        self.request.is_none()
    }
}

struct Office {
    world: SimpleCommunicator,
    mailbox: Arc<Mailbox>,
    leaving: Vec<Transit>,
    /// With their senders, in the order that they were matched.
    arriving: VecDeque<(usize, Letter, Transit)>,
    /// Comes after `world`, since dropping it ends MPI.
    _universe: Universe,
}

// SAFETY: MPI was started with `Threading::Serialized`, and every call is made under the office's lock.
unsafe impl Send for Office {}

impl Office {
    fn send(&mut self, to: usize, letter: Letter, bytes: Vec<u8>) {
        // SAFETY: the transit keeps the bytes, unchanged, until the request is done.
        let lent = unsafe { std::slice::from_raw_parts(bytes.as_ptr(), bytes.len()) };
        let request =
            self.world.process_at_rank(to as i32).immediate_send_with_tag(StaticScope, lent, letter as i32);
        self.leaving.push(Transit { request: Some(request), bytes });
    }

    fn make_round(&mut self) {
        while let Some((message, status)) = self.world.any_process().immediate_matched_probe() {
            let len = status.count(<u8 as mpi::datatype::Equivalence>::equivalent_datatype());
            let mut bytes = self.mailbox.buffer(len as usize);
            // SAFETY: the transit keeps the bytes, and nothing looks at them until the request is done.
            let lent = unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr(), bytes.len()) };
            let request = Some(message.immediate_matched_receive_into(StaticScope, lent));
            let letter =
                if status.tag() == Letter::Parcel as i32 { Letter::Parcel } else { Letter::Farewell };
            self.arriving.push_back((status.source_rank() as usize, letter, Transit { request, bytes }));
        }
        while let Some((from, letter, transit)) =
            self.arriving.pop_front_if(|(.., transit)| transit.is_done())
        {
            self.mailbox.accept(from, letter, transit.bytes);
        }
        self.leaving.extract_if(.., Transit::is_done).for_each(|transit| self.mailbox.recycle(transit.bytes));
    }

    /// Whether every letter to or from this rank has arrived.
    fn is_idle(&self) -> bool {
        let farewells = self.mailbox.open().has_left.iter().filter(|&&has_left| has_left).count();
        self.leaving.is_empty() && farewells + 1 == self.world.size() as usize
    }
}

fn enter(office: &Mutex<Office>) -> MutexGuard<'_, Office> {
    office.lock().unwrap_or_else(PoisonError::into_inner)
}

struct ByMpi {
    office: Arc<Mutex<Office>>,
    /// The thread that makes rounds, and what stops it when dropped.
    courier: Option<(std::thread::JoinHandle<()>, std::sync::mpsc::Sender<()>)>,
    /// The thread that started MPI.
    founder: std::thread::ThreadId,
}

impl Post for ByMpi {
    fn send(&self, to: usize, letter: Letter, bytes: Vec<u8>) {
        enter(&self.office).send(to, letter, bytes);
    }

    fn deliver(&self) {
        enter(&self.office).make_round();
    }
}

impl Drop for ByMpi {
    /// Waits for all ranks, since a launcher kills them all once one has exited with an error.
    fn drop(&mut self) {
        while !enter(&self.office).is_idle() {
            std::thread::sleep(BETWEEN_ROUNDS);
        }
        if let Some((courier, stop)) = self.courier.take() {
            drop(stop);
            // Had it panicked, the wait above would not have ended.
            let _ = courier.join();
        }
        if std::thread::current().id() != self.founder {
            // No other thread may end MPI.
            std::mem::forget(Arc::clone(&self.office));
        }
    }
}

impl Communicator {
    /// Starts MPI, and joins the ranks that `mpirun` or `srun` launched. A process can do that once.
    ///
    /// Dropping the last clone waits for the other ranks and ends MPI. On another thread than this it leaves
    /// MPI running, which the launcher reports as a failure.
    pub fn world() -> Result<Self, Failure> {
        let refusal = |message: &str| Failure { rank: 0, message: message.into() };
        let (universe, threading) = mpi::initialize_with_threading(Threading::Serialized)
            .ok_or_else(|| refusal("MPI has already been started in this process"))?;
        if threading < Threading::Serialized {
            return Err(refusal("this MPI library lacks MPI_THREAD_SERIALIZED"));
        }
        let world = universe.world().duplicate();
        let (rank, mailbox) = (world.rank() as usize, Mailbox::new(world.size() as usize));
        let machine = world.split_shared(0);
        gridlift_runtime::share_memory(machine.size() as usize);
        let on_cores = ranks_on_cores(machine);
        let office = Arc::new(Mutex::new(Office {
            world,
            mailbox: Arc::clone(&mailbox),
            leaving: Vec::new(),
            arriving: VecDeque::new(),
            _universe: universe,
        }));
        let ((stop, stopped), visited) = (std::sync::mpsc::channel(), Arc::clone(&office));
        let courier = std::thread::spawn(move || {
            while stopped.recv_timeout(BETWEEN_ROUNDS) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
                enter(&visited).make_round();
            }
        });
        let post = ByMpi { office, courier: Some((courier, stop)), founder: std::thread::current().id() };
        Ok(Self::new(rank, on_cores, mailbox, post))
    }
}

/// Launchers bind ranks to cores, to sockets or not at all. Those that may run on the same cores share them.
fn ranks_on_cores(machine: SimpleCommunicator) -> usize {
    let (status, mut hasher) =
        (std::fs::read_to_string("/proc/self/status").unwrap_or_default(), DefaultHasher::new());
    status.lines().find(|line| line.starts_with("Cpus_allowed:")).hash(&mut hasher);
    let (cores, mut all) = (hasher.finish(), vec![0u64; machine.size() as usize]);
    machine.all_gather_into(&cores, &mut all[..]);
    all.iter().filter(|&&theirs| theirs == cores).count()
}
