//! The conformance cases. Each folder has a program, its data, and a `case.json` with the options and
//! either the expected results and their source, or the words that a refusal must hold.

use std::path::{Path, PathBuf};

use gridlift::{Backend, Pass};
use rayon::prelude::*;
use serde_json::Value;

use crate::{gridlift_on, load};

pub struct Case {
    pub folder: PathBuf,
    pub json: Value,
}

pub fn texts(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().map(|text| text.as_str().unwrap()).collect()
}

fn flattened(nested: &Value) -> Vec<f64> {
    nested
        .as_array()
        .map_or_else(|| vec![nested.as_f64().unwrap()], |items| items.iter().flat_map(flattened).collect())
}

impl Case {
    pub fn all() -> Vec<Self> {
        let entries = |folder: PathBuf| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        let folders = entries(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")).flat_map(entries);
        let read = |folder: &Path| {
            serde_json::from_slice(&std::fs::read(folder.join("case.json")).unwrap()).unwrap()
        };
        let cases: Vec<_> = folders.map(|folder| Self { json: read(&folder), folder }).collect();
        assert!(cases.len() > 100);
        cases
    }

    /// Whether an interpreter would spend long on it.
    pub fn is_large(&self) -> bool {
        self.folder.parent().unwrap().ends_with("physics")
            || self.folder.ends_with("sum-of-20-million")
            || self.folder.ends_with("acoustic-3d")
    }

    pub fn precisions(&self) -> Vec<&str> {
        self.json["tolerance"]
            .as_object()
            .map_or(vec!["f32"], |tolerances| tolerances.keys().map(String::as_str).collect())
    }

    /// Checks one run, and gives the bits of its results.
    pub fn check(&self, precision: &str, options: &[&str]) -> Vec<u64> {
        self.check_on(1, precision, options)
    }

    pub fn check_on(&self, ranks: usize, precision: &str, options: &[&str]) -> Vec<u64> {
        let context = format!("{} in {precision} with {options:?}", self.folder.display());
        let expected = self.json["expect"].as_object();
        let names =
            expected.map_or(texts(&self.json["outputs"]), |it| it.keys().map(String::as_str).collect());
        let scratch = tempfile::tempdir().unwrap();
        let path = |name: &str| scratch.path().join(format!("{name}.npy"));
        let outputs: Vec<_> =
            names.iter().map(|name| format!("--out={name}={}", path(name).display())).collect();
        let line =
            [&["run", "program.stencil", "--precision", precision], options, &texts(&self.json["args"])]
                .concat();
        let outcome =
            gridlift_on(ranks, &self.folder, line.into_iter().chain(outputs.iter().map(String::as_str)));

        let Some(expected) = expected else {
            let message = outcome.expect_err(&context);
            assert!(
                texts(&self.json["refuse"]).iter().all(|word| message.contains(word)),
                "{context}: {message}"
            );
            assert_eq!(scratch.path().read_dir().unwrap().count(), 0, "{context}: it wrote a file");
            return Vec::new();
        };
        outcome.unwrap_or_else(|message| panic!("{context}: {message}"));
        let mut bits = Vec::new();
        for (name, wanted) in expected {
            let (shape, got) = load(&path(name));
            let (wanted_shape, wanted) = wanted
                .as_str()
                .map_or_else(|| (shape.clone(), flattened(wanted)), |file| load(&self.folder.join(file)));
            assert_eq!((shape, got.len()), (wanted_shape, wanted.len()), "{context}: `{name}`");
            let scale = wanted.iter().map(|entry| entry.abs()).fold(0.0, f64::max);
            let allowed =
                self.json["tolerance"][precision].as_f64().unwrap() * if scale > 0.0 { scale } else { 1.0 };
            for (got, wanted) in got.iter().zip(wanted) {
                assert!((got - wanted).abs() <= allowed, "{context}: `{name}` holds {got}, not {wanted}");
            }
            bits.extend(got.into_iter().map(f64::to_bits));
        }
        bits
    }
}

#[test]
fn every_back_end_gives_the_expected_results_with_the_same_bits_on_any_threads() {
    let compiled = [Backend::Cranelift, Backend::Avx2, Backend::Avx512]
        .into_iter()
        .filter(|backend| backend.is_available());
    Case::all().par_iter().for_each(|case| {
        for (precision, backend) in case
            .precisions()
            .into_iter()
            .flat_map(|it| compiled.clone().map(move |backend| (it, backend.name())))
        {
            let [one, two, five] = ["1", "2", "5"]
                .map(|threads| case.check(precision, &["--backend", backend, "--threads", threads]));
            assert!(one == two && one == five, "{} on {backend}", case.folder.display());
        }
    });
}

#[test]
fn the_interpreter_gives_the_expected_results() {
    // Unoptimised, it would spend minutes on the largest.
    let is_small = |case: &&Case| !cfg!(debug_assertions) || !case.is_large();
    Case::all()
        .par_iter()
        .filter(is_small)
        .for_each(|case| drop(case.check(case.precisions()[0], &["--backend", "interpreter"])));
}

#[test]
fn no_pass_changes_the_meaning() {
    Case::all().par_iter().for_each(|case| {
        for pass in Pass::ALL.map(Pass::name).into_iter().chain(["all"]) {
            case.check(case.precisions().last().unwrap(), &["--disable", pass]);
        }
    });
}
