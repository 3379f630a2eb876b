//! Makes a failing program small, by dropping runs of its parts for as long as it stays defined and still fails.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rvjit::internals::ir::{Block, Exit, ExitKind, Function, FunctionId, Module, Node, Op, Span, Type, Value};

use super::interpret::Interpreter;
use super::{Program, Verdict, verify};

const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone, Copy)]
enum Edit {
    /// Drops a node or a parameter, and gives its users this constant.
    Replace(Value, i64),
    /// Gives the users of a node one of its operands.
    Forward(Value, Value),
    /// Makes a block always take this edge.
    Jump(Block, u32),
}

pub fn shrink(mut program: Program, mut complaint: String, judge: impl Fn(&Program) -> Verdict) -> (Program, String) {
    let deadline = Instant::now() + PATIENCE;
    let mut adopt = |program: &mut Program, module: Module, inputs: Vec<_>| {
        let sound = (Instant::now() < deadline && verify(&module).is_ok()).then_some(module);
        let candidate = sound.and_then(|module| Program::new(program.seed, module, inputs));
        // An edit may have let an address reach the results.
        let settled =
            |new: &Program| Interpreter::new(&new.module, 4160).run(&new.inputs).as_ref() == Ok(&new.expected);
        let failing = candidate.filter(settled).and_then(|new| Some((judge(&new).err()?, new)));
        failing.map(|failing| (complaint, *program) = failing).is_some()
    };
    for input in program.inputs.clone() {
        let module = program.module.clone();
        if adopt(&mut program, module, vec![input]) {
            break;
        }
    }
    let (mut run, mut progress) = (256, false);
    while Instant::now() < deadline && (run > 0 || std::mem::take(&mut progress)) {
        run = run.max(1);
        let (mut edits, mut end) = (possible_edits(&program, run == 1), usize::MAX);
        while end > 0 {
            end = end.min(edits.len());
            let (start, mut module, inputs) = (end.saturating_sub(run), program.module.clone(), program.inputs.clone());
            edits[start..end].iter().for_each(|&(id, edit)| apply(&mut module.functions[id], edit));
            if start < end && adopt(&mut program, module, inputs) {
                (edits, progress) = (possible_edits(&program, run == 1), run == 1);
            }
            end = start;
        }
        run /= 2;
    }
    (program, complaint)
}

/// Those that exclude each other are listed only if they will be tried `singly`.
fn possible_edits(program: &Program, singly: bool) -> Vec<(FunctionId, Edit)> {
    let mut interpreter = Interpreter::new(&program.module, 64);
    interpreter.values = Some(HashMap::new());
    interpreter.run(&program.inputs).expect("the program is defined");
    let (values, mut cfg, mut edits) = (interpreter.values.unwrap(), rvjit::internals::Cfg::default(), vec![]);
    for (id, function) in program.module.functions.iter_enumerated() {
        cfg.analyse(function);
        for &block in &cfg.order {
            let params = if block == Block::ENTRY { &[] } else { function.params(block) };
            for &value in params.iter().chain(function.body(block)) {
                let last = values.get(&(id, value)).filter(|_| function.ty(value) != Type::Ptr);
                edits.push((id, Edit::Replace(value, last.copied().unwrap_or(0))));
                let alike =
                    function.operands(value).iter().filter(|&&x| singly && function.ty(x) == function.ty(value));
                edits.extend(alike.map(|&operand| (id, Edit::Forward(value, operand))));
            }
            let exit = function.blocks[block].exit;
            if exit.kind != ExitKind::Jump {
                edits.extend(
                    (0..exit.edges.len.min(if singly { 8 } else { 1 })).map(|edge| (id, Edit::Jump(block, edge))),
                );
            }
        }
    }
    edits
}

fn apply(function: &mut Function, edit: Edit) {
    match edit {
        Edit::Replace(value, bits) => {
            remove(function, value);
            function.nodes[value] = Node::constant(function.ty(value), bits);
        }
        Edit::Forward(value, operand) => {
            remove(function, value);
            function.make_alias(value, operand);
        }
        Edit::Jump(block, edge) => {
            let edges = Span { start: function.blocks[block].exit.edge(edge).raw(), len: 1 };
            function.blocks[block].exit = Exit { kind: ExitKind::Jump, edges, ..Exit::default() };
        }
    }
}

fn remove(function: &mut Function, value: Value) {
    let without = |values: &[Value], index| [&values[..index], &values[index + 1..]].concat();
    let block = std::mem::take(&mut function.homes[value]);
    if function.nodes[value].op != Op::Param {
        let index = function.body(block).iter().position(|&other| other == value).expect("it is at home");
        function.blocks[block].body = function.bodies.add(without(function.body(block), index));
        return;
    }
    let index = function.nodes[value].param_index();
    let params = without(function.params(block), index);
    (0..).zip(&params).for_each(|(index, &param)| function.nodes[param] = Node::param(function.ty(param), index));
    function.blocks[block].params = function.lists.add(params);
    for edge in function.edges.indices() {
        if function.edges[edge].target == block {
            function.edges[edge].args = function.lists.add(without(function.args(edge), index));
        }
    }
}
