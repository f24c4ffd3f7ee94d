//! Says what a time step exchanges, by giving a window the tasks that a run would.

use gridlift_lang::ir::{Access, Time};

use super::{Distribution, Need, Round, Task, Usage, Window};
use crate::cluster::{Clusters, Symbols};
use crate::tree::Node;

/// A closed window, with the step of each of its tasks.
type Dated<'a> = (Round<'a>, Vec<i64>);

impl Distribution {
    /// Lines about the partition, and about this rank's exchanges in the time loop. Each branch and
    /// inner loop counts once.
    pub fn describe(&self, clusters: &Clusters) -> String {
        let (symbols, partition) = (&clusters.symbols, &self.partition);
        let by = |numbers: Vec<usize>| numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(" × ");
        let block =
            partition.lengths().iter().zip(partition.counts()).map(|(len, &count)| len.div_ceil(count));
        let mut text =
            format!("ranks: {} blocks of up to {}\n", by(partition.counts().to_vec()), by(block.collect()));
        let [first, later] = self.rounds(clusters);
        let is_repeated = |need: &Need| {
            later.iter().flat_map(|it| &it.0.needs).any(|it| it.buffer.field == need.buffer.field)
        };
        for dated @ (round, _) in &first {
            let once: Vec<_> = round.needs.iter().filter(|need| !is_repeated(need)).cloned().collect();
            text += &self.line(symbols, "once", dated, &once);
        }
        let steps = later.iter().flat_map(|(_, steps)| steps);
        let when = match steps.clone().max().zip(steps.min()).map_or(1, |(last, first)| last - first + 1) {
            1 => "every step".into(),
            steps => format!("every {steps} steps"),
        };
        for dated @ (round, _) in &later {
            text += &self.line(symbols, &when, dated, &round.needs);
            for (it, _) in round.tasks.last().into_iter().flat_map(|(task, _)| task.uses()) {
                if let Some(combine) = it.combine.as_ref().filter(|combine| !combine.can_wait) {
                    let (name, ranks) =
                        (symbols.name(it.field), partition.along(self.rank, &combine.axes).len());
                    text += &format!("exchange: {when}, {ranks} ranks combine `{name}`\n");
                }
            }
        }
        text
    }

    /// The rounds up to the first that ends with a step, and those up to the next.
    fn rounds(&self, clusters: &Clusters) -> [Vec<Dated<'_>>; 2] {
        let Clusters { symbols, phases, .. } = clusters;
        let earlier = phases.before.iter().chain(&phases.setup).flat_map(Node::clusters).count();
        let repeats = phases
            .step
            .iter()
            .flat_map(|node| node.clusters().into_iter().map(move |_| !matches!(node, Node::Opening { .. })));
        let usages: Vec<_> =
            self.usages[earlier..].iter().zip(repeats).filter(|it| it.1).map(|it| it.0).collect();
        let (mut window, mut step) = (Window::new(self), 0);
        [(); 2].map(|()| {
            let (mut rounds, mut steps) = (Vec::new(), Vec::new());
            loop {
                for usage in &usages {
                    let task = task(symbols, usage, step);
                    if !window.admits(&task) {
                        rounds.push((window.close(false), std::mem::take(&mut steps)));
                    }
                    window.push(task);
                    steps.push(step);
                    if usage.ends_window() {
                        rounds.push((window.close(false), std::mem::take(&mut steps)));
                    }
                }
                step += symbols.equations.direction().sign();
                if window.end_step() {
                    rounds.push((window.close(true), steps));
                    return rounds;
                }
            }
        })
    }

    fn line(&self, symbols: &Symbols, when: &str, (round, steps): &Dated<'_>, needs: &[Need]) -> String {
        let (mut messages, mut bytes) = (0, 0);
        for from in self.neighbours() {
            let pieces = self.pieces(needs, from, self.rank);
            messages += usize::from(!pieces.is_empty());
            for piece in pieces {
                let entries: i64 = piece.target.iter().map(|range| range.end - range.start).product();
                bytes += entries as usize * symbols.storage[piece.buffer.field.0].element.bytes();
            }
        }
        let show = |need: &Need| {
            let uses = round
                .tasks
                .iter()
                .zip(steps)
                .flat_map(|((task, _), step)| task.uses().map(move |it| (it, step)));
            let mut reads = uses.filter(|((it, buffer), _)| *buffer == need.buffer && !it.reads.is_empty());
            let ((first, _), step) = reads.next().expect("what is needed is read");
            let mut equations = symbols.equations.clone();
            let level = first.level.map(|level| equations.exprs.offset(level, step - steps[0]));
            let shown = equations
                .show_access(&Access { field: first.field, level, at: Default::default() })
                .to_string();
            let boxes = need.boxes.iter().map(|(margin, hole)| {
                let along = |axis: usize| equations.axes[axis].name.clone() + &sides(margin.0[axis]);
                let axes: Vec<_> =
                    self.partition.cuts().filter(|&axis| margin.0[axis] != [0; 2]).map(along).collect();
                axes.join(" by ") + if hole.is_some() { " where it is not overwritten" } else { "" }
            });
            let mut boxes: Vec<_> = boxes.collect();
            boxes.sort();
            format!("`{shown}` at {}", boxes.join(" and "))
        };
        let mut shown: Vec<_> = needs.iter().map(show).collect();
        shown.sort();
        match messages {
            0 => String::new(),
            _ => {
                let (megabytes, ranks) = (bytes as f64 / 1e6, if messages == 1 { "rank" } else { "ranks" });
                format!("exchange: {when}, {megabytes:.3} MB from {messages} {ranks}: {}\n", shown.join("; "))
            }
        }
    }
}

fn sides(sides: [i64; 2]) -> String {
    match sides {
        [low, 0] => format!("-{low}"),
        [0, high] => format!("+{high}"),
        [low, high] if low == high => format!("±{low}"),
        [low, high] => format!("-{low}..+{high}"),
    }
}

fn task<'a>(symbols: &Symbols, usage: &'a Usage, step: i64) -> Task<'a> {
    let levels = usage.uses.iter().map(|it| {
        let level = it.level.map_or(0, |level| step.wrapping_add(symbols.exprs()[level].constant));
        match symbols.equations[it.field].time {
            Time::Circular { .. } => level.rem_euclid(symbols.storage[it.field.0].slots as i64) as usize,
            _ => level as usize,
        }
    });
    Task { usage, bounds: usage.loops.clone(), levels: levels.collect() }
}
