//! Which nodes of code that came optimised can be left as they are.
//!
//! Its optimiser has seen all but the arithmetic of addresses and wide integers, which the reader spells out, and
//! what inlining and the rules have changed since. Passing over a node is always correct.

use crate::ir::{Function, Op, Value};

/// What an operand is, as a bit.
const ANY: u8 = 1;
const ALIAS: u8 = 2;
const CONSTANT: u8 = 4;
const ZERO: u8 = 8;
const VARIABLE: u8 = 16;
const SYMBOL: u8 = 32;
const SLOT: u8 = 64;
const OFFSET: u8 = 128;

const fn kind(op: Op) -> u8 {
    ANY | match op {
        Op::Alias => ALIAS,
        Op::Const => CONSTANT,
        Op::Symbol => SYMBOL,
        Op::Slot => SLOT,
        Op::Offset => OFFSET,
        _ => VARIABLE,
    }
}

/// The kinds of first and of second operand for which an operation goes through the rules.
const fn triggers(op: Op) -> [u8; 2] {
    use Op::*;
    match op {
        Load => [ALIAS | OFFSET | SYMBOL, 0],
        Store => [ALIAS | OFFSET, ALIAS],
        Offset => [ALIAS | CONSTANT | OFFSET | SYMBOL | SLOT, ALIAS | VARIABLE | ZERO],
        Compare | FAdd | FSub | FMul | FCompare => [ALIAS | CONSTANT, ALIAS],
        Add | And | Or | Xor | LShr | AShr => [ALIAS | CONSTANT, ALIAS | ZERO],
        Sub => [ALIAS, ALIAS | CONSTANT],
        Trunc | ZExt | SExt | Bitcast => [ALIAS | CONSTANT, 0],
        _ => [ANY, 0],
    }
}

/// The kind and the triggers of each operation, so that the test takes no branch.
static ROWS: [(u8, [u8; 2]); 256] = {
    let (mut rows, mut rest) = ([(0, [0; 2]); 256], Op::ALL);
    while let [op, others @ ..] = rest {
        (rows[*op as usize], rest) = ((kind(*op), triggers(*op)), others);
    }
    rows
};

/// How many of `values`, from the first, need no rule.
#[inline]
pub fn count(function: &Function, values: &[Value]) -> usize {
    let nodes = &function.nodes.raw[..];
    let is_settled = |value: &&Value| {
        let node = &nodes[value.index()];
        // A word that is no operand gives some node, and has no trigger but `ANY`.
        let [x, y] = [0, 1].map(|word| &nodes[node.args[word].index().min(nodes.len() - 1)]);
        let is_zero = (y.op == Op::Const) & (y.immediate() == 0);
        let [first, second] = ROWS[node.op as usize].1;
        ROWS[x.op as usize].0 & first | (ROWS[y.op as usize].0 | (ZERO * u8::from(is_zero))) & second == 0
    };
    values.iter().take_while(is_settled).count()
}
