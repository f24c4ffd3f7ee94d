//! Prints clusters and plans, for `explain` and for tests.

use std::fmt::{self, Display, Formatter};

use gridlift_kernel::{Kernel, Layout, Loop};
use gridlift_lang::ir::{Access, Direction, FieldId, Term, Time};

use crate::cluster::{Cluster, Clusters, Symbols, Write};
use crate::dependence::distance;
use crate::linearize::{Level, Plan, Routine};
use crate::tree::{Node, Phases};

type Leaf<'a, C> = dyn Fn(&C) -> String + 'a;

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}\n")).collect()
}

impl Symbols {
    fn show_phases<C>(&self, phases: &Phases<C>, leaf: &Leaf<C>) -> String {
        let blocks = phases.blocks().map(|(name, block)| (name, self.show_block(block, leaf)));
        blocks
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| format!("{name}:\n{}", indented(text)))
            .collect()
    }

    fn show_block<C>(&self, block: &[Node<C>], leaf: &Leaf<C>) -> String {
        let equations = &self.equations;
        let show = |node: &Node<C>| {
            let head = match node {
                Node::Cluster(cluster) => return leaf(cluster),
                Node::Check(_) => return String::new(),
                Node::Guard { guards, .. } => {
                    let tests: Vec<_> =
                        guards.iter().map(|&guard| format!("{} == 0", equations.show_index(guard))).collect();
                    format!("when {}", tests.join(" && "))
                }
                Node::Opening { steps, .. } => format!("while fewer steps are done than {steps}"),
                Node::On { axis, range, .. } => {
                    format!("on {} in {}", equations[*axis].name, equations.show_range(*range))
                }
                Node::Sweep { axis, range, direction, in_kernel, .. } => {
                    let way = if *direction == Direction::Up { "up" } else { "down" };
                    let place = if *in_kernel { ", in the kernel" } else { "" };
                    format!("sweep {} {way} {}{place}", equations[*axis].name, equations.show_range(*range))
                }
                Node::If { condition, .. } => format!("if {}", self.name(*condition)),
                Node::Repeat { count, until, .. } => {
                    let until = until.map_or_default(|flag| format!(" until {}", self.name(flag)));
                    format!("repeat {}{until}", equations.show_index(*count))
                }
            };
            let bodies: Vec<_> =
                node.blocks().iter().map(|body| indented(&self.show_block(body, leaf))).collect();
            format!("{head}:\n{}", bodies.join("else:\n"))
        };
        block.iter().map(show).collect()
    }

    fn show_nest(&self, nest: &Cluster) -> String {
        let equations = &self.equations;
        let loops = nest.dims.iter().map(|dim| {
            let order = if dim.order == Loop::Independent { "" } else { " in order" };
            format!(
                "{}{} in {:?}{order}",
                equations[dim.var.axis].name,
                "'".repeat(dim.var.depth as usize),
                dim.range
            )
        });
        let loops = loops.collect::<Vec<_>>().join(", ");
        let statements = nest.statements.iter().map(|statement| {
            let operator = match statement.write {
                Write::Set => "=".into(),
                Write::Scatter if nest.points.is_some() => "+= weight *".into(),
                Write::Scatter => "+=".into(),
                Write::Reduce(op) => format!("= {op:?} along the row of").to_lowercase(),
            };
            format!(
                "{} {operator} {}\n",
                equations.show_access(&statement.target),
                equations.show(statement.value)
            )
        });
        let statements: String = statements.collect();
        match nest.points {
            Some(_) => format!("for entries around points, {loops}:\n{}", indented(&statements)),
            None if loops.is_empty() => statements,
            None => format!("for {loops}:\n{}", indented(&statements)),
        }
    }

    /// How far the cluster reads each field that some statement writes.
    fn show_dependences(&self, cluster: &Cluster) -> String {
        let reads = cluster.nests().flat_map(|nest| nest.reads(self.exprs()));
        let mut reads: Vec<_> = reads.filter(|read| self.equations[read.field].written).collect();
        reads.sort_unstable();
        let show = |reads: &[Access]| {
            let first = &reads[0];
            let along = |position: usize| {
                let index = &self.exprs()[first.at[position]];
                let shifts = reads.iter().map(|read| {
                    Some(distance(self.exprs(), read.at[position], first.at[position])? + index.constant)
                });
                match (shifts.collect::<Option<Vec<_>>>(), &index.terms[..]) {
                    (Some(shifts), [(Term::Var(_), 1)]) => {
                        format!(
                            "{}..={}",
                            shifts.iter().min().unwrap_or(&0),
                            shifts.iter().max().unwrap_or(&0)
                        )
                    }
                    _ => "*".into(),
                }
            };
            let level = first
                .level
                .map(|level| format!("[{}]", self.equations.show_index(level)))
                .unwrap_or_default();
            let shifts: Vec<_> = (0..first.at.len()).map(along).collect();
            format!("{}{level} at ({})", self.name(first.field), shifts.join(", "))
        };
        let buffers: Vec<_> =
            reads.chunk_by(|a, b| (a.field, a.level) == (b.field, b.level)).map(show).collect();
        if buffers.is_empty() { String::new() } else { format!("// depends on {}\n", buffers.join(", ")) }
    }

    fn show_index_macro(&self, field: FieldId, layout: &Layout, strides: &mut Vec<usize>) -> String {
        let (declared, storage) = (&self.equations[field], &self.storage[field.0]);
        let (level, slot) = match declared.time {
            Time::Constant => (None, ""),
            Time::Circular { .. } => (Some("t0"), "[t0]"),
            Time::Saved { .. } => (Some("level"), ""),
        };
        let names: Vec<_> = level
            .into_iter()
            .chain(declared.axes.iter().map(|along| &*self.equations[along.axis].name))
            .collect();
        let starts = storage
            .extents
            .iter()
            .rev()
            .map(|extent| if storage.rolling { 0 } else { extent.start })
            .chain([0]);
        let mut terms: Vec<_> = names.iter().rev().zip(layout.strides().iter().rev()).zip(starts).collect();
        terms.reverse();
        let terms = terms.into_iter().map(|((name, &stride), start)| {
            let index = if start == 0 {
                name.to_string()
            } else {
                format!("({name} - {start})").replace("- -", "+ ")
            };
            if stride == 1 {
                return index;
            }
            strides.extend((!strides.contains(&stride)).then_some(stride));
            format!("{index}*s{}", strides.iter().position(|&known| known == stride).expect("just added"))
        });
        let offset = terms.collect::<Vec<_>>().join(" + ");
        format!(
            "{0}({1}) = {0}{slot}[{2}]\n",
            declared.name,
            names.join(", "),
            if offset.is_empty() { "0" } else { &offset }
        )
    }

    fn show_routine(&self, routine: &Routine) -> String {
        let buffer = |slot: usize| {
            let bound = routine.bindings.iter().find(|binding| binding.slot == slot).map(|binding| {
                match binding.level {
                    Level::Only => self.name(binding.field).to_string(),
                    Level::Modulo(modulo) => format!("{}[t{modulo}]", self.name(binding.field)),
                    Level::Saved(level) => {
                        format!("{}[{}]", self.name(binding.field), self.equations.show_index(level))
                    }
                }
            });
            let rolling = || {
                routine.scratch.iter().find(|it| it.slot == slot).map(|it| self.name(it.field).to_string())
            };
            bound.or_else(rolling).unwrap_or_else(|| format!("entries{slot}"))
        };
        let show = |title: String, kernel: &Kernel| format!("{title}:\n{}", indented(&kernel.show(&buffer)));
        let prologue = routine.prologue.iter().map(|kernel| show("prologue".into(), kernel));
        let producers =
            routine.producers.iter().map(|it| show(format!("producer, reaching {:?}", it.reach), &it.kernel));
        let ranges: Vec<_> = routine.loops.iter().map(|(range, _)| range).collect();
        let own = show(format!("kernel over {ranges:?}"), &routine.kernel);
        let guests = routine.guests.iter().map(|(it, range)| show(format!("guest over {range:?}"), it));
        prologue.chain(producers).chain([own]).chain(guests).collect()
    }
}

impl Display for Clusters {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let symbols = &self.symbols;
        for (field, storage) in symbols.equations.fields.iter().zip(&symbols.storage) {
            if matches!(field.time, Time::Circular { .. }) {
                writeln!(f, "{}: level t+k is in slot (t+k) % {}", field.name, storage.slots)?;
            }
        }
        let leaf = |cluster: &Cluster| {
            let guest = |guest| indented(&format!("and its share of: {}", symbols.show_nest(guest)));
            let own = cluster.producers.iter().chain([cluster]).map(|nest| symbols.show_nest(nest));
            symbols.show_dependences(cluster)
                + &own.chain(cluster.guests.iter().map(guest)).collect::<String>()
        };
        f.write_str(&symbols.show_phases(&self.phases, &leaf))
    }
}

impl Plan {
    /// The index macros, the modulo dimensions and the kernels of the plan for `clusters` and `layouts`.
    pub fn show(&self, clusters: &Clusters, layouts: &[Layout]) -> String {
        let symbols = &clusters.symbols;
        let (mut text, mut strides) = (String::new(), Vec::new());
        for (field, layout) in layouts.iter().enumerate().map(|(field, layout)| (FieldId(field), layout)) {
            let rolling =
                self.routines.iter().flat_map(|routine| &routine.scratch).find(|it| it.field == field);
            if rolling.is_some() || self.uses(field) {
                text +=
                    &symbols.show_index_macro(field, rolling.map_or(layout, |it| &it.layout), &mut strides);
            }
        }
        text.extend(strides.iter().enumerate().map(|(name, stride)| format!("s{name} = {stride}\n")));
        let modulos = self.modulos.iter().enumerate();
        text.extend(
            modulos.map(|(name, modulo)| format!("t{name} = (t + {}) % {}\n", modulo.offset, modulo.size)),
        );
        text + &symbols.show_phases(&self.phases, &|&routine| symbols.show_routine(&self.routines[routine]))
    }

    /// Whether any kernel is given a buffer of `field`.
    pub fn uses(&self, field: FieldId) -> bool {
        self.routines.iter().flat_map(|routine| &routine.bindings).any(|binding| binding.field == field)
    }
}
