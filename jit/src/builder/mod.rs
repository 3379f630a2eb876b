//! The builder: how a front end writes functions and data, one operation at a time.
//!
//! A builder is a shared handle to its module, so operations take `&self` and nest as expressions do. Each is checked
//! as it is made. The first misuse replaces the module with an error that names the caller's place; later operations
//! then do nothing and give void values, and compiling gives that error. What needs the whole function (dominance,
//! unfinished blocks) is left to the verifier, whose faults are traced back to the same places.
//!
//! No code of the front end runs while the module is borrowed: arguments are converted first, and closures are called
//! between operations.

mod arithmetic;
mod blocks;
mod calls;
mod conversions;
mod data;
mod emitter;
mod function;
mod memory;
mod module;
mod parallel;
mod range;
mod roots;
mod script;
mod signature;
mod stack;
mod structured;
mod value;
mod variable;
mod vector;

pub use arithmetic::Promise;
pub use blocks::{Block, Target};
pub use calls::Callee;
pub use data::{Attribute, Data, Global};
pub use function::{Builder, FunctionBuilder};
pub use memory::Memory;
pub use module::ModuleBuilder;
pub use parallel::{ParallelFor, Ranges, Reduction, Schedule, SimdFor};
pub use range::Range;
pub use rvjit_abi::{CType, Scalar};
pub use signature::Signature;
pub use stack::Canary;
pub use structured::{If, Switch};
pub use value::{Operand, Operands, Type, Value};
pub use variable::Variable;
pub use vector::{Vector, VectorType, VectorVariable};

pub use crate::ir::{AtomicOp, Condition, FloatCondition, Ordering, Rounding};
