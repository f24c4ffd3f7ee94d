//! A cell loop and an edge loop that add to one node field: fused, unfused and in plain Rust.
//!
//! `cargo run --release -p gridlift-benches --bin mesh [NODES_A_SIDE]`

use std::error::Error;
use std::time::Instant;

use fastrand::Rng;
use gridlift::ndarray::{aview1, aview2};
use gridlift::{Args, Function, Grid, Index, Operator, Options, Pass, Program};

const PROGRAM: &str = "
    axis node, cell, link, k, j;
    conn: Index(axes = [cell, k]);
    ends: Index(axes = [link, j]);
    p, res: Function(axes = [node]);
    area: Function(axes = [cell]);
    for t {
        res[node = conn] += area * sum(p[node = conn], k) / 3;
        res[node = ends] += (1 - 2 * j) * (p[node = ends[j = 1]] - p[node = ends[j = 0]]);
    }";

/// Each figure is the fastest of this many steps, which come after one that is not counted.
const STEPS: i64 = 12;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// How far a mesh is from a structured one. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Disorder {
    Regular,
    /// Random diagonals, and edges that point either way.
    Irregular,
    ShuffledEdges,
    ShuffledCells,
}

/// Triangles over a square of nodes.
struct Mesh {
    cells: Vec<[u32; 3]>,
    links: Vec<[u32; 2]>,
    area: Vec<f32>,
    p: Vec<f32>,
}

impl Mesh {
    fn new(side: u32, disorder: Disorder) -> Self {
        let (mut rng, mut cells, mut links) = (Rng::with_seed(1), Vec::new(), Vec::new());
        let is_irregular = disorder >= Disorder::Irregular;
        for a in (0..side * (side - 1)).filter(|a| a % side < side - 1) {
            let (b, c, d) = (a + 1, a + side, a + side + 1);
            let (halves, diagonal) = if is_irregular && rng.bool() {
                ([[a, b, d], [a, d, c]], [a, d])
            } else {
                ([[a, b, c], [b, d, c]], [b, c])
            };
            cells.extend(halves);
            links.extend([[a, b], [a, c], diagonal]);
        }
        if is_irregular {
            links.iter_mut().for_each(|link| rng.shuffle(link));
        }
        if disorder >= Disorder::ShuffledEdges {
            rng.shuffle(&mut links);
        }
        if disorder >= Disorder::ShuffledCells {
            rng.shuffle(&mut cells);
        }
        let [area, p] =
            [cells.len(), (side * side) as usize].map(|len| (0..len).map(|_| rng.f32()).collect());
        Self { cells, links, area, p }
    }

    fn plain_step(&self, res: &mut [f32]) {
        for (cell, area) in self.cells.iter().zip(&self.area) {
            let nodes = cell.map(|node| node as usize);
            let share = area * (self.p[nodes[0]] + self.p[nodes[1]] + self.p[nodes[2]]) / 3.0;
            nodes.into_iter().for_each(|node| res[node] += share);
        }
        for link in &self.links {
            let [from, to] = link.map(|node| node as usize);
            let rise = self.p[to] - self.p[from];
            res[from] += rise;
            res[to] -= rise;
        }
    }

    /// The times of [`time`], once the result has been checked against `expected`.
    fn time_gridlift(&self, options: Options, expected: &[f32]) -> Result<[f64; 2]> {
        let operator = Operator::<f32>::new(&Program::parse("mesh", PROGRAM)?, options)?;
        let (conn, ends) =
            (Index::from_array(&aview2(&self.cells))?, Index::from_array(&aview2(&self.links))?);
        let (area, p) = (Function::from_array(&aview1(&self.area))?, Function::from_array(&aview1(&self.p))?);
        let mut res = Function::zeros([self.p.len()])?;
        let inputs = || Args::new().bind("conn", &conn).bind("ends", &ends).bind("area", &area).bind("p", &p);
        let mut run = operator.start(&Grid::new([]), 0..1 + STEPS, inputs().bind("res", &mut res))?;
        let times = time(|| Ok(run.advance(1, inputs().bind("res", &mut res))?))?;
        let agrees = res.view().iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-3);
        if agrees { Ok(times) } else { Err("the result differs from that of the plain loop".into()) }
    }
}

/// The milliseconds of the first step, and of the fastest.
fn time(mut step: impl FnMut() -> Result<()>) -> Result<[f64; 2]> {
    let mut once = || {
        let clock = Instant::now();
        step().map(|()| 1e3 * clock.elapsed().as_secs_f64())
    };
    Ok([once()?, (0..STEPS).try_fold(f64::INFINITY, |best, _| once().map(|it| best.min(it)))?])
}

fn main() -> Result<()> {
    let side = std::env::args().nth(1).map_or(Ok(1500), |side| side.parse())?;
    if !(2..=20_000).contains(&side) {
        return Err(format!("a side has 2 to 20000 nodes, not {side}").into());
    }
    println!("{} triangles in f32; milliseconds a step\n", 2 * (side - 1) * (side - 1));
    println!(
        "| Mesh | Threads | Plain Rust, 1 thread | Unfused | Fused | Gain | First step, unfused / fused |"
    );
    println!("|---|---|---|---|---|---|---|");
    for disorder in [Disorder::Regular, Disorder::Irregular, Disorder::ShuffledEdges, Disorder::ShuffledCells]
    {
        let mesh = Mesh::new(side, disorder);
        let mut expected = vec![0.0; mesh.p.len()];
        let [_, plain] = time(|| {
            mesh.plain_step(&mut expected);
            Ok(())
        })?;
        for threads in [1, std::thread::available_parallelism()?.get()] {
            let options = Options::new().threads(threads);
            let [first_apart, apart] =
                mesh.time_gridlift(options.clone().disable(Pass::HardFuse), &expected)?;
            let [first, fused] = mesh.time_gridlift(options, &expected)?;
            let gain = apart / fused;
            println!(
                "| {disorder:?} | {threads} | {plain:.1} | {apart:.1} | {fused:.1} | {gain:.2}x | {first_apart:.0} / {first:.0} |"
            );
        }
    }
    Ok(())
}
