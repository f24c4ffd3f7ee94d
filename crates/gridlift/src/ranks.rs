//! Shares the fields of a program out among ranks.

use std::ops::Range;

use gridlift_engine::{Engine, Partition};
use gridlift_lang::ir::{FieldId, FieldKind};

use crate::{Communicator, Error, Extent, Grid, Operator, Real, Result, Sizes};

/// The entries of a field that one rank has.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Part {
    /// The shape of the whole field, without levels or rows.
    pub whole: Vec<usize>,
    /// The indices along each of those axes.
    pub ranges: Vec<Range<usize>>,
    /// Whether no lower rank has them too, as happens if the field lacks an axis that is cut.
    pub is_first: bool,
}

impl<T: Real> Sizes<'_, T> {
    /// The grid that these sizes are for, with its shape and any ranks.
    pub fn grid(&self) -> Grid {
        let geometry = &self.geometry;
        let mut grid = Grid::new(&geometry.lengths[..geometry.spacing.len()]);
        grid = grid.with_spacing(&geometry.spacing[..]).with_origin(&geometry.origin[..]);
        grid.with_ranks(self.ranks.clone())
    }

    /// The best number of blocks along each axis for this many `ranks`, among those that the program allows.
    pub fn blocks(&self, ranks: usize) -> Result<Vec<usize>> {
        let partition = Engine::partition(&[&self.operator.engine], &self.geometry, ranks);
        Ok(partition.map_err(|error| self.operator.translate(error))?.counts().to_vec())
    }

    /// The sizes of one rank's fields, as on a grid [with these blocks](Grid::with_blocks).
    pub fn with_blocks(self, communicator: &Communicator, blocks: &[usize]) -> Result<Self> {
        Ok(Self { ranks: self.grid().with_blocks(communicator, blocks)?.ranks, ..self })
    }

    /// What this rank has of the field `name`.
    pub fn part(&self, name: &str) -> Result<Part> {
        self.part_of(self.operator.field(name)?)
    }

    pub(crate) fn part_of(&self, id: FieldId) -> Result<Part> {
        let (equations, mut cuts) = (&self.operator.equations, Vec::new());
        let mut part = Part { whole: Vec::new(), ranges: Vec::new(), is_first: true };
        let ranks = self.ranks.as_ref().map(|ranks| (ranks.partition(), ranks.communicator().rank()));
        for along in &equations[id].axes {
            let whole =
                self.geometry.extent(equations, along).map_err(|mistake| self.operator.translate(mistake))?;
            let own = match ranks {
                Some((partition, rank))
                    if equations[id].kind == FieldKind::Dense && partition.is_cut(along.axis.0) =>
                {
                    cuts.push(along.axis.0);
                    partition.part(rank, along.axis.0, &whole)
                }
                _ => whole.clone(),
            };
            part.whole.push((whole.end - whole.start) as usize);
            part.ranges.push((own.start - whole.start) as usize..(own.end - whole.start) as usize);
        }
        part.is_first = ranks.is_none_or(|(partition, rank)| {
            partition.cuts().all(|axis| cuts.contains(&axis) || partition.place(rank, axis) == 0)
        });
        Ok(part)
    }
}

impl<T: Real> Operator<T> {
    /// What a rank in the middle would exchange in the time loop. `ranks` is their number, or the number of
    /// blocks along each axis. An axis that nothing gives a length gets 128.
    pub fn explain_exchanges(
        &self,
        grid: &Grid,
        known: &[(&str, Extent<'_>)],
        ranks: &[usize],
    ) -> Result<String> {
        let sizes = Sizes::infer(self, grid, &self.by_field(known)?, Some(128))?;
        let blocks = if let [ranks] = *ranks { sizes.blocks(ranks)? } else { ranks.to_vec() };
        let partition = partition(sizes.grid().shape(), &blocks)?;
        self.engine.explain_exchanges(&sizes.geometry, &partition).map_err(|error| self.translate(error))
    }
}

pub(crate) fn partition(shape: &[usize], blocks: &[usize]) -> Result<Partition> {
    Partition::new(shape, blocks).ok_or_else(|| {
        Error::argument(format!("a grid of shape {shape:?} cannot be cut into {blocks:?} blocks"))
            .with_help("give a number for each axis, from 1 to its length")
    })
}
