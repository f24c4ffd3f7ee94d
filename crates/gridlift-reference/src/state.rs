//! Everything that a program reads and writes.

use gridlift_domain::{Geometry, Scope, Values};
use gridlift_lang::ir::{Access, Equations, FieldId, FieldKind, Time};
use gridlift_lang::{Diagnostic, Span};
use ndarray::{Array2, ArrayD};

/// A run's data. Each list has an element for each field of the equations, and each array the
/// field's [`Geometry::shape`], in the standard layout.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// A field's levels: a circular one's from the oldest through `t`, a saved or sparse one's from
    /// index 0, none of a table, and just one of any other.
    pub levels: Vec<Vec<ArrayD<f64>>>,
    /// A table's entries.
    pub tables: Vec<Option<ArrayD<i64>>>,
    /// A sparse function's points, one in each row.
    pub coordinates: Vec<Option<Array2<f64>>>,
    /// The time step.
    pub dt: f64,
}

impl State {
    /// Zeros everywhere, with no saved levels, sparse rows or coordinates yet.
    pub fn zeros(equations: &Equations, geometry: &Geometry) -> Result<Self, Diagnostic> {
        let mut state = Self::default();
        for (id, field) in equations.fields.iter().enumerate() {
            let shape = geometry.shape(equations, FieldId(id))?;
            let is_table = field.kind == FieldKind::Table;
            let count = match field.time {
                Time::Constant => usize::from(!is_table),
                Time::Circular { depth } => depth + 1,
                Time::Saved { .. } => 0,
            };
            state.levels.push((0..count).map(|_| ArrayD::zeros(&shape[..])).collect());
            state.tables.push(is_table.then(|| ArrayD::zeros(shape)));
            state.coordinates.push(None);
        }
        Ok(state)
    }

    /// Which of its field's levels `access` names.
    pub(crate) fn slot(&self, scope: &Scope, access: &Access, span: Span) -> Result<usize, Diagnostic> {
        match (scope.equations[access.field].time, access.level) {
            (Time::Circular { depth }, Some(level)) => {
                let ahead = (scope.index(level, span)? - scope.step) * scope.equations.direction().sign();
                Ok((depth as i64 + ahead) as usize)
            }
            (Time::Saved { .. }, _) => scope.row(access, self.levels[access.field.0].len(), span),
            _ => Ok(0),
        }
    }
}

impl Values for State {
    fn scalar(&self, field: FieldId) -> f64 {
        *self.levels[field.0][0].first().expect("a Scalar holds one number")
    }

    fn table(&self, field: FieldId, at: &[i64]) -> i64 {
        let table = self.tables[field.0].as_ref().expect("a table has entries");
        let position =
            at.iter().zip(table.shape()).fold(0, |position, (&index, len)| position * len + index as usize);
        table.as_slice().expect("arrays have the standard layout")[position]
    }
}
