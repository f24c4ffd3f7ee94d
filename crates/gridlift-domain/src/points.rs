//! The entries around points off the grid, and their weights.

use std::f64::consts::PI;
use std::ops::Range;

use gridlift_lang::Diagnostic;
use gridlift_lang::ir::{
    AxisId, FieldAxis, FieldId, FieldKind, Interpolation, Landing, Statement, StatementKind,
};
use ndarray::ArrayView2;
use smallvec::SmallVec;

use crate::check::mention;
use crate::counters::Counters;
use crate::{Scope, fold, for_each_index};

/// How far beyond the first or last node, in cells, a point still counts as on it.
const SLACK: f64 = 1e-9;
/// The Kaiser window's shape for radii from 2 up.
const KAISER: [f64; 9] = [2.94, 4.53, 4.14, 5.26, 6.40, 7.51, 8.56, 9.56, 10.64];
/// `1 / k!^2`, as far as it matters for the widest window.
const BESSEL_SERIES: [f64; 26] = {
    let (mut terms, mut k) = ([1.0; 26], 1);
    while k < terms.len() {
        terms[k] = terms[k - 1] / (k * k) as f64;
        k += 1;
    }
    terms
};

/// The modified Bessel function `I0(x)`, given `x^2`.
fn bessel(square: f64) -> f64 {
    BESSEL_SERIES.iter().rev().fold(0.0, |sum, term| sum * (square / 4.0) + term)
}

/// Gives the entries of one axis that have a weight, for a point `position` cells above entry 0.
fn weigh(interpolation: Interpolation, position: f64, mut give: impl FnMut(i64, f64)) {
    let (below, fraction) = (position.floor() as i64, position - position.floor());
    match interpolation {
        _ if fraction == 0.0 => give(below, 1.0),
        Interpolation::Linear => {
            give(below, 1.0 - fraction);
            give(below + 1, fraction);
        }
        Interpolation::Sinc(radius) => {
            let (shape, radius) = (KAISER[radius - 2].powi(2), radius as i64);
            let sine = (PI * fraction.min(1.0 - fraction)).sin() / (PI * bessel(shape));
            for offset in 1 - radius..=radius {
                let distance = fraction - offset as f64;
                let window = bessel(shape * (1.0 - (distance / radius as f64).powi(2)));
                give(below + offset, if offset % 2 == 0 { sine } else { -sine } / distance * window);
            }
        }
    }
}

/// How a statement treats the entries of one grid axis.
struct Along<'a> {
    staggered: bool,
    mask: Range<i64>,
    /// The rules that fold an injection. A target that lacks the axis is the same all along it.
    target: Option<&'a FieldAxis>,
    /// Where they go from there, and the entries that are stored.
    landing: Option<(&'a Landing, Range<i64>)>,
}

impl Along<'_> {
    /// The entry that `index` ends at, and whether it is negated.
    fn place(&self, len: i64, index: i64) -> Option<(i64, bool)> {
        let folded = self.target.map_or(Some((index, false)), |target| fold(target, len, index));
        let (index, negated) = folded.filter(|_| self.mask.contains(&index))?;
        let Some((landing, stored)) = &self.landing else { return Some((index, negated)) };
        let (landed, again) = fold(&landing.onto, len, index + landing.shift)?;
        (landing.within.contains(&index) && stored.contains(&landed)).then_some((landed, negated ^ again))
    }
}

/// A point's entries are the product of one line of entries along each axis.
struct Lines {
    /// For each point and axis in turn, a range of positions in `weights`.
    lines: Vec<Range<i64>>,
    /// An index and its weight.
    weights: Vec<(i64, f64)>,
}

/// The axes that the blocks around `wanted` name, if it is in `body`.
fn named_around(body: &[Statement], wanted: &Statement) -> Option<Vec<AxisId>> {
    body.iter().find_map(|statement| {
        let within = |body, axes: Vec<AxisId>| Some([named_around(body, wanted)?, axes].concat());
        match &statement.kind {
            StatementKind::On { ranges, body } => {
                within(body, ranges.iter().map(|&(axis, _)| axis).collect())
            }
            StatementKind::Sweep { axis, body, .. } => within(body, vec![*axis]),
            StatementKind::If { then, otherwise, .. } => {
                within(then, vec![]).or_else(|| within(otherwise, vec![]))
            }
            StatementKind::Repeat { body, .. } => within(body, vec![]),
            StatementKind::Assign { .. } => None,
            _ => (statement.span == wanted.span).then(Vec::new),
        }
    })
}

impl Scope<'_> {
    /// Visits `(point, entry, weight)` for each entry that an `inject` or a `sample` touches, in
    /// point order. `coordinates` has a row for each point, and an entry an index for each grid axis.
    ///
    /// An injection's entries are folded through its target's rules; a sample's may lie outside the
    /// grid. Before that, an `on` block or a sweep masks all that lies outside its range, be it
    /// outside the grid too. An entry is visited only once the statement's accesses there are checked.
    pub fn entries(
        &self,
        statement: &Statement,
        coordinates: ArrayView2<f64>,
        visit: &mut dyn FnMut(usize, &[i64], f64),
    ) -> Result<(), Diagnostic> {
        let (target, points, value) = match &statement.kind {
            StatementKind::Inject { target, points, value, .. } => (target, *points, *value),
            StatementKind::Sample { target, value, .. } => (target, target.field, *value),
            _ => return Ok(()),
        };
        let Lines { lines, weights } = self.lines(statement, points, coordinates)?;
        let rank = self.equations.rank();

        let mut own = self.ranges.to_vec();
        for (axis, range) in own.iter_mut().enumerate().take(rank) {
            let lines = lines.iter().skip(axis).step_by(rank);
            let indices = lines.flat_map(|line| &weights[line.start as usize..line.end as usize]);
            let (least, most) = indices.fold((i64::MAX, i64::MIN), |(a, b), &(at, _)| (a.min(at), b.max(at)));
            if least > most {
                return Ok(());
            }
            *range = least..most + 1;
        }
        let demands = self.open_demands(Some(target), value, Counters { own: &own, bound: self.ranges })?;

        let mut entry = vec![0; rank];
        for (point, lines) in lines.chunks(rank.max(1)).enumerate() {
            for_each_index(lines, |picks| {
                let mut product = 1.0;
                for (index, &pick) in entry.iter_mut().zip(picks) {
                    *index = weights[pick as usize].0;
                    product *= weights[pick as usize].1;
                }
                for demand in &demands {
                    own.iter_mut().zip(&entry).for_each(|(range, &index)| *range = index..index + 1);
                    own[self.equations[points].axes[0].axis.0] = point as i64..point as i64 + 1;
                    self.verify(demand, Counters { own: &own, bound: self.ranges }, statement)?;
                }
                visit(point, &entry, product);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// How many entries [`Self::entries`] visits for these `points`, found without visiting them.
    pub fn count_entries(
        &self,
        statement: &Statement,
        points: FieldId,
        coordinates: ArrayView2<f64>,
    ) -> Result<usize, Diagnostic> {
        let Lines { lines, .. } = self.lines(statement, points, coordinates)?;
        let of_point = |lines: &[Range<i64>]| lines.iter().map(|line| line.end - line.start).product::<i64>();
        Ok(lines.chunks(self.equations.rank().max(1)).map(of_point).sum::<i64>() as usize)
    }

    fn lines(
        &self,
        statement: &Statement,
        points: FieldId,
        coordinates: ArrayView2<f64>,
    ) -> Result<Lines, Diagnostic> {
        let FieldKind::Sparse(interpolation) = self.equations[points].kind else {
            unreachable!("only sparse functions are sampled and injected")
        };
        let axes = self.treatment(statement);
        let mut lines = Vec::with_capacity(coordinates.len());
        let mut weights = Vec::with_capacity(coordinates.len() * 2 * interpolation.radius());
        for ((point, axis), &coordinate) in coordinates.indexed_iter() {
            let (along, len) = (&axes[axis], self.geometry.length(AxisId(axis)));
            let cells = (coordinate - self.geometry.origin[axis]) / self.geometry.spacing[axis];
            let last = (len - 1) as f64;
            if !(-SLACK..=last + SLACK).contains(&cells) {
                return Err(self.point_outside(statement, points, point, axis, coordinate));
            }
            let position = cells.min(last).max(0.0) - if along.staggered { 0.5 } else { 0.0 };
            let start = weights.len() as i64;
            weigh(interpolation, position, |index, weight| {
                if let Some((folded, negated)) = along.place(len, index) {
                    weights.push((folded, if negated { -weight } else { weight }));
                }
            });
            lines.push(start..weights.len() as i64);
        }
        Ok(Lines { lines, weights })
    }

    fn treatment<'s>(&'s self, statement: &'s Statement) -> SmallVec<Along<'s>, 4> {
        let equations = self.equations;
        // The ranges alone cannot tell `on x in 0..x.len`, which masks entry -1, from no block at all.
        let time_loop = equations.time_loop.iter().map(|time_loop| &time_loop.body);
        let mut sections = [&equations.before, &equations.after].into_iter().chain(time_loop);
        let named = sections.find_map(|body| named_around(body, statement)).unwrap_or_default();
        let along = |axis: AxisId| {
            let range = self.ranges[axis.0].clone();
            let masked = named.contains(&axis) || range != (0..self.geometry.length(axis));
            let mut landing = None;
            let (staggered, target) = match &statement.kind {
                StatementKind::Inject { landings, .. } if let Some(own) = landings.get(axis.0) => {
                    landing = Some((own, self.geometry.extent(equations, &own.onto).unwrap_or_default()));
                    (own.staggered, own.through.as_ref())
                }
                StatementKind::Inject { target, .. } => {
                    let own = equations[target.field].axes.iter().find(|own| own.axis == axis);
                    (own.is_some_and(|own| own.staggered), own)
                }
                StatementKind::Sample { staggered, .. } => (staggered[axis.0], None),
                _ => (false, None),
            };
            Along { staggered, mask: if masked { range } else { i64::MIN..i64::MAX }, target, landing }
        };
        (0..equations.rank()).map(AxisId).map(along).collect()
    }

    #[cold]
    fn point_outside(
        &self,
        statement: &Statement,
        points: FieldId,
        point: usize,
        axis: usize,
        at: f64,
    ) -> Diagnostic {
        let (name, along) = (&self.equations[points].name, &self.equations.axes[axis].name);
        let first = self.geometry.origin[axis];
        let last = first + (self.geometry.length(AxisId(axis)) - 1) as f64 * self.geometry.spacing[axis];
        let message = format!(
            "point {point} of `{name}` is outside the grid: it has {along} = {at}, and the nodes run from {first} to {last}"
        );
        Diagnostic::new(mention(statement, points), message)
            .help("coordinates are physical positions, one column per grid axis; check them, the spacing and the origin")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_series_reaches_the_widest_window() {
        // By the trapezoidal rule on `exp(x cos a)`, which converges faster than any power.
        let x = KAISER[8];
        let integral = (0..64).map(|i| (x * (f64::from(i) * PI / 32.0).cos()).exp()).sum::<f64>() / 64.0;
        assert!((bessel(x * x) / integral - 1.0).abs() < 4e-15);
    }
}
