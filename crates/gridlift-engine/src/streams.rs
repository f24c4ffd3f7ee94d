//! Buffering: a streamed field is computed in a circular buffer, sized from the levels that the plan names.

use gridlift_compiler::{Binding, Level, Node, Plan};
use gridlift_kernel::Layout;
use gridlift_lang::ir::{Equations, FieldId, FieldKind, IndexId, Time};
use gridlift_stream::{Demand, Ring, Stream, Window};

use crate::processor::Queue;
use crate::program::Specialized;
use crate::{Data, Error};

/// Offsets with more levels than this between them get windows of their own: reading a level twice
/// is then better than holding all those between.
const WIDEST_GAP: i64 = 8;

/// The circular buffer of each streamed field.
#[derive(Default)]
pub(crate) struct Rings(Vec<(FieldId, Ring)>);

impl Rings {
    /// Gives each stream a ring: the one from the last call, if its levels are still good.
    pub(crate) fn open(
        &mut self,
        specialized: &Specialized,
        plan: &Plan,
        data: &[Data<'_>],
    ) -> Result<(), Error> {
        self.0.retain_mut(|(field, ring)| data[field.0].stream().is_some_and(|stream| ring.resume(stream)));
        for (field, stream) in streams(data) {
            let equations = &specialized.clusters.symbols.equations;
            if equations[field].written {
                stream.check_writable()?;
            }
            if self.0.iter().all(|&(known, _)| known != field) {
                let layout = slot_layout(specialized, field);
                let ghosts = specialized.halos[field.0].ghosts(&layout);
                self.0.push((field, Ring::new(stream, demand(equations, plan, field), layout, ghosts)?));
            }
        }
        Ok(())
    }

    /// Brings the streams up to date, once no task is waiting. A ring that fails is dropped.
    pub(crate) fn settle(&mut self, data: &[Data<'_>]) -> Result<(), Error> {
        let mut outcome = Ok(());
        self.0.retain_mut(|(field, ring)| {
            let stream = data[field.0].stream().expect("only streams have rings");
            ring.settle(stream).map_err(|error| outcome = Err(error.into())).is_ok()
        });
        outcome
    }

    /// Moves every ring on to `step`. `flush` runs the waiting tasks.
    pub(crate) fn go_to(&mut self, step: i64, flush: &mut dyn FnMut()) -> Result<(), Error> {
        Ok(self.0.iter_mut().try_for_each(|(_, ring)| ring.go_to(step, flush))?)
    }

    /// The address of index `row` of a streamed field, good until the task at hand has run.
    pub(crate) fn address(
        &mut self,
        equations: &Equations,
        binding: &Binding,
        row: usize,
        queue: &mut Queue<'_>,
    ) -> Result<u64, Error> {
        let (_, ring) = self.0.iter_mut().find(|(field, _)| *field == binding.field).expect("it was opened");
        let is_stray = level(binding).is_some_and(|level| equations.exprs[level].as_step_offset().is_none());
        let writes = !binding.written.is_empty();
        let array = ring.lend(row, is_stray, writes, &mut || queue.flush())?;
        let Some(gpu) = queue.gpu() else { return Ok(array.origin() as u64) };
        // SAFETY: the ring owns the array, and flushes the queue before it uses it.
        Ok(unsafe { gpu.pinned_address(array, writes) }?)
    }

    /// Says that the task at hand has all its addresses.
    pub(crate) fn end_task(&mut self) {
        self.0.iter_mut().for_each(|(_, ring)| ring.end_task());
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.iter().map(|(_, ring)| ring.bytes()).sum()
    }
}

fn streams<'a>(data: &'a [Data<'_>]) -> impl Iterator<Item = (FieldId, &'a Stream)> {
    data.iter().enumerate().filter_map(|(field, data)| Some((FieldId(field), data.stream()?)))
}

fn level(binding: &Binding) -> Option<IndexId> {
    if let Level::Saved(level) = binding.level { Some(level) } else { None }
}

/// One level, with the strides that kernels are compiled for when the caller gives no array.
fn slot_layout(specialized: &Specialized, field: FieldId) -> Layout {
    let empty = &specialized.own_layouts[field.0];
    let layout = Layout::new(empty.element(), &[&[1], &empty.shape()[1..]].concat(), empty.halo());
    layout.filter(|layout| layout.strides() == empty.strides()).expect("no levels take the room of one")
}

fn demand(equations: &Equations, plan: &Plan, field: FieldId) -> Demand {
    let Time::Saved { every } = equations[field].time else { unreachable!("only saved fields are streamed") };
    let levels_of = |&routine: &usize| {
        plan.routines[routine].bindings.iter().filter(move |binding| binding.field == field).filter_map(level)
    };
    let at_once = plan.phases.clusters().map(|routine| levels_of(routine).count()).max().unwrap_or(0);
    let mut in_loop: Vec<_> = plan.phases.step.iter().flat_map(Node::clusters).flat_map(levels_of).collect();
    in_loop.sort_unstable();
    in_loop.dedup();
    let mut offsets: Vec<_> = in_loop.iter().filter_map(|&it| equations.exprs[it].as_step_offset()).collect();
    offsets.sort_unstable();

    let mut windows: Vec<Window> = Vec::new();
    for &offset in &offsets {
        let is_near = |window: &&mut Window| {
            offset.checked_sub(window.first).is_some() && (offset - window.last) / every <= WIDEST_GAP
        };
        match windows.last_mut().filter(is_near) {
            Some(window) => window.last = offset,
            None => windows.push(Window { first: offset, last: offset }),
        }
    }
    Demand {
        windows,
        strays: in_loop.len() - offsets.len(),
        at_once,
        every,
        sign: equations.direction().sign(),
    }
}

/// What streaming would leave in memory of each saved field, a line for each.
pub(crate) fn describe(specialized: &Specialized, plan: &Plan) -> String {
    let equations = &specialized.clusters.symbols.equations;
    let is_saved = |&field: &FieldId| {
        equations[field].kind == FieldKind::Dense && matches!(equations[field].time, Time::Saved { .. })
    };
    let line = |field: FieldId| {
        let level_bytes = specialized.own_layouts[field.0].bytes();
        let in_flight = Stream::default_in_flight(level_bytes);
        let slots = demand(equations, plan, field).slots(in_flight);
        format!(
            "buffer: if streamed with {in_flight} in flight, `{}` keeps {slots} levels in memory, {:.3} MB\n",
            equations[field].name,
            slots as f64 * level_bytes as f64 / 1e6
        )
    };
    (0..equations.fields.len()).map(FieldId).filter(is_saved).filter(|&it| plan.uses(it)).map(line).collect()
}
