//! `--stream` gives the files that `--in` and `--out` do.

use tempfile::TempDir;

use crate::{gridlift, load};

const FORWARD: &str = "grid x, y; u: TimeFunction(save); boundary u: periodic; gain: Scalar; f: Function;
    for t { u[t+1] = gain * u + 0.1 * u.laplace + sin(x + y * t); f = u; }";
const BACKWARD: &str = "grid x, y; u: TimeFunction(save); image: Function;
    for t.rev() { image = 0.9 * image + u.dx * u[t+1]; }";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("forward.stencil"), FORWARD).unwrap();
        std::fs::write(folder.path().join("backward.stencil"), BACKWARD).unwrap();
        Self(folder)
    }

    fn run(&self, arguments: &str) -> Result<String, String> {
        gridlift(self.0.path(), format!("run {arguments}").split_whitespace())
    }

    fn forward(&self, arguments: &str) -> Result<String, String> {
        self.run(&format!("forward.stencil --shape 9,14 --steps 0..30 {arguments}"))
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    fn array(&self, name: &str) -> (Vec<u64>, Vec<f64>) {
        load(&self.0.path().join(name))
    }

    fn files(&self) -> usize {
        self.0.path().read_dir().unwrap().count()
    }
}

#[test]
fn a_streamed_wavefield_is_written_and_read_backward() {
    let folder = Folder::new();
    folder.forward("--set gain=0.5 --out u=whole.npy").unwrap();
    folder.forward("--set gain=0.5 --stream u=u.npy --in-flight 2").unwrap();
    assert_eq!(folder.array("u.npy"), folder.array("whole.npy"));
    folder.run("backward.stencil --steps 0..30 --in u=u.npy --out image=a.npy").unwrap();
    folder.run("backward.stencil --steps 0..30 --stream u=u.npy --out image=b.npy").unwrap();
    assert_eq!(folder.read("a.npy"), folder.read("b.npy"));

    let again = "forward.stencil --steps 10..20 --set gain=0.25 --in u=u.npy";
    folder.run(&format!("{again} --out u=whole.npy")).unwrap();
    folder.run(&format!("{again} --stream u=u.npy")).unwrap();
    assert_eq!(folder.array("u.npy"), folder.array("whole.npy"));

    folder.forward("--set gain=0.5 --stream u=half.npy --stream-type f16").unwrap();
    assert_eq!(folder.read("u.npy").len() - folder.read("half.npy").len(), 31 * 9 * 14 * 2);
    let error = folder.run("backward.stencil --steps 0..31 --stream u=half.npy").unwrap_err();
    assert!(error.contains("need 32 saved levels of `u`, but it has 31"), "{error}");
}

#[test]
fn a_run_that_fails_leaves_the_old_file() {
    let folder = Folder::new();
    std::fs::write(folder.0.path().join("u.npy"), "old").unwrap();
    let mistakes = [
        ("--set gain=1e20", "`u` holds NaN or infinity at index 3"),
        ("--set gain=9 --stream-type f16", "too large for f16"),
        ("--set gain=1 --in-flight 0", "1 to 256 levels"),
        ("--set gain=1 --stream f=f.npy", "`f` is no `TimeFunction(save)`"),
        ("--set gain=1 --stream u=v.npy", "`u` is given twice"),
        ("--set gain=1 --out u=v.npy", "drop its `--out`"),
        ("--set gain=1 --in u=1", "fill it in the program"),
        ("--set gain=1 --out f=u.npy", "two outputs name it"),
    ];
    for (arguments, cause) in mistakes {
        let error = folder.forward(&format!("--stream u=u.npy {arguments}")).unwrap_err();
        assert!(error.contains(cause), "{error}");
        assert_eq!((folder.read("u.npy"), folder.files()), (b"old".to_vec(), 3));
    }
    assert!(
        folder.forward("--set gain=1 --stream u=u.vti").unwrap_err().contains("a .npy file, not `u.vti`")
    );
    folder.forward("--stream u=u.npy --set gain=1e20 --allow-nonfinite").unwrap();
    assert_eq!(folder.array("u.npy").0, [31, 9, 14]);
}
