//! The programs that are timed, and made-up data for any program.

use gridlift::ir::FieldKind;
use gridlift::ndarray::Array2;
use gridlift::{Args, Extent, Field, Grid, Operator, Options, Program, Report, Result};

/// A program at one size.
pub struct Workload {
    pub name: &'static str,
    /// What comes before `text`.
    pub preamble: &'static str,
    pub text: &'static str,
    pub order: u32,
    pub shape: &'static [usize],
    pub steps: i64,
}

const PLANE: &str = "grid x, y;";
const SPACE: &str = "grid x, y, z;";
const ACOUSTIC: &str = include_str!("../programs/acoustic.stencil");
const DIFFUSION: &str = include_str!("../programs/diffusion.stencil");
const DENSITY: &str = include_str!("../programs/density.stencil");
const REACTION: &str = include_str!("../programs/reaction.stencil");
const CHAIN: &str = include_str!("../programs/chain.stencil");

#[rustfmt::skip]
pub const WORKLOADS: [Workload; 8] = [
    Workload { name: "acoustic-3d", preamble: SPACE, text: ACOUSTIC, order: 8, shape: &[401, 383, 417], steps: 64 },
    Workload { name: "acoustic-2d", preamble: PLANE, text: ACOUSTIC, order: 8, shape: &[1201, 601], steps: 6000 },
    Workload { name: "diffusion-3d", preamble: SPACE, text: DIFFUSION, order: 2, shape: &[401, 383, 417], steps: 96 },
    Workload { name: "diffusion-small", preamble: PLANE, text: DIFFUSION, order: 2, shape: &[150, 150], steps: 300_000 },
    Workload { name: "density-3d", preamble: "", text: DENSITY, order: 4, shape: &[301, 283, 317], steps: 64 },
    Workload { name: "reaction-2d", preamble: "", text: REACTION, order: 2, shape: &[1500, 1500], steps: 1500 },
    Workload { name: "chain-3d", preamble: "", text: CHAIN, order: 2, shape: &[320, 320, 320], steps: 48 },
    Workload { name: "one-step", preamble: PLANE, text: DIFFUSION, order: 2, shape: &[8, 8], steps: 1 },
];

const RECEIVERS: usize = 500;

/// A workload's operator and fields.
pub struct Prepared<'w> {
    workload: &'w Workload,
    operator: Operator,
    grid: Grid,
    fields: Vec<(String, Field)>,
}

impl Workload {
    pub fn prepare(&self, options: Options) -> Result<Prepared<'_>> {
        let program = Program::parse(self.name, &format!("{}\n{}", self.preamble, self.text))?;
        let operator =
            Operator::new(&program, options.constant("space_order", self.order).allow_nonfinite())?;
        let grid = Grid::new(self.shape);
        let declared = || operator.equations().fields.iter().filter(|field| !field.local);
        let coordinates = |name: &str| {
            let count = if name == "source" { 1 } else { RECEIVERS };
            let place = |(point, axis): (usize, usize)| {
                if axis == 0 { (point as f64 + 0.5) / count as f64 } else { 0.3 }
            };
            Array2::from_shape_fn((count, self.shape.len()), |at| place(at) * (self.shape[at.1] - 1) as f64)
        };
        let sparse = declared().filter(|field| matches!(field.kind, FieldKind::Sparse(_)));
        let placed: Vec<_> = sparse.map(|field| (field.name.as_str(), coordinates(&field.name))).collect();
        let extents: Vec<_> =
            placed.iter().map(|(name, points)| (*name, Extent::Coordinates(points.shape()))).collect();
        let sizes = operator.sizes(&grid, &extents)?;

        let mut fields = Vec::new();
        for name in declared().map(|field| &field.name) {
            let mut field = sizes.zeros(name, Some(self.steps as usize))?;
            field.fill(0.5)?;
            if let Field::Sparse(points) = field {
                field = Field::Sparse(points.placed_at(&coordinates(name))?);
            }
            fields.push((name.clone(), field));
        }
        Ok(Prepared { workload: self, operator, grid, fields })
    }

    pub fn gigapoints(&self) -> f64 {
        self.shape.iter().product::<usize>() as f64 * self.steps as f64 / 1e9
    }
}

impl Prepared<'_> {
    pub fn run(&mut self) -> Result<Report> {
        let mut args = Args::new().dt(0.01);
        for (name, field) in &mut self.fields {
            if let Field::TimeFunction(function) = field {
                function.restart_at(0);
            }
            args = args.bind(name, field);
        }
        Ok(self.operator.run(&self.grid, 0..self.workload.steps, args)?.report)
    }
}
