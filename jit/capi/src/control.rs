//! Blocks, their exits, and calls.

use rvjit::builder::{Block, CType, Signature, Value, Variable};

use crate::boundary::{Array, given};

/// `rvjit_case`.
#[repr(C)]
struct Case {
    key: i64,
    block: Block,
}

export_building! {
    fn rvjit_new_block(f) -> Block {
        f.block()
    }

    fn rvjit_switch_to(f, block: Block) {
        f.switch_to(block);
    }

    fn rvjit_mark_cold(f) {
        f.mark_cold();
    }

    fn rvjit_jump(f, target: Block) {
        f.jump(target);
    }

    fn rvjit_branch(f, condition: Value, then: Block, otherwise: Block) {
        f.branch(condition, then, otherwise);
    }

    fn rvjit_branch_on(f, value: Value, cases: Array<Case>, count: usize, otherwise: Block) {
        f.branch_on(value, cases.first(count)?.iter().map(|case| (case.key, case.block)), otherwise);
    }

    fn rvjit_return(f, results: Array<Value>, count: usize) {
        f.ret(results.first(count)?);
    }

    fn rvjit_trap(f) {
        f.trap();
    }

    fn rvjit_unreachable(f) {
        f.unreachable();
    }

    fn rvjit_call(
        f,
        callee: Value,
        signature: Option<&Signature>,
        args: Array<Value>,
        count: usize,
        results: Array<Value>,
    ) -> Value {
        let args = args.first(count).unwrap_or_else(|failure| f.keep("rvjit_call", &failure));
        let values = f.call_all(f.callee_at(callee, given(signature)?), args);
        results.fill(&values);
        values.first().copied().unwrap_or_default()
    }

    fn rvjit_tail_call(f, callee: Value, signature: Option<&Signature>, args: Array<Value>, count: usize) {
        f.tail_call(f.callee_at(callee, given(signature)?), args.first(count)?);
    }

    fn rvjit_variadic_arguments(f) -> Variable {
        f.variadic_arguments()
    }

    fn rvjit_next_argument(f, cursor: Variable, ty: Option<&CType>) -> Value {
        f.next_argument(cursor, given(ty)?)
    }
}
