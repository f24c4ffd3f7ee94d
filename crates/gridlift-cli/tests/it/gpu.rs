//! The back end `cuda`: on a card if there is one, and otherwise on the emulator. `ptxas` needs neither.

use std::path::Path;
use std::process::Command;

use gridlift_cuda::Gpu;
use gridlift_emulator::Assembler;
use rayon::prelude::*;

use crate::cases::{Case, texts};
use crate::gridlift;

#[test]
fn the_gpu_gives_the_expected_results_with_the_same_bits_in_any_launch_shape() {
    let is_emulated = Gpu::real_or_emulated().name() == "emulator";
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
