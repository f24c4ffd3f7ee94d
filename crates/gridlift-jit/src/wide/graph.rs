//! Unrolls and jams a body: copies for neighbouring planes, interleaved, that share their loads.

use gridlift_kernel::{Address, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Source, Unit};

/// Memory that a value can be fetched from, as often as need be. Streams are numbered as in the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    /// A whole vector along the row.
    Vector(Address),
    /// One entry, for every lane.
    Entry(Address),
    /// One of the frame's uniform values, for every lane.
    Uniform(usize),
    /// A slot on the stack.
    Spilled(usize),
}

/// One value of the jammed body. Here a `Value` is a position in [`Graph::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    /// Fetched wherever it is used.
    Fetch(Place),
    /// Fetched here, because a store overwrites it before its last use.
    Keep(Place),
    /// The lanes from `by` on, of two vectors side by side. It saves a load that would cross a cache line.
    Shift {
        low: Value,
        high: Value,
        by: u8,
    },
    Compute(Op),
}

impl Node {
    pub(super) fn operands(&self) -> smallvec::SmallVec<Value, 4> {
        match *self {
            Self::Fetch(_) | Self::Keep(_) => Default::default(),
            Self::Shift { low, high, .. } => [high, low].into(),
            Self::Compute(op) => op.operands(),
        }
    }
}

pub(super) struct Graph {
    pub copies: usize,
    pub nodes: Vec<Node>,
    /// Every address along a row that the copies load or store, before any is split into shifts.
    pub addresses: Vec<Address>,
    known: FxHashMap<Node, Value>,
}

impl Graph {
    /// `copies` of the source, unless an address is too far for a 32-bit displacement.
    pub(super) fn new(source: &Source, copies: usize, unit: Unit) -> Option<Self> {
        let mut graph =
            Self { copies, nodes: Vec::new(), addresses: Vec::new(), known: FxHashMap::default() };
        let mut values = vec![Value(0); source.kernel.ops.len() * copies];
        for (position, uniform) in source.uniforms.iter().enumerate() {
            let node = graph.add(Node::Fetch(Place::Uniform(position)));
            values[uniform.index() * copies..][..copies].fill(node);
        }
        let positions: FxHashMap<_, _> =
            source.streams.iter().enumerate().map(|(position, &stream)| (stream, position)).collect();
        let shifted = shifted_rows(source, unit);
        for &(value, op) in &source.inside {
            for copy in 0..copies {
                let shifts =
                    matches!(op, Op::Load(address) if shifted.contains(&nearest_vector(address, unit)));
                let mut op = op.map_operands(|operand| values[operand.index() * copies + copy]);
                if let Some(address) = op.address_mut() {
                    address.stream = positions[&address.stream];
                    let jump = source.stride(address.stream, source.rank() - 1).checked_mul(copy as i64)?;
                    address.offset =
                        address.offset.checked_add(jump).filter(|offset| offset.unsigned_abs() < 1 << 27)?;
                    graph.addresses.extend((source.stride(address.stream, 0) == 1).then_some(*address));
                }
                values[value.index() * copies + copy] = match op {
                    Op::Load(address) if source.stride(address.stream, 0) == 0 => {
                        graph.add(Node::Fetch(Place::Entry(address)))
                    }
                    Op::Load(address) => graph.load(address, shifts, unit),
                    op => graph.add(Node::Compute(op)),
                };
            }
        }
        graph.keep_what_stores_overwrite();
        Some(graph)
    }

    fn add(&mut self, node: Node) -> Value {
        let next = Value(self.nodes.len() as u32);
        let is_effect = matches!(node, Node::Compute(op) if op.is_effect());
        let value = if is_effect { next } else { *self.known.entry(node).or_insert(next) };
        self.nodes.extend((value == next).then_some(node));
        value
    }

    fn load(&mut self, address: Address, shifts: bool, unit: Unit) -> Value {
        let by = if shifts { address.offset.rem_euclid(unit.lanes()) } else { 0 };
        let mut vector = |offset| self.add(Node::Fetch(Place::Vector(Address { offset, ..address })));
        let low = vector(address.offset - by);
        if by == 0 {
            return low;
        }
        let high = vector(address.offset - by + unit.lanes());
        self.add(Node::Shift { low, high, by: by as u8 })
    }

    fn keep_what_stores_overwrite(&mut self) {
        let mut overwritten = FxHashSet::default();
        for position in 0..self.nodes.len() {
            let node = self.nodes[position];
            for operand in node.operands().into_iter().filter(|operand| overwritten.contains(operand)) {
                if let Node::Fetch(place) = self.nodes[operand.index()] {
                    self.nodes[operand.index()] = Node::Keep(place);
                }
            }
            if let Node::Compute(Op::Store(address, _)) = node {
                overwritten.extend(self.known.get(&Node::Fetch(Place::Vector(address))).copied());
            }
        }
    }
}

fn nearest_vector(address: Address, unit: Unit) -> Address {
    Address { offset: address.offset.wrapping_add(unit.lanes() / 2).div_euclid(unit.lanes()), ..address }
}

/// The vectors with several misaligned neighbours, for which shifting lanes beats loading each.
fn shifted_rows(source: &Source, unit: Unit) -> FxHashSet<Address> {
    let mut neighbours = FxHashMap::<Address, i64>::default();
    for (_, op) in source.inside.iter().filter(|_| unit.is_avx512) {
        if let Op::Load(address) = *op {
            *neighbours.entry(nearest_vector(address, unit)).or_default() +=
                i64::from(address.offset % unit.lanes() != 0);
        }
    }
    neighbours.into_iter().filter(|&(_, count)| count >= 2).map(|(vector, _)| vector).collect()
}
