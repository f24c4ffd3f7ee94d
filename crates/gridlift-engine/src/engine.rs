//! A program, with what has been compiled from it so far.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use gridlift_compiler::distribute::{Partition, choose_partition, distribute};
use gridlift_compiler::{Clusters, Pass, Stage, Target, optimize};
use gridlift_cuda::Gpu;
use gridlift_domain::{Geometry, check_geometry};
use gridlift_kernel::Type;
use gridlift_lang::ir::Equations;
use gridlift_runtime::Threads;

use crate::program::Specialized;
use crate::{Backend, Error, Options, Ranks, Run};

/// What a run needs of its engine.
pub(crate) struct Settings {
    pub equations: Arc<Equations>,
    pub precision: Type,
    pub options: Options,
    pub threads: Arc<Threads>,
    /// The card, if the back end is for one.
    pub gpu: Option<&'static Gpu>,
}

/// The most recently used of some things that are slow to make.
pub(crate) struct Recent<T>(Mutex<Vec<Arc<T>>>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::new(Vec::new()))
    }
}

impl<T> Recent<T> {
    const CAPACITY: usize = 16;

    pub(crate) fn get_or_make(
        &self,
        is_wanted: impl Fn(&T) -> bool,
        make: impl FnOnce() -> Result<T, Error>,
    ) -> Result<Arc<T>, Error> {
        let mut items = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let item = match items.iter().position(|item| is_wanted(item)) {
            Some(position) => items.remove(position),
            None => Arc::new(make()?),
        };
        items.truncate(Self::CAPACITY - 1);
        items.insert(0, Arc::clone(&item));
        Ok(item)
    }
}

/// Compiles and runs one program. Several threads may use it at once.
pub struct Engine {
    settings: Arc<Settings>,
    specialized: Recent<Specialized>,
}

impl Engine {
    /// An engine for fields of type `precision`. Nothing is compiled until lengths are known.
    pub fn new(equations: Arc<Equations>, precision: Type, mut options: Options) -> Result<Self, Error> {
        if !precision.is_float() {
            return Err(Error::Binding(format!("fields cannot hold {precision:?}")));
        }
        if options.backend == Backend::Auto {
            options.backend = Backend::available().last().unwrap_or(Backend::Interpreter);
        }
        let gpu = (options.backend == Backend::Cuda).then(Gpu::shared).transpose().map_err(Error::NoGpu)?;
        if !options.backend.is_available() {
            return Err(Error::Unavailable(options.backend));
        }
        let threads = Arc::new(Threads::new(options.threads));
        Ok(Self {
            settings: Arc::new(Settings { equations, precision, options, threads, gpu }),
            specialized: Recent::default(),
        })
    }

    /// The back end in use.
    pub fn backend(&self) -> Backend {
        self.settings.options.backend
    }

    /// Begins a run on `geometry`. Machine code is made at its first call, once layouts are known.
    pub fn start(&self, geometry: &Geometry) -> Result<Run, Error> {
        self.start_on(geometry, None)
    }

    /// The same as one of `ranks`. Its dense fields are then its blocks of the whole ones.
    pub fn start_on(&self, geometry: &Geometry, ranks: Option<&Ranks>) -> Result<Run, Error> {
        let ranks = ranks.filter(|ranks| ranks.communicator().size() > 1);
        if ranks.is_some() && self.backend() == Backend::Interpreter {
            return Err(Error::Binding("the back end `interpreter` cannot be distributed over ranks".into()));
        }
        let place = ranks.map(|ranks| (ranks.partition(), ranks.communicator().rank()));
        let mut compile_seconds = 0.0;
        let specialize = || {
            let clock = Instant::now();
            let specialized = self.specialize(geometry, place, self.backend(), &mut |_, _| {});
            compile_seconds = clock.elapsed().as_secs_f64();
            specialized
        };
        let specialized = self.specialized.get_or_make(|known| known.serves(geometry, place), specialize)?;
        Run::new(Arc::clone(&self.settings), specialized, geometry, ranks.cloned(), compile_seconds)
    }

    /// The best way to share a grid among `ranks` that the programs of all `engines` allow.
    pub fn partition(engines: &[&Self], geometry: &Geometry, ranks: usize) -> Result<Partition, Error> {
        let programs =
            engines.iter().map(|engine| engine.optimize(geometry, engine.backend(), &mut |_, _| {}));
        Ok(choose_partition(&programs.collect::<Result<Vec<_>, _>>()?, ranks)?)
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The program for the whole grid, or for one rank's `place` in it.
    pub(crate) fn specialize(
        &self,
        geometry: &Geometry,
        place: Option<(&Partition, usize)>,
        backend: Backend,
        observe: &mut dyn FnMut(Stage, &Clusters),
    ) -> Result<Specialized, Error> {
        let Settings { equations, options, .. } = &*self.settings;
        let mut clusters = self.optimize(geometry, backend, observe)?;
        if place.is_some_and(|(partition, _)| partition.lengths() != &geometry.lengths[..equations.rank()]) {
            return Err(Error::Binding("the ranks' blocks are of another grid".into()));
        }
        // A GPU has no time tiles for deep margins to serve.
        let steps = options.schedule.map(|it| it.steps).or((backend == Backend::Cuda).then_some(1));
        let part = place.map(|(partition, rank)| distribute(&mut clusters, partition, rank, steps));
        Specialized::new(clusters, geometry, equations.fields.len(), part.transpose()?)
    }

    fn optimize(
        &self,
        geometry: &Geometry,
        backend: Backend,
        observe: &mut dyn FnMut(Stage, &Clusters),
    ) -> Result<Clusters, Error> {
        let Settings { equations, precision, options, .. } = &*self.settings;
        let rank = equations.rank();
        if (geometry.lengths.len(), geometry.spacing.len(), geometry.origin.len())
            != (equations.axes.len(), rank, rank)
        {
            return Err(Error::Binding(format!(
                "the program has {} axes, {rank} of them in its grid",
                equations.axes.len()
            )));
        }
        check_geometry(equations, geometry)?;
        // Fused mesh loops are woven for a CPU's caches.
        let mut disabled = options.disabled.clone();
        disabled.extend((backend == Backend::Cuda).then_some(Pass::HardFuse));
        Ok(optimize(equations, Target { geometry, precision: *precision, disabled: &disabled }, observe)?)
    }
}
