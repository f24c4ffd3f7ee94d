//! The back end `cuda`: on a card if there is one, and otherwise on the emulator. `ptxas` needs neither.

use std::path::{Path, PathBuf};
use std::process::Command;

use gridlift_cuda::Gpu;
use gridlift_emulator::Assembler;
use rayon::prelude::*;

use crate::cases::{Case, texts};
use crate::gridlift;

#[test]
fn the_gpu_gives_the_expected_results_with_the_same_bits_in_any_launch_shape() {
    let is_emulated = Gpu::real_or_emulated().is_emulated();
    let is_too_large = |case: &Case| is_emulated && case.is_large();
    let cases = Case::all();
    cases.par_iter().enumerate().filter(|(_, case)| !is_too_large(case)).for_each(|(number, case)| {
        for precision in case.precisions() {
            let bits = case.check(precision, &["--backend", "cuda"]);
            for shape in if is_emulated { number..number + 1 } else { 0..5 } {
                let marching = ["--backend", "cuda", "--schedule", &format!("1,7,{}", shape + 1)];
                assert!(case.check(precision, &marching) == bits, "{} {marching:?}", case.folder.display());
            }
        }
    });
}

#[test]
fn without_a_card_it_says_why() {
    let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/waves/heat-2d/program.stencil");
    let mut command = Command::new(env!("CARGO_BIN_EXE_gridlift"));
    command.env_remove("GRIDLIFT_EMULATOR").env("CUDA_VISIBLE_DEVICES", "");
    let done = command.arg("run").arg(program).args(["--backend", "cuda"]).output().unwrap();
    let message = String::from_utf8(done.stderr).unwrap();
    assert_eq!(done.status.code(), Some(1));
    assert!(message.contains("`cuda` is not available here: ") && message.contains("cranelift"), "{message}");
}

#[test]
fn ptxas_assembles_every_case() {
    let Some(ptxas) = Assembler::find() else { return };
    let cases = Case::all();
    cases.par_iter().enumerate().filter(|(_, case)| case.json["expect"].is_object()).for_each(
        |(number, case)| {
            let precisions = case.precisions();
            let start = [
                "explain",
                "program.stencil",
                "--stage=ptx",
                "--precision",
                precisions[number % precisions.len()],
            ];
            let module = gridlift(&case.folder, [&start, &texts(&case.json["args"])[..]].concat());
            ptxas.check(&case.folder.to_string_lossy(), &module.unwrap());
        },
    );
}

/// The files under `folder`.
fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// The programs in a `.stencil` file, or in the `stencil!` blocks at the top level of a Rust file.
fn programs(path: &Path) -> Vec<String> {
    let text = || std::fs::read_to_string(path).unwrap();
    let body = |block: &str| block.split_once("\n}").unwrap().0.split_once(";\n").unwrap().1.to_owned();
    match path.extension().and_then(|extension| extension.to_str()) {
        // The benchmark declares the grid of some.
        Some("stencil") if !text().contains("grid x") => vec![format!("grid x, y, z;\n{}", text())],
        Some("stencil") => vec![text()],
        Some("rs") => text().split("\nstencil! {\n").skip(1).map(body).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn ptxas_assembles_every_example_and_benchmark() {
    let Some(ptxas) = Assembler::find() else { return };
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let paths = [files(&root.join("dsl-examples")), files(&root.join("benches"))].concat();
    let programs: Vec<_> = paths.iter().flat_map(|path| programs(path)).collect();
    assert!(programs.len() > 15);
    programs.par_iter().for_each(|text| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("example.stencil"), text).unwrap();
        let module = gridlift(folder.path(), ["explain", "example.stencil", "--stage=ptx"]);
        ptxas.check(text, &module.unwrap());
    });
}
