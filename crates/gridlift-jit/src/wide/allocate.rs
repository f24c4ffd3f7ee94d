//! Allocates vector registers by furthest next use. What came from memory is fetched again, not spilled.

use gridlift_kernel::{Binary, Op, Value};
use smallvec::SmallVec;

use super::Unit;
use super::graph::{Graph, Node, Place};

/// Keeps the stack frame within a page, so that it needs no probes.
const MOST_SPILL_SLOTS: usize = 56;

pub(super) type Register = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Register(Register),
    Memory(Place),
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Move {
        to: Register,
        from: Operand,
    },
    Spill {
        slot: usize,
        from: Register,
    },
    /// At most one operand is in memory. For a multiply-add, `to` is one of the operands; for a
    /// reduction, it is the running total.
    Run {
        node: Node,
        to: Register,
        operands: SmallVec<Operand, 4>,
    },
}

pub(super) struct Allocation {
    /// What stays in a register for the whole call.
    pub pinned: Vec<(Register, Place)>,
    pub steps: Vec<Step>,
    pub spill_slots: usize,
}

impl Allocation {
    /// The allocation with the least traffic, over a few shares of registers for uniform values.
    pub(super) fn best(graph: &Graph, unit: Unit) -> Option<Self> {
        let mut uses = vec![SmallVec::<u32, 2>::new(); graph.nodes.len()];
        for (position, node) in graph.nodes.iter().enumerate().rev() {
            node.operands().iter().for_each(|operand| uses[operand.index()].push(position as u32));
        }
        let is_uniform = |&position: &usize| matches!(graph.nodes[position], Node::Fetch(Place::Uniform(_)));
        let mut uniforms: Vec<_> = (0..graph.nodes.len()).filter(is_uniform).collect();
        uniforms.sort_by_key(|&position| std::cmp::Reverse(uses[position].len()));
        let totals = graph.nodes.iter().filter(|node| matches!(node, Node::Compute(Op::Reduce(..)))).count();
        // A select has four operands and a result.
        let spare = unit.free_registers().checked_sub(totals + 5)?;
        let mut shares =
            [spare * 3 / 4, spare / 2, spare / 4, 0].map(|share| share.min(uniforms.len())).to_vec();
        shares.dedup();
        let allocate = |share| Allocator::new(graph, unit, uses.clone(), &uniforms[..share], totals).run();
        shares
            .into_iter()
            .map(allocate)
            .filter(|it| it.spill_slots <= MOST_SPILL_SLOTS)
            .min_by_key(Self::traffic)
    }

    /// The loads and stores of one pass.
    pub(super) fn traffic(&self) -> usize {
        let is_memory = |operand: &Operand| matches!(operand, Operand::Memory(_));
        let of_step = |step: &Step| match step {
            Step::Move { from, .. } => usize::from(is_memory(from)),
            Step::Spill { .. } => 2,
            Step::Run { node, operands, .. } => {
                usize::from(operands.iter().any(is_memory) || matches!(node, Node::Compute(Op::Store(..))))
            }
        };
        self.steps.iter().map(of_step).sum()
    }
}

struct Allocator<'a> {
    graph: &'a Graph,
    unit: Unit,
    /// The positions still to use each value, last first.
    uses: Vec<SmallVec<u32, 2>>,
    registers: Vec<Option<Register>>,
    places: Vec<Option<Place>>,
    /// What each register that is neither pinned nor a total holds.
    holders: Vec<Option<Value>>,
    next_total: Register,
    free_slots: Vec<usize>,
    result: Allocation,
}

impl<'a> Allocator<'a> {
    fn new(
        graph: &'a Graph,
        unit: Unit,
        uses: Vec<SmallVec<u32, 2>>,
        pinned: &[usize],
        totals: usize,
    ) -> Self {
        let places: Vec<_> = graph
            .nodes
            .iter()
            .map(|node| if let Node::Fetch(place) = node { Some(*place) } else { None })
            .collect();
        let shared = unit.free_registers() - pinned.len() - totals;
        let mut registers = vec![None; places.len()];
        let mut pin = |(register, &value): (Register, &usize)| {
            registers[value] = Some(register);
            places[value].map(|place| (register, place))
        };
        let pinned = (shared + totals..).zip(pinned).filter_map(&mut pin).collect();
        let result = Allocation { pinned, steps: Vec::new(), spill_slots: 0 };
        Self {
            graph,
            unit,
            uses,
            registers,
            places,
            holders: vec![None; shared],
            next_total: shared,
            free_slots: Vec::new(),
            result,
        }
    }

    fn run(mut self) -> Allocation {
        for (position, &node) in self.graph.nodes.iter().enumerate() {
            let value = Value(position as u32);
            match node {
                Node::Fetch(_) => {}
                Node::Keep(place) => {
                    let to = self.claim(value, &[], position);
                    self.result.steps.push(Step::Move { to, from: Operand::Memory(place) });
                }
                _ => self.compute(value, node),
            }
        }
        self.result
    }

    fn compute(&mut self, value: Value, node: Node) {
        let (inputs, position) = (node.operands(), value.index());
        inputs.iter().for_each(|input| _ = self.uses[input.index()].pop());
        let folded = self.foldable(node).iter().copied().find(|&at| self.stays_in_memory(&inputs, at));
        let mut operand = |(at, input): (usize, &Value)| match (
            self.registers[input.index()],
            self.places[input.index()],
        ) {
            (Some(register), _) => Operand::Register(register),
            (None, Some(place)) if folded == Some(at) => Operand::Memory(place),
            (None, place) => {
                let to = self.claim(*input, &inputs, position);
                self.result
                    .steps
                    .push(Step::Move { to, from: Operand::Memory(place.expect("it is somewhere")) });
                Operand::Register(to)
            }
        };
        let mut operands: SmallVec<Operand, 4> = inputs.iter().enumerate().map(&mut operand).collect();

        let dying: SmallVec<Register, 4> =
            inputs.iter().filter_map(|&input| self.release_if_dead(input)).collect();
        let to = match (node, dying.last()) {
            (Node::Compute(Op::Store(..)), _) => 0,
            (Node::Compute(Op::Reduce(..)), _) => {
                self.next_total += 1;
                self.next_total - 1
            }
            (_, Some(&register)) => self.hold(register, value),
            (Node::Compute(Op::MulAdd { .. }), None) => {
                // It overwrites an operand, so it gets a copy of one.
                let (to, at) = (self.claim(value, &inputs, position), folded.unwrap_or(2));
                self.result.steps.push(Step::Move {
                    to,
                    from: std::mem::replace(&mut operands[at], Operand::Register(to)),
                });
                to
            }
            (_, None) => self.claim(value, &inputs, position),
        };
        self.result.steps.push(Step::Run { node, to, operands });
        for input in inputs.iter().filter(|input| self.uses[input.index()].is_empty()) {
            if let Some(Place::Spilled(slot)) = self.places[input.index()].take() {
                self.free_slots.push(slot);
            }
        }
    }

    /// The operands, any one of which the instruction can take from memory.
    fn foldable(&self, node: Node) -> &'static [usize] {
        match node {
            Node::Compute(Op::Binary(Binary::Sub | Binary::Div | Binary::Min | Binary::Max, ..)) => &[1],
            Node::Compute(Op::Binary(..)) => &[1, 0],
            Node::Compute(Op::MulAdd { .. }) => &[1, 0, 2],
            _ => &[],
        }
    }

    fn stays_in_memory(&self, inputs: &[Value], at: usize) -> bool {
        let input = inputs[at].index();
        let can_fold = match self.places[input] {
            Some(Place::Vector(_) | Place::Spilled(_)) => true,
            Some(Place::Entry(_) | Place::Uniform(_)) => self.unit.is_avx512,
            None => false,
        };
        let is_only_use = inputs.iter().filter(|other| other.index() == input).count() == 1;
        let would_go_first = |next: &u32| {
            self.holders
                .iter()
                .all(|held| held.is_some_and(|held| self.uses[held.index()].last() < Some(next)))
        };
        can_fold
            && is_only_use
            && self.registers[input].is_none()
            && self.uses[input].last().is_none_or(would_go_first)
    }

    fn release_if_dead(&mut self, value: Value) -> Option<Register> {
        let register = self.registers[value.index()]
            .filter(|&register| register < self.holders.len() && self.uses[value.index()].is_empty())?;
        (self.holders[register], self.registers[value.index()]) = (None, None);
        Some(register)
    }

    fn hold(&mut self, register: Register, value: Value) -> Register {
        (self.holders[register], self.registers[value.index()]) = (Some(value), Some(register));
        register
    }

    /// A register for `value`, taken from none of `busy`.
    fn claim(&mut self, value: Value, busy: &[Value], position: usize) -> Register {
        if let Some(register) = self.holders.iter().position(Option::is_none) {
            return self.hold(register, value);
        }
        // Spilling costs a store as well as the load.
        let distance = |held: &Value| {
            let next =
                self.uses[held.index()].last().map_or(usize::MAX / 4, |&next| next as usize - position);
            if self.places[held.index()].is_some() { 3 * next } else { next }
        };
        let victim =
            self.holders.iter().flatten().copied().filter(|held| !busy.contains(held)).max_by_key(distance);
        let victim = victim.expect("there are more registers than operands").index();
        let register = self.registers[victim].take().expect("it holds one");
        if self.places[victim].is_none() {
            let slot = self.free_slots.pop().unwrap_or(self.result.spill_slots);
            self.result.spill_slots = self.result.spill_slots.max(slot + 1);
            self.places[victim] = Some(Place::Spilled(slot));
            self.result.steps.push(Step::Spill { slot, from: register });
        }
        self.hold(register, value)
    }
}
