//! The gradient does not depend on how the forward values are kept.

use gridlift::{ErrorKind, Options, Result, Store, Strategy};

use super::models::ACOUSTIC;
use super::{Problem, Values};

const STEPS: u64 = 40;

fn shot() -> Result<(Problem, Values, Vec<String>)> {
    let problem = Problem::new(ACOUSTIC, Options::new(), &[12, 16], 2..2 + STEPS as i64, (3, 1.0))?;
    let weights = problem.noise(&["rec".into()], 2)?;
    Ok((problem, weights, vec!["vp".into()]))
}

/// Griewank and Walther's least number of steps made again, with `states` stored.
fn binomial_optimum(states: u64) -> u64 {
    let choose = |n: u64, k: u64| (1..=k).fold(1, |product, i| product * (n - k + i) / i);
    let repeats = (1..).find(|&r| choose(states + r, r) >= STEPS).unwrap();
    repeats * STEPS - choose(states + repeats, repeats - 1)
}

#[test]
fn any_budget_gives_the_same_bits_with_the_least_recomputation() -> Result<()> {
    let (problem, weights, wrt) = shot()?;
    let (stored, report, results) = problem.gradient(&weights, &wrt, |request| request)?;
    assert_eq!((report.strategy, report.recomputed_steps), (Strategy::Stored, 0));
    // Two levels are the state, and one number for each node is all that a step leaves.
    assert_eq!((report.state_bytes, report.tape_bytes / (12 * 16 * 8)), (2 * 12 * 16 * 8, 1));
    assert_eq!(
        problem.gradient(&weights, &wrt, |it| it.memory(report.state_bytes))?.1.recomputed_steps,
        binomial_optimum(1)
    );
    for states in [1, 2, 3, 5, 11] {
        let budget = states * report.state_bytes;
        let (gradient, report, fields) =
            problem.gradient(&weights, &wrt, |request| request.memory(budget))?;
        assert!(gradient == stored && fields == results, "{report:?}");
        std::assert_matches!(report.strategy, Strategy::Checkpointed { .. });
        assert!(report.stored_bytes <= budget);
        assert!(report.recomputed_steps <= binomial_optimum(states as u64), "{report:?}");
    }
    Ok(())
}

#[test]
fn less_than_one_state_is_an_error() -> Result<()> {
    let (problem, weights, wrt) = shot()?;
    let error = problem.gradient(&weights, &wrt, |request| request.memory(3071)).unwrap_err();
    assert_eq!(error.kind(), &ErrorKind::Memory);
    assert!(error.to_string().contains("less than one forward state, which takes 3072"), "{error}");
    Ok(())
}

#[test]
fn tapes_stream_where_that_is_faster_or_is_asked_for() -> Result<()> {
    let ((problem, weights, wrt), folder) = (shot()?, tempfile::tempdir().unwrap());
    let (stored, ..) = problem.gradient(&weights, &wrt, |request| request)?;
    for (budget, is_streamed) in [(3072, true), (30_000, false)] {
        let (gradient, report, _) =
            problem.gradient(&weights, &wrt, |it| it.memory(budget).spill_to(folder.path()))?;
        assert!(gradient == stored && (report.strategy == Strategy::Streamed) == is_streamed, "{report:?}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);

    let (lossy, ..) =
        problem.gradient(&weights, &wrt, |request| request.stream_to(|_| Store::lossy(1e-6)))?;
    let error = lossy["vp"].iter().zip(&stored["vp"]).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
    assert!(0.0 < error && error < 1e-4, "{error}");
    Ok(())
}

#[test]
fn steps_that_run_again_leave_every_result_as_it_was_and_store_only_the_state() -> Result<()> {
    let text = "grid x; u: TimeFunction; shot, old: TimeFunction(save, every = 2); a, light: Function; total: Scalar;
        for t { u[t+1] = sin(a * u[x-1]); light += u^2; shot = u; total += sum(shot^2); HISTORY }";
    for (history, levels) in [("", 1), ("old = light;", 2)] {
        let problem =
            Problem::new(&text.replace("HISTORY", history), Options::new(), &[10], 0..12, (0, 1.0))?;
        let (weights, wrt) = (problem.noise(&["total".into()], 2)?, ["a".into()]);
        let (gradient, report, results) = problem.gradient(&weights, &wrt, |request| request)?;
        assert_eq!(report.state_bytes, levels * 80);
        let (again, report, left) = problem.gradient(&weights, &wrt, |request| request.memory(200))?;
        assert!(again == gradient && left == results && report.recomputed_steps > 0);
    }
    Ok(())
}
