//! Which entries an access can touch, and when two accesses get in each other's way.

use std::ops::Range;

use gridlift_domain::{around, intersection, overlap};
use gridlift_kernel::Loop;
use gridlift_lang::ir::{Access, Expr, ExprId, Exprs, IndexId, IndexOp, Term, Time};
use rustc_hash::FxHashMap;

use crate::cluster::{Assignment, Cluster, Dim, Symbols, Write};
use crate::rewrite::{any_term, indices_of, taint};

/// A box of indices.
pub(crate) type Region = Vec<Range<i64>>;

/// Boxes that hold all of `pieces` but the `hole`.
pub(crate) fn subtract(pieces: Vec<Region>, hole: &Region) -> Vec<Region> {
    pieces.into_iter().flat_map(|piece| around(piece, hole)).collect()
}

/// A range that holds every value of `index` over `dims`, if one is known before the run.
pub(crate) fn bounds(exprs: &Exprs, index: IndexId, dims: &[Dim]) -> Option<Range<i64>> {
    let (mut least, mut most) = (exprs[index].constant, exprs[index].constant);
    for (term, factor) in &exprs[index].terms {
        let range = match *term {
            Term::Var(var) => dims.iter().find(|dim| dim.var == var)?.range.clone(),
            Term::Op(op, a, b) => match (op, exprs[b].as_constant().filter(|&n| n > 0)?) {
                (IndexOp::Rem, n) => 0..n,
                (IndexOp::Div, n) => {
                    bounds(exprs, a, dims).map(|a| a.start.div_euclid(n)..(a.end - 1).div_euclid(n) + 1)?
                }
                _ => return None,
            },
            _ => return None,
        };
        let (first, last) = (range.start.checked_mul(*factor)?, (range.end - 1).checked_mul(*factor)?);
        least = least.checked_add(first.min(last))?;
        most = most.checked_add(first.max(last))?;
    }
    // Callers add and subtract lengths without checking.
    (least > i64::MIN / 4 && most < i64::MAX / 4).then(|| least..most + 1)
}

/// `a - b`, if that is a constant.
pub(crate) fn distance(exprs: &Exprs, a: IndexId, b: IndexId) -> Option<i64> {
    (exprs[a].terms == exprs[b].terms).then(|| exprs[a].constant.wrapping_sub(exprs[b].constant))
}

impl Symbols {
    /// A box around the stored entries that `access` touches over `dims`, through any boundary rule.
    pub(crate) fn footprint(&self, access: &Access, dims: &[Dim]) -> Region {
        let extents = &self.storage[access.field.0].extents;
        let along = |(position, (&index, extent)): (usize, (&IndexId, &Range<i64>))| {
            let [low, high] = self.folding_rules(access.field, position).map(|rule| rule.is_some());
            match bounds(self.exprs(), index, dims) {
                Some(range) if !(low && range.start < extent.start || high && range.end > extent.end) => {
                    intersection(&range, extent)
                }
                _ => extent.clone(),
            }
        };
        access.at.iter().zip(extents).enumerate().map(along).collect()
    }

    /// Whether two accesses are to one buffer: `None` if only the run can tell.
    pub(crate) fn same_buffer(&self, a: &Access, b: &Access) -> Option<bool> {
        let (Some(first), Some(second), true) = (a.level, b.level, a.field == b.field) else {
            return Some(a.field == b.field);
        };
        let apart = distance(self.exprs(), first, second)?;
        Some(match self.equations[a.field].time {
            Time::Circular { .. } => apart % self.storage[a.field.0].slots as i64 == 0,
            _ => apart == 0,
        })
    }

    /// Whether `statement` and `other` can run point by point over `dims`: at different values of
    /// the independent counters they never meet, and where they meet they have one address.
    pub(crate) fn can_interleave(&self, statement: &Assignment, other: &Access, dims: &[Dim]) -> bool {
        match self.same_buffer(&statement.target, other) {
            Some(false) => true,
            _ if !overlap(&self.footprint(&statement.target, dims), &self.footprint(other, dims)) => true,
            Some(true) => statement.write == Write::Set && self.in_step(&statement.target, other, dims),
            None => false,
        }
    }

    /// Whether two accesses to one buffer move together, apart only along loops that run in order.
    pub(crate) fn in_step(&self, target: &Access, other: &Access, dims: &[Dim]) -> bool {
        let is_independent = |term: &Term| {
            dims.iter().any(|dim| dim.order == Loop::Independent && *term == Term::Var(dim.var))
        };
        target.at.iter().zip(&other.at).enumerate().all(|(position, (&a, &b))| {
            // A boundary rule could fold a neighbour onto the entry being written.
            let folds = self.folding_rules(target.field, position) != [None; 2];
            let is_ordered = || !folds && !any_term(self.exprs(), a, is_independent);
            distance(self.exprs(), a, b).is_some_and(|apart| apart == 0 || is_ordered())
        })
    }

    /// For each node under the cluster's values, whether it can differ from point to point.
    pub(crate) fn varying(&self, cluster: &Cluster) -> FxHashMap<ExprId, bool> {
        let exprs = self.exprs();
        taint(exprs, cluster.values(), |node| {
            let moves = |term: &Term| match term {
                Term::Scalar(field) => cluster.writes(*field),
                _ => matches!(term, Term::Var(_)),
            };
            matches!(node, Expr::Read(access) if cluster.writes(self.locale.original(access.field)))
                || indices_of(node).into_iter().any(|index| any_term(exprs, index, moves))
        })
    }
}
