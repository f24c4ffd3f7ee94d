//! Spreads clusters over the ranks of a Cartesian [`Partition`].
//!
//! Each rank owns a block of the grid, and holds a margin of its neighbours' entries around it. Its
//! clusters are the same as everyone's, on a smaller grid, so they give the same bits. A [`Window`]
//! derives the exchanges from what the clusters read as the run meets them.

mod describe;
mod far;
mod margin;
mod obstacles;
mod overlap;
mod partition;
mod pieces;
mod usage;
mod window;

use std::ops::Range;

use gridlift_domain::intersection;
use gridlift_kernel::Kernel;
use gridlift_lang::Diagnostic;
use gridlift_lang::ir::{FieldId, Rule, Time, Var};
use rustc_hash::FxHashMap;

pub use self::margin::Margin;
use self::margin::{MOST_AXES, clamp, widen};
pub use self::obstacles::choose_partition;
pub use self::partition::Partition;
pub use self::pieces::Piece;
pub use self::usage::{Combine, Usage, Use};
pub use self::window::{Buffer, Need, Round, Task, Window};
use crate::cluster::{Cluster, Clusters, Symbols};
use crate::dependence::Region;
use crate::linearize::Scratch;

/// Margins are as deep as they can be while they add no more than this share to a block.
const MOST_GROWTH: f64 = 0.2;
/// Time tiles gain little from margins that are wider than this, once they hold a few steps.
const WIDEST_MARGIN: i64 = 32;
const FEW_STEPS: i64 = 4;
/// A row this long gets a margin of whole vectors, so that its entries stay aligned.
const SHORTEST_ALIGNED_ROW: usize = 256;

/// What linearization must know of a rank's place in the grid.
#[derive(Clone, Debug, Default)]
pub(crate) struct Locale {
    /// The index along each grid axis at which kernels' counters are zero.
    corner: [i64; MOST_AXES],
    /// The field that each copy of far entries stands for.
    originals: FxHashMap<FieldId, FieldId>,
}

impl Locale {
    pub(crate) fn corner(&self, var: Var) -> i64 {
        self.corner.get(var.axis.0).copied().unwrap_or(0)
    }

    pub(crate) fn original(&self, field: FieldId) -> FieldId {
        self.originals.get(&field).copied().unwrap_or(field)
    }
}

/// One axis of one field, on all ranks together.
#[derive(Clone, Debug)]
struct Extent {
    whole: Range<i64>,
    /// The grid's axis, if it is cut.
    cut: Option<usize>,
    /// How far beyond each end a periodic rule is read. Those entries come from the rank at the other end.
    seam: [i64; 2],
}

/// One rank's part in a program.
#[derive(Clone, Debug)]
pub struct Distribution {
    /// The blocks of all ranks.
    pub partition: Partition,
    /// Whose part this is.
    pub rank: usize,
    /// One for each cluster, in order.
    pub usages: Vec<Usage>,
    /// The index along each grid axis at which kernels' counters are zero.
    pub corner: [i64; MOST_AXES],
    /// The widest that margins get.
    depth: Margin,
    /// Along each axis, the fewest entries that a block can have.
    thinnest: [i64; MOST_AXES],
    fields: Vec<Vec<Extent>>,
}

/// Makes `clusters` those of one `rank`. Margins serve this many `steps`, or as many as pay.
pub fn distribute(
    clusters: &mut Clusters,
    partition: &Partition,
    rank: usize,
    steps: Option<usize>,
) -> Result<Distribution, Diagnostic> {
    let thinnest = obstacles::check(clusters, partition)?;
    far::copy_far_reads(clusters, partition);
    let (symbols, halos) = (&clusters.symbols, clusters.halos());
    let extents = |(field, halo): (usize, &Vec<[usize; 2]>)| {
        let extent = |(position, reach): (usize, &[usize; 2])| {
            let cut = symbols.cut_axis(FieldId(field), position, partition);
            let wraps = symbols.folding_rules(FieldId(field), position).map(|it| it == Some(Rule::Periodic));
            let seam = [0, 1].map(|side| if cut.is_some() && wraps[side] { reach[side] as i64 } else { 0 });
            Extent { whole: symbols.storage[field].extents[position].clone(), cut, seam }
        };
        halo.iter().enumerate().map(extent).collect()
    };
    let mut distribution = Distribution {
        partition: partition.clone(),
        rank,
        usages: clusters.phases.clusters().map(|cluster| Usage::of(symbols, cluster, partition)).collect(),
        corner: [0; MOST_AXES],
        depth: Margin::NONE,
        thinnest,
        fields: halos.iter().enumerate().map(extents).collect(),
    };
    let steps = steps.unwrap_or_else(|| distribution.paying_steps(symbols));
    for axis in partition.cuts() {
        let len = symbols.lengths[axis];
        let mut depth = distribution.radius(axis) * steps.clamp(1, len as usize) as i64;
        if axis + 1 == partition.counts().len() && distribution.block_length(axis) >= SHORTEST_ALIGNED_ROW {
            depth = (depth as u64).next_multiple_of(Scratch::ALIGNMENT as u64) as i64;
        }
        distribution.depth.0[axis] = [depth; 2];
        let first = (partition.block(rank, axis).start - depth).max(0);
        // Kernels cut rows into segments by their counters.
        distribution.corner[axis] =
            if len > Kernel::SEGMENT { first - first % Kernel::SEGMENT } else { first };
    }
    distribution.localize(clusters);
    Ok(distribution)
}

impl Distribution {
    /// The furthest that any cluster reaches along `axis`, and at least 1.
    fn radius(&self, axis: usize) -> i64 {
        self.usages.iter().flat_map(|usage| usage.reach.plus(usage.shift).0[axis]).fold(1, i64::max)
    }

    fn block_length(&self, axis: usize) -> usize {
        self.partition.lengths()[axis] / self.partition.counts()[axis]
    }

    /// For how many steps it pays to have margins.
    fn paying_steps(&self, symbols: &Symbols) -> usize {
        // No rank computes its margin across a seam, so what is written must cross that at every step.
        let crosses_seam = self.fields.iter().zip(&symbols.equations.fields).any(|(extents, field)| {
            let is_stepped = field.written && field.time != Time::Constant;
            is_stepped && extents.iter().any(|extent| extent.seam != [0; 2])
        });
        let pays = |&steps: &i64| {
            let depths =
                || self.partition.cuts().map(|axis| (steps * self.radius(axis), self.block_length(axis)));
            let growth: f64 =
                depths().map(|(depth, block)| 1.0 + 2.0 * depth as f64 / block as f64).product();
            growth <= 1.0 + MOST_GROWTH
                && (steps <= FEW_STEPS || depths().all(|(depth, _)| depth <= WIDEST_MARGIN))
        };
        if crosses_seam { 1 } else { 1 + (2..=WIDEST_MARGIN).take_while(pays).count() }
    }

    /// Shrinks the storage to what this rank holds, and each loop to where its reads stay within that.
    fn localize(&self, clusters: &mut Clusters) {
        let Clusters { symbols, phases, .. } = clusters;
        symbols.locale.corner = self.corner;
        for (field, storage) in symbols.storage.iter_mut().enumerate() {
            storage.extents = self.held(self.rank, FieldId(field));
        }
        for (cluster, usage) in phases.clusters_mut().zip(&self.usages) {
            let Cluster { dims, producers, .. } = cluster;
            for (position, dim) in dims.iter_mut().enumerate() {
                let Some(axis) = usage.cuts.get(position).copied().flatten() else { continue };
                let sides = [0, 1].map(|side| {
                    self.depth.0[axis][side] - usage.reach.0[axis][side] + usage.spread.0[axis][side]
                });
                let own = intersection(&dim.range, &widen(&self.partition.block(self.rank, axis), sides));
                for wide in producers.iter_mut().map(|producer| &mut producer.dims[position].range) {
                    *wide = widen(&own, [dim.range.start - wide.start, wide.end - dim.range.end]);
                }
                dim.range = own;
            }
            for producer in producers {
                for statement in &producer.statements {
                    let extents = producer.dims.iter().map(|dim| dim.range.clone());
                    symbols.storage[statement.target.field.0].extents = extents.collect();
                }
            }
        }
    }

    /// The entries of `field` that a rank owns. Along an axis that it lacks, several own the same.
    pub fn own(&self, rank: usize, field: FieldId) -> Region {
        let along = |extent: &Extent| match extent.cut {
            Some(axis) => self.partition.part(rank, axis, &extent.whole),
            None => extent.whole.clone(),
        };
        self.fields[field.0].iter().map(along).collect()
    }

    /// Those that it has room for.
    fn held(&self, rank: usize, field: FieldId) -> Region {
        self.within(self.depth, rank, field)
    }

    fn within(&self, margin: Margin, rank: usize, field: FieldId) -> Region {
        let along = |extent: &Extent| {
            let Some(axis) = extent.cut else { return extent.whole.clone() };
            let mut block = self.partition.block(rank, axis);
            if extent.seam != [0; 2] {
                block = clamp(&block, &extent.whole);
            }
            clamp(&widen(&block, margin.0[axis]), &widen(&extent.whole, extent.seam))
        };
        self.fields[field.0].iter().map(along).collect()
    }

    /// The entries of `field` on all ranks together.
    fn whole(&self, field: FieldId) -> Region {
        self.fields[field.0].iter().map(|extent| extent.whole.clone()).collect()
    }

    /// The shape of the grid that this rank's kernels see.
    pub fn local_grid(&self) -> Vec<usize> {
        let along = |(axis, &len): (usize, &usize)| {
            let end = self.partition.block(self.rank, axis).end + self.depth.0[axis][1];
            (end.min(len as i64) - self.corner[axis]) as usize
        };
        self.partition.lengths().iter().enumerate().map(along).collect()
    }

    /// Whether ranks own different parts of `field`.
    pub fn is_cut(&self, field: FieldId) -> bool {
        self.fields[field.0].iter().any(|extent| extent.cut.is_some())
    }

    fn has_axis(&self, field: FieldId, axis: usize) -> bool {
        self.fields[field.0].iter().any(|extent| extent.cut == Some(axis))
    }

    fn wraps(&self, axis: usize) -> bool {
        self.fields.iter().flatten().any(|extent| extent.cut == Some(axis) && extent.seam != [0; 2])
    }
}
