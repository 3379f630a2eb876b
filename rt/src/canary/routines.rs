//! The machine code that all canaries of a module share.
//!
//! Every module that needs it gets a copy, in memory and in an object file alike, so it is position-independent
//! and asks for nothing but the C library's `abort`. Its first two instructions are left for the linker, to put
//! in `t1` the address of four words: the handler or null, `abort`, and the start and end of the secrets.
//!
//! A buffer's *descriptor* is three 32-bit numbers (its size, its canary's length, and the distance from the
//! descriptor to its function's name) followed by its own name. Names end in NUL.

use dynasmrt::riscv::RiscvRelocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler};
use once_cell::sync::Lazy;

use super::{ALWAYS_SET, SECRET_MASK};

type Assembler = VecAssembler<RiscvRelocation>;

macro_rules! assemble {
    ($assembler:ident $($code:tt)*) => { dynasmrt::dynasm!($assembler; .arch riscv64; .feature GC $($code)*) };
}

/// The offsets in the record that lies just below each dynamic allocation. The lowest record is the newest, and
/// since it is checked first, no record that an overflow has reached is ever believed.
#[doc(hidden)]
pub mod record {
    pub const SIZE: i32 = 0;
    pub const DESCRIPTOR: i32 = 8;
    /// Where the canary ends, and the next record starts.
    pub const NEXT: i32 = 16;
    /// A multiple of the stack's alignment.
    pub const BUFFER: i32 = 32;
}

/// An entry point. All but the last two are linked through `t0`, take the secret in `t5`, and may overwrite `t1`
/// and `t3` to `t6`.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    /// Fills a canary of several words, from its first byte at `t6` to its last word at `t1`. It keeps `t3` and `t4`.
    Fill,
    /// Checks such a canary, and leaves `t3` zero if it is intact. It keeps `t5`.
    Check,
    /// Fills the canary of the dynamic allocation whose record is at `t6`.
    FillAllocation,
    /// Checks that canary, and either reports it or leaves the next record in `t6`.
    CheckAllocation,
    /// Reports the damaged canary at `a0`, given its descriptor in `a1` and its secret in `t5`, and aborts.
    Fail,
    /// An object file's constructor, which does what [`seed`](super::seed) does.
    Seed,
}

impl Routine {
    pub const ALL: [Self; 6] =
        [Self::Fill, Self::Check, Self::FillAllocation, Self::CheckAllocation, Self::Fail, Self::Seed];
}

/// The routines, assembled.
#[doc(hidden)]
pub struct Routines {
    pub bytes: Vec<u8>,
    entries: [u32; Routine::ALL.len()],
}

impl Routines {
    /// The longest name in a descriptor, in bytes.
    pub const MAX_NAME: usize = 400;
    /// Of their start and of their end.
    pub const ALIGNMENT: u32 = 8;

    pub fn get() -> &'static Self {
        static ROUTINES: Lazy<Routines> = Lazy::new(|| {
            let mut a = Assembler::new(0);
            assemble!(a; ->links:; auipc t1, 0; addi t1, t1, 0; c.jr t0);
            let entries = [fill, check, fill_allocation, check_allocation, fail, seed].map(|routine| {
                let entry = a.offset().0 as u32;
                routine(&mut a);
                entry
            });
            print(&mut a);
            assemble!(a; .align 8; ->random_bits:; .u64 SECRET_MASK & !u64::from_le_bytes([ALWAYS_SET; 8]));
            assemble!(a; ->set_bits:; .u64 u64::from_le_bytes([ALWAYS_SET; 8]));
            Routines { bytes: a.finalize().expect("every label is defined and in reach"), entries }
        });
        &ROUTINES
    }

    pub fn entry(&self, routine: Routine) -> u32 {
        self.entries[routine as usize]
    }
}

fn fill(a: &mut Assembler) {
    assemble!(a
        ; andi t6, t6, -8
        ; word:
        ; sd t5, [t6]; c.addi t6, 8; bltu t6, t1, <word
        ; srli t5, t5, 8; sd t5, [t1]
        ; c.jr t0
    );
}

fn check(a: &mut Assembler) {
    assemble!(a; c.mv t3, t6);
    compare(a);
    assemble!(a; c.li t3, 0; c.jr t0; damaged:; c.li t3, 1; c.jr t0);
}

fn fill_allocation(a: &mut Assembler) {
    locate_allocation(a);
    assemble!(a; c.mv t6, t3);
    fill(a);
}

fn check_allocation(a: &mut Assembler) {
    locate_allocation(a);
    compare(a);
    assemble!(a
        ; addi t6, t1, 8
        ; c.jr t0
        ; damaged:
        ; ld a1, [t6, record::DESCRIPTOR]; ld a2, [t6, record::NEXT]; ld a3, [t6, record::SIZE]
        ; addi a0, t6, record::BUFFER; c.add a0, a3
        ; j ->report
    );
}

/// Goes to `damaged` unless the canary from the byte at `t3` to the word at `t1` is intact. It overwrites `t3` and `t4`.
fn compare(a: &mut Assembler) {
    assemble!(a
        // The low bytes of the first word may be the buffer's.
        ; andi t4, t3, -8; ld t4, [t4]; xor t4, t4, t5
        ; c.slli t3, 3; srl t4, t4, t3; bnez t4, >damaged
        ; srli t3, t3, 6; c.addi t3, 1; c.slli t3, 3; beq t3, t1, >last
        ; word:
        ; ld t4, [t3]; c.addi t3, 8; bne t4, t5, >damaged; bne t3, t1, <word
        ; last:
        ; ld t3, [t1]; srli t4, t5, 8; bne t3, t4, >damaged
    );
}

/// Makes the operands of `compare`. An allocation's secret is the function's, stirred with its address.
fn locate_allocation(a: &mut Assembler) {
    assemble!(a
        ; mul t3, t5, t6; ld t4, ->random_bits; and t3, t3, t4; xor t5, t5, t3
        ; ld t3, [t6, record::SIZE]; c.add t3, t6; addi t3, t3, record::BUFFER
        ; ld t1, [t6, record::NEXT]; c.addi t1, -8
    );
}

/// It reads only registers, the descriptor and the canary, and builds its report below `sp`.
fn fail(a: &mut Assembler) {
    const WRITE: i32 = 64;
    const MESSAGE: i32 = 48;
    const ROOM: i32 = 2 * Routines::MAX_NAME as i32 + 256;
    assemble!(a
        ; lwu a3, [a1]; lwu a4, [a1, 4]; add a2, a0, a4
        // The secret of a canary of one word is stored as a last word.
        ; c.li a5, 8; bne a4, a5, ->report; c.slli t5, 8

        // The canary runs from `a0` to `a2`, after a buffer of `a3` bytes. Find the last byte that differs.
        ; ->report:
        ; c.mv a4, a2
        ; byte:
        ; beq a4, a0, >found
        ; addi a5, a4, -1
        ; sub a6, a2, a4; sltiu a6, a6, 8; c.slli a6, 3; srl a6, t5, a6
        ; slli a7, a5, 3; srl a6, a6, a7; andi a6, a6, 255
        ; lbu a7, [a5]; bne a6, a7, >found
        ; c.mv a4, a5; j <byte
        ; found:

        // The `Overflow`. Zeros leave the last byte as it was, so damage to the one before counts as the end.
        ; addi sp, sp, -ROOM
        ; lw a5, [a1, 8]; c.add a5, a1; sd a5, [sp]
        ; c.addi a1, 12; sd a1, [sp, 8]
        ; sd a3, [sp, 16]
        ; sub a5, a4, a0; sd a5, [sp, 24]
        ; sub a5, a2, a4; sltiu a5, a5, 2; sd a5, [sp, 32]
        ; jal t0, ->links; ld a5, [t1]; beqz a5, >print
        ; c.mv a0, sp; c.jalr a5

        ; print:
        ; addi s1, sp, MESSAGE; la s2, ->phrases
        ; jal ->phrase; ld a0, [sp]; jal ->string
        ; jal ->phrase; ld a0, [sp, 8]; jal ->string
        ; jal ->phrase; ld a0, [sp, 16]; jal ->number
        ; jal ->phrase; ld a0, [sp, 24]; jal ->number
        ; jal ->phrase
        // Take back " or more", and the plural before it for a single byte.
        ; ld a0, [sp, 32]; bnez a0, >write
        ; ld a0, [sp, 24]; sltiu a0, a0, 2; c.addi s1, -8; c.sub s1, a0
        ; write:
        ; jal ->phrase
        ; c.li a0, 2; addi a1, sp, MESSAGE; sub a2, s1, a1; addi a7, zero, WRITE; ecall
        ; ->abort:
        ; jal t0, ->links; ld a5, [t1, 8]; c.jalr a5
        ; c.ebreak
    );
}

fn seed(a: &mut Assembler) {
    const GETRANDOM: i32 = 278;
    const BATCH: i32 = 256;
    assemble!(a
        ; ld t3, ->set_bits
        ; addi sp, sp, -BATCH
        ; jal t0, ->links; ld a3, [t1, 16]; ld a4, [t1, 24]
        ; batch:
        ; c.mv a0, sp; addi a1, zero, BATCH; c.li a2, 0; addi a7, zero, GETRANDOM; ecall
        ; addi a5, a0, libc::EINTR; beqz a5, <batch; bne a0, a1, ->abort
        ; secret:
        ; beqz a0, <batch
        ; c.addi a0, -8; add a5, sp, a0; ld t4, [a5]; sd zero, [a5]
        ; or t4, t4, t3; ld t5, [a3]; and t5, t5, t4; sd t5, [a3]
        ; c.addi a3, 8; bltu a3, a4, <secret
        ; addi sp, sp, BATCH
        ; c.jr ra
    );
}

/// The subroutines of `fail`, which append at `s1`.
fn print(a: &mut Assembler) {
    assemble!(a
        // The next of the phrases, at `s2`.
        ; ->phrase:
        ; c.mv t0, ra; c.mv a0, s2; jal ->string; c.mv s2, a0
        ; c.jr t0

        // The string at `a0`, which is left past its NUL.
        ; ->string:
        ; lbu a1, [a0]; c.addi a0, 1; beqz a1, >done
        ; sb a1, [s1]; c.addi s1, 1; j ->string
        ; done:
        ; c.jr ra

        // `a0` in decimal.
        ; ->number:
        ; c.li a1, 10; c.mv a2, a0
        ; count:
        ; c.addi s1, 1; divu a2, a2, a1; bnez a2, <count
        ; c.mv a2, s1
        ; digit:
        ; remu a3, a0, a1; addi a3, a3, 48; c.addi a2, -1; sb a3, [a2]; divu a0, a0, a1; bnez a0, <digit
        ; c.jr ra

        ; ->phrases:
        ; .bytes b"canary overwritten in function '\0': '\0' (\0 bytes) overflowed by \0 bytes or more\0\n\0"
    );
}
