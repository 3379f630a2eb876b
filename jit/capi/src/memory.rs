//! Addresses, accesses, atomics and stack buffers.

use rvjit::builder::{AtomicOp, CType, Canary, Memory, Ordering, Type, Value};

use crate::boundary::{Array, Choice, Outcome, Text, given};

/// `rvjit_canary`.
#[repr(C)]
struct CanaryChoice {
    size: u32,
    shape: Array<u64>,
    rank: usize,
}

fn canary_of(choice: Option<&CanaryChoice>) -> Outcome<Canary<'_>> {
    Ok(match choice {
        Some(choice) if choice.size != 0 => Canary::Size(choice.size),
        Some(choice) if choice.rank != 0 => Canary::Shape(choice.shape.first(choice.rank)?),
        _ => Canary::Automatic,
    })
}

fn access(ty: Type, flags: Choice) -> Outcome<Memory> {
    let (unaligned, volatile) = flags.flags()?;
    let memory = if unaligned { ty.unaligned() } else { ty.into() };
    Ok(if volatile { memory.volatile() } else { memory })
}

export_building! {
    fn rvjit_element(f, array: Value, index: Value, stride: u64) -> Value {
        f.element(CType::array(Type::I8, stride), array, index)
    }

    fn rvjit_field(f, ty: Option<&CType>, address: Value, index: usize) -> Value {
        f.field(given(ty)?, address, index)
    }

    fn rvjit_read(f, ty: Choice, address: Value, flags: Choice) -> Value {
        f.load(access(ty.ty()?, flags)?, address)
    }

    fn rvjit_write(f, address: Value, value: Value, flags: Choice) {
        f.store(access(value.ty(), flags)?, address, value);
    }

    fn rvjit_copy_memory(f, target: Value, source: Value, length: Value, may_overlap: bool) {
        if may_overlap { f.move_memory(target, source, length) } else { f.copy_memory(target, source, length) }
    }

    fn rvjit_fill_memory(f, target: Value, byte: Value, length: Value) {
        f.fill_memory(target, byte, length);
    }

    fn rvjit_atomic_read(f, ty: Choice, address: Value, ordering: Choice) -> Value {
        f.atomic_load(ty.ty()?, address, ordering.of(Ordering::ALL)?)
    }

    fn rvjit_atomic_write(f, address: Value, value: Value, ordering: Choice) {
        f.atomic_store(value.ty(), address, value, ordering.of(Ordering::ALL)?);
    }

    fn rvjit_atomic(f, op: Choice, address: Value, operand: Value, ordering: Choice) -> Value {
        f.atomic(op.of(AtomicOp::ALL)?, operand.ty(), address, operand, ordering.of(Ordering::ALL)?)
    }

    fn rvjit_compare_exchange(f, address: Value, expected: Value, replacement: Value, ordering: Choice) -> Value {
        f.compare_exchange(expected.ty(), address, expected, replacement, ordering.of(Ordering::ALL)?).0
    }

    fn rvjit_fence(f, ordering: Choice) {
        f.fence(ordering.of(Ordering::ALL)?);
    }

    fn rvjit_buffer(f, name: Text, ty: Option<&CType>, canary: Option<&CanaryChoice>) -> Value {
        f.buffer_with(name.get()?, given(ty)?, canary_of(canary)?)
    }

    fn rvjit_allocate(f, name: Text, element: Option<&CType>, count: Value, canary: Option<&CanaryChoice>) -> Value {
        f.allocate_with(name.get()?, given(element)?, count, canary_of(canary)?)
    }

    fn rvjit_save_stack(f) -> Value {
        f.save_stack()
    }

    fn rvjit_restore_stack(f, mark: Value) {
        f.restore_stack(mark);
    }
}
