//! GDB's JIT interface: a list of small ELF files in memory, each with one unit's names, unwind table and lines.

use std::ptr::null_mut;

use object::write::{Object, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, FileFlags, SectionFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
    elf,
};

use super::unwind::Table;
use super::{Span, dwarf, printable};
use crate::engine::lock::Lock;

#[repr(C)]
struct Node {
    next: *mut Node,
    previous: *mut Node,
    file: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    subject: *mut Node,
    first: *mut Node,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[unsafe(no_mangle)]
static mut __jit_debug_descriptor: Descriptor =
    Descriptor { version: 1, action: 0, subject: null_mut(), first: null_mut() };

/// Guards the descriptor and its list.
static LIST: Lock<()> = Lock::new(());

/// GDB stops here to read the descriptor.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    std::hint::black_box(&raw const __jit_debug_descriptor);
}

/// It is in the list for as long as it lives.
pub struct Entry {
    node: *mut Node,
    _file: Vec<u8>,
}

// SAFETY: the node is touched only under `LIST`.
unsafe impl Send for Entry {}
// SAFETY: a shared entry gives access to nothing.
unsafe impl Sync for Entry {}

impl Entry {
    /// There is none for a unit without functions.
    pub fn register(spans: &[Span], table: &Table) -> Option<Self> {
        let file = symbol_file(spans, table)?;
        let node = Node { next: null_mut(), previous: null_mut(), file: file.as_ptr(), size: file.len() as u64 };
        let node = Box::into_raw(Box::new(node));
        // SAFETY: the lock is held, and every node in the list is alive.
        LIST.with(|()| unsafe {
            (*node).next = __jit_debug_descriptor.first;
            if let Some(next) = (*node).next.as_mut() {
                next.previous = node;
            }
            __jit_debug_descriptor = Descriptor { version: 1, action: REGISTER, subject: node, first: node };
            __jit_debug_register_code();
        });
        Some(Self { node, _file: file })
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        // SAFETY: the lock is held, and every node in the list is alive. This one came from a box.
        LIST.with(|()| unsafe {
            let Node { next, previous, .. } = *self.node;
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => __jit_debug_descriptor.first = next,
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            (__jit_debug_descriptor.action, __jit_debug_descriptor.subject) = (UNREGISTER, self.node);
            __jit_debug_register_code();
            drop(Box::from_raw(self.node));
        });
    }
}

fn symbol_file(spans: &[Span], table: &Table) -> Option<Vec<u8>> {
    let (start, last) = (spans.first()?.address, spans.last()?);
    let mut file = Object::new(BinaryFormat::Elf, Architecture::Riscv64, Endianness::Little);
    let e_flags = elf::EF_RISCV_RVC | elf::EF_RISCV_FLOAT_ABI_DOUBLE;
    file.flags = FileFlags::Elf { os_abi: elf::ELFOSABI_NONE, abi_version: 0, e_flags };

    // The debugger reads the code itself from memory.
    let text = file.add_section(Vec::new(), b".text".into(), SectionKind::UninitializedData);
    file.section_mut(text).flags =
        SectionFlags::Elf { sh_type: elf::SHT_NOBITS, sh_flags: elf::SHF_ALLOC | elf::SHF_EXECINSTR };
    file.append_section_bss(text, (last.address + last.size - start) as u64, 2);
    let frames = file.add_section(Vec::new(), b".eh_frame".into(), SectionKind::ReadOnlyData);
    file.append_section_data(frames, table.bytes(), 8);
    for (name, bytes) in dwarf::sections(spans).unwrap_or_default() {
        let section = file.add_section(Vec::new(), name.into(), SectionKind::Debug);
        file.set_section_data(section, bytes, 1);
    }
    for span in spans {
        file.add_symbol(Symbol {
            name: printable(&span.name).into(),
            value: (span.address - start) as u64,
            size: span.size as u64,
            kind: SymbolKind::Text,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Section(text),
            flags: SymbolFlags::None,
        });
    }

    // The writer of relocatable files leaves every section's address at zero.
    let mut bytes = file.write().ok()?;
    let headers = usize::from_le_bytes(*bytes[std::mem::offset_of!(Header, e_shoff)..].first_chunk()?);
    for (index, address) in [(1, start), (2, table.bytes().as_ptr().addr())] {
        let field = headers + index * size_of::<SectionHeader>() + std::mem::offset_of!(SectionHeader, sh_addr);
        *bytes[field..].first_chunk_mut()? = address.to_le_bytes();
    }
    Some(bytes)
}

type Header = elf::FileHeader64<Endianness>;
type SectionHeader = elf::SectionHeader64<Endianness>;
