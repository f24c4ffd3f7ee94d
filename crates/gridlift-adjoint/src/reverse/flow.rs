//! Which values outlast the statement that reads them, and which fields carry something from step to step.

use gridlift_lang::ir::{Access, Equations, FieldId, Time, Update};

use super::Shapes;
use super::ledger::Region;
use crate::algebra::reads;
use crate::tree::{Context, Domain, Node, Write, writes};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Section {
    Before,
    Step,
    After,
}

impl Section {
    pub const ALL: [Self; 3] = [Self::Before, Self::Step, Self::After];
}

/// What the program does with one field.
#[derive(Clone, Default)]
struct Usage {
    /// By section, how many statements write it.
    writers: [usize; 3],
    /// Whether a statement outside the time loop touches it.
    is_used_outside: bool,
    /// How many different entries the statements of a step read or write, each counting its own.
    touches: usize,
    /// Whether no step sees what an earlier one left in it.
    is_scratch: bool,
    /// For a saved field, how far ahead of `t` the one level lies that each step writes.
    front: Option<i64>,
    /// Whether a step that runs again leaves that level as it was.
    is_repeatable: bool,
}

pub(super) struct Flow(Vec<Usage>);

impl Flow {
    /// The fields from `declared` on are temporaries, which are written just before they are read.
    pub fn new(shapes: &mut Shapes, sections: &[Vec<Node>; 3], declared: usize) -> Self {
        let mut usages = vec![Usage::default(); shapes.equations.fields.len()];
        // For each field, the writes of a step that touch it, how, and whether they run at every step.
        let mut touches = vec![Vec::new(); usages.len()];
        for (section, nodes) in Section::ALL.into_iter().zip(sections) {
            for node in nodes {
                for write in writes(std::slice::from_ref(node)) {
                    usages[write.target.field.0].writers[section as usize] += 1;
                    let old = (write.update == Update::Add).then(|| write.target.clone());
                    let read = reads(&shapes.equations.exprs, write.value).into_iter().chain(old);
                    for (access, is_write) in read.map(|it| (it, false)).chain([(write.target.clone(), true)])
                    {
                        usages[access.field.0].is_used_outside |= section != Section::Step;
                        let certain = (is_write && matches!(node, Node::Write(_))).then_some(write);
                        touches[access.field.0]
                            .extend((section == Section::Step).then_some((access, is_write, certain)));
                    }
                }
            }
        }
        for (id, (usage, touches)) in usages.iter_mut().zip(touches).enumerate() {
            let (time, local) = (shapes.equations.fields[id].time, shapes.equations.fields[id].local);
            usage.touches = touches.len();
            let mut covers = |certain: Option<&Write>, is_any_box: bool| {
                let region = certain.and_then(|write| {
                    // The one guard of a level that may not exist holds for whatever reads that level too.
                    let skips_levels = matches!(time, Time::Saved { every: 2.. });
                    let mut context = write.context.clone();
                    if skips_levels && context.guards.len() == 1 {
                        context.guards.clear();
                    }
                    shapes.replaced(&context, write)
                });
                region.is_some_and(|region| is_any_box || region == shapes.stored(FieldId(id)))
            };
            if time == Time::Constant {
                let has_one_writer = local && usage.writers == [0, 1, 0];
                usage.is_scratch =
                    id >= declared || touches.first().is_some_and(|it| covers(it.2, has_one_writer));
            } else if let Time::Saved { .. } = time {
                let covered: Vec<_> = touches.iter().map(|it| covers(it.2, false)).collect();
                let offsets: Vec<_> =
                    touches.iter().map(|it| (ahead(&shapes.equations, &it.0), it.1)).collect();
                let mut written = offsets.iter().filter(|(_, is_write)| *is_write).map(|(offset, _)| *offset);
                usage.front =
                    written.next().flatten().filter(|&front| written.all(|other| other == Some(front)));
                let is_settled = |(position, &(offset, is_write)): (usize, &(Option<i64>, bool))| {
                    is_write
                        || offset.is_some() && offset < usage.front
                        || offset == usage.front && covered[..position].contains(&true)
                };
                usage.is_repeatable = usage.front.is_some() && offsets.iter().enumerate().all(is_settled);
            }
        }
        Self(usages)
    }

    /// How many fields the program had.
    pub fn fields(&self) -> usize {
        self.0.len()
    }

    pub fn is_scratch(&self, field: FieldId) -> bool {
        self.0[field.0].is_scratch
    }

    /// Whether its values matter only within a step.
    pub fn is_private_to_step(&self, field: FieldId) -> bool {
        self.is_scratch(field) && !self.0[field.0].is_used_outside
    }

    /// Whether steps that run again would find it changed, or change it.
    pub fn changes(&self, field: FieldId) -> bool {
        let Usage { writers: [_, in_step, after], is_repeatable, .. } = self.0[field.0];
        after > 0 || in_step > 0 && !is_repeatable
    }

    /// Whether steps that run again write the caller's own array, which must get the same values.
    pub fn is_rewritten(&self, field: FieldId) -> bool {
        self.0.get(field.0).is_some_and(|usage| usage.is_repeatable) && !self.changes(field)
    }

    /// Whether one read in the time loop is all that the program does with it.
    pub fn is_read_once(&self, field: FieldId) -> bool {
        self.0[field.0].touches == 1 && !self.0[field.0].is_used_outside
    }

    /// Whether no statement before this step writes the saved level that the step writes.
    pub fn is_first_written_now(&self, field: FieldId) -> bool {
        self.0[field.0].front.is_some() && self.0[field.0].writers[Section::Before as usize] == 0
    }

    /// Whether what a statement of `section` reads at `access` is gone when the program ends.
    pub fn is_lost(&self, equations: &Equations, section: Section, access: &Access) -> bool {
        let Some(usage) = self.0.get(access.field.0) else { return false };
        let is_behind =
            section == Section::Step && ahead(equations, access).is_some_and(|it| Some(it) < usage.front);
        let later = if is_behind { Section::After } else { section };
        matches!(equations[access.field].time, Time::Circular { .. })
            || usage.writers[later as usize..].iter().any(|&count| count > 0)
    }
}

/// How many steps ahead of `t` the level is.
fn ahead(equations: &Equations, access: &Access) -> Option<i64> {
    Some(equations.exprs[access.level?].as_step_offset()?.saturating_mul(equations.direction().sign()))
}

impl Shapes {
    /// The box that `write` replaces whenever it is reached, if that is known.
    pub(super) fn written_region(&mut self, write: &Write) -> Option<Region> {
        self.replaced(&write.context, write)
    }

    fn replaced(&mut self, context: &Context, write: &Write) -> Option<Region> {
        let is_sample = matches!(write.domain, Domain::Sample(_));
        let region = self.region(context, &write.target).filter(|_| write.update == Update::Set);
        region.map(|region| if is_sample { self.stored(write.target.field) } else { region })
    }
}
