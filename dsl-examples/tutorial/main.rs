//! The tutorial. Each lesson solves an equation and checks its answer against a known solution.

mod l01_heat;
mod l02_advection;
mod l03_acoustic;
mod l04_tti;
mod l05_elastic;
mod l06_maxwell;
mod l07_shallow_water;
mod l08_cavity;
mod l09_mesh;
mod l10_builder;
mod l11_inversion;

use std::f64::consts::PI;

use clap::Parser;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
type Lesson = fn() -> Result;

/// Lists the lessons in order, and makes each a test.
macro_rules! lessons {
    ($($lesson:ident),*) => {
        const LESSONS: &[(&str, Lesson)] = &[$((stringify!($lesson), $lesson::run)),*];
        $(#[test] fn $lesson() -> Result { $lesson::run() })*
    };
}

lessons! {
    l01_heat, l02_advection, l03_acoustic, l04_tti, l05_elastic,
    l06_maxwell, l07_shallow_water, l08_cavity, l09_mesh, l10_builder, l11_inversion
}

/// Runs lessons of the Gridlift tutorial.
#[derive(Parser)]
#[command(name = "tutorial")]
struct Arguments {
    /// Their numbers [default: all]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=LESSONS.len() as i64))]
    lessons: Vec<u8>,
}

fn main() -> Result {
    let chosen = Arguments::parse().lessons;
    for (number, (name, run)) in (1..).zip(LESSONS) {
        if chosen.is_empty() || chosen.contains(&number) {
            println!("{name}.rs");
            run()?;
        }
    }
    Ok(())
}

/// Prints an error, and fails unless it is within the limit.
fn check(what: &str, error: f64, limit: f64) -> Result {
    println!("    {what}: {error:.1e} (limit {limit:.0e})");
    if error <= limit { Ok(()) } else { Err(format!("{what} is {error:e}, above {limit:e}").into()) }
}

/// The largest magnitude, or NaN if there is one.
fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap_or(f64::NAN)
}

/// The Ricker wavelet, which peaks at time zero.
fn ricker(frequency: f64, time: f64) -> f64 {
    let phase = (PI * frequency * time).powi(2);
    (1.0 - 2.0 * phase) * (-phase).exp()
}
