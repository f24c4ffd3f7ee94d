//! Lesson 7: a dam breaks. A bore runs downstream and a rarefaction upstream, as in Stoker's solution.
//!
//! New here: finite volumes written with shifts, and a time step that the program chooses as it goes.

use gridlift::{Function, Grid, TimeFunction, stencil};

use crate::check;

stencil! {
    struct ShallowWater;
    grid x;
    depth, flow: TimeFunction;
    g, time: Scalar;
    step: Scalar;
    boundary depth, flow: edge;

    let speed = abs(flow / depth) + sqrt(g * depth);
    // Rusanov's flux between this cell and the next. A bracket shifts a whole expression.
    let face(amount, flux) = (flux + flux[x+1] - max(speed, speed[x+1]) * (amount[x+1] - amount)) / 2;
    let advance(amount, flux) = amount - step / x.h * (face(amount, flux) - face(amount, flux)[x-1]);

    for t {
        step = 0.9 * x.h / maximum(speed);
        depth[t+1] = advance(depth, flow);
        flow[t+1] = advance(flow, flow^2 / depth + g * depth^2 / 2);
        time += step;
    }
}

const G: f64 = 9.81;
const UPSTREAM: f64 = 2.0;
const DOWNSTREAM: f64 = 1.0;

pub fn run() -> crate::Result {
    let grid = Grid::new([2000]).with_spacing(0.05).with_origin(-49.975);
    let mut depth = TimeFunction::from_fn(&grid, |[x]| if x < 0.0 { UPSTREAM } else { DOWNSTREAM })?;
    let mut flow = TimeFunction::zeros(&grid)?;
    let (mut time, mut step) = (0.0, 0.0);
    let water: f64 = depth.view().sum();

    let args =
        ShallowWaterArgs { depth: &mut depth, flow: &mut flow, g: G, time: &mut time, step: &mut step };
    ShallowWater::<f64>::new()?.run(&grid, 0..800, args)?;

    let profile = stoker();
    let exact = Function::<f64>::from_fn(&grid, |[x]| profile(x / time))?;
    check("misplaced share of the water", (&depth.view() - &exact.view()).abs().sum() / water, 2e-3)?;
    check("lost share of the water", (depth.view().sum() / water - 1.0).abs(), 1e-12)
}

/// The exact depth, as a function of position over time.
fn stoker() -> impl Fn(f64) -> f64 {
    // Between the two waves lies the depth at which they agree on the water's velocity.
    let after_fan = |depth: f64| 2.0 * ((G * UPSTREAM).sqrt() - (G * depth).sqrt());
    let after_bore = |depth: f64| (depth - DOWNSTREAM) * (G / 2.0 * (1.0 / depth + 1.0 / DOWNSTREAM)).sqrt();
    let (middle, _) = (0..60).fold((DOWNSTREAM, UPSTREAM), |(low, high), _| {
        let guess = f64::midpoint(low, high);
        if after_fan(guess) > after_bore(guess) { (guess, high) } else { (low, guess) }
    });
    let bore = middle * after_fan(middle) / (middle - DOWNSTREAM);
    move |ray| {
        let fan = (2.0 * (G * UPSTREAM).sqrt() - ray).powi(2) / (9.0 * G);
        if ray > bore { DOWNSTREAM } else { fan.clamp(middle, UPSTREAM) }
    }
}
