//! Runs a launch: block after block, and each thread until it must wait for others.

use crate::memory::{Visitor, Word, within};
use crate::parse::{Access, Action, Program, SPECIAL, Space};
use crate::{Bits, Memory, Result};

const WARP: usize = 32;

struct Thread {
    registers: Vec<Bits>,
    /// The next instruction, until it has returned.
    next: Option<usize>,
}

struct Block<'a> {
    program: &'a Program,
    parameters: &'a [u64],
    memory: &'a mut Memory,
    shared: Vec<Word>,
    /// The running thread, among those of the launch, and among those since the last barrier.
    in_launch: Visitor,
    in_block: Visitor,
}

fn indices([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..z).flat_map(move |k| (0..y).flat_map(move |j| (0..x).map(move |i| [i, j, k])))
}

impl Program {
    /// Runs the function, with these words as its parameter.
    pub fn launch(
        &self,
        grid: [u32; 3],
        block: [u32; 3],
        shared_bytes: u32,
        parameters: &[u64],
        memory: &mut Memory,
    ) -> Result<()> {
        let fits =
            grid.iter().zip([i32::MAX as u32, 65535, 65535]).all(|(&len, most)| (1..=most).contains(&len))
                && (1..=self.most_threads.min(1024)).contains(&block.iter().product())
                && size_of_val(parameters) == self.parameter_bytes
                && self.parameter_bytes <= 4096;
        if !fits {
            return Err(format!(
                "{grid:?} blocks of {block:?} with {} words are no launch",
                parameters.len()
            ));
        }
        let mut threads: Vec<_> =
            indices(block).map(|_| Thread { registers: self.registers.clone(), next: None }).collect();
        let since = memory.threads + 1;
        for position in indices(grid) {
            for (thread, own) in threads.iter_mut().zip(indices(block)) {
                thread.registers.copy_from_slice(&self.registers);
                let special = thread.registers[..SPECIAL.len()].iter_mut();
                special
                    .zip(own.into_iter().chain(position))
                    .for_each(|(register, index)| *register = Some(index.into()));
                thread.next = Some(0);
            }
            let in_launch = Visitor { thread: memory.threads + 1, since };
            memory.threads += threads.len() as u64;
            let (shared, in_block) =
                (vec![Word::default(); shared_bytes as usize / 4], Visitor { thread: 1, since: 1 });
            Block { program: self, parameters, memory, shared, in_launch, in_block }.run(&mut threads)?;
        }
        Ok(())
    }
}

impl Block<'_> {
    fn run(&mut self, threads: &mut [Thread]) -> Result<()> {
        let first = self.in_launch.thread;
        loop {
            for (warp, lanes) in threads.chunks_mut(WARP).enumerate() {
                loop {
                    for (number, thread) in ((warp * WARP) as u64..).zip(&mut *lanes) {
                        (self.in_launch.thread, self.in_block.thread) =
                            (first + number, self.in_block.since + number);
                        self.advance(thread)?;
                    }
                    if !self.shuffle(lanes)? {
                        break;
                    }
                }
            }
            let Some(barrier) = meeting(threads)? else { return Ok(()) };
            threads.iter_mut().for_each(|thread| thread.next = Some(barrier + 1));
            self.in_block.since += threads.len() as u64;
        }
    }

    /// Makes the exchange that a warp is waiting at, if it is.
    fn shuffle(&self, lanes: &mut [Thread]) -> Result<bool> {
        let Some(at) = meeting(lanes)? else { return Ok(false) };
        let Action::Shuffle([result, value, bit]) = self.program.instructions[at].action else {
            return Ok(false);
        };
        let values: Vec<_> = lanes.iter().map(|lane| lane.registers[value]).collect();
        for (number, lane) in lanes.iter_mut().enumerate() {
            lane.registers[result] =
                lane.registers[bit].and_then(|bit| *values.get(number ^ bit as usize)?);
            lane.next = Some(at + 1);
        }
        Ok(true)
    }

    /// Runs a thread to a barrier, a shuffle or its end.
    fn advance(&mut self, thread: &mut Thread) -> Result<()> {
        let registers = &mut thread.registers[..];
        while let Some(at) = thread.next {
            let instruction = &self.program.instructions[at];
            let blame = |error: String| format!("{error} at `{}`", instruction.text);
            thread.next = Some(at + 1);
            if let Some(predicate) = instruction.unless
                && registers[predicate].ok_or_else(|| blame("the predicate is undefined".into()))? != 0
            {
                continue;
            }
            match instruction.action {
                Action::Compute(operation, [result, a, b, c]) => {
                    registers[result] = match (registers[a], registers[b], registers[c]) {
                        (Some(a), Some(b), Some(c)) => operation(a, b, c),
                        _ => None,
                    };
                }
                Action::Select([result, a, b, test]) => {
                    registers[result] =
                        registers[test].and_then(|test| registers[if test == 0 { b } else { a }]);
                }
                Action::Split([low, high, whole]) => {
                    registers[low] = registers[whole].map(|bits| bits & 0xffff_ffff);
                    registers[high] = registers[whole].map(|bits| bits >> 32);
                }
                Action::Load(ref access) => self.load(access, registers).map_err(blame)?,
                Action::Store(ref access) => self.store(access, registers).map_err(blame)?,
                Action::Prefetch(ref access) => _ = self.words(access, registers).map_err(blame)?,
                Action::Branch(target) => thread.next = Some(target),
                Action::Return => thread.next = None,
                Action::Shuffle(_) | Action::Barrier => {
                    thread.next = Some(at);
                    break;
                }
            }
        }
        Ok(())
    }

    fn words(&mut self, access: &Access, registers: &[Bits]) -> Result<(&mut [Word], Visitor)> {
        let address = registers[access.address]
            .ok_or("the address is undefined")?
            .wrapping_add_signed(access.displacement);
        let bytes = access.bytes * access.registers.len().max(1) as u64;
        if !address.is_multiple_of(bytes) || bytes > 16 {
            return Err(format!("{bytes} bytes at {address:#x} are misaligned"));
        }
        Ok(match access.space {
            Space::Shared => (within(&mut self.shared, address, bytes)?, self.in_block),
            _ => (self.memory.words(address, bytes)?, self.in_launch),
        })
    }

    fn load(&mut self, access: &Access, registers: &mut [Bits]) -> Result<()> {
        if access.space == Space::Parameter {
            let word =
                self.parameters.get(access.displacement as usize / 8).ok_or("there is no such parameter")?;
            registers[access.registers[0]] = Some(if access.bytes == 4 { word & 0xffff_ffff } else { *word });
            return Ok(());
        }
        let (words, visitor) = self.words(access, registers)?;
        for (&register, words) in access.registers.iter().zip(words.chunks_mut(access.bytes as usize / 4)) {
            let mut bits = Some(0);
            for word in words.iter_mut().rev() {
                let next = word.read(visitor, access.space == Space::Constant)?;
                bits = bits.zip(next).map(|(high, low): (u64, u32)| high << 32 | u64::from(low));
            }
            registers[register] = bits.map(|bits| if access.is_signed { bits as i32 as u64 } else { bits });
        }
        Ok(())
    }

    fn store(&mut self, access: &Access, registers: &[Bits]) -> Result<()> {
        let (words, visitor) = self.words(access, registers)?;
        for (&register, words) in access.registers.iter().zip(words.chunks_mut(access.bytes as usize / 4)) {
            if registers[register].is_none() && access.space != Space::Shared {
                return Err("an undefined value is stored".into());
            }
            for (half, word) in words.iter_mut().enumerate() {
                word.write(visitor, registers[register].map(|bits| (bits >> (32 * half)) as u32))?;
            }
        }
        Ok(())
    }
}

/// The instruction that all `threads` wait at, unless all have returned.
fn meeting(threads: &[Thread]) -> Result<Option<usize>> {
    let agree = threads.iter().all(|thread| thread.next == threads[0].next);
    if agree { Ok(threads[0].next) } else { Err("only some threads reach a barrier or a shuffle".into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs `body` in 32 threads: `%a` is the address of 32 zeros, `%o` of the thread's own, `%s` is shared.
    fn run(body: &str) -> Result<Vec<u8>> {
        let start =
            "ld.param.b64 %a, [words+0]; mad.lo.s64 %o, %tid.x, 4, %a; mad.lo.s32 %s, %tid.x, 4, planes";
        let text = format!(".entry f(.b8 words[8])\n.maxntid 32\n{start}; {body}; ret;").replace("; ", ";\n");
        let mut memory = Memory::default();
        let address = memory.allocate(128);
        memory.write(address, &[0; 128])?;
        Program::parse(&text)?.launch([1; 3], [32, 1, 1], 132, &[address], &mut memory)?;
        Ok(memory.read(address, 128)?.into_iter().step_by(4).take(4).collect())
    }

    #[test]
    fn threads_exchange_values() {
        assert_eq!(
            run("shfl.sync.bfly.b32 %v, %tid.x, 2, 31, 0xffffffff; st.global.b32 [%o+0], %v").unwrap(),
            [2, 3, 0, 1]
        );
        let broadcast = "st.shared.b32 [%s+0], %tid.x; bar.sync 0; ld.shared.b32 %v, [planes+20]; st.global.b32 [%o+0], %v";
        assert_eq!(run(broadcast).unwrap(), [5; 4]);
    }

    #[test]
    fn faults_are_found() {
        for (body, fault) in [
            ("ld.global.b32 %v, [%o+4]", "are not words"),
            ("ld.global.v2.b32 {%v, %w}, [%o+0]", "misaligned"),
            ("st.global.b32 [%a+0], %tid.x", "races"),
            ("ld.global.b32 %v, [%a+124]; st.global.b32 [%o+0], %v", "races"),
            ("ld.global.nc.b32 %v, [%o+0]; st.global.b32 [%o+0], %v", "races"),
            ("st.shared.b32 [%s+0], %tid.x; ld.shared.b32 %v, [%s+4]", "races"),
            ("ld.shared.b32 %v, [%s+0]; st.global.b32 [%o+0], %v", "undefined"),
            ("setp.lt.s64 %p, %tid.x, 7; @!%p ret; bar.sync 0", "only some"),
            ("add.f32 %v, %v, %v", "no such instruction"),
        ] {
            assert!(run(body).is_err_and(|message| message.contains(fault)), "{body}");
        }
    }
}
