//! A program specialised on lengths, and then compiled for layouts.

use std::sync::{Arc, Mutex};

use gridlift_compiler::distribute::{Distribution, Partition};
use gridlift_compiler::{Clusters, Level, Plan, Routine, linearize};
use gridlift_domain::Geometry;
use gridlift_jit::{Cache, Functions, Vectors};
use gridlift_kernel::{Kernel, Layout, Op};
use gridlift_lang::ir::FieldId;
use gridlift_runtime::{Ghosts, OutOfMemory, Refresh, Rolling, Use, Work};

use crate::Error;
use crate::compiled::Workspace;
use crate::engine::Recent;
use crate::halo::Halo;

pub(crate) struct Specialized {
    geometry: Geometry,
    pub clusters: Clusters,
    /// If the clusters are one rank's.
    pub distribution: Option<Distribution>,
    /// The user's fields' shapes, without levels.
    pub shapes: Vec<Vec<usize>>,
    pub halos: Vec<Halo>,
    /// The layout of each field that a run allocates itself.
    pub own_layouts: Vec<Layout>,
    pub programs: Recent<Program>,
    /// The memory of the last run, and what it learnt, for the next.
    pub idle: Mutex<Option<Box<Workspace>>>,
}

impl Specialized {
    /// The first fields, as many as are `declared`, are the user's.
    pub(crate) fn new(
        clusters: Clusters,
        geometry: &Geometry,
        declared: usize,
        distribution: Option<Distribution>,
    ) -> Result<Self, Error> {
        let (mut shapes, mut halos, mut own_layouts) = (Vec::new(), Vec::new(), Vec::new());
        for ((field, storage), reach) in
            (0..).map(FieldId).zip(&clusters.symbols.storage).zip(clusters.halos())
        {
            let part = distribution.as_ref().filter(|it| it.is_cut(field)).map(|it| it.own(it.rank, field));
            let own = part.as_ref().unwrap_or(&storage.extents);
            let halo = Halo::new(&clusters.symbols, field, own, &reach, part.is_some());
            let shape: Vec<_> = own.iter().map(|extent| (extent.end - extent.start) as usize).collect();
            let with_levels = [&vec![0; halo.widths.len() - shape.len()][..], &shape].concat();
            let layout = Layout::new(storage.element, &with_levels, &halo.widths);
            own_layouts.push(layout.ok_or(OutOfMemory::of(storage.element, &with_levels))?);
            shapes.extend((field.0 < declared).then_some(shape));
            halos.push(halo);
        }
        let (programs, idle) = Default::default();
        Ok(Self {
            geometry: geometry.clone(),
            clusters,
            distribution,
            shapes,
            halos,
            own_layouts,
            programs,
            idle,
        })
    }

    /// The ghosts of each field that has any, in arrays with these `layouts`.
    pub(crate) fn ghosts(&self, layouts: &[Layout]) -> Vec<Option<Arc<Ghosts>>> {
        self.halos.iter().zip(layouts).map(|(halo, layout)| halo.ghosts(layout).map(Arc::new)).collect()
    }

    /// Whether it is for this `place`, and `geometry` has the same lengths, and equal spacings wherever this one has.
    pub(crate) fn serves(&self, geometry: &Geometry, place: Option<(&Partition, usize)>) -> bool {
        let (own, other) = (&self.geometry.spacing, &geometry.spacing);
        let has_same_pattern =
            || (0..own.len()).all(|a| (0..a).all(|b| (own[a] == own[b]) == (other[a] == other[b])));
        self.geometry.lengths == geometry.lengths
            && self.distribution.as_ref().map(|it| (&it.partition, it.rank)) == place
            && other.len() == own.len()
            && geometry.origin.len() == own.len()
            && has_same_pattern()
    }
}

/// Machine code for one layout of each field.
pub(crate) struct Program {
    pub layouts: Vec<Layout>,
    pub plan: Plan,
    /// One for each of the plan's routines, if it is for the CPU. A GPU compiles them as it meets them.
    pub works: Vec<Work>,
    pub ghosts: Vec<Option<Arc<Ghosts>>>,
    /// Whether any kernel uses each field.
    pub is_used: Vec<bool>,
    /// For each phase, the fields that it writes.
    pub writes: [Vec<FieldId>; 4],
    _code: Option<Functions>,
}

/// A routine's kernels, in the order they run.
pub(crate) fn kernels(routine: &Routine) -> impl Iterator<Item = &Kernel> {
    routine.prologue.iter().chain(routine.producers.iter().map(|it| &it.kernel)).chain([&routine.kernel])
}

impl Program {
    /// Without `vectors`, it is for the GPU.
    pub(crate) fn compile(
        specialized: &Specialized,
        layouts: Vec<Layout>,
        vectors: Option<Vectors>,
    ) -> Result<Self, Error> {
        let plan = linearize(&specialized.clusters, &layouts);
        let ghosts = specialized.ghosts(&layouts);
        let (works, code) =
            vectors.map(|vectors| works(&plan, &layouts, &ghosts, vectors)).transpose()?.unzip();

        let mut is_used = vec![false; layouts.len()];
        plan.routines
            .iter()
            .flat_map(|routine| &routine.bindings)
            .for_each(|binding| is_used[binding.field.0] = true);
        let writes = plan.phases.blocks().map(|(_, block)| {
            let bindings = block
                .iter()
                .flat_map(|node| node.clusters())
                .flat_map(|&routine| &plan.routines[routine].bindings);
            let mut fields: Vec<_> =
                bindings.filter(|binding| !binding.written.is_empty()).map(|binding| binding.field).collect();
            fields.sort_unstable();
            fields.dedup();
            fields
        });
        Ok(Self { layouts, plan, works: works.unwrap_or_default(), ghosts, is_used, writes, _code: code })
    }
}

/// Compiles each of the plan's routines for the CPU.
fn works(
    plan: &Plan,
    layouts: &[Layout],
    ghosts: &[Option<Arc<Ghosts>>],
    vectors: Vectors,
) -> Result<(Vec<Work>, Functions), Error> {
    let code =
        Cache::shared().compile(&plan.routines.iter().flat_map(kernels).collect::<Vec<_>>(), vectors)?;
    let mut entries = (0..).map(|position| code.entry(position));
    let mut next_entry = || entries.next().expect("the range has no end");
    let work = |routine: &Routine| {
        let prologue = routine.prologue.as_ref().map(|_| next_entry());
        let rolling = (!routine.producers.is_empty()).then(|| Rolling {
            producers: routine.producers.iter().map(|it| (next_entry(), it.reach.clone())).collect(),
            buffers: routine.scratch.iter().map(|it| (it.slot, it.layout.clone(), it.reach)).collect(),
            block: routine.block.clone(),
        });
        let uses = routine.bindings.iter().map(|binding| {
            let is_on_grid =
                binding.touch.is_some_and(|touch| touch.reach.is_some()) && routine.points.is_none();
            let is_streamed = is_on_grid && !matches!(binding.level, Level::Saved(_));
            let bytes_per_point = if is_streamed { layouts[binding.field.0].element().bytes() } else { 0 };
            Use {
                slot: binding.slot,
                bytes_per_point,
                in_prologue: binding.in_prologue,
                touch: binding.touch,
            }
        });
        let mut refreshes: Vec<Refresh> = Vec::new();
        for binding in &routine.bindings {
            let Some(ghosts) = &ghosts[binding.field.0] else { continue };
            let refresh = |footprint: &_| Refresh {
                slot: binding.slot,
                footprint: Clone::clone(footprint),
                ghosts: Arc::clone(ghosts),
            };
            refreshes.extend(binding.written.iter().map(refresh));
        }
        refreshes.dedup_by(|a, b| (a.slot, &a.footprint) == (b.slot, &b.footprint));
        let kernel = &routine.kernel;
        Work {
            prologue,
            kernel: next_entry(),
            loops: kernel.loops.clone(),
            uses: uses.collect(),
            refreshes,
            rolling,
            tactics: Default::default(),
            can_tile: routine.can_tile,
            reduces: kernel.ops.iter().any(|op| matches!(op, Op::Reduce(..))),
            collides: routine.collides,
            is_strided: kernel
                .streams
                .iter()
                .any(|stream| stream.strides.last().is_some_and(|stride| stride.abs() > 8)),
            cost: cost(routine, vectors),
        }
    };
    Ok((plan.routines.iter().map(work).collect(), code))
}

/// Roughly the instructions of one point.
fn cost(routine: &Routine, vectors: Vectors) -> f64 {
    let of_kernel = |kernel: &Kernel| {
        let is_plain =
            kernel.streams.iter().all(|it| it.dynamic.is_none() && matches!(it.strides.last(), Some(0 | 1)));
        let element = kernel.types.last().map_or(8, |ty| ty.bytes());
        let lanes = if is_plain && routine.points.is_none() { vectors.bytes() / element } else { 1 };
        kernel.ops.len() as f64 / lanes as f64
    };
    kernels(routine).skip(usize::from(routine.prologue.is_some())).map(of_kernel).sum()
}
