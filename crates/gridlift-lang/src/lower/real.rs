//! Evaluates a form as a number.

use smallvec::SmallVec;

use super::Lowering;
use super::place::Place;
use crate::diagnostic::{Result, Span};
use crate::expand::{Average, AxisSet, Difference, Form, FormId};
use crate::ir::{AxisId, Binary, Expr, ExprId, FieldId, Reduction, Term, Var};

impl Lowering<'_> {
    pub(super) fn real(&mut self, form: FormId, place: &Place) -> Result<ExprId> {
        self.spend(self.forms[form].span)?;
        if let Some(value) = self.forms[form].facts.constant {
            return Ok(self.exprs.constant(value));
        }
        let key = (form, place.clone());
        if let Some(&known) = self.reals.get(&key) {
            return Ok(known);
        }
        let value = self.evaluate(form, place)?;
        self.reals.insert(key, value);
        Ok(value)
    }

    fn evaluate(&mut self, form: FormId, place: &Place) -> Result<ExprId> {
        let node = match self.forms[form].form.clone() {
            Form::Absent | Form::Integer(_) | Form::Real(_) => unreachable!("numbers are constant"),
            Form::Dt => Expr::Dt,
            Form::Counter(_) | Form::Len(_) => Expr::Index(self.index(form, place)?),
            Form::Spacing(axis) => Expr::Spacing(axis),
            Form::Coord(axis) => return Ok(self.coordinate(axis, place)),
            Form::Field(field) => {
                let span = self.forms[form].span;
                self.check_site(field, self.forms[form].facts.sites.off(place.half), place, span)?;
                Expr::Read(self.read(field, place, span))
            }
            Form::Unary(op, a) => Expr::Unary(op, self.real(a, place)?),
            Form::Binary(op, a, b) => Expr::Binary(op, self.real(a, place)?, self.real(b, place)?),
            Form::Select(c, a, b) => {
                Expr::Select(self.real(c, place)?, self.real(a, place)?, self.real(b, place)?)
            }
            Form::Bracket(inner, picks) => {
                let place = self.picked(inner, &picks, place)?;
                return self.real(inner, &place);
            }
            Form::Derivative(inner, difference) => return self.derivative(inner, &difference, place),
            Form::Mean(average, inner) => return self.mean(average, inner, place),
            Form::Reduce(op, axes, inner) => return self.reduce(op, axes, inner, place),
        };
        Ok(self.exprs.add(node))
    }

    fn check_site(&self, field: FieldId, off: AxisSet, place: &Place, span: Span) -> Result<()> {
        let Some(axis) = off.iter().next() else { return Ok(()) };
        let (name, x) = (&self.field(field).name, &self.forms.equations[axis].name);
        let mut sites = ["on the nodes", "between the nodes"];
        sites.rotate_left(usize::from(!place.half.contains(axis)));
        Err(self.blame(field, span, format!("sits {} along `{x}`, but is read {}", sites[0], sites[1])).help(format!(
            "average it with `mean({name})`, differentiate it with `{name}.d{x}`, or pick an entry with `{name}[{x}]`"
        )))
    }

    fn coordinate(&mut self, axis: AxisId, place: &Place) -> ExprId {
        let exprs = &mut self.exprs;
        let [origin, mut cells, spacing] =
            [Expr::Origin(axis), Expr::Index(place.at[axis.0]), Expr::Spacing(axis)]
                .map(|node| exprs.add(node));
        if place.half.contains(axis) {
            let half = exprs.constant(0.5);
            cells = exprs.binary(Binary::Add, cells, half);
        }
        let distance = exprs.binary(Binary::Mul, cells, spacing);
        exprs.binary(Binary::Add, origin, distance)
    }

    fn total(&mut self, terms: Vec<ExprId>) -> ExprId {
        let sum = terms.into_iter().reduce(|sum, term| self.exprs.binary(Binary::Add, sum, term));
        sum.unwrap_or_else(|| self.exprs.constant(0.0))
    }

    fn derivative(&mut self, inner: FormId, difference: &Difference, place: &Place) -> Result<ExprId> {
        let axis = difference.axis;
        let off = self.forms[inner].facts.sites.off(place.half).contains(axis);
        let taps = difference.when_off.as_ref().filter(|_| off).unwrap_or(&difference.taps);
        let mut terms = Vec::new();
        for (distance, weight) in
            (taps.first..).step_by(2).zip(&*taps.weights).filter(|(_, w)| w.get() != 0.0)
        {
            let there = self.shifted(place, axis, distance);
            let (weight, value) = (self.exprs.constant(weight.get()), self.real(inner, &there)?);
            terms.push(self.exprs.binary(Binary::Mul, weight, value));
        }
        let sum = self.total(terms);
        let (spacing, degree) =
            (self.exprs.add(Expr::Spacing(axis)), self.exprs.constant(difference.degree as f64));
        let scale = self.exprs.binary(Binary::Pow, spacing, degree);
        Ok(self.exprs.binary(Binary::Div, sum, scale))
    }

    fn mean(&mut self, average: Average, inner: FormId, place: &Place) -> Result<ExprId> {
        let mut corners = vec![place.clone()];
        for axis in self.forms[inner].facts.sites.off(place.half).iter() {
            corners = corners
                .iter()
                .flat_map(|corner| [-1, 1].map(|side| self.shifted(corner, axis, side)))
                .collect();
        }
        let values = corners.iter().map(|corner| self.real(inner, corner)).collect::<Result<Vec<_>>>()?;
        let count = values.len() as f64;
        if average == Average::Arithmetic || values.len() == 1 {
            let (sum, share) = (self.total(values), self.exprs.constant(1.0 / count));
            return Ok(self.exprs.binary(Binary::Mul, sum, share));
        }
        let [zero, one, count] = [0.0, 1.0, count].map(|value| self.exprs.constant(value));
        let inverses = values.iter().map(|&value| self.exprs.binary(Binary::Div, one, value)).collect();
        let sum = self.total(inverses);
        let mean = self.exprs.binary(Binary::Div, count, sum);
        Ok(values.into_iter().rev().fold(mean, |mean, value| self.exprs.add(Expr::Select(value, mean, zero))))
    }

    fn reduce(
        &mut self,
        op: Reduction,
        named: Option<AxisSet>,
        inner: FormId,
        place: &Place,
    ) -> Result<ExprId> {
        let facts = self.forms[inner].facts;
        let mut inside = Place { depth: place.depth + 1, ..place.clone() };
        // The operand is evaluated where its fields sit, except along axes that the result keeps.
        let chosen = named.map_or(AxisSet::ALL, |named| named | (AxisSet::ALL - place.anchored));
        inside.half = place.half.replaced(chosen, facts.sites.staggered);
        inside.anchored = AxisSet::ALL;
        let mut vars = SmallVec::<Var, 4>::new();
        for axis in (named.unwrap_or(facts.axes) - self.swept).iter() {
            vars.push(Var { axis, depth: inside.depth });
            inside.at[axis.0] = self.exprs.term(Term::Var(Var { axis, depth: inside.depth }));
        }
        if let (None, Some(sparse)) = (named, facts.points) {
            vars.push(Var { axis: self.field(sparse).axes[0].axis, depth: inside.depth });
            inside.points_depth = inside.depth;
        }
        if vars.is_empty() {
            return self.real(inner, &Place { depth: place.depth, ..inside });
        }
        let operand = self.real(inner, &inside)?;
        Ok(self.exprs.add(Expr::Reduce(op, vars, operand)))
    }
}
