//! Prints declarations and statements as they would be written.

use std::fmt::{self, Display, Formatter};

use super::{
    AxisId, AxisKind, Direction, Equations, Field, FieldKind, IndexRange, Interpolation, Landing, Rule,
    Statement, StatementKind, Time, Update,
};
use crate::notation::commas;

impl Rule {
    /// How a `boundary` line spells it.
    pub const fn name(self) -> &'static str {
        ["zero", "edge", "periodic", "even", "odd"][self as usize]
    }
}

impl Equations {
    /// The statement as source text, with no final line break.
    pub fn show_statement<'a>(&'a self, statement: &'a Statement) -> impl Display + 'a {
        fmt::from_fn(move |f| self.write_statement(f, statement, 0))
    }

    /// The range as source text, such as `1..x.len - 1`.
    pub fn show_range(&self, range: IndexRange) -> impl Display + use<> {
        format!("{}..{}", self.show_index(range.start), self.show_index(range.end))
    }

    fn write_block(&self, f: &mut Formatter, body: &[Statement], indent: usize) -> fmt::Result {
        writeln!(f, " {{")?;
        for statement in body {
            write!(f, "{:1$}", "", indent + 4)?;
            self.write_statement(f, statement, indent + 4)?;
            writeln!(f)?;
        }
        write!(f, "{:indent$}}}", "")
    }

    fn write_statement(&self, f: &mut Formatter, statement: &Statement, indent: usize) -> fmt::Result {
        for &guard in &statement.guards {
            write!(f, "when {} == 0: ", self.show_index(guard))?;
        }
        match &statement.kind {
            StatementKind::Assign { target, update, value, .. } => {
                let sign = if *update == Update::Add { "+=" } else { "=" };
                write!(f, "{} {sign} {};", self.show_access(target), self.show(*value))
            }
            StatementKind::Inject { target, points, value, landings } => {
                write!(f, "inject {} at {}", self.show_access(target), self[*points].name)?;
                let moves: Vec<_> = landings.iter().flat_map(|landing| self.moves(landing)).collect();
                if !moves.is_empty() {
                    write!(f, " [{}]", moves.join(", "))?;
                }
                write!(f, " += {};", self.show(*value))
            }
            StatementKind::Sample { target, value, staggered } => {
                write!(f, "sample {}", self.show_access(target))?;
                if staggered.contains(&true) {
                    let axes = (0..staggered.len()).filter(|&axis| staggered[axis]).map(AxisId);
                    write!(f, " staggered [{}]", self.axis_list(axes))?;
                }
                write!(f, " = {};", self.show(*value))
            }
            StatementKind::On { ranges, body } => {
                write!(f, "on {}", self.range_list(ranges.iter().copied()))?;
                self.write_block(f, body, indent)
            }
            StatementKind::Sweep { axis, range, direction, body } => {
                let (axis, range) = (&self[*axis].name, self.show_range(*range));
                match direction {
                    Direction::Up => write!(f, "for {axis} in {range}")?,
                    Direction::Down => write!(f, "for {axis} in ({range}).rev()")?,
                }
                self.write_block(f, body, indent)
            }
            StatementKind::If { condition, then, otherwise } => {
                write!(f, "if {}", self.show(*condition))?;
                self.write_block(f, then, indent)?;
                if otherwise.is_empty() {
                    return Ok(());
                }
                write!(f, " else")?;
                self.write_block(f, otherwise, indent)
            }
            StatementKind::Repeat { count, body, until } => {
                write!(f, "repeat {}", self.show_index(*count))?;
                self.write_block(f, body, indent)?;
                until.map_or(Ok(()), |condition| write!(f, " until {};", self.show(condition)))
            }
        }
    }

    /// What is not plain about a landing.
    fn moves(&self, landing: &Landing) -> impl Iterator<Item = String> + use<> {
        let Landing { staggered, within, shift, .. } = landing;
        let name = &self[landing.onto.axis].name;
        let moves = [
            staggered.then(|| format!("{name} staggered")),
            (*within != (i64::MIN..i64::MAX)).then(|| format!("{name} in {within:?}")),
            (*shift != 0).then(|| format!("{name}{shift:+}")),
        ];
        moves.into_iter().flatten()
    }

    fn axis_list(&self, axes: impl Iterator<Item = AxisId>) -> String {
        commas(axes.map(|axis| &self[axis].name))
    }

    fn range_list(&self, ranges: impl Iterator<Item = (AxisId, IndexRange)>) -> String {
        let show = |(axis, range): (AxisId, _)| format!("{} in {}", self[axis].name, self.show_range(range));
        commas(ranges.map(show))
    }

    fn write_field(&self, f: &mut Formatter, field: &Field) -> fmt::Result {
        let kind = match (field.kind, field.time) {
            (FieldKind::Scalar, _) => return writeln!(f, "{}: Scalar;", field.name),
            (FieldKind::Dense, Time::Constant) => "Function",
            (FieldKind::Dense, _) => "TimeFunction",
            (FieldKind::Sparse(_), _) => "SparseTimeFunction",
            (FieldKind::Table, _) => "Index",
        };
        let axes = || field.axes.iter().map(|along| along.axis);
        let staggered = self.axis_list(field.axes.iter().filter(|a| a.staggered).map(|a| a.axis));
        let window = self.range_list(field.axes.iter().filter_map(|a| Some((a.axis, a.window?))));
        let options = [
            axes().ne((0..self.rank()).map(AxisId)).then(|| format!("axes = [{}]", self.axis_list(axes()))),
            (!staggered.is_empty()).then(|| format!("staggered = [{staggered}]")),
            (!window.is_empty()).then(|| format!("region = [{window}]")),
            match (field.kind, field.time) {
                (FieldKind::Sparse(Interpolation::Sinc(r)), _) => Some(format!("interpolation = sinc({r})")),
                (FieldKind::Sparse(_), _) | (_, Time::Constant) => None,
                (_, Time::Circular { depth }) => Some(format!("depth = {depth}")),
                (_, Time::Saved { every: 1 }) => Some("save".to_owned()),
                (_, Time::Saved { every }) => Some(format!("save, every = {every}")),
            },
            field.local.then(|| "local".to_owned()),
        ];
        match &options.into_iter().flatten().collect::<Vec<_>>()[..] {
            [] => writeln!(f, "{}: {kind};", field.name),
            options => writeln!(f, "{}: {kind}({});", field.name, options.join(", ")),
        }
    }

    /// Writes the rules that are not `zero`.
    fn write_boundary(&self, f: &mut Formatter, field: &Field) -> fmt::Result {
        let mut sides = Vec::new();
        for along in &field.axes {
            let names = if along.rules[0] == along.rules[1] { &[""][..] } else { &[".low", ".high"] };
            for (side, rule) in names.iter().zip(along.rules) {
                if let Some(rule) = rule.filter(|&rule| rule != Rule::Zero) {
                    let rule = rule.name();
                    sides.push(format!("{}{side} = {rule}", self[along.axis].name));
                }
            }
        }
        if sides.is_empty() { Ok(()) } else { writeln!(f, "boundary {}: {};", field.name, sides.join(", ")) }
    }
}

impl Display for Equations {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (keyword, kind) in [("grid", AxisKind::Grid), ("axis", AxisKind::Plain)] {
            let axes = self.axis_list((0..self.axes.len()).map(AxisId).filter(|&a| self[a].kind == kind));
            if !axes.is_empty() {
                writeln!(f, "{keyword} {axes};")?;
            }
        }
        let mut declared = self.fields.iter().filter(|field| field.read || field.written || !field.local);
        declared.try_for_each(|field| self.write_field(f, field))?;
        self.fields.iter().try_for_each(|field| self.write_boundary(f, field))?;
        self.before.iter().try_for_each(|statement| writeln!(f, "{}", self.show_statement(statement)))?;
        if let Some(time_loop) = &self.time_loop {
            write!(f, "for t{}", if time_loop.direction == Direction::Down { ".rev()" } else { "" })?;
            self.write_block(f, &time_loop.body, 0)?;
            writeln!(f)?;
        }
        self.after.iter().try_for_each(|statement| writeln!(f, "{}", self.show_statement(statement)))
    }
}
