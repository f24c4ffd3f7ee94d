//! The value of an expression at one setting of its counters.

use std::cell::RefCell;
use std::ops::Range;

use gridlift_domain::{Scope, fold, for_each_index};
use gridlift_lang::ir::{
    Access, Binary, Expr, ExprId, FieldAxis, FieldKind, IndexId, Reduction, Term, Unary, Var,
};
use gridlift_lang::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::State;

/// The values of counters. The last entry for a counter holds, and one with none belongs to a sweep.
pub(crate) type Counters = Vec<(Var, i64)>;

/// An access, ready to find entries.
pub(crate) struct Locator<'a> {
    /// Which of the field's levels.
    pub slot: usize,
    axes: Vec<(&'a FieldAxis, IndexId, Range<i64>)>,
}

/// One node, with its operands as positions among the nodes before it.
enum Node<'a> {
    Number(f64),
    Index(IndexId),
    Read(Locator<'a>, &'a [f64]),
    Table(&'a Access),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    Select(usize, usize, usize),
    /// A position in [`Evaluator::reductions`].
    Reduce(usize),
}

/// The nodes of an expression down to its reductions, operands first.
struct Formula<'a> {
    nodes: Vec<Node<'a>>,
    values: RefCell<Vec<f64>>,
    /// The counters that it depends on.
    vars: Vec<Var>,
}

struct Reducer<'a> {
    op: Reduction,
    bound: &'a [Var],
    formula: Formula<'a>,
    /// The formula's other counters.
    free: Vec<Var>,
    /// The result for each setting of those, so that `f / sum(f)` sums once.
    results: RefCell<FxHashMap<SmallVec<i64, 2>, f64>>,
}

/// Evaluates the expressions of one statement, on data that does not change meanwhile.
pub(crate) struct Evaluator<'a> {
    scope: Scope<'a>,
    state: &'a State,
    span: Span,
    reductions: Vec<Reducer<'a>>,
    reduction_of: FxHashMap<ExprId, usize>,
    root: Option<Formula<'a>>,
}

impl<'a> Evaluator<'a> {
    /// Gets ready to evaluate `root`, whose accesses the caller checks.
    pub fn new(scope: Scope<'a>, state: &'a State, root: ExprId, span: Span) -> Result<Self, Diagnostic> {
        let exprs = &scope.equations.exprs;
        let mut this = Self {
            scope,
            state,
            span,
            reductions: Vec::new(),
            reduction_of: FxHashMap::default(),
            root: None,
        };
        for id in exprs.reachable([root]) {
            let Expr::Reduce(op, ref bound, operand) = exprs[id] else { continue };
            let formula = this.formula(operand)?;
            let free = formula.vars.iter().copied().filter(|var| !bound.contains(var)).collect();
            this.reduction_of.insert(id, this.reductions.len());
            this.reductions.push(Reducer { op, bound, formula, free, results: RefCell::default() });
        }
        this.root = Some(this.formula(root)?);
        Ok(this)
    }

    fn formula(&self, root: ExprId) -> Result<Formula<'a>, Diagnostic> {
        let Scope { equations, geometry, .. } = self.scope;
        let (mut pending, mut seen) = (vec![root], FxHashSet::default());
        while let Some(id) = pending.pop() {
            if seen.insert(id) && !self.reduction_of.contains_key(&id) {
                pending.extend(equations.exprs[id].operands());
            }
        }
        let mut ids: Vec<_> = seen.into_iter().collect();
        ids.sort_unstable();
        let position = |id| ids.partition_point(|&other| other < id);

        let (mut nodes, mut vars, mut indices) = (Vec::new(), Vec::new(), Vec::new());
        for id in &ids {
            nodes.push(match equations.exprs[*id] {
                Expr::Const(value) => Node::Number(value.get()),
                Expr::Dt => Node::Number(self.state.dt),
                Expr::Spacing(axis) => Node::Number(geometry.spacing[axis.0]),
                Expr::Origin(axis) => Node::Number(geometry.origin[axis.0]),
                Expr::Index(index) => {
                    indices.push(index);
                    Node::Index(index)
                }
                Expr::Read(ref access) if equations[access.field].kind == FieldKind::Table => {
                    indices.extend(&access.at);
                    Node::Table(access)
                }
                Expr::Read(ref access) => {
                    indices.extend(&access.at);
                    let locator = self.locator(access)?;
                    let entries = self.state.levels[access.field.0][locator.slot].as_slice();
                    Node::Read(locator, entries.expect("arrays have the standard layout"))
                }
                Expr::Unary(op, a) => Node::Unary(op, position(a)),
                Expr::Binary(op, a, b) => Node::Binary(op, position(a), position(b)),
                Expr::Select(a, b, c) => Node::Select(position(a), position(b), position(c)),
                Expr::Reduce(..) => {
                    vars.extend(&self.reductions[self.reduction_of[id]].free);
                    Node::Reduce(self.reduction_of[id])
                }
            });
        }
        for index in indices {
            equations.exprs.visit_terms(index, &mut |term| {
                vars.extend(if let Term::Var(var) = term { Some(*var) } else { None })
            });
        }
        vars.sort_unstable();
        vars.dedup();
        Ok(Formula { values: RefCell::new(vec![0.0; nodes.len()]), nodes, vars })
    }

    pub fn locator(&self, access: &Access) -> Result<Locator<'a>, Diagnostic> {
        let Scope { equations, geometry, .. } = self.scope;
        let axes = equations[access.field].axes.iter().zip(&access.at);
        let axes = axes.map(|(axis, &index)| Ok((axis, index, geometry.extent(equations, axis)?)));
        Ok(Locator {
            slot: self.state.slot(&self.scope, access, self.span)?,
            axes: axes.collect::<Result<_, _>>()?,
        })
    }

    /// The position of an entry in its level, and the sign that the boundary rules give it.
    /// `None` where they give zero.
    pub fn locate(&self, locator: &Locator, counters: &Counters) -> Result<Option<(usize, f64)>, Diagnostic> {
        let (mut position, mut sign) = (0, 1.0);
        for (axis, index, stored) in &locator.axes {
            let folded = fold(axis, self.scope.geometry.length(axis.axis), self.index(*index, counters)?);
            let Some((index, negated)) = folded.filter(|(index, _)| stored.contains(index)) else {
                return Ok(None);
            };
            position = position * (stored.end - stored.start) + index - stored.start;
            sign *= if negated { -1.0 } else { 1.0 };
        }
        Ok(Some((position as usize, sign)))
    }

    /// The value of the expression.
    pub fn value(&self, counters: &mut Counters) -> Result<f64, Diagnostic> {
        self.evaluate(self.root.as_ref().expect("the root is the last formula made"), counters)
    }

    fn evaluate(&self, formula: &Formula, counters: &mut Counters) -> Result<f64, Diagnostic> {
        let values = &mut formula.values.borrow_mut()[..];
        for (position, node) in formula.nodes.iter().enumerate() {
            values[position] = match *node {
                Node::Number(value) => value,
                Node::Index(index) => self.index(index, counters)? as f64,
                Node::Read(ref locator, entries) => {
                    self.locate(locator, counters)?.map_or(0.0, |(position, sign)| sign * entries[position])
                }
                Node::Table(access) => {
                    self.scope.table_at(access, &|var| self.counter(var, counters), self.span)? as f64
                }
                Node::Unary(op, a) => op.apply(values[a]),
                Node::Binary(op, a, b) => op.apply(values[a], values[b]),
                Node::Select(condition, a, b) => values[if values[condition] != 0.0 { a } else { b }],
                Node::Reduce(reduction) => self.reduce(&self.reductions[reduction], counters)?,
            };
        }
        Ok(values[values.len() - 1])
    }

    fn reduce(&self, reducer: &Reducer, counters: &mut Counters) -> Result<f64, Diagnostic> {
        let setting = reducer.free.iter().map(|&var| self.counter(var, counters)).collect();
        if let Some(&result) = reducer.results.borrow().get(&setting) {
            return Ok(result);
        }
        let mut result = reducer.op.identity();
        self.for_each(reducer.bound, counters, |counters| {
            result = reducer.op.step().apply(result, self.evaluate(&reducer.formula, counters)?);
            Ok(())
        })?;
        reducer.results.borrow_mut().insert(setting, result);
        Ok(result)
    }

    /// Visits every setting of `vars` within their axes' current ranges.
    pub fn for_each(
        &self,
        vars: &[Var],
        counters: &mut Counters,
        mut visit: impl FnMut(&mut Counters) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let ranges: Vec<_> = vars.iter().map(|var| self.scope.ranges[var.axis.0].clone()).collect();
        let outer = counters.len();
        for_each_index(&ranges, |at| {
            counters.extend(vars.iter().copied().zip(at.iter().copied()));
            visit(counters)?;
            counters.truncate(outer);
            Ok(())
        })
    }

    fn counter(&self, var: Var, counters: &Counters) -> i64 {
        let set = counters.iter().rfind(|(known, _)| *known == var);
        set.map_or_else(|| self.scope.ranges[var.axis.0].start, |&(_, value)| value)
    }

    fn index(&self, index: IndexId, counters: &Counters) -> Result<i64, Diagnostic> {
        self.scope.index_at(index, &|var| self.counter(var, counters), self.span)
    }
}
