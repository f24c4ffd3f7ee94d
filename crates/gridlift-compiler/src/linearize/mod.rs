//! Turns clusters into kernels, in which every access is a flat offset from a buffer's entry zero:
//! `u[t, x+1, y]` becomes `u[t0][x*s0 + y + s0]`, with `s0` a constant of the field's layout.

mod address;
mod plan;
mod reach;
mod values;

use gridlift_kernel::{Builder, Layout, Loop, Type};
use gridlift_lang::ir::{Access, FieldId, Time};

pub use self::plan::{Binding, Level, Modulo, Plan, Points, Producer, Routine, Scratch};
pub(crate) use self::reach::sample_radius;
use self::values::Body;
use crate::cluster::{Cluster, Clusters, Symbols};

/// The most passes of the outermost, the middle and the innermost loops between which rolling
/// buffers slide or start again. Together they keep the buffers in a core's second cache.
pub(crate) const BLOCK: [i64; 3] = [4, 32, 1024];

/// Makes the kernels for fields with these `layouts`: one for each field, with its levels as the
/// first axis if they are saved. Those of rolling buffers are not used.
pub fn linearize(clusters: &Clusters, layouts: &[Layout]) -> Plan {
    let (mut routines, mut modulos) = (Vec::new(), Vec::new());
    let phases = clusters.phases.map(&mut |cluster| {
        routines.push(routine(&clusters.symbols, cluster, layouts, &mut modulos));
        routines.len() - 1
    });
    Plan { phases, routines, modulos }
}

/// The arguments that one routine's kernels share.
struct Frame<'a> {
    symbols: &'a Symbols,
    layouts: &'a [Layout],
    modulos: &'a mut Vec<Modulo>,
    slots: usize,
    bindings: Vec<Binding>,
    scratch: Vec<Scratch>,
}

fn routine(symbols: &Symbols, cluster: &Cluster, layouts: &[Layout], modulos: &mut Vec<Modulo>) -> Routine {
    let slots = Routine::first_free_slot(symbols.equations.rank());
    let mut frame = Frame { symbols, layouts, modulos, slots, bindings: Vec::new(), scratch: Vec::new() };
    let block = block(cluster);
    let reach_of = |producer: &Cluster| -> Vec<[i64; 2]> {
        let dims = producer.dims.iter().zip(&cluster.dims);
        dims.map(|(wide, own)| [wide.range.start - own.range.start, wide.range.end - own.range.end]).collect()
    };
    for producer in &cluster.producers {
        for statement in &producer.statements {
            frame.add_scratch(statement.target.field, &block, &reach_of(producer));
        }
    }
    let points = cluster.points.clone().map(|check| {
        let columns = cluster.dims.iter().map(|_| frame.new_slot()).collect();
        Points {
            check,
            axes: cluster.dims.iter().map(|dim| dim.var.axis).collect(),
            columns,
            weights: frame.new_slot(),
        }
    });

    let mut prologue = Body::prologue();
    let mut kernels: Vec<_> = (cluster.nests())
        .map(|nest| {
            let loops = if points.is_some() {
                vec![Loop::Independent]
            } else {
                nest.dims.iter().map(|dim| dim.order).collect()
            };
            Body::new(Builder::new(loops), symbols, nest, points.as_ref()).statements(
                nest,
                &mut frame,
                &mut prologue,
            )
        })
        .collect();
    let guests = kernels.split_off(cluster.producers.len() + 1).into_iter().zip(&cluster.guests);
    let guests = guests.map(|(kernel, guest)| (kernel, guest.dims[0].range.clone())).collect();
    let kernel = kernels.pop().expect("the cluster itself comes last");
    let producers = kernels.into_iter().zip(&cluster.producers);
    let producers =
        producers.map(|(kernel, producer)| Producer { kernel, reach: reach_of(producer) }).collect();

    let can_tile = reach::describe(&mut frame, cluster);
    Routine {
        loops: cluster
            .dims
            .iter()
            .map(|dim| {
                let corner = symbols.locale.corner(dim.var);
                (dim.range.start - corner..dim.range.end - corner, dim.narrows.then_some(dim.var.axis))
            })
            .collect(),
        slots: frame.slots,
        bindings: frame.bindings,
        prologue: prologue.finish(),
        producers,
        scratch: frame.scratch,
        block,
        kernel,
        guests,
        points,
        can_tile,
        collides: reach::collides(symbols, cluster),
    }
}

fn block(cluster: &Cluster) -> Vec<i64> {
    let rank = cluster.dims.len();
    let longest = |position: usize| match position {
        _ if position + 1 == rank => BLOCK[2],
        _ if position + 2 == rank => BLOCK[1],
        _ => BLOCK[0],
    };
    cluster.dims.iter().enumerate().map(|(position, dim)| dim.len().min(longest(position))).collect()
}

impl Frame<'_> {
    fn new_slot(&mut self) -> usize {
        self.slots += 1;
        self.slots - 1
    }

    fn add_scratch(&mut self, field: FieldId, block: &[i64], reach: &[[i64; 2]]) {
        let mut shape: Vec<_> = block.iter().map(|&len| len as usize).collect();
        *shape.last_mut().expect("a rolling buffer has an axis") += Scratch::ALIGNMENT as usize;
        let halo: Vec<_> = reach.iter().map(|&[low, high]| low.abs().max(high.abs()) as usize).collect();
        let layout =
            Layout::new(self.symbols.storage[field.0].element, &shape, &halo).expect("blocks are small");
        let slot = self.new_slot();
        self.scratch.push(Scratch { field, slot, layout, reach: reach[0] });
    }

    /// The slot that holds the address of the buffer of `access`, the type of its entries and its strides.
    fn buffer(&mut self, access: &Access) -> (usize, Type, Vec<usize>) {
        let (slot, layout) = match self.scratch.iter().find(|scratch| scratch.field == access.field) {
            Some(scratch) => (scratch.slot, scratch.layout.clone()),
            None => (self.binding(access).slot, self.layouts[access.field.0].clone()),
        };
        (slot, layout.element(), layout.strides()[layout.strides().len() - access.at.len()..].to_vec())
    }

    fn binding(&mut self, access: &Access) -> &mut Binding {
        let level = match (self.symbols.equations[access.field].time, access.level) {
            (Time::Circular { .. }, Some(level)) => {
                let size = self.symbols.storage[access.field.0].slots;
                let offset = self.symbols.exprs()[level].constant.rem_euclid(size as i64);
                let modulo = Modulo { size, offset };
                let known = self.modulos.iter().position(|&known| known == modulo);
                self.modulos.extend(known.is_none().then_some(modulo));
                Level::Modulo(known.unwrap_or(self.modulos.len() - 1))
            }
            (_, Some(level)) => Level::Saved(level),
            (_, None) => Level::Only,
        };
        let known =
            self.bindings.iter().position(|known| (known.field, known.level) == (access.field, level));
        let at = known.unwrap_or_else(|| {
            let slot = self.new_slot();
            self.bindings.push(Binding {
                field: access.field,
                level,
                slot,
                in_prologue: false,
                touch: None,
                written: Vec::new(),
            });
            self.bindings.len() - 1
        });
        &mut self.bindings[at]
    }
}
