//! Chooses what to hoist, by the work that it saves and the streams and memory that it takes.

use gridlift_kernel::Type;
use gridlift_lang::ir::{Binary, Expr, ExprId, Exprs, FieldId, Term};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cluster::{Cluster, Symbols};
use crate::rewrite::{any_term, indices_of, reciprocal, rough, taint};
use crate::shifts::{Place, classify};

/// About the arithmetic that a core does in the time that it takes to stream one more array.
const WORK_OF_A_STREAM: u32 = 20;
/// The least work that is worth an array's memory: a division.
const WORK_OF_AN_ARRAY: u32 = 4;
/// Uses further apart than this would make the hoisted field much larger than any of them needs.
const WIDEST_SPREAD: u64 = 64;

pub(super) struct Choice {
    pub places: FxHashMap<ExprId, Place>,
    /// For each quotient that changes while its divisor does not, one over that divisor.
    pub reciprocals: FxHashMap<ExprId, ExprId>,
    /// By class and precision: each chosen node, and which cluster it is in.
    pub chosen: IndexMap<(usize, Type), IndexSet<(ExprId, usize)>>,
    changes: FxHashMap<ExprId, bool>,
    /// The chosen classes that are as large as the grid.
    arrays: FxHashSet<usize>,
    repeats: bool,
}

impl Choice {
    /// The choice for `clusters`, which may be in a loop that `repeats`.
    pub(super) fn make(symbols: &mut Symbols, clusters: &[&mut Cluster], repeats: bool) -> Self {
        let written: FxHashSet<FieldId> =
            clusters.iter().flat_map(|it| &it.statements).map(|s| s.target.field).collect();
        let nests =
            || clusters.iter().enumerate().filter(|(_, it)| it.points.is_none() && !it.dims.is_empty());
        let mut roots: Vec<_> = nests().flat_map(|(_, cluster)| cluster.values()).collect();
        let mut reciprocals = reciprocals(symbols.exprs_mut(), &roots);
        roots.extend(reciprocals.values());
        let places = classify(symbols.exprs_mut(), &roots);
        let exprs = symbols.exprs();
        let changes = taint(exprs, roots, |node| {
            let changes =
                |term: &Term| matches!(term, Term::Scalar(s) if written.contains(s)) || *term == Term::Step;
            matches!(node, Expr::Read(access) if written.contains(&access.field) || access.level.is_some())
                || indices_of(node).into_iter().any(|index| any_term(exprs, index, changes))
        });
        reciprocals.retain(|quotient, reciprocal| changes[quotient] && !changes[reciprocal]);
        let (chosen, arrays) = Default::default();
        let mut choice = Self { places, reciprocals, chosen, changes, arrays, repeats };

        // Memory grows by well under half, and the costliest work has the first claim on it.
        let declared = declared_arrays(symbols);
        for (position, cluster) in nests() {
            choice.search(exprs, position, cluster, |choice, place| {
                choice.arrays.len() < (declared * 2 / 5).max(1) && place.work >= WORK_OF_A_STREAM
            });
        }
        // With three axes, memory sets the pace however little arithmetic there is.
        for (position, cluster) in nests().filter(|(_, cluster)| cluster.dims.len() <= 2) {
            choice.search(exprs, position, cluster, |choice, place| {
                choice.arrays.len() < declared / 3
                    && place.work >= WORK_OF_AN_ARRAY
                    && choice.streams(exprs, cluster, Some(place.class))
                        < choice.streams(exprs, cluster, None)
            });
        }
        choice
    }

    /// Chooses the largest parts of the cluster at `position` that do not change, and are tables or
    /// are `worth_an_array`.
    fn search(
        &mut self,
        exprs: &Exprs,
        position: usize,
        cluster: &Cluster,
        worth_an_array: impl Fn(&Self, &Place) -> bool,
    ) {
        let mut walk = Walk::over(cluster);
        while let Some(id) = walk.next() {
            let place = &self.places[&id];
            let is_table = place.anchor.len() < cluster.dims.len()
                || (self.repeats || cluster.precision == Type::F32)
                    && place.anchor.len() == 1
                    && place.loads == 0;
            let is_near = place.anchor.iter().all(|(_, offset)| offset.unsigned_abs() <= WIDEST_SPREAD);
            let pays = || match is_table {
                true => place.work > 0,
                false => self.repeats && (self.arrays.contains(&place.class) || worth_an_array(self, place)),
            };
            if !self.changes[&id] && is_near && pays() {
                self.arrays.extend((!is_table).then_some(place.class));
                self.chosen.entry((place.class, cluster.precision)).or_default().insert((id, position));
            } else if !place.anchor.is_empty() {
                walk.enter(exprs, id, &self.reciprocals);
            }
        }
    }

    /// How many of the user's fields `cluster` would still read, with the class `also` hoisted too.
    fn streams(&self, exprs: &Exprs, cluster: &Cluster, also: Option<usize>) -> usize {
        let (mut walk, mut fields) = (Walk::over(cluster), FxHashSet::default());
        while let Some(id) = walk.next() {
            let class = self.places[&id].class;
            match &exprs[id] {
                _ if also == Some(class) || self.arrays.contains(&class) => {}
                Expr::Read(access) => _ = fields.insert(access.field),
                _ => walk.enter(exprs, id, &self.reciprocals),
            }
        }
        fields.len()
    }
}

/// Visits each node of a cluster once, from the top, as far as it is told to enter.
struct Walk {
    pending: Vec<ExprId>,
    seen: FxHashSet<ExprId>,
}

impl Walk {
    fn over(cluster: &Cluster) -> Self {
        Self { pending: cluster.values().collect(), seen: FxHashSet::default() }
    }

    fn next(&mut self) -> Option<ExprId> {
        std::iter::from_fn(|| self.pending.pop()).find(|&id| self.seen.insert(id))
    }

    fn enter(&mut self, exprs: &Exprs, id: ExprId, reciprocals: &FxHashMap<ExprId, ExprId>) {
        match (&exprs[id], reciprocals.get(&id)) {
            (&Expr::Binary(_, numerator, _), Some(&reciprocal)) => {
                self.pending.extend([numerator, reciprocal])
            }
            (node, _) => self.pending.extend(node.operands()),
        }
    }
}

/// One over each quotient's divisor, unless its last bit could decide some result.
fn reciprocals(exprs: &mut Exprs, roots: &[ExprId]) -> FxHashMap<ExprId, ExprId> {
    let nodes = exprs.reachable(roots.iter().copied());
    let rough = rough(exprs, roots.iter().copied());
    let of_quotient = |id| match exprs[id] {
        Expr::Binary(Binary::Div, _, divisor) => Some((id, reciprocal(exprs, divisor))),
        _ => None,
    };
    nodes.into_iter().filter(|id| !rough.contains(id)).filter_map(of_quotient).collect()
}

/// How many arrays as large as the grid the user's fields take.
fn declared_arrays(symbols: &Symbols) -> usize {
    let fields = symbols.equations.fields.iter().zip(&symbols.storage);
    let rank = symbols.equations.rank().max(1);
    fields.filter(|(field, _)| !field.local && field.axes.len() >= rank).map(|(_, it)| it.slots).sum()
}
