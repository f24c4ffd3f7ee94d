//! Brings entries that are not beside a point within its reach: `g = f[x = 0]` becomes
//! `far = f[x = 0]; g = far`. The copy lacks the axis, so its owner's values go to every rank along that.

use std::ops::Range;

use gridlift_kernel::Loop;
use gridlift_lang::Span;
use gridlift_lang::ir::{Access, Axis, AxisId, AxisKind, Expr, FieldAxis, FieldId, FieldKind, Term, Var};

use super::Partition;
use crate::cluster::{Assignment, Cluster, Clusters, Dim, Symbols, Write};
use crate::dependence::bounds;
use crate::halo::WIDEST_HALO;
use crate::rewrite::rewrite;
use crate::tree::Node;

/// Where the entries of an access lie along one of the grid's axes.
pub(super) enum Lie {
    /// This far from the point.
    Near(i64),
    /// In this short range.
    Far(Range<i64>),
    Anywhere,
}

impl Symbols {
    /// The axis at one `position` of a field, if ranks could share the field out along it. Every
    /// rank has all of an `Index`, which decides what it checks.
    pub(super) fn grid_axis(&self, field: FieldId, position: usize) -> Option<usize> {
        let (declared, rank) = (&self.equations[field], self.equations.rank());
        let is_shared = declared.kind == FieldKind::Dense && !self.storage[field.0].rolling;
        Some(declared.axes[position].axis.0).filter(|&axis| is_shared && axis < rank)
    }

    pub(super) fn cut_axis(&self, field: FieldId, position: usize, partition: &Partition) -> Option<usize> {
        self.grid_axis(field, position).filter(|&axis| partition.is_cut(axis))
    }

    pub(super) fn lie(&self, access: &Access, position: usize, dims: &[Dim]) -> Lie {
        let (along, index) = (&self.equations[access.field].axes[position], access.at[position]);
        if along.window.is_none() && self.overshoot(access, position, dims).is_none() {
            return Lie::Anywhere;
        }
        match (self.exprs()[index].as_shift(), bounds(self.exprs(), index, dims)) {
            (Some((var, shift)), _)
                if var.axis == along.axis && shift.unsigned_abs() <= WIDEST_HALO as u64 =>
            {
                Lie::Near(shift)
            }
            (_, Some(range)) if range.end - range.start <= WIDEST_HALO => Lie::Far(range),
            _ => Lie::Anywhere,
        }
    }
}

pub(super) fn copy_far_reads(clusters: &mut Clusters, partition: &Partition) {
    for block in clusters.phases.blocks_mut() {
        copy_within(&mut clusters.symbols, block, partition);
    }
}

/// Says whether it added a cluster.
fn copy_within(symbols: &mut Symbols, block: &mut Vec<Node<Cluster>>, partition: &Partition) -> bool {
    let (nodes, mut has_added) = (block.len(), false);
    for mut node in std::mem::take(block) {
        let mut has_grown = false;
        node.blocks_mut().into_iter().for_each(|inner| has_grown |= copy_within(symbols, inner, partition));
        match &mut node {
            Node::Sweep { in_kernel, .. } => *in_kernel &= !has_grown,
            Node::Cluster(cluster) => {
                cluster.producers.iter_mut().for_each(|nest| copy_for(symbols, nest, partition, block));
                copy_for(symbols, cluster, partition, block);
            }
            _ => {}
        }
        has_added |= has_grown;
        block.push(node);
    }
    has_added || block.len() > nodes
}

fn copy_for(
    symbols: &mut Symbols,
    nest: &mut Cluster,
    partition: &Partition,
    block: &mut Vec<Node<Cluster>>,
) {
    for read in nest.reads(symbols.exprs()) {
        let far = |position| match symbols.lie(&read, position, &nest.dims) {
            Lie::Far(range) if symbols.cut_axis(read.field, position, partition).is_some() => Some(range),
            _ => None,
        };
        let ranges: Vec<_> = (0..read.at.len()).map(far).collect();
        if ranges.iter().any(Option::is_some) {
            let copy = copy_of(symbols, &read, ranges);
            let near =
                Expr::Read(Access { field: copy.statements[0].target.field, level: None, ..read.clone() });
            block.push(Node::Cluster(copy));
            for statement in &mut nest.statements {
                statement.value = rewrite(symbols.exprs_mut(), statement.value, |exprs, _, node| {
                    matches!(node, Expr::Read(own) if *own == read).then(|| exprs.add(near.clone()))
                });
            }
        }
    }
}

/// Copies the `far` ranges of some of a buffer's axes, and all of the others.
fn copy_of(symbols: &mut Symbols, read: &Access, far: Vec<Option<Range<i64>>>) -> Cluster {
    let (mut axes, storage) =
        (symbols.equations[read.field].axes.clone(), symbols.storage[read.field.0].clone());
    let mut dims = Vec::new();
    for (position, (along, far)) in axes.iter_mut().zip(far).enumerate() {
        let var = Var { axis: along.axis, depth: position as u32 };
        if let Some(range) = &far {
            *along = FieldAxis {
                axis: AxisId(symbols.lengths.len()),
                staggered: false,
                rules: [None; 2],
                window: None,
            };
            symbols.lengths.push(range.end);
            symbols.equations.axes.push(Axis {
                name: "far".into(),
                span: Span::default(),
                kind: AxisKind::Plain,
            });
        }
        let range = far.unwrap_or_else(|| storage.extents[position].clone());
        dims.push(Dim { var, range, order: Loop::Independent, narrows: false });
    }
    let target = symbols.temporary("far", storage.element, &dims);
    symbols.equations.fields[target.field.0].axes = axes;
    symbols.storage[target.field.0].extents = dims.iter().map(|dim| dim.range.clone()).collect();
    symbols.locale.originals.insert(target.field, read.field);
    let exprs = symbols.exprs_mut();
    let at = dims.iter().map(|dim| exprs.term(Term::Var(dim.var))).collect();
    let value = exprs.add(Expr::Read(Access { at, ..read.clone() }));
    Cluster::new(dims, Assignment { target, write: Write::Set, value }, storage.element)
}
