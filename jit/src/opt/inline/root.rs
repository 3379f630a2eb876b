//! `sqrt` as the instruction, with the library called only for the arguments that make it set `errno`.

use crate::ir::{Attributes, Block, Cursor, Flags, FloatCondition, Function, Node, Op, Type, Value};
use crate::opt::Context;
use crate::opt::edit::callee;

/// Whether a node calls the C library's `sqrt` or `sqrtf`, as declared to write memory.
#[inline]
pub fn is_call(function: &Function, context: Context, value: Value) -> bool {
    let call = &function.nodes[value];
    call.op == Op::Call
        && call.ty.is_float()
        && !call.flags.contains(Flags::MUST_TAIL)
        && !function.blocks[function.homes[value]].cold
        && matches!(function.operands(value), &[_, x] if function.ty(x) == call.ty)
        && context.declarations.signatures[call.signature()].results.len() == 1
        && callee(function, value).map(|symbol| &context.declarations.symbols[symbol]).is_some_and(|symbol| {
            &*symbol.name == if call.ty == Type::F32 { "sqrtf" } else { "sqrt" }
                && symbol.may_be_builtin()
                && !symbol.attributes.contains(Attributes::READ_ONLY)
        })
}

/// Makes `body` what such a call of `caller` can be replaced with.
pub fn build(body: &mut Function, caller: &Function, call: Value) {
    let node = caller.nodes[call];
    body.clear();
    body.signature = node.signature();
    let [entry, slow, done] = [(); 3].map(|()| body.add_block());
    body.blocks[slow].cold = true;
    let (x, result) = (body.add_param(entry, node.ty), body.add_param(done, node.ty));
    let library = body.add_node(caller.nodes[caller.resolve(caller.operands(call)[0])], Block::NONE);

    let mut cursor = Cursor::new(body, entry);
    let root = cursor.unary(Op::FSqrt, x);
    let valid = cursor.push(Node::new(Op::FCompare, Type::I1, [root, root]).with_detail(FloatCondition::Oeq.detail()));
    let (then, otherwise) = (cursor.edge(done, &[root]), cursor.edge(slow, &[]));
    cursor.branch(valid, then, otherwise);

    cursor.block = slow;
    let operands = cursor.function.lists.add([library, x]);
    let failed = cursor.push(Node::call(node.ty, node.signature(), operands));
    cursor.jump(done, &[failed]);

    cursor.block = done;
    cursor.ret(&[result]);
}
