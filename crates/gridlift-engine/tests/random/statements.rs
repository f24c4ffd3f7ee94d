//! Random statements and blocks.

use std::ops::RangeInclusive;

use crate::expressions::{Place, with_brackets};
use crate::generator::{Axes, Field, Generator, Kind};
use crate::program::Line;

impl Generator {
    /// Some statements, with blocks nested at most `depth` deep.
    pub fn statements(&mut self, count: RangeInclusive<usize>, depth: u8) -> Vec<Line> {
        (0..self.rng.usize(count)).flat_map(|_| self.statement(depth)).collect()
    }

    /// The body of the time loop, which writes every circular field.
    pub fn time_step(&mut self, is_physical: bool) -> Vec<Line> {
        let mut body = self.statements(if is_physical { 0..=0 } else { 1..=4 }, 2);
        for field in self.fields.clone().iter().filter(|field| field.kind == Kind::Circular) {
            let line = self.assignment(field, 1);
            let line = if self.chance(25) { Line::block(self.on(), vec![line]) } else { line };
            body.insert(self.rng.usize(..=body.len()), line);
        }
        if is_physical {
            body.extend(self.physics());
            if self.chance(35) {
                let extra = self.statement(1);
                let at = self.rng.usize(..=body.len());
                body.splice(at..at, extra);
            }
        }
        if self.chance(4) {
            body.insert(self.rng.usize(..=body.len()), self.mistake());
        }
        body
    }

    fn statement(&mut self, depth: u8) -> Vec<Line> {
        let inner = depth.saturating_sub(1);
        let line = match self.rng.u8(if depth == 0 { 9 } else { 0 }..24) {
            0..4 => Line::block(self.on(), self.statements(1..=3, inner)),
            4 | 5 => self.sweep(inner),
            6 | 7 => {
                let head = format!("if {}", self.condition(&self.nowhere()));
                let mut then = self.statements(1..=2, inner);
                if self.chance(40) {
                    then.push(Line::Plain("} else {".into()));
                    then.extend(self.statements(1..=1, inner));
                }
                Line::block(head, then)
            }
            8 if self.chance(50) => Line::block(
                format!("repeat {}", self.pick(&["2", "n", "t % 3"])),
                self.statements(1..=2, inner),
            ),
            8 => {
                let body = [vec![Line::Plain("count += 1;".into())], self.statements(1..=2, inner)].concat();
                return vec![
                    Line::Plain("count = 0;".into()),
                    Line::Block("repeat 4".into(), body, " until count >= 2;".into()),
                ];
            }
            9 | 10 => {
                let (place, update) = (self.nowhere(), self.pick(&["=", "=", "+= 0.25 *"]));
                let value =
                    if self.chance(70) { self.reduction(&place, 1) } else { self.expression(&place, 2) };
                Line::Plain(format!("{} {update} {value};", self.pick(&["s0", "s1"])))
            }
            11 if self.chance(30) => Line::Plain("n = (n + 1) % 3;".into()),
            12..15 if self.in_loop && self.swept.iter().all(|&axis| axis >= self.rank) => {
                Line::Plain(self.points())
            }
            15 => Line::Plain(self.scatter()),
            _ => {
                let (field, levels) = (self.target(), i64::from(self.in_loop && self.chance(85)));
                self.assignment(&field, levels)
            }
        };
        vec![line]
    }

    fn target(&mut self) -> Field {
        let fields: Vec<_> = self.fields.iter().filter(|field| field.kind != Kind::Input).cloned().collect();
        self.pick(&fields)
    }

    /// A left side. Before the loop, only a plain one is left to stand for all the levels.
    fn entry(&self, field: &Field, mut parts: Vec<String>) -> String {
        if field.kind == Kind::Circular && !self.in_loop && !parts.is_empty() {
            parts.insert(0, "t".into());
        }
        with_brackets(&field.name, &parts)
    }

    fn assignment(&mut self, field: &Field, levels: i64) -> Line {
        let mut parts = self.time_part(field, levels);
        let mut place = Place { staggered: field.staggered.clone(), ..self.nowhere() };
        let mut blocks = Vec::new();
        for &axis in &field.axes {
            let (name, len) = self.axes[axis];
            let shape = if field.region == Some(axis) { u8::MAX } else { self.rng.u8(..50) };
            match shape {
                0..4 => parts.push(format!(
                    "{name} = {}",
                    self.pick(&["0".into(), (len - 1).to_string(), format!("t % {len}")])
                )),
                4 => parts.push(format!("{name} = {name}.len - 1 - {name}")),
                5 => parts.push(format!("{name} = ({name} + 2) % {name}.len")),
                6 => {
                    parts.push(format!("{name}+1"));
                    blocks.push(format!("on {name} in 0..{name}.len - 1"));
                }
                _ => {}
            }
            if shape >= 4 {
                place.axes.insert(axis);
            }
        }
        let (target, depth) = (self.entry(field, parts), self.rng.u8(1..4));
        let value = self.expression(&place, depth);
        let text = match self.rng.u8(..12) {
            0 | 1 => format!("{target} += 0.25 * {value};"),
            2 => format!("{target} -= 0.25 * {value};"),
            3 => format!("{target} *= cos({value});"),
            _ => format!("{target} = {value};"),
        };
        blocks.into_iter().fold(Line::Plain(text), |line, head| Line::block(head, vec![line]))
    }

    /// An accumulation whose targets collide.
    fn scatter(&mut self) -> String {
        let field = self.pick(&self.fields.clone());
        let field =
            if field.kind == Kind::Input || field.region.is_some() { self.fields[2].clone() } else { field };
        let mut parts = self.time_part(&field, self.in_loop.into());
        let mut place = Place {
            axes: &self.swept | &field.axes.iter().copied().collect(),
            staggered: field.staggered.clone(),
            ..Place::default()
        };
        let tables: Vec<_> =
            self.tables.iter().filter(|table| field.axes.contains(&table.into)).cloned().collect();
        if !tables.is_empty() && self.chance(70) {
            let table = self.pick(&tables);
            place.axes = &(&place.axes - &Axes::from([table.into])) | &table.axes.iter().copied().collect();
            parts.push(format!("{} = {}", self.name(table.into), table.name));
        } else if let Some(&axis) = field.axes.last() {
            parts.push(format!("{0} = {0} / 2", self.name(axis)));
        }
        format!("{} += 0.05 * {};", self.entry(&field, parts), self.expression(&place, 1))
    }

    fn range(&mut self, axis: usize) -> String {
        let (name, len) = self.axes[axis];
        let (a, b) = (self.rng.usize(..=len), self.rng.usize(..=len));
        match self.rng.u8(..10) {
            0 => format!("t % {name}.len..{name}.len"),
            1 => format!("0..(t + n) % ({name}.len + 1)"),
            2 if let Some(&outer) = self.swept.first() => format!("0..{} % {name}.len", self.name(outer)),
            3 | 4 => format!("1..{name}.len"),
            5 => format!("0..{name}.len - 1"),
            6 => format!("0..{name}.len"),
            _ => format!("{}..{}", a.min(b), a.max(b)),
        }
    }

    /// The head of an `on` block.
    pub fn on(&mut self) -> String {
        let axes = self.some_of(0..=self.rank, 40);
        let ranges: Vec<_> =
            axes.iter().map(|&axis| format!("{} in {}", self.name(axis), self.range(axis))).collect();
        if axes.is_empty() {
            self.pick(&["on interior", "on interior", "on layer_x"]).into()
        } else {
            format!("on {}", ranges.join(", "))
        }
    }

    fn sweep(&mut self, depth: u8) -> Line {
        let axis = self.rng.usize(..=self.rank);
        let (name, range, is_down) = (self.name(axis), self.range(axis), self.chance(40));
        if !self.swept.insert(axis) {
            return Line::block(format!("on {name} in {range}"), self.statements(1..=2, depth));
        }
        let mut body = self.statements(0..=2, depth);
        if axis < self.rank && (body.is_empty() || self.chance(50)) {
            let value = self
                .expression(&Place { axes: &self.swept | &(0..self.rank).collect(), ..Place::default() }, 1);
            body.push(Line::Plain(format!(
                "f = 0.5 * f[{name}{}] + 0.5 * {value};",
                if is_down { "+1" } else { "-1" }
            )));
        }
        self.swept.remove(&axis);
        Line::block(
            if is_down { format!("for {name} in ({range}).rev()") } else { format!("for {name} in {range}") },
            body,
        )
    }

    fn points(&mut self) -> String {
        let grid: Axes = (0..self.rank).collect();
        let field = self.target();
        let fits = field.region.is_none() && field.axes.iter().copied().collect::<Axes>() == grid;
        let field = if fits { field } else { self.fields[2].clone() };
        let place = Place { axes: grid, staggered: field.staggered.clone(), shifted: true, inferred: true };
        match self.rng.u8(..8) {
            0..3 => {
                let target = with_brackets(&field.name, &self.time_part(&field, 1));
                format!(
                    "inject {target} += 0.2 * {} * {};",
                    self.pick(&["src", "src", "res"]),
                    self.expression(&place, 1)
                )
            }
            3..6 => format!("sample rec = {};", self.expression(&place, 2)),
            6 => "res = 0.5 * (rec - obs[t-1]);".into(),
            _ => "s1 = 0.5 * s1 + 0.02 * sum((rec - obs)^2);".into(),
        }
    }

    /// A statement that the data or the step makes an error, at once or after a while.
    fn mistake(&mut self) -> Line {
        let mistakes = [
            "f[x+1] = a;",
            "f[x = x / 2] = a;",
            "f[x = t] = 1;",
            "on x in 0..t { f += 1; }",
            "f = a[x = c];",
            "f = a[x = 5 / (t % 4)];",
            "f[x = site + 1] += 1;",
            "s0 = next[k = t - 3, cell = 0] / 40;",
            "repeat 2 { s0 = c; } until t < 6;",
        ];
        Line::Plain(self.pick(&mistakes).into())
    }
}
