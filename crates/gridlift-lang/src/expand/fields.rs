//! Turns `u, v: Type(options);` into fields.

use super::declare::Symbol;
use super::options::{Options, choose};
use super::{AxisSet, Expander, Shape};
use crate::diagnostic::{Diagnostic, Result};
use crate::ir::{Axis, AxisId, AxisKind, Field, FieldAxis, FieldId, FieldKind, Group, Interpolation, Time};
use crate::syntax::{Argument, Name, NodeId, NodeKind};

/// What a type's name says.
#[derive(Clone, Copy)]
struct Type {
    kind: FieldKind,
    shape: Shape,
    time: Time,
    options: &'static [&'static str],
}

const fn function(shape: Shape) -> Type {
    Type {
        kind: FieldKind::Dense,
        shape,
        time: Time::Constant,
        options: &["axes", "staggered", "local", "region"],
    }
}

const fn time_function(shape: Shape) -> Type {
    let options = &["axes", "staggered", "save", "every", "region"];
    Type { time: Time::Circular { depth: 0 }, options, ..function(shape) }
}

const SPARSE: Type = Type {
    kind: FieldKind::Sparse(Interpolation::Linear),
    shape: Shape::Scalar,
    time: Time::Saved { every: 1 },
    options: &["interpolation"],
};

const TYPES: [(&str, Type); 9] = [
    ("Scalar", Type { kind: FieldKind::Scalar, options: &[], ..function(Shape::Scalar) }),
    ("Function", function(Shape::Scalar)),
    ("TimeFunction", time_function(Shape::Scalar)),
    ("SparseTimeFunction", SPARSE),
    ("Index", Type { kind: FieldKind::Table, options: &["axes"], ..function(Shape::Scalar) }),
    ("VectorFunction", function(Shape::Vector)),
    ("VectorTimeFunction", time_function(Shape::Vector)),
    ("TensorFunction", function(Shape::Tensor)),
    ("TensorTimeFunction", time_function(Shape::Tensor)),
];

/// The options of one field that are expressions, and so may name what is declared later.
#[derive(Clone, Copy, Debug, Default)]
pub struct Details<'a> {
    pub every: Option<NodeId>,
    pub region: Option<&'a Name>,
    interpolation: Option<NodeId>,
}

/// A component's suffix, and the axes that it is staggered along.
type Component = (String, AxisSet);

impl<'a> Expander<'a> {
    pub(super) fn declare_fields(
        &mut self,
        names: &[Name],
        kind: &Name,
        options: &'a [Argument],
    ) -> Result<()> {
        let declared = choose(kind, "a type", &TYPES)?;
        let options = self.options(options, &kind.text, declared.options)?;
        if let (Some(every), None) = (options.get("every"), options.get("save")) {
            return Err(Diagnostic::new(self.tree[every].span, "`every` thins the levels that `save` keeps")
                .help("write `TimeFunction(save, every = ...)`"));
        }
        let axes = match (options.get("axes"), declared.kind) {
            (Some(list), _) => self.axis_list(list)?,
            (None, FieldKind::Scalar | FieldKind::Sparse(_)) => Vec::new(),
            (None, _) => (0..self.equations.rank()).map(AxisId).collect(),
        };
        let components = self.layout(declared.shape, kind, &options)?;
        let lacking =
            components.iter().flat_map(|(_, staggered)| staggered.iter()).find(|axis| !axes.contains(axis));
        if let Some(axis) = lacking {
            let (field, axis) = (&names[0].text, &self.equations[axis].name);
            return Err(Diagnostic::new(
                names[0].span,
                format!("`{field}` is staggered along `{axis}`, which it lacks"),
            )
            .help("add the axis to `axes`, or leave it out of `staggered = [..]`"));
        }
        let region = options.get("region").map(|node| self.word(node, "the name of a region")).transpose()?;
        let details =
            Details { every: options.get("every"), region, interpolation: options.get("interpolation") };
        for name in names {
            let first = self.equations.fields.len();
            for (suffix, staggered) in &components {
                let name = Name { text: format!("{}{suffix}", name.text), span: name.span };
                self.declare(&name, Symbol::Field(FieldId(self.equations.fields.len())))?;
                self.details.push(details);
                self.equations.fields.push(Field {
                    name: name.text,
                    span: name.span,
                    kind: declared.kind,
                    axes: axes.iter().map(|&axis| along(axis, staggered.contains(axis))).collect(),
                    time: if options.get("save").is_some() {
                        Time::Saved { every: 1 }
                    } else {
                        declared.time
                    },
                    local: options.get("local").is_some(),
                    read: false,
                    written: false,
                });
            }
            if !components[0].0.is_empty() {
                self.declare(name, Symbol::Group(declared.shape, self.equations.groups.len()))?;
                let components = (first..self.equations.fields.len()).map(FieldId).collect();
                self.equations.groups.push(Group { name: name.text.clone(), span: name.span, components });
            }
        }
        Ok(())
    }

    fn axis_list(&mut self, list: NodeId) -> Result<Vec<AxisId>> {
        let mut axes = Vec::new();
        for &item in self.items(list)? {
            let name = self.word(item, "the name of an axis")?;
            let axis = self.axis(name)?;
            if axes.contains(&axis) {
                return Err(Diagnostic::new(name.span, format!("`{}` is listed twice", name.text)));
            }
            axes.push(axis);
        }
        Ok(axes)
    }

    /// The components of a field of this shape, and where each sits.
    fn layout(&mut self, shape: Shape, kind: &Name, options: &Options) -> Result<Vec<Component>> {
        let (mut listed, mut faces) = (None, false);
        if let Some(node) = options.get("staggered") {
            match self.tree.word(node) {
                Some(word) if shape == Shape::Vector => {
                    faces = choose(word, "a place for a vector", &[("edges", false), ("faces", true)])?;
                }
                _ => {
                    let (axes, span) = (self.axis_list(node)?, self.tree[node].span);
                    let axes = axes.into_iter().map(|axis| self.require_grid_axis(axis, "`staggered`", span));
                    listed = Some(axes.collect::<Result<AxisSet>>()?);
                }
            }
        }
        if shape == Shape::Scalar {
            return Ok(vec![(String::new(), listed.unwrap_or_default())]);
        }
        let rank = self.require_grid(&format!("a `{}`", kind.text), kind.span)?;
        let grid: AxisSet = (0..rank).map(AxisId).collect();
        let component = |axes: &[AxisId], natural: AxisSet| {
            let suffix =
                axes.iter().fold("_".to_owned(), |suffix, &axis| suffix + &self.equations[axis].name);
            (suffix, listed.unwrap_or(natural))
        };
        Ok(match (shape, faces, rank) {
            (Shape::Tensor, ..) => {
                let pairs = grid.iter().flat_map(|a| grid.iter().skip(a.0).map(move |b| [a, b]));
                pairs
                    .map(|pair| component(&pair, pair.into_iter().filter(|_| pair[0] != pair[1]).collect()))
                    .collect()
            }
            (_, false, _) => grid.iter().map(|axis| component(&[axis], AxisSet::of(axis))).collect(),
            // A plane's cells have one face, so the field has one component, as `curl` does there.
            (_, true, 2) => vec![(String::new(), grid)],
            (_, true, 3) => grid.iter().map(|axis| component(&[axis], grid - AxisSet::of(axis))).collect(),
            _ => {
                return Err(Diagnostic::new(
                    kind.span,
                    format!("`faces` needs 2 or 3 grid axes, not {rank}"),
                ));
            }
        })
    }

    /// Evaluates `every` and `interpolation`.
    pub fn complete_fields(&mut self) -> Result<()> {
        for (at, details) in self.details.clone().into_iter().enumerate() {
            if let Some(node) = details.every {
                let every = self.whole(node, "`every`", 1..=i64::from(i32::MAX), &[])?;
                self.equations.fields[at].time = Time::Saved { every };
            }
            if let Some(node) = details.interpolation {
                self.equations.fields[at].kind = FieldKind::Sparse(self.interpolation(node)?);
            }
        }
        Ok(())
    }

    fn interpolation(&mut self, node: NodeId) -> Result<Interpolation> {
        match &self.tree[node].kind {
            NodeKind::Name(name) if name.text == "linear" => Ok(Interpolation::Linear),
            NodeKind::Call(name, arguments)
                if let ("sinc", [Argument { name: None, value }]) = (name.text.as_str(), &arguments[..]) =>
            {
                Ok(Interpolation::Sinc(self.whole(*value, "the radius of `sinc`", 2..=10, &[])? as usize))
            }
            _ => Err(Diagnostic::new(self.tree[node].span, "expected `linear` or `sinc(radius)`")),
        }
    }

    /// Gives each sparse function its axis of points: one for all that have been combined point by point.
    pub fn share_point_axes(&mut self) {
        let mut leader: Vec<usize> = (0..self.equations.fields.len()).collect();
        let find = |leader: &mut [usize], mut at: usize| {
            while leader[at] != at {
                leader[at] = leader[leader[at]];
                at = leader[at];
            }
            at
        };
        for (a, b) in &self.paired {
            let [a, b] = [a, b].map(|field| find(&mut leader, field.0));
            leader[a.max(b)] = a.min(b);
        }
        let equations = &mut self.equations;
        for at in 0..leader.len() {
            let (field, first) = (&equations.fields[at], find(&mut leader, at));
            if first != at {
                equations.fields[at].axes = equations.fields[first].axes.clone();
            } else if let FieldKind::Sparse(_) = field.kind {
                let name = format!("{}.point", field.name);
                equations.axes.push(Axis { name, span: field.span, kind: AxisKind::Points });
                equations.fields[at].axes = vec![along(AxisId(equations.axes.len() - 1), false)];
            }
        }
    }
}

fn along(axis: AxisId, staggered: bool) -> FieldAxis {
    FieldAxis { axis, staggered, rules: [None; 2], window: None }
}
