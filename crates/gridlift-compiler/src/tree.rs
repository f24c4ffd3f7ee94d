//! The control flow around clusters.

use std::ops::Range;

use gridlift_lang::Span;
use gridlift_lang::ir::{AxisId, Direction, FieldId, IndexId, IndexRange, Statement};

/// A program's parts, in the order they run.
#[derive(Clone, Debug)]
pub struct Phases<C> {
    /// Runs once, first.
    pub before: Vec<Node<C>>,
    /// Computes what the steps do not change. It runs again if the caller changes what it reads.
    pub setup: Vec<Node<C>>,
    /// One time step.
    pub step: Vec<Node<C>>,
    /// Runs once, last.
    pub after: Vec<Node<C>>,
}

impl<C> Default for Phases<C> {
    fn default() -> Self {
        Self { before: Vec::new(), setup: Vec::new(), step: Vec::new(), after: Vec::new() }
    }
}

/// Looks for the mistakes in a statement that only its data can show. Kernels stay within their
/// arrays with or without it.
#[derive(Clone, Debug)]
pub struct Check {
    /// The statement as the user wrote it, without any body.
    pub statement: Statement,
    /// What is known of each axis's range before the run.
    pub ranges: Vec<Range<i64>>,
    /// Whether its answer is the same each time, so that once is enough.
    pub once: bool,
    /// Whether it reads a `Scalar` that the program writes, so that it cannot move.
    pub anchored: bool,
}

/// A cluster, or control flow that only the run can resolve.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Node<C> {
    /// A loop nest.
    Cluster(C),
    /// A check of the user's data.
    Check(Box<Check>),
    /// Runs `body` if all of `guards` are zero.
    Guard { guards: Vec<IndexId>, span: Span, body: Vec<Self> },
    /// Runs `body` in the first `steps` steps of a stretch.
    Opening { steps: u64, body: Vec<Self> },
    /// Narrows the range of `axis`; skips `body` if a sweep is outside it.
    On { axis: AxisId, range: IndexRange, swept: bool, span: Span, body: Vec<Self> },
    /// Runs `body` at each index of `range` that is `within`; or, if `in_kernel`, once for all.
    Sweep {
        axis: AxisId,
        range: IndexRange,
        within: Range<i64>,
        direction: Direction,
        in_kernel: bool,
        span: Span,
        body: Vec<Self>,
    },
    /// Runs `then` if the scalar `condition` is not zero.
    If { condition: FieldId, then: Vec<Self>, otherwise: Vec<Self> },
    /// Runs `body` `count` times, or until it sets the scalar `until`.
    Repeat { count: IndexId, until: Option<FieldId>, span: Span, body: Vec<Self> },
}

impl<C> Node<C> {
    /// The blocks directly inside.
    pub fn blocks(&self) -> Vec<&Vec<Self>> {
        match self {
            Self::Cluster(_) | Self::Check(_) => vec![],
            Self::If { then, otherwise, .. } => vec![then, otherwise],
            Self::Guard { body, .. }
            | Self::Opening { body, .. }
            | Self::On { body, .. }
            | Self::Sweep { body, .. }
            | Self::Repeat { body, .. } => vec![body],
        }
    }

    pub(crate) fn blocks_mut(&mut self) -> Vec<&mut Vec<Self>> {
        match self {
            Self::Cluster(_) | Self::Check(_) => vec![],
            Self::If { then, otherwise, .. } => vec![then, otherwise],
            Self::Guard { body, .. }
            | Self::Opening { body, .. }
            | Self::On { body, .. }
            | Self::Sweep { body, .. }
            | Self::Repeat { body, .. } => vec![body],
        }
    }

    /// The clusters at any depth, in order.
    pub fn clusters(&self) -> Vec<&C> {
        match self {
            Self::Cluster(cluster) => vec![cluster],
            _ => self.blocks().into_iter().flatten().flat_map(Self::clusters).collect(),
        }
    }

    pub(crate) fn clusters_mut(&mut self) -> Vec<&mut C> {
        match self {
            Self::Cluster(cluster) => vec![cluster],
            _ => self.blocks_mut().into_iter().flatten().flat_map(Self::clusters_mut).collect(),
        }
    }

    /// The same control flow around other leaves.
    fn map<D>(&self, leaf: &mut impl FnMut(&C) -> D) -> Node<D> {
        if let Self::Cluster(cluster) = self {
            return Node::Cluster(leaf(cluster));
        }
        let mut map = |block: &[Self]| block.iter().map(|node| node.map(leaf)).collect();
        match *self {
            Self::Cluster(_) => unreachable!("handled above"),
            Self::Check(ref check) => Node::Check(check.clone()),
            Self::Guard { ref guards, span, ref body } => {
                Node::Guard { guards: guards.clone(), span, body: map(body) }
            }
            Self::Opening { steps, ref body } => Node::Opening { steps, body: map(body) },
            Self::On { axis, range, swept, span, ref body } => {
                Node::On { axis, range, swept, span, body: map(body) }
            }
            Self::Sweep { axis, range, ref within, direction, in_kernel, span, ref body } => Node::Sweep {
                axis,
                range,
                within: within.clone(),
                direction,
                in_kernel,
                span,
                body: map(body),
            },
            Self::If { condition, ref then, ref otherwise } => {
                Node::If { condition, then: map(then), otherwise: map(otherwise) }
            }
            Self::Repeat { count, until, span, ref body } => {
                Node::Repeat { count, until, span, body: map(body) }
            }
        }
    }
}

impl<C> Phases<C> {
    /// The four blocks, with their names.
    pub fn blocks(&self) -> [(&'static str, &Vec<Node<C>>); 4] {
        [("before", &self.before), ("setup", &self.setup), ("step", &self.step), ("after", &self.after)]
    }

    pub(crate) fn blocks_mut(&mut self) -> [&mut Vec<Node<C>>; 4] {
        [&mut self.before, &mut self.setup, &mut self.step, &mut self.after]
    }

    /// Every cluster, in order.
    pub fn clusters(&self) -> impl Iterator<Item = &C> {
        self.blocks().into_iter().flat_map(|(_, block)| block).flat_map(Node::clusters)
    }

    pub(crate) fn clusters_mut(&mut self) -> impl Iterator<Item = &mut C> {
        self.blocks_mut().into_iter().flatten().flat_map(Node::clusters_mut)
    }

    pub(crate) fn map<D>(&self, leaf: &mut impl FnMut(&C) -> D) -> Phases<D> {
        let [before, setup, step, after] =
            self.blocks().map(|(_, block)| block.iter().map(|node| node.map(leaf)).collect());
        Phases { before, setup, step, after }
    }
}
