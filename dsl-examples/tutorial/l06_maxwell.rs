//! Lesson 6: a plane wave of light crosses a periodic box at a slant, on Yee's grid.
//!
//! New here: vectors on edges and on faces, `curl`, and vector literals.

use gridlift::{Grid, TimeFunction, stencil};

use crate::check;

stencil! {
    struct Maxwell;
    grid x, y, z;
    const space_order = 4;

    e: VectorTimeFunction(staggered = edges);
    h: VectorTimeFunction(staggered = faces);
    error, drift: Scalar;
    charge: Function(local);
    boundary e, h: periodic;

    // Each component is evaluated at its own position. The speed of light is 1.
    let heading = [1, 2, 2] / 3;
    let polarisation = [2, 1, -2] / 3;
    let wave(time) = cos(6 * pi * (dot(heading, [x.coord, y.coord, z.coord]) - time));

    e = polarisation * wave(t * dt);
    h = cross(heading, polarisation) * wave((t - 0.5) * dt);
    charge = div(e);

    for t {
        solve h[t+1]: h.dt = -curl(e);
        solve e[t+1]: e.dt = curl(h[t+1]);
    }

    error = norm(maximum(abs(e - polarisation * wave(t * dt))));
    // On this grid the divergence of a curl is zero, so only rounding can make charge.
    drift = maximum(abs(div(e) - charge));
}

pub fn run() -> crate::Result {
    let grid = Grid::new([32, 32, 32]).with_spacing(1.0 / 32.0);
    let zeros = || TimeFunction::zeros(&grid);
    let (e, h) = (&mut [zeros()?, zeros()?, zeros()?], &mut [zeros()?, zeros()?, zeros()?]);
    let (mut error, mut drift) = (0.0, 0.0);

    let args = MaxwellArgs { e, h, error: &mut error, drift: &mut drift, dt: 2e-3 };
    Maxwell::<f64>::new()?.run(&grid, 0..200, args)?;

    check("error in the electric field", error, 1e-3)?;
    check("change in charge", drift, 1e-11)
}
