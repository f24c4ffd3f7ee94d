//! `convert`, `info`, `plot`, results for ParaView, and the help.

use std::fs;

use gridlift::ndarray::{Array, ArrayD};
use gridlift_files::npy::{self, Npy};
use tempfile::TempDir;

use crate::gridlift;

struct Folder(TempDir);

impl Folder {
    /// With `a.npy`, which counts from 0.
    fn with(shape: &[usize]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let array = Array::from_iter((0..shape.iter().product()).map(|i: usize| i as f32));
        let file = fs::File::create(folder.path().join("a.npy")).unwrap();
        npy::write(array.into_shape_with_order(shape).unwrap().view(), file).unwrap();
        Self(folder)
    }

    fn run(&self, line: &str) -> Result<String, String> {
        gridlift(self.0.path(), line.split(' '))
    }

    fn array(&self, name: &str) -> ArrayD<f64> {
        Npy::open(&self.0.path().join(name)).unwrap().read().unwrap()
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn assert_info(&self, name: &str, facts: &[&str]) {
        let info = self.run(&format!("info {name}")).unwrap();
        let lines: Vec<_> =
            info.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        assert!(facts.iter().all(|fact| lines.iter().any(|line| line == fact)), "{info}");
    }
}

#[test]
fn traces_survive_every_format() {
    let folder = Folder::with(&[5, 3]);
    for line in ["a.npy b.SEGY --transpose --dt 0.004", "b.SEGY c.su", "c.su d.sgy", "d.sgy e.npy"] {
        folder.run(&format!("convert {line}")).unwrap();
    }
    assert_eq!(folder.array("e.npy"), folder.array("a.npy").t());
    folder.assert_info("d.sgy", &["traces 3", "samples 5", "interval 4 ms", "values 0 to 14"]);
    folder.assert_info("e.npy", &["shape 3 × 5", "sum of magnitudes 105"]);
}

#[test]
fn a_cube_keeps_its_place() {
    let folder = Folder::with(&[2, 3, 4]);
    folder.run("convert a.npy a.sgy --dz 5 --spacing 25,10,1 --origin -100,0,50").unwrap();
    folder
        .assert_info("a.sgy", &["cube 2 lines of 3 traces", "depth 50 to 65 m", "midpoint x -100 to -75 m"]);
    folder.run("convert a.sgy from_segy.vti").unwrap();
    folder.run("convert a.npy from_npy.vti --spacing 25,10,5 --origin -100,0,50").unwrap();
    assert_eq!(folder.bytes("from_segy.vti"), folder.bytes("from_npy.vti"));
}

#[test]
fn a_slice_is_drawn_as_the_array_that_it_selects() {
    let folder = Folder::with(&[3, 2, 4]);
    folder.run("convert a.npy a.sgy").unwrap();
    let picture = |line: &str| {
        folder.run(&format!("plot {line} p.png --title t --palette turbo --clip 100")).unwrap();
        folder.bytes("p.png")
    };
    let placed = "--spacing 2 --origin 0 --labels a,b,c";
    let middle = picture(&format!("a.npy {placed}"));
    assert!(middle.starts_with(b"\x89PNG"));
    assert!(middle == picture(&format!("a.sgy --slice -2,:,0:9 --transpose {placed}")));
    assert!(middle != picture(&format!("a.npy --slice 0 {placed}")));
    assert!(picture("a.sgy --slice 0,1").starts_with(b"\x89PNG"));
    folder.run("plot a.npy -o a.gif --frames 2").unwrap();
    assert!(folder.bytes("a.gif").starts_with(b"GIF89a"));
}

#[test]
fn a_result_for_paraview_is_where_the_grid_says() {
    let folder = Folder::with(&[]);
    let program = "grid x, y; u: TimeFunction(save, staggered = [y]); for t { u = t; }";
    fs::write(folder.0.path().join("p.stencil"), program).unwrap();
    folder.run("run p.stencil --shape 2,3 --spacing 10 --origin 1,2 --steps 0..4 --out u=u.vti").unwrap();
    let text = String::from_utf8_lossy(&folder.bytes("u.vti")).into_owned();
    assert!(
        text.contains(r#"WholeExtent="0 1 0 2 0 3" Origin="1.0 7.0 0.0" Spacing="10.0 10.0 1.0""#),
        "{text}"
    );
    assert!(
        folder.run("run p.stencil --shape 2 --steps 0..4 --out u=u.sgy").unwrap_err().contains("convert")
    );
}

#[test]
fn mistakes_are_named_and_write_nothing() {
    let folder = Folder::with(&[2, 2, 2, 2]);
    for (line, words) in [
        ("convert a.npy b.txt", "end it in .npy"),
        ("convert a.npy b.sgy", "not that of a trace, a section or a cube"),
        ("convert a.npy b.vti", "at most three axes"),
        ("convert a.npy b.sgy --dt 0", "above zero"),
        ("convert missing.sgy b.npy", "missing.sgy"),
        ("plot a.npy b.jpg", ".png or .gif"),
        ("plot a.npy --slice 2", "along axis 0"),
        ("plot a.npy --slice 0,0,0,0", "needs an axis"),
        ("plot a.npy --slice 0,0,0,0,0", "5 parts"),
        ("plot a.npy b.gif --slice 0,0", "three axes"),
        ("plot a.npy --spacing 1,2", "2 numbers"),
        ("plot a.npy --shot 1", "no shots"),
    ] {
        let message = folder.run(line).unwrap_err();
        assert!(message.contains(words), "{line}: {message}");
    }
    assert_eq!(folder.0.path().read_dir().unwrap().count(), 1);
}

#[test]
fn the_example_in_the_help_runs_and_words_complete() {
    let folder = Folder::with(&[]);
    let help = folder.run("--help").unwrap();
    let [_, program, commands] =
        help.rsplit_once("Example:").unwrap().1.splitn(3, '\'').collect::<Vec<_>>()[..]
    else {
        panic!("{help}")
    };
    fs::write(folder.0.path().join("heat.stencil"), program).unwrap();
    for line in commands.lines().filter_map(|line| line.strip_prefix("  gridlift ")) {
        folder.run(line).unwrap();
    }
    assert!(folder.bytes("u.png").starts_with(b"\x89PNG"));
    assert!(folder.run("completions bash").unwrap().contains("--transpose"));
}
