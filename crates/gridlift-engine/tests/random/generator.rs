//! The axes and declarations of a random program, and its outline.
//!
//! Inputs lie in 1/2..1 and other fields start in -1..1. Formulas keep their values near that size,
//! and jump only at numbers that every precision holds exactly, so that rounding stays rounding.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::program::{Line, Program};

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
    /// The axis whose layer it is stored on.
    pub region: Option<usize>,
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
    pub tables: Vec<Table>,
    /// What a step adds to `t`.
    pub direction: i64,
    pub in_loop: bool,
    pub swept: Axes,
}

pub fn generate(seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let rank = [1, 1, 2, 2, 2, 2, 3, 3, 3, 4][rng.usize(..10)];
    let direction = if rng.u8(..4) == 0 { -1 } else { 1 };
    let is_large = seed % 16 == 15;
    let axes = lengths(&mut rng, rank, is_large);
    let (fields, tables) = (Vec::new(), Vec::new());
    let mut this =
        Generator { rng, axes, rank, fields, tables, direction, in_loop: false, swept: Axes::new() };

    let (has_loop, is_physical) = (this.chance(85), this.chance(50));
    this.invent_fields(has_loop);
    let mut lines = this.statements(if has_loop { 0..=2 } else { 2..=6 }, 2);
    if has_loop {
        this.in_loop = true;
        let body = this.time_step(is_physical);
        this.in_loop = false;
        lines.push(Line::block(if direction > 0 { "for t" } else { "for t.rev()" }, body));
        lines.extend(this.statements(0..=1, 1));
    }
    // Reads reach back two levels, from a step beyond either end.
    let start = this.rng.i64(3..7);
    Program {
        seed,
        lines: this.declarations().into_iter().map(Line::Plain).chain(lines).collect(),
        points: this.pick(&[1, 3, 5, 18]),
        tables: this.tables.iter().map(|table| (table.name.clone(), this.axes[table.into].1)).collect(),
        steps: start..start + this.pick(&[0, 1, 2, 3, 5, 5, 6, 7, 7, 9]),
        lengths: this.axes,
        is_large,
    }
}

/// Awkward lengths for the grid's axes and the two others.
fn lengths(rng: &mut Rng, rank: usize, is_large: bool) -> Vec<(&'static str, usize)> {
    let small = [1, 2, 3, 4, 5, 6, 7, 9, 12, 15, 16, 17, 23, 33, 50, 70, 131];
    let large = [3, 9, 17, 33, 50, 70, 131, 257, 600, 2049, 9001, 40_003];
    let (options, points) =
        if is_large { (&large[..], 20_000..=70_000) } else { (&small[..], 1..=350 * rank.min(3)) };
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
            self.fields.push(Field {
                name: name.into(),
                kind,
                axes: (0..self.rank).collect(),
                staggered,
                region: None,
            });
        }
    }

    fn invent_fields(&mut self, has_loop: bool) {
        for (name, kind) in [("a", Kind::Input), ("b", Kind::Input), ("f", Kind::Written)] {
            self.declare(name, kind, Axes::new());
        }
        let (k, cell) = (self.rank, self.rank + 1);
        for number in 0..self.rng.usize(1..6) {
            let every = self.rng.i64(1..4);
            let kinds = [
                Kind::Input,
                Kind::Written,
                Kind::Written,
                Kind::Local,
                Kind::Circular,
                Kind::Circular,
                Kind::Saved { every },
            ];
            let kind = self.pick(&kinds[..if has_loop { 7 } else { 4 }]);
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
            let region = self.some_of(grid.clone(), 8).first().copied();
            let staggered = self.some_of(grid, 20);
            self.fields.push(Field { name: format!("f{number}"), kind, axes, staggered, region });
        }
        for (name, axes, into) in
            [("next", vec![cell, k], cell), ("site", vec![cell], 0), ("owner", vec![k - 1], cell)]
        {
            self.tables.push(Table { name: name.into(), axes, into });
        }
    }

    fn declarations(&mut self) -> Vec<String> {
        let grid: Vec<_> = (0..self.rank).collect();
        let orders = [2, 2, 4, 4, 6, 8];
        let [injected, sampled] = [(); 2].map(|()| match self.chance(25) && self.rank < 4 {
            true => format!("(interpolation = sinc({}))", self.rng.u8(2..5)),
            false => String::new(),
        });
        let mut lines = vec![
            format!("grid {};", self.names(&grid)),
            "axis k, cell;".into(),
            format!("const space_order = {};", self.pick(&orders[..if self.rank < 4 { 6 } else { 3 }])),
            // `n` and `count` are whole; `c` is only read.
            "c, n, count, s0, s1: Scalar;".into(),
            format!("src, obs: SparseTimeFunction{injected};"),
            format!("rec, res: SparseTimeFunction{sampled};"),
            "let blend(p, r) = 0.75 * p + 0.25 * r;".into(),
        ];
        lines.extend(
            self.tables
                .iter()
                .map(|table| format!("{}: Index(axes = [{}]);", table.name, self.names(&table.axes))),
        );
        for axis in 0..self.rank {
            let (name, len) = self.axes[axis];
            let width = self.rng.usize(1..=len.min(6));
            let ranges =
                [format!("0..{width}"), format!("{name}.len - {width}..{name}.len"), format!("1..{width}")];
            lines.push(format!("region layer_{name} = {name} in {};", self.pick(&ranges)));
        }
        let ruled = self.pick(&[0, 0, 40, 90]);
        for field in self.fields.clone() {
            lines.push(self.declaration(&field));
            lines.extend(self.boundary(&field, ruled));
        }
        lines
    }

    fn declaration(&self, field: &Field) -> String {
        let (ty, option) = match field.kind {
            Kind::Input | Kind::Written => ("Function", None),
            Kind::Local => ("Function", Some("local".into())),
            Kind::Circular => ("TimeFunction", None),
            Kind::Saved { every: 1 } => ("TimeFunction", Some("save".into())),
            Kind::Saved { every } => ("TimeFunction", Some(format!("save, every = {every}"))),
        };
        let axes = (!field.axes.iter().copied().eq(0..self.rank))
            .then(|| format!("axes = [{}]", self.names(&field.axes)));
        let staggered =
            (!field.staggered.is_empty()).then(|| format!("staggered = [{}]", self.names(&field.staggered)));
        let region = field.region.map(|axis| format!("region = layer_{}", self.name(axis)));
        let options: Vec<String> = [option, axes, staggered, region].into_iter().flatten().collect();
        match options.is_empty() {
            true => format!("{}: {ty};", field.name),
            false => format!("{}: {ty}({});", field.name, options.join(", ")),
        }
    }

    /// A `Function` always gets rules, since it may turn out to be only read.
    fn boundary(&mut self, field: &Field, percent: u8) -> Option<String> {
        let grid: Vec<_> = field
            .axes
            .iter()
            .filter(|&&axis| axis < self.rank && field.region != Some(axis))
            .map(|&axis| self.axes[axis])
            .collect();
        if grid.is_empty() {
            return None;
        }
        if field.region.is_none() && !self.chance(percent) {
            let rule = if field.kind == Kind::Input { "edge" } else { "zero" };
            let needs_one = matches!(field.kind, Kind::Input | Kind::Written | Kind::Local);
            return needs_one.then(|| format!("boundary {}: {rule};", field.name));
        }
        let sides = grid.into_iter().map(|(axis, len)| {
            let rules = &["zero", "edge", "periodic", "even", "odd"][..if len > 1 { 5 } else { 3 }];
            match (self.pick(rules), self.pick(rules)) {
                (low, high) if low != "periodic" && high != "periodic" => {
                    format!("{axis}.low = {low}, {axis}.high = {high}")
                }
                (both, _) => format!("{axis} = {both}"),
            }
        });
        Some(format!("boundary {}: {};", field.name, sides.collect::<Vec<_>>().join(", ")))
    }
}
