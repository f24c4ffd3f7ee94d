use gridlift_segy::{Position, Sampling};
use ndarray::{array, s};

use crate::{BIG, Bytes, LITTLE, ramp};

fn revision_2(file: Bytes) -> Bytes {
    file.with(3501, 2u8).with(3297, 0x0102_0304u32)
}

#[test]
fn every_sample_format_reads_in_every_byte_order() {
    let pairs: fn(&mut [u8]) = |number| number.chunks_mut(2).for_each(<[u8]>::reverse);
    let formats: [(i16, &[u8], f64); 15] = [
        (1, &[0xc2, 0x76, 0xa0, 0], -118.625),
        (1, &[0x43, 0, 0x10, 0], 1.0),
        (2, &(-70_000i32).to_be_bytes(), -70_000.0),
        (3, &(-300i16).to_be_bytes(), -300.0),
        (4, &[0, 2, 0x80, 6], -1.5),
        (5, &0.1f32.to_be_bytes(), 0.1f32.into()),
        (6, &0.1f64.to_be_bytes(), 0.1),
        (7, &[0xff, 0xfe, 0], -512.0),
        (8, &[0xfe], -2.0),
        (9, &(-5i64 << 40).to_be_bytes(), -5.0 * 2f64.powi(40)),
        (10, &4_000_000_001u32.to_be_bytes(), 4_000_000_001.0),
        (11, &60_000u16.to_be_bytes(), 60_000.0),
        (12, &(1u64 << 63).to_be_bytes(), 2f64.powi(63)),
        (15, &[0x80, 0, 1], 8_388_609.0),
        (16, &[0xfe], 254.0),
    ];
    for (code, sample, value) in formats {
        for file in [BIG, LITTLE]
            .map(|turn| Bytes::segy(turn, code, 2))
            .into_iter()
            .chain([revision_2(Bytes::segy(pairs, code, 2))])
        {
            let file = file.trace(240, sample.len(), &sample.repeat(2)).open("a.sgy").unwrap();
            assert_eq!(file.read_as::<f64>([0]).unwrap(), array![[value, value]], "format {code}");
        }
    }
}

#[test]
fn odd_files_give_the_same_traces() {
    let traces = ramp(4, 10);
    let (headers, text) = (Bytes::segy(BIG, 5, 10), |words: &str| format!("{words:3200}").into_bytes());
    let plain = headers.clone().floats(&traces);
    let ebcdic_end =
        [&b"\x4d\x4d\xe2\xc5\xc7\x7a\x40\xc5\x95\x84\xe3\x85\xa7\xa3\x5d\x5d"[..], &[0x40; 3184]].concat();
    let files = [
        ("stale counts in the traces", plain.clone().in_traces(115, 80u16)),
        ("a stale count in the first trace alone", plain.clone().with(3503, 1i16).with(3600 + 115, 80u16)),
        ("a stale count in a later trace", plain.clone().with(plain.traces[2] + 115, 3u16)),
        ("a stale count in the file", plain.clone().with(3221, 11u16)),
        ("a stale count that fits the size too", plain.clone().with(3221, 80u16).with(3217, 500u16)),
        ("nothing in the file's header", plain.clone().with(3221, 0u16).with(3217, 0u16)),
        ("nothing in the traces' headers", plain.clone().in_traces(115, 0u32)),
        (
            "rubbish where later revisions have fields",
            plain.clone().with(3269, -1i32).with(3505, 77i16).with(3513, 9u64),
        ),
        ("counted texts", headers.clone().with(3505, 2i16).then(&text("a")).then(&text("b")).floats(&traces)),
        (
            "texts with an end",
            headers
                .clone()
                .with(3505, -1i16)
                .then(&text("a"))
                .then(&text("((SEG: EndText))"))
                .floats(&traces),
        ),
        ("EBCDIC texts with an end", headers.clone().with(3505, -1i16).then(&ebcdic_end).floats(&traces)),
        ("a stated start", revision_2(headers.clone()).with(3521, 3607u64).then(&[9; 7]).floats(&traces)),
        ("a trailer", revision_2(plain.clone()).with(3529, 1i32).then(&text("end"))),
        (
            "trailers of unknown number",
            revision_2(plain.clone()).with(3529, -1i32).with(3513, 4u64).then(&text("end")),
        ),
        (
            "extended fields",
            revision_2(plain.clone()).with(3269, 10u32).with(3273, 2e3).with(3221, 3u16).with(3217, 1u16),
        ),
    ];
    for (oddity, file) in files {
        let file = file.open("a.sgy").unwrap_or_else(|error| panic!("{oddity}: {error}"));
        assert_eq!(
            (file.read_all().unwrap(), file.sampling()),
            (traces.clone(), Some(Sampling::Time(0.002))),
            "{oddity}"
        );
    }
}

/// `file` with a trace of each length, which is the start of its row of a ramp.
fn ragged(file: Bytes, lens: &[usize]) -> Bytes {
    let rows = ramp(lens.len(), 300);
    lens.iter()
        .enumerate()
        .fold(file, |file, (row, &len)| file.floats(&rows.slice(s![row..=row, ..len]).to_owned()))
}

#[test]
fn traces_of_several_lengths_are_padded() {
    // With the third and the fourth, the size alone suggests one length.
    for lens in [&[10, 12][..], &[300, 1, 7], &[10, 10, 9, 11, 10], &[10, 80]] {
        for (start, name) in [
            (Bytes::segy(BIG, 5, 10).with(3501, 1u8), "a.sgy"),
            (Bytes::segy(LITTLE, 5, 0), "a.sgy"),
            (Bytes::seismic_unix(BIG), "a.su"),
            (Bytes::seismic_unix(LITTLE), "a.su"),
        ] {
            let file = ragged(start, lens).in_traces(9, 7).open(name).unwrap();
            let mut expected = ramp(lens.len(), *lens.iter().max().unwrap());
            lens.iter().enumerate().for_each(|(row, &len)| expected.slice_mut(s![row, len..]).fill(0.0));
            assert_eq!(file.read_all().unwrap(), expected, "{lens:?} in {name}");
            assert!((0..lens.len()).all(|trace| file.samples_in(trace) == lens[trace]));
            assert_eq!(
                (file.shots().unwrap()[0].len(), file.sampling()),
                (lens.len(), Some(Sampling::Time(0.002)))
            );
        }
    }
}

#[test]
fn an_auxiliary_channel_counts_as_dead_and_may_have_its_own_interval() {
    let file = Bytes::segy(BIG, 5, 3).floats(&ramp(2, 3));
    let second = file.traces[1];
    let file = file.with(second + 29, 4i16).with(second + 117, 250u16).open("a.sgy").unwrap();
    assert_eq!([0, 1].map(|trace| file.header(trace).unwrap().dead), [false, true]);
}

#[test]
fn counts_and_intervals_are_unsigned() {
    let file =
        Bytes::segy(BIG, 8, 40_000).with(3217, 50_000u16).trace(240, 1, &[1; 40_000]).open("a.sgy").unwrap();
    assert_eq!((file.samples(), file.sampling()), (40_000, Some(Sampling::Time(0.05))));
}

#[test]
fn seismic_unix_reads_in_either_order_whatever_its_length() {
    // 257 reads the same both ways, and 256 as 1.
    for (traces, turn) in [ramp(3, 10), ramp(2, 257), ramp(61, 256), ramp(316, 1)]
        .iter()
        .flat_map(|it| [(it, BIG), (it, LITTLE)])
    {
        let file = Bytes::seismic_unix(turn).floats(traces).in_traces(189, 12.5f32).open("a.SU").unwrap();
        assert_eq!((&file.read_all().unwrap(), file.sampling()), (traces, Some(Sampling::Time(0.002))));
        assert_eq!(file.header(0).unwrap().inline, 0);
    }
}

#[test]
fn scalars_and_feet_are_applied() {
    let file = Bytes::segy(LITTLE, 5, 1).floats(&ramp(1, 1)).in_traces(73, 1250).in_traces(85, -30);
    let file = file.in_traces(45, 70).in_traces(49, 20).in_traces(41, -40).in_traces(109, -25i16);
    for (scalar, factor) in [(0i16, 1.0), (1, 1.0), (100, 100.0), (-10, 0.1), (82, 1.0)] {
        for (system, metres) in [(1i16, factor), (2, 0.3048 * factor)] {
            let scaled = file.clone().in_traces(69, scalar).in_traces(71, scalar).in_traces(215, scalar);
            let it = scaled.with(3255, system).open("a.sgy").unwrap().header(0).unwrap();
            let found = [it.source.x, it.receiver.y, it.source.elevation, it.receiver.elevation, it.start];
            let expected = [1250.0 * metres, -30.0 * metres, 50.0 * metres, -40.0 * metres, -0.025 * factor];
            assert!(found.iter().zip(expected).all(|(a, b)| (a / b - 1.0).abs() < 1e-14), "{found:?}");
        }
    }
}

#[test]
fn extended_trace_headers_win() {
    for count in [
        revision_2(Bytes::segy(BIG, 8, 1)).with(3507, 1u32),
        revision_2(Bytes::segy(BIG, 8, 1)).with(3502, 1u8).with(3507, 1u16),
    ] {
        let file = count.trace(480, 1, &[7]).trace(480, 1, &[8]).in_traces(73, 5).in_traces(77, 6);
        let file = file.in_traces(240 + 97, 5.125).in_traces(240 + 233, u64::from_be_bytes(*b"SEG00001"));
        let file = file.open("a.sgy").unwrap();
        assert_eq!(file.header(1).unwrap().source, Position { x: 5.125, y: 6.0, elevation: 0.0 });
        assert_eq!(file.read_all().unwrap(), array![[7.0], [8.0]]);
    }
}

#[test]
fn depth_is_in_metres_or_in_millimetres() {
    for interval in [10u16, 10_000] {
        let file = Bytes::segy(BIG, 5, 2).floats(&ramp(1, 2)).with(3217, interval).in_traces(29, 25i16);
        assert_eq!(file.open("a.sgy").unwrap().sampling(), Some(Sampling::Depth(10.0)));
    }
}

#[test]
fn shots_are_found_in_any_order() {
    let mut file = Bytes::segy(BIG, 5, 3).floats(&ramp(5, 3));
    for (start, (record, x)) in file.traces.clone().into_iter().zip([(7, 0), (7, 0), (3, 0), (7, 0), (7, 50)])
    {
        file = file.with(start + 9, record).with(start + 73, x);
    }
    let file = file.open("a.sgy").unwrap();
    let shots = file.shots().unwrap();
    let found: Vec<_> = shots.iter().map(|shot| (shot.record, shot.traces().collect::<Vec<_>>())).collect();
    assert_eq!(found, [(7, vec![0, 1, 3]), (3, vec![2]), (7, vec![4])]);
    assert_eq!(file.read(shots[0].traces()).unwrap(), ramp(5, 3).select(ndarray::Axis(0), &[0, 1, 3]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_larger_than_memory_is_read_in_part() {
    let (file, traces) = (tempfile::NamedTempFile::new().unwrap(), 1 << 26);
    std::fs::write(&file, Bytes::segy(BIG, 5, 1000).bytes).unwrap();
    file.as_file().set_len(3600 + traces as u64 * 4240).unwrap();
    let file = gridlift_segy::Reader::open(file.path()).unwrap();
    assert_eq!((file.traces(), file.read(traces - 2..traces).unwrap().dim()), (traces, (2, 1000)));
}

#[test]
fn damage_is_refused_with_its_cause() {
    let plain = Bytes::segy(BIG, 5, 10).floats(&ramp(4, 10));
    let cut = |len: usize| Bytes { bytes: plain.bytes[..len].to_vec(), ..plain.clone() };
    let hidden = ragged(Bytes::segy(BIG, 5, 10), &[[10; 301].as_slice(), &[9, 11], &[10; 2000]].concat());
    for (file, cause) in [
        (cut(0), "it has 0 bytes"),
        (cut(3600), "no trace follows"),
        (cut(3700), "cut short"),
        (cut(4500), "after 3 such traces 60 bytes are left over"),
        (revision_2(plain.clone()).with(3513, 5u64), "4 of the 5 traces"),
        (revision_2(plain.clone()).with(3521, u64::MAX), "cut short"),
        (revision_2(plain.clone()).with(3269, u32::MAX).in_traces(115, 0u16), "4294967295 samples"),
        (plain.clone().with(3501, 1u8).with(3505, -1i16), "never end"),
        (plain.clone().with(3225, 99i16), "hold 99"),
        (plain.clone().with(3221, 0u16).in_traces(115, 0u16), "how many samples"),
        (plain.clone().with(3225, 1i16).with(3600 + 241, 0x7fff_ffff), "too large for f32"),
        (hidden, "trace 302 has 9 samples"),
        (plain.clone().with(plain.traces[2] + 117, 4000u16), "trace 3 gives an interval of 4000"),
    ] {
        let message = file.open("a.sgy").and_then(|file| file.read_all()).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("a.sgy"), "{cause}: {message}");
    }
    assert!(plain.open("a.sgy").unwrap().read([4]).unwrap_err().to_string().contains("4 traces"));
}
