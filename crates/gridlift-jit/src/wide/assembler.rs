//! Encodes x86 instructions one after another, with labels.

use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

/// A place in the code, perhaps not reached yet.
#[derive(Clone, Copy)]
pub(super) struct Label(usize);

pub(super) struct Assembler {
    encoder: Encoder,
    len: usize,
    labels: Vec<usize>,
    /// Where each jump ends, and where it goes.
    jumps: Vec<(usize, Label)>,
}

/// `[base + index + displacement]`, with the shortest displacement that fits.
pub(super) fn memory(base: Register, index: Register, displacement: i64) -> MemoryOperand {
    MemoryOperand::new(base, index, 1, displacement, 1, false, Register::None)
}

impl Assembler {
    pub(super) fn new() -> Self {
        Self { encoder: Encoder::new(64), len: 0, labels: Vec::new(), jumps: Vec::new() }
    }

    pub(super) fn emit(&mut self, instruction: Result<Instruction, IcedError>) {
        let encoded = instruction.and_then(|instruction| self.encoder.encode(&instruction, 0));
        self.len += encoded.expect("the back end only makes instructions that exist");
    }

    pub(super) fn emit_all(
        &mut self,
        instructions: impl IntoIterator<Item = Result<Instruction, IcedError>>,
    ) {
        instructions.into_iter().for_each(|instruction| self.emit(instruction));
    }

    pub(super) fn label(&mut self) -> Label {
        self.labels.push(0);
        Label(self.labels.len() - 1)
    }

    pub(super) fn bind(&mut self, label: Label) {
        self.labels[label.0] = self.len;
    }

    /// Pads to a multiple of `bytes`. The padding must never run.
    pub(super) fn align(&mut self, bytes: usize) {
        while !self.len.is_multiple_of(bytes) {
            self.emit(Ok(Instruction::with(Code::Int3)));
        }
    }

    /// A jump whose last four bytes are its distance.
    pub(super) fn jump(&mut self, code: Code, to: Label) {
        self.emit(Instruction::with_branch(code, 0));
        self.jumps.push((self.len, to));
    }

    pub(super) fn finish(mut self) -> Vec<u8> {
        let mut bytes = self.encoder.take_buffer();
        for (end, to) in self.jumps {
            bytes[end - 4..end].copy_from_slice(&(self.labels[to.0] as i32 - end as i32).to_le_bytes());
        }
        bytes
    }
}
