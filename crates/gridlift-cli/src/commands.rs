//! The subcommands, and the examples in their help.

use clap::Parser;
use clap::builder::PossibleValuesParser;
use gridlift::Stage;

use crate::options::Options;
use crate::{convert, info, plot, seismic};

/// Compiles and runs stencil programs, and converts and draws their results.
#[derive(Parser)]
#[command(name = "gridlift", version)]
#[command(after_help = "\
Example: a hot spot that spreads
  echo 'grid x, y; u: TimeFunction; u = exp(-((x - 50)^2 + (y - 50)^2) / 20);
        for t { solve u[t+1]: u.dt = u.laplace; }' > heat.stencil
  gridlift run heat.stencil --shape 100 --dt 0.1 --steps 0..500 --out u=u.npy
  gridlift plot u.npy

Each command's --help has more examples.")]
pub enum Command {
    /// Runs a program.
    #[command(after_help = "\
Examples:
  gridlift run heat.stencil --dt 0.1 --steps 0..500 --in u=start.npy --out u=end.npy
  gridlift run heat.stencil --shape 200,300 --spacing 0.5 --dt 0.05 --steps 0..500 --out u=end.vti
  gridlift run wave.stencil --in vp=vp.npy --in src=wavelet.npy --coords src=where.npy \\
      --spacing 10 --dt 0.001 --steps 0..2000 --stream u=wavefield.npy")]
    Run(Options),
    /// Checks a program without running it.
    #[command(after_help = "\
Examples:
  gridlift check heat.stencil
  gridlift check wave.stencil --in vp=vp.npy")]
    Check(Options),
    /// Prints one stage of a program's compilation.
    #[command(after_help = "\
Examples:
  gridlift explain wave.stencil --shape 512
  gridlift explain wave.stencil --stage equations")]
    Explain {
        #[command(flatten)]
        options: Options,
        /// The stage to print.
        #[arg(long, default_value = "summary", value_parser = stages())]
        stage: String,
    },
    /// Says what a SEG-Y, Seismic Unix or .npy file holds.
    #[command(after_help = "\
Examples:
  gridlift info shots.sgy
  gridlift info u.npy")]
    Info(info::Arguments),
    /// Converts between SEG-Y, Seismic Unix and .npy, or to ParaView's .vti.
    #[command(after_help = "\
Examples:
  gridlift convert shots.sgy shots.npy
  gridlift convert rec.npy rec.sgy --transpose --dt 0.002
  gridlift convert image.npy image.sgy --dz 10 --spacing 12.5
  gridlift convert u.npy u.vti --spacing 10")]
    Convert(convert::Arguments),
    /// Draws an array or a slice of one as a PNG, or a saved wavefield as a GIF.
    #[command(after_help = "\
Examples:
  gridlift plot vp.npy --spacing 15 --labels 'Depth (m),x (m)' --quantity 'Velocity (m/s)'
  gridlift plot shots.sgy gather.png --shot 7
  gridlift plot cube.npy --slice :,40,: --transpose
  gridlift plot wavefield.npy wavefield.gif
  gridlift plot misfit.npy --log")]
    Plot(plot::Arguments),
    /// Simulates, migrates or inverts seismic shots, as a job file describes.
    #[command(
        subcommand,
        after_help = "\
Examples:
  gridlift seismic rtm --example
  gridlift seismic example > job.toml
  gridlift seismic fwi job.toml"
    )]
    Seismic(seismic::Command),
    /// Prints a script that completes this command's words in a shell.
    #[command(after_help = "\
Examples:
  source <(gridlift completions bash)
  gridlift completions zsh > ~/.zfunc/_gridlift
  gridlift completions fish > ~/.config/fish/completions/gridlift.fish")]
    Completions {
        /// The shell.
        shell: clap_complete::Shell,
    },
}

fn stages() -> PossibleValuesParser {
    PossibleValuesParser::new(["parse", "equations"].into_iter().chain(Stage::ALL.map(Stage::name)))
}
