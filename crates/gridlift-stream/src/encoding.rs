//! Turns numbers into the bytes that a store keeps, and back.

use gridlift_kernel::Type;
use gridlift_runtime::Element;
use half::f16;

/// The type that a store keeps its numbers in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    /// IEEE half precision: 11 significant bits, and no number above 65504.
    F16,
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
}

impl Stored {
    /// All of them, from the narrowest.
    pub const ALL: [Self; 3] = [Self::F16, Self::F32, Self::F64];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        ["f16", "f32", "f64"][self as usize]
    }

    pub(crate) fn bytes(self) -> usize {
        2 << self as usize
    }

    pub(crate) fn of(precision: Type) -> Self {
        if precision == Type::F32 { Self::F32 } else { Self::F64 }
    }
}

/// The precision of a run.
pub(crate) trait Number: Element + bytemuck::Pod + Into<f64> + num_traits::NumCast {
    fn nearest(value: f64) -> Self {
        num_traits::cast(value).expect("floats round, to infinity at worst")
    }
}

impl Number for f32 {}
impl Number for f64 {}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Float(Stored),
    /// NumPy's `longdouble`.
    Long,
    Integer {
        bytes: usize,
        is_signed: bool,
    },
}

/// How each number is written.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Encoding {
    kind: Kind,
    /// Whether its byte order is not this machine's.
    is_swapped: bool,
    /// A power of two that numbers are rounded to multiples of.
    quantum: Option<f64>,
}

/// NumPy's marks for this machine's byte order, and for the other.
const ORDERS: [char; 2] = if cfg!(target_endian = "little") { ['<', '>'] } else { ['>', '<'] };

/// A file does not say which `longdouble` it holds, so like NumPy this assumes the machine's own.
fn long_double(bits: u128) -> f64 {
    let (top, significand) = match cfg!(target_arch = "x86_64") {
        true => ((bits >> 64) as u16, bits as u64),
        false => ((bits >> 112) as u16, 1 << 63 | (bits >> 49) as u64),
    };
    let magnitude = match i32::from(top & 0x7fff) {
        0x7fff if significand << 1 != 0 => f64::NAN,
        exponent => significand as f64 / 2f64.powi(63) * 2f64.powi(exponent - 16383),
    };
    if top >> 15 == 1 { -magnitude } else { magnitude }
}

impl Encoding {
    /// Floats, each moved by at most `bound` so that its low bits are zero.
    pub(crate) fn new(stored: Stored, bound: Option<f64>) -> Self {
        const EXPONENT: u64 = 0x7ff << 52;
        let quantum = bound.map(|bound| 2.0 * f64::from_bits(bound.to_bits() & EXPONENT));
        Self { kind: Kind::Float(stored), is_swapped: false, quantum }
    }

    /// The encoding of a NumPy type such as `<f4`, if it is a real number.
    pub(crate) fn parse(descriptor: &str) -> Option<Self> {
        let (letter, bytes) = descriptor.trim_start_matches(['<', '>', '|', '=']).split_at_checked(1)?;
        let kind = match (letter, bytes.parse().ok()?) {
            ("f", 16) => Kind::Long,
            ("f", bytes) => Kind::Float(Stored::ALL.into_iter().find(|stored| stored.bytes() == bytes)?),
            ("i" | "u" | "b", bytes @ (1 | 2 | 4 | 8)) => Kind::Integer { bytes, is_signed: letter == "i" },
            _ => return None,
        };
        Some(Self { kind, is_swapped: descriptor.starts_with(ORDERS[1]), quantum: None })
    }

    /// The NumPy type, for an encoding of floats.
    pub(crate) fn descriptor(self) -> String {
        format!("{}f{}", ORDERS[usize::from(self.is_swapped)], self.bytes())
    }

    pub(crate) fn bytes(self) -> usize {
        match self.kind {
            Kind::Float(stored) => stored.bytes(),
            Kind::Long => 16,
            Kind::Integer { bytes, .. } => bytes,
        }
    }

    /// The type, unless it is one that can only be read.
    pub(crate) fn stored(self) -> Option<Stored> {
        if let Kind::Float(stored) = self.kind { Some(stored) } else { None }
    }

    /// Fills `values` from as many encoded numbers.
    pub(crate) fn decode<T: Number>(self, bytes: &mut [u8], values: &mut [T]) {
        fn each<const N: usize, T: Number>(bytes: &[u8], values: &mut [T], read: impl Fn([u8; N]) -> f64) {
            values.iter_mut().zip(bytes.as_chunks().0).for_each(|(to, &from)| *to = T::nearest(read(from)));
        }
        macro_rules! integers {
            ($ty:ty) => {
                each(bytes, values, |number| <$ty>::from_ne_bytes(number) as f64)
            };
        }
        self.swap(bytes);
        match self.kind {
            kind if kind == Kind::Float(Stored::of(T::TYPE)) => {
                bytemuck::cast_slice_mut(values).copy_from_slice(bytes);
            }
            Kind::Float(Stored::F16) => each(bytes, values, |number| f16::from_ne_bytes(number).into()),
            Kind::Float(Stored::F32) => each(bytes, values, |number| f32::from_ne_bytes(number).into()),
            Kind::Float(Stored::F64) => each(bytes, values, f64::from_ne_bytes),
            Kind::Long => each(bytes, values, |number| long_double(u128::from_ne_bytes(number))),
            Kind::Integer { bytes: 1, is_signed: true } => integers!(i8),
            Kind::Integer { bytes: 2, is_signed: true } => integers!(i16),
            Kind::Integer { bytes: 4, is_signed: true } => integers!(i32),
            Kind::Integer { is_signed: true, .. } => integers!(i64),
            Kind::Integer { bytes: 1, .. } => integers!(u8),
            Kind::Integer { bytes: 2, .. } => integers!(u16),
            Kind::Integer { bytes: 4, .. } => integers!(u32),
            Kind::Integer { .. } => integers!(u64),
        }
    }

    /// Fills `bytes` with `values` as `stored`. It fails with a finite value that the type would
    /// make infinite.
    pub(crate) fn encode<T: Number>(self, stored: Stored, values: &[T], bytes: &mut [u8]) -> Result<(), f64> {
        match stored {
            _ if stored == Stored::of(T::TYPE) && self.quantum.is_none() => {
                bytes.copy_from_slice(bytemuck::cast_slice(values));
            }
            Stored::F16 => self.narrow(values, bytes, f16::from_f64, f16::to_ne_bytes)?,
            Stored::F32 => self.narrow(values, bytes, f32::nearest, f32::to_ne_bytes)?,
            Stored::F64 => self.narrow(values, bytes, f64::nearest, f64::to_ne_bytes)?,
        }
        self.swap(bytes);
        Ok(())
    }

    fn narrow<T: Number, To: Copy + Into<f64>, const N: usize>(
        self,
        values: &[T],
        bytes: &mut [u8],
        nearest: impl Fn(f64) -> To,
        to_bytes: impl Fn(To) -> [u8; N],
    ) -> Result<(), f64> {
        for (to, &value) in bytes.as_chunks_mut().0.iter_mut().zip(values) {
            let value = self.quantized(value).into();
            let narrow = nearest(value);
            if narrow.into().is_infinite() && value.is_finite() {
                return Err(value);
            }
            *to = to_bytes(narrow);
        }
        Ok(())
    }

    /// Scaling by a power of two is exact, so the only error is that of the rounding to a whole number.
    fn quantized<T: Number>(self, value: T) -> T {
        let Some(quantum) = self.quantum else { return value };
        // Adding zero drops the sign of a zero, which would be noise to the compressor.
        let rounded = T::nearest((value.into() / quantum).round() * quantum + 0.0);
        if rounded.into().is_finite() { rounded } else { value }
    }

    fn swap(self, bytes: &mut [u8]) {
        if self.is_swapped {
            bytes.chunks_exact_mut(self.bytes()).for_each(<[u8]>::reverse);
        }
    }
}
