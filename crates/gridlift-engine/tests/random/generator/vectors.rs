//! Vector and tensor fields, and formulas in them.
//!
//! Each field is read under a `mean`, which makes it valid at any component's position and vanishes
//! where the two agree.

use super::expressions::with_brackets;
use super::program::Line;
use super::{Axes, Field, Generator, Kind};

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Scalar,
    Vector,
    /// A tensor that is symmetric as written.
    Symmetric,
    Tensor,
}

/// The declaration of several fields, which are also in [`Generator::fields`].
#[derive(Clone)]
pub struct Group {
    /// Stands for them all, without a position.
    pub field: Field,
    pub shape: Shape,
    /// The value of its option `staggered`.
    pub position: Option<&'static str>,
}

impl Generator {
    pub(super) fn invent_group(&mut self, name: &str, shape: Shape, kind: Kind) {
        let mut positions = vec![None, None, Some("[]"), Some("[x]")];
        if shape == Shape::Vector {
            positions.extend([Some("edges"), (self.rank == 3).then_some("faces")]);
        }
        let (position, grid) = (self.pick(&positions), 0..self.rank);
        let pairs = grid.clone().flat_map(|i| (i..grid.end).map(move |j| vec![i, j]));
        let components: Vec<_> =
            if shape == Shape::Vector { grid.clone().map(|i| vec![i]).collect() } else { pairs.collect() };
        let field = Field { is_component: true, ..self.over_grid(name, kind, Axes::new()) };
        for along in components {
            let staggered = match (position, &along[..]) {
                (Some("[x]"), _) => Axes::from([0]),
                (Some("faces"), &[own]) => grid.clone().filter(|&axis| axis != own).collect(),
                (Some("[]"), _) => Axes::new(),
                (_, [i, j]) if i == j => Axes::new(),
                _ => along.iter().copied().collect(),
            };
            let name = format!("{name}_{}", self.names(&along).replace(", ", ""));
            self.fields.push(Field { name, staggered, ..field.clone() });
        }
        self.groups.push(Group { field, shape, position });
    }

    /// A statement that writes all of `group`.
    pub(super) fn group_assignment(&mut self, group: &Group, levels: i64) -> Line {
        let target = with_brackets(&group.field.name, &self.time_part(&group.field, levels));
        let depth = self.rng.u8(1..3);
        let value = self.formula(group.shape, depth);
        Line::Plain(match self.rng.u8(..12) {
            0 | 1 => format!("{target} += 0.25 * ({value} - {});", group.field.name),
            2 => format!("{target} *= cos({});", self.formula(Shape::Scalar, 0)),
            3 => format!("{target} = 0;"),
            4 | 5 if levels == 1 && group.field.kind == Kind::Circular => {
                let known = self.before_next(|this| this.formula(group.shape, depth));
                format!("solve {target}: {}.dt2 = {known};", group.field.name)
            }
            6 if self.in_loop && self.has_rows && self.swept.is_empty() => {
                let unit = if group.shape == Shape::Vector { "unit(x)" } else { "identity" };
                format!("{target} = {value}; inject {target} += 0.2 * src * {unit};")
            }
            _ => format!("{target} = {value};"),
        })
    }

    /// A formula of this shape, in which all the grid's axes are free.
    pub(super) fn formula(&mut self, shape: Shape, depth: u8) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.group_leaf(shape) };
        let own = ["$", "%", "&", "#"][shape as usize];
        let mut patterns =
            vec!["(0.5 * @ - 0.5 * @)", "($ * @)", "(@ / (1.5 + ($)^2))", "sin(@)", "(@)[x-1]"];
        patterns.extend(match shape {
            Shape::Scalar => {
                &["(0.3 * dot(%, %))", "(0.3 * trace(#))", "tanh(norm(% + 3 * unit(x)))", "(%).x"][..]
            }
            Shape::Vector => &["(0.3 * dot(#, %))", "(0.3 * dot(%, &))", "(#).x", "($ * unit(x))"],
            Shape::Symmetric => &["sym(#)", "($ * identity)"],
            Shape::Tensor => &["outer(%, %)", "transpose(#)", "(0.3 * dot(#, &))"],
        });
        patterns.extend(match (shape, self.rank) {
            (Shape::Scalar, 2) => &["(0.5 * cross(%, %))", "(#).y.x"][..],
            (Shape::Vector, 2) => &["[$, $]", "[0, $]"],
            (Shape::Vector, 3) => &["(0.5 * cross(%, %))", "[$, 0, $]"],
            (Shape::Tensor, 2) => &["[[$, 0], [$, $]]"],
            _ => &[],
        });
        let pattern = self.pick(&patterns).replace('@', own);
        let fill = |letter: char| match "$%&#".find(letter) {
            Some(at) => {
                self.formula([Shape::Scalar, Shape::Vector, Shape::Symmetric, Shape::Tensor][at], depth)
            }
            None => letter.to_string(),
        };
        pattern.chars().map(fill).collect()
    }

    /// A field or its derivative, where `V` is a vector, `S` a tensor and `F` a scalar.
    fn group_leaf(&mut self, shape: Shape) -> String {
        let mut patterns = match shape {
            Shape::Scalar => vec!["F", "c", "0.3 * div(V)", "V.x", "trace(S) / 3"],
            Shape::Vector => {
                vec!["V", "V", "0.5 * grad(F)", "0.3 * div(S)", "0.5 * V.dx", "0.05 * V.laplace"]
            }
            Shape::Symmetric => vec!["S", "S", "F * identity", "0.5 * S.dx"],
            Shape::Tensor => vec!["S", "0.5 * grad(V)", "0.5 * grad(V, order = 2)", "identity"],
        };
        patterns.extend(match (shape, self.rank) {
            (Shape::Scalar, 2) | (Shape::Vector, 3) => Some("0.3 * curl(V)"),
            (Shape::Vector, 2) => Some("0.5 * curl(F)"),
            _ => None,
        });
        let has_tensor = self.groups.iter().any(|group| group.shape == Shape::Symmetric);
        patterns.retain(|pattern| has_tensor || !pattern.contains('S'));
        let pattern = self.pick(&patterns);
        let shaped =
            |shape| self.groups.iter().filter(move |it| it.shape == shape).map(|it| it.field.clone());
        let fields: Vec<_> = match pattern.chars().find(char::is_ascii_uppercase) {
            Some('V') => shaped(Shape::Vector).collect(),
            Some('S') => shaped(Shape::Symmetric).collect(),
            _ => self
                .fields
                .iter()
                .filter(|it| it.axes.iter().all(|&axis| axis < self.rank))
                .cloned()
                .collect(),
        };
        let (field, levels) = (self.pick(&fields), self.levels_read());
        let entry = with_brackets(&field.name, &self.time_part(&field, levels));
        format!("mean({})", pattern.replace(['V', 'S', 'F'], &entry))
    }
}
