//! Attributes of parameters and functions, and calling conventions. Most promise things that we have no use for.

use super::Reader;
use super::convention::Passing;
use super::lexer::{invalid, past_limit, unsupported};
use super::limits::ALIGNMENT;
use super::types::{Ty, address_space};
use crate::Result;
use crate::ir::{Attributes, Extension};

/// Parameter attributes that change nothing here.
#[rustfmt::skip]
fn is_parameter_hint(word: &[u8]) -> bool {
    matches!(word,
        b"captures" | b"nocapture" | b"readonly" | b"writeonly" | b"readnone" | b"range"
        | b"dereferenceable_or_null" | b"returned" | b"immarg" | b"nofree" | b"sret"
        | b"initializes" | b"writable" | b"dead_on_unwind" | b"dead_on_return" | b"nofpclass" | b"inreg" | b"noext"
        | b"allocalign" | b"allocptr" | b"byref" | b"alignstack")
}

/// Function attributes that change nothing here.
#[rustfmt::skip]
fn is_function_hint(word: &[u8]) -> bool {
    matches!(word,
        b"nounwind" | b"uwtable" | b"willreturn" | b"mustprogress" | b"nofree" | b"nosync" | b"norecurse"
        | b"nocallback" | b"speculatable" | b"inlinehint" | b"optsize" | b"minsize" | b"optnone" | b"optdebug" | b"hot"
        | b"builtin" | b"convergent" | b"noduplicate" | b"nomerge" | b"noredzone" | b"nonlazybind"
        | b"noimplicitfloat" | b"argmemonly" | b"inaccessiblememonly" | b"inaccessiblemem_or_argmemonly"
        | b"writeonly" | b"allocsize" | b"allockind" | b"alignstack" | b"vscale_range" | b"strictfp" | b"nossp"
        | b"null_pointer_is_valid" | b"noprofile" | b"nocf_check" | b"nocreateundeforpoison" | b"jumptable"
        | b"unnamed_addr")
}

impl Reader<'_> {
    /// Takes the operand of `align`.
    #[inline]
    pub(super) fn alignment(&mut self) -> Result<u32> {
        let at = self.lexer.at();
        match self.lexer.unsigned()? {
            align if !align.is_power_of_two() => Err(invalid(at, "an alignment must be a power of two")),
            align @ ..=ALIGNMENT => Ok(align as u32),
            _ => Err(past_limit(at, format_args!("alignments are limited to {ALIGNMENT}"))),
        }
    }

    /// Takes the attributes of a parameter or a result.
    #[inline]
    pub(super) fn passing(&mut self) -> Result<Passing> {
        let mut passing = Passing::default();
        loop {
            match self.lexer.peek() {
                b'n' if self.lexer.keyword("noundef") => {}
                b'n' if self.lexer.keyword("nonnull") => {}
                b'i' | b'p' | b'v' if !matches!(self.lexer.peek_at(1), b'm' | b'n' | b'r') => return Ok(passing),
                b's' if self.lexer.keyword("signext") => passing.extension = Extension::Sign,
                b'a'..=b'z' | b'"' if self.rare_passing(&mut passing)? => {}
                _ => return Ok(passing),
            }
        }
    }

    fn rare_passing(&mut self, passing: &mut Passing) -> Result<bool> {
        let start = self.lexer;
        match self.lexer.word() {
            b"" => self.string_attribute()?,
            b"zeroext" => passing.extension = Extension::Zero,
            b"noalias" => passing.exclusive = true,
            b"align" => {
                let bracketed = self.lexer.eat(b'(');
                passing.align = self.alignment()?;
                if bracketed {
                    self.lexer.expect(b')')?;
                }
            }
            b"dereferenceable" => {
                self.lexer.expect(b'(')?;
                passing.readable = self.lexer.unsigned()?.try_into().unwrap_or(u32::MAX);
                self.lexer.expect(b')')?;
            }
            word @ (b"byval" | b"elementtype") => {
                self.lexer.expect(b'(')?;
                (passing.copied, passing.pointee) = (word == b"byval", self.ty()?);
                self.lexer.expect(b')')?;
            }
            word if is_parameter_hint(word) => self.skip_operands()?,
            word @ (b"nest" | b"inalloca" | b"preallocated" | b"swiftself" | b"swifterror" | b"swiftasync") => {
                return Err(unsupported(start.at(), format_args!("the attribute `{}`", word.escape_ascii())));
            }
            _ => self.lexer = start,
        }
        Ok(self.lexer.at() != start.at())
    }

    /// Takes the bracketed operands of an attribute, if it has any.
    pub(super) fn skip_operands(&mut self) -> Result<()> {
        if self.lexer.peek() == b'(' { self.lexer.skip_group() } else { Ok(()) }
    }

    /// Takes `"key"` or `"key"="value"`.
    fn string_attribute(&mut self) -> Result<()> {
        self.lexer.string()?;
        if self.lexer.eat(b'=') {
            self.lexer.string()?;
        }
        Ok(())
    }

    /// Takes a calling convention, if there is one. Those that only promise speed are treated as C's.
    pub(super) fn convention(&mut self) -> Result<()> {
        let (at, word) = (self.lexer.at(), self.lexer.peek_word());
        match word {
            b"fastcc" | b"ccc" | b"coldcc" => self.lexer.advance(word.len()),
            [.., b'c', b'c'] | [b'c', b'c', ..] => {
                let message = format_args!("the calling convention `{}`; use C's", word.escape_ascii());
                return Err(unsupported(at, message));
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes one attribute of a function, if one is next. Within a group, any word is one.
    fn function_attribute(&mut self, in_group: bool) -> Result<Option<Attributes>> {
        let start = self.lexer;
        let attribute = match self.lexer.word() {
            b"" if start.peek() == b'"' => return self.string_attribute().map(|()| Some(Attributes::empty())),
            b"noreturn" => Attributes::NO_RETURN,
            b"cold" => Attributes::COLD,
            b"returns_twice" => Attributes::RETURNS_TWICE,
            b"nobuiltin" => Attributes::NO_BUILTIN,
            b"noinline" => Attributes::NO_INLINE,
            b"alwaysinline" => Attributes::ALWAYS_INLINE,
            // No front end writes this; LLVM's optimiser infers it.
            b"local_unnamed_addr" => Attributes::OPTIMISED,
            b"readnone" | b"readonly" => Attributes::READ_ONLY,
            b"ssp" | b"sspstrong" | b"sspreq" => Attributes::STACK_PROTECT,
            b"memory" => {
                self.skip_operands()?;
                let writes = memchr::memmem::find(self.lexer.since(&start), b"write").is_some();
                if writes { Attributes::empty() } else { Attributes::READ_ONLY }
            }
            b"addrspace" => address_space(&mut self.lexer).map(|()| Attributes::empty())?,
            b"naked" => return Err(unsupported(start.at(), "naked functions; assemble them into a library")),
            word if is_function_hint(word) || in_group && !word.is_empty() => {
                if self.lexer.eat(b'=') {
                    _ = self.lexer.word()
                } else {
                    self.skip_operands()?
                }
                Attributes::empty()
            }
            _ => {
                self.lexer = start;
                return Ok(None);
            }
        };
        Ok(Some(attribute))
    }

    /// Takes the attributes of a function or a call. `group` gives the meaning of each `#number`.
    #[inline]
    pub(super) fn function_attributes(
        &mut self,
        mut group: impl FnMut(&Self, u64) -> Attributes,
    ) -> Result<Attributes> {
        let mut attributes = Attributes::empty();
        loop {
            attributes |= match self.lexer.peek() {
                b'#' if let Some(number) = self.lexer.digits(1) => group(self, number),
                b'a'..=b'z' | b'"' if let Some(attribute) = self.function_attribute(false)? => attribute,
                _ => return Ok(attributes),
            };
        }
    }

    /// Reads what follows `attributes`.
    pub(super) fn attribute_group(&mut self) -> Result<()> {
        let number = if self.lexer.peek() == b'#' { self.lexer.digits(1) } else { None };
        let number = number.ok_or_else(|| self.lexer.expected("`#` and a number"))?;
        self.lexer.expect(b'=')?;
        self.lexer.expect(b'{')?;
        while let Some(attribute) = self.function_attribute(true)? {
            *self.groups.entry(number).or_default() |= attribute;
        }
        self.lexer.expect(b'}')
    }
}

impl Default for Passing {
    fn default() -> Self {
        Self { extension: Extension::None, copied: false, exclusive: false, pointee: Ty::NONE, align: 1, readable: 0 }
    }
}
