//! The subcommands, and the examples in their help.

use clap::Parser;
use clap::builder::PossibleValuesParser;
use gridlift::Stage;

use crate::options::Options;
use crate::{convert, gradient, info, plot, seismic};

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
      --spacing 10 --dt 0.001 --steps 0..2000 --stream u=wavefield.npy
  mpirun -n 4 gridlift run heat.stencil --dt 0.1 --steps 0..500 --in u=start.npy --out u=end.npy")]
    Run(Options),
    /// Runs a program and its adjoint, for the exact gradient of a result.
    #[command(after_help = "\
Examples:
  gridlift gradient fit.stencil --of misfit --wrt kappa=gradient.npy --out misfit=misfit.npy \\
      --in kappa=guess.npy --in measured=measured.npy --dt 0.1 --steps 0..500
  gridlift gradient wave.stencil --adjoint rec=residual.npy --wrt vp=gradient.npy --memory 500M \\
      --in vp=vp.npy --in src=wavelet.npy --coords src=where.npy --coords rec=line.npy --dt 0.001 --steps 0..2000")]
    Gradient {
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        arguments: gradient::Arguments,
    },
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
  gridlift explain wave.stencil --shape 512 --ranks 8
  gridlift explain wave.stencil --stage equations
  gridlift explain wave.stencil --of rec --wrt vp")]
    Explain {
        #[command(flatten)]
        options: Options,
        /// The stage to print [default: summary, or equations with --wrt].
        #[arg(long, value_parser = stages())]
        stage: Option<String>,
        #[command(flatten)]
        derivative: gradient::Explained,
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

impl Command {
    /// Whether it takes no notice of other processes that a launcher has started.
    pub fn works_alone(&self) -> bool {
        match self {
            Self::Run(options) | Self::Gradient { options, .. } => options.ranks == [1],
            Self::Seismic(command) => command.works_alone(),
            _ => true,
        }
    }
}

fn stages() -> PossibleValuesParser {
    PossibleValuesParser::new(["parse", "equations"].into_iter().chain(Stage::ALL.map(Stage::name)))
}
