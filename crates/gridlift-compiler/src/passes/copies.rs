//! Trims the copy that opens a new time level to the boxes where it shows.
//!
//! `u[t+1] = u; on interior { u[t+1] = .. }` keeps only the copy of the rim. Nothing else writes the
//! rim, so that copy stops once every slot of the circular buffer has it.

use gridlift_domain::{intersection, overlap};
use gridlift_lang::ir::{Access, Expr, FieldId, Time};
use rustc_hash::FxHashMap;

use crate::cluster::{Cluster, Clusters, Dim, Symbols, Write};
use crate::dependence::{Region, subtract};
use crate::tree::Node;

/// With more pieces than this, one whole copy is cheaper.
const MOST_PIECES: usize = 64;

pub(crate) fn trim_copies(clusters: &mut Clusters) {
    let symbols = &clusters.symbols;
    let step = std::mem::take(&mut clusters.phases.step);
    let opening = step.iter().take_while(|node| match node {
        Node::Cluster(cluster) => is_level_copy(symbols, cluster),
        node => matches!(node, Node::Check(_)),
    });
    let (opening, rest) = step.split_at(opening.count());
    let mut by_field = vec![Vec::new(); symbols.storage.len()];
    for (field, accesses) in rest.iter().flat_map(|node| Accesses::of(symbols, node)) {
        by_field[field.0].push(accesses);
    }
    let mut copies = vec![0; symbols.storage.len()];
    opening.iter().flat_map(Node::clusters).for_each(|copy| copies[copy.statements[0].target.field.0] += 1);

    let mut trimmed = Vec::new();
    for node in opening {
        let Node::Cluster(copy) = node else {
            trimmed.push(node.clone());
            continue;
        };
        let level = &copy.statements[0].target;
        let (accesses, is_only_copy) = (&by_field[level.field.0], copies[level.field.0] == 1);
        let whole: Region = copy.dims.iter().map(|dim| dim.range.clone()).collect();
        let pieces = visible_pieces(symbols, level, whole.clone(), accesses).unwrap_or(vec![whole]);
        clusters.notes.push(format!(
            "copies: boxes left of the copy of `{}`: {}",
            symbols.name(level.field),
            pieces.len()
        ));
        for piece in pieces {
            let mut writes = accesses.iter().flat_map(|node| &node.writes);
            let changes = writes.any(|(_, region)| overlap(region, &piece));
            let dims = copy.dims.iter().zip(piece).map(|(dim, range)| Dim { range, ..dim.clone() }).collect();
            let node = Node::Cluster(Cluster { dims, ..copy.clone() });
            trimmed.push(match symbols.equations[level.field].time {
                Time::Circular { depth } if is_only_copy && !changes => {
                    Node::Opening { steps: depth as u64 + 1, body: vec![node] }
                }
                _ => node,
            });
        }
    }
    trimmed.extend_from_slice(rest);
    clusters.phases.step = trimmed;
}

/// Whether the cluster copies level `t` of a field, in place, to the level ahead.
pub(super) fn is_level_copy(symbols: &Symbols, cluster: &Cluster) -> bool {
    let exprs = symbols.exprs();
    let ([statement], None) = (&cluster.statements[..], &cluster.points) else { return false };
    let (Expr::Read(source), target) = (&exprs[statement.value], &statement.target) else { return false };
    let offset = |access: &Access| access.level.and_then(|level| exprs[level].as_step_offset());
    let unshifted = target.at.iter().map(|&index| exprs[index].as_shift());
    (source.field, &source.at) == (target.field, &target.at)
        && (offset(source), offset(target)) == (Some(0), Some(symbols.equations.direction().sign()))
        && statement.write == Write::Set
        && unshifted.eq(cluster.dims.iter().map(|dim| Some((dim.var, 0))))
}

/// The boxes of one field that one node of the step touches.
#[derive(Clone, Default)]
struct Accesses {
    reads: Vec<(Access, Region)>,
    writes: Vec<(Access, Region)>,
    /// Whether every entry of the written boxes is replaced, at every step.
    overwrites: bool,
}

impl Accesses {
    fn of(symbols: &Symbols, node: &Node<Cluster>) -> FxHashMap<FieldId, Self> {
        let overwrites = matches!(node, Node::Cluster(cluster) if fills_its_box(symbols, cluster));
        let mut by_field = FxHashMap::default();
        for cluster in node.clusters() {
            let mut add = |access: Access, writes: bool| {
                let own = by_field.entry(access.field).or_insert(Self { overwrites, ..Self::default() });
                let region = symbols.footprint(&access, &cluster.dims);
                if writes { &mut own.writes } else { &mut own.reads }.push((access, region));
            };
            cluster.reads(symbols.exprs()).into_iter().for_each(|read| add(read, false));
            for statement in &cluster.statements {
                add(statement.target.clone(), true);
                if statement.write == Write::Scatter {
                    add(statement.target.clone(), false);
                }
            }
        }
        by_field
    }
}

/// Whether each index of the cluster's one target is a constant or follows a counter of its own.
fn fills_its_box(symbols: &Symbols, cluster: &Cluster) -> bool {
    let ([statement], exprs) = (&cluster.statements[..], symbols.exprs()) else { return false };
    let moving = statement.target.at.iter().filter(|&&index| exprs[index].as_constant().is_none());
    let vars = moving.map(|&index| exprs[index].as_shift().map(|(var, _)| var));
    statement.write == Write::Set && vars.eq(cluster.dims.iter().map(|dim| Some(dim.var)))
}

/// The parts of `whole` that are read before they are overwritten, or are never overwritten.
fn visible_pieces(
    symbols: &Symbols,
    level: &Access,
    whole: Region,
    step: &[Accesses],
) -> Option<Vec<Region>> {
    let (mut undecided, mut visible) = (vec![whole], Vec::new());
    for node in step {
        for (_, read) in node.reads.iter().filter(|(read, _)| symbols.same_buffer(read, level) != Some(false))
        {
            let touched = undecided.iter().filter(|piece| overlap(piece, read));
            visible.extend(
                touched.map(|piece| piece.iter().zip(read).map(|(a, b)| intersection(a, b)).collect()),
            );
            undecided = subtract(undecided, read);
        }
        for (target, written) in node.writes.iter().filter(|_| node.overwrites) {
            if symbols.same_buffer(target, level) == Some(true) {
                undecided = subtract(undecided, written);
            }
        }
        if undecided.len() + visible.len() > MOST_PIECES {
            return None;
        }
    }
    Some([visible, undecided].concat())
}
