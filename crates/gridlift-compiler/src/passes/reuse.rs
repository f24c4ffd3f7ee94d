//! Computes what neighbouring points share once: `(f.dx)[x-1] + (f.dx)[x+1]` becomes
//! `d = f.dx` just ahead of `d[x-1] + d[x+1]`, with `d` in a small rolling buffer per thread.

use gridlift_lang::ir::{Access, Expr, ExprId};
use indexmap::IndexMap;

use crate::cluster::{Assignment, Cluster, Clusters, Symbols, Write};
use crate::linearize::BLOCK;
use crate::rewrite::{rewrite, taint};
use crate::shifts::{Family, Offsets, classify, cover, read_at};

/// What a buffer costs for each point, in instructions: its store, its edges and its room in the cache.
const WORK_OF_A_BUFFER: i64 = 16;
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
            let mut replace = |statements: &mut [Assignment]| {
                for statement in statements {
                    statement.value = rewrite(exprs, statement.value, |exprs, id, _| {
                        let (_, offsets) = family.members.iter().find(|(member, _)| *member == id)?;
                        Some(read_at(exprs, &target, offsets))
                    });
                }
            };
            replace(&mut cluster.statements);
            cluster.producers.iter_mut().for_each(|producer| replace(&mut producer.statements));
            let reads_it = |nest: &Cluster| nest.reads(exprs).iter().any(|read| read.field == target.field);
            let first_reader = cluster.nests().position(reads_it).expect("a family has members");
            let statement = Assignment { target, write: Write::Set, value: family.definition };
            cluster.producers.insert(first_reader, Cluster::new(Vec::new(), statement, cluster.precision));
        }
        size_producers(symbols, cluster);
    }
}

/// The shifted copies of one expression that it would save the most to compute once, among the
/// statements and the producers so far.
fn best_family(symbols: &mut Symbols, cluster: &Cluster) -> Option<Family> {
    let roots: Vec<_> = cluster.nests().flat_map(Cluster::values).collect();
    let places = classify(symbols.exprs_mut(), &roots);
    let exprs = symbols.exprs();
    let is_written = |read: &Access| {
        cluster.statements.iter().any(|it| symbols.same_buffer(&it.target, read) != Some(false))
    };
    let is_own =
        taint(exprs, roots.iter().copied(), |node| matches!(node, Expr::Read(read) if is_written(read)));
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
    let mut joined: Vec<Cluster> = Vec::new();
    for mut producer in std::mem::take(&mut cluster.producers) {
        let reads = producer.reads(symbols.exprs());
        let is_independent = |other: &&mut Cluster| reads.iter().all(|read| !other.writes(read.field));
        match joined.iter_mut().rev().take_while(is_independent).find(|other| other.dims == producer.dims) {
            Some(earlier) => earlier.statements.append(&mut producer.statements),
            None => joined.push(producer),
        }
    }
    cluster.producers = joined;
}
