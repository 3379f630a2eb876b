//! Receiving and passing any number of words, which Rust cannot do without assembly.
//!
//! `receive!(target)` is the body of a function `(location, count, microtask, ...)`. It stores the
//! words that came in registers just below those that came on the stack, and calls
//! `target(location, count, microtask, words)`.

use std::arch::naked_asm;

use crate::team::Microtask;

#[cfg(target_arch = "riscv64")]
macro_rules! receive {
    ($target:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "addi sp, sp, -48",
            ".cfi_def_cfa_offset 48",
            "sd ra, 0(sp)",
            ".cfi_offset ra, -48",
            "sd a3, 8(sp); sd a4, 16(sp); sd a5, 24(sp); sd a6, 32(sp); sd a7, 40(sp)",
            "addi a3, sp, 8",
            "call {}",
            "ld ra, 0(sp)",
            "addi sp, sp, 48",
            ".cfi_def_cfa_offset 0",
            "ret",
            ".cfi_endproc",
            sym $target,
        )
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! receive {
    ($target:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "stp x30, x3, [sp, #-48]!",
            ".cfi_def_cfa_offset 48",
            ".cfi_offset x30, -48",
            "stp x4, x5, [sp, #16]",
            "stp x6, x7, [sp, #32]",
            "add x3, sp, #8",
            "bl {}",
            "ldr x30, [sp], #48",
            ".cfi_def_cfa_offset 0",
            "ret",
            ".cfi_endproc",
            sym $target,
        )
    };
}

// The return address is in the way here, so it moves below the words for the length of the call.
#[cfg(target_arch = "x86_64")]
macro_rules! receive {
    ($target:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "pop rax; push r9; push r8; push rcx; push rax",
            ".cfi_def_cfa_offset 32",
            ".cfi_offset rip, -32",
            "lea rcx, [rsp + 8]",
            "call {}",
            "pop rax; add rsp, 24; push rax",
            ".cfi_def_cfa_offset 8",
            ".cfi_offset rip, -8",
            "ret",
            ".cfi_endproc",
            sym $target,
        )
    };
}

pub(crate) use receive;

/// Calls `body(global, local, words[0], ..., words[count - 1])`.
///
/// It copies the words to the stack, then pops the first few into the argument registers. Where there
/// are fewer words than registers, the rest get whatever lay above.
///
/// # Safety
/// `count` is at least 4, and `body` takes these arguments.
#[unsafe(naked)]
pub unsafe extern "C" fn call(global: &i32, local: &i32, words: *const usize, count: usize, body: Microtask) {
    #[cfg(target_arch = "riscv64")]
    naked_asm!(
        ".cfi_startproc",
        "addi sp, sp, -16; sd ra, 8(sp); sd s0, 0(sp); addi s0, sp, 16",
        ".cfi_def_cfa s0, 0",
        ".cfi_offset ra, -8",
        ".cfi_offset s0, -16",
        "slli a3, a3, 3; sub t1, sp, a3; addi t1, t1, -16; andi sp, t1, -16",
        "2: addi a3, a3, -8; add t1, a2, a3; ld t2, 0(t1); add t1, sp, a3; sd t2, 0(t1); bnez a3, 2b",
        "mv t1, a4",
        "ld a2, 0(sp); ld a3, 8(sp); ld a4, 16(sp); ld a5, 24(sp); ld a6, 32(sp); ld a7, 40(sp); addi sp, sp, 48",
        "jalr t1",
        "addi sp, s0, -16",
        ".cfi_def_cfa sp, 16",
        "ld ra, 8(sp); ld s0, 0(sp); addi sp, sp, 16; ret",
        ".cfi_endproc",
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!; mov x29, sp",
        ".cfi_def_cfa x29, 16",
        ".cfi_offset x30, -8",
        ".cfi_offset x29, -16",
        "sub x9, x29, x3, lsl #3; sub x9, x9, #16; and sp, x9, #-16",
        "2: sub x3, x3, #1; ldr x9, [x2, x3, lsl #3]; str x9, [sp, x3, lsl #3]; cbnz x3, 2b",
        "mov x9, x4",
        "ldp x2, x3, [sp], #16; ldp x4, x5, [sp], #16; ldp x6, x7, [sp], #16",
        "blr x9",
        "mov sp, x29",
        ".cfi_def_cfa sp, 16",
        "ldp x29, x30, [sp], #16; ret",
        ".cfi_endproc",
    );
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".cfi_startproc",
        "push rbp; mov rbp, rsp",
        ".cfi_def_cfa rbp, 16",
        ".cfi_offset rbp, -16",
        "lea rax, [8 * rcx]; sub rsp, rax; and rsp, -16",
        "2: mov rax, [rdx + 8 * rcx - 8]; mov [rsp + 8 * rcx - 8], rax; dec rcx; jnz 2b",
        "mov r10, r8",
        "pop rdx; pop rcx; pop r8; pop r9",
        "call r10",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    );
}
