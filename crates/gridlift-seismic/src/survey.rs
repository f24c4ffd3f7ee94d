//! Traces, grouped into shots.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};

use crate::lattice::{AXIS_NAMES, Lattice, Point, Z};

pub struct Trace {
    /// Its place among the traces of the records, from 0.
    pub index: usize,
    pub record: Option<i32>,
    pub source: Point,
    pub receiver: Point,
}

#[derive(Debug)]
pub struct Shot {
    pub record: i32,
    pub source: Point,
    pub receivers: Vec<Point>,
    /// Each receiver's trace in the records.
    pub traces: Vec<usize>,
}

impl Shot {
    pub fn points(&self) -> impl Iterator<Item = Point> + Clone {
        self.receivers.iter().copied().chain([self.source])
    }
}

/// Shots in the order of their first traces.
#[derive(Default)]
pub struct Survey {
    pub shots: Vec<Shot>,
    known: HashMap<(Option<i32>, [u64; 3]), usize>,
}

impl Survey {
    /// Adds a trace to the shot with its record number and source, if both ends are in the model.
    pub fn add(&mut self, Trace { index, record, source, receiver }: Trace, lattice: &Lattice) -> Result<()> {
        let line = self.shots.first().map_or(source[1], |first| first.source[1]);
        for (name, point) in [("source", source), ("receiver", receiver)] {
            if let Some(axis) = lattice.outside(point) {
                let help = match axis == Z && point[Z] < lattice.origin[Z] {
                    true => {
                        "z is depth; for headers that hold depths as positive elevations, set \
                         `elevations_are_depths = true` in `[geometry]`"
                    }
                    false => "positions are in metres; check `origin`, `spacing` and `axes` in `[model]`",
                };
                bail!(
                    "the {name} at {} = {} m is outside the model, which spans {} to {} m\nhelp: {help}",
                    AXIS_NAMES[axis],
                    point[axis],
                    lattice.origin[axis],
                    lattice.end(axis)
                );
            }
            ensure!(
                lattice.is_3d() || (point[1] - line).abs() <= lattice.spacing[0],
                "the {name} is at y = {} m and the first source at y = {line} m, but a 2-D model needs \
                 a line along x\n\
                 help: give distances along the line in a `table`",
                point[1]
            );
        }
        let next = self.shots.len();
        let shot = *self.known.entry((record, source.map(f64::to_bits))).or_insert(next);
        if shot == next {
            let record = record.unwrap_or(next as i32 + 1);
            self.shots.push(Shot { record, source, receivers: Vec::new(), traces: Vec::new() });
        }
        self.shots[shot].receivers.push(receiver);
        self.shots[shot].traces.push(index);
        Ok(())
    }
}
