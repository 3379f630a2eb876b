//! What an image still lacks once it is laid out, and filling that in when its addresses are known.

use super::encode::store_offset;
use super::{Address, Extent, Image, Section};
use crate::ir::{Declarations, Symbol};
use crate::machine::Helper;
use crate::{Error, ErrorKind, Result};

/// A definition that the image does not settle: an external symbol, a weak one, or a helper.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub enum Import {
    Symbol(Symbol),
    Helper(Helper),
}

impl Import {
    pub fn name(self, declarations: &Declarations) -> &str {
        match self {
            Self::Symbol(symbol) => &declarations.symbols[symbol].name,
            Self::Helper(helper) => helper.name(),
        }
    }
}

/// Whose address a relocation takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub enum Target {
    /// The start of a section of this image.
    Section(Section),
    Import(Import),
}

/// How a relocation writes its target's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub enum RelocationKind {
    /// As eight bytes.
    Absolute,
    /// Added to a number of this many bytes.
    Add(u8),
    /// Subtracted from a number of this many bytes.
    Subtract(u8),
    /// As the distance of an `auipc` and the load, store or `addi` after it.
    Pair,
    /// As the distance of an `auipc` and the `jalr` after it.
    Call,
    /// The argument of `__tls_get_addr` for a symbol, final or not. In memory it is the two words themselves;
    /// in an object file it is a `Pair` that reaches the words that the linker makes.
    TlsIndex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub struct Relocation {
    pub at: Address,
    pub kind: RelocationKind,
    pub target: Target,
    pub addend: i64,
}

/// Whoever puts an image in memory.
pub trait Linker {
    /// Where a section will be, aligned as it asks. All but `ThreadLocal` lie within 2 GiB of each other.
    fn section(&self, section: Section) -> u64;

    /// The address of an import.
    fn address(&mut self, import: Import) -> Result<u64>;

    /// Where a call at `from` jumps, within 2 GiB: to the import, or to a stub that may overwrite `t1` and `t3`.
    fn callee(&mut self, import: Import, from: u64) -> Result<u64>;

    /// The two words that `__tls_get_addr` takes for a thread-local symbol.
    fn tls_index(&mut self, symbol: Symbol) -> Result<[u64; 2]>;
}

impl Image {
    /// Makes the bytes of an image laid out for [`Destination::Memory`](super::Destination) ready to copy to the
    /// addresses that `linker` gives. It can be done once, and draws the canaries' secrets.
    pub fn relocate(&mut self, linker: &mut impl Linker) -> Result<()> {
        if let Some(Extent { address, size }) = self.secrets {
            let masks = &mut self.sections[address.section as usize].bytes[address.offset as usize..][..size as usize];
            rvjit_rt::canary::seed(masks)
                .map_err(|error| Error::new(ErrorKind::System, format!("no randomness for canaries: {error}")))?;
        }
        for &Relocation { at, kind, target, addend } in &self.relocations {
            let from = linker.section(at.section) + u64::from(at.offset);
            let bytes = &mut self.sections[at.section as usize].bytes[at.offset as usize..];
            let address = match (kind, target) {
                (RelocationKind::TlsIndex, Target::Import(Import::Symbol(symbol))) => {
                    bytes[..16].copy_from_slice(linker.tls_index(symbol)?.map(u64::to_le_bytes).as_flattened());
                    continue;
                }
                (RelocationKind::Call, Target::Import(import)) => linker.callee(import, from)?,
                (_, Target::Import(import)) => linker.address(import)?,
                (_, Target::Section(section)) => linker.section(section),
            };
            let address = address.wrapping_add_signed(addend);
            match kind {
                RelocationKind::Add(width) => add(&mut bytes[..width.into()], address),
                RelocationKind::Subtract(width) => add(&mut bytes[..width.into()], address.wrapping_neg()),
                RelocationKind::Absolute => bytes[..8].copy_from_slice(&address.to_le_bytes()),
                _ => patch_pair(bytes, address.wrapping_sub(from) as i64)?,
            }
        }
        Ok(())
    }
}

/// Adds to a little-endian number of any width.
pub(super) fn add(bytes: &mut [u8], value: u64) {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    bytes.copy_from_slice(&u64::from_le_bytes(word).wrapping_add(value).to_le_bytes()[..bytes.len()]);
}

/// Whether the instruction that starts with this byte is a store, and so splits its immediate.
pub(super) fn is_store(first_byte: u8) -> bool {
    first_byte & 0x7b == 0x23
}

/// Fills in an `auipc` and the instruction after it, whose immediates are zero.
pub(super) fn patch_pair(bytes: &mut [u8], distance: i64) -> Result<()> {
    let rounded = i32::try_from(distance.saturating_add(0x800))
        .map_err(|_| Error::new(ErrorKind::Limit, "code refers to an address more than 2 GiB away"))?;
    let (high, low) = (rounded as u32 & !0xfff, distance as u32);
    let low = if is_store(bytes[4]) { store_offset(low as i32) } else { low << 20 };
    add(&mut bytes[..8], u64::from(low) << 32 | u64::from(high));
    Ok(())
}
