//! Building, searching and rewriting expressions.

use gridlift_lang::ir::{
    Access, AxisId, Binary, Equations, Expr, ExprId, Exprs, IndexId, Reduction, Term, Unary, Var,
};
use rustc_hash::FxHashMap;

/// What derivatives need of the arena. Their zeros are structural, so unlike a user's `0 * x` they vanish.
pub(crate) trait Algebra {
    fn arena(&mut self) -> &mut Exprs;

    /// Interns `node`, less whatever a zero or a known condition makes needless.
    fn pruned(&mut self, node: Expr) -> ExprId {
        let exprs = self.arena();
        let is_zero = |id| exprs.as_constant(id) == Some(0.0);
        match node {
            Expr::Binary(Binary::Mul | Binary::Div, a, _) if is_zero(a) => a,
            Expr::Binary(Binary::Mul, _, b) if is_zero(b) => b,
            Expr::Binary(Binary::Add, a, b) if is_zero(a) => b,
            Expr::Binary(Binary::Add | Binary::Sub, a, b) if is_zero(b) => a,
            Expr::Binary(Binary::Add, a, b) if let Expr::Unary(Unary::Neg, b) = exprs[b] => {
                exprs.binary(Binary::Sub, a, b)
            }
            Expr::Binary(Binary::Sub, a, b) if is_zero(a) => exprs.unary(Unary::Neg, b),
            Expr::Binary(Binary::Mul, a, b) if exprs.as_constant(a) == Some(-1.0) => {
                exprs.unary(Unary::Neg, b)
            }
            Expr::Binary(Binary::Mul, a, b) if exprs.as_constant(b) == Some(-1.0) => {
                exprs.unary(Unary::Neg, a)
            }
            Expr::Select(c, a, b) if let Some(c) = exprs.as_constant(c) => [a, b][usize::from(c == 0.0)],
            Expr::Select(_, a, b) if is_zero(a) && is_zero(b) => a,
            node => exprs.add(node),
        }
    }

    fn plus(&mut self, a: ExprId, b: ExprId) -> ExprId {
        self.pruned(Expr::Binary(Binary::Add, a, b))
    }

    fn times(&mut self, a: ExprId, b: ExprId) -> ExprId {
        self.pruned(Expr::Binary(Binary::Mul, a, b))
    }

    fn over(&mut self, a: ExprId, b: ExprId) -> ExprId {
        self.pruned(Expr::Binary(Binary::Div, a, b))
    }

    fn scaled(&mut self, factor: f64, a: ExprId) -> ExprId {
        let factor = self.arena().constant(factor);
        self.times(factor, a)
    }

    /// `value` where `condition` is not zero, and zero elsewhere, even if `value` is NaN there.
    fn only_if(&mut self, condition: ExprId, value: ExprId) -> ExprId {
        let zero = self.arena().constant(0.0);
        self.pruned(Expr::Select(condition, value, zero))
    }

    /// One if `index` is in `start..end`, else zero.
    fn is_within(&mut self, index: IndexId, start: IndexId, end: IndexId) -> ExprId {
        let exprs = self.arena();
        let [at, start, end] = [index, start, end].map(|index| exprs.add(Expr::Index(index)));
        let (from, below) = (exprs.binary(Binary::LessEqual, start, at), exprs.binary(Binary::Less, at, end));
        exprs.times(from, below)
    }

    fn read(&mut self, access: Access) -> ExprId {
        self.arena().add(Expr::Read(access))
    }

    fn counter(&mut self, axis: AxisId) -> IndexId {
        self.arena().term(Term::Var(Var::free(axis)))
    }

    /// `root` with each node, over its new operands, replaced by what `change` makes of it.
    fn rewrite(&mut self, root: ExprId, mut change: impl FnMut(&mut Exprs, Expr) -> ExprId) -> ExprId {
        let (exprs, mut new) = (self.arena(), FxHashMap::default());
        for id in exprs.reachable([root]) {
            let node = exprs[id].map_operands(|operand| new[&operand]);
            new.insert(id, change(exprs, node));
        }
        new[&root]
    }

    /// `index` with these terms replaced, all at once.
    fn index_with(&mut self, index: IndexId, terms: &[(Term, IndexId)]) -> IndexId {
        let mut replace = |_: &mut Exprs, term: &Term| terms.iter().find(|it| it.0 == *term).map(|it| it.1);
        self.arena().substitute_index(index, &mut replace)
    }

    /// `root` with these terms replaced in all its indices.
    fn with(&mut self, root: ExprId, terms: &[(Term, IndexId)]) -> ExprId {
        if terms.is_empty() {
            return root;
        }
        self.rewrite(root, |exprs, node| {
            let node = match node {
                Expr::Index(index) => Expr::Index(exprs.index_with(index, terms)),
                Expr::Read(access) => Expr::Read(access.map_indices(|index| exprs.index_with(index, terms))),
                node => node,
            };
            exprs.add(node)
        })
    }

    /// `body`, in which the `bound` axes are still free, reduced over them.
    fn reduced(&mut self, op: Reduction, bound: &[AxisId], body: ExprId) -> ExprId {
        if bound.is_empty() {
            return body;
        }
        let exprs = self.arena();
        let vars = bound.iter().map(|&axis| Var { axis, depth: 1 });
        let renames: Vec<_> = vars.clone().map(|var| (free(var.axis), exprs.term(Term::Var(var)))).collect();
        let body = exprs.with(body, &renames);
        exprs.add(Expr::Reduce(op, vars.collect(), body))
    }
}

impl Algebra for Exprs {
    fn arena(&mut self) -> &mut Exprs {
        self
    }
}

/// A statement's own counter along `axis`.
pub(crate) fn free(axis: AxisId) -> Term {
    Term::Var(Var::free(axis))
}

/// The constant by which the index at `position` exceeds the counter of that axis, if that is all that it is.
pub(crate) fn shift(equations: &Equations, access: &Access, position: usize) -> Option<i64> {
    let (var, shift) = equations.exprs[access.at[position]].as_shift()?;
    (var == Var::free(equations[access.field].axes[position].axis)).then_some(shift)
}

/// Each entry that `root` reads, once.
pub(crate) fn reads(exprs: &Exprs, root: ExprId) -> Vec<Access> {
    let access = |id| if let Expr::Read(access) = &exprs[id] { Some(access.clone()) } else { None };
    exprs.reachable([root]).into_iter().filter_map(access).collect()
}

/// The indices anywhere in `root`.
pub(crate) fn indices(exprs: &Exprs, root: ExprId) -> Vec<IndexId> {
    let mut found = Vec::new();
    for id in exprs.reachable([root]) {
        match &exprs[id] {
            Expr::Read(access) => found.extend(access.indices()),
            Expr::Index(index) => found.push(*index),
            _ => {}
        }
    }
    found
}

/// The terms of `indices` at any depth, once each and in the order in which they appear.
pub(crate) fn terms(exprs: &Exprs, indices: impl IntoIterator<Item = IndexId>) -> Vec<&Term> {
    let mut found = indexmap::IndexSet::<_, rustc_hash::FxBuildHasher>::default();
    indices.into_iter().for_each(|index| exprs.visit_terms(index, &mut |term| _ = found.insert(term)));
    Vec::from_iter(found)
}

/// The axes whose free counters are in `indices`.
pub(crate) fn axes_of(exprs: &Exprs, indices: impl IntoIterator<Item = IndexId>) -> Vec<AxisId> {
    let axis = |term: &Term| if let Term::Var(Var { axis, depth: 0 }) = *term { Some(axis) } else { None };
    terms(exprs, indices).into_iter().filter_map(axis).collect()
}

/// The axes along which `root` varies, in the storage order of the read that has the most of them.
pub(crate) fn axes_in(exprs: &Exprs, root: ExprId) -> Vec<AxisId> {
    let widest = reads(exprs, root).into_iter().max_by_key(|read| axes_of(exprs, read.indices()).len());
    axes_of(exprs, widest.into_iter().flat_map(|read| read.at).chain(indices(exprs, root)))
}
