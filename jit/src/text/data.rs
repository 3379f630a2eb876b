//! The initial bytes of a global.
//!
//! Aggregates are walked here. Each scalar or vector within them is read as an operand and stored, as if in a
//! function; those few nodes are then evaluated, with addresses kept as symbols for the linker.

use super::Reader;
use super::lexer::{invalid, past_limit, unsupported};
use super::limits::INITIALISED_BYTES;
use super::operand::Operand;
use super::types::Ty;
use crate::Result;
use crate::ir::{Access, Data, Node, Op, Pointer, Symbol, Type, Value, eval};

/// A number, plus the address of one symbol and minus that of another.
#[derive(Clone, Copy, Default)]
pub struct Linked {
    pub number: i64,
    pub plus: Option<Symbol>,
    pub minus: Option<Symbol>,
}

impl Linked {
    fn is_number(self) -> bool {
        self.plus.is_none() && self.minus.is_none()
    }

    fn negated(self) -> Self {
        Self { number: self.number.wrapping_neg(), plus: self.minus, minus: self.plus }
    }

    fn add(mut self, mut other: Self) -> Option<Self> {
        if self.plus == other.minus {
            (self.plus, other.minus) = (None, None);
        }
        if self.minus == other.plus {
            (self.minus, other.plus) = (None, None);
        }
        let fits = self.plus.and(other.plus).or(self.minus.and(other.minus)).is_none();
        let number = self.number.wrapping_add(other.number);
        fits.then_some(Self { number, plus: self.plus.or(other.plus), minus: self.minus.or(other.minus) })
    }
}

impl Reader<'_> {
    pub(super) fn initialiser(&mut self, ty: Ty) -> Result<Data> {
        let layout = self.types.layout(ty, self.lexer.at())?;
        let mut data = Data { size: layout.size, align: layout.align, ..Data::default() };
        self.initialise(&mut data, ty, 0)?;
        data.bytes.truncate(data.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        self.data_allowance -= data.bytes.len() as u64;
        Ok(data)
    }

    fn initialise(&mut self, data: &mut Data, ty: Ty, offset: u64) -> Result<()> {
        let at = self.lexer.at();
        if let Some(core) = ty.core().filter(|&core| core != Type::I1)
            && let Some(number) = self.core_number(core)
        {
            return self.write_bytes(data, offset, &number.to_le_bytes()[..core.bytes() as usize], at);
        }
        if self.zero() {
            return Ok(());
        }
        if self.types.lanes(ty).is_none() {
            if self.lexer.peek() == b'c' {
                let bytes = self.byte_string(ty)?;
                return self.write_bytes(data, offset, &bytes, at);
            }
            return self.members(ty, |reader, member| reader.initialise(data, member.ty, offset + member.offset));
        }
        let operand = self.lone_constant(ty)?;
        let null = self.function.add_constant(Type::Ptr, 0);
        self.store_value(null, operand, Access::aligned(Type::I8, 0), at)?;
        let values = self.evaluate(at)?;
        for node in self.function.nodes.iter().filter(|node| node.op == Op::Store) {
            let (offset, bytes) = (offset + node.access().offset as u64, self.function.ty(node.args[1]).bytes() as u8);
            match (values[node.args[1].index()], bytes) {
                (value, _) if value.is_number() => {
                    self.write_bytes(data, offset, &value.number.to_le_bytes()[..bytes.into()], at)?;
                }
                (Linked { number: addend, plus: Some(target), minus: relative_to }, 4 | 8)
                    if bytes == 8 || relative_to.is_some() =>
                {
                    data.pointers.push(Pointer { offset, target, addend, relative_to, bytes });
                }
                _ => return Err(unlinkable(at)),
            }
        }
        Ok(())
    }

    fn write_bytes(&self, data: &mut Data, offset: u64, bytes: &[u8], at: u32) -> Result<()> {
        if bytes.iter().all(|&byte| byte == 0) {
            return Ok(());
        }
        if offset + bytes.len() as u64 > self.data_allowance {
            let message = format_args!("a module's initialised data is limited to {} GiB", INITIALISED_BYTES >> 30);
            return Err(past_limit(at, message));
        }
        data.bytes.resize(offset as usize, 0);
        data.bytes.extend(bytes);
        Ok(())
    }

    /// Takes a constant outside any function.
    fn lone_constant(&mut self, ty: Ty) -> Result<Operand> {
        self.spend(self.function.nodes.len() / 2)?;
        self.begin_function(0);
        self.block = self.function.add_block();
        let operand = Operand { ty, value: self.constant(ty)? };
        self.check_locals()?;
        Ok(operand)
    }

    /// Takes a constant address outside any function.
    pub(super) fn constant_address(&mut self) -> Result<(Symbol, i64)> {
        let at = self.lexer.at();
        let address = self.lone_constant(Ty::PTR)?.value;
        match self.evaluate(at)?[address.index()] {
            Linked { number, plus: Some(symbol), minus: None } => Ok((symbol, number)),
            _ => Err(invalid(at, "expected the address of a global")),
        }
    }

    /// The value of each node, which follows its operands.
    fn evaluate(&self, at: u32) -> Result<smallvec::SmallVec<[Linked; 8]>> {
        let mut values = smallvec::SmallVec::new();
        for node in &self.function.nodes {
            let operand = |value: &Value| values.get(value.index()).copied().unwrap_or_default();
            values.push(self.evaluate_node(node, node.args.each_ref().map(operand)).ok_or_else(|| unlinkable(at))?);
        }
        Ok(values)
    }

    fn evaluate_node(&self, node: &Node, operands: [Linked; 3]) -> Option<Linked> {
        let [x, y, _] = operands;
        let number = |number| Linked { number, ..Linked::default() };
        match node.op {
            Op::Const => Some(number(node.immediate())),
            Op::Symbol => Some(Linked { plus: Some(node.symbol()), ..number(node.immediate()) }),
            Op::Store => Some(x),
            op if !op.is_pure() => None,
            op if operands[..op.arity()].iter().all(|operand| operand.is_number()) => {
                eval::evaluate(node, self.function.ty(node.args[0]), operands.map(|operand| operand.number)).map(number)
            }
            Op::Bitcast | Op::Trunc => Some(x),
            Op::Add | Op::Offset => x.add(y),
            Op::Sub => x.add(y.negated()),
            _ => None,
        }
        .map(|value| if value.is_number() && node.op != Op::Store { number(node.ty.wrap(value.number)) } else { value })
    }
}

fn unlinkable(at: u32) -> crate::Error {
    unsupported(
        at,
        "an initialiser that is not a number, an address plus a number, or the distance between two addresses",
    )
}
