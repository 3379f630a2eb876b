//! The few fixed pieces of code that the engine adds to what it links.

use dynasmrt::{DynasmApi, SimpleAssembler, dynasm};
use once_cell::sync::Lazy;

/// The size of a [`jump`], which wants the alignment of a word.
pub const JUMP_SIZE: usize = 32;
/// The size of a [`slot`].
pub const SLOT_SIZE: usize = 16;

macro_rules! assemble {
    ($code:ident $($line:tt)*) => {
        dynasm!($code; .arch riscv64; .feature G $($line)*)
    };
}

/// A jump to any address, which overwrites `t1`, and gives the target `fourth_argument` if there is one.
pub fn jump(target: u64, fourth_argument: Option<u64>) -> [u8; JUMP_SIZE] {
    static CODE: Lazy<[Vec<u8>; 2]> = Lazy::new(|| {
        [false, true].map(|binds| {
            let mut code = SimpleAssembler::new();
            assemble!(code; auipc t1, 0);
            if binds {
                assemble!(code; ld a3, [t1, 24]);
            }
            assemble!(code; ld t1, [t1, 16]; jr t1);
            code.finalize()
        })
    });
    let code = &CODE[usize::from(fourth_argument.is_some())];
    let mut stub = [0; JUMP_SIZE];
    stub[..code.len()].copy_from_slice(code);
    stub[16..].copy_from_slice([target, fourth_argument.unwrap_or(0)].map(u64::to_le_bytes).as_flattened());
    stub
}

/// A jump through the word that lies `distance` bytes on. It leaves that word's address in `t2`.
pub fn slot(distance: i32) -> Vec<u8> {
    let low = distance << 20 >> 20;
    let mut code = SimpleAssembler::new();
    assemble!(code; auipc t2, distance - low; ld t1, [t2, low]; addi t2, t2, low; jr t1);
    code.finalize()
}

/// Where a slot leads before it has a body: this calls `resolve` with the slot's word, and then carries on to the
/// address that it returns, with the arguments as they were.
#[allow(clippy::useless_conversion, reason = "dynasm converts each register number")]
pub fn first_call(resolve: u64) -> Vec<u8> {
    const FRAME: i32 = 2 * 8 * 8 + 16;
    const TARGET: i32 = 256;
    let arguments = || (10u8..18).zip((0..).step_by(16));
    let mut code = SimpleAssembler::new();
    assemble!(code; auipc t1, 0; addi sp, sp, -FRAME; sd ra, [sp, FRAME - 8]);
    for (register, offset) in arguments() {
        assemble!(code; sd X(register), [sp, offset]; fsd F(register), [sp, offset + 8]);
    }
    assemble!(code; ld t1, [t1, TARGET]; mv a0, t2; jalr t1; mv t1, a0);
    for (register, offset) in arguments() {
        assemble!(code; ld X(register), [sp, offset]; fld F(register), [sp, offset + 8]);
    }
    assemble!(code; ld ra, [sp, FRAME - 8]; addi sp, sp, FRAME; jr t1);
    code.align(TARGET as usize, 0);
    code.push_u64(resolve);
    code.finalize()
}
