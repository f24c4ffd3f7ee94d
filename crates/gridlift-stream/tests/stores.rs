//! What each store gives back, and which files it takes.

use std::path::Path;

use gridlift_kernel::Type;
use gridlift_runtime::Array;
use gridlift_stream::{Store, Stored, Stream};

fn array(shape: &[usize], values: impl IntoIterator<Item = f32>) -> Array {
    let halo: Vec<_> = shape.iter().map(|&len| usize::from(len > 1)).collect();
    let mut array = Array::zeros(Type::F32, shape, &halo).unwrap();
    array.view_mut::<f32>().iter_mut().zip(values).for_each(|(entry, value)| *entry = value);
    array
}

fn level(stream: &Stream, index: usize) -> Vec<f32> {
    let mut array = array(&stream.shape()[1..], std::iter::repeat(7.0));
    stream.load(index, &mut array).unwrap();
    array.view::<f32>().iter().copied().collect()
}

/// Bit patterns from all over the range, with NaNs among them.
fn scattered() -> impl Iterator<Item = f32> {
    (0u32..).map(|n| f32::from_bits(n.wrapping_mul(2_654_435_761)))
}

fn write_npy(path: &Path, descriptor: &str, fortran: &str, shape: &str, data: &[u8]) {
    let header = format!("{{'descr': {descriptor}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    let length = (header.len() as u16).to_le_bytes();
    std::fs::write(path, [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), data].concat()).unwrap();
}

#[test]
fn exact_stores_keep_every_bit_of_levels_that_span_several_pieces() {
    let directory = tempfile::tempdir().unwrap();
    for shape in [&[3, 7, 10_007][..], &[3, 70_000], &[3, 4, 0], &[3]] {
        for store in [Store::memory(), Store::compressed(), Store::file(directory.path().join("u.npy"))] {
            let stream = Stream::new(store, shape, Type::F32).unwrap();
            [0, 2]
                .into_iter()
                .for_each(|index| stream.save(index, &array(&shape[1..], scattered())).unwrap());
            assert!(level(&stream, 2).iter().zip(scattered()).all(|(a, b)| a.to_bits() == b.to_bits()));
            assert!(level(&stream, 1).iter().all(|entry| entry.to_bits() == 0));
        }
    }
}

#[test]
fn a_lossy_store_keeps_its_bound_at_any_magnitude_and_rounds_only_once() {
    for bound in [1e-300, 1e-42, 1e-6, 0.5, 3.0, 1e37, f64::MAX] {
        let stream = Stream::new(Store::lossy(bound), &[2, 4000], Type::F32).unwrap();
        let values = || [f32::MAX, f32::MIN, f32::INFINITY].into_iter().chain(scattered());
        stream.save(0, &array(&[4000], values())).unwrap();
        let kept = level(&stream, 0);
        for (&kept, given) in kept.iter().zip(values()) {
            let is_near = (f64::from(kept) - f64::from(given)).abs() <= bound;
            assert!(is_near || kept == given || kept.is_nan() && given.is_nan(), "{given} became {kept}");
        }
        stream.save(1, &array(&[4000], kept.clone())).unwrap();
        assert!(level(&stream, 1).iter().zip(kept).all(|(a, b)| a.to_bits() == b.to_bits()));
        assert_eq!(stream.first_nonfinite(), Some(0));
    }
}

#[test]
fn a_file_is_the_npy_of_its_stored_type_even_when_its_header_grows() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("u.npy");
    // Some rank has a header that the longer count pushes past a multiple of 64 bytes.
    for rank in 1..24 {
        let shape = vec![1; rank];
        let mut stream = Stream::new(Store::file(&path).stored_as(Stored::F64), &shape, Type::F32).unwrap();
        stream.save(0, &array(&shape[1..], [0.1])).unwrap();
        stream.lengthen(1000).unwrap();
        stream.commit().unwrap();
        let read: ndarray::ArrayD<f64> = ndarray_npy::read_npy(&path).unwrap();
        assert_eq!((read.shape(), read.sum()), (stream.shape(), f64::from(0.1f32)));
    }
}

#[test]
fn any_real_type_in_either_byte_order_is_read() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("u.npy");
    let files: [(&str, &[u8], f32); 8] = [
        ("'>f4'", &1.5f32.to_be_bytes(), 1.5),
        ("'>f8'", &0.1f64.to_be_bytes(), 0.1),
        ("'<f8'", &0.1f64.to_le_bytes(), 0.1),
        ("'<f2'", &[0x00, 0x3e], 1.5),
        ("'>i2'", &(-300i16).to_be_bytes(), -300.0),
        ("'<i8'", &(-5i64).to_le_bytes(), -5.0),
        ("'|u1'", &[200], 200.0),
        ("'|b1'", &[1], 1.0),
    ];
    for (descriptor, number, expected) in files {
        write_npy(
            &path,
            descriptor,
            "False",
            "(2, 3)",
            &[vec![0; 3 * number.len()], number.repeat(3)].concat(),
        );
        assert_eq!(level(&Stream::open(&path).unwrap(), 1), [expected; 3], "{descriptor}");
    }
    let error = Stream::open(&path).unwrap().save(0, &array(&[3], [])).unwrap_err();
    assert!(error.to_string().contains("can only be read"));
}

#[test]
fn a_file_that_cannot_be_streamed_is_refused_with_the_cause() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("u.npy");
    let files = [
        ("'<f4'", "True", "(2, 3)", "Fortran order"),
        ("'<c8'", "False", "(1, 3)", "its type is '<c8'"),
        ("[('a', '<f4')]", "False", "(2, 3)", "its type is"),
        ("'<f4'", "False", "(3, 3)", "needs 36 bytes, but it has 24"),
        ("'<f4'", "False", "(4294967296, 4294967296)", "too large"),
        ("'<f4'", "False", "()", "no axis of levels"),
        ("'<f4'", "maybe", "(2, 3)", "no .npy file"),
    ];
    for (descriptor, fortran, shape, cause) in files {
        write_npy(&path, descriptor, fortran, shape, &[0; 24]);
        let message = Stream::open(&path).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("u.npy"), "{message}");
    }
}

#[test]
fn a_store_that_cannot_work_is_refused_and_leaves_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let refusal = |store, shape: &[usize]| Stream::new(store, shape, Type::F32).unwrap_err().to_string();
    assert!(
        refusal(Store::file(directory.path().join("u.npy")), &[1 << 30, 1 << 29])
            .contains("the disk is full")
    );
    assert!(refusal(Store::file(directory.path()), &[1, 1]).contains("not a regular file"));
    assert!(refusal(Store::file(directory.path().join("no/u.npy")), &[1, 1]).contains("cannot create"));
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
    for bound in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert!(refusal(Store::lossy(bound), &[1, 1]).contains("above zero"));
    }
    assert!(refusal(Store::lossy(0.1).stored_as(Stored::F16), &[1, 1]).contains("could break the bound"));

    let mut stream = Stream::new(Store::memory().stored_as(Stored::F16), &[1, 1], Type::F32).unwrap();
    assert!(stream.set_in_flight(0).is_err());
    assert!(
        stream.save(0, &array(&[1], [7e4])).unwrap_err().to_string().contains("7e4 is too large for f16")
    );
}
