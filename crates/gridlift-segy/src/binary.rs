//! The fields of a SEG-Y file's binary header.

use crate::bytes::{Block, Field, at};

/// The text header and the binary header.
pub(crate) type FileHeader = Block<3600>;

pub(crate) const TRACES_PER_ENSEMBLE: Field<i16> = at(3213);
pub(crate) const INTERVAL: Field<u16> = at(3217);
pub(crate) const SAMPLES: Field<u16> = at(3221);
pub(crate) const FORMAT: Field<i16> = at(3225);
pub(crate) const SORTING: Field<i16> = at(3229);
/// 1 for metres, 2 for feet.
pub(crate) const MEASUREMENT_SYSTEM: Field<i16> = at(3255);
pub(crate) const MAJOR_REVISION: Field<u8> = at(3501);
pub(crate) const MINOR_REVISION: Field<u8> = at(3502);
pub(crate) const FIXED_LENGTH: Field<i16> = at(3503);
/// -1 if they go on until one says that it is the last.
pub(crate) const EXTENDED_TEXTS: Field<i16> = at(3505);

/// The fields that revision 2 added. In older files these bytes hold anything.
pub(crate) mod rev2 {
    use super::{Field, at};

    pub(crate) const TRACES_PER_ENSEMBLE: Field<u32> = at(3261);
    pub(crate) const SAMPLES: Field<u32> = at(3269);
    pub(crate) const INTERVAL: Field<f64> = at(3273);
    pub(crate) const BYTE_ORDER: Field<u32> = at(3297);
    pub(crate) const BYTE_ORDER_MARK: u32 = 0x0102_0304;
    pub(crate) const EXTRA_TRACE_HEADERS: Field<u32> = at(3507);
    /// Revision 2.1 gave half of that field to something else.
    pub(crate) const EXTRA_TRACE_HEADERS_2_1: Field<u16> = at(3507);
    pub(crate) const TRACES: Field<u64> = at(3513);
    pub(crate) const FIRST_TRACE: Field<u64> = at(3521);
    /// -1 if their number is not known.
    pub(crate) const TRAILERS: Field<i32> = at(3529);
}
