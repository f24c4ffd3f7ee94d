//! Lowers equations into clusters of one statement each.
//!
//! Nested `on` blocks whose bounds are known merge into the boxes of the statements inside:
//! `on x in 1..9 { on x in 0..4, y in 2..5 { f = 1; } }` becomes `for x in 1..4, y in 2..5 { f = 1 }`.
//! Those that depend on `t`, a `Scalar` or a sweep stay, and narrow the boxes at run time.

mod assign;
mod points;
mod reduce;

use std::ops::Range;

use gridlift_domain::{Geometry, intersection};
use gridlift_kernel::{Loop, Type};
use gridlift_lang::Diagnostic;
use gridlift_lang::ir::{
    Access, AxisId, Direction, Equations, Expr, ExprId, FieldId, FieldKind, IndexId, IndexRange, Statement,
    StatementKind, Term, Time, Update, Var,
};

use crate::cluster::{Cluster, Clusters, Dim, Storage, Symbols};
use crate::rewrite::{any_term, indices_of, map_indices, rewrite};
use crate::tree::{Check, Node, Phases};

type Block = Vec<Node<Cluster>>;

pub(crate) fn lower(
    equations: &Equations,
    geometry: &Geometry,
    precision: Type,
) -> Result<Clusters, Diagnostic> {
    let storage = equations.fields.iter().map(|field| {
        let extents =
            field.axes.iter().map(|axis| geometry.extent(equations, axis)).collect::<Result<_, _>>()?;
        let element = match field.kind {
            FieldKind::Scalar => Type::F64,
            FieldKind::Table => Type::I32,
            FieldKind::Dense | FieldKind::Sparse(_) => precision,
        };
        let slots = match field.time {
            Time::Circular { depth } => depth + 2,
            _ => 1,
        };
        Ok(Storage { element, extents, slots, rolling: false })
    });
    let lengths: Vec<_> = geometry.lengths.iter().map(|&len| len as i64).collect();
    let mut context = Context { ranges: lengths.iter().map(|&len| 0..len).collect(), ..Context::default() };
    let storage = storage.collect::<Result<_, Diagnostic>>()?;
    let mut declarations = equations.clone();
    declarations.before.clear();
    declarations.after.clear();
    declarations.time_loop.iter_mut().for_each(|time_loop| time_loop.body.clear());

    let symbols =
        Symbols { equations: declarations, storage, lengths, precision, locale: Default::default() };
    let mut lowering = Lowering { symbols, spacing: &geometry.spacing, notes: Vec::new() };
    let before = lowering.block(&equations.before, &context);
    let after = lowering.block(&equations.after, &context);
    context.repeats = true;
    let step =
        equations.time_loop.as_ref().map_or_else(Vec::new, |steps| lowering.block(&steps.body, &context));
    let phases = Phases { before, setup: Vec::new(), step, after };
    Ok(Clusters { symbols: lowering.symbols, phases, notes: lowering.notes })
}

/// What the enclosing blocks say about a statement.
#[derive(Clone, Default)]
struct Context {
    /// What is known of each axis's range.
    ranges: Vec<Range<i64>>,
    /// The axes whose ranges the run narrows further.
    narrowed: Vec<AxisId>,
    /// The enclosing sweeps, outermost first.
    sweeps: Vec<Dim>,
    /// Whether only the run knows at which indices the statement runs.
    uncertain: bool,
    /// Whether it is inside the time loop or a `repeat`.
    repeats: bool,
}

impl Context {
    fn dim(&self, var: Var) -> Dim {
        let range = self.ranges[var.axis.0].clone();
        Dim { var, range, order: Loop::Independent, narrows: self.narrowed.contains(&var.axis) }
    }

    fn is_swept(&self, var: Var) -> bool {
        self.sweeps.iter().any(|dim| dim.var == var)
    }

    /// The enclosing sweeps, then `dims`.
    fn nest(&self, dims: &[Dim]) -> Vec<Dim> {
        self.sweeps.iter().chain(dims).cloned().collect()
    }
}

struct Lowering<'a> {
    symbols: Symbols,
    spacing: &'a [f64],
    notes: Vec<String>,
}

impl Lowering<'_> {
    fn block(&mut self, statements: &[Statement], context: &Context) -> Block {
        let mut block = Vec::new();
        for statement in statements {
            if statement.guards.is_empty() {
                self.statement(statement, context, &mut block);
            } else {
                let mut body = Vec::new();
                self.statement(statement, context, &mut body);
                block.push(Node::Guard { guards: statement.guards.clone(), span: statement.span, body });
            }
        }
        // Checks move out from between the clusters, which can then fuse.
        block.sort_by_key(|node| !matches!(node, Node::Check(check) if !check.anchored));
        block
    }

    fn statement(&mut self, statement: &Statement, context: &Context, block: &mut Block) {
        let span = statement.span;
        match &statement.kind {
            StatementKind::Assign { target, update, value, free } => {
                block.push(Node::Check(self.check(statement, context)));
                let dims = free.iter().map(|&axis| context.dim(Var::free(axis))).collect();
                let (target, value) = (self.specialize_access(target), self.specialize(*value));
                self.assign(target, *update, value, dims, context, block);
            }
            StatementKind::Inject { .. } | StatementKind::Sample { .. } => {
                self.points(statement, context, block)
            }
            StatementKind::On { ranges, body } => {
                block.push(Node::Check(self.check(statement, context)));
                self.on(statement, ranges, body, context, block);
            }
            &StatementKind::Sweep { axis, range, direction, ref body } => {
                let within = context.ranges[axis.0].clone();
                let known = self.known_range(range);
                let mut inner = context.clone();
                inner.uncertain |= known.is_none();
                inner.ranges[axis.0] = known.map_or(within.clone(), |known| intersection(&known, &within));
                inner.narrowed.push(axis);
                let order = if direction == Direction::Up { Loop::Up } else { Loop::Down };
                inner.sweeps.push(Dim { order, ..inner.dim(Var::free(axis)) });
                let body = self.block(body, &inner);
                block.push(Node::Sweep { axis, range, within, direction, in_kernel: false, span, body });
            }
            StatementKind::If { condition, then, otherwise } => {
                let condition = self.condition(statement, *condition, context, block);
                let inner =
                    Context { uncertain: context.uncertain || !context.sweeps.is_empty(), ..context.clone() };
                let [then, otherwise] = [then, otherwise].map(|branch| self.block(branch, &inner));
                block.push(Node::If { condition, then, otherwise });
            }
            &StatementKind::Repeat { count, ref body, until } => {
                let uncertain = context.uncertain || !context.sweeps.is_empty();
                let inner = Context { repeats: true, uncertain, ..context.clone() };
                let mut body = self.block(body, &inner);
                let until = until.map(|until| self.condition(statement, until, &inner, &mut body));
                block.push(Node::Repeat { count, until, span, body });
            }
        }
    }

    fn on(
        &mut self,
        statement: &Statement,
        ranges: &[(AxisId, IndexRange)],
        body: &[Statement],
        context: &Context,
        block: &mut Block,
    ) {
        let mut inner = context.clone();
        let mut left_to_run = Vec::new();
        for &(axis, range) in ranges {
            let swept = context.is_swept(Var::free(axis));
            match self.known_range(range).filter(|_| !swept) {
                Some(known) => inner.ranges[axis.0] = intersection(&known, &inner.ranges[axis.0]),
                None => {
                    let name = &self.symbols.equations[axis].name;
                    self.notes
                        .push(format!("domains: a range of `{name}` is not merged: only the run knows it"));
                    inner.uncertain = true;
                    inner.narrowed.push(axis);
                    left_to_run.push((axis, range, swept));
                }
            }
        }
        let body = self.block(body, &inner);
        block.extend(left_to_run.into_iter().rfold(body, |body, (axis, range, swept)| {
            vec![Node::On { axis, range, swept, span: statement.span, body }]
        }));
    }

    /// Stores a condition in a scalar, for the run to branch on.
    fn condition(
        &mut self,
        statement: &Statement,
        value: ExprId,
        context: &Context,
        block: &mut Block,
    ) -> FieldId {
        block.push(Node::Check(self.check(statement, context)));
        let (flag, value) = (self.symbols.temporary("condition", Type::F64, &[]), self.specialize(value));
        self.assign(flag.clone(), Update::Set, value, Vec::new(), context, block);
        flag.field
    }

    fn check(&self, statement: &Statement, context: &Context) -> Box<Check> {
        let exprs = self.symbols.exprs();
        let mut statement = statement.clone();
        let (target, value, mut indices) = match &mut statement.kind {
            StatementKind::Assign { target, value, .. }
            | StatementKind::Inject { target, value, .. }
            | StatementKind::Sample { target, value, .. } => (Some(target.clone()), Some(*value), Vec::new()),
            StatementKind::On { ranges, body } => {
                body.clear();
                (None, None, ranges.iter().flat_map(|(_, range)| [range.start, range.end]).collect())
            }
            StatementKind::If { condition, then, otherwise } => {
                then.clear();
                otherwise.clear();
                (None, Some(*condition), Vec::new())
            }
            StatementKind::Repeat { until, body, .. } => {
                body.clear();
                (None, *until, Vec::new())
            }
            StatementKind::Sweep { .. } => unreachable!("a sweep checks its range as it starts"),
        };
        indices.extend(target.iter().flat_map(|target| target.at.iter().copied()));
        for id in exprs.reachable(value) {
            match &exprs[id] {
                Expr::Read(access) => indices.extend(&access.at),
                // `t` by itself cannot be a mistake.
                Expr::Index(index) if exprs[*index].as_step_offset().is_some() => {}
                node => indices.extend(indices_of(node)),
            }
        }
        let any = |test: &dyn Fn(&Term) -> bool| indices.iter().any(|&index| any_term(exprs, index, test));
        let anchored =
            any(&|term| matches!(term, Term::Scalar(field) if self.symbols.equations[*field].written));
        let once = !(context.uncertain || anchored || any(&|term| *term == Term::Step));
        Box::new(Check { statement, ranges: context.ranges.clone(), once, anchored })
    }

    fn known_range(&mut self, range: IndexRange) -> Option<Range<i64>> {
        let [start, end] = [range.start, range.end].map(|index| self.specialize_index(index));
        Some(self.symbols.exprs()[start].as_constant()?..self.symbols.exprs()[end].as_constant()?)
    }

    fn specialize_index(&mut self, index: IndexId) -> IndexId {
        let Symbols { equations, lengths, .. } = &mut self.symbols;
        with_lengths(&mut equations.exprs, index, lengths)
    }

    fn specialize_access(&mut self, access: &Access) -> Access {
        access.map_indices(|index| self.specialize_index(index))
    }

    /// Puts in the lengths, and gives equal spacings one name so that their weights factor together.
    fn specialize(&mut self, value: ExprId) -> ExprId {
        let Symbols { equations, lengths, .. } = &mut self.symbols;
        rewrite(&mut equations.exprs, value, |exprs, _, node| match node {
            Expr::Spacing(axis) => {
                let first = self.spacing.iter().position(|&spacing| spacing == self.spacing[axis.0])?;
                Some(exprs.add(Expr::Spacing(AxisId(first))))
            }
            _ => map_indices(exprs, node, |exprs, index| with_lengths(exprs, index, lengths)),
        })
    }
}

fn with_lengths(exprs: &mut gridlift_lang::ir::Exprs, index: IndexId, lengths: &[i64]) -> IndexId {
    exprs.substitute_index(index, &mut |exprs, term| match term {
        Term::Len(axis) => Some(exprs.integer(lengths[axis.0])),
        _ => None,
    })
}
