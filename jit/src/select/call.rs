//! Rules for calls, for the function's own parameters, and for its use of the stack.

use rvjit_abi::{Assigner, Location, Register, WORD};
use smallvec::SmallVec;

use super::memory::store_opcode;
use super::{Form, Selector, immediate, unary};
use crate::ir::{Block, ExitKind, Extension, Flags, Node, Op, Param, Signature, Span, Type, Value};
use crate::machine::Opcode::*;
use crate::machine::{Helper, Inst, Move, Operand, Place};

/// Holds the target of an indirect call: no argument travels in it, and the epilogue leaves it alone.
const CALLEE: Register = Register::T2;

type Moves = SmallVec<[(Operand, Operand); 17]>;

impl<'a> Selector<'a> {
    /// Makes moves, given as destination and source, all at once.
    pub(super) fn moves(&mut self, moves: impl IntoIterator<Item = (Operand, Operand)>) {
        let start = self.routine.moves.len();
        self.routine.moves.extend(moves.into_iter().map(|(to, from)| Move { to, from }));
        self.routine.groups.push(Span::new(start..self.routine.moves.len()));
        self.push(Inst::bare(Moves, self.routine.groups.len() as i32 - 1));
    }

    pub(super) fn own_signature(&self) -> &'a Signature {
        &self.declarations.signatures[self.function.signature]
    }

    pub(super) fn call(&mut self, call: Value, following: &[Value]) {
        let (arguments, callee) = self.pass_arguments(call, Register::SP.into());
        self.call_with(arguments, callee);
        let signature = &self.declarations.signatures[self.node(call).signature()];
        let function = self.function;
        let others = following
            .iter()
            .map(|&value| (value, &function.nodes[value]))
            .take_while(|(_, node)| node.op == Op::Result);
        let results = [(call, 0)].into_iter().chain(others.map(|(value, node)| (value, usize::from(node.detail))));
        self.receive(
            results.filter_map(|(value, index)| Some((value, signature.result_locations().nth(index)?))),
            None,
        );
    }

    fn call_with(&mut self, arguments: impl IntoIterator<Item = (Operand, Operand)>, callee: Operand) {
        self.needs_frame = true;
        self.routine.needs.written.insert(Register::RA);
        self.moves(arguments);
        self.push(Inst::immediate(Jalr, Register::RA, callee, 0));
    }

    /// Stores the stack arguments above `stack`. Gives the moves for the others, and the operand to jump to.
    fn pass_arguments(&mut self, call: Value, stack: Operand) -> (Moves, Operand) {
        let (callee, args) = (self.function.operands(call)[0], &self.function.operands(call)[1..]);
        let signature = &self.declarations.signatures[self.node(call).signature()];
        let (mut moves, mut assigner) = (Moves::new(), Assigner::default());
        for (&arg, (param, location)) in args.iter().zip(signature.param_locations(&mut assigner)) {
            let from = self.extended(arg, param.extension.into());
            match location {
                Location::Register(register) => moves.push((register.into(), from)),
                Location::Stack(offset) => {
                    let (base, offset) = if stack.is_in_frame() {
                        (stack, offset as i32)
                    } else {
                        self.displaced(stack, offset.into(), 0)
                    };
                    self.needs_frame = true;
                    self.push(Inst::store(
                        if param.ty.is_float() { store_opcode(param.ty) } else { Sd },
                        from,
                        base,
                        offset,
                    ));
                }
            }
        }
        if !stack.is_in_frame() {
            self.routine.needs.outgoing = self.routine.needs.outgoing.max(assigner.stack_size());
        }
        let node = self.node(callee);
        if node.op == Op::Symbol && node.immediate() == 0 {
            return (moves, Place::Symbol(node.symbol()).into());
        }
        moves.push((CALLEE.into(), self.register(callee)));
        (moves, CALLEE.into())
    }

    /// If the current block's `body` ends with a call that can take the place of returning, jumps to its callee
    /// and takes it off `body`.
    pub(super) fn tail_call(&mut self, body: &mut &[Value]) -> bool {
        let Some(index) = body.iter().rposition(|&value| self.node(value).op != Op::Result) else { return false };
        let (call, node) = (body[index], self.node(body[index]));
        if node.op != Op::Call || !node.flags.intersects(Flags::TAIL | Flags::MUST_TAIL) || !self.returns_results(call)
        {
            return false;
        }
        if !node.flags.contains(Flags::MUST_TAIL) {
            let mut assigner = Assigner::default();
            self.declarations.signatures[node.signature()].param_locations(&mut assigner).for_each(drop);
            // A `va_list` on the heap can point into the frame, whatever the flag says.
            if assigner.stack_size() > 0 || self.routine.resumes || self.own_signature().fixed.is_some() {
                return false;
            }
        }
        let (arguments, callee) = self.pass_arguments(call, Place::Incoming.into());
        self.moves(arguments);
        self.push(Inst::immediate(Jalr, Operand::ZERO, callee, 0));
        *body = &body[..index];
        true
    }

    /// Whether the current block returns exactly what `call` leaves in the result registers.
    fn returns_results(&self, call: Value) -> bool {
        let exit = &self.function.blocks[self.block].exit;
        let (returning, args) = match exit.kind {
            ExitKind::Return => (self.block, &[][..]),
            ExitKind::Jump if self.only_returns(self.function.edges[exit.edge(0)].target) => {
                (self.function.edges[exit.edge(0)].target, self.function.args(exit.edge(0)))
            }
            _ => return false,
        };
        let (given, wanted) =
            (&self.declarations.signatures[self.node(call).signature()].results, &self.own_signature().results);
        let forced = self.node(call).flags.contains(Flags::MUST_TAIL);
        given.len() >= wanted.len()
            && self.returned(returning, args).zip(given.iter().zip(wanted)).enumerate().all(
                |(index, (value, (given, wanted)))| {
                    let node = self.node(value);
                    let is_result = match index {
                        0 => value == call,
                        _ => node.op == Op::Result && node.args[0] == call && usize::from(node.detail) == index,
                    };
                    is_result && (forced || wanted.extension == Extension::None || wanted.extension == given.extension)
                },
            )
    }

    pub(super) fn receive_params(&mut self) {
        // The prologue stores the variadic registers, so it must come before anything overwrites them.
        self.routine.needs.frame_pointer |= self.declarations.walks_frames;
        self.needs_frame |= self.routine.needs.variadic_registers > 0 || self.declarations.walks_frames;
        let (params, mut assigner) = (self.function.params(Block::ENTRY), Assigner::default());
        let located = params.iter().copied().zip(self.own_signature().param_locations(&mut assigner));
        self.receive(located, self.return_address);
    }

    /// Takes the values that are wanted from where the calling convention has put them.
    fn receive(&mut self, values: impl Iterator<Item = (Value, (Param, Location))>, return_address: Option<Operand>) {
        let mut moves = Moves::from_iter(return_address.map(|to| (to, Register::RA.into())));
        let mut afterwards = SmallVec::<[Inst; 4]>::new();
        for (value, (param, location)) in values {
            let mut to = self.state.registers[value];
            if to == Operand::ZERO {
                continue;
            }
            let in_float_register = matches!(location, Location::Register(register) if register.is_float());
            let repair = match param.ty {
                Type::I1 if param.extension != Extension::Zero => Some((Andi, 1)),
                Type::F32 if !in_float_register => Some((FmvWX, 0)),
                Type::F64 if !in_float_register => Some((FmvDX, 0)),
                _ => None,
            };
            let repair = repair.map(|(op, imm)| {
                let rd = std::mem::replace(&mut to, self.new_register(false));
                Inst::immediate(op, rd, to, imm)
            });
            match location {
                Location::Register(register) => moves.push((to, register.into())),
                Location::Stack(offset) => {
                    self.needs_frame = true;
                    afterwards.push(Inst::immediate(Ld, to, Place::Incoming, offset as i32));
                }
            }
            afterwards.extend(repair);
        }
        if !moves.is_empty() {
            self.moves(moves);
        }
        self.routine.insts.extend(afterwards);
    }

    fn call_helper<const N: usize>(&mut self, helper: Helper, arguments: [Operand; N]) {
        let registers = [Register::A0, Register::A1, Register::A2].map(Operand::of);
        self.call_with(registers.into_iter().zip(arguments), Place::Helper(helper).into());
    }

    pub(super) fn bulk(&mut self, node: &Node) {
        let helper = match node.op {
            Op::MemCopy => Helper::Memcpy,
            Op::MemMove => Helper::Memmove,
            _ => Helper::Memset,
        };
        let arguments = node.args.map(|operand| self.extended(operand, Form::Zero));
        self.call_helper(helper, arguments);
    }

    pub(super) fn thread_local(&mut self, node: &Node) -> Inst {
        let index = self.place_address(Place::TlsIndex(node.symbol()), 0);
        self.call_helper(Helper::TlsGetAddr, [index]);
        let address = self.new_register(false);
        self.moves([(address, Register::A0.into())]);
        unary(Addi, address)
    }

    /// A value that says where the frame or its caller is.
    pub(super) fn frame_value(&mut self, node: &Node) -> Inst {
        if node.op == Op::ReturnAddress {
            let register = self.return_address.unwrap_or_else(|| self.new_register(false));
            return unary(Addi, *self.return_address.insert(register));
        }
        self.needs_frame = true;
        if node.op == Op::VarArgs {
            let mut assigner = Assigner::default();
            self.own_signature().param_locations(&mut assigner).for_each(drop);
            self.routine.needs.variadic_registers = assigner.integers_left();
            let offset = i64::from(assigner.stack_size()) - i64::from(assigner.integers_left() * WORD);
            return immediate(Addi, Place::Incoming.into(), offset);
        }
        self.routine.needs.frame_pointer = true;
        if node.op == Op::FrameAddress { unary(Addi, Register::S0.into()) } else { Inst::bare(GetStack, 0) }
    }

    pub(super) fn allocate_stack(&mut self, node: &Node, rd: Operand) {
        self.move_stack(node.args[0], Inst::bare(Allocate, node.slot().raw() as i32));
        self.moves([(rd, Register::T0.into())]);
    }

    pub(super) fn restore_stack(&mut self, node: &Node) {
        self.move_stack(node.args[0], Inst::bare(SetStack, 0));
    }

    fn move_stack(&mut self, operand: Value, inst: Inst) {
        (self.needs_frame, self.routine.needs.frame_pointer) = (true, true);
        let operand = self.register(operand);
        self.moves([(Register::T0.into(), operand)]);
        self.push(inst);
    }
}
