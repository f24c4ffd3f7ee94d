//! The command under `mpirun`, with real ranks on this machine.

use std::path::Path;

use tempfile::TempDir;

use crate::cases::Case;
use crate::{gridlift_on, load};

fn folder_with(name: &str, text: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join(name), text).unwrap();
    folder
}

fn run(ranks: usize, folder: &TempDir, line: &str) -> Result<String, String> {
    gridlift_on(ranks, folder.path(), line.split_whitespace())
}

fn files(folder: &Path) -> usize {
    folder.read_dir().unwrap().count()
}

#[test]
fn waves_and_physics_give_the_bits_of_one_process() {
    let is_wanted =
        |case: &Case| ["waves", "physics"].iter().any(|it| case.folder.parent().unwrap().ends_with(it));
    let mut cases: Vec<_> = Case::all().into_iter().filter(is_wanted).collect();
    cases.sort_by(|a, b| a.folder.cmp(&b.folder));
    for (case, ranks) in cases.iter().zip([2, 3, 4].into_iter().cycle()) {
        // These grids are too small for deep margins to be chosen.
        let options = if ranks == 3 { &[][..] } else { &["--schedule", "2,4,8"] };
        let [mut one, mut several] = [1, ranks].map(|ranks| case.check_on(ranks, "f32", options));
        if case.folder.ends_with("shallow-water") {
            // Its last result is a sum.
            _ = (one.pop(), several.pop());
        }
        assert!(one == several, "{} on {ranks} ranks", case.folder.display());
    }
}

#[test]
fn a_gradient_that_recomputes_has_the_bits_of_one_process() {
    let program =
        "grid x, y; u: TimeFunction; a: Function; w: Function(axes = [y]); boundary u: x = periodic;
        u = sin(x + y^2); for t { u[t+1] = u + a * w * u.laplace; }";
    let folder = folder_with("p.stencil", program);
    let options = "p.stencil --shape 21,17 --steps 0..12 --in a=0.1 --in w=1.5";
    run(1, &folder, &format!("run {options} --out u=seed.npy")).unwrap();
    let [one, four] = [(1, "1"), (4, "2,2 --memory 2K")].map(|(ranks, more)| {
        let wanted = "--adjoint u=seed.npy --wrt a=a.npy --wrt w=w.npy --report r.json";
        run(ranks, &folder, &format!("gradient {options} {wanted} --ranks {more}")).unwrap();
        ["a.npy", "w.npy"].map(|name| load(&folder.path().join(name)))
    });
    let report = std::fs::read_to_string(folder.path().join("r.json")).unwrap();
    assert!(report.contains("checkpointed") && report.contains("\"ranks\": 4"), "{report}");
    assert!(one[0] == four[0] && one[0].1.iter().any(|&slope| slope != 0.0));
    assert!(four[1].0 == [17] && one[1].1.iter().zip(&four[1].1).all(|(a, b)| (a - b).abs() < 1e-6));
}

#[test]
fn an_error_on_any_rank_gives_one_message_and_no_file() {
    for (statements, options, words) in [
        ("u = 1 / (x - 55);", "", "on rank 2: the result `u` holds inf at [55]"),
        ("u = sqrt(55 - x); for t { u[t+1] = u + 0.1 * u[x-1]; }", "--steps 0..100000000", "`u` blew up"),
        (
            "for x in 1..x.len { u = u[x-1] + 1; }",
            "",
            "cannot be distributed over 3 ranks: along `x`, a sweep",
        ),
        ("u = 1;", "--ranks 2", "`--ranks` asks for 2, but 3 started"),
        ("u = 1;", "--ranks 3,0", "invalid value '0'"),
        ("u = 1;", "--no-such-option", "--no-such-option"),
    ] {
        let kind = if statements.contains("for t") { "TimeFunction" } else { "Function" };
        let folder = folder_with("p.stencil", &format!("grid x; u: {kind}; {statements}"));
        let message =
            run(3, &folder, &format!("run p.stencil --shape 60 --out u=u.npy {options}")).unwrap_err();
        assert!(message.contains(words) && message.matches("error:").count() == 1, "{message}");
        assert_eq!(files(folder.path()), 1);
    }
}

#[test]
fn shots_on_ranks_give_the_bits_of_one_process() {
    let job = "model = { builtin = 'layers', shape = { x = 16, z = 10 }, spacing = 20 }
        wavelet = { ricker = 15 }
        geometry = { sources = { x = [50, 90, 130, 170, 210], z = 20 }, receivers = { x = [40, 150], z = 20 } }
        record = { duration = 0.2, interval = 0.008 }
        solver = { width = 4, space_order = 2, sinc_radius = 2 }
        fwi = { smooth = 40, iterations = 2 }";
    let folder = folder_with("job.toml", job);
    let [one, three] = [1, 3].map(|ranks| {
        run(ranks, &folder, &format!("seismic fwi job.toml --output {ranks}")).unwrap();
        let results = folder.path().join(ranks.to_string());
        (["shots.npy", "inverted.npy"].map(|name| load(&results.join(name))), files(&results))
    });
    assert!(one == three);
}
