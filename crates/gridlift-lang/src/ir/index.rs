//! Integer expressions, kept as a constant plus a sum of scaled terms.

use smallvec::SmallVec;

use super::{Access, AxisId, Exprs, FieldId};

/// An interned [`Index`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IndexId(pub(super) u32);

/// A half-open range of indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IndexRange {
    /// The first index.
    pub start: IndexId,
    /// One past the last.
    pub end: IndexId,
}

/// A counter along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var {
    /// The axis, whose current range it runs over.
    pub axis: AxisId,
    /// 0 for a statement's or a sweep's own counter; `n` for one that the `n`th nested reduction binds.
    pub depth: u32,
}

impl Var {
    /// A statement's or a sweep's own counter along `axis`.
    pub fn free(axis: AxisId) -> Self {
        Self { axis, depth: 0 }
    }
}

/// An integer operation that is not linear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum IndexOp {
    /// The product.
    Mul,
    /// The quotient, rounded down.
    Div,
    /// The remainder, with the divisor's sign.
    Rem,
    /// The lesser.
    Min,
    /// The greater.
    Max,
}

impl IndexOp {
    /// The result, unless it overflows or divides by zero.
    pub fn apply(self, a: i64, b: i64) -> Option<i64> {
        let rounds_up = || a.checked_rem(b).map(|rest| rest != 0 && (rest < 0) != (b < 0));
        match self {
            Self::Mul => a.checked_mul(b),
            Self::Div => rounds_up().map(|up| a / b - i64::from(up)),
            Self::Rem => rounds_up().map(|up| a % b + if up { b } else { 0 }),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
        }
    }
}

/// A part of an [`Index`] that is not a constant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Term {
    /// A counter.
    Var(Var),
    /// An axis's length.
    Len(AxisId),
    /// The step number `t`.
    Step,
    /// A `Scalar`, which must be whole.
    Scalar(FieldId),
    /// An entry of an `Index` table.
    Table(Access),
    /// An operation on two indices.
    Op(IndexOp, IndexId, IndexId),
}

/// `constant + Σ factor * term`, with the terms sorted and no factor zero. Arithmetic wraps.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Index {
    /// The terms and their factors.
    pub terms: SmallVec<(Term, i64), 1>,
    /// The rest.
    pub constant: i64,
}

impl Index {
    /// Its value, if it has no terms.
    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// The counter and the distance from it, if this is `var + constant`.
    pub fn as_shift(&self) -> Option<(Var, i64)> {
        match self.terms[..] {
            [(Term::Var(var), 1)] => Some((var, self.constant)),
            _ => None,
        }
    }

    /// The distance from `t`, if this is `t + constant`.
    pub fn as_step_offset(&self) -> Option<i64> {
        matches!(self.terms[..], [(Term::Step, 1)]).then_some(self.constant)
    }
}

impl Exprs {
    fn intern_index(&mut self, index: Index) -> IndexId {
        IndexId(self.indices.insert_full(index).0 as u32)
    }

    /// A constant index.
    pub fn integer(&mut self, constant: i64) -> IndexId {
        self.intern_index(Index { terms: SmallVec::new(), constant })
    }

    /// An index of one term. Use [`Self::index_op`] for a [`Term::Op`], which folds constants.
    pub fn term(&mut self, term: Term) -> IndexId {
        self.intern_index(Index { terms: [(term, 1)].into(), constant: 0 })
    }

    /// `index + distance`.
    pub fn offset(&mut self, index: IndexId, distance: i64) -> IndexId {
        let mut index = self[index].clone();
        index.constant = index.constant.wrapping_add(distance);
        self.intern_index(index)
    }

    /// `a + factor * b`.
    pub fn add_scaled(&mut self, a: IndexId, factor: i64, b: IndexId) -> IndexId {
        let mut sum = self[a].clone();
        sum.constant = sum.constant.wrapping_add(factor.wrapping_mul(self[b].constant));
        for (term, own) in &self[b].terms {
            let scaled = factor.wrapping_mul(*own);
            match sum.terms.binary_search_by(|(known, _)| known.cmp(term)) {
                Ok(at) => sum.terms[at].1 = sum.terms[at].1.wrapping_add(scaled),
                Err(at) => sum.terms.insert(at, (term.clone(), scaled)),
            }
        }
        sum.terms.retain(|(_, factor)| *factor != 0);
        self.intern_index(sum)
    }

    /// `a op b`, folded where constants allow.
    pub fn index_op(&mut self, op: IndexOp, a: IndexId, b: IndexId) -> IndexId {
        let zero = self.integer(0);
        match (op, self[a].as_constant(), self[b].as_constant()) {
            (_, Some(x), Some(y)) if let Some(value) = op.apply(x, y) => self.integer(value),
            (IndexOp::Mul, Some(factor), None) => self.add_scaled(zero, factor, b),
            (IndexOp::Mul, None, Some(factor)) => self.add_scaled(zero, factor, a),
            _ => self.term(Term::Op(op, a, b)),
        }
    }

    /// `index` with each term that `replace` answers for replaced, at any depth and all at once.
    pub fn substitute_index(
        &mut self,
        index: IndexId,
        replace: &mut impl FnMut(&mut Self, &Term) -> Option<IndexId>,
    ) -> IndexId {
        let Index { terms, constant } = self[index].clone();
        let mut sum = self.integer(constant);
        for (term, factor) in terms {
            let new = replace(self, &term).unwrap_or_else(|| match term {
                Term::Op(op, a, b) => {
                    let [a, b] = [a, b].map(|operand| self.substitute_index(operand, replace));
                    self.index_op(op, a, b)
                }
                Term::Table(access) => {
                    let access = access.map_indices(|index| self.substitute_index(index, replace));
                    self.term(Term::Table(access))
                }
                leaf => self.term(leaf),
            });
            sum = self.add_scaled(sum, factor, new);
        }
        sum
    }

    /// Calls `visit` on every term of `index`, at any depth.
    pub fn visit_terms<'a>(&'a self, index: IndexId, visit: &mut impl FnMut(&'a Term)) {
        for (term, _) in &self[index].terms {
            visit(term);
            match term {
                Term::Op(_, a, b) => [*a, *b].into_iter().for_each(|inner| self.visit_terms(inner, visit)),
                Term::Table(access) => access.indices().for_each(|inner| self.visit_terms(inner, visit)),
                _ => {}
            }
        }
    }
}

impl std::ops::Index<IndexId> for Exprs {
    type Output = Index;

    fn index(&self, id: IndexId) -> &Index {
        &self.indices[id.0 as usize]
    }
}
