//! Lesson 5: an explosion in an elastic solid, inside a perfectly matched layer (PML). The grid is small,
//! yet a receiver near its corner must hear what it would in a solid without end.
//!
//! New here: vector and tensor fields, which are staggered, and fields that are stored only on a region.

use std::f64::consts::PI;

use gridlift::ndarray::{Array2, array};
use gridlift::{Grid, Options, SparseTimeFunction, TimeFunction, stencil};

use crate::{check, largest, ricker};

stencil! {
    struct Elastic;
    grid x, z;
    const space_order = 8;
    const width = 12;
    const absorption = 14;

    v: VectorTimeFunction;
    s: TensorTimeFunction;
    lam, mu, rho: Scalar;
    src, rec: SparseTimeFunction;

    // Each side remembers the derivatives across it, in fields that cost only that side's memory.
    region left = x in 0..width;
    region right = x in x.len - width - 1..x.len;
    region top = z in 0..width;
    region bottom = z in z.len - width - 1..z.len;
    force_left: VectorFunction(local, region = left);
    force_right: VectorFunction(local, region = right);
    force_top: VectorFunction(local, region = top);
    force_bottom: VectorFunction(local, region = bottom);
    rate_left: TensorFunction(local, region = left);
    rate_right: TensorFunction(local, region = right);
    rate_top: TensorFunction(local, region = top);
    rate_bottom: TensorFunction(local, region = bottom);

    // A parameter may be an axis. The grid is centred on zero, and `coord` follows the staggering.
    let way_in(a) = max(0, 1 + (abs(a.coord) / a.h - (a.len - 1) / 2) / width);
    let fade(a) = exp(-absorption * sqrt((lam + 2 * mu) / rho) / (width * a.h) * way_in(a)^2 * dt);
    let remember(old, new, a) = fade(a) * (old + new) - new;

    let hooke(strain) = lam * trace(strain) * identity + 2 * mu * strain;
    let rate_x = sym(outer(v[t+1].dx, unit(x)));
    let rate_z = sym(outer(v[t+1].dz, unit(z)));

    for t {
        solve v[t+1]: rho * v.dt = div(s);
        on left { force_left = remember(force_left, s.x.dx, x); v[t+1] += dt / rho * force_left; }
        on right { force_right = remember(force_right, s.x.dx, x); v[t+1] += dt / rho * force_right; }
        on top { force_top = remember(force_top, s.z.dz, z); v[t+1] += dt / rho * force_top; }
        on bottom { force_bottom = remember(force_bottom, s.z.dz, z); v[t+1] += dt / rho * force_bottom; }

        solve s[t+1]: s.dt = hooke(sym(grad(v[t+1])));
        on left { rate_left = remember(rate_left, rate_x, x); s[t+1] += dt * hooke(rate_left); }
        on right { rate_right = remember(rate_right, rate_x, x); s[t+1] += dt * hooke(rate_right); }
        on top { rate_top = remember(rate_top, rate_z, z); s[t+1] += dt * hooke(rate_top); }
        on bottom { rate_bottom = remember(rate_bottom, rate_z, z); s[t+1] += dt * hooke(rate_bottom); }

        inject s[t+1] += src * dt / (x.h * z.h) * identity;
        sample rec = trace(s);
    }
}

/// The largest error in the receiver's trace, over the trace's peak.
fn error(options: Options) -> crate::Result<f64> {
    let (lam, mu, rho) = (4e9, 2e9, 2000.0);
    let (frequency, delay, dt, steps) = (10.0, 0.12, 1e-3, 800);
    let grid = Grid::new([81, 81]).with_spacing(10.0).with_origin(-400.0);

    // The wavelet's integral, taken midway between two levels of the stress.
    let rows = Array2::from_shape_fn((steps, 1), |(step, _)| {
        let time = (step as f64 + 0.5) * dt - delay;
        time * (-(PI * frequency * time).powi(2)).exp()
    });
    let src = SparseTimeFunction::from_array(&rows)?.placed_at(&array![[0.0, 0.0]])?;
    let mut rec = SparseTimeFunction::at(&array![[240.0, 180.0]])?;

    // A vector or a tensor is passed as an array of its components.
    let zeros = || TimeFunction::zeros(&grid);
    let (v, s) = (&mut [zeros()?, zeros()?], &mut [zeros()?, zeros()?, zeros()?]);
    let args = ElasticArgs { v, s, lam, mu, rho, src: &src, rec: &mut rec, dt };
    Elastic::<f64>::with_options(options)?.run(&grid, 0..steps as i64, args)?;

    // The wavelet convolved with the 2-D Green's function, whose singularity the cosh takes away.
    let (distance, vp) = (300.0, f64::sqrt((lam + 2.0 * mu) / rho));
    let exact = |step: usize| {
        let heard = |angle: f64| ricker(frequency, step as f64 * dt - delay - distance / vp * angle.cosh());
        let integral: f64 = (0..300).map(|i| 0.01 * heard(0.01 * (f64::from(i) + 0.5))).sum();
        (lam + mu) / (PI * rho * vp.powi(4)) * integral
    };
    Ok(largest((0..steps).map(|step| rec.view()[[step, 0]] - exact(step))) / largest((0..steps).map(exact)))
}

pub fn run() -> crate::Result {
    let (with, without) = (error(Options::new())?, error(Options::new().constant("absorption", 0))?);
    check("error in the trace, over its peak", with, 1e-2)?;
    check("that error, over the one without a PML", with / without, 2e-2)
}
