//! How values lie in registers, and how they get to and from memory.
//!
//! Floats are always in 128-bit vectors, so four lanes of f64 take two. Integers take a register for
//! each lane. A value that is the same in every lane takes one register either way.

use cranelift_codegen::ir::{self, Endianness, InstBuilder, MemFlagsData, types};
use gridlift_kernel::{Address, Stream, Type, Value};
use smallvec::SmallVec;

use super::Emitter;

pub(super) type Lanes = SmallVec<ir::Value, 4>;

pub(super) fn scalar_type(ty: Type) -> ir::Type {
    match ty {
        Type::F32 => types::F32,
        Type::F64 => types::F64,
        Type::I32 => types::I32,
        Type::I64 => types::I64,
    }
}

pub(super) fn vector_type(ty: Type) -> ir::Type {
    if ty == Type::F32 { types::F32X4 } else { types::F64X2 }
}

/// How many lanes one register holds.
fn per_register(ty: Type) -> usize {
    if ty.is_float() { 16 / ty.bytes() } else { 1 }
}

pub(super) fn flags() -> MemFlagsData {
    MemFlagsData::new().with_notrap()
}

impl Emitter<'_> {
    pub(super) fn type_of(&self, value: Value) -> Type {
        self.kernel.types[value.index()]
    }

    /// How many registers a value of type `ty` takes in the code being emitted.
    pub(super) fn registers(&self, ty: Type) -> usize {
        self.lanes.div_ceil(per_register(ty))
    }

    pub(super) fn register(&self, value: Value, position: usize) -> ir::Value {
        let lanes = &self.values[value.index()];
        lanes[position % lanes.len()]
    }

    /// One lane of `value`, as a scalar.
    pub(super) fn lane(&mut self, value: Value, lane: usize) -> ir::Value {
        let ty = self.type_of(value);
        let register = self.register(value, lane / per_register(ty));
        if ty.is_float() {
            self.builder.ins().extractlane(register, (lane % per_register(ty)) as u8)
        } else {
            register
        }
    }

    /// A value of type `ty` from a scalar for each lane.
    pub(super) fn pack(&mut self, ty: Type, mut scalar: impl FnMut(&mut Self, usize) -> ir::Value) -> Lanes {
        let mut packed = Lanes::new();
        for lane in 0..self.lanes {
            let scalar = scalar(self, lane);
            match (lane % per_register(ty), packed.last_mut()) {
                (0, _) | (_, None) => packed.push(self.spread(ty, scalar)),
                (at, Some(vector)) => *vector = self.builder.ins().insertlane(*vector, scalar, at as u8),
            }
        }
        packed
    }

    /// A register with `scalar` in every lane.
    pub(super) fn spread(&mut self, ty: Type, scalar: ir::Value) -> ir::Value {
        if ty.is_float() { self.builder.ins().splat(vector_type(ty), scalar) } else { scalar }
    }

    pub(super) fn reinterpret(&mut self, ty: ir::Type, value: ir::Value) -> ir::Value {
        self.builder.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    /// The address of `stream`, moved by the open loops and by `dynamic` elements.
    pub(super) fn position(&mut self, stream: &Stream, dynamic: Option<ir::Value>) -> ir::Value {
        let bytes = stream.buffer.element.bytes() as i64;
        let ins = self.builder.ins();
        let mut address =
            ins.load(types::I64, MemFlagsData::trusted(), self.arguments, 8 * stream.buffer.argument as i32);
        let strided = self.counters.clone().into_iter().zip(stream.strides.iter().copied());
        for (count, stride) in strided.chain(dynamic.map(|dynamic| (dynamic, 1))) {
            address = self.advance(address, count, stride.wrapping_mul(bytes));
        }
        address
    }

    fn advance(&mut self, address: ir::Value, count: ir::Value, bytes: i64) -> ir::Value {
        let distance = match bytes {
            0 => return address,
            4 | 8 => self.builder.ins().ishl_imm_s(count, i64::from(bytes.ilog2())),
            _ => self.builder.ins().imul_imm_s(count, bytes),
        };
        self.builder.ins().iadd(address, distance)
    }

    /// Whether the lanes of an access along a row are anywhere but side by side.
    pub(super) fn is_gather(&self, address: Address) -> bool {
        let stream = &self.kernel.streams[address.stream];
        let moves = stream.dynamic.is_some_and(|dynamic| self.levels[dynamic] == self.kernel.loops.len());
        moves || stream.strides.last() != Some(&1)
    }

    /// The place of one lane of `address`, as a register and a displacement.
    pub(super) fn place(&mut self, address: Address, lane: usize) -> (ir::Value, i32) {
        let stream = &self.kernel.streams[address.stream];
        let (bytes, rank) = (stream.buffer.element.bytes() as i64, self.kernel.loops.len());
        let mut offset = address.offset;
        let base = if self.counters.len() == rank && rank > 0 {
            let stride = stream.strides[rank - 1];
            offset = offset.wrapping_add(stride.wrapping_mul(lane as i64));
            let base =
                self.advance(self.rows[&address.stream], self.counters[rank - 1], stride.wrapping_mul(bytes));
            match stream.dynamic.filter(|&dynamic| self.levels[dynamic] == rank) {
                Some(dynamic) => self.advance(base, self.register(dynamic, lane), bytes),
                None => base,
            }
        } else {
            self.position(stream, stream.dynamic.map(|dynamic| self.register(dynamic, 0)))
        };
        match i32::try_from(offset.wrapping_mul(bytes)) {
            Ok(displacement) => (base, displacement),
            Err(_) => (self.builder.ins().iadd_imm_s(base, offset.wrapping_mul(bytes)), 0),
        }
    }

    fn is_packed(&self, address: Address, ty: Type) -> bool {
        self.lanes > 1 && ty.is_float() && !self.is_gather(address)
    }

    pub(super) fn load(&mut self, address: Address) -> Lanes {
        let ty = self.kernel.streams[address.stream].buffer.element;
        if self.is_packed(address, ty) {
            let registers = self.registers(ty);
            let load = |register| {
                let (base, displacement) = self.place(address, register * per_register(ty));
                self.builder.ins().load(vector_type(ty), flags(), base, displacement)
            };
            return (0..registers).map(load).collect();
        }
        self.pack(ty, |this, lane| {
            let (base, displacement) = this.place(address, lane);
            match ty {
                Type::I32 => this.builder.ins().sload32(flags(), base, displacement),
                _ => this.builder.ins().load(scalar_type(ty), flags(), base, displacement),
            }
        })
    }

    pub(super) fn store(&mut self, address: Address, value: Value, adds: bool) -> Lanes {
        let ty = self.type_of(value);
        let packed = self.is_packed(address, ty) && !adds;
        for lane in (0..self.lanes).step_by(if packed { per_register(ty) } else { 1 }) {
            let mut stored =
                if packed { self.register(value, lane / per_register(ty)) } else { self.lane(value, lane) };
            let (base, displacement) = self.place(address, lane);
            if adds {
                let old = self.builder.ins().load(scalar_type(ty), flags(), base, displacement);
                stored = self.builder.ins().fadd(old, stored);
            }
            self.builder.ins().store(flags(), stored, base, displacement);
        }
        SmallVec::new()
    }
}
