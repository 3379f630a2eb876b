//! The runtime of rvjit: an OpenMP thread team and canary support.
//!
//! Compiled code reaches it through the `__kmpc_*` and `omp_*` functions, which an engine finds with
//! [`symbol`]. Rust code uses the same threads through [`parallel_for`]. No symbol is exported unless
//! the `export` feature is on, so a host may also link another OpenMP runtime.
//!
//! From the outside in: `entry` is the C interface; `region` sizes a team and `pool` staffs it;
//! `team` forks, joins and synchronises; `schedule` shares out loops and `task` runs tasks; all wait
//! through `sync`.

#![cfg_attr(any(loom, count_lines), allow(unused, reason = "the models use only a part"))]

pub mod canary;
#[cfg(not(loom))]
mod entry;
#[cfg(all(loom, test))]
mod models;
#[cfg(not(loom))]
mod parallel_for;
#[cfg(not(loom))]
mod pool;
#[cfg(not(loom))]
mod region;
mod schedule;
mod settings;
mod sync;
mod task;
mod team;
mod variadic;

pub use schedule::Schedule;
#[cfg(not(loom))]
pub use {
    entry::{atomic_symbol, symbol, unsupported},
    parallel_for::{ParallelFor, parallel_for},
};
