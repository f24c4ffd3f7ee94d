//! Stretches, reuse and threads.

use std::ops::ControlFlow;

use gridlift::{Args, ErrorKind, Function, Grid, Options, Result, TimeFunction, stencil};

use crate::{Heat, HeatArgs, Wave, WaveArgs, bump, grid, operator, speed};

/// The bump after `steps` in one call of a new operator.
fn propagated(base: f64, steps: i64) -> Result<TimeFunction> {
    let mut u = bump();
    Wave::new()?.run(&grid(), 0..steps, WaveArgs { u: &mut u, vp: &speed(base), dt: 0.2 })?;
    assert_ne!(u.view(), bump().view());
    Ok(u)
}

#[test]
fn stretches_give_the_bits_of_one_call() -> Result<()> {
    let (wave, vp, mut u) = (Wave::new()?, speed(1.0), bump());
    let mut args = WaveArgs { u: &mut u, vp: &vp, dt: 0.2 };
    let mut run = wave.start(&grid(), 0..40, &mut args)?;
    for (count, reached) in [(1, 1), (0, 1), (7, 8), (17, 25)] {
        run.advance(count, &mut args)?;
        assert_eq!(args.u.view(), propagated(1.0, reached)?.view());
        assert_eq!(args.u.step(), Some(reached));
    }
    run.finish(&mut args)?;
    assert_eq!(args.u.view(), propagated(1.0, 40)?.view());

    wave.run(&grid(), 40..45, args)?;
    assert_eq!(u.view(), propagated(1.0, 45)?.view());
    Ok(())
}

#[test]
fn the_statements_around_the_loop_run_once() -> Result<()> {
    stencil! {
        struct Count;
        before, inside, after: Scalar;
        before += 1;
        for t.rev() { inside = 10 * inside + t; }
        after += 1;
    }
    let [before, inside, after] = &mut [0.0; 3];
    let (count, mut args) = (Count::<f32>::new()?, CountArgs { before, inside, after });
    let mut run = count.start(&gridlift::Grid::new([]), 1..6, &mut args)?;
    run.advance(2, &mut args)?;
    assert_eq!([*args.before, *args.inside, *args.after], [1.0, 54.0, 0.0]);
    run.finish(args)?;
    assert_eq!([*before, *inside, *after], [1.0, 54321.0, 1.0]);
    Ok(())
}

#[test]
fn what_was_hoisted_follows_a_change_between_stretches() -> Result<()> {
    stencil! {
        struct Gather;
        grid x, y;
        u: TimeFunction;
        a: Function;
        k: Scalar;
        for t { u[t+1] = u + exp(k * sqrt(a)) / a; }
    }
    let (gather, mut u) = (Gather::<f32>::new()?, TimeFunction::zeros(grid())?);
    let (mut a, other) = (speed(1.0), speed(3.0));
    let mut run = gather.start(&grid(), 0..100, GatherArgs { u: &mut u, a: &a, k: 0.5 })?;
    let mut expected = 0.0;
    let mut stretch = |a: &gridlift::Function, k: f64| -> Result<()> {
        run.advance(20, GatherArgs { u: &mut u, a, k })?;
        let a = f64::from(a.view()[[3, 4]]);
        expected += 20.0 * (k * a.sqrt()).exp() / a;
        let found = f64::from(u.view()[[3, 4]]);
        assert!((found / expected - 1.0).abs() < 1e-5, "{found} against {expected}");
        Ok(())
    };
    stretch(&a, 0.5)?;
    a.view_mut()[[3, 4]] = 9.0;
    stretch(&a, 0.5)?;
    stretch(&a, -0.5)?;
    stretch(&other, -0.5)?;
    stretch(&speed(5.0), -0.5)
}

#[test]
fn a_cancelled_run_can_go_on() -> Result<()> {
    const STEPS: i64 = 5_000;
    let (wave, vp, mut u) = (Wave::new()?, speed(1.0), bump());
    let mut args = WaveArgs { u: &mut u, vp: &vp, dt: 0.2 };
    let mut run = wave.start(&grid(), 0..STEPS, &mut args)?;
    let mut cancelled_at = 0;
    let stopped = run.advance_with(u64::MAX, &mut args, |done| {
        cancelled_at = done as i64;
        if done > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert_eq!(stopped.unwrap_err().kind(), &ErrorKind::Cancelled { step: cancelled_at });
    assert!(0 < cancelled_at && cancelled_at < STEPS, "{cancelled_at}");
    assert_eq!(args.u.view(), propagated(1.0, cancelled_at)?.view());

    let mut reports = Vec::new();
    run.advance_with(u64::MAX, &mut args, |done| {
        reports.push(done as i64);
        ControlFlow::Continue(())
    })?;
    assert!(reports.is_sorted() && reports.last() == Some(&(STEPS - cancelled_at)), "{reports:?}");
    run.finish(args)?;
    assert_eq!(u.view(), propagated(1.0, STEPS)?.view());
    Ok(())
}

#[test]
fn new_fields_and_numbers_compile_nothing() -> Result<()> {
    let heat = Heat::new()?;
    let [mut first, mut second, mut fresh] = [bump(), bump(), bump()];
    let cold = heat.run(&grid(), 0..10, HeatArgs { u: &mut first, kappa: 1.0, dt: 0.1 })?;
    let warm = heat.run(&grid(), 5..30, HeatArgs { u: &mut second, kappa: 0.3, dt: 0.2 })?;
    assert_ne!(cold.report.compile_seconds, 0.0);
    assert_eq!(warm.report.compile_seconds, 0.0);
    Heat::new()?.run(&grid(), 5..30, HeatArgs { u: &mut fresh, kappa: 0.3, dt: 0.2 })?;
    assert_eq!(second.view(), fresh.view());
    Ok(())
}

#[test]
fn threads_share_one_operator() -> Result<()> {
    let wave = &Wave::with_options(Options::new().threads(2))?;
    std::thread::scope(|scope| {
        let shots = [1.0, 1.2, 1.4, 1.6].map(|base| {
            scope.spawn(move || {
                let mut u = bump();
                wave.run(&grid(), 0..50, WaveArgs { u: &mut u, vp: &speed(base), dt: 0.2 })?;
                assert_eq!(u.view(), propagated(base, 50)?.view());
                Ok(())
            })
        });
        shots.into_iter().try_for_each(|shot| shot.join().unwrap())
    })
}

#[test]
fn the_greatest_magnitude_is_found_in_any_lane_and_passes_nan_on() -> Result<()> {
    let text = "grid x, y; f: Function; size: Function(axes = []); size = maximum(abs(f));";
    let norm = operator(text, Options::new().allow_nonfinite())?;
    for (lane, outlier) in
        (0..33).zip([-7.0, 7.0, f32::NEG_INFINITY, f32::NAN, -f32::NAN].into_iter().cycle())
    {
        let (mut f, mut size) = (Function::zeros(grid().shape())?, Function::<f32>::zeros([])?);
        f.view_mut().fill(-2.0);
        f.view_mut()[[lane % 17, lane]] = outlier;
        norm.run(&grid(), 0..0, Args::new().bind("f", &f).bind("size", &mut size))?;
        assert_eq!(size.view()[[]].to_string(), outlier.abs().to_string(), "in lane {lane}");
    }
    Ok(())
}

#[test]
fn half_powers_are_right_at_zero_and_infinity_too() -> Result<()> {
    let bases = [0.0, -0.0, 4.0, 0.25, -1.0, f32::INFINITY, f32::NAN];
    for power in [0.5, -0.5, 1.5, -2.5] {
        let raise =
            operator(&format!("grid x; f: Function; f = f^({power});"), Options::new().allow_nonfinite())?;
        let mut f = Function::zeros([bases.len()])?;
        f.view_mut().iter_mut().zip(bases).for_each(|(entry, base)| *entry = base);
        raise.run(&Grid::new([bases.len()]), 0..0, Args::new().bind("f", &mut f))?;
        let got: Vec<_> = f.view().iter().map(f32::to_string).collect();
        assert_eq!(got, bases.map(|base| base.powf(power).to_string()), "to the power {power}");
    }
    Ok(())
}
