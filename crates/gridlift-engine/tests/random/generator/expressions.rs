//! Random expressions that are valid where they are evaluated.

use super::vectors::Shape;
use super::{Axes, Field, Generator, Kind};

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

    /// How far ahead of `t` to read.
    pub fn levels_read(&mut self) -> i64 {
        self.pick(&[-2, -1, -1, 0, 0, 0, 0, 1, 1, 1]).min(self.in_loop.into())
    }

    /// What `make` makes without reading the next level.
    pub fn before_next(&mut self, make: impl FnOnce(&mut Self) -> String) -> String {
        let in_loop = std::mem::take(&mut self.in_loop);
        let text = make(self);
        self.in_loop = in_loop;
        text
    }

    pub fn expression(&mut self, place: &Place, depth: u8) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(place) };
        let grid: Vec<_> = place.axes.iter().copied().filter(|&axis| axis < self.rank).collect();
        match self.rng.u8(..23) {
            0..5 if !grid.is_empty() => {
                let axis = self.pick(&grid);
                self.derivative(place, axis, depth.min(if place.shifted { 0 } else { 2 }))
            }
            5 if !grid.is_empty() => {
                let (axis, inner) =
                    (self.pick(&grid), self.expression(&Place { shifted: true, ..place.clone() }, depth));
                match self.pick(&[-2, -1, 1, 1, 3]) {
                    1 => format!("ahead({inner}, {})", self.name(axis)),
                    shift => format!("({inner})[{}{shift:+}]", self.name(axis)),
                }
            }
            6 if !place.shifted || self.chance(20) => self.reduction(place, depth.min(2)),
            7..10 => self.fill(place, depth, &FUNCTIONS),
            10 => {
                let (condition, sides) = (self.condition(place), self.fill(place, depth, &["A, B"]));
                format!("select({condition}, {sides})")
            }
            11 | 12 => self.leaf(place),
            13 if self.in_loop => {
                let inner = self.before_next(|this| this.expression(place, depth.min(1)));
                let forms = ["dt", "dt(side = left)", "dt(side = center)", "dt2 * dt / 2"];
                match self.chance(70) {
                    true => format!("(dt / 2 * ({inner}).{})", self.pick(&forms)),
                    false => format!("({inner})[{}]", self.level(-1)),
                }
            }
            14 | 15 if grid.len() == self.rank && !self.groups.is_empty() => {
                // A literal's zero by itself would make a `+=` no write at all.
                format!("({} - dt)", self.formula(Shape::Scalar, depth.min(1)))
            }
            _ => self.fill(place, depth, &ARITHMETIC),
        }
    }

    /// One of `patterns`, with expressions for its `A` and `B`.
    fn fill(&mut self, place: &Place, depth: u8, patterns: &[&str]) -> String {
        let (a, b) = (self.expression(place, depth), self.expression(place, depth.saturating_sub(1)));
        self.pick(patterns).replace('A', &a).replace('B', &b)
    }

    fn leaf(&mut self, place: &Place) -> String {
        match self.rng.u8(..16) {
            0 => self
                .pick(&[
                    "0.5",
                    "0.3",
                    "1",
                    "(1 / 3)",
                    "dt",
                    "(0.5 * x.h)",
                    "(1 / x.len)",
                    "2.5e-1",
                    "(pi / 4)",
                ])
                .into(),
            1 => self.pick(&["c", "s0", "s1", "rate"]).into(),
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
            5 if self.chance(40) => {
                let patterns = [
                    "(floor(8 * A) / 8)",
                    "(A % quarter)",
                    "(A % -0.375)",
                    "(A > 0.625 && A != 0.75)",
                    "(!(A < 0.75))",
                ];
                self.pick(&patterns).replace('A', &self.exact(place))
            }
            _ => {
                let field = self.pick(&self.fields.clone());
                self.read(&field, place)
            }
        }
    }

    /// A read of `field`, brought to `place` by brackets or a mean.
    pub fn read(&mut self, field: &Field, place: &Place) -> String {
        let levels = self.levels_read();
        let mut parts = self.time_part(field, levels);
        if matches!(field.kind, Kind::Saved { .. }) && self.chance(20) {
            parts = vec![format!("t = {}", self.pick(&["0", "6", "t / 2", "t % 3", "abs(9 - t)"]))];
        }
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
            true if self.chance(20) => format!("harmonic(1 + ({entry})^2 / 4)"),
            true => format!("mean({entry})"),
            false => entry,
        }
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
            8 if depth == 0 => {
                let forms = [
                    "2(side = left, order = 1)",
                    "2(side = right, order = 2)",
                    "2(weights = [1, -2, 1])",
                    "(order = 2 * two)",
                    "2(order = 6)",
                ];
                (0.1, format!("d{name}{}", self.pick(&forms)))
            }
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
        if !over_all && self.chance(10) && !self.swept.contains(&self.rank) {
            // The operand may well lack this one.
            over.insert(self.rank);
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

const FUNCTIONS: [&str; 19] = [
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
    "(0.5 * (-1 - sin(A)^2 / 4)^n)",
    "(atan2(1.5 + sin(A), B) / 2)",
    "select(max(log(-1 - abs(A)), B) < 1e30, 1, B)",
    "select(min(B, sqrt(-1 - abs(A))) >= -1e30, 1, B)",
    "select(A > 0, A * B, 0.5 * A)",
    "select(A < 0, 0, A * sqrt(1 + A) / (1 + A))",
];
