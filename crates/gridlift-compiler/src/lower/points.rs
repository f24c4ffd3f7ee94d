//! Lowers `inject` and `sample` to one form: a scatter over a list of weighted entries.
//!
//! `sample rec = u` becomes `rec = 0`, then `rec[point] += weight * u` for each entry of each point.

use gridlift_kernel::Loop;
use gridlift_lang::ir::{
    Access, AxisId, Expr, ExprId, FieldId, FieldKind, Statement, StatementKind, Term, Update, Var,
};

use super::{Block, Context, Lowering};
use crate::cluster::{Assignment, Cluster, Dim, Write};
use crate::rewrite::rewrite;
use crate::tree::{Check, Node};

impl Lowering<'_> {
    pub(super) fn points(&mut self, statement: &Statement, context: &Context, block: &mut Block) {
        let (target, points, value, staggered) = match &statement.kind {
            StatementKind::Inject { target, points, value, .. } => (target, *points, *value, None),
            StatementKind::Sample { target, value, staggered } => {
                (target, target.field, *value, Some(staggered))
            }
            _ => unreachable!("only `inject` and `sample` have points"),
        };
        let sparse = &self.symbols.equations[points];
        let FieldKind::Sparse(interpolation) = sparse.kind else { unreachable!("points are sparse") };
        let each_point = context.dim(Var::free(sparse.axes[0].axis));

        // Injected entries are folded into the grid. Sampled ones may lie outside it.
        let around = |axis: usize| {
            let radius = interpolation.radius() as i64;
            let outside = staggered.map_or(0, |staggered| radius - i64::from(!staggered[axis]));
            let range = -outside..self.symbols.lengths[axis] + outside;
            Dim { var: Var::free(AxisId(axis)), range, order: Loop::Independent, narrows: false }
        };
        let dims: Vec<_> = (0..self.symbols.equations.rank())
            .map(around)
            .chain([each_point.clone()])
            .chain(context.sweeps.clone())
            .collect();

        let (target, value) = (self.specialize_access(target), self.specialize(value));
        let value = self.extract_reductions(value, &dims, context, block);
        let value = self.snapshot(target.field, value, context, block);
        if staggered.is_some() {
            let zero = self.symbols.exprs_mut().constant(0.0);
            self.assign(target.clone(), Update::Set, zero, vec![each_point], context, block);
        }

        let mut cluster =
            Cluster::new(dims, Assignment { target, write: Write::Scatter, value }, self.symbols.precision);
        let check = self.check(statement, context);
        cluster.points = Some(Box::new(Check { once: check.once && context.sweeps.is_empty(), ..*check }));
        block.push(Node::Cluster(cluster));
    }

    /// `value` reading copies of `field`, so that it sees none of the statement's own writes.
    fn snapshot(&mut self, field: FieldId, value: ExprId, context: &Context, block: &mut Block) -> ExprId {
        let exprs = self.symbols.exprs();
        let mut levels: Vec<_> = (exprs.reachable([value]).into_iter())
            .filter_map(|id| match &exprs[id] {
                Expr::Read(access) if access.field == field => Some(access.level),
                _ => None,
            })
            .collect();
        levels.sort_unstable();
        levels.dedup();
        levels.into_iter().fold(value, |value, level| {
            let (axes, storage) =
                (self.symbols.equations[field].axes.clone(), self.symbols.storage[field.0].clone());
            let dims: Vec<_> = (axes.iter().zip(&storage.extents))
                .map(|(along, extent)| Dim {
                    range: extent.clone(),
                    narrows: false,
                    ..context.dim(Var::free(along.axis))
                })
                .collect();
            let copy = self.symbols.temporary("snapshot", storage.element, &dims);
            self.symbols.equations.fields[copy.field.0].axes = axes;
            self.symbols.storage[copy.field.0].extents = storage.extents;

            let exprs = self.symbols.exprs_mut();
            let at = dims.iter().map(|dim| exprs.term(Term::Var(dim.var))).collect();
            let original = exprs.add(Expr::Read(Access { field, level, at }));
            let statement = Assignment { target: copy.clone(), write: Write::Set, value: original };
            block.push(Node::Cluster(Cluster::new(dims, statement, storage.element)));
            rewrite(exprs, value, |exprs, _, node| match node {
                Expr::Read(read) if read.field == field && read.level == level => {
                    Some(exprs.add(Expr::Read(Access { at: read.at.clone(), ..copy.clone() })))
                }
                _ => None,
            })
        })
    }
}
