use gridlift_segy::{Dialect, Layout, Position, Sampling, Sorting, TraceHeader, Writer, write_volume};

use crate::{Bytes, LITTLE, open, ramp};

fn layout(samples: usize, sampling: Sampling) -> Layout {
    Layout {
        samples,
        sampling,
        sorting: Sorting::Shots,
        traces_per_ensemble: 2,
        description: "Größe\n".repeat(50),
    }
}

/// The big-endian number in these bytes, counting from 1.
fn number(bytes: &[u8], first: usize, last: usize) -> i64 {
    bytes[first..last].iter().fold(i64::from(bytes[first - 1] as i8), |high, &low| high << 8 | i64::from(low))
}

#[test]
fn a_shot_has_its_headers_where_the_standard_says() {
    let mut writer = Writer::new(Vec::new(), &layout(3, Sampling::Time(0.004))).unwrap();
    let at = |x, elevation| Position { x, y: 0.0, elevation };
    writer.write_shot(9, at(100.5, -20.0), &[at(0.5, -7.5), at(300.5, -7.5)], ramp(2, 3).view()).unwrap();
    let bytes = writer.finish().unwrap();
    assert_eq!((bytes.len(), &bytes[..4]), (3600 + 2 * 252, &b"\xc3\x40\xf1\x40"[..]));
    for (first, value) in
        [(3213, 2), (3217, 4000), (3221, 3), (3225, 5), (3229, 1), (3255, 1), (3501, 256), (3503, 1)]
    {
        assert_eq!(number(&bytes, first, first + 1), value, "byte {first}");
    }
    let wide = [
        (1, 1),
        (9, 9),
        (13, 1),
        (37, -100),
        (41, -7500),
        (49, 20_000),
        (73, 100_500),
        (81, 500),
        (181, 50_500),
    ];
    let narrow = [(29, 1), (69, -1000), (71, -1000), (89, 1), (115, 3), (117, 4000)];
    for ((first, value), len) in wide.map(|it| (it, 4)).into_iter().chain(narrow.map(|it| (it, 2))) {
        assert_eq!(number(&bytes[3600..], first, first + len - 1), value, "byte {first}");
    }
    assert_eq!(open(&bytes, "a.sgy").unwrap().read_all().unwrap(), ramp(2, 3));
}

#[test]
fn what_is_written_reads_back() {
    let source = Position { x: 620_181.91, y: 6_074_232.9, elevation: 312.125 };
    let header =
        TraceHeader { record: 4, channel: 2, source, offset: -75.0, start: 2.0, ..Default::default() };
    for (dialect, name) in [(Dialect::Segy, "a.sgy"), (Dialect::SeismicUnix, "a.su")] {
        let times = [0.002, 0.05, 0.5, 2f64.powi(-14)].map(Sampling::Time);
        for sampling in times.into_iter().chain([0.125, 12.5, 100.0].map(Sampling::Depth)) {
            let mut writer = Writer::start(Vec::new(), dialect, &layout(5, sampling)).unwrap();
            writer.write(&header, ramp(1, 5).row(0)).unwrap();
            let file = open(&writer.finish().unwrap(), name).unwrap();
            assert_eq!(
                (file.sampling(), file.header(0).unwrap()),
                (Some(sampling), header.clone()),
                "{name}"
            );
            assert_eq!(file.read_all().unwrap(), ramp(1, 5));
        }
    }
}

#[test]
fn a_long_trace_takes_revision_2() {
    let mut writer = Writer::new(Vec::new(), &layout(70_000, Sampling::Time(0.001))).unwrap();
    writer.write(&TraceHeader::default(), ramp(1, 70_000).row(0)).unwrap();
    let file = open(&writer.finish().unwrap(), "a.sgy").unwrap();
    assert_eq!((file.details().revision, file.read_all().unwrap()), ((2, 0), ramp(1, 70_000)));
    assert!(file.details().is_ebcdic && file.details().text.starts_with("C 1 Gr??e\n"));
}

#[test]
fn a_cube_has_lines_and_coordinates() {
    let (values, mut bytes) = (ramp(6, 4).into_shape_with_order(vec![2, 3, 4]).unwrap(), Vec::new());
    write_volume(&mut bytes, values.view(), &[25.0, 10.0, 5.0], &[1000.0, -50.0, 2.5], "").unwrap();
    let file = open(&bytes, "a.sgy").unwrap();
    assert_eq!((file.cube().unwrap(), file.sampling()), (Some([2, 3]), Some(Sampling::Depth(5.0))));
    let it = file.header(5).unwrap();
    assert_eq!(
        (it.inline, it.crossline, it.cdp, it.cdp_x, it.cdp_y, it.start),
        (2, 3, 6, 1025.0, -30.0, 2.5)
    );
    assert_eq!(open(&bytes[..bytes.len() - 256], "a.sgy").unwrap().cube().unwrap(), None);
}

#[test]
fn a_copy_keeps_fields_and_meanings() {
    let file = Bytes::segy(LITTLE, 5, 3).floats(&ramp(2, 3)).in_traces(157, 1999i16).in_traces(73, 1000);
    for system in [1i16, 2] {
        let old = file.clone().with(3255, system).open("a.sgy").unwrap();
        let copy = |dialect| Writer::copy(Vec::new(), dialect, &old, Sampling::Time(0.002)).unwrap();
        assert_eq!(number(&copy(Dialect::Segy)[3600..], 157, 158), 1999);
        for new in
            [open(&copy(Dialect::Segy), "b.sgy").unwrap(), open(&copy(Dialect::SeismicUnix), "b.su").unwrap()]
        {
            assert_eq!(
                (new.header(1).unwrap(), new.read_all().unwrap()),
                (old.header(1).unwrap(), ramp(2, 3))
            );
        }
    }
}

#[test]
fn what_a_file_cannot_hold_is_refused() {
    let write = |samples, seconds, header: TraceHeader| {
        let mut writer =
            Writer::start(Vec::new(), Dialect::SeismicUnix, &layout(samples, Sampling::Time(seconds)))?;
        writer.write(&header, ramp(1, 3).row(0))
    };
    let plain = TraceHeader::default;
    for (outcome, cause) in [
        (write(70_000, 0.001, plain()), "1 to 65535 samples"),
        (write(3, f64::NAN, plain()), "interval"),
        (write(4, 0.001, plain()), "3 samples, not 4"),
        (
            write(3, 0.001, TraceHeader { cdp_x: 1e10, ..plain() }),
            "trace 1: a header cannot hold the coordinates",
        ),
        (write(3, 0.001, TraceHeader { start: 40.0, ..plain() }), "delay"),
    ] {
        assert!(outcome.unwrap_err().to_string().contains(cause), "{cause}");
    }
}
