//! Where the nodes are.

use std::ops::Range;

use gridlift_engine::{Partition, Ranks};

use crate::{Communicator, Error, Result};

/// A regular grid: node `i` along an axis sits at `origin + i * spacing`.
///
/// ```
/// # use gridlift::Grid;
/// let grid = Grid::new([601, 221]).with_spacing(15.0).with_origin([0.0, -300.0]);
/// assert_eq!((grid.spacing(1), grid.origin(1)), (15.0, -300.0));
/// ```
///
/// The default grid has no shape. It suits a program without a grid, and one whose fields
/// give the shape.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    shape: Vec<usize>,
    spacing: Vec<f64>,
    origin: Vec<f64>,
    pub(crate) ranks: Option<Ranks>,
    /// The shape of this rank's block.
    block: Vec<usize>,
}

/// One number for all of a grid's axes, or one for each.
pub trait PerAxis {
    /// The numbers.
    fn into_vec(self) -> Vec<f64>;
}

impl PerAxis for f64 {
    fn into_vec(self) -> Vec<f64> {
        vec![self]
    }
}

impl<const N: usize> PerAxis for [f64; N] {
    fn into_vec(self) -> Vec<f64> {
        self.into()
    }
}

impl PerAxis for &[f64] {
    fn into_vec(self) -> Vec<f64> {
        self.into()
    }
}

impl Grid {
    /// A grid with this many nodes along each axis, spacing 1 and origin 0.
    pub fn new(shape: impl AsRef<[usize]>) -> Self {
        let shape = shape.as_ref().to_vec();
        Self { block: shape.clone(), shape, spacing: vec![1.0], origin: vec![0.0], ranks: None }
    }

    /// Sets the distance between nodes.
    pub fn with_spacing(self, spacing: impl PerAxis) -> Self {
        Self { spacing: spacing.into_vec(), ..self }
    }

    /// Sets the position of the first node.
    pub fn with_origin(self, origin: impl PerAxis) -> Self {
        Self { origin: origin.into_vec(), ..self }
    }

    /// Shares the grid among ranks, in blocks that have the least surface between them.
    ///
    /// A field that is made from it then has only this rank's block, and all ranks run a program together.
    /// [`Sizes::blocks`](crate::Sizes::blocks) finds blocks for a program that cannot be cut along every axis.
    pub fn with_communicator(self, communicator: &Communicator) -> Result<Self> {
        let (shape, ranks) = (&self.shape, communicator.size());
        let best = Partition::best(shape, ranks, shape).ok_or_else(|| {
            Error::argument(format!("a grid of shape {shape:?} cannot be cut into {ranks} blocks"))
        })?;
        self.with_blocks(communicator, best.counts())
    }

    /// The same with this many blocks along each axis.
    pub fn with_blocks(self, communicator: &Communicator, blocks: &[usize]) -> Result<Self> {
        let ranks = Ranks::new(communicator.clone(), crate::ranks::partition(&self.shape, blocks)?);
        let refusal = || {
            Error::argument(format!(
                "{} ranks cannot have one each of {blocks:?} blocks",
                communicator.size()
            ))
        };
        Ok(self.with_ranks(Some(ranks.ok_or_else(refusal)?)))
    }

    pub(crate) fn with_ranks(mut self, ranks: Option<Ranks>) -> Self {
        self.ranks = ranks;
        self.block = self.block().iter().map(Range::len).collect();
        self
    }

    /// The nodes that this rank has along each axis: all, unless the grid is shared.
    pub fn block(&self) -> Vec<Range<usize>> {
        let along = |(axis, &len): (usize, &usize)| {
            let Some(ranks) = &self.ranks else { return 0..len };
            let own = ranks.partition().part(ranks.communicator().rank(), axis, &(0..len as i64));
            own.start as usize..own.end as usize
        };
        self.shape.iter().enumerate().map(along).collect()
    }

    /// The number of nodes along each axis, on all ranks together.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The distance between nodes along an axis. Panics if it was set for other axes only.
    pub fn spacing(&self, axis: usize) -> f64 {
        along(&self.spacing, axis)
    }

    /// The position of the first node along an axis. Panics if it was set for other axes only.
    pub fn origin(&self, axis: usize) -> f64 {
        along(&self.origin, axis)
    }

    /// Checks that this can be a grid of `rank` axes.
    pub(crate) fn check(&self, rank: usize) -> Result<()> {
        let Self { shape, spacing, origin, .. } = self;
        if !shape.is_empty() && shape.len() != rank {
            let message = format!("the shape {shape:?} has {} axes, but {rank} are needed", shape.len());
            return Err(Error::argument(message));
        }
        for (what, numbers) in [("spacing", spacing), ("origin", origin)] {
            if numbers.len() != 1 && numbers.len() != rank {
                let message = format!("the {what} {numbers:?} does not fit a grid of {rank} axes");
                return Err(Error::argument(message).with_help("give one number, or one for each axis"));
            }
            if !numbers.iter().all(|number| number.is_finite()) {
                return Err(Error::argument(format!("the {what} must be finite, not {numbers:?}")));
            }
        }
        if spacing.iter().any(|&h| h <= 0.0) {
            return Err(Error::argument(format!("the spacing must be above zero, not {spacing:?}")));
        }
        Ok(())
    }
}

fn along(numbers: &[f64], axis: usize) -> f64 {
    if let [all] = numbers { *all } else { numbers[axis] }
}

impl Default for Grid {
    fn default() -> Self {
        Self::new([])
    }
}

/// A grid stands for the shape of this rank's block wherever a field is made.
impl AsRef<[usize]> for Grid {
    fn as_ref(&self) -> &[usize] {
        &self.block
    }
}
