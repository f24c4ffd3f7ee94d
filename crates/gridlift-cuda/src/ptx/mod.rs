//! Kernel IR to PTX.
//!
//! A function takes one parameter: an array of the 8-byte words that it uses. All arithmetic has a
//! rounding mode, which keeps the assembler from merging operations, so every way to map a kernel to
//! threads gives the same bits.

mod flat;
mod gather;
mod march;
mod operations;
mod planes;
mod stage;
mod writer;

pub(crate) use self::flat::{Flat, additions};
pub(crate) use self::gather::{Gather, gather};
pub(crate) use self::march::{March, Shape};

/// The name of the function in a module that has one.
pub(crate) const ENTRY: &str = "gridlift";

/// Every card from Volta on runs this; `planes` is a block's shared memory.
pub(crate) const HEADER: &str =
    ".version 7.0\n.target sm_70\n.address_size 64\n\n.extern .shared .align 16 .b8 planes[];\n";

/// Where one word of a function's parameter comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Word {
    /// One of the routine's argument slots.
    Slot(usize),
    /// The start (0) or the end (1) of the loop at this depth.
    Bound(usize, usize),
    /// The address of the cells for contributions.
    Cells,
    /// The planes that each block marches through.
    Planes,
    /// How many planes ahead a march prefetches, if any.
    Prefetch,
}

/// The text of one function.
pub(crate) struct Function {
    body: String,
    pub words: Vec<Word>,
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

impl Function {
    pub(crate) fn named(&self, name: &str) -> String {
        let (bytes, [x, y, z]) = (8 * self.words.len(), self.block);
        let signature = format!(".visible .entry {name}(.param .align 8 .b8 words[{bytes}])");
        // With fewer threads on a multiprocessor, too few loads are in flight to keep memory busy.
        let blocks = if self.shared_bytes == 0 { (512 / (x * y * z)).max(1) } else { 1 };
        format!("\n{signature}\n.maxntid {x}, {y}, {z}\n.minnctapersm {blocks}\n{{\n{}}}\n", self.body)
    }

    /// A module with this function alone.
    pub(crate) fn module(&self) -> String {
        format!("{HEADER}{}", self.named(ENTRY))
    }
}
