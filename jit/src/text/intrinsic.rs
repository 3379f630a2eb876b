//! LLVM's intrinsics, known by their names without the suffixes that spell their types.

use rvjit_abi::THREAD_POINTER_SYMBOL;

use super::Reader;
use super::arithmetic::meaningful_flags;
use super::convention::Argument;
use super::lexer::{invalid, shown, unsupported};
use super::operand::Operand;
use super::types::{Kind, Ty};
use crate::ir::{Access, Condition, ExitKind, Flags, Node, Op, Rounding, Type, Value};
use crate::legalise::{Legaliser, Parts, Scalar, ScalarType, absorb_offset};
use crate::{Error, Result};

const POINTER: Access = Access::aligned(Type::Ptr, 0);

/// A call of an intrinsic.
pub struct Call<'a> {
    pub name: &'a str,
    pub result: Ty,
    pub operands: &'a [Operand],
    pub flags: Flags,
    pub at: u32,
}

impl Call<'_> {
    #[cold]
    pub fn mismatch(&self) -> Error {
        invalid(self.at, format_args!("`llvm.{}` does not take these operands or give this result", self.name))
    }

    /// The values of the operands, if they and the result have these core types.
    fn values<const N: usize>(&self, result: Ty, types: [Ty; N]) -> Result<[Value; N]> {
        let matches = self.result == result && self.operands.iter().map(|operand| operand.ty).eq(types);
        if matches { Ok(std::array::from_fn(|index| self.operands[index].value)) } else { Err(self.mismatch()) }
    }

    /// The first `count` of exactly `total` operands, if they have one type.
    pub fn alike(&self, count: usize, total: usize) -> Result<&[Operand]> {
        let alike = self.operands.len() == total && self.operands[..count].iter().all(|x| x.ty == self.operands[0].ty);
        if alike { Ok(&self.operands[..count]) } else { Err(self.mismatch()) }
    }
}

/// A name without its type suffixes, such as `.i32`, `.p0` or `.v4f32`.
fn stem(name: &str) -> &str {
    let is_suffix =
        |rest: &[u8]| matches!(rest, [b'.', b'i' | b'f' | b'p' | b'v', b'0'..=b'9', ..] | [b'.', b'b', b'f', b'1', ..]);
    &name[..(0..name.len()).find(|&index| is_suffix(&name.as_bytes()[index..])).unwrap_or(name.len())]
}

/// The operation in a name such as `sadd.sat`, and whether it is signed.
fn checked_operation(name: &str) -> (Op, bool) {
    let op = match &name[1..4] {
        "add" => Op::Add,
        "sub" => Op::Sub,
        "mul" => Op::Mul,
        _ => Op::Shl,
    };
    (op, name.starts_with('s'))
}

impl Reader<'_> {
    pub(super) fn intrinsic(
        &mut self,
        name: &str,
        result: Ty,
        arguments: &[Argument],
        flags: Flags,
        at: u32,
    ) -> Result<Operand> {
        if name.starts_with("lifetime.") && result == Ty::VOID {
            return Ok(Operand::VOID);
        }
        let operands: smallvec::SmallVec<[Operand; 4]> = arguments.iter().map(|argument| argument.operand).collect();
        let call = Call { name: stem(name), result, operands: &operands, flags, at };
        let bulk = match call.name {
            "memcpy" | "memcpy.inline" => Op::MemCopy,
            "memmove" => Op::MemMove,
            "memset" | "memset.inline" => Op::MemSet,
            _ => {
                for family in [
                    Self::integer_intrinsic,
                    Self::float_intrinsic,
                    Self::machine_intrinsic,
                    Self::hint,
                    Self::strict_intrinsic,
                ] {
                    match family(self, &call)? {
                        Some(operand) if operand.ty == result => return Ok(operand),
                        Some(_) => return Err(call.mismatch()),
                        None => {}
                    }
                }
                return Err(unsupported(at, format_args!("the intrinsic `llvm.{}`", shown(name.as_bytes()))));
            }
        };
        let length = operands.get(2).map(|length| length.ty).filter(|&ty| ty == Ty::I32).unwrap_or(Ty::I64);
        let source = if bulk == Op::MemSet { Ty::I8 } else { Ty::PTR };
        let [target, source, length, volatile] = call.values(Ty::VOID, [Ty::PTR, source, length, Ty::I1])?;
        let flags = if self.function.constant(volatile) == Some(0) { Flags::empty() } else { Flags::VOLATILE };
        let length = self.cursor().convert(Op::ZExt, Type::WORD, length);
        let alignments = [0, 1].map(|index| arguments[index].passing.align);
        self.cursor().push(Node::bulk(bulk, [target, source, length], alignments).with_flags(flags));
        Ok(Operand::VOID)
    }

    /// Applies `operation` to the lanes of `operands`, which are floats or else integers, and keeps their type.
    pub(super) fn lanewise(
        &mut self,
        call: &Call,
        operands: &[Operand],
        floats: bool,
        operation: impl Fn(&mut Legaliser, &[Scalar]) -> Scalar,
    ) -> Result<Operand> {
        self.require_numbers(operands[0].ty, floats, call.at)?;
        self.map_lanes(operands[0].ty, operands, call.at, |legaliser, lane| Ok(operation(legaliser, lane)))
    }

    /// The width of the result's lanes, which must be integers and as many as those of the first operand.
    pub(super) fn result_bits(&mut self, call: &Call) -> Result<u32> {
        let lane = self.require_numbers(call.result, false, call.at)?;
        let ty = self.types.intern(Kind::Scalar(lane));
        if self.types.with_lanes(call.operands[0].ty, ty) == call.result {
            Ok(lane.bits())
        } else {
            Err(call.mismatch())
        }
    }

    fn immediate(&self, call: &Call, value: Value) -> Result<i64> {
        self.function
            .constant(value)
            .ok_or_else(|| invalid(call.at, format_args!("`llvm.{}` needs a constant", call.name)))
    }

    fn integer_intrinsic(&mut self, call: &Call) -> Result<Option<Operand>> {
        let mut integers = |count, total, operation: &dyn Fn(&mut Legaliser, &[Scalar]) -> Scalar| {
            self.lanewise(call, call.alike(count, total)?, false, operation)
        };
        let result = match call.name {
            "smin" => integers(2, 2, &|l, x| l.binary(Op::SMin, &x[0], &x[1])),
            "smax" => integers(2, 2, &|l, x| l.binary(Op::SMax, &x[0], &x[1])),
            "umin" => integers(2, 2, &|l, x| l.binary(Op::UMin, &x[0], &x[1])),
            "umax" => integers(2, 2, &|l, x| l.binary(Op::UMax, &x[0], &x[1])),
            "abs" => integers(1, 2, &|l, x| l.absolute(&x[0])),
            "ctlz" => integers(1, 2, &|l, x| l.count(Op::LeadingZeros, &x[0])),
            "cttz" => integers(1, 2, &|l, x| l.count(Op::TrailingZeros, &x[0])),
            "ctpop" => integers(1, 1, &|l, x| l.count(Op::CountOnes, &x[0])),
            "bswap" => integers(1, 1, &|l, x| l.swap_bytes(&x[0])),
            "bitreverse" => integers(1, 1, &|l, x| l.reverse_bits(&x[0])),
            "fshl" => integers(3, 3, &|l, x| l.funnel_shift(Op::RotateLeft, &x[0], &x[1], &x[2])),
            "fshr" => integers(3, 3, &|l, x| l.funnel_shift(Op::RotateRight, &x[0], &x[1], &x[2])),
            "sadd.sat" | "uadd.sat" | "ssub.sat" | "usub.sat" | "sshl.sat" | "ushl.sat" => {
                let (op, signed) = checked_operation(call.name);
                integers(2, 2, &|l, x| l.saturating(op, signed, &x[0], &x[1]))
            }
            "scmp" | "ucmp" => self.three_way(call),
            name => match (name.strip_suffix(".with.overflow"), name.strip_prefix("vector.reduce.")) {
                (Some("sadd" | "uadd" | "ssub" | "usub" | "smul" | "umul"), _) => self.with_overflow(call),
                (_, Some(operation)) => return self.reduce(call, operation),
                _ => return Ok(None),
            },
        };
        result.map(Some)
    }

    fn three_way(&mut self, call: &Call) -> Result<Operand> {
        let operands = call.alike(2, 2)?;
        self.require_numbers(operands[0].ty, false, call.at)?;
        let (bits, greater) =
            (self.result_bits(call)?, if call.name == "scmp" { Condition::Sgt } else { Condition::Ugt });
        self.map_lanes(call.result, operands, call.at, |legaliser, lane| {
            let [above, below] = [greater, greater.swapped()].map(|condition| {
                let holds = legaliser.compare(condition, &lane[0], &lane[1]);
                legaliser.resize(Op::ZExt, bits, &legaliser.scalar(holds))
            });
            Ok(legaliser.binary(Op::Sub, &above, &below))
        })
    }

    fn with_overflow(&mut self, call: &Call) -> Result<Operand> {
        let ((op, signed), mut overflows) = (checked_operation(call.name), Parts::new());
        let operands = call.alike(2, 2)?;
        let ty = operands[0].ty;
        self.require_numbers(ty, false, call.at)?;
        let wrapped = self.map_lanes(ty, operands, call.at, |legaliser, lane| {
            let (result, overflow) = legaliser.overflowing(op, signed, &lane[0], &lane[1]);
            overflows.push(overflow);
            Ok(result)
        })?;
        let (flags, parts) = (self.types.with_lanes(ty, Ty::I1), self.parts_of(wrapped)?);
        let pair = self.types.pair(ty, flags);
        Ok(self.gather(pair, &[parts, overflows].concat()))
    }

    fn reduce(&mut self, call: &Call, operation: &str) -> Result<Option<Operand>> {
        let op = match operation {
            "add" => Op::Add,
            "mul" => Op::Mul,
            "and" => Op::And,
            "or" => Op::Or,
            "xor" => Op::Xor,
            "smin" => Op::SMin,
            "smax" => Op::SMax,
            "umin" => Op::UMin,
            "umax" => Op::UMax,
            "fadd" => Op::FAdd,
            "fmul" => Op::FMul,
            "fmin" | "fminimum" => Op::FMin,
            "fmax" | "fmaximum" => Op::FMax,
            _ => return Ok(None),
        };
        let (lane, mut lanes) = (self.require_numbers(call.result, op >= Op::FAdd, call.at)?, vec![]);
        for &operand in call.operands {
            lanes.extend(self.lanes(operand, call.at)?);
        }
        if lanes.is_empty() || lanes.iter().any(|x| x.ty != lane) {
            return Err(call.mismatch());
        }
        let mut total = lanes.remove(0);
        for x in lanes {
            total = self.legalise(|legaliser| match lane.is_float() {
                true if operation.ends_with("imum") => legaliser.extreme(op, &total, &x),
                true => legaliser.float(op, &[total, x]),
                false => legaliser.binary(op, &total, &x),
            });
            self.legalise(|legaliser| legaliser.mark_total(&total, call.flags.contains(Flags::REASSOCIATE)));
            self.spend(0)?;
        }
        let ty = self.types.intern(Kind::Scalar(lane));
        Ok(Some(self.gather(ty, &total.parts)))
    }

    pub(super) fn float_intrinsic(&mut self, call: &Call) -> Result<Option<Operand>> {
        let mut floats = |count, operation: &dyn Fn(&mut Legaliser, &[Scalar]) -> Scalar| {
            self.lanewise(call, call.alike(count, count)?, true, operation)
        };
        let result = match call.name {
            "fabs" => floats(1, &|l, x| l.float(Op::FAbs, x)),
            "sqrt" => floats(1, &|l, x| l.float(Op::FSqrt, x)),
            "copysign" => floats(2, &|l, x| l.float(Op::CopySign, x)),
            "minnum" | "minimumnum" => floats(2, &|l, x| l.float(Op::FMin, x)),
            "maxnum" | "maximumnum" => floats(2, &|l, x| l.float(Op::FMax, x)),
            "minimum" => floats(2, &|l, x| l.extreme(Op::FMin, &x[0], &x[1])),
            "maximum" => floats(2, &|l, x| l.extreme(Op::FMax, &x[0], &x[1])),
            "canonicalize" => floats(1, &|l, x| l.float(Op::FMin, &[x[0].clone(), x[0].clone()])),
            "fma" | "fmuladd" => floats(3, &|l, x| {
                let result = if call.name == "fma" { l.float(Op::Fma, x) } else { l.multiply_add(x) };
                if result.ty.core().is_some() {
                    l.cursor.function.nodes[result.value()].flags = call.flags & meaningful_flags(Op::Fma);
                }
                result
            }),
            "floor" => floats(1, &|l, x| l.round(Rounding::Down, &x[0])),
            "ceil" => floats(1, &|l, x| l.round(Rounding::Up, &x[0])),
            "trunc" => floats(1, &|l, x| l.round(Rounding::TowardZero, &x[0])),
            "round" => floats(1, &|l, x| l.round(Rounding::NearestAway, &x[0])),
            "roundeven" => floats(1, &|l, x| l.round(Rounding::NearestEven, &x[0])),
            "rint" | "nearbyint" => floats(1, &|l, x| l.round_by_mode(&x[0])),
            "sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "sinh" | "cosh" | "tanh" | "exp" | "exp2" | "exp10"
            | "log" | "log2" | "log10" => floats(1, &|l, x| l.math(call.name, x)),
            "pow" | "atan2" => floats(2, &|l, x| l.math(call.name, x)),
            "powi" | "ldexp" => self.scale(call),
            "frexp" | "modf" | "sincos" => self.split_float(call),
            "lrint" | "llrint" | "lround" | "llround" | "fptosi.sat" | "fptoui.sat" | "is.fpclass" => {
                self.measure(call)
            }
            _ => return Ok(None),
        };
        result.map(Some)
    }

    /// An intrinsic of a float and an integer.
    fn scale(&mut self, call: &Call) -> Result<Operand> {
        let &[x, mut exponent] = call.operands else { return Err(call.mismatch()) };
        let (wanted, count) = (self.types.with_lanes(x.ty, Ty::I32), self.lanes(x, call.at)?.len());
        if exponent.ty == Ty::I32 {
            exponent = self.gather(wanted, &[exponent.value].repeat(count));
        } else if exponent.ty != wanted {
            return Err(unsupported(call.at, format_args!("`llvm.{}` with an exponent other than `i32`", call.name)));
        }
        self.lanewise(call, &[x, exponent], true, |legaliser, lane| match call.name {
            "powi" => legaliser.integer_power(&lane[0], &lane[1]),
            _ => legaliser.math(call.name, lane),
        })
    }

    /// An intrinsic that takes a float and gives an integer.
    fn measure(&mut self, call: &Call) -> Result<Operand> {
        let tests_class = call.name == "is.fpclass";
        let x = call.alike(1, 1 + usize::from(tests_class))?;
        self.require_numbers(x[0].ty, true, call.at)?;
        let bits = self.result_bits(call)?;
        let classes = match call.operands {
            [_, Operand { ty: Ty::I32, value }] => self.immediate(call, *value)? as u32,
            [_] => 0,
            _ => return Err(call.mismatch()),
        };
        self.map_lanes(call.result, x, call.at, |legaliser, lane| {
            let result = match call.name {
                "is.fpclass" => Scalar::new(ScalarType::Integer(1), legaliser.is_in_classes(&lane[0], classes)),
                "fptosi.sat" | "fptoui.sat" => legaliser.float_to_saturated(call.name == "fptosi.sat", bits, &lane[0]),
                name => {
                    let whole = match name.ends_with("rint") {
                        true => legaliser.round_by_mode(&lane[0]),
                        false => legaliser.round(Rounding::NearestAway, &lane[0]),
                    };
                    legaliser.float_to_integer(true, bits, &whole)
                }
            };
            Ok(legaliser.resize(Op::SExt, bits, &result))
        })
    }

    /// An intrinsic that takes a float and gives a pair.
    fn split_float(&mut self, call: &Call) -> Result<Operand> {
        let operand = call.alike(1, 1)?[0];
        let lane = self.require_numbers(operand.ty, true, call.at)?;
        let (mut firsts, mut seconds) = (Parts::new(), Parts::new());
        for x in self.lanes(operand, call.at)? {
            let [first, second] = self.legalise(|legaliser| match call.name {
                "sincos" => ["sin", "cos"].map(|name| legaliser.math(name, std::slice::from_ref(&x))),
                "modf" => legaliser.math_pair("modf", &x, lane),
                _ => legaliser.math_pair("frexp", &x, ScalarType::Integer(32)),
            });
            firsts.extend(first.parts);
            seconds.extend(second.parts);
        }
        let second = if call.name == "frexp" { self.types.with_lanes(operand.ty, Ty::I32) } else { operand.ty };
        let pair = self.types.pair(operand.ty, second);
        Ok(self.gather(pair, &[firsts, seconds].concat()))
    }

    /// Intrinsics about the stack, addresses and the processor.
    fn machine_intrinsic(&mut self, call: &Call) -> Result<Option<Operand>> {
        let value = match call.name {
            "va_start" => {
                let [list] = call.values(Ty::VOID, [Ty::PTR])?;
                if self.module.declarations.signatures[self.function.signature].fixed.is_none() {
                    return Err(invalid(call.at, "`llvm.va_start` needs a variadic function around it"));
                }
                let first = self.cursor().push(Node::new(Op::VarArgs, Type::Ptr, []));
                let (base, offset) = absorb_offset(&self.function, list);
                self.cursor().push(Node::store(base, first, Access { offset, ..POINTER }))
            }
            "va_copy" => {
                let [target, source] = call.values(Ty::VOID, [Ty::PTR; 2])?;
                let next = self.cursor().load(Type::Ptr, source, POINTER);
                self.cursor().push(Node::store(target, next, POINTER))
            }
            "thread.pointer" => {
                call.values(Ty::PTR, [])?;
                let symbol = self.module.declarations.symbol(THREAD_POINTER_SYMBOL);
                self.floating(Node::symbol_address(symbol, 0))
            }
            "stacksave" | "stackaddress" => {
                call.values(Ty::PTR, []).map(|[]| self.cursor().push(Node::new(Op::StackSave, Type::Ptr, [])))?
            }
            "stackrestore" => {
                let saved = call.values(Ty::VOID, [Ty::PTR])?;
                self.cursor().push(Node::new(Op::StackRestore, Type::Void, saved))
            }
            "frameaddress" | "returnaddress" => self.frame(call)?,
            "trap" | "debugtrap" | "ubsantrap" if call.result == Ty::VOID => {
                self.cursor().stop(ExitKind::Trap);
                self.block = self.function.add_block();
                Value::NONE
            }
            "ptrmask" => {
                let [address, mask] = call.values(Ty::PTR, [Ty::PTR, Ty::I64])?;
                let mut cursor = self.cursor();
                let bits = cursor.convert(Op::Bitcast, Type::WORD, address);
                let masked = cursor.binary(Op::And, bits, mask);
                cursor.convert(Op::Bitcast, Type::Ptr, masked)
            }
            "load.relative" => {
                let index = call.operands.get(1).map(|index| index.ty).filter(|&ty| ty == Ty::I32).unwrap_or(Ty::I64);
                let [table, offset] = call.values(Ty::PTR, [Ty::PTR, index])?;
                let mut cursor = self.cursor();
                let offset = cursor.convert(Op::SExt, Type::WORD, offset);
                let entry = cursor.binary(Op::Offset, table, offset);
                let distance = cursor.load(Type::I32, entry, Access::aligned(Type::I32, 0));
                let distance = cursor.convert(Op::SExt, Type::WORD, distance);
                // Through integers, since the result lies outside the table.
                let base = cursor.convert(Op::Bitcast, Type::WORD, table);
                let sum = cursor.binary(Op::Add, base, distance);
                cursor.convert(Op::Bitcast, Type::Ptr, sum)
            }
            "clear_cache" => {
                let [start, end] = call.values(Ty::VOID, [Ty::PTR; 2])?;
                let operands = [start, end, self.function.add_constant(Type::WORD, 0)];
                self.legalise(|l| l.call_void("__riscv_flush_icache", &operands.map(|value| l.scalar(value))));
                Value::NONE
            }
            "get.rounding" | "flt.rounds" => {
                call.values(Ty::I32, [])?;
                // The hardware's modes differ from those of FLT_ROUNDS in their lowest bit, all but the last.
                self.legalise(|legaliser| {
                    let mode = legaliser.call("fegetround", ScalarType::Integer(32), &[]);
                    let flipped = legaliser.binary_with(Op::Xor, &mode, 1);
                    legaliser.binary_with(Op::UMin, &flipped, 4).value()
                })
            }
            _ => return Ok(None),
        };
        Ok(Some(Operand { ty: call.result, value }))
    }

    /// The frame pointer or the return address, some frames up.
    fn frame(&mut self, call: &Call) -> Result<Value> {
        let [depth] = call.values(Ty::PTR, [Ty::I32])?;
        let (depth, wants_frame) = (self.immediate(call, depth)? as u32, call.name == "frameaddress");
        self.spend(depth as usize)?;
        self.module.declarations.walks_frames |= depth > 0;
        let mut cursor = self.cursor();
        if depth == 0 && !wants_frame {
            return Ok(cursor.push(Node::new(Op::ReturnAddress, Type::Ptr, [])));
        }
        let own = cursor.push(Node::new(Op::FrameAddress, Type::Ptr, []));
        let frame = (0..depth).fold(own, |frame, _| cursor.load(Type::Ptr, frame, Access::aligned(Type::Ptr, -16)));
        Ok(if wants_frame { frame } else { cursor.load(Type::Ptr, frame, Access::aligned(Type::Ptr, -8)) })
    }

    /// Intrinsics that tell or ask an optimiser something, and need no code.
    fn hint(&mut self, call: &Call) -> Result<Option<Operand>> {
        let pointer = |index: usize| call.operands.get(index).filter(|x| x.ty == Ty::PTR).map(|x| x.value);
        let constant = |reader: &mut Self, bits| reader.operand_of(call.result, call.at, |ty| Node::constant(ty, bits));
        let result = match call.name {
            "assume"
            | "va_end"
            | "prefetch"
            | "donothing"
            | "sideeffect"
            | "fake.use"
            | "invariant.end"
            | "experimental.noalias.scope.decl"
            | "codeview.annotation"
            | "pseudoprobe" => Operand::VOID,
            "expect"
            | "expect.with.probability"
            | "threadlocal.address"
            | "annotation"
            | "ptr.annotation"
            | "ssa.copy"
            | "launder.invariant.group"
            | "strip.invariant.group"
            | "arithmetic.fence" => {
                *call.operands.first().filter(|x| x.ty != Ty::METADATA).ok_or_else(|| call.mismatch())?
            }
            "var.annotation" => {
                let (address, text) = pointer(0).zip(pointer(1)).ok_or_else(|| call.mismatch())?;
                self.annotate(address, text, pointer(4), call.at)?;
                Operand::VOID
            }
            "is.constant" | "invariant.start" => constant(self, 0)?,
            "allow.runtime.check" | "allow.ubsan.check" => constant(self, 1)?,
            "objectsize" if call.result.core().is_some() => {
                let &[_, Operand { ty: Ty::I1, value: at_least }, ..] = call.operands else {
                    return Err(call.mismatch());
                };
                let unknown = self.immediate(call, at_least)? - 1;
                constant(self, unknown)?
            }
            _ => return Ok(None),
        };
        Ok(Some(result))
    }
}
