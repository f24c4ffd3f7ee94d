//! Runs neighbouring clusters over one box as one: `for x { a = .. } for x { b = a }` becomes
//! `for x { a = ..; b = a }`. A sweep whose body is then one cluster moves into its kernel.
//!
//! A consumer that reads its producer's neighbours stays apart here. The runtime's wavefront
//! shifts it behind the producer, so that the two still share one pass through memory.

use gridlift_kernel::Loop;
use gridlift_lang::ir::{Access, FieldId, Term};
use rustc_hash::FxHashSet;

use crate::cluster::{Cluster, Clusters, Symbols, Write};
use crate::rewrite::any_term;
use crate::tree::Node;

/// Beyond this many arrays, a loop has more streams than a core's first cache and prefetchers serve.
const MOST_STREAMS: usize = 24;
/// Each statement that joins is checked against all the others, so this keeps the time linear.
const MOST_STATEMENTS: usize = 64;

pub(crate) fn fuse(clusters: &mut Clusters) {
    let Clusters { symbols, phases, notes } = clusters;
    for block in phases.blocks_mut() {
        fuse_block(symbols, block, notes);
    }
}

fn fuse_block(symbols: &Symbols, block: &mut Vec<Node<Cluster>>, notes: &mut Vec<String>) {
    let mut earlier_reads = Vec::new();
    for mut node in std::mem::take(block) {
        node.blocks_mut().into_iter().for_each(|inner| fuse_block(symbols, inner, notes));
        if let Node::Sweep { body, in_kernel, .. } = &mut node {
            *in_kernel = fits_in_kernel(symbols, body);
        }
        if let Node::Cluster(later) = &mut node {
            let reads = later.reads(symbols.exprs());
            if let Some(Node::Cluster(earlier)) = block.last_mut()
                && have_one_space(earlier, later)
            {
                let names = [&*earlier, &*later]
                    .map(|it| symbols.name(it.statements.last().expect("a statement").target.field));
                let [first, second] = names;
                if let Some(reason) = obstacle(symbols, earlier, &earlier_reads, later, &reads) {
                    notes.push(format!("fuse: `{second}` does not join `{first}`: {reason}"));
                } else {
                    notes.push(format!("fuse: `{second}` joins `{first}`"));
                    earlier.statements.append(&mut later.statements);
                    earlier_reads.extend(reads);
                    continue;
                }
            }
            earlier_reads = reads;
        }
        block.push(node);
    }
}

fn have_one_space(a: &Cluster, b: &Cluster) -> bool {
    a.dims == b.dims && a.precision == b.precision && a.points.is_none() && b.points.is_none()
}

fn obstacle(
    symbols: &Symbols,
    earlier: &Cluster,
    earlier_reads: &[Access],
    later: &Cluster,
    later_reads: &[Access],
) -> Option<String> {
    if earlier.statements.len() >= MOST_STATEMENTS {
        return Some(format!("that loop has {MOST_STATEMENTS} statements"));
    }
    let targets = |cluster: &Cluster| cluster.statements.iter().map(|s| s.target.clone()).collect::<Vec<_>>();
    let (earlier_targets, later_targets) = (targets(earlier), targets(later));
    let conflict = |writer: &Cluster, others: &[Access], verb: &str| {
        let blocks = |other: &&Access| {
            !writer.statements.iter().all(|s| symbols.can_interleave(s, other, &writer.dims))
        };
        others.iter().find(blocks).map(|other| format!("{verb} `{}`", symbols.equations.show_access(other)))
    };
    let scatters =
        |cluster: &Cluster| cluster.statements.iter().any(|statement| statement.write == Write::Scatter);
    let accesses = [earlier_reads, later_reads, &earlier_targets, &later_targets].into_iter().flatten();
    let streams: FxHashSet<_> =
        accesses.filter(|it| !it.at.is_empty()).map(|it| (it.field, it.level)).collect();
    conflict(earlier, later_reads, "it needs other points' values of")
        .or_else(|| conflict(later, earlier_reads, "it would overwrite"))
        .or_else(|| conflict(earlier, &later_targets, "they write in different orders to"))
        .or_else(|| (scatters(earlier) != scatters(later)).then(|| "only one of them can use threads".into()))
        .or_else(|| {
            (streams.len() > MOST_STREAMS).then(|| format!("together they stream {} arrays", streams.len()))
        })
}

/// Whether the body of a sweep is one loop nest that can take all its passes in one call.
fn fits_in_kernel(symbols: &Symbols, body: &[Node<Cluster>]) -> bool {
    let mut work = body.iter().filter(|node| !matches!(node, Node::Check(check) if !check.anchored));
    match (work.next(), work.next()) {
        (Some(Node::Sweep { in_kernel, range, .. }), None) => {
            let moves = |index| {
                any_term(symbols.exprs(), index, |term| matches!(term, Term::Var(_) | Term::Scalar(_)))
            };
            *in_kernel && !moves(range.start) && !moves(range.end)
        }
        (Some(Node::Cluster(cluster)), None) => {
            // Ghost entries are refreshed between calls, so within one they would be stale.
            let has_ghosts =
                |field: FieldId, rank| (0..rank).any(|at| symbols.folding_rules(field, at) != [None; 2]);
            let reads = cluster.reads(symbols.exprs());
            let is_plain = |target: &Access| {
                let mut own = reads.iter().filter(|read| read.field == target.field);
                let mut lines = cluster.dims.iter().filter(|dim| dim.order == Loop::Independent);
                let is_own_line = |var| {
                    target.at.iter().any(|&at| symbols.exprs()[at].as_shift().is_some_and(|s| s.0 == var))
                };
                let in_line = lines.all(|dim| is_own_line(dim.var));
                in_line
                    && !(has_ghosts(target.field, target.at.len()) && own.any(|read| read.at != target.at))
            };
            cluster.points.is_none()
                && cluster.statements.iter().all(|s| s.write == Write::Set && is_plain(&s.target))
        }
        _ => false,
    }
}
