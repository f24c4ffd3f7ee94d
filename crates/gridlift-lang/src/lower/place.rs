//! Places: where a form is being evaluated. Brackets, derivatives and reductions move the place.

use smallvec::SmallVec;

use super::{Lowering, Touch};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::expand::{AxisSet, Counter, FormId};
use crate::ir::{Access, AxisId, AxisKind, Expr, ExprId, FieldId, FieldKind, IndexId, Term, Time, Var};
use crate::limits;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// What each declared axis's name stands for.
    pub at: SmallVec<IndexId, 4>,
    /// What `t` stands for.
    pub step: IndexId,
    /// The axes along which the position is half a cell above the index.
    pub half: AxisSet,
    /// The axes along which something has chosen the position. Along others, a reduction may.
    pub anchored: AxisSet,
    /// How many reductions are around it.
    pub depth: u32,
    /// The depth of the one that binds the points of sparse functions.
    pub points_depth: u32,
}

impl Lowering<'_> {
    /// Where a statement starts: each counter is itself, on the nodes.
    pub(super) fn origin(&mut self) -> Place {
        let named = self.forms.equations.axes.iter().take_while(|axis| axis.kind != AxisKind::Points).count();
        Place {
            at: (0..named).map(|axis| self.counter(AxisId(axis))).collect(),
            step: self.exprs.term(Term::Step),
            half: AxisSet::default(),
            anchored: AxisSet::default(),
            depth: 0,
            points_depth: 0,
        }
    }

    pub(super) fn counter(&mut self, axis: AxisId) -> IndexId {
        self.exprs.term(Term::Var(Var::free(axis)))
    }

    /// `place` moved by `distance` half cells. Position `i + 1/2` has index `i`.
    pub(super) fn shifted(&mut self, place: &Place, axis: AxisId, distance: i64) -> Place {
        let (mut place, along) = (place.clone(), AxisSet::of(axis));
        let position = distance + i64::from(place.half.contains(axis));
        place.at[axis.0] = self.exprs.offset(place.at[axis.0], position.div_euclid(2));
        place.half = if position % 2 == 0 { place.half - along } else { place.half | along };
        place.anchored = place.anchored | along;
        place
    }

    /// Where `inner[picks]` evaluates `inner`.
    pub(super) fn picked(
        &mut self,
        inner: FormId,
        picks: &[(Counter, FormId)],
        place: &Place,
    ) -> Result<Place> {
        let mut moved = place.clone();
        for &(counter, index) in picks {
            let index = self.index(index, place)?;
            match counter {
                Counter::Step => moved.step = index,
                Counter::Axis(axis) => {
                    moved.at[axis.0] = index;
                    // A bracket directly on a field picks the stored entry, wherever that sits.
                    if let Some(field) = self.forms[inner].facts.entry_of {
                        moved.half = moved.half.replaced(AxisSet::of(axis), self.staggering(field));
                    }
                }
            }
        }
        Ok(moved)
    }

    pub(super) fn staggering(&self, field: FieldId) -> AxisSet {
        self.field(field).axes.iter().filter(|along| along.staggered).map(|along| along.axis).collect()
    }

    /// The entry of `field` at `place`.
    pub(super) fn entry(&mut self, id: FieldId, place: &Place) -> Access {
        let field = &self.forms.equations[id];
        let at = field.axes.iter().map(|along| match field.kind {
            FieldKind::Sparse(_) => {
                self.exprs.term(Term::Var(Var { axis: along.axis, depth: place.points_depth }))
            }
            _ => place.at[along.axis.0],
        });
        Access { field: id, at: at.collect(), level: (field.time != Time::Constant).then_some(place.step) }
    }

    /// The entry of `field` at `place`, noted as read by the current statement.
    pub(super) fn read(&mut self, field: FieldId, place: &Place, span: Span) -> Access {
        let access = self.entry(field, place);
        self.touches.push(Touch { access: access.clone(), span, writes: false });
        access
    }

    /// The counters in `indices` that no sweep has fixed, in the order in which they appear.
    pub(super) fn varying(&self, indices: impl IntoIterator<Item = IndexId>) -> Vec<Var> {
        let mut found = Vec::new();
        for index in indices {
            self.exprs.visit_terms(index, &mut |term| match term {
                Term::Var(var) if !self.swept.contains(var.axis) && !found.contains(var) => found.push(*var),
                _ => {}
            });
        }
        found
    }

    /// Refuses an expression that is too deep, or that varies along an axis other than the `free` ones.
    /// `but` says why it must not.
    pub(super) fn check_expression(
        &self,
        root: ExprId,
        free: &[AxisId],
        span: Span,
        but: &str,
    ) -> Result<()> {
        let mut depths = rustc_hash::FxHashMap::default();
        for id in self.exprs.reachable([root]) {
            let node = &self.exprs[id];
            depths.insert(id, 1 + node.operands().iter().map(|operand| depths[operand]).max().unwrap_or(0));
            let (vars, access) = match node {
                Expr::Read(access) => (self.varying(access.indices()), Some(access)),
                Expr::Index(index) => (self.varying([*index]), None),
                _ => continue,
            };
            if let Some(var) = vars.iter().find(|var| var.depth == 0 && !free.contains(&var.axis)) {
                let culprit =
                    self.touches.iter().find(|touch| !touch.writes && Some(&touch.access) == access);
                return Err(self.stray_axis(var.axis, culprit.map_or(span, |touch| touch.span), but));
            }
        }
        if depths[&root] > limits::DEPTH { Err(limits::too_deep(span)) } else { Ok(()) }
    }

    pub(super) fn stray_axis(&self, axis: AxisId, span: Span, but: &str) -> Diagnostic {
        let name = &self.forms.equations[axis].name;
        match self.forms.equations[axis].kind {
            AxisKind::Points => Diagnostic::new(span, format!("this has a value for each point, but {but}"))
                .help("reduce it, as in `sum(e)`, or put it on the grid with `inject`"),
            _ => Diagnostic::new(span, format!("this varies along `{name}`, but {but}"))
                .help(format!("fix the index, as in `e[{name} = 0]`, or reduce it, as in `sum(e, {name})`")),
        }
    }
}
