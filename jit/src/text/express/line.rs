//! A scanner for one line that is spaced exactly as LLVM prints it.
//!
//! It looks through a window of fixed size, so it checks no bounds and its position stays in a register. It knows
//! nothing of where tokens end: the text that a rule demands next is what ends them.

use crate::ir::{Condition, Type};
use crate::text::arithmetic::CONDITIONS;
use crate::text::lexer::is_word_byte;

const REACH: usize = 512;
/// More than any one step looks ahead.
const MARGIN: usize = 64;

pub struct Line<'s> {
    window: &'s [u8; REACH + MARGIN],
    /// How much has been taken. Rules that repeat ask for [`Self::room`], so this stays below `REACH`.
    pub length: usize,
}

impl<'s> Line<'s> {
    #[inline(always)]
    pub fn new(text: &'s [u8]) -> Option<Self> {
        Some(Self { window: text.first_chunk()?, length: 0 })
    }

    #[inline(always)]
    pub fn ahead(&self) -> &'s [u8] {
        debug_assert!(self.length < REACH);
        &self.window[self.length % REACH..][..MARGIN]
    }

    #[inline(always)]
    pub fn taken(&self) -> &'s [u8] {
        &self.window[..self.length]
    }

    /// Gives up unless one more item of a list, and the end of the line, must fit.
    #[inline(always)]
    pub fn room(&self) -> Option<()> {
        (self.length < REACH - 3 * MARGIN).then_some(())
    }

    #[inline(always)]
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.ahead().starts_with(text.as_bytes());
        if found {
            self.length += text.len();
        }
        found
    }

    #[inline(always)]
    pub fn need(&mut self, text: &str) -> Option<()> {
        self.eat(text).then_some(())
    }

    /// Takes at most `MOST` digits.
    #[inline(always)]
    pub fn digits<const MOST: usize>(&mut self) -> Option<u64> {
        let ahead = self.ahead();
        let mut number = u64::from(ahead[0]).checked_sub(b'0'.into()).filter(|&digit| digit < 10)?;
        let mut length = 1;
        while length <= MOST {
            let digit = u64::from(ahead[length]).wrapping_sub(b'0'.into());
            if digit > 9 {
                self.length += length;
                return Some(number);
            }
            (number, length) = (number * 10 + digit, length + 1);
        }
        None
    }

    #[inline(always)]
    pub fn number_after(&mut self, text: &str) -> Option<u32> {
        self.need(text)?;
        Some(self.digits::<6>()? as u32)
    }

    #[inline(always)]
    pub fn integer(&mut self) -> Option<i64> {
        let sign = if self.eat("-") { -1 } else { 1 };
        Some((self.digits::<19>()? as i64).wrapping_mul(sign))
    }

    /// Takes a name that does not start with a digit.
    #[inline(always)]
    pub fn name(&mut self) -> Option<&'s [u8]> {
        let ahead = self.ahead();
        let name = &ahead[..ahead.iter().position(|&byte| !is_word_byte(byte))?];
        self.length += name.len();
        (!name.first()?.is_ascii_digit()).then_some(name)
    }

    #[inline(always)]
    pub fn core_type(&mut self) -> Option<Type> {
        Some(match () {
            () if self.eat("ptr") => Type::Ptr,
            () if self.eat("i32") => Type::I32,
            () if self.eat("i64") => Type::I64,
            () if self.eat("i8") => Type::I8,
            () if self.eat("i16") => Type::I16,
            () if self.eat("i1") => Type::I1,
            () if self.eat("double") => Type::F64,
            () if self.eat("float") => Type::F32,
            () => return None,
        })
    }

    /// Takes the start of a call of `llvm.fmuladd`.
    #[inline(always)]
    pub fn multiply_add(&mut self) -> Option<Type> {
        if self.eat("double @llvm.fmuladd.f64(") {
            Some(Type::F64)
        } else {
            self.need("float @llvm.fmuladd.f32(").map(|()| Type::F32)
        }
    }

    #[inline(always)]
    pub fn alignment(&mut self) -> Option<u32> {
        self.number_after(", align ").filter(|align| align.is_power_of_two())
    }

    /// Takes an attachment that means nothing to us, if it is next.
    #[inline(always)]
    fn unheeded(&mut self, attachment: &str) -> Option<()> {
        if self.eat(attachment) {
            self.digits::<8>()?;
        }
        Some(())
    }

    /// Takes all up to the next instruction, which shows that this one does not go on.
    #[inline(always)]
    pub fn end(&mut self) -> Option<()> {
        if self.ahead()[0] == b',' {
            self.unheeded(", !dbg !")?;
            self.unheeded(", !tbaa !")?;
        }
        self.need("\n  ")?;
        self.eat("  ");
        matches!(self.ahead()[0], b'#' | b'%' | b'b'..=b'z').then_some(())
    }

    /// Takes all up to the label of the next block, with a loop's properties unless they are `heeded`.
    #[inline(always)]
    pub fn end_block(&mut self, heeded: bool) -> Option<()> {
        if !self.eat("\n") {
            self.unheeded(", !dbg !")?;
            if !heeded {
                self.unheeded(", !llvm.loop !")?;
            }
            self.need("\n")?;
        }
        self.need("\n")?;
        self.ahead()[0].is_ascii_digit().then_some(())
    }

    /// Takes `text` and a local, and gives the local's place and number.
    #[inline(always)]
    pub fn target(&mut self, text: &str) -> Option<(usize, u32)> {
        self.need(text)?;
        Some((self.length, self.number_after("%")?))
    }

    #[inline(always)]
    pub fn condition(&mut self) -> Option<Condition> {
        if self.eat("eq ") {
            return Some(Condition::Eq);
        }
        if self.eat("ne ") {
            return Some(Condition::Ne);
        }
        let name = self.ahead().first_chunk::<3>()?;
        let index = CONDITIONS.iter().position(|known| known.as_bytes() == name)?;
        self.length += name.len();
        self.need(" ").map(|()| Condition::ALL[index])
    }

    /// Takes a line that holds a label and the comment that lists its predecessors.
    #[inline(always)]
    pub fn label(&mut self) -> Option<u32> {
        const ONES: u64 = u64::MAX / 255;
        let number = self.number_after("")?;
        // The first spaces reach this column after a number of any length.
        self.need(":        ")?;
        self.length = 10;
        self.need(concat!("                    ", "                    ", ";"))?;

        loop {
            // Finds the first control character among eight bytes.
            let eight = u64::from_le_bytes(*self.ahead().first_chunk()?);
            let controls = eight.wrapping_sub(ONES * u64::from(b' ')) & !eight & ONES << 7;
            self.length += controls.trailing_zeros() as usize / 8;
            if controls != 0 {
                return self.end().map(|()| number);
            }
            self.room()?;
        }
    }
}
