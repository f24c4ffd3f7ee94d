//! Models, wavelets, geometries and job files: in every form that is taken, and with mistakes.

use std::fs::File;

use gridlift::ndarray::{Array1, Array2, Array3, array};
use gridlift_segy::{Layout, Position, Reader, Sampling, Sorting, Writer, write_volume};
use gridlift_seismic::Task;

use crate::{Desk, job, largest, ricker};

const POINTS: [&str; 2] = ["x = [40, 152.5], z = 20", "x = [10, 100.25], z = 30"];
const UNIFORM: &str = "shape = { x = 21, z = 12 }, vp = 2000";

fn small(model: &str) -> String {
    job("acoustic", model, POINTS, 0.2, "width = 4, space_order = 4")
}

/// The small job with another line in place of the one that starts with `key`.
fn with(key: &str, line: &str) -> String {
    small(UNIFORM)
        .lines()
        .map(|old| format!("{}\n", if old.trim().starts_with(key) { line } else { old }))
        .collect()
}

#[test]
fn a_model_is_the_same_in_every_format_order_and_unit() {
    let (desk, vp) =
        (Desk::new(), Array2::from_shape_fn((21, 12), |(i, k)| 2000.0 + 15.625 * i as f32 + 62.5 * k as f32));
    desk.save("xz.npy", vp.view().into_dyn());
    desk.save("zx.npy", (&vp / 1000.0).t().into_dyn());
    desk.write("zx.bin", vp.t().iter().flat_map(|&vp| f64::from(vp).to_be_bytes()).collect::<Vec<_>>());
    write_volume(File::create(desk.path("vp.SGY")).unwrap(), vp.view().into_dyn(), &[10.0; 2], &[0.0; 2], "")
        .unwrap();

    let expected = desk.traces(&small("vp = 'xz.npy', axes = 'xz'"));
    let raw = "vp = 'zx.bin', axes = 'zx', shape = { x = 21, z = 12 }";
    assert_eq!(desk.traces(&small("vp = 'zx.npy', axes = 'zx'").replace("m/s", "km/s")), expected);
    assert_eq!(desk.traces(&small(&format!("{raw}, raw_type = 'f64be'"))), expected);
    assert_eq!(desk.traces(&small("vp = 'vp.SGY'")), expected);

    for (model, phrases) in [
        ("vp = 'xz.npy'", &["needs `axes`"][..]),
        ("vp = 'zx.npy', axes = 'zx'", &["2.0 m/s at x = 0 m, z = 0 m", "implausible", "velocity_unit"]),
        ("vp = 'xz.npy', axes = 'zx', shape = { x = 21, z = 12 }", &["12 × 21 nodes", "21 × 12 nodes"]),
        (raw, &["2016 bytes", "1008"]),
        (&format!("{raw}, raw_type = 'f64le'"), &["implausible", "byte order"]),
        ("vp = 'none.npy'", &["none.npy"]),
    ] {
        desk.assert_refused(Task::Model, &small(model), phrases);
    }
}

#[test]
fn a_cube_is_the_same_in_any_order() {
    let (desk, vp) = (
        Desk::new(),
        Array3::from_shape_fn((6, 5, 4), |(i, j, k)| (2000 + 10 * i + 100 * j + 50 * k) as f32),
    );
    desk.save("zxy.npy", vp.view().permuted_axes([2, 0, 1]).into_dyn());
    let by_rows = vp.view().permuted_axes([1, 0, 2]).into_dyn();
    write_volume(File::create(desk.path("yxz.sgy")).unwrap(), by_rows, &[10.0; 3], &[0.0; 3], "").unwrap();
    let run = |model| {
        desk.traces(&job(
            "acoustic",
            model,
            ["x = 0, y = 0, z = 0", "x = 50, y = 40, z = 30"],
            0.15,
            "width = 4",
        ))
    };
    assert_eq!(
        run("vp = 'zxy.npy', axes = 'zxy'"),
        run("vp = 'yxz.sgy', axes = 'yxz', shape = { x = 6, y = 5, z = 4 }")
    );
}

#[test]
fn a_wavelet_from_a_file_is_resampled() {
    let desk = Desk::new();
    let expected = desk.traces(&small(UNIFORM));
    for interval in [0.0003, 0.005] {
        let samples =
            Array1::from_shape_fn((0.3 / interval) as usize, |i| ricker(i as f64 * interval - 0.05) as f32);
        desk.save("wavelet.npy", samples.view().into_dyn());
        let traces = desk.traces(&with(
            "wavelet",
            &format!("wavelet = {{ file = 'wavelet.npy', interval = {interval}, delay = -0.05 }}"),
        ));
        assert!(largest(&(traces - &expected)) < 1e-3 * largest(&expected), "{interval}");
    }
}

const TABLE: &str = "source_x,source_z,receiver_x,receiver_z\n40,20,10,30\n40,20,100.25,30\n152.5,20,10,30\n152.5,20,100.25,30\n";

#[test]
fn a_geometry_is_the_same_as_a_spread_a_table_and_headers() {
    let desk = Desk::new();
    let expected = desk.traces(&small(UNIFORM));
    std::fs::copy(desk.path("job-results/shots.sgy"), desk.path("shots.sgy")).unwrap();
    let written = Reader::open(&desk.path("shots.sgy")).unwrap();
    let last = written.header(3).unwrap();
    assert_eq!(written.read_all().unwrap().mapv(f64::from), expected);
    assert_eq!(
        (last.record, last.channel, last.source.x, last.receiver.x, last.receiver.elevation),
        (2, 2, 152.5, 100.25, -30.0)
    );
    assert_eq!(desk.traces(&with("geometry", "geometry = { headers = 'shots.sgy' }")), expected);

    for table in [
        format!("\u{feff}{}", TABLE.replace('\n', "\r\n")),
        TABLE.replace(',', ";").replace('.', ",") + ";;;\n\n",
        format!("# line 7\n{}", TABLE.replace(',', "\t").replace("source_x", "\"Source X\"")),
        format!("Line 7; shot in May\n\n{}", TABLE.replace("source_z", "Source Z (m)")),
        TABLE.replace(',', ";"),
    ] {
        desk.write("table.csv", &table);
        assert_eq!(desk.traces(&with("geometry", "geometry = { table = 'table.csv' }")), expected, "{table}");
    }
    assert_eq!(desk.traces(&format!("\u{feff}{}", small(UNIFORM).replace('\n', "\r\n"))), expected);
}

#[test]
fn a_bad_table_is_refused_with_its_line() {
    let desk = Desk::new();
    for (table, phrases) in [
        (TABLE.replace('.', ","), &["line 3", "5 values", "decimal commas"][..]),
        (TABLE.replace(',', ";").replace("152.5", "152,5"), &["line 3", "100.25", "decimal commas"]),
        (
            TABLE.replace("152.5,20,10,", "\n152.5,20,210,").replace('\n', "\r\n"),
            &["trace 3 (line 5", "receiver at x = 210 m", "0 to 200 m"],
        ),
        (TABLE.replace("100.25", "NaN"), &["line 3", "`receiver_x`", "not a plain number"]),
        (TABLE.replace("source_z", "sz"), &["no column `source_z`"]),
        (TABLE.replace("152.5", "#N/A"), &["line 4", "#N/A"]),
        (TABLE.replace("source_z", "source_z (ft)"), &["no column `source_z`", "in metres"]),
        (TABLE.replace("100.25", "1.002").replace("152.5", "152").replace(',', ";"), &["1.002", "thousands"]),
        (TABLE.lines().next().unwrap().into(), &["no rows"]),
        (String::new(), &["is empty"]),
    ] {
        desk.write("table.csv", table);
        desk.assert_refused(Task::Model, &with("geometry", "geometry = { table = 'table.csv' }"), phrases);
    }
}

#[test]
fn depths_that_are_stored_as_heights_must_be_declared() {
    let desk = Desk::new();
    let layout = Layout {
        samples: 2,
        sampling: Sampling::Time(0.004),
        sorting: Sorting::Shots,
        traces_per_ensemble: 1,
        description: String::new(),
    };
    let mut writer = Writer::new(File::create(desk.path("up.sgy")).unwrap(), &layout).unwrap();
    let at = |x, elevation| Position { x, y: 0.0, elevation };
    writer.write_shot(1, at(40.0, 20.0), &[at(10.0, 30.0)], array![[0.0, 0.0]].view()).unwrap();
    writer.finish().unwrap();
    let phrases = ["trace 1 of", "up.sgy", "z = -20 m", "elevations_are_depths"];
    desk.assert_refused(Task::Model, &with("geometry", "geometry = { headers = 'up.sgy' }"), &phrases);
    let traces =
        desk.traces(&with("geometry", "geometry = { headers = 'up.sgy', elevations_are_depths = true }"));
    let spread =
        with("geometry", "geometry = { sources = { x = 40, z = 20 }, receivers = { x = 10, z = 30 } }");
    assert_eq!(traces, desk.traces(&spread));
    desk.assert_refused(Task::Fwi, &(spread + "data = { file = 'up.sgy' }"), &["up.sgy is zero"]);
}

#[test]
fn records_that_gridlift_did_not_make_are_never_replaced() {
    let desk = Desk::new();
    desk.traces(&small(UNIFORM));
    let mut field = std::fs::read(desk.path("job-results/shots.sgy")).unwrap();
    field[..3200].fill(b' ');
    desk.write("job-results/shots.sgy", &field);
    desk.assert_refused(Task::Model, &small(UNIFORM), &["would replace", "shots.sgy"]);
    desk.assert_refused(Task::Rtm, &(small(UNIFORM) + "rtm = { smooth = 20 }"), &["would replace"]);
    assert_eq!(std::fs::read(desk.path("job-results/shots.sgy")).unwrap(), field);
}

#[test]
fn a_trace_that_ends_early_is_not_taken_for_silence() {
    let desk = Desk::new();
    let (last, kept) = (desk.traces(&small(UNIFORM)).row(3).to_owned(), 30);
    assert!(largest(last.iter().skip(kept)) > 0.5 * largest(&last));
    let mut file = std::fs::read(desk.path("job-results/shots.sgy")).unwrap();
    let start = file.len() - 4 * last.len() - 240;
    file[start + 114..][..2].copy_from_slice(&(kept as u16).to_be_bytes());
    desk.write("short.sgy", &file[..start + 240 + 4 * kept]);

    // The same step as in modelling, so that the true model fits exactly.
    let fwi = "data = { file = 'short.sgy' }\nfwi = { iterations = 1, bands = [20], max_vp = 2000 }";
    desk.run(Task::Fwi, &(small(UNIFORM) + fwi));
    let table = std::fs::read_to_string(desk.path("job-results/misfit.csv")).unwrap();
    let misfit: f64 = table.lines().nth(1).unwrap().split(',').nth(3).unwrap().parse().unwrap();
    assert!(misfit < 1e-8 * largest(&last).powi(2), "{table}");
    desk.assert_refused(Task::Model, &small("vp = 'short.sgy'"), &["trace 4 of", "30 samples"]);
}

#[test]
fn mistakes_in_a_job_are_named() {
    let desk = Desk::new();
    let moving = "geometry = { sources = { x = [40, 150], z = 0 }, receivers = { x = { first = 0, step = 20, count = 4 }, z = 0 }, moving = true }";
    for (key, line, phrases) in [
        ("solver", "solver = { free_surfce = true }", &["line 6", "unknown field `free_surfce`"][..]),
        ("solver", "solver = { dt = 0.004 }", &["unstable", "2.7729e-3 s"]),
        ("solver", "solver = { dt = 0,001 }", &["decimal comma"]),
        ("solver", "solver = { dt = 1e-8 }", &["steps, and the limit is"]),
        ("solver", "solver = { space_order = 5 }", &["must be even"]),
        ("solver", "solver = { memory = '10K' }", &["needs", "10.00 KiB"]),
        ("solver", "solver = { receiver = 'z' }", &["elastic"]),
        ("physics", "physics = 'elastic'", &["need `vs`"]),
        ("wavelet", "wavelet = { ricker = nan }", &["expected a number from"]),
        ("wavelet", r#"wavelet = { file = "C:\data\w.npy" }"#, &["single quotes"]),
        ("record", "record = { duration = 2000, interval = 0.004 }", &["500001 samples", "seconds"]),
        ("geometry", moving, &["trace 8 (shot 2, receiver 4)", "x = 210 m"]),
        ("model", "model = { vp = 2000, shape = { x = 21, z = 12 }, spacing = 10 }", &["velocity_unit"]),
        ("model", "model = { builtin = 'layers', spacing = [10, 5] }", &["which axis"]),
        (
            "model",
            "model = { builtin = 'layers', shape = { x = 9999999, y = 9999999, z = 9999999 } }",
            &["of memory"],
        ),
    ] {
        desk.assert_refused(Task::Model, &with(key, line), phrases);
    }
    desk.assert_refused(Task::Rtm, &small(UNIFORM), &["no records"]);
    let tti = small(&format!("{UNIFORM}, epsilon = 0.1, delta = 0.2")).replace("acoustic", "tti");
    desk.assert_refused(Task::Model, &tti, &["unstable where delta is larger"]);
    assert!(!desk.path("job-results").exists());
}

#[test]
fn records_that_could_give_no_image_are_refused() {
    let desk = Desk::new();
    desk.traces(&small(UNIFORM));
    let with_data = |name: &str| small(UNIFORM) + &format!("data = {{ file = 'job-results/{name}' }}\n");
    desk.assert_refused(Task::Rtm, &with_data("shots.npy"), &["gridlift convert"]);
    desk.assert_refused(
        Task::Rtm,
        &(with_data("shots.sgy") + "rtm = { mute_delay = 1 }"),
        &["mute leaves nothing"],
    );
}

#[test]
fn a_coarse_grid_is_reported() {
    let desk = Desk::new();
    assert!(desk.run(Task::Model, &small(UNIFORM)).contains("too few points per wavelength: 5.4"));
    assert!(!desk.run(Task::Model, &with("solver", "")).contains("warning"));
}
