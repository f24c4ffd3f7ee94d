//! Computes what no step changes once: `for t { p = sin(theta) * q }` becomes
//! `c = sin(theta); for t { p = c * q }`.
//!
//! A hoisted field is one more stream, so cheap arithmetic stays in the loop. What varies along
//! fewer axes than its loop always leaves it, also outside the time loop.

use gridlift_kernel::Type;
use gridlift_lang::ir::{Expr, ExprId, FieldId, Term};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cluster::{Assignment, Cluster, Clusters, Dim, Symbols, Write};
use crate::rewrite::{any_term, indices_of, rewrite, taint};
use crate::shifts::{Family, Place, classify, cover, read_at};
use crate::tree::Node;

/// About the arithmetic that a core does in the time that it takes to stream one more array.
const WORK_OF_A_STREAM: u32 = 20;
/// Uses further apart than this would make the hoisted field much larger than any of them needs.
const WIDEST_SPREAD: i64 = 64;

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
        let written: FxHashSet<FieldId> =
            clusters.iter().flat_map(|it| &it.statements).map(|s| s.target.field).collect();
        clusters.retain(|cluster| cluster.points.is_none() && !cluster.dims.is_empty());
        let roots: Vec<_> = clusters.iter().flat_map(|cluster| cluster.values()).collect();
        let places = classify(self.symbols.exprs_mut(), &roots);
        let exprs = self.symbols.exprs();
        let changes = taint(exprs, roots, |node| {
            let changes =
                |term: &Term| matches!(term, Term::Scalar(s) if written.contains(s)) || *term == Term::Step;
            matches!(node, Expr::Read(access) if written.contains(&access.field) || access.level.is_some())
                || indices_of(node).into_iter().any(|index| any_term(exprs, index, changes))
        });

        // By class and precision: each chosen node, and which cluster it is in.
        let mut chosen = IndexMap::<(usize, Type), Vec<(ExprId, usize)>>::new();
        let mut whole_fields = FxHashSet::default();
        let most_whole_fields = self.spare_arrays();
        for (position, cluster) in clusters.iter().enumerate() {
            let (mut pending, mut seen): (Vec<_>, FxHashSet<_>) =
                (cluster.values().collect(), FxHashSet::default());
            while let Some(id) = pending.pop() {
                let place = &places[&id];
                if place.anchor.is_empty() || !seen.insert(id) {
                    continue;
                }
                let has_room = whole_fields.len() < most_whole_fields || whole_fields.contains(&place.class);
                let is_table = place.anchor.len() < cluster.dims.len()
                    || (repeats || cluster.precision == Type::F32)
                        && place.anchor.len() == 1
                        && place.loads == 0;
                let pays = if is_table {
                    place.work > 0
                } else {
                    repeats && has_room && place.work >= WORK_OF_A_STREAM
                };
                if pays && !changes[&id] && is_near(place) {
                    whole_fields.extend((!is_table).then_some(place.class));
                    chosen.entry((place.class, cluster.precision)).or_default().push((id, position));
                } else {
                    pending.extend(exprs[id].operands());
                }
            }
        }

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
                statement.value = rewrite(self.symbols.exprs_mut(), statement.value, |_, id, _| {
                    replacements.get(&id).copied()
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

    /// How many grid-sized arrays hoisting may add: under half of what the user declared.
    fn spare_arrays(&self) -> usize {
        let fields = self.symbols.equations.fields.iter().zip(&self.symbols.storage);
        let rank = self.symbols.equations.rank().max(1);
        let declared: usize = fields
            .filter(|(field, _)| !field.local && field.axes.len() >= rank)
            .map(|(_, it)| it.slots)
            .sum();
        (declared * 2 / 5).max(1)
    }
}

fn is_near(place: &Place) -> bool {
    place.anchor.iter().all(|(_, offset)| offset.unsigned_abs() <= WIDEST_SPREAD as u64)
}
