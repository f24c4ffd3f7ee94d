//! Lesson 2: a steady wind carries a blob around a periodic box.
//!
//! New here: boundary rules, `let` rules, scratch fields, reductions, and overriding a `const`.

use gridlift::{Grid, Options, TimeFunction, stencil};

stencil! {
    struct Advection;
    grid x, y;
    u: TimeFunction;
    // The caller never sees a local field.
    first, second: Function(local);
    wind_x, wind_y, error: Scalar;
    boundary u, first, second: periodic;

    // A rule stands for its text at each use.
    let euler(f) = f - dt * (wind_x * f.dx + wind_y * f.dy);
    let wave(position) = sin(2 * pi * position);
    let exact = exp(wave(x.coord - wind_x * t * dt) + wave(y.coord - wind_y * t * dt));

    // Statements around the loop run once, with `t` at its start and its end.
    u = exact;
    for t {
        // Third-order Runge-Kutta.
        first = euler(u);
        second = (3 * u + euler(first)) / 4;
        u[t+1] = (u + 2 * euler(second)) / 3;
    }
    error = maximum(abs(u - exact));
}

fn error(nodes: usize, order: u32) -> crate::Result<f64> {
    // Node `nodes` would be node 0 again, so it is left out.
    let grid = Grid::new([nodes, nodes]).with_spacing(1.0 / nodes as f64);
    let (mut u, mut error) = (TimeFunction::zeros(&grid)?, 0.0);
    let args = AdvectionArgs { u: &mut u, wind_x: 1.0, wind_y: -0.5, error: &mut error, dt: 1e-3 };
    Advection::<f64>::with_options(Options::new().constant("space_order", order))?.run(
        &grid,
        0..300,
        args,
    )?;
    Ok(error)
}

pub fn run() -> crate::Result {
    for order in [2, 4] {
        // Halving the spacing should divide the error by 2 to the power of the order.
        let measured = (error(32, order)? / error(64, order)?).log2();
        let what = format!("convergence rate's distance from {order}");
        crate::check(&what, (measured - f64::from(order)).abs(), 0.1)?;
    }
    crate::check("error at order 8", error(64, 8)?, 1e-5)
}
