//! An embeddable JIT compiler for 64-bit RISC-V Linux.
