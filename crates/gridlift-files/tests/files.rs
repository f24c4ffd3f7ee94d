//! NumPy files as people save them, and outputs that are whole or absent.

use std::fs;
use std::io::{self, Write};

use gridlift_files::npy::{self, Npy};
use gridlift_files::{Outputs, vti, write_whole};
use ndarray::{Array, array, s};

fn npy(dtype: &str, order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {dtype}, 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [&b"\x93NUMPY\x02\x00"[..], &(header.len() as u32).to_le_bytes(), header.as_bytes(), data].concat()
}

fn open(bytes: &[u8]) -> io::Result<Npy> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, bytes)?;
    Npy::open(file.path())
}

#[test]
fn every_real_type_reads_in_both_byte_orders() {
    let long = if cfg!(target_arch = "x86_64") { 0xc000_c000u128 << 48 } else { 0xc000_8000 << 96 };
    let types: [(&str, &[u8], f64); 9] = [
        ("b1", &[1], 1.0),
        ("i1", &[0xfd], -3.0),
        ("u2", &40_000u16.to_be_bytes(), 40_000.0),
        ("i4", &(-3i32).to_be_bytes(), -3.0),
        ("u8", &3u64.to_be_bytes(), 3.0),
        ("f2", &[0xc2, 0], -3.0),
        ("f4", &(-3f32).to_be_bytes(), -3.0),
        ("f8", &(-3f64).to_be_bytes(), -3.0),
        ("f16", &long.to_be_bytes(), -3.0),
    ];
    for (name, big, value) in types {
        for (mark, bytes) in [('>', big.to_vec()), ('<', big.iter().rev().copied().collect())] {
            let file = open(&npy(&format!("'{mark}{name}'"), "False", "()", &bytes)).unwrap();
            assert_eq!(file.read().unwrap().sum(), value, "{mark}{name}");
        }
    }
}

#[test]
fn a_part_is_the_same_in_both_memory_orders() {
    let whole = Array::from_iter(0..60u8).into_shape_with_order((3, 4, 5)).unwrap();
    for (order, stored) in [("False", whole.view()), ("True", whole.t())] {
        let mut file =
            open(&npy("'|u1'", order, "(3, 4, 5)", &stored.iter().copied().collect::<Vec<_>>())).unwrap();
        let part = file.read_part::<f32>(&[1..3, 2..3, 1..4]).unwrap();
        assert_eq!(part, whole.slice(s![1..3, 2..3, 1..4]).mapv(f32::from).into_dyn());
        assert_eq!(file.read().unwrap(), whole.mapv(f64::from).into_dyn());
    }
}

#[test]
fn long_rows_and_empty_arrays_read_back() {
    for shape in [vec![2, 10_000], vec![1 << 40, 0], vec![]] {
        let array = Array::from_iter((0..shape.iter().product()).map(|i: usize| i as f32));
        let (array, mut bytes) = (array.into_shape_with_order(shape).unwrap(), Vec::new());
        npy::write(array.view(), &mut bytes).unwrap();
        let read = open(&bytes).unwrap().read_as::<f32>().unwrap();
        assert_eq!((read.shape(), read.as_slice()), (array.shape(), array.as_slice()));
    }
}

#[test]
fn absurd_headers_are_refused() {
    let nested = |depth| format!("{}{}", "(".repeat(depth), ")".repeat(depth));
    for (bytes, cause) in [
        (npy("'<f4'", "False", "(1000000, 1000000)", &[]), "needs 4000000000000 bytes"),
        (npy("'<f4'", "False", "(0, 9223372036854775807, 4)", &[]), "too large"),
        (npy("'<f4'", "False", &format!("({})", "1,".repeat(4000)), &[0; 4]), "4000 axes"),
        (npy("'<f4'", "False", &format!("({}1,)", "-".repeat(9001)), &[0; 4]), "shape"),
        (npy("'<f4'", "False", "(-1,)", &[]), "shape"),
        (npy("'<f4'", "False", &nested(4000), &[]), "not plain numbers"),
        (npy("'<f4'", "False", &nested(50_000), &[]), "the limit is 10000"),
        (npy("'|O'", "False", "(1,)", &[0; 8]), "'|O'"),
        (npy("[('a', '<f4')]", "False", "(1,)", &[0; 4]), "not integers or floats"),
        (npy("'>f8'", "False", "()", &1e300f64.to_be_bytes()), "1e300, too large for f32"),
        (b"\x93NUMPY\x01\x00\xff\x01{'descr'".to_vec(), "cut short"),
        (b"version https://git-lfs.github.com/spec/v1".to_vec(), "no .npy file"),
    ] {
        let message = open(&bytes).and_then(Npy::read_as::<f32>).unwrap_err().to_string();
        assert!(message.contains(cause), "{cause}: {message}");
    }
}

#[test]
fn damaged_headers_are_read_or_refused() {
    let whole = npy("'<i2'", "True", "(2, 3)", &[1; 12]);
    for seed in 0..std::env::var("GRIDLIFT_MUTATIONS").map_or(1000, |count| count.parse().unwrap()) {
        let (mut bytes, mut random) = (whole.clone(), fastrand::Rng::with_seed(seed));
        for _ in 0..random.u8(1..4) {
            let any = random.u8(..);
            bytes[random.usize(..whole.len())] =
                if random.bool() { any } else { *random.choice(b"019,()[]'\\-+jeNxb ").unwrap() };
        }
        match open(&bytes).and_then(Npy::read) {
            Ok(array) => assert!(array.len() <= bytes.len(), "seed {seed}"),
            Err(error) => assert!(error.to_string().starts_with("cannot read"), "seed {seed}"),
        }
    }
}

#[test]
fn an_image_has_its_first_axis_contiguous_and_its_name_escaped() {
    let mut bytes = Vec::new();
    vti::write("a<\"&", array![[1f32, 2.0, 3.0], [4.0, 5.0, 6.0]].into_dyn().view(), &[0.5], &[], &mut bytes)
        .unwrap();
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.contains(r#"WholeExtent="0 1 0 2 0 0" Origin="0.0 0.0 0.0" Spacing="0.5 1.0 1.0""#));
    assert!(text.contains(r#"Name="a&lt;&quot;&amp;""#));
    let data = [
        b"_",
        &24u64.to_ne_bytes()[..],
        [1f32, 4.0, 2.0, 5.0, 3.0, 6.0].map(f32::to_ne_bytes).as_flattened(),
    ]
    .concat();
    assert!(bytes.windows(data.len()).any(|window| window == data));
}

#[test]
fn a_failed_output_spoils_none() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = ["a", "b"].map(|name| folder.path().join(name));
    write_whole(&first, |mut file| file.write_all(b"earlier")).unwrap();
    let mut outputs = Outputs::default();
    outputs.add(&first, |mut file| file.write_all(b"later")).unwrap();
    assert!(outputs.add(&second, |_| Err(io::ErrorKind::StorageFull.into())).is_err());
    drop(outputs);
    assert_eq!((fs::read(first).unwrap(), folder.path().read_dir().unwrap().count()), (b"earlier".into(), 1));
}
