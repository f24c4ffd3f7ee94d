//! Refreshes ghost entries, with a kernel of their own after the one that wrote their sources.
//!
//! Along each axis the kernel counts the entries and then the ghosts. It reads only entries and is
//! run only on boxes of ghosts, so its threads never meet.

use gridlift_kernel::{Binary, Buffer, Builder, Compare, Footprint, Kernel, Loop, Op, Stream, Type};
use gridlift_runtime::{Ghost, Ghosts};
use smallvec::SmallVec;

pub(crate) type Bounds = SmallVec<[i64; 2], 4>;

/// The length and the ghosts of each of the array's axes.
fn axes(ghosts: &Ghosts) -> impl Iterator<Item = (i64, &[Ghost])> {
    let shape = ghosts.layout().shape();
    let levels = std::iter::repeat_n(&[][..], shape.len() - ghosts.axes().len());
    shape.iter().map(|&len| len as i64).zip(levels.chain(ghosts.axes().iter().map(Vec::as_slice)))
}

/// The kernel. The array is in slot zero.
pub(crate) fn kernel(ghosts: &Ghosts) -> Kernel {
    let (layout, element) = (ghosts.layout(), ghosts.layout().element());
    let mut builder = Builder::new(vec![Loop::Independent; layout.shape().len()]);
    let [plus, minus] = [0.0, -0.0].map(|zero| builder.float(element, zero));
    let (mut places, mut sign) = ([builder.integer(0); 2], plus);
    for (depth, (len, ghosts)) in axes(ghosts).enumerate() {
        let counter = builder.push(Op::Counter(depth), Type::I64);
        let (mut indices, mut flip) = ([counter; 2], plus);
        for (number, ghost) in (len..).zip(ghosts) {
            let is_this = (counter, Compare::Equal, builder.integer(number));
            for (index, own) in indices.iter_mut().zip([ghost.at, ghost.source]) {
                let own = builder.integer(own);
                *index = builder.select(is_this, own, *index);
            }
            flip = if ghost.negated { builder.select(is_this, minus, flip) } else { flip };
        }
        sign = builder.binary(Binary::Xor, sign, flip);
        let stride = builder.integer(layout.strides()[depth] as i64);
        for (place, index) in places.iter_mut().zip(indices) {
            let along = builder.binary(Binary::Mul, index, stride);
            *place = builder.binary(Binary::Add, *place, along);
        }
    }
    let [to, from] = places.map(|place| {
        let (buffer, strides) =
            (Buffer { argument: 0, element }, smallvec::from_elem(0, layout.shape().len()));
        builder.address(Stream { buffer, strides, dynamic: Some(place) }, 0)
    });
    let value = builder.push(Op::Load(from), element);
    let value = builder.binary(Binary::Xor, value, sign);
    builder.push(Op::Store(to, value), element);
    builder.finish()
}

/// Boxes of the kernel that hold every ghost of the entries in `written`: one for each axis, of the
/// ghosts that are inside along all earlier axes.
pub(crate) fn slabs<'a>(ghosts: &'a Ghosts, written: &'a [[i64; 2]]) -> impl Iterator<Item = Bounds> + 'a {
    let is_stale = |&(axis, (_, along)): &(usize, (i64, &[Ghost]))| {
        along.iter().any(|ghost| (written[axis][0]..written[axis][1]).contains(&ghost.source))
    };
    let slab = |(axis, _): (usize, _)| {
        let range = |(other, (len, along)): (usize, (i64, &[Ghost]))| match other {
            _ if other < axis || along.is_empty() => written[other],
            _ => [if other == axis { len } else { 0 }, len + along.len() as i64],
        };
        axes(ghosts).enumerate().map(range).collect::<Bounds>()
    };
    let slabs = axes(ghosts).enumerate().filter(is_stale).map(slab);
    slabs.filter(|slab| slab.iter().all(|[start, end]| start < end))
}

/// A box around what statements with these `footprints` write of one level, over `bounds` if those are a box.
pub(crate) fn hull(ghosts: &Ghosts, footprints: &[Footprint], bounds: Option<&[[i64; 2]]>) -> Bounds {
    let shape = ghosts.layout().shape();
    let levels = shape.len() - ghosts.axes().len();
    let along = |(axis, &len): (usize, &usize)| {
        let range = |footprint: &Footprint| match (footprint, bounds) {
            (Footprint::Box(axes), Some(bounds)) => {
                let (depth, shift) = axes[axis];
                depth
                    .map_or([0, 1], |depth| bounds[depth])
                    .map(|bound| bound.saturating_add(shift).clamp(0, len as i64))
            }
            _ => [0, len as i64],
        };
        footprints
            .iter()
            .map(range)
            .fold([len as i64, 0], |hull, range| [hull[0].min(range[0]), hull[1].max(range[1])])
    };
    std::iter::repeat_n([0, 1], levels).chain(shape[levels..].iter().enumerate().map(along)).collect()
}
