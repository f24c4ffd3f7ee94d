//! Files as people save them, outputs that are whole or absent, and `explain`.

use std::fs;

use tempfile::TempDir;

use crate::{gridlift, load};

const DOUBLE: &str = "grid x, y;\nf, g: Function;\ng = 2 * f; // twice\n";

fn folder_with(program: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("p.stencil"), program).unwrap();
    folder
}

fn run(folder: &TempDir, line: &str) -> Result<String, String> {
    gridlift(folder.path(), line.split(' '))
}

fn npy(dtype: &str, is_fortran: bool, data: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header =
        format!("{:<117}\n", format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': (2, 3), }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

#[test]
fn any_dtype_byte_order_and_memory_order_give_the_same_result() {
    let (by_rows, by_columns) = ([1u8, 2, 3, 4, 5, 6], [1u8, 4, 2, 5, 3, 6]);
    let files = [
        npy("<f4", false, by_rows.map(|n| f32::from(n).to_le_bytes()).as_flattened()),
        npy(">f8", true, by_columns.map(|n| f64::from(n).to_be_bytes()).as_flattened()),
        npy(">i2", false, by_rows.map(|n| i16::from(n).to_be_bytes()).as_flattened()),
        npy("|u1", true, &by_columns),
    ];
    let folder = folder_with(&format!("\u{feff}{}", DOUBLE.replace('\n', "\r\n")));
    for file in files {
        fs::write(folder.path().join("f.npy"), file).unwrap();
        run(&folder, "run p.stencil --in f=f.npy --out g=g.npy").unwrap();
        assert_eq!(load(&folder.path().join("g.npy")), (vec![2, 3], vec![2.0, 4.0, 6.0, 8.0, 10.0, 12.0]));
    }
}

#[test]
fn unreadable_data_is_refused_with_its_cause() {
    let folder = folder_with(DOUBLE);
    for (file, cause) in [
        (npy("<c8", false, &[0; 48]), "<c8"),
        (npy("<f4", false, &[0; 20]), "cut short"),
        (b"1,2,3\n4,5,6\n".to_vec(), "f.npy"),
    ] {
        fs::write(folder.path().join("f.npy"), file).unwrap();
        let message = run(&folder, "run p.stencil --in f=f.npy").unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_failed_run_leaves_earlier_results_as_they_were() {
    let folder = folder_with("grid x; good, bad: Function; good = x; bad = 1 / x;");
    fs::write(folder.path().join("a.npy"), "earlier").unwrap();
    let line = "run p.stencil --shape 3 --out good=a.npy --out bad=b.npy --report r.json";
    assert!(run(&folder, line).unwrap_err().contains("`bad` holds inf at [0]"));
    assert_eq!(fs::read(folder.path().join("a.npy")).unwrap(), b"earlier");
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);

    run(&folder, &format!("{line} --allow-nonfinite")).unwrap();
    assert_eq!(load(&folder.path().join("b.npy")).1, [f64::INFINITY, 1.0, 0.5]);
}

#[test]
fn mistakes_in_the_options_name_their_fix() {
    let folder = folder_with(DOUBLE);
    for (options, words) in [
        ("--shape 2 --out f=f.npy", "--in f="),
        ("--in f=1", "--shape"),
        ("--shape 2 --in ff=1", "did you mean `f`?"),
        ("--shape 2 --in f=1 --in f=2", "given twice"),
        ("--shape 2 --in f=1 --out g=a.npy --out f=a.npy", "two outputs"),
        ("--shape 2 --in f=1 --spacing 0", "above zero"),
        ("--shape 3000000 --in f=1", "GB"),
    ] {
        let message = run(&folder, &format!("run p.stencil {options}")).unwrap_err();
        assert!(message.contains(words), "{options}: {message}");
    }
}

#[test]
fn deep_nesting_is_refused() {
    let folder =
        folder_with(&format!("grid x; f: Function; f = {}1{};", "-(".repeat(50_000), ")".repeat(50_000)));
    assert!(run(&folder, "check p.stencil").unwrap_err().contains("200"));
}

#[test]
fn explain_prints_each_stage() {
    let folder = folder_with("grid x, y, z; u: TimeFunction; for t { solve u[t+1]: u.dt2 = u.laplace; }");
    for (stage, text) in [
        ("parse", "solve u[t + 1]"),
        ("equations", "u[x-1]"),
        ("clusters", "slot (t+k) % 3"),
        ("stepped", "slot (t+k) % 2"),
        ("optimized", "for x in 0..20"),
        ("linearized", "u(t0, x, y, z) = u[t0][x*s0 + y*s1 + z]"),
        ("clif", "function"),
        ("asm", "ret"),
        ("summary", "`u` overwrites its oldest level"),
    ] {
        let printed = run(&folder, &format!("explain p.stencil --shape 20 --stage {stage}")).unwrap();
        assert!(printed.contains(text), "{stage}: {printed}");
    }
}

#[test]
fn explain_says_what_ends_time_tiles() {
    for (statement, words) in [
        ("s += sum(u);", "several steps can share one"),
        ("s = maximum(u); u[t+1] = u[t+1] / s;", "a stencil needs `s`"),
        ("if maximum(u) > 1 { s = 1; }", "end at a condition"),
    ] {
        let folder = folder_with(&format!(
            "grid x, y; u: TimeFunction; s: Scalar; for t {{ u[t+1] = u[x+1]; {statement} }}"
        ));
        let printed = run(&folder, "explain p.stencil").unwrap();
        assert!(printed.contains(words), "{printed}");
    }
}

#[test]
fn coordinates_far_from_the_origin_keep_their_digits_beside_a_field() {
    let folder = folder_with("grid x; f, g: Function; g = f * (x.coord - 6000000);");
    run(&folder, "run p.stencil --shape 3 --origin 6000000 --spacing 0.125 --in f=2 --out g=g.npy").unwrap();
    assert_eq!(load(&folder.path().join("g.npy")).1, [0.0, 0.25, 0.5]);
}
