//! Writes the text of a PTX function, computing each distinct value once.

use std::fmt::{self, Display, Write};

use gridlift_kernel::{Stream, Type};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::{Function, Word};

/// Registers hold bits: only instructions tell floats from integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Predicate,
    Narrow,
    Wide,
}

const CLASSES: [(&str, &str); 3] = [("pred", "%p"), ("b32", "%r"), ("b64", "%d")];

impl Class {
    pub(super) fn of(ty: Type) -> Self {
        if ty == Type::F32 { Self::Narrow } else { Self::Wide }
    }

    /// Its type in instructions that only move bits.
    pub(super) fn bits(self) -> &'static str {
        CLASSES[self as usize].0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Register(pub Class, u32);

impl Display for Register {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", CLASSES[self.0 as usize].1, self.1)
    }
}

/// An address, and a displacement in bytes.
#[derive(Clone, Copy)]
pub(super) struct Place(pub Register, pub i64);

impl Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "[{}+{}]", self.0, self.1)
    }
}

/// Writes an instruction.
macro_rules! emit {
    ($writer:expr, $($text:tt)*) => { $writer.line(format_args!($($text)*)) };
}
pub(super) use emit;

#[derive(Default)]
pub(super) struct Writer {
    text: String,
    registers: [u32; 3],
    labels: u32,
    words: IndexSet<Word>,
    /// The instructions that every path to this line has run, and their results.
    known: IndexMap<String, Register>,
    /// The slots that a prologue at the top of the function has filled.
    pub published: FxHashMap<usize, Register>,
}

impl Writer {
    pub(super) fn finish(mut self, block: [u32; 3], shared_bytes: u32) -> Function {
        emit!(self, "ret");
        // A parameter cannot be empty.
        self.words.extend(self.words.is_empty().then_some(Word::Cells));
        let declare = |((ty, prefix), count): (&(&str, &str), u32)| {
            format!("    .reg .{ty} {prefix}<{}>;\n", count + 1)
        };
        let declarations: String = CLASSES.iter().zip(self.registers).map(declare).collect();
        Function {
            body: declarations + &self.text,
            words: self.words.into_iter().collect(),
            block,
            shared_bytes,
        }
    }

    pub(super) fn line(&mut self, instruction: fmt::Arguments<'_>) {
        writeln!(self.text, "    {instruction};").expect("a string takes any text");
    }

    pub(super) fn fresh(&mut self, class: Class) -> Register {
        self.registers[class as usize] += 1;
        Register(class, self.registers[class as usize])
    }

    /// The result of an instruction that depends on its operands alone.
    pub(super) fn value(&mut self, class: Class, opcode: &str, operands: &[&dyn Display]) -> Register {
        let operands: String = operands.iter().map(|operand| format!(", {operand}")).collect();
        let key = format!("{opcode}{operands}");
        self.known.get(&key).copied().unwrap_or_else(|| {
            let result = self.fresh(class);
            emit!(self, "{opcode} {result}{operands}");
            self.known.insert(key, result);
            result
        })
    }

    pub(super) fn wide(&mut self, opcode: &str, operands: &[&dyn Display]) -> Register {
        self.value(Class::Wide, opcode, operands)
    }

    pub(super) fn narrow(&mut self, opcode: &str, operands: &[&dyn Display]) -> Register {
        self.value(Class::Narrow, opcode, operands)
    }

    pub(super) fn test(&mut self, opcode: &str, operands: &[&dyn Display]) -> Register {
        self.value(Class::Predicate, opcode, operands)
    }

    pub(super) fn both(&mut self, a: Register, b: Register) -> Register {
        self.test("and.pred", &[&a, &b])
    }

    pub(super) fn is_within(&mut self, index: Register, [start, end]: [Register; 2]) -> Register {
        let (has_begun, goes_on) =
            (self.test("setp.le.s64", &[&start, &index]), self.test("setp.lt.s64", &[&index, &end]));
        self.both(has_begun, goes_on)
    }

    pub(super) fn select(&mut self, test: Register, then: Register, otherwise: Register) -> Register {
        self.value(then.0, &format!("selp.{}", then.0.bits()), &[&then, &otherwise, &test])
    }

    pub(super) fn constant(&mut self, class: Class, bits: u64) -> Register {
        self.value(class, &format!("mov.{}", class.bits()), &[&format_args!("{bits:#x}")])
    }

    pub(super) fn plus(&mut self, value: Register, constant: i64) -> Register {
        if constant == 0 { value } else { self.wide("add.s64", &[&value, &constant]) }
    }

    /// A register that starts as `value` and may be assigned, though only at the end of a loop's pass.
    pub(super) fn variable(&mut self, value: Register) -> Register {
        let variable = self.fresh(value.0);
        self.assign(variable, value);
        variable
    }

    pub(super) fn assign(&mut self, variable: Register, value: Register) {
        emit!(self, "mov.{} {variable}, {value}", value.0.bits());
    }

    /// `tid.x`, `ctaid.y` and the like, in 64 bits.
    pub(super) fn index(&mut self, name: &str) -> Register {
        let narrow = self.narrow("mov.u32", &[&format_args!("%{name}")]);
        self.wide("cvt.u64.u32", &[&narrow])
    }

    /// The thread's number among all, in a row of blocks of `threads`.
    pub(super) fn thread(&mut self, threads: u32) -> Register {
        let (block, thread) = (self.index("ctaid.x"), self.index("tid.x"));
        self.wide("mad.lo.s64", &[&block, &threads, &thread])
    }

    pub(super) fn word(&mut self, word: Word, class: Class) -> Register {
        if let Word::Slot(slot) = word
            && let Some(&value) = self.published.get(&slot)
        {
            return value;
        }
        let at = 8 * self.words.insert_full(word).0;
        self.value(class, &format!("ld.param.{}", class.bits()), &[&format_args!("[words+{at}]")])
    }

    pub(super) fn bounds(&mut self, depth: usize) -> [Register; 2] {
        [0, 1].map(|side| self.word(Word::Bound(depth, side), Class::Wide))
    }

    /// The address of entry `index` of the array that `word` addresses.
    pub(super) fn entry(&mut self, word: Word, index: Register, bytes: usize) -> Register {
        let generic = self.word(word, Class::Wide);
        let start = self.wide("cvta.to.global.u64", &[&generic]);
        self.wide("mad.lo.s64", &[&index, &bytes, &start])
    }

    /// How many entries `stream` is from its buffer's entry zero.
    pub(super) fn position(
        &mut self,
        stream: &Stream,
        counters: &[Register],
        dynamic: Option<Register>,
    ) -> Register {
        let start = dynamic.unwrap_or_else(|| self.constant(Class::Wide, 0));
        // The outermost loop comes last, since it is the one that a marching thread moves along.
        let moving = counters.iter().zip(&stream.strides).rev().filter(|&(_, &stride)| stride != 0);
        moving.fold(start, |sum, (counter, stride)| self.wide("mad.lo.s64", &[counter, stride, &sum]))
    }

    /// The place `offset` entries from `position` in the buffer of `stream`.
    pub(super) fn place(&mut self, stream: &Stream, position: Register, offset: i64) -> Place {
        let bytes = stream.buffer.element.bytes();
        let address = self.entry(Word::Slot(stream.buffer.argument), position, bytes);
        let displacement = offset.wrapping_mul(bytes as i64);
        // An instruction holds 32 bits of it, and the lanes add a little.
        if displacement.unsigned_abs() < 1 << 30 {
            return Place(address, displacement);
        }
        let far = self.constant(Class::Wide, displacement as u64);
        Place(self.wide("add.s64", &[&address, &far]), 0)
    }

    /// Loads `count` neighbouring entries from `space`, in one access.
    pub(super) fn load(&mut self, space: &str, element: Type, count: usize, place: Place) -> Vec<Register> {
        let registers: Vec<_> = (0..count).map(|_| self.fresh(Class::of(element))).collect();
        let ty = if element == Type::I32 { "s32" } else { Class::of(element).bits() };
        let (vector, list) = vector(&registers);
        emit!(self, "ld.{space}{vector}.{ty} {list}, {place}");
        registers
    }

    pub(super) fn store(&mut self, space: &str, place: Place, values: &[Register]) {
        let (vector, list) = vector(values);
        emit!(self, "st.{space}{vector}.{} {place}, {list}", values[0].0.bits());
    }

    /// Ends the threads for which `test` is false.
    pub(super) fn require(&mut self, test: Register) {
        emit!(self, "@!{test} ret");
    }

    /// Writes code for the threads for which `test` is true.
    pub(super) fn when(&mut self, test: Register, body: impl FnOnce(&mut Self)) {
        self.labels += 1;
        let (after, known) = (self.labels, self.known.len());
        emit!(self, "@!{test} bra $L{after}");
        body(self);
        self.known.truncate(known);
        self.text += &format!("$L{after}:\n");
    }

    /// `for (i = start; i < end; i += step) body(i)`. Only `unrolls` lets the assembler unroll it.
    pub(super) fn count(
        &mut self,
        [start, end]: [Register; 2],
        step: i64,
        unrolls: bool,
        body: impl FnOnce(&mut Self, Register),
    ) {
        let (counter, continues) = (self.variable(start), self.fresh(Class::Predicate));
        self.labels += 1;
        let top = self.labels;
        self.text += &format!("$L{top}:\n");
        if !unrolls {
            emit!(self, ".pragma \"nounroll\"");
        }
        emit!(self, "setp.lt.s64 {continues}, {counter}, {end}");
        self.when(continues, |writer| {
            body(writer, counter);
            emit!(writer, "add.s64 {counter}, {counter}, {step}");
            emit!(writer, "bra $L{top}");
        });
    }
}

/// An instruction's suffix for these registers, and their list.
fn vector(registers: &[Register]) -> (String, String) {
    let list = registers.iter().map(Register::to_string).collect::<Vec<_>>().join(", ");
    if registers.len() == 1 {
        (String::new(), list)
    } else {
        (format!(".v{}", registers.len()), format!("{{{list}}}"))
    }
}
