//! Everything outside function bodies: the target, globals, aliases and prototypes.

use super::Reader;
use super::constant::undeclared;
use super::convention::Parameter;
use super::lexer::{Name, invalid, shown, unsupported};
use super::types::address_space;
use crate::ir::{Attributes, Definition, FunctionId, Linkage, Symbol};
use crate::{Error, Result};

const CLANG: &str = "clang --target=riscv64-linux-gnu -S -emit-llvm";

/// A function whose body has yet to be read.
pub struct Body<'s> {
    pub symbol: Symbol,
    pub result: Parameter,
    /// Each with its name and place.
    pub params: Vec<(Parameter, Option<Name<'s>>, u32)>,
    /// From its opening brace to the next token after it.
    pub text: std::ops::Range<u32>,
}

/// The words that open a global or a function.
#[derive(Default)]
struct Qualifiers {
    linkage: Linkage,
    attributes: Attributes,
    /// Whether the definition is elsewhere.
    external: bool,
    /// Whether a copy of that definition follows all the same.
    copied: bool,
    /// Whether the initial value may have been changed before the program starts.
    preset: bool,
}

#[derive(Default)]
struct Outline<'s> {
    bodies: Vec<Body<'s>>,
    /// The attribute groups that functions name.
    groups: Vec<(Symbol, u64)>,
    /// The functions that write their results to memory, whatever their attributes say.
    writers: Vec<Symbol>,
}

impl<'s> Reader<'s> {
    /// Reads all but the bodies of functions, and gives those.
    pub(super) fn outline(&mut self) -> Result<Vec<Body<'s>>> {
        let mut outline = Outline::default();
        while !self.lexer.at_end() {
            match self.lexer.peek() {
                b'!' => self.metadata_definition()?,
                b'@' => self.global_definition()?,
                b'%' => self.types.define(&mut self.lexer)?,
                _ => self.directive(&mut outline)?,
            }
        }
        self.types.check_defined()?;
        let symbols = &mut self.module.declarations.symbols;
        for (symbol, group) in outline.groups {
            symbols[symbol].attributes |= self.groups.get(&group).copied().unwrap_or_default();
        }
        outline.writers.into_iter().for_each(|symbol| symbols[symbol].attributes -= Attributes::READ_ONLY);
        if let Some(&(symbol, at)) = self.references.iter().find(|&&(symbol, _)| symbols[symbol].origin.is_none()) {
            return Err(undeclared(at, &symbols[symbol].name));
        }
        let labels = self.labels.iter().flat_map(|(&owner, labels)| labels.values().map(move |&label| (label, owner)));
        let mut labels: Vec<_> = labels.collect();
        labels.sort_unstable();
        labels.into_iter().try_for_each(|(label, owner)| self.attach_label(owner, label))?;
        self.resolve_aliases()?;
        self.check_pointers()?;
        Ok(outline.bodies)
    }

    fn directive(&mut self, outline: &mut Outline<'s>) -> Result<()> {
        let start = self.lexer;
        match self.lexer.word() {
            b"define" => return self.prototype(true, outline),
            b"declare" => return self.prototype(false, outline),
            b"attributes" => return self.attribute_group(),
            b"target" => return self.target(),
            b"source_filename" => {
                self.lexer.expect(b'=')?;
                self.lexer.string()?;
            }
            b"module" if self.lexer.keyword("asm") => {
                if !self.lexer.string()?.trim_ascii().is_empty() {
                    return Err(unsupported(start.at(), "module-level assembly; assemble it into a library"));
                }
            }
            [b'$', ..] => {
                self.lexer = start;
                self.lexer.name(1)?;
                self.lexer.expect(b'=')?;
                self.lexer.expect_keyword("comdat")?;
                self.lexer.word();
            }
            // The summary for link-time optimisation.
            b"" if start.peek() == b'^' && self.lexer.digits(1).is_some() && self.lexer.eat(b'=') => {
                self.lexer.word();
                self.lexer.expect(b':')?;
                if self.lexer.peek() == b'(' { self.lexer.skip_group()? } else { _ = self.lexer.unsigned()? }
            }
            _ => {
                self.lexer = start;
                return Err(self.stranger());
            }
        }
        Ok(())
    }

    /// The error for something that cannot start a definition, which is often another kind of file altogether.
    fn stranger(&self) -> Error {
        let at = self.lexer.at();
        let c_words = ["int", "void", "char", "long", "unsigned", "double", "float", "const", "static", "extern"];
        let mut c_words = c_words.into_iter().chain(["struct", "typedef", "enum", "union", "main"]);
        match self.lexer.rest() {
            [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
                unsupported(at, "LLVM bitcode; turn it into text with llvm-dis, or give clang -S")
            }
            [0x7f, b'E', b'L', b'F', ..] => {
                invalid(at, format_args!("this is machine code; make LLVM IR with `{CLANG}`"))
            }
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => unsupported(at, "text in UTF-16; save it as UTF-8"),
            [b'/', b'*', ..] => invalid(at, "this comment is never closed"),
            rest if matches!(rest, [b'#', ..] | [b'/', b'/', ..])
                || c_words.any(|word| word.as_bytes() == self.lexer.peek_word()) =>
            {
                invalid(at, format_args!("this looks like C source, not LLVM IR; translate it with `{CLANG}`"))
            }
            _ => self.lexer.expected("a definition or a declaration"),
        }
    }

    fn target(&mut self) -> Result<()> {
        let is_triple = self.lexer.keyword("triple");
        if !is_triple {
            self.lexer.expect_keyword("datalayout")?;
        }
        self.lexer.expect(b'=')?;
        let (at, text) = (self.lexer.at(), self.lexer.string()?);
        let mut fields = text.split(|&byte| byte == b'-');
        let (what, suits) = match is_triple {
            true => ("target", matches!(fields.next(), Some(b"riscv64" | b"riscv64gc" | b""))),
            false => ("data layout", fields.all(suits_layout)),
        };
        if suits {
            return Ok(());
        }
        let text = shown(&text);
        Err(unsupported(at, format_args!("the {what} `{text}`; only 64-bit RISC-V is: make the IR with `{CLANG}`")))
    }

    fn qualifiers(&mut self) -> Result<Qualifiers> {
        let mut found = Qualifiers::default();
        loop {
            let start = self.lexer;
            match self.lexer.word() {
                b"private" | b"internal" => found.linkage = Linkage::Internal,
                b"weak" | b"weak_odr" | b"linkonce" | b"linkonce_odr" => found.linkage = Linkage::Weak,
                b"common" => (found.linkage, found.attributes) = (Linkage::Weak, found.attributes | Attributes::COMMON),
                b"extern_weak" => (found.linkage, found.external) = (Linkage::Weak, true),
                b"external" => found.external = true,
                b"available_externally" => found.copied = true,
                b"externally_initialized" => found.preset = true,
                b"hidden" => found.attributes |= Attributes::HIDDEN,
                b"thread_local" => {
                    found.attributes |= Attributes::THREAD_LOCAL;
                    self.skip_operands()?;
                }
                b"addrspace" => address_space(&mut self.lexer)?,
                b"dso_local"
                | b"dso_preemptable"
                | b"default"
                | b"protected"
                | b"appending"
                | b"unnamed_addr"
                | b"local_unnamed_addr" => {}
                _ => {
                    self.lexer = start;
                    return Ok(found);
                }
            }
        }
    }

    fn declare(&mut self, name: &str, qualifiers: &Qualifiers, definition: Definition, at: u32) -> Result<Symbol> {
        let symbol = self.module.declarations.symbol(name);
        let data = &mut self.module.declarations.symbols[symbol];
        if data.origin.replace(at).is_some() {
            return Err(invalid(at, format_args!("`@{}` is declared twice", shown(name.as_bytes()))));
        }
        if definition == Definition::External && qualifiers.linkage == Linkage::Internal {
            return Err(invalid(at, format_args!("`@{}` is internal, but has no definition", shown(name.as_bytes()))));
        }
        (data.linkage, data.attributes, data.definition) = (qualifiers.linkage, qualifiers.attributes, definition);
        Ok(symbol)
    }

    fn global_definition(&mut self) -> Result<()> {
        let (at, name) = (self.lexer.at(), self.global_name()?);
        self.lexer.expect(b'=')?;
        let mut qualifiers = self.qualifiers()?;
        let start = self.lexer;
        match self.lexer.word() {
            b"global" => {}
            b"constant" => qualifiers.attributes.set(Attributes::READ_ONLY, !qualifiers.preset),
            b"alias" => {
                self.ty()?;
                self.lexer.expect(b',')?;
                // A constant expression comes without its type.
                if !matches!(self.lexer.peek_word(), b"getelementptr" | b"bitcast" | b"inttoptr" | b"addrspacecast") {
                    self.ty()?;
                }
                let (target, offset) = self.constant_address()?;
                self.declare(&name, &qualifiers, Definition::Alias(target, offset), at)?;
                return self.placement().map(drop);
            }
            b"ifunc" => return Err(unsupported(start.at(), "`ifunc`; call through a function pointer")),
            _ => return Err(start.expected("`global`, `constant` or `alias`")),
        }
        let ty = self.ty()?;
        let mut data = if qualifiers.external { None } else { Some(self.initialiser(ty)?) };
        let (align, for_annotations) = self.placement()?;
        if let (Some(data), Some(align)) = (&mut data, align) {
            data.align = align;
        }
        if qualifiers.attributes.contains(Attributes::COMMON) {
            let zeros = data.as_mut().filter(|data| data.bytes.is_empty() && data.pointers.is_empty());
            let zeros = zeros.ok_or_else(|| invalid(at, "a common variable must start as zeros"))?;
            // It may stand in for a smaller one of any type.
            zeros.align = zeros.align.max(zeros.size.min(16).next_power_of_two() as u32);
            qualifiers.attributes.set(Attributes::COMMON, !qualifiers.attributes.contains(Attributes::THREAD_LOCAL));
        }
        match (&*name, data) {
            ("llvm.global_ctors", Some(data)) => self.module.constructors = hooks(&data),
            ("llvm.global_dtors", Some(data)) => self.module.destructors = hooks(&data),
            (name, _) if name.starts_with("llvm.") => {}
            (name, None) if name.starts_with("__start_") || name.starts_with("__stop_") => {
                return Err(unsupported(at, "the bounds of a section, since sections are not kept; use an array"));
            }
            (name, data) => {
                let data = data.filter(|_| !qualifiers.copied).map(Box::new);
                let symbol =
                    self.declare(name, &qualifiers, data.map_or(Definition::External, Definition::Data), at)?;
                self.annotation_types.extend(for_annotations.then_some((symbol, ty)));
            }
        }
        Ok(())
    }

    /// Takes what follows a global's value. Gives its alignment, and whether it is in the section of annotations.
    fn placement(&mut self) -> Result<(Option<u32>, bool)> {
        let (mut align, mut for_annotations) = (None, false);
        while self.lexer.eat(b',') {
            let start = self.lexer;
            match self.lexer.word() {
                b"align" => align = Some(self.alignment()?),
                b"section" => {
                    let section = self.lexer.string()?;
                    for_annotations = *section == *b"llvm.metadata";
                    let run_by_loader = [".init_array", ".fini_array", ".preinit_array", ".ctors", ".dtors"];
                    if run_by_loader.iter().any(|name| section.starts_with(name.as_bytes())) {
                        let message = "data in a section of constructors; use the `constructor` attribute";
                        return Err(unsupported(start.at(), message));
                    }
                }
                b"partition" | b"code_model" => drop(self.lexer.string()?),
                b"comdat" => self.skip_operands()?,
                b"no_sanitize_address" | b"no_sanitize_hwaddress" | b"sanitize_address_dyninit" => {}
                b"" if start.peek() == b'!' => _ = self.attachment()?,
                _ => return Err(start.expected("`align`, `section` or metadata")),
            }
        }
        while self.lexer.peek() == b'#' && self.lexer.digits(1).is_some() {}
        Ok((align, for_annotations))
    }

    /// Reads what follows `define` or `declare`.
    fn prototype(&mut self, defines: bool, outline: &mut Outline<'s>) -> Result<()> {
        while !defines && self.lexer.peek() == b'!' {
            self.attachment()?;
        }
        let mut qualifiers = self.qualifiers()?;
        self.convention()?;
        let result = Parameter { passing: self.passing()?, ty: self.ty()? };
        let (at, name) = (self.lexer.at(), self.global_name()?);
        self.lexer.expect(b'(')?;
        let (mut params, mut variadic) = (vec![], false);
        while !variadic && self.lexer.more(b')', params.is_empty())? {
            variadic = self.lexer.keyword("...");
            if variadic {
                self.lexer.expect(b')')?;
            } else {
                let param = Parameter { ty: self.ty()?, passing: self.passing()? };
                let at = self.lexer.at();
                params.push((param, (self.lexer.peek() == b'%').then(|| self.lexer.name(1)).transpose()?, at));
            }
        }
        let mut groups = smallvec::SmallVec::<[u64; 2]>::new();
        let (attributes, align) = self.prototype_tail(defines, &mut groups)?;
        qualifiers.attributes |= attributes;
        let start = self.lexer.at();
        if defines {
            if self.lexer.peek() != b'{' {
                return Err(self.lexer.expected("`{`"));
            }
            self.lexer.skip_body()?;
        }
        if name.starts_with("llvm.") {
            return if defines { Err(invalid(at, "an intrinsic cannot be defined")) } else { Ok(()) };
        }
        let id = (defines && !qualifiers.copied).then(|| FunctionId::new(outline.bodies.len()));
        let symbol = self.declare(&name, &qualifiers, id.map_or(Definition::External, Definition::Function), at)?;
        outline.groups.extend(groups.into_iter().map(|group| (symbol, group)));
        outline.writers.extend(self.returns_in_memory(result.ty, at)?.then_some(symbol));
        self.describe(result, params.iter().map(|&(param, ..)| param), variadic.then_some(params.len()), at)?;
        let declarations = &mut self.module.declarations;
        declarations.symbols[symbol].signature = Some(declarations.signature(&self.signature));
        declarations.symbols[symbol].code_align = align;
        outline.bodies.extend(id.map(|_| Body { symbol, result, params, text: start..self.lexer.at() }));
        Ok(())
    }

    /// Takes what follows a function's parameters, up to its body. Gives its attributes and its alignment.
    fn prototype_tail(&mut self, defines: bool, groups: &mut impl Extend<u64>) -> Result<(Attributes, u32)> {
        let (mut attributes, mut align) = (Attributes::empty(), 0);
        loop {
            attributes |= self.function_attributes(|_, group| {
                groups.extend([group]);
                Attributes::empty()
            })?;
            let start = self.lexer;
            match self.lexer.word() {
                b"align" => align = self.alignment()?,
                b"section" | b"partition" => drop(self.lexer.string()?),
                b"comdat" => self.skip_operands()?,
                // It matters only to `invoke`, which is refused.
                b"personality" => _ = self.ty().and_then(|_| self.constant_address())?,
                word @ (b"gc" | b"prefix" | b"prologue") => {
                    return Err(unsupported(start.at(), format_args!("`{}` on a function", word.escape_ascii())));
                }
                b"" if defines && start.peek() == b'!' => _ = self.attachment()?,
                _ => {
                    self.lexer = start;
                    return Ok((attributes, align));
                }
            }
        }
    }

    /// Makes a label belong to a function.
    pub(super) fn attach_label(&mut self, function: Symbol, label: Symbol) -> Result<()> {
        let symbols = &mut self.module.declarations.symbols;
        let Definition::Function(id) = symbols[function].definition else {
            return Err(invalid(symbols[label].origin.unwrap_or(0), "this block's function has no body here"));
        };
        symbols[label].definition = Definition::Label(id);
        Ok(())
    }

    /// Points every alias straight at a function or datum.
    fn resolve_aliases(&mut self) -> Result<()> {
        let symbols = &mut self.module.declarations.symbols;
        for alias in symbols.indices() {
            let (mut chain, mut target) = (vec![], alias);
            while let Definition::Alias(next, offset) = symbols[target].definition
                && chain.len() <= symbols.len()
            {
                chain.push((std::mem::replace(&mut target, next), offset));
            }
            if !chain.is_empty() && !matches!(symbols[target].definition, Definition::Function(_) | Definition::Data(_))
            {
                let message = "an alias must lead to a function or variable that the module defines";
                return Err(invalid(symbols[alias].origin.unwrap_or(0), message));
            }
            let mut total = 0i64;
            for (link, offset) in chain.into_iter().rev() {
                total = total.wrapping_add(offset);
                let thread_local = symbols[target].attributes.contains(Attributes::THREAD_LOCAL);
                symbols[link].attributes.set(Attributes::THREAD_LOCAL, thread_local);
                symbols[link].signature = symbols[target].signature;
                symbols[link].definition = Definition::Alias(target, total);
            }
        }
        Ok(())
    }

    /// Checks that every address in an initialiser is one that linking can fill in.
    fn check_pointers(&self) -> Result<()> {
        let symbols = &self.module.declarations.symbols;
        for symbol in symbols {
            let Definition::Data(data) = &symbol.definition else { continue };
            let at = symbol.origin.unwrap_or(0);
            for pointer in &data.pointers {
                let mut named = [pointer.target].into_iter().chain(pointer.relative_to);
                if named.any(|symbol| symbols[symbol].attributes.contains(Attributes::THREAD_LOCAL)) {
                    return Err(invalid(at, "the address of a thread-local variable is not a constant"));
                }
                if pointer.relative_to.is_some_and(|base| symbols[base].definition == Definition::External) {
                    return Err(unsupported(at, "an initialiser that subtracts the address of an external symbol"));
                }
            }
        }
        Ok(())
    }
}

/// Whether a field of a data layout agrees with RISC-V's: little-endian, with every scalar aligned to its size.
fn suits_layout(field: &[u8]) -> bool {
    match field.split(|&byte| byte == b':').collect::<Vec<_>>()[..] {
        [b"E"] => false,
        [b"p" | b"p0", size, align, ..] => size == b"64" && align == b"64",
        [b"i1", align, ..] => align == b"8",
        [[b'i' | b'f', size @ ..], align, ..] => size == align,
        [b"a" | b"a0", align, ..] => matches!(align, b"0" | b"8"),
        _ => true,
    }
}

/// The priorities and functions in an array of `{ i32, ptr, ptr }`.
fn hooks(data: &crate::ir::Data) -> Vec<(u32, Symbol)> {
    let byte = |offset: u64| data.bytes.get(offset as usize).copied().unwrap_or(0);
    let priority = |entry: u64| u32::from_le_bytes([0, 1, 2, 3].map(|index| byte(entry + index)));
    let functions = data.pointers.iter().filter(|pointer| pointer.offset % 24 == 8);
    let mut hooks: Vec<_> = functions.map(|pointer| (priority(pointer.offset - 8), pointer.target)).collect();
    hooks.sort_by_key(|&(priority, _)| priority);
    hooks
}
