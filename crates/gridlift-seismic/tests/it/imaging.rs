//! Migration and inversion.

use gridlift::ndarray::{Array2, Ix2, Ix3, s};
use gridlift_segy::{Reader, Sampling};
use gridlift_seismic::{Job, Task};

use crate::resume::interrupt;
use crate::{Desk, job};

/// Models shots over a step in vp between nodes `DEPTH - 1` and `DEPTH`, and returns a job that migrates them
/// in the upper velocity alone.
fn reflector(desk: &Desk, physics: &str, below: f32, solver: &str) -> String {
    let vp = Array2::from_shape_fn((61, 41), |(_, k)| if k < DEPTH { 2000.0 } else { below });
    desk.save("vp.npy", vp.view().into_dyn());
    let points = ["x = [200, 400], z = 20", "x = { first = 0, step = 20, count = 31 }, z = 20"];
    let rock =
        "shape = { x = 61, z = 41 }, axes = 'xz', vs = 0, rho = 1000, q = 200, epsilon = 0.1, delta = 0.1";
    let width = if physics == "tti" { 40 } else { 10 };
    let text = |vp: &str| {
        job(
            physics,
            &format!("{rock}, vp = {vp}"),
            points,
            0.6,
            &format!("width = {width}, sinc_radius = 4, {solver}"),
        )
    };
    desk.run(Task::Model, &text("'vp.npy'"));
    let lines = text("2000").lines().filter(|line| !line.contains("geometry")).collect::<Vec<_>>().join("\n");
    lines + "data = { file = 'job-results/shots.sgy' }\n"
}

const DEPTH: usize = 29;

/// The node and the value of the strongest sample of a trace of the image.
fn strongest<'a>(trace: impl IntoIterator<Item = &'a f64>) -> (usize, f64) {
    trace.into_iter().copied().enumerate().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).unwrap()
}

#[test]
fn a_flat_reflector_images_at_its_depth_with_its_sign() {
    for (physics, below) in [
        ("acoustic", 2400.0),
        ("acoustic", 1700.0),
        ("variable-density", 2400.0),
        ("viscoacoustic", 2400.0),
        ("tti", 2400.0),
        ("elastic", 2400.0),
    ] {
        let desk = Desk::new();
        desk.run(Task::Rtm, &reflector(&desk, physics, below, ""));
        let image = desk.result::<Ix2>("image.npy");
        for (node, value) in image.slice(s![20..41, ..]).outer_iter().map(strongest) {
            assert!(
                [DEPTH - 1, DEPTH].contains(&node) && (value > 0.0) == (below > 2000.0),
                "{physics}: {value} at {node}"
            );
        }
        let file = Reader::open(&desk.path("job-results/image.sgy")).unwrap();
        assert_eq!((file.sampling(), file.header(60).unwrap().cdp_x), (Some(Sampling::Depth(10.0)), 600.0));
        assert_eq!(file.read_all().unwrap().mapv(f64::from), image);
    }
}

#[test]
fn a_cube_images_too() {
    let desk = Desk::new();
    let vp = gridlift::ndarray::Array3::from_shape_fn(
        (21, 19, 30),
        |(_, _, k)| if k < 24 { 2000.0 } else { 2400.0 },
    );
    desk.save("vp.npy", vp.view().into_dyn());
    let points = [
        "x = 100, y = 90, z = 0",
        "x = { first = 0, step = 20, count = 11 }, y = { first = 10, step = 20, count = 9 }, z = 0",
    ];
    let text = |vp: &str| {
        job(
            "acoustic",
            &format!("shape = {{ x = 21, y = 19, z = 30 }}, axes = 'xyz', vp = {vp}"),
            points,
            0.44,
            "width = 6, sinc_radius = 2",
        )
    };
    desk.run(Task::Model, &text("'vp.npy'"));
    desk.run(
        Task::Rtm,
        &(text("2000") + "data = { file = 'job-results/shots.sgy' }\nrtm = { mute_delay = -0.03 }"),
    );
    let (node, value) = strongest(desk.result::<Ix3>("image.npy").slice(s![10, 9, ..]));
    assert!([23, 24].contains(&node) && value > 0.0, "{value} at {node}");
}

#[test]
fn the_image_does_not_depend_on_memory_threads_or_interruptions() {
    let desk = Desk::new();
    let text = reflector(&desk, "acoustic", 2400.0, "threads = 2");
    desk.run(Task::Rtm, &text);
    let expected = desk.result::<Ix2>("image.npy");
    let frugal = text.replace("threads = 2", "threads = 1, memory = '3M'");
    interrupt(&desk, Task::Rtm, &frugal, "image.png");
    assert!(desk.run(Task::Rtm, &frugal).contains("resuming: 2 of 2"));
    assert!(
        crate::largest(&(desk.result::<Ix2>("image.npy") - &expected)) < 1e-4 * crate::largest(&expected)
    );

    interrupt(&desk, Task::Rtm, &text, "image.png");
    let mut records = std::fs::read(desk.path("job-results/shots.sgy")).unwrap();
    *records.last_mut().unwrap() ^= 1;
    desk.write("job-results/shots.sgy", records);
    assert!(!desk.run(Task::Rtm, &text).contains("resuming"));
}

/// A fast lens under 40 m of water, seen from above and below.
fn lens(desk: &Desk) -> String {
    let vp = Array2::from_shape_fn((31, 27), |(i, k)| match (i as f32 - 15.0).hypot(k as f32 - 14.0) {
        _ if k < 4 => 1900.0,
        distance => 2000.0 + 200.0 * (-(distance / 5.0).powi(2)).exp(),
    });
    desk.save("vp.npy", vp.view().into_dyn());
    let points = ["x = [30, 270], z = 20", "x = { first = 0, step = 30, count = 11 }, z = [20, 250]"];
    job(
        "acoustic",
        "vp = 'vp.npy', axes = 'xz', water_depth = 40",
        points,
        0.36,
        "width = 6, sinc_radius = 2",
    ) + "fwi = { smooth = 150, bands = [10, 25], iterations = 3, min_vp = 1990, max_vp = 2100 }"
}

#[test]
fn inversion_lowers_the_misfit_and_the_error_within_its_bounds_and_resumes() {
    let desk = Desk::new();
    interrupt(&desk, Task::Fwi, &lens(&desk), "misfit.png");
    assert!(
        desk.run(Task::Fwi, &lens(&desk))
            .lines()
            .filter(|line| line.contains("iteration"))
            .all(|line| line.contains("resumed"))
    );
    let table = std::fs::read_to_string(desk.path("job-results/misfit.csv")).unwrap();
    let rows: Vec<Vec<f64>> =
        table.lines().skip(1).map(|row| row.split(',').map(|cell| cell.parse().unwrap()).collect()).collect();
    let (first, last) = (&rows[0], &rows[rows.len() - 1]);
    assert!(last[0] == 6.0 && last[3] < 0.1 * first[3] && last[4] < 0.7 * first[4], "{table}");

    let vp = desk.result::<Ix2>("inverted.npy");
    assert!(vp.slice(s![.., ..4]).iter().all(|&vp| vp == 1900.0));
    assert!(vp.slice(s![.., 4..]).iter().all(|vp| (1990.0..=2100.0).contains(vp)));
    assert_eq!(vp[[15, 14]], 2100.0);
    desk.assert_refused(
        Task::Fwi,
        &lens(&desk).replace("1990", "2050"),
        &["starting vp", "z = 40 m", "min_vp"],
    );
}

#[test]
fn the_example_runs_with_every_physics() {
    for physics in ["acoustic", "variable-density", "tti", "viscoacoustic", "elastic"] {
        let desk = Desk::new();
        let text = Job::EXAMPLE
            .replace("\"acoustic\"", &format!("'{physics}'"))
            .replace("count = 15 ", "count = 1 ")
            .replace("2.2", "0.2");
        let traces = desk.traces(&text);
        assert!(traces.dim() == (151, 51) && crate::largest(&traces) > 0.1, "{physics}");
    }
}
