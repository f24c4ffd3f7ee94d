//! What a scheduler must know of how a kernel uses a buffer.

/// How many of a grid's outer axes time tiles cut.
pub const TILED_AXES: usize = 2;

/// How the points of a box use one buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Touch {
    /// Whether they write it.
    pub writes: bool,
    /// The least and greatest distance from a point to the entries that it uses, along each tiled
    /// axis; `None` if they could be anywhere.
    pub reach: Option<[[i64; 2]; TILED_AXES]>,
    /// Whether those distances wrap around each tiled axis.
    pub wraps: [bool; TILED_AXES],
}

impl Touch {
    /// Both uses together.
    pub fn union(self, other: Self) -> Self {
        let hull = |(a, b): ([[i64; 2]; TILED_AXES], [[i64; 2]; TILED_AXES])| {
            std::array::from_fn(|axis| [a[axis][0].min(b[axis][0]), a[axis][1].max(b[axis][1])])
        };
        Self {
            writes: self.writes || other.writes,
            reach: self.reach.zip(other.reach).map(hull),
            wraps: std::array::from_fn(|axis| self.wraps[axis] || other.wraps[axis]),
        }
    }
}

/// The entries that a statement writes over a box.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Footprint {
    /// Along each axis, the range of a loop (or just zero), plus a constant.
    Box(Vec<(Option<usize>, i64)>),
    /// Any of them.
    Anywhere,
}
