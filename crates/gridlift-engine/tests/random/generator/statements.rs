//! Random statements and blocks.

use std::ops::RangeInclusive;

use super::expressions::{Place, with_brackets};
use super::program::Line;
use super::{Axes, Field, Generator, Kind};

impl Generator {
    /// Some statements, with blocks nested at most `depth` deep.
    pub fn statements(&mut self, count: RangeInclusive<usize>, depth: u8) -> Vec<Line> {
        (0..self.rng.usize(count)).flat_map(|_| self.statement(depth)).collect()
    }

    /// The body of the time loop, which writes every circular field.
    pub fn time_step(&mut self, is_physical: bool) -> Vec<Line> {
        let mut body = self.statements(if is_physical { 0..=0 } else { 1..=4 }, 2);
        for field in self.fields.clone().iter().filter(|it| it.kind == Kind::Circular && !it.is_component) {
            let line = self.assignment(field, 1);
            let line = if self.chance(25) { Line::block(self.on(), vec![line]) } else { line };
            body.insert(self.rng.usize(..=body.len()), line);
        }
        for group in self.groups.clone().iter().filter(|group| group.field.kind == Kind::Circular) {
            let line = self.group_assignment(group, 1);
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
                for (percent, text) in
                    [(15, format!("if {} ", self.condition(&self.nowhere()))), (40, "".into())]
                {
                    if !self.chance(percent) {
                        continue;
                    }
                    then.push(Line::Plain(format!("}} else {text}{{")));
                    then.extend(self.statements(1..=1, inner));
                }
                Line::block(head, then)
            }
            8 if self.chance(50) => Line::block(
                format!("repeat {}", self.pick(&["two", "n", "t % 3", "min(x.len, 2)"])),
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
            12..15 if self.has_rows && self.swept.iter().all(|&axis| axis >= self.rank) => {
                Line::Plain(self.points())
            }
            15 => return (0..self.rng.u8(1..3)).map(|_| Line::Plain(self.scatter())).collect(),
            16..19
                if let Some(group) =
                    self.rng.choice(self.groups.clone()).filter(|it| it.field.kind != Kind::Input) =>
            {
                self.group_assignment(&group, self.in_loop.into())
            }
            _ => {
                let (field, levels) =
                    (self.target(), self.pick(&[-1, 0, 1, 1, 1, 1, 1, 1, 1, 1]) * i64::from(self.in_loop));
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
        if matches!(field.kind, Kind::Saved { .. }) && self.chance(15) {
            parts = vec![format!("t = {}", self.pick(&["6", "t / 2", "t % 3"]))];
        }
        let mut place = Place { staggered: field.staggered.clone(), ..self.nowhere() };
        let mut blocks = Vec::new();
        for &axis in &field.axes {
            let (name, len) = self.axes[axis];
            let shape = if field.region.contains(&axis) { u8::MAX } else { self.rng.u8(..50) };
            match shape {
                0..4 => parts.push(format!(
                    "{name} = {}",
                    self.pick(&["0".into(), (len - 1).to_string(), format!("t % {len}")])
                )),
                4 => parts.push(format!("{name} = {name}.len - 1 - {name}")),
                5 => parts.push(format!("{name} = ({name} + 2) % {name}.len")),
                6 | 7 => {
                    let (shift, start) = self.pick(&[("1", "0"), ("1", "t % 2"), ("n", "0")]);
                    parts.push(format!("{name}+{shift}"));
                    blocks.push(format!("on {name} in {start}..max({name}.len - {shift}, {start})"));
                }
                _ => {}
            }
            if shape >= 4 {
                place.axes.insert(axis);
            }
        }
        // A transposed write.
        if let [first, .., last] = field.axes[..]
            && parts.iter().all(|part| part.starts_with('t'))
            && field.region.is_empty()
            && field.staggered.is_empty()
            && self.chance(4)
        {
            let [a, b] = [first, last].map(|axis| self.name(axis));
            parts.push(format!("{a} = {b}, {b} = {a}"));
            blocks.push(format!("on {a} in 0..min({a}.len, {b}.len), {b} in 0..min({a}.len, {b}.len)"));
        }
        let is_plain = parts.iter().all(|part| part.starts_with('t'));
        let (target, depth) = (self.entry(field, parts), self.rng.u8(1..4));
        let value = self.expression(&place, depth);
        let text = match self.rng.u8(..12) {
            0 | 1 => format!("{target} += 0.25 * {value};"),
            2 => format!("{target} -= 0.25 * {value};"),
            3 => format!("{target} *= cos({value});"),
            4 if is_plain && field.kind == Kind::Circular && levels == 1 => {
                let [factor, known] =
                    [1, depth].map(|depth| self.before_next(|it| it.expression(&place, depth)));
                let name = &field.name;
                format!(
                    "solve {target}: dt * (2 + sin({factor})) * {name}.dt(side = center) = {known} + {target} / 8;"
                )
            }
            _ => format!("{target} = {value};"),
        };
        // A second statement on the same entries, which is likely to share the loop of the first.
        let again = if self.chance(20) {
            format!(" {target} = 0.5 * ({target} + sin({target}));")
        } else {
            String::new()
        };
        blocks.into_iter().fold(Line::Plain(text + &again), |line, head| Line::block(head, vec![line]))
    }

    /// An accumulation whose targets collide.
    fn scatter(&mut self) -> String {
        let field = self.pick(&self.fields.clone());
        let field = if field.kind == Kind::Input || !field.region.is_empty() {
            self.fields[2].clone()
        } else {
            field
        };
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
        let update = self.pick(&["+=", "-="]);
        format!("{} {update} 0.05 * {};", self.entry(&field, parts), self.expression(&place, 1))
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
        let axes = &self.some_of(0..=self.rank, 40) | &self.some_of([self.rank + 1], 10);
        let ranges: Vec<_> =
            axes.iter().map(|&axis| format!("{} in {}", self.name(axis), self.range(axis))).collect();
        if axes.is_empty() {
            self.pick(&["on interior", "on interior", "on layer_x", "on corner"]).into()
        } else {
            format!("on {}", ranges.join(", "))
        }
    }

    fn sweep(&mut self, depth: u8) -> Line {
        let axis = if self.chance(5) { self.rank + 1 } else { self.rng.usize(..=self.rank) };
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
        let fits = field.axes.iter().copied().collect::<Axes>() == grid;
        let field = if fits { field } else { self.fields[2].clone() };
        let place = Place { axes: grid, staggered: field.staggered.clone(), shifted: true, inferred: true };
        let target = with_brackets(&field.name, &self.time_part(&field, self.in_loop.into()));
        // Before the loop a bare target is all its levels, and then none of them may be read.
        let level = if field.kind == Kind::Circular && !self.in_loop { "[t]" } else { "" };
        match self.rng.u8(..11) {
            0..3 => {
                format!(
                    "inject {target}{level} {} 0.2 * {} * {};",
                    self.pick(&["+=", "-="]),
                    self.pick(&["src", "src", "res"]),
                    self.expression(&place, 1)
                )
            }
            3 if self.chance(50) => format!("sample rec = {};", self.reduction(&place, 0)),
            3..6 => format!("sample rec = {};", self.expression(&place, 2)),
            6 => "res = 0.5 * (rec - obs[t-1]);".into(),
            7 if field.name != "f" => format!("inject {target}, f += 0.2 * src * mean(b);"),
            8 => "res += 0.1 * rec * obs - 0.1 * maximum(abs(src));".into(),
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
