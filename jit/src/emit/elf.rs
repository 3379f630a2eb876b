//! The container of a relocatable ELF file: sections, symbols and relocations.
//!
//! It uses the `object` crate's encoder directly. The crate's own container hashes and sorts every name, which
//! takes as long as encoding the code.

use std::borrow::Cow;
use std::io::{self, Read, Write};

use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, Rel, SectionHeader, Sym};
use object::{LittleEndian, elf};

/// A symbol's index among the local ones, or with [`GLOBAL`] set, among those that follow them.
pub(super) type SymbolId = u32;
const GLOBAL: u32 = 1 << 31;

/// An index in the table of sections.
pub(super) type SectionId = u32;

/// One table holds the names of both symbols and sections.
const NAMES: SectionId = 1;
const SYMBOLS: SectionId = 2;

/// Where a section may start in the file.
const FILE_ALIGNMENT: u64 = 8;

#[derive(Default)]
struct Section<'a> {
    header: SectionHeader,
    /// The first bytes; the rest are zero.
    bytes: Cow<'a, [u8]>,
    relocations: Vec<Rel>,
}

pub(super) struct File<'a> {
    encoder: Encoder<LittleEndian>,
    sections: Vec<Section<'a>>,
    names: Vec<u8>,
    /// Encoded: the local ones, and the others.
    symbols: [Vec<u8>; 2],
}

impl<'a> File<'a> {
    pub fn new() -> Self {
        let encoder = Encoder::new(LittleEndian, true, elf::EM_RISCV);
        let mut file =
            Self { encoder, sections: vec![Section::default()], names: vec![0], symbols: Default::default() };
        encoder.null_symbol(&mut file.symbols[0]);
        file.add_section(".strtab", encoder.strtab_section_header(), &[][..]);
        file.add_section(".symtab", encoder.symtab_section_header(NAMES, 0), &[][..]);
        file
    }

    pub fn add_name(&mut self, name: &str) -> u32 {
        let offset = self.names.len() as u32;
        self.names.extend_from_slice(name.as_bytes());
        self.names.push(0);
        offset
    }

    /// Its size is that of `bytes`, unless the header gives a larger one.
    pub fn add_section(&mut self, name: &str, header: SectionHeader, bytes: impl Into<Cow<'a, [u8]>>) -> SectionId {
        let header = SectionHeader { sh_name: self.add_name(name), ..header };
        self.sections.push(Section { header, bytes: bytes.into(), relocations: Vec::new() });
        self.sections.len() as SectionId - 1
    }

    pub fn add_symbol(&mut self, symbol: &Sym) -> SymbolId {
        let is_global = symbol.st_info.st_bind() != elf::STB_LOCAL;
        let table = &mut self.symbols[usize::from(is_global)];
        let index = (table.len() as u64 / self.encoder.sym_size()) as u32;
        self.encoder.symbol(table, symbol);
        if is_global { index | GLOBAL } else { index }
    }

    /// `r_sym` is a [`SymbolId`].
    pub fn add_relocation(&mut self, section: SectionId, relocation: Rel) {
        self.sections[section as usize].relocations.push(relocation);
    }

    pub fn write(mut self, out: impl Write) -> io::Result<()> {
        self.add_tables();
        let (encoder, mut headers) = (self.encoder, Vec::new());
        let mut end = encoder.file_header_size();
        for Section { header, bytes, .. } in &mut self.sections[1..] {
            (header.sh_offset, header.sh_size) = (end, header.sh_size.max(bytes.len() as u64));
            end += size_in_file(header);
        }
        let section_num = self.sections.len() as u32;
        let layout = FileHeaderLayout { e_shoff: end, section_num, shstrtab_index: NAMES, ..Default::default() };
        let e_flags = elf::EF_RISCV_RVC | elf::EF_RISCV_FLOAT_ABI_DOUBLE;
        let header = FileHeader { e_type: elf::ET_REL, e_machine: elf::EM_RISCV, e_flags, ..Default::default() };
        encoder.file_header(&mut headers, &header, &layout).map_err(io::Error::other)?;

        let mut out = io::BufWriter::new(out);
        out.write_all(&headers)?;
        headers.clear();
        encoder.null_section_header(&mut headers, &layout);
        for Section { header, bytes, .. } in &self.sections[1..] {
            out.write_all(bytes)?;
            io::copy(&mut io::repeat(0).take(size_in_file(header) - bytes.len() as u64), &mut out)?;
            encoder.section_header(&mut headers, header);
        }
        out.write_all(&headers)?;
        out.flush()
    }

    fn add_tables(&mut self) {
        let ([mut symbols, globals], encoder) = (std::mem::take(&mut self.symbols), self.encoder);
        let locals = (symbols.len() as u64 / encoder.sym_size()) as u32;
        for index in 0..self.sections.len() {
            let relocations = std::mem::take(&mut self.sections[index].relocations);
            if relocations.is_empty() {
                continue;
            }
            let mut bytes = Vec::with_capacity(relocations.len() * encoder.rel_size(true) as usize);
            for relocation in relocations {
                let r_sym =
                    if relocation.r_sym < GLOBAL { relocation.r_sym } else { relocation.r_sym - GLOBAL + locals };
                encoder.relocation(&mut bytes, true, &Rel { r_sym, ..relocation });
            }
            let target = &self.names[self.sections[index].header.sh_name as usize..];
            let name = format!(".rela{}", target.split(|&byte| byte == 0).next().unwrap_or_default().escape_ascii());
            let header =
                SectionHeader { sh_link: SYMBOLS, sh_info: index as u32, ..encoder.relocation_section_header(true) };
            self.add_section(&name, header, bytes);
        }
        symbols.extend(globals);
        self.sections[SYMBOLS as usize].header.sh_info = locals;
        self.sections[SYMBOLS as usize].bytes = symbols.into();
        self.sections[NAMES as usize].bytes = std::mem::take(&mut self.names).into();
    }
}

fn size_in_file(header: &SectionHeader) -> u64 {
    if header.sh_type == elf::SHT_NOBITS { 0 } else { header.sh_size.next_multiple_of(FILE_ALIGNMENT) }
}
