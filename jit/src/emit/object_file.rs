//! An image as a relocatable ELF file.
//!
//! Distances within the text are already filled in, so no relocation is marked for the linker to relax.

use std::io;

use object::elf::{self, SymbolInfo, SymbolOther};
use object::write::elf::{Rel, SectionHeader, Sym};
use rvjit_abi::{Cpu, WORD};

use super::elf::{File, SectionId, SymbolId};
use super::relocation::is_store;
use super::section::list_name;
use super::{Address, Extent, Image, Import, Relocation, RelocationKind, Section, Target};
use crate::ir::{Attributes, Definition, Linkage, Module};
use crate::machine::Helper;

/// Writes an image that was laid out for [`Destination::Object`](super::Destination). It needs no function's body.
pub fn write_object(image: &Image, module: &Module, cpu: Cpu, out: impl io::Write) -> io::Result<()> {
    let mut writer = Writer::new(image, module);
    for (symbol, extent) in image.symbols.iter_enumerated() {
        if extent.is_some() && !matches!(module.declarations.symbols[symbol].definition, Definition::Label(_)) {
            writer.symbol(Import::Symbol(symbol))?;
        }
    }
    if let Some(routines) = image.routines {
        let st_name = writer.file.add_name("rvjit_canary_routines");
        writer.add_symbol(Sym { st_name, ..bare_symbol(elf::STB_LOCAL, elf::STT_FUNC) }, Some(routines));
    }
    image.relocations.iter().try_for_each(|relocation| writer.relocation(relocation))?;
    writer.lists()?;
    writer.notes(cpu);
    writer.file.write(out)
}

struct Writer<'a> {
    image: &'a Image,
    module: &'a Module,
    file: File<'a>,
    /// Each with the symbol for its start.
    sections: [(SectionId, SymbolId); Section::ALL.len()],
    /// The module's symbols and then the helpers, each once it is needed.
    symbols: Vec<Option<SymbolId>>,
    /// A name that makes the linker drop its symbol.
    temporary: u32,
}

impl<'a> Writer<'a> {
    fn new(image: &'a Image, module: &'a Module) -> Self {
        let mut file = File::new();
        let sections = Section::ALL.map(|section| {
            let data = &image[section];
            let sh_flags = match section {
                Section::Text => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
                _ if data.size == 0 => return (0, 0),
                Section::ReadOnly => elf::SHF_ALLOC,
                Section::Relocated | Section::Data | Section::Zero => elf::SHF_ALLOC | elf::SHF_WRITE,
                Section::ThreadLocal => elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_TLS,
            };
            let sh_type = if section == Section::Zero { elf::SHT_NOBITS } else { elf::SHT_PROGBITS };
            let (sh_size, sh_addralign) = (data.size.into(), data.align.into());
            let header = SectionHeader { sh_type, sh_flags, sh_size, sh_addralign, ..Default::default() };
            let id = file.add_section(section.name(), header, &data.bytes);
            (id, file.add_symbol(&Sym { section: Some(id), ..bare_symbol(elf::STB_LOCAL, elf::STT_SECTION) }))
        });
        let (symbols, temporary) = (vec![None; image.symbols.len() + Helper::ALL.len()], file.add_name(".L0"));
        Self { image, module, file, sections, symbols, temporary }
    }

    fn add_symbol(&mut self, symbol: Sym, at: Option<Extent>) -> SymbolId {
        let section = at.map(|at| self.sections[at.address.section as usize].0);
        let (st_value, st_size) = at.map_or((0, 0), |at| (at.address.offset.into(), at.size.into()));
        self.file.add_symbol(&Sym { section, st_value, st_size, ..symbol })
    }

    fn label(&mut self, address: Address) -> SymbolId {
        let label = Sym { st_name: self.temporary, ..bare_symbol(elf::STB_LOCAL, elf::STT_NOTYPE) };
        self.add_symbol(label, Some(Extent { address, size: 0 }))
    }

    fn symbol(&mut self, import: Import) -> io::Result<SymbolId> {
        let declarations = &self.module.declarations;
        let (index, extent, linkage, attributes) = match import {
            Import::Symbol(symbol) => {
                let declared = &declarations.symbols[symbol];
                (symbol.index(), self.image.symbols[symbol], declared.linkage, declared.attributes)
            }
            Import::Helper(helper) => {
                let linkage = if helper == Helper::CanaryHandler { Linkage::Weak } else { Linkage::Public };
                (self.image.symbols.len() + helper as usize, None, linkage, Attributes::empty())
            }
        };
        if let Some(id) = self.symbols[index] {
            return Ok(id);
        }
        let name = import.name(declarations);
        if name.contains('\0') {
            return Err(io::Error::other(format!("unsupported: ELF cannot hold the NUL in the name {name:?}")));
        }
        let kind = match extent.map(|extent| extent.address.section) {
            Some(Section::ThreadLocal) => elf::STT_TLS,
            Some(Section::Text) => elf::STT_FUNC,
            Some(_) => elf::STT_OBJECT,
            None if attributes.contains(Attributes::THREAD_LOCAL) => elf::STT_TLS,
            None => elf::STT_NOTYPE,
        };
        let binding = match linkage {
            Linkage::Internal => elf::STB_LOCAL,
            Linkage::Weak => elf::STB_WEAK,
            Linkage::Public | Linkage::Redefinable => elf::STB_GLOBAL,
        };
        let visibility = if attributes.contains(Attributes::HIDDEN) { elf::STV_HIDDEN } else { elf::STV_DEFAULT };
        let (st_name, st_other) = (self.file.add_name(name), SymbolOther::default().with_visibility(visibility));
        let id = match import {
            Import::Symbol(symbol) if let Some(data) = declarations.symbols[symbol].common() => {
                let (st_shndx, st_value, st_size) = (elf::SHN_COMMON, data.align.into(), data.size.max(1));
                let common =
                    Sym { st_name, st_other, st_shndx, st_value, st_size, ..bare_symbol(elf::STB_GLOBAL, kind) };
                self.file.add_symbol(&common)
            }
            _ => self.add_symbol(Sym { st_name, st_other, ..bare_symbol(binding, kind) }, extent),
        };
        Ok(*self.symbols[index].insert(id))
    }

    fn relocation(&mut self, &Relocation { at, kind, target, addend }: &Relocation) -> io::Result<()> {
        let r_type = match kind {
            RelocationKind::Absolute => elf::R_RISCV_64,
            RelocationKind::Add(4) => elf::R_RISCV_ADD32,
            RelocationKind::Add(_) => elf::R_RISCV_ADD64,
            RelocationKind::Subtract(4) => elf::R_RISCV_SUB32,
            RelocationKind::Subtract(_) => elf::R_RISCV_SUB64,
            RelocationKind::Pair => elf::R_RISCV_PCREL_HI20,
            RelocationKind::Call => elf::R_RISCV_CALL_PLT,
            RelocationKind::TlsIndex => elf::R_RISCV_TLS_GD_HI20,
        };
        let (r_sym, r_addend) = match (kind, target) {
            // GNU ld 2.40 adds the addend of what it should subtract, so that gets a label and no addend.
            (RelocationKind::Subtract(_), Target::Section(section)) => {
                (self.label(Address { section, offset: addend as u32 }), 0)
            }
            (_, Target::Section(section)) => (self.sections[section as usize].1, addend),
            (_, Target::Import(import)) => (self.symbol(import)?, addend),
        };
        let (section, r_offset) = (self.sections[at.section as usize].0, u64::from(at.offset));
        self.file.add_relocation(section, Rel { r_offset, r_sym, r_type, r_addend });
        if matches!(kind, RelocationKind::Pair | RelocationKind::TlsIndex) {
            // The second instruction of a pair names the first.
            let r_sym = self.label(at);
            let stores = is_store(self.image[at.section].bytes[at.offset as usize + 4]);
            let r_type = if stores { elf::R_RISCV_PCREL_LO12_S } else { elf::R_RISCV_PCREL_LO12_I };
            self.file.add_relocation(section, Rel { r_offset: r_offset + 4, r_sym, r_type, r_addend: 0 });
        }
        Ok(())
    }

    /// Writes the lists of constructors and destructors, a section for each entry.
    fn lists(&mut self) -> io::Result<()> {
        if let Some(Address { section, offset }) = self.image.seed_routine() {
            self.list_entry("init", 0, self.sections[section as usize].1, offset.into());
        }
        for (kind, list) in [("init", &self.module.constructors), ("fini", &self.module.destructors)] {
            for &(priority, function) in list {
                let function = self.symbol(Import::Symbol(function))?;
                self.list_entry(kind, priority, function, 0);
            }
        }
        Ok(())
    }

    fn list_entry(&mut self, kind: &str, priority: u32, r_sym: SymbolId, r_addend: i64) {
        let sh_type = if kind == "init" { elf::SHT_INIT_ARRAY } else { elf::SHT_FINI_ARRAY };
        let sh_flags = elf::SHF_ALLOC | elf::SHF_WRITE;
        let header = SectionHeader { sh_type, sh_flags, sh_addralign: WORD.into(), ..Default::default() };
        let section = self.file.add_section(&list_name(kind, priority), header, &[0; WORD as usize]);
        self.file.add_relocation(section, Rel { r_offset: 0, r_sym, r_type: elf::R_RISCV_64, r_addend });
    }

    /// Says that the stack need not be executable, and which extensions a disassembler should expect.
    fn notes(&mut self, cpu: Cpu) {
        const FILE_TAG: u8 = 1;
        const ARCH_TAG: u8 = 5;
        let header = |sh_type| SectionHeader { sh_type, sh_addralign: 1, ..Default::default() };
        self.file.add_section(".note.GNU-stack", header(elf::SHT_PROGBITS), &[]);

        // Zicond is left out: GNU ld 2.40 refuses an extension that it does not know.
        let named = [(Cpu::ZBA, "_zba1p0"), (Cpu::ZBB, "_zbb1p0"), (Cpu::ZBS, "_zbs1p0")];
        let extensions: String = named.iter().filter(|(flag, _)| cpu.contains(*flag)).map(|(_, name)| *name).collect();
        let arch = format!("rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0{extensions}\0");
        let length = |rest: &[u8], header: usize| ((header + rest.len()) as u32).to_le_bytes();
        let attribute = [&[ARCH_TAG], arch.as_bytes()].concat();
        let vendor = [b"riscv\0", &[FILE_TAG][..], &length(&attribute, 5), &attribute].concat();
        let bytes = [b"A", &length(&vendor, 4)[..], &vendor].concat();
        self.file.add_section(".riscv.attributes", header(elf::SHT_RISCV_ATTRIBUTES), bytes);
    }
}

/// A symbol with no name and no definition.
fn bare_symbol(binding: elf::SymbolBind, kind: elf::SymbolType) -> Sym {
    let (st_info, st_other) = (SymbolInfo::new(binding, kind), SymbolOther::default());
    Sym { section: None, st_name: 0, st_info, st_other, st_shndx: elf::SHN_UNDEF, st_value: 0, st_size: 0 }
}
