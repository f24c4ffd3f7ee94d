//! Time steps like those that people write, which are what fusion and time tiles are made for.

use super::program::Line;
use super::{Axes, Generator, Kind};

impl Generator {
    /// One step of a wave or a flow in `u`, with its sources, receivers and snapshots.
    pub fn physics(&mut self) -> Vec<Line> {
        self.declare("u", Kind::Circular, Axes::new());
        let mut lines = match self.rng.u8(..10) {
            0..3 => self.acoustic(),
            3..6 => self.staggered(),
            6..8 => self.rotated(),
            _ => self.flow(),
        };
        let last = self.name(self.rank - 1);
        let every = self.rng.i64(1..4);
        let extras = [
            (70, "inject u[NEXT] += src * dt^2 / a;".into()),
            (15, format!("u[NEXT, {last} = 0] = 0;")),
            (10, format!("u[NEXT, x = x.len - 1] = u[NEXT, x = {}];", self.axes[0].1.saturating_sub(2))),
            (60, format!("sample rec = {};", self.pick(&["u", "u[NEXT]", "u[NEXT] * b", "u.dx"]))),
            (20, "snapshots = u;".into()),
            (20, "f -= 0.05 * u.dt2 * b;".into()),
            (10, "s0 += 0.001 * sum(u[NEXT]^2);".into()),
            (10, "s1 = max(s1, maximum(abs(u[NEXT])));".into()),
        ];
        let needs_rows =
            |text: &String| ["inject", "sample", "snapshots"].iter().any(|it| text.starts_with(it));
        let is_taken =
            |(percent, text): &(u8, String)| self.chance(*percent) && (self.has_rows || !needs_rows(text));
        lines.extend(extras.into_iter().filter(is_taken).map(|(_, text)| text));
        if lines.iter().any(|line| line.starts_with("snapshots")) {
            self.declare("snapshots", Kind::Saved { every }, Axes::new());
        }
        let next = self.level(1);
        let mut body: Vec<_> =
            lines.into_iter().map(|line| Line::Plain(line.replace("NEXT", &next))).collect();
        if self.chance(20) {
            body[0] = Line::block(self.on(), vec![body[0].clone()]);
        }
        body
    }

    /// `pattern` for each grid axis, with the axis for its `@`.
    fn each_axis(&self, pattern: &str) -> Vec<String> {
        (0..self.rank).map(|axis| pattern.replace('@', self.name(axis))).collect()
    }

    fn acoustic(&mut self) -> Vec<String> {
        let compact = self.each_axis("(mean(b) * u.d@(half)).d@(half)").join(" + ");
        let harmonic = self.each_axis("(harmonic(b) * u.d@(half)).d@(half)").join(" + ");
        let right = self.pick(&[
            "u.laplace",
            "u.laplace",
            "u.laplace + dt^2 / 12 * (a * u.laplace).dx2",
            &compact,
            &harmonic,
        ]);
        let damping = self.pick(&["", " + 0.1 * b * u.dt(side = center)"]);
        vec![format!("solve u[NEXT]: u.dt2 / a^2{damping} = {right};")]
    }

    fn staggered(&mut self) -> Vec<String> {
        for axis in 0..self.rank {
            self.declare(&format!("v{}", self.name(axis)), Kind::Circular, Axes::from([axis]));
        }
        let buoyancy = self.pick(&["mean(b)", "harmonic(b)", "b[@]", "c"]);
        let mut lines = self.each_axis(&format!("v@[NEXT] = 0.99 * v@ + dt * {buoyancy} * u.d@;"));
        let divergence = self.each_axis("v@[NEXT].d@").join(" + ");
        if self.chance(40) {
            self.declare("memory", Kind::Circular, Axes::new());
            lines.push(format!("memory[NEXT] = memory - dt * b * (memory + 0.1 * ({divergence}));"));
            lines.push(format!("u[NEXT] = u + dt * (a * ({divergence}) + memory[NEXT]);"));
        } else {
            lines.push(format!("u[NEXT] = u + dt * a * ({divergence});"));
        }
        lines
    }

    fn rotated(&mut self) -> Vec<String> {
        let last = self.name(self.rank - 1);
        let along = |field: &str| format!("(cos(b) * {field}.dx + sin(b) * {field}.d{last})");
        let (mut lines, mut inner) = (Vec::new(), along("u"));
        if self.chance(50) {
            self.declare("slope", Kind::Local, Axes::new());
            lines.push(format!("slope = {inner};"));
            inner = "slope".into();
        }
        self.declare("w", Kind::Circular, Axes::new());
        let outer = format!("((cos(b) * {inner}).dx + (sin(b) * {inner}).d{last})");
        lines.push(format!("solve u[NEXT]: u.dt2 = a * (u.laplace - 0.5 * {outer}) + 0.1 * w;"));
        lines.push(format!("solve w[NEXT]: w.dt2 = sqrt(a) * {outer} + 0.5 * w.laplace;"));
        lines
    }

    fn flow(&mut self) -> Vec<String> {
        let upwind = "max(u, 0) * u.d@(side = left, order = 1) + min(u, 0) * u.d@(side = right, order = 1)";
        let advection = self.each_axis(upwind).join(" + ");
        let mut lines = vec![format!("u[NEXT] = u + 0.5 * dt * (0.2 * a * u.laplace - ({advection}));")];
        if self.chance(60) {
            self.declare("divergence", Kind::Local, Axes::new());
            let neighbours = self.each_axis("f[@-1] + f[@+1]").join(" + ");
            lines.push("divergence = u[NEXT].dx;".into());
            lines.push(format!(
                "repeat 3 {{ f = ({neighbours} - divergence) / {}; f[x = 0] = 0; }}",
                2 * self.rank
            ));
            lines.push("on interior { u[NEXT] -= dt * f.dx; }".into());
        }
        lines
    }
}
