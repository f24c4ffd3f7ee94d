//! The least-squares misfit of a velocity model, and its gradient.

use anyhow::Result;
use gridlift::ndarray::{Array2, Array3, ArrayView3};

use crate::crew::Crew;
use crate::journal::Share;
use crate::model::{Model, Property};
use crate::records::Records;
use crate::resample::{Band, Resampler, Steps, Times};
use crate::scheme::Scheme;

/// Half the integral over time of the squared residuals, summed over all traces.
#[derive(Clone)]
pub struct Evaluation {
    pub in_band: f64,
    pub unfiltered: f64,
    /// Of `in_band`, with respect to vp.
    pub gradient: Array3<f32>,
    /// Whether an earlier run of the job made it.
    pub is_recalled: bool,
}

pub struct Misfit<'a> {
    crew: &'a Crew<'a>,
    scheme: &'a Scheme,
    records: &'a Records,
    corner: Option<f64>,
    /// The low-pass filter, which needs fewer samples than it is given, and their interval.
    filter: Option<(Resampler, f64)>,
}

impl<'a> Misfit<'a> {
    /// The misfit below `corner` Hz, where the filter halves the amplitude.
    pub fn new(crew: &'a Crew, scheme: &'a Scheme, records: &'a Records, corner: Option<f64>) -> Self {
        let samples = records.times;
        let filter = corner.map(|corner| {
            let band = Band { pass: 0.6 * corner, stop: 1.4 * corner }.below(samples.nyquist());
            let interval = 0.5 / band.stop;
            let coarse = Times {
                interval,
                count: ((samples.end() - samples.start) / interval) as usize + 1,
                ..samples
            };
            (Resampler::new(samples, coarse, band, Steps::Neither), interval)
        });
        Self { crew, scheme, records, corner, filter }
    }

    /// `model` may differ from the crew's only in vp.
    pub fn evaluate(&self, model: &Model) -> Result<Evaluation> {
        let key = self.crew.key.with(self.corner).with_values(&model[Property::Vp]);
        let recalled = self.crew.recall_sum(key)?;
        let is_recalled = recalled.is_some();
        let sum = match recalled {
            Some(sum) => sum,
            None => {
                let mut numbers = vec![0.0; 2];
                let mut gradient = Array3::zeros(model.lattice.shape);
                self.crew.run(
                    key,
                    |propagator, shot, progress| {
                        let (observed, mut numbers) = (self.records.read(shot)?, Vec::new());
                        let cut = |traces| self.records.cut(shot, traces);
                        let compare = |traces| cut(self.compare(cut(traces) - observed, &mut numbers));
                        let sensitivity = propagator.sensitivity(model, shot, progress, compare)?;
                        Ok(Share {
                            numbers,
                            values: sensitivity
                                .padding
                                .fold(sensitivity.vp.view())
                                .into_raw_vec_and_offset()
                                .0,
                        })
                    },
                    |shot, share| {
                        let window = self.scheme.padding(shot).window;
                        let part =
                            ArrayView3::from_shape(window.shape, &share.values).expect("a share is a window");
                        gradient.slice_mut(window.slice()).scaled_add(1.0, &part);
                        numbers.iter_mut().zip(share.numbers).for_each(|(sum, part)| *sum += part);
                    },
                )?;
                self.crew.keep_sum(key, &Share { numbers, values: gradient.into_raw_vec_and_offset().0 })?
            }
        };
        let gradient = Array3::from_shape_vec(model.lattice.shape, sum.values)?;
        Ok(Evaluation { in_band: sum.numbers[0], unfiltered: sum.numbers[1], gradient, is_recalled })
    }

    /// Sets `misfits` to the one in the band and the unfiltered one, and returns the derivative of the first.
    fn compare(&self, residual: Array2<f32>, misfits: &mut Vec<f64>) -> Array2<f32> {
        let energy = |traces: &Array2<f32>, interval: f64| {
            traces.fold(0.0, |sum, &r| sum + f64::from(r).powi(2)) * interval / 2.0
        };
        let unfiltered = energy(&residual, self.records.times.interval);
        let Some((filter, interval)) = &self.filter else {
            *misfits = vec![unfiltered; 2];
            return residual * self.records.times.interval as f32;
        };
        let filtered = filter.apply(residual.view());
        *misfits = vec![energy(&filtered, *interval), unfiltered];
        filter.transpose((filtered * *interval as f32).view())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::propagator::Purpose;
    use crate::{Job, Site, Task, modelling};

    /// Through the windows, the layers, the surface, the resampling and the band's filter.
    #[test]
    fn the_gradient_matches_a_finite_difference() {
        for physics in ["acoustic", "variable-density", "tti", "viscoacoustic", "elastic"] {
            let text = format!(
                "physics = '{physics}'
                model = {{ builtin = 'anticline', shape = {{ x = 30, z = 14 }}, spacing = 20 }}
                wavelet = {{ ricker = 10 }}
                geometry = {{ sources = {{ x = 333, z = 27 }}, receivers = {{ x = [205, 470], z = 15 }} }}
                record = {{ duration = 0.5, interval = 0.008 }}
                solver = {{ width = 6, space_order = 4, sinc_radius = 2, aperture = 40, free_surface = true }}"
            );
            let directory = tempfile::tempdir().unwrap();
            let job = Job::parse(&directory.path().join("job.toml"), &text).unwrap();
            let mut site = Site::open(&job, gridlift::Communicator::alone(), Task::Fwi, &|_| {}).unwrap();
            modelling::run(&site).unwrap();
            site.adopt_synthetics().unwrap();

            let (start, records) = (site.smoothed(100.0), site.records());
            let scheme = Scheme::new(&job, &start, &site.model, records.times).unwrap();
            let crew = Crew::new(&site, &scheme, &start, Purpose::Gradient, 0).unwrap();
            let misfit = Misfit::new(&crew, &scheme, records, Some(12.0));
            let mut random = fastrand::Rng::with_seed(3);
            // Uphill at every node, or the slope could cancel down to the rounding of f32.
            let gradient = misfit.evaluate(&start).unwrap().gradient;
            let change = gradient.mapv(|slope| random.f32().copysign(slope));
            let at =
                |step: f32| misfit.evaluate(&start.with_vp(&start[Property::Vp] + step * &change)).unwrap();
            let (difference, slope) =
                ((at(1.0).in_band - at(-1.0).in_band) / 2.0, (gradient * &change).sum());
            assert!((difference / f64::from(slope) - 1.0).abs() < 5e-3, "{physics}: {difference} {slope}");
        }
    }
}
