//! Damages files at random. `GRIDLIFT_MUTATIONS` sets how many.

use std::io;

use gridlift_segy::{Dialect, Reader, Sampling, Writer};

use crate::{BIG, Bytes, LITTLE, ramp};

fn mutate(file: &Bytes, random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = file.bytes.clone();
    for _ in 0..random.usize(1..5) {
        let trace = random.choice(&file.traces).unwrap();
        let in_header = [3217, 3221, 3225, 3255, 3269, 3273, 3297, 3501, 3505, 3507, 3513, 3521, 3529];
        let at = match random.u8(..4) {
            0 => random.usize(..=bytes.len()),
            1 => {
                trace
                    + random
                        .choice([28, 68, 70, 108, 114, 116, 180, 184, 214, random.clone().usize(..240)])
                        .unwrap()
            }
            _ => random.choice(in_header).unwrap() - 1 + random.usize(..2),
        };
        let fill = random.choice([0, 1, 2, 25, 0x7f, 0x80, 0xff]).unwrap();
        let (len, is_noise) = (1 << random.u8(..4), random.bool());
        match random.u8(..24) {
            0 => bytes.truncate(at),
            1 => bytes.extend(vec![fill; random.choice([1, 240, 3200]).unwrap()]),
            2 => random.fill(&mut bytes),
            _ => bytes
                .iter_mut()
                .skip(at)
                .take(len)
                .for_each(|byte| *byte = if is_noise { random.u8(..) } else { fill }),
        }
    }
    bytes
}

fn read_everything(file: &Reader, len: usize) -> io::Result<()> {
    let least_bytes: usize = (0..file.traces()).map(|trace| 240 + file.samples_in(trace)).sum();
    assert!(least_bytes <= len, "it promises more than the file holds");
    assert!(file.sampling().is_none_or(|sampling| sampling.interval() > 0.0));
    assert_eq!(file.shots()?.iter().map(|shot| shot.len()).sum::<usize>(), file.traces());
    assert!(file.cube()?.is_none_or(|[lines, along]| lines * along == file.traces()));
    assert_eq!(file.read_all()?.dim(), (file.traces(), file.samples()));
    for dialect in [Dialect::Segy, Dialect::SeismicUnix] {
        // A header may hold what the other dialect cannot.
        let _ = Writer::copy(io::sink(), dialect, file, file.sampling().unwrap_or(Sampling::Time(1.0)));
    }
    Ok(())
}

#[test]
fn damaged_files_are_read_or_refused() {
    let traces = ramp(4, 6);
    let modern =
        Bytes::segy(LITTLE, 3, 2).with(3501, 2u8).with(3297, 0x0102_0304).with(3507, 1).with(3505, -1i16);
    let modern = modern.then(format!("{:3200}", "((SEG: EndText))").as_bytes());
    let files = [
        (Bytes::segy(BIG, 1, 6).floats(&traces), "a.sgy"),
        (modern.trace(480, 2, &[1; 4]).trace(480, 2, &[2; 4]), "a.sgy"),
        (Bytes::segy(BIG, 5, 6).floats(&traces).floats(&ramp(2, 9)), "a.sgy"),
        (Bytes::seismic_unix(LITTLE).floats(&traces), "a.su"),
    ];
    let rounds = std::env::var("GRIDLIFT_MUTATIONS").map_or(2000, |count| count.parse().unwrap());
    let (folder, mut read) = (tempfile::tempdir().unwrap(), 0);
    for seed in 0..rounds {
        let (file, name) = &files[seed % files.len()];
        let (bytes, path) =
            (mutate(file, &mut fastrand::Rng::with_seed(seed as u64)), folder.path().join(name));
        std::fs::write(&path, &bytes).unwrap();
        let outcome = std::panic::catch_unwind(|| read_everything(&Reader::open(&path)?, bytes.len()));
        match outcome.unwrap_or_else(|_| panic!("seed {seed}")) {
            Ok(()) => read += 1,
            Err(error) => assert!(error.to_string().contains(name), "seed {seed}: {error}"),
        }
    }
    assert!((rounds / 10..rounds * 9 / 10).contains(&read), "{read} of {rounds} were read");
}
