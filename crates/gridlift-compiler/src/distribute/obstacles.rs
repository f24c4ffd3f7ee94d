//! Finds the axes along which a program cannot be cut, and says why.

use gridlift_kernel::Loop;
use gridlift_lang::ir::{Access, AxisId, FieldId};
use gridlift_lang::{Diagnostic, Span};

use super::Partition;
use super::far::Lie;
use super::margin::MOST_AXES;
use super::usage::running_reduction;
use crate::cluster::{Cluster, Clusters, Symbols, Write};
use crate::tree::Node;

/// The best partition for `ranks` among those that all `programs` allow. They have one grid.
pub fn choose_partition(programs: &[Clusters], ranks: usize) -> Result<Partition, Diagnostic> {
    let clusters = &programs[0];
    let Symbols { equations, lengths, .. } = &clusters.symbols;
    let lengths: Vec<_> = lengths[..equations.rank()].iter().map(|&len| len as usize).collect();
    let limit = |axis| programs.iter().try_fold(1, |least, program| Ok(thinnest(program, axis)?.max(least)));
    let limits: Vec<Result<_, Diagnostic>> = (0..lengths.len()).map(limit).collect();
    let most =
        |(limit, len): (&Result<i64, _>, &usize)| limit.as_ref().map_or(1, |&it| (len / it as usize).max(1));
    let most: Vec<_> = limits.iter().zip(&lengths).map(most).collect();
    Partition::best(&lengths, ranks, &most).ok_or_else(|| {
        let reason = |(axis, limit): (usize, &Result<_, Diagnostic>)| match limit {
            Ok(thinnest) => too_thin(&clusters.symbols, axis, *thinnest).message,
            Err(obstacle) => obstacle.message.clone(),
        };
        let mut reasons: Vec<_> = limits.iter().enumerate().map(reason).collect();
        reasons.extend(lengths.is_empty().then(|| "it has no grid".into()));
        let spans = limits.iter().filter_map(|limit| Some(limit.as_ref().err()?.span));
        let span = spans.chain(equations.axes.iter().map(|axis| axis.span)).next().unwrap_or_default();
        Diagnostic::new(
            span,
            format!("the program cannot be distributed over {ranks} ranks: {}", reasons.join("; ")),
        )
        .help("run it on fewer ranks, or on one")
    })
}

/// Refuses a partition that the program does not allow. Gives the fewest entries of a block along each axis.
pub(super) fn check(clusters: &Clusters, partition: &Partition) -> Result<[i64; MOST_AXES], Diagnostic> {
    let mut all = [1; MOST_AXES];
    for axis in partition.cuts() {
        let fits = thinnest(clusters, axis).and_then(|thinnest| {
            let fits = partition.lengths()[axis] / partition.counts()[axis] >= thinnest as usize;
            if fits { Ok(thinnest) } else { Err(too_thin(&clusters.symbols, axis, thinnest)) }
        });
        all[axis] = fits.map_err(|Diagnostic { span, message, .. }| {
            Diagnostic::new(
                span,
                format!("the program cannot be distributed as {:?}: {message}", partition.counts()),
            )
            .help("cut the grid along other axes")
        })?;
    }
    Ok(all)
}

fn too_thin(symbols: &Symbols, axis: usize, thinnest: i64) -> Diagnostic {
    let (along, len) = (&symbols.equations.axes[axis], symbols.lengths[axis]);
    let (name, most) = (&along.name, (len / thinnest).max(1));
    let needs =
        if thinnest > 1 { format!(" and each rank needs {thinnest} of that,") } else { String::new() };
    Diagnostic::new(
        along.span,
        format!("`{name}` has length {len},{needs} so it can be cut into at most {most}"),
    )
}

/// The fewest entries that a block can have along `axis`: the sources of its ghosts are all its own.
fn thinnest(clusters: &Clusters, axis: usize) -> Result<i64, Diagnostic> {
    let symbols = &clusters.symbols;
    let mut nodes = clusters.phases.blocks().into_iter().flat_map(|(_, block)| block);
    if let Some((span, reason)) = nodes.find_map(|node| obstacle(symbols, node, axis)) {
        let along = &symbols.equations.axes[axis];
        let span = if span == Span::default() { along.span } else { span };
        return Err(Diagnostic::new(span, format!("along `{}`, {reason}", along.name)));
    }
    let mut deepest = 0;
    for (field, halo) in (0..).map(FieldId).zip(clusters.halos()) {
        for (position, sides) in halo.into_iter().enumerate() {
            if symbols.grid_axis(field, position) == Some(axis)
                && symbols.folding_rules(field, position) != [None; 2]
            {
                deepest = sides.into_iter().fold(deepest, usize::max);
            }
        }
    }
    // A staggered entry lies beyond the mirror, which itself is on a node.
    Ok(if deepest > 0 { deepest as i64 + 2 } else { 1 })
}

fn obstacle(symbols: &Symbols, node: &Node<Cluster>, axis: usize) -> Option<(Span, String)> {
    match node {
        Node::Sweep { axis: swept, span, .. } if swept.0 == axis => {
            Some((*span, "a sweep runs in order".into()))
        }
        Node::Cluster(cluster) => cluster.nests().find_map(|nest| {
            let (access, reason) = obstacle_in(symbols, nest, AxisId(axis), !cluster.guests.is_empty())?;
            let shown = symbols.equations.show_access(&access);
            Some((symbols.equations[access.field].span, format!("`{shown}` {reason}")))
        }),
        _ => node.blocks().into_iter().flatten().find_map(|inner| obstacle(symbols, inner, axis)),
    }
}

fn obstacle_in(
    symbols: &Symbols,
    nest: &Cluster,
    axis: AxisId,
    is_woven: bool,
) -> Option<(Access, &'static str)> {
    let lies = |access: &Access| -> Vec<Lie> {
        let positions =
            (0..access.at.len()).filter(|&at| symbols.grid_axis(access.field, at) == Some(axis.0));
        positions.map(|position| symbols.lie(access, position, &nest.dims)).collect()
    };
    let is_anywhere = |read: &Access| !matches!(lies(read)[..], [] | [Lie::Near(_) | Lie::Far(_)]);
    if let Some(read) = nest.reads(symbols.exprs()).into_iter().find(is_anywhere) {
        return Some((read, "is neither near the point nor at a constant index"));
    }
    let loops: Vec<_> = nest.dims.iter().filter(|dim| dim.var.axis == axis).collect();
    let is_combined = |target| !loops.is_empty() && lies(target).is_empty();
    let combines = nest.statements.iter().any(|statement| is_combined(&statement.target));
    nest.statements.iter().filter(|it| !symbols.storage[it.target.field.0].rolling).find_map(|statement| {
        let reason = match (&loops[..], &lies(&statement.target)[..]) {
            ([], []) => return None,
            ([_], _) if is_woven => "is added to through an `Index`",
            ([_], [Lie::Near(shift)]) if *shift == 0 || !combines => return None,
            ([_], []) if statement.write != Write::Set => return None,
            ([dim], [])
                if dim.order != Loop::Independent && running_reduction(symbols, statement).is_some() =>
            {
                return None;
            }
            ([_, _, ..], _) => "comes from two loops along it",
            _ => "is written away from the point",
        };
        Some((statement.target.clone(), reason))
    })
}
