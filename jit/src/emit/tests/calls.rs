//! Calls within a module, at every distance.

use fastrand::Rng;
use rvjit_abi::Register;

use super::{assembly_of, encode};
use crate::emit::{Destination, Image, Section};
use crate::ir::{Declarations, Definition, FunctionId};
use crate::machine::{Inst, Opcode, Place};

/// Where the `jal` or the `auipc` and `jalr` at `at` goes.
fn follow(text: &[u8], at: u32) -> u32 {
    let word = |at: u32| i32::from_le_bytes(*text[at as usize..].first_chunk().unwrap());
    let first = word(at);
    at.wrapping_add_signed(match first & 0x7f {
        0x6f => first >> 31 << 20 | first & 0xff000 | first >> 9 & 0x800 | first >> 20 & 0x7fe,
        0x17 => (first & !0xfff) + (word(at + 4) >> 20),
        _ => panic!("no call at {at}"),
    })
}

/// Lays out functions of these sizes that call each other, and counts the calls that go through a veneer.
fn veneered_calls(sizes: &[usize]) -> usize {
    let mut random = Rng::with_seed(3);
    let mut declarations = Declarations::default();
    let symbols: Vec<_> = (0..sizes.len()).map(|index| declarations.symbol(&format!("f{index}"))).collect();
    for &symbol in &symbols {
        declarations.symbols[symbol].definition = Definition::Function(FunctionId::new(symbol.index()));
    }
    let (mut image, mut calls) = (Image::default(), Vec::new());
    image.begin(Destination::Memory);
    for (&symbol, &size) in symbols.iter().zip(sizes) {
        let mut insts = vec![Inst::bare(Opcode::Unimp, 0); size / 2];
        for _ in 0..20 {
            let callee = Place::Symbol(*random.choice(&symbols).unwrap());
            insts[random.usize(1..size / 2)] = Inst::immediate(Opcode::Jalr, Register::RA, callee, 0);
        }
        let code = encode(&assembly_of(insts), symbol, &declarations);
        image.add(&code).unwrap();
        calls.extend(code.references.iter().map(|&reference| (symbol, reference)));
    }
    image.finish(&declarations).unwrap();
    assert_eq!(image.relocations, []);

    let (text, start) =
        (&image[Section::Text].bytes, |symbol| image.symbols.raw[symbol as usize].unwrap().address.offset);
    calls.retain(|&(caller, call)| {
        let Place::Symbol(callee) = call.place else { unreachable!() };
        let target = follow(text, start(caller.raw()) + call.offset);
        let is_direct = target == start(callee.raw());
        assert!(is_direct || follow(text, target) == start(callee.raw()));
        !is_direct
    });
    calls.len()
}

#[test]
fn a_module_within_a_mebibyte_has_no_veneer() {
    assert_eq!(veneered_calls(&[10_000; 100]), 0);
}

#[test]
fn far_calls_arrive_through_veneers() {
    let mut sizes = [60_000; 60];
    sizes[20] = 1_500_000;
    assert!(veneered_calls(&sizes) > 0);
}
