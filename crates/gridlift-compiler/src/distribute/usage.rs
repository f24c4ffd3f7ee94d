//! What one cluster asks of other ranks.

use std::ops::Range;

use gridlift_lang::ir::{Access, Expr, FieldId, IndexId, Reduction, Rule, StatementKind};

use super::far::Lie;
use super::{Margin, Partition};
use crate::cluster::{Assignment, Cluster, Symbols, Write};
use crate::linearize::{Binding, Level, Plan, sample_radius};

/// How a cluster uses its buffers, along the axes that are cut.
#[derive(Clone, Debug)]
pub struct Usage {
    /// The range of each loop, on all ranks together.
    pub loops: Vec<Range<i64>>,
    /// The axis of each loop, if it is cut.
    pub cuts: Vec<Option<usize>>,
    /// One for each field and level.
    pub uses: Vec<Use>,
    /// Around all that a point reads and writes.
    pub(super) reach: Margin,
    /// How far from a point its targets are, to either side.
    pub(super) shift: Margin,
    /// How far a sample's entries are from the first, which owns them.
    pub(super) spread: Margin,
}

/// How a cluster uses one buffer.
#[derive(Clone, Debug)]
pub struct Use {
    /// The field.
    pub field: FieldId,
    pub(super) level: Option<IndexId>,
    /// Boxes around a point that hold what it reads.
    pub(super) reads: Vec<Margin>,
    /// Whether it reads across a periodic boundary.
    pub(super) wraps: bool,
    /// Whether it is written.
    pub writes: bool,
    /// Whether every entry in the box of the loops is replaced.
    pub(super) fills: bool,
    /// If several ranks write one entry.
    pub combine: Option<Combine>,
}

/// How the parts of a result come together. Each rank starts from a value that changes nothing.
#[derive(Clone, Debug)]
pub struct Combine {
    /// What joins them.
    pub reduction: Reduction,
    /// The axes along which ranks have different parts.
    pub axes: Vec<usize>,
    /// Whether the cluster adds to what is there, which then the first of the ranks starts from.
    pub adds: bool,
    /// Whether they are samples. Those start from zero, and can stay apart until something uses them.
    pub can_wait: bool,
}

/// The reduction, if the statement takes one more value into a running result.
pub(super) fn running_reduction(symbols: &Symbols, statement: &Assignment) -> Option<Reduction> {
    let Expr::Binary(op, ..) = symbols.exprs()[statement.value] else { return None };
    [Reduction::Sum, Reduction::Minimum, Reduction::Maximum].into_iter().find(|it| it.step() == op)
}

impl Usage {
    pub(super) fn of(symbols: &Symbols, cluster: &Cluster, partition: &Partition) -> Self {
        let cut = |axis: usize| partition.is_cut(axis).then_some(axis);
        let mut usage = Self {
            loops: cluster.dims.iter().map(|dim| dim.range.clone()).collect(),
            cuts: cluster.dims.iter().map(|dim| cut(dim.var.axis.0)).collect(),
            uses: Vec::new(),
            reach: Margin::NONE,
            shift: Margin::NONE,
            spread: Margin::NONE,
        };
        if let Some(radius) = sample_radius(symbols, cluster) {
            partition.cuts().for_each(|axis| usage.spread.0[axis] = [0, radius]);
        }
        usage.reach = usage.spread;
        for nest in cluster.nests() {
            for read in nest.reads(symbols.exprs()).iter().filter(|it| !symbols.storage[it.field.0].rolling) {
                usage.add_read(symbols, nest, read, partition);
            }
        }
        for statement in [cluster].into_iter().chain(&cluster.guests).flat_map(|nest| &nest.statements) {
            usage.add_write(symbols, cluster, statement, partition);
        }
        usage.reach = usage.reach.hull(usage.shift);
        usage
    }

    fn entry(&mut self, Access { field, level, .. }: &Access) -> &mut Use {
        let (field, level) = (*field, *level);
        let position =
            self.uses.iter().position(|it| (it.field, it.level) == (field, level)).unwrap_or_else(|| {
                let (writes, wraps, fills) = (false, false, false);
                self.uses.push(Use { field, level, reads: Vec::new(), wraps, writes, fills, combine: None });
                self.uses.len() - 1
            });
        &mut self.uses[position]
    }

    fn add_read(&mut self, symbols: &Symbols, nest: &Cluster, read: &Access, partition: &Partition) {
        let (mut reach, mut wraps) = (Margin::NONE, false);
        for (position, axis, shift) in shifts(symbols, nest, read, partition) {
            let depth = self.cuts.iter().position(|&cut| cut == Some(axis)).expect("a counter has a loop");
            // A producer's box is wider than its consumer's.
            let (own, wide) = (&self.loops[depth], &nest.dims[depth].range);
            let sides = [own.start - wide.start - shift, wide.end - own.end + shift + self.spread.0[axis][1]];
            let outside = symbols.overshoot(read, position, &nest.dims).unwrap_or_default();
            let rules = symbols.folding_rules(read.field, position);
            let seam =
                [0, 1].map(|side| if rules[side] == Some(Rule::Periodic) { outside[side] as i64 } else { 0 });
            reach.0[axis] = [0, 1].map(|side| sides[side].max(seam[side]));
            wraps |= seam != [0; 2];
        }
        self.reach = self.reach.hull(reach);
        let entry = self.entry(read);
        reach.join(&mut entry.reads);
        entry.wraps |= wraps;
    }

    fn add_write(
        &mut self,
        symbols: &Symbols,
        cluster: &Cluster,
        statement: &Assignment,
        partition: &Partition,
    ) {
        let (target, mut lacking) =
            (&statement.target, self.cuts.iter().copied().flatten().collect::<Vec<_>>());
        for (_, axis, shift) in shifts(symbols, cluster, target, partition) {
            self.shift.0[axis] = self.shift.0[axis].map(|known| known.max(shift.abs()));
            lacking.retain(|&other| other != axis);
        }
        lacking.sort_unstable();
        let indices = target.at.iter().map(|&index| symbols.exprs()[index].as_shift());
        let follows_loops = indices.eq(cluster.dims.iter().map(|dim| Some((dim.var, 0))));
        let reduction = match statement.write {
            Write::Reduce(reduction) => reduction,
            // Of a copy of far entries, only one rank has each.
            _ => running_reduction(symbols, statement)
                .filter(|_| statement.write == Write::Set)
                .unwrap_or(Reduction::Sum),
        };
        let can_wait = cluster
            .points
            .as_ref()
            .is_some_and(|it| matches!(it.statement.kind, StatementKind::Sample { .. }));
        let entry = self.entry(target);
        entry.writes = true;
        entry.fills |= statement.write == Write::Set && follows_loops && lacking.is_empty();
        if !lacking.is_empty() {
            entry.combine =
                Some(Combine { reduction, axes: lacking, adds: statement.write == Write::Scatter, can_wait });
        }
    }

    /// Whether ranks compute parts of one result.
    pub fn is_combined(&self) -> bool {
        self.uses.iter().any(|it| it.combine.is_some())
    }

    /// Whether its results are whole only once ranks have combined them, which nothing later can wait for.
    pub fn ends_window(&self) -> bool {
        self.uses.iter().any(|it| it.combine.as_ref().is_some_and(|combine| !combine.can_wait))
    }
}

/// For each cut axis of `access`: its position, the axis, and the distance from the point.
fn shifts(
    symbols: &Symbols,
    nest: &Cluster,
    access: &Access,
    partition: &Partition,
) -> Vec<(usize, usize, i64)> {
    let along = |position| {
        let axis = symbols.cut_axis(access.field, position, partition)?;
        let Lie::Near(shift) = symbols.lie(access, position, &nest.dims) else {
            unreachable!("other accesses have been copied or refused")
        };
        Some((position, axis, shift))
    };
    (0..access.at.len()).filter_map(along).collect()
}

impl Use {
    /// Whether `binding` is this buffer.
    pub fn is_bound_by(&self, binding: &Binding, plan: &Plan, symbols: &Symbols) -> bool {
        binding.field == self.field
            && match (binding.level, self.level) {
                (Level::Modulo(modulo), Some(level)) => {
                    let modulo = plan.modulos[modulo];
                    symbols.exprs()[level].constant.rem_euclid(modulo.size as i64) == modulo.offset
                }
                (Level::Saved(own), level) => level == Some(own),
                _ => true,
            }
    }
}
