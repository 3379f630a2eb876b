//! A unit's `.eh_frame`, registered with libgcc so that panics, exceptions and backtraces pass through its code.

use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, EndianVec, FrameDescriptionEntry, FrameTable,
};
use gimli::{Encoding, Format, LittleEndian, Register, RiscV};

use super::Span;
use crate::frame::{Stage, Unwind};
use crate::{Error, ErrorKind, Result};

unsafe extern "C" {
    fn __register_frame(table: *const u8);
    fn __deregister_frame(table: *const u8);
}

/// It is registered for as long as it lives.
pub struct Table(Vec<u8>);

impl Table {
    pub fn register(spans: &[Span]) -> Result<Self> {
        let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 8 };
        let mut table = FrameTable::default();
        for span in spans {
            let mut common = CommonInformationEntry::new(encoding, 2, -8, Register(span.link.index() as u16));
            common.add_instruction(CallFrameInstruction::Cfa(RiscV::SP, 0));
            let message = format_args!("{:?} was compiled without the unwind information that is wanted", span.name);
            let unwind = span.unwind.as_ref().ok_or_else(|| Error::new(ErrorKind::Link, message))?;
            let common = table.add_cie(common);
            table.add_fde(common, describe(span, unwind));
        }
        let mut section = EhFrame(EndianVec::new(LittleEndian));
        table.write_eh_frame(&mut section).expect("every offset is a multiple of its factor");
        let mut bytes = section.0.into_vec();
        bytes.extend([0; 4]);
        // SAFETY: the table is whole, ends with its empty entry, and stays where it is until it is deregistered.
        unsafe { __register_frame(bytes.as_ptr()) };
        Ok(Self(bytes))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        // SAFETY: it was registered.
        unsafe { __deregister_frame(self.0.as_ptr()) }
    }
}

fn describe(span: &Span, unwind: &Unwind) -> FrameDescriptionEntry {
    use CallFrameInstruction::{Cfa, Offset, Restore};
    let mut entry = FrameDescriptionEntry::new(Address::Constant(span.address as u64), span.size as u32);
    let mut previous = Stage::Bare;
    for &(offset, stage) in &unwind.stages {
        let (base, distance) = match (stage, unwind.anchor) {
            (Stage::Bare, _) => (RiscV::SP, 0),
            (Stage::Built, Some(anchor)) => (RiscV::S0, anchor),
            _ => (RiscV::SP, unwind.size),
        };
        entry.add_instruction(offset, Cfa(base, distance as i32));
        for &(index, below) in &unwind.saved {
            if stage == Stage::Built {
                entry.add_instruction(offset, Offset(Register(index.into()), -(below as i32)));
            } else if previous == Stage::Built {
                entry.add_instruction(offset, Restore(Register(index.into())));
            }
        }
        previous = stage;
    }
    entry
}
