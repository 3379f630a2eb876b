//! Instructions without effects, which may also stand as constant expressions.
//!
//! Each rule emits one node where the core has the type, and otherwise legalises lane by lane.

use rvjit_abi::XLEN;

use super::Reader;
use super::lexer::invalid;
use super::operand::Operand;
use super::types::{Kind, Ty};
use crate::Result;
use crate::ir::{Condition, Flags, FloatCondition, Node, Op, Type};
use crate::legalise::{Parts, Scalar, ScalarType};

/// The names of [`Condition::ALL`].
pub const CONDITIONS: [&str; 10] = ["eq", "ne", "slt", "sge", "sgt", "sle", "ult", "uge", "ugt", "ule"];
/// The names of [`FloatCondition::ALL`].
pub const FLOAT_CONDITIONS: [&str; 16] =
    ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"];

const FLOAT_FLAGS: Flags = Flags::CONTRACT.union(Flags::REASSOCIATE);

/// The flags that mean something on an operation.
#[inline]
pub fn meaningful_flags(op: Op) -> Flags {
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => Flags::NSW | Flags::NUW,
        Op::Or | Op::SDiv | Op::UDiv | Op::LShr | Op::AShr | Op::ZExt | Op::Compare | Op::Offset => Flags::EXACT,
        Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Fma => FLOAT_FLAGS,
        _ => Flags::empty(),
    }
}

/// Whether the core has a binary operation or a comparison at this type.
#[inline]
pub fn is_native(op: Op, ty: Type) -> bool {
    match op {
        Op::And | Op::Or | Op::Xor => ty.is_integer(),
        Op::FAdd | Op::FSub | Op::FMul | Op::FDiv => ty.is_float(),
        _ => ty.is_integer() && ty != Type::I1 || op == Op::Compare && ty == Type::Ptr,
    }
}

/// Whether `Trunc`, `ZExt` or `SExt` can turn the one type into the other.
#[inline]
pub fn resizes(op: Op, from: Type, to: Type) -> bool {
    from.is_integer() && to.is_integer() && if op == Op::Trunc { to < from } else { to > from }
}

#[derive(Clone, Copy)]
pub enum Cast {
    /// `Trunc`, `ZExt` or `SExt`.
    Resize(Op),
    /// Between float types; whether it widens.
    Float(bool),
    /// Whether the integer is signed.
    ToInteger(bool),
    ToFloat(bool),
    FromPointer,
    ToPointer,
    Bits,
}

impl Cast {
    pub fn named(opcode: &[u8]) -> Option<Self> {
        Some(match opcode {
            b"trunc" => Self::Resize(Op::Trunc),
            b"zext" => Self::Resize(Op::ZExt),
            b"sext" => Self::Resize(Op::SExt),
            b"fpext" => Self::Float(true),
            b"fptrunc" => Self::Float(false),
            b"fptosi" => Self::ToInteger(true),
            b"fptoui" => Self::ToInteger(false),
            b"sitofp" => Self::ToFloat(true),
            b"uitofp" => Self::ToFloat(false),
            b"ptrtoint" | b"ptrtoaddr" => Self::FromPointer,
            b"inttoptr" => Self::ToPointer,
            b"bitcast" => Self::Bits,
            _ => return None,
        })
    }
}

impl Reader<'_> {
    /// Takes the promises after an opcode.
    #[inline(always)]
    pub(super) fn flags(&mut self) -> Flags {
        // The commonest types start like no flag.
        if matches!(self.lexer.rest(), [b'i', b'0'..=b'9', ..] | [b'p', ..]) {
            Flags::empty()
        } else {
            self.some_flags()
        }
    }

    fn some_flags(&mut self) -> Flags {
        let mut flags = Flags::empty();
        loop {
            flags |= match (self.lexer.peek(), self.lexer.peek_at(1)) {
                (b'i', b'n') if self.lexer.keyword("inbounds") => Flags::EXACT,
                (b'i' | b'p' | b'v' | b'%', _) => return flags,
                (b'n', b's') if self.lexer.keyword("nsw") => Flags::NSW,
                (b'n', b'u') if self.lexer.keyword("nuw") => Flags::NUW,
                _ => match self.lexer.word_as(|word| match word {
                    b"exact" | b"disjoint" | b"nneg" | b"samesign" => Some(Flags::EXACT),
                    b"fast" => Some(FLOAT_FLAGS),
                    b"contract" => Some(Flags::CONTRACT),
                    b"reassoc" => Some(Flags::REASSOCIATE),
                    b"nnan" | b"ninf" | b"nsz" | b"arcp" | b"afn" | b"nusw" => Some(Flags::empty()),
                    _ => None,
                }) {
                    Some(flag) => flag,
                    None => return flags,
                },
            };
        }
    }

    /// Takes one of the brackets that a constant expression has around its operands.
    #[inline]
    pub(super) fn bracket(&mut self, bracket: u8) -> Result<()> {
        if self.nesting > 0 { self.lexer.expect(bracket) } else { Ok(()) }
    }

    /// Reads what follows `opcode`, if that is an operation without effects.
    #[inline]
    pub(super) fn expression(&mut self, opcode: &[u8], at: u32) -> Result<Option<Operand>> {
        let result = match opcode {
            b"icmp" => self.compare(at),
            b"add" => self.binary(Op::Add, at),
            b"sub" => self.binary(Op::Sub, at),
            b"mul" => self.binary(Op::Mul, at),
            b"sdiv" => self.binary(Op::SDiv, at),
            b"udiv" => self.binary(Op::UDiv, at),
            b"srem" => self.binary(Op::SRem, at),
            b"urem" => self.binary(Op::URem, at),
            b"and" => self.binary(Op::And, at),
            b"or" => self.binary(Op::Or, at),
            b"xor" => self.binary(Op::Xor, at),
            b"shl" => self.binary(Op::Shl, at),
            b"lshr" => self.binary(Op::LShr, at),
            b"ashr" => self.binary(Op::AShr, at),
            b"fadd" => self.float_binary(Some(Op::FAdd), at),
            b"fsub" => self.float_binary(Some(Op::FSub), at),
            b"fmul" => self.float_binary(Some(Op::FMul), at),
            b"fdiv" => self.float_binary(Some(Op::FDiv), at),
            b"frem" => self.float_binary(None, at),
            b"fneg" => self.negate(at),
            b"fcmp" => self.compare_floats(at),
            b"select" => self.select(at),
            b"freeze" => self.freeze(),
            b"getelementptr" => self.element_address(at),
            b"extractvalue" => self.member(false, at),
            b"insertvalue" => self.member(true, at),
            b"extractelement" => self.lane(false, at),
            b"insertelement" => self.lane(true, at),
            b"shufflevector" => self.shuffle(at),
            _ if let Some(cast) = Cast::named(opcode) => self.cast(cast, at),
            _ => return Ok(None),
        };
        result.map(Some)
    }

    /// Takes two operands of one type.
    #[inline(always)]
    fn pair(&mut self) -> Result<[Operand; 2]> {
        self.bracket(b'(')?;
        let x = self.operand()?;
        self.lexer.expect(b',')?;
        let y = if self.nesting > 0 { self.operand_as(x.ty)? } else { self.value(x.ty)? };
        self.bracket(b')')?;
        Ok([x, y])
    }

    /// The type of the lanes of `ty`, which must be floats or else integers.
    pub(super) fn require_numbers(&self, ty: Ty, floats: bool, at: u32) -> Result<ScalarType> {
        match self.types.lanes(ty) {
            Some((lane, _)) if lane.is_float() == floats && lane != ScalarType::Pointer => Ok(lane),
            _ => Err(self.wrong_type(at, if floats { "a float" } else { "an integer" }, ty)),
        }
    }

    #[inline(always)]
    fn emit(&mut self, ty: Ty, node: Node, flags: Flags) -> Result<Operand> {
        Ok(Operand { ty, value: self.cursor().push(node.with_flags(flags & meaningful_flags(node.op))) })
    }

    fn binary(&mut self, op: Op, at: u32) -> Result<Operand> {
        let flags = self.flags();
        let [x, y] = self.pair()?;

        if let Some(core) = x.ty.core().filter(|&core| is_native(op, core)) {
            return self.emit(x.ty, Node::new(op, core, [x.value, y.value]), flags);
        }
        self.require_numbers(x.ty, false, at)?;
        self.map_lanes(x.ty, &[x, y], at, |legaliser, lane| Ok(legaliser.binary(op, &lane[0], &lane[1])))
    }

    /// Without an operation, it is the remainder.
    fn float_binary(&mut self, op: Option<Op>, at: u32) -> Result<Operand> {
        let flags = self.flags();
        let [x, y] = self.pair()?;
        self.require_numbers(x.ty, true, at)?;
        match (op, x.ty.core()) {
            (Some(op), Some(core)) => self.emit(x.ty, Node::new(op, core, [x.value, y.value]), flags),
            (Some(op), None) => self.map_lanes(x.ty, &[x, y], at, |legaliser, lane| {
                let result = legaliser.float(op, lane);
                if result.ty.core().is_some() {
                    legaliser.cursor.function.nodes[result.value()].flags = flags & Flags::CONTRACT;
                }
                Ok(result)
            }),
            (None, _) => self.map_lanes(x.ty, &[x, y], at, |legaliser, lane| Ok(legaliser.math("fmod", lane))),
        }
    }

    /// Only the flags of integers make values that later operations could disagree about.
    fn freeze(&mut self) -> Result<Operand> {
        let operand = self.operand()?;
        let mut parts = self.parts_of(operand)?;
        for part in &mut parts {
            if self.function.ty(*part).is_integer() {
                *part = self.cursor().unary(Op::Freeze, *part);
            }
        }
        Ok(self.gather(operand.ty, &parts))
    }

    fn negate(&mut self, at: u32) -> Result<Operand> {
        self.flags();
        self.bracket(b'(')?;
        let x = self.operand()?;
        self.bracket(b')')?;
        self.require_numbers(x.ty, true, at)?;
        self.map_lanes(x.ty, &[x], at, |legaliser, lane| Ok(legaliser.float(Op::FNeg, lane)))
    }

    /// Takes one of `names`, and gives its place among them.
    #[inline(always)]
    fn condition(&mut self, names: &[&str]) -> Result<usize> {
        let index = self.lexer.word_as(|word| names.iter().position(|name| name.as_bytes() == word));
        index.ok_or_else(|| self.lexer.expected("a condition"))
    }

    pub(super) fn compare(&mut self, at: u32) -> Result<Operand> {
        let flags = if self.lexer.keyword("samesign") { Flags::EXACT } else { Flags::empty() };
        let condition =
            if self.lexer.keyword("eq") { Condition::Eq } else { Condition::ALL[self.condition(&CONDITIONS)?] };
        let [x, y] = self.pair()?;
        if x.ty.core().is_some_and(|core| is_native(Op::Compare, core)) {
            return self.emit(Ty::I1, Node::compare(condition, x.value, y.value), flags);
        }
        if self.types.lanes(x.ty).is_none_or(|(lane, _)| lane.is_float()) {
            return Err(self.wrong_type(at, "an integer or a pointer", x.ty));
        }
        let ty = self.types.with_lanes(x.ty, Ty::I1);
        self.map_lanes(ty, &[x, y], at, |legaliser, lane| {
            Ok(Scalar::new(ScalarType::Integer(1), legaliser.compare(condition, &lane[0], &lane[1])))
        })
    }

    fn compare_floats(&mut self, at: u32) -> Result<Operand> {
        self.flags();
        let condition = FloatCondition::ALL[self.condition(&FLOAT_CONDITIONS)?];
        let [x, y] = self.pair()?;
        self.require_numbers(x.ty, true, at)?;
        if x.ty.core().is_some() {
            let node = Node::new(Op::FCompare, Type::I1, [x.value, y.value]).with_detail(condition.detail());
            return self.emit(Ty::I1, node, Flags::empty());
        }
        let ty = self.types.with_lanes(x.ty, Ty::I1);
        self.map_lanes(ty, &[x, y], at, |legaliser, lane| {
            Ok(Scalar::new(ScalarType::Integer(1), legaliser.compare_floats(condition, &lane[0], &lane[1])))
        })
    }

    fn select(&mut self, at: u32) -> Result<Operand> {
        self.flags();
        self.bracket(b'(')?;
        let condition = self.operand()?;
        self.lexer.expect(b',')?;
        let x = self.operand()?;
        self.lexer.expect(b',')?;
        let y = self.operand_as(x.ty)?;
        self.bracket(b')')?;
        if condition.ty == Ty::I1 {
            if let Some(core) = x.ty.core() {
                return self.emit(
                    x.ty,
                    Node::new(Op::Select, core, [condition.value, x.value, y.value]),
                    Flags::empty(),
                );
            }
            let pairs = self.parts_of(x)?.into_iter().zip(self.parts_of(y)?);
            let parts: Parts = pairs.map(|(x, y)| self.cursor().select(condition.value, x, y)).collect();
            return Ok(self.gather(x.ty, &parts));
        }
        if condition.ty != self.types.with_lanes(x.ty, Ty::I1) {
            return Err(self.wrong_type(at, "a condition of `i1`, or one for each lane", condition.ty));
        }
        self.map_lanes(x.ty, &[condition, x, y], at, |legaliser, lane| {
            Ok(legaliser.select(lane[0].value(), &lane[1], &lane[2]))
        })
    }

    fn cast(&mut self, cast: Cast, at: u32) -> Result<Operand> {
        let flags = self.flags();
        self.bracket(b'(')?;
        let x = self.operand()?;
        self.lexer.expect_keyword("to")?;
        let ty = self.ty()?;
        self.bracket(b')')?;
        match (cast, x.ty.core(), ty.core()) {
            (Cast::Resize(op), Some(from), Some(to)) if resizes(op, from, to) => {
                self.emit(ty, Node::new(op, to, [x.value]), flags)
            }
            (Cast::ToPointer, Some(Type::I64), Some(Type::Ptr))
                if self.nesting > 0
                    && let Some(address) = self.function.constant(x.value) =>
            {
                Ok(Operand { ty, value: self.floating(Node::constant(Type::Ptr, address)) })
            }
            (Cast::FromPointer, Some(Type::Ptr), Some(to @ Type::I64))
            | (Cast::ToPointer, Some(Type::I64), Some(to @ Type::Ptr)) => {
                self.emit(ty, Node::new(Op::Bitcast, to, [x.value]), flags)
            }
            (Cast::Bits, Some(_), _) if x.ty == ty => Ok(x),
            _ => self.convert(cast, x, ty, at),
        }
    }

    /// Any cast, lane by lane.
    pub(super) fn convert(&mut self, cast: Cast, x: Operand, ty: Ty, at: u32) -> Result<Operand> {
        use ScalarType::{Integer, Pointer};
        let is_vector = |ty| matches!(self.types.kind(ty), Kind::Vector(..));
        let lanes = self.types.lanes(x.ty).zip(self.types.lanes(ty));
        let valid = lanes.filter(|&((from, from_count), (to, to_count))| match (cast, from, to) {
            (Cast::Bits, ..) => {
                let bits = |lane: ScalarType, count| u64::from(lane.bits()) * u64::from(count);
                bits(from, from_count) == bits(to, to_count) && (from == Pointer) == (to == Pointer)
            }
            _ if from_count != to_count || is_vector(x.ty) != is_vector(ty) => false,
            (Cast::Resize(op), Integer(from), Integer(to)) => from != to && (op == Op::Trunc) == (to < from),
            (Cast::Float(widens), ..) => {
                from.is_float() && to.is_float() && from.bits() != to.bits() && widens == (to.bits() > from.bits())
            }
            (Cast::ToInteger(_), float, Integer(_)) | (Cast::ToFloat(_), Integer(_), float) => float.is_float(),
            (Cast::FromPointer, Pointer, Integer(_)) | (Cast::ToPointer, Integer(_), Pointer) => true,
            _ => false,
        });
        let Some(((_, from_count), (to, to_count))) = valid else {
            let (from, to) = (self.types.show(x.ty), self.types.show(ty));
            return Err(invalid(at, format_args!("this instruction cannot turn {from} into {to}")));
        };
        if from_count != to_count {
            self.value_layout(ty, at)?;
            let lanes = self.lanes(x, at)?;
            let lanes = self.legalise(|legaliser| {
                let packed = legaliser.pack(&lanes);
                legaliser.unpack(to, &packed)
            });
            return Ok(self.gather_lanes(ty, lanes));
        }
        self.map_lanes(ty, &[x], at, |legaliser, lane| match cast {
            Cast::Resize(op) => Ok(legaliser.resize(op, to.bits(), &lane[0])),
            Cast::Float(_) => Ok(legaliser.convert_float(to, &lane[0])),
            Cast::ToInteger(signed) => {
                let whole = legaliser.float_to_integer(signed, to.bits(), &lane[0]);
                // A float out of range gives poison, so a vector conversion may as well saturate.
                let node = &mut legaliser.cursor.function.nodes[whole.value()];
                if node.op == Op::Trunc && node.ty != Type::I1 {
                    node.flags |= if signed { Flags::NSW } else { Flags::NUW };
                }
                Ok(whole)
            }
            Cast::ToFloat(signed) => Ok(legaliser.integer_to_float(signed, to, &lane[0])),
            Cast::FromPointer => {
                let bits = legaliser.to_bits(&lane[0]);
                Ok(legaliser.resize(Op::ZExt, to.bits(), &bits))
            }
            Cast::ToPointer => {
                let bits = legaliser.resize(Op::ZExt, XLEN, &lane[0]);
                Ok(legaliser.reinterpret(to, &bits))
            }
            Cast::Bits => Ok(legaliser.reinterpret(to, &lane[0])),
        })
    }
}
