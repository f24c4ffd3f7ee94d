//! Grids that are shared among ranks, which here are threads.

use std::ops::ControlFlow;

use gridlift::ndarray::{Array2, ArrayD, ArrayViewD, Slice, array};
use gridlift::{
    Args, Communicator, Derivative, ErrorKind, Function, Grid, Operator, Options, Program, Result,
    SparseTimeFunction, TimeFunction,
};

fn operator(text: &str) -> Operator<f64> {
    Operator::new(&Program::parse("test", text).unwrap(), Options::new().threads(1)).unwrap()
}

/// What `work` gives on each rank of `grid` in these `blocks`.
fn on_ranks<R: Send>(grid: &Grid, blocks: &[usize], work: impl Fn(Grid) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let grids = Communicator::threads(blocks.iter().product())
            .into_iter()
            .map(|it| grid.clone().with_blocks(&it, blocks));
        let threads: Vec<_> = grids.map(|grid| scope.spawn(|| work(grid.unwrap()))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn block_of<'a>(whole: &'a ArrayD<f64>, grid: &Grid) -> ArrayViewD<'a, f64> {
    whole.slice_each_axis(|along| Slice::from(grid.block()[along.axis.index()].clone()))
}

#[test]
fn gradients_through_every_boundary_rule_have_the_bits_of_one_rank() {
    let grid = Grid::new([110, 23]);
    for rule in ["zero", "edge", "periodic", "even", "odd"] {
        let wave = operator(&format!(
            "grid x, y; const space_order = 4; u: TimeFunction; v: TimeFunction(staggered = [x]); a: Function;
            src, rec: SparseTimeFunction(interpolation = sinc(2)); misfit: Scalar; boundary u, v, a: {rule};
            u = cos(x * y);
            for t {{
                v[t+1] = v + mean(a) * u.dx;
                u[t+1] = u + a * (v[t+1].dx + u.dy2);
                u[t+1, x = 0] = u[t+1, x = x.len - 2];
                inject u[t+1] += a * src;
                sample rec = a * u;
                misfit += sum(rec^2);
            }}"
        ));
        let gradient = wave.gradient(Derivative::of(["misfit"]).wrt(["a", "src"])).unwrap();
        let run = |grid: &Grid| -> Result<_> {
            let places = array![[0.3, 10.5], [35.5, 11.0], [54.9, 0.2], [108.6, 21.7]];
            let src = SparseTimeFunction::from_array(&Array2::ones((6, 4)))?.placed_at(&places)?;
            let (a, mut rec) = (
                Function::from_fn(grid, |[x, y]| 0.1 + 0.01 * (x + 2.0 * y).sin())?,
                SparseTimeFunction::at(&places)?,
            );
            let mut result = gradient.run(
                grid,
                0..6,
                Args::new().bind("a", &a).bind("src", &src).bind("rec", &mut rec),
            )?;
            Ok((
                result.function("a")?.view().to_owned(),
                result.sparse("src")?.view().to_owned(),
                result.value("misfit")?,
            ))
        };
        let (slopes, wavelets, misfit) = run(&grid).unwrap();
        for blocks in [[3, 1], [2, 2]] {
            on_ranks(&grid, &blocks, |grid| {
                let own = run(&grid).unwrap();
                assert!(own.0 == block_of(&slopes, &grid) && own.2 == misfit, "{rule} in {blocks:?}");
                // That of a point on a border is a sum over ranks.
                assert!((own.1 - &wavelets).iter().all(|error| error.abs() < 1e-15), "{rule} in {blocks:?}");
            });
        }
    }
}

#[test]
fn entries_on_the_borders_of_any_axis_count_once() {
    let text = "grid x, y, z; u: TimeFunction; src: SparseTimeFunction; total: Scalar;
        for t { u[t+1] = u; inject u[t+1] += src; } total = sum(u);";
    let gradient = operator(text).gradient(Derivative::of(["total"]).wrt(["src"])).unwrap();
    on_ranks(&Grid::new([4, 4, 4]), &[2, 2, 2], |grid| {
        let src = SparseTimeFunction::from_array(&array![[3.0]])
            .unwrap()
            .placed_at(&array![[1.5, 1.25, 1.75]])
            .unwrap();
        let mut result = gradient.run(&grid, 0..1, Args::new().bind("src", &src)).unwrap();
        assert_eq!(
            (result.value("total").unwrap(), result.sparse("src").unwrap().view()[[0, 0]]),
            (3.0, 1.0)
        );
    });
}

#[test]
fn a_rank_may_hold_nothing_of_a_field_that_is_summed() {
    let sum = operator(
        "grid x, y; region layer = x in 1..6; region corner = layer, y in 2..y.len; c, total: Scalar;
        u: TimeFunction; f: TimeFunction(region = layer); g: Function(region = corner);
        f = 1; g += sum(f * tanh(c)); for t { u[t+1] *= cos(c); f[t+1] = u[t-1, x-1]; } total = sum(g);",
    );
    on_ranks(&Grid::new([16, 4]), &[3, 1], |grid| {
        let mut total = 0.0;
        let result = &mut total;
        sum.run(&grid, 0..2, Args::new().bind("c", 100.0).bind("total", result)).unwrap();
        assert_eq!(total, 100.0);
    });
}

#[test]
fn one_rank_can_cancel_a_run_or_change_a_field_and_all_go_on() {
    let heat =
        operator("grid x; u: TimeFunction; a: Function; for t { u[t+1] = u + exp(sin(a)^2) / 9 * u.dx2; }");
    let run = |grid: &Grid, stop: &mut Option<u64>| -> Result<_> {
        let (mut u, mut a) = (TimeFunction::from_fn(grid, |[x]| x.sin())?, Function::from_fn(grid, |[x]| x)?);
        let mut run = heat.start(grid, 0..200, Args::new().bind("u", &mut u).bind("a", &mut a))?;
        let is_last = grid.block()[0].end == grid.shape()[0];
        let wish = if stop.is_none() && is_last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let stretch =
            run.advance_with(stop.unwrap_or(200), Args::new().bind("u", &mut u).bind("a", &mut a), |_| wish);
        assert!(stop.is_some() || *stretch.unwrap_err().kind() == ErrorKind::Cancelled { step: run.step() });
        *stop = Some(run.step() as u64);
        if is_last {
            *a.view_mut().last_mut().unwrap() = 0.0;
        }
        run.finish(Args::new().bind("u", &mut u).bind("a", &mut a))?;
        Ok(u.view().to_owned())
    };
    let grid = Grid::new([300]);
    on_ranks(&grid, &[3], |block| {
        let mut stop = None;
        let own = run(&block, &mut stop).unwrap();
        assert!(stop < Some(200) && own == block_of(&run(&grid, &mut stop).unwrap(), &block));
    });
}

#[test]
fn ranks_that_disagree_or_leave_end_the_others() {
    let (scale, grid) = (operator("grid x; f: Function; c: Scalar; f = c * f[x-1];"), Grid::new([9]));
    let messages = on_ranks(&grid, &[3], |grid| {
        scale.run(&grid, 0..0, Args::new().bind("c", grid.block()[0].start as f64)).unwrap_err().to_string()
    });
    assert!(messages.iter().all(|message| message.contains("the ranks differ in")), "{messages:?}");
    let messages = on_ranks(&grid, &[3], |grid| {
        let args = if grid.block()[0].start == 3 { Args::new() } else { Args::new().bind("c", 1.0) };
        scale.run(&grid, 0..0, args).unwrap_err().to_string()
    });
    assert!(messages[1].contains("`c` is read") && messages[2].contains("rank 1 has ended"), "{messages:?}");
}

/// The lines of `explain` about a program on these ranks, without their sizes.
fn exchanges(text: &str, shape: [usize; 2], ranks: &[usize]) -> Result<Vec<String>> {
    let lines = operator(&format!("grid x, y; u: TimeFunction; {text}")).explain_exchanges(
        &Grid::new(shape),
        &[],
        ranks,
    )?;
    let shorten = |line: &str| match line.strip_prefix("exchange: ").and_then(|line| line.split_once(", ")) {
        Some((when, what)) => format!("{when}: {}", what.split_once(" from ").map_or(what, |it| it.1)),
        None => line.into(),
    };
    Ok(lines.lines().map(shorten).collect())
}

#[test]
fn only_what_is_read_is_exchanged() {
    let lines = |text| exchanges(text, [30, 30], &[3, 3]).unwrap()[1..].join("\n");
    assert_eq!(lines("for t { u[t+1] = u[x-2] + u[t-1]; }"), "every step: 1 rank: `u` at x-2");
    assert_eq!(lines("for t { u[t+1] = u.laplace; }"), "every step: 4 ranks: `u` at x±1 and y±1");
    assert_eq!(lines("for t { u[t+1] = u.dx.dy; }"), "every step: 8 ranks: `u` at x±1 by y±1");
    assert_eq!(
        lines(
            "a, b: Function; boundary a: edge; s: Scalar; for t { u[t+1] = a[y+1] * b * u; s = maximum(u); }"
        ),
        "once: 1 rank: `a` at y+1\nevery step: 3 ranks combine `partial#0`\nevery step: 3 ranks combine `partial#1`"
    );
}

#[test]
fn a_large_block_exchanges_once_for_several_steps() {
    let wave = "const space_order = 4; a: Function; for t { u[t+1] = 2 * u - u[t-1] + a * u.laplace; }";
    assert_eq!(
        exchanges(wave, [300, 200], &[3]).unwrap(),
        [
            "ranks: 3 × 1 blocks of up to 100 × 200",
            "once: 2 ranks: `a` at x±8",
            "every 5 steps: 2 ranks: `u[t-1]` at x±8; `u` at x±10"
        ]
    );
}

#[test]
fn the_grid_is_cut_only_along_axes_that_allow_it() {
    let sweep = "for t { for x in 1..x.len { u[t+1] = u[t+1, x-1] + u; } }";
    assert_eq!(exchanges(sweep, [300, 20], &[4]).unwrap(), ["ranks: 1 × 4 blocks of up to 300 × 5"]);
    for (text, ranks, words) in [
        (sweep, &[2, 2][..], "along `x`, a sweep runs in order"),
        (sweep, &[61], "`y` has length 60, so it can be cut into at most 60"),
        ("for t { u[t+1] = u[x = y, y = x]; }", &[2], "`u[x = y, y = x]` is neither near the point"),
        (
            "boundary u: even; for t { u[t+1] = u[x+20]; }",
            &[3, 1],
            "`x` has length 60, and each rank needs 22 of that, so it can be cut into at most 2",
        ),
        (sweep, &[1, 2, 1], "cannot be cut into [1, 2, 1] blocks"),
    ] {
        let message = exchanges(text, [60, 60], ranks).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}
