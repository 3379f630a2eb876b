use super::*;
use crate::ir::Type::*;
use crate::ir::{Case, Cursor, ExitKind, Extension, List, Param};

/// Checks a `fn(i64, i1)` that `build` makes, and returns at the cursor if it has not ended that block.
fn check(build: impl FnOnce(&mut Cursor, [Value; 2])) -> Result<(), Fault> {
    let (mut function, mut declarations) = (Function::default(), Declarations::default());
    let params = [I64, I1].map(|ty| Param::new(ty, Extension::None));
    function.signature = declarations.signature(&Signature { params: params[..].into(), ..Signature::default() });
    let entry = function.add_block();
    let params = params.map(|param| function.add_param(entry, param.ty));
    let mut cursor = Cursor::new(&mut function, entry);
    build(&mut cursor, params);
    if cursor.function.blocks[cursor.block].exit.kind == ExitKind::Open {
        cursor.ret(&[]);
    }
    Verifier::default().check(&function, &declarations, &mut Cfg::default(), &mut Dominators::default())
}

#[track_caller]
fn refused<T>(cause: &str, build: impl FnOnce(&mut Cursor, [Value; 2]) -> T) {
    let message = check(|cursor, params| drop(build(cursor, params))).unwrap_err().message;
    assert!(message.contains(cause), "{message}");
}

#[test]
fn operations_take_their_own_types_only() {
    let all = [I1, I8, I16, I32, I64, Ptr, F32, F64];
    let accepted = |op| {
        let triples = all.into_iter().flat_map(|x| all.into_iter().flat_map(move |y| all.map(|ty| [x, y, ty])));
        let passes = |&[x, y, ty]: &[Type; 3]| {
            let operands = |cursor: &mut Cursor| [x, y, ty].map(|ty| cursor.constant(ty, 0));
            check(|cursor, _| [Node::new(op, ty, operands(cursor))].into_iter().for_each(|node| _ = cursor.push(node)))
                .is_ok()
        };
        triples.filter(passes).count()
    };
    // A unary operation ignores the second type, which makes eight of each of its forms.
    for (op, forms) in
        [(Op::Add, 4), (Op::Xor, 5), (Op::Compare, 5), (Op::FCompare, 2), (Op::Select, 8), (Op::Offset, 1)]
    {
        assert_eq!(accepted(op), forms, "{op:?}");
    }
    for (op, forms) in [(Op::Trunc, 10), (Op::SExt, 10), (Op::Bitcast, 6), (Op::FConvert, 2), (Op::Load, 7)] {
        assert_eq!(accepted(op), 8 * forms, "{op:?}");
    }
}

#[test]
fn an_operand_is_defined_before_its_use() {
    refused("does not dominate", |c, [x, _]| c.binary(Op::Add, x, c.function.nodes.next_idx()));
    refused("never defined", |c, [x, _]| c.binary(Op::Add, x, Value::NONE));
    refused("does not dominate", |c, [x, _]| {
        let cycle = c.function.add_node(Node::new(Op::Alias, I64, [c.function.nodes.next_idx()]), Block::NONE);
        c.binary(Op::Add, x, cycle)
    });
    refused("another type", |c, [x, truth]| {
        let alias = c.function.add_node(Node::new(Op::Alias, I64, [truth]), Block::NONE);
        c.binary(Op::Add, x, alias)
    });
    refused("undeclared", |c, _| [c.slot_address(0.into(), 0)].map(|address| c.unary(Op::Opaque, address)));
}

#[test]
fn a_fault_names_the_use_and_the_operand_even_behind_an_alias() {
    let mut culprits = [Value::NONE; 2];
    let fault = check(|c, [x, truth]| {
        let [arm, join] = [(); 2].map(|()| c.function.add_block());
        let [then, otherwise] = [arm, join].map(|block| c.edge(block, &[]));
        c.branch(truth, then, otherwise);
        c.block = arm;
        let inner = c.binary(Op::Mul, x, x);
        let alias = c.function.add_node(Node::new(Op::Alias, I64, [inner]), Block::NONE);
        c.binary(Op::Mul, alias, x);
        c.jump(join, &[]);
        c.block = join;
        culprits = [c.binary(Op::Add, x, alias), alias];
    });
    assert_eq!(fault.map_err(|fault| [fault.node, fault.operand]), Err(culprits));
}

#[test]
fn exits_match_their_targets() {
    refused("does not exist", |c, _| c.jump(Block::new(7), &[]));
    refused("entry block", |c, params| c.jump(Block::ENTRY, &params));
    refused("unfinished", |c, _| [c.function.add_block()].map(|block| c.jump(block, &[])));
    refused("1 given, 0 needed", |c, [x, _]| [c.function.add_block()].map(|block| c.jump(block, &[x])));
    refused("1 given, 0 needed", |c, [x, _]| c.ret(&[x]));
    refused("wrong number of edges", |c, [_, truth]| c.exit(ExitKind::Branch, truth, [], List::default()));
    refused("twice", |c, [x, _]| {
        c.function.cases.extend([Case { key: 1, edge: 0 }; 2]);
        c.exit(ExitKind::Switch, x, [], Span::new(0..2));
    });
}
