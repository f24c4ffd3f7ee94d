//! Times a run that saves every level of a wave: in one array, and streamed to each kind of store.

use gridlift::{Args, Grid, Operator, Options, Program, Store, TimeFunction};

const WAVE: &str = "grid x, y, z; const space_order = 4; u: TimeFunction(save);
    u[t = 1] = exp(-((x - 80)^2 + (y - 80)^2 + (z - 80)^2) / 30);
    for t { u[t+1] = 2 * u - u[t-1] + 0.1 * u.laplace; }";
const LENGTH: usize = 160;
const STEPS: i64 = 100;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let operator = Operator::<f32>::new(&Program::parse("wave", WAVE)?, Options::new())?;
    let grid = Grid::new([LENGTH; 3]);
    let stores = [
        ("one array", None),
        ("memory", Some(Store::memory())),
        // It is never committed, so it leaves no file behind.
        ("file", Some(Store::file(std::env::temp_dir().join("gridlift-bench.npy")))),
        ("lossless", Some(Store::compressed())),
        ("lossy within 1e-4", Some(Store::lossy(1e-4))),
    ];
    for (name, store) in stores {
        let mut u =
            store.map_or_else(|| TimeFunction::saved(&grid), |store| TimeFunction::streamed(&grid, store))?;
        let report = operator.run(&grid, 1..1 + STEPS, Args::new().bind("u", &mut u))?.report;
        let speed = LENGTH.pow(3) as f64 * STEPS as f64 / report.run_seconds / 1e9;
        println!("{name:<20}{speed:>6.2} GPts/s{:>8.0} MB", report.field_bytes as f64 / 1e6);
    }
    Ok(())
}
