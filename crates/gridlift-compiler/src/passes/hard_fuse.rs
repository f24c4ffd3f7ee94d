//! Joins loops over different sets that only add to a field through tables:
//! `for cell { res[conn] += a } for link { res[ends] += b }` becomes
//! `for cell { res[conn] += a; for its links { res[ends] += b } }`.
//!
//! Additions commute, so any pass of one loop may run with any pass of the other. Which links a
//! cell gets depends on the tables, and is left to the run's inspector.

use gridlift_kernel::Loop;
use gridlift_lang::ir::{Access, IndexId, Term};
use rustc_hash::FxHashSet;

use crate::cluster::{Cluster, Clusters, Symbols, Write};
use crate::rewrite::any_term;
use crate::tree::Node;

/// How many clusters back a loop looks for another that adds to its field.
const FURTHEST: usize = 8;
/// The most loops that become one.
const MOST_LOOPS: usize = 8;

pub(crate) fn hard_fuse(clusters: &mut Clusters) {
    let Clusters { symbols, phases, notes } = clusters;
    for block in phases.blocks_mut() {
        fuse_block(symbols, block, notes);
    }
}

fn fuse_block(symbols: &Symbols, block: &mut Vec<Node<Cluster>>, notes: &mut Vec<String>) {
    for mut node in std::mem::take(block) {
        node.blocks_mut().into_iter().for_each(|inner| fuse_block(symbols, inner, notes));
        if let Node::Cluster(later) = &mut node
            && is_indirect(symbols, later)
        {
            let recent: Vec<_> = block.iter().rev().take(FURTHEST).map_while(as_cluster).collect();
            let shares_field = |earlier: &&Cluster| {
                is_indirect(symbols, earlier) && targets(earlier).any(|target| later.writes(target.field))
            };
            if let Some(back) = recent.iter().position(shares_field) {
                let [first, second] = [recent[back], later].map(|it| set_name(symbols, it));
                if let Some(reason) = obstacle(symbols, recent[back], &recent[..back], later) {
                    notes.push(format!("hard-fuse: the loop over {second} does not join {first}: {reason}"));
                } else if let Node::Cluster(earlier) = block.remove(block.len() - 1 - back) {
                    notes.push(format!("hard-fuse: the loop over {second} joins {first}"));
                    let guest = std::mem::replace(later, earlier);
                    join(symbols, later, guest);
                }
            }
        }
        block.push(node);
    }
}

fn as_cluster(node: &Node<Cluster>) -> Option<&Cluster> {
    if let Node::Cluster(cluster) = node { Some(cluster) } else { None }
}

fn set_name(symbols: &Symbols, cluster: &Cluster) -> String {
    let names: Vec<_> = cluster.dims.iter().map(|dim| &*symbols.equations[dim.var.axis].name).collect();
    format!("`{}`", names.join(", "))
}

fn targets(cluster: &Cluster) -> impl Iterator<Item = &Access> {
    cluster.nests().flat_map(|nest| &nest.statements).map(|statement| &statement.target)
}

/// The indices of `target` that go through a table.
fn corners<'a>(symbols: &'a Symbols, target: &'a Access) -> impl Iterator<Item = IndexId> + 'a {
    let has_table =
        |&index: &IndexId| any_term(symbols.exprs(), index, |term| matches!(term, Term::Table(_)));
    target.at.iter().copied().filter(has_table)
}

/// Whether all that `cluster` does is to add through tables.
fn is_indirect(symbols: &Symbols, cluster: &Cluster) -> bool {
    cluster.points.is_none()
        && cluster.producers.is_empty()
        && (cluster.statements.iter())
            .all(|it| it.write == Write::Scatter && corners(symbols, &it.target).next().is_some())
}

/// What keeps `earlier` from moving past the clusters `between` and into `later`.
fn obstacle(symbols: &Symbols, earlier: &Cluster, between: &[&Cluster], later: &Cluster) -> Option<String> {
    let reads = |cluster: &Cluster| -> Vec<_> {
        cluster.nests().flat_map(|nest| nest.reads(symbols.exprs())).collect()
    };
    let touched = |writer: &Cluster, accesses: &[Access]| {
        let is_written =
            |it: &&Access| targets(writer).any(|target| symbols.same_buffer(target, it) != Some(false));
        accesses.iter().find(is_written).map(|access| symbols.equations.show_access(access))
    };
    let (earlier_reads, earlier_targets) = (reads(earlier), targets(earlier).cloned().collect::<Vec<_>>());
    let dependence = between.iter().rev().chain([&later]).find_map(|other| {
        let flow = touched(earlier, &reads(other)).map(|it| format!("`{it}` is read once the first is done"));
        flow.or_else(|| {
            touched(other, &earlier_reads).map(|it| format!("the first must read `{it}` unchanged"))
        })
    });
    let overwritten = || between.iter().find_map(|other| touched(other, &earlier_targets));
    dependence
        .or_else(|| overwritten().map(|it| format!("`{it}` is written between them")))
        .or_else(|| [earlier, later].into_iter().find_map(|it| unplannable(symbols, it)))
        .or_else(|| (earlier.guests.len() + 1 == MOST_LOOPS).then(|| format!("it has {MOST_LOOPS} loops")))
}

/// Why one inspection would not serve every run of `cluster`.
fn unplannable(symbols: &Symbols, cluster: &Cluster) -> Option<String> {
    let changes = |index| any_term(symbols.exprs(), index, |it| matches!(it, Term::Step | Term::Scalar(_)));
    match &cluster.dims[..] {
        [dim] if dim.narrows || dim.order != Loop::Independent => {
            Some(format!("only the run knows the range of {}", set_name(symbols, cluster)))
        }
        [_] => targets(cluster)
            .find(|target| target.at.iter().copied().any(changes))
            .map(|target| format!("`{}` moves as the program runs", symbols.equations.show_access(target))),
        _ => Some(format!("{} is not one loop", set_name(symbols, cluster))),
    }
}

/// Adds `guest` to `host`. The loop with the most corners hosts the others.
fn join(symbols: &Symbols, host: &mut Cluster, mut guest: Cluster) {
    let mut loops = std::mem::take(&mut host.guests);
    loops.insert(0, host.clone());
    match loops.iter_mut().find(|it| it.dims == guest.dims && it.precision == guest.precision) {
        Some(same_set) => same_set.statements.append(&mut guest.statements),
        None => loops.push(guest),
    }
    loops.sort_by_cached_key(|it| {
        let distinct: FxHashSet<_> = targets(it).flat_map(|target| corners(symbols, target)).collect();
        std::cmp::Reverse(distinct.len())
    });
    *host = loops.remove(0);
    host.guests = loops;
}
