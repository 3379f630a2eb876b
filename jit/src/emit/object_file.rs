//! An image as a relocatable ELF file.
//!
//! Distances within the text are already filled in, so no relocation is marked for the linker to relax.

use std::collections::BTreeMap;
use std::io;

use object::write::{self, Object, SectionId, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, FileFlags, RelocationFlags, SectionFlags, SectionKind, SymbolFlags,
    SymbolKind, SymbolScope, elf,
};
use rvjit_abi::{Cpu, WORD};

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
        writer.local("rvjit_canary_routines", SymbolKind::Text, routines);
    }
    image.relocations.iter().try_for_each(|relocation| writer.relocation(relocation))?;
    writer.lists()?;
    writer.notes(cpu);
    let mut out = write::StreamingBuffer::new(io::BufWriter::with_capacity(1 << 16, out));
    writer.file.emit(&mut out).map_err(io::Error::other)?;
    out.result()?;
    io::Write::flush(&mut out.into_inner())
}

struct Writer<'a> {
    image: &'a Image,
    module: &'a Module,
    file: Object<'a>,
    sections: [Option<SectionId>; Section::ALL.len()],
    /// The module's symbols and then the helpers, each once it is needed.
    symbols: Vec<Option<SymbolId>>,
}

impl<'a> Writer<'a> {
    fn new(image: &'a Image, module: &'a Module) -> Self {
        let mut file = Object::new(BinaryFormat::Elf, Architecture::Riscv64, Endianness::Little);
        let e_flags = elf::EF_RISCV_RVC | elf::EF_RISCV_FLOAT_ABI_DOUBLE;
        file.flags = FileFlags::Elf { os_abi: elf::ELFOSABI_NONE, abi_version: 0, e_flags };
        let sections = Section::ALL.map(|section| {
            let data = &image[section];
            let kind = match section {
                Section::Text => SectionKind::Text,
                _ if data.size == 0 => return None,
                Section::ReadOnly => SectionKind::ReadOnlyData,
                Section::Relocated | Section::Data => SectionKind::Data,
                Section::Zero => SectionKind::UninitializedData,
                Section::ThreadLocal => SectionKind::Tls,
            };
            let id = file.add_section(Vec::new(), section.name().into(), kind);
            if section == Section::Zero {
                file.append_section_bss(id, data.size.into(), data.align.into());
            } else if data.bytes.len() == data.size as usize {
                file.set_section_data(id, &data.bytes, data.align.into());
            } else {
                let mut bytes = vec![0; data.size as usize];
                bytes[..data.bytes.len()].copy_from_slice(&data.bytes);
                file.set_section_data(id, bytes, data.align.into());
            }
            Some(id)
        });
        Self { image, module, file, sections, symbols: vec![None; image.symbols.len() + Helper::ALL.len()] }
    }

    fn section(&self, section: Section) -> SectionId {
        self.sections[section as usize].expect("a section with contents is written")
    }

    fn local(&mut self, name: &str, kind: SymbolKind, Extent { address, size }: Extent) -> SymbolId {
        self.file.add_symbol(write::Symbol {
            name: name.into(),
            value: address.offset.into(),
            size: size.into(),
            kind,
            scope: SymbolScope::Compilation,
            weak: false,
            section: SymbolSection::Section(self.section(address.section)),
            flags: SymbolFlags::None,
        })
    }

    /// A symbol that the linker drops.
    fn label(&mut self, address: Address) -> SymbolId {
        self.local(".L0", SymbolKind::Label, Extent { address, size: 0 })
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
        let id = self.file.add_symbol(write::Symbol {
            name: name.into(),
            value: extent.map_or(0, |extent| extent.address.offset.into()),
            size: extent.map_or(0, |extent| extent.size.into()),
            kind: match extent.map(|extent| extent.address.section) {
                _ if attributes.contains(Attributes::THREAD_LOCAL) => SymbolKind::Tls,
                Some(Section::ThreadLocal) => SymbolKind::Tls,
                Some(Section::Text) => SymbolKind::Text,
                Some(_) => SymbolKind::Data,
                None => SymbolKind::Unknown,
            },
            scope: match linkage {
                Linkage::Internal => SymbolScope::Compilation,
                _ if attributes.contains(Attributes::HIDDEN) => SymbolScope::Linkage,
                _ => SymbolScope::Dynamic,
            },
            weak: linkage == Linkage::Weak,
            section: extent
                .map_or(SymbolSection::Undefined, |e| SymbolSection::Section(self.section(e.address.section))),
            flags: SymbolFlags::None,
        });
        Ok(*self.symbols[index].insert(id))
    }

    fn target(&mut self, target: Target) -> io::Result<SymbolId> {
        match target {
            Target::Section(section) => Ok(self.file.section_symbol(self.section(section))),
            Target::Import(import) => self.symbol(import),
        }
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
        let (symbol, addend) = match (kind, target) {
            // GNU ld 2.40 adds the addend of what it should subtract, so that gets a label and no addend.
            (RelocationKind::Subtract(_), Target::Section(section)) => {
                (self.label(Address { section, offset: addend as u32 }), 0)
            }
            _ => (self.target(target)?, addend),
        };
        let section = self.section(at.section);
        self.add(section, at.offset.into(), r_type, symbol, addend)?;
        if matches!(kind, RelocationKind::Pair | RelocationKind::TlsIndex) {
            // The second instruction of a pair names the first.
            let first = self.label(at);
            let stores = is_store(self.image[at.section].bytes[at.offset as usize + 4]);
            let r_type = if stores { elf::R_RISCV_PCREL_LO12_S } else { elf::R_RISCV_PCREL_LO12_I };
            self.add(section, u64::from(at.offset) + 4, r_type, first, 0)?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        section: SectionId,
        offset: u64,
        r_type: elf::RelocationType,
        symbol: SymbolId,
        addend: i64,
    ) -> io::Result<()> {
        let relocation = write::Relocation { offset, symbol, addend, flags: RelocationFlags::Elf { r_type } };
        self.file.add_relocation(section, relocation).map_err(io::Error::other)
    }

    /// Writes the lists of constructors and destructors, a section for each priority.
    fn lists(&mut self) -> io::Result<()> {
        let mut entries = Vec::new();
        if let Some(Address { section, offset }) = self.image.seed_routine() {
            entries.push(("init", 0, self.target(Target::Section(section))?, offset));
        }
        for (kind, list) in [("init", &self.module.constructors), ("fini", &self.module.destructors)] {
            for &(priority, function) in list {
                entries.push((kind, priority, self.symbol(Import::Symbol(function))?, 0));
            }
        }
        let mut sections = BTreeMap::new();
        for (kind, priority, symbol, addend) in entries {
            let section = *sections.entry(list_name(kind, priority)).or_insert_with_key(|name| {
                let section = self.file.add_section(Vec::new(), name.clone().into(), SectionKind::Data);
                let sh_type = if kind == "init" { elf::SHT_INIT_ARRAY } else { elf::SHT_FINI_ARRAY };
                self.file.section_mut(section).flags =
                    SectionFlags::Elf { sh_type, sh_flags: elf::SHF_ALLOC | elf::SHF_WRITE };
                section
            });
            let offset = self.file.append_section_data(section, &[0; WORD as usize], WORD.into());
            self.add(section, offset, elf::R_RISCV_64, symbol, addend.into())?;
        }
        Ok(())
    }

    /// Says that the stack need not be executable, and which extensions a disassembler should expect.
    fn notes(&mut self, cpu: Cpu) {
        const FILE_TAG: u8 = 1;
        const ARCH_TAG: u8 = 5;
        self.file.add_section(Vec::new(), ".note.GNU-stack".into(), SectionKind::Other);

        // Zicond is left out: GNU ld 2.40 refuses an extension that it does not know.
        let named = [(Cpu::ZBA, "_zba1p0"), (Cpu::ZBB, "_zbb1p0"), (Cpu::ZBS, "_zbs1p0")];
        let extensions: String = named.iter().filter(|(flag, _)| cpu.contains(*flag)).map(|(_, name)| *name).collect();
        let arch = format!("rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0{extensions}\0");
        let length = |rest: &[u8], header: usize| ((header + rest.len()) as u32).to_le_bytes();
        let attribute = [&[ARCH_TAG], arch.as_bytes()].concat();
        let vendor = [b"riscv\0", &[FILE_TAG][..], &length(&attribute, 5), &attribute].concat();
        let section = self.file.add_section(Vec::new(), ".riscv.attributes".into(), SectionKind::Other);
        self.file.set_section_data(section, [b"A", &length(&vendor, 4)[..], &vendor].concat(), 1);
        self.file.section_mut(section).flags =
            SectionFlags::Elf { sh_type: elf::SHT_RISCV_ATTRIBUTES, sh_flags: Default::default() };
    }
}
