//! Transposes one write: its target's adjoint goes to the adjoints of what it read.

use gridlift_domain::around;
use gridlift_lang::ir::{Access, Binary, Expr, ExprId, FieldKind, Term, Time, Unary, Update};

use super::Reverser;
use super::flow::Section;
use super::pull::{Families, is_singular, pull_back};
use crate::Result;
use crate::algebra::{Algebra, axes_in, axes_of, indices, reads, terms};
use crate::calculus::smooth_reads;
use crate::declare::Declare;
use crate::tree::{Domain, Node, Write};

/// The adjoint of a write's value.
pub(super) struct Seed {
    /// The entry that holds it.
    pub entry: Access,
    /// What that is to be multiplied by, if anything.
    pub scale: Option<ExprId>,
    /// The parts of the value, each with its adjoint for a seed of one.
    pub roots: Vec<(ExprId, ExprId)>,
}

impl Seed {
    /// Whether the write is the division that its target's adjoint is scaled by, which must be finite.
    fn is_quotient(&self) -> bool {
        self.roots.len() > 1
    }
}

impl Reverser {
    /// Holds the adjoint of `u` divided by `m` if a step has `u[t+1] = stencil / m`, as `solve` gives.
    ///
    /// The stencil's transpose needs that quotient at its neighbours, which it then reads as they are.
    pub(super) fn choose_scales(&mut self, step: &[Node]) {
        for node in step {
            let Node::Write(write) = node else { continue };
            let (field, exprs) = (write.target.field, &self.shapes.equations.exprs);
            let Expr::Binary(Binary::Div, stencil, divisor) = exprs[write.body] else { continue };
            let changes =
                terms(exprs, indices(exprs, divisor)).contains(&&Term::Step) || self.is_lost(divisor);
            let is_shifted = |read: &Access| self.is_active(read.field) && self.is_shifted(read);
            let pays =
                !axes_in(exprs, divisor).is_empty() && smooth_reads(exprs, stencil).iter().any(is_shifted);
            let declared = &self.shapes.equations[field];
            let fits = matches!(declared.time, Time::Circular { .. })
                && declared.axes.iter().all(|it| it.window.is_none());
            // Only then has the program divided by it everywhere.
            let is_whole = self.shapes.written_region(write) == Some(self.shapes.stored(field));
            if self.is_active(field)
                && fits
                && is_whole
                && pays
                && !changes
                && self.is_known_at_tables(divisor)
            {
                self.ledger.scales.entry(field).or_insert(divisor);
            }
        }
    }

    /// Whether `scale` can be evaluated at the entries that tables name. Boundary rules do not apply to those.
    fn is_known_at_tables(&self, scale: ExprId) -> bool {
        let equations = &self.shapes.equations;
        let stays_inside = |read: &Access| {
            equations[read.field].axes.iter().enumerate().all(|(position, along)| {
                along.axis.0 >= equations.rank() || self.shapes.shift(read, position) == Some(0)
            })
        };
        equations.fields.iter().all(|field| field.kind != FieldKind::Table)
            || reads(&equations.exprs, scale).iter().all(stays_inside)
    }

    pub(super) fn is_shifted(&self, read: &Access) -> bool {
        (0..read.at.len()).any(|position| self.shapes.shift(read, position).is_some_and(|shift| shift != 0))
    }

    pub(super) fn write(&mut self, write: &Write) -> Result<()> {
        self.forward.push(write.statement());
        self.forget_tapes_of(&write.target);
        if !self.is_active(write.target.field) {
            return Ok(());
        }
        let adjoint = self.adjoint_of(&write.target);
        if self.is_zero(&adjoint) || self.copy(write, &adjoint) {
            return Ok(());
        }
        self.settle(&adjoint);
        let mut reads = smooth_reads(self.exprs(), write.body);
        reads.retain(|read| self.is_active(read.field));
        // Every read comes before any write, so the seed must not see what is added to its own level.
        let is_aliased = reads.iter().any(|read| self.shapes.may_meet(read, &write.target));
        let entry = if is_aliased { self.set_aside(write, &adjoint) } else { adjoint.clone() };
        if is_aliased {
            self.clear(write, &adjoint);
        }
        let seed = self.seed(write, entry);
        if let Domain::Box { .. } = write.domain {
            let gathered = self.gather(write, &seed, &reads)?;
            reads.retain(|read| !gathered.contains(read));
        }
        let mut slopes =
            pull_back(self.exprs(), &seed.roots, &Families::default(), |read| reads.contains(read));
        slopes.sort_by_key(|(read, _)| self.shapes.may_meet(read, &write.target));
        for (read, value) in self.times_seed(write, &seed, slopes)? {
            match write.domain {
                Domain::Box { .. } => self.scatter(write, read, value),
                _ => self.inject(write, read, value)?,
            }
        }
        if !is_aliased {
            self.clear(write, &adjoint);
        }
        Ok(())
    }

    fn seed(&mut self, write: &Write, entry: Access) -> Seed {
        let scale = self.scale_at(&write.target);
        let exprs = self.exprs();
        let one = exprs.constant(1.0);
        match exprs[write.body] {
            Expr::Binary(Binary::Div, stencil, divisor) if scale == Some(divisor) => Seed {
                entry,
                scale: None,
                roots: vec![(stencil, one), (divisor, exprs.unary(Unary::Neg, write.body))],
            },
            _ => Seed { entry, scale, roots: vec![(write.body, one)] },
        }
    }

    pub(super) fn seed_value(&mut self, seed: &Seed) -> ExprId {
        let held = self.exprs().read(seed.entry.clone());
        seed.scale.map_or(held, |scale| self.exprs().times(scale, held))
    }

    fn times_seed(
        &mut self,
        write: &Write,
        seed: &Seed,
        slopes: Vec<(Access, ExprId)>,
    ) -> Result<Vec<(Access, ExprId)>> {
        let mut kept: Vec<_> = slopes.iter().map(|(_, slope)| *slope).collect();
        match write.domain {
            Domain::Box { .. } => self.keep_cheaply(&write.context, &mut kept)?,
            _ => {
                kept =
                    kept.into_iter().map(|it| self.keep_levels(&write.context, it)).collect::<Result<_>>()?
            }
        }
        let may_be_nan = !seed.is_quotient();
        let (value, exprs) = (self.seed_value(seed), self.exprs());
        let product = |((read, slope), kept): ((Access, ExprId), ExprId)| {
            let product = exprs.times(kept, value);
            // A later `select` may have ignored a NaN here.
            (
                read,
                if may_be_nan && is_singular(exprs, slope) { exprs.only_if(value, product) } else { product },
            )
        };
        Ok(slopes.into_iter().zip(kept).map(product).collect())
    }

    /// A copy of the adjoints of the entries that `write` writes.
    fn set_aside(&mut self, write: &Write, adjoint: &Access) -> Access {
        let mut axes = axes_of(self.exprs(), adjoint.at.iter().copied());
        axes.retain(|axis| !write.context.swept.contains(axis));
        let copy = self.shapes.equations.temporary("seed", write.context.span, &axes);
        let value = self.exprs().read(adjoint.clone());
        self.backward.push(write.context.assign(
            &self.shapes.equations.exprs,
            copy.clone(),
            Update::Set,
            value,
        ));
        copy
    }

    /// What a write replaced had no effect from then on.
    fn clear(&mut self, write: &Write, adjoint: &Access) {
        if let Some(region) = self.shapes.written_region(write) {
            self.note_zeros(adjoint, region);
        } else if write.update == Update::Set {
            let exprs = self.exprs();
            let zero = exprs.constant(0.0);
            let statement = write.context.assign(exprs, adjoint.clone(), Update::Set, zero);
            self.backward.push(statement);
        }
    }

    /// Transposes the copy that opens a new level, if `write` is one, where the step left it showing.
    fn copy(&mut self, write: &Write, adjoint: &Access) -> bool {
        let (Expr::Read(source), target) = (self.exprs()[write.body].clone(), &write.target) else {
            return false;
        };
        let whole = self.shapes.stored(target.field);
        let is_copy = (source.field, &source.at) == (target.field, &target.at)
            && !self.shapes.may_meet(&source, target);
        if !is_copy
            || self.section != Section::Step
            || self.shapes.written_region(write) != Some(whole.clone())
        {
            return false;
        }
        let pieces =
            self.take_zeros(adjoint).map_or(vec![whole.clone()], |hole| around(whole.clone(), &hole));
        self.settle(adjoint);
        let (source, value) = (self.adjoint_of(&source), self.exprs().read(adjoint.clone()));
        for piece in pieces {
            let context = self.shapes.over(&write.context, target.field, piece);
            self.add(&context, source.clone(), value);
        }
        self.note_zeros(adjoint, whole);
        true
    }
}
