//! The largest programs and fields that run, and how larger ones are refused.

use gridlift::ndarray::{Array2, s};
use gridlift::{
    Args, Backend, ErrorKind, Grid, Options, Result, SparseTimeFunction, TimeFunction, free_memory,
};
use gridlift::{Function, Index};

use crate::operator;

fn assert_lacks_memory<T>(outcome: Result<T>) {
    let error = outcome.map(drop).unwrap_err();
    assert_eq!(error.kind(), &ErrorKind::Memory, "{error}");
    let text = error.to_string();
    let gigabytes: Vec<f64> =
        text.split(" GB").filter_map(|it| it.rsplit(' ').next()?.parse().ok()).collect();
    assert!(matches!(gigabytes[..], [needed, free] if free < needed), "{error}");
}

/// More entries of f32 than this machine holds, with swap as large as is ever usual.
fn too_many() -> usize {
    4 * free_memory().unwrap() as usize + (1 << 36)
}

#[test]
fn a_field_too_large_for_memory_is_refused_with_the_numbers() {
    assert_lacks_memory(Function::<f32>::zeros([too_many()]));
}

#[test]
fn what_a_run_allocates_itself_is_refused_as_a_whole() -> Result<()> {
    // The system would promise each of these arrays.
    let names: Vec<_> = (0..200).map(|number| format!("f{number}")).collect();
    let steps: String = names.iter().map(|name| format!("{name} += 1;")).collect();
    let text = format!("grid x; {}: Function(local); for t {{ {steps} }}", names.join(", "));
    for backend in [Backend::Cranelift, Backend::Interpreter] {
        let operator = operator(&text, Options::new().backend(backend))?;
        assert_lacks_memory(operator.run(&Grid::new([too_many() / names.len()]), 0..1, Args::new()));
    }
    Ok(())
}

#[test]
fn too_many_entries_around_points_are_refused() -> Result<()> {
    let text = "grid x, y, z, w; f: Function(local); rec: SparseTimeFunction(interpolation = sinc(10));
        for t { sample rec = f; }";
    let mut rec = SparseTimeFunction::at(&Array2::from_elem([too_many() / 20usize.pow(4) / 16, 4], 0.5))?;
    let args = Args::new().bind("rec", &mut rec);
    assert_lacks_memory(operator(text, Options::new())?.run(&Grid::new([2; 4]), 0..1, args));
    Ok(())
}

#[test]
fn the_deepest_programs_run_on_a_small_stack() -> Result<()> {
    let rules: String = (1..600).map(|n| format!("let r{n} = 0.5 * r{} + g;", n - 1)).collect();
    let programs = [
        (format!("f = g{};", " + g".repeat(1_998)), 1_999.0),
        (format!("let r0 = 2 * g; {rules} for t {{ f = r599; }}"), 2.0),
        (format!("{} f = g; {}", "repeat 1 { on x in 0..x.len {".repeat(100), "}".repeat(200)), 1.0),
        (format!("f = g[x = {}x{}];", "m[x = ".repeat(190), "]".repeat(190)), 1.0),
    ];
    let (g, m) = (
        Function::from_fn(&Grid::new([3]), |[_]| 1.0)?,
        Index::from_array(&gridlift::ndarray::arr1(&[1, 2, 0]))?,
    );
    let run = |text: &str, backend| -> Result<f32> {
        let mut f = Function::zeros([3])?;
        let operator = operator(
            &format!("grid x; f, g: Function; m: Index(axes = [x]); {text}"),
            Options::new().backend(backend),
        )?;
        operator.run(&Grid::new([3]), 0..1, Args::new().bind("f", &mut f).bind("g", &g).bind("m", &m))?;
        Ok(f.view()[1])
    };
    for (text, expected) in programs {
        for backend in [Backend::Auto, Backend::Interpreter] {
            // The harness runs each test on a thread with Rust's default stack, of 2 MiB.
            assert_eq!(run(&text, backend)?, expected);
        }
    }
    Ok(())
}

#[test]
#[ignore = "it takes 9 GB of memory"]
fn fields_of_more_than_four_gigabytes_are_addressed_in_64_bits() -> Result<()> {
    for backend in [Backend::Cranelift, Backend::Auto] {
        let options = || Options::new().backend(backend);

        // One row of more than 2^31 entries, read from its far end and reduced.
        let (len, mut total) = ((1 << 31) + 1001, 0.0);
        let text = "grid x; f: Function; total: Scalar;
            on x in 0..1000 { f = x + 1; }
            on x in x.len - 1000..x.len { f = 2 * f[x = x + 1000 - x.len]; }
            f += 1;
            total = sum(f);";
        let mut f = Function::zeros([len])?;
        let result = &mut total;
        let args = Args::new().bind("f", &mut f).bind("total", result);
        operator(text, options())?.run(&Grid::new([len]), 0..0, args)?;
        assert_eq!(
            (total, f.view()[len - 1], f.view()[1 << 31]),
            (len as f64 + 3.0 * 500_500.0, 2001.0, 1.0)
        );
        drop(f);

        // Neighbouring planes that are more than 2^31 bytes apart.
        let shape = [3, 23_201, 23_203];
        let text = "grid x, y, z; f: Function;
            on x in 0..1 { f = y % 7; }
            on x in 2..3 { f = z % 5; }
            on x in 1..2 { f = f[x-1] + 8 * f[x+1]; }";
        let mut f = Function::zeros(shape)?;
        operator(text, options())?.run(&Grid::new(shape), 0..0, Args::new().bind("f", &mut f))?;
        for y in (0..shape[1]).step_by(1160) {
            let row = f.view().slice_move(s![1, y, ..]);
            assert!(row.iter().enumerate().all(|(z, &entry)| entry == (y % 7 + 8 * (z % 5)) as f32));
        }
        drop(f);

        // Saved levels that start beyond 2^32 bytes.
        let text = "grid x, y; u: TimeFunction(save); boundary u: periodic;
            u[t = 0] = x;
            for t { u[t+1] = u[x+1] + 1; }";
        let mut u = TimeFunction::saved([1000, 1000])?;
        operator(text, options())?.run(&Grid::new([1000, 1000]), 0..1100, Args::new().bind("u", &mut u))?;
        assert!(
            u.level(1100)?.indexed_iter().all(|(at, &entry)| entry == ((at[0] + 1100) % 1000 + 1100) as f32)
        );
    }
    Ok(())
}
