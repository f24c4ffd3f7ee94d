//! Real-valued expressions, interned so that equal trees have equal ids.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

use super::{AxisId, FieldId, Index, IndexId, Var};

/// An interned [`Expr`]. A node's id is greater than its operands'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExprId(u32);

/// An `f64` that is compared and hashed by its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Real(u64);

impl Real {
    /// Wraps `value`.
    pub fn new(value: f64) -> Self {
        Self(value.to_bits())
    }

    /// The number.
    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

/// One entry of a field.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Access {
    /// The field.
    pub field: FieldId,
    /// The time level, if it has levels: `t + constant` if circular, and never varying with a free axis.
    pub level: Option<IndexId>,
    /// The index along each of the field's axes.
    pub at: SmallVec<IndexId, 4>,
}

impl Access {
    /// The level and the indices.
    pub fn indices(&self) -> impl Iterator<Item = IndexId> + '_ {
        self.level.iter().chain(&self.at).copied()
    }

    /// The same field with the level and each index replaced.
    pub fn map_indices(&self, mut map: impl FnMut(IndexId) -> IndexId) -> Self {
        let level = self.level.map(&mut map);
        Self { field: self.field, level, at: self.at.iter().copied().map(map).collect() }
    }
}

/// A function of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// `-a`
    Neg,
    /// `abs(a)`
    Abs,
    /// `sqrt(a)`
    Sqrt,
    /// `floor(a)`
    Floor,
    /// `sign(a)`, which is 0 at 0.
    Sign,
    /// `exp(a)`
    Exp,
    /// `log(a)`, the natural logarithm.
    Log,
    /// `sin(a)`
    Sin,
    /// `cos(a)`
    Cos,
    /// `tan(a)`
    Tan,
    /// `tanh(a)`
    Tanh,
}

impl Unary {
    /// What the function means.
    pub fn apply(self, a: f64) -> f64 {
        match self {
            Self::Neg => -a,
            Self::Abs => a.abs(),
            Self::Sqrt => a.sqrt(),
            Self::Floor => a.floor(),
            Self::Sign if a == 0.0 => a,
            Self::Sign => a.signum(),
            Self::Exp => a.exp(),
            Self::Log => a.ln(),
            Self::Sin => a.sin(),
            Self::Cos => a.cos(),
            Self::Tan => a.tan(),
            Self::Tanh => a.tanh(),
        }
    }
}

/// A function of two numbers. Comparisons give 0 or 1; `!`, `&&`, `||`, `>` and `>=` are written
/// with them and with [`Expr::Select`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// `a + b`
    Add,
    /// An addition in f64 whatever the run's precision: one step of a `sum`.
    Accumulate,
    /// `a - b`
    Sub,
    /// `a * b`
    Mul,
    /// `a / b`
    Div,
    /// `a % b`, with the sign of `b`.
    Rem,
    /// `a^b`
    Pow,
    /// `atan2(a, b)`
    Atan2,
    /// `min(a, b)`, which passes NaN on.
    Min,
    /// `max(a, b)`, which passes NaN on.
    Max,
    /// `a < b`
    Less,
    /// `a <= b`
    LessEqual,
    /// `a == b`
    Equal,
    /// `a != b`
    NotEqual,
}

impl Binary {
    /// What the function means.
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add | Self::Accumulate => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Rem if a % b != 0.0 && (a < 0.0) != (b < 0.0) => a % b + b,
            Self::Rem => a % b,
            Self::Pow => a.powf(b),
            Self::Atan2 => a.atan2(b),
            Self::Min | Self::Max if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Less => f64::from(a < b),
            Self::LessEqual => f64::from(a <= b),
            Self::Equal => f64::from(a == b),
            Self::NotEqual => f64::from(a != b),
        }
    }
}

/// How a reduction combines its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// `sum`, which accumulates in f64.
    Sum,
    /// `minimum`
    Minimum,
    /// `maximum`
    Maximum,
}

impl Reduction {
    /// The result over no values.
    pub fn identity(self) -> f64 {
        match self {
            Self::Sum => 0.0,
            Self::Minimum => f64::INFINITY,
            Self::Maximum => f64::NEG_INFINITY,
        }
    }

    /// What takes in one more value.
    pub fn step(self) -> Binary {
        match self {
            Self::Sum => Binary::Accumulate,
            Self::Minimum => Binary::Min,
            Self::Maximum => Binary::Max,
        }
    }
}

/// One node of an expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// A number.
    Const(Real),
    /// The time step.
    Dt,
    /// The distance between a grid axis's nodes.
    Spacing(AxisId),
    /// The position of a grid axis's first node.
    Origin(AxisId),
    /// An integer as a number.
    Index(IndexId),
    /// An entry of a field, through its boundary rules. A `Scalar` is read with no indices.
    Read(Access),
    /// A function of one number.
    Unary(Unary, ExprId),
    /// A function of two numbers.
    Binary(Binary, ExprId, ExprId),
    /// The second if the first is not zero, else the third.
    Select(ExprId, ExprId, ExprId),
    /// Combines the expression over the current ranges of the counters' axes.
    Reduce(Reduction, SmallVec<Var, 4>, ExprId),
}

impl Expr {
    /// The nodes directly below this one.
    pub fn operands(&self) -> SmallVec<ExprId, 3> {
        match *self {
            Self::Unary(_, a) | Self::Reduce(_, _, a) => [a].into(),
            Self::Binary(_, a, b) => [a, b].into(),
            Self::Select(a, b, c) => [a, b, c].into(),
            _ => SmallVec::new(),
        }
    }

    /// This node over other operands.
    pub fn map_operands(&self, mut map: impl FnMut(ExprId) -> ExprId) -> Self {
        match self {
            Self::Unary(op, a) => Self::Unary(*op, map(*a)),
            Self::Binary(op, a, b) => Self::Binary(*op, map(*a), map(*b)),
            Self::Select(a, b, c) => Self::Select(map(*a), map(*b), map(*c)),
            Self::Reduce(op, vars, a) => Self::Reduce(*op, vars.clone(), map(*a)),
            leaf => leaf.clone(),
        }
    }
}

/// The arena of a program's expressions and indices.
#[derive(Clone, Debug, Default)]
pub struct Exprs {
    nodes: IndexSet<Expr, FxBuildHasher>,
    pub(super) indices: IndexSet<Index, FxBuildHasher>,
}

impl Exprs {
    /// Interns `node`, folding constants and dropping `* 1`, `/ 1` and `^ 1`.
    /// `0 * x` stays, since it is NaN where `x` is.
    pub fn add(&mut self, node: Expr) -> ExprId {
        let known = |id| self.as_constant(id);
        let node = match node {
            Expr::Index(index) if let Some(n) = self[index].as_constant() => Expr::Const(Real::new(n as f64)),
            Expr::Unary(op, a) if let Some(a) = known(a) => Expr::Const(Real::new(op.apply(a))),
            Expr::Unary(Unary::Neg, a) if let Expr::Unary(Unary::Neg, inner) = self[a] => return inner,
            Expr::Binary(op, a, b) => match (op, known(a), known(b)) {
                (_, Some(a), Some(b)) => Expr::Const(Real::new(op.apply(a, b))),
                (Binary::Mul | Binary::Div | Binary::Pow, _, Some(1.0)) => return a,
                (Binary::Mul, Some(1.0), _) => return b,
                _ => node,
            },
            node => node,
        };
        ExprId(self.nodes.insert_full(node).0 as u32)
    }

    /// A number.
    pub fn constant(&mut self, value: f64) -> ExprId {
        self.add(Expr::Const(Real::new(value)))
    }

    /// `op(a)`.
    pub fn unary(&mut self, op: Unary, a: ExprId) -> ExprId {
        self.add(Expr::Unary(op, a))
    }

    /// `a op b`.
    pub fn binary(&mut self, op: Binary, a: ExprId, b: ExprId) -> ExprId {
        self.add(Expr::Binary(op, a, b))
    }

    /// The value of `id`, if it is a number.
    pub fn as_constant(&self, id: ExprId) -> Option<f64> {
        match self[id] {
            Expr::Const(value) => Some(value.get()),
            _ => None,
        }
    }

    /// Every node under `roots` once, operands first. It does not recurse, however deep they are.
    pub fn reachable(&self, roots: impl IntoIterator<Item = ExprId>) -> Vec<ExprId> {
        let mut pending: Vec<_> = roots.into_iter().collect();
        let mut seen = FxHashSet::default();
        let mut found = Vec::new();
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                found.push(id);
                pending.extend(self[id].operands());
            }
        }
        found.sort_unstable();
        found
    }
}

impl std::ops::Index<ExprId> for Exprs {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.nodes[id.0 as usize]
    }
}
