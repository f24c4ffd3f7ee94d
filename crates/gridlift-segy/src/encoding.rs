//! The ways in which samples are stored.

use std::fmt;

use crate::bytes::ByteOrder;

/// How a file stores its samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleFormat {
    /// IBM System/360 floats of 4 bytes.
    Ibm,
    /// The obsolete 16-bit integer with a binary gain, in 4 bytes.
    FixedPointWithGain,
    /// IEEE floats of this many bytes.
    Ieee(usize),
    /// Two's complement integers of this many bytes.
    Signed(usize),
    /// Unsigned integers of this many bytes.
    Unsigned(usize),
}

impl SampleFormat {
    pub(crate) const CODE_OF_F32: i16 = 5;

    pub(crate) fn from_code(code: i16) -> Option<Self> {
        Some(match code {
            1 => Self::Ibm,
            2 => Self::Signed(4),
            3 => Self::Signed(2),
            4 => Self::FixedPointWithGain,
            5 => Self::Ieee(4),
            6 => Self::Ieee(8),
            7 => Self::Signed(3),
            8 => Self::Signed(1),
            9 => Self::Signed(8),
            10 => Self::Unsigned(4),
            11 => Self::Unsigned(2),
            12 => Self::Unsigned(8),
            15 => Self::Unsigned(3),
            16 => Self::Unsigned(1),
            _ => return None,
        })
    }

    /// The size of one sample.
    pub fn bytes(self) -> usize {
        match self {
            Self::Ibm | Self::FixedPointWithGain => 4,
            Self::Ieee(bytes) | Self::Signed(bytes) | Self::Unsigned(bytes) => bytes,
        }
    }

    /// Fills `values` from as many samples.
    pub(crate) fn decode(self, order: ByteOrder, bytes: &[u8], values: &mut [f64]) {
        match self.bytes() {
            1 => self.decode_each::<1>(order, bytes, values),
            2 => self.decode_each::<2>(order, bytes, values),
            3 => self.decode_each::<3>(order, bytes, values),
            4 => self.decode_each::<4>(order, bytes, values),
            _ => self.decode_each::<8>(order, bytes, values),
        }
    }

    fn decode_each<const N: usize>(self, order: ByteOrder, bytes: &[u8], values: &mut [f64]) {
        let spare = 64 - 8 * N;
        for (value, sample) in values.iter_mut().zip(bytes.as_chunks::<N>().0) {
            let mut wide = [0; 8];
            wide[8 - N..].copy_from_slice(sample);
            order.turn(&mut wide[8 - N..]);
            let bits = u64::from_be_bytes(wide);
            *value = match self {
                Self::Ibm => ibmfloat::F32::from_bits(bits as u32).into(),
                Self::FixedPointWithGain => {
                    let sign = if bits & 0x8000 == 0 { 1.0 } else { -1.0 };
                    sign * (bits & 0x7fff) as f64 * 0.5f64.powi((bits >> 16 & 0xff) as i32)
                }
                Self::Ieee(4) => f32::from_bits(bits as u32).into(),
                Self::Ieee(_) => f64::from_bits(bits),
                Self::Signed(_) => ((bits << spare) as i64 >> spare) as f64,
                Self::Unsigned(_) => bits as f64,
            };
        }
    }
}

impl fmt::Display for SampleFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self {
            Self::Ibm => "IBM floats",
            Self::FixedPointWithGain => "fixed point with gain",
            Self::Ieee(_) => "IEEE floats",
            Self::Signed(_) => "integers",
            Self::Unsigned(_) => "unsigned integers",
        };
        write!(f, "{}-bit {kind}", 8 * self.bytes())
    }
}
