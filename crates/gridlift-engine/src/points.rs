//! Makes the table of entries that an `inject` or a `sample` loops over.

use gridlift_compiler::Points;
use gridlift_domain::Scope;
use gridlift_kernel::Type;
use gridlift_lang::Diagnostic;
use gridlift_lang::ir::{AxisId, StatementKind};
use gridlift_runtime::{Array, Entries, check_room};
use ndarray::Ix2;

use crate::Error;

/// The table's indices have 32 bits, and may lie a little outside the grid.
const LONGEST_AXIS: i64 = 1 << 30;

/// An injected entry belongs to its own place. A sample's entries all belong to the place of the
/// first, so that one thread adds them up, in one order.
pub(crate) fn entries(
    scope: Scope<'_>,
    points: &Points,
    coordinates: &[Option<&Array>],
    precision: Type,
) -> Result<Entries, Error> {
    let (statement, equations) = (&points.check.statement, scope.equations);
    let (field, is_sample) = match &statement.kind {
        StatementKind::Inject { points, .. } => (*points, false),
        StatementKind::Sample { target, .. } => (target.field, true),
        _ => unreachable!("only `inject` and `sample` have points"),
    };
    if let Some(&axis) = points.axes.iter().find(|&&axis| scope.geometry.length(axis) > LONGEST_AXIS) {
        let message = format!(
            "`{}` has length {}, but points allow at most {LONGEST_AXIS}",
            equations[axis].name,
            scope.geometry.length(axis)
        );
        return Err(Diagnostic::new(statement.span, message).into());
    }
    let missing = || Error::Binding(format!("`{}` has no coordinates", equations[field].name));
    let coordinates = coordinates[field.0]
        .ok_or_else(missing)?
        .view::<f64>()
        .into_dimensionality::<Ix2>()
        .expect("checked");
    let swept = points.axes[equations.rank() + 1..].iter().map(|axis| scope.ranges[axis.0].start as i32);

    // Each row is held as found and as sorted, with an owner, a weight and its place in the order.
    let (rows, width) = (scope.count_entries(statement, field, coordinates)?, points.axes.len());
    check_room(rows as f64 * (2 * (4 * width + 16) + 16) as f64)?;
    let (mut owners, mut indices, mut weights) =
        (Vec::with_capacity(rows), Vec::with_capacity(rows * width), Vec::with_capacity(rows));
    let mut last_point = None;
    scope.entries(statement, coordinates, &mut |point, entry, weight| {
        let own = std::array::from_fn(|axis| {
            entry.get(axis).map_or(0, |&at| at.clamp(0, scope.geometry.length(AxisId(axis)) - 1) as i32)
        });
        let shared = owners.last().copied().filter(|_| is_sample && last_point == Some(point));
        owners.push(shared.unwrap_or(own));
        last_point = Some(point);
        indices.extend(entry.iter().map(|&at| at as i32).chain([point as i32]).chain(swept.clone()));
        weights.push(weight);
    })?;
    Ok(Entries::new(&owners, &indices, width, &weights, precision)?)
}
