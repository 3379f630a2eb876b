//! The text of each operation.

use std::fmt::{self, Write};

use super::function::FunctionPrinter;
use super::prepare::stores_varargs;
use super::{Written, joined, parameter_list, result_type, type_name};
use crate::ir::{Flags, Node, Op, Ordering, Rounding, Type, Value};
use crate::text::arithmetic::{CONDITIONS, FLOAT_CONDITIONS, meaningful_flags};
use crate::text::call::MUST_TAIL;
use crate::text::memory::{ATOMIC_OPS, ORDERINGS};

/// The operations that are one instruction or one intrinsic on their own operands.
enum Form {
    /// With the type before the first operand only.
    Arithmetic(&'static str),
    Cast(&'static str),
    Intrinsic(&'static str),
    Other,
}

fn form(node: &Node, operand: impl Fn() -> Type) -> Form {
    use Form::*;
    match node.op {
        Op::Add => Arithmetic("add"),
        Op::Sub => Arithmetic("sub"),
        Op::Mul => Arithmetic("mul"),
        Op::SDiv => Arithmetic("sdiv"),
        Op::UDiv => Arithmetic("udiv"),
        Op::SRem => Arithmetic("srem"),
        Op::URem => Arithmetic("urem"),
        Op::And => Arithmetic("and"),
        Op::Or => Arithmetic("or"),
        Op::Xor => Arithmetic("xor"),
        Op::Shl => Arithmetic("shl"),
        Op::LShr => Arithmetic("lshr"),
        Op::AShr => Arithmetic("ashr"),
        Op::FAdd => Arithmetic("fadd"),
        Op::FSub => Arithmetic("fsub"),
        Op::FMul => Arithmetic("fmul"),
        Op::FDiv => Arithmetic("fdiv"),
        Op::FNeg => Arithmetic("fneg"),
        Op::Freeze => Arithmetic("freeze"),
        Op::Compare => Arithmetic("icmp"),
        Op::FCompare => Arithmetic("fcmp"),
        Op::Trunc => Cast("trunc"),
        Op::ZExt => Cast("zext"),
        Op::SExt => Cast("sext"),
        Op::Bitcast if node.ty == Type::Ptr => Cast("inttoptr"),
        Op::Bitcast if operand() == Type::Ptr => Cast("ptrtoint"),
        Op::Bitcast => Cast("bitcast"),
        Op::FConvert => Cast(if node.ty == Type::F64 { "fpext" } else { "fptrunc" }),
        Op::FloatToSigned => Cast("fptosi"),
        Op::FloatToUnsigned => Cast("fptoui"),
        Op::SignedToFloat => Cast("sitofp"),
        Op::UnsignedToFloat => Cast("uitofp"),
        Op::RotateLeft => Intrinsic("fshl"),
        Op::RotateRight => Intrinsic("fshr"),
        Op::SMin => Intrinsic("smin"),
        Op::SMax => Intrinsic("smax"),
        Op::UMin => Intrinsic("umin"),
        Op::UMax => Intrinsic("umax"),
        Op::LeadingZeros => Intrinsic("ctlz"),
        Op::TrailingZeros => Intrinsic("cttz"),
        Op::CountOnes => Intrinsic("ctpop"),
        Op::ByteSwap => Intrinsic("bswap"),
        Op::FMin => Intrinsic("minnum"),
        Op::FMax => Intrinsic("maxnum"),
        Op::CopySign => Intrinsic("copysign"),
        Op::FAbs => Intrinsic("fabs"),
        Op::FSqrt => Intrinsic("sqrt"),
        Op::Fma => Intrinsic("fma"),
        Op::ThreadLocal => Intrinsic("threadlocal.address"),
        Op::FrameAddress => Intrinsic("frameaddress"),
        Op::StackSave => Intrinsic("stacksave"),
        _ => Other,
    }
}

fn flags(node: &Node) -> String {
    let exact = match node.op {
        Op::Or => " disjoint",
        Op::ZExt => " nneg",
        Op::Compare => " samesign",
        Op::Offset => " inbounds",
        _ => " exact",
    };
    let words = [
        (Flags::NUW, " nuw"),
        (Flags::NSW, " nsw"),
        (Flags::EXACT, exact),
        (Flags::REASSOCIATE, " reassoc"),
        (Flags::CONTRACT, " contract"),
    ];
    let flags = node.flags & meaningful_flags(node.op);
    words.into_iter().filter(|&(flag, _)| flags.contains(flag)).map(|(_, word)| word).collect()
}

/// A type as the name of an intrinsic spells it.
fn suffix(ty: Type) -> &'static str {
    match ty {
        Type::Ptr => "p0",
        Type::F32 => "f32",
        Type::F64 => "f64",
        _ => type_name(ty),
    }
}

impl<W: Write> FunctionPrinter<'_, W> {
    /// The text after `call` for an intrinsic, whose arguments start with their types.
    pub fn intrinsic(&self, name: &str, result: Type, arguments: &[String]) -> String {
        let callee = format!("{} @llvm.{name}", type_name(result));
        let types = joined(arguments.iter().filter_map(|argument| argument.split(' ').next()));
        self.printer.intrinsics.borrow_mut().insert(format!("{callee}({types})"));
        format!("{callee}({})", joined(arguments))
    }

    pub fn node(&mut self, value: Value) -> fmt::Result {
        let function = &self.prepared.function;
        let (node, name, operands) = (&function.nodes[value], self.value(value), function.operands(value));
        let (ty, flags) = (type_name(node.ty), flags(node));
        let text = match form(node, || function.ty(operands[0])) {
            Form::Arithmetic(opcode) => {
                let condition = match node.op {
                    Op::Compare => format!(" {}", CONDITIONS[node.condition() as usize]),
                    Op::FCompare => format!(" {}", FLOAT_CONDITIONS[node.float_condition() as usize]),
                    _ => String::new(),
                };
                let list = joined(operands.iter().map(|&operand| self.value(operand)));
                format!("{opcode}{flags}{condition} {} {list}", type_name(function.ty(operands[0])))
            }
            Form::Cast(opcode) => format!("{opcode}{flags} {} to {ty}", self.cast_operand(node, &name)?),
            Form::Intrinsic(stem) => {
                let mut arguments: Vec<_> = operands.iter().map(|&operand| self.typed(operand)).collect();
                match node.op {
                    Op::RotateLeft | Op::RotateRight => arguments.insert(0, arguments[0].clone()),
                    Op::LeadingZeros | Op::TrailingZeros => arguments.push("i1 false".into()),
                    Op::ThreadLocal => arguments.push(format!("ptr {}", self.printer.address(node.symbol(), 0))),
                    Op::FrameAddress => arguments.push("i32 0".into()),
                    _ => {}
                }
                format!("call{flags} {}", self.intrinsic(&format!("{stem}.{}", suffix(node.ty)), node.ty, &arguments))
            }
            Form::Other if node.op == Op::Result && self.must_tail(operands[0]) => return Ok(()),
            Form::Other if node.op == Op::Call => return self.call(value, &name),
            Form::Other if matches!(node.op, Op::Load | Op::Store) => {
                self.access(node, &name)? + &self.promises.of_access(value)
            }
            Form::Other => self.other(node, &name)?,
        };
        if node.ty == Type::Void {
            self.line(format_args!("{text}"))
        } else {
            self.line(format_args!("{name} = {text}"))
        }
    }

    /// LLVM's conversions to integers all round toward zero, so any other rounding comes first.
    fn cast_operand(&mut self, node: &Node, name: &str) -> Result<String, fmt::Error> {
        let (operand, ty) = (self.typed(node.args[0]), self.prepared.function.ty(node.args[0]));
        if !matches!(node.op, Op::FloatToSigned | Op::FloatToUnsigned) || node.rounding() == Rounding::TowardZero {
            return Ok(operand);
        }
        let rounded = self.intrinsic(&format!("{}.{}", node.rounding().function(), suffix(ty)), ty, &[operand]);
        self.line(format_args!("{name}.whole = call {rounded}"))?;
        Ok(format!("{} {name}.whole", type_name(ty)))
    }

    /// Writes the instructions that prepare for a node, and gives the last one.
    fn other(&mut self, node: &Node, name: &str) -> Result<String, fmt::Error> {
        let operands: Vec<_> = node.args[..node.op.arity()].iter().map(|&operand| self.typed(operand)).collect();
        let (ty, list) = (type_name(node.ty), joined(&operands));
        Ok(match node.op {
            Op::Select => format!("select {list}"),
            Op::Offset => format!("getelementptr{} i8, {list}", flags(node)),
            Op::Result => self.result(node.args[0], node.detail),
            Op::SMulHigh | Op::UMulHigh => {
                let extend = if node.op == Op::SMulHigh { "sext" } else { "zext" };
                self.line(format_args!("{name}.x = {extend} {} to i128", operands[0]))?;
                self.line(format_args!("{name}.y = {extend} {} to i128", operands[1]))?;
                self.line(format_args!("{name}.product = mul i128 {name}.x, {name}.y"))?;
                self.line(format_args!("{name}.high = lshr i128 {name}.product, 64"))?;
                format!("trunc i128 {name}.high to i64")
            }
            Op::MemCopy | Op::MemMove | Op::MemSet => self.bulk(node, operands),
            Op::Atomic => {
                let (op, ordering) = (ATOMIC_OPS[node.atomic_op() as usize], ORDERINGS[node.ordering() as usize]);
                format!("atomicrmw {op} {list} {ordering}, align {}", node.ty.bytes())
            }
            Op::CompareExchange => {
                let orderings =
                    [node.ordering(), node.ordering().on_failure()].map(|ordering| ORDERINGS[ordering as usize]);
                self.line(format_args!(
                    "{name}.both = cmpxchg {list} {}, align {}",
                    orderings.join(" "),
                    node.ty.bytes()
                ))?;
                format!("extractvalue {{ {ty}, i1 }} {name}.both, 0")
            }
            Op::Fence => format!("fence {}", ORDERINGS[(node.ordering() as usize).max(Ordering::Acquire as usize)]),
            Op::Opaque => {
                let class = if node.ty.is_float() { 'f' } else { 'r' };
                format!("call {ty} asm sideeffect \"\", \"={class},0,~{{memory}}\"({list})")
            }
            Op::ReturnAddress => format!("call {}", self.intrinsic("returnaddress", node.ty, &["i32 0".into()])),
            Op::StackAllocate => format!("alloca i8, {list}, {}", self.buffer(node.slot(), name)),
            Op::StackRestore => format!("call {}", self.intrinsic("stackrestore.p0", node.ty, &operands)),
            _ => return Err(fmt::Error),
        })
    }

    fn access(&mut self, node: &Node, name: &str) -> Result<String, fmt::Error> {
        let (access, mut address) = (node.access(), self.typed(node.args[0]));
        if access.offset != 0 {
            self.line(format_args!("{name}.address = getelementptr i8, {address}, i64 {}", access.offset))?;
            address = format!("ptr {name}.address");
        }
        if stores_varargs(&self.prepared.function, node) {
            return Ok(format!("call {}", self.intrinsic("va_start.p0", Type::Void, &[address])));
        }
        let (opcode, what) = match node.op {
            Op::Load => ("load", type_name(node.ty).into()),
            _ => ("store", self.typed(node.args[1])),
        };
        let volatile = if access.volatile { " volatile" } else { "" };
        Ok(format!("{opcode}{volatile} {what}, {address}, align {}", access.align))
    }

    fn bulk(&self, node: &Node, mut arguments: Vec<String>) -> String {
        let (name, addresses) = match node.op {
            Op::MemCopy => ("memcpy.p0.p0.i64", 2),
            Op::MemMove => ("memmove.p0.p0.i64", 2),
            _ => ("memset.p0.i64", 1),
        };
        for (index, align) in node.alignments().into_iter().enumerate().take(addresses) {
            arguments[index] = format!("ptr align {align} {}", self.value(node.args[index]));
        }
        arguments.push(format!("i1 {}", node.flags.contains(Flags::VOLATILE)));
        format!("call {}", self.intrinsic(name, Type::Void, &arguments))
    }

    fn result(&self, call: Value, index: u8) -> String {
        let signature = &self.printer.module.declarations.signatures[self.prepared.function.nodes[call].signature()];
        format!("extractvalue {} {}.all, {index}", result_type(signature, false), self.value(call))
    }

    fn call(&mut self, call: Value, name: &str) -> fmt::Result {
        let (node, operands) = (&self.prepared.function.nodes[call], self.prepared.function.operands(call));
        let signature = &self.printer.module.declarations.signatures[node.signature()];
        let mut arguments = vec![];
        for (param, index) in Written::all(&signature.params) {
            let mut argument = self.value(operands[1 + index]);
            if param.0.starts_pair {
                argument = "poison".into();
                for lane in 0..2 {
                    let (part, half) = (format!("{name}.part{}", index + lane), self.typed(operands[1 + index + lane]));
                    self.line(format_args!("{part} = insertelement {param} {argument}, {half}, i32 {lane}"))?;
                    argument = part;
                }
            }
            arguments.push(format!("{param} {argument}"));
        }
        let (marker, attribute) = match self.must_tail(call) {
            true if signature == self.signature() && signature.fixed.is_none() => ("musttail ", String::new()),
            true => ("tail ", format!(" {MUST_TAIL}")),
            false => (if node.flags.contains(Flags::TAIL) { "tail " } else { "" }, String::new()),
        };
        let mut ty = result_type(signature, true);
        if signature.fixed.is_some() {
            ty += &format!(" ({})", parameter_list(signature, |param, _| param.ty()));
        }
        let text = format!("{marker}call {ty} {}({}){attribute}", self.value(operands[0]), joined(arguments));
        match signature.results.len() {
            0 => self.line(format_args!("{text}")),
            1 => self.line(format_args!("{name} = {text}")),
            _ if self.must_tail(call) => self.line(format_args!("{name}.all = {text}")),
            _ => self.line(format_args!("{name}.all = {text}\n  {name} = {}", self.result(call, 0))),
        }
    }
}
