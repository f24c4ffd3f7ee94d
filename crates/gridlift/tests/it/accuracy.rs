//! Results against mathematics.

use std::f64::consts::TAU;

use gridlift::{Function, Grid, Options, TimeFunction, stencil};

use crate::{Wave, WaveArgs, largest_difference};

#[test]
fn derivatives_converge_at_their_order() -> gridlift::Result<()> {
    stencil! {
        struct Derivatives;
        grid x;
        f, first, second: Function;
        between: Function(staggered = [x]);
        boundary f: periodic;
        first = f.dx;
        second = f.dx2;
        between = f.dx;
    }
    for order in [2, 4, 6, 8] {
        let operator = Derivatives::<f64>::with_options(Options::new().constant("space_order", order))?;
        let errors = |n: usize| -> gridlift::Result<[f64; 3]> {
            let h = TAU / n as f64;
            let grid = Grid::new([n]).with_spacing(h);
            let sine = |phase: f64| Function::from_fn(&grid, |[x]| (x + phase).sin());
            let mut results = [sine(0.0)?, sine(0.0)?, sine(0.0)?];
            let [first, second, between] = &mut results;
            operator.run(&grid, 0..0, DerivativesArgs { f: &sine(0.0)?, first, second, between })?;
            let exact = [sine(TAU / 4.0)?, sine(TAU / 2.0)?, sine(TAU / 4.0 + h / 2.0)?];
            Ok([0, 1, 2].map(|i| largest_difference(results[i].view(), exact[i].view())))
        };
        for (coarse, fine) in errors(24)?.into_iter().zip(errors(48)?) {
            let observed = (coarse / fine).log2();
            assert!((observed - f64::from(order)).abs() < 0.1, "order {order} came out as {observed}");
        }
    }
    Ok(())
}

#[test]
fn a_plane_wave_arrives_with_the_phase_error_of_leapfrog() -> gridlift::Result<()> {
    let wave = Wave::<f64>::with_options(Options::new().constant("space_order", 16))?;
    let grid = Grid::new([32, 47]).with_spacing([TAU / 32.0, TAU / 47.0]);
    let (speed, duration) = (1.5, 2.0);
    let omega = speed * 5f64.sqrt();
    let exact = |time: f64| Function::from_fn(&grid, |[x, y]| (x + 2.0 * y - omega * time).sin());
    let vp = Function::from_fn(&grid, |[_, _]| speed)?;
    for steps in [100, 200, 400] {
        let dt = duration / steps as f64;
        let mut u = TimeFunction::from_array(&exact(0.0)?.view())?;
        u.level_mut(-1)?.assign(&exact(-dt)?.view());
        wave.run(&grid, 0..steps, WaveArgs { u: &mut u, vp: &vp, dt })?;
        let error = largest_difference(u.view(), exact(duration)?.view());
        // The scheme's frequency is too high by omega^3 dt^2 / 24. Starting from exact levels also sends a
        // little the other way, which is at most 1 / (omega * duration) of that error.
        let predicted = omega.powi(3) * dt * dt / 24.0 * duration;
        assert!((error / predicted - 1.0).abs() < 1.0 / (omega * duration), "{error} against {predicted}");
    }
    Ok(())
}
