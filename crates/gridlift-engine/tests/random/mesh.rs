//! Loops through tables, on seeded meshes that are large enough to be inspected.

use std::ops::ControlFlow;
use std::sync::Arc;

use fastrand::Rng;
use gridlift_engine::{Arguments, Backend, Data, Engine, Geometry, Options, Pass};
use gridlift_kernel::Type;
use gridlift_lang::Program;
use gridlift_lang::ir::{Equations, FieldId, FieldKind};
use gridlift_runtime::Array;

const FIELDS: &str = "
    axis node, cell, link, k, j, c;
    conn: Index(axes = [cell, k]); ends: Index(axes = [link, j]); turn: Index(axes = [node]);
    p, res, other: Function(axes = [node]); area: Function(axes = [cell]); w: Function(axes = [link]);
    force: Function(axes = [node, c]);
    let rise = p[node = ends[j = 1]] - p[node = ends[j = 0]];";

const CELLS_AND_EDGES: &str =
    "res[node = conn] += area * sum(p[node = conn], k) / 3; res[node = ends] += (1 - 2 * j) * rise;";

const PROGRAMS: [&str; 7] = [
    CELLS_AND_EDGES,
    "for t { res[node = ends] -= w * rise * (t + 1) + link / 1000; res[node = conn] += cell % 5 + k;
        other[node = conn[k = 1]] += area; res[node = turn] += p; }",
    "res[node = conn] += area; res[node = ends] += (1 - 2 * j) * res[node = ends[j = 1]];",
    "force[node = conn] += area * (c + 1) * p[node = conn];",
    "for t { on cell in 1000 * t + 5..cell.len - 7 { res[node = conn] += area; } }",
    "on link in 3..link.len - 2 { res[node = turn[node = ends]] += w; } res[node = conn] += p[node = conn];",
    "for t { w = rise; res[node = ends[j = 0]] += w; res[node = ends[j = 1]] -= w; p = res / 8 + node % 3; }",
];

/// Triangles over a square of nodes, and their edges.
struct Mesh {
    nodes: usize,
    cells: Vec<[i32; 3]>,
    links: Vec<[i32; 2]>,
}

impl Mesh {
    /// The seed chooses the diagonals and orientations, what is shuffled, and a few links that are no edges.
    fn new(side: i32, seed: u64) -> Self {
        let (mut rng, mut cells, mut links) = (Rng::with_seed(seed), Vec::new(), Vec::new());
        for a in (0..side * (side - 1)).filter(|a| a % side < side - 1) {
            let (b, c, d) = (a + 1, a + side, a + side + 1);
            let (halves, diagonal) =
                if rng.bool() { ([[a, b, d], [a, d, c]], [a, d]) } else { ([[a, b, c], [b, d, c]], [b, c]) };
            cells.extend(halves);
            links.extend([[a, b], [a, c], diagonal]);
        }
        links.iter_mut().for_each(|link| rng.shuffle(link));
        links.extend([[0, 0], [0, side * side - 1], [side, 3], links[7]]);
        if matches!(seed % 3, 1 | 2) {
            rng.shuffle(&mut links);
        }
        if seed % 3 == 2 {
            rng.shuffle(&mut cells);
        }
        Self { nodes: (side * side) as usize, cells, links }
    }
}

struct Operator {
    equations: Arc<Equations>,
    engine: Engine,
}

impl Operator {
    fn new(text: &str, options: Options) -> Self {
        let program = Program::parse("mesh", &format!("{FIELDS} {text}")).unwrap();
        let equations = Arc::new(program.discretize(&[]).map_err(|it| program.error(it)).unwrap());
        Self { engine: Engine::new(Arc::clone(&equations), Type::F64, options).unwrap(), equations }
    }

    /// The entries of the written fields after two steps from zero, and the run's scratch memory.
    fn run(&self, mesh: &Mesh) -> (Vec<f64>, usize) {
        let lengths = vec![mesh.nodes, mesh.cells.len(), mesh.links.len(), 3, 2, 2];
        let geometry = Geometry { lengths, spacing: Vec::new(), origin: Vec::new() };
        let (fields, mut rng) = (&self.equations.fields, Rng::with_seed(1));
        let array = |(id, field): (usize, &gridlift_lang::ir::Field)| {
            let shape = geometry.shape(&self.equations, FieldId(id)).unwrap();
            let element = if field.kind == FieldKind::Table { Type::I32 } else { Type::F64 };
            let mut array = Array::zeros(element, &shape, &vec![0; shape.len()]).unwrap();
            let table = match &*field.name {
                "conn" => mesh.cells.concat(),
                "ends" => mesh.links.concat(),
                "turn" => (0..mesh.nodes as i32).map(|node| node / 2 * 2).collect(),
                _ => {
                    array
                        .view_mut()
                        .map_inplace(|it: &mut f64| *it = if field.written { 0.0 } else { rng.f64() });
                    return array;
                }
            };
            array.view_mut::<i32>().iter_mut().zip(table).for_each(|(entry, node)| *entry = node);
            array
        };
        let mut arrays: Vec<_> = fields.iter().enumerate().map(array).collect();
        let data = arrays.iter_mut().map(Data::Exclusive).collect();
        let mut arguments = Arguments { data, coordinates: vec![None; fields.len()], dt: 1.0 };
        let mut run = self.engine.start(&geometry).unwrap();
        run.before(&mut arguments, 0).unwrap();
        run.steps(&mut arguments, 0..2, &mut |_| ControlFlow::Continue(())).unwrap();
        let written = arrays.iter().zip(fields).filter(|(_, field)| field.written);
        (written.flat_map(|(array, _)| array.view::<f64>()).copied().collect(), run.report().scratch_bytes)
    }
}

fn on_threads(threads: usize) -> Options {
    Options { threads: Some(threads), ..Options::default() }
}

fn unfused() -> Options {
    Options { disabled: vec![Pass::HardFuse], ..on_threads(3) }
}

#[test]
fn meshes_agree_with_the_interpreter_and_threads_change_no_bit() {
    for (seed, text) in (0..).zip(PROGRAMS) {
        let interpreter = Options { backend: Backend::Interpreter, ..Options::default() };
        let operators =
            [interpreter, on_threads(1), on_threads(4), unfused()].map(|it| Operator::new(text, it));
        for mesh in
            [Mesh::new(5, seed), Mesh::new(94, seed)].iter().skip(usize::from(text.contains("1000 * t")))
        {
            let [expected, one, four, apart] = operators.each_ref().map(|it| it.run(mesh).0);
            assert!(one == four, "{text}");
            for found in [one, apart] {
                let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-12 * (1.0 + b.abs());
                assert!(found.iter().zip(&expected).all(is_close), "{text}");
            }
        }
    }
}

#[test]
fn each_pass_runs_once_also_after_the_tables_change() {
    let text = "res[node = conn] += cell + 1; res[node = ends] += 1000000 * (link + 1);";
    for operator in [on_threads(4), unfused()].map(|options| Operator::new(text, options)) {
        for mesh in (0..3).map(|seed| Mesh::new(150, seed)) {
            let mut expected = vec![0.0; mesh.nodes];
            for (number, cell) in (1..).zip(&mesh.cells) {
                cell.iter().for_each(|&node| expected[node as usize] += f64::from(number));
            }
            for (number, link) in (1..).zip(&mesh.links) {
                link.iter().for_each(|&node| expected[node as usize] += 1e6 * f64::from(number));
            }
            assert!(operator.run(&mesh).0 == expected);
        }
    }
}

#[test]
fn seated_edges_need_no_records_and_small_meshes_no_inspection() {
    let (operator, mesh) = (Operator::new(CELLS_AND_EDGES, on_threads(2)), Mesh::new(150, 1));
    // Three corners and a counter for each cell.
    let of_cells = 16 * mesh.cells.len();
    assert!((of_cells..of_cells + of_cells / 20).contains(&operator.run(&mesh).1));
    assert_eq!(operator.run(&Mesh::new(20, 1)).1, 0);
}
