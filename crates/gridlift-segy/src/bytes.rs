//! Numbers at fixed places in headers, in any byte order.

use std::marker::PhantomData;

use num_traits::{FromBytes, ToBytes};

/// The order of the bytes in a file's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    /// The standard's own.
    Big,
    /// That of most computers.
    Little,
    /// Big-endian with each pair of bytes exchanged, which revision 2 allows.
    SwappedPairs,
}

impl ByteOrder {
    /// Turns one number to big-endian, or back.
    pub(crate) fn turn(self, number: &mut [u8]) {
        match self {
            Self::Big => {}
            Self::Little => number.reverse(),
            Self::SwappedPairs => number.chunks_mut(2).for_each(<[u8]>::reverse),
        }
    }
}

/// A number of type `T` in a header.
#[derive(Clone, Copy)]
pub(crate) struct Field<T> {
    offset: usize,
    kind: PhantomData<T>,
}

/// The field that starts at this byte, counting from 1.
pub(crate) const fn at<T>(byte: usize) -> Field<T> {
    Field { offset: byte - 1, kind: PhantomData }
}

/// A header's bytes, and their order.
#[derive(Clone)]
pub(crate) struct Block<const N: usize> {
    pub bytes: [u8; N],
    pub order: ByteOrder,
}

impl<const N: usize> Block<N> {
    pub(crate) fn zeros(order: ByteOrder) -> Self {
        Self { bytes: [0; N], order }
    }

    pub(crate) fn get<T: FromBytes<Bytes: Default + Sized>>(&self, field: Field<T>) -> T {
        let mut number = T::Bytes::default();
        number.as_mut().copy_from_slice(&self.bytes[field.offset..][..size_of::<T>()]);
        self.order.turn(number.as_mut());
        T::from_be_bytes(&number)
    }

    pub(crate) fn set<T: ToBytes>(&mut self, field: Field<T>, value: T) {
        let number = &mut self.bytes[field.offset..][..size_of::<T>()];
        number.copy_from_slice(value.to_be_bytes().as_ref());
        self.order.turn(number);
    }
}
