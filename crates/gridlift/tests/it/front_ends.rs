//! Different spellings of one program.

use gridlift::builder::{Builder, Type};
use gridlift::{Args, Function, Grid, Operator, Options, Program, Result, TimeFunction, stencil};

use crate::{Heat, HeatArgs, bump, grid, largest_difference};

#[test]
fn macro_builder_and_text_give_the_same_bits() -> Result<()> {
    let mut expected = bump();
    Heat::new()?.run(&grid(), 0..20, HeatArgs { u: &mut expected, kappa: 0.7, dt: 0.1 })?;
    assert_ne!(expected.view(), bump().view());

    let b = Builder::new("heat");
    let [_, _] = b.grid(["x", "y"]);
    let (u, kappa) = (b.declare("u", Type::TIME_FUNCTION), b.declare("kappa", Type::SCALAR));
    b.time_loop(|| b.solve(u.next(), u.dt(), kappa * u.laplace()));
    let text = "grid x, y; u: TimeFunction; kappa: Scalar; for t { solve u[t+1]: u.dt = kappa * u.laplace; }";
    for program in [b.build()?, Program::parse("heat", text)?] {
        assert_eq!(program.to_string(), Heat::<f32>::program()?.to_string());
        let mut u = bump();
        let args = Args::new().dt(0.1).bind("u", &mut u).bind("kappa", 0.7);
        Operator::new(&program, Options::new())?.run(&grid(), 0..20, args)?;
        assert_eq!(u.view(), expected.view());
    }
    Ok(())
}

stencil! {
    struct Vectors;
    grid x, y, z;
    const space_order = 4;
    v: VectorTimeFunction;
    s: TensorTimeFunction;
    lam, mu, b: Function;
    boundary mu, b: edge;
    let rate = grad(v[t+1]);
    for t {
        solve v[t+1]: v.dt = mean(b) * div(s);
        solve s[t+1]: s.dt = lam * trace(rate) * identity + mean(mu) * (rate + transpose(rate));
    }
}

stencil! {
    struct Components;
    grid x, y, z;
    const space_order = 4;
    vx: TimeFunction(staggered = [x]);
    vy: TimeFunction(staggered = [y]);
    vz: TimeFunction(staggered = [z]);
    xx, yy, zz: TimeFunction;
    xy: TimeFunction(staggered = [x, y]);
    xz: TimeFunction(staggered = [x, z]);
    yz: TimeFunction(staggered = [y, z]);
    lam, mu, b: Function;
    boundary mu, b: edge;
    let swelling = lam * (vx[t+1].dx + vy[t+1].dy + vz[t+1].dz);
    for t {
        vx[t+1] = vx + dt * mean(b) * (xx.dx + xy.dy + xz.dz);
        vy[t+1] = vy + dt * mean(b) * (xy.dx + yy.dy + yz.dz);
        vz[t+1] = vz + dt * mean(b) * (xz.dx + yz.dy + zz.dz);
        xx[t+1] = xx + dt * (swelling + 2 * mu * vx[t+1].dx);
        yy[t+1] = yy + dt * (swelling + 2 * mu * vy[t+1].dy);
        zz[t+1] = zz + dt * (swelling + 2 * mu * vz[t+1].dz);
        xy[t+1] = xy + dt * mean(mu) * (vx[t+1].dy + vy[t+1].dx);
        xz[t+1] = xz + dt * mean(mu) * (vx[t+1].dz + vz[t+1].dx);
        yz[t+1] = yz + dt * mean(mu) * (vy[t+1].dz + vz[t+1].dy);
    }
}

#[test]
fn elasticity_with_vectors_equals_its_components() -> Result<()> {
    /// A different pattern for each component, so that two cannot be mistaken for one another.
    fn patterns<const N: usize>(grid: &Grid) -> [TimeFunction<f64>; N] {
        let pattern = |i: usize| {
            TimeFunction::from_fn(grid, |[x, y, z]| (0.3 * (i + N) as f64 * x + 0.5 * y - 0.2 * z).sin())
        };
        std::array::from_fn(|i| pattern(i).unwrap())
    }
    let grid = Grid::new([9, 10, 17]).with_spacing([1.0, 1.2, 0.9]);
    let medium = |base: f64| Function::from_fn(&grid, |[x, y, z]| base + 0.2 * (base * x + y * z).cos());
    let (lam, mu, b, dt) = (&medium(2.0)?, &medium(1.0)?, &medium(0.8)?, 0.1);

    let (mut v, mut s) = (patterns(&grid), patterns(&grid));
    Vectors::new()?.run(&grid, 0..12, VectorsArgs { v: &mut v, s: &mut s, lam, mu, b, dt })?;
    let (mut velocities, mut stresses) = (patterns(&grid), patterns(&grid));
    let ([vx, vy, vz], [xx, xy, xz, yy, yz, zz]) = (&mut velocities, &mut stresses);
    Components::new()?.run(
        &grid,
        0..12,
        ComponentsArgs { vx, vy, vz, xx, yy, zz, xy, xz, yz, lam, mu, b, dt },
    )?;

    assert!(largest_difference(v[0].view(), patterns::<3>(&grid)[0].view()) > 0.1);
    for (whole, part) in v.iter().chain(&s).zip(velocities.iter().chain(&stresses)) {
        assert!(largest_difference(whole.view(), part.view()) < 1e-12);
    }
    Ok(())
}
