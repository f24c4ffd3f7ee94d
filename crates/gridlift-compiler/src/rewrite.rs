//! Walks over expressions that do not recurse, however deep they are.

use gridlift_lang::ir::{Access, Binary, Expr, ExprId, Exprs, IndexId, Term, Unary, Var};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// Rebuilds `root` from the leaves up. `replace` sees each node's old id and its rebuilt form.
pub(crate) fn rewrite(
    exprs: &mut Exprs,
    root: ExprId,
    mut replace: impl FnMut(&mut Exprs, ExprId, &Expr) -> Option<ExprId>,
) -> ExprId {
    let mut rebuilt = FxHashMap::default();
    for id in exprs.reachable([root]) {
        let node = exprs[id].map_operands(|operand| rebuilt[&operand]);
        let new = replace(exprs, id, &node).unwrap_or_else(|| exprs.add(node));
        rebuilt.insert(id, new);
    }
    rebuilt[&root]
}

/// `node` with each of its own indices replaced, if it has any.
pub(crate) fn map_indices(
    exprs: &mut Exprs,
    node: &Expr,
    mut map: impl FnMut(&mut Exprs, IndexId) -> IndexId,
) -> Option<ExprId> {
    let node = match node {
        Expr::Read(access) => Expr::Read(access.map_indices(|index| map(exprs, index))),
        Expr::Index(index) => Expr::Index(map(exprs, *index)),
        _ => return None,
    };
    Some(exprs.add(node))
}

pub(crate) fn reciprocal(exprs: &mut Exprs, id: ExprId) -> ExprId {
    let one = exprs.constant(1.0);
    exprs.binary(Binary::Div, one, id)
}

/// Counters, and what each stands for.
pub(crate) struct Substitution(pub Vec<(Var, IndexId)>);

impl Substitution {
    pub(crate) fn index(&self, exprs: &mut Exprs, index: IndexId) -> IndexId {
        exprs.substitute_index(index, &mut |_, term| {
            self.0.iter().find(|(var, _)| *term == Term::Var(*var)).map(|&(_, value)| value)
        })
    }

    pub(crate) fn access(&self, exprs: &mut Exprs, access: &Access) -> Access {
        access.map_indices(|index| self.index(exprs, index))
    }

    pub(crate) fn expr(&self, exprs: &mut Exprs, root: ExprId) -> ExprId {
        rewrite(exprs, root, |exprs, _, node| {
            map_indices(exprs, node, |exprs, index| self.index(exprs, index))
        })
    }
}

/// The indices that `node` holds itself.
pub(crate) fn indices_of(node: &Expr) -> Vec<IndexId> {
    match node {
        Expr::Read(access) => access.indices().collect(),
        Expr::Index(index) => vec![*index],
        _ => Vec::new(),
    }
}

/// The counters in `indices`, in the order they first appear.
pub(crate) fn vars_in(exprs: &Exprs, indices: impl IntoIterator<Item = IndexId>) -> Vec<Var> {
    let mut vars = Vec::new();
    for index in indices {
        exprs.visit_terms(index, &mut |term| match term {
            Term::Var(var) if !vars.contains(var) => vars.push(*var),
            _ => {}
        });
    }
    vars
}

/// Whether any term of `index`, at any depth, passes `test`.
pub(crate) fn any_term(exprs: &Exprs, index: IndexId, mut test: impl FnMut(&Term) -> bool) -> bool {
    let mut found = false;
    exprs.visit_terms(index, &mut |term| found |= test(term));
    found
}

/// For each node under `roots`, whether it or anything below it passes `test`.
pub(crate) fn taint(
    exprs: &Exprs,
    roots: impl IntoIterator<Item = ExprId>,
    mut test: impl FnMut(&Expr) -> bool,
) -> FxHashMap<ExprId, bool> {
    let mut tainted = FxHashMap::default();
    for id in exprs.reachable(roots) {
        let node = &exprs[id];
        let is_tainted = node.operands().iter().any(|operand| tainted[operand]) || test(node);
        tainted.insert(id, is_tainted);
    }
    tainted
}

/// How often each node under `roots` is an operand or a root.
pub(crate) fn use_counts(exprs: &Exprs, roots: &[ExprId]) -> FxHashMap<ExprId, usize> {
    let mut counts = FxHashMap::default();
    let operands = exprs.reachable(roots.iter().copied()).into_iter().flat_map(|id| exprs[id].operands());
    for id in operands.chain(roots.iter().copied()) {
        *counts.entry(id).or_default() += 1;
    }
    counts
}

/// The operands on which the node's value depends continuously.
pub(crate) fn smooth_operands(node: &Expr) -> SmallVec<ExprId, 3> {
    use Binary::{Equal, Less, LessEqual, NotEqual, Rem};
    match *node {
        Expr::Unary(Unary::Floor | Unary::Sign, _)
        | Expr::Binary(Rem | Less | LessEqual | Equal | NotEqual, ..) => Default::default(),
        Expr::Select(_, then, otherwise) => [then, otherwise].into(),
        Expr::Binary(Binary::Pow, base, _) => [base].into(),
        _ => node.operands(),
    }
}

/// The nodes under `roots` that feed a comparison or a rounding, where their last bit can decide the result.
pub(crate) fn rough(exprs: &Exprs, roots: impl IntoIterator<Item = ExprId>) -> FxHashSet<ExprId> {
    let deciding = exprs.reachable(roots).into_iter().flat_map(|id| match exprs[id] {
        Expr::Select(condition, ..) | Expr::Binary(Binary::Pow, _, condition) => [condition].into(),
        ref node if smooth_operands(node).is_empty() => node.operands(),
        _ => SmallVec::new(),
    });
    exprs.reachable(deciding).into_iter().collect()
}
