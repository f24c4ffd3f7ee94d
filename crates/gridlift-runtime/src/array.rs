//! An n-dimensional array with a halo that its views do not show.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use gridlift_kernel::{Layout, Type};
use ndarray::{ArrayViewD, ArrayViewMutD, Axis, IxDyn, ShapeBuilder, StrideShape};

use crate::memory::Memory;
use crate::replica::{Replica, Residence};
use crate::{Ghosts, OutOfMemory};

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that an [`Array`] can hold.
pub trait Element: sealed::Sealed + Copy + Send + Sync + 'static {
    /// Its name in the kernel IR.
    const TYPE: Type;
}

macro_rules! elements {
    ($($rust:ty => $ty:ident),*) => {$(
        impl sealed::Sealed for $rust {}
        impl Element for $rust {
            const TYPE: Type = Type::$ty;
        }
    )*};
}
elements!(f32 => F32, f64 => F64, i32 => I32, i64 => I64);

/// Names an array's contents: equal stamps mean equal entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp(u64);

impl Stamp {
    fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Entries of one type, laid out for kernels.
#[derive(Debug)]
pub struct Array {
    layout: Layout,
    /// Comes before `memory`, so that a replica is dropped first.
    residence: Residence,
    memory: Memory,
    stamp: Stamp,
    /// The sides of the halo that may hold anything but zeros, as in [`Ghosts::sides`].
    ghost_sides: u64,
}

impl Array {
    /// An array of zeros, with `halo[i]` hidden entries on both sides of axis `i`.
    pub fn zeros(element: Type, shape: &[usize], halo: &[usize]) -> Result<Self, OutOfMemory> {
        let layout = Layout::new(element, shape, halo).ok_or(OutOfMemory::of(element, shape))?;
        let memory = Memory::zeroed(layout.bytes())?;
        let mut array =
            Self { layout, residence: Residence::default(), memory, stamp: Stamp::fresh(), ghost_sides: 0 };
        array.poison_padding();
        Ok(array)
    }

    /// Says that the entries will be written before they are read. In tests they become NaN.
    pub fn forget_entries(&mut self) {
        match self.layout.element() {
            Type::F32 if cfg!(feature = "guards") => self.view_mut().fill(f32::NAN),
            Type::F64 if cfg!(feature = "guards") => self.view_mut().fill(f64::NAN),
            _ => {}
        }
    }

    fn poison_padding(&mut self) {
        #[cfg(feature = "guards")]
        // SAFETY: `&mut self` is exclusive.
        unsafe {
            crate::guarded::poison_padding(self.memory.start(), &self.layout)
        }
    }

    /// A copy of the entries, with another halo.
    pub fn copy_with_halo(&self, halo: &[usize]) -> Result<Self, OutOfMemory> {
        let mut copy = Self::zeros(self.layout.element(), self.layout.shape(), halo)?;
        match self.layout.element() {
            Type::F32 => copy.view_mut::<f32>().assign(&self.view()),
            Type::F64 => copy.view_mut::<f64>().assign(&self.view()),
            Type::I32 => copy.view_mut::<i32>().assign(&self.view()),
            Type::I64 => copy.view_mut::<i64>().assign(&self.view()),
        }
        copy.stamp = self.stamp;
        Ok(copy)
    }

    /// Gives the array its pages now, so that the first step need not wait for them. Each of rayon's
    /// threads takes a share, which on a machine with several memory controllers spreads them out.
    pub fn commit(&mut self) {
        self.memory.commit();
    }

    /// Sets every entry, and the halo, to zero.
    pub fn clear(&mut self) {
        self.touch();
        self.residence.clear();
        self.ghost_sides = 0;
        // SAFETY: these are the array's own bytes, and `&mut self` is exclusive.
        unsafe { self.memory.start().write_bytes(0, self.layout.bytes()) };
        self.poison_padding();
    }

    /// Fills the halo's `ghosts`, which from now on may differ from zero.
    pub fn fill_ghosts(&mut self, ghosts: &Ghosts) {
        self.expect_ghosts(ghosts);
        self.residence.visit();
        self.residence.touch();
        let origin =
            self.memory.start().wrapping_add(ghosts.layout().origin() * self.layout.element().bytes());
        // SAFETY: the ghosts are for memory like this, the box is all of it and `&mut self` is exclusive.
        unsafe { ghosts.refresh(origin, &ghosts.everywhere(true)) }
    }

    /// Records that a device will fill the halo's `ghosts`.
    pub fn expect_ghosts(&mut self, ghosts: &Ghosts) {
        let memory = |layout: &Layout| (layout.element(), layout.bytes());
        let is_alike = memory(ghosts.layout()) == memory(&self.layout);
        assert!(
            is_alike && ghosts.layout().strides() == self.layout.strides(),
            "ghosts are made for one layout"
        );
        self.expect_halo(ghosts.sides());
    }

    /// Records that these `sides` of the halo, as in [`Ghosts::sides`], will not stay zero.
    pub fn expect_halo(&mut self, sides: u64) {
        self.ghost_sides |= sides;
    }

    /// Whether a device has a copy, however old.
    pub fn has_replica(&self) -> bool {
        self.residence.has_replica()
    }

    /// The address of entry zero in a device's copy, which this brings up to date. If there is none,
    /// `make` makes one for the [`Layout::bytes`] at the address that it is given.
    ///
    /// # Safety
    /// If the device `writes`, the caller holds the array exclusively until the device has finished.
    pub unsafe fn replicate<E: From<io::Error>>(
        &self,
        writes: bool,
        make: impl FnOnce(*mut u8) -> Result<Box<dyn Replica>, E>,
    ) -> Result<u64, E> {
        let start = self.residence.send(writes, || make(self.memory.start()).map(Some))?;
        Ok(start.expect("it has a replica") + (self.layout.origin() * self.layout.element().bytes()) as u64)
    }

    /// Brings a device's copy up to date, if there is one.
    pub fn update_replica(&self) -> io::Result<()> {
        self.residence.send(false, || Ok(None)).map(drop)
    }

    /// The sides of the halo that may not be zero, as in [`Ghosts::sides`].
    pub fn ghost_sides(&self) -> u64 {
        self.ghost_sides
    }

    /// Whether there is NaN in a sample of the planes, a different one for each `turn`.
    pub fn samples_nan(&self, turn: usize) -> bool {
        let (first, stride) = (turn, (self.layout.bytes() / 4096).clamp(1, 32));
        fn scan<T: Element + PartialOrd>(array: &Array, first: usize, stride: usize) -> bool {
            let view = array.view::<T>();
            let Some(&planes) = view.shape().first().filter(|_| view.ndim() > 1) else {
                return view
                    .iter()
                    .skip(first % stride)
                    .step_by(stride)
                    .any(|value| value.partial_cmp(value).is_none());
            };
            let has_nan = |plane| {
                view.index_axis(Axis(0), plane)
                    .fold(false, |any, value| any | value.partial_cmp(value).is_none())
            };
            (first % stride..planes).step_by(stride).any(has_nan)
        }
        match self.layout.element() {
            Type::F32 => scan::<f32>(self, first, stride),
            Type::F64 => scan::<f64>(self, first, stride),
            Type::I32 | Type::I64 => false,
        }
    }

    /// Where the entries lie.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The name of the present contents.
    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    /// Records that the entries may have changed.
    pub fn touch(&mut self) {
        self.stamp = Stamp::fresh();
        self.residence.touch();
    }

    /// The address of the entry whose indices are all zero, once any changes on a device have been fetched.
    pub fn origin(&self) -> *mut u8 {
        self.residence.visit();
        self.memory.start().wrapping_add(self.layout.origin() * self.layout.element().bytes())
    }

    /// One entry of an array of integers. Panics unless it has that entry.
    pub fn integer(&self, at: &[i64]) -> i64 {
        let (shape, strides) = (self.layout.shape(), self.layout.strides());
        assert!(
            at.len() == shape.len()
                && at.iter().zip(shape).all(|(&index, &len)| (0..len as i64).contains(&index))
        );
        let offset: usize = at.iter().zip(strides).map(|(&index, stride)| index as usize * stride).sum();
        // SAFETY: the entry is within the array, and is read as its own type.
        unsafe {
            match self.layout.element() {
                Type::I32 => self.origin().cast::<i32>().add(offset).read().into(),
                Type::I64 => self.origin().cast::<i64>().add(offset).read(),
                Type::F32 | Type::F64 => panic!("the array holds no integers"),
            }
        }
    }

    /// The entries. Panics unless they are `T`s.
    pub fn view<T: Element>(&self) -> ArrayViewD<'_, T> {
        // SAFETY: the layout lies within the initialised memory, which `&self` keeps alive and unchanged.
        unsafe { ArrayViewD::from_shape_ptr(self.strided_shape::<T>(), self.origin().cast()) }
    }

    /// The entries, to be changed. Panics unless they are `T`s.
    pub fn view_mut<T: Element>(&mut self) -> ArrayViewMutD<'_, T> {
        self.residence.visit();
        self.touch();
        // SAFETY: as in `view`; `&mut self` is exclusive, and no two indices share an address.
        unsafe { ArrayViewMutD::from_shape_ptr(self.strided_shape::<T>(), self.origin().cast()) }
    }

    fn strided_shape<T: Element>(&self) -> StrideShape<IxDyn> {
        assert_eq!(T::TYPE, self.layout.element(), "an array is viewed as its own element type");
        let shape = IxDyn(self.layout.shape());
        // ndarray may step along the other axes of an empty array, so those steps must be zero.
        if self.layout.shape().contains(&0) {
            shape.into()
        } else {
            shape.strides(IxDyn(self.layout.strides()))
        }
    }
}

#[cfg(feature = "guards")]
impl Drop for Array {
    fn drop(&mut self) {
        // A device's copy starts as zeros, padding included.
        if !self.has_replica() && !std::thread::panicking() {
            // SAFETY: `&mut self` is exclusive.
            unsafe { crate::guarded::check_padding(self.memory.start(), &self.layout) }
        }
    }
}
