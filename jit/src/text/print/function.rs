//! A function's text: its prototype, its slots, and the `phi` and the terminator of each block.

use std::fmt::{self, Write};

use super::loops::Promises;
use super::prepare::Prepared;
use super::{
    Printer, Written, escaped, function_attributes, joined, linkage, name, parameter_list, result_type, type_name,
};
use crate::ir::{Block, Canary, Edge, ExitKind, Flags, Node, Op, Signature, Slot, Type, Value};

pub struct FunctionPrinter<'p, W> {
    pub printer: &'p Printer<'p>,
    pub prepared: &'p Prepared,
    pub promises: Promises,
    pub out: &'p mut W,
}

/// A float's bits as those of the same double, which is how LLVM writes it. A NaN keeps its payload.
fn widen(bits: u32) -> u64 {
    let float = f32::from_bits(bits);
    let nan = u64::from(bits >> 31) << 63 | 0x7ff << 52 | u64::from(bits & 0x7f_ffff) << 29;
    if float.is_nan() { nan } else { f64::from(float).to_bits() }
}

fn constant(ty: Type, bits: i64) -> String {
    match ty {
        Type::I1 => (bits != 0).to_string(),
        Type::Ptr if bits == 0 => "null".into(),
        Type::Ptr => format!("inttoptr (i64 {bits} to ptr)"),
        Type::F32 | Type::F64 => {
            let bits = if ty == Type::F32 { widen(bits as u32) } else { bits as u64 };
            // A short binary fraction has an exact decimal form.
            let number = f64::from_bits(bits);
            if number.abs() < 1e9 && (number * 1024.0).fract() == 0.0 {
                format!("{number}{}", if number.fract() == 0.0 { ".0" } else { "" })
            } else {
                format!("0x{bits:016X}")
            }
        }
        _ => bits.to_string(),
    }
}

fn parameter_promises(param: &Node) -> String {
    let exclusive = if param.flags.contains(Flags::EXACT) { " noalias" } else { "" };
    match param.readable_bytes() {
        0 => exclusive.into(),
        bytes => format!("{exclusive} dereferenceable({bytes})"),
    }
}

impl<'p, W: Write> FunctionPrinter<'p, W> {
    pub fn print(mut self) -> fmt::Result {
        let Prepared { function, cfg, .. } = self.prepared;
        let (symbol, signature) = (&self.printer.module.declarations.symbols[function.symbol], self.signature());
        let params = function.params(Block::ENTRY);
        let list = parameter_list(signature, |param, index| {
            let (node, name) = (&function.nodes[params[index]], self.value(params[index]));
            format!("{param}{} {name}{}", parameter_promises(node), if param.0.starts_pair { ".pair" } else { "" })
        });
        let (result, attributes) = (result_type(signature, true), function_attributes(symbol.attributes));
        let align = if symbol.code_align > 0 { format!(" align {}", symbol.code_align) } else { String::new() };
        writeln!(self.out, "\ndefine {}{result} {}({list}){attributes} #0{align} {{", linkage(symbol), name(symbol))?;
        for &block in &cfg.order {
            writeln!(self.out, "{}block{}:", if block == Block::ENTRY { "" } else { "\n" }, cfg.positions[block])?;
            if block == Block::ENTRY {
                self.entry()?
            } else {
                self.phis(block)?
            }
            if function.blocks[block].cold {
                let marker = self.intrinsic("donothing", Type::Void, &[]);
                self.line(format_args!("call {marker} cold"))?;
            }
            function.body(block).iter().try_for_each(|&value| self.node(value))?;
            self.exit(block)?;
        }
        writeln!(self.out, "}}")
    }

    pub fn signature(&self) -> &'p Signature {
        &self.printer.module.declarations.signatures[self.prepared.function.signature]
    }

    pub fn line(&mut self, text: fmt::Arguments) -> fmt::Result {
        writeln!(self.out, "  {text}")
    }

    pub fn value(&self, value: Value) -> String {
        let node = &self.prepared.function.nodes[value];
        match node.op {
            Op::Const => constant(node.ty, node.immediate()),
            Op::Symbol => self.printer.address(node.symbol(), node.immediate()),
            Op::Slot => self.slot_address(node.slot(), node.immediate()),
            _ => format!("%v{}", self.prepared.numbers[value]),
        }
    }

    /// A value after its type.
    pub fn typed(&self, value: Value) -> String {
        format!("{} {}", type_name(self.prepared.function.ty(value)), self.value(value))
    }

    fn slot_address(&self, slot: Slot, offset: i64) -> String {
        let number = self.prepared.slots.partition_point(|&other| other < slot);
        if offset == 0 { format!("%slot{number}") } else { format!("%slot{number}.{offset}") }
    }

    /// What follows the size of an `alloca`, whose result has this name.
    pub fn buffer(&self, slot: Slot, result: &str) -> String {
        let slot = &self.prepared.function.slots[slot];
        let name = escaped(slot.name.as_deref().filter(|name| !name.is_empty()).unwrap_or(result).as_bytes());
        let canary = match slot.canary {
            Canary::Automatic | Canary::Exempt => String::new(),
            Canary::Size(bytes) => format!(", !multicanary_size !{{i32 {bytes}}}"),
        };
        format!("align {}, !rvjit.buffer !{{!\"{name}\", i64 {}}}{canary}", slot.align.max(1), slot.stride)
    }

    fn entry(&mut self) -> fmt::Result {
        let prepared = self.prepared;
        for &slot in &prepared.slots {
            let (name, size) = (self.slot_address(slot, 0), prepared.function.slots[slot].size);
            self.line(format_args!("{name} = alloca [{size} x i8], {}", self.buffer(slot, &name)))?;
        }
        for &(slot, offset) in prepared.slot_addresses.iter().filter(|&&(_, offset)| offset != 0) {
            let [name, base] = [offset, 0].map(|offset| self.slot_address(slot, offset));
            self.line(format_args!("{name} = getelementptr i8, ptr {base}, i64 {offset}"))?;
        }
        for (pair, index) in Written::all(&self.signature().params).filter(|(param, _)| param.0.starts_pair) {
            let halves = [0, 1].map(|lane| self.value(prepared.function.params(Block::ENTRY)[index + lane]));
            for (lane, half) in halves.iter().enumerate() {
                self.line(format_args!("{half} = extractelement {} {}.pair, i32 {lane}", pair.ty(), halves[0]))?;
            }
        }
        Ok(())
    }

    fn phis(&mut self, block: Block) -> fmt::Result {
        let Prepared { function, cfg, mentions, .. } = self.prepared;
        for (index, &param) in function.params(block).iter().enumerate() {
            let entries = joined(cfg.predecessors(block).iter().flat_map(|from| {
                let entry =
                    format!("[ {}, %block{} ]", self.value(function.args(from.edge)[index]), cfg.positions[from.block]);
                std::iter::repeat_n(entry, mentions[from.edge] as usize)
            }));
            self.line(format_args!("{} = phi {} {entries}", self.value(param), type_name(function.ty(param))))?;
        }
        Ok(())
    }

    fn exit(&mut self, block: Block) -> fmt::Result {
        let Prepared { function, cfg, .. } = self.prepared;
        let (exit, edges) = (function.blocks[block].exit, self.prepared.named_edges(block));
        let label = |&edge: &Edge| format!("label %block{}", cfg.positions[function.edges[edge].target]);
        let (labels, weights) = (joined(edges.iter().map(label)), self.weights(&edges));
        let promise = self.promises.of_latch(block);
        match exit.kind {
            ExitKind::Jump => self.line(format_args!("br {labels}{promise}")),
            ExitKind::Branch => self.line(format_args!("br {}, {labels}{weights}{promise}", self.typed(exit.value))),
            ExitKind::Indirect => self.line(format_args!("indirectbr {}, [{labels}]{weights}", self.typed(exit.value))),
            ExitKind::Switch => {
                self.line(format_args!("switch {}, {} [", self.typed(exit.value), label(&edges[0])))?;
                for (case, edge) in function.cases[exit.list.range()].iter().zip(&edges[1..]) {
                    self.line(format_args!("  {} {}, {}", type_name(function.ty(exit.value)), case.key, label(edge)))?;
                }
                self.line(format_args!("]{weights}"))
            }
            ExitKind::Return => self.ret(block, &function.lists[exit.list]),
            ExitKind::Trap => {
                let trap = self.intrinsic("trap", Type::Void, &[]);
                self.line(format_args!("call {trap}\n  unreachable"))
            }
            _ => self.line(format_args!("unreachable")),
        }
    }

    /// The attachment for the weights of edges. One that is named several times has it all the first time.
    fn weights(&self, edges: &[Edge]) -> String {
        let weight = |edge: Edge| self.prepared.function.edges[edge].weight;
        if edges.len() < 2 || edges.iter().all(|&edge| weight(edge) == 0) {
            return String::new();
        }
        let mut unnamed = edges[0];
        let weights = joined(edges.iter().map(|&edge| {
            let first = edge == unnamed;
            unnamed += usize::from(first);
            format!("i32 {}", if first { weight(edge).max(1) } else { 0 })
        }));
        format!(", !prof !{{!\"branch_weights\", {weights}}}")
    }

    pub fn must_tail(&self, call: Value) -> bool {
        let node = &self.prepared.function.nodes[call];
        node.op == Op::Call && node.flags.contains(Flags::MUST_TAIL)
    }

    fn ret(&mut self, block: Block, results: &[Value]) -> fmt::Result {
        let ty = result_type(self.signature(), false);
        match *results {
            [] => self.line(format_args!("ret void")),
            [result] => self.line(format_args!("ret {}", self.typed(result))),
            [call, ..] if self.must_tail(call) => self.line(format_args!("ret {ty} {}.all", self.value(call))),
            _ => {
                let mut whole = String::from("poison");
                for (index, &result) in results.iter().enumerate() {
                    let name = format!("%block{}.result{index}", self.prepared.cfg.positions[block]);
                    self.line(format_args!("{name} = insertvalue {ty} {whole}, {}, {index}", self.typed(result)))?;
                    whole = name;
                }
                self.line(format_args!("ret {ty} {whole}"))
            }
        }
    }
}
