//! Tests through the public API and the command. Those that run compiled code are built for riscv64 only.

mod builder;
#[cfg(target_arch = "riscv64")]
mod c_api;
mod canaries;
mod cases;
mod command;
mod harness;
#[cfg(target_arch = "riscv64")]
mod legalise;
#[cfg(target_arch = "riscv64")]
mod lifetime;
#[cfg(target_arch = "riscv64")]
mod linking;
mod manual;
mod objects;
mod pipeline;
mod random_ir;
#[cfg(target_arch = "riscv64")]
mod redefinition;
mod saved;
mod seeded;
#[cfg(target_arch = "riscv64")]
mod signatures;
mod text;
#[cfg(target_arch = "riscv64")]
mod tools;
mod vectors;
