//! Prints a stage of the pipeline.

use gridlift_compiler::{Binding, Node, Plan, Routine, Stage, linearize};
use gridlift_domain::Geometry;
use gridlift_jit::{Listing, Vectors, list};
use gridlift_lang::ir::{FieldId, Time};
use rustc_hash::FxHashSet;

use crate::program::{Specialized, kernels};
use crate::{Backend, Engine, Error, Partition};

impl Engine {
    /// What the rank in the middle of `partition` exchanges in the time loop.
    pub fn explain_exchanges(&self, geometry: &Geometry, partition: &Partition) -> Result<String, Error> {
        let middle = partition.counts().iter().fold(0, |rank, count| rank * count + count / 2);
        let specialized =
            self.specialize(geometry, Some((partition, middle)), self.backend(), &mut |_, _| {})?;
        Ok(specialized.distribution.iter().map(|it| it.describe(&specialized.clusters)).collect())
    }

    /// The program at `stage`, as compiled for `geometry` and for fields with the halos that it asks for.
    pub fn explain(&self, geometry: &Geometry, stage: Stage) -> Result<String, Error> {
        let mut observed = None;
        let backend = if stage == Stage::Ptx { Backend::Cuda } else { self.backend() };
        let specialized = self.specialize(geometry, None, backend, &mut |seen, clusters| {
            observed = observed.take().or((seen == stage).then(|| clusters.to_string()))
        })?;
        if let Some(text) = observed {
            return Ok(text);
        }
        let plan = linearize(&specialized.clusters, &specialized.own_layouts);
        let vectors = self.settings().options.backend.vectors().unwrap_or(Vectors::Portable);
        let listings = |part: fn(Listing) -> String| {
            let listed =
                plan.routines.iter().flat_map(kernels).map(|kernel| Ok(part(list(kernel, vectors)?)));
            listed.collect::<Result<Vec<_>, Error>>().map(|texts| texts.join("\n"))
        };
        match stage {
            Stage::Linearized => Ok(plan.show(&specialized.clusters, &specialized.own_layouts)),
            Stage::Clif => listings(|listing| listing.clif),
            Stage::Assembly => listings(|listing| listing.assembly),
            Stage::Ptx => Ok(gridlift_cuda::listing(&plan, &specialized.ghosts(&specialized.own_layouts))),
            _ => summary(&specialized, &plan, vectors),
        }
    }
}

fn summary(specialized: &Specialized, plan: &Plan, vectors: Vectors) -> Result<String, Error> {
    let mut text: String = specialized.clusters.notes.iter().map(|note| format!("{note}\n")).collect();
    for (phase, block) in plan.phases.blocks() {
        for routine in block.iter().flat_map(|node| node.clusters()).map(|&routine| &plan.routines[routine]) {
            if !routine.loops.is_empty() {
                text += &format!("{phase}: {}\n", describe(specialized, routine, vectors)?);
            }
        }
    }
    text += &time_tiles(specialized, plan);
    text += &crate::streams::describe(specialized, plan);
    let symbols = &specialized.clusters.symbols;
    let fields =
        symbols.equations.fields.iter().zip(&symbols.storage).zip(&specialized.own_layouts).enumerate();
    let (mut fixed, mut per_level) = (0, 0);
    for (_, ((field, storage), layout)) in fields.filter(|&(id, _)| plan.uses(FieldId(id))) {
        *if matches!(field.time, Time::Saved { .. }) { &mut per_level } else { &mut fixed } +=
            storage.slots * layout.bytes();
    }
    let megabytes = |bytes: usize| bytes as f64 / 1e6;
    Ok(text
        + &format!(
            "memory: {:.3} MB, and {:.3} MB for each saved level and sparse row\n",
            megabytes(fixed),
            megabytes(per_level)
        ))
}

/// Whether steps can share time tiles, or which dependence ends the tiles at each step.
fn time_tiles(specialized: &Specialized, plan: &Plan) -> String {
    let routines: Vec<_> =
        plan.phases.step.iter().flat_map(Node::clusters).map(|&routine| &plan.routines[routine]).collect();
    let in_tiles =
        || routines.iter().filter(|routine| routine.can_tile).flat_map(|routine| &routine.bindings);
    if in_tiles().next().is_none() {
        return String::new();
    }
    // What tiles write, and then what is made from that outside them, is complete only when they end.
    let tiled: FxHashSet<_> = in_tiles().filter(|it| !it.written.is_empty()).map(|it| it.field).collect();
    let mut late = FxHashSet::default();
    for routine in routines.iter().chain(&routines).filter(|routine| !routine.can_tile) {
        let reads = || routine.bindings.iter().filter(|it| it.written.is_empty());
        if reads().any(|it| tiled.contains(&it.field) || late.contains(&it.field)) {
            late.extend(routine.bindings.iter().filter(|it| !it.written.is_empty()).map(|it| it.field));
        }
    }
    let is_anywhere = |it: &Binding| {
        it.written.is_empty() && (it.in_prologue || it.touch.is_some_and(|touch| touch.reach.is_none()))
    };
    let feeds_back =
        in_tiles().find(|it| late.contains(&it.field) || tiled.contains(&it.field) && is_anywhere(it));
    match (feeds_back, plan.phases.step.iter().any(|node| branches_on(node, &late))) {
        (Some(binding), _) => {
            let name = &specialized.clusters.symbols.equations[binding.field].name;
            format!("time tiles: they end where a stencil needs `{name}`, which depends on the whole grid\n")
        }
        (None, true) => "time tiles: they end at a condition that depends on the whole grid\n".into(),
        (None, false) => {
            "time tiles: several steps can share one; the run times them against plain steps\n".into()
        }
    }
}

fn branches_on(node: &Node<usize>, fields: &FxHashSet<FieldId>) -> bool {
    matches!(node, Node::If { condition: flag, .. } | Node::Repeat { until: Some(flag), .. } if fields.contains(flag))
        || node.blocks().into_iter().flatten().any(|inner| branches_on(inner, fields))
}

/// What a routine writes, what each of its points costs, and how it will run.
fn describe(specialized: &Specialized, routine: &Routine, vectors: Vectors) -> Result<String, Error> {
    let symbols = &specialized.clusters.symbols;
    let written = routine.bindings.iter().filter(|binding| !binding.written.is_empty());
    let names: Vec<_> =
        written.map(|binding| format!("`{}`", symbols.equations[binding.field].name)).collect();
    let costs = kernels(routine).filter(|kernel| !kernel.loops.is_empty()).map(|kernel| kernel.cost());
    let (operations, loads) =
        costs.fold((0, 0), |(operations, loads), cost| (operations + cost.operations, loads + cost.loads));
    let streamed = routine
        .bindings
        .iter()
        .filter(|binding| symbols.storage[binding.field.0].extents.len() >= routine.kernel.loops.len());
    let passes = |binding: &Binding| binding.touch.map_or(0, |touch| 1 + usize::from(touch.writes));
    let bytes: usize =
        streamed.map(|binding| passes(binding) * symbols.storage[binding.field.0].element.bytes()).sum();
    let tiles = match (routine.can_tile, routine.collides) {
        (true, _) => "it can run in time tiles",
        (false, true) => "its additions may collide, so it runs outside time tiles",
        (false, false) => "it is no stencil over the grid's first axes, so it runs outside time tiles",
    };
    let inner_loop = list(&routine.kernel, vectors)?.summary;
    Ok(format!(
        "{}: {operations} operations, {loads} loads and {bytes} bytes a point; {inner_loop}; {tiles}",
        names.join(", ")
    ))
}
