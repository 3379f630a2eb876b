//! The DWARF from which a debugger learns a unit's lines of source.

use gimli::write::{
    Address, AttributeValue, DebuggingInformationEntry, DwarfUnit, EndianVec, LineProgram, LineString, Sections,
};
use gimli::{Encoding, Format, LineEncoding, LittleEndian, constants};

use super::{Span, printable};

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };

/// The name and contents of each section, for functions in the order of their addresses. Without lines there are none.
pub fn sections(spans: &[Span]) -> Option<Vec<(&'static str, Vec<u8>)>> {
    let spans: Vec<_> = spans.iter().filter(|span| !span.lines.is_empty()).collect();
    let (first, last) = (spans.first()?, spans.last()?);
    let name = printable(&first.lines[0].1.file);
    let (mut dwarf, string) = (DwarfUnit::new(ENCODING), |text: &str| LineString::String(text.into()));
    let unit = &mut dwarf.unit;
    unit.line_program = LineProgram::new(ENCODING, LineEncoding::default(), string("."), None, string(&name), None);
    describe(unit.get_mut(unit.root()), name, first.address, last.address + last.size - first.address);
    for span in spans {
        let function = unit.add(unit.root(), constants::DW_TAG_subprogram);
        describe(unit.get_mut(function), printable(&span.name), span.address, span.size);
        add_sequence(&mut unit.line_program, span);
    }

    let (mut written, mut sections) = (Sections::new(EndianVec::new(LittleEndian)), Vec::new());
    dwarf.write(&mut written).ok()?;
    let take = |id: gimli::SectionId, section: &mut EndianVec<_>| {
        sections.extend((!section.slice().is_empty()).then(|| (id.name(), section.take())));
        Ok::<_, ()>(())
    };
    written.for_each_mut(take).ok()?;
    Some(sections)
}

fn describe(entry: &mut DebuggingInformationEntry, name: String, address: usize, size: usize) {
    entry.set(constants::DW_AT_name, AttributeValue::String(name.into()));
    entry.set(constants::DW_AT_low_pc, AttributeValue::Address(Address::Constant(address as u64)));
    entry.set(constants::DW_AT_high_pc, AttributeValue::Udata(size as u64));
}

fn add_sequence(program: &mut LineProgram, span: &Span) {
    program.begin_sequence(Some(Address::Constant(span.address as u64)));
    // Two rows at the entry tell GDB to skip no prologue: not every path need reach the second line.
    for (offset, line) in span.lines[..1].iter().chain(&span.lines) {
        let file = LineString::String(printable(&line.file).into());
        let file = program.add_file(file, program.default_directory(), None);
        let row = program.row();
        (row.address_offset, row.file, row.line) = ((*offset).into(), file, line.number.into());
        program.generate_row();
    }
    program.end_sequence(span.size as u64);
}
