//! Turns expressions into kernel operations. Here the arithmetic is frozen, multiply-adds included.

use gridlift_kernel::{self as kernel, Builder, Compare, Kernel, Op, Type, Value};
use gridlift_lang::ir::{Binary, Expr, ExprId, Exprs, Reduction, Unary};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Frame, Points, Routine};
use crate::cluster::{Assignment, Cluster, Dim, Symbols, Write};
use crate::rewrite::use_counts;

/// Whole powers up to this are multiplied out.
const LARGEST_MULTIPLIED_POWER: f64 = 16.0;

/// One kernel under construction.
pub(super) struct Body<'a> {
    pub builder: Builder,
    pub dims: &'a [Dim],
    pub statements: &'a [Assignment],
    pub points: Option<&'a Points>,
    pub is_prologue: bool,
    precision: Type,
    /// Nodes that are `false` here come from the prologue.
    varying: FxHashMap<ExprId, bool>,
    uses: FxHashMap<ExprId, usize>,
    heights: FxHashMap<ExprId, usize>,
    values: FxHashMap<ExprId, Value>,
    /// The slot that a prologue has put each value in.
    slots: FxHashMap<(ExprId, Type), usize>,
}

impl<'a> Body<'a> {
    pub(super) fn prologue() -> Self {
        Self {
            builder: Builder::new(Vec::new()),
            dims: &[],
            statements: &[],
            points: None,
            is_prologue: true,
            precision: Type::F64,
            varying: FxHashMap::default(),
            uses: FxHashMap::default(),
            heights: FxHashMap::default(),
            values: FxHashMap::default(),
            slots: FxHashMap::default(),
        }
    }

    pub(super) fn new(
        builder: Builder,
        symbols: &Symbols,
        nest: &'a Cluster,
        points: Option<&'a Points>,
    ) -> Self {
        let exprs = symbols.exprs();
        let mut heights = FxHashMap::default();
        for id in exprs.reachable(nest.values()) {
            heights.insert(
                id,
                exprs[id].operands().iter().map(|operand| heights[operand] + 1).max().unwrap_or(0),
            );
        }
        let mut body =
            Self { builder, dims: &nest.dims, points, is_prologue: false, heights, ..Self::prologue() };
        (body.statements, body.precision) = (&nest.statements, nest.precision);
        if !nest.dims.is_empty() {
            body.varying = symbols.varying(nest);
            body.uses = use_counts(exprs, &nest.values().collect::<Vec<_>>());
        }
        body
    }

    /// A prologue's kernel, if it has anything to do.
    pub(super) fn finish(self) -> Option<Kernel> {
        (!self.slots.is_empty()).then(|| self.builder.finish())
    }

    pub(super) fn statements(
        mut self,
        nest: &Cluster,
        frame: &mut Frame<'_>,
        prologue: &mut Body<'_>,
    ) -> Kernel {
        for statement in &nest.statements {
            // An earlier statement may have changed what a node reads.
            self.values.clear();
            let mut value = self.value(statement.value, frame, Some(prologue));
            if let Some(weight) = self.weight(self.precision) {
                value = self.builder.convert(value, self.precision);
                value = self.builder.binary(kernel::Binary::Mul, weight, value);
            }
            let (address, element) = self.target(&statement.target, frame);
            let ty = if matches!(statement.write, Write::Reduce(_)) { self.precision } else { element };
            let value = self.builder.convert(value, ty);
            let op = match statement.write {
                Write::Set => Op::Store(address, value),
                Write::Scatter => Op::AddTo(address, value),
                Write::Reduce(Reduction::Sum) => Op::Reduce(kernel::Reduction::Sum, address, value),
                Write::Reduce(Reduction::Minimum) => Op::Reduce(kernel::Reduction::Minimum, address, value),
                Write::Reduce(Reduction::Maximum) => Op::Reduce(kernel::Reduction::Maximum, address, value),
            };
            self.builder.push(op, element);
        }
        self.builder.finish()
    }

    /// Emits `root`, each node just before its first use and the taller operand first, which keeps
    /// few values alive at once.
    fn value(&mut self, root: ExprId, frame: &mut Frame<'_>, mut prologue: Option<&mut Body<'_>>) -> Value {
        let exprs = frame.symbols.exprs();
        let mut pending = vec![root];
        while let Some(&id) = pending.last() {
            if self.values.contains_key(&id) {
                pending.pop();
            } else if let Some(prologue) = prologue.as_deref_mut().filter(|_| self.is_argument(exprs, id)) {
                let slot = prologue.publish(id, self.precision, frame);
                let argument = self.builder.push(Op::Argument(slot), self.precision);
                self.values.insert(id, argument);
            } else {
                let mut missing = self.inputs(exprs, id);
                missing.retain(|input| !self.values.contains_key(input));
                if missing.is_empty() {
                    let value = self.node(id, frame);
                    self.values.insert(id, value);
                }
                missing.reverse();
                missing.sort_by_key(|input| self.heights.get(input));
                pending.extend(missing);
            }
        }
        self.values[&root]
    }

    fn is_argument(&self, exprs: &Exprs, id: ExprId) -> bool {
        self.varying.get(&id) == Some(&false) && exprs.as_constant(id).is_none()
    }

    /// Computes `id` in the prologue, and gives the slot that holds it as a `ty`.
    fn publish(&mut self, id: ExprId, ty: Type, frame: &mut Frame<'_>) -> usize {
        if !self.slots.contains_key(&(id, ty)) {
            let (value, slot) = (self.value(id, frame, None), frame.new_slot());
            let value = self.builder.convert(value, ty);
            self.builder.push(Op::SetArgument(slot, value), ty);
            self.slots.insert((id, ty), slot);
        }
        self.slots[&(id, ty)]
    }

    /// The factors of `id`, if it is a product that only one sum uses.
    fn factors(&self, exprs: &Exprs, id: ExprId) -> Option<[ExprId; 2]> {
        match exprs[id] {
            Expr::Binary(Binary::Mul, a, b) if self.uses.get(&id) == Some(&1) && self.varying[&id] => {
                Some([a, b])
            }
            _ => None,
        }
    }

    /// The comparison that `id` makes, if the loops make it.
    fn comparison(&self, exprs: &Exprs, id: ExprId) -> Option<(ExprId, Compare, ExprId)> {
        let Expr::Binary(op, a, b) = exprs[id] else { return None };
        let compare = match op {
            Binary::Less => Compare::Less,
            Binary::LessEqual => Compare::LessEqual,
            Binary::Equal => Compare::Equal,
            Binary::NotEqual => Compare::NotEqual,
            _ => return None,
        };
        (!self.is_argument(exprs, id)).then_some((a, compare, b))
    }

    /// The nodes that the operation for `id` takes, looking through those that merge into it.
    fn inputs(&self, exprs: &Exprs, id: ExprId) -> SmallVec<ExprId, 4> {
        match exprs[id] {
            Expr::Binary(Binary::Add | Binary::Sub, c, product)
                if let Some([a, b]) = self.factors(exprs, product) =>
            {
                [c, a, b].into()
            }
            Expr::Binary(Binary::Add | Binary::Sub, product, c)
                if let Some([a, b]) = self.factors(exprs, product) =>
            {
                [c, a, b].into()
            }
            Expr::Select(test, then, otherwise) if let Some((a, _, b)) = self.comparison(exprs, test) => {
                [a, b, then, otherwise].into()
            }
            ref node => node.operands().into_iter().collect(),
        }
    }

    fn node(&mut self, id: ExprId, frame: &mut Frame<'_>) -> Value {
        let exprs = frame.symbols.exprs();
        let ty = if matches!(exprs[id], Expr::Binary(Binary::Accumulate, ..)) {
            Type::F64
        } else {
            self.precision
        };
        let inputs = self.inputs(exprs, id);
        let inputs: SmallVec<Value, 4> =
            inputs.iter().map(|input| self.builder.convert(self.values[input], ty)).collect();
        let builder = &mut self.builder;
        match (&exprs[id], &inputs[..]) {
            (Expr::Const(number), []) => builder.float(ty, number.get()),
            (Expr::Dt, []) => builder.push(Op::Argument(Routine::DT), Type::F64),
            (Expr::Spacing(axis), []) => builder.push(Op::Argument(Routine::spacing(*axis)), Type::F64),
            (Expr::Origin(axis), []) => builder.push(Op::Argument(Routine::origin(*axis)), Type::F64),
            (Expr::Index(index), []) => {
                let index = self.integer(*index, frame);
                self.builder.convert(index, ty)
            }
            (Expr::Read(access), []) => self.load(access, frame),
            (&Expr::Unary(op, _), &[a]) => unary(builder, op, a),
            (&Expr::Binary(op, _, right), &[c, a, b]) => {
                let (subtracts, product_is_right) = (op == Binary::Sub, self.factors(exprs, right).is_some());
                let (negate_product, negate_addend) =
                    (subtracts && product_is_right, subtracts && !product_is_right);
                self.builder.push(Op::MulAdd { a, b, c, negate_product, negate_addend }, ty)
            }
            (&Expr::Binary(op, _, right), &[a, b]) => match self.comparison(exprs, id) {
                Some((_, compare, _)) => {
                    let [one, zero] = [1.0, 0.0].map(|number| self.builder.float(ty, number));
                    self.builder.select((a, compare, b), one, zero)
                }
                None => binary(&mut self.builder, op, a, b, exprs.as_constant(right)),
            },
            (&Expr::Select(test, ..), &[a, b, then, otherwise]) => {
                let (_, compare, _) = self.comparison(exprs, test).expect("it merged");
                self.builder.select((a, compare, b), then, otherwise)
            }
            (Expr::Select(..), &[test, then, otherwise]) => {
                let zero = builder.float(ty, 0.0);
                builder.select((test, Compare::NotEqual, zero), then, otherwise)
            }
            (node, _) => unreachable!("lowering leaves no {node:?}"),
        }
    }
}

fn unary(builder: &mut Builder, op: Unary, a: Value) -> Value {
    match op {
        Unary::Neg => builder.neg(a),
        Unary::Abs => builder.abs(a),
        Unary::Sqrt => builder.unary(kernel::Unary::Sqrt, a),
        Unary::Floor => builder.unary(kernel::Unary::Floor, a),
        Unary::Sign => builder.sign(a),
        Unary::Exp => builder.exp(a),
        Unary::Log => builder.log(a),
        Unary::Sin => builder.sin(a),
        Unary::Cos => builder.cos(a),
        Unary::Tan => builder.tan(a),
        Unary::Tanh => builder.tanh(a),
    }
}

fn binary(builder: &mut Builder, op: Binary, a: Value, b: Value, constant_b: Option<f64>) -> Value {
    match op {
        Binary::Add | Binary::Accumulate => builder.binary(kernel::Binary::Add, a, b),
        Binary::Sub => builder.binary(kernel::Binary::Sub, a, b),
        Binary::Mul => builder.binary(kernel::Binary::Mul, a, b),
        Binary::Div => builder.binary(kernel::Binary::Div, a, b),
        Binary::Rem => builder.rem(a, b),
        Binary::Pow => match constant_b {
            Some(power) if power.fract() == 0.0 && power.abs() <= LARGEST_MULTIPLIED_POWER => {
                whole_power(builder, a, power as i32)
            }
            Some(power) if power.fract().abs() == 0.5 && power.abs() <= LARGEST_MULTIPLIED_POWER => {
                half_power(builder, a, power)
            }
            _ => builder.pow(a, b),
        },
        Binary::Atan2 => builder.atan2(a, b),
        Binary::Min => builder.min(a, b),
        Binary::Max => builder.max(a, b),
        Binary::Less | Binary::LessEqual | Binary::Equal | Binary::NotEqual => {
            unreachable!("comparisons select")
        }
    }
}

/// A power that is half an odd number.
fn half_power(builder: &mut Builder, base: Value, power: f64) -> Value {
    // The root of -0 would keep its sign.
    let zero = builder.float(builder.type_of(base), 0.0);
    let base = builder.binary(kernel::Binary::Add, base, zero);
    let (whole, root) =
        (whole_power(builder, base, power.abs() as i32), builder.unary(kernel::Unary::Sqrt, base));
    let product = builder.binary(kernel::Binary::Mul, whole, root);
    whole_power(builder, product, power.signum() as i32)
}

fn whole_power(builder: &mut Builder, base: Value, power: i32) -> Value {
    match power {
        ..0 => {
            let (one, divisor) = (whole_power(builder, base, 0), whole_power(builder, base, -power));
            builder.binary(kernel::Binary::Div, one, divisor)
        }
        0 => builder.float(builder.type_of(base), 1.0),
        1 => base,
        _ => {
            let (a, b) =
                (whole_power(builder, base, power / 2), whole_power(builder, base, power - power / 2));
            builder.binary(kernel::Binary::Mul, a, b)
        }
    }
}
