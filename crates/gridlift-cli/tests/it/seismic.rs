//! `gridlift seismic`. The physics has its tests in its own crate.

use crate::{gridlift, load};

#[test]
fn the_printed_example_is_a_job_whose_results_lie_beside_it() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let example = gridlift(folder, ["seismic", "example"]).unwrap();
    let short = example.replace("count = 15 ", "count = 1 ").replace("duration = 2.2", "duration = 0.4");
    std::fs::create_dir(folder.join("line")).unwrap();
    std::fs::write(folder.join("line/job.toml"), short).unwrap();

    gridlift(folder, ["seismic", "model", "line/job.toml"]).unwrap();
    assert_eq!(load(&folder.join("line/job-results/shots.npy")).0, [151, 101]);
    gridlift(folder, ["seismic", "rtm", "line/job.toml", "--output", "here"]).unwrap();
    assert_eq!(load(&folder.join("here/image.npy")).0, [301, 121]);
    assert!(gridlift(folder, ["seismic", "fwi", "none.toml"]).unwrap_err().contains("cannot read none.toml"));
}

#[test]
fn a_job_runs_on_the_back_end_that_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let job = "model = { builtin = 'layers', shape = { x = 12, z = 10 }, spacing = 20 }
        wavelet = { ricker = 15 }
        geometry = { sources = { x = 70, z = 20 }, receivers = { x = [40, 150], z = 20 } }
        record = { duration = 0.2, interval = 0.008 }
        solver = { width = 4, space_order = 2, sinc_radius = 2 }
        rtm = { smooth = 40, mute = false }";
    std::fs::write(folder.path().join("job.toml"), job).unwrap();
    let [cpu, gpu] = ["cranelift", "cuda"].map(|backend| {
        gridlift(folder.path(), ["seismic", "rtm", "job.toml", "--backend", backend, "--output", backend])
            .unwrap();
        load(&folder.path().join(backend).join("image.npy")).1
    });
    let peak = cpu.iter().fold(0.0, |peak: f64, value| peak.max(value.abs()));
    assert!(peak > 0.0 && cpu.iter().zip(gpu).all(|(cpu, gpu)| (cpu - gpu).abs() < 1e-3 * peak));
}
