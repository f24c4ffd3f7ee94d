//! Times kernels, the compiler and each pass, through the public API. Run it on an idle machine.

mod workload;

use std::process::Command;
use std::time::Instant;

use clap::Parser;
use gridlift::{Backend, Options, Pass, Schedule};

use crate::workload::{WORKLOADS, Workload};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Settings {
    /// The workloads to time [default: all].
    names: Vec<String>,
    /// Also times each workload with each pass turned off, and without time tiles.
    #[arg(long)]
    passes: bool,
    /// Also times Devito, with this Python interpreter.
    #[arg(long, value_name = "PYTHON")]
    devito: Option<String>,
    /// How often to run each; the median counts.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

fn main() -> Result<()> {
    let settings = Settings::parse();
    if let Some(name) =
        settings.names.iter().find(|name| WORKLOADS.iter().all(|workload| workload.name != **name))
    {
        return Err(
            format!("there is no `{name}`; there are {:?}", WORKLOADS.map(|workload| workload.name)).into()
        );
    }
    for workload in WORKLOADS
        .iter()
        .filter(|it| settings.names.is_empty() || settings.names.iter().any(|name| name == it.name))
    {
        println!(
            "{}: order {}, {:?}, {} steps",
            workload.name, workload.order, workload.shape, workload.steps
        );
        if workload.steps == 1 { time_calls(workload) } else { time_variants(workload, &settings) }?;
    }
    Ok(())
}

/// What a whole call costs once its code is compiled.
fn time_calls(workload: &Workload) -> Result<()> {
    const CALLS: u32 = 100_000;
    let mut prepared = workload.prepare(Options::new())?;
    prepared.run()?;
    let clock = Instant::now();
    (0..CALLS).try_for_each(|_| prepared.run().map(drop))?;
    println!("    {:.2?} a call", clock.elapsed() / CALLS);
    Ok(())
}

fn time_variants(workload: &Workload, settings: &Settings) -> Result<()> {
    let backends = [Backend::Avx512, Backend::Avx2, Backend::Cranelift]
        .into_iter()
        .filter(|backend| backend.is_available());
    let mut variants: Vec<_> =
        backends.map(|backend| (backend.name().to_string(), Options::new().backend(backend))).collect();
    if settings.passes {
        variants
            .extend(Pass::ALL.map(|pass| (format!("without {}", pass.name()), Options::new().disable(pass))));
        variants.push((
            "without time tiles".into(),
            Options::new().schedule(Schedule { steps: 1, front: 1, width: 32 }),
        ));
    }
    // Rounds go through all variants in turn, so that a busy spell hurts them alike.
    let mut reports = vec![Vec::new(); variants.len()];
    let mut devito = Vec::new();
    for _ in 0..settings.rounds {
        for ((_, options), reports) in variants.iter().zip(&mut reports) {
            reports.push(workload.prepare(options.clone())?.run()?);
        }
        devito.extend(settings.devito.as_ref().map(|python| devito_seconds(python, workload)).transpose()?);
    }
    for ((name, _), reports) in variants.iter().zip(reports) {
        let speed = workload.gigapoints() / median(reports.iter().map(|report| report.run_seconds).collect());
        // Later rounds find their kernels in the cache.
        let (milliseconds, megabytes) =
            (reports[0].compile_seconds * 1e3, reports[0].field_bytes as f64 / 1e6);
        println!(
            "    {name:<24}{speed:>7.2} GPts/s   compiled in {milliseconds:>5.1} ms   {megabytes:>7.1} MB"
        );
    }
    if !devito.is_empty() {
        println!("    {:<24}{:>7.2} GPts/s", "Devito", workload.gigapoints() / median(devito));
    }
    Ok(())
}

fn devito_seconds(python: &str, workload: &Workload) -> Result<f64> {
    let numbers =
        [workload.order as usize, workload.steps as usize].into_iter().chain(workload.shape.iter().copied());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/twins.py");
    let done = Command::new(python)
        .envs([("DEVITO_LANGUAGE", "openmp"), ("DEVITO_LOGGING", "ERROR"), ("OMP_PROC_BIND", "spread")])
        .args([script, workload.name])
        .args(numbers.map(|number| number.to_string()))
        .output()?;
    let failure = |_| format!("Devito failed: {}", String::from_utf8_lossy(&done.stderr));
    Ok(String::from_utf8_lossy(&done.stdout).trim().parse().map_err(failure)?)
}

fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}
