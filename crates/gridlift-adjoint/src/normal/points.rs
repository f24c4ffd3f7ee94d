//! Prepares `sample` and `inject`, whose transposes can only inject into shifts of their own entries.
//!
//! `inject u += src * speed[k = layer]` becomes `entries = speed[k = layer]`, `inject u += src * entries`.

use gridlift_lang::Diagnostic;
use gridlift_lang::ir::{Access, AxisId, Expr, ExprId, FieldKind, Interpolation};
use rustc_hash::FxHashMap;

use super::Normal;
use crate::Result;
use crate::algebra::{Algebra, axes_of, reads, shift};
use crate::calculus::smooth_reads;
use crate::tree::{Domain, Node, Write};

impl Normal {
    /// Refuses a reduction that points would need outside the grid.
    pub(super) fn check_points(&self, write: &Write, extracted: &[Node]) -> Result<()> {
        let is_extracted = |read: &Access| {
            extracted.iter().any(|node| matches!(node, Node::Write(it) if it.target.field == read.field))
        };
        let mut temporaries = reads(&self.equations.exprs, write.value).into_iter().filter(is_extracted);
        if temporaries.any(|read| self.leaves_grid(write, &read)) {
            let message = "this cannot be differentiated: its points may need a reduction outside the grid";
            return Err(Diagnostic::new(write.context.span, message)
                .help("assign the reduction to a `Function` first"));
        }
        Ok(())
    }

    /// The value of `write`, with what its points read at an index that is no shift computed into `nodes`.
    pub(super) fn without_lookups(&mut self, write: &Write, nodes: &mut Vec<Node>) -> ExprId {
        if write.points().is_none() {
            return write.value;
        }
        let mut copies = FxHashMap::default();
        for read in smooth_reads(&self.equations.exprs, write.value) {
            if self.active[read.field.0] && self.is_lookup(&read) && !self.leaves_grid(write, &read) {
                let value = self.equations.exprs.read(read.clone());
                copies.insert(read, self.derive("entries", [value; 2], Vec::new(), &write.context, nodes));
            }
        }
        self.equations.exprs.rewrite(write.value, |exprs, node| match node {
            Expr::Read(read) if let Some(copy) = copies.get(&read) => exprs.read(copy.clone()),
            node => exprs.add(node),
        })
    }

    fn is_lookup(&self, read: &Access) -> bool {
        let equations = &self.equations;
        (0..read.at.len()).any(|position| {
            shift(equations, read, position).is_none()
                && axes_of(&equations.exprs, [read.at[position]]).iter().any(|axis| axis.0 < equations.rank())
        })
    }

    /// Whether points may make `read` from outside the grid, where a temporary has no entries.
    fn leaves_grid(&self, write: &Write, read: &Access) -> bool {
        let (equations, exprs) = (&self.equations, &self.equations.exprs);
        let Some(points) = write.points() else { return false };
        let is_wide = equations[points].kind != FieldKind::Sparse(Interpolation::Linear);
        let is_staggered =
            |axis: &AxisId| matches!(&write.domain, Domain::Sample(staggered) if staggered[axis.0]);
        let folded = axes_of(exprs, write.target.at.iter().copied());
        axes_of(exprs, read.at.iter().copied()).iter().any(|axis| {
            axis.0 < equations.rank() && !folded.contains(axis) && (is_wide || is_staggered(axis))
        })
    }
}
