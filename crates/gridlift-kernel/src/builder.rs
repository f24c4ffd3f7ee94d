//! Builds a kernel's body, computing each distinct value once.

use rustc_hash::FxHashMap;

use crate::{Address, Binary, Compare, Kernel, Loop, Op, Stream, Type, Unary, Value};

/// A kernel under construction.
#[derive(Debug)]
pub struct Builder {
    kernel: Kernel,
    known: FxHashMap<(Op, Type), Value>,
    streams: FxHashMap<Stream, usize>,
}

impl Builder {
    /// An empty body inside `loops`.
    pub fn new(loops: Vec<Loop>) -> Self {
        let kernel = Kernel { loops, ..Kernel::default() };
        Self { kernel, known: FxHashMap::default(), streams: FxHashMap::default() }
    }

    /// The kernel.
    pub fn finish(self) -> Kernel {
        self.kernel
    }

    /// The type of `value`.
    pub fn type_of(&self, value: Value) -> Type {
        self.kernel.types[value.index()]
    }

    /// The address `offset` elements from `stream`.
    pub fn address(&mut self, stream: Stream, offset: i64) -> Address {
        let stream = *self.streams.entry(stream).or_insert_with_key(|stream| {
            self.kernel.streams.push(stream.clone());
            self.kernel.streams.len() - 1
        });
        Address { stream, offset }
    }

    /// Appends `op`, unless its value is known. A load after a store to the same address is the
    /// stored value; the caller must not load it through any other address.
    pub fn push(&mut self, op: Op, ty: Type) -> Value {
        if let Some(&value) = self.known.get(&(op, ty)) {
            return value;
        }
        let value = Value(self.kernel.ops.len() as u32);
        self.kernel.ops.push(op);
        self.kernel.types.push(ty);
        match op {
            Op::Store(address, stored) => self.known.insert((Op::Load(address), ty), stored),
            _ if op.is_effect() => None,
            _ => self.known.insert((op, ty), value),
        };
        value
    }

    /// The float of type `ty` nearest to `value`.
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.push(Op::Const(ty.bits_of(value)), ty)
    }

    /// An integer.
    pub fn integer(&mut self, value: i64) -> Value {
        self.push(Op::Const(value as u64), Type::I64)
    }

    /// `op(a)`.
    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.push(Op::Unary(op, a), self.type_of(a))
    }

    /// `a op b`.
    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        debug_assert_eq!(self.type_of(a), self.type_of(b));
        self.push(Op::Binary(op, a, b), self.type_of(a))
    }

    /// `a * b + c`, rounded once.
    pub fn mul_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.push(Op::MulAdd { a, b, c, negate_product: false, negate_addend: false }, self.type_of(a))
    }

    /// `then` if `a compare b`, else `otherwise`.
    pub fn select(
        &mut self,
        (a, compare, b): (Value, Compare, Value),
        then: Value,
        otherwise: Value,
    ) -> Value {
        self.push(Op::Select { compare, a, b, then, otherwise }, self.type_of(then))
    }

    /// `value` as a `ty`.
    pub fn convert(&mut self, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty { value } else { self.push(Op::Convert(value), ty) }
    }
}
