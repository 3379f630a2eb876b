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
