//! Moves traces from one regular set of times to another, through a low-pass filter.
//!
//! Steps of `dt` make a wave of angular frequency `w` oscillate at `2 / dt * asin(w * dt / 2)` instead. Mapping
//! frequencies that way into the steps, and back out of them, removes the whole error of the time stepping.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use gridlift::ndarray::{Array2, ArrayView2, linalg::general_mat_mul, s};

/// Regular times, in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Times {
    pub start: f64,
    pub interval: f64,
    pub count: usize,
}

impl Times {
    pub fn at(&self, index: usize) -> f64 {
        self.start + index as f64 * self.interval
    }

    pub fn end(&self) -> f64 {
        self.at(self.count - 1)
    }

    pub fn nyquist(&self) -> f64 {
        0.5 / self.interval
    }

    pub fn shifted(self, by: f64) -> Self {
        Self { start: self.start + by, ..self }
    }
}

/// A filter that keeps all below `pass` Hz, and nothing above `stop`.
#[derive(Clone, Copy, Debug)]
pub struct Band {
    pub pass: f64,
    pub stop: f64,
}

impl Band {
    /// The same, narrowed if need be to end at `limit`.
    pub fn below(self, limit: f64) -> Self {
        let stop = self.stop.min(limit);
        Self { pass: self.pass.min(0.8 * stop), stop }
    }

    /// How far the filter's response reaches, in seconds.
    pub fn reach(&self) -> f64 {
        3.0 / (self.stop - self.pass)
    }

    /// The slope is a fourth power of the sine, whose transform all but ends at `reach`.
    fn gain(&self, frequency: f64) -> f64 {
        let way = ((frequency - self.pass) / (self.stop - self.pass)).clamp(0.0, 1.0);
        1.0 - way + 2.0 / (3.0 * PI) * (TAU * way).sin() - (2.0 * TAU * way).sin() / (12.0 * PI)
    }
}

/// Which side of a resampling, if any, is the steps of a simulation that starts at time zero.
#[derive(Clone, Copy, PartialEq)]
pub enum Steps {
    Neither,
    From,
    To,
}

/// A banded matrix, kept as dense blocks.
pub struct Resampler {
    blocks: Vec<Block>,
    from: usize,
    to: usize,
}

struct Block {
    from: Range<usize>,
    to: Range<usize>,
    weights: Array2<f32>,
}

const BLOCK: usize = 32;

impl Resampler {
    /// The band must end below both Nyquist frequencies, and below `1 / (pi * dt)`.
    pub fn new(from: Times, to: Times, band: Band, steps: Steps) -> Self {
        // A true frequency as the given side sees it, and how much faster that one rises.
        let seen = |frequency: f64, side: Steps| {
            let turn = PI * if side == Steps::From { from.interval } else { to.interval };
            match side == steps {
                true => ((frequency * turn).asin() / turn, 1.0 / (1.0 - (frequency * turn).powi(2)).sqrt()),
                false => (frequency, 1.0),
            }
        };
        let stretch = seen(band.stop, Steps::To).1 / seen(band.stop, Steps::From).1;

        let block = |first: usize| {
            let rows = first..to.count.min(first + BLOCK);
            let (early, late) = (to.at(rows.start), to.at(rows.end - 1));
            let early = early.min(early * stretch) - band.reach();
            let late = late.max(late * stretch) + band.reach();
            let index = |time: f64| (((time - from.start) / from.interval).ceil() as usize).min(from.count);
            let columns = index(early)..index(late);

            // The Fourier integral, in steps so fine that its echoes fall outside the block.
            let count =
                if columns.is_empty() { 0 } else { (1.25 * (late - early) * band.stop).ceil() as usize };
            let step = band.stop / count as f64;
            let frequency = |term: usize| ((term / 2) as f64 + 0.5) * step;
            let waves = |times: Times, indices: &Range<usize>, side: Steps| {
                let rates: Vec<f64> =
                    (0..2 * count).map(|term| TAU * seen(frequency(term), side).0).collect();
                Array2::from_shape_fn((indices.len(), 2 * count), |(i, term)| {
                    (rates[term] * times.at(indices.start + i) - (term % 2) as f64 * PI / 2.0).cos()
                })
            };
            let mut outputs = waves(to, &rows, Steps::To);
            for (term, mut column) in outputs.columns_mut().into_iter().enumerate() {
                column *= 2.0
                    * step
                    * from.interval
                    * band.gain(frequency(term))
                    * seen(frequency(term), Steps::To).1;
            }
            let weights = waves(from, &columns, Steps::From).dot(&outputs.t()).mapv(|weight| weight as f32);
            Block { from: columns, to: rows, weights }
        };
        Self { blocks: (0..to.count).step_by(BLOCK).map(block).collect(), from: from.count, to: to.count }
    }

    /// Resamples each row of `traces`.
    pub fn apply(&self, traces: ArrayView2<f32>) -> Array2<f32> {
        let mut result = Array2::zeros((traces.nrows(), self.to));
        for Block { from, to, weights } in &self.blocks {
            let (input, output) =
                (traces.slice(s![.., from.clone()]), &mut result.slice_mut(s![.., to.clone()]));
            general_mat_mul(1.0, &input, weights, 0.0, output);
        }
        result
    }

    /// The transpose of [`Self::apply`]. The result is stored time by time, as sparse functions are.
    pub fn transpose(&self, traces: ArrayView2<f32>) -> Array2<f32> {
        let mut result = Array2::zeros((self.from, traces.nrows()));
        for Block { from, to, weights } in &self.blocks {
            let (input, output) =
                (traces.slice(s![.., to.clone()]), &mut result.slice_mut(s![from.clone(), ..]));
            general_mat_mul(1.0, weights, &input.t(), 1.0, output);
        }
        result.reversed_axes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FINE: Times = Times { start: 0.0, interval: 0.0007, count: 1500 };
    const COARSE: Times = Times { start: 0.01, interval: 0.008, count: 125 };

    fn burst(times: Times, frequency: f64) -> Array2<f32> {
        Array2::from_shape_fn((1, times.count), |(_, i)| {
            ((TAU * frequency * times.at(i)).sin() * (-((times.at(i) - 0.5) / 0.12).powi(2)).exp()) as f32
        })
    }

    fn largest(values: Array2<f32>) -> f32 {
        values.fold(0.0, |most, value| most.max(value.abs()))
    }

    #[test]
    fn keeps_the_band_and_lets_nothing_alias() {
        let band = Band { pass: 100.0, stop: 200.0 }.below(COARSE.nyquist());
        let resampler = Resampler::new(FINE, COARSE, band, Steps::Neither);
        assert!(largest(resampler.apply(burst(FINE, 35.0).view()) - burst(COARSE, 35.0)) < 1e-3);
        for frequency in [72.0, 100.0, 400.0] {
            assert!(largest(resampler.apply(burst(FINE, frequency).view())) < 1e-3, "{frequency} Hz");
        }
    }

    #[test]
    fn leaving_the_steps_undoes_entering_them() {
        let (band, steps) =
            (Band { pass: 45.0, stop: 60.0 }, Times { start: 0.0, interval: 0.003, count: 400 });
        let inside = Resampler::new(COARSE, steps, band, Steps::To).apply(burst(COARSE, 30.0).view());
        assert!(largest(&inside - burst(steps, 30.0)) > 0.5);
        let back = Resampler::new(steps, COARSE, band, Steps::From).apply(inside.view());
        assert!(largest(back - burst(COARSE, 30.0)) < 1e-3);
    }

    #[test]
    fn the_transpose_is_one() {
        let mut random = fastrand::Rng::with_seed(1);
        let [a, b] = [FINE, COARSE].map(|times| Array2::from_shape_fn((3, times.count), |_| random.f32()));
        let resampler = Resampler::new(FINE, COARSE, Band { pass: 20.0, stop: 50.0 }, Steps::From);
        let (there, back) =
            ((resampler.apply(a.view()) * &b).sum(), (resampler.transpose(b.view()) * &a).sum());
        assert!((there / back - 1.0).abs() < 1e-5, "{there} {back}");
    }
}
