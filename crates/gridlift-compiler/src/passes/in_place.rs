//! Lets a new time level overwrite the oldest: `u[t+1] = 2*u - u[t-1] + ..` needs two slots, not three.
//!
//! That holds if, at each entry, the last use of the oldest level comes before every write of the new.

use gridlift_domain::overlap;
use gridlift_lang::ir::{Access, FieldId, Time};

use super::copies::is_level_copy;
use crate::cluster::{Cluster, Clusters, Symbols, Write};
use crate::tree::Node;

pub(crate) fn step_in_place(clusters: &mut Clusters) {
    let Clusters { symbols, phases, notes } = clusters;
    let mut uses = vec![Vec::new(); symbols.storage.len()];
    for (position, node) in phases.step.iter().enumerate() {
        for cluster in node.clusters() {
            let is_nested = !matches!(node, Node::Cluster(_));
            let writes = cluster.statements.iter().map(|statement| (statement.target.clone(), true));
            for (access, writes) in
                cluster.reads(symbols.exprs()).into_iter().map(|read| (read, false)).chain(writes)
            {
                uses[access.field.0].push(Use { access, writes, cluster, position, is_nested });
            }
        }
    }
    let mut self_copies = Vec::new();
    for (field, uses) in uses.iter().enumerate().map(|(field, uses)| (FieldId(field), uses)) {
        let (Time::Circular { depth }, false) =
            (symbols.equations[field].time, symbols.equations[field].local)
        else {
            continue;
        };
        let name = symbols.name(field);
        if let Some(obstacle) = obstacle(symbols, uses, depth) {
            let (access, slots) = (symbols.equations.show_access(obstacle), depth + 2);
            notes.push(format!(
                "in-place: `{name}` needs {slots} slots: `{access}` is used after the new level is written"
            ));
            continue;
        }
        notes.push(format!("in-place: `{name}` overwrites its oldest level"));
        symbols.storage[field.0].slots = depth + 1;
        self_copies.extend((depth == 0).then_some(field));
    }
    phases.step.retain(|node| match (node, &node.clusters()[..]) {
        (Node::Cluster(_) | Node::Opening { .. }, [copy]) => {
            !(is_level_copy(symbols, copy) && self_copies.contains(&copy.statements[0].target.field))
        }
        _ => true,
    });
}

#[derive(Clone)]
struct Use<'a> {
    access: Access,
    writes: bool,
    cluster: &'a Cluster,
    /// Which node of the step holds it.
    position: usize,
    /// Whether control flow may reorder it among that node's other uses.
    is_nested: bool,
}

/// A use of the oldest level that would see the new one.
fn obstacle<'a>(symbols: &Symbols, uses: &'a [Use<'a>], depth: usize) -> Option<&'a Access> {
    let sign = symbols.equations.direction().sign();
    let at_level = |offset: i64| {
        uses.iter().filter(move |it| {
            it.access.level.and_then(|level| symbols.exprs()[level].as_step_offset()) == Some(offset)
        })
    };
    // With one slot, copying level `t` ahead changes nothing, unless the step goes on to write level `t`.
    let is_no_op = |it: &Use| depth == 0 && is_level_copy(symbols, it.cluster);
    at_level(-sign * depth as i64).find_map(|old| {
        let meets = |new: &Use| {
            let footprint = |it: &Use| symbols.footprint(&it.access, &it.cluster.dims);
            let is_pointwise = || {
                let is_plain = !old.is_nested && !old.writes && new.cluster.statements[0].write == Write::Set;
                is_plain && old.position == new.position && old.access.at == new.access.at
            };
            let is_harmless = is_no_op(new) && !old.writes;
            old.position >= new.position
                && !is_harmless
                && !is_pointwise()
                && overlap(&footprint(old), &footprint(new))
        };
        at_level(sign).any(|new| new.writes && meets(new)).then_some(&old.access)
    })
}
