//! Constants as operands. A constant expression is read as the instruction that it resembles.

use rvjit_abi::XLEN;

use super::Reader;
use super::lexer::{Name, invalid, is_word_byte, past_limit, shown, unsupported};
use super::limits::{INTEGER_BITS, NESTING};
use super::types::{Kind, Member, Ty};
use crate::Result;
use crate::ir::{Attributes, Linkage, Node, Symbol, Type, Value};
use crate::legalise::{Parts, ScalarType};

/// The words of a decimal or `u0x` integer, lowest first, wrapped to `count` of them.
fn parse_integer(token: &[u8], count: usize) -> Option<Vec<u64>> {
    let (negative, radix, digits) = match token {
        [b'-', digits @ ..] => (true, 10, digits),
        [b'u', b'0', b'x', digits @ ..] => (false, 16, digits),
        digits => (false, 10, digits),
    };
    let mut words = vec![0; count];
    for &digit in digits {
        let digit = i128::from(char::from(digit).to_digit(radix)?);
        let mut carry = if negative { -digit } else { digit };
        for word in &mut words {
            carry += i128::from(*word) * i128::from(radix);
            (*word, carry) = (carry as u64, carry >> XLEN);
        }
    }
    (1..=INTEGER_BITS as usize).contains(&digits.len()).then_some(words)
}

/// The bits of a double as those of a float type no wider, if that holds it exactly. A NaN keeps its payload.
fn narrow(double: u64, ty: ScalarType) -> Option<u64> {
    const FRACTION: u32 = ScalarType::Double.fraction_bits();
    let (exponent, fraction) = ((double >> FRACTION & 0x7ff) as i64, double & ((1 << FRACTION) - 1));
    let dropped = FRACTION.checked_sub(ty.fraction_bits())?;
    let (rebiased, infinite) = (exponent - 1023 + i64::from(ty.bias()), 2 * i64::from(ty.bias()) + 1);
    let (exponent, fraction, dropped) = match exponent {
        0x7ff => (infinite, fraction, dropped),
        0 if dropped == 0 || fraction == 0 => (0, fraction, dropped),
        _ if rebiased >= infinite => return None,
        _ if rebiased > 0 => (rebiased, fraction, dropped),
        _ => (0, fraction | 1 << FRACTION, dropped + (1 - rebiased) as u32),
    };
    let magnitude = (exponent as u64) << ty.fraction_bits() | fraction.checked_shr(dropped)?;
    (fraction.trailing_zeros() >= dropped).then_some(double >> 63 << (ty.bits() - 1) | magnitude)
}

fn number_token(text: &[u8]) -> &[u8] {
    &text[..text.iter().take_while(|&&byte| is_word_byte(byte) | (byte == b'+')).count()]
}

/// The bits of a float of type `ty`.
fn parse_float(token: &[u8], ty: ScalarType) -> Option<u128> {
    let token = str::from_utf8(token).ok()?;
    let hexadecimal = |digits: &str, most| u128::from_str_radix(digits, 16).ok().filter(|_| digits.len() <= most);
    match (token.strip_prefix("0x"), ty) {
        (Some(digits), ScalarType::Half) if digits.starts_with('H') => hexadecimal(&digits[1..], 4),
        (Some(digits), ScalarType::Brain) if digits.starts_with('R') => hexadecimal(&digits[1..], 4),
        (Some(digits), ScalarType::Quad) if digits.starts_with('L') && digits.len() == 33 => {
            Some(hexadecimal(&digits[1..], 32)?.rotate_left(64))
        }
        (Some(digits), _) => {
            narrow(u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() <= 16)?, ty).map(u128::from)
        }
        (None, _) if !token.contains('.') => None,
        (None, ScalarType::Float) => Some(token.parse::<f32>().ok()?.to_bits().into()),
        (None, _) => narrow(token.parse::<f64>().ok()?.to_bits(), ty).map(u128::from),
    }
}

impl<'s> Reader<'s> {
    /// Takes a constant of this type, and gives its operand's value.
    #[inline]
    pub(super) fn constant(&mut self, ty: Ty) -> Result<Value> {
        let node = match ty.core() {
            Some(Type::I1) if self.lexer.keyword("true") => Node::constant(Type::I1, 1),
            Some(Type::I1) if self.lexer.keyword("false") => Node::constant(Type::I1, 0),
            Some(Type::Ptr) if self.lexer.peek() == b'@' => return self.global_address(),
            Some(Type::Ptr) if self.lexer.keyword("null") => Node::constant(Type::Ptr, 0),
            Some(core) if let Some(bits) = self.core_number(core) => Node::constant(core, bits),
            _ => return self.nested(|reader| reader.rare_constant(ty)),
        };
        Ok(self.floating(node))
    }

    /// Takes a valid float or a short integer, and gives its bits.
    #[inline]
    pub(super) fn core_number(&mut self, ty: Type) -> Option<i64> {
        let scalar = match ty {
            Type::F32 => ScalarType::Float,
            Type::F64 => ScalarType::Double,
            _ => return if ty.is_integer() { self.lexer.small_integer() } else { None },
        };
        let token = number_token(self.lexer.rest());
        let bits = parse_float(token, scalar)?;
        self.lexer.advance(token.len());
        Some(bits as i64)
    }

    /// Reads something that may hold others of its kind.
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == NESTING {
            return Err(past_limit(self.lexer.at(), format_args!("constants may be nested at most {NESTING} deep")));
        }
        self.nesting += 1;
        let result = read(self);
        self.nesting -= 1;
        result
    }

    /// Takes `zeroinitializer`, or a value that may be anything and so is zero.
    pub(super) fn zero(&mut self) -> bool {
        self.lexer.word_as(|word| matches!(word, b"zeroinitializer" | b"undef" | b"poison").then_some(())).is_some()
    }

    #[inline(never)]
    fn rare_constant(&mut self, ty: Ty) -> Result<Value> {
        let at = self.lexer.at();
        if self.zero() {
            return Ok(self.operand_of(ty, at, |ty| Node::constant(ty, 0))?.value);
        }
        self.value_layout(ty, at)?;
        let (word, kind) = (self.lexer.peek_word(), self.types.kind(ty).clone());
        let parts = match (self.lexer.peek(), word, kind) {
            (b'0'..=b'9' | b'-' | b'+', _, Kind::Scalar(scalar)) | (_, [b'u', b'0', ..], Kind::Scalar(scalar)) => {
                self.number(ty, scalar)?
            }
            (b'[' | b'{' | b'<', ..) => {
                let mut parts = Parts::new();
                self.members(ty, |reader, member| {
                    let member = reader.value(member.ty)?;
                    parts.extend(reader.parts_of(member)?);
                    Ok(())
                })?;
                parts
            }
            (_, b"c", _) => {
                let bytes = self.byte_string(ty)?;
                bytes.iter().map(|&byte| self.floating(Node::constant(Type::I8, byte.into()))).collect()
            }
            (_, b"splat", Kind::Vector(lane, count)) => {
                self.lexer.word();
                self.lexer.expect(b'(')?;
                let lane = self.operand_as(lane)?;
                self.lexer.expect(b')')?;
                self.parts_of(lane)?.repeat(count as usize).into()
            }
            _ => return self.worded_constant(ty, word),
        };
        Ok(self.gather(ty, &parts).value)
    }

    fn worded_constant(&mut self, ty: Ty, word: &[u8]) -> Result<Value> {
        let start = self.lexer;
        self.lexer.advance(word.len());
        let result = match word {
            b"blockaddress" if ty == Ty::PTR => return self.block_address(),
            b"dso_local_equivalent" | b"no_cfi" => return self.constant(ty),
            b"ptrauth" => return Err(unsupported(start.at(), "pointer authentication")),
            _ => self.expression(word, start.at())?,
        };
        match result {
            Some(result) if result.ty == ty => Ok(result.value),
            Some(result) => Err(self.wrong_type(start.at(), self.types.show(ty), result.ty)),
            None => Err(start.expected(format_args!("a value of type {}", self.types.show(ty)))),
        }
    }

    fn number(&mut self, ty: Ty, scalar: ScalarType) -> Result<Parts> {
        let token = number_token(self.lexer.rest());
        let words = match scalar {
            ScalarType::Integer(_) => parse_integer(token, scalar.part_count()),
            ScalarType::Pointer => None,
            _ => parse_float(token, scalar).map(|bits| vec![bits as u64, (bits >> XLEN) as u64]),
        };
        let Some(words) = words else {
            let message = format_args!("`{}` is not a value of type {}", shown(token), self.types.show(ty));
            return Err(invalid(self.lexer.at(), message));
        };
        self.lexer.advance(token.len());
        Ok(self.legalise(|legaliser| legaliser.constant_from(scalar, |index| words[index]).parts))
    }

    /// Takes `c"..."`.
    pub(super) fn byte_string(&mut self, ty: Ty) -> Result<std::borrow::Cow<'s, [u8]>> {
        let at = self.lexer.at();
        self.lexer.expect_keyword("c")?;
        let bytes = self.lexer.string()?;
        if *self.types.kind(ty) != Kind::Array(Ty::I8, bytes.len() as u64) {
            let message =
                format_args!("a string of {} bytes is not a value of type {}", bytes.len(), self.types.show(ty));
            return Err(invalid(at, message));
        }
        Ok(bytes)
    }

    /// Takes the brackets of a struct, array or vector that is laid out, and the type of each member within them.
    /// `read` takes each value. Lanes have no offset.
    pub(super) fn members(&mut self, ty: Ty, mut read: impl FnMut(&mut Self, Member) -> Result<()>) -> Result<()> {
        let (open, close, count, lane): (&[u8], &[u8], _, _) = match *self.types.kind(ty) {
            Kind::Array(_, count) => (b"[", b"]", count, None),
            Kind::Vector(lane, count) => (b"<", b">", count.into(), Some(Member { ty: lane, offset: 0, part: 0 })),
            Kind::Struct { ref fields, packed: false } => (b"{", b"}", fields.len() as u64, None),
            Kind::Struct { ref fields, packed: true } => (b"<{", b"}>", fields.len() as u64, None),
            _ => return Err(self.lexer.expected(format_args!("a value of type {}", self.types.show(ty)))),
        };
        open.iter().try_for_each(|&bracket| self.lexer.expect(bracket))?;
        let miscounted = |reader: &Self, at| invalid(at, format_args!("{} has {count} members", reader.types.show(ty)));
        for index in 0..=count {
            let at = self.lexer.at();
            if self.lexer.more(close[0], index == 0)? != (index < count) {
                return Err(miscounted(self, at));
            }
            if let Some(member) = lane.filter(|_| index < count).or(self.types.member(ty, index)) {
                let (at, found) = (self.lexer.at(), self.ty()?);
                if found != member.ty {
                    return Err(self.wrong_type(at, self.types.show(member.ty), found));
                }
                read(self, member)?;
            }
        }
        close[1..].iter().try_for_each(|&bracket| self.lexer.expect(bracket))
    }

    /// Takes `@name`.
    pub(super) fn global_name(&mut self) -> Result<std::borrow::Cow<'s, str>> {
        let at = self.lexer.at();
        if self.lexer.peek() != b'@' {
            return Err(self.lexer.expected("a name that starts with `@`"));
        }
        let name = match self.lexer.name(1)? {
            Name::Number(number) => return Ok(format!(".Lunnamed.{number}").into()),
            Name::Text(std::borrow::Cow::Borrowed(text)) => str::from_utf8(text).ok().map(Into::into),
            // A first byte of one asks that the name be left as it is, which ours always are.
            Name::Text(text) => {
                String::from_utf8(text.strip_prefix(b"\x01").unwrap_or(&text).into()).ok().map(Into::into)
            }
        };
        name.filter(|name: &std::borrow::Cow<str>| !name.is_empty() && !name.contains('\0'))
            .ok_or_else(|| unsupported(at, "a symbol's name that is empty, holds a zero byte or is not UTF-8"))
    }

    /// Takes the name of a symbol that is declared somewhere in the module.
    pub(super) fn global(&mut self) -> Result<Symbol> {
        let at = self.lexer.at();
        let name = self.global_name()?;
        let declarations = &mut self.module.declarations;
        if !self.in_bodies {
            let symbol = declarations.symbol(&name);
            self.references.push((symbol, at));
            return Ok(symbol);
        }
        let declared = declarations.find(&name).filter(|&symbol| declarations.symbols[symbol].origin.is_some());
        declared.ok_or_else(|| undeclared(at, &name))
    }

    #[inline(never)]
    fn global_address(&mut self) -> Result<Value> {
        let symbol = self.global()?;
        let attributes = self.module.declarations.symbols[symbol].attributes;
        Ok(match self.in_bodies && attributes.contains(Attributes::THREAD_LOCAL) {
            true => self.cursor().push(Node::thread_local(symbol)),
            false => self.floating(Node::symbol_address(symbol, 0)),
        })
    }

    fn block_address(&mut self) -> Result<Value> {
        self.lexer.expect(b'(')?;
        let function = self.global()?;
        self.lexer.expect(b',')?;
        let at = self.lexer.at();
        if self.lexer.peek() != b'%' {
            return Err(self.lexer.expected("the name of a block"));
        }
        let name = self.lexer.name(1)?;
        self.lexer.expect(b')')?;
        let label = self.label_symbol(function, name, at)?;
        Ok(self.floating(Node::symbol_address(label, 0)))
    }

    /// The symbol for the address of a block.
    pub(super) fn label_symbol(&mut self, function: Symbol, block: Name<'s>, at: u32) -> Result<Symbol> {
        let declarations = &mut self.module.declarations;
        let labels = self.labels.entry(function).or_default();
        if let Some(&label) = labels.get(&block) {
            return Ok(label);
        }
        // What the printer wrote may hold the labels of an earlier reading, whose names these must avoid.
        let source = self.lexer.moved_to(0).rest();
        let earlier = self.earlier_labels.get_or_insert_with(|| memchr::memmem::find_iter(source, b"@.Llabel").count());
        let name = format!(".Llabel{earlier}.{}", declarations.symbols.len());
        if declarations.find(&name).is_some() {
            return Err(unsupported(at, format_args!("`blockaddress` beside a symbol named `{name}`; rename that")));
        }
        let label = declarations.symbol(&name);
        labels.insert(block, label);
        (declarations.symbols[label].linkage, declarations.symbols[label].origin) = (Linkage::Internal, Some(at));
        if self.in_bodies {
            self.attach_label(function, label)?;
        }
        Ok(label)
    }
}

#[cold]
pub fn undeclared(at: u32, name: &str) -> crate::Error {
    invalid(at, format_args!("`@{}` is neither defined nor declared", shown(name.as_bytes())))
}
