//! Moves a saved field's levels into a stream and out again.

use gridlift_kernel::Type;
use gridlift_runtime::Array;
use gridlift_stream::{Store, Stream};
use ndarray::Axis;

fn blank_level(stream: &Stream, element: Type) -> Array {
    let shape = &stream.shape()[1..];
    Array::zeros(element, shape, &vec![0; shape.len()]).unwrap()
}

pub fn copy_of(saved: &Array, in_flight: usize) -> Stream {
    let (shape, element) = (saved.layout().shape(), saved.layout().element());
    let mut stream = Stream::new(Store::compressed(), shape, element).unwrap();
    stream.set_in_flight(in_flight).unwrap();
    let mut level = blank_level(&stream, element);
    for index in 0..shape[0] {
        match element {
            Type::F32 => level.view_mut::<f32>().assign(&saved.view().index_axis(Axis(0), index)),
            _ => level.view_mut::<f64>().assign(&saved.view().index_axis(Axis(0), index)),
        }
        stream.save(index, &level).unwrap();
    }
    stream
}

pub fn levels(stream: &Stream, element: Type) -> Vec<Array> {
    let load = |index| {
        let mut level = blank_level(stream, element);
        stream.load(index, &mut level).unwrap();
        level
    };
    (0..stream.shape()[0]).map(load).collect()
}
