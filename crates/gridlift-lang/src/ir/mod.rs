//! Equations: a program with its rules expanded, its `solve`s solved and its derivatives turned
//! into weighted accesses. Only array assignments and control flow are left.

mod expr;
mod field;
mod index;
mod print;
mod print_expr;
mod statement;
mod survey;

pub use expr::{Access, Binary, Expr, ExprId, Exprs, Real, Reduction, Unary};
pub use field::{
    Axis, AxisId, AxisKind, Field, FieldAxis, FieldId, FieldKind, Group, Interpolation, Rule, Time,
};
pub use index::{Index, IndexId, IndexOp, IndexRange, Term, Var};
pub use statement::{Direction, Landing, Statement, StatementKind, TimeLoop, Update};

/// A checked and discretised program. It holds no lengths, spacings or data.
#[derive(Clone, Debug, Default)]
pub struct Equations {
    /// The grid's axes in order, then all others.
    pub axes: Vec<Axis>,
    /// Every `Scalar`, field and table.
    pub fields: Vec<Field>,
    /// The vectors and tensors that some of the fields are the components of.
    pub groups: Vec<Group>,
    /// The nodes that the statements refer to.
    pub exprs: Exprs,
    /// What runs once before the time loop: everything, if there is none.
    pub before: Vec<Statement>,
    /// The time loop.
    pub time_loop: Option<TimeLoop>,
    /// What runs once after the time loop.
    pub after: Vec<Statement>,
}

impl Equations {
    /// How many axes the grid has.
    pub fn rank(&self) -> usize {
        self.axes.iter().take_while(|axis| axis.kind == AxisKind::Grid).count()
    }

    /// The way time runs: upward if there is no time loop.
    pub fn direction(&self) -> Direction {
        self.time_loop.as_ref().map_or(Direction::Up, |time_loop| time_loop.direction)
    }
}

impl std::ops::Index<AxisId> for Equations {
    type Output = Axis;

    fn index(&self, id: AxisId) -> &Axis {
        &self.axes[id.0]
    }
}

impl std::ops::Index<FieldId> for Equations {
    type Output = Field;

    fn index(&self, id: FieldId) -> &Field {
        &self.fields[id.0]
    }
}
