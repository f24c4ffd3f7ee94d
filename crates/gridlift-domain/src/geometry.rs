//! The numbers that a program leaves to the run: lengths, spacings and origins.

use std::ops::Range;

use gridlift_lang::Diagnostic;
use gridlift_lang::ir::{AxisId, Equations, FieldAxis, FieldId};

use crate::boundary::is_mirror;
use crate::{Scope, Values};

/// The size and place of a run's axes.
#[derive(Clone, Debug, PartialEq)]
pub struct Geometry {
    /// The length of every axis.
    pub lengths: Vec<usize>,
    /// The distance between nodes along each grid axis.
    pub spacing: Vec<f64>,
    /// The position of the first node along each grid axis.
    pub origin: Vec<f64>,
}

/// Stands in for the data where indices depend on lengths alone.
struct NoValues;

impl Values for NoValues {
    fn scalar(&self, _: FieldId) -> f64 {
        unreachable!("a window depends on lengths alone")
    }

    fn table(&self, _: FieldId, _: &[i64]) -> i64 {
        unreachable!("a window depends on lengths alone")
    }
}

impl Geometry {
    /// The length of `axis`, as an index.
    #[inline]
    pub fn length(&self, axis: AxisId) -> i64 {
        i64::try_from(self.lengths[axis.0]).unwrap_or(i64::MAX)
    }

    /// The range of each axis outside all blocks.
    pub fn ranges(&self) -> Vec<Range<i64>> {
        (0..self.lengths.len()).map(|axis| 0..self.length(AxisId(axis))).collect()
    }

    /// The indices that a field stores along one of its axes: its window, or all of them.
    #[inline]
    pub fn extent(&self, equations: &Equations, axis: &FieldAxis) -> Result<Range<i64>, Diagnostic> {
        let Some(window) = axis.window else { return Ok(0..self.length(axis.axis)) };
        let owner = equations.fields.iter().find(|field| field.axes.contains(axis));
        let span = owner.map_or(equations[axis.axis].span, |field| field.span);
        Scope { equations, geometry: self, step: 0, ranges: &[], values: &NoValues }
            .range(axis.axis, window, span)
    }

    /// The number of entries that `field` stores along each of its axes, levels aside.
    pub fn shape(&self, equations: &Equations, field: FieldId) -> Result<Vec<usize>, Diagnostic> {
        let count = |axis| self.extent(equations, axis).map(|extent| (extent.end - extent.start) as usize);
        equations[field].axes.iter().map(count).collect()
    }
}

/// Refuses a geometry that the declarations cannot live on, whatever the statements are.
pub fn check_geometry(equations: &Equations, geometry: &Geometry) -> Result<(), Diagnostic> {
    let mut grid = equations.axes.iter().zip(&geometry.lengths).take(equations.rank());
    if let Some((axis, _)) = grid.find(|&(_, &len)| len == 0) {
        return Err(Diagnostic::new(axis.span, format!("the grid axis `{}` has length 0", axis.name))
            .help("give every grid axis at least one node"));
    }
    for field in &equations.fields {
        for axis in &field.axes {
            geometry.extent(equations, axis)?;
            if geometry.length(axis.axis) == 1 && axis.rules.into_iter().any(is_mirror) {
                let (name, along) = (&field.name, &equations[axis.axis].name);
                let message = format!("`{name}` cannot be mirrored along `{along}`, which has length 1");
                return Err(Diagnostic::new(field.span, message)
                    .help(format!("lengthen `{along}`, or use `boundary {name}: {along} = edge;`")));
            }
        }
    }
    Ok(())
}
