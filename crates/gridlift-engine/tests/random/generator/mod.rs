//! The axes and fields of a random program, and its outline.
//!
//! Inputs lie in 1/2..1 and other fields start in -1..1. Formulas keep their values near that size,
//! and jump only at numbers that every precision holds exactly, so that rounding stays rounding.

mod declarations;
mod expressions;
mod indices;
mod physics;
mod program;
mod statements;
mod vectors;

use std::collections::BTreeSet;

use fastrand::Rng;

pub use program::{Line, Program, Size};
use vectors::{Group, Shape};

/// Positions in [`Generator::axes`].
pub type Axes = BTreeSet<usize>;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Input,
    Written,
    Local,
    Circular,
    Saved { every: i64 },
}

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
    pub axes: Vec<usize>,
    pub staggered: Axes,
    /// The axes of the region that it is stored on.
    pub region: Axes,
    /// Whether it is declared as part of a [`Group`].
    pub is_component: bool,
}

#[derive(Clone)]
pub struct Table {
    pub name: String,
    pub axes: Vec<usize>,
    /// The axis that its entries index.
    pub into: usize,
}

pub struct Generator {
    pub rng: Rng,
    /// The name and length of the grid's axes, then of two others.
    pub axes: Vec<(&'static str, usize)>,
    pub rank: usize,
    pub fields: Vec<Field>,
    pub groups: Vec<Group>,
    pub tables: Vec<Table>,
    /// Whether there may be saved or sparse fields, which rule out steps below zero.
    pub has_rows: bool,
    /// What a step adds to `t`.
    pub direction: i64,
    pub in_loop: bool,
    pub swept: Axes,
}

pub fn generate(seed: u64, size: Size) -> Program {
    let mut rng = Rng::with_seed(seed);
    let rank = [1, 1, 2, 2, 2, 2, 3, 3, 3, 4][rng.usize(..10)];
    let direction = if rng.u8(..4) == 0 { -1 } else { 1 };
    let mut this = Generator {
        axes: lengths(&mut rng, rank, size),
        has_rows: rng.u8(..8) > 0,
        rng,
        rank,
        fields: Vec::new(),
        groups: Vec::new(),
        tables: Vec::new(),
        direction,
        in_loop: false,
        swept: Axes::new(),
    };

    let (has_loop, is_physical) = (this.chance(85), this.chance(40));
    this.invent_fields(has_loop);
    let mut lines = this.statements(if has_loop { 0..=2 } else { 2..=6 }, 2);
    if has_loop {
        this.in_loop = true;
        let body = this.time_step(is_physical);
        this.in_loop = false;
        lines.push(Line::block(if direction > 0 { "for t" } else { "for t.rev()" }, body));
        lines.extend(this.statements(0..=1, 1));
    }
    // Reads reach back a few levels, from a step beyond either end.
    let start = if this.has_rows { this.rng.i64(5..9) } else { this.rng.i64(-9..3) };
    Program {
        seed,
        lines: this.declarations().into_iter().map(Line::Plain).chain(lines).collect(),
        points: this.pick(&[1, 3, 5, 18]),
        tables: this.tables.iter().map(|table| (table.name.clone(), this.axes[table.into].1)).collect(),
        steps: start..start + this.pick(&[0, 1, 2, 3, 5, 5, 6, 7, 7, 9]),
        lengths: this.axes,
        size,
    }
}

/// Awkward lengths for the grid's axes and the two others.
fn lengths(rng: &mut Rng, rank: usize, size: Size) -> Vec<(&'static str, usize)> {
    let small = [1, 2, 3, 4, 5, 6, 7, 9, 12, 15, 16, 17, 23, 33, 50, 70, 131];
    let large = [3, 9, 17, 33, 50, 70, 131, 257, 600, 2049, 9001, 40_003];
    let (options, points) = match size {
        Size::Tiny => (&small[..], 1..=70),
        Size::Small => (&small[..], 1..=350 * rank.min(3)),
        Size::Large => (&large[..], 20_000..=70_000),
    };
    let grid = loop {
        let grid: Vec<usize> = (0..rank).map(|_| options[rng.usize(..options.len())]).collect();
        if points.contains(&grid.iter().product()) {
            break grid;
        }
    };
    let others = [("k", rng.usize(1..5)), ("cell", rng.usize(2..40))];
    ["x", "y", "z", "q"].into_iter().zip(grid).chain(others).collect()
}

impl Generator {
    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    pub fn some_of(&mut self, axes: impl IntoIterator<Item = usize>, percent: u8) -> Axes {
        axes.into_iter().filter(|_| self.chance(percent)).collect()
    }

    pub fn name(&self, axis: usize) -> &'static str {
        self.axes[axis].0
    }

    pub fn names<'a>(&self, axes: impl IntoIterator<Item = &'a usize>) -> String {
        axes.into_iter().map(|&axis| self.name(axis)).collect::<Vec<_>>().join(", ")
    }

    /// Adds a field over the grid, unless it is there.
    pub fn declare(&mut self, name: &str, kind: Kind, staggered: Axes) {
        if self.fields.iter().all(|field| field.name != name) {
            self.fields.push(self.over_grid(name, kind, staggered));
        }
    }

    fn over_grid(&self, name: &str, kind: Kind, staggered: Axes) -> Field {
        let axes = (0..self.rank).collect();
        Field { name: name.into(), kind, axes, staggered, region: Axes::new(), is_component: false }
    }

    fn kind(&mut self, has_loop: bool) -> Kind {
        use Kind::{Circular, Input, Local, Saved, Written};
        let kinds = [Input, Written, Written, Local, Circular, Circular, Saved { every: self.rng.i64(1..4) }];
        self.pick(&kinds[..if has_loop { 6 + usize::from(self.has_rows) } else { 4 }])
    }

    fn invent_fields(&mut self, has_loop: bool) {
        for (name, kind) in [("a", Kind::Input), ("b", Kind::Input), ("f", Kind::Written)] {
            self.declare(name, kind, Axes::new());
        }
        let (k, cell) = (self.rank, self.rank + 1);
        for number in 0..self.rng.usize(1..6) {
            let kind = self.kind(has_loop);
            let mut axes: Vec<_> = match self.rng.u8(..12) {
                0 | 1 => self.some_of(0..self.rank, 50).into_iter().collect(),
                2 => self.some_of(0..self.rank, 70).into_iter().chain([k]).collect(),
                3 => [cell].into_iter().chain(self.some_of([k], 50)).collect(),
                _ => (0..self.rank).collect(),
            };
            if self.chance(12) {
                self.rng.shuffle(&mut axes);
            }
            let grid: Vec<_> = axes.iter().copied().filter(|&axis| axis < k).collect();
            let corner = Axes::from([0, k - 1]);
            let region = match self.chance(6) && corner.iter().all(|axis| grid.contains(axis)) {
                true => corner,
                false => self.some_of(grid.clone(), 8).into_iter().take(1).collect(),
            };
            let staggered = self.some_of(grid, 20);
            self.fields.push(Field {
                axes,
                region,
                ..self.over_grid(&format!("f{number}"), kind, staggered)
            });
        }
        if self.chance(25) {
            let shapes = [("v", Shape::Vector), ("sigma", Shape::Symmetric), ("h", Shape::Vector)];
            for &(name, shape) in &shapes[..self.rng.usize(1..=if self.rank < 4 { 3 } else { 1 })] {
                let kind = self.kind(has_loop);
                self.invent_group(name, shape, kind);
            }
        }
        for (name, axes, into) in
            [("next", vec![cell, k], cell), ("site", vec![cell], 0), ("owner", vec![k - 1], cell)]
        {
            self.tables.push(Table { name: name.into(), axes, into });
        }
    }
}
