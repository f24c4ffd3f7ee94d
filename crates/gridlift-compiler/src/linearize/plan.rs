//! What linearization gives: kernels, and what each call of one needs.

use std::ops::Range;

use gridlift_kernel::{Footprint, Kernel, Layout, Touch};
use gridlift_lang::ir::{AxisId, FieldId, IndexId};

use crate::tree::{Check, Phases};

/// A whole program as kernels.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The control flow, around positions in `routines`.
    pub phases: Phases<usize>,
    /// One for each cluster.
    pub routines: Vec<Routine>,
    /// One for each distinct buffer size and time offset, computed once a step.
    pub modulos: Vec<Modulo>,
}

/// A modulo dimension: the slot `(t + offset) mod size` of a circular buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Modulo {
    /// The number of slots.
    pub size: usize,
    /// The distance from level `t`, reduced to `0..size`.
    pub offset: i64,
}

impl Modulo {
    /// The slot at `step`.
    pub fn at(self, step: i64) -> usize {
        (step.rem_euclid(self.size as i64) + self.offset) as usize % self.size
    }
}

/// The kernels of one cluster. They share one block of 8-byte argument slots.
#[derive(Clone, Debug)]
pub struct Routine {
    /// The range of each loop, and the axis whose current range narrows it.
    pub loops: Vec<(Range<i64>, Option<AxisId>)>,
    /// How many argument slots there are.
    pub slots: usize,
    /// The slots that hold fields' addresses.
    pub bindings: Vec<Binding>,
    /// Fills the slots of the values that are the same at every point.
    pub prologue: Option<Kernel>,
    /// Fill the rolling buffers for each block, in order.
    pub producers: Vec<Producer>,
    /// The rolling buffers.
    pub scratch: Vec<Scratch>,
    /// The largest box that the rolling buffers serve.
    pub block: Vec<i64>,
    /// The cluster's own statements.
    pub kernel: Kernel,
    /// The loops that are fused with it, and their ranges. They must run too, in any order.
    pub guests: Vec<(Kernel, Range<i64>)>,
    /// For `inject` and `sample`: the kernel's one loop is over a table of entries.
    pub points: Option<Points>,
    /// Whether its outer loops are the grid's first axes and can be cut into tiles.
    pub can_tile: bool,
    /// Whether points of different boxes may add to one entry.
    pub collides: bool,
}

impl Routine {
    /// The slot of `t`.
    pub const STEP: usize = 0;
    /// The slot of `dt`.
    pub const DT: usize = 1;

    /// The slot of a grid axis's spacing.
    pub fn spacing(axis: AxisId) -> usize {
        2 + 2 * axis.0
    }

    /// The slot of a grid axis's origin.
    pub fn origin(axis: AxisId) -> usize {
        3 + 2 * axis.0
    }

    /// How many slots hold those four kinds of value, on a grid of `rank` axes.
    pub fn first_free_slot(rank: usize) -> usize {
        Self::spacing(AxisId(rank))
    }
}

/// Which of a field's buffers is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// It has one.
    Only,
    /// The slot that this one of [`Plan::modulos`] names.
    Modulo(usize),
    /// This saved level.
    Saved(IndexId),
}

/// One buffer of one field, as a routine uses it.
#[derive(Clone, Debug)]
pub struct Binding {
    /// The field.
    pub field: FieldId,
    /// The buffer.
    pub level: Level,
    /// The argument slot for the address of its first entry.
    pub slot: usize,
    /// Whether the prologue reads it.
    pub in_prologue: bool,
    /// How the loops use it, if they do.
    pub touch: Option<Touch>,
    /// The entries that each statement writes.
    pub written: Vec<Footprint>,
}

/// A kernel that fills rolling buffers.
#[derive(Clone, Debug)]
pub struct Producer {
    /// The kernel.
    pub kernel: Kernel,
    /// What to add to the start and the end of each range of a block.
    pub reach: Vec<[i64; 2]>,
}

/// A rolling buffer.
#[derive(Clone, Debug)]
pub struct Scratch {
    /// The field that it stands for.
    pub field: FieldId,
    /// The argument slot for the address that its entry zero would have.
    pub slot: usize,
    /// One block and its edges.
    pub layout: Layout,
    /// How far it is read behind and ahead along the first loop.
    pub reach: [i64; 2],
}

impl Scratch {
    /// Each row has this many spare entries, so that it can start on a multiple of it.
    pub const ALIGNMENT: i64 = 16;
}

/// Where a kernel finds its table of entries.
#[derive(Clone, Debug)]
pub struct Points {
    /// The statement that the table is made from.
    pub check: Box<Check>,
    /// What the columns count: the grid's axes, the points, then any axes that are being swept.
    pub axes: Vec<AxisId>,
    /// The slots of those 32-bit columns.
    pub columns: Vec<usize>,
    /// The slot of the weights.
    pub weights: usize,
}
