//! Reads a derivative's options, and chooses its points and weights.

use std::rc::Rc;

use super::options::{Options, choose};
use super::weights::weights;
use super::{Counter, Expander, Form, FormId, Scope, Value};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::ir::{AxisId, Binary, Real};
use crate::limits;
use crate::syntax::{Argument, NodeId};

/// Weights on points that are one cell apart.
#[derive(Clone, Debug, Hash)]
pub struct Taps {
    /// The lowest point, in half cells from where the derivative is evaluated.
    pub first: i64,
    pub weights: Rc<[Real]>,
}

/// A finite difference along one axis.
#[derive(Clone, Debug, Hash)]
pub struct Difference {
    pub axis: AxisId,
    /// 1 for `dx`, 2 for `dx2`.
    pub degree: usize,
    pub taps: Taps,
    /// What a plain `dx` takes instead when its operand is off along the axis.
    pub when_off: Option<Taps>,
}

impl Difference {
    /// Whether it can read its operand half a cell from where it is evaluated.
    pub fn can_cross(&self) -> bool {
        self.when_off.is_some() || self.taps.first % 2 != 0
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Left,
    Center,
    Right,
}

impl<'a> Expander<'a> {
    /// The difference that these options ask for, along each grid axis.
    pub(super) fn differences(
        &mut self,
        degree: usize,
        owner: &str,
        options: &'a [Argument],
        scope: Scope,
    ) -> Result<Vec<Rc<Difference>>> {
        let known = ["order", "side", "weights", "half"];
        let options = self.options(options, owner, if degree == 1 { &known } else { &known[..3] })?;
        options.exclude("weights", &["order", "side"])?;
        let (taps, when_off) = match options.get("weights") {
            Some(list) => (self.given_taps(list, options.get("half").is_some(), scope)?, None),
            None => self.exact_taps(degree, &options, scope)?,
        };
        let along =
            |axis| Rc::new(Difference { axis, degree, taps: taps.clone(), when_off: when_off.clone() });
        Ok((0..self.equations.rank()).map(AxisId).map(along).collect())
    }

    fn side(&self, options: &Options) -> Result<Option<Side>> {
        let sides = [("left", Side::Left), ("right", Side::Right), ("center", Side::Center)];
        options.get("side").map(|node| choose(self.word(node, "a side")?, "a side", &sides)).transpose()
    }

    fn exact_taps(&mut self, degree: usize, options: &Options, scope: Scope) -> Result<(Taps, Option<Taps>)> {
        let side = self.side(options)?.unwrap_or(Side::Center);
        let order = match options.get("order") {
            Some(node) => {
                let order = self.whole(node, "`order`", 1..=limits::ORDER, scope)?;
                if side == Side::Center && order % 2 == 1 {
                    let message = format!("a centred derivative has an even order, not {order}");
                    return Err(Diagnostic::new(self.tree[node].span, message)
                        .help(format!("use {}, or add `side = left` or `side = right`", order + 1)));
                }
                order
            }
            None => self.space_order()?,
        };
        if side != Side::Center {
            options.exclude("side", &["half"])?;
        }
        let one_sided = order + degree as i64;
        Ok(match side {
            Side::Left => (self.exact(degree, 2 * (1 - one_sided), one_sided), None),
            Side::Right => (self.exact(degree, 0, one_sided), None),
            Side::Center if options.get("half").is_some() => (self.centred(degree, order), None),
            Side::Center => {
                (self.centred(degree, order + 1), (degree == 1).then(|| self.centred(degree, order)))
            }
        })
    }

    fn exact(&mut self, degree: usize, first: i64, count: i64) -> Taps {
        let compute = || Taps { first, weights: weights(degree, first, count).map(Real::new).collect() };
        self.exact.entry((degree, first, count)).or_insert_with(compute).clone()
    }

    fn centred(&mut self, degree: usize, count: i64) -> Taps {
        self.exact(degree, 1 - count, count)
    }

    fn given_taps(&mut self, list: NodeId, half: bool, scope: Scope) -> Result<Taps> {
        let items = self.items(list)?;
        let error = |message: String| Err(Diagnostic::new(self.tree[list].span, message));
        if items.is_empty() || items.len() > limits::DEPTH {
            return error(format!("a derivative has 1 to {} weights, not {}", limits::DEPTH, items.len()));
        }
        if half && items.len() % 2 == 1 {
            return error(format!("`half` needs an even number of weights, not {}", items.len()));
        }
        let weights = items.iter().map(|&item| self.constant(item, "a weight", scope).map(Real::new));
        Ok(Taps { first: 1 - items.len() as i64, weights: weights.collect::<Result<_>>()? })
    }

    pub(super) fn first_time_derivative(
        &mut self,
        of: &Value,
        options: &'a [Argument],
        span: Span,
    ) -> Result<Value> {
        let side = self.side(&self.options(options, "dt", &["side"])?)?.unwrap_or(Side::Right);
        let (ahead, behind) = (i64::from(side != Side::Left), i64::from(side != Side::Right));
        Ok(of.map(|e| {
            let [later, earlier] = [ahead, -behind].map(|steps| self.later(e, steps, span));
            let [steps, dt] = [Form::Integer(ahead + behind), Form::Dt].map(|form| self.form(form, span));
            let (change, time) =
                (self.binary(Binary::Sub, later, earlier, span), self.binary(Binary::Mul, steps, dt, span));
            self.binary(Binary::Div, change, time, span)
        }))
    }

    pub(super) fn second_time_derivative(&mut self, e: FormId, span: Span) -> FormId {
        let [later, earlier] = [1, -1].map(|steps| self.later(e, steps, span));
        let [two, dt] = [Form::Integer(2), Form::Dt].map(|form| self.form(form, span));
        let twice = self.binary(Binary::Mul, two, e, span);
        let change = self.binary(Binary::Sub, later, twice, span);
        let (change, time) =
            (self.binary(Binary::Add, change, earlier, span), self.binary(Binary::Pow, dt, two, span));
        self.binary(Binary::Div, change, time, span)
    }

    /// `e[t + steps]`.
    fn later(&mut self, e: FormId, steps: i64, span: Span) -> FormId {
        let [t, steps] =
            [Form::Counter(Counter::Step), Form::Integer(steps)].map(|form| self.form(form, span));
        let level = self.binary(Binary::Add, t, steps, span);
        self.form(Form::Bracket(e, Rc::new([(Counter::Step, level)])), span)
    }
}
