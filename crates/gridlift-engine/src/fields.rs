//! What a walk sees of the fields, and the way that its tasks take to them.

use std::cell::RefCell;
use std::ops::{Range, RangeInclusive};

use gridlift_compiler::distribute::Distribution;
use gridlift_domain::Values;
use gridlift_kernel::Type;
use gridlift_lang::ir::FieldId;

use crate::processor::Queue;
use crate::program::Program;
use crate::ranks::Exchange;
use crate::store::Place;
use crate::{Arguments, Error};

/// The fields, as far as the tasks that are waiting have got with them.
pub(crate) struct Fields<'a> {
    pub program: &'a Program,
    pub given: &'a Arguments<'a>,
    pub places: &'a [Place],
    pub queue: RefCell<Queue<'a>>,
    /// On several ranks, tasks reach the queue through this.
    pub exchange: Option<RefCell<Exchange<'a>>>,
}

impl<'a> Fields<'a> {
    pub(crate) fn distribution(&self) -> Option<&'a Distribution> {
        self.exchange.as_ref().map(|exchange| exchange.borrow().distribution)
    }

    /// Runs all that is waiting to its end.
    pub(crate) fn flush(&mut self) -> Result<(), Error> {
        let queue = self.queue.get_mut();
        self.exchange.iter_mut().try_for_each(|exchange| exchange.get_mut().finish(queue))?;
        queue.flush();
        Ok(())
    }

    /// Ends a time step. Says whether this is a good moment to look at the fields, or to stop.
    pub(crate) fn end_step(&mut self, steps_left: u64) -> Result<bool, Error> {
        match &mut self.exchange {
            Some(exchange) => exchange.get_mut().end_step(steps_left, self.queue.get_mut()),
            None => Ok(self.queue.get_mut().end_step(steps_left)),
        }
    }

    /// Ends a pass of another loop.
    pub(crate) fn end_inner_pass(&mut self, passes_left: u64) {
        match &mut self.exchange {
            Some(exchange) => exchange.get_mut().end_pass(passes_left),
            None => self.queue.get_mut().end_inner_pass(passes_left),
        }
    }
}

impl Values for Fields<'_> {
    fn scalar(&self, field: FieldId) -> f64 {
        // A local scalar that no kernel uses has no cell.
        let Some(&cell) = self.places[field.0].slots.first() else { return 0.0 };
        let queue = &mut *self.queue.borrow_mut();
        self.exchange.iter().for_each(|exchange| exchange.borrow_mut().settle(field, queue));
        // SAFETY: it is a scalar's.
        unsafe { queue.scalar(cell) }
    }

    fn table(&self, field: FieldId, at: &[i64]) -> i64 {
        self.given.data[field.0].arrays()[0].integer(at)
    }

    fn table_bounds(&self, field: FieldId, _: &[Range<i64>]) -> RangeInclusive<i64> {
        let table = &self.given.data[field.0].arrays()[0];
        let widen = |(least, most): (i64, i64), entry: i64| (least.min(entry), most.max(entry));
        let scan = || match table.layout().element() {
            Type::I32 => {
                table.view::<i32>().fold((i64::MAX, i64::MIN), |bounds, &entry| widen(bounds, entry.into()))
            }
            _ => table.view::<i64>().fold((i64::MAX, i64::MIN), |bounds, &entry| widen(bounds, entry)),
        };
        let bounds = || {
            let (least, most) = scan();
            least..=most
        };
        self.places[field.0].bounds.get_or_init(bounds).clone()
    }
}
