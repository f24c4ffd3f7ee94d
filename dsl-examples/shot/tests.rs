use std::fs;
use std::path::Path;

use gridlift::ndarray::{Array2, s};

use super::*;

/// 2000 m/s over 3000 m/s. With nodes 10 m apart, they meet at a depth of 395 m.
fn two_layers() -> Array2<f32> {
    Array2::from_shape_fn((60, 41), |(row, _)| if row < 40 { 2000.0 } else { 3000.0 })
}

fn raw(velocity: &Array2<f32>) -> Vec<u8> {
    velocity.iter().flat_map(|v| v.to_le_bytes()).collect()
}

/// Runs the command on a file of these bytes, and gives the gather's picture.
fn shoot(bytes: &[u8], options: &str) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let [model, wavefield, gather] = ["v.f32", "w.png", "g.png"].map(|name| folder.path().join(name));
    fs::write(&model, bytes)?;
    let words = ["shot", "--spacing", "10"].into_iter().chain(options.split_whitespace()).map(Path::new);
    let paths = [Path::new("--wavefield"), &wavefield, Path::new("--gather"), &gather, &model];
    let outcome = run(&Arguments::try_parse_from(words.chain(paths))?);
    assert_eq!(fs::read_dir(&folder)?.count(), if outcome.is_ok() { 3 } else { 1 });
    outcome.and_then(|()| Ok(fs::read(gather)?))
}

#[test]
fn the_echo_comes_when_the_geometry_says() -> Result<()> {
    let model = Model { velocity: two_layers(), spacing: 10.0 };
    let survey = Survey::plan(&model, &Arguments::parse_from(["shot"]))?;
    let traces = survey.fire(&model)?.traces;
    let peak_after = |seconds: f64| {
        let trace = traces.view().slice_move(s![.., 0]).into_iter().enumerate();
        let loudest = trace.skip((seconds / survey.dt) as usize).max_by(|a, b| a.1.total_cmp(b.1));
        loudest.unwrap().0 as f64 * survey.dt
    };
    let lag = peak_after(0.3) - peak_after(0.0);
    let expected = (f64::hypot(2.0 * (395.0 - 20.0), 200.0) - 200.0) / 2000.0;
    assert!((lag - expected).abs() < 0.1 / survey.frequency, "{lag} s, not {expected} s");
    Ok(())
}

#[test]
fn the_gather_is_a_png() -> Result<()> {
    let gather = shoot(&raw(&two_layers()), "--shape 60 41")?;
    assert!(png::Decoder::new(std::io::Cursor::new(gather)).read_info()?.info().height > 600);
    Ok(())
}

#[test]
fn units_and_layouts_give_the_same_model() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [traces_in_km, npy] = ["v.f32", "v.npy"].map(|name| folder.path().join(name));
    fs::write(&traces_in_km, raw(&(two_layers().reversed_axes() / 1000.0)))?;
    gridlift_files::npy::write(two_layers().mapv(f64::from).into_dyn().view(), fs::File::create(&npy)?)?;
    assert_eq!(Model::read(&traces_in_km, Some(&[41, 60]), 10.0, true)?.velocity, two_layers());
    assert_eq!(Model::read(&npy, None, 10.0, false)?.velocity, two_layers());
    Ok(())
}

#[test]
fn bad_input_is_refused_and_writes_nothing() {
    let good = raw(&two_layers());
    let with = |value| {
        let mut velocity = two_layers();
        velocity[[3, 5]] = value;
        raw(&velocity)
    };
    let big_endian: Vec<_> = two_layers().iter().flat_map(|v| v.to_be_bytes()).collect();
    for (bytes, options, message) in [
        (&good, "", "needs `--shape ROWS COLUMNS`"),
        (&good, "--shape 60 40", "it has 9840 bytes, but 60 x 40 f32 values take 9600"),
        (&good, "--shape 1 2460", "each axis needs 8 nodes"),
        (&good, "--shape 60 41 --dt 0.002", "the limit is 1.849e-3 s"),
        (&good, "--shape 60 41 --duration 3000", "are in seconds"),
        (&good, "--shape 60 41 --source -1", "spans 0 to 400 m"),
        (&good, "--shape 60 41 --frequency nan", "above zero"),
        (&with(0.0), "--shape 60 41", "row 3, column 5 holds 0.0"),
        (&with(f32::NAN), "--shape 60 41", "row 3, column 5 holds NaN"),
        (&big_endian, "--shape 60 41", "little-endian"),
    ] {
        let error = shoot(bytes, options).expect_err(options).to_string();
        assert!(error.contains(message), "{error}");
    }
}
