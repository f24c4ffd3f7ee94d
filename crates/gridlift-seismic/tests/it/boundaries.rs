//! Absorbing layers, the free surface, and stability.

use std::f64::consts::TAU;

use gridlift::ndarray::{Array2, s};

use crate::analytic::cylindrical;
use crate::{Desk, FREQUENCY, INTERVAL, assert_matches, job, largest};

/// The worst echo at any receiver round the rim of a small model, over that receiver's peak.
fn echo(physics: &str, rock: &str, solver: &str) -> f64 {
    let points = ["x = 50, z = 10", "x = [0, 300, 800], z = [0, 300]"];
    let run = |lattice: &str| {
        let solver = format!("aperture = 1e4, {solver}");
        Desk::new().traces(&job(physics, &format!("{lattice}, {rock}"), points, 0.7, &solver))
    };
    let (small, large) = (
        run("shape = { x = 81, z = 31 }"),
        run("shape = { x = 201, z = 171 }, origin = { x = -700, z = -700 }"),
    );
    let echoes = small
        .outer_iter()
        .zip(large.outer_iter())
        .map(|(small, large)| largest(&(&small - &large)) / largest(large));
    let worst = largest(&echoes.collect::<Vec<_>>());
    println!("{physics}, {solver}: {worst:.2e}");
    worst
}

const ROCKS: [(&str, &str); 5] = [
    ("acoustic", "vp = 2000"),
    ("variable-density", "vp = 2000, rho = 2200"),
    ("viscoacoustic", "vp = 2000, rho = 2200, q = 50"),
    ("tti", "vp = 2000, epsilon = 0, delta = 0, tilt = 30"),
    ("elastic", "vp = 2200, vs = 1400, rho = 2200"),
];

#[test]
fn the_pml_reflects_under_a_thousandth_even_at_grazing_angles() {
    for (physics, rock) in ROCKS.into_iter().filter(|rock| rock.0 != "tti") {
        let solver = if physics == "elastic" { "source = 'z', receiver = 'z'" } else { "" };
        assert!(echo(physics, rock, solver) < 1e-3, "{physics}");
    }
}

#[test]
fn the_sponge_absorbs() {
    for (physics, rock) in ROCKS {
        assert!(echo(physics, rock, "absorber = 'sponge'") < 0.02, "{physics}");
    }
}

#[test]
fn the_sea_surface_adds_a_negative_ghost() {
    let water = "shape = { x = 41, z = 31 }, vp = 2000, vs = 0, rho = 1000, q = 1e6, epsilon = 0, delta = 0";
    for (physics, _) in ROCKS {
        let traces = Desk::new().traces(&job(
            physics,
            water,
            ["x = 50, z = 7", "x = 250, z = [14, 200]"],
            0.4,
            "free_surface = true",
        ));
        for (trace, depth) in traces.outer_iter().zip([14.0, 200.0]) {
            let from = |source: f64, time| cylindrical(f64::hypot(200.0, depth - source) / 2000.0, time);
            assert_matches(physics, trace, |time| from(7.0, time) - from(-7.0, time), 0.01);
        }
    }
}

#[test]
fn land_carries_rayleigh_waves_at_their_speed_without_spreading() {
    let (rock, solver) = (
        "shape = { x = 221, z = 41 }, vp = 5196.15, vs = 3000, rho = 2500",
        "free_surface = true, source = 'z', receiver = 'z'",
    );
    // In a Poisson solid they travel at 0.9194 vs, so these receivers are 90 samples apart.
    let receivers = format!("x = [1200, {}], z = 0", 1200.0 + 90.0 * INTERVAL * 0.9194 * 3000.0);
    let traces = Desk::new().traces(&job("elastic", rock, ["x = 0, z = 0", &receivers], 1.1, solver));
    let (near, far) = (traces.slice(s![0, 115..160]), traces.slice(s![1, 205..250]));
    let [(near_size, near_phase), (far_size, far_phase)] = [near, far].map(|window| {
        let turns =
            window.iter().zip(0..).map(|(value, i)| (value, TAU * FREQUENCY * INTERVAL * f64::from(i)));
        let (re, im) = turns
            .fold((0.0, 0.0), |(re, im), (value, turn)| (re + value * turn.cos(), im + value * turn.sin()));
        (re.hypot(im), im.atan2(re))
    });
    let lateness = (far_phase - near_phase).sin() / (TAU * FREQUENCY) / (90.0 * INTERVAL);
    assert!(lateness.abs() < 0.003 && (far_phase - near_phase).cos() > 0.0, "{lateness}");
    assert!((far_size / near_size - 1.0).abs() < 0.05, "{near_size} {far_size}");
}

#[test]
fn rough_rock_is_stable_at_the_default_step_and_falls_quiet() {
    let (desk, mut random) = (Desk::new(), fastrand::Rng::with_seed(8));
    let ranges = [
        ("vp", 2000.0, 4000.0),
        ("vs", 600.0, 1300.0),
        ("rho", 300.0, 3000.0),
        ("q", 10.0, 100.0),
        ("epsilon", 0.1, 0.3),
        ("delta", -0.1, 0.1),
        ("tilt", -60.0, 60.0),
    ];
    let mut model = String::from("axes = 'xz'");
    for (name, low, high) in ranges {
        let values = Array2::from_shape_fn((24, 20), |_| low + (high - low) * random.f32());
        desk.save(&format!("{name}.npy"), values.view().into_dyn());
        model += &format!(", {name} = '{name}.npy'");
    }
    for (physics, _) in ROCKS {
        let traces = desk.traces(&job(
            physics,
            &model,
            ["x = 55, z = 33", "x = 170, z = 120"],
            5.0,
            "free_surface = true",
        ));
        let late = largest(traces.slice(s![.., -100..])) / largest(&traces);
        println!("{physics}: {late:.2e}");
        assert!(late < 0.1, "{physics}: {late}");
    }
}
