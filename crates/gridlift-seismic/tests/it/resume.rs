//! A job that stopped goes on from its own shots, and from no others.

use std::fs;

use gridlift::ndarray::Array2;
use gridlift_seismic::Task;

use crate::{Desk, job};

/// Runs a job, but takes the place of its result `name` once it has begun, so that it fails at the very end.
pub fn interrupt(desk: &Desk, task: Task, text: &str, name: &str) {
    let place = desk.path("job-results").join(name);
    let _ = fs::remove_file(&place);
    let cue = if task == Task::Fwi { "iteration" } else { "memory" };
    desk.run_with(task, text, |line| drop(line.contains(cue).then(|| fs::create_dir(&place)))).unwrap_err();
    fs::remove_dir(place).unwrap();
}

fn survey(desk: &Desk, vp: f32, solver: &str) -> String {
    desk.save("vp.npy", Array2::from_elem((21, 12), vp).view().into_dyn());
    let solver = format!("width = 4, dt = 0.002, {solver}");
    job(
        "acoustic",
        "vp = 'vp.npy', axes = 'xz'",
        ["x = [40, 90, 150], z = 20", "x = [10, 100], z = 30"],
        0.2,
        &solver,
    )
}

#[test]
fn finished_shots_are_not_run_again() {
    let desk = Desk::new();
    let expected = desk.traces(&survey(&desk, 2000.0, "threads = 1"));
    assert!(!desk.path("job-results/resume-model").exists());

    interrupt(&desk, Task::Model, &survey(&desk, 2000.0, "threads = 1"), "model.png");
    let files =
        fs::read_dir(desk.path("job-results/resume-model")).unwrap().map(|entry| entry.unwrap().path());
    let shots: Vec<_> = files.filter(|path| path.extension().is_some()).collect();
    fs::remove_file(&shots[0]).unwrap();
    fs::write(&shots[1], "GLRESUME").unwrap();
    let said = desk.run(Task::Model, &(survey(&desk, 2000.0, "threads = 3") + "# a comment changes nothing"));
    assert!(said.contains("resuming: 1 of 3 shots") && said.contains("3 shots at a time"), "{said}");
    assert_eq!(desk.result::<gridlift::ndarray::Ix2>("shots.npy"), expected);
}

#[test]
fn shots_of_other_inputs_are_not_used() {
    let desk = Desk::new();
    let changes = [
        (2001.0, "", ""),
        (2000.0, "ricker = 15", "ricker = 14"),
        (2000.0, "z = 30", "z = 31"),
        (2000.0, "width = 4", "width = 5"),
    ];
    for (vp, old, new) in changes {
        interrupt(&desk, Task::Model, &survey(&desk, 2000.0, ""), "model.png");
        assert!(
            !desk.run(Task::Model, &survey(&desk, vp, "").replace(old, new)).contains("resuming"),
            "{vp} {new}"
        );
    }
}
