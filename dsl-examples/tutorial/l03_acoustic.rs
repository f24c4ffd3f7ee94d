//! Lesson 3: sound from a point in 3-D. At a distance `r` it is the wavelet, `r / vp` late, over `4 pi r`.
//!
//! New here: second order in time, a material field, and sources and receivers between the nodes.

use std::f64::consts::PI;

use gridlift::ndarray::{Array2, array};
use gridlift::{Function, Grid, SparseTimeFunction, TimeFunction, stencil};

use crate::{check, largest, ricker};

stencil! {
    struct Acoustic;
    grid x, y, z;
    const space_order = 8;

    u: TimeFunction;
    vp: Function;
    src, rec: SparseTimeFunction(interpolation = sinc(4));

    for t {
        solve u[t+1]: u.dt2 / vp^2 = u.laplace;
        // A point's strength is spread over the volume of a cell.
        inject u[t+1] += src * (vp * dt)^2 / (x.h * y.h * z.h);
        sample rec = u;
    }
}

pub fn run() -> crate::Result {
    // The run ends before the walls' echo reaches the receiver.
    let (speed, dt, steps) = (2000.0, 1e-3, 220);
    let grid = Grid::new([61, 61, 61]).with_spacing(10.0).with_origin(-300.0);
    let wavelet = |time| ricker(15.0, time - 0.08);

    let vp = Function::from_fn(&grid, |[_, _, _]| speed)?;
    let rows = Array2::from_shape_fn((steps, 1), |(step, _)| wavelet(step as f64 * dt) as f32);
    let src = SparseTimeFunction::from_array(&rows)?.placed_at(&array![[3.0, -4.0, 2.0]])?;
    let mut rec = SparseTimeFunction::at(&array![[83.0, 36.0, -78.0]])?;
    let mut u = TimeFunction::zeros(&grid)?;

    let args = AcousticArgs { u: &mut u, vp: &vp, src: &src, rec: &mut rec, dt };
    Acoustic::<f32>::new()?.run(&grid, 0..steps as i64, args)?;

    let distance = 120.0;
    let heard = |step| f64::from(rec.view()[[step, 0]]) * 4.0 * PI * distance;
    let errors = (0..steps).map(|step| heard(step) - wavelet(step as f64 * dt - distance / speed));
    check("error in the trace, over its peak", largest(errors), 2e-2)
}
