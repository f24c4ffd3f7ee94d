//! What moves to and from the GPU, or its emulator, and when.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use gridlift::{
    Args, Backend, ErrorKind, Function, Grid, Operator, Options, Program, Result, Store, TimeFunction,
};
use gridlift::{Real, Schedule, Stage};
use gridlift_cuda::Gpu;

use crate::{bump, grid, speed};

const WAVE: &str = "grid x, y; u: TimeFunction; vp: Function; boundary u: x = periodic;
    for t { solve u[t+1]: u.dt2 = vp^2 * u.laplace + 0.001 * t; }";

/// The GPU, which the tests take turns at because they count what it does.
fn gpu() -> (&'static Gpu, MutexGuard<'static, ()>) {
    static TURN: Mutex<()> = Mutex::new(());
    (Gpu::real_or_emulated(), TURN.lock().unwrap_or_else(PoisonError::into_inner))
}

fn operator(text: &str, backend: Backend) -> Operator {
    Operator::new(&Program::parse("test", text).unwrap(), Options::new().backend(backend)).unwrap()
}

fn propagate(wave: &Operator, u: &mut TimeFunction, vp: &Function, steps: Range<i64>) -> Result<()> {
    wave.run(&grid(), steps, Args::new().dt(0.2).bind("u", u).bind("vp", vp)).map(drop)
}

#[test]
fn fields_stay_on_the_card_until_the_host_looks() -> Result<()> {
    let (gpu, _turn) = gpu();
    let (wave, vp, mut u) = (operator(WAVE, Backend::Cuda), speed(1.0), bump());
    propagate(&wave, &mut u, &vp, 0..3)?;
    let before = gpu.tally();
    propagate(&wave, &mut u, &vp, 3..8)?;
    propagate(&operator(WAVE, Backend::Cuda), &mut u, &vp, 8..9)?;
    assert_eq!([gpu.tally().sent, gpu.tally().fetched], [before.sent, before.fetched]);

    assert_ne!(u.view(), bump().view());
    let level = gpu.tally().fetched - before.fetched;
    assert!((17 * 33 * 4..2 * 17 * 33 * 4).contains(&level), "{level} bytes");
    assert_ne!(u.view(), bump().view());
    propagate(&wave, &mut u, &vp, 9..10)?;
    assert_eq!([gpu.tally().sent, gpu.tally().fetched], [before.sent, before.fetched + level]);
    Ok(())
}

#[test]
fn the_card_and_the_host_see_each_others_changes() -> Result<()> {
    let _turn = gpu();
    let results = [Backend::Cranelift, Backend::Cuda].map(|backend| {
        let waves = [backend, Backend::Cranelift].map(|backend| operator(WAVE, backend));
        let (mut vp, mut u) = (speed(1.0), bump());
        for (round, wave) in (0..).zip([0, 0, 1, 0, 1, 0, 0]) {
            propagate(&waves[wave], &mut u, &vp, 3 * round..3 * round + 3)?;
            match round {
                0 => u.view_mut()[[0, 5]] += 1.0,
                3 | 5 => vp.view_mut()[[8, 20]] *= 0.5,
                _ => {}
            }
        }
        Ok(u)
    });
    let [expected, found]: [Result<_>; 2] = results;
    assert_eq!(expected?.view(), found?.view());
    Ok(())
}

#[test]
fn small_grids_replay_graphs() -> Result<()> {
    let (gpu, _turn) = gpu();
    let (vp, [mut expected, mut found], before) = (speed(1.0), [bump(), bump()], gpu.tally());
    propagate(&operator(WAVE, Backend::Cranelift), &mut expected, &vp, 0..400)?;
    propagate(&operator(WAVE, Backend::Cuda), &mut found, &vp, 0..400)?;
    assert_eq!(expected.view(), found.view());
    assert!(gpu.tally().replayed - before.replayed > 4 * (gpu.tally().launched - before.launched));
    Ok(())
}

#[test]
fn tuning_the_launch_shape_keeps_the_bits() -> Result<()> {
    let (gpu, _turn) = gpu();
    let text = "grid x, y, z; const space_order = 4; u: TimeFunction; a: Function; boundary u, a: even;
        let slope = a * u.dx + a^2 * u.dy + u.dz / a;
        for t { u[t+1] = u + 0.02 * (slope.dx + slope.dy + slope.dz); }";
    // Each is just enough for that device to find tuning worthwhile.
    let (grid, steps) =
        if gpu.is_emulated() { (Grid::new([17, 18, 29]), 40) } else { (Grid::new([200, 201, 203]), 12_000) };
    let a = Function::from_fn(&grid, |[x, y, z]| 1.0 + 0.1 * (x + y * z).sin())?;
    let results = [None, Some(Schedule { steps: 1, front: 5, width: 1 })].map(|schedule| {
        let options = schedule.into_iter().fold(Options::new().backend(Backend::Cuda), Options::schedule);
        let mut u = TimeFunction::<f32>::from_fn(&grid, |[x, y, z]| (x * y + z).cos())?;
        let operator = Operator::new(&Program::parse("test", text)?, options.allow_nonfinite())?;
        assert!(operator.explain(&grid, &[], Stage::Ptx)?.contains("ld.shared"));
        operator.run(&grid, 0..steps, Args::new().bind("u", &mut u).bind("a", &a))?;
        Ok(u.view().mapv(f32::to_bits))
    });
    let [tuned, fixed]: [Result<_>; 2] = results;
    assert_eq!(tuned?, fixed?);
    Ok(())
}

#[test]
fn every_launch_shape_gives_the_bits_of_the_cpu_across_the_edges_of_blocks() {
    fn check<T: Real>(axes: &str, shape: &[usize], step: &str, widths: Range<usize>) -> Result<()> {
        let phase = axes.replace(",", " * 0.7 +");
        let text = format!(
            "grid {axes}; const space_order = 4; u: TimeFunction; a: Function; boundary u, a: even;
            let slope(f) = a * f.dx + a^2 * f.dz + f.laplace / a;
            a = 1 + cos({phase})^2;
            u = sin({phase});
            for t {{ on x in 1..x.len, z in 3..z.len - 2 {{ u[t+1] = u + 0.001 * ({step}); }} }}"
        );
        let (program, grid) = (Program::parse("test", &text)?, Grid::new(shape));
        let run = |options: Options| -> Result<_> {
            let (mut u, mut a) = (TimeFunction::<T>::zeros(shape)?, Function::zeros(shape)?);
            Operator::new(&program, options)?.run(
                &grid,
                0..1,
                Args::new().bind("u", &mut u).bind("a", &mut a),
            )?;
            Ok(u)
        };
        let expected = run(Options::new().backend(Backend::Cranelift))?;
        for width in widths {
            let found =
                run(Options::new().backend(Backend::Cuda).schedule(Schedule { steps: 1, front: 3, width }))?;
            assert!(expected.view() == found.view(), "{text} in shape {width}");
        }
        Ok(())
    }
    let _turn = gpu();
    // No rolling buffer; one whose oldest plane other threads read; and one that is made from another.
    let diagonal = "slope(u).laplace + slope(u)[x-2, z+5]";
    let chained = "sin(slope(u).laplace)[x-1, z+1] + sin(slope(u).laplace)[x+1]";
    for step in ["u.laplace * a", diagonal, chained] {
        check::<f32>("x, y, z", &[5, 33, 133], step, 1..6).unwrap();
        check::<f64>("x, y, z", &[5, 17, 69], step, 1..3).unwrap();
        check::<f32>("x, z", &[8, 523], step, 1..4).unwrap();
    }
}

#[test]
fn an_unstable_run_stops_early() {
    let _turn = gpu();
    // The second reads a scalar in each step, and so never fills a batch.
    for guard in ["", "s = maximum(u); if s == 5 { s = 0; }"] {
        let text =
            format!("grid x, y; u: TimeFunction; s: Scalar; for t {{ {guard} u[t+1] = 1000 * u.laplace; }}");
        let (mut u, s) = (bump(), &mut 0.0);
        let args = Args::new().bind("u", &mut u).bind("s", s);
        let error = operator(&text, Backend::Cuda).run(&grid(), 0..2000, args).map(drop).unwrap_err();
        assert!(error.to_string().contains("NaN") && u.step() < Some(300), "{error}");
    }
}

#[test]
fn a_streamed_field_holds_only_its_ring_on_the_card() -> Result<()> {
    let (gpu, _turn) = gpu();
    let text = "grid x, y; u: TimeFunction(save); boundary u: periodic;
        u[t = 0] = sin(x + y / 3);
        for t { u[t+1] = u + 0.2 * u.laplace; }";
    // On a card, levels of this size are pinned.
    let shape = if gpu.is_emulated() { [12, 20] } else { [1000, 1024] };
    let (grid, free) = (Grid::new(shape), gpu.free_bytes().unwrap());
    let (mut saved, mut streamed) =
        (TimeFunction::saved(shape)?, TimeFunction::streamed(shape, Store::compressed())?);
    streamed.stream_mut().unwrap().set_in_flight(2)?;
    operator(text, Backend::Cranelift).run(&grid, 0..200, Args::new().bind("u", &mut saved))?;
    let heat = operator(text, Backend::Cuda);
    let mut run = heat.start(&grid, 0..200, Args::new().bind("u", &mut streamed))?;
    run.advance(150, Args::new().bind("u", &mut streamed))?;
    // Other processes may use a real card.
    assert!(!gpu.is_emulated() || free - gpu.free_bytes().unwrap() < 20 * 4 * 12 * 20);
    run.finish(Args::new().bind("u", &mut streamed))?;
    for level in 0..=200 {
        assert_eq!(saved.read_level(level)?, streamed.read_level(level)?);
    }
    Ok(())
}

#[test]
fn too_little_memory_gives_the_need_and_the_supply() -> Result<()> {
    let (gpu, _turn) = gpu();
    // The host never touches the pages of these fields, each a sixteenth of what the card has.
    let names: Vec<_> = (0..20).map(|number| format!("f{number}")).collect();
    let steps: String = names.iter().map(|name| format!("{name} += {name}[x-1];")).collect();
    let text = format!(
        "grid x; {}: Function(local); s: Scalar; {steps} s = sum({});",
        names.join(", "),
        names.join(" + ")
    );
    let (free, s) = (gpu.free_bytes().unwrap(), &mut 0.0);
    let outcome = operator(&text, Backend::Cuda).run(&Grid::new([free / 64]), 0..0, Args::new().bind("s", s));
    let error = outcome.map(drop).unwrap_err();
    assert_eq!(error.kind(), &ErrorKind::Memory);
    let gigabytes: Vec<f64> = error.to_string().split(' ').filter_map(|word| word.parse().ok()).collect();
    assert!(matches!(gigabytes[..], [needed, free, total] if free < needed && free <= total), "{error}");
    Ok(())
}

#[test]
fn fluxes_made_of_shared_pressures_agree_with_the_interpreter_under_any_schedule() -> Result<()> {
    let _turn = gpu();
    let text = "grid x, y; r, m: TimeFunction; boundary r, m: periodic;
        let p = exp(r / 4) + (1 + m^2)^0.5; let c = (p / r)^1.5;
        let fx(w, f) = f + f[x+1] - max(c, c[x+1]) * (w[x+1] - w); let gx(w, f) = fx(w, f) - fx(w, f)[x-1];
        let fy(w, f) = f + f[y+1] - max(c, c[y+1]) * (w[y+1] - w); let gy(w, f) = fy(w, f) - fy(w, f)[y-1];
        for t {
            r[t+1] = r - dt * (gx(r, m * tanh(p)) + gy(r, m / r * sin(p)));
            m[t+1] = m - dt * (gx(m, m^2 / r * cos(r) + p) + gy(m, log(p) / r));
        }";
    let momentum = |backend, schedule: Option<Schedule>| {
        let options = schedule.into_iter().fold(Options::new().backend(backend), Options::schedule);
        let mut r = TimeFunction::from_fn(&grid(), |[x, y]| 2.0 + (x + 0.3 * y).sin() / 2.0)?;
        let mut m = TimeFunction::from_fn(&grid(), |[x, y]| (0.7 * x - y).cos())?;
        let args = Args::new().dt(0.01).bind("r", &mut r).bind("m", &mut m);
        crate::operator(text, options)?.run(&grid(), 0..7, args)?;
        Ok::<_, gridlift::Error>(m.view().to_owned())
    };
    let expected = momentum(Backend::Interpreter, None)?;
    for backend in [Backend::Auto, Backend::Cuda] {
        let first = momentum(backend, None)?;
        assert!((&first - &expected).iter().all(|error| error.abs() < 2e-6), "{backend:?}");
        for (steps, front, width) in [(3, 2, 33), (2, 5, 16)] {
            assert_eq!(momentum(backend, Some(Schedule { steps, front, width }))?, first, "{backend:?}");
        }
    }
    Ok(())
}
