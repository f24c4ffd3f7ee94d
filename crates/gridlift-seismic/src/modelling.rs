//! The `model` task: synthetic shot records.

use std::io;

use anyhow::{Result, ensure};
use gridlift::ndarray::{Array2, ArrayView2};
use gridlift_files::npy;
use gridlift_plot::{Axis, Image, Palette};
use gridlift_segy::{Layout, Position, Reader, Sampling, Sorting, Writer};

use crate::Site;
use crate::crew::Crew;
use crate::journal::Share;
use crate::lattice::Point;
use crate::model::{Property, extremes};
use crate::program::Component;
use crate::propagator::Purpose;
use crate::records::Records;
use crate::results::{Look, Results};
use crate::scheme::Scheme;
use crate::survey::Shot;

pub const RECORDS: &str = "shots.sgy";

/// How the text header of our records begins.
const SIGNATURE: &str = "Synthetic shots, ";

pub fn run(site: &Site) -> Result<()> {
    let Site { job, model, shots, .. } = site;
    refuse_to_replace_recorded_shots(site)?;
    let mut results = Results::new(site, &[RECORDS, "shots.npy", "gather.png", "model.png"])?;
    let scheme = Scheme::new(job, model, model, site.samples)?;
    let crew = Crew::new(site, &scheme, model, Purpose::Traces, 0)?;
    crew.run(
        crew.key,
        |propagator, shot, progress| {
            Ok(Share {
                numbers: Vec::new(),
                values: propagator.record(model, shot, progress)?.into_raw_vec_and_offset().0,
            })
        },
        |_, _| {},
    )?;

    // The records may not fit in memory, so each file takes them from the journal shot by shot.
    let (key, samples) = (crew.key, scheme.samples);
    drop(crew);
    let Some(journal) = &site.journal else { return Ok(()) };
    let gather = |shot: usize| {
        let share = journal
            .recall(key.with(shot))
            .ok_or(io::Error::other("a shot's resume file has been changed"))?;
        Array2::from_shape_vec((shots[shot].receivers.len(), samples.count), share.values)
            .map_err(io::Error::other)
    };
    let quantity = match job.solver.receiver {
        Component::Pressure => "Pressure".into(),
        motion => format!("Particle velocity along {}", motion.axis_name().unwrap_or_default()),
    };
    let layout = Layout {
        samples: samples.count,
        sampling: Sampling::Time(samples.interval),
        sorting: Sorting::Shots,
        traces_per_ensemble: shots.iter().map(|shot| shot.receivers.len()).max().unwrap_or(0),
        description: format!("{SIGNATURE}{}. {quantity}.", job.physics.name()),
    };
    results.add(RECORDS, |file| {
        let mut writer = Writer::new(file, &layout)?;
        for (index, shot) in shots.iter().enumerate() {
            let receivers: Vec<_> = shot.receivers.iter().copied().map(position).collect();
            writer.write_shot(shot.record, position(shot.source), &receivers, gather(index)?.view())?;
        }
        writer.finish().map(drop)
    })?;
    let shape = [shots.iter().map(|shot| shot.receivers.len()).sum(), samples.count];
    let blocks = (0..shots.len()).map(|shot| Ok(gather(shot)?.into_dyn().into()));
    results.add("shots.npy", |file| npy::write_blocks(&shape, blocks, file))?;

    let middle = shots.len() / 2;
    let traces = gather(middle)?;
    let image = draw(&shots[middle], traces.view(), &scheme).quantity(&quantity);
    results.add("gather.png", |file| image.write_png(file))?;
    let vp = &model[Property::Vp];
    results.picture("model.png", vp.view(), "Velocity model", Look::Velocity(extremes(vp)))?;
    results.commit()
}

/// A result replaces an earlier one, but records from the field could not be made again.
fn refuse_to_replace_recorded_shots(site: &Site) -> Result<()> {
    let path = site.job.output().join(RECORDS);
    let is_read = |records: &Records| records.path.canonicalize().ok() == path.canonicalize().ok();
    let is_ours = Reader::open(&path).is_ok_and(|file| file.details().text.contains(SIGNATURE));
    ensure!(
        !path.is_file() || is_ours && !site.records.as_ref().is_some_and(is_read),
        "the synthetic shots would replace {}\nhelp: move it, or choose another `output`",
        path.display()
    );
    Ok(())
}

fn position([x, y, depth]: Point) -> Position {
    Position { x, y, elevation: -depth }
}

fn draw<'a>(shot: &Shot, traces: ArrayView2<'a, f32>, scheme: &Scheme) -> Image<'a> {
    let (first, step) =
        (shot.receivers[0][0], shot.receivers.get(1).map_or(0.0, |next| next[0] - shot.receivers[0][0]));
    let is_regular =
        shot.receivers.windows(2).all(|pair| (pair[1][0] - pair[0][0] - step).abs() < 0.01 * step.abs());
    let across = if step != 0.0 && is_regular {
        Axis::new("Receiver x (m)", first, step)
    } else {
        Axis::new("Trace", 1.0, 1.0)
    };
    Image::new(
        traces.reversed_axes(),
        Axis::new("Time (s)", scheme.samples.start, scheme.samples.interval),
        across,
    )
    .title(&format!("Shot {}, at x = {:.0} m", shot.record, shot.source[0]))
    .palette(Palette::Grey)
    .clip(96.0)
}
