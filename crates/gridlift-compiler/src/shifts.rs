//! Finds the subexpressions that are equal up to a shift in space, and names them.

use gridlift_lang::ir::{Access, Binary, Expr, ExprId, Exprs, IndexId, Term, Unary, Var};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::cluster::Dim;
use crate::rewrite::{Substitution, vars_in};

/// A distance along each of some counters, sorted by counter.
pub(crate) type Offsets = SmallVec<(Var, i64), 4>;

/// Two nodes of one class are the same expression, shifted by the difference of their anchors.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub class: usize,
    pub anchor: Offsets,
    /// Roughly the instructions that it takes, loads and tables aside.
    pub work: u32,
    /// The loads that it takes.
    pub loads: u32,
}

#[derive(PartialEq, Eq, Hash)]
#[expect(clippy::large_enum_variant, reason = "most shapes are the large one")]
enum Shape {
    /// A read with its anchor taken out of its indices.
    Leaf(Expr),
    /// An operation on some classes, each with its anchor relative to the whole's.
    Inner(Expr, SmallVec<(usize, Offsets), 2>),
}

/// The place of every node under some roots.
pub(crate) fn classify(exprs: &mut Exprs, roots: &[ExprId]) -> FxHashMap<ExprId, Place> {
    let mut shapes = IndexSet::<Shape, FxBuildHasher>::default();
    let mut places = FxHashMap::<ExprId, Place>::default();
    let blank = exprs.constant(0.0);
    for id in exprs.reachable(roots.iter().copied()) {
        let node = exprs[id].clone();
        let (shape, anchor) = match &node {
            Expr::Read(access) => {
                let anchor = anchor_of(exprs, &access.at);
                (Shape::Leaf(Expr::Read(unshift(exprs, &anchor).access(exprs, access))), anchor)
            }
            Expr::Index(index) => {
                let anchor = anchor_of(exprs, &[*index]);
                (Shape::Leaf(Expr::Index(unshift(exprs, &anchor).index(exprs, *index))), anchor)
            }
            _ => {
                let operands: SmallVec<&Place, 3> = node.operands().iter().map(|id| &places[id]).collect();
                let mut anchor: Offsets =
                    operands.iter().flat_map(|operand| operand.anchor.clone()).collect();
                anchor.sort_by_key(|&(var, _)| var);
                anchor.dedup_by_key(|&mut (var, _)| var);
                let relative =
                    operands.iter().map(|operand| (operand.class, minus(&operand.anchor, &anchor)));
                (Shape::Inner(node.map_operands(|_| blank), relative.collect()), anchor)
            }
        };
        let mut place = Place { class: shapes.insert_full(shape).0, anchor, work: 0, loads: 0 };
        if !place.anchor.is_empty() {
            let is_uniform = |id: ExprId| places[&id].anchor.is_empty();
            (place.work, place.loads) =
                (own_work(exprs, &node, is_uniform), u32::from(matches!(node, Expr::Read(_))));
            for operand in node.operands() {
                // What varies along fewer axes becomes a table.
                if places[&operand].anchor.len() == place.anchor.len() {
                    place.work = place.work.saturating_add(places[&operand].work);
                }
                place.loads = place.loads.saturating_add(places[&operand].loads);
            }
        }
        places.insert(id, place);
    }
    places
}

fn own_work(exprs: &Exprs, node: &Expr, is_uniform: impl Fn(ExprId) -> bool) -> u32 {
    match *node {
        Expr::Read(_) | Expr::Unary(Unary::Neg, _) => 0,
        Expr::Index(_) | Expr::Unary(Unary::Sqrt, _) => 6,
        Expr::Binary(Binary::Rem, ..) => 20,
        Expr::Unary(Unary::Exp | Unary::Log | Unary::Sin | Unary::Cos | Unary::Tan | Unary::Tanh, _) => 24,
        Expr::Binary(Binary::Pow, _, power)
            if exprs.as_constant(power).is_some_and(|power| power.fract() == 0.0) =>
        {
            1
        }
        Expr::Binary(Binary::Pow | Binary::Atan2, ..) => 48,
        Expr::Binary(Binary::Div, _, divisor) if !is_uniform(divisor) => 4,
        // A weight costs nothing once it is part of a multiply-add.
        Expr::Binary(Binary::Mul | Binary::Div, a, b) if is_uniform(a) || is_uniform(b) => 0,
        _ => 1,
    }
}

/// Each counter's first shift in `indices`; zero if it has none.
fn anchor_of(exprs: &Exprs, indices: &[IndexId]) -> Offsets {
    let shift_of =
        |var| indices.iter().find_map(|&index| exprs[index].as_shift().filter(|shift| shift.0 == var));
    let vars = vars_in(exprs, indices.iter().copied());
    let mut anchor: Offsets = vars.into_iter().map(|var| shift_of(var).unwrap_or((var, 0))).collect();
    anchor.sort_unstable();
    anchor
}

fn along(offsets: &Offsets, var: Var) -> Option<i64> {
    offsets.iter().find(|offset| offset.0 == var).map(|offset| offset.1)
}

fn minus(a: &Offsets, b: &Offsets) -> Offsets {
    a.iter().map(|&(var, offset)| (var, offset.wrapping_sub(along(b, var).unwrap_or(0)))).collect()
}

/// Moves an expression back by `offsets`.
fn unshift(exprs: &mut Exprs, offsets: &Offsets) -> Substitution {
    let moved = offsets.iter().filter(|(_, offset)| *offset != 0).map(|&(var, offset)| {
        let counter = exprs.term(Term::Var(var));
        (var, exprs.offset(counter, offset.wrapping_neg()))
    });
    Substitution(moved.collect())
}

/// The occurrences of one class, to be computed once and read back.
pub(crate) struct Family {
    /// Their expression, at the shift that most of them have along each counter.
    pub definition: ExprId,
    /// Each occurrence, and its distance from the definition.
    pub members: Vec<(ExprId, Offsets)>,
}

impl Family {
    pub(crate) fn new(exprs: &mut Exprs, members: &[ExprId], places: &FxHashMap<ExprId, Place>) -> Self {
        let anchors = || members.iter().map(|id| &places[id].anchor);
        let commonest = |&(var, _): &(Var, i64)| {
            let mut counts = IndexMap::<i64, usize>::new();
            anchors()
                .filter_map(|anchor| along(anchor, var))
                .for_each(|at| *counts.entry(at).or_default() += 1);
            (var, counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(at, _)| at))
        };
        let first = &places[&members[0]].anchor;
        let centre: Offsets = first.iter().map(commonest).collect();
        let definition = unshift(exprs, &minus(first, &centre)).expr(exprs, members[0]);
        let members =
            members.iter().zip(anchors()).map(|(&id, anchor)| (id, minus(anchor, &centre))).collect();
        Self { definition, members }
    }
}

/// `entry`, which is at its counters, moved by `offsets`.
pub(crate) fn read_at(exprs: &mut Exprs, entry: &Access, offsets: &Offsets) -> ExprId {
    let back = offsets.iter().map(|&(var, offset)| (var, offset.wrapping_neg())).collect();
    let access = unshift(exprs, &back).access(exprs, entry);
    exprs.add(Expr::Read(access))
}

/// Widens `hull` to hold the box `dims` moved by `offsets`, along the counters that those have.
pub(crate) fn cover(hull: &mut Vec<Dim>, dims: &[Dim], offsets: &Offsets) {
    for dim in dims {
        let Some(offset) = along(offsets, dim.var) else { continue };
        let moved = dim.range.start.saturating_add(offset)..dim.range.end.saturating_add(offset);
        match hull.iter_mut().find(|known| known.var == dim.var) {
            Some(known) => known.range = known.range.start.min(moved.start)..known.range.end.max(moved.end),
            None => hull.push(Dim {
                range: moved,
                order: gridlift_kernel::Loop::Independent,
                narrows: false,
                ..*dim
            }),
        }
    }
}
