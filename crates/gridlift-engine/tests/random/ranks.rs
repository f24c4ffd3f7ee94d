//! Random programs on ranks that are threads.

use fastrand::Rng;
use gridlift_cuda::Gpu;
use gridlift_engine::{Backend, Engine, Error, Partition, Ranks};
use gridlift_lang::ir::{FieldId, FieldKind};
use gridlift_ranks::Communicator;
use ndarray::{ArrayBase, ArrayD, ArrayViewD, Axis, IxDyn, RawData, Slice};

use crate::execute::{Case, Outcome, Setup};
use crate::generator::{Line, Size, generate};
use crate::setups::{plain, precision, rescheduled};
use crate::trial::{Trial, Verdict};
use crate::{setting, try_program};

/// The generator's additions that may collide.
const SCATTER: &str = "+= 0.05 * ";

impl Case<'_> {
    /// One rank's block of an array that has all of a field, after any levels.
    pub fn part<S: RawData>(
        &self,
        id: FieldId,
        ranks: &Ranks,
        mut whole: ArrayBase<S, IxDyn>,
    ) -> ArrayBase<S, IxDyn> {
        let (field, partition) = (&self.equations[id], ranks.partition());
        for (position, along) in (0..whole.ndim()).rev().zip(field.axes.iter().rev()) {
            if field.kind == FieldKind::Dense && partition.is_cut(along.axis.0) {
                let extent = self.geometry.extent(&self.equations, along).unwrap();
                let own = partition.part(ranks.communicator().rank(), along.axis.0, &extent);
                let range = (own.start - extent.start) as usize..(own.end - extent.start) as usize;
                whole.slice_axis_inplace(Axis(position), Slice::from(range));
            }
        }
        whole
    }

    fn partition(&self, blocks: &[usize]) -> Partition {
        Partition::new(&self.geometry.lengths[..blocks.len()], blocks).unwrap()
    }

    /// The whole fields, put together from a run on the setup's blocks.
    pub fn run_on_ranks(&self, setup: &Setup) -> Outcome {
        let partition = self.partition(&setup.blocks);
        let ranks = || {
            Communicator::threads(partition.ranks())
                .into_iter()
                .map(|it| Ranks::new(it, partition.clone()).unwrap())
        };
        let mut outcomes: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> =
                ranks().map(|own| scope.spawn(move || self.run_as(Some(&own), setup))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        assert!(
            outcomes.iter().all(|outcome| outcome.is_ok() == outcomes[0].is_ok()),
            "a rank misses an error"
        );
        outcomes.sort_by_key(|outcome| matches!(outcome, Err(Error::Rank(_))));
        let parts: Vec<_> = ranks().zip(outcomes.into_iter().collect::<Result<Vec<_>, _>>()?).collect();
        let join = |id: FieldId| {
            let level = ArrayD::<()>::default(self.geometry.shape(&self.equations, id).unwrap());
            let levels = |(ranks, fields): &(_, Vec<Vec<f64>>)| {
                fields[id.0].len().checked_div(self.part(id, ranks, level.view()).len())
            };
            let mut whole = ArrayD::from_elem(
                [&[parts.iter().find_map(levels).unwrap_or(0)], level.shape()].concat(),
                None,
            );
            for (ranks, fields) in &parts {
                let mut part = self.part(id, ranks, whole.view_mut());
                let own = ArrayViewD::from_shape(part.shape(), &fields[id.0]).unwrap();
                part.zip_mut_with(&own, |entry, own| {
                    let is_same =
                        |other: f64| other.to_bits() == own.to_bits() || other.is_nan() && own.is_nan();
                    assert!(
                        entry.replace(*own).is_none_or(is_same),
                        "ranks differ in an entry that both have"
                    );
                });
            }
            whole.iter().map(|entry| entry.unwrap()).collect()
        };
        Ok((0..self.equations.fields.len()).map(FieldId).map(join).collect())
    }

    /// Some blocks that the program allows, if it allows any.
    fn draw_blocks(&self, setup: &Setup, rng: &mut Rng) -> Option<Vec<usize>> {
        let engine = Engine::new(self.equations.clone(), setup.precision, setup.options.clone()).unwrap();
        let (mut blocks, mut axes) =
            (vec![1; self.equations.rank()], Vec::from_iter(0..self.equations.rank()));
        rng.shuffle(&mut axes);
        for axis in axes {
            let is_enough = blocks.iter().product::<usize>() > rng.usize(1..6);
            blocks[axis] = rng.usize(2..4).min(self.geometry.lengths[axis]);
            if is_enough || engine.explain_exchanges(&self.geometry, &self.partition(&blocks)).is_err() {
                blocks[axis] = 1;
            }
        }
        blocks.iter().any(|&count| count > 1).then_some(blocks)
    }
}

/// Drops the statements that write far from their points, which few partitions would allow. If the result
/// `is_exact`, also whatever depends on the order that ranks make: sums, and ties between 0 and -0.
fn tame(lines: &mut Vec<Line>, is_exact: bool) {
    let drop_sums = |text: &mut String| {
        if is_exact {
            *text = text.replace("sum(", "maximum(").replace("imum(", "imum(0.125 + ");
        }
    };
    lines.retain_mut(|line| match line {
        Line::Block(head, body, tail) => {
            tame(body, is_exact);
            [head, tail].into_iter().for_each(drop_sums);
            true
        }
        Line::Plain(text) => {
            drop_sums(text);
            let target = text.split_once(']').map_or("", |(target, _)| target);
            let is_far = !target.contains('(') && [" % ", ".len - 1 - "].iter().any(|it| target.contains(it));
            !(is_far || target.contains("+ 2) %") || is_exact && text.contains(SCATTER))
        }
    });
}

#[test]
fn ranks_give_the_bits_of_one_or_with_sums_agree_with_the_reference() {
    let (first, count) = (setting("GRIDLIFT_SEED", 0), setting("GRIDLIFT_PROGRAMS", 40));
    let (mut compared, mut failed) = ([0; 2], Vec::new());
    Gpu::real_or_emulated();
    for seed in first..first + count {
        println!("seed {seed}");
        let (size, is_exact) = (if seed % 64 == 63 { Size::Large } else { Size::Small }, seed % 3 > 0);
        let (mut program, mut rng) = (generate(seed, size), Rng::with_seed(!seed));
        tame(&mut program.lines, is_exact);
        // Without some statement, a field may lack the write that it needs.
        let Ok(case) = Case::new(&program) else { continue };
        let backend = if seed % 5 == 0 && size == Size::Small { Backend::Cuda } else { Backend::Auto };
        let alone = plain(backend, precision(&mut rng));
        let Some(blocks) = case.draw_blocks(&alone, &mut rng) else { continue };
        let shared = Setup { blocks, ..rescheduled(&alone, &mut rng) };
        let trial = if is_exact {
            Trial { base: alone, variants: vec![shared] }
        } else {
            Trial { base: shared, variants: vec![] }
        };
        match try_program(&program, &[trial]) {
            Ok(verdict) => compared[usize::from(is_exact)] += u64::from(verdict != Verdict::SameError),
            Err(report) => {
                println!("\n{report}\n");
                failed.push(seed);
            }
        }
    }
    let [close, same] = compared;
    println!("seeds {first}..{}: {same} gave the same bits, and {close} with sums agreed", first + count);
    assert!(failed.is_empty(), "seeds {failed:?} fail; the shrunk programs are printed above");
    assert!(close + same >= count / 3, "too few programs were compared");
}
