//! What `stencil!` generates, for programs of every shape.

use gridlift::ndarray::{arr1, arr2};
use gridlift::{Function, Grid, Index, Result, SparseTimeFunction, TimeFunction, stencil};

stencil! { struct NeverUsed; grid x; Unread: Scalar; }
stencil! { pub(crate) struct Empty; }

#[test]
fn every_kind_of_declaration_is_a_field() -> Result<()> {
    stencil! {
        struct Everything;
        grid x;
        axis k;
        /// A doc comment is a comment.
        type: Function;
        gen, Total: Scalar;
        scratch: Function(local);
        picks: Index(axes = [k]);
        history: TimeFunction(save);
        probe: SparseTimeFunction;
        scratch = gen * type;
        Total = sum(scratch[x = picks]);
        for t { history[t+1] = history + scratch; sample probe = history; }
    }
    let grid = Grid::new([4]);
    let (mut total, mut history) = (0.0, TimeFunction::saved(&grid)?);
    let mut probe = SparseTimeFunction::at(&arr2(&[[1.5]]))?;
    let args = EverythingArgs {
        r#type: &Function::from_fn(&grid, |[x]| x)?,
        r#gen: 2.0,
        Total: &mut total,
        picks: &Index::from_array(&arr1(&[3, 1]))?,
        history: &mut history,
        probe: &mut probe,
    };
    Everything::<f32>::new()?.run(&grid, 0..3, args)?;
    assert_eq!((total, history.level(3)?[2]), (8.0, 12.0));
    assert_eq!(probe.view(), arr2(&[[0.0], [3.0], [6.0]]));
    Ok(())
}

#[test]
fn a_use_is_relative_to_the_rust_file() -> Result<()> {
    stencil! { struct Slowness; vp, answer: Scalar; use "programs/medium.stencil"; answer = m; }
    let mut answer = 0.0;
    Slowness::<f64>::new()?.run(&Grid::new([]), 0..0, SlownessArgs { vp: 2.0, answer: &mut answer })?;
    assert_eq!(answer, 0.25);
    Ok(())
}

#[test]
fn macro_rules_can_fill_in_a_program() -> Result<()> {
    macro_rules! doubled {
        ($name:ident, $target:ident, $value:expr) => {
            stencil! { struct $name; $target: Scalar; $target += 2 * $value; }
        };
    }
    doubled!(Twice, answer, 1.5 + 2);
    let mut answer = 1.0;
    Twice::<f64>::new()?.run(&Grid::new([]), 0..0, TwiceArgs { answer: &mut answer })?;
    assert_eq!(answer, 8.0);
    Ok(())
}
