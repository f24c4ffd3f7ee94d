//! Traces in uniform media against exact solutions, with default settings and points between the nodes.

use std::f64::consts::{PI, TAU};

use crate::{Desk, FREQUENCY, INTERVAL, assert_matches, job, largest, ricker};

const SECTION: [&str; 2] = ["x = 53, z = 46", "x = 455, z = 347.5"];
const VOLUME: [&str; 2] = ["x = 13, y = 16, z = 24", "x = 155, y = 80, z = 117.5"];
const ALONG_SECTION: [f64; 2] = [402.0, 301.5];
const ALONG_VOLUME: [f64; 3] = [142.0, 64.0, 93.5];
const PERCENT: f64 = 0.01;

fn length(vector: &[f64]) -> f64 {
    vector.iter().map(|part| part * part).sum::<f64>().sqrt()
}

fn integral(range: [f64; 2], f: impl Fn(f64) -> f64) -> f64 {
    let step = (range[1] - range[0]) / 400.0;
    (0..400).map(|i| step * f(range[0] + step * (f64::from(i) + 0.5))).sum()
}

/// The wavelet convolved with the Green's function of the wave equation, `delay` seconds from the source.
/// The cosh takes away its singularity.
pub fn cylindrical(delay: f64, time: f64) -> f64 {
    integral([0.0, 4.0], |angle| ricker(time - delay * angle.cosh())) / TAU
}

fn section(physics: &str, rock: &str, solver: &str) -> gridlift::ndarray::Array1<f64> {
    let model = format!("shape = {{ x = 51, z = 41 }}, {rock}");
    Desk::new().traces(&job(physics, &model, SECTION, 0.55, solver)).row(0).to_owned()
}

fn volume(physics: &str, rock: &str, solver: &str) -> gridlift::ndarray::Array1<f64> {
    let model = format!("shape = {{ x = 17, y = 10, z = 14 }}, {rock}");
    // A thin PML will do, and saves time; TTI has a sponge.
    let width = if physics == "tti" { 30 } else { 8 };
    Desk::new()
        .traces(&job(physics, &model, VOLUME, 0.24, &format!("width = {width}, {solver}")))
        .row(0)
        .to_owned()
}

/// Each physics, in rock that makes it the plain wave equation; an explosion in a solid loses `1 - 4/3 (vs/vp)^2`.
const ROCKS: [(&str, &str); 5] = [
    ("acoustic", "vp = 2000"),
    ("variable-density", "vp = 2000, rho = 2200"),
    ("viscoacoustic", "vp = 2000, rho = 2200, q = 1e6"),
    ("tti", "vp = 2000, epsilon = 0, delta = 0, tilt = 30, azimuth = 20"),
    ("elastic", "vp = 2000, vs = 1000, rho = 2200"),
];

#[test]
fn pressure_in_two_dimensions() {
    for (physics, rock) in ROCKS {
        let bulk = if physics == "elastic" { 0.75 } else { 1.0 };
        let exact = |time| bulk * cylindrical(length(&ALONG_SECTION) / 2000.0, time);
        assert_matches(physics, section(physics, rock, "").view(), exact, PERCENT);
    }
}

#[test]
fn pressure_in_three_dimensions() {
    // TTI has a harder test below.
    for (physics, rock) in ROCKS.into_iter().filter(|rock| rock.0 != "tti") {
        let (bulk, distance) = (if physics == "elastic" { 2.0 / 3.0 } else { 1.0 }, length(&ALONG_VOLUME));
        let exact = |time| bulk * ricker(time - distance / 2000.0) / (4.0 * PI * distance);
        assert_matches(physics, volume(physics, rock, "").view(), exact, PERCENT);
    }
}

const SOLID: &str = "vp = 3000, vs = 1700, rho = 2200";

/// Stokes's solution: the velocity along x at `offset` from a force along z (Aki and Richards, equation 4.23).
fn stokes(offset: [f64; 3], time: f64) -> f64 {
    let (r, [vp, vs]) = (length(&offset), [3000.0, 1700.0]);
    // The near field's integral is taken by parts, which leaves the wavelet's own.
    let summed = |time: f64| (time - 1.5 / FREQUENCY) * (-(PI * (FREQUENCY * time - 1.5)).powi(2)).exp();
    let rate = |time: f64| (ricker(time + 1e-6) - ricker(time - 1e-6)) / 2e-6;
    let near = |speed: f64| r / speed * ricker(time - r / speed) + summed(time - r / speed);
    let far = |speed: f64| rate(time - r / speed) / (speed * speed * r);
    offset[0] * offset[2] / (r * r) * (3.0 * (near(vp) - near(vs)) / r.powi(3) + far(vp) - far(vs))
        / (4.0 * PI * 2200.0)
}

#[test]
fn a_force_in_a_solid_makes_p_and_s_waves() {
    let solver = "source = 'z', receiver = 'x'";
    assert_matches(
        "3-D",
        volume("elastic", SOLID, solver).view(),
        |time| stokes(ALONG_VOLUME, time),
        PERCENT,
    );
    // A 2-D source is a line of point sources.
    let [x, z] = ALONG_SECTION;
    let exact = |time| 2.0 * integral([0.0, 2000.0], |y| stokes([x, y, z], time));
    assert_matches("2-D", section("elastic", SOLID, solver).view(), exact, PERCENT);
}

#[test]
fn elliptic_anisotropy_is_a_stretched_and_tilted_space() {
    let ([x, z], (sine, cosine), stretch) = (ALONG_SECTION, (-25f64).to_radians().sin_cos(), 1.4f64.sqrt());
    let distance = length(&[x * sine + z * cosine, (x * cosine - z * sine) / stretch]);
    let trace = section("tti", "vp = 2000, epsilon = 0.2, delta = 0.2, tilt = -25", "");
    assert_matches("tti", trace.view(), |time| cylindrical(distance / 2000.0, time) / stretch, PERCENT);

    let (north, east) = 70f64.to_radians().sin_cos();
    let along: f64 =
        [sine * east, sine * north, cosine].iter().zip(ALONG_VOLUME).map(|(axis, way)| axis * way).sum();
    let distance = along.hypot((length(&ALONG_VOLUME).powi(2) - along * along).sqrt() / stretch);
    let trace = volume("tti", "vp = 2000, epsilon = 0.2, delta = 0.2, tilt = -25, azimuth = 70", "");
    assert_matches(
        "tti, 3-D",
        trace.view(),
        |time| ricker(time - distance / 2000.0) / (4.0 * PI * distance * 1.4),
        PERCENT,
    );
}

#[test]
fn anelliptic_rock_has_its_two_speeds_and_no_false_wave() {
    let rock = "shape = { x = 61, z = 61 }, vp = 2000, epsilon = 0.25, delta = 0.05";
    let traces =
        Desk::new().traces(&job("tti", rock, ["x = 0, z = 0", "x = [0, 600], z = [0, 600]"], 0.9, ""));
    for (trace, speed) in [(1, 2000.0 * 1.5f64.sqrt()), (2, 2000.0)] {
        // Anisotropy focuses the wave, so only its shape and its time are known.
        let exact = |time| cylindrical(600.0 / speed, time);
        let peak = (0..traces.ncols()).map(|sample| exact(sample as f64 * INTERVAL)).fold(0.0, f64::max);
        let scale = largest(traces.row(trace)) / peak;
        assert_matches("anelliptic", traces.row(trace), |time| scale * exact(time), 0.03);
    }
}

#[test]
fn attenuation_is_that_of_a_standard_linear_solid() {
    let (q, distance): (f64, _) = (20.0, length(&ALONG_VOLUME));
    // The complex slowness over a constant, from the modulus `1 - 2 / (q + 1) / (1 + i * ratio)`.
    let slowness = |ratio: f64| {
        let relaxed = 2.0 / (q + 1.0) / (1.0 + ratio * ratio);
        let (size, loss) = ((1.0 - relaxed).hypot(relaxed * ratio), (relaxed * ratio).atan2(1.0 - relaxed));
        [(loss / 2.0).cos(), (loss / 2.0).sin()].map(|part| part / size.sqrt())
    };
    let exact = |time: f64| {
        integral([0.0, 5.0], |ratio| {
            let [delay, decay] = slowness(ratio).map(|part| part / slowness(1.0)[0] * distance / 2000.0);
            let (spectrum, w) =
                (4.0 / PI.sqrt() * ratio * ratio * (-ratio * ratio).exp(), TAU * FREQUENCY * ratio);
            spectrum * (-w * decay).exp() * (w * (time - 1.5 / FREQUENCY - delay)).cos()
        }) / (4.0 * PI * distance)
    };
    assert_matches(
        "q = 20",
        volume("viscoacoustic", "vp = 2000, rho = 2200, q = 20", "").view(),
        exact,
        PERCENT,
    );
}

#[test]
fn a_step_in_density_reflects_like_a_mirror() {
    let desk = Desk::new();
    let rho =
        gridlift::ndarray::Array2::from_shape_fn((51, 41), |(_, k)| if k < 30 { 1000.0 } else { 3000.0 });
    desk.save("rho.npy", rho.view().into_dyn());
    let traces = desk.traces(&job(
        "variable-density",
        "vp = 3000, rho = 'rho.npy', axes = 'xz'",
        ["x = 200, z = 50", "x = 300, z = 50"],
        0.45,
        "",
    ));
    let exact =
        |time| cylindrical(100.0 / 3000.0, time) + 0.5 * cylindrical(length(&[100.0, 490.0]) / 3000.0, time);
    assert_matches("density", traces.row(0), exact, PERCENT);
}
