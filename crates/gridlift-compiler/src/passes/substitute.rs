//! Replaces a `local` field by its one definition, and drops its storage:
//! `flux = a * u; v = flux[x+1] - flux` becomes `v = (a * u)[x+1] - a * u`.
//!
//! Outside the box that was written the field is zero, so such reads get a mask. If recomputing
//! costs more than it saves, the `reuse` pass later keeps the values in a rolling buffer.

use std::ops::Range;

use gridlift_lang::ir::{Access, Binary, Expr, ExprId, Exprs, FieldId, FieldKind, Time};

use crate::cluster::{Cluster, Clusters, Dim, Symbols, Write};
use crate::dependence::bounds;
use crate::rewrite::{Substitution, rewrite};
use crate::tree::Node;

/// Chained substitutions multiply sizes; this bounds the nodes that one may add.
const MOST_NEW_NODES: usize = 20_000;

pub(crate) fn substitute(clusters: &mut Clusters) {
    let Clusters { symbols, phases, notes } = clusters;
    // The compiler's own fields exist to break a dependence, so they stay.
    let is_candidate = |symbols: &Symbols, field: FieldId| {
        let declared = &symbols.equations[field];
        declared.local
            && declared.kind == FieldKind::Dense
            && declared.time == Time::Constant
            && !declared.name.contains('#')
    };
    let mut users = Users(vec![Default::default(); symbols.storage.len()]);
    phases.clusters().for_each(|cluster| users.count(symbols, cluster, 1));
    for field in (0..symbols.storage.len()).map(FieldId) {
        if !is_candidate(symbols, field) {
            continue;
        }
        let outcome = match users.0[field.0].writers {
            1 => {
                phases.blocks_mut().into_iter().find_map(|block| inline_in(symbols, block, field, &mut users))
            }
            writers => Some(Err(format!("{writers} statements write it"))),
        };
        let name = symbols.name(field);
        notes.push(match outcome.expect("the one writer is in some block") {
            Ok(()) => format!("substitute: `{name}` is replaced by its definition"),
            Err(reason) => format!("substitute: `{name}` is kept: {reason}"),
        });
    }
}

#[derive(Clone, Copy, Default)]
struct Counts {
    readers: usize,
    writers: usize,
}

/// For each field, how many clusters read it and how many write it.
struct Users(Vec<Counts>);

impl Users {
    /// Counts a cluster that is not yet fused in, or with a `sign` of -1 out.
    fn count(&mut self, symbols: &Symbols, cluster: &Cluster, sign: isize) {
        let add = |count: &mut usize| *count = count.strict_add_signed(sign);
        add(&mut self.0[cluster.statements[0].target.field.0].writers);
        for reads in cluster.reads(symbols.exprs()).chunk_by(|a, b| a.field == b.field) {
            add(&mut self.0[reads[0].field.0].readers);
        }
    }
}

fn reads(symbols: &Symbols, cluster: &Cluster, field: FieldId) -> bool {
    cluster.reads(symbols.exprs()).iter().any(|read| read.field == field)
}

/// Inlines `field` if its definition is in `block`, at any depth.
fn inline_in(
    symbols: &mut Symbols,
    block: &mut Vec<Node<Cluster>>,
    field: FieldId,
    users: &mut Users,
) -> Option<Result<(), String>> {
    let Some(at) =
        block.iter().position(|node| matches!(node, Node::Cluster(cluster) if cluster.writes(field)))
    else {
        return block
            .iter_mut()
            .flat_map(Node::blocks_mut)
            .find_map(|inner| inline_in(symbols, inner, field, users));
    };
    let definition = block[at].clusters()[0].clone();
    Some(inlined_readers(symbols, &definition, &block[at + 1..], users.0[field.0].readers).map(|rewritten| {
        for (position, cluster) in rewritten {
            users.count(symbols, &cluster, 1);
            let old = std::mem::replace(&mut block[at + 1 + position], Node::Cluster(cluster));
            users.count(symbols, old.clusters()[0], -1);
        }
        users.count(symbols, &definition, -1);
        block.remove(at);
    }))
}

/// The `readers` clusters among `later` that read what `definition` writes, rewritten.
fn inlined_readers(
    symbols: &mut Symbols,
    definition: &Cluster,
    later: &[Node<Cluster>],
    readers: usize,
) -> Result<Vec<(usize, Cluster)>, String> {
    let statement = &definition.statements[0];
    let field = statement.target.field;
    let unshifted = statement.target.at.iter().map(|&index| symbols.exprs()[index].as_shift());
    let is_plain = unshifted.eq(definition.dims.iter().map(|dim| (!dim.narrows).then_some((dim.var, 0))));
    if !is_plain || statement.write != Write::Set || reads(symbols, definition, field) {
        return Err("its definition is not one plain assignment over a fixed box".into());
    }
    let inputs = definition.reads(symbols.exprs());
    let size = symbols.exprs().reachable([statement.value]).len();

    let mut rewritten = Vec::new();
    let mut overwritten: Option<Access> = None;
    for (position, node) in later.iter().enumerate() {
        if rewritten.len() == readers {
            break;
        }
        if let Node::Cluster(reader) = node
            && reads(symbols, reader, field)
        {
            let uses = reader.reads(symbols.exprs()).into_iter().filter(|read| read.field == field);
            let uses: Vec<_> = uses.collect();
            if let Some(input) = &overwritten {
                return Err(format!("`{}` changes before it is read", symbols.equations.show_access(input)));
            } else if uses.iter().any(|read| folds(symbols, read, reader)) {
                return Err("it is read through a boundary rule".into());
            } else if reader.points.is_some()
                || reader.precision != definition.precision
                || uses.len() * size > MOST_NEW_NODES
            {
                return Err("recomputing it for one of its readers would cost too much".into());
            }
            // Each read gets the masks that any needs, so that all stay shifts of one expression.
            let leaves_box = |(position, dim): (usize, &Dim)| {
                let is_inside =
                    |range: Range<i64>| dim.range.start <= range.start && range.end <= dim.range.end;
                !uses.iter().all(|read| {
                    bounds(symbols.exprs(), read.at[position], &reader.dims).is_some_and(is_inside)
                })
            };
            let masked: Vec<_> = definition.dims.iter().enumerate().map(leaves_box).collect();
            let mut reader = reader.clone();
            for own in &mut reader.statements {
                own.value = rewrite(symbols.exprs_mut(), own.value, |exprs, _, node| match node {
                    Expr::Read(read) if read.field == field => {
                        Some(value_at(exprs, definition, read, &masked))
                    }
                    _ => None,
                });
            }
            let blocks = |read: &Access| {
                !reader.statements.iter().all(|own| symbols.can_interleave(own, read, &reader.dims))
            };
            if let Some(input) = reader.reads(symbols.exprs()).iter().find(|read| blocks(read)) {
                return Err(format!("a reader overwrites `{}`", symbols.equations.show_access(input)));
            }
            rewritten.push((position, reader));
        }
        let targets =
            node.clusters().into_iter().flat_map(|cluster| &cluster.statements).map(|own| &own.target);
        let mut changed = targets
            .filter(|target| inputs.iter().any(|input| symbols.same_buffer(input, target) != Some(false)));
        overwritten = overwritten.or(changed.next().cloned());
    }
    if rewritten.len() < readers {
        return Err("it is read before its definition, or in another block".into());
    }
    Ok(rewritten)
}

fn folds(symbols: &Symbols, read: &Access, reader: &Cluster) -> bool {
    (0..read.at.len()).any(|position| {
        symbols.folding_rules(read.field, position) != [None; 2]
            && symbols.overshoot(read, position, &reader.dims) != Some([0; 2])
    })
}

/// The definition's value at the entry `read`, and zero outside the definition's box.
fn value_at(exprs: &mut Exprs, definition: &Cluster, read: &Access, masked: &[bool]) -> ExprId {
    let moved =
        Substitution(definition.dims.iter().map(|dim| dim.var).zip(read.at.iter().copied()).collect());
    let value = moved.expr(exprs, definition.statements[0].value);
    let zero = exprs.constant(0.0);
    let axes = definition.dims.iter().zip(&read.at).zip(masked).filter(|(_, masked)| **masked);
    axes.fold(value, |value, ((dim, &index), _)| {
        let at = exprs.add(Expr::Index(index));
        let [start, end] = [dim.range.start, dim.range.end].map(|bound| exprs.constant(bound as f64));
        let (from, below) = (exprs.binary(Binary::LessEqual, start, at), exprs.binary(Binary::Less, at, end));
        let inside = exprs.binary(Binary::Mul, from, below);
        exprs.add(Expr::Select(inside, value, zero))
    })
}
