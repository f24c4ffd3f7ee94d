//! Transposes a stencil into a stencil: `f = a * g[x+1]` gives `g.adjoint += (a * f.adjoint)[x-1]`.
//!
//! That formula also holds outside the grid. What it gives there goes to the entries that the boundary
//! rules read, in one statement for each layer of ghosts.

use std::ops::Range;

use gridlift_domain::{fold, intersection};
use gridlift_lang::ir::{
    Access, AxisId, AxisKind, Expr, ExprId, FieldAxis, FieldKind, IndexRange, Rule, Term,
};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::pull::{Families, Shift, pull_back, shifted_back};
use super::write::Seed;
use super::{Reverser, combinations, is_periodic};
use crate::Result;
use crate::algebra::{Algebra, axes_of, free, reads, terms};
use crate::tree::Write;

/// A read from further away is no neighbour, and would take too many layers of ghosts.
const FURTHEST: u64 = 48;
/// A read that is far along several axes has more corners of ghosts than a scatter is worth.
const MOST_PIECES: u64 = 300;

/// Some indices along one axis at which a field is read.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Piece {
    Inside(Range<i64>),
    Ghost { index: i64, entry: i64, negated: bool },
}

impl Reverser {
    /// Transposes those of the active `reads` that make up stencils, and gives them.
    pub(super) fn gather(&mut self, write: &Write, seed: &Seed, reads: &[Access]) -> Result<Vec<Access>> {
        let axes = write.axes();
        let follows = |read: &&Access| {
            read.at.len() == axes.len()
                && (0..axes.len()).all(|position| self.shapes.shift(read, position).is_some())
        };
        let followers: Vec<_> = reads.iter().filter(follows).collect();
        let levels: Vec<_> =
            followers.iter().filter(|read| self.is_shifted(read)).map(|it| (it.field, it.level)).collect();
        let gathered: Vec<_> =
            followers.into_iter().filter(|it| levels.contains(&(it.field, it.level))).cloned().collect();
        if gathered.is_empty() || !self.is_stencil(write) {
            return Ok(Vec::new());
        }

        let wrapped: Vec<_> = axes.iter().copied().filter(|&axis| self.wraps(write, seed, axis)).collect();
        if gathered.iter().any(|read| self.piece_count(read, &wrapped) > MOST_PIECES) {
            return Ok(Vec::new());
        }
        let value = self.masked_seed(write, seed, &wrapped);
        let exprs = self.exprs();
        let roots: Vec<_> =
            seed.roots.iter().map(|&(root, weight)| (root, exprs.times(weight, value))).collect();
        let families = Families::new(exprs, roots.iter().map(|(root, _)| *root));
        let mut sums = pull_back(exprs, &roots, &families, |read| gathered.contains(read));
        sums.sort_by_key(|(read, _)| self.shapes.may_meet(read, &write.target));
        let mut rims = Vec::new();
        for (first, sum) in sums {
            let (sum, shift) = (self.keep_levels(&write.context, sum)?, self.shift_of(&first));
            let sum = shifted_back(self.exprs(), sum, shift);
            let own = gathered.iter().filter(|read| (read.field, read.level) == (first.field, first.level));
            let shifts: Vec<_> = own.map(|read| self.shift_of(read)).collect();
            for pieces in self.pieces(write, &first, &shifts, &wrapped) {
                match pieces.iter().all(|piece| matches!(piece, Piece::Inside(_))) {
                    true => self.deposit_piece(write, &first, sum, &pieces),
                    false => rims.push((first.clone(), sum, pieces)),
                }
            }
        }
        // They come last, so that the statements over the whole grid can fuse.
        rims.into_iter().for_each(|(read, sum, pieces)| self.deposit_piece(write, &read, sum, &pieces));
        Ok(gathered)
    }

    /// Whether the statement runs over grid axes alone, and can be evaluated anywhere along them.
    fn is_stencil(&self, write: &Write) -> bool {
        let (equations, exprs) = (&self.shapes.equations, &self.shapes.equations.exprs);
        let is_fixed = |index| axes_of(exprs, [index]).is_empty();
        let is_near = |access: &Access, furthest: u64| {
            let moves = equations[access.field].kind != FieldKind::Table;
            (0..access.at.len()).all(|position| match self.shapes.shift(access, position) {
                Some(shift) => moves && shift.unsigned_abs() <= furthest,
                None => is_fixed(access.at[position]),
            })
        };
        let can_move = |id| match exprs[id] {
            Expr::Read(ref access) => is_near(access, FURTHEST),
            Expr::Index(index) => {
                let is_linear =
                    !terms(exprs, [index]).iter().any(|term| matches!(term, Term::Op(..) | Term::Table(_)));
                is_fixed(index) || is_linear && exprs[index].constant.unsigned_abs() < 1 << 32
            }
            _ => true,
        };
        write.context.swept.is_empty()
            && write.axes().iter().all(|&axis| equations[axis].kind == AxisKind::Grid)
            && is_near(&write.target, 0)
            && exprs.reachable([write.body]).into_iter().all(can_move)
    }

    fn shift_of(&self, read: &Access) -> Shift {
        let mut shift = Shift::default();
        for (position, along) in self.shapes.equations[read.field].axes.iter().enumerate() {
            shift[along.axis.0] = self.shapes.shift(read, position).unwrap_or(0);
        }
        shift
    }

    /// The field's axis that follows the counter of `axis`, if one does.
    fn following(&self, access: &Access, axis: AxisId) -> Option<FieldAxis> {
        let axes = self.shapes.equations[access.field].axes.iter().enumerate();
        axes.filter(|&(position, _)| self.shapes.shift(access, position).is_some())
            .map(|(_, along)| *along)
            .find(|it| it.axis == axis)
    }

    /// Whether the whole statement is periodic along `axis`, so that its transpose is too.
    fn wraps(&mut self, write: &Write, seed: &Seed, axis: AxisId) -> bool {
        let is_whole = self.shapes.bounds(&write.context, axis) == (self.shapes.whole(axis), true);
        let exprs = &self.shapes.equations.exprs;
        let roots = exprs.reachable([write.body].into_iter().chain(seed.scale));
        let repeats = |along: FieldAxis| is_periodic(self.shapes.rules_of(&along));
        let is_alike = |id| match exprs[id] {
            Expr::Read(ref read) => self.following(read, axis).is_none_or(repeats),
            Expr::Index(index) => !axes_of(exprs, [index]).contains(&axis),
            _ => true,
        };
        is_whole && self.following(&seed.entry, axis).is_some_and(repeats) && roots.into_iter().all(is_alike)
    }

    /// The seed where the statement ran, and zero everywhere else.
    fn masked_seed(&mut self, write: &Write, seed: &Seed, wrapped: &[AxisId]) -> ExprId {
        let mut value = self.seed_value(seed);
        for axis in write.axes().into_iter().filter(|axis| !wrapped.contains(axis)) {
            let (bounds, is_exact) = self.shapes.bounds(&write.context, axis);
            let along =
                self.following(&seed.entry, axis).filter(|along| !is_periodic(self.shapes.rules_of(along)));
            let ends_by_itself =
                seed.scale.is_none() && along.is_some_and(|along| self.shapes.extent(&along) == bounds);
            let exprs = self.exprs();
            let known = IndexRange { start: exprs.integer(bounds.start), end: exprs.integer(bounds.end) };
            let unknown =
                write.context.ranges.iter().filter(|(own, _)| *own == axis && !is_exact).map(|it| it.1);
            for range in unknown.chain((!ends_by_itself).then_some(known)) {
                let counter = exprs.counter(axis);
                let inside = exprs.is_within(counter, range.start, range.end);
                value = exprs.only_if(inside, value);
            }
        }
        value
    }

    /// The parts of the level of `read` that the statement reaches with these `shifts`, axis by axis.
    fn pieces(
        &mut self,
        write: &Write,
        read: &Access,
        shifts: &[Shift],
        wrapped: &[AxisId],
    ) -> Vec<Vec<Piece>> {
        let axes = self.shapes.equations[read.field].axes.clone();
        let bounds: Vec<_> =
            axes.iter().map(|along| self.shapes.bounds(&write.context, along.axis).0).collect();
        let mut along_each: Vec<Vec<_>> = Vec::new();
        for (along, bounds) in axes.iter().zip(&bounds) {
            let (len, stored) = (self.shapes.whole(along.axis).end, self.shapes.extent(along));
            let own = || shifts.iter().map(|shift| shift[along.axis.0]);
            let reach = match wrapped.contains(&along.axis) {
                true => 0..len,
                false => bounds.start + own().min().unwrap_or(0)..bounds.end + own().max().unwrap_or(0),
            };
            let ghosts =
                (reach.start..reach.end.min(0)).chain(len.max(reach.start)..reach.end).filter_map(|index| {
                    let (entry, negated) =
                        fold(along, len, index).filter(|(entry, _)| stored.contains(entry))?;
                    Some(Piece::Ghost { index, entry, negated })
                });
            // The sum is zero in the rest, which costs less to compute than to clear if there is little of it.
            let is_most = 2 * (reach.end - reach.start) > stored.end - stored.start;
            let inside = if is_most { stored.clone() } else { intersection(&reach, &stored) };
            along_each.push([Piece::Inside(inside)].into_iter().chain(ghosts).collect());
        }
        let mut all = IndexSet::<_, FxBuildHasher>::default();
        for shift in shifts {
            let reached = along_each.iter().zip(&axes).zip(&bounds).map(|((pieces, along), bounds)| {
                let is_reached = |piece: &&Piece| match piece {
                    Piece::Inside(range) => !range.is_empty() && !bounds.is_empty(),
                    Piece::Ghost { index, .. } => bounds.contains(&(index - shift[along.axis.0])),
                };
                pieces.iter().filter(is_reached).cloned().collect()
            });
            all.extend(combinations(&reached.collect::<Vec<_>>()));
        }
        Vec::from_iter(all)
    }

    /// At most how many pieces one read has.
    fn piece_count(&self, read: &Access, wrapped: &[AxisId]) -> u64 {
        let (axes, shift) = (&self.shapes.equations[read.field].axes, self.shift_of(read));
        let folds = |along: &&FieldAxis| along.rules.iter().flatten().any(|&rule| rule != Rule::Zero);
        let folding = axes.iter().filter(folds).filter(|along| !wrapped.contains(&along.axis));
        folding.map(|along| 1 + shift[along.axis.0].unsigned_abs()).product()
    }

    fn deposit_piece(&mut self, write: &Write, read: &Access, sum: ExprId, pieces: &[Piece]) {
        let (mut target, mut sign) = (self.shapes.plain(read), 1.0);
        let (mut ranges, mut fixed) = (Vec::new(), Vec::new());
        for (position, piece) in pieces.iter().enumerate() {
            let axis = self.shapes.equations[read.field].axes[position].axis;
            match *piece {
                Piece::Inside(ref range) => ranges.push((axis, range.clone())),
                Piece::Ghost { index, entry, negated } => {
                    fixed.push((free(axis), self.exprs().integer(index)));
                    target.at[position] = self.exprs().integer(entry);
                    sign *= if negated { -1.0 } else { 1.0 };
                }
            }
        }
        let mut value = self.exprs().with(sum, &fixed);
        if !fixed.is_empty() {
            value = self.without_outside_seeds(value);
        }
        let (value, context) =
            (self.exprs().scaled(sign, value), self.shapes.within(&write.context.unbounded(None), ranges));
        self.deposit(&context, &target, value);
    }

    /// `value` less the terms that read a seed at a fixed index where it is zero.
    fn without_outside_seeds(&mut self, value: ExprId) -> ExprId {
        let (equations, exprs) = (&self.shapes.equations, &self.shapes.equations.exprs);
        let is_outside = |read: &Access| {
            let is_seed = read.field.0 >= self.flow.fields() && !self.tape.fields.contains(&read.field);
            is_seed
                && equations[read.field].axes.iter().zip(&read.at).any(|(along, &index)| {
                    exprs[index].as_constant().is_some_and(|at| !self.shapes.whole(along.axis).contains(&at))
                        && !is_periodic(self.shapes.rules_of(along))
                })
        };
        let outside: Vec<_> = reads(exprs, value).into_iter().filter(is_outside).collect();
        self.exprs().rewrite(value, |exprs, node| match node {
            Expr::Read(read) if outside.contains(&read) => exprs.constant(0.0),
            node => exprs.pruned(node),
        })
    }
}
