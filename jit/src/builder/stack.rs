//! Buffers on the stack, and the sizes of their canaries.

use rvjit_abi::CType;

use super::emitter::{Emitter, invalid};
use super::{Builder, Operand, Type, Value};
use crate::ir::{self, Node, Op, SlotData};
use crate::{Error, ErrorKind, Result, legalise};

/// How large the canary after a buffer is to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Canary<'a> {
    /// As its type suggests, a row for an array of arrays; and none if every access to it is provably in bounds.
    #[default]
    Automatic,
    /// This many bytes, from two up.
    Size(u32),
    /// Enough that an index one past the end of any of these dimensions, outermost first, lands in the buffer or
    /// its canary.
    Shape(&'a [u64]),
}

impl Canary<'_> {
    fn resolve(self, buffer_size: u64) -> Result<ir::Canary> {
        match self {
            Self::Automatic => Ok(ir::Canary::Automatic),
            Self::Size(bytes) => legalise::canary_of_size(bytes.into()),
            Self::Shape(shape) => {
                legalise::canary_of_shape(buffer_size, &Vec::from_iter(shape.iter().map(|&n| n.into())))
            }
        }
    }
}

/// # Stack buffers
///
/// A buffer's name is what a canary's report calls it. Its contents start out unspecified.
impl Builder {
    /// The address of room for a `ty` in the frame. It is the same room each time that control passes here; in the
    /// body of a parallel loop, each thread has its own.
    #[track_caller]
    pub fn buffer(&self, name: &str, ty: impl Into<CType>) -> Value {
        self.buffer_with(name, ty, Canary::Automatic)
    }

    /// A [`buffer`](Self::buffer) with a choice of canary.
    #[track_caller]
    pub fn buffer_with(&self, name: &str, ty: impl Into<CType>, canary: Canary) -> Value {
        let ty = ty.into();
        let (size, align, stride) = (ty.size(), ty.align(), ty.element_stride().unwrap_or(0));
        self.emit(|e| e.slot(SlotData { name: Some(name.into()), size, align, stride, canary: canary.resolve(size)? }))
    }

    /// The address of new room for `count` elements, as C's `alloca` gives it. It lasts until the function returns or
    /// [`restore_stack`](Self::restore_stack) frees it. The program stops if the size is negative or overflows.
    #[track_caller]
    pub fn allocate(&self, name: &str, element: impl Into<CType>, count: impl Into<Operand>) -> Value {
        self.allocate_with(name, element, count, Canary::Automatic)
    }

    /// An [`allocate`](Self::allocate) with a choice of canary. A shape is that of one element.
    #[track_caller]
    pub fn allocate_with(
        &self,
        name: &str,
        element: impl Into<CType>,
        count: impl Into<Operand>,
        canary: Canary,
    ) -> Value {
        let (element, count) = (element.into(), count.into());
        let (stride, align) = (element.stride(), element.align());
        let count = self.emit(|e| e.index("the number of elements", &count));
        self.trap_if(self.gt_unsigned(count, i64::MAX as u64 / stride.max(1)));
        let size = self.mul(count, stride);
        self.emit(|e| {
            let canary = match canary {
                Canary::Shape(shape) => Canary::Shape(&[&[1], shape].concat()).resolve(stride),
                _ => canary.resolve(stride),
            };
            let slot =
                e.function().slots.push(SlotData { name: Some(name.into()), size: 0, align, stride, canary: canary? });
            e.body.private_uses += 1;
            Ok(e.push(Node::stack_allocate(size.parts[0], slot)))
        })
    }

    /// A mark for [`restore_stack`](Self::restore_stack).
    #[track_caller]
    pub fn save_stack(&self) -> Value {
        self.emit(|e| Ok(e.push(Node::new(Op::StackSave, ir::Type::Ptr, []))))
    }

    /// Checks the canaries of all that was allocated since `mark`, and frees it.
    #[track_caller]
    pub fn restore_stack(&self, mark: Value) {
        self.emit(|e| match e.typed("the mark", &mark.into(), Type::Ptr)?.parts[0] {
            mark if e.function().nodes[mark].op != Op::StackSave => Err(invalid("the mark is not from `save_stack`")),
            mark => Ok(e.push(Node::new(Op::StackRestore, ir::Type::Void, [mark]))),
        });
    }
}

impl Emitter<'_> {
    pub fn slot(&mut self, slot: SlotData) -> Result<Value> {
        if slot.size > ir::MAX_FRAME.into() {
            return Err(Error::new(
                ErrorKind::Limit,
                format_args!("a buffer may have at most {} bytes", ir::MAX_FRAME),
            ));
        }
        self.body.private_uses += 1;
        let slot = self.function().slots.push(slot);
        let address = self.cursor().slot_address(slot, 0);
        Ok(self.single(address))
    }
}
