//! Streamed fields give the bits of those in memory, from a few slots.

use std::collections::HashMap;
use std::io;
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::{Arc, Mutex};

use gridlift::ndarray::{Array2, ArrayD};
use gridlift::{Args, Backend, Backing, ErrorKind, Field, Grid, Operator, Options, Program, Report, Result};
use gridlift::{Stage, Store, Stored, TimeFunction};

const SHAPE: [usize; 2] = [12, 20];

const WAVE: &str = "grid x, y; u: TimeFunction(save); boundary u: x = periodic, y.low = odd;
    u[t = 0] = sin(x / 3) * cos(y / 5);
    u[t = 1] = u[t = 0];
    for t { u[t+1] = 2 * u - u[t-1] + 0.2 * u.laplace; }";

/// Reads `u` backward, with its neighbours in space and time.
const IMAGE: &str = "grid x, y; u: TimeFunction(save); image: TimeFunction; boundary u: even;
    for t.rev() { image[t-1] = 0.9 * image + u.laplace * (u[t+1] - u[t-1]); }";

fn operator(text: &str, backend: Backend) -> Operator {
    Operator::new(&Program::parse("test", text).unwrap(), Options::new().backend(backend)).unwrap()
}

fn run(operator: &Operator, u: &mut TimeFunction, steps: Range<i64>) -> Result<Report> {
    Ok(operator.run(&Grid::new(SHAPE), steps, Args::new().bind("u", u))?.report)
}

fn streamed(store: Store, in_flight: usize) -> TimeFunction {
    let mut u = TimeFunction::streamed(SHAPE, store).unwrap();
    u.stream_mut().unwrap().set_in_flight(in_flight).unwrap();
    u
}

fn in_memory(operator: &Operator, steps: Range<i64>) -> TimeFunction {
    let mut u = TimeFunction::saved(SHAPE).unwrap();
    run(operator, &mut u, steps).unwrap();
    u
}

/// The entries of every level.
fn entries(u: &TimeFunction, every: i64) -> Vec<f32> {
    (0..).map_while(|index| u.read_level(index * every).ok()).flatten().collect()
}

fn bits(u: &TimeFunction, every: i64) -> Vec<u32> {
    entries(u, every).into_iter().map(f32::to_bits).collect()
}

fn image(u: &TimeFunction, steps: Range<i64>) -> ArrayD<u32> {
    let mut image = TimeFunction::zeros(SHAPE).unwrap();
    operator(IMAGE, Backend::Auto)
        .run(&Grid::new(SHAPE), steps, Args::new().bind("u", u).bind("image", &mut image))
        .unwrap();
    image.view().mapv(f32::to_bits)
}

fn files_in(directory: &Path) -> usize {
    directory.read_dir().unwrap().count()
}

/// A store that counts how often each piece is written, and fills up after `room` writes.
struct Counting {
    pieces: HashMap<u64, Vec<u8>>,
    log: Arc<Mutex<Log>>,
    room: usize,
}

#[derive(Default)]
struct Log {
    reads: usize,
    writes: usize,
}

impl Backing for Counting {
    fn read(&mut self, offset: u64, piece: &mut [u8]) -> io::Result<()> {
        self.log.lock().unwrap().reads += 1;
        piece.copy_from_slice(self.pieces.get(&offset).unwrap_or(&vec![0; piece.len()]));
        Ok(())
    }

    fn write(&mut self, offset: u64, piece: &[u8]) -> io::Result<()> {
        self.room = self.room.checked_sub(1).ok_or(io::ErrorKind::StorageFull)?;
        self.log.lock().unwrap().writes += 1;
        self.pieces.insert(offset, piece.to_vec());
        Ok(())
    }
}

fn counting(room: usize) -> (Store, Arc<Mutex<Log>>) {
    let log = Arc::default();
    (Store::custom(Counting { pieces: HashMap::new(), log: Arc::clone(&log), room }), log)
}

#[test]
fn every_way_to_name_a_level_gives_the_bits_in_memory() {
    let bodies = [
        (1, "for t { on x in 2..5 { u[t+1] = u + u[x-1] + t; } }"),
        (3, "v: TimeFunction; for t { v[t+1] = v + x; on y in 1..4 { u = v; } u += 1; }"),
        (1, "for t { if t % 3 == 0 { u = t + y; } }"),
        (
            1,
            "u[t = 0] = x; for t { u[t+1] = u[t = 0] + u[t = t / 2] + 1; u[t = 0] += 1; } u[t = 3] += u[t = 30];",
        ),
        (1, "for t { u[t+20] = u + u[t+1] + x; }"),
        (1, "for t.rev() { u[t-1] = u + u[t+1].dy + x * y; }"),
        (2, "for t.rev() { u[t+1] += t; u = u[t+2] + y; }"),
        (1, "for t { repeat 3 { u[t+1] = u[t+1].dx + u + y; } }"),
    ];
    for (every, body) in bodies {
        let text = format!("grid x, y; u: TimeFunction(save, every = {every}); boundary u: edge; {body}");
        for (backend, in_flight) in [(Backend::Auto, 1), (Backend::Auto, 3), (Backend::Interpreter, 1)] {
            let (operator, mut u) = (operator(&text, backend), streamed(Store::memory(), in_flight));
            run(&operator, &mut u, 1..40).unwrap();
            let expected = bits(&in_memory(&operator, 1..40), every);
            assert!(expected.iter().any(|&entry| entry != 0), "{body}");
            assert!(bits(&u, every) == expected, "{body} with {in_flight} in flight on {backend:?}");
        }
    }
}

#[test]
fn a_file_appears_when_committed_and_a_reversed_run_reads_it() {
    let directory = tempfile::tempdir().unwrap();
    let (path, wave) = (directory.path().join("u.npy"), operator(WAVE, Backend::Auto));
    let mut u = streamed(Store::file(&path), 2);
    run(&wave, &mut u, 1..50).unwrap();
    assert!(!path.exists());
    u.stream().unwrap().commit().unwrap();
    assert_eq!(files_in(directory.path()), 1);

    let (opened, expected) = (TimeFunction::open(&path).unwrap(), in_memory(&wave, 1..50));
    assert_eq!(opened.stream().unwrap().shape(), [51, 12, 20]);
    assert_eq!(bits(&opened, 1), bits(&expected, 1));
    assert_eq!(image(&opened, 1..50), image(&expected, 1..50));

    // A longer run works on a copy, which goes when the field does.
    let committed = std::fs::read(&path).unwrap();
    run(&wave, &mut u, 1..60).unwrap();
    assert_eq!(bits(&u, 1), bits(&in_memory(&wave, 1..60), 1));
    drop(u);
    assert_eq!((std::fs::read(&path).unwrap(), files_in(directory.path())), (committed, 1));
}

#[test]
fn a_run_holds_its_offsets_and_the_levels_in_flight_and_copies_each_level_once() {
    let wave = operator(WAVE, Backend::Auto);
    let mut whole = TimeFunction::saved(SHAPE).unwrap();
    let level = run(&wave, &mut whole, 1..199).unwrap().field_bytes / 200;
    for (in_flight, slots) in [(1, 4), (4, 10)] {
        let (store, log) = counting(usize::MAX);
        let mut u = streamed(store, in_flight);
        let bytes = run(&wave, &mut u, 1..199).unwrap().field_bytes;
        assert_eq!((bytes as f64 / level as f64).round(), f64::from(slots));
        image(&u, 1..199);
        let log = log.lock().unwrap();
        assert_eq!((log.writes, log.reads), (200, 200));
    }
    let summary = wave.explain(&Grid::new(SHAPE), &[], Stage::Summary).unwrap();
    assert!(summary.contains("buffer: if streamed with 16 in flight, `u` keeps 34 levels"), "{summary}");
}

#[test]
fn stretches_a_cancellation_and_a_change_between_them_give_the_bits_in_memory() {
    for backend in [Backend::Auto, Backend::Interpreter] {
        let wave = operator(WAVE, backend);
        let fields = [streamed(Store::compressed(), 2), TimeFunction::saved(SHAPE).unwrap()];
        let [found, expected] = fields.map(|mut u| {
            let mut run = wave.start(&Grid::new(SHAPE), 1..40, Args::new().bind("u", &mut u)).unwrap();
            run.advance(7, Args::new().bind("u", &mut u)).unwrap();
            u.write_level(8, &(u.read_level(8).unwrap() * 0.5)).unwrap();
            if u.stream().is_ok() {
                let stop = |_| ControlFlow::Break(());
                let error = run.advance_with(30, Args::new().bind("u", &mut u), stop).unwrap_err();
                std::assert_matches!(error.kind(), ErrorKind::Cancelled { .. });
                assert!(u.read_level(run.step()).unwrap().iter().any(|&entry| entry != 0.0));
            }
            run.finish(Args::new().bind("u", &mut u)).unwrap();
            bits(&u, 1)
        });
        assert_eq!(found, expected);
    }
}

#[test]
fn a_lossy_or_narrow_store_rounds_each_level_once_and_saves_memory() {
    for backend in [Backend::Auto, Backend::Interpreter] {
        let wave = operator(WAVE, backend);
        let exact = entries(&in_memory(&wave, 1..60), 1);
        assert!(exact.iter().all(|entry| entry.abs() < 4.0));
        let stores = [(Store::lossy(0.01), 0.01), (Store::memory().stored_as(Stored::F16), 1.0 / 1024.0)];
        for (store, bound) in stores {
            let mut u = streamed(store, 1);
            run(&wave, &mut u, 1..60).unwrap();
            let worst = entries(&u, 1).iter().zip(&exact).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
            assert!(0.0 < worst && worst <= bound, "{worst} against {bound}");
            assert!(u.stream().unwrap().memory_bytes() <= size_of_val(&exact[..]) / 2);
        }
    }
}

#[test]
fn a_full_disk_stops_the_run_and_the_commit() {
    for backend in [Backend::Auto, Backend::Interpreter] {
        let mut u = streamed(counting(0).0, 2);
        let error = run(&operator(WAVE, backend), &mut u, 1..50).unwrap_err();
        assert_eq!(*error.kind(), ErrorKind::Store);
        assert!(error.to_string().contains("cannot write level 0 of the store: the disk is full"), "{error}");
    }
    let mut u = streamed(counting(20).0, 2);
    assert!(run(&operator(WAVE, Backend::Auto), &mut u, 1..50).unwrap_err().to_string().contains("level 20"));
    assert!(u.stream().unwrap().commit().is_err());
}

#[test]
fn fields_that_do_not_fit_are_refused() {
    let refusal =
        |text: &str, mut u| run(&operator(text, Backend::Auto), &mut u, 1..9).unwrap_err().to_string();
    let circular = "grid x, y; u: TimeFunction; for t { u[t+1] = u + 1; }";
    assert!(refusal(circular, streamed(Store::memory(), 1)).contains("`u` is a circular TimeFunction"));
    assert!(refusal(WAVE, TimeFunction::streamed([12, 21], Store::memory()).unwrap()).contains("12, 21]"));

    let mut u = streamed(Store::memory(), 1);
    u.write_level(4, &Array2::ones(SHAPE)).unwrap();
    assert!(u.level(4).unwrap_err().to_string().contains("read_level"));
    assert!(u.write_level(0, &Array2::ones([20, 12])).is_err());
    let error =
        operator(IMAGE, Backend::Auto).run(&Grid::new(SHAPE), 1..9, Args::new().bind("u", &u)).unwrap_err();
    assert!(error.to_string().contains("need 10 saved levels of `u`, but it has 5"), "{error}");
    assert!(Field::TimeFunction(u).fill(1.0).is_err());
}

#[test]
fn a_struct_from_the_macro_takes_a_streamed_field() {
    gridlift::stencil! { struct Count; grid x, y; u: TimeFunction(save); for t { u[t+1] = u + 1; } }
    let mut u = streamed(Store::compressed(), 1);
    Count::<f32>::new().unwrap().run(&Grid::new(SHAPE), 0..20, CountArgs { u: &mut u }).unwrap();
    assert!(u.read_level(13).unwrap().iter().all(|&entry| entry == 13.0));
}
