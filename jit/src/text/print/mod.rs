//! The printer: a module as valid LLVM IR that behaves the same.
//!
//! The text depends only on what the module means, never on how its tables are numbered, and the reader turns
//! each printed form back into the nodes that it came from. So printing what was read back changes nothing.

mod function;
mod loops;
mod node;
mod prepare;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};

use foldhash::HashMap;

use self::function::FunctionPrinter;
use self::loops::Promises;
use self::prepare::Prepared;
use super::lexer::is_word_byte;
use crate::ir::{
    Attributes, Data, Definition, Extension, Linkage, Module, Param, Pointer, Signature, Symbol, SymbolData, Type,
};

const HEADER: &str = r#"target datalayout = "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"
target triple = "riscv64-unknown-linux-gnu"
"#;

/// With these, `llc` needs no options to keep to RV64GC and LP64D.
const FOOTER: &str = r#"attributes #0 = { "target-features"="+m,+a,+f,+d,+c" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"target-abi", !"lp64d"}
"#;

/// Writes a module whose functions pass the verifier.
pub fn print(module: &Module, out: &mut impl Write) -> fmt::Result {
    let functions: Vec<_> = module.functions.iter().map(Prepared::new).collect();
    let labels = functions.iter().flat_map(Prepared::labels).collect();
    let printer = Printer { module, labels, intrinsics: RefCell::default(), loops: Cell::new(0) };
    let symbols = &module.declarations.symbols;
    let mut sorted: Vec<_> = symbols.iter().collect();
    sorted.sort_unstable_by_key(|symbol| &symbol.name);

    writeln!(out, "{HEADER}")?;
    sorted.iter().try_for_each(|symbol| printer.global(out, symbol))?;
    printer.hooks(out, "ctors", &module.constructors)?;
    printer.hooks(out, "dtors", &module.destructors)?;
    for prepared in &functions {
        if let Definition::Function(_) = symbols[prepared.function.symbol].definition {
            let promises = Promises::new(prepared, &printer.loops);
            FunctionPrinter { printer: &printer, prepared, promises, out }.print()?;
        }
    }
    writeln!(out)?;
    for symbol in sorted.iter().filter(|symbol| symbol.definition == Definition::External) {
        if let Some(signature) = symbol.signature.map(|id| &module.declarations.signatures[id]) {
            let params = parameter_list(signature, |param, _| param.to_string());
            let (result, attributes) = (result_type(signature, true), function_attributes(symbol.attributes));
            writeln!(out, "declare {}{result} {}({params}){attributes}", linkage(symbol), name(symbol))?;
        }
    }
    printer.intrinsics.borrow().iter().try_for_each(|prototype| writeln!(out, "declare {prototype}"))?;
    write!(out, "\n{FOOTER}")?;
    loops::write_metadata(out, printer.loops.get())
}

struct Printer<'m> {
    module: &'m Module,
    /// The function and the number of the block that each label leads to.
    labels: HashMap<Symbol, (Symbol, u32)>,
    /// The prototypes of the intrinsics that have been called.
    intrinsics: RefCell<BTreeSet<String>>,
    /// How many loops have been marked as having independent iterations.
    loops: Cell<u32>,
}

impl Printer<'_> {
    /// The constant address of a symbol plus an offset.
    fn address(&self, symbol: Symbol, offset: i64) -> String {
        let (symbols, data) = (&self.module.declarations.symbols, &self.module.declarations.symbols[symbol]);
        let base = match (&data.definition, self.labels.get(&symbol)) {
            (_, Some(&(function, block))) => format!("blockaddress({}, %block{block})", name(&symbols[function])),
            (&Definition::Label(id), None) => name(&symbols[self.module.functions[id].symbol]),

            _ => name(data),
        };
        if offset == 0 { base } else { format!("getelementptr (i8, ptr {base}, i64 {offset})") }
    }

    fn global(&self, out: &mut impl Write, symbol: &SymbolData) -> fmt::Result {
        let storage = if symbol.attributes.contains(Attributes::THREAD_LOCAL) { "thread_local " } else { "" };
        let kind = if symbol.attributes.contains(Attributes::READ_ONLY) { "constant" } else { "global" };
        let head = format!("{} = {}{storage}", name(symbol), linkage(symbol));
        match &symbol.definition {
            Definition::External if symbol.signature.is_none() => writeln!(out, "{head}{kind} [0 x i8]"),
            Definition::Data(data) => {
                writeln!(out, "{head}{kind} {}, align {}", self.initialiser(data), data.align.max(1))
            }
            &Definition::Alias(target, offset) => {
                let ty = if offset == 0 { "ptr " } else { "" };
                writeln!(out, "{head}alias i8, {ty}{}", self.address(target, offset))
            }
            _ => Ok(()),
        }
    }

    /// A type and a constant: runs of bytes and of zeros, with the pointers between them.
    fn initialiser(&self, data: &Data) -> String {
        let (mut fields, mut start) = (vec![], 0);
        for pointer in data.pointers.iter().map(Some).chain([None]) {
            let end = pointer.map_or(data.size, |pointer| pointer.offset);
            let [from, to] = [start, end].map(|offset| data.bytes.len().min(offset as usize));
            let mut bytes = &data.bytes[from..to];
            bytes = &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
            // A few zeros read better as the end of a string.
            let zeros = end - start - bytes.len() as u64;
            let joined = if zeros <= 8 && !bytes.is_empty() { zeros as usize } else { 0 };
            if !bytes.is_empty() {
                let text = format!("c\"{}{}\"", escaped(bytes), "\\00".repeat(joined));
                fields.push((format!("[{} x i8]", bytes.len() + joined), text));
            }
            if zeros > joined as u64 {
                fields.push((format!("[{zeros} x i8]"), "zeroinitializer".into()));
            }
            fields.extend(pointer.map(|pointer| self.pointer(pointer)));
            start = end + pointer.map_or(0, |pointer| pointer.bytes.into());
        }
        if let [(ty, value)] = &fields[..] {
            return format!("{ty} {value}");
        }
        let values = joined(fields.iter().map(|(ty, value)| format!("{ty} {value}")));
        format!("<{{ {} }}> <{{ {values} }}>", joined(fields.iter().map(|(ty, _)| ty)))
    }

    fn pointer(&self, pointer: &Pointer) -> (String, String) {
        let target = self.address(pointer.target, pointer.addend);
        let Some(base) = pointer.relative_to.map(|base| self.address(base, 0)) else { return ("ptr".into(), target) };
        let distance = format!("sub (i64 ptrtoint (ptr {target} to i64), i64 ptrtoint (ptr {base} to i64))");
        if pointer.bytes == 8 {
            ("i64".into(), distance)
        } else {
            ("i32".into(), format!("trunc (i64 {distance} to i32)"))
        }
    }

    fn hooks(&self, out: &mut impl Write, kind: &str, hooks: &[(u32, Symbol)]) -> fmt::Result {
        const ENTRY: &str = "{ i32, ptr, ptr }";
        if hooks.is_empty() {
            return Ok(());
        }
        let entry = |&(priority, hook): &(u32, Symbol)| {
            format!("{ENTRY} {{ i32 {priority}, ptr {}, ptr null }}", self.address(hook, 0))
        };
        let (count, entries) = (hooks.len(), joined(hooks.iter().map(entry)));
        writeln!(out, "@llvm.global_{kind} = appending global [{count} x {ENTRY}] [{entries}]")
    }
}

fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Bytes as they stand between quotes.
fn escaped(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        bytes.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte.into()),
            _ => write!(f, "\\{byte:02X}"),
        })
    })
}

fn name(symbol: &SymbolData) -> String {
    match symbol.name.as_bytes() {
        bytes @ [first, ..] if !first.is_ascii_digit() && bytes.iter().all(|&byte| is_word_byte(byte)) => {
            format!("@{}", symbol.name)
        }
        // A first byte of one would be taken as a request to leave the rest alone, so make that request.
        bytes @ [1, ..] => format!("@\"\\01{}\"", escaped(bytes)),
        bytes => format!("@\"{}\"", escaped(bytes)),
    }
}

/// The words for a symbol's linkage and visibility.
fn linkage(symbol: &SymbolData) -> String {
    let linkage = match (symbol.linkage, symbol.definition == Definition::External) {
        (Linkage::Internal, false) => return "internal ".into(),
        (Linkage::Weak, false) if symbol.common().is_some() => "common ",
        (Linkage::Weak, false) => "weak ",
        (Linkage::Weak, true) => "extern_weak ",
        (_, true) if symbol.signature.is_none() => "external ",
        _ => "",
    };
    format!("{linkage}{}", if symbol.attributes.contains(Attributes::HIDDEN) { "hidden " } else { "" })
}

fn function_attributes(mut attributes: Attributes) -> String {
    if attributes.contains(Attributes::NO_INLINE) {
        attributes.remove(Attributes::ALWAYS_INLINE);
    }
    let words = [
        (Attributes::NO_RETURN, " noreturn"),
        (Attributes::COLD, " cold"),
        (Attributes::RETURNS_TWICE, " returns_twice"),
        (Attributes::NO_INLINE, " noinline"),
        (Attributes::ALWAYS_INLINE, " alwaysinline"),
        (Attributes::NO_BUILTIN, " nobuiltin"),
        (Attributes::READ_ONLY, " memory(read)"),
        (Attributes::STACK_PROTECT, " sspstrong"),
    ];
    words.into_iter().filter(|&(attribute, _)| attributes.contains(attribute)).map(|(_, word)| word).collect()
}

fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Void => "void",
        Type::I1 => "i1",
        Type::I8 => "i8",
        Type::I16 => "i16",
        Type::I32 => "i32",
        Type::F32 => "float",
        Type::F64 => "double",
        Type::I64 => "i64",
        _ => "ptr",
    }
}

/// One parameter in the text. An aligned pair is one vector of two lanes, which `llc` passes the same way.
#[derive(Clone, Copy)]
struct Written(Param);

impl Written {
    /// Those of a list of parameters, each with the index of its first part.
    fn all(params: &[Param]) -> impl Iterator<Item = (Self, usize)> {
        let starts = (0..params.len()).filter(|&index| index == 0 || !params[index - 1].starts_pair);
        starts.map(|index| (Self(params[index]), index))
    }

    fn ty(self) -> String {
        let ty = type_name(self.0.ty);
        if self.0.starts_pair { format!("<2 x {ty}>") } else { ty.into() }
    }

    fn extension(self) -> Option<&'static str> {
        let word = match self.0.extension {
            Extension::None => return None,
            Extension::Sign => "signext",
            Extension::Zero => "zeroext",
        };
        (self.0.ty < Type::WORD).then_some(word)
    }
}

impl Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.ty())?;
        self.extension().map_or(Ok(()), |extension| write!(f, " {extension}"))
    }
}

/// The fixed parameters as `each` writes them, and the ellipsis.
fn parameter_list(signature: &Signature, each: impl Fn(Written, usize) -> String) -> String {
    let fixed = &signature.params[..signature.fixed.map_or(signature.params.len(), |fixed| fixed as usize)];
    joined(Written::all(fixed).map(|(param, index)| each(param, index)).chain(signature.fixed.map(|_| "...".into())))
}

fn result_type(signature: &Signature, with_extension: bool) -> String {
    match signature.results[..] {
        [] => "void".into(),
        [result] => match Written(result).extension().filter(|_| with_extension) {
            Some(extension) => format!("{extension} {}", type_name(result.ty)),
            None => type_name(result.ty).into(),
        },
        ref results => format!("{{ {} }}", joined(results.iter().map(|result| type_name(result.ty)))),
    }
}
