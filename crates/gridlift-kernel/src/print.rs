//! Prints a kernel, and counts its work.

use crate::{Address, Binary, Kernel, Op, Type, Value};

/// What one point of a kernel costs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// Entries read.
    pub loads: usize,
    /// Entries written.
    pub stores: usize,
    /// Multiplications of floats, alone or in a multiply-add.
    pub multiplies: usize,
    /// Divisions of floats.
    pub divisions: usize,
    /// All operations on floats; a multiply-add is one.
    pub operations: usize,
}

impl Kernel {
    /// What one point costs.
    pub fn cost(&self) -> Cost {
        let mut cost = Cost::default();
        for (op, ty) in self.ops.iter().zip(&self.types) {
            match op {
                Op::Const(_) | Op::Counter(_) | Op::Argument(_) => {}
                Op::Load(_) => cost.loads += 1,
                _ if op.is_effect() => cost.stores += 1,
                _ if ty.is_float() => {
                    cost.operations += 1;
                    cost.multiplies +=
                        usize::from(matches!(op, Op::MulAdd { .. } | Op::Binary(Binary::Mul, ..)));
                    cost.divisions += usize::from(matches!(op, Op::Binary(Binary::Div, ..)));
                }
                _ => {}
            }
        }
        cost
    }

    /// The body, with `buffer` naming the array in each argument slot. Loop `n` counts `in`.
    pub fn show(&self, buffer: &dyn Fn(usize) -> String) -> String {
        let value = |value: Value| match (self.ops[value.index()], self.types[value.index()]) {
            (Op::Const(bits), Type::F32) => format!("{:?}", f32::from_bits(bits as u32)),
            (Op::Const(bits), Type::F64) => format!("{:?}", f64::from_bits(bits)),
            (Op::Const(bits), _) => (bits as i64).to_string(),
            (Op::Counter(depth), _) => format!("i{depth}"),
            (Op::Argument(slot), _) => format!("arg{slot}"),
            _ => format!("v{}", value.0),
        };
        let place = |Address { stream, offset }: Address| {
            let stream = &self.streams[stream];
            let moving = stream.strides.iter().enumerate().filter(|&(_, &stride)| stride != 0);
            let terms =
                moving.map(
                    |(depth, &stride)| {
                        if stride == 1 { format!("i{depth}") } else { format!("i{depth}*{stride}") }
                    },
                );
            let mut terms: Vec<_> = terms.chain(stream.dynamic.map(value)).collect();
            terms.extend((offset != 0 || terms.is_empty()).then(|| offset.to_string()));
            format!("{}[{}]", buffer(stream.buffer.argument), terms.join(" + ").replace("+ -", "- "))
        };
        let line = |(position, (&op, ty)): (usize, (&Op, &Type))| {
            let operands = op.operands().into_iter().map(value).collect::<Vec<_>>().join(", ");
            let name = match op {
                Op::Const(_) | Op::Counter(_) | Op::Argument(_) => return String::new(),
                Op::Load(address) => return format!("v{position} = {}\n", place(address)),
                Op::Store(address, _) => return format!("{} = {operands}\n", place(address)),
                Op::AddTo(address, _) => return format!("{} += {operands}\n", place(address)),
                Op::Reduce(op, address, _) => {
                    return format!(
                        "{} = row {} {operands}\n",
                        place(address),
                        format!("{op:?}").to_lowercase()
                    );
                }
                Op::SetArgument(slot, _) => return format!("arg{slot} = {operands}\n"),
                Op::Unary(op, _) => format!("{op:?}"),
                Op::Binary(op, ..) => format!("{op:?}"),
                Op::MulAdd { negate_product, negate_addend, .. } => {
                    format!(
                        "{}mul_{}",
                        if negate_product { "neg_" } else { "" },
                        if negate_addend { "sub" } else { "add" }
                    )
                }
                Op::Select { compare, .. } => format!("select_{compare:?}"),
                Op::Convert(_) => format!("to_{ty:?}"),
            };
            format!("v{position} = {} {operands}\n", name.to_lowercase())
        };
        self.ops.iter().zip(&self.types).enumerate().map(line).collect()
    }
}
