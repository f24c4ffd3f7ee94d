//! Random expressions that are valid where they are evaluated.

use crate::generator::{Axes, Field, Generator, Kind, Table};

/// Where an expression is evaluated.
#[derive(Clone, Default)]
pub struct Place {
    /// The axes that may be free in it.
    pub axes: Axes,
    pub staggered: Axes,
    /// Whether it may be evaluated outside the grid, where tables have no entries.
    pub shifted: bool,
    /// Whether `staggered` holds only if some field that is read says so, as in a `sample`.
    pub inferred: bool,
}

impl Generator {
    /// The place of an expression that has no free axes but those of sweeps.
    pub fn nowhere(&self) -> Place {
        Place { axes: self.swept.clone(), ..Place::default() }
    }

    /// The time index `levels` ahead of `t`.
    pub fn level(&self, levels: i64) -> String {
        format!("t{:+}", levels * self.direction)
    }

    /// The part of a bracket that names the level `levels` ahead of `t`, if one is needed.
    pub fn time_part(&self, field: &Field, levels: i64) -> Vec<String> {
        let has_levels = matches!(field.kind, Kind::Circular | Kind::Saved { .. });
        (has_levels && levels != 0).then(|| self.level(levels)).into_iter().collect()
    }

    pub fn expression(&mut self, place: &Place, depth: u8) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(place) };
        let grid: Vec<_> = place.axes.iter().copied().filter(|&axis| axis < self.rank).collect();
        match self.rng.u8(..20) {
            0..5 if !grid.is_empty() => {
                let axis = self.pick(&grid);
                self.derivative(place, axis, depth.min(if place.shifted { 0 } else { 2 }))
            }
            5 if !grid.is_empty() => {
                let (axis, inner) =
                    (self.pick(&grid), self.expression(&Place { shifted: true, ..place.clone() }, depth));
                format!("({inner})[{}{:+}]", self.name(axis), self.pick(&[-2, -1, 1, 3]))
            }
            6 if !place.shifted || self.chance(20) => self.reduction(place, depth.min(2)),
            7..10 => self.fill(place, depth, &FUNCTIONS),
            10 => {
                let (condition, sides) = (self.condition(place), self.fill(place, depth, &["A, B"]));
                format!("select({condition}, {sides})")
            }
            11 | 12 => self.leaf(place),
            _ => self.fill(place, depth, &ARITHMETIC),
        }
    }

    /// One of `patterns`, with expressions for its `A` and `B`.
    fn fill(&mut self, place: &Place, depth: u8, patterns: &[&str]) -> String {
        let (a, b) = (self.expression(place, depth), self.expression(place, depth.saturating_sub(1)));
        self.pick(patterns).replace('A', &a).replace('B', &b)
    }

    /// A condition that every precision decides alike.
    pub fn condition(&mut self, place: &Place) -> String {
        let index = self.whole(place);
        match self.rng.u8(..6) {
            0 => format!("{index} % 2 == 0 || t % 3 == 1"),
            1 => format!("{index} > 1 && !(t % 4 == 0)"),
            2 => format!("{index} % 3 != 1"),
            3 => "c < 0.75".into(),
            4 => format!(
                "a[{}] >= 0.75",
                (0..self.rank).map(|axis| self.pinned(place, axis)).collect::<Vec<_>>().join(", ")
            ),
            _ => "t % 2".into(),
        }
    }

    /// A bracket's part that names `axis`, and does not leave it free unless it may be.
    fn pinned(&self, place: &Place, axis: usize) -> String {
        format!("{}{}", self.name(axis), if place.axes.contains(&axis) { "" } else { " = 0" })
    }

    /// A whole number: a counter, `t` or a `Scalar`.
    fn whole(&mut self, place: &Place) -> &'static str {
        let options: Vec<_> =
            place.axes.iter().flat_map(|&axis| [self.name(axis); 2]).chain(["t", "n"]).collect();
        self.pick(&options)
    }

    fn leaf(&mut self, place: &Place) -> String {
        match self.rng.u8(..16) {
            0 => self.pick(&["0.5", "0.3", "1", "(1 / 3)", "dt", "(0.5 * x.h)", "(1 / x.len)"]).into(),
            1 => self.pick(&["c", "s0", "s1"]).into(),
            2 => {
                let patterns = [
                    "(A % 3 - 1)",
                    "sin(0.3 * A)",
                    "(floor(A / 2) % 2)",
                    "sign(A - 2)",
                    "(A <= 3)",
                    "(-1)^A",
                ];
                self.pick(&patterns).replace('A', self.whole(place))
            }
            3 if let Some(&axis) = place.axes.first().filter(|&&axis| axis < self.rank) => {
                format!("cos(0.1 * {}.coord)", self.name(axis))
            }
            4 if self.chance(30) => {
                let table = self.pick(&self.tables.clone());
                let entry = self.through(&table, place);
                // A table's entries sit on the nodes.
                if place.staggered.is_empty() && !place.inferred {
                    format!("cos({entry})")
                } else {
                    "c".into()
                }
            }
            _ => {
                let field = self.pick(&self.fields.clone());
                self.read(&field, place)
            }
        }
    }

    /// A read of `field`, brought to `place` by brackets or a mean.
    pub fn read(&mut self, field: &Field, place: &Place) -> String {
        let levels = self.pick(&[-2, -1, -1, 0, 0, 0, 0, 1, 1, 1]).min(self.in_loop.into());
        let mut parts = self.time_part(field, levels);
        let mut needs_mean = false;
        for &axis in &field.axes {
            let (name, is_off) =
                (self.name(axis), field.staggered.contains(&axis) != place.staggered.contains(&axis));
            if !place.axes.contains(&axis) || self.chance(4) {
                parts.push(format!("{name} = {}", self.index(axis, place)));
            } else if is_off && self.chance(50) {
                needs_mean = true;
            } else if axis < self.rank && (is_off || self.chance(25)) {
                parts.push(format!("{name}{:+}", self.pick(&[-3, -1, -1, -1, 0, 1, 1, 1, 2])));
            }
        }
        let entry = with_brackets(&field.name, &parts);
        match needs_mean {
            true => format!("mean({entry})"),
            false => entry,
        }
    }

    /// An index along `axis` that is in range, or that a boundary rule covers.
    pub fn index(&mut self, axis: usize, place: &Place) -> String {
        let ((name, len), other) = (self.axes[axis], self.whole(place));
        let tables: Vec<_> = self.tables.iter().filter(|table| table.into == axis).cloned().collect();
        match self.rng.u8(..9) {
            0 | 1 if !tables.is_empty() => {
                let table = self.pick(&tables);
                self.through(&table, place)
            }
            2 => format!("({other} + 1) % {name}.len"),
            3 => format!("({other} * 2 + {}) / 3 % {name}.len", self.whole(place)),
            4 if axis < self.rank => self.pick(&[other.into(), format!("{name}.len - 1 - {other}")]),
            5 => format!("{name}.len - 1"),
            _ => self.rng.usize(..len).to_string(),
        }
    }

    /// An entry of `table`.
    pub fn through(&self, table: &Table, place: &Place) -> String {
        let is_fixed = |&&axis: &&usize| !place.axes.contains(&axis) || (place.shifted && axis < self.rank);
        let parts: Vec<_> =
            table.axes.iter().filter(is_fixed).map(|&axis| format!("{} = 0", self.name(axis))).collect();
        with_brackets(&table.name, &parts)
    }

    fn derivative(&mut self, place: &Place, axis: usize, depth: u8) -> String {
        let mut inner = Place { shifted: true, ..place.clone() };
        let name = self.name(axis);
        let (scale, operator) = match self.rng.u8(..10) {
            0..3 => {
                inner.staggered = &place.staggered ^ &Axes::from([axis]);
                inner.inferred |= self.chance(40);
                let options = self.pick(&["(half)", "(half, order = 2)", "(weights = [-1, 1])"]);
                (0.4, format!("d{name}{}", if inner.inferred { "" } else { options }))
            }
            3 => (
                0.2,
                format!("d{name}(side = {}, order = {})", self.pick(&["left", "right"]), self.rng.u8(1..3)),
            ),
            4 => (0.4, format!("d{name}(weights = [-0.25, 0.5, 0, 0.125, -0.25])")),
            5 | 6 => (0.2, format!("d{name}2")),
            7 if depth == 0 && (0..self.rank).all(|axis| place.axes.contains(&axis)) => {
                (0.05, "laplace".into())
            }
            _ => (0.5, format!("d{name}")),
        };
        format!("({scale} * ({}).{operator})", self.expression(&inner, depth))
    }

    /// A reduction over the axes of some field, which stays finite over an empty range.
    pub fn reduction(&mut self, place: &Place, depth: u8) -> String {
        let field = self.pick(&self.fields.clone());
        let over_all = self.chance(40);
        let mut over: Axes = field.axes.iter().copied().filter(|axis| !self.swept.contains(axis)).collect();
        if !over_all {
            over = self.some_of(over, 60);
        }
        if over.is_empty() {
            return self.leaf(place);
        }
        let outside = if over_all { &self.swept } else { &place.axes };
        let staggered = &(&place.staggered - &over) | &(&field.staggered & &over);
        let inner = Place { axes: outside | &over, staggered, shifted: place.shifted, inferred: true };
        let operand = format!("{} * {}", self.read(&field, &inner), self.expression(&inner, depth));
        let arguments = if over_all { operand } else { format!("{operand}, {}", self.names(&over)) };
        match self.rng.u8(..4) {
            0 => format!("max(maximum({arguments}), -2)"),
            1 => format!("min(minimum({arguments}), 2)"),
            _ => format!(
                "(sum({arguments}) / {})",
                over.iter().map(|&axis| self.axes[axis].1).product::<usize>()
            ),
        }
    }
}

pub fn with_brackets(name: &str, parts: &[String]) -> String {
    if parts.is_empty() { name.into() } else { format!("{name}[{}]", parts.join(", ")) }
}

const ARITHMETIC: [&str; 9] = [
    "(0.5 * A + 0.5 * B)",
    "(0.7 * A - 0.3 * B)",
    "((A - B) / 2)",
    "(A * B)",
    "(-A * B)",
    "(c * A + dt * B)",
    "(A / (1.5 + (B)^2))",
    "blend(A, B)",
    "(0.4 * (A + B) - 0.2 * A)",
];

const FUNCTIONS: [&str; 15] = [
    "sin(A)",
    "(cos(3 * A) * sin(3 * A))",
    "(tan(0.5 * sin(A)))",
    "tanh(A)",
    "exp(-abs(A))",
    "log(1 + (A)^2)",
    "(sqrt(1 + (A)^2) - 1)",
    "atan2(A, 1.5 + abs(B))",
    "min(A, B)",
    "max(A, B)",
    "(0.5 * sin(A)^3)",
    "(0.5 * (1.5 + sin(A))^(0.5 * cos(B)))",
    "(1 + abs(A))^(-1.5)",
    "select(A > 0, A * B, 0.5 * A)",
    "select(A < 0, 0, A * sqrt(1 + A) / (1 + A))",
];
