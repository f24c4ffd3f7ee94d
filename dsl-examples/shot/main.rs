//! Fires a seismic shot through a velocity model, and draws the wavefield and the shot gather.

mod model;
mod picture;
mod survey;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use gridlift_files::Outputs;

use model::Model;
use survey::Survey;

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// Fires a seismic shot through a velocity model, and draws the wavefield and the shot gather.
#[derive(Parser)]
#[command(name = "shot", allow_negative_numbers = true)]
struct Arguments {
    /// Velocities in m/s or km/s, one row for each depth: .npy, or else raw little-endian f32
    /// [default: built-in layers]
    #[arg(requires = "spacing")]
    velocity: Option<PathBuf>,
    /// The shape of a raw file as it is stored, slow axis first
    #[arg(long, num_args = 2, value_names = ["ROWS", "COLUMNS"], requires = "velocity", action = clap::ArgAction::Set)]
    shape: Option<Vec<usize>>,
    /// The distance between the file's nodes
    #[arg(long, value_name = "METRES", value_parser = positive, requires = "velocity")]
    spacing: Option<f64>,
    /// Each row of the file is a vertical trace
    #[arg(long, requires = "velocity")]
    transpose: bool,
    /// The source's distance from the left edge [default: the middle]
    #[arg(long, value_name = "METRES")]
    source: Option<f64>,
    /// The wavelet's peak frequency [default: the highest that the grid carries well]
    #[arg(long, value_name = "HZ", value_parser = positive)]
    frequency: Option<f64>,
    /// How long to record [default: until the bottom's echo reaches the edges]
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    duration: Option<f64>,
    /// The time step [default: 80% of the largest stable one]
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    dt: Option<f64>,
    /// The picture of the wavefield at four moments
    #[arg(long, value_name = "PNG", default_value = "wavefield.png")]
    wavefield: PathBuf,
    /// The picture of what the receivers heard
    #[arg(long, value_name = "PNG", default_value = "gather.png")]
    gather: PathBuf,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|n: &f64| n.is_normal() && *n > 0.0).ok_or("it must be a number above zero")
}

fn run(arguments: &Arguments) -> Result<()> {
    gridlift_files::discard_drafts_on_signals()?;
    Outputs::check([&arguments.wavefield, &arguments.gather].into_iter())?;
    let model = match arguments.velocity.as_ref().zip(arguments.spacing) {
        Some((path, spacing)) => Model::read(path, arguments.shape.as_deref(), spacing, arguments.transpose)?,
        None => Model::layered(),
    };
    let survey = Survey::plan(&model, arguments)?;
    println!("model      {model}\nshot       {survey}");

    let record = survey.fire(&model)?;
    let (compile, run) = (record.report.compile_seconds, record.report.run_seconds);
    println!("compile    {:.1} ms", compile * 1e3);
    println!("run        {run:.3} s, {:.2} GPts/s", record.points_updated / run / 1e9);

    let mut outputs = Outputs::default();
    outputs.add(&arguments.wavefield, |file| picture::wavefield(&model, &record.snapshots, file))?;
    outputs.add(&arguments.gather, |file| picture::gather(&model, &record.traces.view(), survey.dt, file))?;
    outputs.commit()?;
    println!("wrote      {} and {}", arguments.wavefield.display(), arguments.gather.display());
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run(&Arguments::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {}", error.to_string().trim_start_matches("error: "));
    ExitCode::FAILURE
}
