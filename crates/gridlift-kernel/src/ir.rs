//! The kernel IR: one straight-line body inside a nest of loops over a box.
//!
//! The innermost loop is the one that back ends turn into lanes. Every operation rounds as IEEE 754
//! says and no back end may merge or reorder them, so results do not depend on how a box is cut.

use smallvec::SmallVec;

/// The type of a value or of an array's entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Type {
    F32,
    F64,
    /// Only in memory: a load widens it to `I64`.
    I32,
    I64,
}

impl Type {
    /// Its size in memory.
    pub fn bytes(self) -> usize {
        match self {
            Self::F32 | Self::I32 => 4,
            Self::F64 | Self::I64 => 8,
        }
    }

    /// The bits of the float of this type that is nearest to `value`.
    pub fn bits_of(self, value: f64) -> u64 {
        if self == Self::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
    }

    /// Whether it is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// The result of the operation at this position in [`Kernel::ops`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

impl Value {
    /// Its position.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An operation on one float.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// The square root.
    Sqrt,
    /// The nearest whole number at or below.
    Floor,
    /// The nearest whole number, with ties to even.
    Round,
    /// Moves the bit pattern up, filling with zeros.
    ShiftLeft(u8),
    /// Moves the bit pattern down, filling with zeros.
    ShiftRight(u8),
}

/// An operation on two values of one type. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// On integers it rounds down, and a divisor of zero counts as one.
    Div,
    /// `if a < b { a } else { b }`, so `b` if either is NaN.
    Min,
    /// `if a > b { a } else { b }`, so `b` if either is NaN.
    Max,
    /// This and the next two work on the bit patterns of floats.
    And,
    Or,
    Xor,
}

/// A comparison. Only `NotEqual` holds for NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Compare {
    Less,
    LessEqual,
    Equal,
    NotEqual,
}

/// How a row's values are combined. All three pass NaN on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Reduction {
    /// Accumulates in f64.
    Sum,
    Minimum,
    Maximum,
}

impl Reduction {
    /// The bits of the result over no values, as a `ty`.
    pub fn identity(self, ty: Type) -> u64 {
        ty.bits_of(match self {
            Self::Sum => 0.0,
            Self::Minimum => f64::INFINITY,
            Self::Maximum => f64::NEG_INFINITY,
        })
    }
}

/// A place in memory, as a constant number of elements from a stream's position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    /// A position in [`Kernel::streams`].
    pub stream: usize,
    /// The distance from it.
    pub offset: i64,
}

/// One operation of a kernel's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Op {
    /// A constant, as its bit pattern.
    Const(u64),
    /// The counter of the loop at this depth.
    Counter(usize),
    /// The value in this 8-byte slot of the call's arguments.
    Argument(usize),
    Load(Address),
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    /// `±(a * b) ± c`, rounded once.
    MulAdd {
        a: Value,
        b: Value,
        c: Value,
        negate_product: bool,
        negate_addend: bool,
    },
    /// `then` if `a compare b`, else `otherwise`. Integers may choose between floats.
    Select {
        compare: Compare,
        a: Value,
        b: Value,
        then: Value,
        otherwise: Value,
    },
    /// The nearest value of the result's type. To an integer, it truncates and saturates.
    Convert(Value),
    Store(Address, Value),
    /// Adds to what is there, one lane after another, so that lanes may collide.
    AddTo(Address, Value),
    /// Combines the value along the innermost loop and stores the result, whose address is taken at
    /// the loop's first index. Rows are cut at multiples of [`Kernel::SEGMENT`], and only there.
    Reduce(Reduction, Address, Value),
    /// Writes a slot of the call's arguments, for the kernel that is called with them next.
    SetArgument(usize, Value),
}

impl Op {
    /// The values that it takes, apart from any in its address.
    pub fn operands(&self) -> SmallVec<Value, 4> {
        let mut found = SmallVec::new();
        self.map_operands(|value| {
            found.push(value);
            value
        });
        found
    }

    /// This operation on other values.
    pub fn map_operands(mut self, mut map: impl FnMut(Value) -> Value) -> Self {
        let operands: SmallVec<&mut Value, 4> = match &mut self {
            Self::Const(_) | Self::Counter(_) | Self::Argument(_) | Self::Load(_) => SmallVec::new(),
            Self::Unary(_, a) | Self::Convert(a) | Self::SetArgument(_, a) => [a].into(),
            Self::Store(_, a) | Self::AddTo(_, a) | Self::Reduce(_, _, a) => [a].into(),
            Self::Binary(_, a, b) => [a, b].into(),
            Self::MulAdd { a, b, c, .. } => [a, b, c].into(),
            Self::Select { a, b, then, otherwise, .. } => [a, b, then, otherwise].into(),
        };
        operands.into_iter().for_each(|operand| *operand = map(*operand));
        self
    }

    /// The memory that it touches.
    pub fn address(mut self) -> Option<Address> {
        self.address_mut().copied()
    }

    /// The memory that it touches, to be moved.
    pub fn address_mut(&mut self) -> Option<&mut Address> {
        match self {
            Self::Load(at) | Self::Store(at, _) | Self::AddTo(at, _) | Self::Reduce(_, at, _) => Some(at),
            _ => None,
        }
    }

    /// Whether it writes, rather than gives a value.
    pub fn is_effect(&self) -> bool {
        matches!(self, Self::Store(..) | Self::AddTo(..) | Self::Reduce(..) | Self::SetArgument(..))
    }
}

/// An array that a kernel touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Buffer {
    /// The slot of the call's arguments that holds the address of its entry zero.
    pub argument: usize,
    /// The type of its entries.
    pub element: Type,
}

/// A position in a buffer that moves with the loops: `Σ strides[i] * counter[i] + dynamic`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stream {
    /// The array.
    pub buffer: Buffer,
    /// The elements it moves for each pass of each loop.
    pub strides: SmallVec<i64, 4>,
    /// The part that is not linear in the counters.
    pub dynamic: Option<Value>,
}

/// How the passes of one loop depend on each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Loop {
    /// Not at all, apart from the order of [`Op::AddTo`]s.
    Independent,
    /// They run one by one, upward.
    Up,
    /// They run one by one, downward.
    Down,
}

/// A body and the loops around it. It holds no names, so equal kernels can share machine code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// The loops, outermost first. Each call gives their ranges.
    pub loops: Vec<Loop>,
    /// The positions that addresses count from.
    pub streams: Vec<Stream>,
    /// The body, in order.
    pub ops: Vec<Op>,
    /// The type of each operation's result, or of what it writes.
    pub types: Vec<Type>,
}

impl Kernel {
    /// The most values that one [`Op::Reduce`] combines.
    pub const SEGMENT: i64 = 8192;
}

/// A compiled kernel.
///
/// | The caller gives | and promises |
/// |---|---|
/// | `arguments`: the 8-byte slots | each [`Buffer`]'s slot addresses memory that holds every entry the box touches |
/// | | 256 bytes on either side of those entries can be read; what they hold does not matter |
/// | | no other thread touches what the box writes, or writes what it reads |
/// | `bounds`: the start and end of each loop | none of the ranges is empty |
/// | `tactic`: a number below [`TACTICS`] | nothing |
pub type Entry = unsafe extern "C" fn(arguments: *mut u64, bounds: *const [i64; 2], tactic: usize);

/// In how many ways a compiled kernel may walk a box. All give the same bits, and the first is a fair guess.
pub const TACTICS: usize = 4;
