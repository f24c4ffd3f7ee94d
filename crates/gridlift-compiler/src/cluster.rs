//! Clusters: statements that share an iteration space.

use std::ops::Range;

use gridlift_kernel::{Loop, Type};
use gridlift_lang::Span;
use gridlift_lang::ir::{
    Access, AxisId, Equations, Expr, ExprId, Exprs, Field, FieldAxis, FieldId, FieldKind, Reduction, Rule,
    Term, Time, Var,
};

use crate::distribute::Locale;
use crate::tree::{Check, Phases};

/// A whole program as clusters.
#[derive(Clone, Debug)]
pub struct Clusters {
    /// What the clusters refer to.
    pub symbols: Symbols,
    /// The clusters, inside their control flow.
    pub phases: Phases<Cluster>,
    /// What each pass did, or what stopped it.
    pub notes: Vec<String>,
}

/// The user's axes, fields and expressions, followed by the compiler's own.
#[derive(Clone, Debug)]
pub struct Symbols {
    /// The declarations and the arena. Its statements are gone.
    pub equations: Equations,
    /// How each field is stored.
    pub storage: Vec<Storage>,
    /// The length of each axis.
    pub lengths: Vec<i64>,
    /// The type of the user's fields.
    pub precision: Type,
    pub(crate) locale: Locale,
}

/// How a field is stored.
#[derive(Clone, Debug)]
pub struct Storage {
    /// The type of its entries.
    pub element: Type,
    /// The indices stored along each axis.
    pub extents: Vec<Range<i64>>,
    /// The size of its circular buffer: 1 if it has none.
    pub slots: usize,
    /// Whether it exists only a block at a time, in each thread's cache.
    pub rolling: bool,
}

/// One loop of a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dim {
    /// Its counter.
    pub var: Var,
    /// The counter never leaves this range.
    pub range: Range<i64>,
    /// How its passes depend on each other.
    pub order: Loop,
    /// Whether the run narrows it further, to the current range of its axis.
    pub narrows: bool,
}

/// How a statement writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    /// Each point replaces an entry of its own.
    Set,
    /// Points add to entries, and may collide.
    Scatter,
    /// Each segment of each row is combined into one entry.
    Reduce(Reduction),
}

/// What each point of a cluster does.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub target: Access,
    pub write: Write,
    pub value: ExprId,
}

/// Statements that run point by point over a box. No point reads what another writes, except along
/// the loops that are not independent, so any part of the box can run by itself.
#[derive(Clone, Debug)]
pub struct Cluster {
    /// The loops, outermost first.
    pub dims: Vec<Dim>,
    /// The body.
    pub statements: Vec<Assignment>,
    /// The type that it computes in.
    pub precision: Type,
    /// For `inject` and `sample`, the statement whose weighted entries replace the box.
    pub points: Option<Box<Check>>,
    /// Clusters that fill rolling buffers just ahead of this one, each over a wider box.
    pub producers: Vec<Cluster>,
    /// Loops over other sets, each pass of which runs with one pass of this one. All only add.
    pub guests: Vec<Cluster>,
}

impl Cluster {
    pub(crate) fn new(dims: Vec<Dim>, statement: Assignment, precision: Type) -> Self {
        Self {
            dims,
            statements: vec![statement],
            precision,
            points: None,
            producers: Vec::new(),
            guests: Vec::new(),
        }
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = ExprId> + '_ {
        self.statements.iter().map(|statement| statement.value)
    }

    /// Each distinct access that the body reads, tables and scalars in indices included.
    pub(crate) fn reads(&self, exprs: &Exprs) -> Vec<Access> {
        self.reads_under(exprs, self.values())
    }

    /// The same for the targets' indices and some of the body's nodes.
    pub(crate) fn reads_under(&self, exprs: &Exprs, roots: impl Iterator<Item = ExprId>) -> Vec<Access> {
        let mut reads = Vec::new();
        let mut indices: Vec<_> = self.statements.iter().flat_map(|s| s.target.indices()).collect();
        for id in exprs.reachable(roots) {
            match &exprs[id] {
                Expr::Read(access) => {
                    indices.extend(access.indices());
                    reads.push(access.clone());
                }
                Expr::Index(index) => indices.push(*index),
                _ => {}
            }
        }
        for index in indices {
            exprs.visit_terms(index, &mut |term| match term {
                Term::Table(access) => reads.push(access.clone()),
                Term::Scalar(field) => reads.push(whole(*field)),
                _ => {}
            });
        }
        reads.sort_unstable();
        reads.dedup();
        reads
    }

    pub(crate) fn writes(&self, field: FieldId) -> bool {
        self.statements.iter().any(|statement| statement.target.field == field)
    }

    /// Whether its points can run in any order, on any threads.
    pub(crate) fn is_parallel(&self) -> bool {
        self.points.is_none()
            && self.dims.iter().all(|dim| dim.order == Loop::Independent)
            && self.statements.iter().all(|statement| statement.write != Write::Scatter)
    }

    /// The producers, the cluster itself, then the guests.
    pub(crate) fn nests(&self) -> impl Iterator<Item = &Self> {
        self.producers.iter().chain([self]).chain(&self.guests)
    }
}

/// The one entry of a field that has no axes.
pub(crate) fn whole(field: FieldId) -> Access {
    Access { field, level: None, at: Default::default() }
}

impl Dim {
    pub(crate) fn len(&self) -> i64 {
        (self.range.end - self.range.start).max(0)
    }
}

impl Symbols {
    pub(crate) fn exprs(&self) -> &Exprs {
        &self.equations.exprs
    }

    pub(crate) fn exprs_mut(&mut self) -> &mut Exprs {
        &mut self.equations.exprs
    }

    pub(crate) fn name(&self, field: FieldId) -> &str {
        &self.equations[field].name
    }

    /// The rule on each side of one of a field's axes that gives anything but zero.
    pub fn folding_rules(&self, field: FieldId, position: usize) -> [Option<Rule>; 2] {
        let axis = &self.equations[field].axes[position];
        axis.rules.map(|rule| rule.filter(|&rule| rule != Rule::Zero && axis.window.is_none()))
    }

    /// Declares a field of the compiler's own over `dims`, and gives its entry at their counters.
    pub(crate) fn temporary(&mut self, stem: &str, element: Type, dims: &[Dim]) -> Access {
        let field = FieldId(self.storage.len());
        let along = |axis: AxisId| FieldAxis { axis, staggered: false, rules: [None; 2], window: None };
        // No name of a user's has a `#`.
        let prefix = format!("{stem}#");
        let earlier = self.equations.fields.iter().filter(|field| field.name.starts_with(&prefix)).count();
        self.equations.fields.push(Field {
            name: format!("{prefix}{earlier}"),
            span: Span::default(),
            kind: if dims.is_empty() && element == Type::F64 { FieldKind::Scalar } else { FieldKind::Dense },
            axes: dims.iter().map(|dim| along(dim.var.axis)).collect(),
            time: Time::Constant,
            local: true,
            read: true,
            written: true,
        });
        let mut extents: Vec<_> =
            dims.iter().map(|dim| dim.range.start..dim.range.start + dim.len()).collect();
        if let Some(row) = extents.last_mut() {
            // Vectors that are aligned in the user's fields are then aligned in this one.
            row.start &= !15;
        }
        self.storage.push(Storage { element, extents, slots: 1, rolling: false });
        let at = dims.iter().map(|dim| self.exprs_mut().term(Term::Var(dim.var))).collect();
        Access { field, level: None, at }
    }
}
