//! Gives each pass of the guest loops to one pass of the host, and writes the records of both.
//!
//! A guest is *seated* in the first host that has all its corners. One that finds no seat runs by
//! itself, in the block of a host that has its first corner.

use std::ops::Range;

use gridlift_compiler::{Pattern, Seat};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The most guests of one pass.
const MOST_SEATS: usize = 8;
/// How many waiting guests a host tries at each corner, so that a hub does not take quadratic time.
const MOST_TRIED: usize = 32;
/// Only this many patterns are worth a kernel each, and only those with this many passes.
const MOST_PATTERNS: usize = 48;
const RAREST_PATTERN: usize = 64;

/// The passes of one loop.
pub(super) struct Set {
    /// The first value of the counter.
    pub start: i32,
    /// `width` corners for each pass.
    pub corners: Vec<i32>,
    pub width: usize,
    pub needs_counter: bool,
}

impl Set {
    fn len(&self) -> usize {
        self.corners.len() / self.width
    }

    fn row(&self, pass: u32) -> &[i32] {
        &self.corners[pass as usize * self.width..][..self.width]
    }

    fn counter(&self, pass: u32) -> Option<i32> {
        self.needs_counter.then(|| self.start + pass as i32)
    }
}

/// The passes that run by one pattern.
pub(super) struct Group {
    pub pattern: Pattern,
    pub records: Vec<i32>,
    len: i64,
}

/// Positions among the groups, and a range of the records of each.
pub(super) type Block = Vec<(usize, Range<i64>)>;

/// Pairs `sets[1..]` with `sets[0]`, in blocks of `block_len` passes of the latter.
pub(super) fn pair(sets: &[Set], block_len: usize) -> (Vec<Group>, Vec<Block>) {
    let mut lobbies: Vec<_> = sets[1..].iter().map(Lobby::new).collect();
    let seating = Seating::new(sets, &mut lobbies);
    let mut writer = Writer { sets, groups: Vec::new(), blocks: Vec::new(), written: Vec::new() };
    (0..sets.len()).for_each(|host| _ = writer.add_group(Pattern { host, seats: SmallVec::new() }));

    let mut by_count: Vec<_> = seating.patterns.iter().enumerate().collect();
    by_count.retain(|(_, (seats, count))| !seats.is_empty() && *count >= RAREST_PATTERN);
    by_count.sort_by_key(|(_, (_, count))| std::cmp::Reverse(*count));
    let mut group_of = vec![None; seating.patterns.len()];
    for (pattern, (seats, _)) in by_count.into_iter().take(MOST_PATTERNS) {
        group_of[pattern] = Some(writer.add_group(Pattern { host: 0, seats: seats.clone() }));
    }

    let mut guests = seating.guests.iter().copied();
    for (pass, &pattern) in (0..).zip(&seating.pattern_of) {
        let group = group_of[pattern as usize];
        writer.push(group.unwrap_or(0), pass);
        for (seat, guest) in seating.patterns[pattern as usize].0.iter().zip(&mut guests) {
            match group {
                Some(group) => writer.groups[group].records.extend(sets[seat.guest as usize].counter(guest)),
                None => writer.push(seat.guest.into(), guest),
            }
        }
        for (set, lobby) in (1..).zip(&mut lobbies).filter(|(_, lobby)| lobby.waiting > 0) {
            for &corner in sets[0].row(pass) {
                lobby.admit(corner, usize::MAX, |guest| {
                    writer.push(set, guest);
                    true
                });
            }
        }
        if (pass as usize + 1).is_multiple_of(block_len) {
            writer.end_block();
        }
    }
    for (set, lobby) in (1..).zip(&lobbies) {
        let strays =
            lobby.queues.iter().flat_map(|&[start, end]| &lobby.guests[start as usize..end as usize]);
        for (count, &guest) in strays.enumerate() {
            if count.is_multiple_of(block_len) {
                writer.end_block();
            }
            writer.push(set, guest);
        }
    }
    writer.end_block();
    (writer.groups, writer.blocks)
}

/// The passes of a guest loop that have no host yet, by their first corner.
struct Lobby {
    /// A range of `guests` for each corner, modulo their number: a power of two.
    queues: Vec<[u32; 2]>,
    guests: Vec<u32>,
    waiting: usize,
}

impl Lobby {
    fn new(set: &Set) -> Self {
        let firsts = || set.corners.iter().step_by(set.width).map(|&corner| corner as usize);
        let count = firsts().max().unwrap_or(0).min(set.len()).next_power_of_two();
        let mut queues = vec![[0; 2]; count];
        firsts().for_each(|corner| queues[corner & (count - 1)][1] += 1);
        let mut start = 0;
        for queue in &mut queues {
            (*queue, start) = ([start; 2], start + queue[1]);
        }
        let mut guests = vec![0; set.len()];
        for (pass, corner) in (0..).zip(firsts()) {
            let end = &mut queues[corner & (count - 1)][1];
            guests[*end as usize] = pass;
            *end += 1;
        }
        Self { queues, guests, waiting: set.len() }
    }

    /// Offers up to `most` guests that may start at `corner` to `take`, and removes those that it takes.
    fn admit(&mut self, corner: i32, most: usize, mut take: impl FnMut(u32) -> bool) {
        let queue = corner as usize & (self.queues.len() - 1);
        let [start, end] = &mut self.queues[queue];
        for position in (*start as usize..*end as usize).take(most) {
            if take(self.guests[position]) {
                self.guests[position] = self.guests[*start as usize];
                *start += 1;
                self.waiting -= 1;
            }
        }
    }
}

/// Which guests each pass of the host has.
#[derive(Default)]
struct Seating {
    /// Each arrangement of seats, and how many passes have it.
    patterns: Vec<(SmallVec<Seat, 6>, usize)>,
    pattern_of: Vec<u32>,
    /// The pass in each seat of each host.
    guests: Vec<u32>,
}

impl Seating {
    fn new(sets: &[Set], lobbies: &mut [Lobby]) -> Self {
        let (mut seating, mut known) = (Self::default(), FxHashMap::<Vec<Seat>, u32>::default());
        let (mut seated, mut seats) = (Vec::new(), Vec::new());
        for host in sets[0].corners.chunks(sets[0].width) {
            seated.clear();
            for ((guest, set), lobby) in (1..).zip(&sets[1..]).zip(&mut *lobbies) {
                for &corner in host {
                    lobby.admit(corner, MOST_TRIED, |pass| {
                        let seat = seat(guest, set.row(pass), host).filter(|_| seated.len() < MOST_SEATS);
                        seat.map(|seat| seated.push((seat, pass))).is_some()
                    });
                }
            }
            seated.sort_unstable();
            seats.clear();
            seats.extend(seated.iter().map(|&(seat, _)| seat));
            let pattern = known.get(&seats).copied().unwrap_or_else(|| {
                seating.patterns.push((SmallVec::from(&seats[..]), 0));
                *known.entry(seats.clone()).or_insert(seating.patterns.len() as u32 - 1)
            });
            seating.patterns[pattern as usize].1 += 1;
            seating.pattern_of.push(pattern);
            seating.guests.extend(seated.iter().map(|&(_, pass)| pass));
        }
        seating
    }
}

fn seat(guest: u8, own: &[i32], host: &[i32]) -> Option<Seat> {
    let mut corners = [0; Seat::MOST_CORNERS];
    for (position, corner) in own.iter().enumerate() {
        *corners.get_mut(position)? = host.iter().position(|it| it == corner)?.try_into().ok()?;
    }
    Some(Seat { guest, corners })
}

/// The first groups are those of each loop by itself.
struct Writer<'a> {
    sets: &'a [Set],
    groups: Vec<Group>,
    blocks: Vec<Block>,
    /// How many records of each group are in `blocks`.
    written: Vec<i64>,
}

impl Writer<'_> {
    fn add_group(&mut self, pattern: Pattern) -> usize {
        self.groups.push(Group { pattern, records: Vec::new(), len: 0 });
        self.written.push(0);
        self.groups.len() - 1
    }

    /// Starts a record with a pass of the group's own host.
    fn push(&mut self, group: usize, pass: u32) {
        let group = &mut self.groups[group];
        let set = &self.sets[group.pattern.host];
        group.records.extend(set.row(pass).iter().copied().chain(set.counter(pass)));
        group.len += 1;
    }

    fn end_block(&mut self) {
        let ranges = self.groups.iter().zip(&mut self.written);
        let ranges = ranges.map(|(group, written)| std::mem::replace(written, group.len)..group.len);
        let block: Block = ranges.enumerate().filter(|(_, range)| !range.is_empty()).collect();
        self.blocks.extend((!block.is_empty()).then_some(block));
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// How often each pass of each set runs, with its own corners; and how many guests have seats.
    fn count(sets: &[Set]) -> (Vec<Vec<usize>>, usize) {
        let (groups, blocks) = pair(sets, 100);
        let (mut runs, mut seated) = (sets.iter().map(|set| vec![0; set.len()]).collect::<Vec<_>>(), 0);
        for (group, range) in blocks.into_iter().flatten() {
            let Group { pattern, records, .. } = &groups[group];
            let width = sets[pattern.host].width;
            let records = records.chunks(width + 1 + pattern.seats.len());
            for record in records.take(range.end as usize).skip(range.start as usize) {
                assert_eq!(sets[pattern.host].row(record[width] as u32), &record[..width]);
                runs[pattern.host][record[width] as usize] += 1;
                for (seat, &pass) in pattern.seats.iter().zip(&record[width + 1..]) {
                    let own = sets[seat.guest as usize].row(pass as u32);
                    assert!(own.iter().zip(seat.corners).all(|(&it, at)| it == record[at as usize]));
                    runs[seat.guest as usize][pass as usize] += 1;
                    seated += 1;
                }
            }
        }
        (runs, seated)
    }

    fn set(width: usize, corners: impl Iterator<Item = i32>) -> Set {
        Set { start: 0, corners: corners.collect(), width, needs_counter: true }
    }

    #[test]
    fn a_strip_of_triangles_seats_all_edges_but_those_of_the_first() {
        let cells = set(3, (0..1000).flat_map(|n| [n, n + 1, n + 2]));
        let edges = set(2, (0..1000).flat_map(|n| [n + 1, n + 2, n + 2, n]).chain([0, 1]));
        let (runs, seated) = count(&[cells, edges]);
        assert!(runs.iter().flatten().all(|&runs| runs == 1));
        assert_eq!(seated, 2 * 999);
    }

    #[test]
    fn every_pass_runs_once_whatever_the_tables_hold() {
        for seed in 0..40 {
            let mut rng = Rng::with_seed(seed);
            let nodes = [1, 3, 10, 100, 100_000][seed as usize % 5];
            let random = |_| {
                let (width, len) = (rng.usize(1..10), rng.usize(1..3000));
                set(width, (0..width * len).map(|_| rng.i32(-1..nodes)))
            };
            let sets: Vec<_> = (0..2 + seed % 3).map(random).collect();
            assert!(count(&sets).0.iter().flatten().all(|&runs| runs == 1), "seed {seed}");
        }
    }
}
