//! Times waves on the GPU, beside the card's copy bandwidth and the same acoustic step in JAX.

#[allow(dead_code)]
#[path = "../workload.rs"]
mod workload;

use std::process::Command;

use clap::Parser;
use gridlift::{Backend, Options};
use gridlift_cuda::Gpu;

use crate::workload::Workload;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const ACOUSTIC: &str = include_str!("../../programs/acoustic.stencil");
const SPACE: &str = "grid x, y, z;";

/// The name, preamble, text and order of each program, and the bytes that a point must move in a step.
const WAVES: [(&str, &str, &str, u32, f64); 4] = [
    ("acoustic, order 8", SPACE, ACOUSTIC, 8, 20.0),
    ("acoustic, order 4", SPACE, ACOUSTIC, 4, 20.0),
    ("TTI, order 8", "", include_str!("../../programs/tilted.stencil"), 8, 52.0),
    ("elastic, order 8", "", include_str!("../../programs/solid.stencil"), 8, 128.0),
];

#[derive(Parser)]
struct Settings {
    /// The length of each of the three axes.
    #[arg(long, default_value_t = 512, value_parser = clap::value_parser!(u16).range(8..))]
    size: u16,
    /// The steps in each run.
    #[arg(long, default_value_t = 600, value_parser = clap::value_parser!(i64).range(1..))]
    steps: i64,
    /// Also times JAX, with this Python interpreter.
    #[arg(long, value_name = "PYTHON")]
    jax: Option<String>,
}

fn main() -> Result<()> {
    let Settings { size, steps, jax } = Settings::parse();
    let (gpu, shape) = (Gpu::shared()?, &*vec![usize::from(size); 3].leak());
    let bandwidth = gpu.copy_bandwidth(8 * shape.iter().product::<usize>())? / 1e9;
    println!("{}: it copies {bandwidth:.0} GB/s, read and written; {shape:?}, {steps} steps", gpu.name());
    for (name, preamble, text, order, bytes) in WAVES {
        let workload = Workload { name, preamble, text, order, shape, steps };
        let mut prepared = workload.prepare(Options::new().backend(Backend::Cuda))?;
        // The first run also sends the fields, inspects the points and tunes.
        let first = prepared.run()?;
        let mut seconds = [prepared.run()?, prepared.run()?, prepared.run()?].map(|it| it.run_seconds);
        seconds.sort_by(f64::total_cmp);
        let [speed, at_first] =
            [seconds[1], first.run_seconds].map(|seconds| workload.gigapoints() / seconds);
        println!(
            "{name:<20}{speed:>8.1} GPts/s, {:>3.0}% of the copy's limit; first run {at_first:.1}, compiled in {:.2} s",
            100.0 * speed * bytes / bandwidth,
            first.compile_seconds
        );
    }
    if let Some(python) = jax {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/jax_twin.py");
        if !Command::new(python).args([script, &size.to_string(), &steps.to_string()]).status()?.success() {
            return Err("JAX failed".into());
        }
    }
    Ok(())
}
