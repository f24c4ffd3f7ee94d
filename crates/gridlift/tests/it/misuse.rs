//! Safe calls in orders that nobody should make. The arrays have guards, so a stray access would show.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use gridlift::ndarray::{Array1, Array2, Array3};
use gridlift::{Args, Function, Grid, Index, Options, Result, Schedule, SparseTimeFunction, TimeFunction};

use crate::{Wave, WaveArgs, bump, grid, operator, speed};

const PROGRAM: &str = "grid x, y; axis k; const space_order = 4;
    u: TimeFunction; saved: TimeFunction(save); a: Function; hits: Function(axes = [x]);
    site: Index(axes = [k]); n: Scalar; points: SparseTimeFunction(interpolation = sinc(3));
    boundary u, a: x = periodic, y = odd;
    for t {
        u[t+1] = 0.1 * (a * u.dx).dx + u[x = n, y = y * n] / 4;
        inject u[t+1] += points;
        sample points = a.laplace;
        hits[x = site] += 1;
        saved[t = t + n] = u;
    }";

struct Fields {
    u: TimeFunction,
    saved: TimeFunction,
    a: Function,
    hits: Function,
    site: Index,
    n: f64,
    points: SparseTimeFunction,
}

impl Fields {
    fn new([x, y]: [usize; 2], count: usize) -> Result<Self> {
        Ok(Self {
            u: TimeFunction::zeros([x, y])?,
            saved: TimeFunction::from_levels(&Array3::zeros([4 * count, x, y]))?,
            a: Function::from_array(&Array2::ones([x, y]))?,
            hits: Function::zeros([x])?,
            site: Index::from_array(&Array1::from_elem(count, x - 1))?,
            n: 0.0,
            points: SparseTimeFunction::from_array(&Array2::ones([4 * count, count]))?
                .placed_at(&Array2::from_elem([count, 2], 0.5))?,
        })
    }

    fn args(&mut self) -> Args<'_, f32> {
        let Self { u, saved, a, hits, site, n, points } = self;
        let args = Args::new().bind("u", u).bind("saved", saved).bind("a", &*a).bind("hits", hits);
        args.bind("site", &*site).bind("n", *n).bind("points", points)
    }

    fn spoil(&mut self, rng: &mut Rng) -> Result<()> {
        let other = Self::new(
            [[6, 9], [6, 9], [2, 2], [9, 6], [40, 70]][rng.usize(..5)],
            [1, 5, 5, 50][rng.usize(..4)],
        )?;
        let number = [1.0, -1.0, 0.5, 7.0, 1e9, -9e18, 1e300, f64::NAN][rng.usize(..8)];
        match rng.u8(..11) {
            0 => self.u = other.u,
            1 => self.saved = other.saved,
            2 => self.a = other.a,
            3 => self.hits = other.hits,
            4 => self.site = other.site,
            5 => self.points = other.points,
            6 => self.site = Index::from_array(&Array1::from_elem(5, number as i64))?,
            7 => self.points.coordinates_mut().into_iter().for_each(|mut all| all.fill(number)),
            8 => std::mem::swap(&mut self.u, &mut self.saved),
            9 => self.u.restart_at(number as i64),
            _ => self.n = number,
        }
        Ok(())
    }
}

#[test]
fn fields_that_change_under_a_run_are_refused_or_used() -> Result<()> {
    let (operator, grid) = (operator(PROGRAM, Options::new().threads(2))?, Grid::new([6, 9]));
    let mut outcomes = [0; 2];
    for mut rng in (0..300).map(Rng::with_seed) {
        let mut fields = Fields::new([6, 9], 5)?;
        let mut run = operator.start(&grid, 0..12, fields.args())?;
        run.advance(2, fields.args())?;
        for _ in 0..3 {
            fields.spoil(&mut rng)?;
            outcomes[usize::from(run.advance(3, fields.args()).is_ok())] += 1;
        }
        assert!(fields.u.view().iter().all(|entry| entry.is_finite()), "padding was read");
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
    Ok(())
}

#[test]
fn a_panic_in_the_callers_code_leaves_the_operator_sound() -> Result<()> {
    let (wave, vp) = (Wave::<f32>::new()?, speed(1.0));
    let propagated = || {
        let mut u = bump();
        wave.run(&grid(), 0..7, WaveArgs { u: &mut u, vp: &vp, dt: 0.2 }).map(|_| u)
    };
    let (expected, mut u) = (propagated()?, bump());
    let mut run = wave.start(&grid(), 0..50, WaveArgs { u: &mut u, vp: &vp, dt: 0.2 })?;
    let fail = |_| -> ControlFlow<()> { panic!("on purpose") };
    let args = WaveArgs { u: &mut u, vp: &vp, dt: 0.2 };
    assert!(catch_unwind(AssertUnwindSafe(|| run.advance_with(50, args, fail))).is_err());
    drop((u, run));
    assert_eq!(propagated()?.view(), expected.view());
    Ok(())
}

#[test]
fn absurd_schedules_change_no_bit() -> Result<()> {
    let text =
        "grid x, y; u: TimeFunction; boundary u: x = periodic; for t { u[t+1] = u + 0.1 * u.laplace; }";
    let run = |options| {
        let mut u = bump();
        operator(text, options)?.run(&grid(), 0..9, Args::new().bind("u", &mut u)).map(|_| u)
    };
    let (expected, sizes) = (run(Options::new())?, [0, 2, usize::MAX]);
    for case in 0..27 {
        let [steps, front, width] = [1, 3, 9].map(|digit| sizes[case / digit % 3]);
        let found = run(Options::new().threads(2).schedule(Schedule { steps, front, width }))?;
        assert_eq!(found.view(), expected.view());
    }
    Ok(())
}
