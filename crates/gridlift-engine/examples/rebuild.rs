//! Measures the kernel cache: `cargo run --release -p gridlift-engine --example rebuild`.
//!
//! It times building a known operator under new names, from text through its first step, and then
//! watches the process's memory while ten thousand different operators are built and dropped.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use gridlift_engine::{Arguments, Data, Engine, Geometry, Options};
use gridlift_jit::Cache;
use gridlift_kernel::Type;
use gridlift_lang::Program;
use gridlift_lang::ir::{FieldId, Time};
use gridlift_runtime::Array;

const SHAPE: [usize; 3] = [16; 3];

/// The acoustic wave equation at order 8, with `tag` in its names.
fn acoustic(tag: usize) -> String {
    format!(
        "grid x, y, z; const space_order = 8; u{tag}: TimeFunction; vp{tag}, damp{tag}: Function;
        for t {{ solve u{tag}[t+1]: u{tag}.dt2 / vp{tag}^2 + damp{tag} * u{tag}.dt = u{tag}.laplace; }}"
    )
}

/// The same with a term that gives each `number` a kernel of its own.
fn variant(number: usize) -> String {
    let [x, y, z] = [number % 25, number / 25 % 25, number / 625];
    acoustic(0).replace("u0.laplace", &format!("u0.laplace + u0[x+{x}, y+{y}, z+{z}]^2"))
}

/// The milliseconds from `text` to equations, and from those to machine code.
fn build(text: &str) -> Result<[f64; 2], Box<dyn std::error::Error>> {
    let clock = Instant::now();
    let program = Program::parse("acoustic", text)?;
    let equations = Arc::new(program.discretize(&[]).map_err(|diagnostic| program.error(diagnostic))?);
    let engine = Engine::new(Arc::clone(&equations), Type::F32, Options::default())?;
    let front = clock.elapsed().as_secs_f64();

    let geometry = Geometry { lengths: SHAPE.to_vec(), spacing: vec![1.0; 3], origin: vec![0.0; 3] };
    let mut run = engine.start(&geometry)?;
    let mut fields = Vec::new();
    for (id, field) in equations.fields.iter().enumerate() {
        let levels = if let Time::Circular { depth } = field.time { depth + 1 } else { 1 };
        let arrays = (0..levels).map(|_| Array::zeros(Type::F32, &SHAPE, &run.halo(FieldId(id))));
        fields.push(arrays.collect::<Result<Vec<_>, _>>()?);
    }
    let coordinates = vec![None; fields.len()];
    let data = fields.iter_mut().map(|it| if it.len() > 1 { Data::Levels(it) } else { Data::Shared(&it[0]) });
    let mut arguments = Arguments { data: data.collect(), coordinates, dt: 0.1 };
    run.steps(&mut arguments, 0..1, &mut |_| ControlFlow::Continue(()))?;
    Ok([front, run.report().compile_seconds].map(|seconds| seconds * 1e3))
}

/// Linux alone says it here.
fn resident_memory() -> Option<String> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix("VmRSS:")?.trim().to_owned()))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let show = |title, [front, back]: [f64; 2]| {
        println!("{title}: {:.2} ms ({front:.2} to equations, {back:.2} to machine code)", front + back);
    };
    show("first build", build(&acoustic(0))?);
    let mut times = (1..=201).map(|tag| build(&acoustic(tag))).collect::<Result<Vec<_>, _>>()?;
    times.sort_by(|a, b| (a[0] + a[1]).total_cmp(&(b[0] + b[1])));
    show("under new names, the median", times[times.len() / 2]);
    for count in 1..=10_000 {
        build(&variant(count))?;
        if count % 2000 == 0 {
            println!("{count} operators: {} resident", resident_memory().as_deref().unwrap_or("unknown"));
        }
    }
    println!("{:?}", Cache::shared().statistics());
    Ok(())
}
