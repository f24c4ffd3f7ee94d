//! What many ranks do together, along a binomial tree. MPI's own collectives could not stop for a failure.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::{Communicator, Failure};

/// One rank's place in the tree.
struct Family {
    parent: Option<usize>,
    /// From the one with the fewest descendants.
    children: Vec<usize>,
}

impl Communicator {
    fn family(&self, members: &[usize]) -> Family {
        let place = members.iter().position(|&rank| rank == self.rank()).expect("the caller is a member");
        let children = (0..place.trailing_zeros()).map_while(|bit| members.get(place + (1 << bit)).copied());
        Family { parent: (place > 0).then(|| members[place & (place - 1)]), children: children.collect() }
    }

    fn everyone(&self) -> Vec<usize> {
        (0..self.size()).collect()
    }

    /// Replaces each value by the combination of all ranks'. Every rank gets the same bits.
    pub fn combine(&self, values: &mut [f64], join: impl Fn(f64, f64) -> f64) -> Result<(), Failure> {
        self.combine_among(&self.everyone(), values, join)
    }

    /// The same among `members`, which include this rank.
    pub fn combine_among(
        &self,
        members: &[usize],
        values: &mut [f64],
        join: impl Fn(f64, f64) -> f64,
    ) -> Result<(), Failure> {
        let Family { parent, children } = self.family(members);
        let mut theirs = vec![0.0; values.len()];
        for &child in &children {
            self.receive_exactly(child, cast_slice_mut(&mut theirs))?;
            values.iter_mut().zip(&theirs).for_each(|(own, &other)| *own = join(*own, other));
        }
        if let Some(parent) = parent {
            self.send_exactly(parent, cast_slice(values));
            self.receive_exactly(parent, cast_slice_mut(values))?;
        }
        children.iter().rev().for_each(|&child| self.send_exactly(child, cast_slice(values)));
        Ok(())
    }

    /// Gives every rank the `bytes` of rank 0.
    pub fn broadcast(&self, bytes: Vec<u8>) -> Result<Vec<u8>, Failure> {
        let Family { parent, children } = self.family(&self.everyone());
        let bytes = parent.map_or(Ok(bytes), |parent| self.receive(parent))?;
        children.iter().rev().for_each(|&child| self.send(child, &bytes));
        Ok(bytes)
    }

    /// Waits until every rank has come this far.
    pub fn barrier(&self) -> Result<(), Failure> {
        self.combine(&mut [0.0], f64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_ranks<R: Send>(count: usize, work: impl Fn(Communicator) -> R + Sync) -> Vec<R> {
        std::thread::scope(|scope| {
            let start = |ranks| scope.spawn(|| work(ranks));
            let threads: Vec<_> = Communicator::threads(count).into_iter().map(start).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        })
    }

    #[test]
    fn every_rank_gets_the_sum_and_a_message_of_several_parcels() {
        let long: Vec<u8> = (0..2 * Communicator::PARCEL + 5).map(|at| (at % 251) as u8).collect();
        for count in [1, 2, 3, 6, 7] {
            on_ranks(count, |ranks| {
                let mut values = [1.0, f64::from(1 << ranks.rank())];
                ranks.combine(&mut values, |a, b| a + b).unwrap();
                assert_eq!(values, [count as f64, f64::from((1 << count) - 1)]);
                assert!(
                    ranks.broadcast(if ranks.rank() == 0 { long.clone() } else { vec![] }).unwrap() == long
                );
            });
        }
    }

    #[test]
    fn no_rank_waits_for_one_that_has_failed_or_ended() {
        let failures = on_ranks(5, |ranks| match ranks.rank() {
            3 => ranks.fail("no disk"),
            _ => ranks.barrier().unwrap_err(),
        });
        assert!(failures.iter().all(|failure| failure.to_string() == "on rank 3: no disk"), "{failures:?}");
        let failures = on_ranks(5, |ranks| (ranks.rank() != 3).then(|| ranks.barrier().unwrap_err()));
        assert!(failures.iter().flatten().all(|failure| failure.message.starts_with("rank 3 has ended")));
    }
}
