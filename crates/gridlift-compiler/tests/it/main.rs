//! Text in, text out: programs, and what each pass makes of them.

mod cancel;
mod copies;
mod domains;
mod factorize;
mod fuse;
mod hard_fuse;
mod hoist;
mod in_place;
mod invert;
mod linearize;
mod reductions;
mod reuse;
mod substitute;

use std::fmt;

use gridlift_compiler::{Clusters, Pass, Plan, Target, linearize, optimize};
use gridlift_domain::Geometry;
use gridlift_kernel::{Cost, Kernel, Layout, Type};
use gridlift_lang::Program;
use gridlift_lang::ir::Time;

const ACOUSTIC: &str = "
    u: TimeFunction; vp, damp: Function;
    for t { solve u[t+1]: u.dt2 / vp^2 + damp * u.dt = u.laplace; }";

/// A program after some passes. It prints as its clusters, then the passes' notes.
struct Compiled {
    clusters: Clusters,
    layouts: Vec<Layout>,
    plan: Plan,
}

/// Runs just `passes` on `text`, in f32 with 20 entries along every axis and equal spacings.
fn compile(text: &str, passes: &[Pass]) -> Compiled {
    compile_at(20, text, passes)
}

fn compile_at(length: usize, text: &str, passes: &[Pass]) -> Compiled {
    let program = Program::parse("test.stencil", text).unwrap();
    let equations = program.discretize(&[]).map_err(|diagnostic| program.error(diagnostic)).unwrap();
    let (lengths, rank) = (vec![length; equations.axes.len()], equations.rank());
    let geometry = Geometry { lengths, spacing: vec![1.0; rank], origin: vec![0.0; rank] };
    let disabled: Vec<_> = Pass::ALL.into_iter().filter(|pass| !passes.contains(pass)).collect();
    let target = Target { geometry: &geometry, precision: Type::F32, disabled: &disabled };
    let clusters = optimize(&equations, target, &mut |_, _| {}).unwrap();
    let layouts = layouts(&clusters);
    Compiled { plan: linearize(&clusters, &layouts), clusters, layouts }
}

fn layouts(clusters: &Clusters) -> Vec<Layout> {
    let symbols = &clusters.symbols;
    let fields = symbols.equations.fields.iter().zip(&symbols.storage).zip(clusters.halos());
    let layouts = fields.map(|((field, storage), halo)| {
        let levels = matches!(field.time, Time::Saved { .. }).then_some((4, 0));
        let axes = storage.extents.iter().zip(halo);
        let axes = axes.map(|(extent, [low, high])| (extent.clone().count(), low.max(high)));
        let (shape, halo): (Vec<_>, Vec<_>) = levels.into_iter().chain(axes).unzip();
        Layout::new(storage.element, &shape, &halo).unwrap()
    });
    layouts.collect()
}

impl Compiled {
    fn notes(&self) -> String {
        self.clusters.notes.join("\n")
    }

    fn linearized(&self) -> String {
        self.plan.show(&self.clusters, &self.layouts)
    }

    /// The kernels of one step, or of the whole program if it has no time loop.
    fn kernels(&self) -> Vec<&Kernel> {
        let phases = &self.plan.phases;
        let block = if phases.step.is_empty() { &phases.before } else { &phases.step };
        let routines = block.iter().flat_map(|node| node.clusters()).map(|&at| &self.plan.routines[at]);
        routines.flat_map(|it| it.producers.iter().map(|it| &it.kernel).chain([&it.kernel])).collect()
    }

    /// What one point costs in all those kernels together.
    fn count(&self, what: fn(Cost) -> usize) -> usize {
        self.kernels().into_iter().map(|kernel| what(kernel.cost())).sum()
    }

    fn slots(&self, name: &str) -> usize {
        let symbols = &self.clusters.symbols;
        symbols.storage[symbols.equations.fields.iter().position(|it| it.name == name).unwrap()].slots
    }
}

impl fmt::Display for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.clusters.fmt(f)?;
        self.clusters.notes.iter().try_for_each(|note| writeln!(f, "note: {note}"))
    }
}

/// One count of `text` with `others` alone, and then with `pass` too.
fn saving(text: &str, others: &[Pass], pass: Pass, what: fn(Cost) -> usize) -> [usize; 2] {
    [others, &[others, &[pass]].concat()].map(|passes| compile(text, passes).count(what))
}

/// The notes of `passes` on each of `programs`, which follow `declarations`.
fn notes(declarations: &str, programs: &[&str], passes: &[Pass]) -> String {
    let describe = |program: &&str| {
        let notes = compile(&format!("{declarations} {program}"), passes).notes();
        format!("{program}\n    {}\n", notes.replace('\n', "\n    "))
    };
    programs.iter().map(describe).collect()
}
