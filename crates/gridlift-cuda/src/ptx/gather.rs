//! Adds a scatter's contributions to their targets: a thread for each target, in a fixed order.

use gridlift_kernel::{Binary, Type};

use super::flat::{THREADS, blocks};
use super::writer::{Class, Place, Register, Writer};
use super::{Function, Word};
use crate::Error;

/// The arguments of [`gather`].
pub(crate) struct Gather {
    /// The array that is added to.
    pub array: u64,
    /// The 8-byte cells that hold the contributions.
    pub cells: u64,
    /// How many targets there are.
    pub count: u64,
    /// The position of each, in 64 bits.
    pub targets: u64,
    /// Where each one's part of `order` starts, and where the last ends, in 32 bits.
    pub starts: u64,
    /// The numbers of the cells, in 32 bits.
    pub order: u64,
}

impl Gather {
    pub(crate) fn slots(&self) -> [u64; 6] {
        [self.array, self.cells, self.count, self.targets, self.starts, self.order]
    }

    pub(crate) fn grid(&self) -> Result<[u32; 3], Error> {
        blocks(self.count as i64)
    }
}

/// The function for arrays of `element`.
pub(crate) fn gather(element: Type) -> Function {
    let [array, cells, count, targets, starts, order] = std::array::from_fn(Word::Slot);
    let load = |w: &mut Writer, table: Word, index: Register, ty: Type, stride: usize| {
        let address = w.entry(table, index, stride);
        w.load("global.nc", ty, 1, Place(address, 0))[0]
    };
    let mut writer = Writer::default();
    let w = &mut writer;
    let (own, count) = (w.thread(THREADS), w.word(count, Class::Wide));
    let is_inside = w.test("setp.lt.s64", &[&own, &count]);
    w.require(is_inside);

    let part = [own, w.plus(own, 1)].map(|index| load(w, starts, index, Type::I32, 4));
    let target = load(w, targets, own, Type::I64, 8);
    let place = Place(w.entry(array, target, element.bytes()), 0);
    let total = w.load("global", element, 1, place)[0];
    w.count(part, 1, true, |w, index| {
        let cell = load(w, order, index, Type::I32, 4);
        let contribution = load(w, cells, cell, element, 8);
        let sum = w.binary(Binary::Add, element, total, contribution);
        w.assign(total, sum);
    });
    w.store("global", place, &[total]);
    writer.finish([THREADS, 1, 1], 0)
}
