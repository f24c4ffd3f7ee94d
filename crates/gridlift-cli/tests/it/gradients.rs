//! `gridlift gradient`, forward mode, and their explanations.

use tempfile::TempDir;

use crate::{gridlift, load};

/// After three steps from `u[t-1] = p` and `u = q`, `u` is `(a^3 + 2 * a) * q + (a^2 + 1) * p`.
const PROGRAM: &str = "grid x; u: TimeFunction; a: Function; c, total: Scalar;
    for t { u[t+1] = a * u + u[t-1]; }
    total = c * sum(u);";
const OPTIONS: &str = "p.stencil --shape 100 --steps 0..3 --in a=2 --in u=1 --set c=1 --precision f64";

fn command(folder: &TempDir, name: &str, more: &str) -> Result<String, String> {
    std::fs::write(folder.path().join("p.stencil"), PROGRAM).unwrap();
    gridlift(folder.path(), format!("{name} {OPTIONS} {more}").split_whitespace())
}

/// The one value that all entries of each file have.
fn values<const N: usize>(folder: &TempDir, names: [&str; N]) -> [f64; N] {
    names.map(|name| {
        let (_, entries) = load(&folder.path().join(format!("{name}.npy")));
        assert!(entries.iter().all(|entry| *entry == entries[0]));
        entries[0]
    })
}

#[test]
fn gradients_are_written_for_each_kind_of_input_in_any_memory() {
    let folder = TempDir::new().unwrap();
    let wanted = "--of total --wrt a=a.npy --wrt c=c.npy --wrt u=u.npy --wrt u@-1=p.npy --out total=total.npy --report r.json";
    for (memory, strategy) in [("", "stored"), ("--memory 1.6K", "checkpointed")] {
        command(&folder, "gradient", &format!("{wanted} {memory}")).unwrap();
        assert_eq!(values(&folder, ["a", "c", "u", "p", "total"]), [18.0, 1700.0, 17.0, 5.0, 1700.0]);
        assert!(std::fs::read_to_string(folder.path().join("r.json")).unwrap().contains(strategy));
    }
    command(&folder, "gradient", "--of total --in u@-1=1 --wrt u=q.npy").unwrap();
    command(&folder, "gradient", "--adjoint u=p.npy --wrt a=seeded.npy").unwrap();
    command(&folder, "run", "--in a.tangent=1 --out u.tangent=change.npy").unwrap();
    command(&folder, "check", "--in a.tangent=1 --out u.tangent=change.npy").unwrap();
    command(&folder, "gradient", "--in a.tangent=1 --of total.tangent --wrt a=second.npy").unwrap();
    assert_eq!(values(&folder, ["q", "seeded", "change", "second"]), [12.0, 90.0, 18.0, 14.0]);
}

#[test]
fn mistakes_are_named_and_nothing_is_written() {
    let folder = TempDir::new().unwrap();
    for (options, words) in [
        ("--of total --memory 1K", "less than one forward state, which takes 1600"),
        ("--of total --memory lots", "such as 500M"),
        ("--of total --out u.tangent=u.npy", "add `--in NAME.tangent="),
        ("--of u", "`--of` takes a Scalar"),
        ("--of c", "`c` is never assigned"),
        ("--of total --wrt u@3=u.npy", "starts with levels -1 to 0, not 3"),
        ("--of total --out u=g.npy", "two outputs name it"),
    ] {
        let message = command(&folder, "gradient", &format!("--wrt a=g.npy {options}")).unwrap_err();
        assert!(message.contains(words) && !folder.path().join("g.npy").exists(), "{message}");
    }
}

#[test]
fn explain_prints_both_derivatives_as_source() {
    let folder = TempDir::new().unwrap();
    let adjoint = command(&folder, "explain", "--of total --wrt a").unwrap();
    assert!(adjoint.contains("for t.rev() {") && adjoint.contains("a.adjoint += tape.0["), "{adjoint}");
    assert!(command(&folder, "explain", "--wrt a").unwrap().contains("u.tangent[t+1] = "));
}
