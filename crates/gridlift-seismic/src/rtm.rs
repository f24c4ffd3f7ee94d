//! The `rtm` task: reverse-time migration, as the gradient of the traces' correlation with the records.

use std::f64::consts::{PI, TAU};

use anyhow::{Result, ensure};
use gridlift::ndarray::{Array2, Array3, ArrayView3, ArrayView4, Axis, s};
use gridlift::{Args, Function, Grid, Operator, Options, Program};

use crate::Site;
use crate::crew::Crew;
use crate::journal::Share;
use crate::lattice::{AXIS_NAMES, Lattice, unsqueeze};
use crate::model::{Model, Property, extremes};
use crate::propagator::{Purpose, Sensitivity};
use crate::results::{Look, Results};
use crate::scheme::Scheme;
use crate::survey::Shot;

/// Where the illumination is under this share of its mean, the image is not raised further.
const DIMMEST: f32 = 0.01;

pub fn run(site: &Site) -> Result<()> {
    let (settings, records) = (&site.job.rtm, site.records());
    let mut results = Results::new(site, &["image.sgy", "image.npy", "image.png", "migration-model.png"])?;
    let model = site.smoothed(settings.smooth.0);
    let scheme = Scheme::new(site.job, &model, &model, records.times)?;
    let crew = Crew::new(site, &scheme, &model, Purpose::Image, 6)?;

    let laplacian = settings.laplacian.unwrap_or(true).then(|| laplacian(&model.lattice)).transpose()?;
    // Sums over samples and steps become integrals, so that the image does not depend on their intervals.
    let cell: f64 = model.lattice.along_axes(model.lattice.spacing).iter().product();
    let scale =
        (records.times.interval.powi(2) / (scheme.dt * cell * (TAU * scheme.wavelet.peak).powi(3))) as f32;

    let [mut image, mut illumination] = [(); 2].map(|()| Array3::<f32>::zeros(model.lattice.shape));
    crew.run(
        crew.key.with((settings.mute, settings.mute_velocity, settings.mute_delay, settings.laplacian)),
        |propagator, shot, progress| {
            let mut traces = records.read(shot)?;
            if settings.mute.unwrap_or(true) {
                mute(&mut traces, shot, site, &scheme, &model);
            }
            let Sensitivity { padding, vp: gradient, illumination } =
                propagator.sensitivity(&model, shot, progress, |_| integrated(traces))?;
            // The gradient is the correlation of the two wavefields over the cube of vp.
            let vp = padding.extend(model[Property::Vp].view());
            let mut image = gradient * scale * vp.powi(3);
            // Before the layers are cut off, so that the window's edge leaves no mark.
            if let Some(laplacian) = &laplacian {
                image = sharpened(laplacian, image.view(), &model.lattice)? * vp.pow2();
            }
            let inside = [Some(image), illumination]
                .into_iter()
                .flatten()
                .flat_map(|field| field.slice_move(padding.inside().slice()));
            Ok(Share { numbers: Vec::new(), values: inside.collect() })
        },
        |shot, share| {
            let window = scheme.padding(shot).window;
            let [x, y, z] = window.shape;
            let parts = ArrayView4::from_shape([2, x, y, z], &share.values).expect("a share is two windows");
            for (sum, part) in [&mut image, &mut illumination].into_iter().zip(parts.outer_iter()) {
                sum.slice_mut(window.slice()).scaled_add(1.0, &part);
            }
        },
    )?;
    drop(crew);
    if site.ranks.rank() > 0 {
        return Ok(());
    }
    ensure!(
        !settings.mute.unwrap_or(true) || image.iter().any(|&value| value != 0.0),
        "the direct-wave mute leaves nothing of the records, which end at {} s\n\
         help: check `delay` in `[wavelet]`; or in `[rtm]`, lower `mute_delay` or set `mute = false`",
        records.times.end() as f32
    );

    if settings.illumination.unwrap_or(true) {
        let floor = (DIMMEST * illumination.mean().unwrap_or(0.0)).max(f32::MIN_POSITIVE);
        image /= &(illumination + floor);
    }

    results.volume(["image.sgy", "image.npy"], image.view(), "Reverse-time migration")?;
    results.picture("image.png", image.view(), "Reverse-time migration", Look::Reflectivity)?;
    let look = Look::Velocity(extremes(&site.model[Property::Vp]));
    results.picture("migration-model.png", model[Property::Vp].view(), "Migration velocity", look)?;
    results.commit()
}

/// Zeroes each trace until the direct wave has passed, and lets it back in over one period.
fn mute(traces: &mut Array2<f32>, shot: &Shot, site: &Site, scheme: &Scheme, model: &Model) {
    let (settings, lattice) = (&site.job.rtm, &model.lattice);
    let at_source = f64::from(model[Property::Vp][lattice.nearest(shot.source)]);
    let speed = settings.mute_velocity.map_or(at_source, |speed| speed.0);
    let delay = scheme.wavelet.end() + settings.mute_delay.0;
    for (mut trace, receiver) in traces.outer_iter_mut().zip(&shot.receivers) {
        let distance = lattice
            .axes()
            .iter()
            .fold(0.0, |length: f64, &axis| length.hypot(receiver[axis] - shot.source[axis]));
        let periods =
            (0..).map(|sample| (scheme.samples.at(sample) - delay - distance / speed) * scheme.wavelet.peak);
        for (sample, periods) in trace.iter_mut().zip(periods.take_while(|&periods| periods < 1.0)) {
            *sample *= (PI / 2.0 * periods.max(0.0)).sin().powi(2) as f32;
        }
    }
}

/// Each trace's integral from its end. A gradient changes sign across an interface; this quarter turn of the phase
/// puts a peak on it instead, which is positive where the impedance rises with depth.
fn integrated(mut traces: Array2<f32>) -> Array2<f32> {
    for trace in traces.slice_mut(s![.., ..;-1]).lanes_mut(Axis(1)) {
        let mut sum = 0.0;
        for sample in trace {
            sum += *sample;
            *sample = sum - *sample / 2.0;
        }
    }
    traces
}

/// Minus the Laplacian, which takes out the smear that waves leave where they travel together.
fn laplacian(lattice: &Lattice) -> Result<Operator<f32>> {
    let axes = lattice.along_axes(AXIS_NAMES).join(", ");
    let text = format!(
        "grid {axes}; const space_order = 8; image: Function; boundary image: even; image = -image.laplace;"
    );
    Ok(Operator::new(&Program::parse("laplacian", &text)?, Options::new().threads(1))?)
}

fn sharpened(laplacian: &Operator<f32>, image: ArrayView3<f32>, lattice: &Lattice) -> Result<Array3<f32>> {
    let mut image = Function::from_array(&lattice.squeeze(image))?;
    let grid = Grid::default().with_spacing(&lattice.along_axes(lattice.spacing)[..]);
    laplacian.run(&grid, 0..0, Args::new().bind("image", &mut image))?;
    Ok(unsqueeze(image.view()).to_owned())
}
