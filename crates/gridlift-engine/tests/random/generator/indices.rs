//! Random indices and conditions: what every precision computes exactly.

use super::expressions::{Place, with_brackets};
use super::{Generator, Table};

impl Generator {
    /// A condition that every precision decides alike.
    pub fn condition(&mut self, place: &Place) -> String {
        let index = self.whole(place);
        match self.rng.u8(..6) {
            0 => format!("{index} % 2 == 0 || t % 3 == 1"),
            1 => format!("{index} > 1 && !(t % 4 == 0)"),
            2 => format!("{index} % 3 != 1"),
            3 => "c < 0.75".into(),
            4 => format!("{} >= 0.75", self.exact(place)),
            _ => "t % 2".into(),
        }
    }

    /// An entry of an input, which no rounding has touched.
    pub fn exact(&self, place: &Place) -> String {
        with_brackets("a", &(0..self.rank).map(|axis| self.pinned(place, axis)).collect::<Vec<_>>())
    }

    /// A bracket's part that names `axis`, and does not leave it free unless it may be.
    fn pinned(&self, place: &Place, axis: usize) -> String {
        format!("{}{}", self.name(axis), if place.axes.contains(&axis) { "" } else { " = 0" })
    }

    /// A whole number: a counter, `t` or a `Scalar`.
    pub fn whole(&mut self, place: &Place) -> &'static str {
        let options: Vec<_> =
            place.axes.iter().flat_map(|&axis| [self.name(axis); 2]).chain(["t", "n"]).collect();
        self.pick(&options)
    }

    /// An index along `axis` that is in range, or that a boundary rule covers.
    pub fn index(&mut self, axis: usize, place: &Place) -> String {
        let ((name, len), other) = (self.axes[axis], self.whole(place));
        let tables: Vec<_> = self.tables.iter().filter(|table| table.into == axis).cloned().collect();
        match self.rng.u8(..11) {
            0 | 1 if !tables.is_empty() => {
                let table = self.pick(&tables);
                self.through(&table, place)
            }
            2 => format!("({other} + 1) % {name}.len"),
            3 => format!("({other} * 2 + {}) / 3 % {name}.len", self.whole(place)),
            4 if axis < self.rank => self.pick(&[other.into(), format!("{name}.len - 1 - {other}")]),
            5 => format!("{name}.len - 1"),
            6 | 7 => {
                let inner = self.pick(&INTEGERS).replace('A', other).replace('B', self.whole(place));
                let within = ["(#) % N", "max(0, min(#, N - 1))", "min(abs(#), N - 1)"];
                self.pick(&within).replace('#', &inner).replace('N', &format!("{name}.len"))
            }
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
}

const INTEGERS: [&str; 10] = [
    "A * B - 7",
    "(A - 5) / two",
    "(A - B) / -3",
    "(A + 1) % -3",
    "A / (1 + abs(B))",
    "-A + 2 * sign(B - 2)",
    "A^2 - B",
    "A + (B > 1) - (A == B)",
    "select(A % 2 == 0 && !(B < 1), A + 3, -B)",
    "(A + 5_000_000_000) / 3",
];
