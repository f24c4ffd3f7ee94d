//! Looks now and then for NaN in a sample of the wavefields, so that an unstable run stops early.

use gridlift_lang::ir::{Equations, FieldId, Time};

use crate::Error;

/// The steps between looks double from the first to the second.
const INTERVALS: [u64; 2] = [16, 256];

#[derive(Default)]
pub(crate) struct Watch {
    fields: Vec<FieldId>,
    looks: u32,
    /// The step of the last look.
    last_look: Option<i64>,
    /// What the last look found. A program may pass through NaN on purpose, so it takes two.
    suspect: Option<(FieldId, [i64; 2])>,
}

impl Watch {
    pub(crate) fn add(&mut self, equations: &Equations, field: FieldId) {
        let declared = &equations[field];
        self.fields
            .extend((declared.written && matches!(declared.time, Time::Circular { .. })).then_some(field));
    }

    pub(crate) fn start(&mut self, step: i64) {
        self.last_look.get_or_insert(step);
    }

    /// Looks if it is time to. `has_nan` also gets a number that differs from look to look.
    pub(crate) fn look(
        &mut self,
        step: i64,
        mut has_nan: impl FnMut(FieldId, usize) -> bool,
    ) -> Result<(), Error> {
        let last = self.last_look.unwrap_or(step);
        if step.abs_diff(last) < INTERVALS[1].min(INTERVALS[0] << self.looks.min(8)) {
            return Ok(());
        }
        self.last_look = Some(step);
        self.looks = self.looks.wrapping_add(1);
        let turn = self.looks as usize * 7;
        if let Some((field, [from, to])) = self.suspect.filter(|&(field, _)| has_nan(field, turn)) {
            return Err(Error::BlownUp { field, steps: if from < to { from..to } else { to + 1..from + 1 } });
        }
        self.suspect =
            self.fields.iter().find(|&&field| has_nan(field, turn)).map(|&field| (field, [last, step]));
        Ok(())
    }
}
