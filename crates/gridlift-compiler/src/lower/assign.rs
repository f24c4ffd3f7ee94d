//! Turns an array assignment, whose reads all come before its writes, into point-by-point clusters.
//!
//! `f = f[x-1] + f[x+1]` becomes `next = f[x-1] + f[x+1]`, then `f = next`.

use gridlift_kernel::{Loop, Type};
use gridlift_lang::ir::{Access, AxisKind, Binary, Expr, ExprId, Exprs, Term, Update, Var};

use super::{Block, Context, Lowering};
use crate::cluster::{Assignment, Cluster, Dim, Write};
use crate::rewrite::{Substitution, rewrite, vars_in};
use crate::tree::Node;

/// Loops with no more passes than this in all are written out.
pub(super) const LONGEST_UNROLLED: i64 = 8;

impl Lowering<'_> {
    pub(super) fn assign(
        &mut self,
        target: Access,
        update: Update,
        value: ExprId,
        mut dims: Vec<Dim>,
        context: &Context,
        block: &mut Block,
    ) {
        if dims.iter().any(|dim| dim.range.is_empty()) {
            return;
        }
        let mut value = self.extract_reductions(value, &dims, context, block);
        let exprs = self.symbols.exprs_mut();
        sort_like(&mut dims, &vars_in(exprs, target.indices()));

        let is_shift_of =
            |var| target.at.iter().any(|&index| exprs[index].as_shift().is_some_and(|s| s.0 == var));
        let collides = update == Update::Add && !dims.iter().all(|dim| is_shift_of(dim.var));
        if update == Update::Add && !collides {
            let old = exprs.add(Expr::Read(target.clone()));
            value = exprs.binary(Binary::Add, old, value);
        }
        let write = if collides { Write::Scatter } else { Write::Set };
        let precision = if target.at.is_empty() { Type::F64 } else { self.precision(value, context) };
        let mut cluster = Cluster::new(context.nest(&dims), Assignment { target, write, value }, precision);

        let reads = cluster.reads(self.symbols.exprs());
        if !reads.iter().all(|read| self.symbols.can_interleave(&cluster.statements[0], read, &cluster.dims))
        {
            let element = self.symbols.storage[cluster.statements[0].target.field.0].element;
            let next = self.symbols.temporary("next", element, &dims);
            cluster.statements[0].value = self.symbols.exprs_mut().add(Expr::Read(next.clone()));
            let statement = Assignment { target: next, write: Write::Set, value };
            block.push(Node::Cluster(Cluster::new(cluster.dims.clone(), statement, cluster.precision)));
        }
        if collides {
            self.unroll_short_row(&mut cluster);
        } else {
            self.pin_fixed_indices(&mut cluster);
        }
        block.push(Node::Cluster(cluster));
    }

    /// The type to compute `value` in over a box: f64, unless fields or a hot loop call for the run's.
    pub(super) fn precision(&self, value: ExprId, context: &Context) -> Type {
        let (symbols, exprs) = (&self.symbols, self.symbols.exprs());
        let arrays = exprs.reachable([value]).into_iter().filter_map(|id| match &exprs[id] {
            Expr::Read(access) if !access.at.is_empty() => Some(symbols.storage[access.field.0].element),
            _ => None,
        });
        let types: Vec<_> = arrays.collect();
        let is_hot = types.contains(&symbols.precision) || context.repeats && !types.contains(&Type::F64);
        if is_hot { symbols.precision } else { Type::F64 }
    }

    /// Makes `p[x = 0] = p[x = 1]` a stencil over `x in 0..1`, so that it can run inside tiles.
    fn pin_fixed_indices(&mut self, cluster: &mut Cluster) {
        let equations = &mut self.symbols.equations;
        let (fields, exprs) = (&equations.fields, &mut equations.exprs);
        let statement = &mut cluster.statements[0];
        for (position, along) in fields[statement.target.field.0].axes.iter().enumerate() {
            let var = Var::free(along.axis);
            let is_unused = equations.axes[along.axis.0].kind == AxisKind::Grid
                && cluster.dims.iter().all(|dim| dim.var != var);
            let Some(fixed) = exprs[statement.target.at[position]].as_constant().filter(|_| is_unused) else {
                continue;
            };
            if !(0..self.symbols.lengths[along.axis.0]).contains(&fixed) {
                continue;
            }
            let pin = |exprs: &mut Exprs, access: &Access| {
                let mut access = access.clone();
                for (index, own) in access.at.iter_mut().zip(&fields[access.field.0].axes) {
                    if let Some(constant) = exprs[*index].as_constant().filter(|_| own.axis == along.axis) {
                        let counter = exprs.term(Term::Var(var));
                        *index = exprs.offset(counter, constant.wrapping_sub(fixed));
                    }
                }
                access
            };
            statement.target = pin(exprs, &statement.target);
            statement.value = rewrite(exprs, statement.value, |exprs, _, node| {
                let Expr::Read(access) = node else { return None };
                let pinned = pin(exprs, access);
                Some(exprs.add(Expr::Read(pinned)))
            });
            cluster.dims.push(Dim { var, range: fixed..fixed + 1, order: Loop::Independent, narrows: false });
        }
        let sweeps = cluster.dims.iter().take_while(|dim| dim.order != Loop::Independent).count();
        sort_like(&mut cluster.dims[sweeps..], &vars_in(exprs, statement.target.indices()));
    }

    /// Writes out a scatter's loop over the corners of a cell, so that the cells become the lanes.
    fn unroll_short_row(&mut self, cluster: &mut Cluster) {
        let is_nested = cluster.dims.len() > 1;
        let Some(row) = cluster.dims.pop_if(|row| is_nested && row.len() <= LONGEST_UNROLLED && !row.narrows)
        else {
            return;
        };
        let exprs = self.symbols.exprs_mut();
        let Assignment { target, write, value } = cluster.statements.remove(0);
        for pass in passes(exprs, &[row]) {
            cluster.statements.push(Assignment {
                target: pass.access(exprs, &target),
                write,
                value: pass.expr(exprs, value),
            });
        }
    }
}

/// Puts `dims` in the order of `vars`, after any that it lacks.
pub(super) fn sort_like(dims: &mut [Dim], vars: &[Var]) {
    dims.sort_by_key(|dim| vars.iter().position(|&var| var == dim.var));
}

/// The values of the counters in each pass of `dims`.
pub(super) fn passes(exprs: &mut Exprs, dims: &[Dim]) -> Vec<Substitution> {
    dims.iter().fold(vec![Substitution(Vec::new())], |outer, dim| {
        let values: Vec<_> = dim.range.clone().map(|index| (dim.var, exprs.integer(index))).collect();
        let extend = |pass: &Substitution, value| Substitution([&pass.0[..], &[value]].concat());
        outer.iter().flat_map(|pass| values.iter().map(move |&value| extend(pass, value))).collect()
    })
}
