//! The calls, their refusals, and the shape of the derived programs.

use gridlift::builder::{Builder, Type};
use gridlift::{Args, Derivative, Function, Grid, Index, Operator, Options, Program, Result, Stage};

use super::models::ACOUSTIC;
use crate::{Heat, HeatArgs, bump, grid};

fn operator(text: &str) -> Result<Operator<f64>> {
    Operator::new(&Program::parse("test", text)?, Options::new())
}

#[test]
fn a_macro_s_operator_takes_an_adjoint_for_its_newest_level() -> Result<()> {
    let (heat, ones) = (Heat::<f32>::new()?, Function::from_fn(&grid(), |[_, _]| 1.0)?);
    let (gradient, mut u) = (heat.gradient(Derivative::of(["u"]).wrt(["kappa"]))?, bump());
    let mut args = HeatArgs { dt: 0.1, u: &mut u, kappa: 1.0 };
    let tape = gradient.forward(&grid(), 0..50, &mut args)?;
    let slope = tape.backward(args, Args::new().bind("u", &ones))?.scalar("kappa")?;
    let left = |kappa| {
        let mut u = bump();
        heat.run(&grid(), 0..50, HeatArgs { dt: 0.1, u: &mut u, kappa }).map(|_| f64::from(u.view().sum()))
    };
    assert!((slope / ((left(1.05)? - left(0.95)?) / 0.1) - 1.0).abs() < 1e-2, "{slope}");
    Ok(())
}

#[test]
fn the_acoustic_adjoint_is_one_sweep_and_its_tape_shares_the_forward_one() -> Result<()> {
    let gradient = operator(&ACOUSTIC.replace("boundary u: z.low = odd;", ""))?
        .gradient(Derivative::of(["rec"]).wrt(["vp"]))?;
    let text = gradient.explain(&Grid::new([100, 200]), &[], Some(Stage::Fused))?;
    let sweeps = text.lines().filter(|line| line.contains("x in 0..100") && !line.contains("point")).count();
    assert_eq!(sweeps, 2, "{text}");
    let source = gradient.explain(&Grid::new([100, 200]), &[], None)?;
    assert!(
        source.contains("for t.rev() {") && source.contains("inject u.adjoint") && !source.contains("tape.1"),
        "{source}"
    );
    Ok(())
}

#[test]
fn an_ignored_nan_and_a_root_of_zero_do_no_harm() -> Result<()> {
    let text = "grid x; a: Function; root: Function(local); total: Scalar;
        root = sqrt(a); total = sum(select(a > 0, root + log(a), 0) + sqrt(a^2));";
    let (grid, gradient) = (Grid::new([3]), operator(text)?.gradient(Derivative::of(["total"]).wrt(["a"]))?);
    let a = Function::from_fn(&grid, |[x]| x - 1.0)?;
    let slopes = gradient.run(&grid, 0..0, Args::new().bind("a", &a))?.function("a")?;
    assert_eq!(slopes.view().iter().copied().collect::<Vec<_>>(), [-1.0, 0.0, 2.5]);
    Ok(())
}

#[test]
fn a_divisor_is_not_read_outside_the_grid_through_a_table() -> Result<()> {
    let text = "grid x; axis k; u: TimeFunction; m: Function; site: Index(axes = [k]); a, total: Scalar;
        boundary m, u: edge;
        u = a;
        for t { u[t+1] = u[x+1] / m[x-1]; total += sum(u[t+1, x = site]); }";
    let (grid, gradient) = (Grid::new([4]), operator(text)?.gradient(Derivative::of(["total"]).wrt(["a"]))?);
    let (m, site) = (Function::from_fn(&grid, |[_]| 2.0)?, Index::from_array(&gridlift::ndarray::array![0])?);
    let args = Args::new().bind("a", 1.0).bind("m", &m).bind("site", &site);
    assert_eq!(gradient.run(&grid, 0..2, args)?.scalar("a")?, 0.75);
    Ok(())
}

#[test]
fn refusals_name_the_statement_or_the_field() -> Result<()> {
    let program = operator(
        "grid x; f, g: Function; m: Index; n, k, a, total: Scalar;
        g = f[x = n] + m;
        k = floor(a);
        repeat k { g = sin(g); }
        total = sum(g);",
    )?;
    for (of, wrt, words) in [
        ("total", "n", ["cannot be differentiated: `n` is an index", "g = f[x = n] + m;"]),
        ("total", "f", ["their number is not known before the run", "repeat k"]),
        ("total", "m", ["`m` is an Index", "no derivative"]),
        ("a", "f", ["`a` is never assigned", "no result"]),
        ("totl", "f", ["no field `totl`", "did you mean `total`?"]),
    ] {
        let message = program.gradient(Derivative::of([of]).wrt([wrt])).err().expect("refused").to_string();
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
    Ok(())
}

#[test]
fn a_source_s_gradient_is_a_sample_and_needs_no_tape() -> Result<()> {
    let shot = operator(&ACOUSTIC.replace("boundary u: z.low = odd;", ""))?;
    let source = shot.gradient(Derivative::of(["rec"]).wrt(["src"]))?.explain(&Grid::default(), &[], None)?;
    assert!(source.contains("sample src.adjoint = ") && !source.contains("tape.0"), "{source}");
    Ok(())
}

#[test]
fn threads_share_the_gradient_of_a_built_program_and_its_memory() -> Result<()> {
    let b = Builder::new("growth");
    b.grid(["x"]);
    let [rate, total] = b.declare_all(["rate", "total"], Type::SCALAR);
    let u = b.declare("u", Type::TIME_FUNCTION);
    b.time_loop(|| b.assign(u.next(), rate * u + 1.0));
    b.assign(total, u.sum());
    let request = Derivative::of(["total"]).wrt(["rate"]).memory(100);
    let gradient = Operator::<f64>::new(&b.build()?, Options::new())?.gradient(request)?;
    // After four steps, each of the five entries is `1 + rate + rate^2 + rate^3`.
    let check = |rate: f64| {
        let mut result = gradient.run(&Grid::new([5]), 0..4, Args::new().bind("rate", rate)).unwrap();
        assert_eq!(result.scalar("rate").unwrap(), 5.0 * (1.0 + 2.0 * rate + 3.0 * rate * rate));
    };
    std::thread::scope(|scope| {
        for first in [1.0, 4.0, 7.0] {
            scope.spawn(move || (0..3).for_each(|more| check(first + f64::from(more))));
        }
    });
    Ok(())
}

#[test]
fn the_backward_run_refuses_adjoints_and_fields_that_do_not_fit() -> Result<()> {
    let gradient =
        operator("grid x; a, f: Function; f = a^2;")?.gradient(Derivative::of(["f"]).wrt(["a"]))?;
    let [a, short] = [5, 4].map(|length| Function::zeros([length]).unwrap());
    for (again, adjoints, words) in [
        (&a, Args::new(), "was given no adjoint"),
        (&a, Args::new().bind("f", &short), "needs an adjoint of shape [5], but was given [4]"),
        (&a, Args::new().bind("f", 1.0), "is a Function, but its adjoint is a Scalar"),
        (&a, Args::new().bind("a", &a), "takes no adjoint"),
        (&short, Args::new().bind("f", &a), "needs data of shape [5]"),
    ] {
        let tape = gradient.forward(&Grid::default(), 0..0, Args::new().bind("a", &a))?;
        let message = tape.backward(Args::new().bind("a", again), adjoints).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    Ok(())
}
