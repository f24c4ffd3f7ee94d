//! Reads a module with one function, a statement to a line.

use std::collections::HashMap;

use crate::arithmetic::{Operation, operation};
use crate::{Bits, Result};

/// The registers that a launch fills, which come first among a thread's.
pub(crate) const SPECIAL: [&str; 6] = ["%tid.x", "%tid.y", "%tid.z", "%ctaid.x", "%ctaid.y", "%ctaid.z"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Space {
    Parameter,
    Global,
    /// Global memory through the read-only cache.
    Constant,
    Shared,
}

pub(crate) struct Access {
    pub space: Space,
    pub address: usize,
    pub displacement: i64,
    pub registers: Vec<usize>,
    /// The size of what goes to or from each register.
    pub bytes: u64,
    pub is_signed: bool,
}

/// Operands are positions among a thread's registers; so are constants. The result comes first.
pub(crate) enum Action {
    Compute(Operation, [usize; 4]),
    Select([usize; 4]),
    Split([usize; 3]),
    Load(Access),
    Store(Access),
    /// Only its address is checked.
    Prefetch(Access),
    Shuffle([usize; 3]),
    Barrier,
    Branch(usize),
    Return,
}

pub(crate) struct Instruction {
    /// A predicate that must be false.
    pub unless: Option<usize>,
    pub action: Action,
    pub text: String,
}

/// A function that can be launched.
#[derive(Default)]
pub struct Program {
    pub(crate) instructions: Vec<Instruction>,
    /// A thread's registers as it starts.
    pub(crate) registers: Vec<Bits>,
    pub(crate) parameter_bytes: usize,
    pub(crate) most_threads: u32,
    names: HashMap<String, usize>,
}

fn number(text: &str) -> Result<u64> {
    let parsed = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse::<i64>().map(|number| number as u64),
    };
    parsed.map_err(|_| format!("`{text}` is no number"))
}

impl Program {
    /// Refuses any statement that it does not know.
    pub fn parse(text: &str) -> Result<Self> {
        let mut program = Self::default();
        for name in SPECIAL {
            program.operand(name)?;
        }
        let (mut labels, mut statements) = (HashMap::new(), Vec::new());
        for line in text.lines().map(str::trim) {
            if let Some(label) = line.strip_suffix(':') {
                labels.insert(label, statements.len());
            } else if let Some(sizes) = line.strip_prefix(".maxntid ") {
                program.most_threads = sizes.split(", ").map(number).product::<Result<u64>>()? as u32;
            } else if let Some((_, size)) = line.split_once(".b8 words[") {
                program.parameter_bytes = number(size.trim_end_matches([']', ')']))? as usize;
            } else if !line.starts_with(['.', '{', '}']) {
                statements.extend(line.strip_suffix(';'));
            }
        }
        for text in statements {
            let (unless, rest) = match text.strip_prefix("@!").and_then(|rest| rest.split_once(' ')) {
                Some((predicate, rest)) => (Some(program.operand(predicate)?), rest),
                None => (None, text),
            };
            let action = program.action(rest, &labels).map_err(|error| format!("{error} in `{text}`"))?;
            program.instructions.push(Instruction { unless, action, text: text.to_owned() });
        }
        Ok(program)
    }

    fn operand(&mut self, name: &str) -> Result<usize> {
        if !self.names.contains_key(name) {
            self.registers.push(match name {
                "words" | "planes" => Some(0),
                _ if name.starts_with('%') => None,
                _ => Some(number(name)?),
            });
            self.names.insert(name.to_owned(), self.registers.len() - 1);
        }
        Ok(self.names[name])
    }

    /// The first `N` operands, with zeros for any that are missing.
    fn operands<const N: usize>(&mut self, names: &[&str]) -> Result<[usize; N]> {
        let mut found = [0; N];
        for (position, operand) in found.iter_mut().enumerate() {
            *operand = self.operand(names.get(position).unwrap_or(&"0"))?;
        }
        Ok(found)
    }

    fn action(&mut self, text: &str, labels: &HashMap<&str, usize>) -> Result<Action> {
        let (opcode, rest) = text.split_once(' ').unwrap_or((text, ""));
        let names: Vec<_> = rest.split(", ").map(|name| name.trim_matches(['{', '}'])).collect();
        Ok(match opcode {
            "ret" => Action::Return,
            "bar.sync" => Action::Barrier,
            "bra" => Action::Branch(*labels.get(rest).ok_or("no such label")?),
            "selp.b32" | "selp.b64" => Action::Select(self.operands(&names)?),
            "shfl.sync.bfly.b32" if rest.ends_with(", 31, 0xffffffff") => {
                Action::Shuffle(self.operands(&names)?)
            }
            "mov.b64" if rest.starts_with('{') => Action::Split(self.operands(&names)?),
            "mov.b64" if rest.ends_with('}') => {
                Action::Compute(|low, high, _| Some(high << 32 | low), self.operands(&names)?)
            }
            "prefetch.global.L2" => Action::Prefetch(self.access(opcode, &names)?),
            _ if opcode.starts_with("ld.") => Action::Load(self.access(opcode, &names)?),
            _ if opcode.starts_with("st.") => Action::Store(self.access(opcode, &names)?),
            _ => Action::Compute(operation(opcode).ok_or("no such instruction")?, self.operands(&names)?),
        })
    }

    fn access(&mut self, opcode: &str, names: &[&str]) -> Result<Access> {
        let (places, registers): (Vec<&str>, Vec<&str>) =
            names.iter().partition(|name| name.starts_with('['));
        let place = places.first().and_then(|place| place.trim_matches(['[', ']']).split_once('+'));
        let (address, displacement) = place.ok_or("no address")?;
        let space = match opcode.split('.').nth(1) {
            Some("param") => Space::Parameter,
            Some("shared") => Space::Shared,
            Some("global") if opcode.contains(".nc.") => Space::Constant,
            Some("global") => Space::Global,
            _ => return Err("no such space".into()),
        };
        Ok(Access {
            space,
            address: self.operand(address)?,
            displacement: displacement.parse::<i32>().map_err(|error| error.to_string())?.into(),
            registers: registers.into_iter().map(|name| self.operand(name)).collect::<Result<_>>()?,
            bytes: if opcode.ends_with("64") { 8 } else { 4 },
            is_signed: opcode.ends_with(".s32"),
        })
    }
}
