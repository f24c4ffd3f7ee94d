//! Chooses the colour of each value.

use std::ops::Range;

use crate::ticks::drawable;

/// The colour of NaN and infinity, which no palette has.
pub(crate) const NONFINITE: [u8; 3] = [255, 0, 255];

/// The colours from the lowest value to the highest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Palette {
    /// White to black. If the values have both signs, zero is in the middle.
    Grey,
    /// Blue to red, with white at zero.
    Seismic,
    /// Dark blue to yellow, evenly.
    Viridis,
    /// A rainbow, which shows small steps.
    Turbo,
}

impl Palette {
    /// All of them.
    pub const ALL: [Self; 4] = [Self::Grey, Self::Seismic, Self::Viridis, Self::Turbo];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        ["grey", "seismic", "viridis", "turbo"][self as usize]
    }

    /// The colour at a fraction of the way up.
    pub(crate) fn at(self, fraction: f64) -> [u8; 3] {
        match self {
            Self::Grey => [(255.0 * (1.0 - fraction)).round() as u8; 3],
            Self::Seismic => colorous::RED_BLUE.eval_continuous(1.0 - fraction).into_array(),
            Self::Viridis => colorous::VIRIDIS.eval_continuous(fraction).into_array(),
            Self::Turbo => colorous::TURBO.eval_continuous(fraction).into_array(),
        }
    }
}

/// What the caller chose. The rest follows from the values.
#[derive(Clone, Default)]
pub(crate) struct Wishes {
    pub palette: Option<Palette>,
    pub percentile: Option<f64>,
    pub range: Option<Range<f64>>,
}

pub(crate) struct Scale {
    pub palette: Palette,
    pub range: Range<f64>,
    colours: Vec<[u8; 3]>,
}

impl Scale {
    /// The scale for values of which `sample` is typical, and includes the extremes.
    pub(crate) fn fitted(mut sample: Vec<f64>, wishes: &Wishes) -> Self {
        sample.retain(|value| value.is_finite());
        let (low, high) = extremes(sample.iter().copied());
        let has_both_signs = (-low).min(high) > 0.02 * (-low).max(high);
        let palette =
            wishes.palette.unwrap_or(if has_both_signs { Palette::Seismic } else { Palette::Viridis });
        let kept = (wishes.percentile.unwrap_or(100.0) / 100.0).clamp(0.0, 1.0);
        let range = if let Some(range) = &wishes.range {
            range.clone()
        } else if palette == Palette::Seismic || palette == Palette::Grey && has_both_signs {
            // Where no wave has come yet says nothing about how loud the waves are.
            let floor = 1e-6 * high.max(-low);
            let mut sizes: Vec<_> =
                sample.iter().map(|value| value.abs()).filter(|&size| size > floor).collect();
            let limit = quantile(&mut sizes, kept);
            -limit..limit
        } else {
            let tail = (1.0 - kept) / 2.0;
            let clipped = quantile(&mut sample, tail)..quantile(&mut sample, 1.0 - tail);
            if clipped.is_empty() && low < high { low..high } else { clipped }
        };
        let colours = (0..255).map(|level| palette.at(f64::from(level) / 254.0)).collect();
        Self { palette, range: drawable(range.start, range.end), colours }
    }

    /// How far up the scale a value is, from 0 to 1.
    pub(crate) fn fraction(&self, value: f64) -> f64 {
        ((value - self.range.start) / (self.range.end - self.range.start)).clamp(0.0, 1.0)
    }

    pub(crate) fn colour(&self, value: f64) -> [u8; 3] {
        if value.is_finite() {
            self.colours[(254.0 * self.fraction(value) + 0.5) as usize]
        } else {
            NONFINITE
        }
    }
}

/// The least and the greatest of the finite values.
pub(crate) fn extremes(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let finite = values.filter(|value| value.is_finite());
    finite.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)))
}

fn quantile(values: &mut [f64], fraction: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    *values.select_nth_unstable_by((fraction * last as f64).round() as usize, f64::total_cmp).1
}
