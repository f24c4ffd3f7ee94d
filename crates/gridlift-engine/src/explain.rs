//! Prints a stage of the pipeline.

use gridlift_compiler::{Plan, Routine, Stage, linearize};
use gridlift_domain::Geometry;
use gridlift_jit::{Listing, Vectors, list};
use gridlift_lang::ir::{FieldId, Time};

use crate::program::{Specialized, kernels};
use crate::{Engine, Error};

impl Engine {
    /// The program at `stage`, as compiled for `geometry` and for fields with the halos that it asks for.
    pub fn explain(&self, geometry: &Geometry, stage: Stage) -> Result<String, Error> {
        let mut observed = None;
        let specialized = self.specialize(geometry, &mut |seen, clusters| {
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
    let passes =
        |binding: &gridlift_compiler::Binding| binding.touch.map_or(0, |touch| 1 + usize::from(touch.writes));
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
