//! The order of the passes.

use gridlift_domain::Geometry;
use gridlift_kernel::Type;
use gridlift_lang::Diagnostic;
use gridlift_lang::ir::Equations;

use crate::lower::lower;
use crate::{Clusters, passes};

macro_rules! named {
    ($(#[$doc:meta])* $enum:ident { $($(#[$about:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $enum { $($(#[$about])* $variant,)* }

        impl $enum {
            /// All of them, in order.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            /// Its name on the command line.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

named! {
    /// An optimisation. Any of them can be turned off, which may change rounding and nothing else.
    Pass {
        /// Drops the parts of a new level's opening copy that the step overwrites.
        Copies = "copies",
        /// Replaces a `local` field by its definition.
        Substitute = "substitute",
        /// Lets a new level overwrite the oldest.
        InPlace = "in-place",
        /// Runs neighbouring statements in one loop nest.
        Fuse = "fuse",
        /// Divides out what a numerator shares with its divisor.
        Cancel = "cancel",
        /// Computes what no step changes once.
        Hoist = "hoist",
        /// Computes what neighbouring points share once.
        Reuse = "reuse",
        /// Multiplies by each weight once.
        Factorize = "factorize",
        /// Divides once by what several quotients share.
        Invert = "invert",
        /// Runs loops over different sets of a mesh as one, where they only add to a field.
        HardFuse = "hard-fuse",
    }
}

named! {
    /// A form of the program that can be printed.
    Stage {
        /// What the passes did and why, and what a run will cost.
        Summary = "summary",
        /// Statements with iteration spaces, guards and dependences, before any pass.
        Clusters = "clusters",
        /// The same once circular buffers have their sizes and modulo dimensions.
        Stepped = "stepped",
        /// The same after fusion.
        Fused = "fused",
        /// The same after all passes.
        Optimized = "optimized",
        /// Index macros and kernels over flat offsets.
        Linearized = "linearized",
        /// Cranelift IR.
        Clif = "clif",
        /// Machine code.
        Assembly = "asm",
        /// One PTX module with the GPU's functions.
        Ptx = "ptx",
    }
}

/// What a program is compiled for.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// The lengths become constants. Of the spacings, only which are equal matters.
    pub geometry: &'a Geometry,
    /// The type of the fields' entries.
    pub precision: Type,
    /// The passes to skip.
    pub disabled: &'a [Pass],
}

/// Lowers `equations` into clusters and optimises them, showing each stage to `observe`.
pub fn optimize(
    equations: &Equations,
    target: Target<'_>,
    observe: &mut dyn FnMut(Stage, &Clusters),
) -> Result<Clusters, Diagnostic> {
    let run = |pass, transform: fn(&mut Clusters), clusters: &mut Clusters| {
        if !target.disabled.contains(&pass) {
            transform(clusters);
        }
    };
    let mut clusters = lower(equations, target.geometry, target.precision)?;
    observe(Stage::Clusters, &clusters);

    run(Pass::Copies, passes::trim_copies, &mut clusters);
    // Inlining moves reads later, so it comes before anything that depends on the last read.
    run(Pass::Substitute, passes::substitute, &mut clusters);
    run(Pass::InPlace, passes::step_in_place, &mut clusters);
    observe(Stage::Stepped, &clusters);

    run(Pass::Fuse, passes::fuse, &mut clusters);
    observe(Stage::Fused, &clusters);

    // This can leave a field to the divisor alone, which hoisting then replaces.
    run(Pass::Cancel, passes::cancel, &mut clusters);
    // Factorizing dissolves the subexpressions that these two look for.
    run(Pass::Hoist, passes::hoist, &mut clusters);
    run(Pass::Reuse, passes::reuse, &mut clusters);
    run(Pass::Factorize, passes::factorize, &mut clusters);
    // Only now are divisors that differed by a weight the same.
    run(Pass::Invert, passes::invert, &mut clusters);
    // No other pass knows of guests, so this one comes last.
    run(Pass::HardFuse, passes::hard_fuse, &mut clusters);
    observe(Stage::Optimized, &clusters);
    Ok(clusters)
}
