//! Where an axis has its ticks, and the numbers written at them.
//!
//! The ticks of `plotters` take numbers within 1e-16 to be equal, and seismic amplitudes are often smaller.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

/// What the places along an axis stand for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Numbers {
    Real,
    Whole,
    /// Each place is the logarithm of its number.
    Logarithms,
}

/// An axis from one place to another, rising or falling.
pub(crate) struct Ticks(pub Range<f64>, pub Numbers);

/// The nearest range that can be divided into ticks: finite, and wider than rounding errors.
pub(crate) fn drawable(start: f64, end: f64) -> Range<f64> {
    let [start, end] = [start, end].map(|x| if x.is_nan() { 0.0 } else { x.clamp(-1e300, 1e300) });
    match start.abs().max(end.abs()) {
        ..1e-290 => -1.0..1.0,
        size if (end - start).abs() <= 1e-12 * size => start - 0.05 * size..start + 0.05 * size,
        _ => start..end,
    }
}

/// About `most` multiples of 1, 2 or 5 times a power of ten, at least `finest` apart.
fn round_numbers(low: f64, high: f64, most: usize, finest: f64) -> Vec<f64> {
    let wanted = ((high - low) / most.max(1) as f64).max(finest);
    let power = 10f64.powf(wanted.log10().floor());
    let step = [1.0, 2.0, 5.0].into_iter().find(|lead| lead * power >= wanted).unwrap_or(10.0) * power;
    let multiples = (0..=most + 1).map(|i| ((low / step - 1e-9).ceil() + i as f64) * step);
    multiples.take_while(|&tick| tick <= high + 1e-9 * step).collect()
}

impl Ranged for Ticks {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, place: &f64, (first, last): (i32, i32)) -> i32 {
        let fraction = (place - self.0.start) / (self.0.end - self.0.start);
        first + (fraction.clamp(0.0, 1.0) * f64::from(last - first)).round() as i32
    }

    fn range(&self) -> Range<f64> {
        self.0.clone()
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let (low, high) = (self.0.start.min(self.0.end), self.0.start.max(self.0.end));
        let most = hint.max_num_points();
        match (self.1, high - low) {
            (Numbers::Real, _) => round_numbers(low, high, most, 0.0),
            (Numbers::Whole, _) | (Numbers::Logarithms, 3.5..) => round_numbers(low, high, most, 1.0),
            (Numbers::Logarithms, ..1.0) => round_numbers(10f64.powf(low), 10f64.powf(high), most, 0.0)
                .into_iter()
                .map(f64::log10)
                .collect(),
            (Numbers::Logarithms, _) => {
                let decade = |i| [1.0, 2.0, 5.0].map(|lead: f64| low.floor() + f64::from(i) + lead.log10());
                (0..5).flat_map(decade).filter(|tick| (low..=high).contains(tick)).collect()
            }
        }
    }
}

impl ValueFormatter<f64> for Ticks {
    /// With no more digits than the range needs.
    fn format_ext(&self, &place: &f64) -> String {
        let (size, span) = (self.0.start.abs().max(self.0.end.abs()), (self.0.end - self.0.start).abs());
        let (number, size, relative_span) = match self.1 {
            Numbers::Logarithms => (10f64.powf(place), 10f64.powf(place), span.min(1.0)),
            _ if place.abs() < 1e-6 * span => return "0".into(),
            _ => (place, size, span / place.abs()),
        };
        let digits = (3.0 - relative_span.log10()).clamp(0.0, 15.0) as usize;
        let rounded: f64 = format!("{number:.digits$e}").parse().unwrap_or(number);
        let is_plain =
            (1e-3..1e5).contains(&size) || size >= 1e5 && (size < 1e6 || span < 0.1 * size && size < 1e9);
        if is_plain { format!("{rounded}") } else { format!("{rounded:e}") }.replace('-', "−")
    }
}
