//! Sizes halos, so that a read just outside a field is an ordinary load.

use gridlift_lang::ir::{Access, FieldKind};

use crate::cluster::{Cluster, Clusters, Dim, Symbols};
use crate::dependence::bounds;

/// Reads further outside than this apply the boundary rule to their index instead.
pub(crate) const WIDEST_HALO: i64 = 48;

impl Symbols {
    /// How far below and above the stored entries `access` reaches along one of its axes, if a halo
    /// is to serve it.
    pub(crate) fn overshoot(&self, access: &Access, position: usize, dims: &[Dim]) -> Option<[usize; 2]> {
        let range = bounds(self.exprs(), access.at[position], dims)?;
        let extent = &self.storage[access.field.0].extents[position];
        let sides = [extent.start - range.start, range.end - extent.end].map(|side| side.max(0));
        let widest = if self.equations[access.field].kind == FieldKind::Dense { WIDEST_HALO } else { 0 };
        sides.iter().all(|&side| side <= widest).then(|| sides.map(|side| side as usize))
    }
}

impl Clusters {
    /// For each field and each of its axes, the entries that kernels read below and above it.
    pub fn halos(&self) -> Vec<Vec<[usize; 2]>> {
        let symbols = &self.symbols;
        let mut halos: Vec<_> =
            symbols.storage.iter().map(|field| vec![[0; 2]; field.extents.len()]).collect();
        let runs = |cluster: &&Cluster| cluster.dims.iter().all(|dim| !dim.range.is_empty());
        for nest in self.phases.clusters().filter(runs).flat_map(|cluster| cluster.nests()) {
            for read in nest.reads(symbols.exprs()) {
                for (position, halo) in halos[read.field.0].iter_mut().enumerate() {
                    let [low, high] = symbols.overshoot(&read, position, &nest.dims).unwrap_or_default();
                    *halo = [halo[0].max(low), halo[1].max(high)];
                }
            }
        }
        halos
    }
}
