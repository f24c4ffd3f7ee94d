//! The declarations of what a random program has used.

use super::vectors::Shape;
use super::{Field, Generator, Kind};

impl Generator {
    pub(super) fn declarations(&mut self) -> Vec<String> {
        let grid: Vec<_> = (0..self.rank).collect();
        let orders: &[_] = match self.rank {
            1 => &[2, 2, 4, 6, 8, 12, 32],
            2 => &[2, 2, 2, 4, 4, 4, 6, 8, 16],
            3 => &[2, 2, 2, 4, 4, 6, 8],
            _ => &[2, 2, 4],
        };
        let [injected, sampled] = [(); 2].map(|()| match self.chance(25) {
            true => format!("(interpolation = sinc({}))", self.rng.u8(2..=[10, 5, 3, 2][self.rank - 1])),
            false => String::new(),
        });
        let mut lines = vec![
            format!("grid {};", self.names(&grid)),
            "axis k, cell;".into(),
            format!("const space_order = {};", self.pick(orders)),
            "const two = 2; const quarter = 1 / two^2;".into(),
            // `n` and `count` are whole; `c` is only read.
            "c, n, count, s0, s1: Scalar;".into(),
            "let ahead(c, along) = c[along+1];".into(),
            "let rate = quarter * s0 - c / pi;".into(),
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
        let ends =
            (self.rank > 1).then(|| format!(", {0} in {0}.len / two..{0}.len", self.name(self.rank - 1)));
        lines.push(format!("region corner = layer_x{};", ends.unwrap_or_default()));
        let ruled = self.pick(&[0, 0, 40, 90]);
        for field in self.fields.clone().iter().filter(|field| !field.is_component) {
            let position =
                (!field.staggered.is_empty()).then(|| format!("[{}]", self.names(&field.staggered)));
            lines.push(self.declaration(field, "", position.as_deref()));
            lines.extend(self.boundary(field, ruled));
        }
        for group in self.groups.clone() {
            let prefix = if group.shape == Shape::Vector { "Vector" } else { "Tensor" };
            lines.push(self.declaration(&group.field, prefix, group.position));
            lines.extend(self.boundary(&group.field, ruled));
        }
        if self.chance(10) {
            self.rng.shuffle(&mut lines);
        }
        lines
    }

    fn declaration(&self, field: &Field, prefix: &str, position: Option<&str>) -> String {
        let (ty, option) = match field.kind {
            Kind::Input | Kind::Written => ("Function", None),
            Kind::Local => ("Function", Some("local".into())),
            Kind::Circular => ("TimeFunction", None),
            Kind::Saved { every: 1 } => ("TimeFunction", Some("save".into())),
            Kind::Saved { every } => ("TimeFunction", Some(format!("save, every = {every} * two / 2"))),
        };
        let axes = (!field.axes.iter().copied().eq(0..self.rank))
            .then(|| format!("axes = [{}]", self.names(&field.axes)));
        let staggered = position.map(|position| format!("staggered = {position}"));
        let region = field.region.first().map(|&axis| match field.region.len() {
            1 => format!("region = layer_{}", self.name(axis)),
            _ => "region = corner".into(),
        });
        let options: Vec<String> = [option, axes, staggered, region].into_iter().flatten().collect();
        match options.is_empty() {
            true => format!("{}: {prefix}{ty};", field.name),
            false => format!("{}: {prefix}{ty}({});", field.name, options.join(", ")),
        }
    }

    /// A `Function` always gets rules, since it may turn out to be only read.
    fn boundary(&mut self, field: &Field, percent: u8) -> Option<String> {
        let grid: Vec<_> = field
            .axes
            .iter()
            .filter(|&&axis| axis < self.rank && !field.region.contains(&axis))
            .map(|&axis| self.axes[axis])
            .collect();
        if grid.is_empty() {
            return None;
        }
        if field.region.is_empty() && !self.chance(percent) {
            let rule = if field.kind == Kind::Input { "edge" } else { "zero" };
            let needs_one = matches!(field.kind, Kind::Input | Kind::Written | Kind::Local);
            return needs_one.then(|| format!("boundary {}: {rule};", field.name));
        }
        if field.region.is_empty() && self.chance(15) {
            let (name, all) = (&field.name, self.pick(&["zero", "edge"]));
            return Some(format!(
                "boundary {name}: {}.high = edge; boundary {name}: {all};",
                self.pick(&grid).0
            ));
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
