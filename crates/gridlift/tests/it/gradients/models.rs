//! Dot-product and Taylor tests of whole models, with respect to all that they start from.

use gridlift::{Derivative, Options, Result};

use super::{Problem, args, dot};

pub const ACOUSTIC: &str = "grid x, z; const space_order = 8;
    u: TimeFunction; vp, damp: Function; src, rec: SparseTimeFunction(interpolation = sinc(4));
    boundary u: z.low = odd;
    let m = 1 / vp^2;
    for t { solve u[t+1]: m * u.dt2 + damp * u.dt = u.laplace; inject u[t+1] += src * dt^2 / m; sample rec = u; }";

fn check(text: &str, size: f64) -> Result<()> {
    let problem = Problem::new(text, Options::new(), &[19, 23], 0..7, (4, size))?;
    let inputs = problem.names(|_| true);
    let (change, weights) = (problem.noise(&inputs, 2)?, problem.noise(&problem.names(|it| it.written), 3)?);
    let (gradient, ..) = problem.gradient(&weights, &inputs, |request| request)?;
    let (backward, forward) = (dot(&gradient, &change), dot(&weights, &problem.tangent(&change, &weights)?));
    assert!((backward - forward).abs() < 1e-11 * forward.abs(), "{backward} backward, {forward} forward");

    let start = problem.moved(&weights, &change, 0.0)?;
    let remainder = |step: f64| {
        problem.moved(&weights, &change, step).map(|value| (value - start - step * backward).abs())
    };
    let remainders = [remainder(4e-6)?, remainder(2e-6)?, remainder(1e-6)?];
    for [long, short] in remainders.array_windows() {
        assert!(((long / short).log2() - 2.0).abs() < 0.1, "the remainders are {remainders:?}");
    }
    Ok(())
}

#[test]
fn acoustic_with_a_free_surface() -> Result<()> {
    check(ACOUSTIC, 1.0)
}

#[test]
fn acoustic_without_one() -> Result<()> {
    check(&ACOUSTIC.replace("boundary u: z.low = odd;", ""), 1.0)
}

#[test]
fn points_that_read_through_other_indices() -> Result<()> {
    let text = "grid x, z; u: TimeFunction; a: Function; src: SparseTimeFunction(interpolation = sinc(2));
        rec: SparseTimeFunction;
        let vp = a[x = 0, z = z / 8];
        for t {
            solve u[t+1]: u.dt2 = vp^2 * u.laplace;
            inject u[t+1] += src * vp^2 * u[x = x.len - 1 - x];
            on z in 2..20 { sample rec = vp * u[t+1, x = x / 2]; }
        }";
    check(text, 1.0)
}

#[test]
fn the_adjoint_of_born_modelling_needs_no_more_coordinates() -> Result<()> {
    let mut problem = Problem::new(ACOUSTIC, Options::new(), &[19, 23], 0..7, (4, 1.0))?;
    let (change, weights) = (problem.noise(&["vp".into()], 2)?, problem.noise(&["rec".into()], 3)?);
    let (expected, ..) = problem.gradient(&weights, &["vp".into()], |request| request)?;

    let born = problem.operator.tangent(["vp"])?;
    problem.start.insert("vp.tangent".into(), change["vp"].clone());
    problem.start.insert("rec.tangent".into(), vec![0.0; weights["rec"].len()]);
    for (of, wrt) in [("rec.tangent", "vp.tangent"), ("rec", "vp")] {
        let gradient = born.gradient(Derivative::of([of]).wrt([wrt]))?;
        let (mut fields, mut seed) =
            (problem.fields(&problem.start, false)?, problem.fields(&weights, true)?);
        seed[0].0 = of.into();
        let tape = gradient.forward(&problem.grid, 0..7, args(&mut fields))?;
        let image = tape.backward(args(&mut fields), args(&mut seed))?.function(wrt)?;
        let errors = image.view().into_iter().zip(&expected["vp"]).map(|(a, b)| (a - b).abs());
        assert!(errors.fold(0.0, f64::max) < 1e-11, "of {of}");
    }
    Ok(())
}

#[test]
fn tti() -> Result<()> {
    let text = "grid x, z; const space_order = 4;
        p, q: TimeFunction; vp, epsilon, delta, theta: Function; src, rec: SparseTimeFunction;
        boundary theta: edge;
        let slope(f) = sin(theta) * f.dx + cos(theta) * f.dz;
        let along(f) = (sin(theta) * slope(f)).dx + (cos(theta) * slope(f)).dz;
        let across(f) = f.laplace - along(f);
        for t {
            solve p[t+1]: p.dt2 / vp^2 = (1 + 2 * epsilon) * across(p) + sqrt(1 + 2 * delta) * along(q);
            solve q[t+1]: q.dt2 / vp^2 = sqrt(1 + 2 * delta) * across(p) + along(q);
            inject p[t+1], q[t+1] += src * dt^2 * vp^2;
            sample rec = p + q;
        }";
    check(text, 1.0)
}

#[test]
fn elastic_with_a_pml() -> Result<()> {
    let text = "grid x, z; const space_order = 4;
        v: VectorTimeFunction; s: TensorTimeFunction; lam, mu, rho: Function; src, rec: SparseTimeFunction;
        boundary lam, mu, rho: edge;
        region left = x in 0..5;
        force: VectorFunction(local, region = left);
        rate: TensorFunction(local, region = left);
        let remember(old, new) = exp(-dt * (1 - x.coord / 6)^2) * (old + new) - new;
        let hooke(strain) = mean(lam) * trace(strain) * identity + 2 * harmonic(mu) * strain;
        for t {
            solve v[t+1]: mean(rho) * v.dt = div(s);
            on left { force = remember(force, s.x.dx); v[t+1] += dt / mean(rho) * force; }
            solve s[t+1]: s.dt = hooke(sym(grad(v[t+1])));
            on left { rate = remember(rate, sym(outer(v[t+1].dx, unit(x)))); s[t+1] += dt * hooke(rate); }
            inject s[t+1] += src * dt * identity;
            sample rec = div(v);
        }";
    check(text, 1.0)
}

#[test]
fn viscoacoustic() -> Result<()> {
    let text = "grid x, z; const space_order = 6;
        p, r: TimeFunction; v: VectorTimeFunction; vp, rho, q: Function; squeeze: Function(local);
        f0: Scalar; src, rec: SparseTimeFunction;
        boundary rho: edge;
        let relaxation = (sqrt(1 + 1 / q^2) - 1 / q) / f0;
        let tau = 0.1 / (f0 * relaxation)^2;
        for t {
            solve v[t+1]: v.dt = -grad(p) / mean(rho);
            squeeze = -rho * vp^2 * div(v[t+1]);
            solve r[t+1]: relaxation * r.dt + (r + r[t+1]) / 2 = -tau * squeeze;
            solve p[t+1]: p.dt = (1 + tau) * squeeze + (r + r[t+1]) / 2;
            inject p[t+1] += src * dt;
            sample rec = p;
        }";
    check(text, 1.0)
}

#[test]
fn shallow_water() -> Result<()> {
    let text = "grid x, y;
        eta: TimeFunction; u: TimeFunction(staggered = [x]); v: TimeFunction(staggered = [y]); depth, drag: Function;
        boundary eta, u, v, depth, drag: x = periodic;
        boundary depth, drag: y = edge;
        let column = mean(depth + eta);
        let friction = mean(drag) * sqrt(mean(u)^2 + mean(v)^2) / column;
        for t {
            eta[t+1] = eta - dt * ((column * u).dx + (column * v).dy);
            u[t+1] = u - dt * (u * u.dx + mean(v) * u.dy + eta[t+1].dx + friction * u - 0.1 * u.laplace);
            v[t+1] = v - dt * (mean(u) * v.dx + v * v.dy + eta[t+1].dy + friction * v - 0.1 * v.laplace);
        }";
    check(text, 0.1)
}

#[test]
fn burgers() -> Result<()> {
    let text = "grid x, y; u, v: TimeFunction; nu: Function;
        let slope_x(f) = select(u > 0, f.dx(side = left, order = 1), f.dx(side = right, order = 1));
        let slope_y(f) = select(v > 0, f.dy(side = left, order = 1), f.dy(side = right, order = 1));
        for t { on interior {
            solve u[t+1]: u.dt + u * slope_x(u) + v * slope_y(u) = 0.2 * nu * u.laplace;
            solve v[t+1]: v.dt + u * slope_x(v) + v * slope_y(v) = 0.2 * nu * v.laplace;
        } }";
    check(text, 1.0)
}

#[test]
fn sweeps_iterations_and_extremes() -> Result<()> {
    let text = "grid x, y; u: TimeFunction; a, p: Function; rest, step: Scalar;
        boundary u: x = even, y = periodic;
        for t {
            step = 0.3 / (1 + maximum(abs(u)));
            for y in 1..y.len { p = 0.5 * a * sin(p[y-1]) + u[x-1, y+2]; }
            repeat 60 { rest = maximum(abs(cos(a * p) / 3 - p)); p = cos(a * p) / 3; } until rest < 1e-3;
            if sum(u) > 0 { u[t+1] = u + step * p * u.dx; } else { u[t+1] = u - step * p * u.dy; }
        }";
    check(text, 1.0)
}
