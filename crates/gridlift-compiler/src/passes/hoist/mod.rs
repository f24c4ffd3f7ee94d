//! Computes what no step changes once: `for t { p = sin(theta) * q }` becomes
//! `c = sin(theta); for t { p = c * q }`.
//!
//! A hoisted field is one more stream, so cheap arithmetic stays in the loop unless it takes another
//! field's stream with it. What varies along fewer axes than its loop always leaves it, also outside the time loop.

mod choice;

use gridlift_kernel::Type;
use gridlift_lang::ir::{Binary, Expr};
use rustc_hash::FxHashMap;

use self::choice::Choice;
use crate::cluster::{Assignment, Cluster, Clusters, Dim, Symbols, Write};
use crate::rewrite::rewrite;
use crate::shifts::{Family, cover, read_at};
use crate::tree::Node;

pub(crate) fn hoist(clusters: &mut Clusters) {
    let Clusters { symbols, phases, notes } = clusters;
    let mut hoister = Hoister { symbols, notes };
    let in_step: Vec<_> = phases.step.iter_mut().flat_map(Node::clusters_mut).collect();
    phases.setup = hoister.hoist_from(in_step, true);
    for block in [&mut phases.before, &mut phases.after] {
        for mut node in std::mem::take(block) {
            let repeats = matches!(node, Node::Repeat { .. });
            block.extend(hoister.hoist_from(node.clusters_mut(), repeats));
            block.push(node);
        }
    }
}

struct Hoister<'a> {
    symbols: &'a mut Symbols,
    notes: &'a mut Vec<String>,
}

impl Hoister<'_> {
    /// Rewrites `clusters`, and gives the clusters that must run before them all.
    fn hoist_from(&mut self, mut clusters: Vec<&mut Cluster>, repeats: bool) -> Vec<Node<Cluster>> {
        let Choice { places, reciprocals, chosen, .. } = Choice::make(self.symbols, &clusters, repeats);
        let mut replacements = vec![FxHashMap::default(); clusters.len()];
        let mut hoisted = Vec::new();
        for ((_, element), uses) in chosen {
            let members: Vec<_> = uses.iter().map(|&(id, _)| id).collect();
            let family = Family::new(self.symbols.exprs_mut(), &members, &places);
            let mut dims: Vec<Dim> = Vec::new();
            for ((_, offsets), &(_, position)) in family.members.iter().zip(&uses) {
                cover(&mut dims, &clusters[position].dims, offsets);
            }
            let target = self.symbols.temporary("hoisted", element, &dims);
            for ((id, offsets), &(_, position)) in family.members.iter().zip(&uses) {
                replacements[position].insert(*id, read_at(self.symbols.exprs_mut(), &target, offsets));
            }
            let shown = self.symbols.equations.show(family.definition);
            self.notes.push(format!("hoist: `{}` holds `{shown}`", self.symbols.name(target.field)));
            // Coordinates far from the origin need f64 until they have been combined.
            let precision = if places[&members[0]].loads == 0 { Type::F64 } else { element };
            let statement = Assignment { target, write: Write::Set, value: family.definition };
            hoisted.push(Cluster::new(dims, statement, precision));
        }
        for (cluster, replacements) in
            clusters.iter_mut().zip(replacements).filter(|(_, some)| !some.is_empty())
        {
            for statement in &mut cluster.statements {
                statement.value =
                    rewrite(self.symbols.exprs_mut(), statement.value, |exprs, id, node| {
                        match (node, reciprocals.get(&id).and_then(|it| replacements.get(it))) {
                            (&Expr::Binary(Binary::Div, numerator, _), Some(&reciprocal)) => {
                                Some(exprs.binary(Binary::Mul, numerator, reciprocal))
                            }
                            _ => replacements.get(&id).copied(),
                        }
                    });
            }
        }
        // They read nothing that each other writes, so those over one box can share their loads.
        hoisted.dedup_by(|later, earlier| {
            let joins = later.dims == earlier.dims && later.precision == earlier.precision;
            joins.then(|| earlier.statements.append(&mut later.statements)).is_some()
        });
        hoisted.into_iter().map(Node::Cluster).collect()
    }
}
