//! Gives each reduction clusters of its own, in an order that no schedule can change.
//!
//! `s = sum(f)` becomes `partial[x] = sum over y of f`, then `total = sum over x of partial`.

use gridlift_kernel::{Kernel, Loop, Type};
use gridlift_lang::Span;
use gridlift_lang::ir::{Access, Axis, AxisId, AxisKind, Expr, ExprId, IndexOp, Reduction, Term, Time, Var};
use rustc_hash::FxHashMap;

use super::assign::{LONGEST_UNROLLED, passes, sort_like};
use super::{Block, Context, Lowering};
use crate::cluster::{Assignment, Cluster, Dim, Write};
use crate::rewrite::{Substitution, indices_of, vars_in};
use crate::tree::Node;

/// Short reductions inside one another multiply their sizes when they are written out.
const MOST_UNROLLED_NODES: usize = 10_000;

impl Lowering<'_> {
    /// `value` with each reduction in it computed into `block`, wherever the loops `over` evaluate it.
    pub(super) fn extract_reductions(
        &mut self,
        value: ExprId,
        over: &[Dim],
        context: &Context,
        block: &mut Block,
    ) -> ExprId {
        let nodes = self.symbols.exprs().reachable([value]);
        if !nodes.iter().any(|&id| matches!(self.symbols.exprs()[id], Expr::Reduce(..))) {
            return value;
        }
        let mut rebuilt = FxHashMap::default();
        for id in nodes {
            let new = match self.symbols.exprs()[id].map_operands(|operand| rebuilt[&operand]) {
                Expr::Reduce(op, bound, body) => {
                    let is_free = |var: &Var| !bound.contains(var) && !context.is_swept(*var);
                    let exprs = self.symbols.exprs();
                    let indices = exprs.reachable([body]).into_iter().flat_map(|id| indices_of(&exprs[id]));
                    let dim = |var| {
                        over.iter().find(|dim| dim.var == var).cloned().unwrap_or_else(|| context.dim(var))
                    };
                    let free = vars_in(exprs, indices).into_iter().filter(is_free).map(dim);
                    let bound = bound.iter().map(|&var| context.dim(var)).collect();
                    self.reduce(op, body, free.collect(), bound, context, block)
                }
                node => self.symbols.exprs_mut().add(node),
            };
            rebuilt.insert(id, new);
        }
        rebuilt[&value]
    }

    fn reduce(
        &mut self,
        op: Reduction,
        body: ExprId,
        free: Vec<Dim>,
        bound: Vec<Dim>,
        context: &Context,
        block: &mut Block,
    ) -> ExprId {
        let exprs = self.symbols.exprs_mut();
        let identity = exprs.constant(op.identity());
        let count = bound.iter().fold(1i64, |count, dim| count.saturating_mul(dim.len()));
        if count == 0 || free.iter().any(|dim| dim.range.is_empty()) {
            return identity;
        }
        let is_small = || count as usize * exprs.reachable([body]).len() <= MOST_UNROLLED_NODES;
        if count <= LONGEST_UNROLLED && is_small() && bound.iter().all(|dim| !dim.narrows) {
            let terms: Vec<_> = passes(exprs, &bound).iter().map(|pass| pass.expr(exprs, body)).collect();
            return terms
                .into_iter()
                .reduce(|total, term| exprs.binary(op.step(), total, term))
                .unwrap_or(identity);
        }

        // The loops follow the storage of the read that has the most of them.
        let orders = exprs.reachable([body]).into_iter().map(|id| vars_in(exprs, indices_of(&exprs[id])));
        let mut dims = [&free[..], &bound[..]].concat();
        sort_like(&mut dims, &orders.max_by_key(Vec::len).unwrap_or_default());
        let is_bound = |dim: &Dim| bound.iter().any(|other| other.var == dim.var);
        let precision = self.precision(body, context);
        let element = if op == Reduction::Sum { Type::F64 } else { precision };
        let mut emit = |lowering: &mut Self, dims: &[Dim], target: &Access, write, value| {
            let statement = Assignment { target: target.clone(), write, value };
            let mut cluster = Cluster::new(context.nest(dims), statement, precision);
            lowering.free_bound_vars(&mut cluster);
            block.push(Node::Cluster(cluster));
        };

        let (row, outer) = dims.split_last().expect("a reduction has a loop");
        if !is_bound(row) {
            // Each lane keeps a running result, and the reduced loops run in order around them.
            let free: Vec<_> = dims.iter().filter(|dim| !is_bound(dim)).cloned().collect();
            let total = self.symbols.temporary("total", element, &free);
            let so_far = self.symbols.exprs_mut().add(Expr::Read(total.clone()));
            let next = self.symbols.exprs_mut().binary(op.step(), so_far, body);
            let in_order =
                |dim: &Dim| Dim { order: if is_bound(dim) { Loop::Up } else { dim.order }, ..dim.clone() };
            emit(self, &free, &total, Write::Set, identity);
            emit(self, &dims.iter().map(in_order).collect::<Vec<_>>(), &total, Write::Set, next);
            return so_far;
        }

        let segments = self.segments(row);
        let kept: Vec<_> = segments.iter().chain(outer).cloned().collect();
        let mut partial = self.symbols.temporary("partial", element, &kept);
        if context.repeats {
            self.version_by_step(&mut partial, row);
        }
        if row.narrows {
            emit(self, &kept, &partial, Write::Set, identity);
        }
        let mut target = partial.clone();
        if segments.is_some() {
            let exprs = self.symbols.exprs_mut();
            let (counter, length) = (exprs.term(Term::Var(row.var)), exprs.integer(Kernel::SEGMENT));
            target.at[0] = exprs.index_op(IndexOp::Div, counter, length);
        }
        emit(self, &dims, &target, Write::Reduce(op), body);

        let partial = self.symbols.exprs_mut().add(Expr::Read(partial));
        let rest = segments.into_iter().chain(outer.iter().filter(|dim| is_bound(dim)).cloned()).collect();
        self.reduce(op, partial, free, rest, context, block)
    }

    /// A loop over the segments of `row`, if it has several.
    fn segments(&mut self, row: &Dim) -> Option<Dim> {
        let range = row.range.start / Kernel::SEGMENT..(row.range.end - 1) / Kernel::SEGMENT + 1;
        (range.end - range.start > 1).then(|| {
            let var = Var::free(AxisId(self.symbols.lengths.len()));
            self.symbols.lengths.push(range.end);
            let axis = Axis { name: "segment".into(), span: Span::default(), kind: AxisKind::Plain };
            self.symbols.equations.axes.push(axis);
            Dim { var, range, order: Loop::Independent, narrows: false }
        })
    }

    /// Gives successive steps their own partial results, so that they can share a time tile.
    fn version_by_step(&mut self, partial: &mut Access, row: &Dim) {
        let slots = (row.len().min(Kernel::SEGMENT) as usize / 8).clamp(2, 128);
        if !partial.at.is_empty() {
            partial.level = Some(self.symbols.exprs_mut().term(Term::Step));
            self.symbols.equations.fields[partial.field.0].time = Time::Circular { depth: 0 };
            self.symbols.storage[partial.field.0].slots = slots;
        }
    }

    /// Renames bound counters to their axes' own where those are unused, so that the cluster can fuse.
    fn free_bound_vars(&mut self, cluster: &mut Cluster) {
        let exprs = self.symbols.exprs_mut();
        let mut renames = Substitution(Vec::new());
        for position in 0..cluster.dims.len() {
            let free = Var::free(cluster.dims[position].var.axis);
            if cluster.dims.iter().all(|dim| dim.var != free) {
                renames.0.push((
                    std::mem::replace(&mut cluster.dims[position].var, free),
                    exprs.term(Term::Var(free)),
                ));
            }
        }
        let statement = &mut cluster.statements[0];
        statement.target = renames.access(exprs, &statement.target);
        statement.value = renames.expr(exprs, statement.value);
    }
}
