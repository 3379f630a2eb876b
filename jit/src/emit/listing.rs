//! A module as position-independent assembly, which behaves as its object file does.

use std::fmt::{self, Display, Write};

use foldhash::HashSet;
use rvjit_abi::{Cpu, Register, WORD};
use rvjit_rt::canary::{Routine, Routines};

use super::branch::Reach;
use super::image::other_names;
use super::section::list_name;
use super::syntax::{self, addend, instruction};
use super::{Code, Encoder, Section};
use crate::frame::{Frame, Layout};
use crate::ir::{Attributes, Data, Declarations, Definition, Function, Linkage, Module, Symbol};
use crate::machine::{ADDRESS_SCRATCH, Assembly, Format, Helper, Inst, Label, Opcode, Place};

/// A listing that is being written, a function at a time.
#[derive(Debug)]
pub struct Listing {
    text: String,
    /// The functions and labels written so far.
    defined: HashSet<Symbol>,
    secrets: Vec<u64>,
    encoder: Encoder,
    code: Code,
}

const INFALLIBLE: &str = "writing to a string cannot fail";

impl Listing {
    pub fn new(cpu: Cpu) -> Self {
        let text = format!("\t.attribute\tarch, \"{cpu}\"\n\t.option\tpic\n");
        Self {
            text,
            defined: HashSet::default(),
            secrets: Vec::new(),
            encoder: Encoder::default(),
            code: Code::default(),
        }
    }

    /// Adds a function that has been given its frame.
    pub fn add(&mut self, assembly: &Assembly, frame: &Frame, function: &Function, declarations: &Declarations) {
        // An assembler makes every call two instructions, so the branches' forms are chosen for that.
        self.encoder.write(assembly, |_| false, &mut self.code);
        self.defined.insert(function.symbol);
        self.defined.extend(assembly.named_labels.iter().map(|&(symbol, _)| symbol));
        let scope = Scope { names: Names(declarations), function: function.symbol, first_secret: self.secrets.len() };
        self.secrets.extend_from_slice(&assembly.literals.secrets);
        scope
            .write(&mut self.text, assembly, &frame.layout, function, self.encoder.branches.reaches())
            .expect(INFALLIBLE);
    }

    /// Adds the data, and returns the whole listing. It needs no function's body.
    pub fn finish(mut self, module: &Module) -> String {
        self.write_rest(module).expect(INFALLIBLE);
        self.text
    }

    fn write_rest(&mut self, module: &Module) -> fmt::Result {
        let (out, names) = (&mut self.text, Names(&module.declarations));
        for (symbol, declared) in module.declarations.symbols.iter_enumerated() {
            match &declared.definition {
                Definition::Data(data) => {
                    names.write_data(out, symbol, data)?;
                    self.defined.insert(symbol);
                }
                Definition::External if declared.linkage == Linkage::Weak => {
                    writeln!(out, "\t.weak\t{}", names.of(symbol))?
                }
                _ => {}
            }
        }
        for (symbol, target, offset) in other_names(&module.declarations) {
            if !self.defined.contains(&symbol) && self.defined.contains(&target) {
                names.write_linkage(out, symbol)?;
                writeln!(out, "\t.set\t{}, {}{}", names.of(symbol), names.of(target), addend(offset))?;
            }
        }
        if !self.secrets.is_empty() {
            write_canary_support(out, &self.secrets, &module.declarations)?;
        }
        for (kind, list) in [("init", &module.constructors), ("fini", &module.destructors)] {
            list.iter().try_for_each(|&(priority, symbol)| write_list_entry(out, kind, priority, names.of(symbol)))?;
        }
        writeln!(out, "\n\t.section\t.note.GNU-stack, \"\", @progbits")
    }
}

/// The names of a module's symbols.
#[derive(Clone, Copy)]
struct Names<'a>(&'a Declarations);

impl Names<'_> {
    /// A name that cannot be written as it is, or that means something else here, gets the symbol's number.
    fn of(self, symbol: Symbol) -> impl Display {
        fmt::from_fn(move |f| {
            let declared = &self.0.symbols[symbol];
            let name = &*declared.name;
            let is_taken = matches!(name, "" | ".")
                || [".L", ".note", ".riscv", ".init_array", ".fini_array"].iter().any(|start| name.starts_with(start))
                || Section::ALL.iter().any(|section| section.name() == name)
                || declared.linkage == Linkage::Internal && Helper::ALL.iter().any(|helper| helper.name() == name);
            if is_taken || name.contains(char::is_control) {
                write!(f, "\"#{} {}\"", symbol.raw(), syntax::escaped(name))
            } else if syntax::is_plain(name) {
                f.write_str(name)
            } else {
                write!(f, "\"{}\"", syntax::escaped(name))
            }
        })
    }

    fn write_linkage(self, out: &mut String, symbol: Symbol) -> fmt::Result {
        let (declared, name) = (&self.0.symbols[symbol], self.of(symbol));
        match declared.linkage {
            Linkage::Internal => return Ok(()),
            Linkage::Weak => writeln!(out, "\t.weak\t{name}")?,
            Linkage::Public | Linkage::Redefinable => writeln!(out, "\t.globl\t{name}")?,
        }
        match declared.attributes.contains(Attributes::HIDDEN) {
            true => writeln!(out, "\t.hidden\t{name}"),
            // The code takes its address directly, which a shared library allows only if nothing can replace it.
            false if declared.is_final() => writeln!(out, "\t.protected\t{name}"),
            false => Ok(()),
        }
    }

    fn write_data(self, out: &mut String, symbol: Symbol, data: &Data) -> fmt::Result {
        let (declared, name) = (&self.0.symbols[symbol], self.of(symbol));
        if declared.common().is_some() {
            if declared.attributes.contains(Attributes::HIDDEN) {
                writeln!(out, "\t.hidden\t{name}")?;
            }
            return writeln!(out, "\n\t.comm\t{name}, {}, {}", data.size.max(1), data.align);
        }
        write_section(out, Section::of(data, declared.attributes), data.align.max(1))?;
        self.write_linkage(out, symbol)?;
        writeln!(out, "\t.type\t{name}, @object\n\t.size\t{name}, {}\n{name}:", data.size)?;
        let mut written = 0;
        for pointer in &data.pointers {
            write_bytes(out, &data.bytes, written, pointer.offset)?;
            write!(out, "\t.{}byte\t{}{}", pointer.bytes, self.of(pointer.target), addend(pointer.addend))?;
            pointer.relative_to.iter().try_for_each(|&base| write!(out, "-{}", self.of(base)))?;
            writeln!(out)?;
            written = pointer.offset + u64::from(pointer.bytes);
        }
        write_bytes(out, &data.bytes, written, data.size.max(1))
    }
}

/// The names within one function.
struct Scope<'a> {
    names: Names<'a>,
    function: Symbol,
    first_secret: usize,
}

impl Scope<'_> {
    fn label(&self, label: Label) -> impl Display {
        fmt::from_fn(move |f| write!(f, ".L{}_{}", self.function.raw(), label.raw()))
    }

    fn place(&self, place: Place) -> impl Display {
        let function = self.function.raw();
        fmt::from_fn(move |f| match place {
            Place::Symbol(symbol) | Place::Got(symbol) | Place::TlsIndex(symbol) => self.names.of(symbol).fmt(f),
            Place::Helper(helper) => f.write_str(helper.name()),
            Place::Literal(index) => write!(f, ".L{function}_literals{}", addend((index * WORD).into())),
            Place::Table(index) => write!(f, ".L{function}_table{index}"),
            Place::Secret(index) => {
                write!(f, ".Lsecrets{}", addend((self.first_secret as i64 + i64::from(index)) * i64::from(WORD)))
            }
            Place::Routine(routine) => write!(f, ".Lcanary{routine:?}"),
            Place::Slot(_) | Place::Confined(_) | Place::Spill(_) | Place::Incoming => {
                unreachable!("the frame is laid out")
            }
        })
    }

    fn write(
        &self,
        out: &mut String,
        assembly: &Assembly,
        layout: &Layout,
        function: &Function,
        reaches: impl Iterator<Item = Reach>,
    ) -> fmt::Result {
        let name = self.names.of(self.function);
        write_section(out, Section::Text, self.names.0.symbols[self.function].code_align.max(2))?;
        self.names.write_linkage(out, self.function)?;
        writeln!(out, "\t.type\t{name}, @function\n{name}:")?;
        if layout.size > 0 {
            let more = if layout.dynamic { ", with dynamic allocations below it" } else { "" };
            writeln!(out, "\t# frame of {} bytes{more}", layout.size)?;
        }
        for (offset, size, what) in layout.contents(function) {
            writeln!(out, "\t#   {offset:>6}  {what}, {size} bytes")?;
        }
        self.write_code(out, assembly, reaches)?;
        writeln!(out, "\t.size\t{name}, .-{name}")?;
        self.write_literals(out, assembly)
    }

    fn write_code(
        &self,
        out: &mut String,
        assembly: &Assembly,
        mut reaches: impl Iterator<Item = Reach>,
    ) -> fmt::Result {
        let mut named = assembly.named_labels.clone();
        named.sort_unstable_by_key(|&(_, label)| label);
        for &inst in &assembly.insts {
            match (inst.op.format(), inst.rs1.as_place()) {
                (Format::Pseudo, _) => {
                    writeln!(out, "{}:", self.label(inst.target()))?;
                    let rest = &named[named.partition_point(|&(_, label)| label < inst.target())..];
                    for &(symbol, _) in rest.iter().take_while(|&&(_, label)| label == inst.target()) {
                        writeln!(out, "{}:", self.names.of(symbol))?;
                    }
                }
                (Format::Branch | Format::Jump, _) => {
                    self.write_branch(out, inst, reaches.next().expect("each branch has a form"))?;
                }
                (_, Some(place)) => writeln!(out, "\t{}", instruction(inst, self.place(place)))?,
                (_, None) => writeln!(out, "\t{}", instruction(inst, ""))?,
            }
        }
        Ok(())
    }

    fn write_branch(&self, out: &mut String, inst: Inst, reach: Reach) -> fmt::Result {
        let label = self.label(inst.target());
        if matches!(reach, Reach::Compressed | Reach::Plain) {
            return writeln!(out, "\t{}", instruction(inst, label));
        }
        let skips = inst.op != Opcode::Jump;
        if skips {
            writeln!(out, "\t{}", instruction(Inst { op: inst.op.inverse(), ..inst }, "1f"))?;
        }
        match reach {
            Reach::Far => writeln!(out, "\tjump\t{label}, {ADDRESS_SCRATCH}")?,
            _ => writeln!(out, "\tj\t{label}")?,
        }
        if skips { writeln!(out, "1:") } else { Ok(()) }
    }

    fn write_literals(&self, out: &mut String, assembly: &Assembly) -> fmt::Result {
        let literals = &assembly.literals;
        if !literals.words.is_empty() {
            write_section(out, Section::ReadOnly, WORD)?;
            writeln!(out, "{}:", self.place(Place::Literal(0)))?;
            write_words(out, &literals.words)?;
        }
        for (index, table) in literals.tables.iter().enumerate() {
            write_section(out, Section::Relocated, WORD)?;
            writeln!(out, "{}:", self.place(Place::Table(index as u32)))?;
            literals.targets[table.range()].iter().try_for_each(|&to| writeln!(out, "\t.8byte\t{}", self.label(to)))?;
        }
        Ok(())
    }
}

fn write_section(out: &mut String, section: Section, align: u32) -> fmt::Result {
    let flags = match section {
        Section::Text => "\"ax\", @progbits",
        Section::ReadOnly => "\"a\", @progbits",
        Section::Relocated | Section::Data => "\"aw\", @progbits",
        Section::Zero => "\"aw\", @nobits",
        Section::ThreadLocal => "\"awT\", @progbits",
    };
    writeln!(out, "\n\t.section\t{}, {flags}\n\t.balign\t{align}", section.name())
}

fn write_words(out: &mut String, words: &[u64]) -> fmt::Result {
    words.chunks(4).try_for_each(|line| {
        writeln!(out, "\t.8byte\t{}", line.iter().map(|word| format!("{word:#018x}")).collect::<Vec<_>>().join(", "))
    })
}

/// Writes from `start` to `end` of a datum that starts with `bytes`.
fn write_bytes(out: &mut String, bytes: &[u8], start: u64, end: u64) -> fmt::Result {
    let given = bytes.get(start as usize..bytes.len().min(end as usize)).unwrap_or_default();
    let given = &given[..given.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    given.chunks(64).try_for_each(|line| writeln!(out, "\t.ascii\t{}", syntax::string(line)))?;
    match end - start - given.len() as u64 {
        0 => Ok(()),
        zeros => writeln!(out, "\t.zero\t{zeros}"),
    }
}

fn write_list_entry(out: &mut String, kind: &str, priority: u32, function: impl Display) -> fmt::Result {
    let section = list_name(kind, priority);
    writeln!(out, "\n\t.section\t{section}, \"aw\", @{kind}_array\n\t.balign\t{WORD}\n\t.8byte\t{function}")
}

fn write_canary_support(out: &mut String, masks: &[u64], declarations: &Declarations) -> fmt::Result {
    let (handler, abort) = (Helper::CanaryHandler.name(), Helper::Abort.name());
    write_section(out, Section::Data, WORD)?;
    writeln!(out, ".Lsecrets:")?;
    write_words(out, masks)?;
    write_section(out, Section::Relocated, WORD)?;
    if declarations.find(handler).is_none_or(|symbol| declarations.symbols[symbol].linkage == Linkage::Internal) {
        writeln!(out, "\t.weak\t{handler}")?;
    }
    writeln!(out, ".Llinks:\n\t.8byte\t{handler}, {abort}, .Lsecrets, .Lsecrets+{}", size_of_val(masks))?;

    let routines = Routines::get();
    write_section(out, Section::Text, Routines::ALIGNMENT)?;
    writeln!(out, ".Lcanary:\n\t# The routines that canaries share.\n\tlla\t{}, .Llinks", Register::T1)?;
    let words = routines.bytes[8..].as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    write_words(out, &words.collect::<Vec<_>>())?;
    for routine in Routine::ALL {
        writeln!(out, "\t.set\t.Lcanary{routine:?}, .Lcanary+{}", routines.entry(routine))?;
    }
    write_list_entry(out, "init", 0, format_args!(".Lcanary{:?}", Routine::Seed))
}
