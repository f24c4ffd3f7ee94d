//! Turns accesses into flat addresses.
//!
//! An index that stays within a field and its halo is plain strides. Any other has its boundary
//! rules applied and is then clamped, so that no program and no data can take a kernel out of bounds.

use std::ops::Range;

use gridlift_kernel::{Address, Binary, Buffer, Compare, Op, Stream, Type, Value};
use gridlift_lang::ir::{Access, IndexId, IndexOp, Rule, Term};
use smallvec::SmallVec;

use super::values::Body;
use super::{Frame, Routine};
use crate::cluster::{Assignment, Write, whole};

/// `Σ strides[i] * counter[i] + constant + dynamic`.
struct Flat {
    strides: SmallVec<i64, 4>,
    constant: i64,
    dynamic: Option<Value>,
}

impl Body<'_> {
    pub(super) fn load(&mut self, access: &Access, frame: &mut Frame<'_>) -> Value {
        let (address, element, sign) = self.address(access, false, frame);
        if self.is_prologue {
            frame.binding(access).in_prologue = true;
        }
        let value =
            self.builder.push(Op::Load(address), if element.is_float() { element } else { Type::I64 });
        let Some(sign) = sign.filter(|_| element.is_float()) else { return value };
        let (zero, nothing, negated) =
            (self.builder.integer(0), self.builder.float(element, 0.0), self.builder.neg(value));
        let signed = self.builder.select((sign, Compare::Less, zero), negated, value);
        self.builder.select((sign, Compare::Equal, zero), nothing, signed)
    }

    pub(super) fn target(&mut self, access: &Access, frame: &mut Frame<'_>) -> (Address, Type) {
        let (address, element, _) = self.address(access, true, frame);
        (address, element)
    }

    /// The current entry's weight, in a loop over the entries around points.
    pub(super) fn weight(&mut self, ty: Type) -> Option<Value> {
        self.points.map(|points| self.column(points.weights, ty, ty))
    }

    fn column(&mut self, argument: usize, element: Type, ty: Type) -> Value {
        let stream = Stream { buffer: Buffer { argument, element }, strides: [1].into(), dynamic: None };
        let address = self.builder.address(stream, 0);
        self.builder.push(Op::Load(address), ty)
    }

    /// The address, the type of what is there and, if rules were applied, the sign that they give it.
    fn address(
        &mut self,
        access: &Access,
        writes: bool,
        frame: &mut Frame<'_>,
    ) -> (Address, Type, Option<Value>) {
        let symbols = frame.symbols;
        let storage = &symbols.storage[access.field.0];
        let (argument, element, strides) = frame.buffer(access);
        let loops = if self.points.is_some() { 1 } else { self.dims.len() };
        let mut flat = Flat { strides: smallvec::from_elem(0, loops), constant: 0, dynamic: None };
        let mut sign = None;
        for (position, (&index, stride)) in access.at.iter().zip(strides).enumerate() {
            let (extent, stride) = (&storage.extents[position], stride as i64);
            // An index that is written has been checked, so it needs no rule. Reading it in the way that
            // it is written gives one entry one address, by which later statements find its new value.
            let is_written = writes
                || self.statements.iter().any(|Assignment { target, write, .. }| {
                    *write == Write::Set && target.field == access.field && target.at[position] == index
                });
            let overshoot = symbols.overshoot(access, position, self.dims);
            if overshoot.is_some_and(|sides| !is_written || sides == [0; 2]) {
                self.add_index(&mut flat, index, stride, frame);
            } else {
                let along = symbols.equations[access.field].axes[position];
                let mut index = self.integer(index, frame);
                if !is_written && (along.rules != [None; 2] || along.window.is_some()) {
                    let mut folding =
                        Folding { index, sign: sign.unwrap_or_else(|| self.builder.integer(1)) };
                    self.fold(
                        &mut folding,
                        symbols.folding_rules(access.field, position),
                        extent,
                        along.staggered,
                    );
                    (index, sign) = (folding.index, Some(folding.sign));
                }
                let index = self.with_constant(Binary::Min, index, extent.end - 1);
                let index = self.with_constant(Binary::Max, index, extent.start);
                self.add_dynamic(&mut flat, index, stride);
            }
            let first =
                if storage.rolling { symbols.locale.corner(self.dims[position].var) } else { extent.start };
            flat.constant = flat.constant.wrapping_sub(first * stride);
        }
        let stream =
            Stream { buffer: Buffer { argument, element }, strides: flat.strides, dynamic: flat.dynamic };
        (self.builder.address(stream, flat.constant), element, sign)
    }

    fn add_index(&mut self, flat: &mut Flat, index: IndexId, stride: i64, frame: &mut Frame<'_>) {
        let index = &frame.symbols.exprs()[index];
        flat.constant = flat.constant.wrapping_add(index.constant.wrapping_mul(stride));
        for (term, factor) in &index.terms {
            let factor = factor.wrapping_mul(stride);
            match self
                .dims
                .iter()
                .position(|dim| *term == Term::Var(dim.var))
                .filter(|_| self.points.is_none())
            {
                Some(depth) => {
                    let corner = frame.symbols.locale.corner(self.dims[depth].var);
                    flat.strides[depth] = flat.strides[depth].wrapping_add(factor);
                    flat.constant = flat.constant.wrapping_add(corner.wrapping_mul(factor));
                }
                None => {
                    let term = self.term(term, frame);
                    self.add_dynamic(flat, term, factor);
                }
            }
        }
    }

    fn add_dynamic(&mut self, flat: &mut Flat, value: Value, factor: i64) {
        let scaled = if factor == 1 { value } else { self.with_constant(Binary::Mul, value, factor) };
        flat.dynamic = Some(flat.dynamic.map_or(scaled, |sum| self.builder.binary(Binary::Add, sum, scaled)));
    }

    fn with_constant(&mut self, op: Binary, value: Value, constant: i64) -> Value {
        let constant = self.builder.integer(constant);
        self.builder.binary(op, value, constant)
    }

    /// An index as a value.
    pub(super) fn integer(&mut self, index: IndexId, frame: &mut Frame<'_>) -> Value {
        let index = &frame.symbols.exprs()[index];
        let mut flat = Flat { strides: SmallVec::new(), constant: 0, dynamic: None };
        for (term, factor) in &index.terms {
            let term = self.term(term, frame);
            self.add_dynamic(&mut flat, term, *factor);
        }
        match flat.dynamic {
            Some(sum) if index.constant == 0 => sum,
            Some(sum) => self.with_constant(Binary::Add, sum, index.constant),
            None => self.builder.integer(index.constant),
        }
    }

    fn term(&mut self, term: &Term, frame: &mut Frame<'_>) -> Value {
        match *term {
            Term::Var(var) => {
                let depth =
                    self.dims.iter().position(|dim| dim.var == var).expect("every counter has a loop");
                let counter = match self.points {
                    Some(points) => self.column(points.columns[depth], Type::I32, Type::I64),
                    None => self.builder.push(Op::Counter(depth), Type::I64),
                };
                match frame.symbols.locale.corner(var) {
                    0 => counter,
                    corner => self.with_constant(Binary::Add, counter, corner),
                }
            }
            Term::Len(axis) => self.builder.integer(frame.symbols.lengths[axis.0]),
            Term::Step => self.builder.push(Op::Argument(Routine::STEP), Type::I64),
            Term::Scalar(field) => {
                let scalar = self.load(&whole(field), frame);
                self.builder.convert(scalar, Type::I64)
            }
            Term::Table(ref access) => self.load(access, frame),
            Term::Op(op, a, b) => {
                let [a, b] = [a, b].map(|operand| self.integer(operand, frame));
                match op {
                    IndexOp::Mul => self.builder.binary(Binary::Mul, a, b),
                    IndexOp::Div => self.builder.binary(Binary::Div, a, b),
                    IndexOp::Rem => self.remainder(a, b),
                    IndexOp::Min => self.builder.binary(Binary::Min, a, b),
                    IndexOp::Max => self.builder.binary(Binary::Max, a, b),
                }
            }
        }
    }

    fn remainder(&mut self, a: Value, b: Value) -> Value {
        // The bounds of `a % n` are trusted, so this must be exact for every `a`: it is, as it wraps.
        let quotient = self.builder.binary(Binary::Div, a, b);
        let whole = self.builder.binary(Binary::Mul, quotient, b);
        self.builder.binary(Binary::Sub, a, whole)
    }

    /// Applies the rules of both sides until the index is in `extent` or its sign is zero.
    fn fold(&mut self, at: &mut Folding, rules: [Option<Rule>; 2], extent: &Range<i64>, staggered: bool) {
        let mirrors = rules.map(|rule| matches!(rule, Some(Rule::Even | Rule::Odd)));
        let [first, last] = [extent.start, extent.end - 1].map(|bound| self.builder.integer(bound));
        let is_outside =
            |side: usize, index: Value| [(index, Compare::Less, first), (last, Compare::Less, index)][side];
        if mirrors == [true; 2] {
            // Four reflections change nothing, so a far index can first come near.
            for (side, (anchor, period)) in
                [(-1, -4 * (extent.end - 1)), (extent.end, 4 * (extent.end - 1))].into_iter().enumerate()
            {
                let (distance, period) =
                    (self.with_constant(Binary::Sub, at.index, anchor), self.builder.integer(period));
                let near = self.remainder(distance, period);
                let near = self.with_constant(Binary::Add, near, anchor);
                at.index = self.builder.select(is_outside(side, at.index), near, at.index);
            }
        }
        for side in (0..2).cycle().take(2 + 2 * mirrors.into_iter().filter(|&mirrors| mirrors).count()) {
            let outside = is_outside(side, at.index);
            let (index, sign) = match rules[side] {
                Some(Rule::Edge) => ([first, last][side], at.sign),
                Some(Rule::Periodic) => {
                    let len = self.builder.integer(extent.end);
                    (self.remainder(at.index, len), at.sign)
                }
                Some(rule @ (Rule::Even | Rule::Odd)) => {
                    let twice_the_mirror =
                        self.builder.integer([0, 2 * (extent.end - 1)][side] - i64::from(staggered));
                    let sign = if rule == Rule::Odd {
                        self.with_constant(Binary::Mul, at.sign, -1)
                    } else {
                        at.sign
                    };
                    (self.builder.binary(Binary::Sub, twice_the_mirror, at.index), sign)
                }
                Some(Rule::Zero) | None => ([first, last][side], self.builder.integer(0)),
            };
            at.index = self.builder.select(outside, index, at.index);
            if sign != at.sign {
                at.sign = self.builder.select(outside, sign, at.sign);
            }
        }
    }
}

/// An index on its way into the grid, and the sign, -1, 0 or 1, that the rules so far give the entry.
struct Folding {
    index: Value,
    sign: Value,
}
