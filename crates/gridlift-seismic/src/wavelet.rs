//! What a source emits.

use std::f64::consts::PI;

use gridlift::ndarray::ArrayView2;

use crate::resample::{Band, Times};

#[derive(Debug)]
pub struct Wavelet {
    pub times: Times,
    samples: Vec<f32>,
    /// The strongest frequency, in Hz.
    pub peak: f64,
    /// The amplitude spectrum over its peak, from zero to the Nyquist frequency.
    spectrum: Vec<f64>,
}

impl Wavelet {
    /// The spectrum takes time in the square of this.
    pub const MOST_SAMPLES: usize = 20_000;
    /// A Ricker wavelet is under a hundred-millionth of its peak this many periods from it.
    pub const RICKER_PERIODS: f64 = 1.5;

    /// A Ricker wavelet that reaches 1 at time `delay`.
    pub fn ricker(peak: f64, delay: f64) -> Self {
        let half = Self::RICKER_PERIODS / peak;
        let times = Times { start: delay - half, interval: half / 24.0, count: 49 };
        let value = |index| {
            let phase = (PI * peak * (times.at(index) - delay)).powi(2);
            ((1.0 - 2.0 * phase) * (-phase).exp()) as f32
        };
        Self { peak, ..Self::sampled(times, (0..times.count).map(value).collect()) }
    }

    /// The `samples` must not all be zero.
    pub fn sampled(times: Times, samples: Vec<f32>) -> Self {
        let count = samples.len().max(512);
        // Goertzel's recurrence.
        let amplitude = |index: usize| {
            let twice_cosine = 2.0 * (PI * index as f64 / count as f64).cos();
            let (a, b) =
                samples.iter().fold((0.0, 0.0), |(a, b), &x| (f64::from(x) + twice_cosine * a - b, a));
            (a * a + b * b - twice_cosine * a * b).max(0.0).sqrt()
        };
        let spectrum: Vec<f64> = (0..=count).map(amplitude).collect();
        let strongest =
            (1..=count).max_by(|&a, &b| spectrum[a].total_cmp(&spectrum[b])).expect("there are many");
        let spectrum = spectrum.iter().map(|amplitude| amplitude / spectrum[strongest]).collect();
        Self { times, samples, peak: times.nyquist() * strongest as f64 / count as f64, spectrum }
    }

    /// The samples, as one trace.
    pub fn trace(&self) -> ArrayView2<'_, f32> {
        ArrayView2::from_shape((1, self.samples.len()), &self.samples).expect("one row holds them")
    }

    /// The frequency above which the spectrum stays under `share` of its peak.
    fn falls_to(&self, share: f64) -> f64 {
        let last = self.spectrum.iter().rposition(|&amplitude| amplitude >= share).unwrap_or(1);
        self.times.nyquist() * last as f64 / (self.spectrum.len() - 1) as f64
    }

    /// The highest frequency that a grid should resolve: 2.5 times a Ricker wavelet's peak.
    pub fn highest(&self) -> f64 {
        self.falls_to(0.0328)
    }

    /// A band that holds all of it.
    pub fn band(&self) -> Band {
        let pass = self.falls_to(1e-3);
        Band { pass, stop: 2.0 * pass }.below(self.times.nyquist())
    }

    /// The time after which it stays under a hundredth of its peak.
    pub fn end(&self) -> f64 {
        let peak = self.samples.iter().fold(0.0, |most: f32, sample| most.max(sample.abs()));
        self.times.at(self.samples.iter().rposition(|sample| sample.abs() >= 0.01 * peak).unwrap_or(0) + 1)
    }
}
