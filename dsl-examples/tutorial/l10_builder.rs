//! Lesson 10: a chain of species that diffuse while each decays into the next, all at one rate. Their
//! amounts follow a Poisson distribution.
//!
//! New here: the builder, for a program whose shape is known only at run time, and binding by name.

use std::f64::consts::TAU;

use gridlift::builder::{Builder, Rule, Scheme, Type};
use gridlift::{Args, Function, Grid, Operator, Options, Program, TimeFunction};

use crate::{check, largest};

fn decay_chain(species: &[String]) -> crate::Result<Program> {
    let b = Builder::new("decay chain");
    let [x] = b.grid(["x"]);
    let [kappa, rate] = b.declare_all(["kappa", "rate"], Type::SCALAR);
    let fields: Vec<_> = species.iter().map(|name| b.declare(name, Type::TIME_FUNCTION)).collect();
    fields.iter().for_each(|&c| b.boundary(c, Rule::Periodic));

    // Rust's loops and closures run now, and leave statements behind.
    b.time_loop(|| {
        for (i, &c) in fields.iter().enumerate() {
            let gain = if i == 0 { -c } else { fields[i - 1] - c };
            b.solve(c.next(), c.dt(), kappa * Scheme::new().order(4).d2(c, x) + rate * gain);
        }
    });
    Ok(b.build()?)
}

pub fn run() -> crate::Result {
    let (kappa, rate, dt, steps) = (0.5, 2.0, 1e-3, 1000);
    let species: Vec<_> = (0..4).map(|i| format!("c{i}")).collect();
    let program = decay_chain(&species)?;
    program.to_string().lines().for_each(|line| println!("    | {line}"));

    let grid = Grid::new([64]).with_spacing(TAU / 64.0);
    let start = |i| TimeFunction::from_fn(&grid, |[x]| if i == 0 { 1.0 + x.sin() } else { 0.0 });
    let mut fields = (0..species.len()).map(start).collect::<Result<Vec<_>, _>>()?;
    let mut args = Args::new().dt(dt).bind("kappa", kappa).bind("rate", rate);
    for (name, field) in species.iter().zip(&mut fields) {
        args = args.bind(name, field);
    }
    Operator::<f64>::new(&program, Options::new())?.run(&grid, 0..steps, args)?;

    let time = steps as f64 * dt;
    let mut share = f64::exp(-rate * time);
    for (i, (name, field)) in species.iter().zip(&fields).enumerate() {
        let exact = Function::<f64>::from_fn(&grid, |[x]| share * (1.0 + f64::exp(-kappa * time) * x.sin()))?;
        check(&format!("error in {name}"), largest(&field.view() - &exact.view()), 1e-3)?;
        share *= rate * time / (i + 1) as f64;
    }
    Ok(())
}
