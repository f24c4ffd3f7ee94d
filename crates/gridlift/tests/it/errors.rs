//! What a caller reads when a run is refused.

use gridlift::{Args, Error, ErrorKind, Function, Options, Result, TimeFunction, stencil};

use crate::{Heat, HeatArgs, Wave, WaveArgs, bump, grid, speed};

#[track_caller]
fn assert_says(error: &Error, phrases: &[&str]) {
    let message = error.to_string();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{phrases:?} are not all in:\n{message}");
}

#[test]
fn a_blow_up_names_the_field_and_the_steps() -> Result<()> {
    stencil! {
        struct Countdown;
        grid x, y;
        calm, wild: TimeFunction;
        for t { calm[t+1] = calm / 2; wild[t+1] = wild + sqrt(300 - t); }
    }
    let args = CountdownArgs { calm: &mut bump(), wild: &mut bump() };
    let error = Countdown::new()?.run(&grid(), 0..100_000, args).unwrap_err();
    let ErrorKind::BlownUp { field, steps } = error.kind() else { panic!("{error}") };
    assert!(field == "wild" && steps.contains(&301) && steps.end < 100_000, "{error}");
    assert_says(&error, &["`wild` blew up", &steps.start.to_string(), "smaller `dt`"]);
    Ok(())
}

#[test]
fn an_unstable_step_blows_up_unless_that_is_allowed() -> Result<()> {
    let run = |options| {
        Heat::with_options(options)?.run(&grid(), 0..500, HeatArgs { u: &mut bump(), kappa: 1.0, dt: 1.0 })
    };
    assert_says(&run(Options::new()).unwrap_err(), &["`u` blew up"]);
    run(Options::new().allow_nonfinite()).map(drop)
}

#[test]
fn wrong_arguments_are_named() -> Result<()> {
    let (wave, vp) = (Wave::new()?, speed(1.0));
    let refusal = |args: Args| wave.run(&grid(), 0..1, args).unwrap_err();

    let error = refusal(Args::new().dt(0.1).bind("u", &mut bump()));
    assert_eq!(error.kind(), &ErrorKind::MissingInput("vp".into()));
    assert_says(&error, &["`vp`", "wave.stencil:3:1", "help:"]);
    let error = refusal(Args::new().bind("u", &mut bump()).bind("vp", &vp));
    assert_eq!(error.kind(), &ErrorKind::MissingDt);
    assert_says(&refusal(Args::new().bind("Vp", &vp)), &["no field `Vp`", "did you mean `vp`?"]);
    assert_says(&refusal(Args::new().bind("u", &bump())), &["`u`", "`&mut`"]);
    assert_says(&refusal(Args::new().bind("vp", 1.5)), &["`vp` is a Function, but was given a Scalar"]);
    assert_says(&refusal(Args::new().bind("vp", &vp).bind("vp", &vp)), &["`vp` is bound twice"]);
    assert_says(
        &Wave::<f32>::with_options(Options::new().constant("space_ordr", 4)).unwrap_err(),
        &["`space_order`"],
    );
    Ok(())
}

#[test]
fn wrong_shapes_are_refused_with_the_numbers() -> Result<()> {
    let (wave, mut u) = (Wave::new()?, bump());
    let mut refusal = |vp| wave.run(&grid(), 0..1, WaveArgs { u: &mut u, vp: &vp, dt: 0.1 }).unwrap_err();
    assert_says(&refusal(Function::zeros([17, 32])?), &["`vp`", "32", "33"]);
    assert_says(&refusal(Function::zeros([17])?), &["`vp`", "17"]);
    assert_eq!(u.view(), bump().view());

    let mut run = wave.start(&grid(), 0..4, WaveArgs { u: &mut u, vp: &speed(1.0), dt: 0.1 })?;
    let error = run.advance(1, WaveArgs { u: &mut u, vp: &Function::zeros([5, 6])?, dt: 0.1 }).unwrap_err();
    assert_says(&error, &["`vp`", "[17, 33]"]);
    Ok(())
}

#[test]
fn a_run_time_error_points_into_the_rust_file() -> Result<()> {
    let line = line!() + 5;
    stencil! {
        struct Corner;
        grid x, y;
        u: TimeFunction; // A comment, which moves nothing.
        for t { u[t+1, x = 40] = 1; }
    }
    let error = Corner::<f32>::new()?
        .run(&grid(), 0..1, CornerArgs { u: &mut TimeFunction::zeros(grid())? })
        .unwrap_err();
    assert_says(&error, &[&format!("{}:{line}:17", file!()), "for t { u[t+1, x = 40] = 1; }", "17"]);
    Ok(())
}
