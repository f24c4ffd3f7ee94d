//! Jobs as users write them, checked through the files that they leave.

mod analytic;
mod boundaries;
mod imaging;
mod inputs;
mod resume;

use std::f64::consts::PI;
use std::path::PathBuf;
use std::sync::Mutex;

use gridlift::ndarray::{Array, Array1, Array2, ArrayView1, ArrayViewD, Dimension};
use gridlift_files::npy::{self, Npy};
use gridlift_seismic::{Error, Job, Task};
use tempfile::TempDir;

/// A directory for a job's files.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    fn save(&self, name: &str, values: ArrayViewD<f32>) {
        npy::write(values, std::fs::File::create(self.path(name)).unwrap()).unwrap();
    }

    fn result<D: Dimension>(&self, name: &str) -> Array<f64, D> {
        Npy::open(&self.path("job-results").join(name))
            .unwrap()
            .read()
            .unwrap()
            .into_dimensionality()
            .unwrap()
    }

    /// Runs a job, telling `listen` each line, and returns all that it said.
    fn run_with(&self, task: Task, text: &str, listen: impl Fn(&str) + Sync) -> Result<String, Error> {
        let said = Mutex::new(String::new());
        self.write("job.toml", text);
        Job::load(&self.path("job.toml"))?.run(task, &|line| {
            listen(line);
            said.lock().unwrap().push_str(&format!("{line}\n"));
        })?;
        Ok(said.into_inner().unwrap())
    }

    #[track_caller]
    fn run(&self, task: Task, text: &str) -> String {
        self.run_with(task, text, |_| {}).unwrap()
    }

    #[track_caller]
    fn traces(&self, text: &str) -> Array2<f64> {
        self.run(Task::Model, text);
        self.result("shots.npy")
    }

    #[track_caller]
    fn assert_refused(&self, task: Task, text: &str, phrases: &[&str]) {
        let message = self.run_with(task, text, |_| {}).unwrap_err().to_string();
        assert!(
            phrases.iter().all(|phrase| message.contains(phrase)),
            "{phrases:?} are not all in: {message}"
        );
    }
}

const FREQUENCY: f64 = 15.0;
const INTERVAL: f64 = 0.004;

/// A job of one shot. The arguments are the bodies of TOML tables.
fn job(physics: &str, model: &str, [source, receivers]: [&str; 2], duration: f64, solver: &str) -> String {
    format!(
        "physics = '{physics}'
        model = {{ spacing = 10, velocity_unit = 'm/s', density_unit = 'kg/m3', angle_unit = 'degrees', {model} }}
        wavelet = {{ ricker = {FREQUENCY} }}
        geometry = {{ sources = {{ {source} }}, receivers = {{ {receivers} }} }}
        record = {{ duration = {duration}, interval = {INTERVAL} }}
        solver = {{ {solver} }}
        "
    )
}

/// The default wavelet.
fn ricker(time: f64) -> f64 {
    let phase = (PI * (FREQUENCY * time - 1.5)).powi(2);
    (1.0 - 2.0 * phase) * (-phase).exp()
}

fn largest<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    values
        .into_iter()
        .fold(0.0, |most, value| if value.is_nan() { f64::INFINITY } else { most.max(value.abs()) })
}

/// Asserts that the largest error in `trace` is under `share` of the peak of `exact`, a function of time.
#[track_caller]
fn assert_matches(what: &str, trace: ArrayView1<f64>, exact: impl Fn(f64) -> f64, share: f64) {
    let exact = Array1::from_shape_fn(trace.len(), |sample| exact(sample as f64 * INTERVAL));
    let error = largest(&(&trace - &exact)) / largest(&exact);
    println!("{what}: {error:.2e}");
    assert!(error < share, "{what}: the error is {error:.2e} of the peak");
}
