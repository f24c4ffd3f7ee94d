//! The chain rule from the root of an expression down to its reads.
//!
//! Subexpressions that are shifts of each other can share one adjoint. Then `(b * p.dx).dx` transposes
//! into two nested differences again, and not into a term for each of its paths.

use gridlift_lang::ir::{Access, AxisId, Binary, Expr, ExprId, Exprs, IndexId, Unary};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::algebra::{Algebra, axes_of, free};
use crate::calculus::{chooses, smooth_operands, through};

/// A distance along each grid axis.
pub(super) type Shift = [i64; 4];

/// For each node, the first that it is a shift of, and how far it is from that.
#[derive(Default)]
pub(super) struct Families(FxHashMap<ExprId, (ExprId, Shift)>);

impl Families {
    /// The free counters under `roots` must be the grid's.
    pub fn new(exprs: &mut Exprs, roots: impl IntoIterator<Item = ExprId>) -> Self {
        // A node's anchor is the shift of its first counter along each axis.
        let mut anchors = FxHashMap::<ExprId, [Option<i64>; 4]>::default();
        let (mut firsts, mut families) = (FxHashMap::default(), Self::default());
        for id in exprs.reachable(roots) {
            let (node, mut anchor) = (exprs[id].clone(), [None; 4]);
            let mut unshifted = |exprs: &mut Exprs, index: IndexId| {
                let shift = exprs[index].as_shift().map_or(0, |(_, shift)| shift);
                axes_of(exprs, [index]).into_iter().for_each(|axis| anchor[axis.0] = Some(shift));
                exprs.offset(index, -shift)
            };
            let shape = match &node {
                Expr::Read(access) => Expr::Read(access.map_indices(|index| unshifted(exprs, index))),
                Expr::Index(index) => Expr::Index(unshifted(exprs, *index)),
                node => node.map_operands(|operand| families.0[&operand].0),
            };
            let inner: Vec<_> = node.operands().iter().map(|operand| anchors[operand]).collect();
            let anchor =
                std::array::from_fn(|axis| inner.iter().fold(anchor[axis], |first, it| first.or(it[axis])));
            let from = |own: [Option<i64>; 4], other: [Option<i64>; 4]| -> Shift {
                std::array::from_fn(|axis| own[axis].zip(other[axis]).map_or(0, |(own, other)| own - other))
            };
            let offsets: Vec<_> = inner.iter().map(|&operand| from(operand, anchor)).collect();
            let first = *firsts.entry((shape, offsets)).or_insert(id);
            anchors.insert(id, anchor);
            families.0.insert(id, (first, from(anchor, anchors[&first])));
        }
        families
    }

    fn place(&self, id: ExprId) -> (ExprId, Shift) {
        self.0.get(&id).copied().unwrap_or((id, [0; 4]))
    }
}

/// `value` with each counter made less by `shift`.
pub(super) fn shifted_back(exprs: &mut Exprs, value: ExprId, shift: Shift) -> ExprId {
    let mut moves = Vec::new();
    for (axis, distance) in shift.into_iter().enumerate().filter(|(_, distance)| *distance != 0) {
        let counter = exprs.counter(AxisId(axis));
        moves.push((free(AxisId(axis)), exprs.offset(counter, -distance)));
    }
    exprs.with(value, &moves)
}

/// The adjoint of each `wanted` read, given those of the `roots`. A family has one, under its first member.
pub(super) fn pull_back(
    exprs: &mut Exprs,
    roots: &[(ExprId, ExprId)],
    families: &Families,
    wanted: impl Fn(&Access) -> bool,
) -> Vec<(Access, ExprId)> {
    let nodes = exprs.reachable(roots.iter().map(|(root, _)| *root));
    let mut leads = FxHashSet::default();
    for &id in &nodes {
        let is_wanted = matches!(&exprs[id], Expr::Read(access) if wanted(access));
        if is_wanted || smooth_operands(&exprs[id]).iter().any(|(_, operand)| leads.contains(operand)) {
            leads.insert(id);
        }
    }
    let (one, mut found) = (exprs.constant(1.0), Vec::new());
    // Each family's adjoint so far, and whether a choice above may ignore it.
    let mut adjoints = FxHashMap::<ExprId, (ExprId, bool)>::default();
    let give = |exprs: &mut Exprs, adjoints: &mut FxHashMap<_, _>, id, term, is_optional: bool| {
        let (first, shift) = families.place(id);
        let (term, zero) = (shifted_back(exprs, term, shift), exprs.constant(0.0));
        let (sum, was_optional) = adjoints.get(&first).copied().unwrap_or((zero, false));
        adjoints.insert(first, (exprs.plus(sum, term), was_optional || is_optional));
    };
    for &(root, adjoint) in roots.iter().filter(|(root, _)| leads.contains(root)) {
        give(exprs, &mut adjoints, root, adjoint, false);
    }
    for id in nodes.into_iter().rev() {
        let (Some((adjoint, is_optional)), node) = (adjoints.remove(&id), exprs[id].clone()) else {
            continue;
        };
        if let Expr::Read(access) = &node {
            found.push((access.clone(), adjoint));
        }
        for (position, operand) in smooth_operands(&node).into_iter().filter(|(_, it)| leads.contains(it)) {
            let (mut term, slope) =
                (through(exprs, id, position, adjoint), through(exprs, id, position, one));
            // Where the forward program ignored this node, or never went, its slope may be NaN.
            let is_risky = match exprs.as_constant(slope) {
                Some(slope) => !slope.is_finite(),
                None => is_optional || !families.0.is_empty() && is_singular(exprs, slope),
            };
            if is_risky && !chooses(&node) {
                term = exprs.only_if(adjoint, term);
            }
            give(exprs, &mut adjoints, operand, term, is_optional || chooses(&node));
        }
    }
    found
}

/// Whether finite fields can make `value` infinite or NaN in some places.
pub(super) fn is_singular(exprs: &Exprs, value: ExprId) -> bool {
    let mut varying = FxHashSet::default();
    exprs.reachable([value]).into_iter().any(|id| {
        let (varies, is_singular) = match exprs[id] {
            Expr::Read(ref access) => (!access.at.is_empty(), false),
            Expr::Index(_) => (true, false),
            Expr::Binary(Binary::Pow, a, b)
                if exprs.as_constant(b).is_some_and(|it| it >= 0.0 && it.fract() == 0.0) =>
            {
                (varying.contains(&a), false)
            }
            Expr::Unary(Unary::Sqrt | Unary::Log, a)
            | Expr::Binary(Binary::Div | Binary::Rem, _, a)
            | Expr::Binary(Binary::Pow, a, _)
                if varying.contains(&a) =>
            {
                (true, true)
            }
            ref node => (node.operands().iter().any(|operand| varying.contains(operand)), false),
        };
        varying.extend(varies.then_some(id));
        is_singular
    })
}
