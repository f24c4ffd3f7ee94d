//! Seeded random programs. `GRIDLIFT_PROGRAMS` sets how many are tried, and `GRIDLIFT_SEED` the first seed.

use gridlift::ir::FieldKind;
use gridlift::{Backend, Options, Result};

use super::{Problem, dot, products};
use crate::generator::{Program, Size, generate};

fn problem(program: &Program, backend: Backend) -> Result<Problem> {
    let (grid, others) = program.lengths.split_at(program.lengths.len() - 2);
    let options =
        others.iter().fold(Options::new().backend(backend), |it, &(axis, length)| it.length(axis, length));
    let shape: Vec<_> = grid.iter().map(|(_, length)| *length).collect();
    let mut problem =
        Problem::new(&program.to_string(), options, &shape, program.steps.clone(), (program.points, 1.0))?;
    let whole =
        program.tables.iter().map(|(name, limit)| (name.as_str(), *limit)).chain([("n", 3), ("count", 3)]);
    for (name, limit) in whole {
        let values = problem.start.get_mut(name).into_iter().flatten();
        values.for_each(|value| *value = (value.abs() * 1e4).floor() % limit as f64);
    }
    Ok(problem)
}

/// What is wrong with the program's derivatives; an error if it has none to compare.
fn fault(program: &Program) -> Result<Option<String>> {
    let problem =
        problem(program, if program.seed.is_multiple_of(5) { Backend::Interpreter } else { Backend::Auto })?;
    let mut rng = fastrand::Rng::with_seed(program.seed);
    let mut some_of = |mut names: Vec<String>| {
        let (kept, share) = (rng.choice(names.clone()), rng.f32() + 0.3);
        names.retain(|name| rng.f32() < share || Some(name) == kept.as_ref());
        names
    };
    let inputs =
        some_of(problem.names(|it| it.kind != FieldKind::Scalar || !["n", "count"].contains(&&*it.name)));
    let (change, weights) =
        (problem.noise(&inputs, 2)?, problem.noise(&some_of(problem.names(|it| it.written)), 3)?);
    let [behind, ahead] = [-1e-7, 1e-7].map(|step| problem.moved(&weights, &change, step));
    let slope = (ahead? - behind?) / 2e-7;
    let tangent = problem.tangent(&change, &weights)?;
    let (gradient, report, results) = match problem.gradient(&weights, &inputs, |request| request) {
        Err(error) if error.to_string().contains("cannot be differentiated") || weights.is_empty() => {
            return Err(error);
        }
        Err(error) => return Ok(Some(error.to_string())),
        Ok(outcome) => outcome,
    };
    let (forward, backward) = (dot(&weights, &tangent), dot(&gradient, &change));
    let size =
        products(&weights, &tangent).chain(products(&gradient, &change)).map(f64::abs).sum::<f64>() + 1e-3;
    let tight = problem.gradient(&weights, &inputs, |request| request.memory(2 * report.state_bytes));
    let agrees = |a: f64, b: f64, tolerance: f64| (a - b).abs() <= tolerance;
    Ok(if !agrees(forward, backward, 1e-11 * size) || !agrees(forward, slope, 1e-5 * (1.0 + size)) {
        Some(format!(
            "{forward} forward, {backward} backward and {slope} by differences, from {inputs:?} to {:?}",
            weights.keys()
        ))
    } else {
        let is_same = tight.as_ref().is_ok_and(|tight| tight.0 == gradient && tight.2 == results);
        (!is_same).then(|| format!("checkpoints change something: {:?}", tight.map(|tight| tight.1)))
    })
}

#[test]
fn random_programs_have_exact_derivatives() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, count) = (setting("GRIDLIFT_SEED", 0), setting("GRIDLIFT_PROGRAMS", 24));
    let (mut failed, mut skipped) = (Vec::new(), 0);
    for mut program in (first..first + count).map(|seed| generate(seed, Size::Small)) {
        println!("seed {}", program.seed);
        match fault(&program) {
            Ok(None) => {}
            Ok(Some(_)) => {
                let fails = |program: &Program| matches!(fault(program), Ok(Some(_)));
                let may_shrink = failed.is_empty() && std::env::var_os("GRIDLIFT_SHRINK").is_some();
                while let Some(smaller) = may_shrink.then(|| program.smaller().find(fails)).flatten() {
                    program = smaller;
                }
                println!("{program}// {:?}", fault(&program));
                failed.push(program.seed);
            }
            Err(error) => (skipped, _) = (skipped + 1, println!("skipped: {error}")),
        }
    }
    assert!(failed.is_empty(), "seeds {failed:?} fail; `GRIDLIFT_SHRINK` shrinks the first");
    assert!(skipped <= 2 + count / 4, "{skipped} programs were not compared");
}
