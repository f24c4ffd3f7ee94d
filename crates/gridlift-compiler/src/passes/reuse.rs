//! Computes what neighbouring points share once: `(f.dx)[x-1] + (f.dx)[x+1]` becomes
//! `d = f.dx` just ahead of `d[x-1] + d[x+1]`, with `d` in a small rolling buffer per thread.

use gridlift_lang::ir::{Access, Expr, ExprId};
use indexmap::IndexMap;

use crate::cluster::{Assignment, Cluster, Clusters, Symbols, Write};
use crate::linearize::BLOCK;
use crate::rewrite::{rewrite, taint};
use crate::shifts::{Family, Offsets, classify, cover, read_at};

/// What a buffer costs for each point, in instructions: its store, its edges and its room in the cache.
const WORK_OF_A_BUFFER: i64 = 24;
const MOST_BUFFERS: usize = 16;
/// Uses further apart than this would make a block's buffer mostly edge.
const WIDEST_SPREAD: u64 = 64;

pub(crate) fn reuse(clusters: &mut Clusters) {
    let Clusters { symbols, phases, notes } = clusters;
    for cluster in phases.clusters_mut() {
        // Blocks must not cut a row that is reduced.
        let reduces = cluster.statements.iter().any(|statement| statement.write != Write::Set);
        let has_whole_rows = matches!(&cluster.dims[..], [_, .., row] if row.len() <= BLOCK[2]);
        if !cluster.is_parallel() || reduces && !has_whole_rows {
            continue;
        }
        while let Some(family) =
            best_family(symbols, cluster).filter(|_| cluster.producers.len() < MOST_BUFFERS)
        {
            let target = symbols.temporary("shared", cluster.precision, &cluster.dims);
            symbols.storage[target.field.0].rolling = true;
            notes.push(format!(
                "reuse: `{}` serves {} shifted uses",
                symbols.name(target.field),
                family.members.len()
            ));
            let exprs = symbols.exprs_mut();
            for statement in &mut cluster.statements {
                statement.value = rewrite(exprs, statement.value, |exprs, id, _| {
                    let (_, offsets) = family.members.iter().find(|(member, _)| *member == id)?;
                    Some(read_at(exprs, &target, offsets))
                });
            }
            let statement = Assignment { target, write: Write::Set, value: family.definition };
            cluster.producers.push(Cluster::new(Vec::new(), statement, cluster.precision));
        }
        size_producers(symbols, cluster);
    }
}

/// The shifted copies of one expression that it would save the most to compute once.
fn best_family(symbols: &mut Symbols, cluster: &Cluster) -> Option<Family> {
    let roots: Vec<_> = cluster.values().collect();
    let places = classify(symbols.exprs_mut(), &roots);
    let exprs = symbols.exprs();
    let is_written = |read: &Access| {
        cluster.statements.iter().any(|it| symbols.same_buffer(&it.target, read) != Some(false))
    };
    let is_own = taint(exprs, cluster.values(), |node| matches!(node, Expr::Read(read) if is_written(read)));
    let mut classes = IndexMap::<usize, Vec<ExprId>>::new();
    for id in exprs.reachable(roots) {
        let place = &places[&id];
        let is_near = place.anchor.iter().all(|(_, offset)| offset.unsigned_abs() <= WIDEST_SPREAD);
        if place.anchor.len() == cluster.dims.len() && is_near && !is_own[&id] {
            classes.entry(place.class).or_default().push(id);
        }
    }
    let saving = |members: &Vec<ExprId>| {
        let (place, uses) = (&places[&members[0]], members.len() as i64);
        (i64::from(place.work) + i64::from(place.loads)) * (uses - 1) - 2 * uses - WORK_OF_A_BUFFER
    };
    // Of equal savings the first is the smallest expression, which leaves weights to their sum.
    let members = classes.into_values().rev().max_by_key(saving).filter(|members| saving(members) > 0)?;
    Some(Family::new(symbols.exprs_mut(), &members, &places))
}

/// Gives each producer the box that its consumers read, and joins those that can run together.
fn size_producers(symbols: &mut Symbols, cluster: &mut Cluster) {
    for position in (0..cluster.producers.len()).rev() {
        let field = cluster.producers[position].statements[0].target.field;
        let mut dims = Vec::new();
        for consumer in cluster.nests().skip(position + 1) {
            for read in consumer.reads(symbols.exprs()).iter().filter(|read| read.field == field) {
                let offsets: Offsets =
                    read.at.iter().filter_map(|&index| symbols.exprs()[index].as_shift()).collect();
                cover(&mut dims, &consumer.dims, &offsets);
            }
        }
        symbols.storage[field.0].extents = dims.iter().map(|dim| dim.range.clone()).collect();
        cluster.producers[position].dims = dims;
    }
    cluster.producers.dedup_by(|later, earlier| {
        let is_independent = later.reads(symbols.exprs()).iter().all(|read| !earlier.writes(read.field));
        let joins = later.dims == earlier.dims && is_independent;
        joins.then(|| earlier.statements.append(&mut later.statements)).is_some()
    });
}
