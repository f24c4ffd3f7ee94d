//! Works out how far each point of a cluster reaches into each buffer, which sets the skew of time tiles.

use std::ops::Range;

use gridlift_kernel::{Footprint, TILED_AXES, Touch};
use gridlift_lang::ir::{Access, AxisId, Expr, FieldKind, IndexId, Rule, StatementKind, Var};

use super::Frame;
use crate::cluster::{Cluster, Symbols, Write};

/// Fills in each binding's `touch` and `written`, and says whether the cluster can run in tiles.
pub(super) fn describe(frame: &mut Frame<'_>, cluster: &Cluster) -> bool {
    let symbols = frame.symbols;
    let tiled = symbols.equations.rank().min(TILED_AXES);
    let leads_with_grid =
        (0..tiled).all(|axis| cluster.dims.get(axis).is_some_and(|dim| dim.var == Var::free(AxisId(axis))));
    // A row that is reduced stays whole, which along a tiled axis would widen every other cluster's tiles.
    let reduces_tiled_axis = cluster.dims.len() < symbols.equations.rank().max(2)
        && cluster.statements.iter().any(|it| matches!(it.write, Write::Reduce(_)));
    let mut can_tile = tiled > 0
        && leads_with_grid
        && !reduces_tiled_axis
        && (cluster.is_parallel() || cluster.points.is_some() && !collides(symbols, cluster));

    for nest in cluster.nests() {
        // How far a nest's points lie from the points of the cluster that own them.
        let spread =
            std::array::from_fn(|axis| match (nest.dims.get(axis), sample_radius(symbols, cluster)) {
                (Some(_), Some(radius)) if axis < tiled => [-radius, radius],
                (Some(dim), None) if axis < tiled => {
                    let own = &cluster.dims[axis].range;
                    [dim.range.start - own.start, dim.range.end - own.end]
                }
                _ => [0; 2],
            });
        let targets = nest.statements.iter().map(|statement| (statement.target.clone(), true));
        for (access, writes) in loop_reads(symbols, nest).into_iter().map(|read| (read, false)).chain(targets)
        {
            if symbols.storage[access.field.0].rolling {
                continue;
            }
            let touch = touch(symbols, nest, &access, writes, spread);
            let binding = frame.binding(&access);
            binding.touch = Some(binding.touch.map_or(touch, |known| known.union(touch)));
            if writes {
                let footprint = footprint(symbols, nest, &access);
                let has_ghosts =
                    (0..access.at.len()).any(|at| symbols.folding_rules(access.field, at) != [None; 2]);
                can_tile &= !has_ghosts || footprint != Footprint::Anywhere;
                binding.written.push(footprint);
            }
        }
    }
    can_tile
}

/// Whether points of different boxes may add to one entry.
pub(super) fn collides(symbols: &Symbols, cluster: &Cluster) -> bool {
    let is_owned = |target: &Access| {
        let follows = |axis| {
            target.at.iter().any(|&at| symbols.exprs()[at].as_shift() == Some((Var::free(AxisId(axis)), 0)))
        };
        sample_radius(symbols, cluster).is_some()
            || (0..symbols.equations.rank().min(TILED_AXES)).all(follows)
    };
    cluster
        .statements
        .iter()
        .any(|it| it.write == Write::Scatter && !(cluster.points.is_some() && is_owned(&it.target)))
}

/// What the loops read, which leaves out what the prologue has read for them.
fn loop_reads(symbols: &Symbols, nest: &Cluster) -> Vec<Access> {
    let is_leaf = |id| matches!(symbols.exprs()[id], Expr::Read(_) | Expr::Index(_));
    let in_loops = symbols
        .varying(nest)
        .into_iter()
        .filter(|&(id, varies)| is_leaf(id) && (varies || nest.dims.is_empty()));
    nest.reads_under(symbols.exprs(), in_loops.map(|(id, _)| id))
}

pub(crate) fn sample_radius(symbols: &Symbols, cluster: &Cluster) -> Option<i64> {
    let StatementKind::Sample { target, .. } = &cluster.points.as_ref()?.statement.kind else { return None };
    let FieldKind::Sparse(interpolation) = symbols.equations[target.field].kind else { return None };
    Some(2 * interpolation.radius() as i64 - 1)
}

fn touch(
    symbols: &Symbols,
    nest: &Cluster,
    access: &Access,
    writes: bool,
    spread: [[i64; 2]; TILED_AXES],
) -> Touch {
    let mut touch = Touch { writes, reach: Some([[0; 2]; TILED_AXES]), wraps: [false; TILED_AXES] };
    for (axis, spread) in spread.into_iter().enumerate().take(symbols.equations.rank()) {
        // Only where the axis has its own place in the field do all routines agree on what it means.
        let position = symbols.equations[access.field].axes.iter().position(|along| along.axis.0 == axis);
        let shift = position.and_then(|position| symbols.exprs()[access.at[position]].as_shift());
        let is_near =
            |&(var, shift): &(Var, i64)| var == Var::free(AxisId(axis)) && shift.unsigned_abs() < 1 << 40;
        let (Some(position), Some((_, shift)), Some(reach)) =
            (position, shift.filter(is_near), &mut touch.reach)
        else {
            return Touch { reach: None, ..touch };
        };
        reach[axis] = spread.map(|side| side + shift);
        if symbols.overshoot(access, position, &nest.dims) != Some([0; 2]) {
            let rules = symbols.folding_rules(access.field, position);
            touch.wraps[axis] = rules.contains(&Some(Rule::Periodic));
            if rules.into_iter().flatten().any(|rule| rule != Rule::Periodic) {
                // A mirror turns a read on one side into a read on the other.
                let radius = reach[axis][0].abs().max(reach[axis][1].abs());
                let radius = radius + i64::from(symbols.equations[access.field].axes[position].staggered);
                reach[axis] = [-radius, radius];
            }
        }
    }
    touch
}

fn footprint(symbols: &Symbols, nest: &Cluster, target: &Access) -> Footprint {
    let mut used = Vec::new();
    let along = |(&index, extent): (&IndexId, &Range<i64>)| {
        let index = &symbols.exprs()[index];
        let dim = match index.as_shift() {
            Some((var, _)) if !used.contains(&var) => {
                used.push(var);
                Some(nest.dims.iter().position(|dim| dim.var == var)?)
            }
            _ => index.as_constant().map(|_| None)?,
        };
        let corner = dim.map_or(0, |dim| symbols.locale.corner(nest.dims[dim].var));
        Some((dim, index.constant.checked_sub(extent.start - corner)?))
    };
    let axes = target.at.iter().zip(&symbols.storage[target.field.0].extents).map(along);
    axes.collect::<Option<_>>().map_or(Footprint::Anywhere, Footprint::Box)
}
