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
