//! The row loop and the vector loop around an allocated body, as a System V function of one frame.
//!
//! Vectors start at multiples of their width. The first and last of a row run a second copy of the
//! body whose stores are masked; their other lanes load whatever is there. AVX2's masked stores are slow on
//! some cores, so there those two vectors lie within the row and overlap their neighbours, if that is harmless.
//!
//! | Register | Holds |
//! |---|---|
//! | `rdi` | the frame |
//! | `rsi` | the bytes along the row, added to every stream that moves along it |
//! | `rdx` | where the whole vectors end |
//! | `rax` | scratch: the address of a stream that has no register |
//! | `rbp` | the caller's stack; `rsp` is aligned for spills |
//! | the rest | the busiest streams' addresses |

use gridlift_kernel::{Address, Loop};
use iced_x86::{Code, Instruction, MemoryOperand, Register};

use super::allocate::{Allocation, Operand};
use super::assembler::{Assembler, Label, memory};
use super::graph::Place;
use super::rows::{self, Prefetches, Walk};
use super::tactics::Jammed;
use super::{Frame, Source, Unit};

const STREAM_REGISTERS: [Register; 10] = {
    use Register::{R8, R9, R10, R11, R12, R13, R14, R15, RBX, RCX};
    [RCX, R8, R9, R10, R11, RBX, R12, R13, R14, R15]
};
/// Those from here on belong to the caller.
const FIRST_SAVED: usize = 5;

/// The function's own slots, as distances from `rsp`.
pub(super) mod local {
    /// A vector: for AVX2, the lanes that the masked body may store.
    pub const MASK: i64 = 0;
    /// A vector: for AVX2, the shifts that move each lane's bit to its sign.
    pub const MASK_SHIFTS: i64 = 32;
    /// The bits of the lanes in range, in a row's first and last vector.
    pub const FIRST_LANES: i64 = 64;
    pub const LAST_LANES: i64 = 68;
    /// Where a row's first vector starts and its last entry ends, in bytes.
    pub const START: i64 = 72;
    pub const END: i64 = 80;
    /// What each kind of reduction starts from, 8 bytes each.
    pub const IDENTITIES: i64 = 88;
    /// Where a row's first entry starts, and where a vector that ends with the row does.
    pub const EXACT_START: i64 = 112;
    pub const LAST_WHOLE: i64 = 120;
    pub const SPILLS: i64 = 128;
}

pub(super) fn on_stack(place: i64) -> MemoryOperand {
    memory(Register::RSP, Register::None, place)
}

fn in_frame(place: i32) -> MemoryOperand {
    memory(Register::RDI, Register::None, place.into())
}

pub(super) struct Writer<'a> {
    pub asm: Assembler,
    pub unit: Unit,
    source: &'a Source<'a>,
    frame: Frame,
    /// The stream whose address `rax` holds.
    in_scratch: Option<usize>,
    /// Whether a row's end vectors overlap their neighbours, in place of masks.
    overlaps: bool,
    /// See [`Source::maximizes_magnitudes`].
    pub maximizes_magnitudes: bool,
}

/// The function, unless a row's stride is too long for an immediate.
pub(super) fn encode(
    source: &Source,
    Jammed { graph, allocation }: &Jammed,
    walk: Walk,
    unit: Unit,
    frame: Frame,
) -> Option<Vec<u8>> {
    let goes_down = source.kernel.loops.iter().rev().nth(1) == Some(&Loop::Down);
    let rows_per_pass =
        if source.rank() == 2 { graph.copies as i64 } else { 1 } * if goes_down { -1 } else { 1 };
    let row_bytes = |stream| {
        i32::try_from(source.stride(stream, 1).checked_mul(source.element_bytes(stream) * rows_per_pass)?)
            .ok()
    };
    let row_bytes: Vec<_> = (0..source.streams.len()).map(row_bytes).collect::<Option<_>>()?;

    let overlaps = !unit.is_avx512 && source.is_idempotent();
    let mut writer = Writer {
        asm: Assembler::new(),
        unit,
        source,
        frame,
        in_scratch: None,
        overlaps,
        maximizes_magnitudes: source.maximizes_magnitudes(),
    };
    writer.enter(allocation);
    writer.row_loop(allocation, &rows::prefetches(source, graph, walk), &row_bytes);
    writer.leave();
    Some(writer.asm.finish())
}

impl Writer<'_> {
    fn saved(&self) -> impl DoubleEndedIterator<Item = Register> + use<> {
        STREAM_REGISTERS.into_iter().take(self.source.streams.len()).skip(FIRST_SAVED).chain([Register::RBP])
    }

    fn enter(&mut self, allocation: &Allocation) {
        use Register::{EAX, ECX, EDX, RAX, RBP, RDX, RSP};
        let (lanes, element_bits) = (self.unit.lanes() as i32, self.unit.element.bytes().ilog2());
        self.saved().for_each(|register| self.asm.emit(Instruction::with1(Code::Push_r64, register)));
        let stack = local::SPILLS + 64 * allocation.spill_slots as i64;
        let setup = [
            Instruction::with2(Code::Mov_r64_rm64, RBP, RSP),
            Instruction::with2(Code::Sub_rm64_imm32, RSP, stack as i32),
            Instruction::with2(Code::And_rm64_imm8, RSP, -64),
            // The last vector has the lanes below `end % lanes`.
            Instruction::with2(Code::Mov_r64_rm64, RDX, in_frame(Frame::END)),
            Instruction::with2(Code::Mov_r32_rm32, ECX, EDX),
            Instruction::with2(Code::And_rm32_imm8, ECX, lanes - 1),
            Instruction::with2(Code::Mov_r32_imm32, EAX, -1),
            Instruction::with2(Code::Shl_rm32_CL, EAX, Register::CL),
            Instruction::with1(Code::Not_rm32, EAX),
            Instruction::with2(Code::Mov_rm32_r32, on_stack(local::LAST_LANES), EAX),
            Instruction::with2(Code::Shl_rm64_imm8, RDX, element_bits),
            Instruction::with2(Code::Mov_rm64_r64, on_stack(local::END), RDX),
            Instruction::with2(Code::Lea_r64_m, RAX, memory(RDX, Register::None, -self.unit.bytes())),
            Instruction::with2(Code::Mov_rm64_r64, on_stack(local::LAST_WHOLE), RAX),
            Instruction::with2(Code::And_rm64_imm8, RDX, -self.unit.bytes() as i32),
            // The first has those from `start % lanes`, and may be the last as well.
            Instruction::with2(Code::Mov_r64_rm64, RAX, in_frame(Frame::START)),
            Instruction::with2(Code::Mov_r32_rm32, ECX, EAX),
            Instruction::with2(Code::And_rm32_imm8, ECX, lanes - 1),
            Instruction::with2(Code::Shl_rm64_imm8, RAX, element_bits),
            Instruction::with2(Code::Mov_rm64_r64, on_stack(local::EXACT_START), RAX),
            Instruction::with2(Code::And_rm64_imm8, RAX, -self.unit.bytes() as i32),
            Instruction::with2(Code::Mov_rm64_r64, on_stack(local::START), RAX),
            Instruction::with2(Code::Cmp_r64_rm64, RAX, RDX),
            Instruction::with2(Code::Mov_r32_imm32, EAX, -1),
            Instruction::with2(Code::Cmove_r32_rm32, EAX, on_stack(local::LAST_LANES)),
            Instruction::with2(Code::Shr_rm32_CL, EAX, Register::CL),
            Instruction::with2(Code::Shl_rm32_CL, EAX, Register::CL),
            Instruction::with2(Code::Mov_rm32_r32, on_stack(local::FIRST_LANES), EAX),
        ];
        self.asm.emit_all(setup);
        self.prepare_constants(&allocation.steps);
        for (stream, register) in STREAM_REGISTERS.into_iter().enumerate().take(self.source.streams.len()) {
            self.asm.emit(Instruction::with2(
                Code::Mov_r64_rm64,
                register,
                in_frame(self.frame.stream(stream)),
            ));
        }
        allocation.pinned.iter().for_each(|&(register, place)| self.fetch(register, Operand::Memory(place)));
    }

    fn leave(&mut self) {
        self.asm.emit(Ok(Instruction::with(Code::VEX_Vzeroupper)));
        self.asm.emit(Instruction::with2(Code::Mov_r64_rm64, Register::RSP, Register::RBP));
        self.saved().rev().for_each(|register| self.asm.emit(Instruction::with1(Code::Pop_r64, register)));
        self.asm.emit(Ok(Instruction::with(Code::Retnq)));
    }

    fn row_loop(&mut self, allocation: &Allocation, prefetches: &Prefetches, row_bytes: &[i32]) {
        use Register::RSI;
        let [row, masked, whole, tail, next_row] = [(); 5].map(|()| self.asm.label());
        self.asm.bind(row);
        self.in_scratch = None;
        self.start_totals(&allocation.steps);
        // The start comes last, which leaves `rsi` there for the first vector.
        for (edge, addresses) in [local::END, local::START].into_iter().zip(prefetches.edges.iter().rev()) {
            self.asm.emit(Instruction::with2(Code::Mov_r64_rm64, RSI, on_stack(edge)));
            addresses.iter().for_each(|&address| self.prefetch(address));
        }
        self.asm.emit(Instruction::with2(Code::Cmp_rm32_imm8, on_stack(local::FIRST_LANES), -1));
        self.asm.jump(Code::Je_rel32_64, whole);
        self.overlap(local::EXACT_START, whole);
        self.load_mask(local::FIRST_LANES);

        self.asm.bind(masked);
        self.pass(allocation, &prefetches.rows, true);
        self.asm.jump(Code::Jl_rel32_64, whole);
        self.asm.jump(Code::Jmp_rel32_64, tail);

        self.asm.align(64);
        self.asm.bind(whole);
        self.pass(allocation, &prefetches.rows, false);
        self.asm.jump(Code::Jl_rel32_64, whole);

        self.asm.bind(tail);
        let done = if self.overlaps { Register::RAX } else { RSI };
        self.asm.emit(Instruction::with2(Code::Cmp_r64_rm64, done, on_stack(local::END)));
        self.asm.jump(Code::Jge_rel32_64, next_row);
        self.overlap(local::LAST_WHOLE, whole);
        self.load_mask(local::LAST_LANES);
        self.asm.jump(Code::Jmp_rel32_64, masked);

        self.asm.bind(next_row);
        self.in_scratch = None;
        self.store_totals(&allocation.steps);
        for (stream, &bytes) in row_bytes.iter().enumerate().filter(|&(_, &bytes)| bytes != 0) {
            self.asm.emit(match STREAM_REGISTERS.get(stream) {
                Some(&register) => Instruction::with2(Code::Add_rm64_imm32, register, bytes),
                None => Instruction::with2(Code::Add_rm64_imm32, in_frame(self.frame.stream(stream)), bytes),
            });
        }
        self.asm.emit(Instruction::with1(Code::Dec_rm64, in_frame(Frame::PASSES)));
        self.asm.jump(Code::Jne_rel32_64, row);
    }

    /// Goes to `whole` for the vector that starts as the slot `start` says, if the row holds a whole one.
    fn overlap(&mut self, start: i64, whole: Label) {
        if self.overlaps {
            self.asm.emit_all([
                Instruction::with2(Code::Mov_r64_rm64, Register::RAX, on_stack(local::EXACT_START)),
                Instruction::with2(Code::Cmp_r64_rm64, Register::RAX, on_stack(local::LAST_WHOLE)),
                Instruction::with2(Code::Cmovle_r64_rm64, Register::RSI, on_stack(start)),
            ]);
            self.asm.jump(Code::Jle_rel32_64, whole);
        }
    }

    /// One vector of the body, with the prefetches spread through it; then compares with the row's end.
    fn pass(&mut self, allocation: &Allocation, prefetches: &[Address], masked: bool) {
        use Register::{RAX, RDX, RSI};
        self.in_scratch = None;
        let mut issued = 0;
        for (position, step) in allocation.steps.iter().enumerate() {
            let due = (prefetches.len() * (position + 1)).div_ceil(allocation.steps.len());
            prefetches[issued..due].iter().for_each(|&address| self.prefetch(address));
            issued = due;
            self.step(step, masked);
        }
        self.asm.emit(Instruction::with2(Code::Add_rm64_imm8, RSI, self.unit.bytes() as i32));
        if self.overlaps {
            // `rax` keeps where this vector ended.
            self.asm.emit(Instruction::with2(Code::Mov_r64_rm64, RAX, RSI));
            self.asm.emit(Instruction::with2(Code::And_rm64_imm8, RSI, -self.unit.bytes() as i32));
        }
        self.asm.emit(Instruction::with2(Code::Cmp_r64_rm64, RSI, RDX));
    }

    fn prefetch(&mut self, address: Address) {
        let place = self.place(Place::Vector(address));
        self.asm.emit(Instruction::with1(Code::Prefetcht0_m8, place));
    }

    /// The operand for `place`, after any instruction that it needs.
    pub(super) fn place(&mut self, place: Place) -> MemoryOperand {
        let (address, index) = match place {
            Place::Uniform(position) => return in_frame(self.frame.uniform(position)),
            Place::Spilled(slot) => return on_stack(local::SPILLS + 64 * slot as i64),
            Place::Vector(address) => (address, Register::RSI),
            Place::Entry(address) => (address, Register::None),
        };
        let base = STREAM_REGISTERS.get(address.stream).copied().unwrap_or_else(|| {
            if self.in_scratch.replace(address.stream) != Some(address.stream) {
                self.asm.emit(Instruction::with2(
                    Code::Mov_r64_rm64,
                    Register::RAX,
                    in_frame(self.frame.stream(address.stream)),
                ));
            }
            Register::RAX
        });
        memory(base, index, address.offset * self.source.element_bytes(address.stream))
    }
}
