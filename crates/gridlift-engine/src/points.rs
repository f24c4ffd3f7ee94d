//! Makes the table of entries that an `inject` or a `sample` loops over.

use gridlift_compiler::distribute::{Distribution, Usage};
use gridlift_compiler::{Points, Routine};
use gridlift_domain::Scope;
use gridlift_kernel::Type;
use gridlift_lang::Diagnostic;
use gridlift_lang::ir::{AxisId, StatementKind};
use gridlift_runtime::{Array, Entries, check_room};
use ndarray::Ix2;
use smallvec::SmallVec;

use crate::Error;

/// The table's indices have 32 bits, and may lie a little outside the grid.
const LONGEST_AXIS: i64 = 1 << 30;

/// An injected entry belongs to its own place. A sample's entries all belong to the place of the
/// first, so that one thread adds them up, in one order. With a `part`, the table is one rank's.
pub(crate) fn entries(
    scope: Scope<'_>,
    points: &Points,
    coordinates: &[Option<&Array>],
    precision: Type,
    part: Option<(&Distribution, &Usage, &Routine)>,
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
    let corner = part.map_or_else(Default::default, |(distribution, ..)| distribution.corner);
    let (mut last_point, mut owner) = (None, SmallVec::<i64, 4>::new());
    scope.entries(statement, coordinates, &mut |point, entry, weight| {
        if last_point.replace(point) != Some(point) || !is_sample {
            owner = (0..)
                .map(AxisId)
                .zip(entry)
                .map(|(axis, &at)| at.clamp(0, scope.geometry.length(axis) - 1))
                .collect();
        }
        let local = || entry.iter().zip(corner).map(|(at, corner)| at - corner);
        // Ranks inject into their margins too, but what they will add up comes from its owner alone.
        let is_own = part.is_none_or(|(Distribution { partition, rank, .. }, usage, routine)| {
            let owns = |axis| partition.block(*rank, axis).contains(&owner[axis]);
            local().zip(&routine.loops).all(|(at, (range, _))| range.contains(&at))
                && (!usage.is_combined() || partition.cuts().all(owns))
        });
        if !is_own {
            return;
        }
        owners.push(std::array::from_fn(|axis| owner.get(axis).map_or(0, |at| (at - corner[axis]) as i32)));
        indices.extend(local().map(|at| at as i32).chain([point as i32]).chain(swept.clone()));
        weights.push(weight);
    })?;
    Ok(Entries::new(&owners, &indices, width, &weights, precision)?)
}
