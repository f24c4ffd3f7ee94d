use std::io::Cursor;

use ndarray::{Array2, array};
use plotters::coord::ranged1d::{Ranged, ValueFormatter};

use crate::canvas::{ABOVE, BELOW, LEFT};
use crate::colours::{NONFINITE, Scale, Wishes};
use crate::ticks::{Numbers, Ticks};
use crate::{Axis, Curves, Image, Palette, resample, write_gif};

fn image(values: Array2<f64>) -> Image<'static, f64> {
    Image::new(values, Axis::new("Depth (m)", 0.0, 10.0), Axis::new("x (m)", 0.0, 10.0)).to_scale()
}

fn decoded(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> Array2<[u8; 3]> {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info().unwrap();
    let mut pixels = Array2::from_elem((reader.info().height as usize, reader.info().width as usize), [0; 3]);
    reader.next_frame(pixels.as_slice_mut().unwrap().as_flattened_mut()).unwrap();
    pixels
}

#[test]
fn entries_are_where_the_axes_say_and_the_margins_are_lettered() {
    let picture = image(array![[1.0, 2.0, 2.0, 2.0], [2.0, 2.0, f64::NAN, 3.0]]).title("Title");
    let pixels = decoded(|to| picture.write_png(to));
    assert_eq!(pixels.nrows(), ABOVE + 480 + BELOW);
    let cell = |row: usize, column: usize| pixels[[ABOVE + 120 + 240 * row, LEFT + 120 + 240 * column]];
    assert_eq!(
        [cell(0, 0), cell(1, 2), cell(1, 3)],
        [Palette::Viridis.at(0.0), NONFINITE, Palette::Viridis.at(1.0)]
    );
    for margin in [ndarray::s![..ABOVE - 8, ..], ndarray::s![ABOVE + 490.., ..]] {
        assert!(pixels.slice(margin).iter().any(|pixel| pixel[0] < 100));
    }
}

#[test]
fn waves_get_a_symmetric_scale_that_ignores_silence_and_spikes() {
    let mut values = vec![0.0; 10_000];
    values.extend((0..1000).map(|i| if i % 2 == 0 { 2.0 } else { -1.0 }).chain([500.0, -400.0, f64::NAN]));
    let scale = Scale::fitted(values, &Wishes { percentile: Some(99.0), ..Wishes::default() });
    assert_eq!((scale.palette, scale.range), (Palette::Seismic, -2.0..2.0));
}

#[test]
fn shrinking_averages_and_does_not_alias() {
    let stripes = Array2::from_shape_fn((1000, 3), |(row, _)| if row % 2 == 0 { 6.0 } else { 4.0 });
    let pixels = resample::resample(stripes.view(), [37, 7]);
    assert!(pixels.len() == 37 * 7 && pixels.iter().all(|pixel| (pixel - 5.0).abs() < 0.05));
}

#[test]
fn ticks_are_round_at_any_size() {
    for (ticks, text) in [
        (Ticks(0.0..0.35, Numbers::Real), "0 0.1 0.2 0.3"),
        (Ticks(3e-24..-3e-24, Numbers::Real), "−2e−24 0 2e−24"),
        (Ticks(6_074_230.2..6_074_231.7, Numbers::Real), "6074230.5 6074231 6074231.5"),
        (Ticks(-0.5..1.5, Numbers::Whole), "0 1"),
        (Ticks(-1.1..0.1, Numbers::Logarithms), "0.1 0.2 0.5 1"),
        (Ticks(-30.5..-26.5, Numbers::Logarithms), "1e−30 1e−29 1e−28 1e−27"),
    ] {
        let labels: Vec<_> = ticks.key_points(5).iter().map(|place| ticks.format_ext(place)).collect();
        assert_eq!(labels.join(" "), text);
    }
}

#[test]
fn any_numbers_can_be_drawn() {
    let near_one = 1.0 + f64::EPSILON;
    for pair in [
        [0.0; 2],
        [f64::NAN, f64::INFINITY],
        [f64::MIN, f64::MAX],
        [1.0, near_one],
        [5e-324, 1e-200],
        [1e-300, 1e300],
    ] {
        let axis = Axis::new("", pair[0], pair[1]);
        let picture = Image::new(array![pair], axis.clone(), axis).to_scale();
        assert!(picture.render(&Scale::fitted(picture.sample(9), &picture.wishes), 4.0).is_ok(), "{pair:?}");
        let curves = Curves::new("", "").line("a", pair.map(|value| (value, value)));
        assert!(
            curves.write_png(Vec::new()).and(curves.logarithmic().write_png(Vec::new())).is_ok(),
            "{pair:?}"
        );
    }
    assert!(image(Array2::zeros((0, 3))).write_png(Vec::new()).unwrap_err().to_string().contains("nothing"));
}

#[test]
fn a_geometric_series_is_straight_on_a_logarithmic_axis() {
    let curves =
        Curves::new("Iteration", "Misfit").logarithmic().line("", [(0.0, 100.0), (1.0, 1.0), (2.0, 0.01)]);
    let pixels = decoded(|to| curves.write_png(to));
    assert_eq!(pixels[[ABOVE + 230, LEFT + 380]], colorous::CATEGORY10[0].into_array());
}

#[test]
fn the_frames_of_a_gif_share_one_scale() {
    let mut bytes = Vec::new();
    write_gif(3, |index| Ok(image(Array2::from_elem((1, 9), index as f64))), &mut bytes).unwrap();
    let mut decoder = gif::Decoder::new(&bytes[..]).unwrap();
    let table = decoder.global_palette().unwrap().as_chunks::<3>().0.to_vec();
    for fraction in [0.0, 0.5, 1.0] {
        let frame = decoder.read_next_frame().unwrap().unwrap();
        let index = frame.buffer[(ABOVE + 9) * usize::from(frame.width) + LEFT + 9];
        assert_eq!(table[usize::from(index)], Palette::Viridis.at(fraction));
    }
    assert!(decoder.read_next_frame().unwrap().is_none());
}
