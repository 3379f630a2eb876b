//! LLVM's types: their syntax, their interning, and their layout on RISC-V.
//!
//! Equal types have equal handles. Every pointer type is `ptr`, so typed pointers need no further thought.

use std::fmt;
use std::rc::Rc;

use foldhash::HashMap;

use super::lexer::{Lexer, Name, invalid, past_limit, unsupported};
use super::limits::{ALIGNMENT, INTEGER_BITS, NESTING};
use crate::Result;
use crate::ir::Type;
use crate::legalise::ScalarType;

const CORE: [Type; 8] = [Type::I1, Type::I8, Type::I16, Type::I32, Type::I64, Type::Ptr, Type::F32, Type::F64];

/// A handle in [`Types`]. The first are those of the core's types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty(u32);

impl Ty {
    pub const I1: Self = Self::of(Type::I1);
    pub const I8: Self = Self::of(Type::I8);
    pub const I32: Self = Self::of(Type::I32);
    pub const I64: Self = Self::of(Type::I64);
    pub const PTR: Self = Self::of(Type::Ptr);
    pub const VOID: Self = Self(CORE.len() as u32);
    pub const LABEL: Self = Self(Self::VOID.0 + 1);
    pub const METADATA: Self = Self(Self::VOID.0 + 2);
    /// Equal to no type.
    pub const NONE: Self = Self(u32::MAX);

    pub const fn of(ty: Type) -> Self {
        Self(ty as u32 - Type::I1 as u32)
    }

    /// The core's type, if its values are those of the core.
    #[inline]
    pub fn core(self) -> Option<Type> {
        CORE.get(self.0 as usize).copied()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Scalar(ScalarType),
    Array(Ty, u64),
    Vector(Ty, u32),
    Struct {
        fields: Rc<[Ty]>,
        packed: bool,
    },
    Function {
        result: Ty,
        params: Rc<[Ty]>,
        variadic: bool,
    },
    /// `void`, `label`, `metadata`, or a named type without a body.
    Unsized(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The distance between neighbours in an array.
    pub size: u64,
    pub align: u32,
    /// How many core values hold one of this type, saturated.
    pub parts: u32,
    /// How many members, at all depths, a walk over its parts visits; saturated.
    pub members: u32,
    depth: u32,
}

/// A member of a struct or an array.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub ty: Ty,
    pub offset: u64,
    /// How many parts come before it, saturated.
    pub part: u32,
}

struct TypeData<'s> {
    kind: Kind,
    name: Option<Name<'s>>,
    layout: Option<Layout>,
    /// Of a struct that is laid out.
    members: Vec<Member>,
}

const UNDEFINED: Kind = Kind::Unsized("undefined");

pub struct Types<'s> {
    table: Vec<TypeData<'s>>,
    by_kind: HashMap<Kind, Ty>,
    by_name: HashMap<Name<'s>, Ty>,
    /// Named types that were used before any definition, and where.
    promised: Vec<(Ty, u32)>,
}

impl<'s> Types<'s> {
    pub fn new() -> Self {
        let mut types = Self { table: vec![], by_kind: <_>::default(), by_name: <_>::default(), promised: vec![] };
        let core = CORE.map(|ty| Kind::Scalar(ScalarType::of(ty)));
        for kind in core.into_iter().chain(["void", "label", "metadata"].map(Kind::Unsized)) {
            types.intern(kind);
        }
        types
    }

    fn add(&mut self, kind: Kind, name: Option<Name<'s>>) -> Ty {
        self.table.push(TypeData { kind, name, layout: None, members: vec![] });
        Ty(self.table.len() as u32 - 1)
    }

    pub fn intern(&mut self, kind: Kind) -> Ty {
        self.by_kind.get(&kind).copied().unwrap_or_else(|| {
            let ty = self.add(kind.clone(), None);
            self.by_kind.insert(kind, ty);
            ty
        })
    }

    #[inline]
    pub fn kind(&self, ty: Ty) -> &Kind {
        &self.table[ty.0 as usize].kind
    }

    pub fn pair(&mut self, first: Ty, second: Ty) -> Ty {
        self.intern(Kind::Struct { fields: [first, second].into(), packed: false })
    }

    /// The type and the number of a vector's lanes. A scalar has one.
    pub fn lanes(&self, ty: Ty) -> Option<(ScalarType, u32)> {
        match *self.kind(ty) {
            Kind::Scalar(scalar) => Some((scalar, 1)),
            Kind::Vector(lane, count) => Some((self.lanes(lane)?.0, count)),
            _ => None,
        }
    }

    /// The type that has the shape of `ty`, a scalar or a vector, and lanes of type `lane`.
    pub fn with_lanes(&mut self, ty: Ty, lane: Ty) -> Ty {
        if let Kind::Vector(_, count) = *self.kind(ty) { self.intern(Kind::Vector(lane, count)) } else { lane }
    }

    #[inline(always)]
    pub fn parse(&mut self, lexer: &mut Lexer<'s>) -> Result<Ty> {
        self.parse_nested(lexer, 0)
    }

    #[inline(always)]
    fn parse_nested(&mut self, lexer: &mut Lexer<'s>, depth: u32) -> Result<Ty> {
        let simple = match () {
            () if lexer.keyword("ptr") => Ty::PTR,
            () if lexer.keyword("i32") => Ty::I32,
            () if lexer.keyword("i64") => Ty::I64,
            () if lexer.keyword("i8") => Ty::I8,
            () => self.parse_rare(lexer, depth)?,
        };
        if matches!(lexer.peek(), b'*' | b'(' | b'a') { self.parse_suffixes(lexer, simple, depth) } else { Ok(simple) }
    }

    fn parse_suffixes(&mut self, lexer: &mut Lexer<'s>, mut ty: Ty, depth: u32) -> Result<Ty> {
        loop {
            let at = lexer.at();
            if lexer.eat(b'*') {
                ty = Ty::PTR;
            } else if lexer.keyword("addrspace") {
                address_space(lexer)?;
            } else if lexer.eat(b'(') {
                let (mut params, mut variadic) = (vec![], false);
                while !variadic && lexer.more(b')', params.is_empty())? {
                    variadic = lexer.keyword("...");
                    if variadic { lexer.expect(b')')? } else { params.push(self.parse_part(lexer, depth)?) }
                }
                if let Kind::Function { .. } = self.kind(ty) {
                    return Err(invalid(at, "a function cannot return a function"));
                }
                ty = self.intern(Kind::Function { result: ty, params: params.into(), variadic });
            } else {
                return Ok(ty);
            }
        }
    }

    /// A type within another.
    fn parse_part(&mut self, lexer: &mut Lexer<'s>, depth: u32) -> Result<Ty> {
        if depth >= NESTING {
            return Err(too_deep(lexer.at()));
        }
        self.parse_nested(lexer, depth + 1)
    }

    fn parse_rare(&mut self, lexer: &mut Lexer<'s>, depth: u32) -> Result<Ty> {
        let at = lexer.at();
        let kind = match lexer.peek() {
            b'i' if lexer.keyword("i1") => return Ok(Ty::I1),
            b'i' if lexer.keyword("i16") => return Ok(Ty::of(Type::I16)),
            b'v' if lexer.keyword("void") => return Ok(Ty::VOID),
            b'%' => return Ok(self.named(lexer.name(1)?, at)),
            b'{' => self.parse_struct(lexer, false, depth)?,
            b'[' => {
                lexer.advance(1);
                let (element, count) = self.parse_sequence(lexer, b']', depth)?;
                Kind::Array(element, count)
            }
            b'<' => {
                lexer.advance(1);
                if lexer.peek() == b'{' {
                    self.parse_struct(lexer, true, depth)?
                } else {
                    self.parse_vector(lexer, depth)?
                }
            }
            b'i' if let Some(bits) = lexer.digits(1) => match u32::try_from(bits) {
                Ok(0) => return Err(invalid(at, "an integer has at least one bit")),
                Ok(bits @ ..=INTEGER_BITS) => Kind::Scalar(ScalarType::Integer(bits)),
                _ => return Err(past_limit(at, format_args!("integers are limited to {INTEGER_BITS} bits"))),
            },
            _ => match lexer.word() {
                b"double" => return Ok(Ty::of(Type::F64)),
                b"float" => return Ok(Ty::of(Type::F32)),
                b"label" => return Ok(Ty::LABEL),
                b"metadata" => return Ok(Ty::METADATA),
                b"half" => Kind::Scalar(ScalarType::Half),
                b"bfloat" => Kind::Scalar(ScalarType::Brain),
                b"fp128" => Kind::Scalar(ScalarType::Quad),
                word @ (b"x86_fp80" | b"ppc_fp128" | b"x86_mmx" | b"x86_amx" | b"token" | b"target") => {
                    return Err(unsupported(at, format_args!("the type `{}`", word.escape_ascii())));
                }
                _ => return Err(lexer.moved_to(at).expected("a type")),
            },
        };
        Ok(self.intern(kind))
    }

    fn parse_sequence(&mut self, lexer: &mut Lexer<'s>, close: u8, depth: u32) -> Result<(Ty, u64)> {
        let count = lexer.unsigned()?;
        lexer.expect_keyword("x")?;
        let element = self.parse_part(lexer, depth)?;
        lexer.expect(close)?;
        Ok((element, count))
    }

    fn parse_vector(&mut self, lexer: &mut Lexer<'s>, depth: u32) -> Result<Kind> {
        let at = lexer.at();
        if lexer.keyword("vscale") {
            return Err(unsupported(at, "scalable vectors; compile for a CPU without V, such as -march=rv64gc"));
        }
        match self.parse_sequence(lexer, b'>', depth)? {
            (lane, count @ 1..=0xffff_ffff) if matches!(self.kind(lane), Kind::Scalar(_)) => {
                Ok(Kind::Vector(lane, count as u32))
            }
            _ => Err(invalid(at, "a vector holds at least one integer, float or pointer")),
        }
    }

    fn parse_struct(&mut self, lexer: &mut Lexer<'s>, packed: bool, depth: u32) -> Result<Kind> {
        lexer.expect(b'{')?;
        let mut fields = vec![];
        while lexer.more(b'}', fields.is_empty())? {
            fields.push(self.parse_part(lexer, depth)?);
        }
        if packed {
            lexer.expect(b'>')?;
        }
        Ok(Kind::Struct { fields: fields.into(), packed })
    }

    /// The type of this name, if it has been met.
    pub fn find(&self, name: &Name<'s>) -> Option<Ty> {
        self.by_name.get(name).copied()
    }

    fn named(&mut self, name: Name<'s>, at: u32) -> Ty {
        self.by_name.get(&name).copied().unwrap_or_else(|| {
            let ty = self.add(UNDEFINED, Some(name.clone()));
            self.by_name.insert(name, ty);
            self.promised.push((ty, at));
            ty
        })
    }

    /// Reads `%name = type ...`.
    pub fn define(&mut self, lexer: &mut Lexer<'s>) -> Result<()> {
        let at = lexer.at();
        let name = lexer.name(1)?;
        lexer.expect(b'=')?;
        lexer.expect_keyword("type")?;
        let body = if lexer.keyword("opaque") { None } else { Some(self.parse(lexer)?) };
        let kind = body.map_or(Kind::Unsized("opaque"), |body| self.kind(body).clone());
        match (body, &kind) {
            (None, _) | (_, Kind::Struct { .. }) => {
                let ty = self.named(name.clone(), at);
                if std::mem::replace(&mut self.table[ty.0 as usize].kind, kind) == UNDEFINED {
                    return Ok(());
                }
            }
            (Some(body), _) if self.by_name.insert(name.clone(), body).is_none() => return Ok(()),
            _ => {}
        }
        Err(invalid(at, format_args!("the type `%{name}` is defined twice, or is no struct and is used above")))
    }

    /// Checks that every named type that has been used has a definition.
    pub fn check_defined(&mut self) -> Result<()> {
        match std::mem::take(&mut self.promised).into_iter().find(|&(ty, _)| *self.kind(ty) == UNDEFINED) {
            Some((ty, at)) => Err(invalid(at, format_args!("the type {} is not defined", self.show(ty)))),
            None => Ok(()),
        }
    }

    /// The layout of a type that has a size.
    #[inline]
    pub fn layout(&mut self, ty: Ty, at: u32) -> Result<Layout> {
        self.table[ty.0 as usize].layout.map_or_else(|| self.lay_out(ty, at, 0), Ok)
    }

    fn lay_out(&mut self, ty: Ty, at: u32, depth: u32) -> Result<Layout> {
        if let Some(layout) = self.table[ty.0 as usize].layout {
            return Ok(layout);
        }
        if depth > NESTING {
            return Err(too_deep(at));
        }
        // Sizes are summed in 128 bits, where they cannot overflow.
        let mut visited = 0u64;
        let (size, align, parts, depth): (u128, u32, u64, u32) = match self.kind(ty).clone() {
            Kind::Scalar(scalar) => {
                (scalar.bytes().into(), scalar.bytes().next_power_of_two().min(16), scalar.part_count() as u64, 0)
            }
            Kind::Vector(lane, count) => {
                let scalar = self.lanes(lane).map_or(ScalarType::Pointer, |(scalar, _)| scalar);
                let bytes = (u64::from(scalar.bits()) * u64::from(count)).div_ceil(8).next_power_of_two();
                (bytes.into(), bytes.min(ALIGNMENT) as u32, scalar.part_count() as u64 * u64::from(count), 0)
            }
            Kind::Array(element, count) => {
                let element = self.lay_out(element, at, depth + 1)?;
                visited = if element.parts > 0 { count.saturating_mul(u64::from(element.members) + 1) } else { 0 };
                let size = u128::from(element.size) * u128::from(count);
                (size, element.align, count.saturating_mul(element.parts.into()), element.depth + 1)
            }
            Kind::Struct { fields, packed } => {
                let (mut size, mut align, mut parts, mut deepest) = (0u128, 1, 0u32, 0);
                let mut members = Vec::with_capacity(fields.len());
                for &ty in fields.iter() {
                    let field = self.lay_out(ty, at, depth + 1)?;
                    let field_align = if packed { 1 } else { field.align };
                    size = size.next_multiple_of(field_align.into());
                    members.push(Member { ty, offset: size as u64, part: parts });
                    size += u128::from(field.size);
                    parts = parts.saturating_add(field.parts);
                    visited += if field.parts > 0 { u64::from(field.members) + 1 } else { 1 };
                    (align, deepest) = (align.max(field_align), deepest.max(field.depth));
                }
                self.table[ty.0 as usize].members = members;
                (size, align, parts.into(), deepest + 1)
            }
            UNDEFINED => return Err(invalid(at, format_args!("the type {} is not defined above", self.show(ty)))),
            _ => return Err(invalid(at, format_args!("the type {} has no size, and no values", self.show(ty)))),
        };
        let Ok(size) = i64::try_from(size.next_multiple_of(align.into())) else {
            return Err(past_limit(at, format_args!("the type {} is larger than the address space", self.show(ty))));
        };
        if depth > NESTING {
            return Err(too_deep(at));
        }
        let [parts, members] = [parts, visited].map(|count| count.try_into().unwrap_or(u32::MAX));
        let layout = Layout { size: size as u64, align, parts, members, depth };
        self.table[ty.0 as usize].layout = Some(layout);
        Ok(layout)
    }

    /// A member of a struct or an array that is laid out.
    #[inline]
    pub fn member(&self, ty: Ty, index: u64) -> Option<Member> {
        let data = &self.table[ty.0 as usize];
        let Kind::Array(ty, count) = data.kind else { return data.members.get(usize::try_from(index).ok()?).copied() };
        let element = self.table[ty.0 as usize].layout.filter(|_| index < count)?;
        let part = index.saturating_mul(element.parts.into()).try_into().unwrap_or(u32::MAX);
        Some(Member { ty, offset: index * element.size, part })
    }

    /// The scalars and vectors within a type that is laid out and has few parts, in order.
    pub fn leaves(&self, ty: Ty) -> Vec<Member> {
        let (mut leaves, mut pending) = (vec![], vec![Member { ty, offset: 0, part: 0 }]);
        while let Some(outer) = pending.pop() {
            if self.lanes(outer.ty).is_some() {
                leaves.push(outer);
            } else if self.table[outer.ty.0 as usize].layout.is_some_and(|layout| layout.parts > 0) {
                let members = (0..).map_while(|index| self.member(outer.ty, index));
                pending.extend(members.map(|inner| Member {
                    offset: outer.offset + inner.offset,
                    part: outer.part + inner.part,
                    ..inner
                }));
            }
        }
        leaves.reverse();
        leaves
    }

    /// A type as a message names it.
    pub fn show(&self, ty: Ty) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            f.write_str("`")?;
            self.write(f, ty, 0)?;
            f.write_str("`")
        })
    }

    fn write(&self, f: &mut fmt::Formatter, ty: Ty, depth: u32) -> fmt::Result {
        let part = |ty| fmt::from_fn(move |f| self.write(f, ty, depth + 1));
        let list = |types: &[Ty]| {
            let shown = types.iter().take(8).map(|&ty| part(ty).to_string());
            shown.chain((types.len() > 8).then(|| "…".into())).collect::<Vec<_>>().join(", ")
        };
        match &self.table[ty.0 as usize] {
            TypeData { name: Some(name), .. } => write!(f, "%{name}"),
            _ if depth > 3 => f.write_str("…"),
            TypeData { kind, .. } => match kind {
                Kind::Scalar(scalar) => f.write_str(&scalar_name(*scalar)),
                Kind::Array(element, count) => write!(f, "[{count} x {}]", part(*element)),
                Kind::Vector(lane, count) => write!(f, "<{count} x {}>", part(*lane)),
                Kind::Struct { fields, packed: false } => write!(f, "{{ {} }}", list(fields)),
                Kind::Struct { fields, packed: true } => write!(f, "<{{ {} }}>", list(fields)),
                Kind::Function { result, params, variadic } => {
                    write!(f, "{} ({}{})", part(*result), list(params), if *variadic { ", ..." } else { "" })
                }
                Kind::Unsized(name) => f.write_str(name),
            },
        }
    }
}

fn scalar_name(scalar: ScalarType) -> String {
    match scalar {
        ScalarType::Integer(bits) => format!("i{bits}"),
        ScalarType::Pointer => "ptr".into(),
        ScalarType::Half => "half".into(),
        ScalarType::Brain => "bfloat".into(),
        ScalarType::Float => "float".into(),
        ScalarType::Double => "double".into(),
        ScalarType::Quad => "fp128".into(),
    }
}

fn too_deep(at: u32) -> crate::Error {
    past_limit(at, format_args!("this type contains itself, or is nested more than {NESTING} deep"))
}

/// Reads the operand of `addrspace`.
pub fn address_space(lexer: &mut Lexer) -> Result<()> {
    lexer.expect(b'(')?;
    let at = lexer.at();
    if lexer.unsigned()? != 0 {
        return Err(unsupported(at, "address spaces other than 0"));
    }
    lexer.expect(b')')
}
